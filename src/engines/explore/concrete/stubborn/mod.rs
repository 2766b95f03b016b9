//! Partial-order reduction by stubborn sets (Valmari): in each state, only some of the enabled rules are followed.
//!
//! The rule of an open target counts as a step with no effect. A set is stubborn if each enabled rule in it *accords*
//! with every rule outside, and each disabled one stays disabled until a rule of the set is taken. Every set has an
//! enabled step that is due, which thus stays enabled until then too.
//!
//! - A run to a deadlock, and one in which time passes, must get rid of that due step, so it takes a rule of the set.
//!   The first such can be moved to the front, which leaves a shorter run from a successor that is followed.
//! - The same goes for a run to an invariant's violation, a fault or any other target, if it takes a rule of the set.
//!   If not, it is still there after any step of the set. That cannot go on for ever: a state is expanded in full
//!   unless one of its chosen successors is still to be expanded.

mod relations;
mod sets;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::stepper::{Progress, Stepper};
use crate::budget::{Budget, Stop};
use crate::engines::explore::{Answer, Purpose, Question};
use crate::system::lower::System;
pub use sets::SetFinder;

/// For each state, in the order found, the state and rule that led to it.
type States = IndexMap<Box<[u64]>, Option<(usize, usize)>, FxBuildHasher>;

/// A breadth-first search that can be paused.
pub struct StubbornSearch {
    stepper: Stepper,
    chooser: SetFinder,
    states: States,
    expanded: usize,
    /// The steps that were enabled in the expanded states, and those that were followed.
    enabled: u64,
    followed: u64,
}

impl StubbornSearch {
    /// None if the data is not cheap to enumerate.
    pub fn new(system: &System, question: &Question) -> Option<Self> {
        Some(StubbornSearch::starting(system, Stepper::new(system, question)?))
    }

    fn starting(system: &System, stepper: Stepper) -> Self {
        let states = stepper.initial.iter().map(|(_, state)| (state[..].into(), None)).collect();
        StubbornSearch {
            chooser: SetFinder::new(system, &stepper.machine, false),
            stepper,
            states,
            expanded: 0,
            enabled: 0,
            followed: 0,
        }
    }

    /// The same search from the start, after [`Progress::Outgrown`].
    pub fn widened(self, system: &System) -> Option<Self> {
        Some(StubbornSearch::starting(system, self.stepper.widened()?))
    }

    pub fn states(&self) -> u64 {
        self.states.len() as u64
    }

    /// The states that are yet to be expanded.
    pub fn frontier(&self) -> u64 {
        (self.states.len() - self.expanded) as u64
    }

    /// The steps that were followed so far, and all that were enabled.
    pub fn steps(&self) -> (u64, u64) {
        (self.followed, self.enabled)
    }

    /// The effort since the last call.
    pub fn take_effort(&mut self) -> u64 {
        std::mem::take(&mut self.stepper.effort) + self.chooser.take_effort()
    }

    /// Expands one state. The targets that it meets are no longer `open`, and are added to `found`.
    pub fn advance(
        &mut self,
        system: &System,
        question: &Question,
        open: &mut [bool],
        found: &mut Vec<(usize, Answer)>,
        budget: &Budget,
    ) -> Result<Progress, Stop> {
        budget.check().and(budget.admit_states(self.states()))?;
        let from = self.expanded;
        let Some((state, _)) = self.states.get_index(from) else { return Ok(Progress::Complete) };
        self.stepper.expand(state);
        if !self.stepper.outgrown().is_empty() {
            return Ok(Progress::Outgrown);
        }
        for (target, rule) in self.stepper.met().filter(|&(target, _)| std::mem::take(&mut open[target])) {
            let (goal, purpose) = &question.targets[target];
            let run = (*purpose != Purpose::Census).then(|| self.stepper.run(system, goal, &self.path(from, rule)));
            found.push((target, Answer::Reached(run)));
        }
        let mut successors = self.stepper.successors().collect_vec();
        self.enabled += successors.len() as u64;
        let enabled = successors.iter().map(|&(rule, _)| rule).collect_vec();
        if let Some(set) = self.chooser.choose(&self.stepper, state, &enabled, open) {
            let is_unexpanded = |next: &[u64]| self.states.get_index_of(next).is_none_or(|at| at > from);
            if successors.iter().any(|(rule, next)| set.contains(rule) && is_unexpanded(next)) {
                successors.retain(|(rule, _)| set.contains(rule));
            }
        }
        self.followed += successors.len() as u64;
        for (rule, next) in successors {
            if !self.states.contains_key(next) {
                self.states.insert(next.into(), Some((from, rule)));
            }
        }
        self.expanded += 1;
        Ok(if found.is_empty() { Progress::GoesOn } else { Progress::Met })
    }

    /// The states from an initial one to `last`, each with the rule that is taken there.
    fn path(&self, last: usize, rule: usize) -> Vec<(&[u64], usize)> {
        let back = std::iter::successors(Some((last, rule)), |&(state, _)| self.states[state]);
        let mut path = back
            .map(|(state, rule)| (&self.states.get_index(state).expect("a stored state").0[..], rule))
            .collect_vec();
        path.reverse();
        path
    }
}
