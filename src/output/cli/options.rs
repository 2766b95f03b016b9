//! The arguments that commands share: which model to read, and how to search it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::value_parser;

use super::import::ImportArgs;
use super::session::{self, BadInput};
use super::{limits, output};
use crate::budget::Budget;
use crate::engines::explore;
use crate::engines::verify;
use crate::front::load::{self, Loaded};
use crate::front::model::Model;
use crate::system::lower::Project;

const MOST_THREADS: i64 = 1024;

#[derive(clap::Args)]
pub struct ModelArgs {
    /// The model: .ucm text, or a file that can be imported
    pub file: PathBuf,
    /// Replace a constant of the model
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = parse_define)]
    pub defines: Vec<(String, String)>,
    #[command(flatten)]
    pub(super) import: ImportArgs,
}

impl ModelArgs {
    /// The model with its diagnostics, none of them shown yet.
    pub fn read(&self) -> Loaded {
        let options = load::Options { defines: self.defines.clone(), import: self.import.options(), mentions: false };
        let loaded = load::load(&self.file, &options);
        // Imported files are no sources of their own, and a machine may be given as `PARTICIPANT=FILE`.
        let machines = options.import.uml.machine.iter().flat_map(|given| given.splitn(2, '=').chain([given.as_str()]));
        let imported = options.import.graphwalker.with.iter().chain([&self.file]).map(PathBuf::as_path);
        imported.chain(machines.map(Path::new)).for_each(output::protect);
        loaded.sources.iter().for_each(|source| output::protect(Path::new(&source.path)));
        loaded
    }

    /// The model, and the rest of what was read. Warnings go to standard error.
    pub fn open(&self) -> Result<(Model, Loaded)> {
        let mut loaded = self.read().refusing_empty();
        let Some(model) = loaded.model.take() else {
            return Err(BadInput { sources: loaded.sources, diagnostics: loaded.diagnostics }.into());
        };
        if !loaded.diagnostics.is_empty() {
            output::note(loaded.render());
        }
        Ok((model, loaded))
    }

    pub fn load(&self) -> Result<Model> {
        Ok(self.open()?.0)
    }

    pub fn project(&self) -> Result<Project> {
        prepare(self.load()?)
    }
}

/// The model, lowered, and with assumptions that some state satisfies.
pub fn prepare(model: Model) -> Result<Project> {
    let sources = model.sources.clone();
    Ok(verify::prepare(model).map_err(|diagnostics| BadInput { sources, diagnostics })?)
}

#[derive(clap::Args)]
#[command(next_help_heading = "Search")]
pub struct SearchArgs {
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=MOST_THREADS))]
    pub threads: Option<u16>,
    /// End with what was found so far after this many states
    #[arg(long, value_name = "N")]
    pub max_states: Option<u64>,
    /// Visit every state, so that each trace is a shortest one
    #[arg(long)]
    pub no_reduce: bool,
    /// Keep all data symbolic, even where listing its values is faster
    #[arg(long)]
    pub symbolic: bool,
}

impl SearchArgs {
    /// Runs `work` on the threads and within the limits asked for, with progress on a terminal.
    pub fn run<T: Send>(&self, work: impl FnOnce(&Budget, &explore::Options) -> Result<T> + Send) -> Result<T> {
        let budget = limits::budget().slice(None, self.max_states);
        let options = explore::Options { reduce: !self.no_reduce, symbolic: self.symbolic, ..Default::default() };
        session::search(self.threads.map(usize::from), &budget, || work(&budget, &options))
    }
}

pub(super) fn parse_define(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()));
    parts.filter(|(name, value)| !name.is_empty() && !value.is_empty()).ok_or("write it as NAME=VALUE")
}
