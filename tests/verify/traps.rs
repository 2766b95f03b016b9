//! Starvation and timelock.

use indexmap::IndexSet;
use itertools::Itertools;
use serde_json::json;
use ucmtrace::engines::liveness::{ranking, structure};
use ucmtrace::engines::trace::plain::{Checker, Outcome, State};
use ucmtrace::engines::verify::Kind;
use ucmtrace::system::control::{Move, PlaceId};
use ucmtrace::system::lower::Project;

use super::random_models::pause;
use super::time::timed_model;
use crate::common::random::{self, Flavour};
use crate::common::{self, Mode, run_on};

const FROZEN: &str = "actor User
    component C { timer T; var expired: bool = false; var level: int[0..3] = 0 }
    invariant never_expires: !C.expired
    map Serve { start s -> or_join j -> idle do query by C { User -> C: Ping; C -> User: Pong } -> j }
    map Watch { start s -> do arm by C { start T after 1s } -> idle do fire by C { expire T; post expired := true } -> end e }
    map Never { start s -> idle do never by C { pre level > 0 } -> end e }";

const HEARTBEAT: &str = "timer HB var beats: int = 0
    map Heartbeat { start s -> do arm { start HB after 1s } -> or_join j
      -> do tick { expire HB; start HB after 1s; post beats := beats + 1 } -> j }";

#[test]
fn a_loop_that_is_always_due_is_a_timelock_and_proves_nothing_behind_it() {
    let output = run_on(FROZEN, &["verify", "--json"]);
    let report = output.json();
    let finding = &report["findings"][0];
    assert_eq!((output.code, &finding["kind"], &finding["name"]), (1, &json!("timelock"), &json!("Serve.query")));
    assert!(finding["details"].to_string().contains("`may do`"), "{finding:#}");
    assert_eq!(report["unreached"], json!(["never"]));
    assert_eq!(
        report["properties"][0],
        json!({ "kind": "invariant", "name": "never_expires", "verdict": "inconclusive" })
    );

    let lint = run_on(FROZEN, &["lint", "--json"]).json();
    let status =
        |check: &str| &lint["remarks"].as_array().unwrap().iter().find(|it| it["check"] == check).unwrap()["status"];
    assert_eq!((status("timelock"), status("safety")), (&json!("reachable"), &json!("undecided")));
    let why = run_on(FROZEN, &["why", "fire"]);
    assert!(why.code == 3 && why.stdout.contains("timelock"), "{why:?}");

    let mended = common::verify(&FROZEN.replace("idle do query", "may do query"));
    assert_eq!(common::findings(&mended), ["invariant never_expires"]);
}

#[test]
fn time_that_only_a_may_step_sets_going_is_noted() {
    let text = "timer T var done: bool = false
        map Poll { start s -> or_join j -> idle do poll { pre !done } -> j }
        map Answer { start s -> may do answer { post done := true } -> end e }
        map Watch { start s -> do arm { start T after 1s } -> idle do fire { expire T } -> end e }";
    let output = run_on(text, &["verify"]);
    assert!(output.code == 0 && output.stdout.contains("no timer can run out until a `may` step"), "{output:?}");
}

#[test]
fn a_heartbeat_hides_no_stuck_token() {
    let verify = |job: &str, options: &[&str]| {
        run_on(&format!("{HEARTBEAT} map Job {{ {job} }}"), &[&["verify", "--json"], options].concat()).json()
    };
    let stuck = "start s -> do a {} -> wait w transient -> end e";
    for job in [stuck.to_owned(), format!("{stuck} start r -> may do help {{}} -> trigger w -> end f")] {
        let finding = &verify(&job, &[])["findings"][0];
        assert_eq!((&finding["kind"], &finding["name"]), (&json!("starvation"), &json!("Job.w")), "{job}");
    }
    assert_eq!(verify(&stuck.replace("wait", "idle wait"), &[])["verdict"], "holds");
    let unchecked = verify(stuck, &["--unchecked", "starvation,range"]);
    assert_eq!((&unchecked["verdict"], &unchecked["unchecked"]), (&json!("holds"), &json!(["range", "starvation"])));
    assert_eq!(run_on(HEARTBEAT, &["verify", "--unchecked", "hunger"]).code, 2);
}

