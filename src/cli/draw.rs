//! `ucmtrace draw`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::options::ModelArgs;
use super::{Outcome, output};
use crate::report::{self, Positions};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The SVG file to write [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Draw only this map; may be repeated [default: all maps]
    #[arg(long, value_name = "NAME")]
    map: Vec<String>,
    /// Where nodes go
    #[arg(long, value_enum, default_value_t)]
    layout: Positions,
}

pub fn run(args: Args) -> Result<Outcome> {
    let model = args.model.load()?;
    let maps = report::drawn_maps(&model);
    let find = |name: &String| {
        let names = || maps.iter().map(|&map| &model.maps[map].name);
        names()
            .position(|known| known == name)
            .map(|at| maps[at])
            .with_context(|| format!("no map {name}: {}", names().join(", ")))
    };
    let chosen = if args.map.is_empty() { maps.clone() } else { args.map.iter().map(find).try_collect()? };
    output::write(args.output.as_deref(), report::draw(&model, &chosen, args.layout).document())?;
    Ok(Outcome::Holds)
}
