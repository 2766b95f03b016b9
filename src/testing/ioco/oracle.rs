//! Judges messages and silences as they come, against all that the model may do.

use itertools::Itertools;

use super::tuning::EVENT_FUEL;
use super::{Interface, Logged, Offer, Outlook, Overload, OwnStep, PossibleState, Signal, StateSet, Tester, Tolerance};
use crate::budget::Budget;
use crate::engines::trace::duration;
use crate::front::model::Type;
use crate::system::formula::Term;
use crate::system::lower::{TransitionId, leaves};

/// The most messages that are named as what the model allows instead.
const MAX_NAMED: usize = 8;

#[derive(Clone)]
pub struct Oracle<'a> {
    pub interface: &'a Interface<'a>,
    budget: &'a Budget,
    pub tolerance: Tolerance,
    pub states: StateSet,
    /// As [`super::OwnSteps`].
    own_steps: Vec<Vec<OwnStep>>,
    /// As in a [`Tester`].
    pub is_deliberate: bool,
    pub keeps_trails: bool,
    /// Something was taken to be possible because the solver could not tell.
    pub has_guessed: bool,
    /// At some point anything was allowed, so nothing after it can be held against the system.
    is_undefined: bool,
    /// What may happen at once, if that is worked out.
    at_once: Option<Outlook>,
}

/// Why an event is not accepted.
#[derive(Clone, Debug)]
pub enum Objection {
    Forbidden(Expectation),
    /// The model does not say what happens here: it may fault, or may not take an input that was sent.
    Unspecified(Expectation),
    Overload(Overload),
}

/// What the model allows in the place of an event.
#[derive(Clone, Debug, Default)]
pub struct Expectation {
    pub allowed: Vec<String>,
    /// Those of the protocols that lead from the last input to that.
    pub requirements: Vec<String>,
}

impl From<Overload> for Objection {
    fn from(overload: Overload) -> Self {
        Objection::Overload(overload)
    }
}

impl<'a> Oracle<'a> {
    pub fn new(interface: &'a Interface<'a>, states: StateSet, tolerance: Tolerance, budget: &'a Budget) -> Self {
        Oracle {
            interface,
            budget,
            tolerance,
            states: states.prompted(tolerance),
            own_steps: vec![vec![]],
            is_deliberate: false,
            keeps_trails: false,
            has_guessed: false,
            is_undefined: false,
            at_once: None,
        }
    }

