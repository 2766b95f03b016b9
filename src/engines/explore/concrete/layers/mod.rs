//! The breadth-first search: one layer at a time, its states shared out among the threads.

mod history;
mod narrow;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::kernel::{BATCH, Output};
use super::store::{Store, Writer, hash};
use super::successors::{Expander, Kernels};
use crate::budget::{Budget, Stop};

/// A layer with fewer states is not worth waking other threads for.
const SHARED_LAYER: usize = 512;
/// The most words that a thread expands between two looks at the budget.
const PIECE_WORDS: usize = 4096;

pub struct Layers {
    pub store: Store,
    /// Its last layer is the one to expand.
    pub history: history::History,
    /// What is left of that.
    todo: Vec<Range<u32>>,
    workers: Vec<Worker>,
    ahead: narrow::Ahead,
}

#[derive(Default)]
#[repr(align(128))]
pub struct Worker {
    pub expander: Expander,
    writer: Writer,
    input: Vec<u64>,
    hits: Hits,
    unfinished: Option<Range<u32>>,
    successors: u64,
    /// States expanded since the last look at the budget.
    unchecked: usize,
}

#[derive(Default)]
struct Hits {
    /// For each rule set off in this layer, the least state that did.
    least: FxHashMap<usize, Vec<u64>>,
    /// All since the program was last made; most of a large number are for targets that are settled.
    count: u64,
}

impl Hits {
    fn note(&mut self, output: &Output, states: &[u64], words: usize) {
        for hit in &output.hits {
            let state = &states[(hit >> 32) as usize..][..words];
            let least = self.least.entry(*hit as u32 as usize).or_insert_with(|| state.to_vec());
            if state < least {
                least.copy_from_slice(state);
            }
        }
        self.count += output.hits.len() as u64;
    }
}

/// The number of states in some spans.
fn size(spans: &[Range<u32>]) -> usize {
    spans.iter().map(Range::len).sum()
}

impl Layers {
    pub fn new(kernels: &Kernels) -> Result<Layers, Stop> {
        let (program, threads) = (&kernels.successors.program, rayon::current_num_threads());
        let store = Store::new(program.words(), threads, BATCH + program.most_events() + narrow::MAX_LAYER)?;
        let workers = (0..threads).map(|_| Worker::default()).collect();
        Ok(Layers { store, history: Default::default(), todo: vec![], workers, ahead: Default::default() })
    }

    /// Adds states to the layer after the current one.
    pub fn add(&mut self, kernels: &Kernels, states: &[u64], budget: &Budget) -> Result<(), Stop> {
        for batch in states.chunks(BATCH * self.store.words) {
            self.make_room(budget)?;
            let Worker { expander, writer, .. } = &mut self.workers[0];
            kernels.canonicalise(batch, &mut expander.canonical, |states| self.store.insert(states, writer));
        }
        Ok(())
    }

    /// Likewise, for states that are in their canonical form already.
    pub fn add_canonical(&mut self, states: &[u64], budget: &Budget) -> Result<(), Stop> {
        for batch in states.chunks(BATCH * self.store.words) {
            self.make_room(budget)?;
            self.store.insert(batch, &mut self.workers[0].writer);
        }
        Ok(())
    }

    /// Makes the states added since the last call the current layer. False if there are none.
    pub fn advance(&mut self) -> bool {
        self.todo.clear();
        self.workers.iter_mut().for_each(|worker| self.todo.append(&mut worker.writer.own.added));
        if self.todo.is_empty() {
            return false;
        }
        // In the order found, neighbours in the graph are expanded close together, and meet in the caches.
        self.todo.sort_unstable_by_key(|span| span.start);
        self.history.push(&self.todo);
        true
    }

    /// The number of the current layer, from 0.
    pub fn depth(&self) -> usize {
        self.history.layers() - 1
    }

    /// The states found, those of the next layer included.
    pub fn found(&self) -> u64 {
        self.history.states() + self.workers.iter().map(|worker| size(&worker.writer.own.added) as u64).sum::<u64>()
    }

    /// The states whose successors are all stored, after a search that was cut short. Layers that the budget has no
    /// room for do not count, since how far a search gets into them depends on the threads.
    pub fn inner_spans(&self, budget: &Budget) -> Vec<Range<u32>> {
        let totals = (0..self.history.layers()).scan(0, |total, depth| {
            *total += self.history.size(depth) as u64;
            Some(*total)
        });
        let admitted = totals.take_while(|&total| budget.max_states().is_none_or(|most| total <= most)).count();
        self.history.first(admitted.saturating_sub(1))
    }

