//! Suites and traces in other people's formats.
