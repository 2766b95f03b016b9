//! The concrete search gives the same answers whichever of its techniques are on.

use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use itertools::Itertools;
use ucmtrace::budget::Budget;
use ucmtrace::engines::explore::concrete::{Evaluation, Reductions, Settings, search_with};
use ucmtrace::engines::explore::{Answer, Answers, Purpose, Question};
use ucmtrace::system::formula::Term;
use ucmtrace::system::lower::{Project, Run, System, Target};

use crate::common;
use crate::common::random::{self, Flavour};

/// Every hazard and every protocol, each with a run.
fn question(project: &Project) -> Question {
    let hazards = project.hazards().into_iter().map(|(_, target)| (target, Purpose::Violation));
    let targets = hazards.chain(project.applications().to_vec().into_iter().map(|target| (target, Purpose::Witness)));
    Question { targets: targets.collect(), first_violation: false, exhaustive: true }
}

fn search(project: &Project, reductions: Reductions, evaluation: Evaluation) -> Option<(Answers, u64)> {
    let (settings, budget) = (Settings { reductions, evaluation, ..Settings::default() }, Budget::default());
    let answers = search_with(&project.system, &question(project), &settings, &budget)?;
    Some((answers, budget.counters().states.load(Relaxed)))
}

/// Whether every step of the run is enabled, and its end meets the target.
pub fn reaches(system: &System, run: &Run, target: &Target) -> bool {
    let mut state = run.initial.clone();
    let mut enabled = system.valuation(&state, None).apply(system.initial()).is_true();
    let ways = if let Target::Any(ways) = target { &ways[..] } else { &[] };
    for (at, step) in run.steps.iter().enumerate() {
        let mut values = system.valuation(&state, Some(step));
        let mut last = ways.iter().filter(|way| at + 1 == run.steps.len() && way.step == Some(step.transition));
        if last.any(|way| values.apply(way.condition).is_true()) {
            return enabled;
        }
        enabled &= values.apply(system.transitions[step.transition].guard).is_true();
        state = system.after(&state, step);
    }
    let mut values = system.valuation(&state, None);
    enabled
        && match target {
            // What is left of a deadlock's formula is about free parameters; the plain checker looks at those.
            Target::Deadlock => !values.apply(system.deadlock()).is_false(),
            Target::Any(_) => {
                values.apply(Term::any(ways.iter().filter(|way| way.step.is_none()).map(|way| way.condition))).is_true()
            }
        }
}

/// Compares each technique with the plain search, and gives the methods that the reductions report.
pub fn compare(text: &str) -> Vec<String> {
    let project = common::project(text);
    let Some((plain, states)) = search(&project, Reductions::NONE, Evaluation::Interpreted) else { return vec![] };
    let (compiled, compiled_states) = search(&project, Reductions::NONE, Evaluation::Compiled).unwrap();
    assert_eq!((&compiled.each, compiled_states), (&plain.each, states), "compiled, in\n{text}");
    let none = Reductions::NONE;
    let each = [
        Reductions { dead_cells: true, ..none },
        Reductions { private_steps: true, ..none },
        Reductions { symmetry: true, ..none },
    ];
    let mut methods = vec![];
    for reductions in each.into_iter().chain([Reductions::ALL]) {
        let evaluation = if reductions == Reductions::ALL { Evaluation::Compiled } else { Evaluation::Interpreted };
        let (reduced, fewer) = search(&project, reductions, evaluation).unwrap();
        assert!(fewer <= 2 * states, "{reductions:?} has {fewer} states for {states}, in\n{text}");
        for ((answer, expected), (target, _)) in reduced.each.iter().zip(&plain.each).zip(question(&project).targets) {
            match (answer, expected) {
                (Answer::Reached(Some(run)), Answer::Reached(Some(shortest))) => {
                    assert!(reaches(&project.system, shortest, &target), "{shortest:?} for {target:?}, in\n{text}");
                    assert!(
                        reaches(&project.system, run, &target),
                        "{reductions:?}: {run:?} for {target:?}, in\n{text}"
                    );
                    assert!(
                        shortest.steps.len() <= run.steps.len(),
                        "{reductions:?}: {run:?} beats {shortest:?}, in\n{text}"
                    );
                }
                _ => assert_eq!(answer, expected, "{reductions:?}: {target:?}, in\n{text}"),
            }
        }
        methods = reduced.methods;
    }
    methods
}

