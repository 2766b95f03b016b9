//! jUCMNav files: small ones sketched here, and the corpus.

mod corpus;
mod drawn;
mod hostile;
pub mod sketch;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::{self, Output, Sandbox};

fn run(sketch: &str, args: &[&str]) -> Output {
    Sandbox::new().write("maps.jucm", sketch::jucm(sketch)).run(&[&args[..1], &["maps.jucm"], &args[1..]].concat())
}

fn each<'a>(list: &'a Value, field: &'a str) -> impl Iterator<Item = &'a str> {
    list.as_array().unwrap().iter().map(move |item| item[field].as_str().unwrap())
}

fn scenario(sketch: &str) -> Value {
    let output = run(sketch, &["scenarios", "--json"]);
    assert!(output.code < 2, "{output:?}");
    output.json()["scenarios"][0].clone()
}

/// The first scenario's responsibilities and end points, as `a b | e`.
#[track_caller]
fn passes(sketch: &str, expected: &str) {
    let outcome = scenario(sketch);
    let (responsibilities, ends) =
        (each(&outcome["responsibilities"], "name").join(" "), each(&outcome["end_points"], "name").join(" "));
    assert_eq!(format!("{responsibilities} | {ends}").trim(), expected);
    assert_eq!((&outcome["passed"], &outcome["warnings"]), (&json!(true), &json!([])));
}

/// The verdict, the findings and the unreached protocols of `verify --all`, as `violated deadlock | a b`.
#[track_caller]
fn verifies(sketch: &str, expected: &str) {
    let output = run(sketch, &["verify", "--all", "--json"]);
    assert_ne!(output.code, 2, "{}", output.stderr);
    let report = output.json();
    let found = [report["verdict"].as_str().unwrap()].into_iter().chain(each(&report["findings"], "kind")).join(" ");
    let unreached = report["unreached"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).join(" ");
    assert_eq!(format!("{found} | {unreached}").trim_end_matches([' ', '|']), expected);
}

#[track_caller]
fn remarks(sketch: &str, code: i32, expected: &str) {
    let output = run(sketch, &["check"]);
    assert!(output.code == code && output.stderr.contains(expected), "{output:#?}");
}

#[test]
fn code_means_what_it_does_in_jucmnav() {
    let cases = [
        ("x = 1; y = x + 1; x = y * y;", json!({ "x": 4, "y": 2 })),
        ("X := 2 + 3 * -4 - (1 - 2);", json!({ "x": -9 })),
        ("b = x = 3;", json!({ "b": true })),
        ("b = false => false => false;", json!({ "b": false })),
        ("b = true or true xor true;", json!({ "b": false })),
        ("b = true || false && false;", json!({ "b": true })),
        ("b = not x > 5;", json!({ "b": true })),
        ("b = x == 3 /= false;", json!({ "b": true })),
        ("if x > 2 if (x > 5) y = 1; else y = 2;", json!({ "y": 2 })),
        ("if (x < 0) { y = 1; b = true; }", json!({ "y": null, "b": null })),
        ("if x = 3 { x = 0; y = x; } else y = 9; x = y + 1;", json!({ "x": 1, "y": 0 })),
        ("/* a; */ y = 1; // b\\n y = y + 1 // c", json!({ "y": 2 })),
        ("light = GREEN; b = light = green;", json!({ "light": "Green", "b": true })),
        ("light = x; mood = green; b = mood != x;", json!({ "light": "x", "mood": "Green", "b": true })),
    ];
    for (code, expected) in cases {
        let data = "var x integer\n var y integer\n var b\n enum Light Green,x\n enum Mood x,Green\n var light Light\n var mood Mood";
        let outcome =
            scenario(&format!("{data}\n map M\n path start:s do:r end:e\n set r :: {code}\n scenario one x=3 >s"));
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, value)| assert_eq!(&outcome["variables"][name], value, "{code}"));
    }
}

#[test]
fn code_runs_as_often_as_its_repetition_count() {
    for (count, expected) in [("3", 8), ("0", 1), ("-2", 1), ("many", 2)] {
        let sketch = format!(
            "var x integer\n map M\n path start:s do:r end:e\n set r repetitionCount={count} :: x = x * 2;\n scenario one x=1 >s"
        );
        assert_eq!(scenario(&sketch)["variables"]["x"], expected);
    }
}

#[test]
fn the_last_branch_of_an_and_fork_runs_first() {
    passes(
        "map M\n path start:s and:f do:a sync:j do:d end:e\n path f do:b j\n path f do:c end:x\n scenario one >s",
        "c b a d | x e",
    );
    // The join fires only when the empty branch has had its turn.
    passes(
        "map M\n path start:s and:f sync:j do:d end:e\n path f do:b end:x\n path f do:c j\n scenario one >s",
        "c b d | x e",
    );
}

