//! Guides: test purposes that name what to pass in order, and what to avoid.
//!
//! A monitor counts the waypoints passed, and what is to be avoided is taken out of the system.

use std::borrow::Cow;

use itertools::Itertools;

use super::finish::Finisher;
use super::tuning::{GUIDE_WANDERING, WAYS_PER_WAYPOINT};
use super::{Options, safety};
use crate::engines::directed::{Chooser, Simulator, Tactic, Walker, is_better_walked, step_effort};
use crate::engines::explore::{self, Answer, Purpose};
use crate::front::model::{Guide, NodeKind, Waypoint};
use crate::system::control::{Passage, Via};
use crate::system::cursor::Cursor;
use crate::system::formula::{Term, Valuation};
use crate::system::lower::{Project, Run, Scope, System, Target, TransitionId, Way};
use crate::system::origin::move_of;
use crate::testing::coverage::{self, Gap, Hit, Watch};
use crate::testing::ioco::Interface;

pub struct Guided<'p> {
    project: &'p Project,
    guide: &'p Guide,
    simulator: Simulator<'p>,
    /// For each number of waypoints from 1, the states in which that many are passed.
    passed: Vec<Term>,
}

impl<'p> Guided<'p> {
    /// `hazards` are avoided too.
    pub fn new(project: &'p Project, guide: &'p Guide, hazards: &[Way], chooser: &'p Chooser) -> Self {
        let avoided = guide.avoided.iter().flat_map(|(waypoint, _)| {
            let at_start = position(project, waypoint, &project.control.start, 0)
                .map(|_| Way { condition: Term::bool(true), step: None });
            ways(project, waypoint).into_iter().chain(at_start)
        });
        let (system, passed) = watched(project, guide);
        let system = safety::avoiding(&system, avoided.chain(hazards.iter().copied()));
        Guided { project, guide, simulator: Simulator::new(Cow::Owned(system), chooser), passed }
    }

    pub fn is_followed_by(&self, run: &Run) -> bool {
        self.simulator.follow(run).is_some_and(|cursor| self.progress(&cursor) == self.passed.len())
    }

    /// Where `run` meets the waypoints, if it follows the guide.
    pub fn hits(&self, run: &Run) -> Vec<Hit> {
        let Some(mut cursor) = self.simulator.follow(run).filter(|_| self.is_followed_by(run)) else { return vec![] };
        let ways = self.guide.waypoints.iter().flat_map(|(waypoint, _)| ways(self.project, waypoint)).collect();
        Watch::new(&self.simulator, [&ways]).hits(&self.simulator, &mut cursor, 0)
    }

    fn progress(&self, cursor: &Cursor) -> usize {
        self.passed.iter().take_while(|&&passed| self.simulator.holds(Valuation::at(&cursor.state), passed)).count()
    }

    /// A run that follows the guide and goes on to the end points; else how far runs get, and why no further.
    pub fn follow(&self, interface: &Interface, options: &Options) -> Result<Run, Gap> {
        let wander = || Some(Cursor::along(&self.simulator.system, &self.wander(interface, options.seed)?));
        let found = match is_better_walked(&self.project.system) {
            true => wander().or_else(|| self.search()),
            false => self.search(),
        };
        tracing::debug!(self.guide.name, is_found = found.is_some(), "followed a guide");
        let mut cursor = match found {
            Some(cursor) => cursor,
            None => Cursor::along(&self.simulator.system, &self.decide(&options.search)?),
        };
        Finisher { project: self.project, simulator: &self.simulator }.finish(
            &mut cursor,
            Tactic { repairs: 0, ..Tactic::STEADY },
            true,
        );
        Ok(cursor.run)
    }

