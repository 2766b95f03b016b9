//! Symmetry between copies whose numbers are stored: *scalarsets* (Ip and Dill), found with no annotation.
//!
//! Which cells belong to a copy, and which hold the number of one, is guessed from sizes and ranges. Nothing rests on
//! that guess. It counts only if a swap and a rotation of the copies, applied to cells and stored numbers alike, map
//! each rule and target onto one that does the same. States that differ by an order of the copies then have the same
//! futures, and meet the same targets, deadlock included.

mod automorphism;
mod equivalence;
mod union;

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::engines::explore::Question;
use crate::engines::explore::concrete::canonical::{Identity, MOST_COPIES, Scalarset};
use crate::engines::explore::concrete::machine::{Machine, Rule};
use crate::engines::explore::concrete::ranges::outcomes;
use crate::engines::explore::concrete::scalars::range;
use crate::front::model::Id;
use crate::system::footprint::cells_of;
use crate::system::formula::{CellId, Term};
use crate::system::lower::{Axis, Position};
use automorphism::{Automorphisms, Misfit};

/// With fewer copies, finding a state's representative costs more than it saves.
const LEAST_COPIES: usize = 4;
/// The most sizes of arrays that are tried as the number of copies, and of guesses for each.
const MOST_SIZES: usize = 2;
const MOST_GUESSES: usize = 40;

pub fn scalarset(machine: &Machine, question: &Question) -> Option<Scalarset> {
    let sizes = machine.outline.sizes().filter(|size| (LEAST_COPIES..=MOST_COPIES).contains(size)).counts();
    let sizes = sizes.into_iter().sorted_by_key(|&(size, count)| (Reverse(count), size)).take(MOST_SIZES);
    let mut automorphisms = None;
    for (copies, _) in sizes {
        let automorphisms = automorphisms.get_or_insert_with(|| Automorphisms::new(machine, question));
        if let Some(found) = Guesser::new(machine, copies).search(automorphisms) {
            return Some(Scalarset { entangled: automorphisms.entangled.clone(), ..found });
        }
    }
    None
}

/// By default the copies index every array of their size, and no cell holds the number of one.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Guess {
    /// An array that has that size by chance.
    unrelated: Option<Axis>,
    /// The classes of cells that hold the number of a copy, each with its value for the first.
    identities: BTreeMap<usize, i128>,
}

struct Guesser<'a> {
    machine: &'a Machine,
    copies: usize,
    /// Those of the stored cells.
    positions: BTreeMap<CellId, Position>,
    written: FxHashSet<CellId>,
    /// For each column that may hold the number of a copy, its class: the columns that values are copied between.
    classes: FxHashMap<CellId, usize>,
}

impl<'a> Guesser<'a> {
    fn new(machine: &'a Machine, copies: usize) -> Self {
        let stored = machine.stored();
        let positions = machine.outline.positions(copies, &machine.vars).into_iter();
        let positions = positions.filter(|it| stored.binary_search(&it.cell).is_ok()).map(|it| (it.cell, it)).collect();
        let writes = || machine.rules.iter().flat_map(Rule::writes);
        let written = writes().map(|&(cell, _)| cell).collect();
        let mut guesser = Guesser { machine, copies, positions, written, classes: Default::default() };
        let column = |cell: CellId| {
            let position = guesser.positions.get(&cell).filter(|it| it.is_number)?;
            guesser.firsts(cell).next().map(|_| position.column)
        };
        let mut linked = UnionFind::new(machine.vars.len());
        for (to, value) in writes().filter_map(|&(cell, value)| Some((column(cell)?, value))).unique() {
            for from in outcomes(value).into_iter().filter_map(|source| column(source.cell()?)) {
                linked.union(to.index(), from.index());
            }
        }
        guesser.classes = stored.into_iter().filter_map(column).map(|it| (it, linked.find(it.index()))).collect();
        guesser
    }

    /// The values that may stand for the first copy in a cell, whose range may have a spare one at either end.
    fn firsts(&self, cell: CellId) -> impl Iterator<Item = i128> + use<> {
        let last_first = range(self.machine.vars[cell]).map(|(low, high)| (low, high - self.copies as i128 + 1));
        last_first.filter(|(low, last)| last - low <= 1).into_iter().flat_map(|(low, last)| low..=last)
    }

