//! Deciding formulas. Linear reasoning of our own comes first; Z3 is started only for what is left.
//!
//! ```
//! use ucmtrace::budget::Budget;
//! use ucmtrace::system::formula::{Bounds, Name, Sort, Term};
//! use ucmtrace::engines::solver::Solver;
//!
//! let x = Term::var(Name::Symbol(0), Sort::Int, Bounds::ANY);
//! let odd_and_large = Term::int(9).below(x) & x.remainder(Term::int(2)).equals(Term::int(1));
//! let solver = Solver::new(&Budget::default());
//! assert_eq!(solver.model(odd_and_large, &[x]), Ok(Some(vec![Term::int(11)])));
//! ```

mod audit;
mod circuit;
mod entries;
mod horn;
mod region;
mod script;
mod simplex;
mod smt;
#[cfg(test)]
mod tests;
mod translate;
mod tuning;
mod values;
mod watchdog;

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use circuit::{Circuit, Finite, Lit};
pub(crate) use horn::{HornAnswer, HornProblem};
use region::Feasibility;
pub(crate) use region::Region;
pub(crate) use script::Script;
pub(crate) use smt::hard_theory;
use tuning::{DEFAULT_QUERY_EFFORT, MOST_SPLITS};

use crate::budget::{Budget, Stop};
use crate::system::formula::{Point, Term, pin, slices, variables};

/// What a query came to, and the effort that it took.
type Answered = (Result<bool, Stop>, u64);
thread_local!(static ANSWERED: RefCell<FxHashMap<(Term, u64), Answered>> = RefCell::default());

/// A cheap handle, to be shared between threads: each thread has its own cache and its own Z3.
///
/// A query fails with the budget's reason once that ends, and with a [`Stop::Obstacle`] if Z3 gives up.
#[derive(Clone, Debug)]
pub struct Solver {
    budget: Budget,
    query_effort: u64,
    effort: Arc<AtomicU64>,
}

/// Formulas that have a solution, made ready for many questions about what follows from them.
pub(crate) struct Conjunct<'a> {
    solver: &'a Solver,
    parts: Vec<Term>,
    pub region: Region,
    /// One solution, as far as it is known.
    pub point: Point,
}

impl Solver {
    pub fn new(budget: &Budget) -> Solver {
        Solver { budget: budget.clone(), query_effort: 0, effort: Arc::default() }
            .with_query_effort(DEFAULT_QUERY_EFFORT)
    }

    /// A solver that lets Z3 give up on a query after this much effort, or after all that the budget has.
    pub fn with_query_effort(&self, effort: u64) -> Solver {
        Solver { query_effort: effort.min(self.budget.max_effort().unwrap_or(u64::MAX)), ..self.clone() }
    }

    /// The work done so far, in units of about a microsecond. Unlike a clock it is the same in every
    /// run, so engines that take turns by it give the same answers at any number of threads.
    pub(crate) fn effort(&self) -> u64 {
        self.effort.load(Relaxed)
    }

    pub(crate) fn spend(&self, effort: usize) {
        self.effort.fetch_add(effort as u64, Relaxed);
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Whether some values within the variables' bounds satisfy `formula`.
    pub fn satisfiable(&self, formula: Term) -> Result<bool, Stop> {
        if formula.is_true() || formula.is_false() {
            return Ok(formula.is_true());
        }
        let mut result = Ok(true);
        for slice in slices(&formula.conjuncts()) {
            match self.slice_satisfiable(&slice) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(stop) => result = Err(stop),
            }
        }
        result
    }

    pub fn implies(&self, premise: Term, conclusion: Term) -> Result<bool, Stop> {
        Ok(!self.satisfiable(premise & !conclusion)?)
    }

    /// The positions of some `parts` that contradict `background`, none of them needless.
    /// Earlier parts are preferred. `None` if there is no contradiction.
    pub fn core(&self, background: Term, parts: &[Term]) -> Result<Option<Vec<usize>>, Stop> {
        let possible = |kept: &[usize]| self.satisfiable(background & Term::all(kept.iter().map(|&at| parts[at])));
        let mut kept: Vec<usize> = (0..parts.len()).collect();
        if possible(&kept)? {
            return Ok(None);
        }
        for at in (0..parts.len()).rev() {
            kept.remove(at);
            if known(possible(&kept))? != Some(false) {
                kept.insert(at, at);
            }
        }
        Ok(Some(kept))
    }

    /// Any one solution of all `parts`, with no slicing and no cache.
    pub(crate) fn witness(&self, parts: &[Term]) -> Result<Option<Point>, Stop> {
        self.witness_in(Region::of(parts), || parts.to_vec())
    }

