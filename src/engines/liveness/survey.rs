//! Deciding what is asked about endless runs, on whichever graph is small enough.
//!
//! The whole graph and that of stubborn sets give proofs and runs. Those of single groups and of symmetric states give
//! only proofs. Each is tried with more effort in turn, so a loop near the start is found however large the rest is.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Lasso, Liveness, Trap, View, response_conditions};
use crate::budget::{Budget, Obstacle, Stop};
use crate::engines::explore::concrete::StateGraph;
use crate::engines::prove::DEFAULT_TIME_LIMIT;
use crate::system::groups::Partition;
use crate::system::lower::{Project, System};

/// The whole graph first gets this part of the effort, since most models need no more.
const FIRST_SHARE: u64 = 64;
/// For responses, each round has this many times the effort of the last.
const GROWTH: u64 = 8;
/// The effort of finding, linking and ordering so many states of a graph.
const STATES_PER_EFFORT: u64 = 2;
/// That holds up to this product of tokens and cells: each token gives a successor, with all cells.
const NARROW_STATE: usize = 200;
/// However wide its states, a graph of this size is quick.
const LEAST_STATES: u64 = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Timelock,
    Starvation,
    /// By its position in `Model::responses`.
    Response(usize),
}

#[derive(Clone, Debug)]
pub enum Outcome {
    RuledOut,
    Traps(Vec<Trap>),
    Unanswered(Lasso),
    Open(Stop),
}

pub struct Survey<'p> {
    pub outcomes: BTreeMap<Concern, Outcome>,
    /// Where there is no timelock: a loop that is like one, but that a `may` step can end.
    pub standstill: Option<Trap>,
    /// The responses whose stimulus never holds.
    pub unstimulated: Vec<usize>,
    /// How the answers were found.
    pub methods: Vec<&'static str>,
    project: &'p Project,
    views: &'p [View],
    /// Look for every finding.
    all: bool,
    /// Those that a larger graph may tell more about.
    open: Vec<Concern>,
}

/// One of the smaller views, for some concerns.
struct Attempt {
    view: View,
    concerns: Vec<Concern>,
    /// For [`View::Group`], those that have yet to rule the concerns out.
    groups: Vec<usize>,
}

/// How an attempt has ended, if not with an answer to all its concerns.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Setback {
    /// A larger graph may do.
    Cut,
    /// This kind of graph cannot tell.
    Stuck,
}

impl<'p> Survey<'p> {
    /// Timelock and starvation get about `effort`, and responses all the budget.
    pub fn new(
        project: &'p Project,
        concerns: &[Concern],
        views: &'p [View],
        all: bool,
        effort: u64,
        budget: &Budget,
    ) -> Self {
        let outcomes = concerns.iter().map(|&it| (it, Outcome::Open(Stop::Obstacle(Obstacle::NoMethod)))).collect();
        let (standstill, unstimulated, methods, open) = (None, vec![], vec![], concerns.to_vec());
        let mut survey = Survey { outcomes, standstill, unstimulated, methods, project, views, all, open };
        let budget = if survey.awaits_response() { &budget.or_within(DEFAULT_TIME_LIMIT) } else { budget };
        if let Err(stop) = survey.run(effort.max(1), budget) {
            for concern in std::mem::take(&mut survey.open) {
                survey.leave_open(concern, stop.clone());
            }
        }
        survey
    }

    fn awaits_response(&self) -> bool {
        self.open.iter().any(|concern| concern.response().is_some())
    }

    /// Fails with why the open concerns stay so.
    fn run(&mut self, mut effort: u64, budget: &Budget) -> Result<(), Stop> {
        let has_whole = self.views.contains(&View::Whole);
        if has_whole {
            self.search_whole(effort / FIRST_SHARE, budget)?;
        }
        if self.open.is_empty() {
            return Ok(());
        }
        let partition = self.views.contains(&View::Group).then(|| Partition::new(&self.project.system)).flatten();
        let mut attempts = self.attempts(partition.as_ref());
        loop {
            // The whole graph is larger than a graph for proofs that is cut, and has no more loops near the start.
            let mut covered = vec![];
            for mut attempt in std::mem::take(&mut attempts) {
                attempt.concerns.retain(|concern| self.open.contains(concern));
                if !attempt.concerns.is_empty()
                    && self.try_once(&mut attempt, partition.as_ref(), effort, budget)? == Setback::Cut
                {
                    covered.extend(attempt.concerns.iter().filter(|_| attempt.view != View::Stubborn));
                    attempts.push(attempt);
                }
            }
            if has_whole && self.open.iter().any(|concern| !covered.contains(concern)) {
                self.search_whole(effort, budget)?;
            }
            if !self.awaits_response() || !has_whole && attempts.is_empty() {
                return Ok(());
            }
            effort = effort.saturating_mul(GROWTH);
        }
    }

