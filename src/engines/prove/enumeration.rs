//! The search of packed states, with the other methods' rounds in its pauses.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;

use super::schedule::{Rivalry, Schedule};
use super::tuning::{
    FIRST_PAUSE, FIRST_TURN, GENEROUS_STATES, RESTART_GROWTH, SMALL_RANGE, STATES_IF_LIKELY_TO_END,
    STATES_IF_UNLIKELY_TO_END, STATES_PAST_GENEROUS, STEPS_OF_A_NARROW_SYSTEM,
};
use super::{Method, Shared, has_few_values, is_small};
use crate::budget::{Budget, STATES_PER_EFFORT, Stop};
use crate::engines::explore::concrete::{NoPauses, Pauses};
use crate::engines::explore::{Answer, Answers, Options, Question, concrete};
use crate::system::formula::CellId;
use crate::system::lower::System;

/// Settles what the enumeration can, unless the other methods are done first.
pub fn enumerate(shared: &mut Shared, schedule: &mut Schedule) -> Result<(), Stop> {
    let (system, question, options) = (shared.status.system, shared.status.question, shared.options);
    // Every state is counted even of a model that has no target.
    if !schedule.has_work(shared)? && schedule.has_begun {
        return Ok(());
    }
    let is_finite = is_finite(system);
    let is_undisturbed = question.exhaustive && is_finite || options.sample.is_some();
    let attempt = if is_undisturbed { shared.budget } else { shared.solver.budget() }.attempt();
    let due = match (is_undisturbed, is_finite) {
        (true, _) => u64::MAX,
        (false, true) => {
            FIRST_PAUSE * STEPS_OF_A_NARROW_SYSTEM / STEPS_OF_A_NARROW_SYSTEM.max(system.transitions.len() as u64)
        }
        (false, false) => schedule.turn * STATES_IF_UNLIKELY_TO_END,
    };
    let mut interludes = Interludes { shared, schedule, due, ending: None };
    let Some(answers) = charged_search(system, question, options, &attempt.budget, &mut interludes) else {
        return Ok(());
    };
    let ending = interludes.ending;
    let status = &mut shared.status;
    status.safe_depth = status.safe_depth.max(answers.safe_depth);
    status.spread = answers.spread;
    if let Some(ending) = ending {
        // States that were listed in vain count only where they are all that there is to show.
        if ending.as_ref().is_err_and(|stop| *stop != Stop::Satisfied && !stop.is_obstacle()) {
            attempt.keep();
        }
        return ending;
    }
    attempt.keep();
    status.methods.retain(|method| !answers.methods.contains(method));
    status.methods.splice(0..0, answers.methods);
    (status.method, status.shortest) = ("", true);
    let mut limit = None;
    for (target, answer) in answers.each.into_iter().enumerate() {
        match answer {
            Answer::Open(stop) if options.sample.is_some() || !stop.is_obstacle() => limit = Some(stop),
            Answer::Open(_) => {}
            answer => status.settle(target, answer),
        }
    }
    limit.filter(|_| !status.open().is_empty()).map_or(Ok(()), Err)
}

struct Interludes<'a, 'q> {
    shared: &'a mut Shared<'q>,
    schedule: &'a mut Schedule,
    /// The number of states at which the next round is played.
    due: u64,
    /// Set if the other methods have ended the search.
    ending: Option<Result<(), Stop>>,
}

impl Pauses for Interludes<'_, '_> {
    fn is_due(&self, states: u64) -> bool {
        states >= self.due
    }

