//! Runs as people and scripts read them.

mod document;

pub use document::{Message, Step, Token, Trace, Values};
