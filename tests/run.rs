//! Tests that judge rightly, and running them against systems.

use serde_json::Value;

use crate::common::{Output, Sandbox, repository};

fn on(sandbox: &Sandbox, command: &str, model: &str, args: &[&str]) -> Output {
    let path = repository(&format!("tests/run/{model}.ucm"));
    sandbox.run(&[&[command, path.to_str().unwrap()], args].concat())
}

fn table(model: &str, args: &[&str]) -> String {
    on(&Sandbox::new(), "tests", &format!("faults/{model}"), &[&["--format", "markdown"], args].concat()).stdout
}

fn door(sandbox: &Sandbox, fault: &str, args: &[&str]) -> (i32, Value) {
    let adapter = format!("python3 '{}' {fault}", repository("tests/run/lock.py").display());
    let output = on(sandbox, "run", "lock", &[&["--json", "--adapter", &adapter], args].concat());
    (output.code, output.json())
}

#[test]
fn trees_allow_what_the_model_does_and_no_more() {
    let cases: [(&str, &[&str], &str, &str); 8] = [
        ("fails-correct-channel-to-tester", &[], "| 3 |", "any other"),
        ("fails-correct-reordering", &[], "any other message", "cannot fail"),
        ("final-wait-accepts-timer", &["--cover", "guides"], "PINGRESP", "CLOSE"),
        ("guide-pins-server-value", &[], "PUBLISH(?", "inconclusive"),
        ("never-passes-chosen-range", &[], "Pick(if ", "any other"),
        ("never-passes-window", &[], "nothing arrives for 1.5 s", "inconclusive"),
        ("timer-never-checked", &[], "nothing arrives for 3 s", "inconclusive"),
        ("enum-values-not-covered", &["--cover", "values"], "MALFORMED(empty_subscribe)", "inconclusive"),
    ];
    let tables = cases.map(|(model, args, has, lacks)| (table(model, args), has, lacks));
    let wrong: Vec<_> = tables.iter().filter(|(it, has, lacks)| !it.contains(has) || it.contains(lacks)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_input_that_no_test_sends_is_not_covered() {
    let suite =
        on(&Sandbox::new(), "tests", "faults/mcdc-false-never-sent", &["--cover", "mcdc,boundaries", "--json"]).json();
    assert_eq!(suite["coverage"]["undecided"], serde_json::json!(["condition sub: pid > 0 is false"]));
}

#[test]
fn replay_checks_times_values_and_trees() {
    let sandbox = Sandbox::new();
    let replay = |model: &str, log: &str| {
        let path = repository(&format!("tests/run/faults/{model}.ucm"));
        sandbox.run_with_input(&["replay", path.to_str().unwrap(), "-"], log).code
    };
    let closed_at = |time: &str| format!("0 s C -> B: CONNECT\n1 ms B -> C: CONNACK\n{time} B -> C: CLOSE\n");
    let codes = ["2 ms", "3600 s", "3700 s", "0 ms"].map(|time| replay("replay-ignores-time", &closed_at(time)));
    assert_eq!(codes, [1, 0, 1, 2]);
    assert_eq!(replay("replay-record-argument", "C -> B: X({ a: 1, b: true })"), 0);
    on(&sandbox, "tests", "faults/replay-stale-tree", &["-o", "s.json"]);
    let codes = ["-DBusy=false", "-DBusy=true"]
        .map(|it| on(&sandbox, "replay", "faults/replay-stale-tree", &["s.json", it]).code);
    assert_eq!(codes, [0, 1]);
}

#[test]
fn a_correct_system_passes() {
    for args in
        [&["--cover", "protocols,requirements", "-o", "r.xml", "-o", "r.html"][..], &["--online", "--steps", "1000"]]
    {
        let (code, results) = door(&Sandbox::new(), "none", args);
        assert_eq!((code, &results["coverage"]["missed"]), (0, &serde_json::json!([])), "{results:#}");
    }
}

#[test]
fn faults_are_found_on_line_and_shrunk_and_repeated() {
    for fault in ["ticket", "push_forgives", "lockout_restarts", "neighbour", "keeps_count", "short", "long", "early"] {
        let sandbox = Sandbox::new();
        let (code, results) = door(&sandbox, fault, &["--online", "--steps", "5000"]);
        assert!(code == 1 && results["tests"][0]["log"].as_array().unwrap().len() <= 14, "{fault}: {results:#}");
        let codes = [fault, "none"].map(|system| door(&sandbox, system, &["--suite", "lock-failure.json"]).0);
        assert_eq!(codes, [1, 0], "{fault}: {results:#}");
    }
}

#[test]
fn the_default_suite_finds_each_fault() {
    let sandbox = Sandbox::new();
    assert_eq!(on(&sandbox, "tests", "lock", &["-o", "suite.json"]).code, 0);
    assert_eq!(door(&sandbox, "none", &["--suite", "suite.json"]).0, 0);
    for fault in ["ticket", "push_forgives", "lockout_restarts", "neighbour", "keeps_count", "short", "long", "early"] {
        assert_eq!(door(&sandbox, fault, &["--suite", "suite.json"]).0, 1, "{fault}");
    }
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect()
}

#[test]
fn mutants_are_told_apart_or_proved_equivalent() {
    let sandbox = Sandbox::new();
    let output = on(&sandbox, "tests", "valve", &["-o", "suite.json"]);
    let suite: Value = serde_json::from_str(&sandbox.read("suite.json")).unwrap();
    let (told_apart, equivalent) = (names(&suite["mutants"]["told_apart"]), names(&suite["mutants"]["equivalent"]));
    for mutant in [
        "open: `level >= 4` for `level >= 3`",
        "open: `level >= 2` for `level >= 3`",
        "open: sends no Flow",
        "open: does not start Valve.T",
        "open: starts Valve.T for too long",
        "open: starts Valve.T for too short",
        "close: stays where it is",
        "refuse: also restarts Valve.T for 5 s",
    ] {
        assert!(told_apart.contains(&format!("mutant {mutant}").as_str()), "{mutant}: {told_apart:#?}");
    }
    assert!(equivalent.contains(&"mutant open: lacks `Valve.uses := (Valve.uses + 1) % 4`"), "{equivalent:#?}");
    // The valve is shut by then, and the next opening starts the timer anew.
    assert!(!told_apart.contains(&"mutant close: does not stop Valve.T"));
    assert!(
        output.code == 0 && output.stdout.contains("mutation score") && output.stdout.contains("of waiting"),
        "{output:?}"
    );
    assert_eq!(on(&sandbox, "replay", "valve", &["suite.json"]).code, 0);

    let again = on(&sandbox, "tests", "valve", &["--keep", "suite.json", "--json"]).json();
    assert_eq!((names(&again["changes"]["added"]), &again["mutants"]), (vec![], &suite["mutants"]));
    let trees =
        |suite: &Value| suite["tests"].as_array().unwrap().iter().map(|it| it["tree"].clone()).collect::<Vec<_>>();
    assert_eq!(trees(&again), trees(&suite));
}

#[test]
fn deadlines_and_refusals_are_covered() {
    let sandbox = Sandbox::new();
    let suite = on(&sandbox, "tests", "valve", &["--cover", "refusals,deadlines", "--json"]).json();
    let covered = [
        "refusal open: level >= 3 is false",
        "refusal open: at M.flowing",
        "deadline Valve.T: an input just before",
        "deadline Valve.T: an input just after",
        "deadline Valve.T: outlasted after close",
    ];
    assert_eq!(
        (names(&suite["coverage"]["covered"]), names(&suite["coverage"]["undecided"])),
        (covered.into(), vec![])
    );
    let nodes = suite["tests"].as_array().unwrap().iter().flat_map(|test| test["tree"].as_array().unwrap());
    assert!(nodes.into_iter().any(|node| node["send"]["leeway"] == 300), "{suite:#}");
}

#[test]
fn a_limit_does_not_weaken_a_kept_test() {
    let sandbox = Sandbox::new();
    on(&sandbox, "tests", "lock", &["--cover", "protocols", "-o", "first.json"]);
    let first: Value = serde_json::from_str(&sandbox.read("first.json")).unwrap();
    let second = on(
        &sandbox,
        "tests",
        "lock",
        &["--keep", "first.json", "--cover", "pairs,mutants", "--timeout", "0.2", "--json"],
    );
    let (second, tests) = (second.json(), first["tests"].as_array().unwrap());
    assert_eq!(names(&second["changes"]["kept"]).len(), tests.len());
    tests.iter().zip(second["tests"].as_array().unwrap()).for_each(|(old, new)| assert_eq!(old["tree"], new["tree"]));
}

#[test]
fn windows_delays_and_losses_are_judged_by_their_bounds() {
    let sandbox = Sandbox::new();
    let code = |millis: &str, args: &[&str]| {
        let adapter = format!("python3 '{}' {millis}", repository("tests/run/depot.py").display());
        on(&sandbox, "run", "depot", &[&["--adapter", &adapter], args].concat()).code
    };
    let times = ["2999", "3000", "4500", "6000", "6001"];
    assert_eq!(times.map(|it| code(it, &["--online", "--steps", "100"])), [1, 0, 0, 0, 1]);
    on(&sandbox, "tests", "depot", &["-o", "suite.json"]);
    assert_eq!(times.map(|it| code(it, &["--suite", "suite.json"]) == 1), [true, false, false, false, true]);
    assert_eq!(["2999", "4500"].map(|it| code(it, &["--online", "--steps", "100", "-DSlow=true"])), [1, 0]);
}

#[test]
fn an_unhandled_input_is_tried_at_the_limits_of_the_steps_that_take_it() {
    let (model, simulator) = (repository("benches/seeded/pager.ucm"), repository("benches/seeded/pager.py"));
    let adapter = format!("python3 -B '{}' room_400", simulator.display());
    let args = ["run", model.to_str().unwrap(), "--adapter", &adapter, "--online", "--steps", "10000"];
    let output = Sandbox::new().run(&args);
    assert!(output.code == 1 && output.stdout.contains(", 400)"), "{output:?}");
}

#[test]
fn a_skeleton_runs_whatever_the_names_are() {
    let sandbox = Sandbox::new();
    sandbox.write("m.ucm", "actor A component B map M { start s -> do p(class: bool) by B { A -> B: `a \"b\"`(class); B -> A: c } -> end e }");
    let codes = [(); 2].map(|()| sandbox.run(&["init", "--adapter", "m.ucm"]).code);
    let output = sandbox.run(&["run", "m.ucm", "--adapter", "./adapter.py", "--cover", "protocols"]);
    assert!(
        codes == [0, 2] && output.code == 2 && output.stdout.contains("NotImplementedError('a \"b\""),
        "{output:?}"
    );
}

#[test]
fn a_broken_adapter_is_an_error() {
    for (fault, cause) in [("crash", "exited with code 7"), ("hang", "did not answer"), ("nonsense", "\"hello\"")] {
        let (code, results) = door(&Sandbox::new(), fault, &["--cover", "protocols", "--adapter-timeout", "3"]);
        assert!(code == 2 && results["tests"][0]["reason"].as_str().unwrap().contains(cause), "{results:#}");
    }
}

#[test]
fn real_servers_are_tested_through_their_adapters() {
    if !["/usr/sbin/mosquitto", "/usr/sbin/kamailio"].iter().all(|program| std::fs::exists(program).unwrap()) {
        return crate::common::skip("mosquitto or Kamailio is not installed");
    }
    let run = |model: &str, adapter: &str, args: &[&str]| {
        let (model, adapter) =
            (repository(model), format!("python3 '{}'/{adapter}", repository("models/adapters").display()));
        Sandbox::new()
            .run(&[&["run", model.to_str().unwrap(), "--adapter", &adapter, "--response", "5"], args].concat())
    };
    let codes = ["kamailio.py", "kamailio.py NEVER_SHORTEN"].map(|it| run("models/sip-registration.ucm", it, &[]).code);
    assert_eq!(codes, [0, 1]);
    let output = run("models/mqtt.ucm", "mosquitto.py", &["--online", "--steps", "10", "-DForgetsSession=true"]);
    assert!(output.code == 0 && output.stdout.contains("pass online"), "{output:?}");
}
