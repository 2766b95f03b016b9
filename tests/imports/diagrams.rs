//! Labels, states as places, and the messages of sequence diagrams.

use super::*;

fn machine(text: &str, args: &[&str]) -> Output {
    run("d.puml", format!("[*] --> A\n{text}"), args)
}

fn messages(output: Output) -> Vec<String> {
    let sent = regex_lite::Regex::new(r"\{ (\w+ -> \w+: .*) \}").unwrap();
    sent.captures_iter(&output.stdout).map(|found| found[1].replace('`', "")).collect()
}

#[test]
fn labels_as_people_write_them() {
    for (label, row) in [
        ("e/a", "e => a; state B"),
        ("e /a", "e => a; state B"),
        ("e/ a", "e => a; state B"),
        ("e/a();b()", "e => a(); b(); state B"),
        ("e[g]/a", "e [g] => a; state B"),
        ("e / ;", "e => state B"),
        ("e/", "e => state B"),
        ("e / a() [g]", "e [g] => a(); state B"),
        ("e/a [g]", "e [g] => a; state B"),
        ("e / show a[0]", "e => show a[0]; state B"),
        ("yes/no", "yes/no => state B"),
        ("TCP/IP", "TCP/IP => state B"),
        ("GET /parties", "GET /parties => state B"),
        ("user saves/loads a file", "user saves/loads a file => state B"),
        ("(1S)/(2S) denied", "(1S)/(2S) denied => state B"),
    ] {
        assert_eq!(tables(&machine(&format!("A --> B : {label}"), TESTS)), [format!("=> state A, {row}")]);
    }
    let prose = tables(&run_file("slash-in-prose.puml", TESTS));
    assert_eq!(prose[0], "=> state Asked, order [(web)/(app) fast lane] => state Served");
}

#[test]
fn either_event_is_tested() {
    let expected = ["pause", "stop"].map(|it| format!("=> state Busy, {it} => state Resting, stop => state Down"));
    assert_eq!(tables(&run_file("either-event.puml", TESTS)), expected);
    for list in ["a, b", "a | b", "a or b"] {
        assert_eq!(tables(&machine(&format!("A --> B : {list} / x()"), TESTS)).len(), 2, "{list}");
    }
}

#[test]
fn an_unguarded_way_out_of_a_choice_is_its_else() {
    assert_eq!(texts(&run_file("choice-default.puml", TESTS).json()["coverage"]["unreachable"]), ["c -> Admitted"]);
    let choice = "state c <<choice>>\nA --> c : e\nc --> C";
    assert_eq!(tables(&machine(&format!("{choice}\nc --> B : ok"), TESTS))[0], "=> state A, e [not (ok)] => state C");
    let by_comment = machine(&format!("' @ucm var n: int = 1\n{choice}\nc --> B\n' @ucm pre n > 0"), TESTS);
    assert_eq!(texts(&by_comment.json()["coverage"]["unreachable"]), ["c -> C"]);
}

#[test]
fn a_line_in_a_state_is_a_transition_or_gets_a_warning() {
    let output = run_file("internal-dropped.puml", TESTS);
    let rows = "link_lost => state Updating, ping [verbose] => pong(); state Updating, tick => count(); state Updating";
    assert_eq!(tables(&output), [format!("=> state Updating, {rows}")]);
    assert_eq!(texts(&output.json()["coverage"]["unreachable"]), ["Online -> Offline: link_lost"]);
    for line in ["waits for input / output", "tick [late]", "entry start()", "Input / Output"] {
        warns(&machine(&format!("A : {line}"), &["check"]), "is taken as mere words");
    }
    assert_eq!(machine("A : e / defer", &["verify"]).code, 3);
    assert_eq!(tables(&machine("state \"A\\nentry / hello()\" as A", TESTS)), ["=> hello(); state A"]);
}

