//! Tests built greedily: reach one open item, then whichever others lie ahead, then the end points.

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::finish::Finisher;
use super::tuning::{MAX_FAILURES_IN_A_ROW, MAX_MISSES, MAX_UNFINISHED, WAYS_PER_ITEM};
use crate::engines::directed::{Simulator, Tactic};
use crate::front::model::Id;
use crate::system::cursor::Cursor;
use crate::system::formula::Valuation;
use crate::system::lower::{Project, Run, TransitionId, Way};
use crate::testing::coverage::{Item, Watch};

pub struct Planner<'a> {
    project: &'a Project,
    pub simulator: &'a Simulator<'a>,
    items: &'a [Item],
    pub watch: Watch,
    /// The items that a test is still wanted for.
    pub open: FixedBitSet,
    /// Transitions that no search is to count on.
    pub barred: FixedBitSet,
    misses: Vec<u8>,
    unfinished: usize,
}

/// A run with the items that it covers, in order.
#[derive(Clone)]
pub struct Candidate {
    pub run: Run,
    pub covers: Vec<usize>,
}

impl<'a> Planner<'a> {
    pub fn new(project: &'a Project, simulator: &'a Simulator<'a>, items: &'a [Item], open: FixedBitSet) -> Self {
        let barred = FixedBitSet::with_capacity(simulator.system.transitions.len());
        Planner {
            project,
            simulator,
            items,
            watch: Watch::new(simulator, items.iter().map(|item| &item.ways)),
            open,
            barred,
            misses: vec![0; items.len()],
            unfinished: 0,
        }
    }

    /// Some test has tried in vain to take the item on.
    pub fn has_missed(&self, item: usize) -> bool {
        self.misses[item] > 0
    }

    pub fn measure(&self, cursor: &mut Cursor) -> Vec<usize> {
        self.watch.hits(self.simulator, cursor, 0).into_iter().map(|hit| hit.item).sorted_unstable().dedup().collect()
    }

    /// Closes the items that the run covers.
    fn accept(&mut self, mut cursor: Cursor) -> Candidate {
        let covers = self.measure(&mut cursor);
        covers.iter().for_each(|&item| self.open.remove(item));
        cursor.run.steps.iter().for_each(|step| self.barred.remove(step.transition.index()));
        Candidate { run: cursor.run.unmonitored(&self.project.system), covers }
    }

    /// A run from `start` that meets one of `ways`.
    pub fn reach<'s>(&self, start: &Cursor<'s>, ways: &[Way], tactic: Tactic) -> Option<Cursor<'s>> {
        let mut cursor = start.clone();
        let mut nearest = ways.iter().sorted_by_cached_key(|&&way| self.simulator.rank(way)).take(WAYS_PER_ITEM);
        nearest.any(|&way| self.simulator.pursue(&mut cursor, way, tactic)).then_some(cursor)
    }

    /// A whole test that begins with the run of `cursor`, which meets `item`.
    pub fn complete(&mut self, item: usize, cursor: Cursor) -> Candidate {
        let mut longer = cursor.clone();
        self.extend(&mut longer);
        self.finish(&mut longer, Tactic::STEADY);
        // New values for earlier choices keep the steps, but perhaps not a condition on them.
        if self.items[item].ways.iter().all(|way| way.condition.is_true()) || self.measure(&mut longer).contains(&item)
        {
            return self.accept(longer);
        }
        self.conclude(cursor)
    }

    /// A whole test that goes on from the run of `cursor` only to its end points, and keeps its values.
    pub fn conclude(&mut self, mut cursor: Cursor) -> Candidate {
        self.finish(&mut cursor, Tactic { repairs: 0, ..Tactic::STEADY });
        self.accept(cursor)
    }

    fn finish(&mut self, cursor: &mut Cursor, tactic: Tactic) {
        let finisher = Finisher { project: self.project, simulator: self.simulator };
        if finisher.finish(cursor, tactic, self.unfinished < MAX_UNFINISHED) {
            self.unfinished += 1;
        }
    }

    /// Takes on the open items that lie ahead, nearest first.
    fn extend(&mut self, cursor: &mut Cursor) {
        let simulator = self.simulator;
        let mut wanted = self.open.clone();
        // The steps that this test could not take, and the ways to items that it could not meet.
        let mut shut: FxHashSet<TransitionId> = FxHashSet::default();
        let mut missed: FxHashSet<(usize, Option<TransitionId>)> = FxHashSet::default();
        let (mut measured, mut failures) = (0, 0);
        while failures < MAX_FAILURES_IN_A_ROW && simulator.chooser.budget.check().is_ok() {
            self.watch.hits(simulator, cursor, measured).into_iter().for_each(|hit| wanted.remove(hit.item));
            measured = cursor.len();
            let usable = |id: TransitionId| !shut.contains(&id) && !self.barred.contains(id.index());
            let ways_at = |place| {
                let steps = simulator.net.outgoing[place].iter().filter(|&&id| usable(id));
                self.watch.on_place[place].iter().chain(steps.flat_map(|&id| &self.watch.on_step[id]))
            };
            let open = |&&(item, way): &&(usize, Way)| wanted.contains(item) && !missed.contains(&(item, way.step));
            let mut places = simulator.net.ahead(simulator.marked(&cursor.state), usable);
            let is_ready = |&&(_, way): &&(usize, Way)| {
                let parts = way.step.iter().flat_map(|&id| &simulator.step_aim(id).fixed);
                parts.chain([&way.condition]).all(|&part| !Valuation::at(&cursor.state).value(part).is_false())
            };
            let next = places.find_map(|place| ways_at(place).filter(open).find_or_first(is_ready));
            let next = next.or_else(|| self.watch.anywhere.iter().find(open));
            drop(places);
            let Some(&(item, way)) = next.filter(|_| !wanted.is_clear()) else { return };
            let hopeful = self.misses[item] < MAX_MISSES;
            if simulator.pursue(cursor, way, if hopeful { Tactic::GLANCE } else { Tactic::NONE }) {
                wanted.remove(item);
                failures = 0;
                continue;
            }
            missed.insert((item, way.step));
            if let Some(id) = way.step
                && way.condition.is_true()
            {
                shut.insert(id);
            }
            if hopeful {
                failures += 1;
                // Only its first way counts, so that one test adds one miss.
                if way.step.is_none() || way.step == self.items[item].ways[0].step {
                    self.misses[item] += 1;
                }
            }
        }
    }
}