    /// Like [`Self::witness`] for `parts` and `background`, where most of the latter has no bearing on the former.
    /// It is taken in only as solutions break it, first where it shares variables, which spares needless case splits.
    /// Unless `whole` is set, the solution may break background that shares none.
    pub(crate) fn witness_within(
        &self,
        mut parts: Vec<Term>,
        background: &[Term],
        whole: bool,
    ) -> Result<Option<Point>, Stop> {
        let mut rest = background.to_vec();
        loop {
            let Some(mut point) = self.witness(&parts)? else { return Ok(None) };
            self.spend(rest.len() / 4);
            let seen: FxHashSet<Term> = parts.iter().flat_map(|&part| variables(part).to_vec()).collect();
            let broken = rest.iter().copied().filter(|&part| point.holds(part) != Some(true));
            let (mut near, far): (Vec<Term>, Vec<Term>) =
                broken.partition(|&part| variables(part).iter().any(|variable| seen.contains(variable)));
            if near.is_empty() && whole {
                near = far;
            }
            if near.is_empty() {
                return Ok(Some(point));
            }
            rest.retain(|part| !near.contains(part));
            parts.extend(near);
        }
    }

    /// `None` if `parts` have no solution. They are taken to have one if Z3 gives up.
    pub(crate) fn premise(&self, parts: Vec<Term>) -> Result<Option<Conjunct<'_>>, Stop> {
        let Some(region) = Region::of(&parts) else { return Ok(None) };
        let point = known(self.witness_in(Some(region.clone()), || parts.clone()))?.unwrap_or(Some(Point::default()));
        Ok(point.map(|point| Conjunct { solver: self, parts, region, point }))
    }

    fn witness_in(&self, region: Option<Region>, parts: impl Fn() -> Vec<Term>) -> Result<Option<Point>, Stop> {
        self.begin_query()?;
        let outcome = match self.search(region, &mut { MOST_SPLITS }) {
            Feasibility::Unknown => self.solve_unquantified(&parts()),
            outcome => outcome,
        };
        match outcome {
            Feasibility::Found(point) => Ok(Some(point)),
            Feasibility::Empty => Ok(None),
            Feasibility::Unknown => {
                let parts = parts();
                let mut scalars = Term::variables(parts.iter().copied());
                scalars.retain(|variable| variable.sort().is_scalar());
                let Some(values) = smt::check(self, &parts, &scalars)? else { return Ok(None) };
                let numbers: Option<Vec<_>> = values.into_iter().map(|value| Point::constant(value?)).collect();
                Ok(Some(numbers.map_or_else(Point::default, |numbers| Point::total(scalars.into_iter().zip(numbers)))))
            }
        }
    }

    fn begin_query(&self) -> Result<(), Stop> {
        self.budget.check()?;
        self.budget.counters().solver_calls.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Looks for a point of `region`, and pays for the `splits` that it uses up.
    fn search(&self, region: Option<Region>, splits: &mut usize) -> Feasibility {
        let (size, allowed) = (region.as_ref().map_or(0, Region::size), *splits);
        let outcome = region.map_or(Feasibility::Empty, |region| region.solve(splits));
        self.spend(3 + (allowed - *splits) * (2 + size / 4));
        outcome
    }

    fn slice_satisfiable(&self, slice: &[Term]) -> Result<bool, Stop> {
        if let [only] = slice
            && pin(*only).is_some()
        {
            return Ok(true);
        }
        let key = (Term::all(slice.iter().copied()), self.query_effort);
        let (answer, effort) = ANSWERED.with_borrow(|answered| answered.get(&key).cloned()).unwrap_or_else(|| {
            let apart = Solver { effort: Arc::default(), ..self.clone() };
            (apart.witness(slice).map(|point| point.is_some()), apart.effort())
        });
        self.spend(effort as usize);
        known(answer.clone())?;
        ANSWERED.with_borrow_mut(|answered| answered.insert(key, (answer.clone(), effort)));
        answer
    }
}

impl Conjunct<'_> {
    /// Whether `conclusion` is shown to follow.
    pub fn implies(&mut self, conclusion: Term) -> bool {
        let parts = conclusion.conjuncts();
        self.solver.spend(1);
        parts.iter().all(|&part| self.point.holds(part) != Some(false))
            && parts.iter().all(|&part| self.parts.contains(&part) || matches!(self.witness(&[!part]), Ok(None)))
    }

    /// A solution that also satisfies `others`.
    pub fn witness(&self, others: &[Term]) -> Result<Option<Point>, Stop> {
        self.solver.witness_in(self.region.with(others), || [&self.parts, others].concat())
    }
}

/// The result, or `None` if Z3 gave up; only the end of the budget stays an error.
pub fn known<T>(result: Result<T, Stop>) -> Result<Option<T>, Stop> {
    match result {
        Err(stop) if stop.is_obstacle() => Ok(None),
        other => other.map(Some),
    }
}
