//! Each thread's Z3, started at its first query.

use std::cell::RefCell;

use super::translate::Z3Translator;
use super::tuning::{self, EFFORT_PER_TERM, FRESH_EFFORT, INCREMENTAL_EFFORT, POLYNOMIAL_DIVISOR};
use super::watchdog::prepared;
use super::{Solver, watchdog};
use crate::budget::{Obstacle, Stop, Theory};
use crate::system::formula::{Op, Sort, Term, selector};

#[derive(Default)]
struct Session {
    translator: Z3Translator,
    /// Kept from one query to the next, since a new one costs milliseconds.
    incremental: Option<z3::Solver>,
}

thread_local!(static SESSION: RefCell<Session> = RefCell::default());

/// If `parts` have a solution, the values of `wanted` in one, as far as they can be written as terms.
pub fn check(solver: &Solver, parts: &[Term], wanted: &[Term]) -> Result<Option<Vec<Option<Term>>>, Stop> {
    SESSION.with_borrow_mut(|session| session.check(solver, parts, wanted))
}

impl Session {
    fn check(&mut self, solver: &Solver, parts: &[Term], wanted: &[Term]) -> Result<Option<Vec<Option<Term>>>, Stop> {
        let theory = hard_theory(parts).unwrap_or(Theory::Linear);
        tracing::trace!(%theory, ?parts, "asking Z3");
        let resources = tuning::resources(solver.query_effort, theory == Theory::Linear);
        let ask = |session: &mut Session, z3: &z3::Solver, resources| {
            session.translator.assert(z3, parts, wanted);
            let answer = watchdog::check(z3, resources, &solver.budget)?;
            Ok(answer.map(|has_solution| has_solution.then(|| session.values(z3, wanted))))
        };
        let mut answer = None;
        if theory == Theory::Linear {
            let size = Term::subterms(parts.iter().copied()).len();
            let is_quantified = parts.iter().any(|part| part.has_bound_variable());
            solver.spend(if is_quantified { FRESH_EFFORT } else { INCREMENTAL_EFFORT } + EFFORT_PER_TERM * size);
            let z3 = self.incremental.take().unwrap_or_else(|| prepared(z3::Solver::new));
            z3.push();
            answer = ask(self, &z3, resources)?;
            if answer.is_some() {
                z3.pop(1);
                self.incremental = Some(z3);
            }
        } else {
            solver.spend(FRESH_EFFORT);
            if is_arithmetic(parts) {
                answer =
                    ask(self, &prepared(|| z3::Tactic::new("qfnra-nlsat").solver()), resources / POLYNOMIAL_DIVISOR)?;
            }
            // Only a solver that is used once eliminates quantifiers and decides non-linear reals.
            if answer.is_none() {
                answer = ask(self, &prepared(z3::Solver::new), resources)?;
            }
        }
        if answer.is_none() {
            solver.spend(solver.query_effort as usize);
        }
        answer.ok_or(Stop::Obstacle(Obstacle::SolverGaveUp(theory)))
    }

    fn values(&mut self, z3: &z3::Solver, wanted: &[Term]) -> Vec<Option<Term>> {
        let model = z3.get_model();
        let value = |&term: &Term| {
            let value = model.as_ref()?.eval(&self.translator.term(term), true)?;
            self.translator.read(&value, term.sort())
        };
        wanted.iter().map(value).collect()
    }
}

/// Whether `formulas` are about nothing but numbers and booleans, without a quantifier.
fn is_arithmetic(formulas: &[Term]) -> bool {
    Term::subterms(formulas.iter().copied()).iter().all(|term| term.sort().is_scalar() && *term.op() != Op::Forall)
}

/// What makes `formulas` hard or impossible to decide.
pub fn hard_theory(formulas: &[Term]) -> Option<Theory> {
    let inside = Term::subterms(formulas.iter().copied());
    let non_linear = |term: &Term| {
        matches!(term.op(), Op::Multiply | Op::Divide | Op::Remainder)
            && term.args()[1].as_number().is_none()
            && selector(*term).is_none()
    };
    let unbounded = |variable: Term| variable.sort() != Sort::Bool && variable.bounds().finite().is_none();
    if inside.iter().any(non_linear) {
        Some(Theory::NonLinear)
    } else if inside.iter().any(|term| matches!(term.op(), Op::Shift(_))) {
        Some(Theory::Lists)
    } else {
        let quantifies = inside.iter().any(|term| *term.op() == Op::Forall && unbounded(term.args()[0]));
        quantifies.then_some(Theory::Quantifiers)
    }
}