    fn pause(&mut self, states: u64, reached: Vec<(usize, Answer)>) -> Result<(), Stop> {
        let (shared, schedule) = (&mut *self.shared, &mut *self.schedule);
        (shared.status.method, shared.status.shortest) = (Method::Enumeration.name(), true);
        reached.into_iter().for_each(|(target, answer)| shared.status.settle(target, answer));
        let (system, is_first) = (shared.status.system, schedule.turn == FIRST_TURN);
        let rivalry = match is_first {
            true if is_small(system) => Rivalry::Young,
            true if is_finite(system) => Rivalry::Hopeful,
            false if is_likely_to_end(system, shared) => Rivalry::Hopeful,
            _ => Rivalry::None,
        };
        let round = schedule.round(shared, rivalry).and_then(|goes_on| Ok((goes_on, schedule.has_work(shared)?)));
        match round {
            Ok((true, _)) => {
                let is_hopeful = is_likely_to_end(system, shared);
                // Once only a census is left, the wait for it is short.
                self.due = states.saturating_add(room(system, is_hopeful && schedule.is_awaited(), schedule.turn));
            }
            Ok((false, true)) => self.due = u64::MAX,
            ended => self.ending = Some(ended.map(drop)),
        }
        self.ending.as_ref().map_or(Ok(()), |_| Err(Stop::Satisfied))
    }
}

fn is_finite(system: &System) -> bool {
    system.cells.iter().all(|cell| has_few_values(cell.var, i128::MAX))
}

/// Each cell is of a small type, is a timer, or has stayed small in all random walks.
fn is_likely_to_end(system: &System, shared: &mut Shared) -> bool {
    let waits = system.transitions.iter().filter(|transition| transition.timing.is_waiting());
    let timers: FxHashSet<CellId> = waits.flat_map(|wait| &wait.writes).map(|&(cell, _)| cell).collect();
    system.cells.entries().all(|(id, cell)| {
        has_few_values(cell.var, if timers.contains(&id) { i128::MAX } else { SMALL_RANGE })
            || shared.samples.is_modest(shared.status.system, cell.var)
    })
}

/// The states that a search may list for a turn of this length.
fn room(system: &System, is_likely_to_end: bool, effort: u64) -> u64 {
    let rate = match is_likely_to_end {
        true => STATES_IF_LIKELY_TO_END,
        false if is_finite(system) => STATES_PAST_GENEROUS,
        false => STATES_IF_UNLIKELY_TO_END,
    };
    let ceiling = effort.saturating_mul(STATES_PAST_GENEROUS).saturating_add(GENEROUS_STATES);
    effort.saturating_mul(rate).min(if is_small(system) { u64::MAX } else { ceiling })
}

/// A series of ever larger searches, for a method whose system changes from turn to turn.
#[derive(Default)]
pub struct Restarts {
    /// The effort that the last search was granted.
    effort: u64,
}

impl Restarts {
    pub fn is_due(&self, effort: u64) -> bool {
        effort >= self.effort.saturating_mul(RESTART_GROWTH)
    }

    /// The answers, and whether its room cut the search short; `None` if the data is not cheap to enumerate.
    pub fn search(
        &mut self,
        system: &System,
        question: &Question,
        options: &Options,
        shared: &mut Shared,
        effort: u64,
    ) -> Option<(Answers, bool)> {
        // The first search may come before any random walk, and goes by the types alone.
        let is_hopeful = if self.effort == 0 { is_finite(system) } else { is_likely_to_end(system, shared) };
        self.effort = effort;
        let room = room(system, is_hopeful, effort / RESTART_GROWTH);
        let budget = shared.solver.budget();
        let attempt = budget.slice(None, Some(room)).attempt();
        let answers = charged_search(system, question, options, &attempt.budget, &mut NoPauses)?;
        let cut = budget.max_states() != Some(room) && answers.each.contains(&Answer::Open(Stop::States(room)));
        // The next search will list the same states again.
        if !cut {
            attempt.keep();
        }
        Some((answers, cut))
    }
}

fn charged_search(
    system: &System,
    question: &Question,
    options: &Options,
    budget: &Budget,
    pauses: &mut dyn Pauses,
) -> Option<Answers> {
    let states = || budget.counters().states.load(Relaxed);
    let before = states();
    let answers = concrete::search(system, question, options, budget, pauses);
    budget.spend(states().saturating_sub(before) / STATES_PER_EFFORT);
    answers
}
