//! Symmetry between copies whose numbers are stored.

use fastrand::Rng;
use itertools::Itertools;
use ucmtrace::engines::prove::Method;

use super::count;
use crate::common::{repository, run_on};

/// Copies that hold each other's numbers, with a spare one for none. Some steps tell the copies apart.
pub fn pointers(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let (none, range) = if rng.bool() { ("4", "0..4") } else { ("-1", "-1..3") };
    let steps = [
        "pre !busy[i] && !busy[j]; post peer[i] := j, busy[i] := true".into(),
        format!("pre owner == {none}; post owner := i"),
        "pre owner == i; post owner := peer[i]".into(),
        format!("pre peer[i] != {none} && busy[peer[i]]; post busy[peer[i]] := false, peer[i] := {none}"),
        "pre peer[j] == i; post peer[i] := j".into(),
        "pre busy[i]; post busy[owner] := true".into(),
        ["pre owner == i; post owner := (i + 1) % 4", "pre owner < i; post busy[i] := true", "post busy[i] := false"]
            [rng.usize(..3)]
        .into(),
    ];
    let chosen = steps.iter().enumerate().filter(|&(at, _)| at < 2 || rng.u8(..3) == 0);
    let paths = chosen.map(|(at, step)| format!("f -> do p{at}(j: Id) {{ {step} }} -> f")).join("\n");
    format!(
        "type Id = int[0..3] var busy: array[4] of bool = false var peer: array[4] of int[{range}] = {none}
        var owner: int[{range}] = {none}
        invariant chain: forall (a: Id) peer[a] == {none} || peer[peer[a]] != owner || owner == {none}
        map M(i: Id) {{ start s -> or_fork f {paths} }}"
    )
}

#[test]
fn stored_identities_keep_every_answer() {
    some_are_symmetric(pointers);
}

/// Copies whose numbers lie in messages, in a list, in an optional value and in each other's sets, and that own timers.
pub fn carriers(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let themes: [&[&str]; 4] = [
        &[
            "send Named(i) on c",
            "send Plain on c",
            "receive Named(v) on c; post holder := v",
            "receive Plain on c",
            "receive Named(i) on c; post holder := none",
            "pre holder == i; post holder := none",
        ],
        &[
            "pre len(queue) < 2; post add_to_tail(queue, i)",
            "pre !empty(queue) && get_from_head(queue) == i; post remove_from_head(queue)",
            "post holder := get_from_tail(queue), remove_from_tail(queue)",
            "pre holder != none && len(queue) < 2; post add_to_head(queue, holder.value)",
        ],
        &[
            "pre forall (k: Id) empty(A[k].known) || k == j; post A[i].known[j] := true",
            "pre A[i].known[j]; post A[i].known[j] := false, holder := j",
            "pre A[j].known[i] && holder == i; post A[j].known := {}",
        ],
        &[
            "pre !running(A[i].T) && holder == none; start A[i].T after 2; post holder := i",
            "expire A[i].T",
            "pre holder == j; stop A[i].T; post holder := none",
            "pre running(A[i].T) && holder == i; post holder := none",
        ],
    ];
    let telling =
        ["pre holder == 2; post holder := none", "pre i < j && holder == j; post holder := i", "send Named(0) on c"];
    let theme = themes[seed as usize % 4].iter().enumerate().filter(|&(at, _)| at < 2 || rng.u8(..3) > 0);
    let mut steps = theme.map(|(_, step)| *step).collect_vec();
    if rng.u8(..4) == 0 {
        steps.extend(rng.choice(telling));
    }
    let path = |(at, step): (usize, &&str)| {
        format!("f -> {} do p{at}(j: Id) {{ {step} }} -> f", ["", "", "may"][rng.usize(..3)])
    };
    let paths = steps.iter().enumerate().map(path).join("\n");
    format!(
        "type Id = int[0..3] message Named(who: Id) message Plain component A[4] {{ var known: set of Id = {{}}; timer T }} component B component C
        channel c: B -> C capacity 2 {} var queue: list[2] of Id = [] var holder: optional Id = none
        invariant distinct: len(queue) < 2 || queue[0] != queue[1] || holder != queue[0]
        invariant unknown: forall (a: Id) holder != a || !A[a].known[a]
        map M(i: Id) {{ start s -> or_fork f {paths} }}",
        ["", "lossy", "reordering"][rng.usize(..3)]
    )
}