const PIN: &str = "
    map Main
    path start:s stub:check end:done
    bind check Pin s>begin ok<done
    map Pin
    path start:begin timer:t do:accept end:ok
    path t do:deny end:denied :: false
    path start:enter do:type end:typed connect:c t";

#[test]
fn a_start_point_inside_a_plug_in_serves_the_token_that_waits_there() {
    passes(&format!("{PIN}\n scenario one >s >enter !done"), "type accept | typed ok done");
    passes(&format!("{PIN}\n scenario one >s"), "deny | denied");
    verifies(PIN, "holds");
}

#[test]
fn a_scenario_that_starts_a_plug_in_leaves_through_no_stub() {
    passes(&format!("{PIN}\n scenario one >begin >enter"), "type accept | typed ok");
}

#[test]
fn a_timeout_path_with_a_true_condition_is_taken_at_once() {
    let map =
        "var late\n map M\n path start:s timer:t end:e\n path t do:give_up end:x :: late\n path start:z do:next end:y";
    passes(&format!("{map}\n scenario one late=true >s >z"), "give_up next | x y");
    passes(&format!("{map}\n scenario one late=false >s >z"), "next give_up | y x");
}

#[test]
fn the_first_timer_to_be_blocked_since_a_token_moved_times_out_first() {
    let timer = |n| format!("path start:s{n} timer:t{n} end:e{n}\n path t{n} do:late{n} end:x{n} :: false");
    let timers = format!("map M\n {}\n {}\n path start:z end:y", timer(1), timer(2));
    passes(&format!("{timers}\n scenario one >s1 >s2"), "late2 late1 | x2 x1");
    passes(&format!("{timers}\n scenario one >s1 >s2 >z"), "late1 late2 | y x1 x2");
}

#[test]
fn a_trigger_after_a_fork_finds_the_token_of_a_later_branch() {
    passes(
        "map M\n path start:s and:f end:x connect:c\n path f do:a wait:w do:b end:e\n path c w\n scenario one >s",
        "a b | x e",
    );
}

#[test]
fn tokens_at_a_blocked_node_merge() {
    passes(
        "var go\n map M\n path start:s wait:w\n path w do:a end:e :: go\n path start:z do:open end:y\n set open :: go = true;\n scenario one go=false >s >s >z",
        "open a | y e",
    );
}

#[test]
fn paths_start_other_paths() {
    let map =
        "map M\n path start:s point:p do:a end:e connect:c start:t do:b end:f\n path p connect:d start:u do:g end:h";
    passes(&format!("{map}\n scenario one >s"), "g a b | h e f");
    verifies(map, "holds");
}

#[test]
fn included_scenarios_come_first_and_count_once() {
    let scenarios = "scenario top x=5 +left +right >t :: x = 7\n scenario left +base y=1\n scenario right +base +top\n scenario base x=0 >s";
    let sketch = format!(
        "var x integer\n var y integer\n map M\n path start:s do:a end:e\n path start:t do:b end:f\n set a :: x = x + y + 1;\n {scenarios}"
    );
    passes(&sketch, "a b | e f");
}

#[test]
fn branches_with_only_labels_are_free_and_else_means_no_other() {
    verifies("map M\n path start:s or:f\n path f do:a end:e :: true :: yes\n path f do:b end:g :: true :: no", "holds");
    let fork = "var x integer\n map M\n path start:s do:r or:f\n set r :: x = 1;\n path f do:a end:e :: ELSE";
    verifies(&format!("{fork}\n path f do:b end:g :: x = 1"), "holds | a");
    verifies(&format!("{fork}\n path f do:b end:g :: x = 2\n path f do:c end:h :: true"), "holds | b");
}

#[test]
fn a_variable_that_nothing_sets_has_every_value() {
    verifies(
        "var x integer\n map M\n path start:s or:f\n path f do:a end:e :: x > 0\n path f do:b end:g :: x < 0",
        "violated deadlock",
    );
}

#[test]
fn the_choice_of_start_points_causes_no_finding() {
    // A trigger comes only while a token waits, and again in each round of a loop.
    let served = "map M\n path start:s join:j do:a wait:w or:f j\n path f end:e\n path start:t do:b end:x connect:c w";
    verifies(served, "holds");
    verifies(&format!("{served}\n set w waitType=Persistent"), "holds");
    // Alternative ways in run one at a time, each with the start point that the join needs.
    verifies("map M\n path start:a join:o sync:j do:r end:e\n path start:b do:q o\n path start:c j", "holds");
    verifies(
        "var p\n var q\n map M\n path start:a sync:j do:r end:e\n set a :: p\n path start:b do:c end:f\n set b :: q",
        "holds",
    );
    verifies(
        "map M\n path start:s stub:p end:e\n bind p P s>in out<e\n map P\n path start:in sync:j do:r end:out\n path start:x do:a j\n path start:y do:b j",
        "holds",
    );
}

