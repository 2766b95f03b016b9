//! Whose turn it is: a stack of ready tokens and a queue of blocked ones, kept exactly as jUCMNav keeps them.
//!
//! A step of the model takes its tokens to their places at once. The agenda follows behind, one node at a time,
//! and a token gets its next turn only when the agenda has caught up with it.

use std::collections::VecDeque;

use petgraph::Direction::Incoming;
use rustc_hash::FxHashMap;

use super::launchers::Setup;
use crate::front::model::{Armed, MapId, NodeId, NodeKind};
use crate::system::control::{Graph, Holds, Hop, InstanceId, Origin, Passage, Place, PlaceId, Reception, Via};

pub enum Turn {
    /// Fire the start point at this position of the scenario's list.
    Launch(usize),
    /// The token must take a step, or be blocked.
    Token(PlaceId),
    /// A token has come to this end point.
    End(MapId, NodeId),
}

enum Task {
    Launch(usize),
    Visit(Hop),
}

pub struct TokenAgenda<'p> {
    setup: &'p Setup,
    graph: Graph<'p>,
    merges: bool,
    ready: Vec<Task>,
    pub blocked: VecDeque<PlaceId>,
    /// Tokens that were blocked since one last moved. Once all are, none is tried again.
    refusals: usize,
    /// The tokens on each way into an AND-join.
    joining: FxHashMap<Place, usize>,
    /// What the steps have done that the agenda has not come to yet: how tokens left a node, the instances in which
    /// they passed a join, triggers for a node, and tokens that an abort has ended.
    departures: FxHashMap<Site, VecDeque<&'p [Via]>>,
    joined: FxHashMap<Site, VecDeque<InstanceId>>,
    triggers: FxHashMap<Site, usize>,
    aborted: Vec<Place>,
}

/// A node of a running map. The agenda does not tell the twins of a singleton apart.
type Site = (InstanceId, NodeId);

impl<'p> TokenAgenda<'p> {
    /// The start points that the model itself fires come first, then the scenario's.
    pub fn new(setup: &'p Setup, merges: bool) -> Self {
        let graph = Graph::with(&setup.project.model, &setup.project.control.instances);
        let armed = graph.instances.ids().flat_map(|instance| graph.armed(instance));
        // With entries, the start points that are always armed are only their launchers.
        let armed = armed.filter(|(_, armed)| *armed == Armed::InRoot || setup.entries.is_empty());
        let mut ready: Vec<Task> = armed.map(|(hop, _)| Task::Visit(hop)).collect();
        ready.extend((0..setup.entries.len()).map(Task::Launch));
        ready.reverse();
        let (blocked, refusals, joining, departures, joined, triggers, aborted) = Default::default();
        let mut agenda = TokenAgenda {
            setup,
            graph,
            merges,
            ready,
            blocked,
            refusals,
            joining,
            departures,
            joined,
            triggers,
            aborted,
        };
        agenda.note(&setup.project.control.start);
        agenda
    }

    /// None once every token has ended or is blocked.
    pub fn next_turn(&mut self) -> Option<Turn> {
        loop {
            let turn = match self.ready.pop() {
                Some(Task::Launch(entry)) => Some(Turn::Launch(entry)),
                Some(Task::Visit(hop)) => self.visit(hop),
                None if self.refusals < self.blocked.len() => self.blocked.pop_front().map(Turn::Token),
                None => return None,
            };
            if turn.is_some() {
                return turn;
            }
        }
    }

    pub fn block(&mut self, place: PlaceId) {
        self.blocked.push_back(place);
        self.refusals += 1;
    }

    /// Follows a step of the token at `from`, which is neither ready nor blocked any more.
    pub fn follow(&mut self, from: PlaceId, passage: &'p Passage) {
        let from = self.setup.project.control.places[from];
        if let [_, Via::Abort(place)] = passage.via[..] {
            self.abort(self.setup.project.control.places[place]);
            return self.push(vec![Hop { instance: from.instance, node: from.node, way: None }]);
        }
        self.note(passage);
        if self.graph.is_abort(from) {
            self.push(self.graph.restarts(from.instance));
        }
        self.depart(from);
    }

    fn site(&self, instance: InstanceId, node: NodeId) -> Site {
        (self.graph.instances[instance].first_twin, node)
    }

    fn in_first_twin(&self, place: Place) -> Place {
        Place { instance: self.graph.instances[place.instance].first_twin, ..place }
    }

    fn note(&mut self, passage: &'p Passage) {
        for (at, via) in passage.via.iter().enumerate() {
            match *via {
                Via::Leave(instance, node) => {
                    self.departures.entry(self.site(instance, node)).or_default().push_back(&passage.via[at + 1..]);
                }
                Via::Pass(instance, node) => match self.graph.node(instance, node).kind {
                    NodeKind::Trigger(wait) => *self.triggers.entry(self.site(instance, wait)).or_default() += 1,
                    NodeKind::AndJoin => self.joined.entry(self.site(instance, node)).or_default().push_back(instance),
                    _ => {}
                },
                _ => {}
            }
        }
    }

