//! Probes: the tests that aim at faults. They are random walks, kept as far as they meet an item that is still open.
//!
//! A walk is followed by a few mutants, each from a step in which it went astray (concurrent fault simulation). One that
//! seems to answer otherwise is a suspect, and a rehearsal of the test settles that. Later walks begin where an open
//! mutant went astray, and are steered toward steps that bring that to light. The engines get what no walk has met.

mod objectives;
mod rehearsal;
mod walk;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::finish::{Finisher, is_complete};
use super::tuning::*;
use super::{Options, select};
use crate::engines::directed::{Manner, Simulator, StepKind, Tactic, Walker, step_effort};
use crate::engines::explore::{Answer, Purpose};
use crate::engines::trace::waiting;
use crate::front::model::Table;
use crate::system::cursor::Cursor;
use crate::system::formula::{Term, Valuation};
use crate::system::lower::{Run, Step, Target, TransitionId};
use crate::testing::coverage::{self, Gap, Item};
use crate::testing::ioco::{Interface, Sides};
use crate::testing::mutation::{Imitator, observable_cells};
use objectives::{Objective, Objectives};
use rehearsal::Rehearsal;

pub struct Probe {
    pub run: Run,
    /// The milliseconds of silence that follow it.
    pub rest: u64,
    /// Positions among the objectives.
    pub covers: Vec<usize>,
}

/// A test that the suite has already.
pub struct Earlier<'e> {
    pub run: &'e Run,
    pub rest: u64,
    /// What it covered when it was stored.
    pub claims: &'e [String],
}

pub struct Probed {
    pub objectives: Vec<Objective>,
    /// What each earlier test covers of them.
    pub credits: Vec<Vec<usize>>,
    pub probes: Vec<Probe>,
}

struct Prober<'a> {
    interface: &'a Interface<'a>,
    manners: &'a Table<TransitionId, Manner>,
    simulator: &'a Simulator<'a>,
    walker: Walker<'a>,
    imitator: Imitator<'a>,
    objectives: &'a Objectives<'a>,
    /// The objectives that a test is still wanted for, and why some others have none.
    open: FixedBitSet,
    gaps: Vec<Option<Gap>>,
    /// By objective.
    leads: Vec<Lead>,
    probes: Vec<Probe>,
    /// The walker's work when the last objective was met, or first came near.
    progressed: u64,
}

/// What walks have learnt of a mutant.
#[derive(Clone, Default)]
struct Lead {
    /// Some runs that leave it in another state than the model, with that state; and how many there have been.
    sites: Vec<(Run, Vec<Term>)>,
    infections: usize,
    /// The walks that began at one of those, and the rehearsals that did not tell it apart.
    chases: usize,
    acquittals: usize,
}

/// Tests for the criteria that aim at faults, beside the `earlier` ones. `simulator` has the runs that pass no violation.
pub fn probe(
    interface: &Interface,
    sides: &Sides,
    simulator: &Simulator,
    earlier: &[Earlier],
    options: &Options,
) -> Probed {
    let (chooser, manners) = (simulator.chooser, interface.manners());
    let effort = if options.criteria.is_empty() { PROBING_EFFORT } else { PROBING_EFFORT * THOROUGHNESS };
    let steps = effort / step_effort(&simulator.system);
    tracing::debug!(steps, "probing");
    let objectives =
        Objectives::list(interface, sides, &manners, simulator, options, steps as usize / STEPS_PER_MUTANT);
    let count = objectives.all.len();
    let mut prober = Prober {
        interface,
        manners: &manners,
        simulator,
        walker: Walker::new(simulator, &manners, options.seed),
        imitator: Imitator::new(interface, &manners, chooser),
        objectives: &objectives,
        open: FixedBitSet::with_capacity(count),
        gaps: vec![None; count],
        leads: vec![Lead::default(); count],
        probes: vec![],
        progressed: 0,
    };
    prober.open.extend((0..count).filter(|&at| options.is_to_cover(at)));
    let observable = observable_cells(interface);
    prober.close_harmless(&observable);
    prober.log("listed the objectives");
    let credits = prober.credit(earlier, steps / EARLIER_SHARE);
    prober.log("measured the earlier tests");
    prober.explore(steps);
    prober.log("walked");
    for witness in prober.ask(&observable, options) {
        prober.retrace(&witness);
    }
    prober.log("asked the engines");
    prober.explore(prober.walker.work() + steps / EARLIER_SHARE);
    prober.log("walked again");
    let probes = fewest(prober.probes, &credits);
    let outcomes = objectives.all.iter().zip(prober.gaps).enumerate();
    let objectives =
        outcomes.map(|(at, (it, gap))| Objective { gap, is_wanted: options.is_to_cover(at), ..it.clone() });
    Probed { objectives: objectives.collect(), credits, probes }
}

