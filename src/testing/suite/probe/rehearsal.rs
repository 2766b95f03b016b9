//! A test played on a mutant. It tells the mutant apart if, on the way of the test's trace, the mutant may send what
//! the model forbids, or stay silent where the model may not.

use crate::engines::directed::{CLOSE, Chooser};
use crate::system::formula::Term;
use crate::system::lower::Run;
use crate::testing::ioco::{Interface, Outlook, PossibleState, Signal, StateSet, Tester, carries};
use crate::testing::mutation::Mutant;
use crate::testing::suite::testcase::{AgendaEvent, TestAgenda, Wishes};
use crate::testing::suite::tuning::REHEARSAL_FUEL;

pub struct Rehearsal<'a> {
    interface: &'a Interface<'a>,
    chooser: &'a Chooser,
    agenda: TestAgenda,
    /// As far as the model says what happens.
    turns: Vec<Turn>,
    /// The steps and states that it has weighed.
    pub work: usize,
}

/// A wait, and the message that ends it, in either direction.
struct Turn {
    millis: u64,
    message: Option<Signal>,
    /// The position of that in the agenda.
    event: usize,
    /// The steps of the run up to the end of the wait. One more than all stands for the rest.
    length: usize,
    /// Where the model may be before the wait, and what it may do in it.
    states: StateSet,
    outlook: Outlook,
}

impl<'a> Rehearsal<'a> {
    /// For the test that follows `run`, and then waits for `rest` milliseconds.
    pub fn new(interface: &'a Interface<'a>, chooser: &'a Chooser, run: &Run, rest: u64) -> Self {
        let agenda = TestAgenda::of(interface, run, &Wishes::default());
        let mut tester = Tester::new(interface, REHEARSAL_FUEL, &chooser.budget);
        let (mut turns, mut states) = (vec![], StateSet::at(run.initial.clone()));
        for (millis, message, event, length) in waits(&agenda, run.steps.len(), rest) {
            let outlook = tester.elapse(&states, Some(millis), agenda.own_steps_before(event));
            let Some(outlook) = outlook.ok().filter(|it| !it.undefined && !it.refuses) else { break };
            let turn = Turn { millis, message, event, length, states, outlook };
            states = turn.after(&tester, &turn.outlook);
            turns.push(turn);
            if states.is_empty() {
                break;
            }
        }
        Rehearsal { interface, chooser, agenda, turns, work: REHEARSAL_FUEL - tester.fuel }
    }

    /// How many steps of the run it takes to tell the mutant apart, if the test does that.
    pub fn tells_apart(&mut self, mutant: &Mutant) -> Option<usize> {
        let mut tester = Tester::new(self.interface, REHEARSAL_FUEL, &self.chooser.budget);
        tester.alterations = &mutant.alterations;
        let length = self.play(&mut tester, mutant);
        self.work += REHEARSAL_FUEL - tester.fuel;
        length.filter(|_| !tester.has_guessed())
    }

    fn play(&self, tester: &mut Tester, mutant: &Mutant) -> Option<usize> {
        // None while they are the model's own.
        let mut own: Option<StateSet> = None;
        for turn in &self.turns {
            own.take_if(|states| *states == turn.states);
            if own.is_none() && !may_stir(mutant, &turn.states) {
                continue;
            }
            let states = own.as_ref().unwrap_or(&turn.states);
            let outlook = tester.elapse(states, Some(turn.millis), self.agenda.own_steps_before(turn.event));
            let outlook = outlook.ok().filter(|it| !it.undefined)?;
            let is_forbidden = |output| self.forbids(tester, turn, output);
            if (outlook.allows_silence() && !turn.outlook.allows_silence()) || outlook.outputs.iter().any(is_forbidden)
            {
                return Some(turn.length);
            }
            own = Some(Some(turn.after(tester, &outlook)).filter(|states| !states.is_empty())?);
        }
        None
    }

    /// The model does not allow this output at the first time that it may come, with one set of its values.
    fn forbids(&self, tester: &Tester, turn: &Turn, (signal, state): &(Signal, PossibleState)) -> bool {
        let allowed = || turn.outlook.outputs.iter().filter(|(other, _)| other.route == signal.route);
        let is_same = |(other, after): &(Signal, PossibleState)| {
            (&other.args, after.constraint, &after.zone) == (&signal.args, state.constraint, &state.zone)
        };
        if allowed().any(is_same) {
            return false;
        }
        let Some(example) = signal.example(state.constraint, self.chooser) else { return false };
        let millis = Some(state.zone.earliest().max(0) as u64);
        tester.observe(allowed(), millis, |other| carries(other, &example.args), Term::bool(true)).is_empty()
    }
}

impl Turn {
    /// Where a system with this `outlook` may be, once the turn has gone as in the trace.
    fn after(&self, tester: &Tester, outlook: &Outlook) -> StateSet {
        match &self.message {
            Some(output) if !output.route.is_input => {
                let same = outlook.outputs.iter().filter(|(other, _)| other.route == output.route);
                tester.observe(same, Some(self.millis), |other| carries(other, &output.args), Term::bool(true))
            }
            input => {
                let mut states = outlook.after_silence();
                input.iter().for_each(|input| states.send(input));
                states
            }
        }
    }
}

/// The milliseconds, message, event and length of each turn.
fn waits(agenda: &TestAgenda, steps: usize, rest: u64) -> Vec<(u64, Option<Signal>, usize, usize)> {
    let (mut waits, mut waited, mut margin) = (vec![], 0, 0);
    for (at, (event, &position)) in agenda.events.iter().zip(&agenda.positions).enumerate() {
        match event {
            // A tree sends no input at the very moment of a deadline.
            &AgendaEvent::Time { millis, is_deadline } => {
                (waited, margin) = (millis, if is_deadline { CLOSE as u64 } else { 0 })
            }
            AgendaEvent::Signal(signal) => {
                let (millis, length) =
                    if signal.route.is_input { (waited + margin, position) } else { (waited, position + 1) };
                waits.push((millis, Some(signal.clone()), at, length));
                (waited, margin) = (0, 0);
            }
        }
    }
    waits.push((waited, None, agenda.events.len(), steps));
    if rest > 0 {
        waits.push((rest, None, agenda.events.len(), steps + 1));
    }
    waits
}

/// False if each of the mutant's own steps waits for an input that was not sent.
fn may_stir(mutant: &Mutant, states: &StateSet) -> bool {
    let is_sent =
        |first: &Signal| states.iter().flat_map(|state| &state.inbox).any(|it| it.route.name == first.route.name);
    let mut variants = mutant.alterations.iter().flat_map(|it| &it.appearance.variants);
    variants.any(|variant| variant.signals.first().is_none_or(|first| !first.route.is_input || is_sent(first)))
}
