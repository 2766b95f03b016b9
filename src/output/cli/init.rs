//! `ucmtrace init`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::import::ImportArgs;
use super::options::{ModelArgs, parse_define};
use super::run::require_messages;
use super::{Outcome, output};
use crate::output::export;
use crate::testing::ioco::{Interface, Sides};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write; it must not exist yet [default: model.ucm, or adapter.py]
    file: Option<PathBuf>,
    /// Write the skeleton of an adapter for this model, in Python
    #[arg(long, value_name = "MODEL")]
    adapter: Option<PathBuf>,
    /// An agent under test; the tester plays all others [default: every component]
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "adapter")]
    sut: Vec<String>,
    /// Replace a constant of the model
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = parse_define, requires = "adapter")]
    defines: Vec<(String, String)>,
    #[command(flatten)]
    import: ImportArgs,
}

pub fn run(Args { file, adapter, sut, defines, import }: Args) -> Result<Outcome> {
    let file = file.unwrap_or_else(|| if adapter.is_some() { "adapter.py" } else { "model.ucm" }.into());
    let name = file.display();
    ensure!(!file.exists(), "{name} exists already; name a new file");
    let Some(model) = adapter else {
        output::write(Some(&file), include_str!("first-model.ucm"))?;
        output::note(format!("wrote {name}; next, try `ucmtrace verify`, `ucmtrace tests` or `ucmtrace report` on it"));
        return Ok(Outcome::Holds);
    };
    let project = ModelArgs { file: model, defines, import }.project()?;
    let sides = Sides::new(&project.model, &sut)?;
    let interface = Interface::new(&project, &sides);
    require_messages(&interface)?;
    output::write(Some(&file), export::adapter_skeleton(&interface))?;
    if file.is_file() {
        let mode = fs::metadata(&file)?.permissions().mode();
        // Whoever may read it may run it.
        let executable = Permissions::from_mode(mode | (mode & 0o444) >> 2);
        fs::set_permissions(&file, executable).with_context(|| format!("cannot make {name} executable"))?;
    }
    output::note(format!("wrote {name}; fill it in, and give it to `ucmtrace run` with --adapter"));
    Ok(Outcome::Holds)
}
