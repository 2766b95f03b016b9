//! Zones as difference-bound matrices over the time that timers have left.
//!
//! Time left never exceeds a duration, so there are finitely many zones with no extrapolation. All bounds are closed.

/// Row and column 0 stand for zero. Entry (i, j) is the least upper bound of `left[i] - left[j]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    size: usize,
    bounds: Box<[i64]>,
}

/// Where a timer of a new zone comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimerSource {
    /// It goes on from this position, counted from 0, among the timers of the old zone.
    Kept(usize),
    /// It is started with any duration between these.
    Started(i64, i64),
}

impl Zone {
    /// With no timer.
    pub fn point() -> Zone {
        Zone { size: 1, bounds: [0].into() }
    }

    pub fn entries(&self) -> usize {
        self.bounds.len()
    }

    fn at(&self, row: usize, column: usize) -> i64 {
        self.bounds[row * self.size + column]
    }

    fn from_fn(size: usize, bound: impl Fn(usize, usize) -> i64) -> Zone {
        Zone { size, bounds: (0..size * size).map(|at| bound(at / size, at % size)).collect() }
    }

    pub fn includes(&self, other: &Zone) -> bool {
        self.bounds.iter().zip(&other.bounds).all(|(ours, theirs)| ours >= theirs)
    }

    /// The timers that the one at this position may outlast, less those that may outlast it.
    pub fn rank(&self, position: usize) -> i32 {
        let may_outlast = |one: usize, other: usize| i32::from(self.at(one, other) > 0);
        (1..self.size).map(|other| may_outlast(position + 1, other) - may_outlast(other, position + 1)).sum()
    }

    /// Lets any time pass, up to the next deadline.
    pub fn delay(&mut self) {
        for column in 1..self.size {
            self.bounds[column] = (1..self.size).map(|row| self.at(row, column)).min().unwrap_or(0);
        }
    }

    /// The part in which the timer at this position has at `most` so much time left, if there is one.
    pub fn with_at_most(&self, position: usize, most: i64) -> Option<Zone> {
        let timer = position + 1;
        let tightened = |row, column| self.at(row, column).min(self.at(row, timer) + most + self.at(0, column));
        (self.at(0, timer) + most >= 0).then(|| Zone::from_fn(self.size, tightened))
    }

    pub fn followed_by(&self, timers: &[TimerSource]) -> Zone {
        // A started timer is zero, give or take its durations.
        let old = |index: usize| match index.checked_sub(1).map(|position| timers[position]) {
            None => (0, 0, 0),
            Some(TimerSource::Kept(position)) => (position + 1, 0, 0),
            Some(TimerSource::Started(least, most)) => (0, least, most),
        };
        Zone::from_fn(timers.len() + 1, |row, column| {
            let ((from, _, most), (to, least, _)) = (old(row), old(column));
            if row == column { 0 } else { self.at(from, to) + most - least }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::TimerSource::{Kept, Started};
    use super::*;

    #[test]
    fn timers_run_out_in_the_orders_that_their_durations_allow() {
        let mut zone = Zone::point().followed_by(&[Started(3, 5), Started(5, 9), Started(6, 6)]);
        assert_eq!(zone.with_at_most(0, 0), None);
        zone.delay();
        assert_eq!([0, 1, 2].map(|timer| zone.with_at_most(timer, 0).is_some()), [true, true, false]);
        let tie = zone.with_at_most(1, 0).unwrap().followed_by(&[Kept(0), Kept(2)]);
        assert_eq!(tie, Zone::point().followed_by(&[Started(0, 0), Started(1, 1)]));
        assert!(zone.includes(&zone.with_at_most(0, 0).unwrap()) && !zone.with_at_most(0, 0).unwrap().includes(&zone));
    }
}