    fn tester(&self) -> Tester<'a> {
        let mut tester = Tester::new(self.interface, EVENT_FUEL, self.budget);
        (tester.tolerance, tester.is_deliberate, tester.keeps_trails) =
            (self.tolerance, self.is_deliberate, self.keeps_trails);
        tester
    }

    /// What may happen without any more time passing.
    pub fn at_once(&mut self) -> Result<&Outlook, Overload> {
        let outlook = self.look(&mut self.tester(), Some(0))?;
        Ok(self.at_once.insert(outlook))
    }

    fn look(&mut self, tester: &mut Tester, millis: Option<u64>) -> Result<Outlook, Overload> {
        match self.at_once.take().filter(|_| millis == Some(0)) {
            Some(outlook) => Ok(outlook),
            None => tester.elapse(&self.states, millis, &self.own_steps),
        }
    }

    /// The inputs that some state would take now; with an `origin`, perhaps only that one.
    pub fn offers(&self, origin: Option<u64>) -> Result<Vec<Offer>, Overload> {
        Ok(self.tester().offers(&self.states.without_trails(), origin, &self.own_steps)?.offers)
    }

    /// The silent steps that the observer's agents take before its next input.
    pub fn intend(&mut self, steps: Vec<OwnStep>) {
        *self.own_steps.last_mut().expect("there is a list for after the last input") = steps;
        self.at_once = None;
    }

    pub fn send(&mut self, input: &Signal) {
        self.states.send(input);
        self.states = std::mem::take(&mut self.states).prompted(self.tolerance);
        self.own_steps.push(vec![]);
        let needed = 1 + self.states.iter().map(|state| state.inbox.len()).max().unwrap_or(0);
        self.own_steps.drain(..self.own_steps.len().saturating_sub(needed));
        self.at_once = None;
    }

    /// Nothing came for so many milliseconds, the last included.
    pub fn silence(&mut self, millis: u64) -> Result<(), Objection> {
        let outlook = self.look(&mut self.tester(), Some(millis))?;
        self.is_undefined |= outlook.undefined;
        if !outlook.may_be_silent {
            return Err(self.objection(&outlook));
        }
        self.states = outlook.after_silence();
        Ok(())
    }

    /// A message came after so many milliseconds, or at some time. Gives one step's signal that explains it.
    pub fn output(&mut self, millis: Option<u64>, message: &Logged) -> Result<Signal, Objection> {
        let mut tester = self.tester();
        tester.focus = Some(message.name.clone());
        let outlook = self.look(&mut tester, millis)?;
        self.is_undefined |= outlook.undefined;
        let (mut states, mut explanation) = (vec![], None);
        for (signal, state) in &outlook.outputs {
            let Some((fits, args)) = fit(message, signal) else { continue };
            let Some(state) = state.clone().seen(millis, self.tolerance) else { continue };
            if tester.possible(state.constraint & fits) {
                states.push(state.given(fits));
                explanation.get_or_insert_with(|| Signal { args, ..signal.clone() });
            }
        }
        self.has_guessed |= tester.has_guessed();
        let Some(explanation) = explanation else {
            let outlook = self.look(&mut self.tester(), millis)?;
            return Err(self.objection(&outlook));
        };
        self.states = states.into_iter().collect();
        Ok(explanation)
    }

    fn objection(&self, outlook: &Outlook) -> Objection {
        let show = |(signal, state): &(Signal, PossibleState)| match state.zone.earliest() {
            ..=0 => shown(signal, state),
            millis => format!("{} after {}", shown(signal, state), duration(millis as u64)),
        };
        let allowed = outlook.outputs.iter().map(show).unique().take(MAX_NAMED).collect();
        let silent = outlook.quiescent.iter().filter(|_| outlook.outputs.is_empty());
        let states = outlook.outputs.iter().map(|(_, state)| state).chain(silent);
        let takes_input = |id: TransitionId| self.interface.appearance(id).inputs().next().is_some();
        let steps = states.flat_map(|state| state.trail.steps().take_while_inclusive(|&(id, _)| !takes_input(id)));
        let requirements = steps.flat_map(|(id, before)| self.interface.requirements(id, before)).unique().cloned();
        let expectation = Expectation { allowed, requirements: requirements.collect() };
        if self.is_undefined || outlook.refuses {
            Objection::Unspecified(expectation)
        } else {
            Objection::Forbidden(expectation)
        }
    }

    /// For each running timer, the milliseconds until its deadline: the least and the most.
    pub fn deadlines(&self) -> Vec<(u64, u64)> {
        self.states.deadlines(self.interface)
    }
}

/// The condition that `signal` is `message`, and its arguments if so. None if it cannot be.
pub fn fit(message: &Logged, signal: &Signal) -> Option<(Term, Vec<Vec<Term>>)> {
    let route = &signal.route;
    if (&route.name, &route.from, &route.to) != (&message.name, &message.from, &message.to) {
        return None;
    }
    let Some(given) = &message.args else { return Some((Term::bool(true), signal.args.clone())) };
    if given.len() != route.types.len() {
        return None;
    }
    let value = |((ty, own), json): ((&Type, &Vec<Term>), &Option<serde_json::Value>)| match json {
        Some(json) => Some(leaves::encode(ty, &ty.from_json(json)?)),
        None => Some(own.clone()),
    };
    let args: Vec<Vec<Term>> = route.types.iter().zip(&signal.args).zip(given).map(value).collect::<Option<_>>()?;
    Some((super::carries(signal, &args), args))
}

/// With `_` for a value that is not yet determined.
fn shown(signal: &Signal, state: &PossibleState) -> String {
    let settled = PossibleState { pending: vec![(signal.clone(), vec![])], ..state.clone() }.given(Term::bool(true));
    let (signal, _) = &settled.pending[0];
    let value = |(ty, own): (&Type, &Vec<Term>)| {
        if own.iter().all(|it| it.is_ground()) { ty.show(&leaves::decode(ty, own)) } else { "_".into() }
    };
    let (route, args) = (&signal.route, signal.route.types.iter().zip(&signal.args).map(value).join(", "));
    format!("{} -> {}: {}({args})", route.from, route.to, route.name)
}
