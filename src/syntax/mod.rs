//! The front end: `.ucm` text is parsed into a syntax tree, and the tree is checked into a model.

pub(crate) mod ast;
mod check;
pub mod limits;
mod parse;
mod tokens;

pub(crate) use check::check;
pub(crate) use parse::{parse, parse_expression};
pub(crate) use check::build;
