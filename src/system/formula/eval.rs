//! The value of a term, computed without making new terms.
//!
//! [`compute`] says what each operation means, for any kind of number. A [`Point`] applies it to exact rationals
//! and any variables, as the solver needs; a [`Valuation`] to machine integers and the cells of a state.

use dashu_base::{DivEuclid, RemEuclid};
use dashu_int::IBig;
use rustc_hash::FxHashMap;

use super::{CellId, Name, Op, Sort, Substitution, Term};
use crate::front::model::{Id, Number};

/// A point remembers results from this depth on, so that shared operands are not evaluated over and over.
const REMEMBERED_DEPTH: usize = 5;
/// A valuation remembers the results of terms with more parts than this. Smaller ones are quicker to work out again.
const REMEMBERED_SIZE: u8 = 24;
/// [`whole_value`] remembers nothing, so it gives up after this many operations.
const QUICK_OPERATIONS: u32 = 4000;

/// Booleans count as 0 and 1. An operation gives `None` where the type cannot hold its result.
trait Scalar: Sized + PartialOrd {
    fn of(number: &Number) -> Option<Self>;
    fn truth(holds: bool) -> Self;
    fn is_zero(&self) -> bool;
    fn index(&self) -> Option<usize>;
    /// The sum of `constant` and of each factor times the operand at its position.
    fn sum(constant: &Number, factors: &[Number], operand: impl FnMut(usize) -> Option<Self>) -> Option<Self>;
    fn product(self, factor: Self) -> Option<Self>;
    fn ratio(self, divisor: Self) -> Option<Self>;
    fn quotient(self, divisor: Self) -> Option<Self>;
    fn remainder(self, divisor: Self) -> Option<Self>;
}

/// The value of `term`, given a way to get those of its operands. `None` for a variable, a table, a free term or a
/// quantifier, and if an operand that matters has no value.
fn compute<N: Scalar>(term: Term, mut value: impl FnMut(Term) -> Option<N>) -> Option<N> {
    let args = term.args();
    match term.op() {
        Op::Bool(holds) => Some(N::truth(*holds)),
        Op::Number(number) => N::of(number),
        Op::Not => Some(N::truth(value(args[0])?.is_zero())),
        Op::And => {
            let mut all = Some(true);
            for &part in args {
                match value(part) {
                    Some(holds) if holds.is_zero() => return Some(holds),
                    Some(_) => {}
                    None => all = None,
                }
            }
            all.map(N::truth)
        }
        Op::Ite => {
            let chosen = if value(args[0])?.is_zero() { args[2] } else { args[1] };
            value(chosen)
        }
        Op::Pick => {
            let (items, index) = (&args[1..], value(args[0])?.index());
            value(*index.and_then(|index| items.get(index)).or(items.last())?)
        }
        Op::Equal => Some(N::truth(value(args[0])? == value(args[1])?)),
        Op::Is(limit) => Some(N::truth(value(args[0])? == N::of(limit)?)),
        Op::AtMost(limit) => Some(N::truth(value(args[0])? <= N::of(limit)?)),
        Op::Below(limit) => Some(N::truth(value(args[0])? < N::of(limit)?)),
        Op::Sum(constant, factors) => N::sum(constant, factors, |at| value(args[at])),
        Op::Multiply => value(args[0])?.product(value(args[1])?),
        Op::Divide | Op::Remainder => match (value(args[0])?, value(args[1])?) {
            (_, divisor) if divisor.is_zero() => Some(divisor),
            (number, divisor) if term.sort() == Sort::Real => number.ratio(divisor),
            (number, divisor) if *term.op() == Op::Divide => number.quotient(divisor),
            (number, divisor) => number.remainder(divisor),
        },
        Op::ToReal => value(args[0]),
        _ => None,
    }
}

/// The value of a term over whole numbers and booleans, given those of its cells. `None` if that is much work.
pub fn whole_value(term: Term, cell: &impl Fn(CellId) -> i128) -> Option<i128> {
    fn value(term: Term, cell: &impl Fn(CellId) -> i128, operations: &mut u32) -> Option<i128> {
        *operations = operations.checked_sub(1)?;
        term.cell().map(cell).or_else(|| compute(term, |operand| value(operand, cell, operations)))
    }
    value(term, cell, &mut { QUICK_OPERATIONS })
}

