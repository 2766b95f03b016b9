//! AND-joins and triggers in a singleton map, where tokens of different twins meet and pool their ways back.

use petgraph::Direction::Incoming;
use rustc_hash::FxHashSet;

use super::flow::{Flow, Runner};
use super::graph::{Graph, Hop};
use super::{Control, Holds, InstanceId, Need, Place, PlaceId, Via};
use crate::front::model::{NodeId, NodeKind, Trigger};

/// Adds the places of twins at which some step leaves a token or a trigger to be met, and says whether any is new.
pub fn note_waiting(graph: &Graph, control: &Control, waiting: &mut FxHashSet<Place>) -> bool {
    let known = waiting.len();
    let passages = control.moves.iter().map(|step| &step.passage).chain([&control.start]);
    for &(place, _) in passages.flat_map(|passage| &passage.changes).filter(|(_, change)| *change > 0) {
        let place = control.places[place];
        if graph.has_twins(place.instance) && is_meeting(&graph.node(place.instance, place.node).kind) {
            waiting.insert(place);
        }
    }
    waiting.len() > known
}

fn is_meeting(kind: &NodeKind) -> bool {
    matches!(kind, NodeKind::AndJoin) || matches!(kind, NodeKind::Wait(wait) if wait.trigger.is_some() || wait.is_timer)
}

impl Runner<'_> {
    /// Whether what comes to the node may meet tokens of other instances.
    pub fn meets_twins(&self, instance: InstanceId, node: NodeId) -> bool {
        self.graph.has_twins(instance) && is_meeting(&self.graph.node(instance, node).kind)
    }

    pub fn arrive_among_twins(&mut self, mut flow: Flow, Hop { instance, node, way }: Hop) -> Vec<Flow> {
        flow.via.extend(way.map(|edge| Via::Edge(instance, edge)));
        flow.eventful = true;
        if let NodeKind::AndJoin = self.graph.node(instance, node).kind {
            return self.join_twins(flow, Place { instance, node, holds: Holds::Tokens(way) });
        }
        flow.via.push(Via::Arrive(instance, node));
        let [waiting, _] = self.places_at(instance, node);
        let stores =
            if self.is_persistent(instance, node) { self.twins_with(instance, node, Holds::Triggers) } else { vec![] };
        let (found, none) = self.first_of(flow, stores, |this, flow, twin| {
            let [waiting, pending] = this.places_at(twin, node);
            flow.untriggered(pending, waiting)
        });
        let mut flows = vec![];
        for (mut flow, twin) in found {
            flow.add(self.places_at(twin, node)[1], -1);
            let pool = self.pool(instance, twin);
            self.places_at(pool, node).into_iter().for_each(|place| flow.add(place, 1));
            flows.push(flow);
        }
        if let Some(mut flow) = none {
            flow.add(waiting, 1);
            flows.push(flow);
        }
        flows
    }

    /// The trigger goes to the twin of a token that waits for one, so that the token's step is as in any other map.
    pub fn trigger_twins(&mut self, flow: Flow, instance: InstanceId, trigger: NodeId, wait: NodeId) -> Vec<Flow> {
        let keeps_twin = self.graph.is_reunion(instance, wait) || self.graph.hands_over(instance, trigger, wait);
        let source = if keeps_twin { instance } else { self.graph.instances[instance].first_twin };
        let twins = self.twins_with(instance, wait, Holds::Tokens(None));
        let (found, none) = self.first_of(flow, twins, |this, flow, twin| {
            let [waiting, pending] = this.places_at(twin, wait);
            flow.untriggered(waiting, pending)
        });
        let mut flows = vec![];
        for (mut flow, twin) in found {
            flow.add(self.places_at(twin, wait)[0], -1);
            let pool = self.pool(twin, source);
            self.places_at(pool, wait).into_iter().for_each(|place| flow.add(place, 1));
            flows.push(flow);
        }
        if let Some(mut flow) = none {
            if self.is_persistent(instance, wait) {
                flow.add(self.places_at(source, wait)[1], 1);
            }
            flows.push(flow);
        }
        flows
    }

    fn join_twins(&mut self, flow: Flow, arrival: Place) -> Vec<Flow> {
        let Place { instance, node, holds } = arrival;
        let ways = self.graph.edges(instance, node, Incoming).into_iter().map(|way| Holds::Tokens(Some(way)));
        // Each with the places that it takes a token from.
        let (mut complete, mut flows) = (vec![(flow, vec![])], vec![]);
        for way in ways.filter(|&way| way != holds) {
            let place_in = |instance| Place { instance, node, holds: way };
            for (flow, taken) in std::mem::take(&mut complete) {
                let mut twins = self.twins_with(instance, node, way);
                twins.retain(|&twin| {
                    let place = self.id(place_in(twin));
                    !self.is_beyond_cap(&flow, place)
                });
                let (found, none) = self.first_of(flow, twins, |this, flow, twin| flow.marked(this.id(place_in(twin))));
                complete.extend(found.into_iter().map(|(flow, twin)| (flow, [&taken[..], &[place_in(twin)]].concat())));
                flows.extend(none);
            }
        }
        for flow in &mut flows {
            flow.add(self.id(arrival), 1);
            flow.via.push(Via::Arrive(instance, node));
        }
        for (mut flow, taken) in complete {
            taken.iter().for_each(|&place| flow.add(self.id(place), -1));
            let pool = taken.iter().fold(instance, |pool, place| self.pool(pool, place.instance));
            flow.via.push(Via::Pass(pool, node));
            flow.send(self.graph.onward(pool, node));
            flows.push(flow);
        }
        flows
    }

    /// For each of the `twins`, the flow in which it is the first to satisfy its need; and the flow in which none does.
    fn first_of(
        &mut self,
        flow: Flow,
        twins: Vec<InstanceId>,
        need: impl Fn(&mut Self, &Flow, InstanceId) -> Need,
    ) -> (Vec<(Flow, InstanceId)>, Option<Flow>) {
        let (mut found, mut rest) = (vec![], Some(flow));
        for twin in twins {
            let Some(flow) = rest.take() else { break };
            let need = need(self, &flow, twin);
            let (satisfied, otherwise) = flow.split(vec![need]);
            found.extend(satisfied.map(|flow| (flow, twin)));
            rest = otherwise;
        }
        (found, rest)
    }

    fn twins_with(&self, instance: InstanceId, node: NodeId, holds: Holds) -> Vec<InstanceId> {
        let mut twins = self.graph.partners(instance, node);
        twins.retain(|&instance| self.waiting.contains(&Place { instance, node, holds }));
        twins
    }

    /// The places of a waiting place's tokens and of its triggers.
    fn places_at(&mut self, instance: InstanceId, node: NodeId) -> [PlaceId; 2] {
        [Holds::Tokens(None), Holds::Triggers].map(|holds| self.id(Place { instance, node, holds }))
    }

    fn pool(&mut self, a: InstanceId, b: InstanceId) -> InstanceId {
        self.graph.pool(a, b).unwrap_or_else(|missing| {
            self.missing_pools.insert(missing);
            a
        })
    }

    pub fn is_persistent(&self, instance: InstanceId, node: NodeId) -> bool {
        matches!(&self.graph.node(instance, node).kind, NodeKind::Wait(wait) if wait.trigger == Some(Trigger::Persistent))
    }
}
