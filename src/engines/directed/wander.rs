//! Searching by walks. Each begins at the end of a run that met something new, as in coverage-guided fuzzing. That
//! finds what lies behind many choices of data, where no distance tells the best-first search which way to go.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::tuning::{FEW_VALUES, LONGEST_TRAILHEAD, MAX_TRAILHEADS, WANDER_LENGTH};
use super::walker::{Opening, StepKind, Walker};
use crate::stable_hash::mix;
use crate::system::cursor::Cursor;
use crate::system::formula::Valuation;
use crate::system::lower::{Role, Run, Step, Way};

/// The runs that walks begin from.
#[derive(Default)]
pub struct Trailheads {
    /// Each with the sum of its monitors, which is how far it has come.
    runs: Vec<(i128, Run)>,
    /// For each such sum: the sets of cells that a step has changed, and the small values that a cell has had.
    seen: FxHashSet<u64>,
}

impl<'a> Walker<'a> {
    /// Keeps the run to begin from, if its steps from `position` on have met something new.
    pub fn note(&mut self, cursor: &Cursor, position: usize) {
        let cells = cursor.system.cells.iter().zip(&cursor.state).rev();
        let progress = cells.take_while(|(cell, _)| cell.role == Role::Monitor).filter_map(|it| it.1.as_int()).sum();
        let Trailheads { runs, seen } = &mut self.trailheads;
        let known = seen.len();
        for at in position..cursor.len() {
            let writes = cursor.writes(at);
            seen.insert(mix((
                progress,
                cursor.run.steps[at].transition,
                writes.iter().map(|it| it.cell).collect_vec(),
            )));
            for write in writes {
                seen.insert(mix((progress, write.cell, write.new.as_int().map(|it| it.clamp(-1, FEW_VALUES)))));
            }
        }
        if seen.len() > known && runs.len() < MAX_TRAILHEADS && cursor.len() <= LONGEST_TRAILHEAD {
            runs.push((progress, cursor.run.clone()));
        }
    }

    /// The beginning of a walk: an initial state, or a run that was kept.
    pub fn restart(&mut self) -> Option<Cursor<'a>> {
        self.change_taste();
        let (random, runs) = (&mut self.picker.random, &self.trailheads.runs);
        if runs.is_empty() || random.u8(..4) == 0 {
            return self.start();
        }
        let drawn = (0..random.usize(1..=8)).map(|_| &runs[random.usize(..runs.len())]);
        let (_, run) = drawn.max_by_key(|(progress, _)| *progress)?;
        self.picker.work += run.steps.len() as u64;
        Some(Cursor::along(&self.simulator.system, run))
    }

    /// A short run that meets one of `goals`, unless its work reaches `until` first. It tries `hints` on the way.
    pub fn wander(&mut self, goals: &[Way], hints: &[Way], until: u64) -> Option<Cursor<'a>> {
        while !goals.is_empty() && self.work() < until && self.simulator.chooser.budget.check().is_ok() {
            let mut cursor = self.restart()?;
            for _ in 0..WANDER_LENGTH {
                let position = cursor.len();
                let hint = self.picker.random.choice(hints).filter(|_| self.picker.random.bool());
                if !self.exchange(&mut cursor, hint.map_or(Opening::Any, |&way| Opening::Prefer(way))) {
                    break;
                }
                self.note(&cursor, position);
                if let Some(&goal) = self.met(&cursor, position, goals) {
                    return Some(self.shortened(cursor, goal));
                }
            }
        }
        None
    }

    /// One of `goals` that the run meets in a step from `position` on, or at its end.
    fn met<'g>(&mut self, cursor: &Cursor, position: usize, goals: &'g [Way]) -> Option<&'g Way> {
        self.spend(1 + goals.len() / 256);
        goals.iter().find(|goal| match goal.step {
            None => self.simulator.holds(Valuation::at(&cursor.state), goal.condition),
            Some(id) => (position..cursor.len()).filter(|&at| cursor.run.steps[at].transition == id).any(|at| {
                let before = Valuation { cells: &cursor.state_at(at), params: &cursor.run.steps[at].params };
                self.simulator.holds(before, goal.condition)
            }),
        })
    }

    /// The run without the exchanges that it can meet `goal` without, from the last to the first.
    fn shortened(&mut self, mut best: Cursor<'a>, goal: Way) -> Cursor<'a> {
        let manners = self.manners;
        let is_opening = |step: &Step| manners[step.transition].kind != StepKind::Reaction;
        for dropped in best.run.steps.iter().positions(is_opening).rev().skip(1).collect_vec() {
            let mut shorter = best.clone();
            for step in shorter.rewind(dropped).into_iter().skip(1).filter(is_opening) {
                let position = shorter.len();
                if self.is_enabled(&shorter.state, &step) {
                    self.take(&mut shorter, step);
                    self.react(&mut shorter);
                }
                if shorter.len() < best.len() && self.met(&shorter, position, &[goal]).is_some() {
                    best = shorter;
                    break;
                }
            }
        }
        best
    }
}
