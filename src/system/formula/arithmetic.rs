//! Numbers, sums in one normal form, and comparisons of a sum with a constant.

use std::ops::{Add, Mul, Neg, Sub};
use std::sync::OnceLock;

use dashu_base::{DivEuclid, Gcd, RemEuclid, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::{Bounds, Op, Sort, Term};
use crate::front::model::Number;

/// `constant + Σ factor · term`, with the terms in order, none of them a sum or a number, and no factor zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    pub constant: Number,
    pub terms: Vec<(Term, Number)>,
}

impl Linear {
    pub fn of(term: Term) -> Linear {
        match term.op() {
            Op::Number(number) => Linear { constant: number.clone(), terms: vec![] },
            Op::Sum(constant, factors) => Linear {
                constant: constant.clone(),
                terms: term.args().iter().copied().zip(factors.iter().cloned()).collect(),
            },
            _ => Linear { constant: Number::ZERO, terms: vec![(term, Number::ONE)] },
        }
    }

    /// `self + factor · other`.
    pub fn plus(mut self, factor: &Number, other: &Linear) -> Linear {
        self.constant += product(factor, &other.constant);
        for (term, coefficient) in &other.terms {
            match self.terms.binary_search_by(|(known, _)| known.cmp(term)) {
                Ok(at) => self.terms[at].1 += product(factor, coefficient),
                Err(at) => self.terms.insert(at, (*term, product(factor, coefficient))),
            }
        }
        self.terms.retain(|(_, coefficient)| !coefficient.is_zero());
        self
    }

    pub fn scaled(&self, factor: &Number) -> Linear {
        Linear::default().plus(factor, self)
    }

    pub fn term(self, sort: Sort) -> Term {
        match &self.terms[..] {
            [] => Term::number(self.constant, sort),
            [(term, factor)] if factor.is_one() && self.constant.is_zero() => *term,
            _ => {
                let (args, factors): (Vec<Term>, Vec<Number>) = self.terms.into_iter().unzip();
                Term::intern(Op::Sum(self.constant, factors.into()), &args, sort)
            }
        }
    }
}

/// Multiplying fractions takes two greatest common divisors, which whole numbers do without.
fn product(a: &Number, b: &Number) -> Number {
    if a.is_int() && b.is_int() { (a.numerator() * b.numerator()).into() } else { a * b }
}

#[derive(Clone, Copy, PartialEq)]
enum Comparator {
    Equal,
    AtMost,
    Below,
}

impl Term {
    pub fn number(number: Number, sort: Sort) -> Term {
        Term::intern(Op::Number(number), &[], sort)
    }

    pub fn int(number: impl Into<IBig>) -> Term {
        Term::number(number.into().into(), Sort::Int)
    }

    /// Like [`Self::int`], and quicker for the small numbers that most cells hold.
    pub(super) fn whole(number: i128) -> Term {
        static SMALL: [OnceLock<Term>; 256] = [const { OnceLock::new() }; 256];
        match usize::try_from(number.saturating_add(1)).ok().and_then(|at| SMALL.get(at)) {
            Some(known) => *known.get_or_init(|| Term::int(number)),
            None => Term::int(number),
        }
    }

    pub fn as_number(self) -> Option<&'static Number> {
        match self.op() {
            Op::Number(number) => Some(number),
            _ => None,
        }
    }

    /// A constant integer that fits, or a constant boolean as 0 or 1.
    pub fn as_int(self) -> Option<i128> {
        match self.op() {
            Op::Number(number) if number.is_int() => number.numerator().try_into().ok(),
            Op::Bool(value) => Some(i128::from(*value)),
            _ => None,
        }
    }

    pub fn at_most(self, other: Term) -> Term {
        compare(self, Comparator::AtMost, other)
    }

    pub fn below(self, other: Term) -> Term {
        compare(self, Comparator::Below, other)
    }

    pub(super) fn same_number(self, other: Term) -> Term {
        compare(self, Comparator::Equal, other)
    }

    pub fn divide(self, divisor: Term) -> Term {
        let sort = self.sort();
        match (self.as_number(), divisor.as_number()) {
            (_, Some(by)) if by.is_zero() => divisor,
            (_, Some(by)) if sort == Sort::Real || by.is_one() => {
                Linear::of(self).scaled(&(Number::ONE / by)).term(sort)
            }
            (Some(number), Some(by)) => Term::int(number.numerator().div_euclid(by.numerator())),
            _ => Term::intern(Op::Divide, &[self, divisor], sort).pinned(),
        }
    }

    pub fn remainder(self, divisor: Term) -> Term {
        match (self.as_number(), divisor.as_number()) {
            (_, Some(by)) if by.is_zero() => divisor,
            (Some(number), Some(by)) => Term::int(number.numerator().rem_euclid(by.numerator())),
            (_, Some(_)) if self.divide(divisor).is_ground() => self - self.divide(divisor) * divisor,
            (_, Some(by)) if self.without_multiples(by) != self => self.without_multiples(by).remainder(divisor),
            _ => Term::intern(Op::Remainder, &[self, divisor], Sort::Int).pinned(),
        }
    }

    /// The sum with its constant and coefficients less whole multiples of `modulus`.
    fn without_multiples(self, modulus: &Number) -> Term {
        let Linear { constant, terms } = Linear::of(self);
        let terms =
            terms.into_iter().map(|(term, factor)| (term, Number::from(factor.numerator() % modulus.numerator())));
        let constant = constant.numerator().rem_euclid(modulus.numerator()).into();
        Linear { constant, terms: terms.filter(|(_, factor)| !factor.is_zero()).collect() }.term(Sort::Int)
    }

    pub fn to_real(self) -> Term {
        let Linear { constant, terms } = Linear::of(self);
        let real = |term: Term| Linear::of(Term::intern(Op::ToReal, &[term], Sort::Real));
        let start = Linear { constant, terms: vec![] };
        terms.iter().fold(start, |sum, (term, factor)| sum.plus(factor, &real(*term))).term(Sort::Real)
    }

    /// The constant that the bounds leave, if they leave only one.
    fn pinned(self) -> Term {
        self.bounds().finite().filter(|(low, high)| low == high).map_or(self, |(only, _)| Term::int(only))
    }
}

