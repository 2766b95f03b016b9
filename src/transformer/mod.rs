//! The forward and backward predicate transformers.
