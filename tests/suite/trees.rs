//! The tester's trees: they fail what the model forbids, and nothing else.

use itertools::Itertools;
use rayon::prelude::*;
use ucmtrace::budget::Budget;
use ucmtrace::testing::suite::{self, Criterion, Node, Options, Suite, Test};

use super::player::{Verdict, verdicts};
use super::{checked, covering, random};
use crate::common::project;

const SHOP: &str = "
actor User
component Till
component Store
var price: int[0..9] = 0
map Sale {
  start s -> do ask { User -> Till: Ask } -> do quote(p: int[0..9]) { pre p >= 2 && p <= 5 Till -> User: Quote(p) post price := p }
    -> do pay(n: int[0..9]) { pre n == price + 1 User -> Till: Pay(n) Till -> Store: Fetch } -> and_fork f
  f -> do receipt { Till -> User: Receipt(price) } -> and_join j -> end e
  f -> do deliver { Store -> User: Goods } -> j
}";

const TIMED: &str = "
actor User
component S
map M {
  start s -> do call { User -> S: Call } -> timer t after 500 -> end e
  t.timeout -> do busy { S -> User: Busy } -> end late
}";

/// The nodes along the trace, with all answers of each.
fn aimed(suite: &Suite, test: &Test) -> Vec<String> {
    let end = |next: usize| match test.tree[next] {
        Node::Inconclusive(_) => " (inconclusive)",
        _ => "",
    };
    let tell = |node: &Node| match node {
        Node::Send(it) => format!("send {}({})", suite.messages[it.message].name, it.args.iter().join(", ")),
        Node::Wait(wait) => {
            let answers = wait.answers.iter().map(|it| {
                let constraint = it.constraint.iter().map(|it| format!(" if {it}")).join("");
                format!(
                    "{}({}){constraint}{}",
                    suite.messages[it.message].name,
                    it.args.iter().join(", "),
                    end(it.next)
                )
            });
            let time = if wait.exact { format!(" for {} ms", wait.millis) } else { String::new() };
            answers.chain(wait.silence.map(|next| format!("silence{time}{}", end(next)))).join(" | ")
        }
        verdict => format!("{verdict:?}"),
    };
    suite::aimed_nodes(&test.tree).map(tell).collect()
}

fn only_tree(text: &str, sut: &[&str]) -> Vec<String> {
    let sut = sut.iter().map(|name| name.to_string()).collect();
    let suite = checked(&project(text), &Options { sut, ..covering(&[Criterion::Protocols]) });
    aimed(&suite, suite.tests.iter().exactly_one().unwrap())
}

#[test]
fn a_chosen_value_is_checked_captured_and_used() {
    let tree = only_tree(SHOP, &[]);
    assert!(
        tree[1].starts_with("Quote(?p_2) if ") && tree[1].contains("p_2 <= 5") && tree[1].contains("p_2 >= 2"),
        "{tree:?}"
    );
    assert_eq!(tree[2..], ["send Pay(p_2 + 1)", "Receipt(p_2) | Goods()", "Goods()", "silence", "Pass"]);
}

#[test]
fn a_chosen_part_is_checked_captured_and_used() {
    let text = "actor User  component S  var id: int[0..3] = 0
        type Code = variant { busy, made(id: int[0..3], spare: optional bool) }
        message Reply(code: Code)  message Use(head: record { id: optional int[0..4], more: bool }, again: Code)
        message Seats(free: set of bool, price: map bool to int[0..2])
        map M { start s -> do ask { User -> S: Ask }
          -> do make(n: int[1..3]) { S -> User: Reply(made(n, _))  post id := n }
          -> do use { User -> S: Use({ id: id + 1, more: false }, made(id, none))  S -> User: Done }
          -> do tell(b: bool) { S -> User: Seats({ b }, { true -> _ }) } -> end e }";
    let suite = checked(&project(text), &Options::default());
    let of = |text: &str| verdicts(&project(text), &suite, &suite.tests[0]).into_iter().collect_vec();
    assert_eq!(of(text), [Verdict::Pass], "{:#?}", aimed(&suite, &suite.tests[0]));
    let faults = [
        ("made(n, _)", "busy"),
        ("made(n, _)", "made(0, _)"),
        ("id + 1,", "id,"),
        ("{ b }", "{ b, !b }"),
        ("true -> _", "false -> 1"),
    ];
    for (right, wrong) in faults {
        assert_eq!(of(&text.replace(right, wrong)), [Verdict::Fail], "{wrong}");
    }
}

#[test]
fn a_value_that_misses_the_goal_is_inconclusive() {
    let text = "actor U  component S  var left: int[0..9] = 6  goal broke: left == 0
        map M { start s -> do charge(p: int[1..6]) { S -> U: Price(p) post left := left - p } -> end e }";
    let suite = checked(&project(text), &covering(&[Criterion::Goals]));
    let answers = &aimed(&suite, &suite.tests[0])[0];
    assert!(answers.starts_with("Price(6) | Price(?") && answers.ends_with("(inconclusive)"), "{answers}");
    assert!(suite.tests[0].inputs[0].constraint.contains("p == 6"));
}

