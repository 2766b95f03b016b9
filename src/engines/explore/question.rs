//! What a search is asked, and what it answers.

use std::sync::Arc;

use super::Checkpoint;
use crate::budget::Stop;
use crate::system::formula::CellId;
use crate::system::lower::{Run, Target, Way};

/// Which targets can a system reach?
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub targets: Vec<(Target, Purpose)>,
    /// End with the layer in which the first violation is met.
    pub first_violation: bool,
    /// Visit every state, even when all targets are settled.
    pub exhaustive: bool,
}

impl Question {
    pub fn ways(&mut self) -> impl Iterator<Item = &mut Way> {
        self.targets.iter_mut().flat_map(|(target, _)| match target {
            Target::Any(ways) => &mut ways[..],
            Target::Deadlock => &mut [],
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Something that must not happen. The answer has a run.
    Violation,
    /// Something to be shown or tested. The answer has a run.
    Witness,
    /// Only whether it can be reached. The answer need have no run.
    Census,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Reached(Option<Run>),
    Unreachable,
    Open(Stop),
}

#[derive(Clone, Debug, Default)]
pub struct Answers {
    /// One for each target.
    pub each: Vec<Answer>,
    /// No run of up to this many steps meets a target that is still open.
    pub safe_depth: Option<usize>,
    /// The methods and reductions that gave the answers, in words.
    pub methods: Vec<String>,
    /// Why the system may lack runs of its project. Only `reach` knows.
    pub blind_spots: Vec<Stop>,
    /// If a limit ended the enumeration of states.
    pub spread: Option<Spread>,
}

/// What a sample of the states differ in.
#[derive(Clone, Debug)]
pub struct Spread {
    pub states: usize,
    /// Attributes, and the tokens as one, each by its first cell and with the number of its values. The most come first.
    pub values: Vec<(CellId, usize)>,
}

/// How to search. No setting changes which targets are reachable.
#[derive(Clone, Debug)]
pub struct Options {
    /// Without reductions, every state of the language's definition is visited, and runs are shortest.
    pub reduce: bool,
    /// Keep all data symbolic, whatever it costs.
    pub symbolic: bool,
    /// Where the concrete search saves its layers, and goes on from. It serves one system and question only.
    pub checkpoint: Option<Arc<Checkpoint>>,
    /// A seed for a concrete search that hunts for violations: it follows ever wider samples of each layer.
    pub sample: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Options { reduce: true, symbolic: false, checkpoint: None, sample: None }
    }
}
