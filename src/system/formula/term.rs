//! The term itself, and the arena that keeps one copy of each for the life of the process.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex};

use hashbrown::HashTable;

use super::Bounds;
use crate::front::model::{Number, ids};
use crate::stable_hash;

ids!(
    /// One scalar or table of a lowered state.
    CellId
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Bool,
    Int,
    Real,
    /// Free terms.
    Symbolic,
    /// A total map from the first sort to the second.
    Table(&'static (Sort, Sort)),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    /// The value of a cell in the current state.
    Cell(CellId),
    /// A value that a step chooses; numbered within its transition.
    Param(u32),
    /// For engines: earlier values, copies of cells, and the like.
    Symbol(u64),
    /// Bound by a quantifier, and named after the quantifier's body, so that none is captured.
    Bound(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Bool(bool),
    Number(Number),
    /// A variable never leaves its bounds: constructors rely on it, and so must solvers.
    Var(Name, Bounds),
    Not,
    /// Two or more operands. A disjunction is `Not(And(..))`.
    And,
    /// Condition, then, else.
    Ite,
    /// An index, then the items. An index outside them picks the last.
    Pick,
    /// Of two operands that are no numbers.
    Equal,
    /// The operand, which has no constant part and a positive first coefficient, is this number.
    Is(Number),
    /// Likewise, is at most this number.
    AtMost(Number),
    /// Likewise, is below this number. Only for reals.
    Below(Number),
    /// A constant, plus the operands with these coefficients.
    Sum(Number, Box<[Number]>),
    Multiply,
    /// Euclidean on integers. By zero it gives zero.
    Divide,
    /// Euclidean. By zero it gives zero.
    Remainder,
    ToReal,
    /// The free term `#name`.
    Atom(Arc<str>),
    /// An integer as a free term.
    Wrap,
    /// A free term with one more argument: `#f(a, b)` is `Apply(Apply(#f, a), b)`.
    Apply,
    /// The table that holds its operand everywhere.
    Fill,
    /// Table, key.
    Select,
    /// Table, key, value.
    Store,
    /// The table whose entry `i` is the operand's entry `i + n`.
    Shift(i64),
    /// A `Bound` variable, which ranges over its bounds, and a body.
    Forall,
}

struct Interned {
    op: Op,
    args: Box<[Term]>,
    sort: Sort,
    bounds: Bounds,
    hash: u64,
    /// One bit for each variable inside, by its name's hash: zero means ground.
    variables: u64,
    /// The parts of its tree, each counted as often as it occurs, up to the most that the type holds.
    size: u8,
}

#[derive(Clone, Copy)]
pub struct Term(&'static Interned);

const SHARDS: usize = 64;
static ARENA: LazyLock<[Mutex<HashTable<Term>>; SHARDS]> = LazyLock::new(|| std::array::from_fn(|_| Mutex::default()));

impl Term {
    /// The one term with these parts, taken as they are.
    pub(super) fn intern(op: Op, args: &[Term], sort: Sort) -> Term {
        let hash = stable_hash::hash((&op, args, sort));
        let mut shard = ARENA[(hash >> 32) as usize % SHARDS].lock().expect("no panic while interning");
        if let Some(&known) = shard.find(hash, |term| term.0.op == op && *term.0.args == *args && term.0.sort == sort) {
            return known;
        }
        let variables = match op {
            Op::Var(name, _) => name.bit(),
            _ => args.iter().fold(0, |bits, arg| bits | arg.0.variables),
        };
        let bounds = if sort == Sort::Int { Bounds::of(&op, args) } else { Bounds::ANY };
        let size = args.iter().fold(1, |size: u8, arg| size.saturating_add(arg.0.size));
        let term = Term(Box::leak(Box::new(Interned { op, args: args.into(), sort, bounds, hash, variables, size })));
        shard.insert_unique(hash, term, |term| term.0.hash);
        term
    }

    /// A variable. Only an integer has bounds.
    pub fn var(name: Name, sort: Sort, bounds: Bounds) -> Term {
        Term::intern(Op::Var(name, bounds), &[], sort)
    }

    /// A variable like this one, under another name.
    pub fn renamed(self, name: Name) -> Term {
        Term::var(name, self.sort(), self.bounds())
    }

    pub fn op(self) -> &'static Op {
        &self.0.op
    }

    pub fn args(self) -> &'static [Term] {
        &self.0.args
    }

    pub fn sort(self) -> Sort {
        self.0.sort
    }

    /// What the bounds of its variables say about an integer term.
    pub fn bounds(self) -> Bounds {
        self.0.bounds
    }

    /// A hash of the structure: the same in every run and thread. Checkpoints rest on it.
    pub fn fingerprint(self) -> u64 {
        self.0.hash
    }

    pub fn is_ground(self) -> bool {
        self.0.variables == 0
    }

    pub(super) fn size(self) -> u8 {
        self.0.size
    }

    /// Whether it has a quantifier, or is part of one and has its variable.
    pub fn has_bound_variable(self) -> bool {
        self.0.variables & (Name::Bound(0).bit() | Name::Bound(1).bit()) != 0
    }

    pub(super) fn variable_bits(self) -> u64 {
        self.0.variables
    }

    pub fn name(self) -> Option<Name> {
        match self.op() {
            Op::Var(name, _) => Some(*name),
            _ => None,
        }
    }

    /// The cell that this term is the variable of.
    pub fn cell(self) -> Option<CellId> {
        match self.name()? {
            Name::Cell(cell) => Some(cell),
            _ => None,
        }
    }
}

impl Bounds {
    fn of(op: &Op, args: &[Term]) -> Bounds {
        let hull = |terms: &[Term]| terms.iter().map(|term| term.bounds()).reduce(Bounds::hull).unwrap_or(Bounds::ANY);
        match op {
            Op::Number(number) => Bounds::exactly(number),
            Op::Var(_, bounds) => *bounds,
            Op::Ite | Op::Pick => hull(&args[1..]),
            Op::Sum(constant, factors) => {
                let parts = factors.iter().zip(args).map(|(factor, arg)| arg.bounds().times(Bounds::exactly(factor)));
                parts.fold(Bounds::exactly(constant), Bounds::plus)
            }
            Op::Multiply => args[0].bounds().times(args[1].bounds()),
            Op::Divide => args[0].bounds().over(args[1].bounds()),
            Op::Remainder => Bounds { low: Some(0), high: args[1].bounds().magnitude().map(|most| (most - 1).max(0)) },
            _ => Bounds::ANY,
        }
    }
}

impl Name {
    fn bit(self) -> u64 {
        1 << (match self {
            Name::Cell(cell) => u64::from(cell.0) % 48,
            Name::Param(number) => 48 + u64::from(number) % 6,
            Name::Symbol(number) => 54 + number % 8,
            Name::Bound(number) => 62 + number % 2,
        })
    }
}

impl Sort {
    pub fn table(key: Sort, value: Sort) -> Sort {
        static KNOWN: Mutex<Vec<&(Sort, Sort)>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().expect("no panic while interning");
        let found = known.iter().copied().find(|pair| **pair == (key, value));
        Sort::Table(found.unwrap_or_else(|| {
            known.push(Box::leak(Box::new((key, value))));
            known[known.len() - 1]
        }))
    }

    pub fn is_number(self) -> bool {
        matches!(self, Sort::Int | Sort::Real)
    }

    pub fn is_table(self) -> bool {
        matches!(self, Sort::Table(_))
    }

    /// A boolean or a number.
    pub fn is_scalar(self) -> bool {
        self == Sort::Bool || self.is_number()
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Term) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Term {}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

/// Variables first, by name; then the rest, by fingerprint.
impl Ord for Term {
    fn cmp(&self, other: &Term) -> Ordering {
        let key = |term: &Term| (term.name().is_none(), term.name(), term.0.hash, std::ptr::from_ref(term.0));
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Term {
    fn partial_cmp(&self, other: &Term) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.op() {
            Op::Bool(value) => write!(f, "{value}"),
            Op::Number(value) => write!(f, "{value}"),
            Op::Var(Name::Cell(cell), _) => write!(f, "c{}", cell.0),
            Op::Var(name, _) => write!(f, "{name:?}"),
            op => write!(f, "{op:?}{:?}", self.args()),
        }
    }
}
