//! A singleton map runs once for all its stubs, and each token leaves by the stubs that it has come through or met.

use super::*;

/// Two root maps, which enter `S` at `a` and at `b`, and count how often each goes on.
fn callers(shared: &str) -> String {
    format!(
        "var left: int[0..1] = 0  var right: int[0..1] = 0
        map L {{ start s -> do l {{}} -> stub u = S {{ in i = a, out o = z }} -> do l_on {{ post left := left + 1 }} -> end e }}
        map R {{ start s -> do r {{}} -> stub u = S {{ in i = b, out o = z }} -> do r_on {{ post right := right + 1 }} -> end e }}
        map Judge {{ start s -> wait both [left + right == 2] -> end e }}
        singleton map S {{ {shared} }}
        scenario both {{ start L.s, R.s  end L.e, R.e }}"
    )
}

#[test]
fn tokens_of_different_stubs_meet_at_a_join_and_both_go_on() {
    let text = callers("start a -> and_join j -> do once {} -> end z  start b -> j");
    finds(&text, &[]);
    assert_eq!(played(&text), "l r once r_on l_on");
    finds(&text.replace("singleton", ""), &["deadlock"]);
}

#[test]
fn a_trigger_releases_the_token_of_another_stub() {
    for trigger_path in ["trigger w -> end z2", "trigger w -> z"] {
        let text =
            callers(&format!("start a -> wait w persistent -> do once {{}} -> end z  start b -> {trigger_path}"));
        finds(&text, &[]);
        assert_eq!(played(&text).split(' ').count(), 5, "{text}");
        assert_eq!(played(&text.replace("start L.s, R.s", "start R.s, L.s")).split(' ').count(), 5, "{text}");
        finds(&text.replace("singleton", ""), &["deadlock"]);
        // It is lost if it comes first.
        finds(&text.replace("persistent", "transient"), &["deadlock"]);
        finds(&text.replace("persistent", "transient").replace("do r {}", "do r { pre at(S.w) }"), &[]);
    }
}

#[test]
fn a_token_that_meets_nobody_leaves_by_its_own_stub_alone() {
    let forked =
        "start a -> or_join m -> and_fork f -> do x {} -> and_join j -> end z  f -> do y {} -> j  start b -> m";
    finds(&callers(forked), &[]);
}

#[test]
fn a_barrier_lets_its_callers_through_together() {
    let text = "var came: int[0..3] = 0
        map Caller(i: int[0..2]) { start s -> stub u = Barrier -> end e [came == 3] }
        singleton map Barrier {
          start a -> or_fork turn
          turn -> do one { pre came == 0; post came := 1 } -> and_join all -> end z
          turn -> do two { pre came == 1; post came := 2 } -> all
          turn -> do three { pre came == 2; post came := 3 } -> all
        }";
    finds(text, &[]);
}

#[test]
fn what_a_singleton_plugs_in_is_shared_too() {
    let text = callers("start a -> inner.a  start b -> inner.b  stub inner = T  inner.z -> do once {} -> end z")
        + "map T { start a -> and_join j -> end z  start b -> j }";
    finds(&text, &[]);
    assert_eq!(played(&text), "l r once r_on l_on");
}

#[test]
fn a_blocking_stub_admits_one_token_of_all_and_a_permanent_path_runs_once() {
    let shared = "start a -> or_join m -> stub one blocking = T -> end z  start b -> m
        always_start once -> do begin { post begun := begun + 1 } -> end begins";
    let text = callers(shared)
        + "var inside: int[0..1] = 0  var begun: int[0..1] = 0
        map T { start a -> do enter { post inside := inside + 1 } -> do leave { post inside := inside - 1 } -> end z }";
    finds(&text, &[]);
    assert!(common::findings(&verify(&text.replace("singleton", ""))).contains(&"range".to_owned()));
}

#[test]
fn a_timer_times_one_token_of_all() {
    let report = verify(&callers("start a -> or_join m -> timer t after 1s -> end z  start b -> m"));
    assert!(
        report.reasons.iter().any(|reason| reason.contains("two tokens wait at the timer t")),
        "{:?}",
        report.reasons
    );
}
