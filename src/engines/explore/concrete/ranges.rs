//! The range of values that each cell gets room for.
//!
//! A cell of a wide or unbounded type starts with a guess. A rule that would leave the guess raises
//! `Effect::Outgrows` instead, and the search starts again with more room, so no state is ever cut.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::canonical::Scalarset;
use super::layout::Family;
use super::machine::{Effect, Machine, Rule};
use super::scalars::{bits, constant, range};
use crate::budget::{Obstacle, Stop};
use crate::front::model::Id;
use crate::system::formula::{Bounds, CellId, Name, Op, Sort, Term};

/// A cell that needs more bits than this gets a guess.
const SURE_BITS: u32 = 7;
const FIRST_GUESS_BITS: u32 = 2;
/// Spare bits widen a guess up to this, which still lets two cells be multiplied.
const ROOMY_BITS: u32 = 24;
/// Every intermediate result stays within plus and minus this.
const MAX_MAGNITUDE: i128 = 1 << 62;

/// A cell, by its number, that needs more room above or below.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Widening {
    pub cell: u32,
    pub upward: bool,
}

/// Why a search within guessed ranges has no result.
pub enum Cut {
    Outgrown(Vec<Widening>),
    /// It has met a target that its symmetry cannot tell from another, and must do without.
    Entangled,
    Stopped(Stop),
}

impl Cut {
    /// With the same widenings for the corresponding cells of other blocks, so that they stay alike.
    pub fn with_twins(self, families: &[Family]) -> Cut {
        let Cut::Outgrown(widenings) = self else { return self };
        let column = |family: &Family, at: usize| family.iter().map(|block| block[at]).collect_vec();
        let columns = families.iter().flat_map(|family| (0..family[0].len()).map(|at| column(family, at)));
        Cut::Outgrown(alike(widenings, &columns.collect_vec()))
    }
}

/// The widenings, each for all cells of the class that its own is in.
fn alike(widenings: Vec<Widening>, classes: &[Vec<CellId>]) -> Vec<Widening> {
    let class_of: FxHashMap<u32, &Vec<CellId>> =
        classes.iter().flat_map(|class| class.iter().map(move |cell| (cell.0, class))).collect();
    let spread = |widening: Widening| match class_of.get(&widening.cell) {
        Some(class) => class.iter().map(|cell| Widening { cell: cell.0, ..widening }).collect(),
        None => vec![widening],
    };
    widenings
        .into_iter()
        .unique_by(|it| (class_of.get(&it.cell).map_or(it.cell, |class| class[0].0), it.upward))
        .flat_map(spread)
        .collect()
}

impl From<Stop> for Cut {
    fn from(stop: Stop) -> Cut {
        Cut::Stopped(stop)
    }
}

pub struct Ranges {
    sure: FxHashMap<CellId, (i128, i128)>,
    guessed: Vec<(CellId, (i128, i128))>,
}

impl Ranges {
    /// Also replaces each cell that never changes by its value. None if a value is far too large.
    /// With a `scalarset`, there is room for each state in every order of the copies.
    pub fn new(machine: &mut Machine, scalarset: Option<&Scalarset>) -> Option<Ranges> {
        loop {
            let ranges = Ranges::infer(machine, scalarset)?;
            let fixed: Vec<_> = ranges.sure.iter().filter(|(_, (low, high))| low == high).collect();
            if fixed.is_empty() {
                return Some(ranges);
            }
            let values =
                fixed.into_iter().map(|(&cell, &(value, _))| (cell, constant(machine.vars[cell], value))).collect();
            machine.substitute(values);
            machine.rules.iter_mut().for_each(|rule| rule.retain_writes(|cell, _| !machine.vars[cell].is_ground()));
        }
    }

