//! The library's models give the results that `models/README.md` states, and the docs show real output.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use serde_json::Value;

use crate::common::{Output, Sandbox, repository};

fn run(command: &str, model: &str, options: &[&str]) -> Value {
    let path = repository("models").join(model);
    Sandbox::new().run(&[&[command, path.to_str().unwrap(), "--json"], options].concat()).json()
}

fn check(model: &str, options: &[&str], expected: &[&str]) {
    let report = run("verify", model, &[options, &["--all"]].concat());
    let title = |finding: &Value| {
        finding[if finding["kind"] == "deadlock" { "kind" } else { "name" }].as_str().unwrap().to_owned()
    };
    assert_eq!(report["findings"].as_array().unwrap().iter().map(title).collect_vec(), expected, "{model} {options:?}");
    assert_eq!(report["verdict"], if expected.is_empty() { "holds" } else { "violated" }, "{model} {options:?}");
}

#[test]
fn a_delayed_register_brings_a_contact_back() {
    check("sip-registration.ucm", &[], &["newest_request_wins"]);
    check("sip-registration.ucm", &["-DReordering=false"], &[]);
}

#[test]
fn a_caller_hears_the_outcome_in_time() {
    check("sip-deadline.ucm", &["-DRfc6026=true"], &[]);
    check("sip-deadline.ucm", &["-DRfc6026=true", "-DPatience=123s"], &["caller_hears_outcome"]);
}

#[test]
fn mqtt_filters_match_as_the_standard_says() {
    let text = fs::read_to_string(repository("models/mqtt.ucm")).unwrap();
    assert!(text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with("//")).count() <= 250);
    let rows = ["home/door", "home/+", "home/+/lamp", "home/#"]
        .map(|filter| format!(r#"[matches("{filter}", "home/door"), matches("{filter}", "home/hall/lamp")]"#));
    let model = crate::common::model(&format!("{text} const Table = [{}]", rows.join(", ")));
    let (_, ty, table) = model.constants.last().unwrap();
    assert_eq!(ty.show(table), "[[true, false], [true, false], [false, true], [true, true]]");
}

#[test]
fn features_hold_alone_and_six_pairs_interact() {
    let summary = run("batch", "features.toml", &["-o", "results"]);
    let jobs = summary["jobs"].as_array().unwrap();
    let wrong = jobs.iter().filter(|job| job["status"] != "passed");
    let line = |job: &Value| {
        [&job["defines"]["First"], &job["defines"]["Second"], &job["detail"]]
            .map(|text| text.as_str().unwrap())
            .join(" ")
    };
    let expected = [
        "barring forwarding invariant barred_number_never_rings",
        "barring forwarding_on_busy invariant barred_number_never_rings",
        "screening forwarding invariant screened_caller_never_rings",
        "screening forwarding_on_busy invariant screened_caller_never_rings",
        "forwarding_on_busy call_waiting invariant forwarded_line_stays_silent",
        "call_waiting three_way invariant flash_means_one_thing",
    ];
    assert_eq!((jobs.len(), wrong.map(line).collect_vec()), (6 + 15, expected.map(String::from).into()));
}

#[test]
fn a_registered_ue_is_known_and_backs_off_after_five_attempts() {
    check("5g-registration.ucm", &[], &[]);
    check("5g-registration.ucm", &["-DKeepUnconfirmed=false"], &["registered_ue_is_known"]);
    let explanation = run("why", "5g-registration.ucm", &["backed_off", "-DNoCoverage=true"]);
    let steps = explanation["trace"]["steps"].as_array().unwrap();
    let times = |protocol: &str| {
        steps
            .iter()
            .filter(|step| step["protocol"] == protocol)
            .map(|step| step["time"].as_u64().unwrap() / 1000)
            .collect_vec()
    };
    assert_eq!((times("request"), times("back_off")), (vec![0, 25, 50, 75, 100], vec![115]));
}

#[test]
fn credit_is_debited_once_for_every_balance() {
    check("diameter-credit.ucm", &[], &[]);
    check(
        "diameter-credit.ucm",
        &["-DDetectDuplicates=false"],
        &["never_overdrawn", "pays_for_what_is_used", "deadlock"],
    );
}

#[test]
fn the_third_segment_keeps_an_old_syn_out() {
    check("tcp.ucm", &[], &[]);
    check("tcp.ucm", &["-DThreeWay=false"], &["server_talks_to_this_client", "deadlock"]);
}

#[test]
fn generated_sipp_scenarios_tell_a_correct_kamailio_from_faulty_ones() {
    if !["/usr/bin/sipp", "/usr/sbin/kamailio"].iter().all(|program| fs::exists(program).unwrap()) {
        return crate::common::skip("SIPp or Kamailio is not installed");
    }
    let failures = |fault: &[&str]| {
        let mut script = Command::new(repository("models/sipp/run"));
        let output = Output::from(script.args(fault).env("UCMTRACE", env!("CARGO_BIN_EXE_ucmtrace")).output().unwrap());
        let failed = output.stdout.matches("FAIL ").count();
        assert!(output.stdout.contains("pass ") && output.code == i32::from(failed > 0), "{output:?}");
        failed
    };
    assert_eq!(failures(&[]), 0);
    for fault in ["ACCEPT_BRIEF", "NEVER_SHORTEN", "IGNORE_REMOVAL"] {
        assert!(failures(&[fault]) > 0, "{fault}");
    }
}

/// Saves each `ucm` block as `file`, applies each `diff` block to it or to the adapter, and runs each `console` block.
fn follow(page: &str, sandbox: &Sandbox, file: &str) {
    let text = fs::read_to_string(repository(page)).unwrap();
    let (mut commands, mut edited) = (0, file);
    for (kind, block) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        let without =
            |mark: char| block.lines().filter(|line| !line.starts_with(mark)).map(|line| &line[1..]).join("\n");
        match kind {
            "ucm" => _ = sandbox.write(file, block),
            "diff" => _ = sandbox.write(edited, sandbox.read(edited).replace(&without('+'), &without('-'))),
            "console" => {
                let (command, shown) = block.strip_prefix("$ ucmtrace ").unwrap().split_once('\n').unwrap();
                let output = sandbox.run(&command.split(' ').collect_vec()).stdout;
                let pattern = format!("^{}$", shown.split("...\n").map(regex_lite::escape).join("(.*\n)*"));
                assert!(
                    regex_lite::Regex::new(&pattern).unwrap().is_match(&output),
                    "{page}: `{command}` prints\n{output}"
                );
                commands += 1;
                if command.starts_with("init --adapter") {
                    edited = "adapter.py";
                }
            }
            _ => {}
        }
    }
    assert!(commands > 0);
}

#[test]
fn the_tutorial_shows_real_output() {
    follow("docs/tutorial.md", &Sandbox::new(), "prepaid.ucm");
}

#[test]
fn the_readme_shows_real_output() {
    let sandbox = Sandbox::new();
    sandbox.write("models/sip-invite.ucm", fs::read(repository("models/sip-invite.ucm")).unwrap());
    follow("README.md", &sandbox, "model.ucm");
}
