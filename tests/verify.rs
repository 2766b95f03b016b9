//! `verify` and `step`: findings and their traces, limits, and what the command line does with files.

mod command_line;
mod empty_proofs;
mod formulas;
pub mod random_models;
mod replay;
mod step;
mod stories;
pub mod time;
mod traps;
