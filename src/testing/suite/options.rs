//! What a suite is to cover, and how.

use super::{Shard, Suite};
use crate::engines::directed::Data;
use crate::engines::explore;
use crate::engines::trace::Detail;
use crate::system::lower::TransitionId;
use crate::testing::coverage::{Criterion, TooManyItems};
use crate::testing::ioco::UnknownAgent;

#[derive(Clone, Debug)]
pub struct Options {
    /// With none, [`Criterion::DEFAULT`]; and in a model with a tester, [`Criterion::AIMED_AT_FAULTS`].
    pub criteria: Vec<Criterion>,
    pub data: Data,
    pub seed: u64,
    /// How often a path may go round a loop.
    pub loop_bound: u32,
    /// The agents under test, with those inside them. With none, all that are not actors.
    pub sut: Vec<String>,
    /// Cover also what lies behind a false invariant or end condition.
    pub through_violations: bool,
    /// An earlier suite, whose tests stay as long as they are runs of the model.
    pub keep: Option<Suite>,
    pub shard: Option<Shard>,
    /// Paths that become the first tests, unshortened, as far as any values allow them.
    pub seeds: Vec<Vec<TransitionId>>,
    /// How much of each trace is filled in.
    pub detail: Detail,
    pub search: explore::Options,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            criteria: vec![],
            data: Data::default(),
            seed: 0,
            loop_bound: 1,
            sut: vec![],
            through_violations: false,
            keep: None,
            shard: None,
            seeds: vec![],
            detail: Detail::Full,
            search: explore::Options::default(),
        }
    }
}

impl Options {
    /// Whether this shard, if the job is split, is to cover the item at this position.
    pub(super) fn is_to_cover(&self, item: usize) -> bool {
        self.shard.is_none_or(|shard| item % shard.count + 1 == shard.index)
    }

    /// Each criterion once, in a fixed order.
    pub fn criteria(&self) -> Vec<Criterion> {
        let given = if self.criteria.is_empty() { &Criterion::DEFAULT[..] } else { &self.criteria };
        Criterion::ALL.into_iter().filter(|criterion| given.contains(criterion)).collect()
    }

    /// The criteria that probes are to meet. Those on single steps go to the engines if the user asks for them.
    pub(super) fn probed_criteria(&self) -> Vec<Criterion> {
        if self.criteria.is_empty() {
            return Criterion::AIMED_AT_FAULTS.to_vec();
        }
        [Criterion::Deadlines, Criterion::Mutants].into_iter().filter(|it| self.criteria.contains(it)).collect()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    UnknownAgent(#[from] UnknownAgent),
    #[error(transparent)]
    TooManyItems(#[from] TooManyItems),
    #[error("no initial state satisfies the assumptions")]
    NoInitialState,
    #[error("test `{name}` is no run of the model: {reason}")]
    NoRun { name: String, reason: String },
    #[error("{0}")]
    Shards(String),
}