    /// Forgets a token at the place, now or when the agenda comes to it.
    fn abort(&mut self, place: Place) {
        let place = self.in_first_twin(place);
        let is_forgotten = match (place.holds, &self.graph.node(place.instance, place.node).kind) {
            (Holds::Triggers, _) => true,
            (_, NodeKind::AndJoin) => {
                self.unblock(place.instance, place.node);
                self.joining.get_mut(&place).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
            }
            _ => self.unblock(place.instance, place.node).is_some(),
        };
        if !is_forgotten {
            self.aborted.push(place);
        }
    }

    fn was_aborted(&mut self, place: Place) -> bool {
        let at = self.aborted.iter().position(|&other| other == self.in_first_twin(place));
        at.map(|at| self.aborted.swap_remove(at)).is_some()
    }

    /// Lets the token go the way that a step has taken it, if one has.
    fn depart(&mut self, Place { instance, node, holds }: Place) -> bool {
        let Some(after) = self.departures.get_mut(&self.site(instance, node)).and_then(VecDeque::pop_front) else {
            return false;
        };
        let hops = match (after, holds) {
            ([Via::Edge(instance, edge), ..] | [Via::Timeout(..), Via::Edge(instance, edge), ..], _) => {
                vec![self.graph.along(*instance, *edge)]
            }
            (_, Holds::Tokens(Some(way))) => {
                let started = after.iter().map_while(|via| match *via {
                    Via::Enter(plugin) => Some(&self.graph.instances[plugin].origin),
                    _ => None,
                });
                let entries = started.flat_map(|origin| match *origin {
                    Origin::Plugin { parent, plugin, .. } => self.graph.entries(parent, way, plugin),
                    Origin::Root(_) => vec![],
                });
                entries.collect()
            }
            _ => vec![],
        };
        self.push(hops);
        true
    }

    /// The last ends up on top.
    fn push(&mut self, hops: Vec<Hop>) {
        if !hops.is_empty() {
            self.refusals = 0;
        }
        self.ready.extend(hops.into_iter().map(Task::Visit));
    }

    fn visit(&mut self, hop: Hop) -> Option<Turn> {
        let Hop { instance, node, .. } = hop;
        match self.graph.receive(hop, &mut vec![]) {
            Reception::Passes(onward) => {
                self.push(onward);
                match self.graph.node(instance, node).kind {
                    NodeKind::End { .. } => return Some(Turn::End(self.graph.instances[instance].map, node)),
                    NodeKind::Trigger(wait) => {
                        self.triggers
                            .entry(self.site(instance, wait))
                            .and_modify(|coming| *coming = coming.saturating_sub(1));
                        return self.unblock(instance, wait).map(Turn::Token);
                    }
                    _ => {}
                }
            }
            Reception::Rests(place) if self.depart(place) => {}
            Reception::Joins(place) | Reception::Rests(place) if self.was_aborted(place) => {}
            Reception::Joins(place) => self.join(self.in_first_twin(place)),
            Reception::Rests(place) => {
                if self.merges {
                    self.unblock(instance, node);
                }
                let id = *self.setup.places.get(&place).unwrap_or(&self.setup.places[&self.in_first_twin(place)]);
                if self.triggers.get(&self.site(instance, node)).is_none_or(|&coming| coming == 0) {
                    return Some(Turn::Token(id));
                }
                self.block(id);
            }
        }
        None
    }

    /// The queue has one entry for a join at which tokens wait.
    fn join(&mut self, place: Place) {
        let Place { instance, node, .. } = place;
        self.unblock(instance, node);
        *self.joining.entry(place).or_default() += 1;
        let ways = self.graph.edges(instance, node, Incoming);
        let ways: Vec<Place> = ways.into_iter().map(|way| Place { holds: Holds::Tokens(Some(way)), ..place }).collect();
        let is_marked = |agenda: &Self, way: &Place| agenda.joining.get(way).is_some_and(|&count| count > 0);
        let is_complete = ways.iter().all(|way| is_marked(self, way));
        let passed = self.joined.get_mut(&(instance, node)).filter(|_| is_complete).and_then(VecDeque::pop_front);
        if let Some(instance) = passed {
            ways.iter().for_each(|&way| *self.joining.entry(way).or_default() -= 1);
            self.push(self.graph.onward(instance, node));
        }
        if let Some(way) = ways.iter().find(|way| is_marked(self, way) && !(passed.is_some() && self.merges)) {
            self.block(self.setup.places[way]);
        }
    }

    /// Takes the oldest blocked token at the node out of the queue.
    fn unblock(&mut self, instance: InstanceId, node: NodeId) -> Option<PlaceId> {
        let places = &self.setup.project.control.places;
        let is_there =
            |&other: &PlaceId| self.site(places[other].instance, places[other].node) == self.site(instance, node);
        let at = self.blocked.iter().position(is_there);
        self.blocked.remove(at?)
    }
}
