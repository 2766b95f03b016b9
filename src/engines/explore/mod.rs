//! Breadth-first search of a system's states, layer by layer, on all cores.

mod checkpoint;
pub mod concrete;
mod question;

pub use checkpoint::{Checkpoint, CheckpointError};
pub use question::{Answer, Answers, Options, Purpose, Question, Spread};
