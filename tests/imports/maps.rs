//! Failures, singletons, aspects and sloppy stubs of jUCMNav's files, and Z.151's XML.

use super::*;
use crate::jucm::sketch::jucm;

fn sketched(sketch: &str, args: &[&str]) -> Output {
    run("maps.jucm", jucm(sketch), args)
}

/// The responsibilities of each scenario.
fn played(output: &Output) -> Vec<String> {
    let names = |outcome: &Value| {
        assert_eq!(outcome["passed"], true, "{outcome}");
        outcome["responsibilities"].as_array().unwrap().iter().map(|visit| visit["name"].as_str().unwrap()).join(" ")
    };
    output.json()["scenarios"].as_array().unwrap().iter().map(names).collect()
}

const SCENARIOS: &[&str] = &["scenarios", "--json"];
const LEAF: &str = "map Leaf\n path start:ls fail:f\n path f end:le :: bad";

#[test]
fn a_handler_runs_in_the_instance_where_the_failure_happened() {
    for name in ["failure-one-use-case.jucm", "failure-two-use-cases.jucm"] {
        assert_eq!(run_file(name, &["verify"]).code, 0, "{name}");
        assert!(texts(&run_file(name, TESTS).json()["coverage"]["unreachable"]).is_empty(), "{name}");
    }
    // Only the one of two instances that has failed recovers, and its token leaves through its own stub.
    let main = "var bad\n map Main\n path start:s stub:one do:spoil stub:two do:after end:e\n set spoil :: bad = true;
        bind one Mid s>ms me<spoil\n bind two Mid spoil>ms me<after";
    let middle = "map Mid\n path start:ms stub:call join:j end:me\n bind call Leaf ms>ls le<j
        path start:h do:mend j\n set h failureKind=Failure";
    let output = sketched(&format!("{main}\n {middle}\n {LEAF}\n scenario one bad=false >s !e"), SCENARIOS);
    assert_eq!(played(&output), ["spoil mend after"]);
}

#[test]
fn a_handler_of_another_map_runs_where_that_map_is_running() {
    let waiter = "var bad\n map Waiter\n path start:s do:spoil wait:w end:e\n set spoil :: bad = true;\n set w waitType=Persistent
        path start:h end:x connect:c w\n set h failureKind=Failure";
    let failing = "map Failing\n path start:t wait:until\n path until fail:f :: bad\n path f end:y :: bad";
    let output = sketched(&format!("{waiter}\n {failing}\n map Other\n path start:o do:r end:z"), &["verify"]);
    assert_eq!(output.code, 0, "{output:?}");
}

#[test]
fn the_sense_of_a_failure_condition_is_said_and_can_be_chosen() {
    let sketch = "var ok\n map M\n path start:s fail:f\n path f do:work end:e :: ok\n path start:h do:mend end:m
        set h failureKind=Failure\n scenario one ok=true >s";
    let output = sketched(sketch, SCENARIOS);
    warns(&output, "is taken to fail if `ok` holds");
    assert_eq!(played(&output), ["mend"]);
    assert!(texts(&output.json()["scenarios"][0]["differences"])[0].contains("in jUCMNav it goes on"));
    let output = sketched(sketch, &[SCENARIOS, &["--failure-condition", "continues"]].concat());
    assert_eq!((played(&output), output.stderr.as_str()), (vec!["work".to_owned()], ""));
    assert!(output.json()["scenarios"][0]["differences"].is_null());
}

#[test]
fn a_blocking_stub_of_a_singleton_map_admits_one_token() {
    let name = "singleton-blocking-stub.jucm";
    assert_eq!(run_file(name, &["verify"]).code, 0);
    let text = std::fs::read_to_string(repository("tests/imports/files").join(name)).unwrap();
    assert_eq!(run(name, text.replace("name=\"Shared\"", "name=\"Shared\" singleton=\"false\""), &["verify"]).code, 1);
}

