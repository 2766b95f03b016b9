//! Starvation and timelock. Both lie in states that runs cannot leave: the bottom components of the graph.

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lasso, Liveness, Mover, View};
use crate::engines::explore::concrete::{Components, Edge, StateId};
use crate::system::control::PlaceId;
use crate::system::lower::Timing;

/// A walk that is to show that every token of a component can move takes at most so many steps for each of its edges.
const WALK_PER_EDGE: usize = 200;
const LONGEST_WALK: usize = 200_000;

/// A loop that runs cannot leave, and a run into it.
#[derive(Clone, Debug)]
pub struct Trap {
    /// Where tokens starve, or where the steps are due that keep time from passing.
    pub places: Vec<PlaceId>,
    pub lasso: Lasso,
}

impl Liveness<'_> {
    /// Tokens that are not idle, and that no run without `may` steps moves again, while others go on.
    /// Each trap names a node that no nearer one does.
    pub(super) fn starvations(&self, most: usize) -> Vec<Trap> {
        let is_obliged = |edge: Edge| !self.step(edge).optional;
        let components = self.graph.components(|_| true, is_obliged);
        let starving = self.bottoms(&components, is_obliged).map(|(number, states)| (number, self.starving(states)));
        self.nearest(&components, is_obliged, starving.collect(), most)
    }

    /// Loops of due steps from which no run lets time pass, although a timer has time left throughout.
    pub(super) fn timelocks(&self, most: usize) -> Vec<Trap> {
        self.frozen_loops(|_| true, most)
    }

    /// Like a timelock, but a `may` step can end it.
    pub(super) fn standstill(&self) -> Option<Trap> {
        self.frozen_loops(|edge| !self.step(edge).optional, 1).pop()
    }

    /// For a graph whose paths are no runs of the system: false only if it shows no sign of a timelock or standstill.
    ///
    /// If no group can be kept busy for ever, steps that must be taken lead all to a state in which time can pass.
    pub(super) fn may_freeze(&self) -> bool {
        let is_busy = |&state: &StateId| {
            self.enabled(state).any(|edge| self.step(edge).timing == Timing::Due)
                || self.faulting.iter().any(|(_, faulty)| faulty.contains(state as usize))
        };
        self.project.clock.is_some() && self.any_end(|states| states.iter().all(is_busy))
    }

    /// Likewise for starvation. A token that is stuck in its group starves if another group goes on, or holds time up.
    ///
    /// A state that stands for its twins in a bottom component lies in a bottom component of the system too.
    pub(super) fn may_starve(&self) -> bool {
        self.any_end(|states| {
            let edges = self.edges_of(states).filter(|&edge| !self.step(edge).optional);
            match self.view {
                View::Symmetric => {
                    let walk = self.graph.wander(states[0], |edge| !self.step(edge).optional);
                    !self.unmoved(states[0], walk.take(LONGEST_WALK.min(WALK_PER_EDGE * edges.count()))).is_empty()
                }
                _ => !self.unmoved(states[0], edges).is_empty(),
            }
        }) || self.view == View::Group && self.may_freeze()
    }

    /// Whether some component that no step which must be taken leaves passes the test. For a group, one of no steps too.
    fn any_end(&self, mut test: impl FnMut(&[StateId]) -> bool) -> bool {
        let is_obliged = |edge: Edge| !self.step(edge).optional;
        let components = self.graph.components(|_| true, is_obliged);
        let stops =
            components.iter().filter(|(_, states)| self.view == View::Group && !self.edges_of(states).any(is_obliged));
        self.bottoms(&components, is_obliged).chain(stops).any(|(_, states)| test(states))
    }

    fn frozen_loops(&self, allowed: impl Fn(Edge) -> bool + Copy, most: usize) -> Vec<Trap> {
        let mut frozen = FixedBitSet::with_capacity(self.graph.bound());
        for (_, states) in self.bottoms(&self.graph.components(|_| true, allowed), allowed) {
            let has_time_left = |timer: &FixedBitSet| states.iter().all(|&state| !timer.contains(state as usize));
            if self.edges_of(states).all(|edge| self.mover(edge) != Mover::Time) && self.spent.iter().any(has_time_left)
            {
                frozen.extend(states.iter().map(|&state| state as usize));
            }
        }
        if frozen.is_clear() {
            return vec![];
        }
        let is_due = |edge: Edge| self.step(edge).timing == Timing::Due;
        let loops = self.graph.components(|state| frozen.contains(state as usize), is_due);
        let busy = self.bottoms(&loops, is_due).map(|(number, states)| {
            let due = self.edges_of(states).filter(|&edge| is_due(edge));
            (number, due.map(|edge| self.step(edge).from).sorted().dedup().collect())
        });
        self.nearest(&loops, is_due, busy.collect(), most)
    }

    /// The components in which steps go on, and which no `allowed` edge leaves.
    fn bottoms<'c>(
        &self,
        components: &'c Components,
        allowed: impl Fn(Edge) -> bool,
    ) -> impl Iterator<Item = (usize, &'c [StateId])> {
        components.iter().filter(move |&(number, states)| {
            let mut edges = self.edges_of(states).filter(|&edge| allowed(edge)).peekable();
            edges.peek().is_some()
                && edges.all(|edge| components.of(edge.to) == Some(number))
                && !states.iter().any(|&state| self.blind.contains(state as usize))
        })
    }

    /// The tokens of a bottom component that should move and never do. One whose step faults is a finding of its own.
    fn starving(&self, states: &[StateId]) -> Vec<PlaceId> {
        let mut places = self.unmoved(states[0], self.edges_of(states).filter(|&edge| !self.step(edge).optional));
        for (faulting, faulty) in &self.faulting {
            places.retain(|place| place != faulting || states.iter().all(|&state| !faulty.contains(state as usize)));
        }
        places
    }

    /// The places of the state's tokens that are not idle, and that none of `edges` takes a token from.
    fn unmoved(&self, state: StateId, mut edges: impl Iterator<Item = Edge>) -> Vec<PlaceId> {
        let (model, control) = (&self.project.model, &self.project.control);
        let marking = self.project.marking(&self.graph.cells(state));
        let mut places =
            marking.into_iter().map(|(place, _)| place).filter(|&it| !control.is_idle(model, it)).collect_vec();
        while !places.is_empty()
            && let Some(edge) = edges.next()
        {
            let step = &control.moves[self.step(edge).source];
            places.retain(|&place| !step.takes_from(place));
        }
        places
    }

    /// Runs into the nearest of the bottom components that have `places`, each ending in a loop of `allowed` edges.
    fn nearest(
        &self,
        components: &Components,
        allowed: impl Fn(Edge) -> bool + Copy,
        mut places: FxHashMap<usize, Vec<PlaceId>>,
        most: usize,
    ) -> Vec<Trap> {
        let node = |&place: &PlaceId| self.project.control.node_at(&self.project.model, place).span;
        let (mut traps, mut named) = (vec![], FxHashSet::default());
        while traps.len() < most {
            places.retain(|_, places| places.iter().any(|place| !named.contains(&node(place))));
            let is_trapped = |state| components.of(state).is_some_and(|number| places.contains_key(&number));
            let Some(route) = (!places.is_empty()).then(|| self.stem_to(is_trapped)).flatten() else { break };
            let number = components.of(route.at).expect("the stem ends in a trap");
            named.extend(places[&number].iter().map(node));
            traps.push(Trap { places: places[&number].clone(), lasso: route.close_fairly(allowed) });
        }
        traps
    }
}
