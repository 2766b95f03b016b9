//! Playing a suite. Each tree says what to send and when the aim is met; the model, which knows the real times, says
//! what fails. Where it cannot follow, the tree does.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::session::{Bench, Halt, Session};
use super::stimuli::{Stimuli, TesterMove, settle};
use super::{Adapter, ClockKind, RunResults, Settings, TestResult, TestVerdict, Violation, WireMessage};
use crate::budget::Budget;
use crate::system::lower::TransitionId;
use crate::testing::coverage::Item;
use crate::testing::ioco::{Initiator, Interface, OwnStep, Signal, StateSet, fit};
use crate::testing::suite::{self, AgendaEvent, Bindings, Node, Suite, Test, TestAgenda, Wait};

/// Plays each test, and tells `progress` of its result. `items` are those to report as run or not.
pub fn play_suite(
    interface: &Interface,
    suite: &Suite,
    items: &[Item],
    adapter: &mut Adapter,
    settings: Settings,
    budget: &Budget,
    mut progress: impl FnMut(&TestResult),
) -> RunResults {
    let project = interface.project;
    let mut bench = Bench::new(interface, items, adapter, settings, budget);
    let all = || project.system.transitions.ids();
    let inputs: Vec<&Signal> = all().flat_map(|id| interface.appearance(id).inputs()).collect();
    let has_choices = all().any(|id: TransitionId| interface.appearance(id).initiator == Initiator::Private);
    let (mut results, mut fatal, mut stimuli) = (vec![], None::<super::AdapterError>, None);
    for (test, agenda) in suite.tests.iter().zip(suite::agendas(interface, suite, budget)) {
        // A scenario's test starts from its own start points. Without a trace, the tester's own choices are unknown.
        let is_judged = suite.criteria != ["scenarios"] && (agenda.is_some() || !has_choices);
        let states = is_judged.then(|| StateSet::set_up(project, &test.setup)).flatten();
        let begun = fatal.clone().map_or_else(|| bench.begin(&test.name, &test.setup, states), Err);
        let (result, error) = match begun {
            Ok(mut session) => {
                let TestAgenda { events, own_steps, .. } = agenda.unwrap_or_default();
                let own_steps = own_steps.into_iter();
                let mut player = Player { suite, inputs: &inputs, own_steps, captured: Bindings::default(), sent: 0 };
                let ending = match player.play(&mut session, test) {
                    Ok(()) => session.linger(),
                    // The aim is lost, but the rest of the trace may still show a fault.
                    Err(astray @ Halt::Inconclusive(_)) => {
                        let stimuli = stimuli.get_or_insert_with(|| Stimuli::new(interface, budget, suite.seed));
                        let rest = stimuli.repeat(&mut session, &moves_after(&events, player.sent), &mut vec![]);
                        rest.and_then(|()| settle(&mut session)).and_then(|()| session.linger()).and(Err(astray))
                    }
                    ending => ending,
                };
                session.end(&test.name, &test.setup, ending)
            }
            Err(error) => (TestResult::unplayed(&test.name, error.verdict(), error.to_string()), error.if_fatal()),
        };
        fatal = error;
        progress(&result);
        results.push(result);
    }
    let passed = suite.tests.iter().zip(&results).filter(|(_, result)| result.verdict == TestVerdict::Pass);
    let met: FxHashSet<&String> = passed.flat_map(|(test, _)| &test.covers).collect();
    let coverage = bench.coverage(&suite.coverage.covered, |item| met.contains(item));
    RunResults::new(results, coverage, bench.steps)
}

/// The inputs and waits among `events`, once so many inputs are `sent`.
fn moves_after(events: &[AgendaEvent], sent: usize) -> Vec<TesterMove> {
    let is_input = |event: &AgendaEvent| event.signal().is_some_and(|signal| signal.route.is_input);
    let first = sent.checked_sub(1).map_or(Some(0), |last| Some(events.iter().positions(is_input).nth(last)? + 1));
    let as_move = |event: &AgendaEvent| match event {
        AgendaEvent::Signal(signal) => is_input(event).then(|| TesterMove::Send(signal.clone())),
        AgendaEvent::Time { millis, .. } => Some(TesterMove::Wait(*millis)),
    };
    events[first.unwrap_or(events.len())..].iter().filter_map(as_move).collect()
}

