//! A set of states of one width, shared by all threads without a lock.
//!
//! States lie in an arena in the order found. An open-addressed table holds 32-bit entries: a state's
//! number, and as many bits of its hash as are left. Whole states are compared, so none is ever lost.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rayon::prelude::*;
use wide::u32x4;

use crate::budget::{Budget, Stop};
use crate::engines::explore::concrete::memory::{Bucket, Pages, prefetch, prefetch_to_write};

/// How many state numbers a thread claims at a time.
pub const CLAIM: u32 = 1024;
const MAX_SLOT_BITS: u32 = 31;
/// A table of up to this many slots is too small to matter to the memory limit.
const SMALL_SLOT_BITS: u32 = 21;
/// The size of a thread's cache of recent states grows with the table, up to about a core's own cache.
const RECENT_WORDS: usize = 1 << 17;
/// The part of that cache for look-ups that each wait for the last, and so must hit the fastest memory.
const NEAR_LINES: usize = 1 << 10;

pub struct StateSet {
    pub words: usize,
    table: Pages<Bucket>,
    arena: Pages<AtomicU64>,
    slot_bits: u32,
    /// The next state number to hand out. Number 0 marks an empty entry.
    claimed: AtomicU32,
}

/// One thread's part of the set.
#[derive(Default)]
pub struct SetWriter {
    /// Numbers that it has claimed and not used.
    unused: Range<u32>,
    /// The states that it has added since this was last emptied.
    pub added: Vec<Range<u32>>,
    /// States seen lately, by hash. Most successors are found here.
    recent: Vec<u64>,
    line_mask: usize,
    pending: Vec<Pending>,
}

#[derive(Clone, Copy, Default)]
struct Pending {
    hash: u64,
    /// Where the state is in its batch.
    offset: u32,
    /// The first state in its bucket with the same hash bits.
    twin: u32,
}

/// The set for states of `WORDS` words, or with 0 of any width, in a form that stays in registers.
#[derive(Clone, Copy)]
pub struct View<'a, const WORDS: usize> {
    words: usize,
    table: &'a [Bucket],
    arena: &'a [AtomicU64],
    slot_bits: u32,
    claimed: &'a AtomicU32,
}

/// Evaluates the body with a view that is specialised to the width of the states.
macro_rules! with_view {
    ($set:expr, |$view:ident| $body:expr) => {
        with_view!($set, $view, $body, 1 2 3 4)
    };
    ($set:expr, $view:ident, $body:expr, $($words:literal)*) => {
        match $set.words {
            $($words => { let $view = $set.view::<$words>(); $body })*
            _ => { let $view = $set.view::<0>(); $body }
        }
    };
}
pub(in crate::engines::explore::concrete) use with_view;

#[inline]
pub fn hash(state: &[u64]) -> u64 {
    const ODD: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0x2d35_8dcc_aa6c_78a5];
    let fold = |a: u64, b: u64| (u128::from(a) * u128::from(b)) as u64 ^ ((u128::from(a) * u128::from(b)) >> 64) as u64;
    // The products of pairs do not wait for each other; only the rotations do.
    let (pairs, odd) = state.as_chunks();
    let sum = pairs.iter().fold(0u64, |sum, [a, b]| sum.rotate_left(23).wrapping_add(fold(a ^ ODD[0], b ^ ODD[1])));
    fold(odd.iter().fold(sum ^ ODD[1], |sum, word| sum ^ word), ODD[0])
}

impl StateSet {
    /// With room for so many states.
    pub fn new(words: usize, room: usize) -> Result<StateSet, Stop> {
        let slot_bits = room.next_power_of_two().ilog2();
        let (table, arena) = (Pages::zeroed(4 << slot_bits), Pages::zeroed((8 * words) << slot_bits));
        Ok(StateSet {
            words,
            table: table.map_err(refused)?,
            arena: arena.map_err(refused)?,
            slot_bits,
            claimed: AtomicU32::new(CLAIM),
        })
    }

