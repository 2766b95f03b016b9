//! Satisfiability of formulas. The only module that names Z3.
