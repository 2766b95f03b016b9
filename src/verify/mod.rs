//! From a project to a verdict, with a replayed trace for each finding.

mod document;

pub use document::{Finding, Kind, Property, Report, Stats, Verdict};