    pub fn view<const WORDS: usize>(&self) -> View<'_, WORDS> {
        View {
            words: self.words,
            table: self.table.items(),
            arena: self.arena.items(),
            slot_bits: self.slot_bits,
            claimed: &self.claimed,
        }
    }

    pub fn is_crowded(&self) -> bool {
        self.claimed.load(Relaxed) >= 3 << (self.slot_bits - 2)
    }

    /// The numbers of all states, given all writers.
    pub fn spans(&self, writers: &[&SetWriter]) -> Vec<Range<u32>> {
        let used = |first: u32| {
            let unused = writers.iter().map(|writer| &writer.unused).find(|unused| unused.end == first + CLAIM);
            first..unused.map_or(first + CLAIM, |unused| unused.start)
        };
        (CLAIM..self.bound() as u32).step_by(CLAIM as usize).map(used).collect()
    }

    /// Moves to a table twice as large, or four times if `far` is worth the memory. `spans` are all its states.
    pub fn grow(&mut self, spans: &[Range<u32>], far: bool, budget: &Budget) -> Result<(), Stop> {
        let admit = |bits: u32| match bits {
            ..=SMALL_SLOT_BITS => Ok(bits),
            _ if bits <= MAX_SLOT_BITS => budget.admit_memory((4 << bits) - (4 << self.slot_bits)).map(|()| bits),
            _ => Err(Stop::States(self.claimed.load(Relaxed).into())),
        };
        let steps = if far || self.slot_bits + 2 <= SMALL_SLOT_BITS { 2 } else { 1 };
        let slot_bits = admit(self.slot_bits + steps).or_else(|_| admit(self.slot_bits + 1))?;
        self.arena.extend_to((8 * self.words) << slot_bits).map_err(refused)?;
        // The old table goes before the new one is touched, so the two never take memory together.
        (self.table, self.slot_bits) = (Pages::zeroed(4 << slot_bits).map_err(refused)?, slot_bits);
        with_view!(self, |view| spans.par_chunks(64).for_each(|spans| view.reenter(spans)));
        Ok(())
    }

    /// A set with the same numbers, and one word in place of each state. `keys` has those in the order of `spans`.
    pub fn rekeyed(&self, spans: &[Range<u32>], keys: &[u64]) -> Result<StateSet, Stop> {
        let set = StateSet { claimed: AtomicU32::new(self.bound() as u32), ..StateSet::new(1, 1 << self.slot_bits)? };
        for (number, &key) in spans.iter().cloned().flatten().zip(keys) {
            set.arena.items()[number as usize].store(key, Relaxed);
        }
        set.view::<1>().reenter(spans);
        Ok(set)
    }

    /// The memory that the states take, without the table.
    pub fn bytes(&self) -> usize {
        8 * self.words * self.bound()
    }

    /// Appends the states with these numbers to `states`.
    #[inline]
    pub fn read(&self, numbers: Range<u32>, states: &mut Vec<u64>) {
        states.extend(self.words_of(numbers));
    }

    #[inline]
    pub fn words_of(&self, numbers: Range<u32>) -> impl Iterator<Item = u64> {
        let words = &self.arena.items()[numbers.start as usize * self.words..numbers.end as usize * self.words];
        words.iter().map(|word| word.load(Relaxed))
    }

    /// No state has this number, or a higher one.
    pub fn bound(&self) -> usize {
        self.claimed.load(Relaxed) as usize
    }

    /// Adds those of `states` that are new, and gives the number of each. One begins every `stride` words.
    pub fn number(&self, states: &[u64], stride: usize, writer: &mut SetWriter, numbers: &mut Vec<u32>) {
        with_view!(self, |view| view.number(states, stride, writer, numbers));
    }

    /// Adds those of `states` that are new.
    pub fn insert(&self, states: &[u64], writer: &mut SetWriter) {
        with_view!(self, |view| view.insert(states, writer));
    }
}

