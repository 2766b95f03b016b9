//! Models from uml files.

use std::path::Path;

use super::Imported;

pub const EXTENSIONS: &[&str] = &["puml", "mmd"];

#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
pub struct Options {}

pub fn import(_path: &Path, _bytes: &[u8], _options: &Options) -> Imported {
    let mut imported = Imported::default();
    imported.error(1, "this kind of file is not supported");
    imported
}