fn compare(left: Term, relation: Comparator, right: Term) -> Term {
    let mut sort = left.sort();
    let mut sum = Linear::of(left).plus(&Number::NEG_ONE, &Linear::of(right));
    // Integers that were only promoted are compared as integers, with whole coefficients.
    if sort == Sort::Real && sum.terms.iter().all(|(term, _)| *term.op() == Op::ToReal) {
        let scale: Number = sum.terms.iter().map(|(_, factor)| factor.denominator()).product::<UBig>().into();
        let start = Linear { constant: &sum.constant * &scale, terms: vec![] };
        sum = sum
            .terms
            .iter()
            .fold(start, |sum, (term, factor)| sum.plus(&(factor * &scale), &Linear::of(term.args()[0])));
        sort = Sort::Int;
    }
    let limit = -std::mem::take(&mut sum.constant);
    let Some((_, first)) = sum.terms.first() else {
        return Term::bool(match relation {
            Comparator::Equal => limit.is_zero(),
            Comparator::AtMost => Number::ZERO <= limit,
            Comparator::Below => Number::ZERO < limit,
        });
    };
    let flipped = *first < Number::ZERO;
    let unit = if sort == Sort::Real {
        first.clone()
    } else {
        let common = sum.terms.iter().map(|(_, factor)| factor.numerator().unsigned_abs()).reduce(Gcd::gcd);
        let common = Number::from(common.unwrap_or_default());
        if flipped { -common } else { common }
    };
    let (sum, limit) = if unit.is_one() { (sum, limit) } else { (sum.scaled(&(Number::ONE / &unit)), limit / unit) };
    let subject = sum.term(sort);
    match (relation, flipped) {
        (Comparator::AtMost, true) => !atom(subject, Comparator::Below, limit),
        (Comparator::Below, true) => !atom(subject, Comparator::AtMost, limit),
        _ => atom(subject, relation, limit),
    }
}

fn atom(subject: Term, relation: Comparator, limit: Number) -> Term {
    if let (Op::Ite, &[condition, then, otherwise]) = (subject.op(), subject.args())
        && (then.is_ground() || otherwise.is_ground())
    {
        let limit = Term::number(limit.clone(), subject.sort());
        if subject.sort() == Sort::Real || limit.as_int().is_some() {
            return condition.ite(compare(then, relation, limit), compare(otherwise, relation, limit));
        }
    }
    let make = |op| Term::intern(op, &[subject], Sort::Bool);
    if subject.sort() == Sort::Real {
        return make(match relation {
            Comparator::Equal => Op::Is(limit),
            Comparator::AtMost => Op::AtMost(limit),
            Comparator::Below => Op::Below(limit),
        });
    }
    let (low, high) = (subject.bounds().low.map(Number::from), subject.bounds().high.map(Number::from));
    let limit = match relation {
        Comparator::Equal if !limit.is_int() => return Term::bool(false),
        Comparator::Equal => limit,
        Comparator::AtMost => limit.floor().into(),
        Comparator::Below => (limit.ceil() - IBig::ONE).into(),
    };
    if low.as_ref().is_some_and(|low| limit < *low) {
        return Term::bool(false);
    }
    // A test that singles out one end of the range is always an equation, so that it has one form.
    match (relation, low, high) {
        (Comparator::Equal, _, Some(high)) if limit > high => Term::bool(false),
        (Comparator::Equal, Some(low), Some(high)) if low == high => Term::bool(true),
        (Comparator::Equal, Some(low), Some(high)) if limit == high && &low + Number::ONE == high => !make(Op::Is(low)),
        (Comparator::Equal, ..) => make(Op::Is(limit)),
        (_, _, Some(high)) if limit >= high => Term::bool(true),
        (_, Some(low), _) if limit == low => make(Op::Is(low)),
        (_, _, Some(high)) if &limit + Number::ONE == high => !make(Op::Is(high)),
        _ => make(Op::AtMost(limit)),
    }
}

impl Add for Term {
    type Output = Term;
    fn add(self, other: Term) -> Term {
        Linear::of(self).plus(&Number::ONE, &Linear::of(other)).term(self.sort())
    }
}

impl Sub for Term {
    type Output = Term;
    fn sub(self, other: Term) -> Term {
        Linear::of(self).plus(&Number::NEG_ONE, &Linear::of(other)).term(self.sort())
    }
}

impl Neg for Term {
    type Output = Term;
    fn neg(self) -> Term {
        Linear::of(self).scaled(&Number::NEG_ONE).term(self.sort())
    }
}

impl Mul for Term {
    type Output = Term;
    fn mul(self, other: Term) -> Term {
        match (self.as_number(), other.as_number()) {
            (Some(factor), _) => Linear::of(other).scaled(factor).term(self.sort()),
            (_, Some(factor)) => Linear::of(self).scaled(factor).term(self.sort()),
            _ => Term::intern(Op::Multiply, &[self.min(other), self.max(other)], self.sort()),
        }
    }
}

impl Bounds {
    /// The condition that `term` lies within these bounds.
    pub fn contain(self, term: Term) -> Term {
        let low = self.low.map(|low| Term::int(low).at_most(term));
        let high = self.high.map(|high| term.at_most(Term::int(high)));
        Term::all(low.into_iter().chain(high))
    }
}