impl<const WORDS: usize> View<'_, WORDS> {
    #[inline]
    pub fn words(self) -> usize {
        if WORDS == 0 { self.words } else { WORDS }
    }

    #[inline]
    fn stored(&self, number: u32) -> &[AtomicU64] {
        &self.arena[number as usize * self.words()..][..self.words()]
    }

    #[inline]
    fn holds(self, number: u32, state: &[u64]) -> bool {
        self.stored(number).iter().zip(state).fold(0, |differs, (word, other)| differs | (word.load(Relaxed) ^ other))
            == 0
    }

    #[inline]
    fn home(self, hash: u64) -> usize {
        (hash >> (67 - self.slot_bits)) as usize
    }

    #[inline]
    pub fn prefetch_to_add(self, hash: u64) {
        prefetch_to_write(self.table, self.home(hash));
    }

    /// The bits of an entry that hold a number; the others are the tag.
    #[inline]
    fn numbers(self) -> u32 {
        (1 << self.slot_bits) - 1
    }

    #[inline]
    fn tag(self, hash: u64) -> u32 {
        hash as u32 & !self.numbers()
    }

    /// Gives the thread's cache its size for this table. A new cache is full of `state`, which is added.
    pub fn prepare(self, writer: &mut SetWriter, state: &[u64]) {
        let lines = 1 << (RECENT_WORDS.min(2 * self.table.len()) / self.words()).max(1).ilog2();
        if writer.line_mask + 1 != lines || writer.recent.is_empty() {
            (writer.recent, writer.line_mask) = (state.repeat(lines), lines - 1);
            self.add(state, hash(state), writer);
        }
    }

    /// Each pass drops the states that it finds known, without a jump, and prefetches for the next.
    #[inline(never)]
    fn insert(self, states: &[u64], writer: &mut SetWriter) {
        let words = self.words();
        let Some(first) = states.get(..words) else { return };
        self.prepare(writer, first);
        let state = |entry: &Pending| &states[entry.offset as usize..][..words];
        let mut buffer = std::mem::take(&mut writer.pending);
        buffer.resize(buffer.len().max(states.len() / words), Pending::default());
        let (mut kept, pending) = (0, &mut buffer[..]);
        let (recent, line_mask) = (&mut writer.recent[..], writer.line_mask);
        for (at, state) in states.chunks_exact(words).enumerate() {
            let hash = hash(state);
            pending[kept] = Pending { hash, offset: (at * words) as u32, twin: 0 };
            kept += usize::from(!replaces_itself(recent, line_mask, state, hash));
        }
        let pending = &mut pending[..kept];
        self.fetch_twins(pending);
        let mut unknown = 0;
        for at in 0..kept {
            let entry = pending[at];
            pending[unknown] = entry;
            unknown += usize::from((entry.twin == 0) | !self.holds(entry.twin, state(&entry)));
        }
        pending[..unknown].iter().for_each(|entry| self.prefetch_to_add(entry.hash));
        pending[..unknown].iter().for_each(|entry| _ = self.add(state(entry), entry.hash, writer));
        writer.pending = buffer;
    }

    /// A state that is the same as the one before it is not looked up.
    #[inline(never)]
    fn number(self, states: &[u64], stride: usize, writer: &mut SetWriter, numbers: &mut Vec<u32>) {
        let state = |at: usize| &states[at * stride..][..self.words()];
        let (count, mut buffer) = (states.len().div_ceil(stride), std::mem::take(&mut writer.pending));
        buffer.resize(buffer.len().max(count), Pending::default());
        numbers.resize(count, 0);
        let mut kept = 0;
        for (at, number) in numbers.iter_mut().enumerate() {
            let differs = state(at).iter().zip(state(at.saturating_sub(1))).fold(0, |bits, (a, b)| bits | (a ^ b));
            buffer[kept].offset = at as u32;
            kept += usize::from((at == 0) | (differs != 0));
            *number = kept as u32 - 1;
        }
        let pending = &mut buffer[..kept];
        pending.iter_mut().for_each(|entry| entry.hash = hash(state(entry.offset as usize)));
        self.fetch_twins(pending);
        for entry in pending.iter_mut() {
            let state = state(entry.offset as usize);
            if entry.twin == 0 || !self.holds(entry.twin, state) {
                entry.twin = self.find(state, entry.hash).unwrap_or_else(|| self.add(state, entry.hash, writer).0);
            }
        }
        numbers.iter_mut().for_each(|number| *number = pending[*number as usize].twin);
        writer.pending = buffer;
    }

    #[inline(always)]
    fn fetch_twins(self, pending: &mut [Pending]) {
        pending.iter().for_each(|entry| prefetch(self.table, self.home(entry.hash)));
        for entry in pending {
            let bucket = &self.table[self.home(entry.hash)];
            let alike = matches(bucket.snapshot(), !self.numbers(), self.tag(entry.hash));
            let first = bucket.0[alike.trailing_zeros() as usize % 8].load(Acquire);
            entry.twin = select_unpredictable(alike == 0, 0, first & self.numbers());
            prefetch(self.arena, entry.twin as usize * self.words());
            if self.words() > 2 {
                prefetch(self.arena, (entry.twin as usize + 1) * self.words() - 1);
            }
        }
    }

    /// Gives the state's number, and whether it is new.
    #[inline(always)]
    pub fn add(self, state: &[u64], hash: u64, writer: &mut SetWriter) -> (u32, bool) {
        if writer.unused.is_empty() {
            let first = self.claimed.fetch_add(CLAIM, Relaxed);
            writer.unused = first..first + CLAIM;
        }
        let number = writer.unused.start;
        self.stored(number).iter().zip(state).for_each(|(word, &value)| word.store(value, Relaxed));
        if let Some(known) = self.enter(hash, number, |other| self.holds(other, state)) {
            return (known, false);
        }
        writer.unused.start += 1;
        match writer.added.last_mut() {
            Some(last) if last.end == number && !number.is_multiple_of(CLAIM) => last.end += 1,
            _ => writer.added.push(number..number + 1),
        }
        (number, true)
    }

    /// The number of a state, if it is stored.
    #[inline]
    fn find(self, state: &[u64], hash: u64) -> Option<u32> {
        let mut at = self.home(hash);
        loop {
            let snapshot = self.table[at].snapshot();
            let empty = matches(snapshot, u32::MAX, 0);
            let mut alike = matches(snapshot, !self.numbers(), self.tag(hash)) & !empty;
            while alike != 0 {
                let number = self.table[at].0[alike.trailing_zeros() as usize % 8].load(Acquire) & self.numbers();
                if self.holds(number, state) {
                    return Some(number);
                }
                alike &= alike - 1;
            }
            if empty != 0 {
                return None;
            }
            at = (at + 1) & (self.table.len() - 1);
        }
    }

    /// Puts `number` into the table, unless a state that is `same` is there, and then gives that.
    #[inline(always)]
    fn enter(self, hash: u64, number: u32, same: impl Fn(u32) -> bool) -> Option<u32> {
        let (mut at, tag) = (self.home(hash), self.tag(hash));
        loop {
            let (bucket, snapshot) = (&self.table[at].0, self.table[at].snapshot());
            let empty = matches(snapshot, u32::MAX, 0);
            let mut alike = matches(snapshot, !self.numbers(), tag) & !empty;
            while alike != 0 {
                let other = bucket[alike.trailing_zeros() as usize % 8].load(Acquire) & self.numbers();
                if same(other) {
                    return Some(other);
                }
                alike &= alike - 1;
            }
            // Entries fill a bucket in order, so two threads with the same state race for the same one.
            if empty == 0 {
                at = (at + 1) & (self.table.len() - 1);
            } else if bucket[empty.trailing_zeros() as usize % 8]
                .compare_exchange(0, tag | number, Release, Relaxed)
                .is_ok()
            {
                return None;
            }
        }
    }

    /// Puts stored states, which all differ, into a new table. Each waits in a queue while its bucket is fetched.
    fn reenter(self, spans: &[Range<u32>]) {
        let (mut queue, mut queued, mut state) = ([(0, 0); 32], 0, vec![0; self.words()]);
        let enter = |(hash, number)| number != 0 && self.enter(hash, number, |_| false).is_none();
        for number in spans.iter().cloned().flatten() {
            let state = &mut state[..self.words()];
            state.iter_mut().zip(self.stored(number)).for_each(|(word, stored)| *word = stored.load(Relaxed));
            self.prefetch_to_add(hash(state));
            enter(std::mem::replace(&mut queue[queued % 32], (hash(state), number)));
            queued += 1;
        }
        queue.into_iter().for_each(|waiting| _ = enter(waiting));
    }
}

