//! Choosing a method for a question, and proofs for unbounded data.
