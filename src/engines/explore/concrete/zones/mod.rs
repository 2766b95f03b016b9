//! The search of zones: time at a cost that does not depend on the size of the durations.
//!
//! A state is a packed state, in which a timer is only stopped, ticking or run out, and a zone for the time that the
//! ticking ones have left. Each state of the system lies in one that the search stores, so what it does not meet is
//! unreachable, whatever the kind of finding. It may meet more: it lets a timer tick for an instant with no time left,
//! and picks any duration between the multiples of a unit. So what it meets counts only once a run is found for it.

mod countdowns;
mod dbm;
mod timing;
mod untimed;

use std::collections::VecDeque;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

pub use timing::TimedRun;

use super::stepper::{Progress, Stepper};
use crate::budget::{Budget, Obstacle, Stop};
use crate::engines::explore::Question;
use crate::front::syntax::limits;
use crate::system::formula::Valuation;
use crate::system::lower::System;
use dbm::{TimerSource, Zone};
use untimed::{MOVED, PICKED, STARTED, TICKING, Untimed};

/// The entries of zones that are made or compared for a unit of effort.
const ENTRIES_PER_EFFORT: usize = 400;

/// A breadth-first search that can be paused.
pub struct ZoneSearch {
    untimed: Untimed,
    stepper: Stepper,
    /// The packed states, with what is known of each.
    packed: IndexSet<Box<[u64]>, FxBuildHasher>,
    locations: Vec<Discrete>,
    nodes: Vec<ZoneNode>,
    waiting: VecDeque<usize>,
    entries: usize,
    steps: u64,
}

/// A packed state. Its steps are the same in every zone.
struct Discrete {
    /// Positions in `Untimed::timers`, in the order of its zones.
    ticking: Vec<usize>,
    time_may_pass: bool,
    edges: Vec<ZoneEdge>,
    /// The targets that it meets, each with the rule that shows it.
    meets: Vec<(usize, usize)>,
    /// Those whose zones no other includes.
    nodes: Vec<usize>,
}

struct ZoneEdge {
    event: Happening,
    /// A position in the zone, and the most time that the timer there may have left.
    bound: Option<(usize, i64)>,
    next: Box<[u64]>,
    /// The number of `next`, once it has one.
    location: Option<usize>,
    timers: Vec<TimerSource>,
}

#[derive(Clone, Copy)]
enum Happening {
    Rule(usize),
    /// The first state begins, or a timer runs out.
    Time,
}

struct ZoneNode {
    location: usize,
    /// None once a larger zone of the location is known.
    zone: Option<Zone>,
    /// The node that it was found from, and the position of that one's edge.
    parent: Option<(usize, usize)>,
}

impl ZoneSearch {
    /// None unless all timers are read only as stopped, ticking or run out, and the other data is cheap to enumerate.
    pub fn new(system: &System, question: &Question) -> Option<ZoneSearch> {
        let untimed = Untimed::new(system, question)?;
        let stepper = Stepper::new(&untimed.system, &untimed.question)?;
        Some(ZoneSearch::starting(untimed, stepper))
    }

    fn starting(untimed: Untimed, stepper: Stepper) -> ZoneSearch {
        let (packed, locations, nodes, waiting) = Default::default();
        ZoneSearch { untimed, stepper, packed, locations, nodes, waiting, entries: 0, steps: 0 }
    }

    /// The same search from the start, after [`Progress::Outgrown`].
    pub fn widened(self) -> Option<ZoneSearch> {
        Some(ZoneSearch::starting(self.untimed, self.stepper.widened()?))
    }

    pub fn states(&self) -> u64 {
        self.nodes.len() as u64
    }

    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The effort since the last call.
    pub fn take_effort(&mut self) -> u64 {
        let compared = self.entries / ENTRIES_PER_EFFORT;
        self.entries %= ENTRIES_PER_EFFORT;
        std::mem::take(&mut self.stepper.effort) + compared as u64 + 1
    }

    /// Expands one state. The targets that it meets are no longer `open`, and are added to `found` with a plan for a run.
    pub fn advance(
        &mut self,
        open: &mut [bool],
        found: &mut Vec<(usize, Option<TimedRun>)>,
        budget: &Budget,
    ) -> Result<Progress, Stop> {
        budget.check().and(budget.admit_states(self.states()))?;
        if self.nodes.is_empty() {
            for (_, state) in self.stepper.initial.clone() {
                let start = self.edge(Happening::Time, None, state.into(), &[])?;
                let Some(location) = self.location(&start.next)? else { return Ok(Progress::Outgrown) };
                self.enter(location, Zone::point().followed_by(&start.timers), None);
            }
        }
        let Some(node) = self.waiting.pop_front() else { return Ok(Progress::Complete) };
        let (from, Some(zone)) = (self.nodes[node].location, self.nodes[node].zone.clone()) else {
            return Ok(Progress::GoesOn);
        };
        for &(target, rule) in
            self.locations[from].meets.iter().filter(|(target, _)| std::mem::take(&mut open[*target]))
        {
            found.push((target, self.timed_run(node, rule)));
        }
        for at in 0..self.locations[from].edges.len() {
            let edge = &self.locations[from].edges[at];
            let next = match edge.bound {
                None => Some(zone.followed_by(&edge.timers)),
                Some((timer, most)) => zone.with_at_most(timer, most).map(|zone| zone.followed_by(&edge.timers)),
            };
            let Some(next) = next else { continue };
            if edge.location.is_none() {
                let state = edge.next.clone();
                self.locations[from].edges[at].location = self.location(&state)?;
            }
            let Some(location) = self.locations[from].edges[at].location else { return Ok(Progress::Outgrown) };
            self.enter(location, next, Some((node, at)));
        }
        Ok(if found.is_empty() { Progress::GoesOn } else { Progress::Met })
    }

