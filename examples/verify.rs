//! Verifies a model and generates its tests through the library: `cargo run --example verify [MODEL]`.

use std::path::PathBuf;

use ucmtrace::budget::Budget;
use ucmtrace::{load, suite, verify};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).map_or(PathBuf::from("models/sip-invite.ucm"), PathBuf::from);
    let loaded = load::load(&path, &load::Options::default());
    let model = loaded.model.clone().ok_or_else(|| loaded.render())?;
    let project = verify::prepare(model).map_err(|errors| errors[0].render(&loaded.sources))?;

    let report = verify::verify(&project, &verify::Options::default(), &Budget::default());
    print!("{report}");

    for test in suite::generate(&project, &suite::Options::default(), &Budget::default())?.tests {
        println!("{}: {} steps", test.name, test.trace.steps.len());
    }
    Ok(())
}
