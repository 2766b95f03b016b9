//! The proof methods, alone and together, and their certificates.

mod items;

use std::process::Command;
use std::time::Duration;

use ucmtrace::budget::{Budget, Obstacle, Stop};
use ucmtrace::engines::explore::{Answer, Answers, Options, Purpose, Question};
use ucmtrace::engines::prove::{Method, certificate, decide_by};
use ucmtrace::engines::solver::Solver;
use ucmtrace::system::formula::Term;
use ucmtrace::system::lower::{Run, Step, System, Target};

use crate::common::random::{self, Flavour};
use crate::common::{Mode, Sandbox, findings, project, repository};

const DEFAULT: Mode = Mode { reduce: true, all: false, ..Mode::PLAIN };

/// Each benchmark, a change that breaks it, and the finding that follows.
const BENCHMARKS: [(&str, &str, &str, &str); 7] = [
    ("tests/proofs/bakery.ucm", "t > ticket[j]", "t >= ticket[j]", "invariant exclusive"),
    ("tests/proofs/billing.ucm", "price <= 10", "price <= 11", "invariant affordable"),
    ("tests/proofs/charging.ucm", " && units <= granted[i]", "", "invariant within_grant"),
    ("tests/proofs/fischer.ucm", "write_within < settle_for", "write_within <= settle_for", "invariant exclusive"),
    ("benches/unbounded/sliding-window.ucm", "pre next < base", "pre next <= base", "invariant receiver_within_window"),
    ("benches/unbounded/ticket-lock.ucm", "mine[i] == serving", "mine[i] <= serving + 1", "invariant exclusive"),
    ("benches/unbounded/transfers.ucm", " && amount <= account[i]", "", "invariant no_overdraft"),
];

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

/// Asks `methods` about every hazard, and checks each run that they give.
fn ask(methods: &[Method], text: &str, limit: Duration) -> Answers {
    ask_within(methods, text, &Budget::default().slice(Some(limit), None))
}

fn ask_within(methods: &[Method], text: &str, budget: &Budget) -> Answers {
    let project = project(text);
    let targets = project.hazards().into_iter().map(|(_, target)| (target, Purpose::Violation)).collect();
    let question = Question { targets, ..Question::default() };
    let answers = decide_by(methods, &project.system, &question, &Options::default(), budget);
    for ((target, _), answer) in question.targets.iter().zip(&answers.each) {
        if let Answer::Reached(run) = answer {
            assert!(meets(&project.system, run.as_ref().unwrap(), target), "{methods:?} gave no run of\n{text}");
        }
    }
    answers
}

fn meets(system: &System, run: &Run, target: &Target) -> bool {
    let solver = Solver::new(&Budget::default());
    let holds = |state: &[Term], step: Option<&Step>, formula| {
        solver.satisfiable(system.valuation(state, step).apply(formula)).unwrap()
    };
    let is_met = |state: &[Term], step: Option<&Step>| match target {
        Target::Any(ways) => {
            ways.iter().any(|way| way.step == step.map(|step| step.transition) && holds(state, step, way.condition))
        }
        Target::Deadlock => step.is_none() && holds(state, None, system.deadlock()),
    };
    let mut state = run.initial.clone();
    assert!(holds(&state, None, system.initial()));
    for (at, step) in run.steps.iter().enumerate() {
        if at + 1 == run.steps.len() && is_met(&state, Some(step)) {
            return true;
        }
        assert!(holds(&state, Some(step), system.transitions[step.transition].guard));
        state = system.after(&state, step);
    }
    is_met(&state, None)
}

fn proves(methods: &[Method], text: &str) {
    let answers = ask(methods, text, Duration::from_secs(120)).each;
    assert!(answers.iter().all(|answer| *answer == Answer::Unreachable), "{methods:?}: {answers:?}");
}

