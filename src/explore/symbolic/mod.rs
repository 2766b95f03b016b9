//! The search of states that have a symbolic part.