#[test]
fn the_tested_side_can_be_chosen() {
    assert_eq!(only_tree(SHOP, &["Store"]), ["send Fetch()", "Goods()", "silence", "Pass"]);
}

#[test]
fn a_timeout_is_silence_for_its_duration() {
    assert_eq!(only_tree(TIMED, &[]), ["send Call()", "silence for 500 ms", "Busy()", "silence", "Pass"]);
}

#[test]
fn an_answer_may_come_in_the_whole_window_and_not_outside() {
    let timer = "start s -> do ask { User -> S: Ask  start T after WHEN } -> do tell { expire T  S -> User: Done }";
    let on_map = "start s -> do ask { User -> S: Ask } -> timer t after WHEN -> do tell { S -> User: Done }";
    let channel = "start s -> do ask { User -> S: Ask  send X on c } -> do tell { receive X on c  S -> User: Done }";
    for path in [timer, on_map, channel] {
        let text = format!(
            "actor User  component S  timer T  message X  channel c: S -> S delay WHEN  map M {{ {path} -> end e }}"
        );
        let suite = checked(&project(&text.replace("WHEN", "1s..3s")), &covering(&[Criterion::Protocols]));
        for (when, verdict) in [
            ("900", Verdict::Fail),
            ("1s", Verdict::Pass),
            ("2s", Verdict::Pass),
            ("3s", Verdict::Pass),
            ("4s", Verdict::Fail),
        ] {
            let found = verdicts(&project(&text.replace("WHEN", when)), &suite, &suite.tests[0]);
            assert_eq!(found.last(), Some(&verdict), "{when}: {:#?}", aimed(&suite, &suite.tests[0]));
        }
    }
}

#[test]
fn an_optional_answer_goes_on_and_another_outcome_is_inconclusive() {
    let text = "actor User  component S
        map M {
          start s -> do call { User -> S: Call } -> or_fork early -> or_join j -> or_fork f
          early -> do trying { S -> User: Trying } -> j
          f -> do ok { S -> User: Result(200) } -> end good
          f -> do no { S -> User: Result(486) } -> end bad
        }
        guide direct { ok  avoid trying }";
    let suite = checked(&project(text), &covering(&[Criterion::Guides]));
    let answers = aimed(&suite, &suite.tests[0])[1].split(" | ").map(str::to_owned).sorted().collect_vec();
    assert_eq!(answers, ["Result(200)", "Result(486) (inconclusive)", "Trying()"]);
}

#[test]
fn faulty_systems_fail() {
    let faults = [
        (SHOP, "p >= 2 && p <= 5", "p == 6"),
        (SHOP, "Receipt(price)", "Receipt(price + 1)"),
        (SHOP, "n == price + 1", "n == price"),
        (SHOP, "Store -> User: Goods", ""),
        (SHOP, "Store -> User: Goods", "Store -> User: Goods Store -> User: Goods"),
        (SHOP, "Store -> User: Goods", "Till -> User: Goods"),
        (TIMED, "after 500", "after 300"),
        (TIMED, "S -> User: Busy", ""),
    ];
    for (text, right, wrong) in faults {
        let suite = checked(&project(text), &covering(&suite::Criterion::DEFAULT));
        let of = |text: &str| verdicts(&project(text), &suite, &suite.tests[0]).into_iter().collect_vec();
        assert_eq!((of(text), of(&text.replace(right, wrong))), (vec![Verdict::Pass], vec![Verdict::Fail]), "{wrong}");
    }
}

#[test]
fn no_behaviour_of_a_model_fails_its_tests() {
    let seeds = std::env::var("SEEDS").map_or(25, |count| count.parse().unwrap());
    let play = |seed| {
        let text = random::dialogue(seed);
        let project = project(&text);
        // Probes take much longer, both to find and to play.
        let options = if seed % 8 == 1 { Options::default() } else { covering(&suite::Criterion::DEFAULT) };
        let suite = suite::generate(&project, &options, &Budget::default()).unwrap();
        for test in &suite.tests {
            let verdicts = verdicts(&project, &suite, test);
            // An input that the trace sends at the very moment of a timeout may always come too late.
            let can_pass = verdicts.contains(&Verdict::Pass) || text.contains("after");
            let sound = can_pass && !verdicts.contains(&Verdict::Fail);
            assert!(sound, "seed {seed}, {}: {verdicts:?}\n{text}\n{:#?}", test.name, aimed(&suite, test));
        }
        suite.tests.len() as u64
    };
    let played: u64 = (0..seeds).into_par_iter().map(play).sum();
    assert!(played >= seeds, "only {played} tests were played");
}
