//! The plain checker: a second opinion on what a model means.
//!
//! It interprets expressions and protocols over concrete values, and shares nothing with the engines but the
//! moves of the token game. What it cannot tell by trying values is undecided, never guessed.

mod candidates;
mod effects;
mod eval;
mod fallbacks;
mod step;
mod values;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

pub use eval::Scope;
pub use values::{Key, Path, fits, has_function, items};

use crate::front::model::{
    AttributeId, BindingId, Countdown, Expr, Id, MapId, Model, Node, NodeId, NodeKind, Pace, Protocol, Span, Table,
    Type, Value,
};
use crate::system::control::{Control, InstanceId, Move, MoveId, Passage, PlaceId, Via};
use crate::system::lower::FaultKind;

const CHUNK: usize = 32;

/// Values for parameters of protocols.
pub type Arguments = [(BindingId, Value)];

pub struct Checker<'a> {
    pub model: &'a Model,
    pub control: &'a Control,
    /// Worked out on demand, since replaying a run does not need it.
    moves_from: OnceLock<Table<PlaceId, Vec<MoveId>>>,
}

/// Cheap to clone: states share the attributes, and whole chunks of them, that no step has written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    chunks: Vec<Arc<Vec<Arc<Value>>>>,
    /// The places that count more than nothing.
    pub marking: BTreeMap<PlaceId, i32>,
}

/// A move that was tried.
#[derive(Clone, Debug)]
pub struct Event {
    pub id: MoveId,
    /// The arguments of its protocols, given and free, as far as they were read.
    pub args: Vec<(BindingId, Value)>,
    pub outcome: Outcome,
    /// What could not be decided. Conditions among these were taken to allow the step.
    pub doubts: Vec<Span>,
    /// All went well up to the formula part, if there is one.
    pub reached_formula: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Next(State),
    Fault(Fault),
    Blocked,
    /// A value that the step needs could not be told.
    Undecided,
}

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    Fault(Fault),
    Undecided(Span),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub span: Span,
    /// What went wrong, with the values: `the index 2 is outside 0..1`.
    pub message: String,
}

/// Things found by trying values.
#[derive(Clone, Debug)]
pub struct Listing<T> {
    pub items: Vec<T>,
    /// There are no others.
    pub complete: bool,
}

/// A condition that must hold after a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obligation {
    /// By its position in the model.
    Invariant(usize),
    End(MapId, NodeId),
}

impl<'a> Checker<'a> {
    pub fn new(model: &'a Model, control: &'a Control) -> Self {
        Checker { model, control, moves_from: OnceLock::new() }
    }

    /// For evaluating expressions in `state`.
    pub fn scope<'s>(&'s self, state: &'s State) -> Scope<'s> {
        Scope::new(self, state)
    }

    /// The first marking, with a value for each attribute.
    pub fn start(&self, values: impl IntoIterator<Item = Value>) -> State {
        let values = self.model.attributes.iter().zip(values).map(|(attribute, mut value)| {
            values::normalise(&attribute.ty, &mut value);
            Arc::new(value)
        });
        let chunks = values.collect_vec().chunks(CHUNK).map(|chunk| Arc::new(chunk.to_vec())).collect();
        let mut state = State { chunks, marking: BTreeMap::new() };
        state.move_tokens(&self.control.start);
        state
    }

    /// Whether the values of `state` are ones that the model may start with; `None` if that cannot be told.
    pub fn is_initial(&self, state: &State) -> Option<bool> {
        let declared = self.model.attributes.entries().all(|(id, attribute)| {
            let (ty, value) = (&attribute.ty, state.value(id));
            fits(ty, value) && attribute.initial.as_ref().is_none_or(|initial| values::same(ty, initial, value))
        });
        let scope = self.scope(state);
        let assumed = self.model.assumptions.iter().flat_map(Expr::conjuncts).map(|part| match scope.holds(part) {
            Err(Halt::Undecided(_)) => None,
            result => Some(result == Ok(true)),
        });
        let truths = assumed.chain([Some(declared)]).collect_vec();
        if truths.contains(&Some(false)) { Some(false) } else { (!truths.contains(&None)).then_some(true) }
    }

