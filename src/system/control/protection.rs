//! Protected components. A move through a gate needs the places empty on which a token would hold the component, so
//! there is no lock to take, to give back, or to lose in an abort.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::Graph;
use super::{Control, Holds, InstanceId, MoveId, Need, Place, PlaceId};
use crate::front::model::{Armed, Links, Map, MapId, NodeId, NodeKind, Protection, spread};

/// A gate that a step passes.
#[derive(Clone)]
pub struct Admission {
    /// In `Model::protections`.
    pub protection: usize,
    pub instance: InstanceId,
    pub gate: NodeId,
    /// What the step has done to the marking until then.
    pub changes: BTreeMap<PlaceId, i32>,
}

/// Gives each move the needs of its gates. `marked` are the places that tokens can reach.
pub fn complete(graph: &Graph, control: &mut Control, marked: &[PlaceId], admissions: Vec<(MoveId, Admission)>) {
    if admissions.is_empty() {
        return;
    }
    let holders = Holders { graph, entered: graph.model.maps.entries().map(|(id, map)| (id, entered(map))).collect() };
    let held_on =
        |protection| marked.iter().copied().filter(|&id| holders.holds(protection, control.places[id])).collect_vec();
    let held = graph.model.protections.iter().map(held_on).collect_vec();
    for (step, Admission { protection, instance, gate, changes }) in admissions {
        if holders.is_below_holder(&graph.model.protections[protection], instance, gate) {
            continue;
        }
        let (changed, unchanged): (Vec<PlaceId>, _) = held[protection].iter().partition(|it| changes.contains_key(it));
        let needs = &mut control.moves[step].needs;
        needs.extend(changed.into_iter().map(|place| Need::NotAll(vec![Need::AtLeast(place, 1 - changes[&place])])));
        needs.push(Need::Empty(unchanged));
    }
}

struct Holders<'m> {
    graph: &'m Graph<'m>,
    entered: FxHashMap<MapId, FxHashSet<NodeId>>,
}

impl Holders<'_> {
    fn holds(&self, protection: &Protection, Place { instance, node, holds }: Place) -> bool {
        let map = self.graph.instances[instance].map;
        let is_held = |node: NodeId| protection.held.contains(&(map, node));
        let is_own = match (holds, &self.graph.node(instance, node).kind) {
            (Holds::Triggers, _) => return false,
            (Holds::Tokens(Some(way)), NodeKind::AndJoin) => {
                is_held(node) && is_held(self.graph.map(instance).edges[way].from)
            }
            _ => is_held(node),
        };
        is_own || self.is_below_holder(protection, instance, node)
    }

    /// Whether a token at the node has come through a stub at which it held the component.
    fn is_below_holder(&self, protection: &Protection, instance: InstanceId, node: NodeId) -> bool {
        let running = &self.graph.instances[instance];
        self.entered[&running.map].contains(&node)
            && running.ways_back.iter().any(|way| {
                protection.held.contains(&(self.graph.instances[way.parent].map, way.stub))
                    || self.is_below_holder(protection, way.parent, way.stub)
            })
    }
}

/// The nodes that tokens come to which were not there from the first.
fn entered(map: &Map) -> FxHashSet<NodeId> {
    let is_entry = |&node: &NodeId| {
        matches!(map.nodes[node].kind, NodeKind::Start { armed: Armed::Never | Armed::InRoot, .. })
            && !map.aborts.spared.contains(&node)
    };
    spread(&Links::of(map).after, map.nodes.ids().filter(is_entry), |_| true)
}