#[test]
fn paths_that_share_a_variable_run_together() {
    let writer = |name: &str, value| {
        format!(
            "map {name}\n path start:s{name} do:set{name} do:use{name} end:e{name}\n set set{name} :: x = {value};\n set e{name} :: x = {value}"
        )
    };
    verifies(
        &format!("var x integer\n {}\n {}", writer("A", 1), writer("B", 2)),
        "violated postcondition postcondition",
    );
}

const TWO_PLUG_INS: &str = "map A\n path start:a do:ra end:ae\n map B\n path start:b do:rb end:be";

#[test]
fn a_synchronizing_stub_goes_on_at_its_threshold() {
    let stub = |threshold: &str| {
        format!(
            "map M\n path start:s stub:p\n set p synchronization=true\n path p do:after end:e {threshold}\n bind p A s>a ae<after\n bind p B s>b be<after\n {TWO_PLUG_INS}\n scenario one >s"
        )
    };
    passes(&stub(""), "rb ra after | be ae e");
    passes(&stub("threshold=1"), "rb after ra | be e ae");
}

#[test]
fn a_dynamic_stub_starts_every_plug_in_and_replica_whose_guard_holds() {
    let sketch = format!(
        "map M\n path start:s stub:p end:e\n bind p A replicationFactor=2 s>a ae<e\n bind p B s>b be<e :: else\n {TWO_PLUG_INS}\n scenario one >s"
    );
    passes(&sketch, "rb ra ra | be e ae e ae e");
}

#[test]
fn a_failure_point_ends_its_path_and_starts_the_handler() {
    let map = "var broken\n var alarm\n map M\n path start:s fail:f\n set f :: alarm = true;\n path f do:work end:e :: broken\n path start:h do:mend end:m\n set h failureKind=Failure :: alarm";
    passes(&format!("{map}\n scenario one broken=false alarm=false >s"), "work | e");
    assert_eq!(
        each(&scenario(&format!("{map}\n scenario one broken=true alarm=false >s"))["end_points"], "name")
            .collect_vec(),
        ["m"]
    );
    verifies(map, "holds");
}

#[test]
fn bindings_say_who_plays_a_plug_ins_parts() {
    let sketch = "
        component Bank
        component Shop
        component Clerk
        component Anyone context=true
        map M
        box b Bank
        box c Shop
        box k Clerk parent=c
        path start:s stub:first stub:second end:e
        path start:z do:refund end:y
        bind first Outer s>o oe<second role@b
        bind second Outer first>o oe<e role@k
        map Outer
        box role Anyone
        path start:o stub:inner end:oe
        bind inner Inner o>i ie<oe part@role sign@refund_
        map Inner
        box part Anyone
        path start:i do:pay do:sign end:ie
        set pay contRef=part
        scenario one >s";
    passes(sketch, "pay refund pay refund | ie oe ie oe e");
    let suite = run(sketch, &["scenarios", "--format", "json"]).json();
    let agents = suite["tests"][0]["trace"]["steps"].as_array().unwrap().iter().filter_map(|step| step["by"].as_str());
    assert_eq!(agents.collect_vec(), ["Bank", "Shop.Clerk"]);
}

#[test]
fn metadata_attaches_protocols_and_declarations() {
    let forms = [
        "(n: int) pre n > 0 && n <= LIMIT post x := x - n",
        "(n: int) { pre n > 0 && n <= LIMIT\\n post x := x - n }",
        "protocol any(n: int) by Bank { pre n > 0 && n <= LIMIT post x := x - n }",
    ];
    for (form, (limit, expected)) in forms.iter().cartesian_product([("x", "holds"), ("x + 1", "violated invariant")]) {
        let map = format!("map M\n path start:s do:take end:e\n set take :: :: {}", form.replace("LIMIT", limit));
        verifies(
            &format!("var x integer\n component Bank\n metadata :: assume x > 0 invariant solvent: x >= 0\n {map}"),
            expected,
        );
    }
    remarks("map M\n path start:s do:r end:e\n set r :: :: post nothing := 1", 2, "nothing");
}

