//! The TTCN-3 that we write, compiled and run by Eclipse Titan.

use std::process::{Child, Command, Stdio};

use itertools::Itertools;
use serde_json::{Value, json};
use ucmtrace::output::export::{self, FileLayout, Format};
use ucmtrace::testing::suite::Suite;

use crate::common::Sandbox;
use crate::export::awkward;

const CORRECT: [&str; 2] = ["generous", "thrifty"];
const FAULTS: [&str; 14] = [
    "refuses all",
    "ticket out of range",
    "grants too much",
    "never rings",
    "rings twice",
    "rings too early",
    "bills the phone",
    "wrong price",
    "never expires",
    "expires early",
    "rejects all",
    "accepts any ticket",
    "forgets the ticket",
    "charges nothing",
];

/// A folder for modules, unless Titan is absent.
fn titan() -> Option<Sandbox> {
    let found = Command::new("ttcn3_compiler").arg("-v").output().is_ok();
    if !found {
        crate::common::skip("Eclipse Titan is absent");
    }
    found.then(Sandbox::new)
}

fn start(folder: &Sandbox, script: &str) -> Child {
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", script])
        .current_dir(folder.path("."))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn finish(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{printed}");
    printed
}

/// As one unit, since most of the time goes into Titan's headers.
fn build(folder: &Sandbox) {
    let link = "g++ -w -DLINUX -I/usr/include/titan all.cpp -o run -L/usr/lib/titan -lttcn3 -lcrypto -lxml2";
    finish(start(folder, &format!("ttcn3_compiler *.ttcn; cat *.cc > all.cpp; {link}")));
}

fn run(folder: &Sandbox, module: &str, parameters: &str) -> Child {
    let name = format!("{}.cfg", blake3::hash(parameters.as_bytes()));
    let logging = "FileMask := LOG_NOTHING\nConsoleMask := ERROR | TESTCASE | USER | VERDICTOP_FINAL";
    folder.write(
        &name,
        format!("[MODULE_PARAMETERS]\n{parameters}\n[LOGGING]\n{logging}\n[EXECUTE]\n{module}.control\n"),
    );
    start(folder, &format!("./run {name}"))
}

fn verdicts(log: &str) -> Vec<&str> {
    log.split("finished. Verdict: ").skip(1).filter_map(|rest| rest.split_whitespace().next()).collect()
}

#[test]
fn correct_systems_never_fail_and_each_fault_does() {
    let Some(folder) = titan() else { return };
    let ports = include_str!("titan/booking_Ports.ttcn");
    folder.write("booking.ucm", include_str!("titan/booking.ucm")).write("booking_Ports.ttcn", ports);
    let generated = folder.run(&["tests", "booking.ucm", "--format", "ttcn3", "-o", "."]);
    assert_eq!(generated.code, 0, "{generated:?}");
    assert_eq!(folder.read("booking_Ports.ttcn"), ports, "the port mapping is the user's");
    build(&folder);
    // The runs mostly wait, so all go at once.
    let run = |variant| {
        (variant, run(&folder, "booking_Tests", &format!("tsp_variant := \"{variant}\"; tsp_tolerance := 1.0")))
    };
    for (variant, child) in CORRECT.into_iter().chain(FAULTS).map(run).collect_vec() {
        let log = finish(child);
        let verdicts = verdicts(&log);
        assert!(!verdicts.contains(&"error"), "{variant}: {log}");
        assert_eq!(verdicts.contains(&"fail"), FAULTS.contains(&variant), "{variant}: {log}");
        assert!(verdicts.contains(&"pass") || FAULTS.contains(&variant), "{variant}: {log}");
    }
}

#[test]
fn the_tests_of_each_form_compile() {
    let Some(folder) = titan() else { return };
    let arguments = ["tests", "store.ucm", "--cover", "protocols", "--format", "ttcn3", "-o", "."];
    assert_eq!(folder.write("store.ucm", crate::forms::STORE).run(&arguments).code, 0);
    assert!(folder.read("store_Tests.ttcn").contains("f_case("));
    finish(start(&folder, "ttcn3_compiler *.ttcn"));
}

/// Adds a test that sends a record to itself, and passes if `claim` holds of it, as `x`.
fn add_claim(suite: &mut Suite, claim: Value) {
    let fields = [("n", json!("int")), ("r", json!("real")), ("l", json!({ "list": "int" })), ("t", json!("text"))];
    let ty = json!({ "record": fields.map(|(name, ty)| json!({ "name": name, "type": ty })) });
    let signature = serde_json::from_value(json!({ "name": "data", "params": [{ "name": "x", "type": ty }] })).unwrap();
    if suite.messages.last() != Some(&signature) {
        suite.messages.push(signature);
    }
    let message = suite.messages.len() - 1;
    let value = json!({ "literal": [ty, { "n": -7, "r": "-7/2", "l": [4, 5], "t": "#a(\"\\é\")" }] });
    let answer = |constraint, next| json!({ "message": message, "from": "A", "to": "B", "args": [{ "capture": "x" }], "constraint": constraint, "next": next });
    let mut test = suite.tests[0].clone();
    test.name = format!("claim {}", suite.tests.len());
    test.variables = suite.messages[message].params.clone();
    let tree = json!([
        { "send": { "message": message, "from": "A", "to": "B", "args": [value], "next": 1 } },
        { "wait": { "answers": [answer(json!({ "not": claim }), 2), answer(claim, 3)], "millis": 0, "exact": false } },
        { "inconclusive": "false" },
        { "wait": { "answers": [], "silence": 4, "millis": 1, "exact": true } },
        "pass",
    ]);
    test.tree = serde_json::from_value(tree).unwrap();
    suite.tests.push(test);
}

fn claims() -> Vec<Value> {
    let of = |operator: &str, left: &Value, right: &Value| json!({ "binary": [operator, left, right] });
    let int = |value: i128| json!({ "literal": ["int", value] });
    let real = |value: &str| json!({ "literal": ["real", value] });
    let list = |items: &[i32]| json!({ "literal": [{ "list": "int" }, items] });
    let [n, r, l, t] = ["n", "r", "l", "t"].map(|name| json!({ "field": [{ "variable": "x" }, name] }));
    let (negative, outside) = (of("less", &n, &int(0)), json!({ "item": [l, 9] }));
    let equal = [
        (of("divide", &n, &int(2)), int(-4)),
        (of("divide", &n, &int(-2)), int(4)),
        (of("remainder", &n, &int(-2)), int(1)),
        (of("multiply", &n, &int(1 << 100)), int(-7 << 100)),
        (of("subtract", &n, &of("add", &n, &int(-1))), int(1)),
        (of("add", &r, &real("1/6")), real("-10/3")),
        (of("subtract", &r, &r), real("0")),
        (of("multiply", &r, &real("2")), json!({ "real": n })),
        (of("divide", &r, &real("-1/4")), real("14")),
        (l.clone(), list(&[4, 5])),
        (json!({ "length": l }), int(2)),
        (json!({ "if": [negative, { "item": [l, 1] }, outside] }), int(5)),
        (json!({ "item": [{ "if": [negative, l, list(&[])] }, 0] }), int(4)),
        (t, json!({ "literal": ["text", "#a(\"\\é\")"] })),
    ];
    let value = |ty: Value, value: Value| json!({ "literal": [ty, value] });
    let (set, table) = (|it| value(json!({ "set": "int" }), it), |it| value(json!({ "map": ["bool", "bytes"] }), it));
    let cases = json!([
        { "name": "a", "type": { "record": [] } },
        { "name": "b", "type": { "record": [{ "name": "x", "type": "int" }] } },
    ]);
    let case = |it| value(json!({ "optional": { "variant": cases } }), it);
    let fields = json!({ "compose": [cases[1]["type"], [n]] });
    let made = json!({ "compose": [{ "optional": { "variant": cases } }, [{ "variant": [{ "variant": cases }, "b", fields] }]] });
    let made = json!({ "value": { "if": [negative, made, case(Value::Null)] } });
    let entry = |key: bool| json!({ "entry": [table(json!([[true, "0a"]])), "bool", key] });
    let others = [
        of("equal", &set(json!([1, 2])), &set(json!([2, 1]))),
        of("not_equal", &set(json!([1])), &set(json!([]))),
        of("equal", &table(json!([[true, "0a"], [false, ""]])), &table(json!([[false, ""], [true, "0A"]]))),
        of("not_equal", &case(json!({ "a": {} })), &case(json!({ "b": { "x": 1 } }))),
        of("not_equal", &case(Value::Null), &case(json!({ "a": {} }))),
        of("equal", &json!({ "case": made }), &value(json!({ "enum": ["a", "b"] }), json!("b"))),
        of("equal", &json!({ "field": [{ "field": [made, "b"] }, "x"] }), &n),
        json!({ "member": [set(json!([1, 2])), "int", 2] }),
        json!({ "not": { "member": [set(json!([])), "int", 2] } }),
        of("equal", &json!({ "value": entry(true) }), &value(json!("bytes"), json!("0a"))),
        of("equal", &entry(false), &value(json!({ "optional": "bytes" }), Value::Null)),
        of("less", &r, &real("-1/3")),
        of("or", &negative, &of("equal", &outside, &n)),
        of("not_equal", &l, &list(&[])),
    ];
    equal.iter().map(|(left, right)| of("equal", left, right)).chain(others).collect()
}

#[test]
fn any_name_compiles_and_expressions_mean_what_they_do_in_the_model() {
    let Some(folder) = titan() else { return };
    let mut suite = awkward::suite();
    claims().into_iter().for_each(|claim| add_claim(&mut suite, claim));
    let files = export::export(&suite, Format::Ttcn3, FileLayout::Together).unwrap();
    for file in &files {
        // Whatever is sent comes straight back.
        let text = String::from_utf8(file.contents.clone()).unwrap();
        folder.write(&file.name, text.replace("// For a test port: map", "connect(self:sut, self:sut); return; //"));
    }
    build(&folder);
    let log = finish(run(&folder, files[0].name.trim_end_matches(".ttcn"), ""));
    assert_eq!(verdicts(&log), vec!["pass"; suite.tests.len()], "{log}");
}