#[test]
fn on_unbounded_data_the_structure_decides_or_the_verdict_says_that_it_did_not() {
    let first_line = |paths: &str| {
        let text = format!(
            "timer T var n: int assume n >= 0 invariant natural: n >= 0
            protocol up {{ post n := n + 1 }} map M {{ {paths} }}"
        );
        let output = run_on(&text, &["verify"]);
        assert_eq!(output.code, 0, "{output:?}");
        output.stdout.lines().next().unwrap().to_owned()
    };
    let beat = "start b -> do arm { start T after 1s } -> or_join j -> idle do tick { expire T; start T after 1s } -> do up -> j";
    assert_eq!(first_line("start s -> or_join j -> wait w [n >= 0] -> do up -> j"), "holds");
    assert_eq!(first_line("start s -> wait w [n > 0] -> end e  start t -> do up -> end f"), "holds");
    assert_eq!(first_line(&format!("{beat} start s -> or_fork f [n > 3] -> end e  f [n < 9] -> end g")), "holds");
    assert_eq!(first_line(&format!("{beat} start s -> wait w [n > 3] -> end e")), "holds (not checked: starvation)");
}

/// The plain checker's states, each with its steps and their next states. None if a step faults.
struct Graph<'a> {
    states: IndexSet<State>,
    steps: Vec<Vec<(&'a Move, usize)>>,
}

impl<'a> Graph<'a> {
    fn of(project: &'a Project, checker: &Checker) -> Option<Self> {
        let mut graph = Graph { states: checker.initial_states(1 << 16)?.into_iter().collect(), steps: vec![] };
        while let Some(state) = graph.states.get_index(graph.steps.len()).cloned() {
            let mut events = checker.steps(&state, usize::MAX).items;
            events.extend(pause(project, checker, &state, &events));
            let mut steps = vec![];
            for event in events {
                let Outcome::Next(next) = event.outcome else { return None };
                steps.push((&project.control.moves[event.id], graph.states.insert_full(next).0));
            }
            graph.steps.push(steps);
        }
        Some(graph)
    }

    /// For each state, whether steps that are `allowed` lead from it to a goal.
    fn can_reach(&self, allowed: impl Fn(&Move) -> bool, is_goal: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut reaches = (0..self.steps.len()).map(is_goal).collect_vec();
        loop {
            let before = reaches.clone();
            for (state, steps) in self.steps.iter().enumerate().rev() {
                reaches[state] |= steps.iter().any(|&(step, next)| allowed(step) && reaches[next]);
            }
            if reaches == before {
                return reaches;
            }
        }
    }

    /// By the words of the manual, with no components.
    fn kinds(&self, checker: &Checker) -> Vec<Kind> {
        let obliged = |step: &Move| !step.optional;
        let has_step =
            |state: usize, wanted: &dyn Fn(&Move) -> bool| self.steps[state].iter().any(|(step, _)| wanted(step));
        let halts = self.can_reach(obliged, |state| !has_step(state, &obliged));
        let starves = |place: PlaceId| {
            let moves =
                self.can_reach(obliged, |state| has_step(state, &|step| obliged(step) && step.takes_from(place)));
            self.states.iter().enumerate().any(|(at, state)| state.count(place) > 0 && !moves[at] && !halts[at])
        };
        let waits = |step: &Move| step.paces(checker.model).any(|pace| pace.elapsed().is_some());
        let freezes = checker.model.countdowns.iter().any(|timer| {
            let ticks = |state: usize| checker.scope(&self.states[state]).holds(&timer.has_time_left) == Ok(true);
            self.can_reach(|_| true, |state| !ticks(state) || has_step(state, &waits)).contains(&false)
        });
        let starved = self.states.iter().flat_map(|state| checker.waiting(state)).unique().any(starves);
        [(Kind::Timelock, freezes), (Kind::Starvation, starved)].into_iter().filter(|it| it.1).map(|it| it.0).collect()
    }
}

