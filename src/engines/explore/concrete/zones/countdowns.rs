//! Timers on maps as countdowns. Their cells hold the time that a token has waited, where a zone holds the time left.

use itertools::Itertools;

use crate::engines::explore::Question;
use crate::front::model::Id;
use crate::system::formula::{CellId, Op, Substitution, Term};
use crate::system::lower::{Role, System, Timing};

/// Has the cell of each timer on a map hold the time left while its token waits, and zero otherwise.
/// None unless each has a constant duration, and is reset by every step that ends the wait.
pub fn convert(system: &mut System, question: &mut Question) -> Option<()> {
    let pause = system.transitions.iter().find(|step| matches!(step.timing, Timing::Pause { .. }))?.clone();
    let amount = pause.params[0].var;
    for &(cell, value) in &pause.writes {
        let var = system.cells[cell].var;
        if let (Op::Ite, &[ticks, advanced, kept]) = (value.op(), value.args())
            && (advanced, kept) == (var + amount, var)
            && system.cells[cell].role != Role::Monitor
        {
            let (is_waiting, duration) = (ticks.replace(var, Term::int(0)), Term::int(var.bounds().high?));
            let is_about_tokens = |it: &Term| it.cell().is_some_and(|cell| system.cells[cell].role.holds_tokens());
            if ticks != is_waiting & var.below(duration) || !Term::variables([is_waiting]).iter().all(is_about_tokens) {
                return None;
            }
            count_down(system, question, cell, is_waiting, duration)?;
        }
    }
    Some(())
}

fn count_down(
    system: &mut System,
    question: &mut Question,
    cell: CellId,
    is_waiting: Term,
    duration: Term,
) -> Option<()> {
    let (var, zero) = (system.cells[cell].var, Term::int(0));
    let mut waited = Substitution::new([(var, is_waiting.ite(duration - var, zero))]);
    for id in system.transitions.ids() {
        let mut step = system.transitions[id].clone();
        let waits_after = system.before(&step).apply(is_waiting);
        let written = step.writes.iter().position(|write| write.0 == cell).map(|at| step.writes.remove(at).1);
        let left = match (step.timing, written) {
            (Timing::Pause { .. }, _) => zero.below(var).ite(var - step.params[0].var, var),
            // Zones take only the cells from this step.
            (Timing::Deadline(_), _) => zero,
            (_, Some(time)) if time == zero => waits_after.ite(duration, zero),
            (_, Some(time))
                if time == duration && waits_after == is_waiting && (step.guard & !is_waiting).is_false() =>
            {
                zero
            }
            (_, None) if waits_after == is_waiting => var,
            (_, None) if Term::all([step.guard, is_waiting, !waits_after]).is_false() => {
                (waits_after & !is_waiting).ite(duration, var)
            }
            _ => return None,
        };
        step.rewrite(&mut waited);
        if left != var {
            step.writes =
                step.writes.into_iter().chain([(cell, left)]).sorted_by_key(|write| write.0.index()).collect();
        }
        system.transitions[id] = step;
    }
    question.ways().for_each(|way| way.condition = waited.apply(way.condition));
    let waits_at_first = system.valuation(&system.initial_values(), None).apply(is_waiting);
    system.cells[cell].initial = Some(waits_at_first.ite(duration, zero));
    Some(())
}
