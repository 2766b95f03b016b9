//! Tokens running until they rest. Where the outcome depends on the marking, at an AND-join or a
//! transient trigger, the flow splits in two, each half with what it needs of the marking.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use petgraph::Direction::Incoming;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::graph::{Graph, Hop, Reception};
use super::protection::Admission;
use super::{Holds, InstanceId, Need, Passage, Place, PlaceId, Test, Via, WayBack};
use crate::front::model::{Call, Diagnostic, Id, NodeId, NodeKind};

/// The most nodes and edges that all moves together may pass.
const MAX_EVENTS: usize = 30_000_000;

/// A step under construction.
#[derive(Clone, Default)]
pub struct Flow {
    pub needs: Vec<Need>,
    pub tests: Vec<Test>,
    pub calls: Vec<(InstanceId, Call)>,
    pub optional: bool,
    pub via: Vec<Via>,
    /// Where the tokens of the last run came to rest.
    pub rested: Vec<PlaceId>,
    /// The last run did more than move tokens to places that rule 5 looks through.
    pub eventful: bool,
    pub admissions: Vec<Admission>,
    pub changes: BTreeMap<PlaceId, i32>,
    running: Vec<Hop>,
    /// Each trigger that is passed, with its waiting place.
    triggered: Vec<(InstanceId, NodeId, NodeId)>,
    /// Places known to be empty before the step; before the first step, all are.
    empty: Vec<PlaceId>,
    all_empty: bool,
}

impl Flow {
    pub fn first() -> Flow {
        Flow { all_empty: true, ..Flow::default() }
    }

    pub fn add(&mut self, place: PlaceId, count: i32) {
        *self.changes.entry(place).or_default() += count;
    }

    /// Tokens run on along these, the first first.
    pub fn send(&mut self, hops: Vec<Hop>) {
        self.running.extend(hops.into_iter().rev());
    }

    pub fn passage(&mut self) -> Passage {
        let changes = self.changes.iter().map(|(&place, &change)| (place, change)).filter(|&(_, change)| change != 0);
        Passage { changes: changes.collect(), via: std::mem::take(&mut self.via) }
    }

    fn change(&self, place: PlaceId) -> i32 {
        self.changes.get(&place).copied().unwrap_or(0)
    }

    /// What the marking before the step needs for `place` to be marked now.
    pub fn marked(&self, place: PlaceId) -> Need {
        Need::AtLeast(place, 1 - self.change(place))
    }

    /// Likewise, for more tokens to wait now than triggers are pending.
    pub fn untriggered(&self, waiting: PlaceId, pending: PlaceId) -> Need {
        Need::Surplus(waiting, pending, 1 - self.change(waiting) + self.change(pending))
    }

    /// This flow where all of `needs` hold, and where they do not, as far as each is possible.
    pub fn split(mut self, mut needs: Vec<Need>) -> (Option<Flow>, Option<Flow>) {
        if needs.iter().any(|need| self.knows(need) == Some(false)) {
            return (None, Some(self));
        }
        needs.retain(|need| self.knows(need).is_none());
        if needs.is_empty() {
            return (Some(self), None);
        }
        let mut otherwise = self.clone();
        otherwise.needs.push(Need::NotAll(needs.clone()));
        self.needs.extend(needs);
        (Some(self), Some(otherwise))
    }

    fn knows(&self, need: &Need) -> Option<bool> {
        match *need {
            _ if self.all_empty => Some(need.holds(&|_| 0)),
            _ if self.needs.contains(need) => Some(true),
            Need::AtLeast(_, least) if least <= 0 => Some(true),
            Need::AtLeast(place, _) if self.empty.contains(&place) => Some(false),
            _ => None,
        }
    }
}

pub struct Runner<'m> {
    pub graph: &'m Graph<'m>,
    pub places: IndexSet<Place, FxBuildHasher>,
    /// The most tokens that a way into an AND-join is taken to hold, and the ways where that left a case out.
    most_waiting: i32,
    pub capped: Vec<PlaceId>,
    /// The places of twins at which something is known to wait, and the twins that meetings have lacked.
    pub waiting: &'m FxHashSet<Place>,
    pub missing_pools: IndexSet<Vec<WayBack>>,
    events: usize,
}

impl<'m> Runner<'m> {
    pub fn new(graph: &'m Graph<'m>, most_waiting: i32, waiting: &'m FxHashSet<Place>) -> Self {
        let (places, capped, missing_pools, events) = Default::default();
        Runner { graph, places, most_waiting, capped, waiting, missing_pools, events }
    }

    pub fn id(&mut self, place: Place) -> PlaceId {
        PlaceId::new(self.places.insert_full(place).0)
    }

    /// Counts work done at a node against the limit.
    pub fn charge(&mut self, events: usize, instance: InstanceId, node: NodeId) -> Result<(), Diagnostic> {
        self.events += events;
        if self.events <= MAX_EVENTS {
            return Ok(());
        }
        let node = self.graph.node(instance, node);
        let message = format!(
            "the ways through the forks, joins and stubs around `{}` pass over {MAX_EVENTS} nodes in all",
            node.title()
        );
        Err(Diagnostic::error(node.span, message)
            .with_help("a responsibility or a guard on the branches keeps their ways apart"))
    }

