//! A cell that only one lane's token reads is set to one fixed value wherever that token will write
//! it before reading it again.
//!
//! Sound because states that differ only in such cells have the same futures. Targets count as reads.

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::engines::explore::concrete::machine::{Effect, Lifetimes, Machine, Rule};
use crate::engines::explore::concrete::scalars::range;
use crate::front::model::Id;
use crate::system::footprint::{Access, live_cells};
use crate::system::formula::{CellId, Term, plainest};

/// Says whether anything is cleared.
pub fn clear(machine: &mut Machine) -> bool {
    let reads = machine.rules.iter().map(Rule::reads).collect_vec();
    let sharing = machine.sharing(&reads);
    let data = machine.vars.ids().filter(|cell| !machine.lanes.contains(cell));
    let owned = data.filter_map(|cell| Some((sharing.sole_reader(cell)?, cell))).into_group_map();
    let mut rules_of: FxHashMap<CellId, Vec<usize>> = FxHashMap::default();
    for (number, rule) in machine.rules.iter().enumerate() {
        let touched =
            machine.places(rule).into_iter().map(|(lane, _)| lane).chain(rule.writes().iter().map(|&(cell, _)| cell));
        touched
            .filter(|cell| machine.lanes.contains(cell))
            .unique()
            .for_each(|lane| rules_of.entry(lane).or_default().push(number));
    }
    let mut cleared = false;
    for (lane, cells) in owned.into_iter().sorted() {
        let set =
            |all: &mut dyn Iterator<Item = CellId>| all.filter_map(|cell| cells.binary_search(&cell).ok()).collect();
        // A rule that fills a lane without asking where its token is finds it empty.
        let (_, empty) = range(machine.vars[lane]).expect("a lane has a range");
        // A rule as a step of this token, over the cells that only it reads.
        let access = |&number: &usize| {
            let rule = &machine.rules[number];
            let from = rule.pins().into_iter().find(|&(cell, _)| cell == lane).map_or(empty, |(_, place)| place);
            let to = rule
                .writes()
                .iter()
                .find(|&&(cell, _)| cell == lane)
                .map_or(Some(from), |(_, place)| place.as_int())?;
            let (reads, writes) =
                (set(&mut reads[number].iter().copied()), set(&mut rule.writes().iter().map(|&(cell, _)| cell)));
            Some(Access { from: from as usize, to: vec![to as usize], reads, writes })
        };
        if let Some(steps) = rules_of[&lane].iter().map(access).collect::<Option<Vec<Access>>>() {
            let live = live_cells(empty as usize + 1, &steps);
            cleared |= clear_lane(machine, lane, &cells, rules_of[&lane].iter().copied().zip(steps), &live);
            machine.lifetimes.push(Lifetimes { lane, cells, live }.into());
        }
    }
    cleared
}

fn clear_lane(
    machine: &mut Machine,
    lane: CellId,
    cells: &[CellId],
    steps: impl Iterator<Item = (usize, Access)>,
    live: &[FixedBitSet],
) -> bool {
    let blank = |cell: CellId| {
        Some(machine.initial[0][cell.index()]).filter(|value| value.is_ground()).unwrap_or(plainest(machine.vars[cell]))
    };
    let blanks: Vec<(CellId, Term)> = cells.iter().map(|&cell| (cell, blank(cell))).collect();
    let mut cleared = false;
    for (rule, step) in steps {
        let Effect::Next { writes, .. } = &mut machine.rules[rule].effect else { continue };
        for at in live[step.from].union(&step.writes).filter(|&at| !live[step.to[0]].contains(at)) {
            let before = writes.iter().find(|(cell, _)| *cell == cells[at]).copied();
            writes.retain(|(cell, _)| *cell != cells[at]);
            writes.push(blanks[at]);
            cleared |= before != Some(blanks[at]);
        }
        writes.sort_unstable();
    }
    for row in &mut machine.initial {
        let Some(first) = row[lane.index()].as_int() else { continue };
        for (_, &(cell, blank)) in blanks.iter().enumerate().filter(|&(at, _)| !live[first as usize].contains(at)) {
            if !row[cell.index()].is_ground() {
                (row[cell.index()], cleared) = (blank, true);
            }
        }
    }
    cleared
}
