//! Walks from piped input.

use serde_json::json;

use crate::common::{Output, Sandbox};

const CHARGING: &str = "var credit: int
assume credit >= 0
invariant rich: credit != 7
map Call {
  start dial -> or_fork decide
  decide -> do reserve(units: int) { pre units > 0 && units <= credit post credit := credit - units } -> do talk { pre credit > 3 } -> end done
  decide -> do refuse { pre credit == 0 } -> end dropped
}";

fn walk(input: &str, options: &[&str]) -> Output {
    Sandbox::new().write("m.ucm", CHARGING).run_with_input(&[&["step", "m.ucm"], options].concat(), input)
}

#[test]
fn open_values_stay_open_until_a_step_needs_them() {
    let trace = walk("reserve\ntalk\n", &["--json"]).json();
    assert_eq!((&trace["initial"], &trace["steps"][0]["args"]), (&json!({ "credit": 5 }), &json!({ "units": 1 })));
    assert_eq!(trace["steps"][1]["formula"], "credit > 3");
}

#[test]
fn values_can_be_given_and_steps_undone() {
    let trace = walk("\u{feff}2\r\nback\r\n\r\nset credit = 20\n1 units=9\ntalk\nback\nquit\ntalk", &["--json"]).json();
    assert_eq!(trace["steps"].as_array().unwrap().len(), 1);
    assert_eq!((&trace["initial"], &trace["steps"][0]["state"]), (&json!({ "credit": 20 }), &json!({ "credit": 11 })));
}

#[test]
fn a_walk_shows_what_can_go_wrong_and_what_can_come_next() {
    let output = walk("set credit=2\n1 units=1\n", &[]);
    let expected = "\
at the start
  credit = 0
  a token at Call.decide
invariant, with other values: the invariant rich is false (m.ucm:3)
  `credit != 7` is false, with credit = 7
next:
  1  reserve(units = 1)  (Call.decide via or_fork decide; choose units)
  2  refuse  (Call.decide via or_fork decide, end dropped)
> set credit=2
at the start
  credit = 2
  a token at Call.decide
next:
  1  reserve(units = 1)  (Call.decide via or_fork decide; choose units)
> 1 units=1
step 1  reserve(units = 1)  (Call.decide, m.ucm:6)
          credit = 1 (was 2)
          via or_fork decide
  possible states: credit == 1
deadlock: a token is stuck (m.ucm:6)
  stuck at Call.talk (m.ucm:6): talk: `credit > 3` is false, with credit = 1
no step can be taken
";
    assert_eq!((output.code, output.stdout.as_str()), (0, expected));
}

#[test]
fn a_piped_command_that_fails_ends_the_walk() {
    let cases = [
        ("3", "there is no step 3"),
        ("talk", "no protocol that applies here"),
        ("1 units=0", "not possible"),
        ("1 units=many", "many is no value of int"),
        ("1 size=1", "no free parameter size"),
        ("1 5", "NAME=VALUE"),
        ("set debt=1", "no attribute debt"),
        ("back far", "back N"),
    ];
    for (command, cause) in cases {
        let output = walk(&format!("state\n{command}\n"), &[]);
        assert!(output.code == 2 && output.stderr.contains("line 2") && output.stderr.contains(cause), "{output:?}");
    }
}
