//! One path at a time runs in a protected component.

use super::*;

/// Two paths that each read and then write a balance.
fn bank(path: &str) -> String {
    format!(
        "protected component Bank {{ component Desk }}  component Hall
        var inside: int[0..2] = 0
        invariant alone: inside < 2
        protocol enter by Bank {{ post inside := inside + 1 }}
        protocol leave by Bank.Desk {{ post inside := inside - 1 }}
        protocol stroll by Hall {{}}
        protocol think {{}}
        map Customer(i: int[0..1]) {{ start s -> {path} -> end e }}
        map Aside {{ manual_start a -> do think -> end b }}
        map Inner {{ manual_start a -> do enter -> do leave -> end b }}"
    )
}

#[test]
fn paths_inside_do_not_interleave() {
    for path in [
        "do enter -> do leave",
        "do enter -> or_fork f [true] -> point p -> do leave",
        "do enter -> stub s1 = Aside -> do leave",
        "do enter -> do think @in(Bank) -> do leave",
        "do enter -> and_fork f -> do leave -> and_join j  f -> do count by Bank {} -> j  j",
        "stub s1 = Inner",
        "stub s1 = Inner @in(Bank)",
        "or_join again -> do enter -> do leave -> do stroll -> or_fork more -> again  more",
    ] {
        finds(&bank(path), &[]);
        finds(&bank(path).replace("protected", ""), &["invariant alone"]);
    }
}

#[test]
fn a_path_that_steps_outside_lets_another_in() {
    for between in ["do stroll", "do think", "point p @in(Hall)", "point p @id(\"7\")"] {
        finds(&bank(&format!("do enter -> {between} -> do leave")), &["invariant alone"]);
    }
}

#[test]
fn a_path_at_the_edge_holds_nothing_and_may_stay_if_its_first_step_may() {
    let text = "protected component C  var ready: bool = false
        map A { start s -> do second by C { pre ready } -> end e }
        map B { start s -> do first by C { post ready := true } -> end e }
        map Z { start s -> may do perhaps by C {} -> end e }
        map Y { start s -> or_fork f -> do never by C { pre false } -> end e  f -> e }";
    assert_eq!(finds(text, &[]).unreached, ["never"]);
}

#[test]
fn a_waiting_path_keeps_others_out_but_not_their_triggers_and_joins() {
    let model = |helper: &str| {
        format!(
            "protected component C
            map M {{
              start s -> do open by C {{}} -> wait w persistent -> and_join j -> do close by C {{}} -> end e
              start t -> wait after_open [at(w)] -> {helper} -> trigger w @in(C) -> do more {{}} -> j
            }}"
        )
        .replace("and_join j", "and_join j @in(C)")
        .replace("persistent", "persistent @in(C)")
    };
    finds(&model("point p @in(C)"), &[]);
    let output = common::run_on(&model("do help by C {}"), &["verify"]);
    assert!(output.stdout.contains("it waits for the path at M.w to leave"), "{output:?}");
}

#[test]
fn an_abort_frees_the_component() {
    let text = "protected component C
        map Top { start s -> stub first_call = P -> do again by C {} -> end e }
        map P {
          start a -> and_fork f -> do hold by C {} -> do stuck by C { pre false } -> end b
          f -> failure_point p [true] -> end c
          abort_start h -> b
        }";
    assert_eq!(finds(text, &[]).unreached, ["stuck"]);
}

#[test]
fn copies_are_refused() {
    let output = common::run_on("protected component C[2]  map M { start s -> end e }", &["check"]);
    assert!(output.code == 2 && output.stderr.contains("a protected component cannot have copies"), "{output:?}");
}