/// One token that takes any of `steps`, for ever.
fn looping(declarations: &str, steps: &[&str]) -> String {
    let branches: String =
        steps.iter().enumerate().map(|(at, step)| format!("f -> do step{at}{step} -> again\n")).collect();
    format!("{declarations} map M {{ start s -> or_join again -> idle or_fork f\n{branches} }}")
}

#[test]
fn each_method_alone_agrees_with_enumeration() {
    for (method, models, effort, least) in [
        (Method::Forward, 30, 300_000, 80),
        (Method::Simulation, 8, 50_000, 10),
        (Method::Induction, 8, 100_000, 8),
        (Method::Backward, 8, 100_000, 20),
        (Method::Pdr, 8, 300_000, 20),
        (Method::Merging, 30, 300_000, 40),
        (Method::Acceleration, 30, 300_000, 80),
        (Method::Abstraction, 20, 300_000, 50),
        (Method::Horn, 4, 1_000_000, 1),
        (Method::Regression, 30, 300_000, 15),
        (Method::Directed, 10, 100_000, 5),
    ] {
        let mut decided = 0;
        for seed in 0..models {
            // A number that nothing reads changes no answer, but is something to abstract from.
            let text = random::model(seed, Flavour::Finite);
            let truth = ask(&[Method::Enumeration], &text, Duration::from_secs(60)).each;
            let text = text + if method == Method::Abstraction { "var spare: real" } else { "" };
            let answers = ask_within(&[method], &text, &Budget::default().within_effort(effort)).each;
            for (answer, truth) in answers.iter().zip(truth).filter(|(answer, _)| !matches!(answer, Answer::Open(_))) {
                assert_eq!(*answer == Answer::Unreachable, truth == Answer::Unreachable, "{method:?} on\n{text}");
                decided += 1;
            }
        }
        assert!(decided >= least, "{method:?} decided {decided}");
    }
}

#[test]
fn each_method_proves_a_model_of_its_kind() {
    let counters = looping(
        "var x: int = 0 var y: int = 0 invariant near: y <= x",
        &["{ post x := x + 2, y := y + 1 }", "{ pre y > 0 post x := x - 1, y := y - 1 }"],
    );
    for method in [Method::Induction, Method::Backward, Method::Merging, Method::Horn] {
        proves(&[method], &counters);
    }
    proves(&[Method::Forward], &read("benches/unbounded/ticket-lock.ucm"));
    proves(&[Method::Simulation, Method::Induction], &read("benches/unbounded/transfers.ucm"));
    proves(
        &[Method::Acceleration],
        &looping(
            "var x: int = 0 invariant even: x != 7 && x >= 0",
            &["{ post x := x + 2 }", "{ pre x > 0 post x := x - 2 }"],
        ),
    );
    let mixed = "var credit: int var busy: int[0..1] = 0
        map M { start s -> or_join again -> do lock { post busy := busy + 1 } -> or_fork f
          f [credit > 0] -> do pay { post credit := credit - 1, busy := busy - 1 } -> again
          f [else] -> do refill(n: int) { post credit := n, busy := 0 } -> again }";
    proves(&[Method::Abstraction], mixed);
}

#[test]
fn bounded_data_of_any_width_is_decided_bit_by_bit() {
    // Buffers share room with requests that are yet to be filed, under numbers that are too many to list.
    let text = |ids: &str, room: u32| {
        looping(
            &format!(
                "var held: array[3] of list[3] of {ids} = [[], [], []]  var asked: array[3] of bool = false  var id: {ids} = 0
                def load = len(held[0]) + len(held[1]) + len(held[2])"
            ),
            &[
                &format!("(b: int[0..2], n: {ids}) {{ pre load <= {room} && !contains(asked, true) post asked[b] := true, id := n }}"),
                "(b: int[0..2]) { pre asked[b] post add_to_tail(held[b], id), asked[b] := false }",
                "(b: int[0..2]) { pre !empty(held[b]) post remove_from_head(held[b]) }",
                "(b: int[0..1]) { pre !empty(held[b]) post add_to_tail(held[2], held[b][0]), remove_from_head(held[b]) }",
            ],
        )
    };
    for ids in ["int[0..4095]", "int[0..4294967295]", "int"] {
        proves(&[Method::Pdr], &text(ids, 2));
        let answers = ask(&[Method::Pdr], &text(ids, 3), Duration::from_secs(120)).each;
        assert!(answers.iter().any(|answer| matches!(answer, Answer::Reached(_))), "{ids}: {answers:?}");
    }
}

