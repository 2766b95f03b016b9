//! Input-output conformance (ioco, after Tretmans): what a correct system may do next, given what was sent and seen.
//!
//! A [`StateSet`] holds every state that the system may be in. [`Tester::offers`] tells which inputs it would take,
//! and [`Tester::elapse`] which outputs it may give within some time, and whether it may be quiescent. After
//! [`StateSet::send`], [`Tester::observe`] or [`Outlook::after_silence`] there is a new set; if that is empty, the
//! system has failed. None of this needs a planned run. Wherever something cannot be decided, more is allowed, never less.

mod closure;
mod data_type;
mod interface;
mod log;
mod logged;
mod oracle;
mod sides;
mod states;
mod timers;
mod trail;
mod tuning;
mod zone;

use std::cell::{Cell, OnceCell};

use fixedbitset::FixedBitSet;

pub use data_type::{DataType, Variable, data_type};
pub use interface::{Alteration, Appearance, Initiator, Interface, Route, Signal, Variant};
pub use log::{Fit, LogOptions, monitor_log, replay_log};
pub use logged::{LogReader, Logged, read_log};
pub use oracle::{Expectation, Objection, Oracle, fit};
pub use sides::{Observer, Sides, UnknownAgent};
pub use states::{KNOWN, PossibleState, StateSet, carries, unknowns_of};
pub use timers::{ObservedTimer, Tolerance, overwrites};
pub use trail::Trail;

use crate::budget::{Budget, Stop};
use crate::engines::solver::{Solver, known};
use crate::system::formula::Term;
use crate::system::lower::TransitionId;
use closure::Closure;
use tuning::{BASE_EFFORT, EFFORT_PER_FUEL, QUERY_EFFORT};

/// Longer waits count as this, so that sums of times cannot overflow.
const LONGEST_WAIT: u64 = 1 << 56;

pub struct Tester<'a> {
    pub interface: &'a Interface<'a>,
    /// How many more steps and states it may weigh.
    pub fuel: usize,
    /// The cells that a step has read while they had their value in `initial`.
    pub read: FixedBitSet,
    pub tolerance: Tolerance,
    /// The observer's agents take no private steps on the way to an input but those that it has decided on.
    pub is_deliberate: bool,
    pub keeps_trails: bool,
    /// Offers, and outputs that can be put off, may be left out unless they have this name.
    pub focus: Option<String>,
    /// With these it follows a mutant of the model.
    pub alterations: &'a [Alteration],
    initial: Vec<Term>,
    solver: Solver,
    max_effort: u64,
    /// The limit that ended a query.
    stop: OnceCell<Stop>,
    has_guessed: Cell<bool>,
}

/// The silent steps that the observer's own agents take before each input that it has sent, and after the last.
/// An observer that has decided on none gives an empty list.
pub type OwnSteps<'a> = &'a [Vec<OwnStep>];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwnStep {
    pub transition: TransitionId,
    /// With none, whichever lead to the input.
    pub params: Option<Vec<Term>>,
}

/// An input that would be taken.
#[derive(Clone)]
pub struct Offer {
    pub signal: Signal,
    pub condition: Term,
    /// The steps that come before it.
    pub after: Trail,
}

/// All that may happen before the observer sees or sends anything more.
#[derive(Clone, Default)]
pub struct Outlook {
    /// Each with the state after it.
    pub outputs: Vec<(Signal, PossibleState)>,
    pub offers: Vec<Offer>,
    /// Anything may happen: the model may fault, or the observer cannot follow it.
    pub undefined: bool,
    /// An input that was sent may never be taken.
    pub refuses: bool,
    /// For so many milliseconds after the wait, a real system may still be taking steps that are due.
    pub busy: u64,
    may_be_silent: bool,
    /// Where the system may be after a silent wait.
    quiescent: Vec<PossibleState>,
    /// Where it may be once it has taken every input, if the observer is about to send.
    caught_up: Vec<PossibleState>,
}

/// Why the tester cannot tell what may happen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Overload {
    Fuel,
    Limit(Stop),
}

/// What the observer is about to do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Intent {
    /// Send an input: that with this `Signal::origin`, or any.
    Send(Option<u64>),
    /// Wait so many milliseconds, the last included,
    Through(i64),
    /// or not.
    Until(i64),
    /// Wait for as long as it takes.
    Untimed,
}

