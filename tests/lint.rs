//! `lint`, `why`, and responses.

use itertools::Itertools;
use serde_json::Value;

use crate::common::random::{self, Flavour};
use crate::common::{self, run_on};

fn texts(list: &Value, describe: impl Fn(&Value) -> String) -> Vec<String> {
    list.as_array().unwrap().iter().map(describe).collect()
}

/// Checks the remarks of one kind, each as `status: message`, and gives them.
fn lint(text: &str, check: &str, expected: &[&str]) -> Vec<Value> {
    let output = run_on(text, &["lint", "--json"]).json();
    let remarks =
        output["remarks"].as_array().unwrap().iter().filter(|remark| remark["check"] == check).cloned().collect_vec();
    let found = remarks
        .iter()
        .map(|remark| format!("{}: {}", remark["status"].as_str().unwrap(), remark["message"].as_str().unwrap()));
    assert_eq!(found.collect_vec(), expected, "{output:#}");
    remarks
}

const TARIFF: &str = "map M { start s -> or_fork f
    f -> do cheap { pre units <= 10 } -> end a
    f -> do dear { pre units >= 10 && units < 20 } -> end b }";

#[test]
fn overlaps_and_gaps_come_with_values_lines_and_a_trace() {
    let model = format!("var units: int\n{TARIFF}");
    let overlap = &lint(&model, "consistency", &["reachable: at f, both cheap and dear apply"])[0];
    assert_eq!(overlap["values"], "units == 10");
    assert_eq!(texts(&overlap["locations"], |location| location["line"].to_string()), ["3", "4"]);
    assert_eq!(overlap["trace"]["initial"]["units"], 10);
    assert_eq!(lint(&model, "completeness", &["reachable: at f, no alternative applies"])[0]["values"], "units == 20");
    assert_eq!(run_on(&model, &["lint"]).code, 1);
}

#[test]
fn what_no_run_comes_to_is_marked_unreachable_and_is_no_failure() {
    let model = format!("var units: int assume units < 5\n{TARIFF}");
    lint(&model, "consistency", &["unreachable: at f, both cheap and dear apply"]);
    lint(&model, "completeness", &["unreachable: at f, no alternative applies"]);
    assert_eq!(run_on(&model, &["lint"]).code, 0);
}

#[test]
fn a_free_choice_and_an_else_are_neither_overlap_nor_gap() {
    let model = "var up: bool map M { start s -> or_fork f -> do a {} -> or_join j -> or_fork g [up] -> end x\n f -> do b {} -> j\n g [else] -> end y }";
    assert_eq!(run_on(model, &["lint"]).stdout, "remarks: none\n");
}

#[test]
fn plug_ins_that_start_together_overlap() {
    let model = "var a: bool var b: bool map A { start i -> do x {} -> end o } map B { start i -> do y {} -> end o }
        map M { start s -> stub features = [a] A, [b] B -> end e }";
    lint(model, "consistency", &["reachable: at features, both A and B apply"]);
}

