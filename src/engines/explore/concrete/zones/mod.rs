//! The search of zones: time at a cost that does not depend on the size of the durations.
//!
//! A state is a packed state, in which a timer is only stopped, ticking or run out, and a zone for the time that the
//! ticking ones have left. Each state of the system lies in one that the search stores, so what it does not meet is
//! unreachable, whatever the kind of finding. It may meet more: it lets a timer tick for an instant with no time left,
//! and picks any duration between the multiples of a unit. So what it meets counts only once a run is found for it.

mod copies;
mod countdowns;
mod dbm;
mod marks;
mod timing;
mod untimed;

use std::collections::VecDeque;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

pub use timing::TimedRun;

use super::canonical::Order;
use super::layout::Field;
use super::reduce;
use super::stepper::{Progress, Stepper};
use crate::budget::{Budget, Obstacle, Stop};
use crate::engines::explore::Question;
use crate::front::syntax::limits;
use crate::system::lower::System;
use copies::Owners;
use dbm::{TimerSource, Zone};
use marks::{Mark, TICKING};
use untimed::Untimed;

/// The entries of zones that are made or compared for a unit of effort.
const ENTRIES_PER_EFFORT: usize = 400;

/// A breadth-first search that can be paused.
pub struct ZoneSearch {
    untimed: Untimed,
    stepper: Stepper,
    /// If some copies are symmetric.
    owners: Option<Owners>,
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
    time_may_pass: bool,
    edges: Vec<(Happening, ZoneEdge)>,
    /// The targets that it meets.
    meets: Vec<usize>,
    /// Those whose zones no other includes.
    nodes: Vec<usize>,
}

/// A next state, and what becomes of the zone, whose timers are the ticking ones in order.
struct ZoneEdge {
    /// A position in the zone, and the most time that the timer there may have left.
    bound: Option<(usize, i64)>,
    next: Box<[u64]>,
    /// The number of `next`, once it has one, if there is no symmetry.
    location: Option<usize>,
    timers: Vec<TimerSource>,
}

#[derive(Clone, Copy)]
enum Happening {
    /// The initial state at this position begins.
    Start(usize),
    Rule(usize),
    /// The timer at this position in `Untimed::timers` does.
    RunsOut(usize),
}

struct ZoneNode {
    location: usize,
    /// None once a larger zone of the location is known.
    zone: Option<Zone>,
    /// The node that it was found from, and how: by this event, and then this order of the copies.
    parent: Option<usize>,
    event: Happening,
    order: Option<Box<Order>>,
}

impl ZoneSearch {
    /// None unless all timers are read only as stopped, ticking or run out, and the other data is cheap to enumerate.
    pub fn new(system: &System, question: &Question) -> Option<ZoneSearch> {
        let untimed = Untimed::new(system, question)?;
        let copies =
            |machine: &_| reduce::scalarset(machine, &untimed.question).filter(|it| Owners::suit(it, &untimed.timers));
        let stepper = Stepper::with_symmetry(&untimed.system, &untimed.question, copies)?;
        Some(ZoneSearch::starting(untimed, stepper))
    }

