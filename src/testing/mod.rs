//! Coverage, test suites and scenarios, found by asking the engines.

mod causality;
pub mod coverage;
pub mod ioco;
mod mutation;
pub mod run;
pub mod scenario;
pub mod suite;
pub mod uml;
