//! Files that other people drew, and what jUCMNav's own traversal makes of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};
use ucmtrace::front::load;

use super::each;
use crate::common::{Sandbox, shared};

/// Each file with its row of `COUNTS.tsv`.
fn files() -> Vec<(PathBuf, BTreeMap<String, String>)> {
    let Some(folder) = shared("corpus/ucm") else { return vec![] };
    let rows =
        csv::ReaderBuilder::new().delimiter(b'\t').from_path(folder.join("COUNTS.tsv")).unwrap().into_deserialize();
    rows.map(Result::unwrap).map(|row: BTreeMap<String, String>| (folder.join(&row["file"]), row)).collect()
}

#[test]
fn every_node_is_in_the_model() {
    for (path, row) in files() {
        let bytes = fs::read(&path).unwrap();
        let contents: BTreeMap<_, _> =
            ucmtrace::front::import::jucm::import(&bytes, &Default::default()).contents.into_iter().collect();
        let kinds = row.keys().filter(|column| column.starts_with(char::is_uppercase));
        for kind in kinds.chain(contents.keys()) {
            assert_eq!(contents.get(kind).unwrap_or(&0).to_string(), row[kind], "{kind} of {path:?}");
        }
        let loaded = load::load(&path, &load::Options::default());
        let model = loaded.model.unwrap_or_else(|| panic!("{path:?}: {:?}", loaded.diagnostics));
        let ids = model.maps.iter().flat_map(|map| map.nodes.iter()).filter_map(|node| node.original_id.as_ref());
        assert_eq!(ids.unique().count().to_string(), row["nodes"], "{path:?}");
    }
}

/// The text that a file is read as, but for its layout.
fn words(path: &Path) -> String {
    let model = load::load(path, &load::Options::default()).model.unwrap();
    model.sources.first().unwrap().text.replace(|letter: char| letter.is_whitespace() || letter == '`', "")
}

#[test]
fn every_file_is_verified_and_tested_alike_before_and_after_conversion() {
    for (path, _) in files() {
        let (sandbox, path) = (Sandbox::new(), path.to_str().unwrap());
        assert_eq!(sandbox.run(&["convert", path, "-o", "converted.ucm"]).code, 0, "{path}");
        let verify = |file| {
            let report = sandbox.run(&["verify", file, "--all", "--json", "--max-states", "20000"]).json();
            // Two files make ever more tokens, in a loop with an AND-fork.
            let is_endless = path.contains("UCMModelElements");
            let leaves_out = |reason: &Value| is_endless || reason.as_str().unwrap().contains("leaves out");
            assert!(report["reasons"].as_array().unwrap().iter().all(leaves_out), "{path}: {}", report["reasons"]);
            let findings = each(&report["findings"], "name").join("\n");
            (json!([report["verdict"], findings, report["unreached"]]), report["stats"]["states"].as_u64().unwrap())
        };
        let (original, states) = verify(path);
        // A long search is not repeated on the very same words.
        if states < 5000 || words(path.as_ref()) != words(&sandbox.path("converted.ucm")) {
            assert_eq!(original, verify("converted.ucm").0, "{path}");
        }
        let scenarios = |file| sandbox.run(&["scenarios", file, "--json"]).json()["scenarios"].take();
        assert_eq!(scenarios(path), scenarios("converted.ucm"), "{path}");
        let tests = sandbox.run(&["tests", path, "--json", "--max-states", "2000"]);
        assert!(tests.code != 2 && tests.json()["tests"].is_array(), "{path}: {tests:?}");
    }
}

#[test]
fn scenarios_give_what_jucmnav_gives() {
    for (path, _) in files() {
        let recorded = path.with_file_name("expected").join(path.with_extension("json").file_name().unwrap());
        let Ok(recorded) = fs::read(recorded) else { continue };
        let expected: Value = serde_json::from_slice(&recorded).unwrap();
        let report = Sandbox::new().run(&["scenarios", path.to_str().unwrap(), "--json"]).json();
        let [expected, found] = [&expected, &report].map(|report| report["scenarios"].as_array().unwrap());
        for (expected, found) in expected.iter().zip_eq(found) {
            let place = format!("{path:?}: {}", expected["name"]);
            assert_eq!(found["name"], expected["name"]);
            let warnings = expected["warnings"].to_string();
            // jUCMNav enters only the first of the plug-ins whose guards hold; the standard starts them all.
            if warnings.contains("multiple alternatives at Stub") {
                let [expected, found] =
                    [expected, found].map(|outcome| each(&outcome["responsibilities"], "id").counts());
                assert!(found.values().sum::<usize>() > expected.values().sum(), "{place}");
                continue;
            }
            assert_eq!(found["responsibilities"], expected["responsibilities"], "{place}");
            assert_eq!(found["end_points"], expected["end_points"], "{place}");
            let mut variables = found["variables"].clone();
            variables.as_object_mut().unwrap().retain(|name, _| !name.starts_with("_GRL_"));
            assert_eq!(variables, expected["variables"], "{place}");
            assert_eq!(
                (found["passed"] == true, found["warnings"] == json!([])),
                (warnings == "[]", warnings == "[]"),
                "{place}"
            );
        }
    }
}
