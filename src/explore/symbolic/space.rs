//! Symbolic states, their successors, and the targets that they meet.

use std::sync::atomic::Ordering::Relaxed;

use super::{Flow, Ledger};
use crate::budget::Stop;
use crate::formula::{Substitution, Term};
use crate::lower::{Cell, System, Target, TransitionId, Way};
use crate::model::Id;
use crate::solver::{Solver, known, pin, variables};
use crate::transformer::{assign, parameters, project_cases};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// For each cell its ground value, or its own variable if it is symbolic or dead.
    pub values: Box<[Term]>,
    /// What the symbolic cells satisfy.
    pub formula: Term,
}

/// A target that a state meets in this way, or why that is not known.
pub type Meeting = (usize, Result<Way, Stop>);

pub struct Space {
    pub system: System,
    pub flow: Flow,
    /// The cells that are kept concrete where they have one value.
    concrete: Vec<bool>,
    /// For each transition the ways that end with it, and last those that need no step.
    ways: Vec<Vec<(usize, Way)>>,
    deadlocks: Vec<usize>,
}

impl State {
    /// Puts the concrete cells' values in place.
    pub fn valuation(&self, system: &System) -> Substitution {
        Substitution::new(self.pins(system))
    }

    /// All that the state says, as one formula.
    pub fn describe(&self, system: &System) -> Term {
        Term::all(self.pins(system).map(|(cell, value)| cell.equals(value))) & self.formula
    }

    /// The initial states, with nothing projected away.
    pub fn initial(system: &System) -> State {
        let values = system.cells.iter().map(|cell| cell.initial.unwrap_or(cell.var)).collect();
        let mut state = State { values, formula: system.assumption };
        state.formula = state.valuation(system).apply(state.formula);
        state
    }

    fn pins(&self, system: &System) -> impl Iterator<Item = (Term, Term)> {
        system.cells.iter().map(|cell| cell.var).zip(self.values.iter().copied()).filter(|(cell, value)| cell != value)
    }
}

impl Space {
    /// `system` is the ledger's, perhaps with more transitions. Control is concrete, and so is the data that `concrete` picks.
    pub fn new(system: System, ledger: &Ledger, concrete: impl Fn(&Cell) -> bool) -> Space {
        let flow = Flow::new(&system, ledger.question);
        let concrete =
            system.cells.iter().enumerate().map(|(at, cell)| flow.is_control(at) || concrete(cell)).collect();
        let mut ways = vec![vec![]; system.transitions.len() + 1];
        let mut deadlocks = vec![];
        for target in ledger.open() {
            match &ledger.question.targets[target].0 {
                Target::Any(own) => own
                    .iter()
                    .for_each(|&way| ways[way.step.map_or(system.transitions.len(), Id::index)].push((target, way))),
                Target::Deadlock => deadlocks.push(target),
            }
        }
        Space { system, flow, concrete, ways, deadlocks }
    }

    pub fn initial(&self, solver: &Solver) -> Result<Vec<State>, Stop> {
        let first = State::initial(&self.system);
        let free = self.system.cells.iter().map(|cell| cell.var).collect();
        let writes = first.values.iter().copied().enumerate().filter(|(_, value)| value.is_ground()).collect();
        self.image(free, first.formula, writes, vec![], solver)
    }

    pub fn successors(&self, state: &State, solver: &Solver) -> Result<Vec<(TransitionId, State)>, Stop> {
        let mut valuation = state.valuation(&self.system);
        let mut successors = vec![];
        for id in self.flow.transitions(&state.values) {
            let transition = &self.system.transitions[id];
            let before = state.formula & valuation.apply(transition.guard);
            solver.spend(2 + state.values.len() / 8);
            if !before.is_false() {
                let writes =
                    transition.writes.iter().map(|&(cell, value)| (cell.index(), valuation.apply(value))).collect();
                let states = self.image(state.values.clone(), before, writes, parameters(transition), solver)?;
                successors.extend(states.into_iter().map(|next| (id, next)));
            }
        }
        solver.budget().counters().transitions.fetch_add(successors.len() as u64, Relaxed);
        Ok(successors)
    }

