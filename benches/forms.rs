//! Explores each model of `benches/forms` and its twin in the core language, which has the same states.
//! `cargo bench --bench forms` fails if one takes a fifth longer than its twin.

use std::path::Path;
use std::process::{Command, ExitCode};

use serde_json::Value;

const MODELS: [&str; 3] = ["commit", "election", "switch"];
const RUNS: usize = 5;
const MOST_RATIO: f64 = 1.2;

/// The states, and the least seconds of all runs.
fn explore(file: &str) -> (u64, f64) {
    let run = |_| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ucmtrace"));
        command.args(["verify", file, "--json", "--all", "--no-reduce", "--threads=1", "--unchecked=starvation"]);
        let output = command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/forms")).output();
        let report: Value = serde_json::from_slice(&output.expect("ucmtrace runs").stdout).expect("a report");
        assert_eq!(report["verdict"], "holds", "{file}");
        (report["stats"]["states"].as_u64().expect("a count"), report["stats"]["seconds"].as_f64().expect("a time"))
    };
    (0..RUNS).map(run).min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are runs")
}

fn main() -> ExitCode {
    let mut all_hold = true;
    println!("| model | states | core language, s | richer forms, s | ratio |\n|---|--:|--:|--:|--:|");
    for model in MODELS {
        let ((states, before), (same, after)) =
            (explore(&format!("{model}.core.ucm")), explore(&format!("{model}.ucm")));
        assert_eq!(states, same, "{model}");
        println!("| {model} | {states} | {before:.2} | {after:.2} | {:.2} |", after / before);
        all_hold &= after <= before * MOST_RATIO;
    }
    if all_hold { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
