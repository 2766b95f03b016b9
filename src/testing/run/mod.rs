//! Tests against a real system, through an adapter. A stored tree or the on-line tester steers; the model judges.

mod adapter;
mod online;
mod play;
mod results;
mod session;
mod stimuli;
mod tuning;

pub use adapter::{Adapter, AdapterError, ClockKind, WireMessage};
pub use online::{OnlineOptions, test_online};
pub use play::play_suite;
pub use results::{LogEntry, RunCoverage, RunResults, TestResult, TestVerdict, Violation};
pub use session::Settings;
pub use tuning::REAL_TOLERANCE;
