//! What probes are for: the items of the criteria that aim at faults, and the mutants.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::engines::directed::{Manner, Simulator, StepKind};
use crate::front::model::{Names, Table};
use crate::system::footprint::cells_of;
use crate::system::formula::{Op, Term, solve};
use crate::system::lower::{Run, TransitionId, Way};
use crate::testing::coverage::{self, Criterion, Deadlines, Gap, Item, TimedRun, Watch};
use crate::testing::ioco::{Interface, Sides};
use crate::testing::mutation::{self, Mutant};
use crate::testing::suite::tuning::{MAX_MUTANTS, PROBED_PROTOCOLS};
use crate::testing::suite::{Mutants, Options, Suite};

#[derive(Clone)]
pub struct Objective {
    pub name: String,
    pub criterion: Criterion,
    /// It belongs to this shard.
    pub is_wanted: bool,
    /// What is known of it if no test covers it.
    pub gap: Option<Gap>,
}

/// First those that one step meets, then the deadlines, and last the mutants.
pub struct Objectives<'a> {
    pub all: Vec<Objective>,
    /// Of all but the mutants.
    pub ways: Vec<Vec<Way>>,
    pub watch: Watch,
    /// The mutants that may act otherwise where a run takes each transition,
    pub touched_by: Table<TransitionId, Vec<usize>>,
    /// and those that may take a step of their own anywhere.
    pub restless: Vec<usize>,
    deadlines: Deadlines<'a>,
    timed: Range<usize>,
    mutants: Vec<Mutant>,
}

impl<'a> Objectives<'a> {
    /// Making the mutants may lower so many `transitions` anew.
    pub fn list(
        interface: &'a Interface<'a>,
        sides: &Sides,
        manners: &Table<TransitionId, Manner>,
        simulator: &Simulator,
        options: &Options,
        transitions: usize,
    ) -> Self {
        let (project, criteria) = (interface.project, options.probed_criteria());
        let applications = coverage::applications(project);
        let protocols = applications.entries().filter(|(id, _)| !project.model.protocols[*id].generated).collect_vec();
        let stride = if options.criteria.is_empty() { protocols.len().div_ceil(PROBED_PROTOCOLS).max(1) } else { 1 };
        let protocols = protocols.into_iter().step_by(stride).map(|(id, steps)| (id, steps.clone())).collect_vec();

        let mut items = vec![];
        for (&criterion, (id, steps)) in criteria.iter().cartesian_product(&protocols) {
            let own = coverage::of_protocol(interface, criterion, *id, steps).into_iter();
            items.extend(own.filter_map(|item| Some((criterion, controllable(item, interface, manners)?))));
        }
        let deadlines =
            Deadlines::new(interface, &protocols.iter().flat_map(|(_, steps)| steps).copied().collect_vec());
        let stepwise = items.len();
        if criteria.contains(&Criterion::Deadlines) {
            items.extend(deadlines.items().into_iter().map(|item| (Criterion::Deadlines, item)));
        }
        let mut mutants = vec![];
        if criteria.contains(&Criterion::Mutants) {
            let most = if options.criteria.is_empty() { transitions.min(MAX_MUTANTS) } else { usize::MAX };
            mutants = mutation::list(interface, sides, &protocols, most, &simulator.chooser.budget);
        }

        let named = items.iter().map(|(criterion, item)| (*criterion, &item.name));
        let named = named.chain(mutants.iter().map(|mutant| (Criterion::Mutants, &mutant.name)));
        let objective =
            |(criterion, name): (_, &String)| Objective { name: name.clone(), criterion, is_wanted: true, gap: None };
        let mut all = named.map(objective).collect_vec();
        Names::default().tell_apart(all.iter_mut().map(|it| &mut it.name), " #");
        let ways = items.into_iter().map(|(_, item)| item.ways).collect_vec();
        let mut objectives = Objectives {
            all,
            watch: Watch::new(simulator, &ways),
            touched_by: manners.iter().map(|_| vec![]).collect(),
            restless: vec![],
            deadlines,
            timed: stepwise..ways.len(),
            ways,
            mutants,
        };
        objectives.place_mutants(interface, manners);
        objectives
    }

