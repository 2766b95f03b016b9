//! Fair runs on which a response is never met.
//!
//! Fairness is weak for each place: a token that can always take a step that must be taken takes some step. For
//! time it is strong: if time can pass again and again, it does, so no run does endlessly much in no time. So it is
//! for all that the model calls `fair`.

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use super::{Lasso, Liveness, Mover, View};
use crate::engines::explore::concrete::{Components, Edge, StateId};
use crate::front::model::Id;

/// The part of the graph that loops may still use.
struct Remainder {
    /// The states that they may not pass.
    barred: FixedBitSet,
    /// For each promise, the states into which they may not lose its message.
    lossless: Vec<FixedBitSet>,
}

/// The runs on which a response stays unanswered.
struct Doom {
    /// Of the states without the reaction; and of what fair loops may use of those, if that is less.
    components: Components,
    refined: Option<Components>,
    rest: Remainder,
    /// For each of `loops`, whether a fair run can stay in it; for each of `components`, whether it leads to such a one.
    fair: Vec<bool>,
    doomed: Vec<bool>,
}

/// Which loops count.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    /// Those that are fair.
    Fair,
    /// Those that pass a state where steps are left out, and that may be fair with their steps in another order.
    Reordered,
}

impl Doom {
    fn loops(&self) -> &Components {
        self.refined.as_ref().unwrap_or(&self.components)
    }

    fn is_fair(&self, state: StateId) -> bool {
        self.loops().of(state).is_some_and(|number| self.fair[number])
    }

    fn awaits(&self, state: StateId) -> bool {
        self.components.of(state).is_some_and(|number| self.doomed[number])
    }
}

