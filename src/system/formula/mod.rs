//! Interned terms over booleans, exact numbers, free terms and tables.
//!
//! Every constructor simplifies, and equal terms are the same pointer, so terms are `Copy`, cross
//! threads, and compare in one instruction. Their order depends only on their structure. Every
//! operation is total: what the model calls a fault is a separate condition.

mod arithmetic;
mod bounds;
mod cases;
mod constraint;
mod equation;
mod eval;
mod logic;
mod quantifiers;
mod rewrite;
mod slice;
mod tables;
mod term;

pub use arithmetic::Linear;
pub use bounds::Bounds;
pub use cases::{alternatives, cases, selector};
pub use constraint::{Constraint, Relation};
pub use equation::{by_entries, fresh, open, pin, plainest, solve};
pub use eval::{Point, Valuation, whole_value};
pub use quantifiers::{instantiate, skolemize};
pub use rewrite::Substitution;
pub use slice::{is_free, slices, variables};
pub use term::{CellId, Name, Op, Sort, Term};
