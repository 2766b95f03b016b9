//! `ucmtrace check`.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::options::ModelArgs;
use super::session::{BadInput, diagnostics_json};
use super::{Outcome, output};
use crate::engines::verify;
use crate::front::load::Loaded;
use crate::front::model::{Diagnostic, ExprKind, Model};
use crate::system::control::Control;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    let Loaded { model, sources, mut diagnostics, contents, .. } = args.model.read();
    let model = model.filter(|model| can_run(model).map_err(|errors| diagnostics.extend(errors)).is_ok());
    if let Some(reason) = model.as_ref().and_then(Model::emptiness) {
        diagnostics.push(Diagnostic::warning(None, reason));
    }
    let problems = BadInput { sources, diagnostics };
    let Some(model) = model else { return Err(problems.into()) };
    let counts = counts(&model);
    if args.json {
        let object = |all: &[(String, usize)]| all.iter().cloned().collect::<serde_json::Value>();
        let mut document = diagnostics_json(&problems.sources, &problems.diagnostics);
        document["model"] = object(&counts);
        if !contents.is_empty() {
            document["contents"] = object(&contents);
        }
        document["unsupported"] = model.unsupported.iter().map(|omission| json!(omission.what)).collect();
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
        lines.extend(model.omissions().iter().map(|what| format!("  not supported: {what}")));
        output::print(lines.join("\n") + "\n")?;
    }
    // The program ends here, and freeing a large model would only take time.
    std::mem::forget(model);
    Ok(Outcome::Holds)
}

/// The errors that [`verify::prepare`] gives, without the cost of lowering every protocol.
fn can_run(model: &Model) -> Result<(), Vec<Diagnostic>> {
    let mut formulas = model.assumptions.iter().chain(model.definitions.iter().map(|definition| &definition.body));
    if !model.assumptions.is_empty() && formulas.any(|it| it.any(&mut |part| matches!(*part.kind, ExprKind::At(..)))) {
        return verify::prepare(model.clone()).map(drop);
    }
    Control::new(model)?;
    if model.assumptions.is_empty() {
        return Ok(());
    }
    let data = Model {
        attributes: model.attributes.clone(),
        bindings: model.bindings.clone(),
        definitions: model.definitions.clone(),
        assumptions: model.assumptions.clone(),
        ..Model::default()
    };
    verify::prepare(data).map(drop)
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