/// Values for numeric and boolean variables, the latter as 0 and 1.
#[derive(Clone, Debug, Default)]
pub struct Point {
    values: FxHashMap<Term, Option<Number>>,
    /// A variable that was given no value has the one nearest to zero; otherwise it has none.
    total: bool,
}

impl Point {
    /// Every other variable is as near to zero as its bounds allow.
    pub fn total(values: impl IntoIterator<Item = (Term, Number)>) -> Point {
        Point { total: true, ..Point::partial(values) }
    }

    /// Every other variable is unknown.
    pub fn partial(values: impl IntoIterator<Item = (Term, Number)>) -> Point {
        Point { values: values.into_iter().map(|(variable, value)| (variable, Some(value))).collect(), total: false }
    }

    /// The number that a constant boolean or number stands for.
    pub fn constant(term: Term) -> Option<Number> {
        term.as_number().cloned().or_else(|| term.as_int().map(Number::from))
    }

    /// `None` if that depends on a table, a free term, a quantifier or an unknown variable.
    pub fn holds(&mut self, formula: Term) -> Option<bool> {
        self.value(formula).map(|value| value.is_one())
    }

    pub fn value(&mut self, term: Term) -> Option<Number> {
        self.at(term, 0)
    }

    /// The value as a constant term.
    pub fn term(&mut self, term: Term) -> Option<Term> {
        Some(constant(self.value(term)?, term.sort()))
    }

    /// Literals that hold here and together imply `formula`. A part that cannot be evaluated is kept whole.
    pub fn implicant(&mut self, formula: Term) -> Term {
        if *formula.op() == Op::And {
            return Term::all(formula.args().iter().map(|&part| self.implicant(part)));
        }
        let chosen = super::alternatives(formula).into_iter().find(|&option| self.holds(option) == Some(true));
        chosen.map_or(formula, |option| self.implicant(option))
    }

    fn at(&mut self, term: Term, depth: usize) -> Option<Number> {
        let is_variable = term.name().is_some();
        if (is_variable || depth >= REMEMBERED_DEPTH)
            && let Some(known) = self.values.get(&term)
        {
            return known.clone();
        }
        if is_variable {
            return (self.total && term.sort().is_scalar()).then(|| term.bounds().nearest_zero().into());
        }
        let value = compute(term, |operand| self.at(operand, depth + 1));
        if depth >= REMEMBERED_DEPTH {
            self.values.insert(term, value.clone());
        }
        value
    }
}

/// Terms for the cells, and for the parameters of one step. Parameters beyond those given stay open.
#[derive(Clone, Copy)]
pub struct Valuation<'a> {
    pub cells: &'a [Term],
    pub params: &'a [Term],
}

impl<'a> Valuation<'a> {
    pub fn at(cells: &'a [Term]) -> Self {
        Valuation { cells, params: &[] }
    }

    /// `term` with the values put in. These may be symbolic themselves.
    pub fn value(self, term: Term) -> Term {
        self.value_sharing(term, &mut Substitution::of_any_variable(), &mut Numbers::default())
    }

    /// Like [`Self::value`] for each term. What they share is worked out only once.
    pub fn values(self, terms: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let (mut substitution, mut numbers) = (Substitution::of_any_variable(), Numbers::default());
        terms.into_iter().map(|term| self.value_sharing(term, &mut substitution, &mut numbers)).collect()
    }

    /// Whether `formula` holds, if that does not depend on anything that is left open.
    pub fn decides(self, formula: Term) -> Option<bool> {
        self.number(formula, &mut Numbers::default()).map(|number| number != 0)
    }

    /// Only the parts that depend on something open are built anew.
    fn value_sharing(self, term: Term, substitution: &mut Substitution, numbers: &mut Numbers) -> Term {
        substitution.apply_with(term, &mut |part| match part.sort() {
            _ if part.name().is_some() => self.variable(part),
            Sort::Bool => Some(Term::bool(self.number(part, numbers)? != 0)),
            Sort::Int => Some(Term::whole(self.number(part, numbers)?)),
            Sort::Real => Some(Term::number(self.number(part, numbers)?.into(), Sort::Real)),
            Sort::Symbolic | Sort::Table(_) => None,
        })
    }

    fn variable(self, variable: Term) -> Option<Term> {
        match variable.name()? {
            Name::Cell(cell) => Some(self.cells[cell.index()]),
            Name::Param(number) => self.params.get(number as usize).copied(),
            _ => None,
        }
    }

