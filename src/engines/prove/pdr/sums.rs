//! Guessing bounds on sums, each of which stands for very many cubes.
//!
//! A model that tests a sum, such as the items in some buffers, mostly keeps it bounded. Where a step raises it without
//! that test, the step uses something up that was counted as good as in, such as a pending request. That joins the sum.

use indexmap::IndexMap;
use itertools::Itertools;

use super::steps::Steps;
use crate::budget::Stop;
use crate::engines::prove::tuning::{MOST_SUMMANDS, MOST_SUMS};
use crate::engines::solver::{Finite, Solver};
use crate::front::model::Number;
use crate::system::formula::{Linear, Op, Term, variables};
use crate::system::lower::System;

/// The guess that a sum never exceeds a limit.
pub struct SumBound {
    sum: Term,
    limit: Term,
    /// The effort that has gone into it.
    pub effort: u64,
}

impl SumBound {
    pub fn exceeded(&self) -> Term {
        self.limit.below(self.sum)
    }

    pub fn raise(&mut self) {
        self.limit = self.limit + Term::int(1);
    }
}

/// For the sums that the guards and `conditions` compare with a constant.
pub fn guesses(
    system: &System,
    conditions: &[Term],
    steps: &mut Steps,
    solver: &Solver,
) -> Result<Vec<SumBound>, Stop> {
    let tested = Term::subterms(system.transitions.iter().map(|step| step.guard).chain(conditions.iter().copied()));
    solver.spend(tested.len() / 4);
    let mut limits: IndexMap<Term, &Number> = IndexMap::new();
    for test in tested {
        if let (Op::AtMost(limit), &[sum]) = (test.op(), test.args())
            && is_total(sum)
        {
            limits.entry(sum).and_modify(|known| *known = limit.max(known)).or_insert(limit);
        }
    }
    // A sum with further terms is mostly the same test, with the room that one step needs.
    let has_terms_of = |sum: Term, other: Term| other.args().iter().all(|term| sum.args().contains(term));
    let mut plainest: Vec<(Term, &Number)> = vec![];
    for (sum, limit) in limits.into_iter().sorted_by_key(|(sum, _)| sum.args().len()) {
        if plainest.len() < MOST_SUMS && !plainest.iter().any(|&(other, _)| has_terms_of(sum, other)) {
            plainest.push((sum, limit));
        }
    }
    let guess = |(sum, limit): (Term, &Number)| {
        Ok(SumBound { sum: completed(system, sum, steps, solver)?, limit: Term::int(limit.floor()), effort: 0 })
    };
    plainest.into_iter().map(guess).collect()
}

/// Whether it adds up three or more bounded quantities of the state.
fn is_total(sum: Term) -> bool {
    sum.args().len() > 2
        && matches!(sum.op(), Op::Sum(..))
        && Linear::of(sum).terms.iter().all(|(_, factor)| *factor > Number::ZERO)
        && variables(sum).iter().all(|variable| variable.cell().is_some())
        && Finite::default().term(sum) == Some(sum)
}

fn completed(system: &System, tested: Term, steps: &mut Steps, solver: &Solver) -> Result<Term, Stop> {
    let is_blind = |guard: Term| !tested.args().iter().all(|&term| guard.mentions(term));
    let blind = system.transitions.entries().filter(|(_, step)| is_blind(step.guard)).map(|(id, _)| id).collect_vec();
    let mut sum = tested;
    'anew: for _ in 0..MOST_SUMMANDS {
        for &id in &blind {
            if let Some(used_up) = steps.used_up_raising(system, id, sum, solver)? {
                sum = sum + used_up.ite(Term::int(1), Term::int(0));
                continue 'anew;
            }
        }
        break;
    }
    Ok(sum)
}