    fn search(&self) -> Option<Cursor<'_>> {
        let mut cursor = self.simulator.start().ok()?;
        for (at, (waypoint, _)) in self.guide.waypoints.iter().enumerate() {
            let ahead = self.simulator.net.ahead(self.simulator.marked(&cursor.state), |_| true);
            let order = ahead.zip(0..).collect::<rustc_hash::FxHashMap<_, usize>>();
            let nearness = |way: &Way| way.step.map_or(Some(&0), |id| order.get(&self.simulator.net.from[id]));
            let nearest = ways(self.project, waypoint).into_iter().filter(|way| nearness(way).is_some());
            let mut attempts = [Tactic::STEADY, Tactic::BROAD]
                .into_iter()
                .cartesian_product(nearest.sorted_by_key(nearness).take(WAYS_PER_WAYPOINT));
            if self.progress(&cursor) <= at
                && !attempts.any(|(tactic, way)| self.simulator.pursue(&mut cursor, way, tactic))
            {
                return None;
            }
        }
        (self.progress(&cursor) == self.passed.len()).then_some(cursor)
    }

    fn wander(&self, interface: &Interface, seed: u64) -> Option<Run> {
        let manners = interface.manners();
        let mut walker = Walker::new(&self.simulator, &manners, seed);
        walker.takes_risks = true;
        let hints = self.guide.waypoints.iter().flat_map(|(waypoint, _)| ways(self.project, waypoint)).collect_vec();
        let goal = Way { condition: *self.passed.last()?, step: None };
        let steps = GUIDE_WANDERING / step_effort(&self.simulator.system);
        Some(walker.wander(&[goal], &hints, steps)?.run)
    }

    fn decide(&self, options: &explore::Options) -> Result<Run, Gap> {
        let (project, budget) = (self.project, &self.simulator.chooser.budget);
        let targets = [Term::bool(true)].into_iter().chain(self.passed.iter().copied()).map(Target::state);
        let mut answers = coverage::decide(
            project,
            &self.simulator.system,
            targets,
            Purpose::Witness,
            options,
            &coverage::bounded(budget),
        );
        let reached = answers.iter().skip(1).take_while(|answer| matches!(answer, Answer::Reached(_))).count();
        let starts = answers[0] != Answer::Unreachable;
        let stop = match answers.pop() {
            Some(Answer::Reached(Some(run))) => return Ok(run),
            Some(Answer::Open(stop)) => Some(stop),
            _ => None,
        };
        let Some((_, span)) = self.guide.waypoints.get(reached).filter(|_| starts) else {
            return Err(Gap::Undecided("every initial state is one to avoid, or a violation".into()));
        };
        let sources = &project.model.sources;
        let next = format!("`{}` ({})", sources.text(*span).split_whitespace().join(" "), sources.location(*span));
        let got = format!("runs pass {reached} of its {} waypoints", self.passed.len());
        if let Some(stop) = stop {
            return Err(Gap::Undecided(format!("{got}; none was found to {next}: {stop}")));
        }
        let reaches = |system: &System, passed: Term| {
            coverage::decide(
                project,
                system,
                [Target::state(passed)],
                Purpose::Witness,
                options,
                &coverage::bounded(budget),
            ) != [Answer::Unreachable]
        };
        let unguarded = Guided::new(project, self.guide, &[], self.simulator.chooser);
        if reaches(&unguarded.simulator.system, self.passed[self.passed.len() - 1]) {
            return Err(Gap::Undecided(format!("{got}; none gets to {next} without a violation")));
        }
        let why = match reaches(&watched(project, self.guide).0, self.passed[reached]) {
            true if !self.guide.avoided.is_empty() => "can only be reached through what the guide avoids",
            _ if reached == 0 => "can never be reached",
            _ => "can never follow them",
        };
        Err(Gap::Unreachable(format!("{got}; {next} {why}")))
    }
}