    /// Every initial state, unless the attributes with no initial value have over `most` combinations of values.
    pub fn initial_states(&self, most: usize) -> Option<Vec<State>> {
        let free = self.model.attributes.iter().filter(|attribute| attribute.initial.is_none());
        let mut states = vec![];
        for chosen in Type::tuples(free.map(|attribute| &attribute.ty), most)? {
            let mut chosen = chosen.into_iter();
            let state =
                self.start(self.model.attributes.iter().filter_map(|a| a.initial.clone().or_else(|| chosen.next())));
            if self.is_initial(&state)? {
                states.push(state);
            }
        }
        Some(states)
    }

    /// The moves of the tokens of `state`, whether or not they can be taken.
    pub fn moves<'s>(&'s self, state: &'s State) -> impl Iterator<Item = MoveId> + 's {
        state.marking.keys().flat_map(|&place| self.moves_at(place).iter().copied())
    }

    pub fn moves_at(&self, place: PlaceId) -> &[MoveId] {
        let by_place = self.moves_from.get_or_init(|| {
            let mut by_place: Table<PlaceId, Vec<MoveId>> = self.control.places.iter().map(|_| vec![]).collect();
            self.control.moves.entries().for_each(|(id, step)| by_place[step.from].push(id));
            by_place
        });
        &by_place[place]
    }

    /// The enabled steps of `state`, with up to `most` ways to take each move. Pauses, which have a way for each
    /// millisecond, are left out.
    pub fn steps(&self, state: &State, most: usize) -> Listing<Event> {
        let is_pause = |id: MoveId| self.control.moves[id].paces(self.model).any(|pace| matches!(pace, Pace::Pause(_)));
        let mut steps = Listing::all([]);
        for ways in self.moves(state).filter(|&id| !is_pause(id)).map(|id| self.ways(state, id, &[], most)) {
            steps.items.extend(ways.items);
            steps.complete &= ways.complete;
        }
        steps
    }

    /// Whether one of the moves that must be taken and pass `filter` is enabled.
    pub fn any_enabled(&self, state: &State, filter: impl Fn(&Move) -> bool) -> Option<bool> {
        let mut complete = true;
        for id in self.moves(state).filter(|&id| !self.control.moves[id].optional && filter(&self.control.moves[id])) {
            let ways = self.ways(state, id, &[], 1);
            if !ways.items.is_empty() {
                return Some(true);
            }
            complete &= ways.complete;
        }
        complete.then_some(false)
    }

    /// The places of the tokens that may not stay where they are.
    pub fn waiting<'s>(&'s self, state: &'s State) -> impl Iterator<Item = PlaceId> + 's {
        state.marking.keys().copied().filter(|&place| !self.control.is_idle(self.model, place))
    }