#[test]
fn safety_asks_from_any_state_where_the_invariant_holds() {
    let model = |first: u32| {
        format!("var credit: int = {first} invariant solvent: credit >= 0
            map M {{ start s -> do charge(n: int[1..3]) {{ post credit := credit - n }} -> do top_up {{ post credit := credit + 1 }} -> end e }}")
    };
    let remark = &lint(&model(3), "safety", &["unreachable: charge breaks invariant solvent"])[0];
    assert_eq!(remark["values"], "credit == 0 && n == 1");
    let remark = &lint(&model(2), "safety", &["reachable: charge breaks invariant solvent"])[0];
    assert_eq!(remark["trace"]["steps"][0]["state"]["credit"], -1);
}

#[test]
fn only_steps_that_do_not_commute_race() {
    let model = |other: &str| {
        format!(
            "var x: int = 1 map M {{ start a -> do add {{ post x := x + 1 }} -> end e\n start b -> do other {{ post x := {other} }} -> end f }}"
        )
    };
    lint(&model("2 * x"), "race", &["reachable: the order of add and other changes the result"]);
    lint(&model("x + 5"), "race", &[]);
}

#[test]
fn a_guard_can_be_falsified_before_its_step() {
    let model = std::fs::read_to_string(common::repository("tests/conformance/guard-is-a-step.ucm")).unwrap();
    lint(
        &model,
        "guard-race",
        &["reachable: preempt makes the guard `owner == 0` false after it is tested and before seize"],
    );
}

#[test]
fn text_without_effect_is_named() {
    let model =
        "var n: int[0..3] = 0 var spare: bool = false var at_most: array[2] of bool = false var failed: bool = false
        invariant typed: n <= 3
        invariant guarded: forall (i: int[0..1]) at_most[i] => n == 0
        invariant real: n == 1 => !failed
        map M { start s -> do set { post spare := true, n := 1 } -> do never(k: int) { pre 2 * k == 7 } -> end e }";
    lint(model, "never-true", &["reachable: the precondition of never is never true, whatever the values"]);
    lint(model, "never-read", &["certain: spare is never read"]);
    let vacuous = [
        "certain: invariant typed is true for all values of its types",
        "certain: in invariant guarded, the premise `exists (i: int[0..1]) at_most[i]` is never true",
    ];
    lint(model, "vacuous", &vacuous);
}

#[test]
fn a_token_starves_while_another_runs() {
    let model = |waits: &str| {
        format!(
            "var tick: bool = false var open: bool = false
            map M {{ start a -> or_join j -> do beat {{ post tick := !tick }} -> j\n start b -> {waits} -> end e }}"
        )
    };
    let remark = &lint(
        &model("wait gate [open]"),
        "starvation",
        &["reachable: the token at M.gate can never move again, while others go on"],
    )[0];
    assert_eq!((remark["loop_start"].as_u64(), remark["trace"]["steps"].as_array().unwrap().len()), (Some(0), 2));
    lint(&model("idle wait gate [open]"), "starvation", &[]);
    lint(&model("wait gate [tick]"), "starvation", &[]);
}

#[test]
fn every_trace_of_lint_replays_on_random_models() {
    for (seed, flavour) in (0..6).cartesian_product([Flavour::Finite, Flavour::Telecom]) {
        let text = random::model(seed, flavour);
        let output = run_on(&text, &["lint", "--json"]).json();
        assert!(
            output["remarks"].as_array().unwrap().iter().all(|remark| remark["status"] != "undecided"),
            "{output:#}\n{text}"
        );
        assert_eq!(output["skipped"], serde_json::json!([]), "{text}");
    }
}

/// The verdict on `asked leads_to served`, with the protocols of the loop that refutes it.
fn response(paths: &str) -> (String, Option<Vec<String>>) {
    let text = format!(
        "var asked: bool = true var served: bool = false var tick: bool = false
        response answered: asked leads_to served
        protocol serve {{ post served := true }} protocol beat {{ post tick := !tick }}
        map M {{ {paths} }}"
    );
    let output = run_on(&text, &["verify", "--json", "--all"]).json();
    let finding = output["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == "response");
    let cycle = finding.map(|finding| {
        let steps = texts(&finding["trace"]["steps"], |step| step["protocol"].as_str().unwrap_or("-").into());
        steps[finding["loop_start"].as_u64().unwrap() as usize..].to_vec()
    });
    (output["verdict"].as_str().unwrap().into(), cycle)
}

#[test]
fn responses_assume_weak_fairness_and_never_force_a_may_step() {
    let clock = "start c -> or_join j -> do beat -> j";
    let violated = |cycle: &[&str]| ("violated".to_string(), Some(cycle.iter().map(|step| step.to_string()).collect()));
    assert_eq!(response(&format!("{clock} start s -> do serve -> end e")), ("holds".into(), None));
    assert_eq!(response(&format!("{clock} start s -> may do serve -> end e")), violated(&["beat", "beat"]));
    assert_eq!(response(&format!("{clock} start s -> wait w [tick] do serve -> end e")), violated(&["beat", "beat"]));
    assert_eq!(response("start s -> may do serve -> end e"), violated(&[]));
    assert_eq!(
        response("start s -> or_join j -> or_fork f -> do serve -> end e\n f -> do dither {} -> j"),
        violated(&["dither"])
    );
}

#[test]
fn a_response_over_unbounded_data_is_inconclusive() {
    let output = run_on(
        "var n: int response r: n > 0 leads_to n == 0 map M { start s -> do a { post n := 0 } -> end e }",
        &["verify"],
    );
    assert_eq!(output.code, 3, "{output:?}");
    assert!(output.stdout.contains("responses need all states"), "{output:?}");
}

const ATTACH: &str = "var tries: int[0..9] = 0
    var barred: bool = false
    var roaming: bool
    goal exhausted: tries == 4
    protocol unused {}
    map M { start s -> or_join again -> or_fork f
      f [tries < 3] -> do retry { post tries := tries + 1 } -> again
      f [else] -> idle do give_up { pre roaming && tries > 3 && !barred } -> end e }";

fn conflict(name: &str) -> Vec<String> {
    let output = run_on(ATTACH, &["why", name, "--json"]).json();
    assert_eq!((&output["status"], &output["minimal"]), (&"unreachable".into(), &true.into()), "{output:#}");
    texts(&output["conflict"], |condition| {
        format!("{} {}", condition["location"]["line"], condition["text"].as_str().unwrap())
    })
}

#[test]
fn why_gives_only_the_conditions_that_conflict() {
    let causes = ["1 tries = 0", "7 tries < 3", "7 tries := tries + 1"];
    assert_eq!(conflict("give_up"), [&causes[..], &["8 tries > 3"]].concat());
    assert_eq!(conflict("exhausted"), [causes[0], "4 tries == 4", causes[1], causes[2]]);
    assert_eq!(conflict("unused"), [""; 0]);
}

#[test]
fn why_on_a_timed_model_gives_what_conflicts_and_not_what_keeps_time_going() {
    let text = "timer Retry  timer Guard  var tries: int[0..3] = 0  var noise: int[0..2] = 0
        map Ask { start s -> do ask { start Retry after 500ms; start Guard after 10s } -> or_fork waiting
          waiting -> do again { pre tries < 2; expire Retry; post tries := tries + 1; start Retry after 500ms } -> waiting
          waiting -> do give_up { pre tries == 3; expire Retry } -> end failed
          waiting -> do quit { pre tries == 2; expire Retry } -> end gone
          waiting -> do late { expire Guard } -> end too_late }
        map Noise { start s -> idle or_fork f  f -> do hum { pre noise < 2; post noise := noise + 1 } -> f }";
    let conflict = |name: &str| {
        let output = run_on(text, &["why", name, "--json"]).json();
        assert_eq!(output["minimal"], true, "{output:#}");
        texts(&output["conflict"], |condition| condition["text"].as_str().unwrap().into())
    };
    assert_eq!(conflict("give_up"), ["tries = 0", "tries < 2", "tries := tries + 1", "tries == 3"]);
    let late = conflict("late");
    assert!(late.contains(&"expire Guard".into()) && late.iter().all(|text| !text.contains("noise")), "{late:?}");
}

#[test]
fn why_shows_a_trace_for_what_is_reached_and_suggests_a_name() {
    assert!(run_on(ATTACH, &["why", "retry"]).stdout.starts_with("retry is reached:\n"));
    let output = run_on(ATTACH, &["why", "giveup"]);
    assert_eq!(output.code, 2);
    assert!(output.stderr.contains("the nearest name is `give_up`"), "{output:?}");
}