    /// Sends a token on each of `hops`, and gives every way in which they can all come to rest.
    pub fn run(&mut self, mut flow: Flow, mut hops: Vec<Hop>) -> Result<Vec<Flow>, Diagnostic> {
        hops.reverse();
        (flow.running, flow.rested, flow.eventful) = (hops, vec![], false);
        let (mut pending, mut done) = (vec![flow], vec![]);
        while let Some(mut flow) = pending.pop() {
            let (copy, others) = (flow.via.len(), pending.len());
            let (instance, node) = if let Some(hop) = flow.running.pop() {
                if self.meets_twins(hop.instance, hop.node) {
                    pending.extend(self.arrive_among_twins(flow, hop));
                } else {
                    let (one, other) = self.hop(flow, hop);
                    pending.extend(other.into_iter().chain(one));
                }
                (hop.instance, hop.node)
            } else if let Some((instance, trigger, wait)) = flow.triggered.pop() {
                if self.meets_twins(instance, wait) {
                    pending.extend(self.trigger_twins(flow, instance, trigger, wait));
                } else {
                    let (kept, lost) = self.trigger(flow, instance, wait);
                    pending.extend(lost.into_iter().chain(kept));
                }
                (instance, wait)
            } else {
                done.push(flow);
                continue;
            };
            let copies = (pending.len() - others).saturating_sub(1);
            self.charge((copies * copy).max(1), instance, node)?;
        }
        Ok(done)
    }

    fn hop(&mut self, mut flow: Flow, hop: Hop) -> (Option<Flow>, Option<Flow>) {
        let kind = &self.graph.node(hop.instance, hop.node).kind;
        match self.graph.receive(hop, &mut flow.via) {
            Reception::Rests(place) => {
                let place = self.id(place);
                flow.add(place, 1);
                flow.rested.push(place);
                flow.eventful |= matches!(kind, NodeKind::Wait(wait) if wait.trigger.is_some() || wait.is_timer);
            }
            Reception::Joins(place) => return self.join(flow, place),
            Reception::Passes(next) => {
                if let NodeKind::Trigger(target) = kind {
                    flow.triggered.push((hop.instance, hop.node, *target));
                }
                flow.eventful |=
                    next.is_empty() || matches!(kind, NodeKind::Trigger(_) | NodeKind::End { condition: Some(_) });
                flow.send(next);
            }
        }
        (Some(flow), None)
    }

    fn join(&mut self, mut flow: Flow, arrival: Place) -> (Option<Flow>, Option<Flow>) {
        let Place { instance, node, .. } = arrival;
        let own = self.id(arrival);
        let ways = self.graph.edges(instance, node, Incoming).into_iter();
        let others: Vec<PlaceId> = ways
            .map(|way| self.id(Place { holds: Holds::Tokens(Some(way)), ..arrival }))
            .filter(|&way| way != own)
            .collect();
        flow.eventful = true;
        // A join never stays complete, so it can fire only if this way in was empty.
        let (mut fired, mut waiting) =
            if flow.change(own) > 0 || others.iter().any(|&way| self.is_beyond_cap(&flow, way)) {
                (None, Some(flow))
            } else {
                let needs = others.iter().map(|&way| flow.marked(way)).collect();
                flow.split(needs)
            };
        if let Some(flow) = &mut fired {
            if flow.change(own) == 0 {
                flow.empty.push(own);
            }
            others.iter().for_each(|&way| flow.add(way, -1));
            flow.via.pop();
            flow.via.push(Via::Pass(instance, node));
            flow.send(self.graph.onward(instance, node));
        }
        if let Some(flow) = &mut waiting {
            flow.add(own, 1);
        }
        (fired, waiting)
    }

    /// Whether the flow could take one more token from the way into a join only if more waited than is assumed.
    pub fn is_beyond_cap(&mut self, flow: &Flow, way: PlaceId) -> bool {
        let is_beyond = 1 - flow.change(way) > self.most_waiting;
        if is_beyond {
            self.capped.push(way);
        }
        is_beyond
    }

    fn trigger(&mut self, flow: Flow, instance: InstanceId, node: NodeId) -> (Option<Flow>, Option<Flow>) {
        let pending = self.id(Place { instance, node, holds: Holds::Triggers });
        let needs = if self.is_persistent(instance, node) {
            vec![]
        } else {
            match flow.untriggered(self.id(Place { instance, node, holds: Holds::Tokens(None) }), pending) {
                // A transient place never has more triggers than tokens.
                Need::Surplus(_, _, ..=0) => vec![],
                need => vec![need],
            }
        };
        let (mut kept, lost) = flow.split(needs);
        if let Some(flow) = &mut kept {
            flow.add(pending, 1);
        }
        (kept, lost)
    }
}