    fn infer(machine: &Machine, scalarset: Option<&Scalarset>) -> Option<Ranges> {
        // For each cell: all that it can hold, and all that it is seen to start with or be set to.
        let mut reach: FxHashMap<CellId, (Bounds, Bounds)> = FxHashMap::default();
        let stored = machine.stored();
        let initial = machine.initial.iter().flat_map(|row| stored.iter().map(|&cell| (cell, row[cell.index()])));
        let written = machine.rules.iter().flat_map(Rule::writes).flat_map(|&(cell, value)| {
            outcomes(value)
                .into_iter()
                .filter(move |outcome| outcome.cell() != Some(cell))
                .map(move |outcome| (cell, outcome))
        });
        for (cell, value) in initial.chain(written) {
            let bounds = range(value).map_or(value.bounds(), |(low, high)| Bounds::between(low, high));
            let (possible, seen) = reach.entry(cell).or_insert((bounds, bounds));
            *possible = possible.hull(bounds);
            *seen = if value.is_ground() { seen.hull(bounds) } else { *seen };
        }
        if let Some(scalarset) = scalarset {
            for &cell in scalarset.identities.keys() {
                reach.insert(cell, (machine.vars[cell].bounds(), machine.vars[cell].bounds()));
            }
            for orbit in scalarset.orbits() {
                let each = orbit.iter().filter_map(|cell| reach.get(cell).copied());
                let hull = each.reduce(|one, other| (one.0.hull(other.0), one.1.hull(other.1)));
                reach.extend(orbit.iter().copied().cartesian_product(hull));
            }
        }
        let mut ranges = Ranges { sure: FxHashMap::default(), guessed: vec![] };
        for cell in stored {
            let (possible, seen) = *reach.get(&cell)?;
            let possible = possible.meet(machine.vars[cell].bounds());
            match possible.finite() {
                Some(range) if bits(range) <= SURE_BITS || possible == seen => _ = ranges.sure.insert(cell, range),
                _ => ranges.guessed.push((cell, seen.finite()?)),
            }
        }
        let mut all = ranges.sure.values().chain(ranges.guessed.iter().map(|(_, range)| range));
        all.all(|&range| fits(range)).then_some(())?;
        ranges
            .guessed
            .iter_mut()
            .for_each(|(_, range)| *range = grown(*range, bits(*range).max(FIRST_GUESS_BITS), true));
        Some(ranges)
    }

    /// Searches `narrow`, which has the first guesses, and again with more room whenever a cell outgrows its range.
    pub fn with_room<T>(
        &self,
        machine: &Machine,
        narrow: Machine,
        mut widenings: Vec<Widening>,
        mut search: impl FnMut(Machine, &[Widening]) -> Result<T, Cut>,
    ) -> Result<T, Stop> {
        let mut unwidened = widenings.is_empty().then_some(narrow);
        loop {
            let narrow = unwidened.take().or_else(|| self.apply(machine, &widenings)).ok_or_else(too_large)?;
            match search(narrow, &widenings) {
                Ok(result) => return Ok(result),
                Err(Cut::Stopped(stop)) => return Err(stop),
                Err(Cut::Entangled) => {}
                Err(Cut::Outgrown(outgrown)) => widenings = self.widened(machine, widenings, outgrown),
            }
        }
    }

    /// Items of an array that have as much room as one that is `outgrown` are likely to follow, so they get more too.
    /// That also keeps the cells of a scalarset alike.
    pub fn widened(&self, machine: &Machine, widenings: Vec<Widening>, outgrown: Vec<Widening>) -> Vec<Widening> {
        let guessed: FxHashMap<CellId, _> = self.guesses(&widenings).into_iter().collect();
        let positions = machine.outline.positions(1, &machine.vars).into_iter();
        let items = positions.filter_map(|it| Some(((it.column, bits(*guessed.get(&it.cell)?)), it.cell)));
        let outgrown = alike(outgrown, &items.into_group_map().into_values().collect_vec());
        widenings.into_iter().chain(outgrown.into_iter().sorted()).collect()
    }

    /// Each widening gives a cell half as many bits again.
    fn guesses(&self, widenings: &[Widening]) -> Vec<(CellId, (i128, i128))> {
        let widen = |range, widening: &Widening| grown(range, bits(range) + bits(range).div_ceil(2), widening.upward);
        let by_cell = widenings.iter().into_group_map_by(|widening| widening.cell);
        let widened = |&(cell, range): &(CellId, _)| {
            (cell, by_cell.get(&cell.0).into_iter().flatten().copied().fold(range, widen))
        };
        self.guessed.iter().map(widened).collect()
    }

