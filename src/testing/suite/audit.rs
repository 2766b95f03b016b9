//! A stored tree against a model that may have changed: does it fail something that the model allows?

use itertools::Itertools;

use super::testcase::TestAgenda;
use super::tuning::{AUDITED_NODES, MOST_FUEL};
use super::{Bindings, Node, Suite, Test};
use crate::engines::directed::Chooser;
use crate::system::formula::Term;
use crate::system::lower::leaves;
use crate::testing::ioco::{Interface, Logged, Signal, StateSet, Tester, carries, fit};

/// A correct behaviour that the test fails, in words. It tries each way for an output to come about with one set
/// of values, so what it finds is certain, and it may miss some.
pub fn failed_behaviour(
    interface: &Interface,
    suite: &Suite,
    test: &Test,
    initial: &[Term],
    agenda: &TestAgenda,
    chooser: &Chooser,
) -> Option<String> {
    let mut tester = Tester::new(interface, MOST_FUEL, &chooser.budget);
    let mut pending = vec![(0, StateSet::at(initial.to_vec()), Bindings::default(), 0)];
    for _ in 0..AUDITED_NODES {
        let (at, mut states, captured, sent) = pending.pop()?;
        let own = &agenda.own_steps[..agenda.own_steps.len().min(sent + 1)];
        match &test.tree[at] {
            Node::Pass | Node::Inconclusive(_) => {}
            Node::Send(stimulus) => {
                let args = Some(stimulus.args.iter().map(|arg| captured.json(arg)).collect());
                let (from, to, name) =
                    (stimulus.from.clone(), stimulus.to.clone(), suite.messages[stimulus.message].name.clone());
                tester.focus = Some(name.clone());
                let offers = tester.offers(&states, None, own).ok()?.offers;
                tester.focus = None;
                let message = Logged { from, to, name, args, time: None };
                let Some((offer, (_, args))) = offers.iter().find_map(|it| Some((it, fit(&message, &it.signal)?)))
                else {
                    continue;
                };
                states.send(&Signal { args, ..offer.signal.clone() });
                pending.push((stimulus.next, states, captured, sent + 1));
            }
            Node::Wait(wait) => {
                let outlook = match wait.exact {
                    true => tester.elapse_until(&states, wait.millis, own),
                    false => tester.elapse(&states, Some(wait.millis), own),
                };
                let outlook = outlook.ok().filter(|it| !it.undefined)?;
                match wait.silence {
                    _ if !outlook.allows_silence() => {}
                    Some(next) => pending.push((next, outlook.after_silence(), captured.clone(), sent)),
                    None => return Some(format!("node {at} fails a system that stays silent, which the model allows")),
                }
                let examples =
                    outlook.outputs.iter().filter_map(|(signal, state)| signal.example(state.constraint, chooser));
                for signal in examples.map(|it| Signal { origin: 0, ..it }).unique() {
                    let (route, mut captured) = (&signal.route, captured.clone());
                    let args = route
                        .types
                        .iter()
                        .zip(&signal.args)
                        .map(|(ty, arg)| Some(ty.to_json(&leaves::decode(ty, arg))));
                    let (from, to, name) = (route.from.clone(), route.to.clone(), route.name.clone());
                    let message = Logged { from, to, name, args: Some(args.collect()), time: None };
                    let Some(next) = captured.answer(suite, wait, &message).map(|it| it.next).or(wait.otherwise) else {
                        return Some(format!(
                            "node {at} fails a system that answers {message}, which the model allows"
                        ));
                    };
                    let same = outlook.outputs.iter().filter(|(other, _)| other.route == signal.route);
                    pending.push((
                        next,
                        tester.observe(same, None, |it| carries(it, &signal.args), Term::bool(true)),
                        captured,
                        sent,
                    ));
                }
            }
        }
    }
    None
}
