//! Test suites: coverage, selection and concrete values.
