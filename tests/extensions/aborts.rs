//! An abort start point ends the other paths of its map and of those below it.

use super::*;

/// One branch fails while the other works in a plug-in. The handler sets `over`.
fn race(handler: &str, plugin: &str) -> String {
    format!(
        "var over: bool = false  var late: bool = false  var failed: bool = false
        invariant nothing_after: !late
        protocol work {{ post late := late || over }}
        map M {{
          start s -> and_fork f -> failure_point p [true] do fail {{ post failed := true }} -> and_join j -> end e
          f -> do work -> stub sub = P -> j
          {handler} h [failed] -> do mend {{ post over := true }} -> end mended
        }}
        map P {{ {plugin} }}"
    )
}

const TWO_STEPS: &str = "start a -> do work -> do work -> end b";

#[test]
fn an_abort_ends_the_paths_that_a_failure_start_point_lets_run() {
    finds(&race("abort_start", TWO_STEPS), &[]);
    finds(&race("failure_start", TWO_STEPS), &["deadlock", "invariant nothing_after"]);
    finds(&race("abort_start", "start a -> wait w [false] -> end b"), &[]);
    finds(&race("abort_start", TWO_STEPS).replace("h [failed]", "h [!failed]"), &["deadlock"]);
}

#[test]
fn no_step_comes_between_a_failure_and_its_abort() {
    let failure = "failure_point p [true] do fail { post failed := true }";
    let model = |fails: &str, root: &str, top: &str| {
        format!(
            "var failed: bool = false  var late: bool = false
            invariant nothing_after: !late
            {root} map M {{
              {} s -> and_fork f -> {fails} -> end e
              f -> do work {{ post late := failed }} -> end w
              abort_start h [failed] -> do mend {{}} -> end mended
            }} {top}",
            if root.is_empty() { "start" } else { "manual_start" }
        )
    };
    let below = format!("map P {{ start a -> {failure} -> end b }}");
    let plugged = format!("{below} map Top {{ start t -> stub m = M -> end u }}");
    for text in [model(failure, "", ""), model("stub sub = P", "", &below), model("stub sub = P", "root", &plugged)] {
        assert!(finds(&text, &[]).unreached.is_empty());
        finds(&text.replace("abort_start", "failure_start"), &["invariant nothing_after"]);
        assert!(!common::run_on(&text, &["lint"]).stdout.contains("completeness"), "{text}");
    }
}

#[test]
fn no_state_shows_half_an_abort() {
    let text = "var go: bool = false
        invariant together: at(M.a) == at(M.b)
        map M {
          start s -> and_fork f -> wait a [false] -> end x
          f -> wait b [false] -> end y
          f -> failure_point p [true] -> end z
          abort_start h -> end done
        }";
    finds(text, &[]);
}

#[test]
fn paths_above_and_beside_go_on_and_the_handler_leaves_through_the_stub() {
    let text = "var done: int[0..2] = 0
        protocol count { post done := done + 1 }
        map Top {
          start s -> and_fork f -> stub bad = P(true) -> do count -> and_join j -> end e [done == 2]
          f -> stub good = P(false) -> do count -> j
        }
        map P(breaks: bool) {
          start a -> and_fork f -> failure_point p [breaks] -> and_join j -> or_join out -> end b
          f -> do work {} -> j
          abort_start h -> do mend {} -> out
        }";
    assert!(finds(text, &[]).unreached.is_empty());
}

#[test]
fn a_failure_below_aborts_a_root_map() {
    let text = "map Top {
          start s -> and_fork f -> stub call = P -> end e
          f -> wait never [false] -> end n
          abort_start h -> do mend {} -> end mended
        }
        map P { start a -> failure_point p [true] -> end b }
        scenario once { start Top.s  end Top.mended }";
    assert!(finds(text, &[]).unreached.is_empty());
    assert_eq!(played(text), "mend");
}

#[test]
fn a_retry_finds_triggers_timers_and_stubs_as_at_first() {
    let text = "var tries: int[0..2] = 0  var early: bool = false  timer Since
        invariant full_wait: !early
        map M {
          start s -> or_join again -> do begin { start Since after 5s } -> and_fork f
          f -> timer t after 5s -> do rang { post early := running(Since) && tries < 2 } -> end r
          f -> stub visit synchronizing = P * 2 -> end v
          f -> or_fork which [tries < 2] -> trigger w -> timer short after 3s -> failure_point p [true] -> end x
          which [else] -> wait w persistent [true] -> end y
          abort_start h -> do retry { post tries := tries + 1 } -> again
        }
        map P { start a -> or_fork f [tries == 2] -> end b  f [else] -> wait stuck [false] -> b }";
    finds(text, &[]);
    let stale = text.replace("wait w persistent [true] -> end y", "idle wait w persistent -> end y [false]");
    finds(&stale, &[]);
    // The tokens of a loop through an abort still need no counters.
    let project = common::project(&text.replace("P * 2", "P"));
    assert!(project.control.lanes().counted.is_empty());
}

#[test]
fn all_handlers_of_the_failure_run() {
    let text = "map M {
          start s -> failure_point p [true] -> end e
          failure_start told -> do tell {} -> and_join all -> end done
          abort_start never [false] -> do wrong {} -> end w
          abort_start one [true] -> do first {} -> all
          abort_start two -> do second {} -> all
        }";
    assert_eq!(finds(text, &[]).unreached, ["wrong"]);
}

#[test]
fn a_start_point_that_has_not_fired_still_may_and_a_permanent_path_starts_again() {
    let text = "var over: bool = false
        map M {
          start s -> failure_point p [true] -> end e
          start later [over] -> do after_all {} -> end l
          always_start guard -> idle wait w [over] -> do watch {} -> end g
          abort_start h -> do mend { post over := true } -> end mended
        }";
    assert!(finds(text, &[]).unreached.is_empty());
}

#[test]
fn a_scenario_forgets_the_tokens_that_are_ended() {
    let text = "map M {
          start s -> and_fork f -> do late {} -> and_join j -> end e
          f -> failure_point p [true] -> j
          f -> do soon {} -> j
          f -> wait w [false] -> j
          abort_start h -> do mend {} -> end mended
        }
        scenario once { start M.s  end M.mended }";
    assert_eq!(played(text), "soon mend");
}