impl Liveness<'_> {
    pub(super) fn is_stimulated(&self, response: usize) -> bool {
        !self.responses[&response][0].is_clear()
    }

    /// A fair run on which the stimulus of this response is never followed by its reaction, if the graph has one.
    pub(super) fn refute(&self, response: usize) -> Option<Lasso> {
        let doom = self.doom(response, Test::Fair)?;
        let mut route =
            self.stem_to(|state| self.responses[&response][0].contains(state as usize) && doom.awaits(state))?;
        let stimulus = route.end_part();
        route.go(|edge| doom.awaits(edge.to), |state| doom.is_fair(state));
        let home = doom.loops().of(route.at);
        let stays = |edge: Edge| doom.loops().of(edge.to) == home && self.allows(&doom.rest, edge);
        Some(Lasso { stimulus, ..route.close_fairly(stays) })
    }

    /// For a graph whose paths are no runs of the system: false only if the system has no run that refutes the response.
    pub(super) fn may_refute(&self, response: usize) -> bool {
        self.doom(response, Test::Fair).is_some()
    }

    /// Whether a run that refutes the response may be among those that stubborn sets put in another order.
    pub(super) fn may_hide_refutation(&self, response: usize) -> bool {
        self.view == View::Stubborn && self.doom(response, Test::Reordered).is_some()
    }

    /// None unless some state with the stimulus is doomed.
    fn doom(&self, response: usize, test: Test) -> Option<Doom> {
        let [stimulated, reacted] = &self.responses[&response];
        let pending = |state: StateId| !reacted.contains(state as usize) && !self.blind.contains(state as usize);
        let components = self.graph.components(pending, |_| true);
        let none = FixedBitSet::with_capacity(self.graph.bound());
        let mut rest = Remainder { lossless: vec![none.clone(); self.promises.len()], barred: none };
        let mut refined = None;
        while self.narrow(&mut rest, refined.as_ref().unwrap_or(&components), test) {
            let inside = |state: StateId| pending(state) && !rest.barred.contains(state as usize);
            refined = Some(self.graph.components(inside, |edge| self.allows(&rest, edge)));
        }
        let mut doom = Doom { components, refined, rest, fair: vec![], doomed: vec![] };
        let counts = |(number, states): (usize, &[StateId])| {
            let inner = |edge: Edge| doom.loops().of(edge.to) == Some(number) && self.allows(&doom.rest, edge);
            match test {
                // A token that one edge ignores may be the one that the next edge moves.
                Test::Fair if self.view == View::Symmetric && self.edges_of(states).any(inner) => true,
                Test::Fair => self.is_fair(states, inner),
                Test::Reordered => self.may_be_fair(states, inner),
            }
        };
        doom.fair = doom.loops().iter().map(counts).collect();
        let mut doomed: Vec<bool> = vec![];
        for (_, states) in doom.components.iter() {
            let leads_to_doom =
                |edge: Edge| doom.components.of(edge.to).is_some_and(|it| doomed.get(it) == Some(&true));
            doomed.push(states.iter().any(|&state| doom.is_fair(state)) || self.edges_of(states).any(leads_to_doom));
        }
        doom.doomed = doomed;
        stimulated.ones().any(|state| doom.awaits(state as StateId)).then_some(doom)
    }

    fn allows(&self, rest: &Remainder, edge: Edge) -> bool {
        let mut promises = self.promises.iter().zip(&rest.lossless);
        !promises.any(|(promise, lossless)| self.is_among(&promise.losses, edge) && lossless.contains(edge.to as usize))
    }

    pub(super) fn is_among(&self, transitions: &FixedBitSet, edge: Edge) -> bool {
        transitions.contains(self.graph.transition(edge).index())
    }

    /// Takes from each component what is tried in it and never succeeds within it. False if there is no such thing.
    fn narrow(&self, rest: &mut Remainder, components: &Components, test: Test) -> bool {
        let is_timed = self.project.clock.is_some();
        let (mut barred, mut lossless) = (vec![], vec![]);
        for (number, states) in components.iter().filter(|_| is_timed || !self.promises.is_empty()) {
            let inner =
                self.edges_of(states).filter(|&edge| components.of(edge.to) == Some(number) && self.allows(rest, edge));
            let mut owe = |is_owed: &dyn Fn(Edge) -> bool| {
                // In another order the same steps pass other states.
                if test == Test::Fair && !inner.clone().any(is_owed) {
                    barred.extend(states.iter().filter(|&&state| self.enabled(state).any(is_owed)));
                }
            };
            owe(&|edge| self.mover(edge) == Mover::Time);
            for (at, promise) in self.promises.iter().enumerate() {
                let succeeds = |edge: Edge| self.is_among(&promise.successes, edge);
                if promise.losses.is_clear() {
                    owe(&succeeds);
                } else if !inner.clone().any(succeeds) {
                    let losses = inner.clone().filter(|&edge| self.is_among(&promise.losses, edge));
                    lossless.extend(losses.map(|edge| (at, edge.to)));
                }
            }
        }
        rest.barred.extend(barred.iter().map(|state: &StateId| *state as usize));
        lossless.iter().for_each(|&(promise, state)| rest.lossless[promise].insert(state as usize));
        !barred.is_empty() || !lossless.is_empty()
    }

    /// Whether a run may stay in a component: each mover moves along its `inner` edges, or is not always obliged to.
    fn is_fair(&self, states: &[StateId], inner: impl Fn(Edge) -> bool) -> bool {
        let mut ignored = self.obliged(states[0]);
        for edge in self.edges_of(states).filter(|&edge| inner(edge)) {
            if ignored.is_empty() {
                break;
            }
            let (mover, obliged) = (self.mover(edge), self.obliged(edge.to));
            ignored.retain(|other| *other != mover && obliged.contains(other));
        }
        ignored.is_empty()
    }

    /// A step that is enabled throughout a loop, and that none of its steps can disable, is so in any order of them.
    fn may_be_fair(&self, states: &[StateId], inner: impl Fn(Edge) -> bool) -> bool {
        let inner = self.edges_of(states).filter(|&edge| inner(edge)).collect_vec();
        if inner.is_empty() || states.iter().all(|&state| self.graph.omitted(state).is_empty()) {
            return false;
        }
        let is_ignored = |step: Edge| {
            states.iter().all(|&state| self.enabled(state).any(|edge| edge.is_like(step)))
                && inner.iter().all(|&edge| self.mover(edge) != self.mover(step) && !self.graph.may_disable(edge, step))
        };
        !self.enabled(states[0]).filter(|&step| !self.step(step).optional).any(is_ignored)
    }
}
