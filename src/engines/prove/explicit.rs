//! The methods that go through packed states one at a time: stubborn sets, zones and deep walks.

use std::sync::atomic::Ordering::Relaxed;

use super::status::TargetStatus;
use super::tuning::{
    LEAD_BONUS, MANY_TICKS, MOST_LEADS, NARROW_FRONTIER, STRONG_REDUCTION, STUBBORN_TRIAL, WEAK_REDUCTION, WIDE_LANES,
    WIDE_STEPS, ZONE_BONUS,
};
use super::{Engine, Shared};
use crate::budget::{Budget, Obstacle, Stop};
use crate::engines::explore::concrete::{Haul, Hunt, Progress, StubbornSearch, ZoneSearch};
use crate::engines::explore::{Answer, Purpose, Question};
use crate::engines::trace::waiting;
use crate::system::formula::{Name, Term, variables};
use crate::system::lower::{Role, System, Timing};

/// A search that is complete if it comes to its end, as a method.
pub struct Complete<S> {
    search: Option<S>,
    /// The targets that it has not met. One that it met but found no run to stays open to other methods.
    unmet: Vec<bool>,
}

#[derive(Default)]
pub struct Hunting(Option<Hunt>);

impl<S> Default for Complete<S> {
    fn default() -> Self {
        Complete { search: None, unmet: vec![] }
    }
}

pub trait Stepwise: Sized {
    fn new(system: &System, question: &Question) -> Option<Self>;
    fn widened(self, system: &System) -> Option<Self>;
    /// Expands one state, and gives the effort. Each target that it meets is no longer `unmet`, and is settled.
    fn advance(
        &mut self,
        status: &mut TargetStatus,
        unmet: &mut [bool],
        budget: &Budget,
    ) -> Result<(Progress, u64), Stop>;
    /// How many times its share of effort it deserves, by how it compares with the enumeration. With none it gives up.
    fn lead(&self, system: &System) -> u64;
    /// Whether its end is not in sight.
    fn is_widening(&self) -> bool {
        false
    }
    /// The states found, and the steps followed.
    fn size(&self) -> (u64, u64);
}

impl<S: Stepwise> Engine for Complete<S> {
    fn turn(&mut self, Shared { status, solver, budget, .. }: &mut Shared, until: u64) -> Result<bool, Stop> {
        let (system, question) = (status.system, status.question);
        let is_first = self.search.is_none();
        let Some(mut search) = self.search.take().or_else(|| S::new(system, question)) else { return Ok(false) };
        self.unmet.resize(question.targets.len(), true);
        self.unmet.iter_mut().enumerate().for_each(|(target, unmet)| *unmet &= status.is_open(target));
        let (grant, mut spent) = (until - solver.effort(), 0);
        let mut most = grant;
        let is_done = loop {
            let (progress, effort) = search.advance(status, &mut self.unmet, solver.budget())?;
            spent += effort;
            match progress {
                Progress::Complete => break true,
                Progress::Met if status.is_satisfied() || !self.unmet.contains(&true) => break true,
                Progress::Met | Progress::GoesOn => {}
                Progress::Outgrown => match search.widened(system) {
                    Some(wider) => search = wider,
                    None => return Ok(false),
                },
            }
            if spent > most {
                let is_affordable = budget.effort_left().is_none_or(|left| spent < left);
                if spent > grant * search.lead(system) || !is_affordable || is_first && search.is_widening() {
                    break false;
                }
                most = spent + grant;
            }
        };
        solver.spend(spent.min(grant) as usize);
        budget.spend(spent.saturating_sub(grant));
        if !is_done {
            self.search = Some(search).filter(|search| search.lead(system) > 0);
            return Ok(self.search.is_some());
        }
        let (states, steps) = search.size();
        budget.counters().states.fetch_add(states, Relaxed);
        budget.counters().transitions.fetch_add(steps, Relaxed);
        if !status.is_satisfied() {
            for target in (0..self.unmet.len()).filter(|&target| self.unmet[target]) {
                status.settle(target, Answer::Unreachable);
            }
        }
        Ok(false)
    }
}

impl Stepwise for StubbornSearch {
    fn new(system: &System, question: &Question) -> Option<Self> {
        StubbornSearch::new(system, question)
    }

    fn widened(self, system: &System) -> Option<Self> {
        StubbornSearch::widened(self, system)
    }

