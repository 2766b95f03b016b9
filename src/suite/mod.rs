//! Test suites: what to cover, the runs that cover it, and what a tester does along each.

mod document;
mod tree;

pub use document::*;
pub use tree::*;
