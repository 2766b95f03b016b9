//! The states seen. Wide ones are compressed as trees, as in LTSmin.
//!
//! Once wide states take much memory, each half of a state goes into a store of its own, where many states share it,
//! and a state is kept as the pair of its halves' numbers. Nothing is lost, and no state changes its number.

mod set;

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub(super) use set::with_view;
pub use set::{SetWriter, StateSet, View, hash};

use super::kernel::BATCH;
use crate::budget::{Budget, Stop};

/// Narrower states gain too little for the time that two more look-ups take.
const LEAST_SPLIT_WORDS: usize = 4;
/// States are split once they take this much memory, if their halves then take at most this part of it.
/// A debug build splits early and whatever the gain, so that tests do.
const SPLIT_BYTES: usize = if cfg!(debug_assertions) { 1 << 17 } else { 24 << 20 };
const SPLIT_GAIN: usize = if cfg!(debug_assertions) { 0 } else { 3 };
/// The words of the states by which the place for the split is chosen.
const SAMPLE_WORDS: usize = 1 << 18;

pub struct Store {
    pub words: usize,
    /// Whole states, or with `halves` the pairs of their numbers.
    set: StateSet,
    halves: Option<Box<[Store; 2]>>,
    may_split: bool,
    first_room: usize,
}

/// One thread's part of the store.
#[derive(Default)]
pub struct Writer {
    pub own: SetWriter,
    halves: Option<Box<[Writer; 2]>>,
    /// The numbers of the last states.
    numbers: Vec<u32>,
    pairs: Vec<u64>,
}

impl Store {
    /// `burst` is the most states that one thread adds between two looks at `is_crowded`.
    pub fn new(words: usize, threads: usize, burst: usize) -> Result<Store, Stop> {
        Store::with_room(words, 4 * threads * (burst + 2 * set::CLAIM as usize))
    }

    fn with_room(words: usize, first_room: usize) -> Result<Store, Stop> {
        let set = StateSet::new(words, first_room)?;
        Ok(Store { words, set, halves: None, may_split: words >= LEAST_SPLIT_WORDS, first_room })
    }

    /// The set of whole states, unless they are split.
    pub fn whole(&self) -> Option<&StateSet> {
        self.halves.is_none().then_some(&self.set)
    }

    pub fn is_crowded(&self) -> bool {
        self.set.is_crowded() || self.halves.as_ref().is_some_and(|halves| halves.iter().any(Store::is_crowded))
    }

    /// No state has this number, or a higher one.
    pub fn bound(&self) -> usize {
        self.set.bound()
    }

    /// Grows where it is crowded, given all its writers. If `far`, by more than is needed now.
    pub fn make_room(&mut self, writers: &mut [&mut Writer], far: bool, budget: &Budget) -> Result<(), Stop> {
        for (side, half) in self.halves.iter_mut().flat_map(|halves| halves.iter_mut().enumerate()) {
            let mut writers =
                writers.iter_mut().map(|writer| &mut writer.halves.get_or_insert_default()[side]).collect_vec();
            half.compress(&mut writers, budget)?;
            half.make_room(&mut writers, false, budget)?;
        }
        if self.set.is_crowded() {
            // With one word for a state, the table would be most of the memory.
            self.set.grow(&self.spans(writers), far && self.halves.is_none(), budget)?;
        }
        Ok(())
    }

    pub fn wants_compression(&self) -> bool {
        self.may_split && self.set.bytes() >= SPLIT_BYTES
    }

    /// Splits the states into halves, if it is time for that and it pays. It is tried once.
    pub fn compress(&mut self, writers: &mut [&mut Writer], budget: &Budget) -> Result<(), Stop> {
        if !self.wants_compression() {
            return Ok(());
        }
        self.may_split = false;
        let (spans, mut writer) = (self.spans(writers), Writer::default());
        let (left, half) = (self.best_split(&spans), |words| Store::with_room(words, self.first_room));
        let mut halves = [half(left)?, half(self.words - left)?];
        let (mut states, mut keys) = (vec![], vec![]);
        for span in &spans {
            states.clear();
            self.set.read(span.clone(), &mut states);
            for batch in states.chunks(BATCH * self.words) {
                writer.pair(&halves, batch, self.words);
                keys.extend(&writer.pairs);
                for (half, writer) in halves.iter_mut().zip(writer.halves.get_or_insert_default().iter_mut()) {
                    half.make_room(&mut [writer], false, budget)?;
                }
            }
        }
        if SPLIT_GAIN * halves.iter().map(|half| half.set.bytes()).sum::<usize>() <= self.set.bytes() {
            (self.set, self.halves) = (self.set.rekeyed(&spans, &keys)?, Some(Box::new(halves)));
            writers.iter_mut().for_each(|writer| writer.own.forget());
            writers[0].halves = writer.halves;
        }
        Ok(())
    }

