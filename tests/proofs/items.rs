//! Invariants over all items of a function or an unbounded list.

use fastrand::Rng;

use super::*;

/// Each model of the folder that is quick to prove, as it is and with the mistake that its first line names.
fn models() -> impl Iterator<Item = (String, String)> {
    let names = [
        "attained",
        "fifo",
        "fill",
        "go-back-n",
        "grants",
        "keys",
        "orders",
        "reverse",
        "search",
        "sorted-log",
        "tickets",
    ];
    names.into_iter().map(|name| {
        let text = read(&format!("tests/proofs/items/{name}.ucm"));
        let (mistake, text) = text.split_once('\n').unwrap();
        let (right, wrong) = mistake.strip_prefix("// Wrong: ").unwrap().split_once(" => ").unwrap();
        (text.into(), text.replace(right, wrong))
    })
}

#[test]
fn lemmas_about_all_items_are_found() {
    models().for_each(|(text, _)| proves(&[Method::Quantified], &text));
    proves(&[Method::Quantified], &read("benches/hard/array-maximum.ucm"));
}

#[test]
fn a_mistake_about_one_item_gives_a_trace() {
    for (_, text) in models() {
        let found = findings(&DEFAULT.verify(&project(&text)));
        assert!(matches!(&found[..], [finding] if finding.starts_with("invariant")), "{found:?}\n{text}");
    }
}

#[test]
fn z3_accepts_their_certificates() {
    for name in ["fifo", "fill", "grants", "sorted-log"] {
        let text = read(&format!("tests/proofs/items/{name}.ucm"));
        let Some(answers) = z3(&certificate(&project(&text), &Budget::default()).unwrap()) else { return };
        assert_eq!(answers, ["unsat"], "{text}");
    }
}

/// Steps on a function and a queue whose keys and values stay within 0..2, and a claim about their items.
fn random_model(seed: u64, is_bounded: bool) -> String {
    let rng = &mut Rng::with_seed(seed);
    let mut pick = |options: &[&str]| options[rng.usize(..options.len())].to_string();
    let mut step = || {
        let test = pick(&["true", "v <= x", "v >= x", "v != f(i)", "f(v) == 0", "i < v", "f(i) <= x"]);
        let (needed, effect) = match pick(&["add", "add", "take", "write", "write", "move"]).as_str() {
            "add" => {
                ("len(q) < 2", format!("add_to_{}(q, {})", pick(&["tail", "tail", "head"]), pick(&["v", "x", "f(i)"])))
            }
            "take" => {
                ("!empty(q)", format!("remove_from_head(q), {} := get_from_head(q)", pick(&["x", "f(i)", "f(v)"])))
            }
            "write" => ("i < 2", format!("f({}) := {}, i := i + 1", pick(&["i", "i", "v"]), pick(&["v", "x", "i"]))),
            _ => ("true", pick(&["x := v", "x := max(x, v)", "i := 0", "x := f(v)"])),
        };
        format!("(v: int[0..2]) {{ pre {needed} && {test}; post {effect} }}")
    };
    let steps = [step(), step(), step()];
    let claim = pick(&[
        "k < len(q) => q[k] <= x",
        "k < i => f(k) <= x",
        "k >= i => f(k) == 0",
        "k + 1 < len(q) => q[k] <= q[k + 1]",
        "k < len(q) => q[k] < 2",
        "f(k) <= k",
    ]);
    let (number, list) = if is_bounded { ("int[0..2]", "list[2]") } else { ("int", "list") };
    let declarations = format!(
        "var f: fn({number}) -> {number} = 0  var q: {list} of {number} = []  var x: {number} = 0  var i: {number} = 0
        invariant claim: forall (k: {number}) 0 <= k && k <= 2 => {claim}"
    );
    looping(&declarations, &steps.each_ref().map(String::as_str))
}

#[test]
fn what_is_proved_of_unbounded_types_holds_in_every_state_of_bounded_ones() {
    let (mut proved, mut false_claims) = (0, 0);
    for seed in 0..40 {
        let truth = ask(&[Method::Enumeration], &random_model(seed, true), Duration::from_secs(60)).each.remove(0);
        let text = random_model(seed, false);
        let answer = ask_within(&[Method::Quantified], &text, &Budget::default().within_effort(1)).each.remove(0);
        assert!(answer != Answer::Unreachable || truth == Answer::Unreachable, "{text}");
        proved += usize::from(answer == Answer::Unreachable);
        false_claims += usize::from(truth != Answer::Unreachable);
    }
    assert!(proved >= 15 && false_claims >= 10, "{proved}, {false_claims}");
}
