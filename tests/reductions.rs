//! The methods that leave out states, each alone against the plain search.

mod loops;
mod symmetry;

use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use itertools::Itertools;
use ucmtrace::budget::Budget;
use ucmtrace::engines::explore::concrete::{Settings, search_with};
use ucmtrace::engines::explore::{Answer, Options, Purpose, Question};
use ucmtrace::engines::prove::{Method, decide_by};
use ucmtrace::system::lower::Project;

use crate::common::random::{self, Flavour};
use crate::common::{self, run_on};
use crate::explore::{agents, reaches};
use crate::verify::time::timed_model;

fn question(project: &Project) -> Question {
    let hazards = project.hazards().into_iter().map(|(_, target)| target);
    let own =
        project.applications().to_vec().into_iter().zip(project.model.protocols.iter()).filter(|it| !it.1.generated);
    let targets = hazards.chain(own.map(|it| it.0)).map(|target| (target, Purpose::Witness));
    Question { targets: targets.collect(), ..Question::default() }
}

/// How many answers the method gave, all of them right, and whether it needed fewer states than the plain search.
fn compare(method: Method, text: &str) -> (usize, bool) {
    let project = common::project(text);
    let (question, whole, part) = (question(&project), Budget::default(), Budget::default().within_effort(30_000));
    let everything = Question { exhaustive: true, ..question.clone() };
    let Some(plain) = search_with(&project.system, &everything, &Settings::default(), &whole) else {
        return (0, false);
    };
    let answers = decide_by(&[method], &project.system, &question, &Options::default(), &part).each;
    for ((answer, expected), (target, _)) in answers.iter().zip(&plain.each).zip(&question.targets) {
        match (answer, expected) {
            (Answer::Reached(Some(run)), Answer::Reached(_)) => {
                assert!(reaches(&project.system, run, target), "{method:?}: {run:?} for {target:?}, in\n{text}");
            }
            (Answer::Open(_), _) => {}
            _ => assert_eq!(answer, expected, "{method:?}: {target:?}, in\n{text}"),
        }
    }
    let [whole, part] = [whole, part].map(|budget| budget.counters().states.load(Relaxed));
    (answers.iter().filter(|answer| !matches!(answer, Answer::Open(_))).count(), 0 < part && part < whole)
}

/// Agents that talk over channels, some with timers, some with a partner of their own, and now and then shared data.
fn network(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let size = rng.usize(2..5);
    let in_pairs = size == 4 && rng.bool();
    let mut text = format!(
        "message M(v: int[0..1]) message N var shared: int[0..1] = 0 component A[{size}] {{ var x: int[0..2] = 0; timer T }}\n"
    );
    for agent in 0..size {
        let (to, from) =
            if in_pairs { (agent ^ 1, agent ^ 1) } else { ((agent + 1) % size, (agent + size - 1) % size) };
        let quality = rng.choice(["", "", "", "", "lossy", "delaying", "reordering"]).unwrap();
        text += &format!("channel c{agent}: A[{agent}] -> A[{to}] capacity {} {quality}\n", rng.u8(1..3));
        let clauses = [
            format!("send M(x % 2) on c{agent}"),
            format!("send N on c{agent}"),
            format!("send N on c{agent}; post x := (x + 1) % 3"),
            format!("receive M(v) on c{from}; post x := x + v"),
            format!("receive N on c{from}"),
            format!("receive N on c{from}; send M(1) on c{agent}"),
            format!("pre empty(c{from}); post x := 2"),
            format!("start T after {}", rng.u8(1..4)),
            "expire T; post x := 1".into(),
            if in_pairs { "post x := 0".into() } else { "post shared := 1 - shared, x := shared".into() },
        ];
        let mut step = |name: &str| {
            let kind = rng.choice(["", "", "", "idle", "may"]).unwrap();
            format!("{kind} do {name}{agent} by A[{agent}] {{ {} }}", rng.choice(&clauses).unwrap())
        };
        let [a, b, c] = ["a", "b", "c"].map(&mut step);
        let back = if rng.u8(..4) == 0 { "f" } else { "end g" };
        text += &format!("map P{agent} {{ start s -> {a} -> or_fork f -> {b} -> end e  f -> {c} -> {back} }}\n");
    }
    text + "invariant each: A[0].x != 2 && A[1].x != 2 invariant both: A[0].x + A[1].x != 3 invariant short: len(c0) < 2"
}

/// `UCMTRACE_MODELS=500` looks further.
fn count() -> u64 {
    std::env::var("UCMTRACE_MODELS").map_or(12, |count| count.parse().unwrap())
}

