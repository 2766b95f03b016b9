//! Verifies Use Case Maps with basic protocols, and generates tests from them.

pub mod batch;
pub mod budget;
pub mod cli;
pub mod control;
pub mod explore;
pub mod export;
pub mod feature;
pub mod formula;
pub mod import;
pub mod lint;
pub mod liveness;
pub mod load;
pub mod lower;
pub mod model;
pub mod prove;
pub mod report;
pub mod scenario;
pub mod solver;
pub mod suite;
pub mod syntax;
pub mod trace;
pub mod transformer;
pub mod verify;
