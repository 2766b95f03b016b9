//! The linear equations that all of some points satisfy.

use dashu_base::Gcd;
use dashu_int::UBig;

use crate::formula::{Linear, Sort, Term};
use crate::model::Number;
use crate::solver::Point;

/// Sums that are zero at every point seen so far. Each new point removes at most one, so they soon settle.
pub struct Hull {
    sums: Vec<Linear>,
}

impl Hull {
    /// Equations over `features` that leave only `point`. Later features are expressed by earlier ones.
    pub fn new(features: impl IntoIterator<Item = Term>, point: &mut Point) -> Hull {
        let fixed = |feature: Term| {
            let mut sum = Linear::of(feature);
            sum.constant -= point.value(feature)?;
            Some(sum)
        };
        Hull { sums: features.into_iter().filter_map(fixed).collect() }
    }

    /// Whether an equation was lost.
    pub fn include(&mut self, point: &mut Point) -> bool {
        let before = self.sums.len();
        let mut spent: Option<(Linear, Number)> = None;
        self.sums.retain_mut(|sum| {
            let terms = sum.terms.iter().map(|(term, factor)| Some(point.value(*term)? * factor));
            match (terms.into_iter().try_fold(sum.constant.clone(), |total, part| Some(total + part?)), &spent) {
                (None, _) => return false,
                (Some(miss), _) if miss.is_zero() => {}
                (Some(miss), Some((other, other_miss))) => {
                    *sum = std::mem::take(sum).plus(&-(miss / other_miss), other)
                }
                (Some(miss), None) => {
                    spent = Some((sum.clone(), miss));
                    return false;
                }
            }
            true
        });
        self.sums.len() < before
    }

    pub fn equations(&self) -> Vec<Term> {
        self.sums
            .iter()
            .map(|sum| {
                let sum = as_term(sum);
                sum.equals(Term::number(Number::ZERO, sum.sort()))
            })
            .filter(|equation| !equation.is_true())
            .collect()
    }
}

/// A multiple of `sum` with whole factors, in reals if any of its terms is one.
fn as_term(sum: &Linear) -> Term {
    let sort = if sum.terms.iter().any(|(term, _)| term.sort() == Sort::Real) { Sort::Real } else { Sort::Int };
    let numbers = sum.terms.iter().map(|(_, factor)| factor).chain([&sum.constant]);
    let scale =
        numbers.fold(UBig::ONE, |scale, number| &scale / (&scale).gcd(number.denominator()) * number.denominator());
    let whole = sum.scaled(&scale.into());
    whole.terms.into_iter().fold(Term::number(whole.constant, sort), |total, (term, factor)| {
        total + Term::number(factor, sort) * if term.sort() == sort { term } else { term.to_real() }
    })
}