fn models() -> impl Iterator<Item = String> {
    let count = count();
    let others =
        (0..count).flat_map(|seed| [agents(seed), timed_model(seed, 1), random::model(seed, Flavour::Telecom)]);
    (0..4 * count).map(network).chain(others)
}

#[test]
fn stubborn_sets_keep_every_answer() {
    let results = models().map(|text| compare(Method::Stubborn, &text)).collect_vec();
    let (answers, reduced) = (results.iter().map(|it| it.0).sum::<usize>(), results.iter().filter(|it| it.1).count());
    assert!(answers > 600 && reduced > 20, "{answers} answers, {reduced} models reduced");
}

#[test]
fn independent_groups_give_only_right_answers() {
    let split = models().filter(|text| compare(Method::Groups, text).0 > 0).count();
    assert!(split >= 8, "{split}");
}

#[test]
fn zones_keep_every_answer() {
    let picks = |seed| {
        let picked = timed_model(seed, 1).replace(" { start T after 3 }", "(d: int[0..3]) { start T after d }");
        picked.replace(" { start U after 4 }", "(d: int[1..3]) { pre d > 1; start U after 2 * d }")
    };
    let timed = (0..4 * count()).flat_map(|seed| [network(seed), picks(seed)]);
    let answers: usize = timed.map(|text| compare(Method::Zones, &text).0).sum();
    assert!(answers > 400, "{answers}");
}

#[test]
fn zones_keep_every_answer_with_windows_delays_and_timers_on_maps() {
    let windows = |seed| timed_model(seed, 1).replace("after 3", "after 1..3").replace("after 4", "after 3..4");
    let delays =
        |seed| network(seed).replace("capacity 1", "capacity 1 delay 2").replace("capacity 2", "capacity 2 delay 1..3");
    for (kind, model) in [windows, delays, |seed| timed_model(seed, 1)].into_iter().enumerate() {
        let texts = (0..2 * count()).map(model).filter(|text| !text.contains("delaying"));
        let answered = texts.map(|text| compare(Method::Zones, &text).0 > 0).collect_vec();
        assert!(4 * answered.iter().filter(|&&it| it).count() >= 3 * answered.len(), "{kind}: {answered:?}");
    }
}

#[test]
fn durations_with_no_common_divisor_cost_nothing() {
    let text = "const Wait = 3600001 timer T timer U var late: bool = false invariant in_time: !late
        map Ask { start s -> or_join j -> may do ask(d: int[1..3600000]) { start T after d; start U after Wait }
          -> or_fork f -> do answer { expire T; stop U } -> j
          f -> do give_up { expire U; post late := true } -> end e }";
    let verify = |wait| run_on(text, &["verify", "--json", "--unchecked", "starvation,timelock", "-D", wait]).json();
    let report = verify("Wait=3600001");
    assert_eq!((&report["verdict"], &report["methods"][0]), (&"holds".into(), &"zones".into()), "{report:#}");
    let steps = &verify("Wait=3599999")["findings"][0]["trace"]["steps"];
    assert_eq!((&steps[0]["args"]["d"], &steps[2]["time"]), (&3_599_999.into(), &3_599_999.into()), "{steps:#}");
}

#[test]
fn deep_walks_give_only_runs() {
    let answers: usize = models().step_by(4).map(|text| compare(Method::Hunt, &text).0).sum();
    assert!(answers > 60, "{answers}");
}

#[test]
fn a_pipeline_is_proved_in_few_states_and_its_last_step_is_found() {
    let text = "const N = 14 const Limit = 3 type Id = int[0..N-1] message Item(v: int[0..3])
        component Stage[N] { var seen: int[0..3] = 0 }
        channel pipe[i: Id]: Stage[i] -> Stage[(i + 1) % N] capacity 3
        invariant bounded: Stage[0].seen <= Limit
        map Relay(i: Id) {
          start s -> do put by Stage[i] { send Item(0) on pipe[i] } -> idle or_fork f
          f -> do pass by Stage[i] { receive Item(v) on pipe[(i + N - 1) % N]; pre v < 3; send Item(v + 1) on pipe[i] } -> f
          f -> do keep by Stage[i] { receive Item(v) on pipe[(i + N - 1) % N]; pre v == 3; post seen := v } -> end e
        }";
    let verify = |limit| run_on(text, &["verify", "--json", "--unchecked", "starvation", "-D", limit]).json();
    let report = verify("Limit=3");
    assert_eq!(report["verdict"], "holds", "{report:#}");
    assert!(report["stats"]["states"].as_u64().unwrap() < 1000, "{report:#}");
    assert_eq!(verify("Limit=2")["findings"][0]["name"], "bounded");
}