    /// The words of the first half for which the two halves of a sample take the least memory.
    fn best_split(&self, spans: &[Range<u32>]) -> usize {
        let gap = (self.bound() * self.words).div_ceil(SAMPLE_WORDS);
        let mut sample = vec![];
        spans.iter().cloned().flatten().step_by(gap).for_each(|number| self.set.read(number..number + 1, &mut sample));
        let memory = |words: Range<usize>| {
            let halves: FxHashSet<u64> = sample.chunks(self.words).map(|state| hash(&state[words.clone()])).collect();
            // A wide half is likely to be split again, so its number counts for more than its width.
            halves.len() * words.len().min(LEAST_SPLIT_WORDS)
        };
        let places = (self.words / 4..=self.words * 3 / 4).step_by(self.words.div_ceil(16)).collect_vec();
        places.into_par_iter().min_by_key(|&left| (memory(0..left) + memory(left..self.words), left)).expect("a place")
    }

    fn spans(&self, writers: &[&mut Writer]) -> Vec<Range<u32>> {
        self.set.spans(&writers.iter().map(|writer| &writer.own).collect_vec())
    }

    /// Appends the states with these numbers to `states`.
    pub fn read(&self, numbers: Range<u32>, states: &mut Vec<u64>) {
        let Some(halves) = &self.halves else { return self.set.read(numbers, states) };
        for pair in self.set.words_of(numbers) {
            for (half, number) in halves.iter().zip([(pair >> 32) as u32, pair as u32]) {
                half.read(number..number + 1, states);
            }
        }
    }

    /// Adds those of `states` that are new.
    pub fn insert(&self, states: &[u64], writer: &mut Writer) {
        let Some(halves) = &self.halves else { return self.set.insert(states, &mut writer.own) };
        writer.pair(halves, states, self.words);
        self.set.insert(&writer.pairs, &mut writer.own);
    }

    /// Likewise, and gives the number of each. One begins every `stride` words.
    pub fn number<'w>(&self, states: &[u64], stride: usize, writer: &'w mut Writer) -> &'w [u32] {
        match &self.halves {
            None => self.set.number(states, stride, &mut writer.own, &mut writer.numbers),
            Some(halves) => {
                writer.pair(halves, states, stride);
                self.set.number(&writer.pairs, 1, &mut writer.own, &mut writer.numbers);
            }
        }
        &writer.numbers
    }
}

impl Writer {
    /// Adds the halves of `states`, and leaves their numbers in `pairs`.
    fn pair(&mut self, [left, right]: &[Store; 2], states: &[u64], stride: usize) {
        let [left_writer, right_writer] = &mut **self.halves.get_or_insert_default();
        let lefts = left.number(states, stride, left_writer);
        let rights = right.number(states.get(left.words..).unwrap_or_default(), stride, right_writer);
        self.pairs.clear();
        self.pairs.extend(lefts.iter().zip(rights).map(|(&left, &right)| u64::from(left) << 32 | u64::from(right)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Threads add the same states in different orders, and the store grows and splits in between.
    #[test]
    fn each_state_is_stored_once_whichever_thread_adds_it() {
        const THREADS: usize = 4;
        for words in [1, 2, 8, 16] {
            let mut store = Store::new(words, THREADS, 1000).unwrap();
            let mut writers: [Writer; THREADS] = Default::default();
            let bits = 16 / words;
            let state = |seed: u64| (0..words).rev().map(move |word| seed >> (bits * word) & ((1 << bits) - 1));
            for round in 0..60 {
                store.compress(&mut writers.each_mut(), &Budget::default()).unwrap();
                store.make_room(&mut writers.each_mut(), false, &Budget::default()).unwrap();
                std::thread::scope(|scope| {
                    for (thread, writer) in writers.iter_mut().enumerate() {
                        let mut seeds = (500 * round..500 * round + 1000).collect_vec();
                        fastrand::Rng::with_seed(thread as u64).shuffle(&mut seeds);
                        let store = &store;
                        scope.spawn(move || store.insert(&seeds.into_iter().flat_map(state).collect_vec(), writer));
                    }
                });
            }
            let added = writers.iter().flat_map(|writer| writer.own.added.clone()).collect_vec();
            let mut stored = vec![];
            added.iter().for_each(|span| store.read(span.clone(), &mut stored));
            assert!(stored.chunks(words).sorted().flatten().copied().eq((0..30_500).flat_map(state)));
            assert!(
                store.number(&stored, words, &mut Writer::default()).iter().copied().eq(added.into_iter().flatten())
            );
            assert_eq!(store.whole().is_none(), words >= 8 && cfg!(debug_assertions));
        }
    }
}
