//! The tuning values of test generation. They change which tests are found and how many, never whether one is right.

use std::time::Duration;

// Settling items.

/// The effort for a first question to the engines, before the broad searches, which cost most where there is nothing
/// to find. It is worth about 0.4 s.
pub const GLIMPSE: u64 = 400_000;
/// The same where random walks have left only a few items.
pub const LONG_LOOK: u64 = 3_000_000;
/// After so many broad searches in vain, the remaining items are most likely unreachable, and go to the engines.
pub const MAX_BROAD_FAILURES: usize = 12;

/// The effort that random walks may take in vain, for the open items and for one guide.
pub const WANDERING: u64 = 400_000;
pub const GUIDE_WANDERING: u64 = 2_000_000;

// Probes.

/// The effort for the walks of a default suite; and how many times that they get if the user asks for their criteria.
pub const PROBING_EFFORT: u64 = 3_000_000;
pub const THOROUGHNESS: u64 = 5;
/// Measuring the earlier tests gets one part in so many of that, and so do the walks from the engines' runs.
pub const EARLIER_SHARE: u64 = 5;
/// Walks end once they have been in vain for as long as they took until then, and so many steps for each open item.
pub const PATIENCE_PER_ITEM: u64 = 300;
/// A default suite probes at most so many protocols, spread over the model, since the effort would not do for more.
pub const PROBED_PROTOCOLS: usize = 100;
/// It changes one transition for each so many steps that it may walk, and at most so many.
pub const STEPS_PER_MUTANT: usize = 40;
pub const MAX_MUTANTS: usize = 4000;
/// A walk ends after so many exchanges that turn nothing up, or with so many steps. Longer tests are hard to read.
pub const IDLE_EXCHANGES: usize = 8;
pub const LONGEST_PROBE: usize = 60;
/// Some walks end with so many waits, which show timers that are wrong.
pub const LAST_DEADLINES: usize = 6;
/// The mutants that are tried in each exchange of a walk, and of an earlier test, which is only gone through once.
pub const FOLLOWERS: usize = 6;
pub const EARLIER_FOLLOWERS: usize = 32;
/// The exchanges that are tried for one that brings a mutant to light.
pub const STEERING_ATTEMPTS: usize = 3;
/// The places kept at which one mutant went astray. Which of them can be brought to light is not known.
pub const SITES: usize = 4;
/// The steps and states that playing one test on one mutant may weigh.
pub const REHEARSAL_FUEL: usize = 5000;

// Planning one test.

/// The ways tried for one item, nearest first. The others are mostly the same step in further copies of a map.
pub const WAYS_PER_ITEM: usize = 4;
/// Likewise for one waypoint of a guide, which has no other test to fall back on.
pub const WAYS_PER_WAYPOINT: usize = 6;
/// A test stops taking on items after so many failures in a row: its data rule out what lies ahead.
pub const MAX_FAILURES_IN_A_ROW: usize = 24;
/// An item that so many tests could not take on waits for a test of its own, or every test would pay for it.
pub const MAX_MISSES: u8 = 3;
/// So many end points may be tried in vain for one test.
pub const MAX_FAILED_ENDS: usize = 12;
/// After so many searches in vain for a complete ending, the model is taken to have none, and tests end as they can.
pub const MAX_UNFINISHED: usize = 16;

// Paths.

/// The most items of `--cover paths`; each becomes a test.
pub const MAX_PATHS: usize = 20_000;
/// An acyclic model with at most so many paths and transitions has its tests chosen among all of them.
pub const FEW_PATHS: usize = 20_000;
pub const FEW_TRANSITIONS: usize = 500;
/// The steps that may be tried in listing paths: to choose among them, which is a luxury, and to cover each.
pub const STEPS_TO_CHOOSE: usize = 300_000;
pub const STEPS_TO_COVER: usize = 3_000_000;
/// A step that needs the solver takes about as long as so many others.
pub const SOLVED_STEP: usize = 100;
/// Writing out all paths that were found could take much longer than the time that has run out.
pub const PATHS_AFTER_A_LIMIT: usize = 100;

// Selection and values.

/// The local search for a smaller suite ends after so many swaps without one, or so much work in all.
pub const MAX_SWAPS: usize = 3000;
pub const MAX_SELECTION_WORK: usize = 40_000_000;
/// A cell whose value has more parts than this is held to its concrete value, or long runs would take quadratic time.
pub const LARGEST_VALUE: usize = 48;
/// A constraint with more letters than this is of no use to a reader, so the value alone is told.
pub const LONGEST_CONSTRAINT: usize = 400;
/// A longer run keeps the typical values that the search gave it, since choosing them anew costs a pass for each.
pub const LONGEST_REVALUED: usize = 200;
/// The most states that replaying one test may visit beyond its length, where several moves fit a step.
pub const MAX_RETRIES: usize = 100_000;

// Trees.

/// The steps and states of the system that the trees of a suite may weigh between them, so that trees cost about as
/// much as finding the runs; and the least and most for one tree.
pub const SUITE_FUEL: usize = 150_000;
pub const LEAST_FUEL: usize = 300;
pub const MOST_FUEL: usize = 40_000;
/// What a tree gets besides for each message and wait of its run, so that a long test is not starved.
pub const FUEL_PER_EVENT: usize = 60;
/// After so many inputs without an answer, a tree forgets the states in which the system has yet to take them.
pub const MAX_UNTAKEN: usize = 2;
/// In milliseconds: how far from a deadline an input is sent, unless the next deadline is nearer than twice that.
pub const MARGIN: u64 = 500;
/// While a timer runs, how long a test waits for a message that the system need not send, and for none at its end.
pub const OPTIONAL_WAIT: u64 = 2000;
pub const LAST_WAIT: u64 = 500;
/// A stimulus is computed as the first valid one of at most so many expressions, so that it stays readable.
pub const MAX_ALTERNATIVES: usize = 4;
/// The nodes and values that `replay` tries in one stored tree.
pub const AUDITED_NODES: usize = 2000;
/// Once a limit of the run is reached, the trees have this much time together. The runs are found by then.
pub const SPARE_TIME: Duration = Duration::from_secs(1);
/// How far down the agenda an output may be and still count as come early. Each is one more order to follow.
pub const LOOKAHEAD: usize = 12;
/// A test goes on after so many messages in a row that are not on its agenda, such as provisional answers.
pub const MAX_DETOURS: usize = 2;
/// Other values than the aimed ones get an answer each while there are no more; else one answer captures them.
pub const MAX_LISTED: usize = 8;
/// With more ways for the next message to come about, or more parts in their constraints, nobody could read the tree.
pub const MAX_OUTPUTS: usize = 300;
pub const MAX_PARTS: usize = 200;
/// A tree has so many nodes off its trace, and so many more for each on it, which keeps it linear in the trace.
pub const SIDE_NODES: usize = 200;
pub const SIDE_NODES_PER_NODE: usize = 4;