/// Copies that race for a lock, each with a timer. Some have a longer time than others.
fn racers(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let starts = [
        "(d: int[1..2]) by P[i] { start T after d",
        "by P[i] { start T after 2",
        "by P[i] { start T after 1..2",
        "(d: int[0..2]) by P[i] { pre d > 0; start T after d",
        "(d: int[1..2]) by P[i] { pre d <= 1 + i; start T after d",
    ];
    let (start, wait) = (starts[seed as usize % starts.len()], rng.u8(1..4));
    let ending = rng.choice(["end e", "do leave { post id := 0 } -> end e"]).unwrap();
    format!(
        "type Id = int[0..3] component P[4] {{ timer T }} var id: int[0..4] = 0 var inside: int[0..2] = 0
        invariant exclusive: inside <= 1
        map M(i: Id) {{ start s -> may do request {start}; pre id == 0 }}
          -> do claim by P[i] {{ expire T; start T after {wait}; post id := i + 1 }}
          -> idle do enter by P[i] {{ expire T; pre id == i + 1; post inside := inside + 1 }} -> {ending} }}"
    )
}

#[test]
fn zones_of_symmetric_copies_keep_every_answer() {
    let answers = (0..count() / 2).map(|seed| super::compare(Method::Zones, &racers(seed)).0).collect_vec();
    assert!(answers.iter().sum::<usize>() >= 5 * answers.len(), "{answers:?}");
    let text =
        racers(0).replace("0..3", "0..7").replace("P[4]", "P[8]").replace("0..4", "0..8").replace("1..2", "1..2000");
    let report = run_on(&text, &["verify", "--json", "--unchecked", "starvation,timelock"]).json();
    assert_eq!(report["findings"][0]["name"], "exclusive", "{report:#}");
    assert!(report["methods"].to_string().contains("zones"), "{report:#}");
}

fn some_are_symmetric(model: fn(u64) -> String) {
    let is_symmetric = |&seed: &u64| crate::explore::compare(&model(seed)).contains(&"symmetry".to_owned());
    let symmetric = (0..count()).filter(is_symmetric).count() as u64;
    assert!(count() / 2 <= symmetric && symmetric < count(), "{symmetric}");
}

#[test]
fn identities_in_messages_lists_and_sets_keep_every_answer() {
    some_are_symmetric(carriers);
}

#[test]
fn an_invariant_that_can_fault_is_symmetric_until_it_is_violated() {
    let model = |end: &str| {
        format!(
            "type Id = int[0..3] var busy: array[4] of bool = false var peer: array[4] of int[0..4] = 4
            invariant mutual: forall (a: Id) busy[a] => peer[peer[a]] == a
            map M(i: Id) {{ start s -> or_fork f
              f -> do call(j: Id) {{ pre i != j && !busy[i] && !busy[j]; post busy[i] := true, busy[j] := true, peer[i] := j, peer[j] := i }} -> f
              f -> do clear {{ pre busy[i] && peer[i] != 4; post {end} }} -> f }}"
        )
    };
    let is_symmetric = |end| crate::explore::compare(&model(end)).contains(&"symmetry".to_owned());
    assert!(is_symmetric("busy[i] := false, busy[peer[i]] := false"));
    assert!(!is_symmetric("peer[i] := 4"));
}

#[test]
fn each_way_to_hold_a_number_is_found_to_be_symmetric() {
    for name in ["queue-lock", "lock-server", "permissions", "watchdogs"] {
        let text = std::fs::read_to_string(repository(&format!("benches/hard/{name}.ucm"))).unwrap();
        let states = |more: &[&str]| {
            let report =
                run_on(&text, &[&["verify", "--json", "--unchecked", "starvation,timelock"], more].concat()).json();
            assert_eq!(report["verdict"], "holds", "{name}: {report:#}");
            report["stats"]["states"].as_u64().unwrap()
        };
        let (reduced, plain) = (states(&[]), states(&["--no-reduce"]));
        assert!(10 * reduced < plain, "{name}: {reduced} of {plain}");
    }
}
