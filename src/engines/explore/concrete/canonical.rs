//! The representative of a state among those that differ by an order of copies whose numbers are stored.
//!
//! Copies are ordered by what they hold, whom they point to and who points to them. Where that leaves a tie, two
//! symmetric states may get different representatives, which costs states and no soundness.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::layout::{Family, Field, Layout};
use super::machine::Machine;
use super::scalars::{self, range};
use crate::front::model::Id;
use crate::system::footprint::cells_of;
use crate::system::formula::{CellId, Term, whole_value};

pub const MOST_COPIES: usize = 64;

/// Copies that can be exchanged at will.
#[derive(Default)]
pub struct Scalarset {
    pub copies: usize,
    /// Each has a cell for each copy.
    pub rows: Vec<Vec<CellId>>,
    /// Each has a cell for each of [`Scalarset::pairs`].
    pub grids: Vec<Vec<CellId>>,
    /// The cells that hold the number of a copy.
    pub identities: BTreeMap<CellId, Identity>,
    /// Targets of which only the union is symmetric. Once one is met, the symmetry is of no more use.
    pub entangled: Vec<usize>,
}

pub struct Identity {
    /// The value that stands for the first copy.
    pub first: i128,
    /// Tests of one cell each. Where one fails, the value is mere padding and stays as it is.
    pub presence: Term,
}

impl Scalarset {
    /// The ordered pairs of different copies.
    fn pairs(copies: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..copies).cartesian_product(0..copies).filter(|(a, b)| a != b)
    }

    fn pair(copies: usize, a: usize, b: usize) -> usize {
        a * (copies - 1) + b - usize::from(b > a)
    }

    /// The sets of cells that take each other's values.
    pub fn orbits(&self) -> impl Iterator<Item = &Vec<CellId>> {
        self.rows.iter().chain(&self.grids)
    }

    /// Whether each copy is just a block of cells, so that sorting the blocks would do.
    pub fn is_plain(&self) -> bool {
        self.grids.is_empty() && self.identities.is_empty() && self.entangled.is_empty()
    }

    /// For each copy, the cells that move with it as they are, if they fit into a word. Side by side they move as one.
    fn blocks(&self, machine: &Machine) -> Option<Family> {
        let stored = machine.stored();
        let is_plain = |cell: &CellId| stored.binary_search(cell).is_ok() && !self.identities.contains_key(cell);
        let rows = self.rows.iter().filter(|row| row.iter().all(is_plain)).collect_vec();
        let size =
            |copy: usize| rows.iter().map(|row| range(machine.vars[row[copy]]).map(scalars::bits)).sum::<Option<u32>>();
        let fits = (0..self.copies).all(|copy| size(copy).is_some_and(|bits| (1..=64).contains(&bits)));
        fits.then(|| (0..self.copies).map(|copy| rows.iter().map(|row| row[copy]).collect()).collect())
    }

    /// Each cell of a copy with the one that it moves to, if each copy moves to its position in `order`.
    pub fn images(&self, order: &[usize]) -> impl Iterator<Item = (CellId, CellId)> {
        let rows = self.rows.iter().flat_map(move |row| row.iter().zip(order).map(|(&cell, &to)| (cell, row[to])));
        let grids = self.grids.iter().flat_map(move |grid| {
            let images = Scalarset::pairs(self.copies).map(|(a, b)| Scalarset::pair(self.copies, order[a], order[b]));
            grid.iter().zip(images).map(|(&cell, to)| (cell, grid[to]))
        });
        rows.chain(grids)
    }
}

/// For each copy, the position that it moves to.
pub type Order = [u8; MOST_COPIES];

pub fn same_order() -> Order {
    std::array::from_fn(|copy| copy as u8)
}

pub struct Permuter {
    copies: Vec<Part>,
    /// Empty if no cell belongs to a pair.
    pairs: Vec<Part>,
    shared: Vec<Pointer>,
    pub entangled: Vec<usize>,
}

/// The fields of a copy or of a pair: those that hold no number of a copy, and those that do.
#[derive(Default)]
struct Part {
    plain: Vec<Field>,
    pointers: Vec<Pointer>,
}

