//! Directed search: a best-first novelty search over concrete states, from the end of a run to one aim.
//! It finds runs, and proves nothing.
//!
//! A [`Simulator`] takes concrete steps, with values from a [`Chooser`]. [`Simulator::pursue`] searches, and hands a
//! step that is blocked by values chosen earlier to `repair`, which chooses those anew, as concolic testing does.
//! A [`Walker`] takes random steps instead, with values from a [`Picker`].

mod chooser;
mod distance;
mod picker;
mod repair;
mod search;
mod simulator;
mod tuning;
mod walker;
mod wander;

pub use chooser::{Chooser, Data, NoChoice, symbol};
pub use picker::Picker;
pub use repair::connected;
pub use simulator::{Aim, Simulator, domains};
pub use tuning::{APPETITES, CLOSE, FEW_VALUES, MAX_REACTIONS, RepairScope, Tactic, WAIT_SHARES};
pub use walker::{Manner, Opening, StepKind, Walker, is_better_walked, step_effort};