#[test]
fn what_is_left_out_is_named_and_keeps_the_verdict_open() {
    let path = "map M\n path start:s do:r end:e";
    let cases = [
        (
            format!("{path}\n map Aspect\n path start:a stub:cut end:b\n set cut aopointcut=Regular"),
            "pointcut stub \"cut\" (id cut) in map \"Aspect\"",
        ),
        (
            format!("component Lock protected=true\n component In\n component Hall\n {path}\n box a Lock\n box b In parent=a
                box c Hall\n box d In parent=c"),
            "protection by component \"Lock\"",
        ),
        (format!("{path}\n path s end:f"), "surplus way out of start point \"s\""),
        (format!("{path}\n map N\n path start:a point:p\n path p r"), "the connection from point \"p\""),
        ("map M\n path start:s or:f end:e\n path f stub:again e\n bind again M f>s".into(), "recursive plug-in \"M\""),
    ];
    for (sketch, what) in cases {
        let output = run(&sketch, &["verify", "--json"]);
        assert_eq!(output.code, 3, "{output:?}");
        let reasons =
            output.json()["reasons"].as_array().unwrap().iter().map(|reason| reason.as_str().unwrap()).join("\n");
        assert!(reasons.contains(what) && reasons.contains("maps.jucm:"), "{reasons}");
    }
    let shared = "map M\n path start:s and:f stub:p end:e\n path f stub:q\n bind p P f>a z<e\n bind q P f>b\n map P\n path start:a stub:j end:z\n path start:b j\n set j synchronization=true\n bind j L a>c b>c d<z\n map L\n path start:c end:d";
    remarks(shared, 0, "tokens from different stubs at stub \"j\"");
}

#[test]
fn sloppy_files_load_with_a_warning_that_names_the_place() {
    let cases = [
        (
            "map M\n path start:s or:f\n path f end:e :: ready\n path f end:g :: !READY",
            "`ready`, first used at OR-fork \"f\" (id f) in map \"M\", is not declared",
        ),
        (
            "map M\n path start:s do:a do:b end:e\n set a :: p = q;\n set b :: q = true;",
            "`p`, first used at responsibility \"a\" (id a) in map \"M\", is not declared; it is taken as a variable that holds a boolean",
        ),
        ("map M\n path start:s stub:p end:e\n set p name=", "unnamed stub (id p) in map \"M\" has no plug-in"),
        ("var n\n map M\n path start:s end:e\n scenario one n=7 >s", "scenario \"one\" (id one) will fail"),
        ("map M\n path start:s do:r", "responsibility \"r\" (id r) in map \"M\" has no way out"),
        ("map M\n path start:s do:r gone", "a connection out of responsibility \"r\" (id r) in map \"M\" is loose"),
        (
            "map M\n path start:s stub:p end:e\n bind p P\n map P\n path start:a do:r end:b",
            "its only start point is taken",
        ),
    ];
    for (sketch, warning) in cases {
        remarks(sketch, 0, warning);
        verifies(sketch, "holds");
    }
}

#[test]
fn real_faults_are_errors_that_name_the_place() {
    let cases = [
        ("x = ;", "`;` is not expected"),
        ("x = true;", "`true` is a boolean, where an integer is needed"),
        ("if not x == 3 x = 1;", "`x` is an integer, where a boolean is needed"),
        ("light = blue;", "`blue` is not a value of \"Light\""),
        ("x = x / 2;", "`/` is not expected"),
    ];
    for (code, fault) in cases {
        let sketch = format!(
            "var x integer\n enum Light red\n var light Light\n map M\n path start:s do:r end:e\n set r :: {code}"
        );
        remarks(&sketch, 2, "responsibility \"r\" (id r) in map \"M\"");
        remarks(&sketch, 2, fault);
    }
}

#[test]
fn names_are_kept_as_written_in_the_files_encoding() {
    let text = sketch::jucm("map M\n path start:s do:r end:e\n scenario one >s")
        .replace("name=\"r\"", "name=\"Prüfe `end`&#xA;&quot;x&quot;\"");
    let files =
        [encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(), text.replace("ISO-8859-1", "UTF-8").into_bytes()];
    for bytes in files {
        let report = Sandbox::new().write("maps.jucm", bytes).run(&["scenarios", "maps.jucm", "--json"]).json();
        assert_eq!(report["scenarios"][0]["responsibilities"], json!([{ "name": "Prüfe `end`\n\"x\"", "id": "r" }]));
    }
}

#[test]
fn the_example_holds_and_its_scenarios_pass() {
    let example = common::repository("models/cash-machine.jucm");
    for command in [&["verify"][..], &["tests"], &["scenarios", "--all-interleavings"]] {
        let output = Sandbox::new().run(&[command, &[example.to_str().unwrap()]].concat());
        assert_eq!((output.code, output.stderr.contains("warning")), (0, false), "{output:?}");
    }
}
