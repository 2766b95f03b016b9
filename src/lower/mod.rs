//! Maps and protocols as one list of transitions over plain cells.

mod system;

pub use system::*;
