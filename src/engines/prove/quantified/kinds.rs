//! Which quantities are of one kind: those that the model compares, adds, or copies into one another.
//!
//! Lemmas relate only these. That a balance is below some index may be true of all samples, but is of no use.

use indexmap::IndexSet;
use petgraph::unionfind::UnionFind;

use crate::front::model::Number;
use crate::system::formula::{Linear, Op, Sort, Term};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Quantity {
    /// A cell; of a table, its entries.
    Cell(Term),
    /// The keys of a table.
    Key(Term),
    /// A parameter or a bound variable in the source with this number.
    Local(usize, Term),
}

#[derive(Default)]
pub struct Kinds {
    quantities: IndexSet<Quantity>,
    groups: UnionFind<usize>,
    /// Ground terms that a quantity is compared with or set to.
    constants: IndexSet<(Quantity, Term)>,
    /// Numbers that the difference of a quantity and another is compared with.
    distances: IndexSet<(Quantity, Number)>,
}

impl Kinds {
    /// Takes note of a `term` of some `source`, apart from its operands.
    pub fn observe(&mut self, source: usize, term: Term) {
        match (term.op(), term.args()) {
            (Op::Is(limit) | Op::AtMost(limit) | Op::Below(limit), &[subject]) => {
                let Some(quantity) = self.join(source, None, subject) else { return };
                match Linear::of(subject).terms.len() {
                    1 => _ = self.constants.insert((quantity, Term::number(limit.clone(), subject.sort()))),
                    2 => _ = self.distances.insert((quantity, limit.clone())),
                    _ => {}
                }
            }
            (Op::Equal, &[a, b]) if a.sort() == Sort::Symbolic => {
                let one = self.join(source, None, a);
                let both = self.join(source, one, b);
                self.join(source, both, a);
            }
            (Op::Select | Op::Store, [table, key, value @ ..]) => {
                for part in key_parts(*key) {
                    self.join(source, Some(Quantity::Key(table.base_table())), part);
                }
                if let &[value] = value {
                    self.join(source, Some(Quantity::Cell(table.base_table())), value);
                }
            }
            _ => {}
        }
    }

    /// Makes all that `value` is made of one kind with `quantity`, and gives a quantity of that kind.
    pub fn join(&mut self, source: usize, mut quantity: Option<Quantity>, value: Term) -> Option<Quantity> {
        let (mut pending, mut seen) = (vec![value], IndexSet::new());
        while let Some(part) = pending.pop() {
            match part.op() {
                _ if part.sort() == Sort::Bool || !seen.insert(part) => {}
                Op::Fill => pending.extend(part.args()),
                _ if part.is_ground() => self.constants.extend(quantity.map(|quantity| (quantity, part))),
                Op::Ite | Op::Pick => pending.extend(&part.args()[1..]),
                Op::Select | Op::Store | Op::Shift(_) => pending.push(part.args()[0]),
                Op::Var(..) => {
                    let own = Quantity::of(source, part);
                    let [a, b] = [own, *quantity.get_or_insert(own)].map(|it| self.number(it));
                    self.groups.union(a, b);
                }
                _ => pending.extend(part.args()),
            }
        }
        quantity
    }

    fn number(&mut self, quantity: Quantity) -> usize {
        let (number, is_new) = self.quantities.insert_full(quantity);
        if is_new {
            self.groups.new_set();
        }
        number
    }

    pub fn are_alike(&self, a: Quantity, b: Quantity) -> bool {
        let group = |quantity| self.quantities.get_index_of(&quantity).map(|number| self.groups.find(number));
        a == b || group(a).is_some_and(|own| group(b) == Some(own))
    }

    pub fn constants(&self, quantity: Quantity) -> impl Iterator<Item = Term> {
        self.constants.iter().filter(move |(other, _)| self.are_alike(quantity, *other)).map(|&(_, constant)| constant)
    }

    pub fn distances(&self, quantity: Quantity) -> impl Iterator<Item = &Number> {
        self.distances.iter().filter(move |(other, _)| self.are_alike(quantity, *other)).map(|(_, distance)| distance)
    }
}

impl Quantity {
    pub fn of(source: usize, variable: Term) -> Quantity {
        if variable.cell().is_some() { Quantity::Cell(variable) } else { Quantity::Local(source, variable) }
    }
}

/// The arguments of a function that `key` stands for.
pub fn key_parts(key: Term) -> Vec<Term> {
    match (key.op(), key.args()) {
        (Op::Apply, &[head, last]) if matches!(head.op(), Op::Atom(_)) => key_parts(last),
        (Op::Apply | Op::Wrap, parts) => parts.iter().flat_map(|&part| key_parts(part)).collect(),
        _ => vec![key],
    }
}