    /// A response is about one copy or one group as a rule, so each has graphs of its own.
    fn attempts(&self, partition: Option<&Partition>) -> Vec<Attempt> {
        let (responses, traps): (Vec<Concern>, Vec<Concern>) = self.open.iter().partition(|it| it.response().is_some());
        let mut attempts = vec![];
        for concerns in [traps].into_iter().chain(responses.into_iter().map(|response| vec![response])) {
            for &view in self.views {
                let groups = match view {
                    View::Whole => None,
                    View::Group => partition.and_then(|partition| self.groups(partition, &concerns)),
                    View::Stubborn | View::Symmetric => Some(vec![]),
                };
                attempts.extend(groups.map(|groups| Attempt { view, concerns: concerns.clone(), groups }));
            }
        }
        attempts
    }

    /// Those that can rule the concerns out, if each does so alone.
    fn groups(&self, partition: &Partition, concerns: &[Concern]) -> Option<Vec<usize>> {
        match concerns {
            // On a fair run, other groups could keep time from passing.
            [Concern::Response(_)] if self.project.clock.is_some() => None,
            [Concern::Response(at)] => {
                let conditions = response_conditions(self.project, *at);
                Some(vec![partition.owner(conditions.iter().flat_map(|it| [it.sound, it.leaves[0]]))?])
            }
            _ => Some(partition.groups.clone()),
        }
    }

    /// The states of the whole system that `effort` pays for.
    fn states(&self, effort: u64) -> u64 {
        let cells = &self.project.system.cells;
        let tokens = cells.iter().filter(|cell| cell.role.holds_tokens()).count();
        (effort.saturating_mul(STATES_PER_EFFORT) / (tokens * cells.len() / NARROW_STATE).max(1) as u64)
            .max(LEAST_STATES)
    }

