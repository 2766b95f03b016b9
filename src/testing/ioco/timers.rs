//! Timers as an observer follows them. A running timer's cell keeps its first value, and the state's zone has its age.

use crate::front::model::{Expr, Id, Pace};
use crate::system::formula::{CellId, Op, Term, Valuation};
use crate::system::lower::{Project, Scope, Transition};

/// Longer durations count as this, some thousand years, so that sums of times cannot overflow.
const LONGEST: i128 = 1 << 46;

/// By how many milliseconds a real system may miss the model's times. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tolerance {
    /// From a message to the answer that the model gives at once.
    pub response: u64,
    /// By which a timer may run out before its time,
    pub earliness: u64,
    /// and after it.
    pub lateness: u64,
}

pub struct ObservedTimer {
    pub name: String,
    pub cell: CellId,
    pub is_ticking: Term,
    /// The time that it runs for from its start.
    span: Term,
    /// How much sooner it may run out.
    window: Term,
    /// It times a slot of a channel, and so whichever message is there.
    pub is_in_channel: bool,
    /// The cell's value once it has run out.
    pub spent: Term,
    /// The cell counts the time waited, and not the time left.
    pub counts_up: bool,
}

pub fn observed_timers(project: &Project) -> Vec<ObservedTimer> {
    let model = &project.model;
    let Some(clock) = model.protocols.iter().find(|it| matches!(it.pace, Pace::Clock(_))) else { return vec![] };
    let value = |expr: &Expr| project.evaluate(expr, Scope::Global).leaves[0];
    let mut timers = vec![];
    for (countdown, effect) in model.countdowns.iter().zip(&clock.effects) {
        let Some(var) = effect.parts().0.map(value) else { continue };
        let Some(cell) = var.cell() else { continue };
        let duration = value(&countdown.duration);
        let is_in_channel = model.channels.iter().any(|it| project.cells.of(it.queue).contains(&cell.index()));
        let counts_up = duration != var && !is_in_channel;
        let (span, spent) = if counts_up { (duration - var, duration) } else { (var, Term::int(0)) };
        let window = countdown.window.as_ref().map_or(Term::int(0), value);
        timers.push(ObservedTimer {
            name: countdown.name.clone(),
            cell,
            window,
            is_in_channel,
            is_ticking: value(&countdown.has_time_left),
            span,
            spent,
            counts_up,
        });
    }
    timers
}

/// The timers that a step bears on, by number, each with the condition that it starts that one anew.
pub fn restarts(timers: &[ObservedTimer], project: &Project, transition: &Transition) -> Vec<(usize, Term)> {
    timers.iter().enumerate().filter_map(|(at, it)| Some((at, it.restart_by(project, transition)?))).collect()
}

/// The condition that writing `value` to `cell` is more than leaving it as it is.
pub fn overwrites(cell: Term, value: Term) -> Term {
    match (value.op(), value.args()) {
        (Op::Ite, &[condition, then, otherwise])
            if then == cell || otherwise.args().contains(&cell) || otherwise == cell =>
        {
            condition.ite(overwrites(cell, then), overwrites(cell, otherwise))
        }
        _ => Term::bool(value != cell),
    }
}

impl ObservedTimer {
    /// The condition that the step starts the timer anew; none if it has no bearing on the timer.
    fn restart_by(&self, project: &Project, transition: &Transition) -> Option<Term> {
        let var = |cell: CellId| project.system.cells[cell].var;
        match transition.writes.iter().find(|(cell, _)| *cell == self.cell) {
            Some(&(cell, value)) => Some(overwrites(var(cell), value)),
            None => transition.writes.iter().any(|it| self.is_ticking.mentions(var(it.0))).then(|| Term::bool(false)),
        }
    }

    pub fn is_ticking(&self, cells: &[Term]) -> Term {
        Valuation::at(cells).value(self.is_ticking)
    }

    /// The least and greatest time from its start to its deadline.
    pub fn span(&self, cells: &[Term]) -> (i64, i64) {
        let bounds = Valuation::at(cells).value(self.span).bounds();
        let least = Valuation::at(cells).value(self.span - self.window).bounds().low;
        (least.unwrap_or(0).clamp(0, LONGEST) as i64, bounds.high.unwrap_or(LONGEST).clamp(0, LONGEST) as i64)
    }

    pub fn longest(&self) -> u64 {
        self.span.bounds().high.unwrap_or(LONGEST).clamp(0, LONGEST) as u64
    }
}
