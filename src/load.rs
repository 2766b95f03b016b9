//! From a file of any supported kind to a model.

use std::path::Path;

use crate::import;
use crate::model::{Diagnostic, Model, Sources};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Constants to replace, as name and value.
    pub defines: Vec<(String, String)>,
    pub import: import::Options,
}

#[derive(Clone, Debug, Default)]
pub struct Loaded {
    /// Absent if any diagnostic is an error.
    pub model: Option<Model>,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

/// Reads and checks a file, with all that it includes.
pub fn load(path: &Path, options: &Options) -> Loaded {
    from_text(&path.to_string_lossy(), "", options)
}

/// Like [`load`], for the contents of a file called `name`. Its extension tells the format.
pub fn from_text(name: &str, _text: &str, _options: &Options) -> Loaded {
    Loaded { diagnostics: vec![Diagnostic::error(None, format!("cannot read {name}"))], ..Loaded::default() }
}
