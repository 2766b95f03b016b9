//! One transition for each move: its marking, its guards and its protocols, in that order.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::cells::Cells;
use super::evaluate::Evaluator;
use super::{Fault, FaultKind, Param, Project, Timing, Transition, TransitionId};
use crate::front::model::{Call, Id, Model, ProtocolId, Table};
use crate::system::control::{Control, InstanceId, Move, MoveId};
use crate::system::formula::{CellId, Term};

/// What one call of a protocol does, whichever move it is part of.
struct Action {
    params: Vec<Param>,
    guard: Term,
    faults: Vec<Fault>,
    writes: Vec<(CellId, Term)>,
}

/// The instance, the protocol, the identity of each argument, and the number of the first parameter.
type CallKey = (InstanceId, ProtocolId, Vec<Option<usize>>, usize);

struct Lowering<'p> {
    model: &'p Model,
    control: &'p Control,
    cells: &'p Cells,
    actions: FxHashMap<CallKey, Action>,
}

pub fn transitions(model: &Model, control: &Control, cells: &Cells) -> Table<TransitionId, Transition> {
    let mut lowering = Lowering { model, control, cells, actions: FxHashMap::default() };
    control.moves.entries().map(|(id, step)| lowering.transition(id, step)).collect()
}

impl Project {
    /// The transition as the model now has it, after a change to its protocol. Other steps' claims on it are left out.
    pub fn lower_anew(&self, id: TransitionId) -> Transition {
        let (Project { model, control, cells, .. }, old) = (self, &self.system.transitions[id]);
        let mut lowering = Lowering { model, control, cells, actions: FxHashMap::default() };
        lowering.transition(old.source, &control.moves[old.source])
    }
}

impl Lowering<'_> {
    fn transition(&mut self, source: MoveId, step: &Move) -> Transition {
        let mut evaluator = Evaluator::new(self.model, self.control, self.cells, None);
        evaluator.require(self.cells.allow(step.from, &step.needs));
        for test in &step.tests {
            evaluator.instance = Some(test.instance);
            let holds = evaluator.scalar(&test.condition);
            evaluator.require(holds.equals(Term::bool(test.expected)));
        }
        let (mut params, mut writes) = (vec![], vec![]);
        for (instance, call) in &step.calls {
            let action = self.action(*instance, call, params);
            let reached = evaluator.alive;
            evaluator.faults.extend(action.faults.iter().map(|fault| Fault { when: reached & fault.when, ..*fault }));
            evaluator.require(action.guard);
            params = action.params.clone();
            writes.extend(&action.writes);
        }
        for &(place, added) in step.passage.changes.iter().filter(|(_, change)| *change > 0) {
            let count = self.cells.count(place);
            if count.cell().is_some() {
                let span = self.control.node_at(self.model, place).span;
                evaluator.fault(FaultKind::Overflow(place), span, !count.bounds().contain(count + Term::int(added)));
            }
        }
        writes.extend(
            self.cells.change(&step.passage.changes).into_iter().filter_map(|(var, value)| Some((var.cell()?, value))),
        );
        writes.sort_by_key(|&(cell, _)| cell);
        evaluator.faults.retain(|fault| !fault.when.is_false());
        let timing = if self.control.is_due(self.model, step) { Timing::Due } else { Timing::Deferrable };
        let (guard, faults) = (evaluator.alive, evaluator.faults);
        Transition { source, from: step.from, params, guard, writes, faults, optional: step.optional, timing }
    }

    fn action(&mut self, instance: InstanceId, call: &Call, mut params: Vec<Param>) -> &Action {
        let args = call.args.iter().map(|arg| arg.as_ref().map(|arg| Arc::as_ptr(&arg.kind).addr())).collect();
        self.actions.entry((instance, call.protocol, args, params.len())).or_insert_with(|| {
            let mut evaluator = Evaluator::new(self.model, self.control, self.cells, Some(instance));
            evaluator.enter(call, &mut params);
            evaluator.apply(&mut params);
            let changed = evaluator.next.iter().filter(|&(&cell, &value)| self.cells.vars[cell] != value);
            let writes = changed.map(|(&cell, &value)| (CellId::new(cell), value)).collect_vec();
            Action { params, guard: evaluator.alive, faults: evaluator.faults, writes }
        })
    }
}