    /// The open targets that `state` meets as it is, or else with one more step.
    pub fn meetings(
        &self,
        state: &State,
        with_step: bool,
        ledger: &Ledger,
        solver: &Solver,
    ) -> Result<Vec<Meeting>, Stop> {
        let mut valuation = state.valuation(&self.system);
        let transitions = self.flow.transitions(&state.values);
        let lists =
            if with_step { transitions.iter().map(|id| id.index()).collect() } else { vec![self.ways.len() - 1] };
        let mut ways: Vec<(usize, Way)> = lists.into_iter().flat_map(|list| &self.ways[list]).copied().collect();
        for &target in self.deadlocks.iter().filter(|&&target| !with_step && ledger.is_open(target)) {
            // Transitions beyond the ledger's are made of its own, so they rule out no other deadlock.
            let obliged = transitions
                .iter()
                .filter(|&&id| ledger.system.transitions.get(id.index()).is_some_and(|own| !own.optional));
            let stuck = Term::all(obliged.map(|&id| !valuation.apply(ledger.ready(id))).chain([self.system.waiting]));
            ways.push((target, Way { condition: stuck, step: None }));
        }
        let mut meetings: Vec<Meeting> = vec![];
        for (target, way) in ways.into_iter().filter(|&(target, _)| ledger.is_open(target)) {
            solver.spend(1);
            let condition = valuation.apply(way.condition);
            match solver.satisfiable(if condition.is_false() { condition } else { state.formula & condition }) {
                Ok(false) => {}
                Ok(true) => meetings.push((target, Ok(way))),
                Err(stop @ Stop::Undecided(_)) => meetings.push((target, Err(stop))),
                Err(stop) => return Err(stop),
            }
        }
        Ok(meetings)
    }

    /// The states after `writes`, where `before` held. One that the solver cannot decide is kept.
    fn image(
        &self,
        mut values: Box<[Term]>,
        before: Term,
        mut writes: Vec<(usize, Term)>,
        mut hidden: Vec<Term>,
        solver: &Solver,
    ) -> Result<Vec<State>, Stop> {
        let var = |cell: usize| (*self.system.cells)[cell].var;
        let is_concrete = |&(cell, value): &(usize, Term)| self.concrete[cell] && value.is_ground();
        writes.iter().for_each(|write| values[write.0] = if is_concrete(write) { write.1 } else { var(write.0) });
        let live = self.flow.live(&values);
        live.zeroes().for_each(|cell| values[cell] = var(cell));
        writes.retain(|write| live[write.0] && !is_concrete(write));
        if before.is_true() && writes.is_empty() {
            return Ok(vec![State { values, formula: before }]);
        }
        let (relation, earlier) =
            assign(before, &writes.iter().map(|&(cell, value)| (var(cell), value)).collect::<Vec<_>>());
        let parts = relation.conjuncts();
        let is_gone = |variable: &Term| {
            variable.cell().is_some_and(|cell| !live[cell.index()] || values[cell.index()] != *variable)
        };
        for &part in &parts {
            let gone: Vec<Term> = variables(part)
                .iter()
                .copied()
                .filter(|variable| is_gone(variable) && !hidden.contains(variable))
                .collect();
            hidden.extend(gone);
        }
        hidden.extend(earlier);
        solver.budget().counters().transformer_calls.fetch_add(1, Relaxed);
        let mut states = vec![];
        for case in project_cases(relation, &hidden) {
            solver.spend(parts.len() * (6 + parts.len()));
            let (mut values, mut rest) = (values.clone(), case.conjuncts());
            rest.retain(|&part| {
                let pinned =
                    pin(part).and_then(|(variable, value)| Some((variable.cell()?.index(), value))).filter(is_concrete);
                pinned.inspect(|&(cell, value)| values[cell] = value).is_none()
            });
            let mut state = State { values, formula: Term::all(rest) };
            if state.formula != case {
                state.formula = state.valuation(&self.system).apply(state.formula);
            }
            if known(solver.satisfiable(state.formula))? != Some(false) {
                states.push(state);
            }
        }
        Ok(states)
    }
}
