//! The methods take turns, each round twice as long as the last.

use super::tuning::{
    self, CELLS_PER_EFFORT, CENSUS_EFFORT, CROWD, FIRST_TURN, HUNT_BONUS, LONGEST_TURN, SHORTENING_TURN,
};
use super::{Engine, Method, Shared, is_small};
use crate::budget::{Obstacle, Stop};
use crate::engines::explore::Purpose;
use crate::engines::solver::known;

pub struct Schedule {
    entries: Vec<Scheduled>,
    /// The length of the next round's turns.
    pub turn: u64,
    pub has_begun: bool,
    /// The effort at which the wait for targets that no verdict depends on ends.
    census_until: Option<u64>,
}

/// How the enumeration stands while a round is played.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rivalry {
    /// It is over, or has little hope of an end.
    None,
    /// It is likely to end.
    Hopeful,
    /// It may well end in less time than a solver takes to start.
    Young,
    /// It has yet to begin, and a search that leaves out states may spare it.
    Unborn,
}

impl Rivalry {
    fn admits(self, method: Method) -> bool {
        match self {
            Rivalry::None | Rivalry::Hopeful => true,
            Rivalry::Young => method.is_reduction(),
            // A walk's run is seldom short, so the enumeration has the first try at finding one.
            Rivalry::Unborn => method.is_reduction() && method != Method::Hunt,
        }
    }
}

impl Schedule {
    pub fn new(shared: &Shared, methods: &[Method]) -> Schedule {
        let options = shared.options;
        let is_allowed = |method: &Method| {
            !method.is_reduction() || options.reduce && (!options.symbolic || *method == Method::Groups)
        };
        let entry = |method: Method| {
            Some(Scheduled { method, engine: method.engine()?, debt: shared.first_debt(method), is_done: false })
        };
        let entries = methods.iter().copied().filter(is_allowed).filter_map(entry).collect();
        Schedule { entries, turn: FIRST_TURN, has_begun: false, census_until: None }
    }

    pub fn comes_before_enumeration(&self, shared: &Shared) -> bool {
        let debt = shared.first_debt(Method::Enumeration);
        debt > 0 && self.turn <= debt
    }

    /// Whether some verdict was still waiting for an answer at the last look.
    pub fn is_awaited(&self) -> bool {
        self.census_until.is_none()
    }

    /// Gives each method a turn. False once no more rounds are needed, or of use.
    pub fn round(&mut self, shared: &mut Shared, rivalry: Rivalry) -> Result<bool, Stop> {
        let (held_back, left) = (shared.status.provisional(), shared.budget.effort_left());
        let (is_unlisted, is_small) = (rivalry == Rivalry::None, is_small(shared.status.system));
        for at in 0..self.entries.len() {
            if !self.has_work(shared)? {
                return Ok(false);
            }
            self.has_begun = true;
            let entry = &mut self.entries[at];
            if rivalry.admits(entry.method) {
                let bonus = if entry.method == Method::Hunt && rivalry != Rivalry::None { HUNT_BONUS } else { 1 };
                entry.take_turn(shared, self.turn / 4 * bonus * tuning::share(entry.method, is_unlisted, is_small))?;
            }
            // The enumeration has had its chance to find shorter runs, and would take long over these.
            if rivalry != Rivalry::None && shared.options.reduce {
                shared.status.accept(&shared.status.provisional());
            }
        }
        self.entries.retain(|entry| !entry.is_done);
        let can_shorten = rivalry != Rivalry::None || self.entries.iter().any(|it| it.method.finds_shortest_runs());
        if !can_shorten || (shared.options.reduce && self.turn >= SHORTENING_TURN) {
            shared.status.accept(&held_back);
        }
        // Some methods sit out turns that are too short, and what the budget has left will not grow.
        if self.turn == LONGEST_TURN && left.is_some() && left == shared.budget.effort_left() {
            return Err(Stop::Effort);
        }
        if rivalry != Rivalry::Unborn {
            self.turn = LONGEST_TURN.min(2 * self.turn);
        }
        let goes_on = self.has_work(shared)? && !self.entries.is_empty();
        if goes_on {
            shared.solver.budget().check()?;
        }
        Ok(goes_on)
    }

    /// Whether a target is open. Fails if one is, but nobody should wait for it.
    pub fn has_work(&mut self, Shared { status, solver, .. }: &mut Shared) -> Result<bool, Stop> {
        status.shortest = true;
        let (open, effort) = (status.open(), solver.effort());
        let is_census = |&target: &usize| status.purpose(target) == Purpose::Census;
        if status.is_satisfied() {
            Err(Stop::Satisfied)
        } else if !open.is_empty()
            && open.iter().all(is_census)
            && effort > *self.census_until.get_or_insert(effort + effort.max(CENSUS_EFFORT))
        {
            Err(Stop::Obstacle(Obstacle::Unawaited))
        } else {
            Ok(!open.is_empty())
        }
    }
}

impl Shared<'_> {
    /// The effort that `method` must save up before its first turn.
    fn first_debt(&self, method: Method) -> u64 {
        let cells = &self.status.system.cells;
        let tokens = cells.iter().filter(|cell| cell.role.holds_tokens()).count();
        let is_asked_for =
            method == Method::Enumeration && (self.status.question.exhaustive || self.options.sample.is_some());
        if tokens <= CROWD || matches!(method, Method::Backward | Method::Regression) || is_asked_for {
            return 0;
        }
        (tokens * cells.len() / CELLS_PER_EFFORT) as u64
    }
}

/// A method in the schedule.
struct Scheduled {
    method: Method,
    engine: Box<dyn Engine>,
    /// The effort by which earlier turns were overrun.
    debt: u64,
    is_done: bool,
}

impl Scheduled {
    fn take_turn(&mut self, shared: &mut Shared, grant: u64) -> Result<(), Stop> {
        let (name, status) = (self.method.name(), &mut shared.status);
        (status.method, status.shortest) = (name, self.method.finds_shortest_runs());
        let is_idle = !status.shortest && (status.is_satisfied() || status.open().is_empty());
        if is_idle || self.debt >= grant {
            self.debt = self.debt.saturating_sub(grant);
            return Ok(());
        }
        let left = shared.budget.effort_left().unwrap_or(u64::MAX);
        if left == 0 {
            return Err(Stop::Effort);
        }
        let began = shared.solver.effort();
        let until = began + left.min(grant - self.debt);
        let goes_on = self.engine.turn(shared, until);
        shared.budget.spend(shared.solver.effort() - began);
        self.is_done = known(goes_on)? != Some(true);
        self.debt = shared.solver.effort().saturating_sub(until);
        tracing::debug!(name, effort = shared.solver.effort(), time = ?shared.solver.budget().elapsed(), open = shared.status.open().len(), "turn taken");
        Ok(())
    }
}