#[test]
fn tokens_of_different_stubs_meet_in_a_singleton_map() {
    let callers = "map L\n path start:s stub:p do:left end:e\n bind p P s>a z<left
        map R\n path start:t stub:q do:right end:f\n bind q P t>b z<right\n scenario both >s >t !e !f";
    let join = "map P\n path start:a sync:j do:once end:z\n path start:b j";
    let trigger =
        "map P\n path start:a wait:j do:once end:z\n path start:b end:y connect:c j\n set j waitType=Persistent";
    for shared in [join, trigger] {
        let sketch = format!("{callers}\n {shared}");
        let output = sketched(&sketch, &["verify"]);
        assert_eq!((output.code, output.stderr.as_str()), (0, ""), "{output:?}");
        assert_eq!(played(&sketched(&sketch, SCENARIOS)), ["once right left"]);
        assert_eq!(sketched(&sketch, TESTS).json()["coverage"]["unreachable"], serde_json::json!([]));
        assert_eq!(sketched(&sketch.replace("map P", "map P singleton=false"), &["verify"]).code, 1);
    }
    // The environment gives a third token, and is no way back.
    let with_stimulus = format!("{callers}\n {join}\n path start:c do:third j");
    assert_eq!(sketched(&with_stimulus, &["verify"]).code, 0);
}

#[test]
fn an_abort_ends_the_other_paths_and_the_environment_serves_the_next_try() {
    let sketch = "var again\n map Top\n path start:t do:begin stub:call do:after end:u\n set begin :: again = false;
        bind call M begin>s e<after
        map M\n path start:s join:retry and:f fail:p\n path p sync:all end:e :: !again\n path f sync:j do:work all
        path start:outside j\n path start:h do:mend retry\n set mend :: again = true;\n set h failureKind=Abort";
    let options = ["--failure-condition", "fails"];
    let output = sketched(sketch, &[&["verify"], &options[..]].concat());
    assert_eq!((output.code, output.stderr.as_str()), (0, ""), "{output:?}");
    assert_eq!(sketched(&sketch.replace("Abort", "Failure"), &["verify"]).code, 1);
    assert!(texts(&sketched(sketch, TESTS).json()["coverage"]["covered"]).contains(&"after"));
}

#[test]
fn a_protected_component_serialises_the_paths_in_its_boxes() {
    let sketch = "var n integer\n component Lock protected=true\n metadata :: assume n == 0  invariant alone: n < 2
        map M\n box one Lock\n box two Lock\n path start:s do:a do:b end:e\n path start:t do:c stub:d end:f
        set a contRef=one :: n = n + 1;\n set b contRef=one :: n = n - 1;\n set c contRef=two :: n = n + 1;
        set d contRef=two\n bind d P c>x y<f\n map P\n path start:x do:g end:y\n set g :: n = n - 1;";
    let output = sketched(sketch, &["verify"]);
    assert_eq!((output.code, output.stderr.as_str()), (0, ""), "{output:?}");
    assert_eq!(sketched(&sketch.replace("set d contRef=two", ""), &["verify"]).code, 1);
    assert_eq!(sketched(&sketch.replace("=true", "=false"), &["verify"]).code, 1);
}

