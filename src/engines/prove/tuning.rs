//! The values that steer the proof methods. None of them can make an answer wrong.
//!
//! Effort is in units of about a microsecond. What each piece of work costs is estimated beside that work.

use std::time::Duration;

use super::Method;

// The portfolio.

/// For a system that may have infinitely many states, unless the budget has a time limit of its own.
pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);
/// Enough for the easiest questions, and short enough that every method has a turn within milliseconds.
pub const FIRST_TURN: u64 = 2_000;
/// Turns stop doubling here, long before they could overflow.
pub const LONGEST_TURN: u64 = 1 << 40;
/// Until turns are this long, a run that may not be a shortest one is held back for a better one.
pub const SHORTENING_TURN: u64 = 128_000;
/// The least effort that goes to targets that nobody waits for, once all others are settled.
pub const CENSUS_EFFORT: u64 = 1_500_000;
/// For one Z3 query of a method that others can stand in for.
pub const QUERY_EFFORT: u64 = 1_000_000;
/// A system whose cells all have at most this many values counts as finite, and gets no time limit.
pub const SMALL_RANGE: i128 = 4096;
/// A cell with at most this many values is a mode, not a quantity: it tells states apart where others are merged.
pub const FEW_VALUES: i128 = 64;

/// With more tokens than this, the successors of a single state fill megabytes: each token gives one, with all cells.
/// Methods that hold whole states then wait until the others have had as much effort as that would take.
pub const CROWD: usize = 1024;
/// The cells of such successors that are written for a unit of effort.
pub const CELLS_PER_EFFORT: usize = 8;

/// A method's part of a round, in quarters of a turn. A system `is_unlisted` if no enumeration is likely to end, and
/// `is_small` if all its types are.
pub fn share(method: Method, is_unlisted: bool, is_small: bool) -> u64 {
    match method {
        Method::Forward if is_unlisted && is_small => 40,
        // It has no like for what is too large to list, and soon ends where it is of no use.
        Method::Pdr if is_unlisted => 32,
        // These prove most.
        Method::Induction | Method::Backward | Method::Pdr | Method::Stubborn | Method::Zones => 8,
        Method::Quantified => 24,
        Method::Forward => 6,
        Method::Enumeration | Method::Groups | Method::Hunt | Method::Abstraction | Method::Horn => 4,
        // These succeed early or not at all.
        Method::Simulation | Method::Merging | Method::Acceleration | Method::Regression | Method::Directed => 2,
    }
}

// Enumeration, with and without the unbounded data.

/// Packed states granted for a unit of effort if the search is likely to end: far more than its due, as it would settle all.
/// The other methods together then take about a fifth of the time.
pub const STATES_IF_LIKELY_TO_END: u64 = 600;
/// The states before the first pause of a search that is sure to end: some hundredths of a second.
pub const FIRST_PAUSE: u64 = 150_000;
/// With more transitions than this, a state costs more and the first pause comes that much sooner.
pub const STEPS_OF_A_NARROW_SYSTEM: u64 = 20;
/// Otherwise it can only find short runs, which other methods find too.
pub const STATES_IF_UNLIKELY_TO_END: u64 = 2;
/// Past this many states the hope for an end fades, so that other methods are not starved.
pub const GENEROUS_STATES: u64 = 20_000_000;
/// From then on a unit of effort buys about what it costs.
pub const STATES_PAST_GENEROUS: u64 = 16;
/// A search starts anew only with this many times the last one's effort, so that little work is repeated.
pub const RESTART_GROWTH: u64 = 3;
/// No data is hidden before turns are this long: smaller systems are quicker to prove by other means.
pub const LEAST_ABSTRACTION_EFFORT: u64 = 16_000;

// Stubborn sets, zones and independent groups.