    /// Mends a guess where a rule does not fit it, with as few changes as possible.
    fn search(&self, automorphisms: &mut Automorphisms) -> Option<Scalarset> {
        let (mut pending, mut seen) = (VecDeque::from([Guess::default()]), FxHashSet::default());
        for _ in 0..MOST_GUESSES {
            let guess = pending.pop_front()?;
            let misfit = match self.scalarset(&guess) {
                Ok(scalarset) if scalarset.rows.is_empty() => continue,
                Ok(scalarset) => match automorphisms.include(&scalarset) {
                    Ok(()) => return Some(scalarset),
                    Err(misfit) => misfit,
                },
                Err(cell) => Misfit { cells: vec![cell], has_twin: false },
            };
            pending.extend(self.repairs(&guess, &misfit).into_iter().filter(|next| seen.insert(next.clone())));
        }
        None
    }

    fn repairs(&self, guess: &Guess, misfit: &Misfit) -> Vec<Guess> {
        let positions = misfit.cells.iter().filter_map(|cell| self.positions.get(cell)).unique_by(|it| it.column);
        let (mut numbering, mut detaching) = (vec![], vec![]);
        for position in positions {
            let class = self.classes.get(&position.column).filter(|class| !guess.identities.contains_key(class));
            for (&class, first) in class.into_iter().cartesian_product(self.firsts(position.cell).collect_vec()) {
                let identities = guess.identities.clone().into_iter().chain([(class, first)]).collect();
                numbering.push(Guess { identities, ..guess.clone() });
            }
            let arrays = position.indexes.iter().filter_map(|index| index.axis).filter(|&it| it != Axis::Instances);
            detaching.extend(arrays.map(|axis| Guess { unrelated: Some(axis), ..guess.clone() }));
        }
        match (misfit.has_twin, guess.unrelated) {
            (true, _) if !numbering.is_empty() => numbering,
            (_, None) => detaching,
            (_, Some(_)) => vec![],
        }
    }

    /// Fails with a cell that has no counterpart in some copy.
    fn scalarset(&self, guess: &Guess) -> Result<Scalarset, CellId> {
        let mut scalarset = Scalarset { copies: self.copies, ..Scalarset::default() };
        let mut orbits: BTreeMap<(CellId, Vec<usize>, bool), Vec<CellId>> = BTreeMap::new();
        for (&cell, position) in &self.positions {
            let (mut own, mut others) = (vec![], vec![]);
            for index in &position.indexes {
                let is_own = index.axis.is_some() && index.axis != guess.unrelated;
                if is_own { own.push(index.value) } else { others.push(index.value) }
            }
            match own.len() {
                0 => {}
                1 | 2 => orbits.entry((position.column, others, own.iter().all_equal())).or_default().push(cell),
                _ => return Err(cell),
            }
            if let Some(&first) = self.classes.get(&position.column).and_then(|class| guess.identities.get(class)) {
                self.firsts(cell).find(|&possible| possible == first).ok_or(cell)?;
                scalarset.identities.insert(cell, Identity { first, presence: self.presence(position) });
            }
        }
        for ((_, _, is_row), cells) in orbits {
            let size = if is_row { self.copies } else { self.copies * (self.copies - 1) };
            if cells.len() != size || !self.are_alike(&cells) {
                return Err(cells[0]);
            }
            if is_row { scalarset.rows.push(cells) } else { scalarset.grids.push(cells) }
        }
        Ok(scalarset)
    }

    /// A table of different constants tells the copies apart, even if the rules do not.
    fn are_alike(&self, cells: &[CellId]) -> bool {
        let Machine { vars, initial, .. } = self.machine;
        cells.iter().map(|&cell| (vars[cell].sort(), vars[cell].bounds())).all_equal()
            && (cells.iter().any(|cell| self.written.contains(cell))
                || initial.len() > 1
                || cells.iter().map(|cell| initial[0][cell.index()].as_int()).all_equal())
    }

    fn presence(&self, position: &Position) -> Term {
        let tests = (position.presence & self.machine.is_live(position.cell)).conjuncts();
        Term::all(tests.into_iter().filter(|&test| cells_of([test]).iter().all(|it| self.positions.contains_key(it))))
    }
}