/// Copies of an agent with private and shared steps, sometimes told apart by their number.
pub fn agents(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let conditions =
        ["true", "own < 2", "own == 1", "scratch == 0", "pool > 0", "!flag[i]", "forall (j: Id) !flag[j]", "pool != i"];
    let effects = [
        "own := (own + 1) % 3",
        "own := own + 1",
        "scratch := own",
        "scratch' <= own",
        "own := scratch",
        "pool := (pool + 2) % 3",
        "flag[i] := !flag[i]",
        "total := total + 1 - total / 3",
        "own := pool",
    ];
    let mut steps = 0;
    let mut step = |rng: &mut Rng| {
        steps += 1;
        let (condition, effect) =
            (conditions[rng.usize(..conditions.len()).min(rng.usize(..9))], effects[rng.usize(..effects.len())]);
        format!(
            "{}do p{steps} by A[i] {{ pre {condition} post {effect} }}",
            rng.choice(["", "", "", "", "may ", "idle "]).unwrap()
        )
    };
    let mut path = |rng: &mut Rng| (0..rng.usize(1..4)).map(|_| step(rng)).join(" -> ");
    let guard = rng.choice(["", "[A[i].own == 0]", "[pool == 1]"]).unwrap();
    let ending = rng
        .choice([
            "again",
            "end e",
            "end e [A[i].own != 1]",
            "end e [pool != 2]",
            "and_fork both -> end e both -> wait w [pool == 0] -> end g",
        ])
        .unwrap();
    let invariant = rng
        .choice(["true", "exists (j: Id) !flag[j]", "A[0].own < 2", "!at(Work.f) || pool != 0", "total < 3"])
        .unwrap();
    format!(
        "const N = {} type Id = int[0..N-1] var pool: int[0..2] = 1 var total: int = 0 var flag: array[N] of bool = false
        component A[N] {{ var own: int[0..2] = 0 var scratch: int[0..2] {} }}
        invariant safe: {invariant}
        map Work(i: Id) {{ start s -> or_join again -> {} -> or_fork f\n f {guard} -> {} -> again\n f -> {} -> {ending} }}",
        rng.usize(2..4), rng.choice(["", "= 0", "= 0"]).unwrap(), path(rng), path(rng), path(rng),
    )
}

#[test]
fn techniques_agree_on_the_conformance_models() {
    common::conformance_models().iter().step_by(2).for_each(|(_, text)| drop(compare(text)));
}

#[test]
fn techniques_agree_on_random_maps() {
    for (seed, flavour) in (0..40).cartesian_product([Flavour::Finite, Flavour::Telecom]) {
        compare(&random::model(seed, flavour));
    }
}

#[test]
fn techniques_agree_on_random_agents() {
    let used = (0..80).flat_map(|seed| compare(&agents(seed))).counts();
    for method in ["symmetry", "partial-order reduction", "clearing of dead attributes"] {
        assert!(used.get(method) >= Some(&10), "{used:?}");
    }
}

fn states(text: &str, reductions: Reductions) -> u64 {
    search(&common::project(text), reductions, Evaluation::Adaptive).unwrap().1
}

#[test]
fn symmetric_copies_count_as_a_multiset() {
    let text = "var seen: int[0..1] = 0
        map Phone(i: int[0..9]) { start s -> or_join j -> do a { post seen := 1 - seen } -> do b { pre seen >= 0 post seen := 1 - seen } -> j }";
    assert_eq!(states(text, Reductions::NONE), 1 << 10);
    assert_eq!(states(text, Reductions { symmetry: true, ..Reductions::NONE }), 11);
}

#[test]
fn the_store_grows_and_ranges_widen_without_losing_a_state() {
    let text = "var up: int = 0 var down: int = 0 var wide: array[5] of int[0..1000000000] = 7
        map M { start s -> or_join j -> idle or_fork f
          f -> do rise { pre up < 299 post up := up + 1, wide[up % 5] := up * 1000 } -> j
          f -> do fall { pre down > -299 post down := down - 1 } -> j }";
    assert_eq!(states(text, Reductions::NONE), 300 * 300);
}

#[test]
fn states_of_many_words_are_told_apart() {
    let text = "var bits: array[1500] of bool = false
        map M { start s -> do set(i: int[0..1499]) { post bits[i] := true } -> do last { post bits[1499] := true } -> end e }";
    assert_eq!(states(text, Reductions::NONE), 1 + 1500 + 1500);
}

#[test]
fn a_place_is_named_when_tokens_pile_up_on_several() {
    let text = "var n: int[0..1] = 0
        map M(i: int[0..4]) { start s -> or_join j -> do p { post n := (n + i) % 2 } -> and_fork f -> j
          f -> idle wait w [n == 1] do q { pre n == 0 } -> end e }";
    let output = common::run_on(text, &["verify", "--no-reduce", "--max-states", "300000"]);
    assert!(
        output.code == 3 && output.stdout.contains("more than 255 tokens or triggers can gather at M("),
        "{output:?}"
    );
}