#[test]
fn ranking_rules_out_no_trap_that_the_definitions_give() {
    let (mut ruled_out, mut trapped) = (0, 0);
    for text in (0..40).map(|seed| timed_model(seed, 1)).chain((0..20).map(|seed| random::model(seed, Flavour::Finite)))
    {
        let project = common::project(&text);
        let checker = Checker::new(&project.model, &project.control);
        let Some(expected) = Graph::of(&project, &checker).map(|graph| graph.kinds(&checker)) else { continue };
        let budget = ucmtrace::budget::Budget::default();
        let timelock =
            !structure::rules_out_timelock(&project) && ranking::rules_out_timelock(&project, 20_000, &budget);
        let starvation =
            !structure::rules_out_starvation(&project) && ranking::rules_out_starvation(&project, 20_000, &budget);
        assert!(!(timelock && expected.contains(&Kind::Timelock)), "{text}");
        assert!(!(starvation && expected.contains(&Kind::Starvation)), "{text}");
        ruled_out += usize::from(timelock) + usize::from(starvation);
        trapped += expected.len();
    }
    assert!(ruled_out >= 5 && trapped >= 5, "{ruled_out}, {trapped}");
}

#[test]
fn traps_are_ruled_out_where_the_states_cannot_be_listed() {
    let queues = |refill: &str| {
        format!(
            "timer Quiet  var waiting: array[2] of int[0..3] = 0  var turn: int[0..1] = 0  var last: int = 0
            map M {{ start s -> idle or_fork f
              f -> may do offer(q: int[0..1], id: int) {{
                pre waiting[q] < 3; post waiting[q] := waiting[q] + 1, turn := q, last := id; start Quiet after 1s }} -> f
              f -> do serve(id: int) {{
                pre waiting[turn] > 0 && id > last; post waiting[turn] := waiting[turn] - 1, last := id {refill} }} -> f }}"
        )
    };
    let first_line = |text: &str| common::run_on(text, &["verify"]).stdout.lines().next().unwrap().to_string();
    assert_eq!(first_line(&queues("")), "holds");
    assert_eq!(first_line(&queues(", waiting[1 - turn] := 1, turn := 1 - turn")), "holds (not checked: timelock)");
    let account = "var funds: int = 0  var ticks: int = 0
        map Clock { start s -> or_join j -> do tick(n: int) { pre n > 0; post ticks := ticks + n, funds := funds + n } -> j }
        map Payer { start s -> or_join j -> do pay(n: int) { pre 0 <= n && n <= funds; post funds := funds - n } -> j }";
    assert_eq!(first_line(account), "holds");
    assert_eq!(first_line(&account.replace("funds + n", "funds - n")), "holds (not checked: starvation)");
}

#[test]
fn random_models_have_the_traps_that_the_definitions_give() {
    let timed = (0..150).map(|seed| timed_model(seed, 1));
    let mut seen = vec![];
    for text in timed.chain((0..60).map(|seed| random::model(seed, Flavour::Finite))) {
        let project = common::project(&text);
        let checker = Checker::new(&project.model, &project.control);
        let Some(expected) = Graph::of(&project, &checker).map(|graph| graph.kinds(&checker)) else { continue };
        assert!(!(structure::rules_out_timelock(&project) && expected.contains(&Kind::Timelock)), "{text}");
        assert!(!(structure::rules_out_starvation(&project) && expected.contains(&Kind::Starvation)), "{text}");
        let reports = [(1, false), (1, true), (3, true)]
            .map(|(threads, reduce)| Mode { threads, reduce, ..Mode::PLAIN }.verify_without(&[], &project));
        for report in &reports {
            let kinds = report.findings.iter().map(|finding| finding.kind).dedup();
            assert_eq!(
                kinds.filter(|kind| matches!(kind, Kind::Timelock | Kind::Starvation)).collect_vec(),
                expected,
                "{text}"
            );
            assert!(
                report.unchecked.is_empty() && report.reasons.iter().all(|it| it.contains("behind a timelock")),
                "{text}{report}"
            );
        }
        assert_eq!(reports[1].findings, reports[2].findings, "{text}");
        seen.push(expected);
    }
    let count = |kind| seen.iter().filter(|kinds| kinds.contains(&kind)).count();
    assert!(seen.len() >= 120 && count(Kind::Timelock) >= 5 && count(Kind::Starvation) >= 10, "{seen:?}");
}
