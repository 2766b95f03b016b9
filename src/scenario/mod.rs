//! Running a model's scenarios.