/// The three go before the enumeration if there are this many tokens and transitions,
pub const WIDE_LANES: usize = 12;
pub const WIDE_STEPS: usize = 32;
/// or if a timer can run for this many ticks. Zones then get `ZONE_BONUS` times their share.
pub const MANY_TICKS: i128 = 100;
pub const ZONE_BONUS: u64 = 150;
/// While stubborn sets follow at most this percentage of the enabled steps, they get `LEAD_BONUS` times their share
/// for each step that is enabled to one that is followed, up to `MOST_LEADS`.
pub const STRONG_REDUCTION: u64 = 35;
pub const LEAD_BONUS: u64 = 20;
pub const MOST_LEADS: u64 = 25;
/// In their first turn that holds only while at most so many states wait: more mean that the search is still widening.
pub const NARROW_FRONTIER: u64 = 200;
/// Beside an enumeration, deep walks get this many times their share: about a twentieth of the run.
pub const HUNT_BONUS: u64 = 4;
/// Stubborn sets give up if, after `STUBBORN_TRIAL` states, they follow this percentage: their states cost too much more.
pub const WEAK_REDUCTION: u64 = 70;
pub const STUBBORN_TRIAL: u64 = 500;
/// A group's search is exponentially smaller than the whole, so each gets this many times the share.
pub const GROUP_BONUS: u64 = 100;

// The symbolic forward search.

/// More than for other methods, since none can stand in for this one.
pub const FORWARD_QUERY_EFFORT: u64 = 5_000_000;
/// A state whose inclusion in another takes more to show is just kept.
pub const INCLUSION_QUERY_EFFORT: u64 = 200_000;
/// Further turns that the search gets at once while it finds runs or runs out of states.
pub const BONUS_TURNS: u64 = 4;
/// States that are expanded side by side. Batches grow to this size, so that a short turn is not overrun.
pub const BATCH: usize = 64;
/// Values for a long run are found for this many steps at a time, since the cost grows faster than the length.
pub const STRETCH: usize = 64;

// Random walks.

/// Every guess is evaluated at every sample, so walking stops at this many samples, values in them, or walks.
pub const MOST_SAMPLES: usize = 8_000;
pub const MOST_SAMPLED_VALUES: usize = 400_000;
pub const MOST_WALKS: u64 = 500;
/// Walks start short, to refute easy guesses soon, and grow to reach deep targets.
pub const FIRST_WALK: u64 = 40;
pub const WALK_GROWTH: u64 = 4;
pub const LONGEST_WALK: u64 = 400;
/// Random values that are tried for a parameter before the solver picks one.
pub const DRAWS: usize = 3;
/// The entries of a random table that differ from the rest: about as far as drawn numbers go.
pub const DRAWN_ENTRIES: usize = 8;
/// An integer that no walk takes further from zero probably has few values.
pub const MODEST: i128 = 12;

// Shortening a run that was found by chance.

/// Longer runs are left as they are: each try solves the whole run anew.
pub const LONGEST_SHORTENED: usize = 300;
/// A violation is read by a person; of other targets there may be hundreds.
pub const SHORTENINGS_OF_A_VIOLATION: usize = 200;
pub const SHORTENINGS_OTHERWISE: usize = 12;

// Houdini and its hints.

/// The most quantities among which equations are sought, at a cost that is cubic in their number.
pub const MOST_FEATURES: usize = 120;
/// Each guess may cost a query for each transition.
pub const MOST_GUESSES: usize = 1500;
/// Hints leave room among the guesses for those about single places.
pub const MOST_HINTS: usize = 600;
/// The samples from which the first equations are drawn; steps that break them do the rest.
pub const FIRST_SAMPLES: usize = 300;
/// What a step with more computed writes makes true is costly to find, and seldom a literal.
pub const MOST_HINTED_WRITES: usize = 8;

// The backward search.

/// With less for one target, a turn would go to taking up the work again.
pub const LEAST_BACKWARD_EFFORT: u64 = 2_000;
/// Sets of literals up to this size are all tried as guesses; larger ones are found by dropping one at a time.
pub const MOST_CHOSEN: usize = 3;
/// The literals that they are chosen from, which keeps the sets to a few thousand.
pub const MOST_LITERALS: usize = 28;
/// A literal over variables with so few values is about cases, not about size, and is not loosened.
pub const CASE_VALUES: i128 = 8;

// Property-directed reachability.