impl<'a> Tester<'a> {
    pub fn new(interface: &'a Interface<'a>, fuel: usize, budget: &Budget) -> Self {
        let effort = BASE_EFFORT + EFFORT_PER_FUEL * fuel as u64;
        Tester {
            interface,
            fuel,
            read: FixedBitSet::with_capacity(interface.project.system.cells.len()),
            tolerance: Tolerance::default(),
            is_deliberate: false,
            keeps_trails: false,
            focus: None,
            alterations: &[],
            initial: vec![],
            solver: Solver::new(budget).with_query_effort(QUERY_EFFORT),
            max_effort: effort.min(budget.effort_left().unwrap_or(u64::MAX)),
            stop: OnceCell::new(),
            has_guessed: Cell::new(false),
        }
    }

    /// A tester that notes in `read` which of these initial values matter.
    pub fn watching(self, initial: &[Term]) -> Self {
        Tester { initial: initial.to_vec(), ..self }
    }

    /// What may happen if the observer sends at once. With an `origin`, other inputs than that may be left out.
    pub fn offers(&mut self, states: &StateSet, origin: Option<u64>, own: OwnSteps) -> Result<Outlook, Overload> {
        Closure::of(self, states.iter().cloned().collect(), Intent::Send(origin), own)
    }

    /// What may happen while the observer waits for so many milliseconds, the last included, or for ever.
    pub fn elapse(&mut self, states: &StateSet, millis: Option<u64>, own: OwnSteps) -> Result<Outlook, Overload> {
        let intent = millis.map_or(Intent::Untimed, |millis| Intent::Through(millis.min(LONGEST_WAIT) as i64));
        Closure::of(self, states.iter().cloned().collect(), intent, own)
    }

    /// What may happen before so many milliseconds have passed.
    pub fn elapse_until(&mut self, states: &StateSet, millis: u64, own: OwnSteps) -> Result<Outlook, Overload> {
        Closure::of(self, states.iter().cloned().collect(), Intent::Until(millis.min(LONGEST_WAIT) as i64), own)
    }

    /// The states after one of `outputs` is seen, after so many milliseconds or at any time. `fits` gives the condition
    /// that a signal is what was seen, and `assumed` is what the observer has checked of that besides; the states do
    /// not keep the latter.
    pub fn observe<'o>(
        &self,
        outputs: impl IntoIterator<Item = &'o (Signal, PossibleState)>,
        millis: Option<u64>,
        fits: impl Fn(&Signal) -> Term,
        assumed: Term,
    ) -> StateSet {
        let after = outputs.into_iter().filter_map(|(signal, state)| {
            let fits = fits(signal);
            let state = self.possible(state.constraint & fits & assumed).then(|| state.clone().given(fits))?;
            state.seen(millis, self.tolerance)
        });
        after.collect()
    }

    /// False only if no values satisfy `condition`.
    pub fn possible(&self, condition: Term) -> bool {
        if condition.is_true() || condition.is_false() {
            return condition.is_true();
        }
        let answer =
            if self.solver.effort() > self.max_effort { Err(Stop::Effort) } else { self.solver.satisfiable(condition) };
        match known(answer) {
            Ok(Some(is_possible)) => return is_possible,
            Ok(None) => {}
            Err(stop) => drop(self.stop.set(stop)),
        }
        self.has_guessed.set(true);
        true
    }

    /// Something was taken to be possible because the solver could not tell.
    pub fn has_guessed(&self) -> bool {
        self.has_guessed.get()
    }

    fn spend(&mut self, fuel: usize) -> Result<(), Overload> {
        if let Some(stop) = self.stop.get() {
            return Err(Overload::Limit(stop.clone()));
        }
        self.solver.budget().check().map_err(Overload::Limit)?;
        let left = self.fuel.checked_sub(fuel);
        self.fuel = left.unwrap_or(0);
        left.map(drop).ok_or(Overload::Fuel)
    }
}

impl Outlook {
    /// The system may stay silent, even though the observer's own agents take no steps but those it has decided on.
    pub fn allows_silence(&self) -> bool {
        self.undefined || self.may_be_silent
    }

    /// The states that a further input can meet, if it cannot overtake those that were sent. None unless the system is
    /// sure to take all of those without a word.
    pub fn after_inputs(&self) -> Option<StateSet> {
        let is_plain = self.outputs.is_empty() && !self.undefined && !self.refuses && !self.caught_up.is_empty();
        is_plain.then(|| self.caught_up.iter().cloned().collect())
    }

    /// The states once the wait has ended with no output.
    pub fn after_silence(&self) -> StateSet {
        self.quiescent.iter().cloned().collect()
    }
}
