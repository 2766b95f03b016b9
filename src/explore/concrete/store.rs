//! The set of states seen, shared by all threads without a lock.
//!
//! States lie in an arena in the order found. An open-addressed table holds 32-bit entries: a state's
//! number, and as many bits of its hash as are left. Whole states are compared, so none is ever lost.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rayon::prelude::*;
use wide::u32x4;

use super::memory::{Words, prefetch};
use crate::budget::{Budget, Stop};

/// The entries of a bucket, which is half a cache line.
const BUCKET: usize = 8;
/// How many state numbers a thread claims at a time.
const CLAIM: u32 = 1024;
const SEGMENT_BYTES: usize = 1 << 24;
const MAX_SLOT_BITS: u32 = 31;
/// The table grows fourfold while it has fewer slots than this, and twofold from then on.
const LARGE: usize = 1 << 21;
fn tune(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

pub struct Store {
    pub words: usize,
    table: Words,
    slot_bits: u32,
    arena: Vec<Words>,
    segment_bits: u32,
    /// The next state number to hand out. Number 0 marks an empty entry.
    claimed: AtomicU32,
    /// The table must grow once this many are handed out.
    enough: u32,
}

/// One thread's part of the store.
#[derive(Default)]
pub struct Writer {
    /// Numbers that it has claimed and not used.
    unused: Range<u32>,
    /// The states that it has added since this was last emptied.
    pub added: Vec<Range<u32>>,
    /// States seen lately, by hash. Most successors are found here, in the core's own cache.
    recent: Vec<u64>,
    pending: Vec<Pending>,
}

#[derive(Clone, Copy, Default)]
struct Pending {
    hash: u64,
    /// The offset of the state in the batch.
    offset: u32,
    /// The first state in its bucket with the same hash bits.
    twin: u32,
}

/// Calls a method that is generic over the width of a state; 0 stands for any width.
macro_rules! by_width {
    ($store:ident . $method:ident $args:tt) => {
        match $store.words {
            1 => $store.$method::<1> $args,
            2 => $store.$method::<2> $args,
            3 => $store.$method::<3> $args,
            4 => $store.$method::<4> $args,
            _ => $store.$method::<0> $args,
        }
    };
}

#[inline]
pub fn hash(state: &[u64]) -> u64 {
    state.iter().fold(0, |hash, &word| {
        let product = u128::from(hash ^ word ^ 0x2d35_8dcc_aa6c_78a5) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    })
}

impl Store {
    /// `burst` is the most states that all threads together add between two looks at `is_crowded`.
    pub fn new(words: usize, threads: usize, burst: usize) -> Result<Store, Stop> {
        let slot_bits = (8 * (burst + threads * CLAIM as usize)).next_power_of_two().ilog2();
        let segment_bits = (SEGMENT_BYTES / 8 / words).max(CLAIM as usize).ilog2();
        let table = allocate(1)?;
        let mut store =
            Store { words, table, slot_bits, arena: vec![], segment_bits, claimed: AtomicU32::new(CLAIM), enough: 0 };
        store.resize(slot_bits)?;
        Ok(store)
    }

    pub fn is_crowded(&self) -> bool {
        self.claimed.load(Relaxed) >= self.enough
    }

    /// Moves to a larger table. `states` are all that were added.
    pub fn grow<'a>(
        &mut self,
        states: impl ParallelIterator<Item = &'a Range<u32>>,
        budget: &Budget,
    ) -> Result<(), Stop> {
        let slot_bits = self.slot_bits + if 1 << self.slot_bits < tune("LARGE", LARGE) { 2 } else { 1 };
        if slot_bits > MAX_SLOT_BITS {
            return Err(Stop::States(self.enough.into()));
        }
        if 1 << slot_bits > LARGE {
            budget.admit_memory((4 << slot_bits) - (4 << self.slot_bits))?;
        }
        self.resize(slot_bits)?;
        states.for_each(|numbers| by_width!(self.reinsert(numbers.clone())));
        Ok(())
    }

    fn resize(&mut self, slot_bits: u32) -> Result<(), Stop> {
        // The old table goes before the new one is touched, so the two never take memory together.
        self.table = allocate(1 << (slot_bits - 1))?;
        self.slot_bits = slot_bits;
        self.enough = (1 << slot_bits) / 4 * 3;
        while self.arena.len() << self.segment_bits < (1 << slot_bits) / 8 * 7 {
            self.arena.push(allocate(self.words << self.segment_bits)?);
        }
        Ok(())
    }

    /// Appends these states, which one thread added in a row, to `states`.
    pub fn read(&self, numbers: Range<u32>, states: &mut Vec<u64>) {
        let (segment, at) = self.locate(numbers.start, self.words);
        states.extend(segment[at..][..numbers.len() * self.words].iter().map(|word| word.load(Relaxed)));
    }

    #[inline]
    fn locate(&self, number: u32, words: usize) -> (&[AtomicU64], usize) {
        (
            &self.arena[(number >> self.segment_bits) as usize],
            (number & ((1 << self.segment_bits) - 1)) as usize * words,
        )
    }

    #[inline]
    fn holds(&self, number: u32, state: &[u64]) -> bool {
        let (segment, at) = self.locate(number, state.len());
        segment[at..][..state.len()]
            .iter()
            .zip(state)
            .fold(0, |differs, (word, other)| differs | (word.load(Relaxed) ^ other))
            == 0
    }

    /// The first word of a hash's bucket.
    #[inline]
    fn home(&self, hash: u64) -> usize {
        (hash >> (65 - self.slot_bits)) as usize & !(BUCKET / 2 - 1)
    }

    #[inline]
    fn tag(&self, hash: u64) -> u32 {
        (hash as u32) << self.slot_bits
    }

    #[inline]
    fn bucket(&self, home: usize) -> Bucket {
        let words = self.table[home..][..BUCKET / 2].as_array::<{ BUCKET / 2 }>().expect("a whole bucket");
        Bucket(words.each_ref().map(|word| word.load(Acquire)))
    }

    /// Adds those of `states` that are new.
    pub fn insert(&self, states: &[u64], writer: &mut Writer) {
        by_width!(self.insert_batch(states, writer));
    }

    /// Each pass drops the states that it finds known, without a jump, and prefetches for the next.
    fn insert_batch<const WORDS: usize>(&self, states: &[u64], writer: &mut Writer) {
        let words = if WORDS == 0 { self.words } else { WORDS };
        let state = |offset: u32| &states[offset as usize..][..words];
        let mut pending = std::mem::take(&mut writer.pending);
        pending.resize(pending.len().max(states.len() / words), Pending::default());
        if writer.recent.is_empty() && !states.is_empty() {
            // Until others take its place, the first state fills the cache; it must not be found there itself.
            writer.recent = state(0).repeat((tune("RECENT", 1 << 15) / words).next_power_of_two());
            self.add(state(0), hash(state(0)), writer);
        }
        let (mut kept, recent) = (0, &mut writer.recent[..]);
        let lines = recent.len() / words;
        for (at, state) in states.chunks_exact(words).enumerate() {
            let hash = hash(state);
            let line = &mut recent[((hash >> 16) as usize & (lines - 1)) * words..][..words];
            let differs = line.iter().zip(state).fold(0, |differs, (word, other)| differs | (word ^ other));
            line.copy_from_slice(state);
            pending[kept] = Pending { hash, offset: (at * words) as u32, twin: 0 };
            kept += usize::from(differs != 0);
        }
        let (table, number_mask) = (&self.table[..], (1 << self.slot_bits) - 1);
        pending[..kept].iter().for_each(|entry| prefetch(table, self.home(entry.hash)));
        for entry in &mut pending[..kept] {
            let bucket = self.bucket(self.home(entry.hash));
            let alike = bucket.matches(!number_mask, self.tag(entry.hash));
            entry.twin = if alike == 0 { 0 } else { u32::MAX }
                & bucket.entry(alike.trailing_zeros() as usize % BUCKET)
                & number_mask;
            let (segment, at) = self.locate(entry.twin, words);
            prefetch(segment, at);
        }
        let mut unknown = 0;
        for at in 0..kept {
            let entry = pending[at];
            pending[unknown] = entry;
            unknown += usize::from((entry.twin == 0) | !self.holds(entry.twin, state(entry.offset)));
        }
        pending[..unknown].iter().for_each(|entry| self.add(state(entry.offset), entry.hash, writer));
        writer.pending = pending;
    }

    #[inline(always)]
    fn add(&self, state: &[u64], hash: u64, writer: &mut Writer) {
        if writer.unused.is_empty() {
            let first = self.claimed.fetch_add(CLAIM, Relaxed);
            writer.unused = first..first + CLAIM;
        }
        let number = writer.unused.start;
        let (segment, at) = self.locate(number, state.len());
        segment[at..][..state.len()].iter().zip(state).for_each(|(word, &value)| word.store(value, Relaxed));
        if self.enter(hash, number, |other| self.holds(other, state)) {
            writer.unused.start += 1;
            match writer.added.last_mut() {
                Some(last) if last.end == number && !number.is_multiple_of(CLAIM) => last.end += 1,
                _ => writer.added.push(number..number + 1),
            }
        }
    }

    /// Puts `number` into the table, unless a state that is `same` is there.
    #[inline(always)]
    fn enter(&self, hash: u64, number: u32, same: impl Fn(u32) -> bool) -> bool {
        let (mut home, tag, number_mask) = (self.home(hash), self.tag(hash), (1 << self.slot_bits) - 1);
        loop {
            let bucket = self.bucket(home);
            let empty = bucket.matches(u32::MAX, 0);
            let mut alike = bucket.matches(!number_mask, tag) & !empty;
            while alike != 0 {
                if same(bucket.entry(alike.trailing_zeros() as usize) & number_mask) {
                    return false;
                }
                alike &= alike - 1;
            }
            if empty == 0 {
                home = (home + BUCKET / 2) & (self.table.len() - 1);
                continue;
            }
            // Entries fill a bucket in order, so two threads with the same state race for the same one.
            let free = empty.trailing_zeros() as usize % BUCKET;
            let (old, entry) = (bucket.0[free / 2], u64::from(tag | number) << (free % 2 * 32));
            if self.table[home + free / 2].compare_exchange(old, old | entry, AcqRel, Relaxed).is_ok() {
                return true;
            }
        }
    }

    fn reinsert<const WORDS: usize>(&self, numbers: Range<u32>) {
        let words = if WORDS == 0 { self.words } else { WORDS };
        let mut states = Vec::with_capacity(numbers.len() * words);
        self.read(numbers.clone(), &mut states);
        let hashes: Vec<u64> = states.chunks_exact(words).map(hash).collect();
        for (hashes, first) in hashes.chunks(128).zip(numbers.step_by(128)) {
            hashes.iter().for_each(|&hash| prefetch(&self.table, self.home(hash)));
            hashes.iter().zip(first..).for_each(|(&hash, number)| _ = self.enter(hash, number, |_| false));
        }
    }
}

/// A snapshot of a bucket, two entries to a word.
struct Bucket([u64; BUCKET / 2]);

impl Bucket {
    #[inline]
    fn entry(&self, at: usize) -> u32 {
        (self.0[at / 2] >> (at % 2 * 32)) as u32
    }

    /// One bit for each entry that has `value` under `mask`.
    #[inline]
    fn matches(&self, mask: u32, value: u32) -> u32 {
        let halves: [u32x4; 2] = bytemuck::cast(self.0);
        let [low, high] = halves.map(|half| (half & u32x4::splat(mask)).simd_eq(u32x4::splat(value)).to_bitmask());
        low | high << 4
    }
}

fn allocate(words: usize) -> Result<Words, Stop> {
    Words::zeroed(words).map_err(|error| Stop::Undecided(format!("the system gave no more memory ({error})")))
}
