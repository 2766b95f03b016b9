//! Pictures, and the report page.

mod common;
#[path = "report/geometry.rs"]
mod geometry;
