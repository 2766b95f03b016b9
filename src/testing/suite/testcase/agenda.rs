//! A run as the tester sees it: its messages and waits, and the silent steps of the tester's own agents.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::engines::trace::settle;
use crate::system::cursor::Cursor;
use crate::system::formula::{Term, Valuation, plainest};
use crate::system::lower::{Run, Timing};
use crate::testing::ioco::{Initiator, Interface, OwnStep, OwnSteps, Signal};

/// By the position of a step and the origin of one of its outputs: what the test's aim asks of that message.
/// `Name::Param(n)` stands for its leaf `n`.
pub type Wishes = FxHashMap<(usize, u64), Term>;

#[derive(Clone)]
pub struct TestAgenda {
    pub events: Vec<AgendaEvent>,
    /// By the position of the event.
    pub(super) wishes: FxHashMap<usize, Term>,
    /// Before each input, and after the last.
    pub own_steps: Vec<Vec<OwnStep>>,
    /// The number of inputs before each event, and in all.
    sent: Vec<usize>,
    /// For each event, the position of the run's step that it begins in.
    pub positions: Vec<usize>,
}

#[derive(Clone)]
pub enum AgendaEvent {
    Signal(Signal),
    /// So many milliseconds pass, and no fewer than one. They may end at a deadline.
    Time {
        millis: u64,
        is_deadline: bool,
    },
}

impl AgendaEvent {
    pub fn signal(&self) -> Option<&Signal> {
        match self {
            AgendaEvent::Signal(signal) => Some(signal),
            AgendaEvent::Time { .. } => None,
        }
    }
}

impl Default for TestAgenda {
    fn default() -> Self {
        TestAgenda {
            events: vec![],
            wishes: FxHashMap::default(),
            own_steps: vec![vec![]],
            sent: vec![0],
            positions: vec![],
        }
    }
}

impl TestAgenda {
    pub fn of(interface: &Interface, run: &Run, wishes: &Wishes) -> TestAgenda {
        let (mut agenda, system) = (TestAgenda::default(), &interface.project.system);
        let mut cursor = Cursor::new(system, &run.initial);
        let dropped = dropped_steps(interface, run);
        for (position, step) in run.steps.iter().enumerate() {
            let appearance = interface.appearance(step.transition);
            let before = Valuation { cells: &cursor.state, params: &step.params };
            let is_dropped = dropped.contains(&position);
            if let Initiator::Clock(time) = appearance.initiator {
                let is_deadline = matches!(system.transitions[step.transition].timing, Timing::Deadline(_));
                agenda.wait(value(before, time).as_int().unwrap_or(0) as u64, is_deadline);
            } else if is_dropped || matches!(appearance.initiator, Initiator::Private | Initiator::Start) {
                agenda.intend([OwnStep { transition: step.transition, params: Some(step.params.clone()) }]);
            }
            let taken = appearance.variants.iter().filter(|it| !is_dropped && value(before, it.condition).is_true());
            for signal in taken.flat_map(|variant| &variant.signals) {
                if let Some(&wish) = wishes.get(&(position, signal.origin)) {
                    agenda.wishes.insert(agenda.events.len(), wish);
                }
                agenda.add(valued(before, signal));
            }
            agenda.positions.resize(agenda.events.len(), position);
            cursor.push(step.clone());
        }
        agenda
    }

    pub fn own_steps_before(&self, event: usize) -> OwnSteps<'_> {
        &self.own_steps[..=self.sent[event]]
    }

    pub fn intend(&mut self, steps: impl IntoIterator<Item = OwnStep>) {
        self.own_steps.last_mut().expect("it begins with a list").extend(steps);
    }

    pub fn add(&mut self, signal: Signal) {
        if signal.route.is_input {
            self.own_steps.push(vec![]);
        }
        self.push(AgendaEvent::Signal(signal));
    }

    pub fn wait(&mut self, more: u64, ends_at_deadline: bool) {
        match self.events.last_mut() {
            _ if more == 0 => {}
            Some(AgendaEvent::Time { millis, is_deadline }) => {
                (*millis, *is_deadline) = (*millis + more, ends_at_deadline)
            }
            _ => self.push(AgendaEvent::Time { millis: more, is_deadline: ends_at_deadline }),
        }
    }

    fn push(&mut self, event: AgendaEvent) {
        self.events.push(event);
        self.sent.push(self.own_steps.len() - 1);
    }
}

fn value(before: Valuation, term: Term) -> Term {
    settle(before.value(term)).unwrap_or_else(|| plainest(term))
}

fn valued(before: Valuation, signal: &Signal) -> Signal {
    let args = signal.args.iter().map(|arg| arg.iter().map(|&leaf| value(before, leaf)).collect()).collect();
    Signal { args, ..signal.clone() }
}

/// The positions of the steps whose inputs the run loses, so that the tester must not send them.
fn dropped_steps(interface: &Interface, run: &Run) -> FxHashSet<usize> {
    let mut cursor = Cursor::new(&interface.project.system, &run.initial);
    let (mut on_the_way, mut arrived, mut lost) = (vec![], FxHashSet::default(), FxHashSet::default());
    for (position, step) in run.steps.iter().enumerate() {
        let appearance = interface.appearance(step.transition);
        let before = Valuation { cells: &cursor.state, params: &step.params };
        for (_, signal, is_lost) in appearance.removed.iter().filter(|(when, ..)| value(before, *when).is_true()) {
            let signal = valued(before, signal);
            let is_it = |(_, sent): &(usize, Signal)| sent.route == signal.route && sent.args == signal.args;
            if let Some(at) = on_the_way.iter().position(is_it) {
                let fate = if *is_lost { &mut lost } else { &mut arrived };
                fate.insert(on_the_way.remove(at).0);
            }
        }
        if !appearance.droppable.is_empty() {
            let taken = appearance.variants.iter().filter(|it| value(before, it.condition).is_true());
            on_the_way.extend(taken.flat_map(|it| &it.signals).map(|signal| (position, valued(before, signal))));
        }
        cursor.push(step.clone());
    }
    &lost - &arrived
}
