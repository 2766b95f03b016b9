//! Which parts of the state take the most values, for a search that did not come to its end.

use std::cmp::Reverse;

use itertools::Itertools;

use super::Search;
use crate::engines::explore::Spread;
use crate::engines::explore::concrete::store::hash;
use crate::system::formula::CellId;

/// The sample has at most so many states, and so many values of cells.
const MOST_STATES: usize = 10_000;
const MOST_VALUES: usize = 2_000_000;

impl Search<'_> {
    pub(super) fn spread(&self) -> Spread {
        let (fields, history) = (&self.layout.fields, &self.layers.history);
        let wanted = MOST_STATES.min(MOST_VALUES / fields.len().max(1)).max(1);
        let gap = (history.states() as usize).div_ceil(wanted).max(1);
        let mut sample = vec![];
        // Even gaps could keep in step with a counter.
        let mut rng = fastrand::Rng::with_seed(0);
        let mut numbers = history.spans().iter().cloned().flatten();
        while let Some(number) = numbers.nth(rng.usize(..2 * gap - 1)) {
            self.layers.store.read(number..number + 1, &mut sample);
        }
        let values = |cells: &[CellId]| {
            let value = |state| hash(&cells.iter().map(|&cell| fields[cell].read(state) as u64).collect_vec());
            sample.chunks(self.layout.words).map(value).unique().count()
        };
        let parts = self.machine.attributes.iter().chain([&self.machine.tokens]).filter(|cells| !cells.is_empty());
        let counts = parts.map(|cells| (cells[0], values(cells))).filter(|&(_, count)| count > 1);
        Spread {
            states: sample.len() / self.layout.words,
            values: counts.sorted_by_key(|&(cell, count)| (Reverse(count), cell)).collect(),
        }
    }
}
