//! The values that steer the solver. None of them can make an answer wrong.
//!
//! Effort is in units of about a microsecond.

use std::time::Duration;

// The simplex.

/// Case splits after which a query goes to Z3, which learns from its conflicts.
pub const MOST_SPLITS: usize = 400;
/// A dense tableau does not pay beyond this.
pub const MOST_UNKNOWNS: usize = 400;
/// What a branch on a fractional value costs in splits: such branching may never end.
pub const BRANCH_COST: usize = 12;

// The SAT solver.

/// One query gives up after this many conflicts, in about a tenth of a second. Most have none.
pub const MOST_CONFLICTS: u32 = 10_000;
pub const PROPAGATIONS_PER_EFFORT: u64 = 12;
/// Numbers that are written in bits stay below this, so that the product of two fits a machine integer.
pub const LARGEST_IN_BITS: u128 = 1 << 62;

// Z3.

/// For one query, where the caller has no other method to turn to.
pub const DEFAULT_QUERY_EFFORT: u64 = 10_000_000;
/// What a query is charged that needs a new Z3 solver or has a quantifier, and one that uses the last solver again.
/// Z3's own count of its work would depend on the thread's earlier queries.
pub const FRESH_EFFORT: usize = 10_000;
pub const INCREMENTAL_EFFORT: usize = 400;
pub const EFFORT_PER_TERM: usize = 3;
/// Parts of Z3 do not count their work. A query that lasts this long ends the run, unless that has a time limit of its own.
pub const LONGEST_QUERY: Duration = Duration::from_secs(60);
/// How soon a query notices that the run has ended.
pub const WATCH_INTERVAL: Duration = Duration::from_millis(5);

/// nlsat answers at once or not at all, and its units grow long, so it gets only this fraction of a query's `rlimit`.
pub const POLYNOMIAL_DIVISOR: u32 = 128;
/// Z3's `rlimit` for confirming a refutation of the simplex, far more than any needs.
pub const AUDIT_RESOURCES: u32 = 20_000_000;

/// Z3's `rlimit` for so much effort. In Z3 5.4 a unit of that takes about 0.1 µs in linear arithmetic. In other theories
/// it takes 0.2 to 0.5 µs, and more as the numbers grow.
pub fn resources(effort: u64, is_linear: bool) -> u32 {
    let units = effort.saturating_mul(if is_linear { 8 } else { 2 });
    units.try_into().unwrap_or(u32::MAX)
}

// Choosing values.

/// The denominators that are tried for a real, those that people read most easily first.
pub const DENOMINATORS: [u32; 7] = [1, 2, 4, 10, 3, 100, 1000];
