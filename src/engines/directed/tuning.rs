//! The tuning values of the directed search. None changes whether a run that is found is a run.

/// How hard one search tries.
#[derive(Clone, Copy)]
pub struct Tactic {
    /// Move only the tokens that the aim is seen to wait for.
    pub focused: bool,
    /// Give up after expanding so many states without coming closer.
    pub patience: usize,
    /// Give up repairing after so many repairs that brought it no closer.
    pub repairs: usize,
    pub scope: RepairScope,
    /// For a turn among other methods: give up once the solver's effort is this, and count no states.
    pub until: Option<u64>,
}

/// How many of a run's choices a repair may change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RepairScope {
    /// The last few that feed the condition, of those with too many values to try.
    Near,
    /// If those do not do and there are any, all choices.
    Far,
    /// All choices, so that a refusal is a proof that no values let the run go on so.
    Everything,
}

impl Tactic {
    /// Only if it can be met at once.
    pub const NONE: Tactic = Tactic { focused: true, patience: 0, repairs: 0, scope: RepairScope::Near, until: None };
    /// For an aim that is merely welcome, and is tried again and again.
    pub const GLANCE: Tactic = Tactic { patience: 60, repairs: 3, ..Tactic::NONE };
    /// The first try for an aim that is wanted.
    pub const STEADY: Tactic = Tactic { patience: 600, repairs: 8, scope: RepairScope::Far, ..Tactic::NONE };
    /// For an aim that waits for other tokens in a way that no guard shows.
    pub const BROAD: Tactic = Tactic { focused: false, patience: 4000, repairs: 40, ..Tactic::STEADY };
}

// The search.

/// The most states of one search, however well it is doing: they are all kept.
pub const MAX_NODES: usize = 400_000;
/// The search goes no further from a state with a longer number, which repeated squaring soon makes.
pub const MAX_BITS: usize = 4096;
/// Values beyond this are all alike when it comes to what is new, or a counter would be new for ever.
pub const LARGEST_NOVELTY: i128 = 64;
/// Each so many successors use up as much patience as one state, so that wide states cannot stretch it.
pub const SUCCESSORS_PER_STATE: usize = 64;
/// After so many states without progress, novelty alone is not trusted any more,
pub const STALLED: usize = 8;
/// and one state in so many is taken from those that brought nothing new.
pub const STALE_SHARE: usize = 4;
/// The budget is looked at once in so many states, since that reads the clock.
pub const STATES_PER_CHECK: usize = 64;
/// The effort that one successor counts as: about the microseconds that it takes.
pub const SUCCESSOR_EFFORT: usize = 4;
/// A step tries every value of its parameters, as far as that makes no more than so many combinations.
pub const MAX_COMBINATIONS: i128 = 64;

// Distances.

/// The greatest distance from one condition; sums of these cannot overflow.
pub const FARTHEST: u64 = 1 << 40;
/// Terms share their parts, so a distance looks into no more conjunctions after so many nodes.
pub const DISTANCE_NODES: u32 = 200;

// Repairs.

/// How many of the latest choices are freed: a few mostly do, and keep the query small.
pub const FREED_CHOICES: [usize; 2] = [4, 48];
/// Beyond so many steps back, no repair frees every choice.
pub const HORIZON: usize = 400;
/// A run this short may always be solved whole.
pub const SHORT_RUN: usize = 40;
/// The squared lengths of all longer runs that are solved whole on the off chance, since the cost is quadratic.
pub const ALLOWANCE: usize = 300_000;

// Picking varied values.

/// A type with no more values than this has them picked evenly.
pub const FEW_VALUES: i128 = 16;
/// How often values are drawn anew for the part of a condition that they fail, before it is solved for them.
pub const DRAWS: usize = 12;
/// How often they are picked by the condition's own limits, before the solver is asked.
pub const PICKS: usize = 3;
/// Solving takes about as long as so many steps.
pub const STEPS_PER_SOLUTION: u64 = 10;

// Walks.

/// In milliseconds: how near to a deadline a stimulus comes. That is beyond the tolerances of a real clock.
pub const CLOSE: i128 = 300;
/// Each walk draws one of these for each step, since always mixing all steps seldom repeats one (swarm testing),
pub const APPETITES: [f64; 5] = [0.03, 0.3, 1.0, 1.0, 5.0];
/// and one of these for the share of waits.
pub const WAIT_SHARES: [f64; 4] = [0.05, 0.1, 0.25, 0.5];
/// How much rarer a step is that the system may take or not. A test that has one may never pass.
pub const WHIM: f64 = 0.2;
/// After so many reactions in a row, the system is taken to be busy for ever.
pub const MAX_REACTIONS: usize = 40;
/// The exchanges of one walk in search of a goal. Longer ones are reached from the runs that were kept.
pub const WANDER_LENGTH: usize = 8;
/// The runs that are kept to start from, and the steps of each.
pub const MAX_TRAILHEADS: usize = 5000;
pub const LONGEST_TRAILHEAD: usize = 100;
/// A step costs about a microsecond for so many parts of its terms, or cells of its state.
pub const PARTS_PER_EFFORT: usize = 40;
/// Walks come first where that effort, times the root of a step's choices, is more than this.
pub const DEAR_STEP: u64 = 12;