/// The fewest probes that cover what all of them cover beyond the `credits`.
fn fewest(probes: Vec<Probe>, credits: &[Vec<usize>]) -> Vec<Probe> {
    let done: FixedBitSet = credits.iter().flatten().copied().collect();
    let set = |probe: &Probe| probe.covers.iter().copied().filter(|&at| !done.contains(at)).collect_vec();
    let chosen = select::select(&probes.iter().map(set).collect_vec(), probes.len());
    probes.into_iter().enumerate().filter(|(at, _)| chosen.contains(at)).map(|(_, probe)| probe).collect()
}

impl Prober<'_> {
    fn log(&self, stage: &str) {
        tracing::debug!(work = self.walker.work(), open = self.open.count_ones(..), probes = self.probes.len(), stage);
    }

    fn close(&mut self, objective: usize, gap: Option<Gap>) {
        self.open.remove(objective);
        self.gaps[objective] = gap;
        self.leads[objective] = Lead::default();
    }

    /// Closes the mutants that only write what no tester can ever see.
    fn close_harmless(&mut self, observable: &FixedBitSet) {
        for at in self.open.ones().collect_vec() {
            if let Some(mutant) = self.objectives.mutant(at)
                && mutant.liberties.iter().all(|liberty| liberty.is_false())
                && mutant.infection(self.interface, self.manners, observable).is_empty()
            {
                self.close(at, Some(Gap::Unreachable(String::new())));
            }
        }
    }

    /// What each of the tests covers. Beyond so many `steps` of work, only what they claim is looked at.
    fn credit(&mut self, earlier: &[Earlier], steps: u64) -> Vec<Vec<usize>> {
        let by_name: FxHashMap<&String, usize> = self.objectives.all.iter().map(|it| &it.name).zip(0..).collect();
        let credit = |test: &Earlier| {
            let mut suspects = test.claims.iter().filter_map(|name| by_name.get(name).copied()).collect_vec();
            let is_relevant = test.run.steps.iter().any(|step| self.objectives.bear_on(step.transition));
            if is_relevant && self.walker.work() < steps && self.simulator.follow(test.run).is_some() {
                suspects.extend(self.follow(test.run).0.suspects);
            } else if suspects.is_empty() && !is_relevant {
                return vec![];
            }
            let met = self.measure(test.run, test.rest, &suspects).into_iter().map(|(at, _)| at).collect_vec();
            met.iter().for_each(|&at| self.close(at, None));
            met
        };
        earlier.iter().map(credit).collect()
    }

    /// Walks until its work is so many `steps`, or has long been in vain.
    fn explore(&mut self, steps: u64) {
        let began = self.walker.work();
        self.progressed = began;
        loop {
            let patience = self.progressed - began + PATIENCE_PER_ITEM * self.open.count_ones(..) as u64;
            let work = self.walker.work();
            if work >= steps.min(self.progressed + patience) || self.open.is_clear() {
                return;
            }
            if self.simulator.chooser.budget.check().is_err() || !self.walk() {
                return;
            }
        }
    }

    /// The objectives that a test meets, each with the number of steps that this takes. Of the mutants, only open
    /// `suspects` are tried.
    fn measure(&mut self, run: &Run, rest: u64, suspects: &[usize]) -> Vec<(usize, usize)> {
        let (objectives, mut state, mut met) = (self.objectives, run.initial.clone(), vec![]);
        for (step, length) in run.steps.iter().zip(1..) {
            let before = Valuation { cells: &state, params: &step.params };
            let ways = objectives.watch.on_step[step.transition].iter().filter(|(at, _)| objectives.is_stepwise(*at));
            met.extend(
                ways.filter(|(_, way)| self.simulator.holds(before, way.condition)).map(|&(at, _)| (at, length)),
            );
            self.interface.project.system.transitions[step.transition].apply(&mut state, &step.params);
        }
        let timed = objectives.timed(run);
        met.extend(timed.met.into_iter().filter(|&(_, length)| length <= run.steps.len() || rest >= timed.rest));
        self.walker.spend(3 * run.steps.len());
        let suspects =
            suspects.iter().unique().filter(|&&at| self.open[at]).filter_map(|&at| Some((at, objectives.mutant(at)?)));
        let suspects = suspects.collect_vec();
        if !suspects.is_empty() {
            let mut rehearsal = Rehearsal::new(self.interface, self.simulator.chooser, run, rest);
            for (at, mutant) in suspects {
                match rehearsal.tells_apart(mutant) {
                    Some(length) => met.push((at, length)),
                    None => self.leads[at].acquittals += 1,
                }
            }
            self.walker.spend(rehearsal.work);
        }
        met.into_iter().unique_by(|&(at, _)| at).collect()
    }

    /// Makes a probe of as much of the run as meets open objectives.
    fn keep(&mut self, run: &Run, suspects: &[usize]) {
        let project = self.interface.project;
        let mut run = Run { initial: run.initial.clone(), steps: waiting::joined(&project.system, &run.steps) }
            .unmonitored(&project.system);
        let mut rest = self.objectives.timed(&run).rest;
        let mut met = self.measure(&run, rest, suspects);
        let Some(length) = met.iter().filter(|(at, _)| self.open[*at]).map(|&(_, length)| length).max() else { return };
        met.retain(|&(_, needed)| needed <= length);
        if length <= run.steps.len() {
            let is_reaction = |step: &&_| self.is_reaction(step);
            let reactions = run.steps[length..].iter().take_while(is_reaction).count();
            run.steps.truncate(length + reactions);
            (run, rest) = (self.finished(&run), 0);
        }
        let covers = met.into_iter().map(|(at, _)| at).sorted_unstable().collect_vec();
        covers.iter().for_each(|&at| self.close(at, None));
        self.probes.push(Probe { run, rest, covers });
        self.progressed = self.walker.work();
    }

    fn is_reaction(&self, step: &Step) -> bool {
        self.manners[step.transition].kind == StepKind::Reaction
    }

    /// The run, and on until its tokens have ended.
    fn finished(&self, run: &Run) -> Run {
        let (project, simulator) = (self.interface.project, self.simulator);
        let mut cursor = Cursor::along(&simulator.system, run);
        if !is_complete(project, &cursor.state) {
            Finisher { project, simulator }.finish(&mut cursor, Tactic { repairs: 0, ..Tactic::GLANCE }, false);
        }
        Run { steps: waiting::joined(&project.system, &cursor.run.steps), ..cursor.run }.unmonitored(&project.system)
    }

    /// Asks the engines about the objectives that no walk has come near. Gives the runs that they find.
    fn ask(&mut self, observable: &FixedBitSet, options: &Options) -> Vec<Run> {
        let (project, chooser) = (self.interface.project, self.simulator.chooser);
        let mut budget = coverage::bounded(&chooser.budget);
        if options.criteria.is_empty() {
            budget = budget.within_effort(GLIMPSE);
        }
        let (mut asked, mut targets, until) =
            (vec![], vec![], chooser.solver.effort() + budget.effort_left().unwrap_or(GLIMPSE));
        for at in self.open.ones().collect_vec() {
            let Lead { infections, acquittals, .. } = self.leads[at];
            if infections + acquittals > 0 || chooser.solver.effort() > until || budget.check().is_err() {
                continue;
            }
            let ways = match self.objectives.mutant(at) {
                Some(mutant) => mutant.infection(self.interface, self.manners, observable),
                None => self.objectives.ways[at].clone(),
            };
            let Target::Any(mut ways) = Item::new(String::new(), ways).target(&project.system) else { continue };
            ways.retain(|way| chooser.possible(way.condition));
            if ways.is_empty() {
                self.close(at, Some(Gap::Unreachable(String::new())));
            } else {
                asked.push(at);
                targets.push(Target::Any(ways));
            }
        }
        let answers = coverage::decide(project, &project.system, targets, Purpose::Witness, &options.search, &budget);
        let mut runs = vec![];
        for (at, answer) in asked.into_iter().zip(answers) {
            match answer {
                Answer::Reached(run) => runs.extend(run),
                Answer::Unreachable => self.close(at, Gap::of(&answer)),
                Answer::Open(_) => {}
            }
        }
        runs
    }
}