struct Pointer {
    field: Field,
    /// Its bits for the first copy.
    first: u64,
    /// Other fields, each with whether its bits let this one be present.
    presence: Vec<(Field, Vec<bool>)>,
}

fn bits(field: Field, state: &[u64]) -> u64 {
    (state[field.word] & field.mask()) >> field.shift
}

fn set_bits(field: Field, state: &mut [u64], bits: u64) {
    state[field.word] = state[field.word] & !field.mask() | bits << field.shift;
}

fn stir(key: u64, part: u64) -> u64 {
    (key.rotate_left(23) ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Pointer {
    fn new(cell: CellId, identity: &Identity, machine: &Machine, layout: &Layout) -> Option<Pointer> {
        let test = |test: Term| {
            let tested = cells_of([test]).into_iter().exactly_one().ok()?;
            let field = layout.fields[tested];
            let (low, high) = match field.bits {
                0 => machine.initial[0][tested.index()].as_int().map(|only| (only, only))?,
                _ => range(machine.vars[tested])?,
            };
            let passes = (low..=high).map(|value| Some(whole_value(test, &|_| value)? != 0));
            Some((field, passes.collect::<Option<_>>()?))
        };
        let presence = identity.presence.conjuncts().into_iter().map(test).collect::<Option<_>>()?;
        let field = layout.fields[cell];
        Some(Pointer { field, first: (identity.first - i128::from(field.low)) as u64, presence })
    }
}

impl Part {
    fn key(&self, state: &[u64]) -> u64 {
        self.plain.iter().fold(1, |key, &field| stir(key, bits(field, state)))
    }
}

impl Permuter {
    /// A layout for the machine, and what orders its states, if cells that take each other's values are packed alike.
    pub fn with_layout(scalarset: Option<&Scalarset>, machine: &Machine) -> (Layout, Option<Permuter>) {
        let blocks = scalarset.and_then(|scalarset| scalarset.blocks(machine));
        let layout = Layout::new(machine, blocks.as_slice());
        let permuter = scalarset.and_then(|scalarset| Permuter::new(scalarset, machine, &layout));
        (Layout { blocks: vec![], ..layout }, permuter)
    }

    fn new(scalarset: &Scalarset, machine: &Machine, layout: &Layout) -> Option<Permuter> {
        let is_stored = |cell: &CellId| layout.fields[*cell].bits > 0;
        let packing = |cell: &CellId| is_stored(cell).then(|| (layout.fields[*cell].bits, layout.fields[*cell].low));
        if !scalarset.orbits().all(|orbit| orbit.iter().map(packing).all_equal()) {
            return None;
        }
        let mut pointers = BTreeMap::new();
        for (&cell, identity) in scalarset.identities.iter().filter(|(cell, _)| is_stored(cell)) {
            pointers.insert(cell, Pointer::new(cell, identity, machine, layout)?);
        }
        let mut parts = |orbits: &[Vec<CellId>], size: usize| {
            let mut parts = (0..size).map(|_| Part::default()).collect_vec();
            for orbit in orbits.iter().filter(|orbit| is_stored(&orbit[0])) {
                for (part, cell) in parts.iter_mut().zip(orbit) {
                    match pointers.remove(cell) {
                        Some(pointer) => part.pointers.push(pointer),
                        None => part.plain.push(layout.fields[*cell]),
                    }
                }
            }
            parts
        };
        let mut copies = parts(&scalarset.rows, scalarset.copies);
        for (part, &block) in copies.iter_mut().zip(layout.blocks.iter().flatten()) {
            part.plain = vec![block];
        }
        let pairs = parts(&scalarset.grids, scalarset.grids.first().map_or(0, Vec::len));
        Some(Permuter {
            copies,
            pairs,
            shared: pointers.into_values().collect(),
            entangled: scalarset.entangled.clone(),
        })
    }

    fn target(&self, pointer: &Pointer, state: &[u64]) -> Option<usize> {
        let copy = bits(pointer.field, state).wrapping_sub(pointer.first) as usize;
        let is_present = || pointer.presence.iter().all(|(field, passes)| passes[bits(*field, state) as usize]);
        (copy < self.copies.len() && is_present()).then_some(copy)
    }

    /// Replaces each state by its representative. One begins every `stride` words.
    pub fn canonicalise_each(&self, states: &mut [u64], stride: usize) {
        let mut state = vec![0; stride];
        for canonical in states.chunks_exact_mut(stride) {
            state.copy_from_slice(canonical);
            self.apply(&self.order(&state), &state, canonical);
        }
    }

    /// The order that takes `state` to its representative.
    pub fn order(&self, state: &[u64]) -> Order {
        self.order_by(state, |_| ())
    }

    /// Likewise, where copies that are alike go by their `rank`.
    pub fn order_by<R: Ord>(&self, state: &[u64], rank: impl Fn(usize) -> R) -> Order {
        let (copies, keys) = (self.copies.len(), self.keys(state));
        let mut sorted = same_order();
        sorted[..copies].sort_by_key(|&copy| (keys[usize::from(copy)], rank(copy.into())));
        // A copy is followed by those that it points to, so that ties among those are broken alike.
        let (mut order, mut placed) = ([u8::MAX; MOST_COPIES], 0);
        for &first in &sorted[..copies] {
            let mut next = Some(usize::from(first)).filter(|&copy| order[copy] == u8::MAX);
            while let Some(copy) = next {
                (order[copy], placed) = (placed, placed + 1);
                let mut others = self.copies[copy].pointers.iter().filter_map(|pointer| self.target(pointer, state));
                next = others.find(|&other| order[other] == u8::MAX);
            }
        }
        order
    }

    /// For each copy, a hash of what it and its neighbours hold, which no order of the copies changes.
    fn keys(&self, state: &[u64]) -> [u64; MOST_COPIES] {
        let mut own = [0; MOST_COPIES];
        for (key, part) in own.iter_mut().zip(&self.copies) {
            *key = part.key(state);
        }
        for (at, pointer) in self.shared.iter().enumerate() {
            if let Some(copy) = self.target(pointer, state) {
                own[copy] = stir(own[copy], at as u64 + 1);
            }
        }
        let mut keys = own;
        let mut link = |from: usize, to: usize, label: u64| {
            keys[from] = keys[from].wrapping_add(stir(stir(own[to], label), u64::from(from == to)));
            keys[to] = keys[to].wrapping_add(stir(stir(own[from], label), 2));
        };
        for (copy, part) in self.copies.iter().enumerate() {
            for (at, pointer) in part.pointers.iter().enumerate() {
                self.target(pointer, state).into_iter().for_each(|other| link(copy, other, at as u64));
            }
        }
        for (part, (from, to)) in self.pairs.iter().zip(Scalarset::pairs(self.copies.len())) {
            let seen_from_pair = |copy: usize| stir(own[copy], u64::from(copy == from) + 2 * u64::from(copy == to));
            let targets = part.pointers.iter().map(|pointer| self.target(pointer, state).map_or(0, seen_from_pair));
            link(from, to, targets.fold(part.key(state), stir));
        }
        keys
    }

    /// Writes `state` with its copies in `order` to `permuted`.
    pub fn apply(&self, order: &Order, state: &[u64], permuted: &mut [u64]) {
        permuted.copy_from_slice(state);
        let (copies, position) = (self.copies.len(), |copy: usize| usize::from(order[copy]));
        let renumbered = |pointer: &Pointer| {
            self.target(pointer, state).map_or(bits(pointer.field, state), |copy| pointer.first + position(copy) as u64)
        };
        let mut carry = |from: &Part, to: &Part| {
            if !std::ptr::eq(from, to) {
                for (&field, &place) in from.plain.iter().zip(&to.plain) {
                    set_bits(place, permuted, bits(field, state));
                }
            }
            for (pointer, place) in from.pointers.iter().zip(&to.pointers) {
                set_bits(place.field, permuted, renumbered(pointer));
            }
        };
        for (copy, part) in self.copies.iter().enumerate() {
            carry(part, &self.copies[position(copy)]);
        }
        for (part, (a, b)) in self.pairs.iter().zip(Scalarset::pairs(copies)) {
            carry(part, &self.pairs[Scalarset::pair(copies, position(a), position(b))]);
        }
        for pointer in &self.shared {
            set_bits(pointer.field, permuted, renumbered(pointer));
        }
    }
}