    fn place_mutants(&mut self, interface: &Interface, manners: &Table<TransitionId, Manner>) {
        for (mutant, at) in self.mutants.iter().zip(self.timed.end..) {
            let mut steps = mutant.alterations.iter().map(|it| it.id).collect_vec();
            for (altered, _) in mutant.alterations.iter().zip(&mutant.liberties).filter(|(_, it)| !it.is_false()) {
                steps.extend(altered.appearance.inputs().flat_map(|input| interface.takers(&input.route)));
                if manners[altered.id].kind != StepKind::Stimulus && self.restless.last() != Some(&at) {
                    self.restless.push(at);
                }
            }
            steps.into_iter().unique().for_each(|id| self.touched_by[id].push(at));
        }
    }

    pub fn mutant(&self, objective: usize) -> Option<&Mutant> {
        self.mutants.get(objective.checked_sub(self.timed.end)?)
    }

    pub fn is_stepwise(&self, objective: usize) -> bool {
        objective < self.timed.start
    }

    /// As [`Deadlines::is_outlasting`].
    pub fn is_outlasting(&self, objective: usize) -> bool {
        self.timed.contains(&objective) && self.deadlines.is_outlasting(objective - self.timed.start)
    }

    pub fn bear_on(&self, step: TransitionId) -> bool {
        !self.watch.on_step[step].is_empty() || !self.touched_by[step].is_empty()
    }

    /// With positions among all objectives.
    pub fn timed(&self, run: &Run) -> TimedRun {
        let TimedRun { met, rest } = self.deadlines.met(run);
        let met = met.into_iter().map(|(item, length)| (self.timed.start + item, length));
        TimedRun { met: met.filter(|(at, _)| self.timed.contains(at)).collect(), rest }
    }
}

impl Suite {
    /// Lists each of the objectives as its tests cover it. Only those that the user asked for can be left undecided.
    pub(in crate::testing::suite) fn record(&mut self, objectives: Vec<Objective>, options: &Options) {
        let (criteria, is_implied) = (options.probed_criteria(), options.criteria.is_empty());
        if is_implied {
            self.criteria.extend(criteria.iter().map(|criterion| criterion.name().into()));
        }
        let covered: FxHashSet<&String> = self.tests.iter().flat_map(|test| &test.covers).collect();
        let mut mutants = Mutants::default();
        for Objective { name, criterion, is_wanted, gap } in objectives {
            let is_mutant = criterion == Criterion::Mutants;
            let reason = if is_mutant { "no test was found that tells it apart" } else { "no walk met it" };
            let gap = (!covered.contains(&name)).then(|| gap.unwrap_or(Gap::Undecided(reason.into())));
            match &gap {
                _ if !is_wanted && gap.is_some() => continue,
                _ if !is_wanted => {}
                None if is_mutant => mutants.told_apart.push(name.clone()),
                Some(Gap::Unreachable(_)) if is_mutant => mutants.equivalent.push(name.clone()),
                Some(Gap::Undecided(_)) if is_mutant => mutants.undecided.push(name.clone()),
                Some(Gap::Undecided(_)) if is_implied => self.left_out.push(name.clone()),
                _ => {}
            }
            if gap.is_none() || !is_implied {
                self.coverage.record(name, gap);
            }
        }
        self.mutants = criteria.contains(&Criterion::Mutants).then_some(mutants);
    }
}

/// The item with the ways whose values are the tester's to choose, if it has any. A correct system need not meet one
/// that asks something of its own choice, or of an echo of that.
fn controllable(mut item: Item, interface: &Interface, manners: &Table<TransitionId, Manner>) -> Option<Item> {
    let is_controllable = |way: &Way| {
        let Some(id) = way.step.filter(|&id| manners[id].kind != StepKind::Barred) else { return false };
        let transition = &interface.project.system.transitions[id];
        let equations =
            transition.guard.conjuncts().into_iter().filter(|part| matches!(part.op(), Op::Is(_) | Op::Equal));
        let echoes = equations.filter(|&part| !cells_of([part]).is_empty()).collect_vec();
        let is_free = |at: usize, param: Term| {
            let is_echo = echoes.iter().any(|echo| solve(*echo, param).is_some());
            !is_echo && !manners[id].chosen.contains(&at)
        };
        transition
            .params
            .iter()
            .enumerate()
            .all(|(at, param)| !way.condition.mentions(param.var) || is_free(at, param.var))
    };
    item.ways.retain(is_controllable);
    Some(item).filter(|item| !item.ways.is_empty())
}
