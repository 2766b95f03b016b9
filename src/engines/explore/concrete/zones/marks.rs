//! What a timer's cell says in a search of zones. In a stored state it is stopped (-1), run out (0) or ticking.
//! A step may also leave a mark there, which tells what it does to the zone. So the rules say all about a step.

use indexmap::IndexSet;

use crate::system::formula::{Bounds, Term};

pub const TICKING: i128 = 1;
/// Above that come the marks for intervals, and then those for single durations. Below -1 come those for the timers
/// that can be moved, and then those for windows.
const INTERVALS: i128 = 14;

pub enum Mark {
    /// Stopped or run out.
    Idle,
    Ticking,
    /// It goes on with the time of this other timer, as when a message moves up in its channel.
    Moved(usize),
    /// It is started with any duration between these.
    Started(i128, i128),
    /// It runs out early, with at most this much time left.
    Early(i128),
}

pub struct Marks {
    timers: i128,
    intervals: IndexSet<(i128, i128)>,
}

impl Marks {
    pub fn new(timers: usize) -> Marks {
        Marks { timers: timers as i128, intervals: IndexSet::new() }
    }

    /// The room that a cell needs whose durations are at most `longest`.
    pub fn bounds(&self, longest: i128) -> Bounds {
        Bounds::between(-1 - self.timers - longest, TICKING + INTERVALS + longest)
    }

    /// A duration that is not positive stops the timer, or lets it run out.
    pub fn started(&self, duration: Term) -> Term {
        Term::int(0).below(duration).ite(duration + Term::int(TICKING + INTERVALS), duration)
    }

    /// None if there are too many intervals.
    pub fn picked(&mut self, interval: (i128, i128)) -> Option<Term> {
        let number = self.intervals.insert_full(interval).0 as i128;
        (number < INTERVALS).then(|| Term::int(TICKING + 1 + number))
    }

    /// `source` is the variable of the timer at this `position`.
    pub fn moved(&self, position: usize, source: Term) -> Term {
        Term::int(0).below(source).ite(Term::int(-2 - position as i128), source)
    }

    /// `most` must be positive.
    pub fn early(&self, most: Term) -> Term {
        Term::int(-1 - self.timers) - most
    }

    pub fn read(&self, value: i128) -> Mark {
        match value {
            -1 | 0 => Mark::Idle,
            TICKING => Mark::Ticking,
            _ if value > TICKING + INTERVALS => Mark::Started(value - TICKING - INTERVALS, value - TICKING - INTERVALS),
            _ if value > TICKING => {
                let (least, most) = self.intervals[(value - TICKING - 1) as usize];
                Mark::Started(least, most)
            }
            _ if value >= -1 - self.timers => Mark::Moved((-2 - value) as usize),
            _ => Mark::Early(-1 - self.timers - value),
        }
    }
}