#[test]
fn a_woven_aspect_runs_at_its_markers() {
    let name = "woven-aspect.jucm";
    assert_eq!(played(&run_file(name, SCENARIOS)), ["before pay after"]);
    assert_eq!(run_file(name, &["verify"]).code, 0);
    // With the first marker as an entrance to the part behind the pointcut, and the second as its exit.
    let text = std::fs::read_to_string(repository("tests/imports/files").join(name)).unwrap();
    let cut = regex_lite::Regex::new(r#"<(?:in|out) [^>]*pointcutE[^>]*>"#).unwrap();
    let entrance = r#"pointcutExit="//@urndef/@specDiagrams.1/@connections.2""#;
    let replacing = cut.replace_all(&text, "").replace(r#"startPoint="19""#, entrance);
    assert_eq!(played(&run(name, replacing, SCENARIOS)), ["after"]);
}

#[test]
fn a_plug_in_never_runs_on_its_own() {
    let output = run_file("unbound-plugin-runs-alone.jucm", TESTS);
    let suite = output.json();
    let places = suite["tests"].as_array().unwrap().iter().flat_map(|test| test["trace"]["steps"].as_array().unwrap());
    let places =
        places.filter(|step| step["protocol"] == "heat up").map(|step| step["place"].to_string()).collect_vec();
    assert!(!places.is_empty() && places.iter().all(|place| place.contains("Heat:Heating")), "{places:?}");
    assert_eq!(run_file("unbound-plugin-runs-alone.jucm", &["verify"]).code, 3);
    let two_starts = "map M\n path start:s stub:p end:e\n bind p P\n map P\n path start:a do:r end:x\n path start:b x";
    assert!(texts(&sketched(two_starts, TESTS).json()["coverage"]["undecided"]).contains(&"r"));
}

#[test]
fn several_ways_out_of_a_responsibility_are_alternatives() {
    let output = run_file("two-ways-out.jucm", TESTS);
    assert_eq!((output.code, output.stderr.matches("warning").count()), (0, 1), "{output:?}");
    assert!(["tea", "coffee"].iter().all(|item| texts(&output.json()["coverage"]["covered"]).contains(item)));
}

#[test]
fn islands_and_odd_counts_get_warnings() {
    warns(&run_file("island-cycle.jucm", &["check"]), "no start point leads to `ping`, `pong`");
    warns(&run_file("repetition-expression.jucm", &["check"]), "\"k\" is no plain number, and is taken as 1");
}

#[test]
fn names_are_on_one_line() {
    let output = run_file("linebreak-in-name.jucm", &["tests"]);
    assert!(output.stdout.contains("unreachable: branch M: Is it open [false] -> shut"), "{output:?}");
    assert!(output.stdout.contains("M.Ring the bell") && !output.stdout.contains('\r'), "{output:?}");
}

#[test]
fn nothing_that_the_importer_adds_shows_in_a_name() {
    let sketch =
        "map Shop\n path start:browse do:look join:OrJoin7 point:EmptyPoint8 do:buy end:paid\n path look end:left
        map Desk\n path start:ask wait:clerk stub:help end:e\n path start:come end:here connect:c clerk
        bind help P x<e\n map P\n path start:a end:x\n path start:b x";
    let text = sketched(sketch, &["tests"]).stdout;
    for noise in ["Environment", "use_case", "_then", "_due", "OrJoin7", "EmptyPoint8"] {
        assert!(!text.contains(noise), "{noise} in {text}");
    }
    assert!(text.contains("use case \"browse\", start browse  (Shop.browse, maps.jucm:"), "{text}");
    assert!(text.contains("end here, trigger clerk  (Desk.come"), "{text}");
    let suite = sketched(sketch, TESTS).json();
    assert!(texts(&suite["coverage"]["covered"]).contains(&"branch Shop: look -> buy"), "{}", suite["coverage"]);
}

#[test]
fn each_undecided_item_names_its_own_cause() {
    let part = |n| format!("map M{n}\n path start:s{n} do:r{n} end:e{n}\n path s{n} do:lost{n} end:f{n}\n");
    let sketch = (0..12).map(part).join("") + "map Z\n path start:z or:never end:ze\n path never do:no ze :: false";
    let reasons = &sketched(&sketch, TESTS).json()["coverage"]["reasons"];
    for n in 0..12 {
        assert!(reasons[format!("lost{n}")].as_str().unwrap().contains(&format!("to `lost{n}`")), "{reasons}");
    }
    assert!(reasons["no"].as_str().unwrap().contains("on other paths"), "{reasons}");
    let report = sketched(&sketch, &["verify", "--json"]).json();
    assert!(texts(&report["reasons"]).last().unwrap().ends_with("2 more, which `check --json` lists"), "{report}");
}

#[test]
fn z151_is_read_like_jucm() {
    let output = run_file("door.z151", SCENARIOS);
    assert_eq!(played(&output), ["open", "alarm"]);
    assert_eq!(output.json()["scenarios"][0]["variables"]["count"], 1);
    warns(&output, "failure point \"jam\"");
    assert!(output.stderr.contains("door.z151:13"), "{output:?}");
    assert_eq!(run_file("door.z151", &["verify"]).code, 0);
}

#[test]
fn turn_is_refused_by_name() {
    for name in ["m.turn", "m.ucm"] {
        let output = run(name, "urnModel Shop\nmap Buy { start s -> X pay -> end e. }", &["check"]);
        assert!(output.code == 2 && output.stderr.contains("this is TURN"), "{output:?}");
    }
}
