//! The tuning values of running tests.

use std::time::Duration;

use crate::testing::ioco::Tolerance;

/// For a real clock: wide enough for a loaded machine, and narrow enough to tell timers of a second apart.
pub const REAL_TOLERANCE: Tolerance = Tolerance { response: 1000, earliness: 100, lateness: 250 };

// The adapter.

/// How often a wait looks at the budget, and at whether the adapter lives.
pub const POLL: Duration = Duration::from_millis(50);
/// How long it has to exit after its input ends, and after it is told to. Both fit in the time to report after a limit.
pub const EXIT_TIME: Duration = Duration::from_millis(900);
pub const TERMINATE_TIME: Duration = Duration::from_millis(300);
/// Beyond these it writes nonsense: bytes in a line, and messages in one moment.
pub const LONGEST_LINE: u64 = 16 << 20;
pub const MOST_AT_ONCE: usize = 10_000;

// A test's end.

/// On a virtual clock waiting is free, so a test ends with so many more waits, which show timers that were left running.
pub const LAST_WAITS: usize = 4;
/// In milliseconds: how far beyond the model's longest duration those go.
pub const BEYOND: u64 = 1000;

// On-line testing.

/// The steps of a run unless the user says otherwise: some seconds on a virtual clock, and about a minute on a real one.
pub const VIRTUAL_STEPS: u64 = 50_000;
pub const REAL_STEPS: u64 = 1000;
/// The moves from one reset to the next. Short rounds try more first steps, and long ones fill counters and queues.
pub const ROUND_LENGTHS: [usize; 5] = [10, 30, 30, 100, 300];
/// The counters of what was tried. Their number is fixed, so that memory does not grow.
pub const COUNTERS: usize = 1 << 16;
/// How often other values are picked for an input that some possible state would not take.
pub const PICKS: usize = 3;
/// On a real clock: so many inputs may go unanswered in a row before the tester waits for the system to take them.
pub const MOST_UNANSWERED: usize = 3;
/// There, waits take at most half of the time and this many milliseconds, unless nothing else can be done.
pub const FREE_WAITING: u64 = 5000;
/// And none is longer than this.
pub const LONGEST_REAL_WAIT: u64 = 60_000;
/// A failure is shrunk by at most so many repetitions, within this time.
pub const SHRINK_TRIES: usize = 600;
pub const SHRINK_TIME: Duration = Duration::from_secs(15);
/// A wait ends after so many messages, so that a fast periodic timer does not use up the steps.
pub const MOST_IN_A_WAIT: usize = 20;