impl SetWriter {
    /// Empties the cache, for a set of another width.
    pub fn forget(&mut self) {
        self.recent = vec![];
    }

    /// Whether this thread saw the state a moment ago. If not, it must be added.
    #[inline]
    pub fn has_seen(&mut self, state: &[u64], hash: u64) -> bool {
        replaces_itself(&mut self.recent, self.line_mask & (NEAR_LINES - 1), state, hash)
    }
}

/// Puts a state into its line of a cache, and says whether it was there already.
#[inline]
fn replaces_itself(cache: &mut [u64], line_mask: usize, state: &[u64], hash: u64) -> bool {
    let line = &mut cache[(hash as usize & line_mask) * state.len()..][..state.len()];
    line.iter_mut().zip(state).fold(0, |differs, (word, &other)| differs | (std::mem::replace(word, other) ^ other))
        == 0
}

/// One bit for each entry of a bucket that has `value` under `mask`.
#[inline]
fn matches(entries: [u32x4; 2], mask: u32, value: u32) -> u32 {
    let [low, high] = entries.map(|half| (half & u32x4::splat(mask)).simd_eq(u32x4::splat(value)).to_bitmask());
    low | high << 4
}

fn refused(error: std::io::Error) -> Stop {
    Stop::MemoryRefused(error.to_string())
}
