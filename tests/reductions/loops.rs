//! Timelock, starvation and responses on each smaller graph, against the whole one.

use fastrand::Rng;
use itertools::Itertools;
use ucmtrace::budget::Budget;
use ucmtrace::engines::liveness::{Claim, Concern, Outcome, Survey, View};
use ucmtrace::engines::trace::Detail;

use super::symmetry::{carriers, pointers};
use super::{count, network};
use crate::common::{self, repository, run_on};
use crate::verify::time::timed_model;

const MOST_STATES: u64 = 3000;

/// Tokens in loops, each with data and a timer of its own, that now and then look at their neighbour's.
fn loops(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let (is_timed, is_apart) = (rng.u8(..3) == 0, rng.u8(..3) == 0);
    let mut text = "component A[3] { var x: int[0..2] = 0; var b: bool = false; timer T }\n".to_owned();
    for agent in 0..3 {
        let other = if is_apart { agent } else { (agent + 1) % 3 };
        let mut clauses = [
            "post x := (x + 1) % 3",
            "post x := 2",
            "pre x < 2; post x := x + 1",
            "post b := !b",
            "pre b",
            "pre x == 2; post x := 0",
        ]
        .map(String::from)
        .to_vec();
        clauses.extend([format!("pre A[{other}].b; post x := 1"), format!("post A[{other}].b := true")]);
        if is_timed {
            clauses.extend(
                ["start T after 2", "start T after 1", "expire T; post b := true", "expire T", "stop T"]
                    .map(String::from),
            );
        }
        let mut step = |name: &str| {
            let kind = rng.choice(["", "", "", "", "idle", "may"]).unwrap();
            format!("{kind} do {name}{agent} by A[{agent}] {{ {} }}", rng.choice(&clauses).unwrap())
        };
        let [a, b, c, d] = ["a", "b", "c", "d"].map(&mut step);
        let [one, two] = ["e", "g"].map(|end| if rng.bool() { "f".into() } else { format!("end {end}") });
        text += &format!("map P{agent} {{ start s -> {a} -> or_fork f -> {b} -> {c} -> {one}  f -> {d} -> {two} }}\n");
    }
    text
}

fn models() -> impl Iterator<Item = String> {
    let agents = "\nresponse own: A[0].x == 1 leads_to A[0].x == 2 response any: true leads_to A[1].x != 0
        response across: A[0].x == 1 leads_to A[1].x == 1";
    let each = move |seed: u64| {
        [
            loops(3 * seed) + agents,
            loops(3 * seed + 1) + agents,
            loops(3 * seed + 2) + agents,
            network(seed) + agents,
            timed_model(seed, 1) + "response r: b leads_to x == 1",
            carriers(seed) + "response r: holder != none leads_to holder == none",
            pointers(seed) + "response r: true leads_to exists (a: Id) busy[a]",
        ]
    };
    (0..count()).flat_map(each)
}

/// How often each view rules a concern out, and how often it finds it. Each time the whole graph agrees.
#[test]
fn each_smaller_graph_agrees_with_the_whole() {
    let mut answers = vec![];
    for text in models() {
        let (project, budget) = (common::project(&text), Budget::default().slice(None, Some(MOST_STATES)));
        let responses = (0..project.model.responses.len()).map(Concern::Response);
        let concerns = [Concern::Timelock, Concern::Starvation].into_iter().chain(responses).collect_vec();
        let survey = |views| Survey::new(&project, &concerns, views, true, 1_000_000, &budget);
        let whole = survey(&[View::Whole]);
        if whole.outcomes.values().any(|outcome| matches!(outcome, Outcome::Open(_))) {
            continue;
        }
        for views in [&[View::Group], &[View::Stubborn], &[View::Symmetric]] {
            let smaller = survey(views);
            for (concern, outcome) in &smaller.outcomes {
                let context = format!("{views:?}, {concern:?}: {outcome:?}, in\n{text}");
                match (outcome, &whole.outcomes[concern], concern) {
                    (Outcome::Open(_), ..) => continue,
                    (Outcome::RuledOut, Outcome::RuledOut, Concern::Timelock) => {
                        assert_eq!(smaller.standstill.is_some(), whole.standstill.is_some(), "{context}");
                    }
                    (Outcome::RuledOut, Outcome::RuledOut, Concern::Response(at)) => {
                        assert_eq!(smaller.unstimulated.contains(at), whole.unstimulated.contains(at), "{context}");
                    }
                    (Outcome::RuledOut, Outcome::RuledOut, _) => {}
                    (Outcome::Traps(traps), Outcome::Traps(_), _) => {
                        for trap in traps {
                            let claim = if *concern == Concern::Timelock {
                                Claim::Frozen
                            } else {
                                Claim::Starving(&trap.places)
                            };
                            trap.lasso.replay(&project, claim, Detail::default(), &budget).expect(&context);
                        }
                    }
                    (Outcome::Unanswered(lasso), Outcome::Unanswered(_), Concern::Response(at)) => {
                        let claim = Claim::Unanswered(&project.model.responses[*at]);
                        lasso.replay(&project, claim, Detail::default(), &budget).expect(&context);
                    }
                    (_, expected, _) => panic!("{expected:?} by the whole graph, but {context}"),
                }
                answers.push((format!("{:?}", views[0]), matches!(outcome, Outcome::RuledOut)));
            }
        }
    }
    let counts = answers.into_iter().counts();
    assert!(counts.len() == 4 && counts.values().all(|&answers| answers >= 10), "{counts:?}");
}

#[test]
fn an_election_on_a_ring_is_shown_to_end_or_not_without_all_its_states() {
    let model = repository("benches/hard/chang-roberts-live.ucm");
    let text = format!("include {:?}", model.to_str().unwrap());
    let verify = |bug| run_on(&text, &["verify", "--json", "--unchecked", "deadlock", "-D", "N=14", "-D", bug]).json();
    let (sound, faulty) = (verify("Bug=0"), verify("Bug=1"));
    assert_eq!((&sound["verdict"], &faulty["findings"][0]["name"]), (&"holds".into(), &"elected".into()));
    assert!(sound["methods"].to_string().contains("fair loops with stubborn sets"), "{sound:#}");
}

#[test]
fn a_search_that_is_cut_short_says_what_grew() {
    let text = "var sent: int[0..100000] = 0 var phase: bool = false invariant any: sent * sent != 99999
        map M { start s -> or_fork f -> do a { post sent := (sent + 1) % 100000 } -> f  f -> do b { pre sent * sent > 3; post phase := !phase } -> f
        f -> do c { pre phase && sent == 70000; post sent := 100001 - sent } -> f }";
    let report = run_on(text, &["verify", "--json", "--no-reduce", "--all", "--max-states", "2000"]).json();
    let note = report["notes"][0].as_str().unwrap();
    assert!(note.starts_with("what grew") && note.contains(": sent (") && note.ends_with(", phase (2)"), "{report:#}");
}
