//! The meaning of the language, written once: a model as transitions over plain cells.

pub mod control;
pub mod control_graph;
pub mod cursor;
pub mod footprint;
pub mod formula;
pub mod groups;
pub mod lower;
mod monitor;
pub mod net;
pub mod origin;
pub mod path;