/// It does not begin before turns are this long, so that easy questions do not pay for its circuits.
pub const LEAST_PDR_EFFORT: u64 = 64_000;
/// The sums whose bounds are guessed, the terms that may join one, and the effort after which a guess is given up.
pub const MOST_SUMS: usize = 8;
pub const MOST_SUMMANDS: usize = 16;
pub const SUM_EFFORT: u64 = 300_000;
/// The solvers that are kept, of about 100 KiB each.
pub const MOST_CIRCUITS: usize = 500;
/// A solver is built anew once it has this many more spent clauses than there are lemmas.
pub const MOST_STALE_CLAUSES: usize = 1_000;

// Quantified lemmas.

/// The least for one attempt at a time. Most proofs take less, and the other methods would start Z3, which takes as long.
pub const LEAST_QUANTIFIED_EFFORT: u64 = 80_000;
/// Lemmas about one position are the quickest to find, but get only this: if two are needed, the search wanders.
pub const ONE_POSITION_EFFORT: u64 = 20_000;
/// A lemma is about at most this many positions at once.
pub const MOST_POSITIONS: usize = 3;
/// The atoms that lemmas are made of; each is evaluated for every example.
pub const MOST_ATOMS: usize = 600;
/// The constants, and the distances, that quantities of one kind are compared by.
pub const MOST_LIMITS: usize = 5;
/// The ways in which one atom of the model is carried over to other positions.
pub const MOST_VARIANTS: usize = 16;
/// A lemma that needs more literals is more likely to slip between the samples than to be true.
pub const LONGEST_LEMMA: usize = 6;
/// The choices that are tried for one lemma of one length.
pub const LEMMA_CHOICES: usize = 2_000;
/// The terms at which a `forall` is taken in a query, and the values at which it is tested in a sample.
pub const MOST_INSTANCES: usize = 10;
pub const MOST_SAMPLED_POSITIONS: usize = 16;
/// Samples are taken as they prove needed: so many before the first guess, with each guess, and after a wrong one.
pub const SAMPLES_AT_FIRST: usize = 24;
pub const SAMPLES_OF_A_GUESS: usize = 8;
pub const SAMPLES_OF_A_MISTAKE: usize = 60;
/// One new sample in so many is tested for the target itself, so that no time goes into proving what is false.
pub const SAMPLES_PER_TEST: usize = 4;
/// Each guess is tested in all samples, and a walk that adds fewer than this on average is a waste.
pub const MOST_LEMMA_SAMPLES: usize = 1500;
pub const SAMPLES_OF_A_WALK: usize = 3;
/// These walks are short, since long lists show nothing new.
pub const FIRST_LEMMA_WALK: u64 = 16;
pub const LONGEST_LEMMA_WALK: u64 = 60;

// Merging.

/// After this many expansions of a summary, bounds that move are dropped; after twice as many, none is added.
pub const PATIENT_ROUNDS: u32 = 3;
/// Differences are bounded only among this many numbers, as there is one for each pair.
pub const MOST_PAIRED: usize = 8;

// Loop acceleration.

/// The longest run that is written out, which still fits in memory as a trace.
pub const MOST_STEPS: usize = 2_000_000;
/// Each state is compared with this many of its ancestors.
pub const LONGEST_LOOP: usize = 96;
/// Each new leap starts the search anew, and adds a successor to its states.
pub const MOST_LEAPS: usize = 48;
/// Loops that are examined in one turn; each takes a projection.
pub const MOST_LOOPS_A_TURN: usize = 12;

// Z3's Horn solver.

/// Z3 takes longer than this to start, and must start anew in each turn.
pub const LEAST_HORN_EFFORT: u64 = 100_000;
/// It may overrun its turn by this factor, since work that it does not finish is lost.
pub const HORN_OVERRUN: u64 = 2;

// Regression and the directed search, which have tables of their own besides.

/// Each of their turns begins by drawing up the net of the transitions.
pub const NET_EFFORT_PER_TRANSITION: usize = 2;
/// With less left over than this they sit a turn out, so that easy questions do not pay for them.
pub const LEAST_NET_EFFORT: u64 = 4_000;
/// The ways of one target that are searched for. The others are mostly the same step in further copies of a map.
pub const DIRECTED_WAYS: usize = 4;