    fn enter(&mut self, location: usize, mut zone: Zone, parent: Option<(usize, usize)>) {
        let Discrete { time_may_pass, nodes: known, .. } = &mut self.locations[location];
        if *time_may_pass {
            zone.delay();
        }
        self.steps += 1;
        self.entries += 4 * zone.entries() + 8 * known.len();
        if known.iter().rev().any(|&node| self.nodes[node].zone.as_ref().is_some_and(|other| other.includes(&zone))) {
            return;
        }
        known.retain(|&node| self.nodes[node].zone.take_if(|other| zone.includes(other)).is_none());
        known.push(self.nodes.len());
        self.waiting.push_back(self.nodes.len());
        self.nodes.push(ZoneNode { location, zone: Some(zone), parent });
    }

    /// The number of a packed state; none if one of its steps needs more room.
    fn location(&mut self, state: &[u64]) -> Result<Option<usize>, Stop> {
        if let Some(known) = self.packed.get_index_of(state) {
            return Ok(Some(known));
        }
        self.stepper.expand(state);
        if !self.stepper.outgrown().is_empty() {
            return Ok(None);
        }
        let fields = self.untimed.timers.iter().map(|&cell| self.stepper.layout.fields[cell]).collect_vec();
        let ticking = fields.iter().positions(|field| field.read(state) == TICKING).collect_vec();
        let (mut edges, mut time_may_pass) = (vec![], false);
        for (rule, next) in self.stepper.successors() {
            let step = self.stepper.machine.rules[rule].steps[0].transition;
            if self.untimed.system.transitions[step].timing.is_waiting() {
                time_may_pass = true;
            } else if next != state {
                let bound = self.untimed.windows.get(&step).map(|&(timer, most)| {
                    let position = ticking.iter().position(|&other| self.untimed.timers[other] == timer);
                    let cells = self.stepper.layout.unpack(&self.stepper.machine.initial[0], state);
                    let most = Valuation::at(&cells).value(most).as_int().expect("a window has a width");
                    (position.expect("it is ticking"), most.min(limits::DURATION) as i64)
                });
                edges.push(self.edge(Happening::Rule(rule), bound, next.into(), &ticking)?);
            }
        }
        for (position, &timer) in ticking.iter().enumerate() {
            let mut next: Box<[u64]> = state.into();
            fields[timer].write(&mut next, 0);
            edges.push(self.edge(Happening::Time, Some((position, 0)), next, &ticking)?);
        }
        self.locations.push(Discrete {
            ticking,
            time_may_pass,
            edges,
            meets: self.stepper.met().collect(),
            nodes: vec![],
        });
        Ok(Some(self.packed.insert_full(state.into()).0))
    }

    /// Takes the durations with which the event has started timers out of `next`.
    fn edge(
        &self,
        event: Happening,
        bound: Option<(usize, i64)>,
        mut next: Box<[u64]>,
        ticking: &[usize],
    ) -> Result<ZoneEdge, Stop> {
        let mut timers = vec![];
        for (timer, &cell) in self.untimed.timers.iter().enumerate() {
            let field = self.stepper.layout.fields[cell];
            let (least, most) = match (field.read(&next), event) {
                (mark @ (..=MOVED | TICKING), _) => {
                    let source = if mark == TICKING { timer } else { (MOVED - mark) as usize };
                    timers.push(TimerSource::Kept(ticking.binary_search(&source).expect("it was ticking before")));
                    field.write(&mut next, TICKING);
                    continue;
                }
                (..TICKING, _) => continue,
                (PICKED, Happening::Rule(rule)) => {
                    let pick = self.untimed.picks[&(self.stepper.machine.rules[rule].steps[0].transition, cell)];
                    (pick.unit * pick.values.0, pick.unit * pick.values.1)
                }
                (started, _) => (started - STARTED, started - STARTED),
            };
            if most > limits::DURATION {
                return Err(Stop::Obstacle(Obstacle::WideInteger));
            }
            field.write(&mut next, TICKING);
            timers.push(TimerSource::Started(least as i64, most as i64));
        }
        Ok(ZoneEdge { event, bound, next, location: None, timers })
    }
}