#[test]
fn a_test_names_only_the_exit_actions_of_its_state() {
    let expected = [
        "=> state Slow, faster => leave_slow(); state Fast, halt => leave_fast(); state Halted",
        "=> state Slow, halt => leave_slow(); state Halted",
    ];
    assert_eq!(tables(&run_file("exit-if-it-was.puml", TESTS)), expected);
    let regions = "state A {\n[*] --> L\nL --> M : l\nM : exit / m()\n--\n[*] --> R\nR : exit / r()\n}\nA --> B : out";
    let found = tables(&machine(regions, PATHS));
    let expected = ["l => state M, out => r(); m(); state B", "out => r(); state B"];
    assert_eq!(found.iter().map(|rows| rows.split_once(", ").unwrap().1).unique().collect_vec(), expected);
}

#[test]
fn paths_lead_through_the_states() {
    let expected = ["cancel => state Cancelled", "ship => state Shipped, deliver => state Delivered"];
    let expected = expected.map(|rows| format!("=> state Ordered, {rows}"));
    assert_eq!(tables(&run_file("state-paths-trivial.mmd", PATHS)), expected);
    let rounds = |bound| {
        tables(&machine("A --> B : b\nB --> A : a\nB --> C : c", &[PATHS, &["--loop-bound", bound]].concat())).len()
    };
    assert_eq!([rounds("0"), rounds("1"), rounds("2")], [1, 2, 3]);
    let trap = tables(&machine("A --> B : b\nA --> C : c\nC --> D : d\nD --> C : back", PATHS));
    assert!(trap.len() == 2 && trap[1].contains("back"), "{trap:?}");
}

#[test]
fn paths_are_undecided_where_one_place_stands_for_all_states() {
    let regions = (0..9).map(|n| format!("[*] --> S{n}\nS{n} --> T{n} : e{n}\n")).join("--\n");
    let output = machine(&format!("state A {{\n{regions}}}"), PATHS);
    assert_eq!(texts(&output.json()["coverage"]["undecided"]), ["paths through the states"]);
}

#[test]
fn properties_and_findings_speak_of_states() {
    let text = "' @ucm var n: int = 0\nA --> B : e / n++\nstate B {\n[*] --> C\n}\n' @ucm invariant i: at(B) => n == 1";
    assert_eq!(machine(text, &["verify"]).code, 0);
    assert_eq!(machine(&text.replace("== 1", "== 0"), &["verify"]).code, 1);
    let stuck = machine("' @ucm var n: int = 0\nA --> Jam : e\nJam --> A : f [n > 0]", &["verify", "--json"]);
    assert_eq!(stuck.json()["findings"][0]["name"], "d.Jam");
}

#[test]
fn nothing_holds_of_a_diagram_that_is_not_whole() {
    assert_eq!(machine("!include gone.puml", &["verify"]).code, 3);
    let fork = "state f <<fork>>\nA --> f\nf --> B\nf --> C\nB --> C : e";
    assert_eq!(machine(fork, &["verify"]).code, 3);
}

#[test]
fn messages_are_those_of_the_picture() {
    for (name, expected) in [
        ("autoactivate-lost.puml", &["U -> A: req", "A -> B: q", "A -> U: done"][..]),
        ("define-overloaded.puml", &["U -> S: one", "U -> T: two"]),
        ("ifdef-not.puml", &["U -> S: yes"]),
        ("note-colour.puml", &["U -> S: a", "S -> U: b"]),
        ("percent.mmd", &["U -> S: 50%% off", "S -> U: ok"]),
    ] {
        assert_eq!(messages(run_file(name, &["convert"])), expected, "{name}");
    }
    let comments = run("d.mmd", "sequenceDiagram\nopt x\nU->>S: a %% b\nU->>S: c #5 d\nend %% e: f", &["convert"]);
    assert!(!comments.stderr.contains("not understood") && !comments.stderr.contains("no `end`"), "{comments:?}");
    assert_eq!(messages(comments), ["U -> S: a %% b", "U -> S: c"]);
    let states = run("d.mmd", "stateDiagram\n[*] --> A %% x: y\nA --> B : 5%% off", TESTS);
    assert_eq!(tables(&states), ["=> state A, 5%% off => state B"]);
    let stack = "U -> A ++ : a\nA -> B ++ : b\nalt x\nreturn one\nelse\nreturn two\nend";
    assert_eq!(messages(run("d.puml", stack, &["convert"]))[2..], ["B -> A: one", "A -> U: two"]);
}

