//! Models from graphwalker files.

use std::path::Path;

use super::Imported;

/// The actor that takes every edge and checks every vertex.
pub const TESTER: &str = "Tester";
/// The message for an element that has no name.
pub const UNNAMED: &str = "(unnamed)";

#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
pub struct Options {}

pub fn import(_path: &Path, _bytes: &[u8], _options: &Options) -> Imported {
    let mut imported = Imported::default();
    imported.error(1, "this kind of file is not supported");
    imported
}