/// The project's system with the guide's monitor, and the states in which each waypoint is passed.
fn watched(project: &Project, guide: &Guide) -> (System, Vec<Term>) {
    let waypoints = guide.waypoints.iter().map(|(waypoint, _)| waypoint).collect_vec();
    let mut system = project.system.clone();
    let mut at = 0;
    let mut in_start =
        |waypoint: &&&Waypoint| position(project, waypoint, &project.control.start, at).map(|it| at = it + 1).is_some();
    let (cell, count) = system.add_monitor(..=waypoints.len(), waypoints.iter().take_while(&mut in_start).count());
    let state = |waypoint: &Waypoint| match waypoint {
        Waypoint::State(condition) => project.condition(condition, Scope::Global),
        _ => Term::bool(false),
    };
    let states = waypoints.iter().map(|waypoint| state(waypoint)).collect_vec();
    // The count once the conditions that hold in the present state are added to it.
    let settled = states
        .iter()
        .enumerate()
        .fold(count, |so_far, (at, &holds)| (so_far.equals(Term::int(at)) & holds).ite(Term::int(at + 1), so_far));
    for id in project.system.transitions.ids() {
        let passage = &move_of(project, id).passage;
        let applied = passage.via.iter().rposition(|via| matches!(via, Via::Leave(..))).map_or(0, |at| at + 1);
        let after = |first: usize| {
            let (mut conditions, mut at) = (vec![], 0);
            for (waypoint, &holds) in waypoints.iter().zip(&states).skip(first) {
                match position(project, waypoint, passage, at) {
                    Some(found) => {
                        conditions.push(step_condition(project, waypoint, id));
                        at = found + 1;
                    }
                    // The state after the step comes before the nodes that its tokens run on to.
                    None if !holds.is_false() => {
                        conditions.push(project.system.before(&project.system.transitions[id]).apply(holds));
                        at = at.max(applied);
                    }
                    None => break,
                }
            }
            let counts = conditions.iter().enumerate().rev();
            counts.fold(Term::int(first + conditions.len()), |later, (n, holds)| holds.ite(later, Term::int(first + n)))
        };
        let moved = (0..waypoints.len()).map(|first| (Term::int(first), after(first))).filter(|(old, new)| old != new);
        let next = moved.fold(settled, |other, (old, new)| settled.equals(old).ite(new, other));
        if next != count {
            system.transitions[id].writes.push((cell, next));
        }
    }
    (system, (1..=waypoints.len()).map(|least| Term::int(least).at_most(settled)).collect())
}

/// Where in a step's `via`, from `first` on, the waypoint is passed if its condition holds.
fn position(project: &Project, waypoint: &Waypoint, passage: &Passage, first: usize) -> Option<usize> {
    let Project { model, control, .. } = project;
    let passes = |(at, via): &(usize, &Via)| match (waypoint, **via) {
        (
            Waypoint::Node(map, wanted),
            Via::Pass(instance, node) | Via::Arrive(instance, node) | Via::Leave(instance, node),
        ) => {
            // A token that waits at a start point has not started.
            let is_start = matches!(control.node(model, instance, node).kind, NodeKind::Start { .. });
            let counts =
                matches!((via, is_start), (Via::Pass(..), _) | (Via::Leave(..), true) | (Via::Arrive(..), false));
            counts && control.instances[instance].map == *map && node == *wanted
        }
        (Waypoint::Protocol(protocol, _), Via::Leave(instance, node)) => {
            match &control.node(model, instance, node).kind {
                NodeKind::Do { call, .. } => call.protocol == *protocol,
                NodeKind::Wait(wait) => {
                    wait.call.as_ref().is_some_and(|call| call.protocol == *protocol)
                        && passage.via.get(at + 1) != Some(&Via::Timeout(instance, node))
                }
                _ => false,
            }
        }
        _ => false,
    };
    passage.via.iter().enumerate().skip(first).find(passes).map(|(at, _)| at)
}

fn step_condition(project: &Project, waypoint: &Waypoint, id: TransitionId) -> Term {
    match waypoint {
        Waypoint::Protocol(_, Some(condition)) => project.condition(condition, Scope::Step(id, 0)),
        _ => Term::bool(true),
    }
}

fn ways(project: &Project, waypoint: &Waypoint) -> Vec<Way> {
    if let Waypoint::State(condition) = waypoint {
        return vec![Way { condition: project.condition(condition, Scope::Global), step: None }];
    }
    let steps = project
        .system
        .transitions
        .ids()
        .filter(|&id| position(project, waypoint, &move_of(project, id).passage, 0).is_some());
    steps.map(|id| Way { condition: step_condition(project, waypoint, id), step: Some(id) }).collect()
}