    fn advance(
        &mut self,
        status: &mut TargetStatus,
        unmet: &mut [bool],
        budget: &Budget,
    ) -> Result<(Progress, u64), Stop> {
        let mut found = vec![];
        let progress = StubbornSearch::advance(self, status.system, status.question, unmet, &mut found, budget)?;
        found.into_iter().for_each(|(target, answer)| status.settle(target, answer));
        Ok((progress, self.take_effort()))
    }

    fn lead(&self, _: &System) -> u64 {
        let (followed, enabled) = self.steps();
        match followed * 100 / enabled.max(1) {
            ..=STRONG_REDUCTION => LEAD_BONUS * (enabled / followed.max(1)).clamp(1, MOST_LEADS),
            WEAK_REDUCTION.. if self.states() > STUBBORN_TRIAL => 0,
            _ => 1,
        }
    }

    fn is_widening(&self) -> bool {
        self.frontier() > NARROW_FRONTIER
    }

    fn size(&self) -> (u64, u64) {
        (self.states(), self.steps().0)
    }
}

impl Stepwise for ZoneSearch {
    fn new(system: &System, question: &Question) -> Option<Self> {
        ZoneSearch::new(system, question)
    }

    fn widened(self, _: &System) -> Option<Self> {
        ZoneSearch::widened(self)
    }

    fn advance(
        &mut self,
        status: &mut TargetStatus,
        unmet: &mut [bool],
        budget: &Budget,
    ) -> Result<(Progress, u64), Stop> {
        let mut found = vec![];
        let progress = ZoneSearch::advance(self, unmet, &mut found, budget)?;
        for (target, plan) in found {
            let (goal, purpose) = &status.question.targets[target];
            let answer =
                match plan.and_then(|plan| waiting::scheduled(status.system, goal, &plan.initial, &plan.actions)) {
                    Some(run) => Answer::Reached(Some(run).filter(|_| *purpose != Purpose::Census)),
                    None => Answer::Open(Stop::Obstacle(Obstacle::NoValues)),
                };
            status.settle(target, answer);
        }
        Ok((progress, self.take_effort()))
    }

    fn lead(&self, system: &System) -> u64 {
        if has_many_ticks(system) { ZONE_BONUS } else { 1 }
    }

    fn size(&self) -> (u64, u64) {
        (self.states(), self.steps())
    }
}

/// Whether the enumeration would tell many moments of one timer apart.
pub fn has_many_ticks(system: &System) -> bool {
    let pause = system.transitions.iter().find_map(|step| match step.timing {
        Timing::Pause { tick } => Some((step, tick)),
        _ => None,
    });
    let Some((pause, tick)) = pause else { return false };
    let starts = system.transitions.iter().filter(|step| !step.timing.is_waiting()).flat_map(|step| &step.writes);
    let durations = starts.filter(|(cell, _)| pause.writes.iter().any(|(timer, _)| timer == cell));
    let is_picked = |duration: Term| variables(duration).iter().any(|it| matches!(it.name(), Some(Name::Param(_))));
    let mut long = durations.map(|&(_, duration)| duration).filter(|it| it.bounds().high > Some(MANY_TICKS * tick));
    long.any(|duration| !pause.guard.is_false() || is_picked(duration))
}

/// Whether there are so many tokens and steps that even the first layers of the enumeration are costly.
pub fn is_wide(system: &System) -> bool {
    let lanes = system.cells.iter().filter(|cell| matches!(cell.role, Role::Lane(_))).count();
    lanes >= WIDE_LANES && system.transitions.len() >= WIDE_STEPS
}

impl Engine for Hunting {
    fn turn(&mut self, Shared { status, solver, .. }: &mut Shared, until: u64) -> Result<bool, Stop> {
        let (system, question) = (status.system, status.question);
        self.0 = self.0.take().or_else(|| Hunt::new(system, question));
        let Some(hunt) = &mut self.0 else { return Ok(false) };
        while solver.effort() < until && !status.is_satisfied() && !status.open().is_empty() {
            let Some(Haul { found, effort }) =
                hunt.walk(system, question, |target| status.is_open(target), solver.budget())?
            else {
                return Ok(false);
            };
            solver.spend(effort as usize);
            found.into_iter().for_each(|(target, answer)| status.settle(target, answer));
        }
        Ok(true)
    }
}