#[test]
fn one_token_among_many_is_followed_forward_and_backward() {
    let text = |last: u32| {
        format!("var noise: int = 0  var x: int = 0  invariant never: x != {last}
        map Noise(i: int[0..11]) {{ start s -> or_join j -> do up {{ post noise := noise + i }} -> do down {{ post noise := noise - 1 }} -> j }}
        map M {{ start s -> or_join j -> or_fork f  f [x < 50] -> do count {{ post x := x + 1 }} -> j  f [else] -> end e }}")
    };
    let answer = |method, last| ask(&[method], &text(last), Duration::from_secs(60)).each.remove(0);
    assert!(matches!(answer(Method::Directed, 50), Answer::Reached(Some(run)) if run.steps.len() == 100));
    assert_eq!(answer(Method::Regression, 51), Answer::Unreachable);
    assert!(matches!(answer(Method::Regression, 50), Answer::Open(_)));
}

#[test]
fn a_run_found_under_abstraction_counts_only_if_it_has_values() {
    let text = |price: u32| {
        format!("var credit: real var sold: bool = false assume credit < 5.0 invariant unsold: !sold
        map M {{ start s -> do halve {{ post credit := credit / 2.0 }} -> may do sell {{ pre credit > {price}.0 post sold := true }} -> end e }}")
    };
    let answer = |price| ask(&[Method::Abstraction], &text(price), Duration::from_secs(60)).each.remove(0);
    assert!(matches!(answer(2), Answer::Reached(_)));
    assert!(matches!(answer(3), Answer::Open(_)));
}

#[test]
fn broken_benchmarks_give_traces_that_replay() {
    for (path, right, wrong, finding) in BENCHMARKS {
        let text = read(path).replace(right, wrong).replace("const N = 4", "const N = 2");
        let text = text.replace("ticket[i] < ticket[j]", "ticket[i] <= ticket[j]");
        assert_eq!(findings(&DEFAULT.verify(&project(&text))), [finding], "{path}");
    }
}

#[test]
fn deep_bugs_are_found_by_leaps() {
    let text = "var x: int = 0 var y: int = 0 var floor: int invariant low: x < 10000 || y < 300
        map A { start s -> or_join again -> do count(n: int) { pre n > floor post x := x + 1 } -> again }
        map B { start s -> or_join again -> do add(n: int) { pre 1 <= n && n <= 2 post y := y + n } -> again }";
    let answers = ask(&Method::ALL, text, Duration::from_secs(120));
    assert!(matches!(&answers.each[0], Answer::Reached(Some(run)) if run.steps.len() >= 10_150));
    let beyond = ask(&[Method::Acceleration], &text.replace("10000", "1000000000"), Duration::from_secs(3));
    assert!(
        matches!(&beyond.each[0], Answer::Open(Stop::Obstacle(why)) if why.to_string().contains("it can be reached")),
        "{beyond:?}"
    );
}

#[test]
fn what_nothing_decides_is_inconclusive_with_a_depth_and_an_obstacle() {
    let text = looping(
        "var x: int var y: int var z: int var round: int = 0 invariant no_sum: round < 3 || x * x * x + y * y * y + z * z * z != 33",
        &["{ post round := round + 1 }"],
    );
    let answers = ask(&Method::ALL, &text, Duration::from_secs(2));
    assert!(
        matches!(&answers.each[0], Answer::Open(why) if why.to_string().contains("non-linear arithmetic")),
        "{answers:?}"
    );
    assert_eq!(answers.safe_depth, Some(2));
}

/// The distinct lines that the `z3` program prints for `script`; `None` where it is not installed.
fn z3(script: &str) -> Option<Vec<String>> {
    let sandbox = Sandbox::new();
    let Ok(output) = Command::new("z3").arg(sandbox.write("proof.smt2", script).path("proof.smt2")).output() else {
        crate::common::skip("the z3 program is absent");
        return None;
    };
    let lines: std::collections::BTreeSet<String> =
        String::from_utf8_lossy(&output.stdout).lines().map(String::from).collect();
    Some(lines.into_iter().collect())
}

#[test]
fn benchmarks_have_certificates_that_z3_accepts_unless_damaged() {
    let others = [
        looping(
            "var n: int[0..5] = 0 var up: bool = true invariant `odd|name`: n != 3",
            &["{ pre n < 4 post n := n + 2, up := !up }"],
        ),
        looping(
            "var key: symbolic = #seed invariant apart: key != #hash(#seed)",
            &["(k: symbolic) { post key := #mac(k) }"],
        ),
        looping(
            "var log: list of int = [] var n: int = 0 invariant counted: len(log) == n",
            &["(v: int) { post add_to_head(log, v), n := n + 1 }"],
        ),
    ];
    for text in BENCHMARKS.map(|(path, ..)| read(path).replace("const N = 4", "const N = 3")).into_iter().chain(others)
    {
        let script =
            certificate(&project(&text), &Budget::default().slice(Some(Duration::from_secs(300)), None)).unwrap();
        let Some(answers) = z3(&script) else { return };
        assert_eq!(answers, ["unsat"], "{text}");
        for emptied in ["or true", "and false"] {
            let damaged = script.replacen(") Bool\n", &format!(") Bool\n({emptied} "), 1).replacen(
                "\n\n; It holds at first",
                ")\n\n; It holds at first",
                1,
            );
            assert!(z3(&damaged).unwrap().contains(&"sat".into()), "{text}");
        }
    }
}

#[test]
fn a_model_that_fails_has_no_certificate() {
    let text = looping("var x: int = 0 invariant low: x < 3", &["{ post x := x + 1 }"]);
    assert_eq!(certificate(&project(&text), &Budget::default()), Err(Stop::Obstacle(Obstacle::Violated)));
}

#[test]
fn every_state_of_a_wide_finite_model_is_counted_when_asked_for() {
    let text = looping("var n: int[0..29999] = 0 invariant natural: n != 40000", &["{ post n := (n + 1) % 30000 }"]);
    assert_eq!(Mode::PLAIN.verify(&project(&text)).stats.states, 30_000);
}

#[test]
fn a_limit_on_effort_gives_the_same_answers_on_any_number_of_threads() {
    let text = read("benches/unbounded/sliding-window.ucm");
    let within = |threads| {
        let budget = Budget::default().within_effort(3_000);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        (pool.install(|| ask_within(&Method::ALL, &text, &budget)).each, budget.effort())
    };
    let (answers, effort) = within(1);
    assert!(answers.contains(&Answer::Open(Stop::Effort)), "{answers:?}");
    assert_eq!(within(3), (answers, effort));
}

#[test]
fn a_crowd_of_tokens_is_decided_without_listing_its_states() {
    let budget = Budget::default().slice(None, Some(1000));
    let answers = ask_within(&Method::ALL, "map M(i: int[0..1999]) { start s -> do a {} -> end e }", &budget);
    assert_eq!(answers.each, [Answer::Unreachable]);
}

#[test]
fn a_method_that_needs_more_effort_than_is_left_ends_the_search() {
    let text = read("benches/unbounded/transfers.ucm");
    let answers = ask_within(&[Method::Horn], &text, &Budget::default().within_effort(1000)).each;
    assert_eq!(answers[0], Answer::Open(Stop::Effort));
}
