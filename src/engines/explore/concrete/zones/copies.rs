//! Symmetry for zones. Copies are ordered by the packed state, and where that leaves a tie, by their timers.

use itertools::Itertools;

use super::dbm::{TimerSource, Zone};
use crate::engines::explore::concrete::canonical::{MOST_COPIES, Order, Permuter, Scalarset};
use crate::system::formula::CellId;

/// Which copy owns each timer.
pub struct Owners {
    /// For each timer that a copy owns: that copy, and the corresponding timer of each copy.
    timers: Vec<Option<(usize, Vec<usize>)>>,
}

impl Owners {
    /// Whether zones can follow the orders of these copies. A mark is no number of a copy, even if it is used like one.
    pub fn suit(scalarset: &Scalarset, timers: &[CellId]) -> bool {
        let mut others = scalarset.identities.keys().chain(scalarset.grids.iter().flatten());
        scalarset.entangled.is_empty() && !others.any(|cell| timers.contains(cell))
    }

    pub fn new(scalarset: &Scalarset, timers: &[CellId]) -> Option<Owners> {
        let mut owners = Owners { timers: vec![None; timers.len()] };
        for row in scalarset.rows.iter().filter(|row| row.iter().any(|cell| timers.contains(cell))) {
            let twins: Vec<usize> =
                row.iter().map(|cell| timers.iter().position(|it| it == cell)).collect::<Option<_>>()?;
            twins.iter().enumerate().for_each(|(copy, &timer)| owners.timers[timer] = Some((copy, twins.clone())));
        }
        Some(owners)
    }

    /// The order that takes a state to its representative, given the timers that are `ticking` in its zone.
    pub fn order(&self, permuter: &Permuter, state: &[u64], ticking: &[usize], zone: &Zone) -> Order {
        let mut ranks = [0; MOST_COPIES];
        for (position, &timer) in ticking.iter().enumerate() {
            self.timers[timer].iter().for_each(|&(copy, _)| ranks[copy] += zone.rank(position));
        }
        permuter.order_by(state, |copy| ranks[copy])
    }

    pub fn permuted(&self, order: &Order, ticking: &[usize], zone: &Zone) -> Zone {
        let image =
            |timer: usize| self.timers[timer].as_ref().map_or(timer, |(copy, twins)| twins[usize::from(order[*copy])]);
        let positions = (0..ticking.len()).sorted_unstable_by_key(|&position| image(ticking[position]));
        zone.followed_by(&positions.map(TimerSource::Kept).collect_vec())
    }
}