    /// The machine with every cell bounded by its range; none if its arithmetic could overflow a word.
    pub fn apply(&self, machine: &Machine, widenings: &[Widening]) -> Option<Machine> {
        let guessed = self.guesses(widenings);
        let used: u32 =
            self.sure.values().chain(guessed.iter().map(|(_, range)| range)).map(|&range| bits(range)).sum();
        let spare = (used.next_multiple_of(64) - used).checked_div(guessed.len() as u32).unwrap_or(0);
        self.apply_with(machine, &guessed, spare).or_else(|| self.apply_with(machine, &guessed, 0))
    }

    fn apply_with(&self, machine: &Machine, guessed: &[(CellId, (i128, i128))], spare_bits: u32) -> Option<Machine> {
        let room = |&(cell, range): &(CellId, (i128, i128))| {
            let (low, high) = grown(range, (bits(range) + spare_bits).min(ROOMY_BITS).max(bits(range)), true);
            (cell, Bounds::between(low, high).meet(machine.vars[cell].bounds()))
        };
        let guessed: FxHashMap<CellId, Bounds> = guessed.iter().map(room).collect();
        let sure = self.sure.iter().map(|(&cell, &(low, high))| (cell, Bounds::between(low, high)));
        let narrower = sure
            .chain(guessed.clone())
            .filter(|&(cell, bounds)| machine.vars[cell].sort() == Sort::Int && machine.vars[cell].bounds() != bounds);
        let mut narrow = machine.clone();
        narrow.substitute(
            narrower.map(|(cell, bounds)| (cell, Term::var(Name::Cell(cell), Sort::Int, bounds))).collect(),
        );
        let mut alarms = vec![];
        for rule in &mut narrow.rules {
            let enabled = rule.guard;
            for (cell, value) in rule.writes().to_vec() {
                let Some(&Bounds { low, high }) = guessed.get(&cell) else { continue };
                let declared = machine.vars[cell].bounds();
                let ends = [
                    (Bounds { low, high: None }, low != declared.low, false),
                    (Bounds { low: None, high }, high != declared.high, true),
                ];
                for (end, _, upward) in ends.into_iter().filter(|&(_, guessed, _)| guessed) {
                    rule.guard = rule.guard & end.contain(value);
                    alarms.push(Rule {
                        guard: enabled & !end.contain(value),
                        effect: Effect::Outgrows(cell, upward),
                        steps: vec![],
                    });
                }
            }
        }
        narrow.rules.extend(alarms);
        narrow.rules.retain(|rule| !rule.guard.is_false());
        let terms = Term::subterms(narrow.rules.iter().flat_map(Rule::terms));
        terms.into_iter().all(|term| range(term).is_some_and(fits)).then_some(narrow)
    }
}

fn too_large() -> Stop {
    Stop::Obstacle(Obstacle::WideInteger)
}

fn fits((low, high): (i128, i128)) -> bool {
    -MAX_MAGNITUDE < low && high < MAX_MAGNITUDE
}

/// The range with this many bits that shares one end with the given one.
fn grown((low, high): (i128, i128), bits: u32, upward: bool) -> (i128, i128) {
    let span = (1 << bits) - 1;
    if upward { (low, low + span) } else { (high - span, high) }
}

/// The terms among which `value` chooses.
pub fn outcomes(value: Term) -> Vec<Term> {
    let (mut found, mut pending) = (indexmap::IndexSet::new(), vec![value]);
    let chooses = |term: &Term| matches!(term.op(), Op::Ite | Op::Pick);
    while let Some(term) = pending.pop() {
        if found.insert(term) && chooses(&term) {
            pending.extend(&term.args()[1..]);
        }
    }
    found.into_iter().filter(|term| !chooses(term)).collect()
}

/// `value` with other terms for some of those among which it chooses.
pub fn with_outcomes(value: Term, mark: &impl Fn(Term) -> Option<Term>) -> Term {
    match (value.op(), value.args()) {
        (Op::Ite | Op::Pick, [test, arms @ ..]) => {
            value.with_args(&[*test].into_iter().chain(arms.iter().map(|&arm| with_outcomes(arm, mark))).collect_vec())
        }
        _ => mark(value).unwrap_or(value),
    }
}
