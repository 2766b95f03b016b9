//! Terms as instructions on packed words.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::builder::Builder;
use super::program::Opcode::*;
use super::program::Operand::{self, Constant};
use crate::engines::explore::concrete::layout::Field;
use crate::engines::explore::concrete::machine::pin;
use crate::engines::explore::concrete::scalars::range;
use crate::front::model::Number;
use crate::system::formula::{Linear, Op, Term};

/// Below this, a quotient by a constant is exactly one multiplication and one shift.
const SMALL: i128 = 1 << 20;

pub fn integer(number: &Number) -> i128 {
    // Simplification leaves a comparison only with a constant inside its operand's range.
    number.numerator().try_into().expect("a constant within the range of a word")
}

impl Builder<'_> {
    /// An integer, or a boolean as 0 or 1.
    pub fn term(&mut self, term: Term) -> Operand {
        if let Some(value) = term.as_int() {
            return Constant(value as i64);
        }
        if let Some(&known) = self.terms.get(&term) {
            return known;
        }
        let result = match (term.op(), term.args()) {
            (Op::Var(..), _) => {
                let field = self.field(term).expect("only cells are left");
                let bits = self.bits(field);
                self.with(Add, bits, field.low)
            }
            (Op::Not, &[operand]) => self.literal(operand, false),
            (Op::And | Op::Is(_) | Op::AtMost(_) | Op::Equal, _) => self.literal(term, true),
            (Op::Ite, &[test, then, otherwise]) => {
                let (test, then, otherwise) = (self.term(test), self.term(then), self.term(otherwise));
                self.select(test, then, otherwise)
            }
            (Op::Pick, [index, items @ ..]) => self.pick(*index, items),
            (Op::Sum(constant, factors), parts) => {
                let mut sum = Constant(0);
                for (factor, &part) in factors.iter().map(integer).zip(parts).sorted_by_key(|&(factor, _)| factor < 0) {
                    let part = self.term(part);
                    let scaled = self.with(Multiply, part, factor.abs());
                    sum = self.binary(if factor < 0 { Subtract } else { Add }, sum, scaled);
                }
                self.with(Add, sum, integer(constant))
            }
            (Op::Multiply, &[a, b]) => {
                let (a, b) = (self.term(a), self.term(b));
                self.binary(Multiply, a, b)
            }
            (Op::Divide, &[dividend, divisor]) => self.divide(dividend, divisor).0,
            (Op::Remainder, &[dividend, divisor]) => self.divide(dividend, divisor).1,
            _ => unreachable!("{term:?} is not for a concrete machine"),
        };
        self.terms.insert(term, result);
        result
    }

    pub fn field(&self, term: Term) -> Option<Field> {
        Some(self.layout.fields[term.cell()?])
    }

    /// `atom`, or without `positive` its negation.
    fn literal(&mut self, atom: Term, positive: bool) -> Operand {
        let (same, at_most) = if positive { (Equal, AtMost) } else { (NotEqual, Above) };
        let (operator, a, b) = match (atom.op(), atom.args()) {
            (Op::And, parts) => return self.conjunction(parts, positive),
            (Op::Equal, &[a, b]) => (same, a, b),
            // A write at an index is checked against the range of each item, which those that it leaves alone are in.
            (Op::AtMost(_), &[choice])
                if *choice.op() == Op::Ite && atom.with_args(&choice.args()[2..]).is_ground() =>
            {
                let [then, otherwise] = [1, 2].map(|arm| atom.with_args(&[choice.args()[arm]]));
                let decided = choice.args()[0].ite(then, otherwise);
                return self.term(if positive { decided } else { !decided });
            }
            (Op::Is(limit) | Op::AtMost(limit), &[sum]) => {
                let operator = if matches!(atom.op(), Op::Is(_)) { same } else { at_most };
                match &Linear::of(sum).terms[..] {
                    [(a, _), (b, _)] if limit.is_zero() && sum == *a - *b => (operator, *a, *b),
                    _ => (operator, sum, Term::int(integer(limit))),
                }
            }
            _ => (same, atom, Term::bool(true)),
        };
        let (a, b) = (self.term(a), self.term(b));
        self.binary(operator, a, b)
    }

    /// Tests of several cells of one word for constants are one comparison.
    fn conjunction(&mut self, parts: &[Term], positive: bool) -> Operand {
        let mut patterns: BTreeMap<usize, (u64, u64)> = BTreeMap::new();
        let mut tests = vec![];
        for &part in parts {
            match pin(part) {
                Some((cell, value)) => {
                    let field = self.layout.fields[cell];
                    let (mask, bits) = patterns.entry(field.word).or_default();
                    (*mask, *bits) = (*mask | field.mask(), *bits | field.encode(value));
                }
                None => tests.push(self.term(if positive { part } else { !part })),
            }
        }
        for (word, (mask, bits)) in patterns {
            let (word, shift) = (self.word(word), self.immediate_shift(mask));
            let shifted = self.with(ShiftRight, word, shift);
            let masked = self.with(And, shifted, mask >> shift);
            tests.push(self.with(if positive { Equal } else { NotEqual }, masked, bits >> shift));
        }
        tests
            .into_iter()
            .reduce(|a, b| self.binary(if positive { And } else { Or }, a, b))
            .expect("a conjunction has parts")
    }

    /// A shift after which the mask fits into an instruction, if there is one.
    fn immediate_shift(&self, mask: u64) -> u32 {
        if mask.trailing_zeros() >= 32 && mask != 0 { 32 } else { 0 }
    }

    fn pick(&mut self, index: Term, items: &[Term]) -> Operand {
        let last = items.len() as i128 - 1;
        let inside = range(index).is_some_and(|(low, high)| 0 <= low && high <= last);
        let index = self.term(if inside {
            index
        } else {
            (Term::int(0).at_most(index) & index.at_most(Term::int(last))).ite(index, Term::int(last))
        });
        // From the last run of evenly spaced cells to the first, each taking over the indexes up to its end.
        let (mut rest, mut result) = (items, None);
        while !rest.is_empty() {
            let (start, stride) = self.last_run(rest);
            let item = match self.field(rest[start]) {
                Some(field) if stride > 0 => {
                    let (word, scaled) = (self.word(field.word), self.with(Multiply, index, stride));
                    let shift = self.with(Add, scaled, i64::from(field.shift) - start as i64 * stride);
                    let shifted = self.binary(ShiftRight, word, shift);
                    let bits = self.with(And, shifted, field.mask() >> field.shift);
                    self.with(Add, bits, field.low)
                }
                _ => self.term(rest[start]),
            };
            result = Some(result.map_or(item, |later| {
                let here = self.with(AtMost, index, rest.len() as i64 - 1);
                self.select(here, item, later)
            }));
            rest = &rest[..start];
        }
        result.expect("a pick has items")
    }

    /// Where the items start that are alike cells of one word up to the last, and how many bits apart they lie.
    fn last_run(&self, items: &[Term]) -> (usize, i64) {
        let gap = |pair: &[Term]| {
            let (a, b) = (self.field(pair[0])?, self.field(pair[1])?);
            (Field { shift: b.shift, ..a } == b && a.shift < b.shift).then(|| i64::from(b.shift - a.shift))
        };
        let stride = items.windows(2).last().and_then(gap);
        let alike = items.windows(2).rev().take_while(|pair| stride.is_some() && gap(pair) == stride).count();
        (items.len() - 1 - alike, stride.unwrap_or(0))
    }

    /// The Euclidean quotient and remainder, both zero for a divisor of zero.
    fn divide(&mut self, dividend: Term, divisor: Term) -> (Operand, Operand) {
        let (low, high) = range(dividend).expect("every term has a range");
        let (a, b) = (self.term(dividend), self.term(divisor));
        if let Some(by @ 1..SMALL) = divisor.as_int().filter(|_| -SMALL < low && high < SMALL) {
            let lift = -low.min(0).div_euclid(by);
            let lifted = self.with(Add, a, lift * by);
            let quotient = if by.count_ones() == 1 {
                self.with(ShiftRight, lifted, by.ilog2())
            } else {
                let scale = (high + lift * by).max(1).ilog2() + by.ilog2() + 2;
                let scaled = self.with(Multiply, lifted, (1 << scale) / by + 1);
                self.with(ShiftRight, scaled, scale)
            };
            let whole = self.with(Multiply, quotient, by);
            return (self.with(Subtract, quotient, lift), self.binary(Subtract, lifted, whole));
        }
        let (a, b) = (self.select(b, a, Constant(0)), self.select(b, b, Constant(1)));
        let truncated = self.binary(Divide, a, b);
        let whole = self.binary(Multiply, truncated, b);
        let (overshot, upward) = (self.binary(Above, whole, a), self.with(Above, b, 0));
        let step = self.select(upward, Constant(-1), Constant(1));
        let correction = self.select(overshot, step, Constant(0));
        let quotient = self.binary(Add, truncated, correction);
        let whole = self.binary(Multiply, quotient, b);
        (quotient, self.binary(Subtract, a, whole))
    }
}
