//! `ucmtrace check`.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::options::ModelArgs;
use super::session::{BadInput, diagnostics_json};
use super::{Outcome, output};
use crate::load::Loaded;
use crate::model::Model;
use crate::verify;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    let Loaded { model, sources, mut diagnostics, contents } = args.model.read();
    let project = model.and_then(|model| verify::prepare(model).map_err(|errors| diagnostics.extend(errors)).ok());
    let problems = BadInput { sources, diagnostics };
    let Some(project) = project else { return Err(problems.into()) };
    let counts = counts(&project.model);
    if args.json {
        let object = |all: &[(String, usize)]| all.iter().cloned().collect::<serde_json::Value>();
        let mut document = diagnostics_json(&problems.sources, &problems.diagnostics);
        document["model"] = object(&counts);
        if !contents.is_empty() {
            document["contents"] = object(&contents);
        }
        document["unsupported"] = project.model.unsupported.iter().map(|(what, _)| json!(what)).collect();
        output::print_json(&document)?;
    } else {
        if !problems.diagnostics.is_empty() {
            output::note(&problems);
        }
        let list = |all: &[(String, usize)]| {
            all.iter().filter(|(_, count)| *count > 0).map(|(kind, count)| format!("{kind} {count}")).join(", ")
        };
        let mut lines = vec![format!("{}: no errors", args.model.file.display())];
        lines.extend(
            [("file", list(&contents)), ("model", list(&counts))]
                .iter()
                .filter(|(_, list)| !list.is_empty())
                .map(|(what, list)| format!("  {what}: {list}")),
        );
        lines.extend(project.model.unsupported.iter().map(|(what, _)| format!("  not supported: {what}")));
        output::print(lines.join("\n") + "\n")?;
    }
    // The program ends here, and freeing a large project would only take time.
    std::mem::forget(project);
    Ok(Outcome::Holds)
}

/// What the user declared, by kind.
fn counts(model: &Model) -> Vec<(String, usize)> {
    let maps = || model.maps.iter().filter(|map| !map.generated);
    let counts = [
        ("maps", maps().count()),
        ("nodes", maps().flat_map(|map| map.nodes.iter()).filter(|node| !node.generated).count()),
        ("protocols", model.protocols.iter().filter(|protocol| !protocol.generated).count()),
        ("agents", model.agents.len()),
        ("attributes", model.attributes.iter().filter(|attribute| !attribute.generated).count()),
        ("channels", model.channels.len()),
        ("invariants", model.invariants.len()),
        ("goals", model.goals.len()),
        ("responses", model.responses.len()),
        ("guides", model.guides.len()),
        ("scenarios", model.scenarios.len()),
    ];
    counts.map(|(kind, count)| (kind.to_owned(), count)).into()
}
