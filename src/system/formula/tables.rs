//! Free terms, and the tables behind functions and unbounded lists.

use std::sync::Arc;

use super::{Op, Sort, Term};

impl Term {
    pub fn atom(name: Arc<str>) -> Term {
        Term::intern(Op::Atom(name), &[], Sort::Symbolic)
    }

    /// This free term with one more argument, itself a free term or an integer.
    pub fn apply(self, argument: Term) -> Term {
        Term::intern(Op::Apply, &[self, argument.wrap()], Sort::Symbolic)
    }

    /// An integer as a free term; a free term as it is.
    pub fn wrap(self) -> Term {
        if self.sort() == Sort::Symbolic { self } else { Term::intern(Op::Wrap, &[self], Sort::Symbolic) }
    }

    /// The table that holds `self` at every key.
    pub fn fill(self, key: Sort) -> Term {
        Term::intern(Op::Fill, &[self], Sort::table(key, self.sort()))
    }

    pub fn select(self, key: Term) -> Term {
        let Sort::Table(&(_, value)) = self.sort() else { panic!("{self:?} is no table") };
        match (self.op(), self.args()) {
            (Op::Fill, &[everywhere]) => everywhere,
            (Op::Store, &[table, written, value]) => written.equals(key).ite(value, table.select(key)),
            (Op::Shift(by), &[table]) => table.select(key + Term::int(*by)),
            (Op::Ite, &[condition, then, otherwise]) => condition.ite(then.select(key), otherwise.select(key)),
            (Op::Pick, [index, tables @ ..]) => {
                index.pick(&tables.iter().map(|table| table.select(key)).collect::<Vec<_>>())
            }
            _ => Term::intern(Op::Select, &[self, key], value),
        }
    }

    /// Whether this is an entry of a table, and no table itself.
    pub fn is_read(self) -> bool {
        *self.op() == Op::Select && !self.sort().is_table()
    }

    /// The table that this one is read, written or shifted from.
    pub fn base_table(self) -> Term {
        match self.op() {
            Op::Select | Op::Store | Op::Shift(_) => self.args()[0].base_table(),
            _ => self,
        }
    }

    /// Constant keys are kept in order and once, so equal constant tables are mostly one term.
    pub fn store(self, key: Term, value: Term) -> Term {
        match (self.op(), self.args()) {
            (Op::Store, &[table, written, _]) if written == key => table.store(key, value),
            (Op::Store, &[table, written, other]) if key < written && written.equals(key).is_false() => {
                table.store(key, value).store(written, other)
            }
            _ if self.select(key) == value => self,
            _ => Term::intern(Op::Store, &[self, key, value], self.sort()),
        }
    }

    /// The table whose entry `i` is this one's entry `i + by`.
    pub fn shift(self, by: i64) -> Term {
        match (self.op(), self.args()) {
            _ if by == 0 => self,
            (Op::Fill, _) => self,
            (Op::Shift(earlier), &[table]) => table.shift(earlier + by),
            (Op::Store, &[table, key, value]) => table.shift(by).store(key - Term::int(by), value),
            (Op::Ite, &[condition, then, otherwise]) => condition.ite(then.shift(by), otherwise.shift(by)),
            _ => Term::intern(Op::Shift(by), &[self], self.sort()),
        }
    }
}
