//! The verdict on a project, with its findings.