    fn number(self, term: Term, numbers: &mut Numbers) -> Option<i128> {
        if let Op::Var(..) = term.op() {
            return self.variable(term)?.as_int();
        }
        if let (Op::Select, &[table, key]) = (term.op(), term.args()) {
            return entry(self.variable(table)?, self.number(key, numbers)?);
        }
        if term.size() <= REMEMBERED_SIZE {
            return compute(term, |operand| self.number(operand, numbers));
        }
        if let Some(&known) = numbers.get(&term) {
            return known;
        }
        let number = compute(term, |operand| self.number(operand, numbers));
        numbers.insert(term, number);
        number
    }
}

/// What a valuation has found of large terms: a number, or that there is none.
type Numbers = FxHashMap<Term, Option<i128>>;

/// What a table of whole numbers holds at `key`, if it is ground that far.
fn entry(mut table: Term, key: i128) -> Option<i128> {
    loop {
        match (table.op(), table.args()) {
            (Op::Store, &[rest, written, _]) if written.as_int()? != key => table = rest,
            (Op::Store, &[_, _, value]) | (Op::Fill, &[value]) => return value.as_int(),
            _ => return None,
        }
    }
}

fn constant(value: Number, sort: Sort) -> Term {
    if sort == Sort::Bool { Term::bool(value.is_one()) } else { Term::number(value, sort) }
}

impl Scalar for Number {
    fn of(number: &Number) -> Option<Number> {
        Some(number.clone())
    }

    fn truth(holds: bool) -> Number {
        if holds { Number::ONE } else { Number::ZERO }
    }

    fn is_zero(&self) -> bool {
        Number::is_zero(self)
    }

    fn index(&self) -> Option<usize> {
        self.floor().try_into().ok()
    }

    fn sum(constant: &Number, factors: &[Number], mut operand: impl FnMut(usize) -> Option<Number>) -> Option<Number> {
        // Adding fractions takes a greatest common divisor each time, so whole parts are added apart.
        let (mut whole, mut fractions) = (IBig::ZERO, None);
        let mut add = |factor: &Number, value: Number| {
            if value.is_int() && factor.is_int() {
                whole += value.numerator() * factor.numerator();
            } else {
                *fractions.get_or_insert(Number::ZERO) += value * factor;
            }
        };
        for (at, factor) in factors.iter().enumerate() {
            add(factor, operand(at)?);
        }
        add(constant, Number::ONE);
        Some(match fractions {
            Some(fractions) => fractions + whole,
            None => whole.into(),
        })
    }

    fn product(self, factor: Number) -> Option<Number> {
        Some(self * factor)
    }

    fn ratio(self, divisor: Number) -> Option<Number> {
        Some(self / divisor)
    }

    fn quotient(self, divisor: Number) -> Option<Number> {
        Some(self.div_euclid(divisor).into())
    }

    fn remainder(self, divisor: Number) -> Option<Number> {
        Some(self.rem_euclid(divisor))
    }
}

impl Scalar for i128 {
    fn of(number: &Number) -> Option<i128> {
        if number.is_int() { number.numerator().try_into().ok() } else { None }
    }

    fn truth(holds: bool) -> i128 {
        holds.into()
    }

    fn is_zero(&self) -> bool {
        *self == 0
    }

    fn index(&self) -> Option<usize> {
        (*self).try_into().ok()
    }

    fn sum(constant: &Number, factors: &[Number], mut operand: impl FnMut(usize) -> Option<i128>) -> Option<i128> {
        let mut sum = i128::of(constant)?;
        for (at, factor) in factors.iter().enumerate() {
            sum = sum.checked_add(i128::of(factor)?.checked_mul(operand(at)?)?)?;
        }
        Some(sum)
    }

    fn product(self, factor: i128) -> Option<i128> {
        self.checked_mul(factor)
    }

    fn ratio(self, divisor: i128) -> Option<i128> {
        if self.checked_rem(divisor)? == 0 { self.checked_div(divisor) } else { None }
    }

    fn quotient(self, divisor: i128) -> Option<i128> {
        self.checked_div_euclid(divisor)
    }

    fn remainder(self, divisor: i128) -> Option<i128> {
        self.checked_rem_euclid(divisor)
    }
}
