//! The exact forward search, which finds shortest runs and ends when no state is new.

use std::time::Duration;

use super::{Board, Engine, MOST_CERTIFIED_STATES};
use crate::budget::Stop;
use crate::explore::symbolic::{Search, Space};

/// Longer than for other methods, since none can stand in for this one.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Forward(Option<Search>);

impl Engine for Forward {
    fn turn(&mut self, Board { ledger, options, solver, .. }: &mut Board, until: u64) -> Result<bool, Stop> {
        let solver = &solver.with_patience(PATIENCE);
        let search = match &mut self.0 {
            Some(search) => search,
            None => self.0.insert(Search::new(
                Space::new(ledger.system.clone(), ledger, |_| !options.symbolic).without_drift(ledger),
                ledger,
                solver,
            )?),
        };
        let ended = search.advance(ledger, solver, until, &Ok);
        ledger.safe_depth = ledger.safe_depth.max(search.safe_depth());
        Ok(!ended? && (ledger.proof.is_none() || search.states().len() < MOST_CERTIFIED_STATES))
    }
}
