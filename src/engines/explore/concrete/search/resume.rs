//! Saving the layers of a search to a checkpoint, and going on from there.

use std::io;
use std::time::Instant;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Search;
use crate::budget::{self, Stop};
use crate::engines::explore::Checkpoint;
use crate::engines::explore::concrete::ranges::Widening;
use crate::engines::explore::concrete::retrace::Witness;
use crate::stable_hash;

/// States are written and read in parts of about this many words.
const PART_WORDS: usize = 1 << 17;

/// A search at the moment when its last layer is complete and not yet expanded.
#[derive(Serialize, Deserialize)]
struct Summary {
    /// How the ranges of cells were widened before this search began.
    widenings: Vec<Widening>,
    encoding: Encoding,
    /// The number of states in each layer that is new in this record.
    layers: Vec<usize>,
    successors: u64,
    witnesses: Vec<Option<Witness>>,
}

/// What the saved states mean.
#[derive(PartialEq, Serialize, Deserialize)]
struct Encoding {
    /// For each stored cell: its number, word, shift, bits, and the value that zero stands for.
    fields: Vec<(u32, usize, u32, u32, i64)>,
    /// A hash of the rules, as reduced.
    rules: u64,
    /// The states are representatives under a scalarset.
    #[serde(default)]
    is_permuted: bool,
}

/// How far the checkpoint has come.
pub struct Saved {
    layers: usize,
    at: Instant,
}

impl Default for Saved {
    fn default() -> Self {
        Saved { layers: 0, at: Instant::now() }
    }
}

impl Saved {
    pub fn is_due(&self, checkpoint: &Checkpoint) -> bool {
        self.at.elapsed() >= checkpoint.interval
    }
}

fn failed(checkpoint: &Checkpoint) -> impl Fn(io::Error) -> Stop {
    |error| Stop::Checkpoint { path: checkpoint.path.clone(), cause: error.to_string() }
}

/// What a saved search began with, and must go on with.
pub struct Beginning {
    pub widenings: Vec<Widening>,
    pub is_permuted: bool,
}

/// None if nothing is saved yet.
pub fn beginning(checkpoint: &Checkpoint) -> Result<Option<Beginning>, Stop> {
    let first = checkpoint.read().and_then(|mut records| records.summary::<Summary>()).map_err(failed(checkpoint))?;
    Ok(first.map(|it| Beginning { widenings: it.widenings, is_permuted: it.encoding.is_permuted }))
}

impl Search<'_> {
    fn encoding(&self) -> Encoding {
        let stored = self.layout.fields.entries().filter(|(_, field)| field.bits > 0);
        Encoding {
            fields: stored.map(|(cell, field)| (cell.0, field.word, field.shift, field.bits, field.low)).collect(),
            rules: stable_hash::hash(self.machine.rules.iter().map(|rule| (rule.guard, &rule.effect)).collect_vec()),
            is_permuted: self.kernels.permuter.is_some(),
        }
    }

    fn summary(&self, successors: u64) -> Summary {
        Summary {
            widenings: self.widenings.to_vec(),
            encoding: self.encoding(),
            layers: (self.saved.layers..=self.layers.depth()).map(|depth| self.layers.history.size(depth)).collect(),
            successors,
            witnesses: self.witnesses.clone(),
        }
    }

    /// `successors` is their count before the current layer.
    pub(super) fn save(&mut self, checkpoint: &Checkpoint, successors: u64) -> Result<(), Stop> {
        if self.saved.layers > self.layers.depth() {
            return Ok(());
        }
        let _whole = budget::uninterrupted();
        let spans = (self.saved.layers..=self.layers.depth()).flat_map(|depth| self.layers.history.layer(depth));
        let parts = spans.batching(|spans| {
            let mut part = vec![];
            while let Some(span) = (part.len() < PART_WORDS).then(|| spans.next()).flatten() {
                self.layers.store.read(span, &mut part);
            }
            (!part.is_empty()).then_some(part)
        });
        let fresh = if self.saved.layers == 0 { checkpoint.clear() } else { Ok(()) };
        fresh.and_then(|()| checkpoint.append(&self.summary(successors), parts)).map_err(failed(checkpoint))?;
        self.saved = Saved { layers: self.layers.depth() + 1, at: Instant::now() };
        Ok(())
    }

    /// Loads the saved layers; the last is left added, as if its parents had just been expanded.
    /// False if the checkpoint holds nothing of this search.
    pub(super) fn resume(&mut self, checkpoint: &Checkpoint) -> Result<bool, Stop> {
        let mut records = checkpoint.read().map_err(failed(checkpoint))?;
        while let Some(summary) = records.summary::<Summary>().map_err(failed(checkpoint))? {
            if summary.widenings != self.widenings {
                return Ok(false);
            }
            if summary.encoding != self.encoding() {
                // Another version gave the model other rules, so these states say nothing about today's.
                tracing::warn!("{} was written by another version; the search starts again", checkpoint.path.display());
                return Ok(false);
            }
            for &size in &summary.layers {
                self.layers.advance();
                for part in &(0..size).chunks(PART_WORDS.div_ceil(self.layout.words)) {
                    let states = records.words(part.count() * self.layout.words).map_err(failed(checkpoint))?;
                    self.layers.add_canonical(&states, self.budget)?;
                    self.budget.check()?;
                }
                self.saved.layers += 1;
            }
            self.layers.set_successors(summary.successors);
            summary
                .witnesses
                .into_iter()
                .enumerate()
                .filter_map(|(target, witness)| Some((target, witness?)))
                .for_each(|(target, witness)| self.record(target, witness));
            self.finished = self.saved.layers - 1;
        }
        tracing::info!(layers = self.saved.layers, "resumed");
        Ok(self.saved.layers > 0)
    }
}
