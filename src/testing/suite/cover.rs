//! Settling each item: a test that covers it, or the reason why there is none.
//!
//! Most items are settled one by one, by the directed search and by regression, since each test that is found takes
//! on many others. What is left goes to random walks, and to the engines as one question.

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use super::Options;
use super::plan::{Candidate, Planner};
use super::safety::Simulators;
use super::tuning::{GLIMPSE, LONG_LOOK, MAX_BROAD_FAILURES, WANDERING};
use crate::budget::Budget;
use crate::engines::directed::{Tactic, Walker, is_better_walked, step_effort};
use crate::engines::explore::{Answer, Purpose};
use crate::engines::regression::Regression;
use crate::front::model::Id;
use crate::system::lower::{Run, System, Way};
use crate::testing::coverage::{self, Gap, Item};
use crate::testing::ioco::Interface;

struct Covering<'a> {
    simulators: &'a Simulators<'a>,
    interface: &'a Interface<'a>,
    items: &'a [Item],
    options: &'a Options,
    budget: &'a Budget,
    planner: Planner<'a>,
    regression: Regression<'a>,
    /// The items that regression has ruled out. That counts only if the model has no blind spot.
    refuted: Vec<usize>,
    /// It is shown to have none.
    is_fully_seen: bool,
    candidates: Vec<Candidate>,
    gaps: &'a mut [Option<Gap>],
}

/// Runs that cover the `open` items. Each item that none covers gets its entry in `gaps`, unless the budget ends.
pub fn settle(
    simulators: &Simulators,
    interface: &Interface,
    items: &[Item],
    open: FixedBitSet,
    options: &Options,
    gaps: &mut [Option<Gap>],
) -> Vec<Candidate> {
    let mut covering = Covering {
        simulators,
        interface,
        items,
        options,
        budget: &simulators.open.chooser.budget,
        planner: Planner::new(simulators.project, simulators.safe(), items, open),
        regression: Regression::new(&simulators.open),
        refuted: vec![],
        is_fully_seen: false,
        candidates: vec![],
        gaps,
    };
    covering.close_cut_off();
    if is_better_walked(&simulators.open.system) {
        covering.wander();
        covering.planner.open.ones().collect_vec().into_iter().for_each(|item| _ = covering.refute(item));
        // The few items that walks miss are mostly too hard for the directed search as well.
        let are_few = covering.planner.open.count_ones(..) <= MAX_BROAD_FAILURES;
        covering.ask(&coverage::bounded(covering.budget).within_effort(if are_few { LONG_LOOK } else { GLIMPSE }));
        covering.search(Tactic::STEADY, MAX_BROAD_FAILURES);
    } else {
        covering.search(Tactic::STEADY, usize::MAX);
        covering.ask(&coverage::bounded(covering.budget).within_effort(GLIMPSE));
        covering.wander();
    }
    covering.search(Tactic::BROAD, MAX_BROAD_FAILURES);
    let behind_violations = covering.ask(&coverage::bounded(covering.budget));
    covering.avoid_violations(behind_violations);
    covering.judge_refuted();
    covering.candidates
}