    fn starting(untimed: Untimed, stepper: Stepper) -> ZoneSearch {
        let scalarset = stepper.scalarset.as_ref().filter(|_| stepper.permuter.is_some());
        let owners = scalarset.and_then(|scalarset| Owners::new(scalarset, &untimed.timers));
        let (packed, locations, nodes, waiting) = Default::default();
        ZoneSearch { untimed, stepper, owners, packed, locations, nodes, waiting, entries: 0, steps: 0 }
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
            for (at, (_, state)) in self.stepper.initial.clone().into_iter().enumerate() {
                let start = self.edge(&[], &state)?;
                if self
                    .arrive(&start.next, Zone::point().followed_by(&start.timers), None, Happening::Start(at))?
                    .is_none()
                {
                    return Ok(Progress::Outgrown);
                }
            }
        }
        let Some(node) = self.waiting.pop_front() else { return Ok(Progress::Complete) };
        let (from, Some(zone)) = (self.nodes[node].location, self.nodes[node].zone.clone()) else {
            return Ok(Progress::GoesOn);
        };
        for target in self.locations[from].meets.clone() {
            if std::mem::take(&mut open[target]) {
                found.push((target, self.timed_run(node, target)));
            }
        }
        for at in 0..self.locations[from].edges.len() {
            let (event, edge) = &self.locations[from].edges[at];
            let next = match edge.bound {
                None => Some(zone.followed_by(&edge.timers)),
                Some((timer, most)) => zone.with_at_most(timer, most).map(|zone| zone.followed_by(&edge.timers)),
            };
            match (next, edge.location) {
                (None, _) => {}
                (Some(next), Some(location)) => self.enter(ZoneNode::new(location, next, Some(node), *event)),
                (Some(next), None) => {
                    let arrival = self.arrive(&edge.next.clone(), next, Some(node), *event)?;
                    let Some(location) = arrival else { return Ok(Progress::Outgrown) };
                    self.locations[from].edges[at].1.location = self.owners.is_none().then_some(location);
                }
            }
        }
        Ok(if found.is_empty() { Progress::GoesOn } else { Progress::Met })
    }

    /// Enters a state or its representative, and gives the location; none if one of its steps needs more room.
    fn arrive(
        &mut self,
        state: &[u64],
        zone: Zone,
        parent: Option<usize>,
        event: Happening,
    ) -> Result<Option<usize>, Stop> {
        let (mut stored, mut zone, mut order) = (state.to_vec(), zone, None);
        if let Some((owners, permuter)) = self.owners.as_ref().zip(self.stepper.permuter.as_ref()) {
            let ticking = self.ticking(state);
            let order = order.insert(Box::new(owners.order(permuter, state, &ticking, &zone)));
            permuter.apply(order, state, &mut stored);
            zone = owners.permuted(order, &ticking, &zone);
            self.entries += ENTRIES_PER_EFFORT / 2;
        }
        let Some(location) = self.location(&stored)? else { return Ok(None) };
        self.enter(ZoneNode { order, ..ZoneNode::new(location, zone, parent, event) });
        Ok(Some(location))
    }

    fn enter(&mut self, mut node: ZoneNode) {
        let Discrete { time_may_pass, nodes: known, .. } = &mut self.locations[node.location];
        let zone = node.zone.as_mut().expect("a new node has a zone");
        if *time_may_pass {
            zone.delay();
        }
        self.steps += 1;
        self.entries += 4 * zone.entries() + 8 * known.len();
        if known.iter().rev().any(|&node| self.nodes[node].zone.as_ref().is_some_and(|other| other.includes(zone))) {
            return;
        }
        known.retain(|&node| self.nodes[node].zone.take_if(|other| zone.includes(other)).is_none());
        known.push(self.nodes.len());
        self.waiting.push_back(self.nodes.len());
        self.nodes.push(node);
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
        let (ticking, mut edges) = (self.ticking(state), vec![]);
        for (rule, next) in self.stepper.successors().filter(|&(rule, next)| !self.is_waiting(rule) && next != state) {
            edges.push((Happening::Rule(rule), self.edge(&ticking, next)?));
        }
        for &timer in &ticking {
            edges.push((Happening::RunsOut(timer), self.running_out(&ticking, state, timer)?));
        }
        let meets = self.stepper.met().map(|(target, _)| target).collect();
        self.locations.push(Discrete { time_may_pass: self.time_may_pass(), edges, meets, nodes: vec![] });
        Ok(Some(self.packed.insert_full(state.into()).0))
    }

    fn is_waiting(&self, rule: usize) -> bool {
        self.untimed.system.transitions[self.stepper.machine.rules[rule].steps[0].transition].timing.is_waiting()
    }

    /// In the state that was expanded last.
    fn time_may_pass(&self) -> bool {
        self.stepper.successors().any(|(rule, _)| self.is_waiting(rule))
    }

    fn field(&self, timer: usize) -> Field {
        self.stepper.layout.fields[self.untimed.timers[timer]]
    }

    /// As positions in `Untimed::timers`.
    fn ticking(&self, state: &[u64]) -> Vec<usize> {
        (0..self.untimed.timers.len()).filter(|&timer| self.field(timer).read(state) == TICKING).collect()
    }

    fn running_out(&self, ticking: &[usize], state: &[u64], timer: usize) -> Result<ZoneEdge, Stop> {
        let mut next = state.to_vec();
        self.field(timer).write(&mut next, 0);
        Ok(ZoneEdge {
            bound: ticking.binary_search(&timer).ok().map(|position| (position, 0)),
            ..self.edge(ticking, &next)?
        })
    }

    /// Takes the marks out of the successor of a state in which these timers were `ticking`.
    fn edge(&self, ticking: &[usize], marked: &[u64]) -> Result<ZoneEdge, Stop> {
        let mut edge = ZoneEdge { bound: None, next: marked.into(), location: None, timers: vec![] };
        let position = |timer: usize| ticking.binary_search(&timer).expect("it was ticking before");
        for timer in 0..self.untimed.timers.len() {
            let source = match self.untimed.marks.read(self.field(timer).read(marked)) {
                Mark::Idle => continue,
                Mark::Started(_, most) | Mark::Early(most) if most > limits::DURATION => {
                    return Err(Stop::Obstacle(Obstacle::WideInteger));
                }
                Mark::Early(most) => {
                    edge.bound = Some((position(timer), most as i64));
                    None
                }
                Mark::Ticking => Some(TimerSource::Kept(position(timer))),
                Mark::Moved(source) => Some(TimerSource::Kept(position(source))),
                Mark::Started(least, most) => Some(TimerSource::Started(least as i64, most as i64)),
            };
            self.field(timer).write(&mut edge.next, if source.is_some() { TICKING } else { 0 });
            edge.timers.extend(source);
        }
        Ok(edge)
    }
}

impl ZoneNode {
    fn new(location: usize, zone: Zone, parent: Option<usize>, event: Happening) -> ZoneNode {
        ZoneNode { location, zone: Some(zone), parent, event, order: None }
    }
}
