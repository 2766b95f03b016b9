//! Runs as people and scripts read them.

mod document;

pub use document::{Change, Edge, Message, Step, Token, Trace, Values};
