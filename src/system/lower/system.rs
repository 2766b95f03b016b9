//! The transition system that every engine reads.

use std::sync::Arc;

use super::Outline;
use crate::front::model::{AttributeId, BindingId, Span, Table, ids};
use crate::system::control::{MoveId, PlaceId};
use crate::system::formula::{CellId, Substitution, Term};

ids!(
    /// As lowered, transition `n` is move `n`. A system derived from that one may have others.
    TransitionId
);

#[derive(Clone, Debug)]
pub struct System {
    pub cells: Table<CellId, Cell>,
    /// What the cells with no initial value satisfy at first, besides their bounds.
    pub assumption: Term,
    pub transitions: Table<TransitionId, Transition>,
    /// Some token rests at a node that is not idle.
    pub waiting: Term,
    pub outline: Arc<Outline>,
}

#[derive(Clone, Debug)]
pub struct Cell {
    /// `Name::Cell` of this cell, with its sort and bounds.
    pub var: Term,
    /// A ground term, unless the cell may start with any value.
    pub initial: Option<Term>,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// Places that hold at most one token between them. The value is the position of the marked
    /// one, or their number if none is.
    Lane(Vec<PlaceId>),
    /// The number of tokens or triggers on a place.
    Count(PlaceId),
    /// A leaf of an attribute, by its position among that attribute's cells.
    Data(AttributeId, usize),
    /// Added by an engine, to watch the run.
    Monitor,
}

#[derive(Clone, Debug)]
pub struct Transition {
    pub source: MoveId,
    /// Where the moving token rests before the step.
    pub from: PlaceId,
    /// What the step chooses. Parameter `n` is `Name::Param(n)`, with its sort and bounds.
    pub params: Vec<Param>,
    /// The step has a next state. This implies that every write lies within its cell's bounds.
    pub guard: Term,
    /// Simultaneous, in the order of cells, and none that leaves its cell as it is.
    pub writes: Vec<(CellId, Term)>,
    /// For any one state and parameters, at most one of these and `guard` holds.
    pub faults: Vec<Fault>,
    /// The step may never be taken, so it does not rule out a deadlock.
    pub optional: bool,
    pub timing: Timing,
}

/// How a step relates to the passing of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// Time stands still while the step is enabled.
    Due,
    /// Time may pass first.
    Deferrable,
    /// Time passes up to the next deadline, which is so many milliseconds away.
    Deadline(Term),
    /// Time passes and stops short of that, by as much as the one parameter says. Pauses of one `tick`, which
    /// divides every duration, reach all that others do: every bound on a timer includes its end.
    Pause { tick: i128 },
}

impl Role {
    pub fn holds_tokens(&self) -> bool {
        matches!(self, Role::Lane(_) | Role::Count(_))
    }
}

impl Timing {
    pub fn is_waiting(self) -> bool {
        matches!(self, Timing::Deadline(_) | Timing::Pause { .. })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub var: Term,
    /// The protocol parameter that this is a leaf of; none for a value that a formula part chooses.
    pub binding: Option<BindingId>,
}

/// A way for an evaluation to stop.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// The expression or effect that faults.
    pub span: Span,
    pub when: Term,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FaultKind {
    Range,
    Index,
    Division,
    EmptyList,
    /// No fault of the model: the step would put more tokens on the place than are counted.
    Overflow(PlaceId),
}

/// Something that a search looks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Met by any one of the ways.
    Any(Vec<Way>),
    /// `System::waiting`, and no transition that is not optional has a next state or a fault.
    Deadlock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Way {
    /// About a reachable state and, with a `step`, some values of that transition's parameters.
    pub condition: Term,
    /// If set, a run to the target ends with this step. `condition` then implies its guard or one of its faults.
    pub step: Option<TransitionId>,
}

/// A run of a system, in ground terms.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// The value of each cell.
    pub initial: Vec<Term>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub transition: TransitionId,
    /// The value of each parameter.
    pub params: Vec<Term>,
}

impl System {
    /// The initial states.
    pub fn initial(&self) -> Term {
        let values = self.cells.iter().filter_map(|cell| Some(cell.var.equals(cell.initial?)));
        Term::all(values.chain([self.assumption]))
    }

    /// The first value of each cell, or its variable if it has none.
    pub fn initial_values(&self) -> Vec<Term> {
        self.cells.iter().map(|cell| cell.initial.unwrap_or(cell.var)).collect()
    }

    /// The states that [`Target::Deadlock`] stands for.
    pub fn deadlock(&self) -> Term {
        let obliged = self.transitions.iter().filter(|transition| !transition.optional);
        Term::all(obliged.map(|transition| !transition.close(transition.enabled())).chain([self.waiting]))
    }

    /// Puts `state`, a term for each cell, and the values of `step` in place of their variables.
    pub fn valuation(&self, state: &[Term], step: Option<&Step>) -> Substitution {
        let cells = self.cells.iter().map(|cell| cell.var).zip(state.iter().copied());
        let params = step.into_iter().flat_map(|step| {
            self.transitions[step.transition].params.iter().map(|param| param.var).zip(step.params.iter().copied())
        });
        Substitution::new(cells.chain(params))
    }

    /// The state after `step`, whose guard is taken on trust.
    pub fn after(&self, state: &[Term], step: &Step) -> Vec<Term> {
        let mut next = state.to_vec();
        self.transitions[step.transition].apply(&mut next, &step.params);
        next
    }

    /// Turns a term about the state after `transition` into one about the state before it.
    /// The result is right where the guard holds.
    pub fn before(&self, transition: &Transition) -> Substitution {
        Substitution::new(transition.writes.iter().map(|&(cell, value)| (self.cells[cell].var, value)))
    }
}

impl Transition {
    /// The step has a next state or a fault.
    pub fn enabled(&self) -> Term {
        Term::any(self.faults.iter().map(|fault| fault.when).chain([self.guard]))
    }

    pub fn rewrite(&mut self, substitution: &mut Substitution) {
        self.guard = substitution.apply(self.guard);
        self.writes.iter_mut().for_each(|(_, value)| *value = substitution.apply(*value));
        self.faults.iter_mut().for_each(|fault| fault.when = substitution.apply(fault.when));
    }

    /// `condition` for some values of the parameters.
    pub fn close(&self, condition: Term) -> Term {
        let chosen = |part: &Term| self.params.iter().any(|param| part.mentions(param.var));
        let (inner, outer): (Vec<Term>, Vec<Term>) = condition.conjuncts().into_iter().partition(chosen);
        Term::all(outer) & self.params.iter().fold(Term::all(inner), |body, param| body.exists(param.var))
    }
}

impl Fault {
    pub fn is_overflow(&self) -> bool {
        matches!(self.kind, FaultKind::Overflow(_))
    }
}

impl Target {
    /// A reachable state that satisfies `condition`.
    pub fn state(condition: Term) -> Target {
        Target::Any(vec![Way { condition, step: None }])
    }
}
