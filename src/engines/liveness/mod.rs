//! What must happen in the end: responses on fair runs, tokens that move again, and time that passes.

pub mod deadlines;
mod fairness;
mod lasso;
pub mod ranking;
mod responses;
pub mod structure;
mod survey;
mod traps;

use std::collections::BTreeMap;
use std::ops::Range;

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use fairness::Promise;
pub use lasso::{Claim, Lasso};
pub use survey::{Concern, Outcome, Survey};
pub use traps::Trap;

use crate::budget::{Obstacle, Stop};
use crate::engines::explore::concrete::{Edge, StateGraph, StateId};
use crate::system::control::PlaceId;
use crate::system::lower::{Evaluated, Project, Scope, System, Target, Transition, Way};

/// The graph of a project's states, with what is known of each.
struct Liveness<'p> {
    project: &'p Project,
    view: View,
    graph: StateGraph,
    /// For some responses, the states with its stimulus, and those with its reaction.
    responses: BTreeMap<usize, [FixedBitSet; 2]>,
    /// The states in which the condition of a response faults.
    unsound: FixedBitSet,
    /// The states from which runs go beyond what the model can represent.
    blind: FixedBitSet,
    /// For each place with a step that must be taken and can fault, the states in which it does.
    faulting: Vec<(PlaceId, FixedBitSet)>,
    /// For each timer, the states in which it has no time left.
    spent: Vec<FixedBitSet>,
    promises: Vec<Promise>,
}

/// Which states and steps a graph has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Whole,
    /// Those of one group of tokens, alone.
    Group,
    /// Those that stubborn sets lead to.
    Stubborn,
    /// One of all the states that differ by an order of copies.
    Symmetric,
}

impl View {
    /// In the order in which they are tried.
    pub const ALL: [View; 4] = [View::Group, View::Stubborn, View::Symmetric, View::Whole];
}

/// What fairness is owed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mover {
    Token(PlaceId),
    Time,
}

impl<'p> Liveness<'p> {
    /// With the `responses` at these positions. `explore` makes the graph for some targets, given those that are theirs.
    fn new(
        project: &'p Project,
        system: &System,
        view: View,
        responses: &[usize],
        explore: impl FnOnce(Vec<Target>, Range<usize>) -> Result<StateGraph, Stop>,
    ) -> Result<Self, Stop> {
        let conditions = responses.iter().flat_map(|&at| response_conditions(project, at)).collect_vec();
        // These tell one copy from another.
        let is_particular = view != View::Symmetric;
        let obliged = system.transitions.entries().filter(|(_, transition)| is_particular && !transition.optional);
        let faults = obliged.flat_map(|(id, transition)| {
            transition.faults.iter().map(move |fault| (transition.from, Way { condition: fault.when, step: Some(id) }))
        });
        let (places, faults): (Vec<_>, Vec<_>) =
            faults.into_group_map().into_iter().sorted_by_key(|(place, _)| *place).unzip();
        let unsound = conditions.iter().map(|condition| Way { condition: !condition.sound, step: None });
        let blind = project.blind_hazards().into_values().flatten();

        let mut targets = vec![Target::Any(unsound.collect()), Target::Any(blind.collect())];
        targets.extend(conditions.iter().map(|condition| Target::state(condition.leaves[0])));
        targets.extend(faults.into_iter().map(Target::Any));
        let timers = project.clock.iter().flat_map(|clock| &clock.has_time_left);
        targets.extend(timers.filter(|_| is_particular && view != View::Group).map(|&it| Target::state(!it)));
        let mut graph = explore(targets, 2..2 + conditions.len())?;

        let mut meeting = std::mem::take(&mut graph.meeting).into_iter();
        let [unsound, blind] = meeting.next_array().expect("the first two targets");
        let responses = responses.iter().map(|&at| (at, meeting.next_array().expect("two for each"))).collect();
        let faulting = places.into_iter().zip(meeting.by_ref()).collect();
        let promises = if is_particular { fairness::promises(project) } else { vec![] };
        Ok(Liveness { project, view, graph, responses, unsound, blind, faulting, spent: meeting.collect(), promises })
    }

    /// Fails unless the graph has every run of the model, so that what it lacks is ruled out.
    fn is_whole(&self) -> Result<(), Stop> {
        match &self.graph.cut {
            Some(stop) => Err(stop.clone()),
            None if self.blind.is_clear() => Ok(()),
            None => Err(Stop::Obstacle(Obstacle::BlindSpot("some runs go beyond what the model can represent".into()))),
        }
    }

    fn step(&self, edge: Edge) -> &'p Transition {
        &self.project.system.transitions[self.graph.transition(edge)]
    }

    fn mover(&self, edge: Edge) -> Mover {
        let step = self.step(edge);
        if step.timing.is_waiting() { Mover::Time } else { Mover::Token(step.from) }
    }

    /// Those with a step that must be taken. One that faults counts.
    fn obliged(&self, state: StateId) -> Vec<Mover> {
        let edges = self.enabled(state).filter(|&edge| !self.step(edge).optional);
        let faults = self.faulting.iter().filter(|(_, states)| states.contains(state as usize));
        let movers = edges.map(|edge| self.mover(edge)).chain(faults.map(|&(place, _)| Mover::Token(place)));
        movers.sorted_unstable().dedup().collect()
    }

    /// The state's edges, and one for each step that the graph leaves out.
    fn enabled(&self, state: StateId) -> impl Iterator<Item = Edge> {
        self.graph.edges(state).iter().chain(self.graph.omitted(state)).copied()
    }

    fn edges_of(&self, states: &[StateId]) -> impl Iterator<Item = Edge> + Clone {
        states.iter().flat_map(|&state| self.graph.edges(state)).copied()
    }
}

/// The stimulus and the reaction.
fn response_conditions(project: &Project, at: usize) -> [Evaluated; 2] {
    let response = &project.model.responses[at];
    [&response.stimulus, &response.reaction].map(|condition| project.evaluate(condition, Scope::Global))
}
