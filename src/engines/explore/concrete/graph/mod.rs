//! The states that a search has stored, with the steps between them, for questions about infinite runs.
//!
//! The numbers of states depend on the threads. The order of initial states, and of each state's edges, does not.

mod components;
mod edges;
mod stubborn;

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

pub use components::Components;

use edges::{EdgeLists, EdgeTable};
use stubborn::Omitted;

use super::canonical::{Permuter, Scalarset};
use super::kernel::{Emission, Program, labelled_program};
use super::layout::Layout;
use super::machine::{Cheap, Effect, Machine};
use super::ranges::{Cut, Ranges, Widening};
use super::search::Search;
use super::store::{Store, Writer};
use super::{NoPauses, Reductions, Settings, reduce};
use crate::budget::{Budget, Obstacle, Stop};
use crate::engines::explore::{Purpose, Question};
use crate::system::formula::{CellId, Term};
use crate::system::lower::{Run, System, Target, TransitionId};

pub type StateId = u32;

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub to: StateId,
    rule: u32,
}

impl Edge {
    /// Whether the two are the same step with the same parameters.
    pub fn is_like(self, other: Edge) -> bool {
        self.rule == other.rule
    }
}

pub struct StateGraph {
    /// Why some states were left unexpanded.
    pub cut: Option<Stop>,
    /// The states whose edges are known.
    pub expanded: FixedBitSet,
    /// For each target, those of them that meet it.
    pub meeting: Vec<FixedBitSet>,
    edges: EdgeLists,
    omitted: Option<Omitted>,
    /// Each with its row of `Machine::initial`.
    initial: Vec<(StateId, usize)>,
    /// For each rule that is a step.
    transitions: Vec<Option<TransitionId>>,
    states: Packed,
    machine: Machine,
    layout: Layout,
    walker: OnceCell<Program>,
}

enum Packed {
    Stored(Store),
    /// One after the other.
    Listed(Vec<u64>),
}

fn too_many_values() -> Stop {
    Stop::Obstacle(Obstacle::TooManyValues)
}

fn census(targets: Vec<Target>) -> Question {
    Question { targets: targets.into_iter().map(|target| (target, Purpose::Census)).collect(), ..Question::default() }
}

impl StateGraph {
    /// Targets must not be deadlocks. With `reduce`, cells that nothing depends on are left out.
    pub fn new(system: &System, targets: Vec<Target>, reduce: bool, budget: &Budget) -> Result<StateGraph, Stop> {
        let question = census(targets);
        let sliced = reduce.then(|| reduce::without_unread_cells(system, &question)).flatten();
        let machine = Machine::new(sliced.as_ref().unwrap_or(system), &question, Cheap::UNREDUCED);
        StateGraph::enumerate(machine.ok_or_else(too_many_values)?, None, question.targets.len(), budget)
    }

    /// With one state for all that differ by an order of copies. Its paths are no runs. Fails if there are no such copies.
    pub fn symmetric(system: &System, targets: Vec<Target>, budget: &Budget) -> Result<StateGraph, Stop> {
        let (question, reductions) = (census(targets), Reductions { dead_cells: true, ..Reductions::NONE });
        let machine = reductions.machine(system, &question, Cheap::UNREDUCED, &mut vec![]);
        let machine = machine.filter(|machine| !machine.initial.is_empty()).ok_or_else(too_many_values)?;
        let scalarset = reduce::scalarset(&machine, &question).ok_or(Stop::Obstacle(Obstacle::NoMethod))?;
        StateGraph::enumerate(machine, Some(&scalarset), question.targets.len(), budget)
    }

    fn enumerate(
        mut machine: Machine,
        scalarset: Option<&Scalarset>,
        targets: usize,
        budget: &Budget,
    ) -> Result<StateGraph, Stop> {
        machine
            .starts_cheaply(Cheap::UNREDUCED)
            .filter(|()| !machine.initial.is_empty())
            .ok_or_else(too_many_values)?;
        let ranges = Ranges::new(&mut machine, scalarset).ok_or_else(too_many_values)?;
        let narrow = ranges.apply(&machine, &[]).ok_or_else(too_many_values)?;
        ranges.with_room(&machine, narrow, vec![], |narrow, widenings| {
            StateGraph::search(narrow, scalarset, widenings, targets, budget)
        })
    }

    fn search(
        machine: Machine,
        scalarset: Option<&Scalarset>,
        widenings: &[Widening],
        targets: usize,
        budget: &Budget,
    ) -> Result<StateGraph, Cut> {
        let (layout, permuter) = Permuter::with_layout(scalarset, &machine);
        let mut steps = machine.clone();
        steps.rules.retain(|rule| !matches!(rule.effect, Effect::Meets(_)));
        let (everything, settings) = (Question { exhaustive: true, ..Question::default() }, Settings::default());
        // These states are no part of the count that a run reports.
        let apart = budget.attempt().budget;
        let mut search = Search::new(&steps, &layout, permuter, &everything, &settings, widenings, &apart)?;
        let cut = search.run(&mut NoPauses)?.err();
        budget.check()?;
        let found = search.into_parts();
        let spans = if cut.is_some() { found.0.inner_spans(&apart) } else { found.0.history.spans().to_vec() };
        let table = edges::tabulate(&machine, &layout, &found, spans, targets, budget)?;
        let ((layers, permuter), mut initial) = (found, vec![]);
        for (at, row) in machine.initial.iter().enumerate().filter(|_| !table.expanded.is_clear()) {
            let mut states = vec![];
            layout.pack(row, &mut states);
            permuter.iter().for_each(|permuter| permuter.canonicalise_each(&mut states, layout.words));
            initial
                .extend(layers.store.number(&states, layout.words, &mut Writer::default()).iter().map(|&it| (it, at)));
        }
        Ok(StateGraph::of(cut, table, initial, Packed::Stored(layers.store), machine, layout))
    }

