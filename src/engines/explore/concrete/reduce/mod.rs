//! Reductions. None changes which targets are reachable, and each can be switched off.

mod dead;
mod private;
mod scalarset;
mod shorten;
mod slice;
mod symmetry;

pub use scalarset::scalarset;
pub use shorten::to_causes;
pub use slice::without_unread_cells;

use super::layout::Family;
use super::machine::{Cheap, Machine};
use crate::engines::explore::{Answer, Answers, Question};
use crate::system::lower::System;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reductions {
    /// Values that are never read again are cleared.
    pub dead_cells: bool,
    /// Steps that no other token can notice are taken together with the step before.
    pub private_steps: bool,
    /// States that differ only in which copy of an agent is which count as one.
    pub symmetry: bool,
}

impl Reductions {
    pub const ALL: Reductions = Reductions { dead_cells: true, private_steps: true, symmetry: true };
    pub const NONE: Reductions = Reductions { dead_cells: false, private_steps: false, symmetry: false };

    /// The reduced machine. The reductions that changed something are added to `used`.
    pub(super) fn machine(
        self,
        system: &System,
        question: &Question,
        cheap: Cheap,
        used: &mut Vec<String>,
    ) -> Option<Machine> {
        let sliced = self.dead_cells.then(|| slice::without_unread_cells(system, question)).flatten();
        let mut machine = Machine::new(sliced.as_ref().unwrap_or(system), question, cheap)?;
        if machine.initial.is_empty() {
            return Some(machine);
        }
        if self.private_steps && private::fold(&mut machine) {
            used.push("partial-order reduction".into());
        }
        if self.dead_cells && dead::clear(&mut machine) | sliced.is_some() {
            used.push("clearing of dead attributes".into());
        }
        Some(machine)
    }

    pub(super) fn families(self, machine: &Machine) -> Vec<Family> {
        if self.symmetry { symmetry::families(machine) } else { vec![] }
    }

    /// Folded steps lengthen runs with work that does not matter; this takes it out again.
    pub(super) fn shorten(self, system: &System, question: &Question, answers: &mut Answers) {
        for (answer, (target, _)) in answers.each.iter_mut().zip(&question.targets).filter(|_| self.private_steps) {
            if let Answer::Reached(Some(run)) = answer {
                shorten::to_causes(system, target, run);
            }
        }
    }
}