struct Player<'p> {
    suite: &'p Suite,
    /// Every input of the model.
    inputs: &'p [&'p Signal],
    own_steps: std::vec::IntoIter<Vec<OwnStep>>,
    captured: Bindings,
    sent: usize,
}

impl Player<'_> {
    fn play(&mut self, session: &mut Session, test: &Test) -> Result<(), Halt> {
        let mut at = 0;
        self.intend(session);
        loop {
            at = match &test.tree[at] {
                Node::Pass => return Ok(()),
                Node::Inconclusive(reason) => return Err(Halt::Inconclusive(reason.clone())),
                Node::Wait(wait) => self.wait(session, wait)?,
                Node::Send(stimulus) => {
                    let args = stimulus.args.iter().map(|arg| self.captured.json(arg)).collect::<Option<_>>();
                    let args = args.ok_or_else(|| Halt::Inconclusive("a stimulus cannot be computed".into()))?;
                    let name = self.suite.messages[stimulus.message].name.clone();
                    let message = WireMessage { from: stimulus.from.clone(), to: stimulus.to.clone(), name, args };
                    let logged = message.logged();
                    let fitting = |&input: &&Signal| Some(Signal { args: fit(&logged, input)?.1, ..input.clone() });
                    session.send(message, self.inputs.iter().find_map(fitting))?;
                    self.sent += 1;
                    // A simulator takes the input now, so the next one need not be taken to overtake it.
                    if session.clock == ClockKind::Virtual && matches!(test.tree[stimulus.next], Node::Send(_)) {
                        session.listen(0)?;
                    }
                    self.intend(session);
                    stimulus.next
                }
            };
        }
    }

    fn intend(&mut self, session: &mut Session) {
        if let Some((steps, oracle)) = self.own_steps.next().zip(session.oracle.as_mut()) {
            oracle.intend(steps);
        }
    }

    /// The node that comes next.
    fn wait(&mut self, session: &mut Session, wait: &Wait) -> Result<usize, Halt> {
        let (start, tolerance) = (session.time, session.tolerance);
        let patience = match session.clock {
            _ if wait.exact => 0,
            // A simulator may send at any time what the model does not oblige it to.
            ClockKind::Virtual if wait.aim.is_some() && wait.silence.is_some() => super::REAL_TOLERANCE.response,
            _ if wait.answers.is_empty() => tolerance.lateness.min(tolerance.response),
            _ => tolerance.response + tolerance.lateness,
        };
        let mut got = None;
        if session.listen(wait.millis + patience)? {
            let message = session.unread.pop_front().expect("one is unread");
            if let Some(answer) = self.captured.answer(self.suite, wait, &message.logged()) {
                return Ok(answer.next);
            }
            // A message at the end of an exact wait belongs to the next.
            let is_in_time = session.oracle.is_some() || session.time + tolerance.earliness >= start + wait.millis;
            if let Some(next) = wait.silence.filter(|_| wait.exact && is_in_time) {
                session.unread.push_front(message);
                return Ok(next);
            }
            got = Some(message);
        }
        if let Some(next) = if got.is_some() { wait.otherwise } else { wait.silence } {
            return Ok(next);
        }
        if session.oracle.is_some() || session.is_unspecified {
            return Err(Halt::Inconclusive("the model allows this, but the test does not foresee it".into()));
        }
        let allowed =
            wait.answers.iter().map(|it| format!("{} -> {}: {}", it.from, it.to, self.suite.messages[it.message].name));
        Err(Halt::Failed(Violation { got, allowed: allowed.collect(), requirements: vec![] }.into()))
    }
}
