//! The tester without a planned run, and the limits of its work.

use itertools::Itertools;
use ucmtrace::budget::{Budget, Stop};
use ucmtrace::system::formula::Term;
use ucmtrace::testing::ioco::{self, Fit, Interface, Outlook, Overload, Sides, Signal, StateSet, Tester, carries};
use ucmtrace::testing::suite::{Node, Options};

use super::checked;
use super::player::{Verdict, verdicts};
use crate::common::project;

const ECHO: &str = "
actor U
component S { var last: int[0..9] = 0 }
map M {
  start s -> idle do ask(n: int[0..9]) by S { pre n > 2; U -> S: Ask(n); post last := n } -> timer t after 500 -> end e
  t.timeout -> do tell by S { S -> U: Echo(last) } -> end done
}";

fn outputs(outlook: &Outlook) -> Vec<String> {
    outlook.outputs.iter().map(|(signal, _)| format!("{}{:?}", signal.route.name, signal.args)).unique().collect()
}

#[test]
fn a_tester_follows_inputs_time_and_outputs() {
    let project = project(ECHO);
    let sides = Sides::new(&project.model, &[]).unwrap();
    let interface = Interface::new(&project, &sides);
    let mut tester = Tester::new(&interface, 10_000, &Budget::default());
    let mut states = StateSet::initial(&project.system);

    let ioco::Offer { signal: ask, condition, .. } =
        tester.offers(&states, None, &[]).unwrap().offers.into_iter().exactly_one().ok().unwrap();
    let value = |number: i32| vec![vec![Term::int(number)]];
    assert_eq!([2, 7].map(|number| tester.possible(condition & carries(&ask, &value(number)))), [false, true]);
    states.send(&Signal { args: value(7), ..ask });

    let early = tester.elapse_until(&states, 500, &[]).unwrap();
    assert!(early.allows_silence() && early.outputs.is_empty());
    let due = tester.elapse(&early.after_silence(), Some(0), &[]).unwrap();
    assert!(!due.allows_silence());
    assert_eq!(outputs(&due), ["Echo[[7]]"]);

    let after = |number| tester.observe(&due.outputs, None, |signal| carries(signal, &value(number)), Term::bool(true));
    let (wrong, right) = (after(6), after(7));
    assert!(wrong.is_empty());
    let over = tester.elapse(&right, Some(0), &[]).unwrap();
    assert!(over.allows_silence() && over.outputs.is_empty());
}

const MODULO: &str = "
actor U
component A { var x: int[0..2] = 0 }
map M {
  start go -> idle or_fork s
  s -> may do set(p: int[0..2]) by A { post x := (p + 1) % 3 } -> s
  s -> may do bump by A { post x := (x + 1) % 3 } -> s
  s -> may do tell by A { A -> U: Value(x) } -> s
}";

fn replay(text: &str, log: &str, budget: &Budget) -> Fit {
    ioco::replay_log(&project(text), &ioco::read_log(log).unwrap(), Default::default(), budget).unwrap()
}

#[test]
fn a_silent_cycle_over_small_values_is_worked_out_whole() {
    let flags = MODULO.replace("int[0..2]", "bool").replace("(p + 1) % 3", "p != x").replace("(x + 1) % 3", "!x");
    for text in [MODULO, &flags.replace("= 0", "= false")] {
        let project = project(text);
        let suite = checked(&project, &Options::default());
        for test in &suite.tests {
            assert!(test.tree.iter().all(|node| !matches!(node, Node::Wait(wait) if wait.otherwise.is_some())));
            assert!(!verdicts(&project, &suite, test).contains(&Verdict::Fail));
        }
    }
    assert_eq!(replay(MODULO, "A -> U: Value(2)\nA -> U: Value(1)", &Budget::default()), Fit::Fits);
    let wrong = replay(MODULO, "A -> U: Value(2)\nA -> U: Value(3)", &Budget::default());
    assert!(matches!(wrong, Fit::Misfit { message: 2, .. }), "{wrong:?}");
}

#[test]
fn a_silent_cycle_without_end_obeys_the_budget() {
    let text = MODULO.replace("[0..2]", "").replace("% 3", "% 1000003");
    let budget = Budget::default().within_effort(20_000);
    let fit = replay(&text, "A -> U: Value(2)", &budget);
    assert!(matches!(fit, Fit::Undecided { message: 1, .. }), "{fit:?}");

    let project = project(&text);
    let sides = Sides::new(&project.model, &[]).unwrap();
    let (interface, interrupted) = (Interface::new(&project, &sides), Budget::default());
    interrupted.cancel();
    let outlook = Tester::new(&interface, 10_000, &interrupted).elapse(&StateSet::initial(&project.system), None, &[]);
    assert_eq!(outlook.err(), Some(Overload::Limit(Stop::Interrupted)));
}
