//! Maps and protocols as one list of transitions over plain cells.
//!
//! The meaning of lists, arrays, faults and simultaneous writes is written here, once.

mod cells;
mod clock;
mod effects;
mod evaluate;
mod fallbacks;
mod hazards;
pub mod leaves;
mod outline;
mod system;
mod transitions;

pub use cells::Cells;
pub use clock::Clock;
pub use hazards::{Hazard, Site};
pub use outline::{Axis, Outline, Position};
pub use system::*;

use itertools::Itertools;

use crate::front::model::{AttributeId, BindingId, Diagnostic, Expr, Id, Model, ProtocolId, Table, Value};
use crate::system::control::{Control, InstanceId, PlaceId};
use crate::system::formula::{Substitution, Term};
use evaluate::Evaluator;
use leaves::values;

/// A model with its moves and its transitions.
#[derive(Clone, Debug)]
pub struct Project {
    pub model: Model,
    pub control: Control,
    pub cells: Cells,
    pub system: System,
    /// None if the model has no timer with a duration.
    pub clock: Option<Clock>,
}

/// What the names in an expression can stand for, besides attributes.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    Global,
    /// The parameters of this instance's map.
    Instance(InstanceId),
    /// Those, and the parameters, `lets` and primed attributes of the protocol at this position in
    /// the transition's `Move::calls`. Free arguments are the transition's own `Name::Param`s.
    Step(TransitionId, usize),
}

#[derive(Clone, Debug)]
pub struct Evaluated {
    /// Meaningful where `sound` holds.
    pub leaves: Vec<Term>,
    pub faults: Vec<Fault>,
    /// None of the faults happens.
    pub sound: Term,
}

impl Project {
    pub fn new(model: Model) -> Result<Project, Vec<Diagnostic>> {
        let control = Control::new(&model)?;
        let (cells, table) = Cells::new(&model, &control);
        let transitions = transitions::transitions(&model, &control, &cells);
        let waiting = cells.waiting(&model, &control, &table);
        let outline = Outline::new(&model, &control, &cells, &table).into();
        let system = System { cells: table, assumption: Term::bool(true), transitions, waiting, outline };
        let mut project = Project { model, control, cells, system, clock: None };
        project.restrict_fallbacks();
        project.clock = project.start_clock();
        project.system.assumption = project.assumption();
        Ok(project)
    }

    fn assumption(&self) -> Term {
        let unknown = self.model.attributes.entries().filter(|(_, attribute)| attribute.initial.is_none());
        let padding = unknown.flat_map(|(id, attribute)| {
            let cells = &self.cells.vars[self.cells.of(id)];
            cells.iter().zip(values::padded(&attribute.ty, cells)).map(|(cell, padded)| {
                match (padded.op(), padded.args()) {
                    (crate::system::formula::Op::Ite, &[used, then, otherwise]) => {
                        used.ite(cell.equals(then), cell.equals(otherwise))
                    }
                    _ => cell.equals(padded),
                }
            })
        });
        let assumed = self.model.assumptions.iter().map(|assumption| self.condition(assumption, Scope::Global));
        let mut known = Substitution::new(self.system.cells.iter().filter_map(|cell| Some((cell.var, cell.initial?))));
        known.apply(Term::all(padding.chain(assumed)))
    }

    pub fn evaluate(&self, expr: &Expr, scope: Scope) -> Evaluated {
        let mut evaluator = Evaluator::new(&self.model, &self.control, &self.cells, None);
        match scope {
            Scope::Global => {}
            Scope::Instance(instance) => evaluator.instance = Some(instance),
            Scope::Step(transition, position) => {
                let transition = &self.system.transitions[transition];
                let mut params = vec![];
                for (instance, call) in self.control.moves[transition.source].calls.iter().take(position + 1) {
                    evaluator.instance = Some(*instance);
                    evaluator.apart(|evaluator| evaluator.enter(call, &mut params));
                }
                evaluator.next = transition.writes.iter().map(|&(cell, value)| (cell.index(), value)).collect();
            }
        }
        let leaves = evaluator.value(expr);
        Evaluated { leaves, faults: evaluator.faults, sound: evaluator.alive }
    }

    /// A formula evaluates, without a fault, to true.
    pub fn condition(&self, formula: &Expr, scope: Scope) -> Term {
        let evaluated = self.evaluate(formula, scope);
        evaluated.sound & evaluated.leaves[0]
    }

    /// The step takes the arm that a clause of the protocol at `call` stands in. It is true outside any arm.
    pub fn taken(&self, when: Option<&Expr>, step: TransitionId, call: usize) -> Term {
        when.map_or(Term::bool(true), |condition| self.condition(condition, Scope::Step(step, call)))
    }

    /// For each protocol, the target that it leads to a next state.
    pub fn applications(&self) -> Table<ProtocolId, Target> {
        let mut ways: Table<ProtocolId, Vec<Way>> = self.model.protocols.iter().map(|_| vec![]).collect();
        for (id, transition) in self.system.transitions.entries().filter(|(_, transition)| !transition.guard.is_false())
        {
            for (_, call) in &self.control.moves[transition.source].calls {
                ways[call.protocol].push(Way { condition: transition.guard, step: Some(id) });
            }
        }
        ways.iter().cloned().map(Target::Any).collect()
    }

    /// The value of each attribute in a state of ground terms.
    pub fn values(&self, state: &[Term]) -> Table<AttributeId, Value> {
        self.model.attributes.ids().map(|attribute| self.value(attribute, state)).collect()
    }

    pub fn value(&self, attribute: AttributeId, state: &[Term]) -> Value {
        leaves::decode(&self.model.attributes[attribute].ty, &state[self.cells.of(attribute)])
    }

    /// The marked places of a state of ground terms, with their counts.
    pub fn marking(&self, state: &[Term]) -> Vec<(PlaceId, i32)> {
        let marked = self.system.cells.iter().zip(state).filter_map(|(cell, value)| match &cell.role {
            Role::Lane(places) => Some((*places.get(value.as_int()? as usize)?, 1)),
            Role::Count(place) => Some((*place, value.as_int().filter(|&count| count > 0)? as i32)),
            _ => None,
        });
        marked.sorted_unstable().collect()
    }

    /// The values that a step chose for the free arguments of its protocols.
    pub fn free_arguments(&self, step: &Step) -> Vec<(BindingId, Value)> {
        let leaves = self.system.transitions[step.transition].params.iter().zip(&step.params);
        let by_binding = leaves.chunk_by(|(param, _)| param.binding);
        let decode = |(binding, leaves): (Option<BindingId>, _)| {
            let leaves = Iterator::map(leaves, |(_, leaf): (_, &Term)| *leaf).collect_vec();
            Some((binding?, leaves::decode(&self.model.bindings[binding?].ty, &leaves)))
        };
        by_binding.into_iter().filter_map(decode).collect()
    }
}