    fn of(
        cut: Option<Stop>,
        EdgeTable { expanded, meeting, edges }: EdgeTable,
        initial: Vec<(StateId, usize)>,
        states: Packed,
        machine: Machine,
        layout: Layout,
    ) -> StateGraph {
        let transitions = machine.rules.iter().map(|rule| Some(rule.steps.first()?.transition)).collect();
        StateGraph {
            cut,
            expanded,
            meeting,
            edges,
            omitted: None,
            initial,
            transitions,
            states,
            machine,
            layout,
            walker: OnceCell::new(),
        }
    }

    /// No state has this number, or a higher one.
    pub fn bound(&self) -> usize {
        self.expanded.len()
    }

    pub fn initial(&self) -> impl Iterator<Item = StateId> {
        self.initial.iter().map(|&(state, _)| state)
    }

    pub fn edges(&self, state: StateId) -> &[Edge] {
        self.edges.of(state)
    }

    /// The steps that are enabled in the state and that the graph does not follow, as edges that stay there.
    pub fn omitted(&self, state: StateId) -> &[Edge] {
        self.omitted.as_ref().map_or(&[], |omitted| omitted.edges.of(state))
    }

    /// False only if the step of `other` stays enabled whenever that of `edge` is taken.
    pub fn may_disable(&self, edge: Edge, other: Edge) -> bool {
        let sets = self.omitted.as_ref().map(|omitted| omitted.sets.borrow_mut());
        sets.is_none_or(|mut sets| sets.may_disable(&self.machine, edge.rule as usize, other.rule as usize))
    }

    /// The steps of a seeded random run of `allowed` steps from a state, whatever the graph merges or leaves out.
    pub fn wander(&self, from: StateId, allowed: impl Fn(Edge) -> bool) -> impl Iterator<Item = Edge> {
        let program = self.walker.get_or_init(|| labelled_program(&self.machine, &self.layout));
        let (mut state, mut scratch, mut rng) = (self.packed(from), vec![], fastrand::Rng::with_seed(0));
        std::iter::from_fn(move || {
            state.resize(program.words(), 0);
            let mut choices = vec![];
            program.interpret(&state, &mut scratch, &mut |event| match event {
                Emission::Next(rule, next) if allowed(Edge { to: from, rule: rule as u32 }) => {
                    choices.push((rule as u32, next[..self.layout.words].to_vec()));
                }
                _ => {}
            });
            let rule;
            (rule, state) = rng.choice(choices)?;
            Some(Edge { to: from, rule })
        })
    }

    pub fn transition(&self, edge: Edge) -> TransitionId {
        self.transitions[edge.rule as usize].expect("an edge is a step")
    }

    /// Whether states tell the values of this cell apart. It is otherwise constant, or nothing depends on it.
    pub fn follows(&self, cell: CellId) -> bool {
        self.layout.fields[cell].bits > 0
    }

    /// The value of each cell that the graph follows, and some initial value for the others.
    pub fn cells(&self, state: StateId) -> Vec<Term> {
        self.layout.unpack(&self.machine.initial[0], &self.packed(state))
    }

    fn packed(&self, state: StateId) -> Vec<u64> {
        let mut words = vec![];
        match &self.states {
            Packed::Stored(store) => store.read(state..state + 1, &mut words),
            Packed::Listed(all) => words.extend(&all[state as usize * self.layout.words..][..self.layout.words]),
        }
        words
    }

    /// The start and the edges of a shortest path to a goal, along edges that are `allowed`.
    pub fn shortest_path(
        &self,
        starts: impl IntoIterator<Item = StateId>,
        allowed: impl Fn(Edge) -> bool,
        is_goal: impl Fn(StateId) -> bool,
    ) -> Option<(StateId, Vec<Edge>)> {
        let mut queue: VecDeque<StateId> = starts.into_iter().collect();
        let mut came_by: FxHashMap<StateId, Option<(StateId, Edge)>> =
            queue.iter().map(|&start| (start, None)).collect();
        let goal = loop {
            let state = queue.pop_front()?;
            if is_goal(state) {
                break state;
            }
            for &edge in self.edges(state).iter().filter(|&&edge| allowed(edge)) {
                if let Entry::Vacant(unseen) = came_by.entry(edge.to) {
                    unseen.insert(Some((state, edge)));
                    queue.push_back(edge.to);
                }
            }
        };
        let back = std::iter::successors(came_by[&goal], |(state, _)| came_by[state]).collect_vec();
        Some((back.last().map_or(goal, |&(start, _)| start), back.iter().rev().map(|&(_, edge)| edge).collect()))
    }

    /// The run along `edges`, from the initial state `first`.
    pub fn run(&self, first: StateId, edges: &[Edge]) -> Run {
        let &(_, row) = self.initial.iter().find(|(state, _)| *state == first).expect("an initial state");
        let sources = [first].into_iter().chain(edges.iter().map(|edge| edge.to));
        let steps = sources
            .zip(edges)
            .flat_map(|(from, edge)| self.layout.steps(&self.machine.rules[edge.rule as usize], &self.packed(from)));
        Run { initial: self.layout.unpack(&self.machine.initial[row], &self.packed(first)), steps: steps.collect() }
    }
}