    /// Works on the current layer, and says whether it is done. It may pause earlier, so that the kernels can be changed.
    pub fn expand(
        &mut self,
        kernels: &Kernels,
        budget: &Budget,
        pause: impl Fn(u64) -> bool + Sync,
    ) -> Result<bool, Stop> {
        self.make_room(budget)?;
        let (store, todo, next) = (&self.store, &self.todo, AtomicUsize::new(0));
        let work = |worker: &mut Worker| {
            while !store.is_crowded() && !pause(worker.expander.output.work) {
                let Some(span) = todo.get(next.fetch_add(1, Relaxed)) else { break };
                worker.expand(span.clone(), store, kernels, budget)?;
                if worker.unfinished.is_some() {
                    break;
                }
            }
            Ok(())
        };
        let sharers = if size(todo) < SHARED_LAYER { 1 } else { todo.len().min(self.workers.len()) };
        match &mut self.workers[..sharers] {
            [alone] => work(alone)?,
            workers => workers.par_iter_mut().with_max_len(1).try_for_each(work)?,
        }
        self.todo.drain(..next.into_inner().min(self.todo.len()));
        self.todo.extend(self.workers[..sharers].iter_mut().filter_map(|worker| worker.unfinished.take()));
        Ok(self.todo.is_empty())
    }

    fn make_room(&mut self, budget: &Budget) -> Result<(), Stop> {
        // Narrow layers are quick only on whole states.
        let may_compress = self.store.wants_compression() && size(&self.todo) >= SHARED_LAYER;
        if !self.store.is_crowded() && !may_compress {
            return Ok(());
        }
        // While layers still widen, most states are yet to come.
        let history = &self.history;
        let recent = history.layers().checked_sub(2).map(|depth| (history.size(depth), history.size(depth + 1)));
        let far = recent.is_some_and(|(before, now)| now > SHARED_LAYER && now > before + before / 16);
        let mut writers = self.workers.iter_mut().map(|worker| &mut worker.writer).collect_vec();
        if may_compress {
            self.store.compress(&mut writers, budget)?;
        }
        self.store.make_room(&mut writers, far, budget)
    }

    /// The rules set off since the last call, each with a state that did.
    pub fn take_hits(&mut self) -> Vec<(usize, Vec<u64>)> {
        self.workers
            .iter_mut()
            .filter(|worker| !worker.hits.least.is_empty())
            .flat_map(|worker| worker.hits.least.drain())
            .collect()
    }

    pub fn successors(&self) -> u64 {
        self.workers.iter().map(|worker| worker.successors).sum()
    }

    pub fn set_successors(&mut self, count: u64) {
        self.workers[0].successors = count;
    }

    /// Leaves `most` states of the current layer to be expanded, chosen by `seed`. False if it has no more.
    pub fn sample(&mut self, most: usize, seed: u64) -> bool {
        if size(&self.todo) <= most {
            return false;
        }
        let mut state = vec![];
        let ranked = self.todo.iter().cloned().flatten().map(|number| {
            state.clear();
            self.store.read(number..number + 1, &mut state);
            (hash(&[hash(&state) ^ seed]), number)
        });
        self.todo = ranked.k_smallest(most).map(|(_, number)| number..number + 1).collect();
        true
    }

    /// The most that one thread has interpreted, and the hits of all, since `reset_effort`.
    pub fn effort(&self) -> (u64, u64) {
        let work = self.workers.iter().map(|worker| worker.expander.output.work).max();
        (work.unwrap_or(0), self.workers.iter().map(|worker| worker.hits.count).sum())
    }

    pub fn reset_effort(&mut self) {
        self.workers.iter_mut().for_each(|worker| (worker.expander.output.work, worker.hits.count) = (0, 0));
    }
}

impl Worker {
    fn expand(&mut self, mut span: Range<u32>, store: &Store, kernels: &Kernels, budget: &Budget) -> Result<(), Stop> {
        let words = store.words;
        while !span.is_empty() {
            if store.is_crowded() {
                self.unfinished = Some(span);
                break;
            }
            if self.unchecked * words >= PIECE_WORDS / 4 {
                self.unchecked = 0;
                budget.check()?;
            }
            self.input.clear();
            store.read(span.start..span.end.min(span.start + PIECE_WORDS.div_ceil(words) as u32), &mut self.input);
            let mut states = &self.input[..];
            while !states.is_empty() && !store.is_crowded() {
                let taken = self.expander.run(kernels, states, |successors| {
                    self.successors += (successors.len() / words) as u64;
                    store.insert(successors, &mut self.writer);
                });
                self.hits.note(&self.expander.output, states, words);
                states = &states[taken..];
            }
            let done = (self.input.len() - states.len()) / words;
            span.start += done as u32;
            self.unchecked += done;
        }
        Ok(())
    }
}
