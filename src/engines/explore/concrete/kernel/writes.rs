//! Writes as instructions on packed words.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::builder::Builder;
use super::program::Opcode::*;
use super::program::Operand::{self, Constant};
use super::values::integer;
use crate::engines::explore::concrete::layout::Field;
use crate::engines::explore::concrete::scalars::range;
use crate::system::formula::{CellId, Linear, Op, Term};

/// With fewer items, choosing the value of each is quicker than computing where one lies.
const LEAST_ITEMS: usize = 3;

/// A write to the item that an index picks among evenly spaced ones of a word.
struct IndexedWrite {
    index: Term,
    value: Term,
    /// In order: the value of the index for each, and the position of its write.
    items: Vec<(i128, usize)>,
    first: Field,
    stride: i128,
}

impl Builder<'_> {
    /// The words that `writes` change, given the values that the guard `pins` cells to.
    /// Where the guard fails they may be anything.
    pub fn successor(&mut self, writes: &[(CellId, Term)], pins: &[(CellId, i128)]) -> Vec<(usize, Operand)> {
        let by_word =
            writes.iter().map(|&(cell, value)| (self.layout.fields[cell].word, (cell, value))).into_group_map();
        by_word
            .into_iter()
            .sorted_by_key(|(word, _)| *word)
            .map(|(word, writes)| {
                let old = self.word(word);
                (word, self.rewrite(old, &writes, pins))
            })
            .collect()
    }

    fn rewrite(&mut self, old: Operand, writes: &[(CellId, Term)], pins: &[(CellId, i128)]) -> Operand {
        let Some(indexed) = self.indexed_write(writes) else { return self.rewrite_by_tests(old, writes, pins) };
        let mut others = writes.to_vec();
        indexed.items.iter().for_each(|&(_, at)| others[at].1 = others[at].1.args()[2]);
        others.retain(|&(cell, value)| value.cell() != Some(cell));
        let rest = self.rewrite(old, &others, pins);
        self.write_item(rest, &indexed)
    }

    fn indexed_write(&self, writes: &[(CellId, Term)]) -> Option<IndexedWrite> {
        let item = |(at, &(cell, value)): (usize, &(CellId, Term))| {
            let (Op::Ite, &[test, written, otherwise]) = (value.op(), value.args()) else { return None };
            let (Op::Is(position), field) = (test.op(), self.layout.fields[cell]) else { return None };
            // It is stored first, and then overwritten, so it must not spill into the next field.
            let (low, high) = range(otherwise)?;
            let fits =
                i128::from(field.low) <= low && high - i128::from(field.low) <= i128::from(field.mask() >> field.shift);
            fits.then(|| ((test.args()[0], written, field.bits, field.low), (integer(position), at)))
        };
        let field = |at: usize| self.layout.fields[writes[at].0];
        let groups = writes.iter().enumerate().filter_map(item).sorted().chunk_by(|(write, _)| *write);
        groups.into_iter().find_map(|((index, value, ..), items)| {
            let items = items.map(|(_, item)| item).collect_vec();
            let gaps = items
                .iter()
                .tuple_windows()
                .map(|(a, b)| (b.0 - a.0, i128::from(field(b.1).shift) - i128::from(field(a.1).shift)));
            let (1, stride) = gaps.dedup().exactly_one().ok().filter(|_| items.len() >= LEAST_ITEMS)? else {
                return None;
            };
            Some(IndexedWrite { index, value, first: field(items[0].1), items, stride })
        })
    }

    fn write_item(&mut self, word: Operand, write: &IndexedWrite) -> Operand {
        let IndexedWrite { index, value, ref items, first, stride } = *write;
        let (least, most) = (items[0].0, items[items.len() - 1].0);
        let is_here = self.term(Term::int(least).at_most(index) & index.at_most(Term::int(most)));
        let (index, value) = (self.term(index), self.term(value));
        let scaled = self.with(Multiply, index, stride);
        let shift = self.with(Add, scaled, i128::from(first.shift) - least * stride);
        let mask = self.select(is_here, Constant((first.mask() >> first.shift).cast_signed()), Constant(0));
        let (old, new) = (self.binary(ShiftRight, word, shift), self.with(Subtract, value, first.low));
        let (old, new) = (self.binary(And, old, mask), self.binary(And, new, mask));
        let change = self.binary(Subtract, new, old);
        let placed = self.binary(ShiftLeft, change, shift);
        self.binary(Add, word, placed)
    }

    /// Writes behind one test, such as those of an arm, are one choice between two words.
    fn rewrite_by_tests(&mut self, old: Operand, writes: &[(CellId, Term)], pins: &[(CellId, i128)]) -> Operand {
        // With a plain value on one side, each write is followed down one branch only.
        let test = |value: Term| match (value.op(), value.args()) {
            (Op::Ite, &[test, then, otherwise]) if then.args().is_empty() || otherwise.args().is_empty() => Some(test),
            _ => None,
        };
        let shared = writes.iter().filter_map(|&(_, value)| test(value)).duplicates().collect_vec();
        let alone = writes.iter().copied().filter(|&(_, value)| test(value).is_none_or(|it| !shared.contains(&it)));
        let mut word = self.rewrite_each(old, &alone.collect_vec(), pins);
        for shared in shared {
            let [then, otherwise] = [1, 2].map(|branch| {
                let behind = writes.iter().filter(|&&(_, value)| test(value) == Some(shared));
                let behind = behind.map(|&(cell, value)| (cell, value.args()[branch]));
                self.rewrite(word, &behind.filter(|&(cell, value)| value.cell() != Some(cell)).collect_vec(), pins)
            });
            let holds = self.term(shared);
            word = self.select(holds, then, otherwise);
        }
        word
    }

    fn rewrite_each(&mut self, old: Operand, writes: &[(CellId, Term)], pins: &[(CellId, i128)]) -> Operand {
        // The word is `(old & !cleared) + offset + parts`; sums may borrow across fields, but the total does not.
        let (mut cleared, mut offset, mut parts) = (0u64, 0u64, vec![]);
        let mut moves: BTreeMap<(usize, i64), u64> = BTreeMap::new();
        for &(cell, value) in writes {
            let field = self.layout.fields[cell];
            let pinned = pins.iter().find(|(pinned, _)| *pinned == cell).map(|&(_, old)| old);
            let linear = Linear::of(value);
            let change = match (value.as_int().zip(pinned), &linear.terms[..]) {
                (Some((new, old)), _) => Some(new - old),
                (_, [(var, factor)]) if var.cell() == Some(cell) && factor.is_one() => Some(integer(&linear.constant)),
                _ => None,
            };
            let added = change.unwrap_or_else(|| {
                cleared |= field.mask();
                match (value.as_int(), self.field(value)) {
                    (Some(new), _) => return new - i128::from(field.low),
                    (_, Some(source)) if source.bits <= field.bits && source.low == field.low => {
                        *moves.entry((source.word, i64::from(field.shift) - i64::from(source.shift))).or_default() |=
                            source.mask();
                    }
                    _ => {
                        let value = self.term(value);
                        parts.push(self.with(ShiftLeft, value, field.shift));
                        return -i128::from(field.low);
                    }
                }
                0
            });
            offset = offset.wrapping_add((added as u64) << field.shift);
        }
        for ((source, distance), mask) in moves {
            let source = self.word(source);
            let bits = self.with(And, source, mask);
            parts.push(self.with(if distance < 0 { ShiftRight } else { ShiftLeft }, bits, distance.abs()));
        }
        let kept = self.with(And, old, !cleared);
        let start = self.with(Add, kept, offset);
        parts.into_iter().fold(start, |sum, part| self.binary(Add, sum, part))
    }
}