    /// If `effort` ends first, it has only the states near the start.
    fn graph(
        &self,
        system: &System,
        view: View,
        concerns: &[Concern],
        effort: u64,
        budget: &Budget,
    ) -> Result<Liveness<'p>, Stop> {
        let responses = concerns.iter().filter_map(|concern| concern.response()).collect_vec();
        let within = |states: u64| budget.slice(None, Some(states));
        Liveness::new(self.project, system, view, &responses, |targets, watched| match view {
            View::Whole => StateGraph::new(system, targets, self.views != [View::Whole], &within(self.states(effort))),
            View::Group => StateGraph::new(system, targets, true, &within(effort.max(LEAST_STATES))),
            View::Stubborn => StateGraph::stubborn(system, targets, watched, effort / 2, budget),
            View::Symmetric => StateGraph::symmetric(system, targets, &within(self.states(effort))),
        })
    }

    /// Fails if a larger graph cannot be had, or would be of no use.
    fn search_whole(&mut self, effort: u64, budget: &Budget) -> Result<(), Stop> {
        let concerns = self.open.clone();
        let graph = self.graph(&self.project.system, View::Whole, &concerns, effort, budget)?;
        concerns.into_iter().try_for_each(|concern| self.judge(&graph, concern))?;
        match graph.is_whole() {
            Err(Stop::States(limit)) if budget.max_states() != Some(limit) => Ok(()),
            ended => ended,
        }
    }

    /// Fails only if the whole survey is to end.
    fn try_once(
        &mut self,
        attempt: &mut Attempt,
        partition: Option<&Partition>,
        effort: u64,
        budget: &Budget,
    ) -> Result<Setback, Stop> {
        let ended = match partition.filter(|_| attempt.view == View::Group) {
            Some(partition) => self.search_groups(attempt, partition, effort, budget),
            None => self.search_reduced(attempt, effort, budget),
        };
        budget.check()?;
        Ok(match ended {
            Err(Stop::Satisfied) => return Err(Stop::Satisfied),
            Err(Stop::Effort) if attempt.view == View::Stubborn && budget.effort_left().is_none() => Setback::Cut,
            Err(Stop::States(limit)) if budget.max_states() != Some(limit) => {
                attempt.concerns.iter().for_each(|&concern| self.leave_open(concern, Stop::States(limit)));
                Setback::Cut
            }
            _ => Setback::Stuck,
        })
    }

    fn search_reduced(
        &mut self,
        Attempt { view, concerns, .. }: &mut Attempt,
        effort: u64,
        budget: &Budget,
    ) -> Result<(), Stop> {
        let graph = self.graph(&self.project.system, *view, concerns, effort, budget)?;
        if *view == View::Stubborn {
            concerns.iter().try_for_each(|&concern| self.judge(&graph, concern))?;
            return graph.is_whole();
        }
        graph.clear(concerns)?;
        concerns.iter().for_each(|&concern| self.rule_out(&graph, concern));
        Ok(())
    }

    fn search_groups(
        &mut self,
        Attempt { concerns, groups, .. }: &mut Attempt,
        partition: &Partition,
        effort: u64,
        budget: &Budget,
    ) -> Result<(), Stop> {
        let share = effort / groups.len() as u64;
        while let Some(&group) = groups.last().filter(|_| !concerns.is_empty()) {
            let graph =
                self.graph(&partition.alone(&self.project.system, group), View::Group, concerns, share, budget)?;
            graph.clear(concerns)?;
            groups.pop();
            if groups.is_empty() {
                concerns.iter().for_each(|&concern| self.rule_out(&graph, concern));
            }
        }
        Ok(())
    }

    /// Looks for a concern in a graph whose paths are runs. Fails once a finding is enough.
    fn judge(&mut self, graph: &Liveness, concern: Concern) -> Result<(), Stop> {
        let most = if self.all { usize::MAX } else { 1 };
        let traps = |traps: Vec<Trap>| (!traps.is_empty()).then_some(Outcome::Traps(traps));
        let found = match concern {
            Concern::Timelock => traps(graph.timelocks(most)),
            Concern::Starvation => traps(graph.starvations(most)),
            Concern::Response(_) if !graph.unsound.is_clear() => {
                self.close(concern, Outcome::Open(Stop::Obstacle(Obstacle::FaultyResponse)));
                return Ok(());
            }
            Concern::Response(at) => graph.refute(at).map(Outcome::Unanswered),
        };
        match (found, graph.is_whole()) {
            // More of them may lie further on.
            (Some(traps @ Outcome::Traps(_)), Err(_)) if self.all => _ = self.outcomes.insert(concern, traps),
            (Some(finding), _) => {
                self.note_view(graph);
                self.close(concern, finding);
                return if self.all { Ok(()) } else { Err(Stop::Satisfied) };
            }
            (None, Ok(())) if matches!(concern, Concern::Response(at) if graph.may_hide_refutation(at)) => {}
            (None, Ok(())) => self.rule_out(graph, concern),
            (None, Err(stop)) if graph.view == View::Whole => self.leave_open(concern, stop),
            (None, Err(_)) => {}
        }
        Ok(())
    }

    fn rule_out(&mut self, graph: &Liveness, concern: Concern) {
        match concern {
            Concern::Timelock if matches!(graph.view, View::Whole | View::Stubborn) => {
                self.standstill = graph.standstill();
            }
            Concern::Response(at) if !graph.is_stimulated(at) => self.unstimulated.push(at),
            _ => {}
        }
        self.note_view(graph);
        self.close(concern, Outcome::RuledOut);
    }

    fn close(&mut self, concern: Concern, outcome: Outcome) {
        self.open.retain(|&open| open != concern);
        self.outcomes.insert(concern, outcome);
    }

    /// Gives the reason, unless something was found.
    fn leave_open(&mut self, concern: Concern, stop: Stop) {
        if let Some(Outcome::Open(reason)) = self.outcomes.get_mut(&concern) {
            *reason = stop;
        }
    }

    fn note_view(&mut self, graph: &Liveness) {
        let method = match graph.view {
            View::Whole => "search for fair loops",
            View::Group => "search for fair loops in each independent group",
            View::Stubborn => "search for fair loops with stubborn sets",
            View::Symmetric => "search for fair loops with symmetry",
        };
        if !self.methods.contains(&method) {
            self.methods.push(method);
        }
    }
}

impl Concern {
    fn response(self) -> Option<usize> {
        if let Concern::Response(at) = self { Some(at) } else { None }
    }
}

impl Liveness<'_> {
    /// Keeps the concerns that a graph for proofs has no sign of. Fails unless it is whole.
    fn clear(&self, concerns: &mut Vec<Concern>) -> Result<(), Stop> {
        concerns.retain(|concern| match *concern {
            Concern::Timelock => !self.may_freeze(),
            Concern::Starvation => !self.may_starve(),
            Concern::Response(at) => self.unsound.is_clear() && !self.may_refute(at),
        });
        self.is_whole()
    }
}
