//! Layers of a few states each, many at a time.
//!
//! One such layer leaves nothing to do while its buckets are fetched from memory. So the search runs ahead,
//! dropping only the states that its own cache knows, and then enters all layers in order. That is exact: a
//! state that turns out to be old has only successors that are old too by the time they are entered.

use super::{Layers, Worker, size};
use crate::budget::{Budget, Stop};
use crate::engines::explore::concrete::kernel::BATCH;
use crate::engines::explore::concrete::store::{Store, View, hash, with_view};
use crate::engines::explore::concrete::successors::Kernels;

/// The most states of a layer that is narrow.
const NARROW: usize = 32;
/// The most successors that such a layer may have.
pub const MAX_LAYER: usize = 4096;

/// The layers ahead, not yet entered.
#[derive(Default)]
pub struct Ahead {
    states: Vec<u64>,
    /// Where in `states` each layer ends.
    ends: Vec<usize>,
    old: Vec<u64>,
}

impl Kernels {
    fn narrow(&self) -> usize {
        NARROW.min(MAX_LAYER / self.successors.program.most_events().max(1))
    }
}

impl Layers {
    pub fn is_narrow(&self, kernels: &Kernels) -> bool {
        size(&self.todo) <= kernels.narrow()
            && size(&self.todo) == self.history.size(self.depth())
            && self.store.whole().is_some()
    }

    /// Expands the current layer and some after it, the last of which becomes the current one. It ends with
    /// a layer that sets off a rule.
    pub fn run_ahead(&mut self, kernels: &Kernels, budget: &Budget) -> Result<(), Stop> {
        self.make_room(budget)?;
        budget.check()?;
        let Layers { store, workers, todo, history, ahead, .. } = self;
        let worker = &mut workers[0];
        worker.input.clear();
        todo.drain(..).for_each(|span| store.read(span, &mut worker.input));
        with_view!(store.whole().expect("narrow layers have whole states"), |view| {
            worker.look_ahead(view, kernels, ahead);
            let mut start = 0;
            for (layer, &end) in ahead.ends.iter().enumerate() {
                let expanded = layer + 1 < ahead.ends.len();
                for state in ahead.states[start..end].chunks_exact(view.words()) {
                    if !view.add(state, hash(state), &mut worker.writer.own).1 && expanded {
                        ahead.old.extend_from_slice(state);
                    }
                }
                if expanded && !worker.writer.own.added.is_empty() {
                    history.push(&worker.writer.own.added);
                    worker.writer.own.added.clear();
                }
                start = end;
            }
        });
        worker.discount(&ahead.old, store, kernels);
        Ok(())
    }
}

impl Worker {
    fn look_ahead<const WORDS: usize>(&mut self, view: View<WORDS>, kernels: &Kernels, ahead: &mut Ahead) {
        let (words, narrow) = (view.words(), kernels.narrow());
        view.prepare(&mut self.writer.own, &self.input[..words]);
        ahead.states.clear();
        ahead.ends.clear();
        ahead.old.clear();
        loop {
            let (start, mut rest) = (ahead.states.len(), &self.input[..]);
            while !rest.is_empty() {
                let taken = self.expander.run(kernels, rest, |successors| {
                    self.successors += (successors.len() / view.words()) as u64;
                    for state in successors.chunks_exact(view.words()) {
                        if !self.writer.own.has_seen(state, hash(state)) {
                            view.prefetch_to_add(hash(state));
                            ahead.states.extend_from_slice(state);
                        }
                    }
                });
                self.hits.note(&self.expander.output, rest, words);
                rest = &rest[taken..];
            }
            ahead.ends.push(ahead.states.len());
            let next = &ahead.states[start..];
            if !(1..=narrow * words).contains(&next.len())
                || ahead.states.len() >= BATCH * words
                || !self.hits.least.is_empty()
            {
                return;
            }
            self.input.clear();
            next.chunks_exact(words).for_each(|state| self.input.extend_from_slice(state));
        }
    }

    /// Takes the successors of states that were expanded twice out of the count.
    fn discount(&mut self, mut states: &[u64], store: &Store, kernels: &Kernels) {
        while !states.is_empty() {
            states = &states[self
                .expander
                .run(kernels, states, |successors| self.successors -= (successors.len() / store.words) as u64)..];
        }
    }
}
