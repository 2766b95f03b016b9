//! A graph that follows only a stubborn set of the steps in each state (see `stubborn`).
//!
//! - Due steps lead from every state to one in which all steps are followed. So from each state the same targets can be
//!   reached as in the whole graph, and each bottom component of that holds one of this with the same steps (Valmari).
//!   The same goes for the graphs without `may` steps.
//! - If some targets are watched, every loop passes such a state, a set with a step that changes a watched target has
//!   all those, and a set has all steps that its due step's token could take instead. A fair run then takes a step of each set, which
//!   can be moved to the front. So the graph has a run with the same steps, on which the watched targets change in the
//!   same order (Peled).

use std::cell::RefCell;
use std::ops::Range;

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::edges::{EdgeLists, EdgeTable};
use super::{Edge, Packed, StateGraph, StateId, census, too_many_values};
use crate::budget::{Budget, Obstacle, Stop};
use crate::engines::explore::concrete::machine::Effect;
use crate::engines::explore::concrete::stepper::Stepper;
use crate::engines::explore::concrete::stubborn::SetFinder;
use crate::system::lower::{System, Target};

/// Unless sets leave out two steps in three, their states cost too much: the search then gets only this part of its
/// effort, once it has seen enough of them to tell.
const TRIAL_SHARE: u64 = 16;
const TRIAL_STATES: usize = 300;

/// What a graph of stubborn sets leaves out.
pub struct Omitted {
    /// The steps that are enabled and not followed, as edges that lead nowhere else.
    pub edges: EdgeLists,
    pub sets: RefCell<SetFinder>,
}

struct Builder {
    stepper: Stepper,
    sets: SetFinder,
    watched: Range<usize>,
    states: IndexSet<Box<[u64]>, FxBuildHasher>,
    table: EdgeTable,
    omitted: EdgeLists,
}

impl StateGraph {
    /// Like [`StateGraph::new`]. It is cut once it has taken `effort`.
    pub fn stubborn(
        system: &System,
        targets: Vec<Target>,
        watched: Range<usize>,
        effort: u64,
        budget: &Budget,
    ) -> Result<StateGraph, Stop> {
        let question = census(targets);
        let mut stepper = Stepper::new(system, &question).ok_or_else(too_many_values)?;
        loop {
            let mut builder = Builder::new(system, stepper, question.targets.len(), watched.clone());
            let cut = builder.expand_all(effort, budget).err();
            budget.check()?;
            if builder.stepper.outgrown().is_empty() {
                return Ok(builder.finish(cut));
            }
            stepper = builder.stepper.widened().ok_or(Stop::Obstacle(Obstacle::WideInteger))?;
        }
    }
}

impl Builder {
    fn new(system: &System, stepper: Stepper, targets: usize, watched: Range<usize>) -> Builder {
        let mut sets = SetFinder::new(system, &stepper.machine, true);
        if !watched.is_empty() {
            let rules = stepper.machine.rules.iter();
            let rules = rules.filter(|rule| matches!(rule.effect, Effect::Meets(target) if watched.contains(&target)));
            sets.watch(system, &stepper.machine, &rules.map(|rule| rule.guard).collect_vec());
        }
        let states = stepper.initial.iter().map(|(_, state)| state[..].into()).collect();
        Builder { stepper, sets, watched, states, table: EdgeTable::new(targets, 0), omitted: EdgeLists::default() }
    }

    /// Ends early, with no error, if a cell needs more room.
    fn expand_all(&mut self, effort: u64, budget: &Budget) -> Result<(), Stop> {
        let (mut from, mut spent) = (0, 0);
        while let Some(state) = self.states.get_index(from).cloned() {
            budget.check().and(budget.admit_states(self.states.len() as u64))?;
            let is_weak = from > TRIAL_STATES && self.omitted.len() < 2 * self.table.edges.len();
            if spent > if is_weak { effort / TRIAL_SHARE } else { effort } {
                return Err(Stop::Effort);
            }
            self.stepper.expand(&state);
            if !self.stepper.outgrown().is_empty() {
                break;
            }
            self.follow(from, &state);
            spent += std::mem::take(&mut self.stepper.effort) + self.sets.take_effort();
            from += 1;
        }
        Ok(())
    }

    fn follow(&mut self, from: usize, state: &[u64]) {
        self.table.expanded.grow_and_insert(from);
        let mut open = (0..self.table.meeting.len()).map(|target| !self.watched.contains(&target)).collect_vec();
        for (target, _) in self.stepper.met() {
            self.table.meeting[target].grow_and_insert(from);
            open[target] = false;
        }
        let enabled = self.stepper.successors().map(|(rule, _)| rule).collect_vec();
        let set = self.sets.choose(&self.stepper, state, &enabled, &open).filter(|set| {
            let mut chosen = self.stepper.successors().filter(|(rule, _)| set.contains(rule));
            let leads_on = |next: &[u64]| self.states.get_index_of(next).is_none_or(|at| at > from);
            match self.watched.is_empty() {
                true => chosen.any(|(rule, next)| self.sets.is_due(rule) && leads_on(next)),
                false => chosen.all(|(_, next)| leads_on(next)),
            }
        });
        let from = from as StateId;
        for (rule, next) in self.stepper.successors() {
            if set.as_ref().is_none_or(|set| set.contains(&rule)) {
                let to = self.states.insert_full(next.into()).0 as StateId;
                self.table.edges.push(from, Edge { to, rule: rule as u32 });
            } else {
                self.omitted.push(from, Edge { to: from, rule: rule as u32 });
            }
        }
    }

    fn finish(self, cut: Option<Stop>) -> StateGraph {
        let Builder { stepper, sets, states, mut table, omitted, .. } = self;
        table.meeting.iter_mut().chain([&mut table.expanded]).for_each(|set: &mut FixedBitSet| set.grow(states.len()));
        let number = |state: &[u64]| states.get_index_of(state).expect("an initial state is stored") as StateId;
        let initial = stepper.initial.iter().map(|(row, state)| (number(state), *row)).collect();
        let states = Packed::Listed(states.into_iter().flatten().collect());
        let graph = StateGraph::of(cut, table, initial, states, stepper.machine, stepper.layout);
        StateGraph { omitted: Some(Omitted { edges: omitted, sets: RefCell::new(sets) }), ..graph }
    }
}
