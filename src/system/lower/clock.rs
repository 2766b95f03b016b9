//! When time may pass, and the longest tick that divides every duration.

use std::borrow::Cow;
use std::sync::OnceLock;

use dashu_base::Gcd;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Project, Scope, System, Timing, TransitionId};
use crate::front::model::{Number, Pace};
use crate::front::syntax::limits;
use crate::system::formula::{Op, Term};

#[derive(Clone, Debug)]
pub struct Clock {
    /// For each of `Model::countdowns`.
    pub has_time_left: Vec<Term>,
    /// What divides every duration, in milliseconds. None if no step can be put off, so that all come at deadlines.
    pub tick: Option<i128>,
    /// Whether the model is proved to have no timelock, once that has been tried.
    pub never_freezes: OnceLock<bool>,
    /// The steps in which time passes, with the guards that they would have if no step were ever due.
    unhindered: Vec<(TransitionId, Term)>,
    /// The pause, with the guard that it would have if it could be shorter than a tick.
    free_pause: (TransitionId, Term),
}

impl Project {
    /// Lets time pass only while no step is due, and pause only for a step that can be put off.
    pub(super) fn start_clock(&mut self) -> Option<Clock> {
        let Project { model, control, system, .. } = &*self;
        let paces = |id: TransitionId| control.moves[system.transitions[id].source].paces(model);
        let (deadline, amount) = system.transitions.ids().find_map(|id| {
            paces(id).find_map(|pace| if let Pace::Clock(amount) = pace { Some((id, amount)) } else { None })
        })?;
        let pause = system.transitions.ids().find(|&id| paces(id).any(|pace| matches!(pace, Pace::Pause(_))))?;
        let amount = self.evaluate(amount, Scope::Step(deadline, 0)).leaves[0];
        let value = |expr| self.evaluate(expr, Scope::Global).leaves[0];
        let has_time_left = model.countdowns.iter().map(|timer| value(&timer.has_time_left)).collect();
        let durations = model.countdowns.iter().flat_map(|timer| std::iter::once(&timer.duration).chain(&timer.window));
        let durations = durations.map(value).collect_vec();
        let durations_can_fault =
            model.countdowns.iter().any(|it| !self.evaluate(&it.duration, Scope::Global).sound.is_true());
        let tick = common_divisor(system, &durations, [deadline, pause]);
        let some_enabled = |timing: Timing| {
            let steps = system.transitions.entries().filter(|&(id, _)| id != deadline && id != pause);
            Term::any(steps.filter(|(_, it)| it.timing == timing).map(|(_, it)| it.close(it.enabled())))
        };
        let (quiet, deferred) = (!some_enabled(Timing::Due), some_enabled(Timing::Deferrable));
        let can_pause = Term::bool(system.transitions[pause].params[0].var.bounds().high >= Some(tick));
        let unhindered =
            vec![(deadline, system.transitions[deadline].guard), (pause, system.transitions[pause].guard & can_pause)];

        let step = &mut self.system.transitions[deadline];
        (step.timing, step.guard) = (Timing::Deadline(amount), step.guard & quiet);
        // Time moves no timer out of its range, so only the reading of a duration can fault.
        step.faults.retain(|_| durations_can_fault);
        step.faults.iter_mut().for_each(|fault| fault.when = fault.when & quiet);
        let step = &mut self.system.transitions[pause];
        let free_pause = (pause, step.guard & quiet & deferred);
        (step.timing, step.guard) = (Timing::Pause { tick }, step.guard & can_pause & quiet & deferred);
        // Wherever a pause would fault, so does the step to the deadline.
        step.faults.clear();
        let tick = (!deferred.is_false()).then_some(tick);
        Some(Clock { has_time_left, tick, never_freezes: OnceLock::new(), unhindered, free_pause })
    }
}

impl Project {
    /// The system, with pauses even where no timer is longer than a tick. They lead to no new state, but tests need them.
    pub fn pausing_freely(&self) -> Cow<'_, System> {
        let mut system = Cow::Borrowed(&self.system);
        if let Some(&Clock { free_pause: (pause, guard), .. }) = self.clock.as_ref()
            && system.transitions[pause].guard != guard
        {
            system.to_mut().transitions[pause].guard = guard;
        }
        system
    }
}

impl Clock {
    /// `system` as it would be if time could pass whatever steps are due.
    pub fn without_urgency(&self, system: &System) -> System {
        let mut relaxed = system.clone();
        for &(id, guard) in &self.unhindered {
            relaxed.transitions[id].guard = guard;
        }
        for step in relaxed.transitions.iter_mut().filter(|step| step.timing == Timing::Due) {
            step.timing = Timing::Deferrable;
        }
        relaxed
    }
}

/// A number that divides every value of `durations`, from all that can flow into them outside the `clock` steps.
fn common_divisor(system: &System, durations: &[Term], clock: [TransitionId; 2]) -> i128 {
    let others = system.transitions.entries().filter(|(id, _)| !clock.contains(id));
    let written = others.flat_map(|(_, step)| step.writes.iter().copied()).into_group_map();
    // Each term is a duration as it is, or else, times this factor, one of its summands.
    let mut pending: Vec<(Term, Option<u128>)> = durations.iter().map(|&duration| (duration, None)).collect();
    let mut seen: FxHashMap<(Term, bool), u128> = FxHashMap::default();
    let mut divisor = 0;
    while let Some((term, factor)) = pending.pop() {
        let known = seen.entry((term, factor.is_some())).or_insert(0);
        let scale = gcd(*known, factor.unwrap_or(1));
        if std::mem::replace(known, scale) == scale {
            continue;
        }
        let factor = factor.map(|_| scale);
        let scaled = |number: &Number| {
            let size = i128::try_from(number.numerator()).ok().map(i128::unsigned_abs);
            size.and_then(|size| size.checked_mul(scale)).unwrap_or(scale)
        };
        match (term.op(), term.cell()) {
            // A negative number marks a stopped timer, or is a fault.
            (Op::Number(_), _) if factor.is_none() && term.as_int().is_some_and(|duration| duration < 0) => {}
            (Op::Number(number), _) => divisor = gcd(divisor, scaled(number)),
            (Op::Ite | Op::Pick, _) => {
                // No run is followed beyond a duration that was cut down to the limit.
                let arms = term.args()[1..].iter().filter(|arm| arm.as_int() != Some(limits::DURATION + 1));
                pending.extend(arms.map(|&arm| (arm, factor)));
            }
            (Op::Sum(constant, coefficients), _) => {
                divisor = gcd(divisor, scaled(constant));
                pending.extend(term.args().iter().zip(coefficients).map(|(&part, times)| (part, Some(scaled(times)))));
            }
            (_, Some(cell)) if let Some(initial) = system.cells[cell].initial => {
                let values = written.get(&cell).into_iter().flatten().copied().chain([initial]);
                pending.extend(values.map(|value| (value, factor)));
            }
            _ => divisor = gcd(divisor, scale),
        }
    }
    i128::try_from(divisor).unwrap_or(1).max(1)
}

fn gcd(a: u128, b: u128) -> u128 {
    if a == 0 { b } else { a.gcd(b) }
}