impl Covering<'_> {
    /// Closes what lies only behind steps that are never taken. This is cheap, so it is done whatever the budget.
    fn close_cut_off(&mut self) {
        for item in self.planner.open.ones().collect_vec() {
            if self.items[item].ways.iter().all(|&way| self.regression.is_cut_off(way)) {
                self.close_refuted(item);
            }
        }
    }

    /// Closes the item if regression rules it out.
    fn refute(&mut self, item: usize) -> bool {
        let is_refuted = self.items[item].ways.iter().all(|&way| self.regression.refutes(way));
        if is_refuted {
            self.close_refuted(item);
        }
        is_refuted
    }

    fn close_refuted(&mut self, item: usize) {
        // A brief look now, since a hard item may use up the budget before the end.
        if self.refuted.is_empty() {
            self.is_fully_seen = !self.has_blind_spot(&coverage::bounded(self.budget).within_effort(GLIMPSE));
        }
        self.planner.open.remove(item);
        self.refuted.push(item);
    }

    fn has_blind_spot(&self, budget: &Budget) -> bool {
        !self.is_fully_seen && crate::engines::reach::blind_spot(self.simulators.project, budget).is_some()
    }

    /// With a blind spot, the engines tell which of the refuted items may lie in it.
    fn judge_refuted(&mut self) {
        self.close_cut_off();
        let (refuted, budget) = (std::mem::take(&mut self.refuted), coverage::bounded(self.budget));
        let answers = if !refuted.is_empty() && self.has_blind_spot(&budget) {
            self.decide(refuted, &self.simulators.open.system, &budget)
        } else {
            refuted.into_iter().map(|item| (item, Answer::Unreachable)).collect()
        };
        for (item, answer) in answers {
            self.gaps[item] = Gap::of(&answer);
        }
    }

    /// A directed search from the start for each open item, in the order of the maps, until so many have failed.
    fn search(&mut self, tactic: Tactic, mut failures: usize) {
        tracing::debug!(open = self.planner.open.count_ones(..), "directed search");
        let simulator = self.planner.simulator;
        let start = simulator.start().ok();
        let first = start.iter().flat_map(|start| simulator.marked(&start.state)).collect_vec();
        let rank = |&item: &usize| self.items[item].ways.iter().map(|&way| simulator.rank(way)).min();
        // The places that lie behind no barred step. What lies elsewhere is not worth a search of its own.
        let mut clear: Option<FixedBitSet> = None;
        self.planner.barred.clone_from(self.regression.dead());
        for item in self.planner.open.ones().sorted_by_cached_key(rank) {
            if failures == 0 || self.budget.check().is_err() {
                break;
            }
            if !self.planner.open[item] {
                continue;
            }
            // Each item meets regression once, in the first round: before its search if some test has missed it.
            let is_suspect = self.planner.has_missed(item);
            let is_refuted = tactic.focused && is_suspect && self.refute(item);
            let barred = &self.planner.barred;
            let places = clear.get_or_insert_with(|| simulator.net.reach(first.clone(), |id| !barred[id.index()]));
            let is_clear = |way: &Way| {
                way.step.is_none_or(|id| !barred[id.index()])
                    && simulator.places_of(*way).iter().all(|at| places[at.index()])
            };
            let ways = self.items[item].ways.iter().copied().filter(|way| !is_refuted && is_clear(way)).collect_vec();
            let barred_before = barred.count_ones(..);
            if let Some(cursor) = start.as_ref().and_then(|start| self.planner.reach(start, &ways, tactic)) {
                self.candidates.push(self.planner.complete(item, cursor));
            } else {
                if !ways.is_empty() {
                    failures -= 1;
                }
                if tactic.focused && !is_suspect {
                    self.refute(item);
                }
                self.planner.barred.extend(self.items[item].plain_steps().map(Id::index));
            }
            if self.planner.barred.count_ones(..) != barred_before {
                clear = None;
            }
        }
        self.planner.barred.clone_from(self.regression.dead());
    }

    /// Random walks, until they have long met no open item.
    fn wander(&mut self) {
        tracing::debug!(
            open = self.planner.open.count_ones(..),
            effort = step_effort(&self.simulators.open.system),
            "wandering"
        );
        if self.planner.open.is_clear() {
            return;
        }
        let (simulator, manners) = (self.planner.simulator, self.interface.manners());
        let mut walker = Walker::new(simulator, &manners, self.options.seed);
        walker.takes_risks = true;
        let patience = WANDERING / step_effort(&simulator.system);
        loop {
            let ways = self.planner.open.ones().flat_map(|item| &self.items[item].ways).copied().collect_vec();
            let Some(cursor) = walker.wander(&ways, &ways, walker.work() + patience) else { return };
            self.candidates.push(self.planner.conclude(cursor));
        }
    }

    /// Each of `items` with what the engines say of it in `system`.
    fn decide(&self, items: Vec<usize>, system: &System, budget: &Budget) -> Vec<(usize, Answer)> {
        if items.is_empty() {
            return vec![];
        }
        let lean =
            system.monitoring_only(items.iter().flat_map(|&item| &self.items[item].ways).map(|way| way.condition));
        let targets = items.iter().map(|&item| self.items[item].target(&lean));
        let answers =
            coverage::decide(self.simulators.project, &lean, targets, Purpose::Witness, &self.options.search, budget);
        items.into_iter().zip(answers).collect()
    }

    /// Asks the engines about the open items. Gives those whose runs pass a violation, which stay open.
    fn ask(&mut self, budget: &Budget) -> Vec<(usize, Run)> {
        tracing::debug!(open = self.planner.open.count_ones(..), "asking the engines");
        let (mut forbidden, mut dead) = (vec![], vec![]);
        for (item, answer) in self.decide(self.planner.open.ones().collect(), &self.simulators.open.system, budget) {
            self.gaps[item] = Gap::of(&answer);
            match answer {
                Answer::Reached(Some(run)) if !self.adopt(item, &run) => forbidden.push((item, run)),
                Answer::Unreachable => {
                    self.planner.open.remove(item);
                    dead.extend(self.items[item].plain_steps());
                }
                _ => {}
            }
        }
        self.regression.bury(dead);
        self.close_cut_off();
        forbidden.retain(|&(item, _)| self.planner.open[item]);
        forbidden
    }

    /// Makes a test of `run` if the item is still open. False if the run passes a violation.
    fn adopt(&mut self, item: usize, run: &Run) -> bool {
        if self.planner.open[item] {
            let Some(cursor) = self.planner.simulator.follow(run) else { return false };
            self.candidates.push(self.planner.complete(item, cursor));
        }
        true
    }

    /// Looks for other runs to items whose own pass a violation. Where there is none, it may be used all the same.
    fn avoid_violations(&mut self, runs: Vec<(usize, Run)>) {
        if runs.is_empty() {
            return;
        }
        let items = runs.iter().map(|&(item, _)| item).collect();
        let answers = self.decide(items, &self.simulators.safe().system, &coverage::bounded(self.budget));
        let mut left = vec![];
        for ((item, run), (_, answer)) in runs.into_iter().zip(answers) {
            let through = self.simulators.violation(&run).unwrap_or_default();
            let reason = match answer {
                Answer::Reached(Some(other)) if self.adopt(item, &other) => continue,
                Answer::Reached(_) => "the solver cannot confirm the run that was found".into(),
                Answer::Open(stop) => format!("the run that was found passes {through}, and {stop}"),
                Answer::Unreachable => format!("no run gets there without a violation; one passes {through}"),
            };
            self.gaps[item] = Some(Gap::Undecided(reason));
            left.push((item, run));
        }
        if self.options.through_violations {
            self.pass_violations(left);
        }
    }

    fn pass_violations(&mut self, runs: Vec<(usize, Run)>) {
        let mut open = FixedBitSet::with_capacity(self.items.len());
        open.extend(runs.iter().map(|&(item, _)| item).filter(|&item| self.planner.open[item]));
        let mut lenient = Planner::new(self.simulators.project, self.simulators.lenient(), self.items, open);
        for (item, run) in runs {
            if lenient.open[item]
                && let Some(cursor) = lenient.simulator.follow(&run)
            {
                self.candidates.push(lenient.complete(item, cursor));
            }
        }
    }
}