    /// The timers that have time left.
    pub fn ticking<'s>(&'s self, state: &'s State) -> impl Iterator<Item = &'a Countdown> + 's {
        self.model.countdowns.iter().filter(|timer| self.scope(state).holds(&timer.has_time_left) == Ok(true))
    }

    /// `None` if that cannot be told.
    pub fn is_deadlock(&self, state: &State) -> Option<bool> {
        match self.waiting(state).next() {
            Some(_) => self.any_enabled(state, |_| true).map(|enabled| !enabled),
            None => Some(false),
        }
    }

    /// The invariants, and the conditions of the end points that `passage` came to, each with its scope in `state`.
    pub fn obligations<'s>(&'s self, state: &'s State, passage: &Passage) -> Vec<(Obligation, Scope<'s>, &'s Expr)> {
        let invariants = self.model.invariants.iter().enumerate();
        let invariants = invariants.map(|(at, it)| (Obligation::Invariant(at), self.scope(state), &it.condition));
        let ends = passage.via.iter().filter_map(|via| {
            let Via::Pass(instance, node) = *via else { return None };
            let NodeKind::End { condition: Some(condition) } = &self.node(instance, node).kind else { return None };
            let end = Obligation::End(self.control.instances[instance].map, node);
            Some((end, self.scope(state).within(instance), condition))
        });
        invariants.chain(ends).collect()
    }

    /// The protocols of `event`, each with its scope in the state `before` it.
    pub fn applications<'s>(
        &'s self,
        before: &'s State,
        event: &Event,
    ) -> impl Iterator<Item = (Scope<'s>, &'s Protocol)> {
        self.control.moves[event.id].calls.iter().map(move |(instance, call)| {
            let protocol = &self.model.protocols[call.protocol];
            (self.scope(before).within(*instance).applying(protocol, &event.args), protocol)
        })
    }

    /// The parameters that a move chooses freely, each with the position of its call.
    pub fn free_parameters(&self, step: &Move) -> impl Iterator<Item = (usize, BindingId)> {
        step.calls.iter().enumerate().flat_map(|(at, (_, call))| {
            let params = self.model.protocols[call.protocol].params.iter().zip(&call.args);
            params.filter(|(_, arg)| arg.is_none()).map(move |(&param, _)| (at, param))
        })
    }

    pub fn node(&self, instance: InstanceId, node: NodeId) -> &'a Node {
        self.control.node(self.model, instance, node)
    }
}

impl State {
    pub fn value(&self, attribute: AttributeId) -> &Value {
        &self.chunks[attribute.index() / CHUNK][attribute.index() % CHUNK]
    }

    fn slot(&mut self, attribute: AttributeId) -> &mut Arc<Value> {
        &mut Arc::make_mut(&mut self.chunks[attribute.index() / CHUNK])[attribute.index() % CHUNK]
    }

    pub fn get(&self, path: &Path) -> Option<&Value> {
        path.keys.iter().try_fold(self.value(path.attribute), |value, key| key.get(value))
    }

    pub fn set(&mut self, model: &Model, attribute: AttributeId, mut value: Value) {
        values::normalise(&model.attributes[attribute].ty, &mut value);
        *self.slot(attribute) = Arc::new(value);
    }

    /// Changes a cell, if there is one at `path`.
    pub fn update<T>(&mut self, model: &Model, path: &Path, change: impl FnOnce(&mut Value) -> T) -> Option<T> {
        let whole = Arc::make_mut(self.slot(path.attribute));
        let result = path.keys.iter().try_fold(&mut *whole, |value, key| key.get_mut(value)).map(change);
        values::normalise(&model.attributes[path.attribute].ty, whole);
        result
    }

    /// The attributes whose values are not those of `other`.
    pub fn differences<'s>(&'s self, other: &'s State) -> impl Iterator<Item = AttributeId> + 's {
        let pairs = self.chunks.iter().zip(&other.chunks).enumerate();
        pairs.filter(|(_, (ours, theirs))| !Arc::ptr_eq(ours, theirs)).flat_map(|(chunk, (ours, theirs))| {
            let differing = ours.iter().zip(theirs.iter()).positions(|(ours, theirs)| ours != theirs);
            differing.map(move |at| AttributeId::new(chunk * CHUNK + at))
        })
    }

    pub fn count(&self, place: PlaceId) -> i32 {
        self.marking.get(&place).copied().unwrap_or(0)
    }

    pub fn move_tokens(&mut self, passage: &Passage) {
        for &(place, change) in &passage.changes {
            match self.count(place) + change {
                0 => self.marking.remove(&place),
                count => self.marking.insert(place, count),
            };
        }
    }
}

impl Halt {
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Halt::Fault(fault) => Some(fault),
            Halt::Undecided(_) => None,
        }
    }
}

impl<T> Listing<T> {
    fn all(items: impl IntoIterator<Item = T>) -> Self {
        Listing { items: items.into_iter().collect(), complete: true }
    }

    fn some(items: impl IntoIterator<Item = T>) -> Self {
        Listing { complete: false, ..Listing::all(items) }
    }
}
