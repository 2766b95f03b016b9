//! Test suites: the runs that cover a model, and what a tester does along each.
//!
//! [`generate`] lists the items of the criteria, settles each one (`cover`), picks the fewest runs (`select`),
//! gives them values (`inputs`), and works out the tree of what the system may answer along each (`testcase`).
//! Then it adds the tests that aim at faults (`probe`).

mod assemble;
mod audit;
mod bindings;
mod cover;
mod document;
mod finish;
mod generate;
mod guides;
mod inputs;
mod names;
mod options;
mod paths;
mod plan;
mod probe;
mod replay;
mod safety;
mod select;
mod shard;
mod testcase;
pub(crate) mod tour;
mod tree;
mod tuning;

pub use assemble::{Given, from_agenda, from_runs, renumbered};
pub use bindings::Bindings;
pub use document::*;
pub use generate::generate;
pub use options::{Error, Options};
pub use replay::{agendas, replay, sides_of};
pub use shard::merge;
pub use testcase::{AgendaEvent, TestAgenda};
pub use tree::*;

pub use crate::engines::directed::Data;
pub use crate::testing::coverage::Criterion;