#[test]
fn each_of_several_conditions_stands_beside_its_step() {
    let output = run_file("same-label-alts.puml", PATHS);
    assert_eq!(tables(&output)[1], "reserve [accepted] => reserved, pay [refused] => declined");
    assert!(texts(&output.json()["tests"][1]["table"]["initial_conditions"]).is_empty());
    let text = "actor U\nU -> S : a\nS -> U : b\nopt x\nU -> S : c\nend\nopt y\nS -> U : d\nend";
    assert_eq!(tables(&run("d.puml", text, TESTS))[1], "a => b, c [x] [y] => d");
}

#[test]
fn a_suite_with_no_expected_result_says_so() {
    warns(&run_file("no-expected-results.puml", TESTS), "no expected result; with `--user`");
    assert_eq!(run_file("no-expected-results.puml", &["tests", "--user", "Backend"]).stderr, "");
}

#[test]
fn many_like_warnings_are_summed_up() {
    let output = machine(&(0..200).map(|n| format!("A{n} => B\n")).join(""), &["check"]);
    assert_eq!(output.stderr.matches("warning").count(), 4, "{output:?}");
    warns(&output, "and 196 more like this, at lines 6, 7,");
}

#[test]
fn tests_are_named_in_the_author_s_words() {
    let diagram = "stateDiagram-v2\n[*] --> Wait\nWait --> 完成 : 确认
        Wait --> Rejected : the customer's bank declines the payment twice within the period that is allowed for it";
    let suite = run("m.mmd", diagram, TESTS).json();
    let names = suite["tests"].as_array().unwrap().iter().map(|test| test["name"].as_str().unwrap()).sorted();
    let long = "test_Wait_Rejected_the_customer_s_bank_declines_the_payment_twice_within_the";
    assert_eq!(names.collect_vec(), [long, "test_Wait_完成_确认"]);
}

#[test]
fn brackets_in_a_sentence_are_no_guard_and_lines_like_transitions_get_a_warning() {
    let diagram = "@startuml\n[*] --> A\nA --> B : (2S) [Optional] validate the payment
        B : entry action: greet\nB : when the door opens --> A\nB : on timer: blink\nB : poll -> refresh\n@enduml";
    let output = run("m.puml", diagram, TESTS);
    assert_eq!(tables(&output), ["=> state A, (2S) [Optional] validate the payment => greet; state B"]);
    warns(&output, "`when the door opens --> A` is taken as mere words");
    warns(&output, "`poll -> refresh` is taken as mere words");
    warns(&output, "`on timer: blink` is taken as mere words");
}

#[test]
fn lint_compares_only_transitions_with_the_same_event() {
    let remarks = |transitions: &str| {
        let diagram =
            format!("stateDiagram-v2\n%% @ucm var n: int[0..3]\n[*] --> A\nA --> D: quit [n >= 0]\n{transitions}");
        let report = run("m.mmd", diagram, &["lint", "--json"]).json();
        report["remarks"].as_array().unwrap().iter().map(|it| it["message"].as_str().unwrap().to_owned()).collect_vec()
    };
    assert_eq!(remarks("A --> B: left\nA --> C: right"), [""; 0]);
    assert_eq!(remarks("A --> B: go [by day]\nA --> C: go [by night]"), [""; 0]);
    assert_eq!(remarks("A --> B: go [n < 2]\nA --> C: go [else]"), [""; 0]);
    assert_eq!(remarks("A --> B: go\nA --> C: go"), ["at A, both A -> B: go and A -> C: go apply"]);
    assert_eq!(remarks("A --> B: go [n < 2]\nA --> C: go [n > 0]").len(), 1);
}

#[test]
fn each_of_several_diagrams_goes_by_its_own_name() {
    let block = |title, text| format!("# {title}\n```mermaid\n{text}\n```\n");
    let text = block("diagram", "stateDiagram-v2\n[*] --> Shut") + &block("Login", "sequenceDiagram\nU->>S: hi");
    let suite = run("m.md", text, PATHS).json();
    let places =
        suite["tests"].as_array().unwrap().iter().map(|test| test["trace"]["steps"][0]["place"].as_str().unwrap());
    assert_eq!(places.sorted().collect_vec(), ["Login.hi", "diagram.(start)"]);
    assert!(texts(&suite["coverage"]["undecided"]).is_empty());
}
