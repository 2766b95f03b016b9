//! Protected components: the nodes at which a token holds one, and a gate on each way to those.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::TypeChecker;
use crate::front::model::*;
use crate::front::syntax::ast;

type Nodes = FxHashSet<NodeId>;

impl TypeChecker<'_> {
    pub(super) fn protect(&mut self) {
        for at in 0..self.model.protections.len() {
            let agent = self.model.protections[at].agent;
            if self.model.lineage(agent).any(|around| self.model.agents[around].copies.is_some()) {
                let help = "declare each as a component of its own, or guard the copies with an attribute";
                self.advise::<()>(self.model.agents[agent].span, "a protected component cannot have copies", help);
            }
            for map in self.outlines.ids() {
                let held = held(&self.model, &self.model.maps[map], agent);
                self.model.protections[at].held.extend(held.into_iter().map(|node| (map, node)));
            }
        }
        if !self.model.protections.is_empty() && self.errors.is_empty() {
            self.outlines.ids().for_each(|map| self.add_gates(map));
        }
    }

    /// A token needs no gate to wait at an AND-join for one that is inside.
    fn add_gates(&mut self, map: MapId) {
        for way in self.model.maps[map].edges.ids() {
            let Edge { from, to, .. } = self.model.maps[map].edges[way];
            let Node { name, kind, label, span, .. } = self.model.maps[map].nodes[to].clone();
            let holds = |protection: &Protection, node: NodeId| protection.held.contains(&(map, node));
            if matches!(kind, NodeKind::AndJoin)
                || self.model.protections.iter().all(|it| !holds(it, to) || holds(it, from))
            {
                continue;
            }
            let (origin, idle) = (ast::Name { text: name, span }, leads_to_idle(&self.model, map, way));
            let mut draft = self.draft(map, &origin);
            let gate = draft.node(NodeKind::OrFork);
            (draft.map.nodes[gate].idle, draft.map.nodes[gate].label) = (idle, label);
            draft.reroute(way, gate, gate);
            for protection in self.model.protections.iter_mut().filter(|it| holds(it, to)) {
                let kind = if holds(protection, from) { &mut protection.held } else { &mut protection.gates };
                kind.insert((map, gate));
            }
        }
    }
}

/// The nodes inside the component from the first at which a token rests. A path that only passes, as one that brings a
/// trigger does, takes no time there and waits for nobody.
fn held(model: &Model, map: &Map, agent: AgentId) -> Nodes {
    let links = Links::of(map);
    let inside = inside(model, map, &links, agent);
    let rests = |node: &NodeId| {
        matches!(
            map.nodes[*node].kind,
            NodeKind::Do { .. } | NodeKind::OrFork | NodeKind::Wait(_) | NodeKind::Stub { .. }
        )
    };
    let before_rest = spread(&links.before, inside.iter().copied().filter(rests), |node| inside.contains(&node));
    let is_first = |node: &NodeId| rests(node) || matches!(map.nodes[*node].kind, NodeKind::AndFork);
    spread(&links.after, before_rest.into_iter().filter(is_first), |node| inside.contains(&node))
}

/// The nodes that name the component or one within it, and those that name none and lie between them.
fn inside(model: &Model, map: &Map, links: &Links, agent: AgentId) -> Nodes {
    let (mut named, mut between) = (Nodes::default(), Nodes::default());
    for (id, node) in map.nodes.entries() {
        if let NodeKind::Start { .. } = node.kind {
            continue;
        }
        let protocol = node.kind.call().map(|call| &model.protocols[call.protocol]);
        let is_placed = node.idle || node.original_id.is_some() || protocol.is_some_and(|it| !it.generated);
        match node.component.or(protocol.and_then(|protocol| Some(protocol.by.as_ref()?.agent))) {
            Some(own) if model.lineage(own).contains(&agent) => _ = named.insert(id),
            None if !is_placed => _ = between.insert(id),
            _ => {}
        }
    }
    let outside = map.nodes.ids().filter(|node| !named.contains(node) && !between.contains(node));
    let from_outside = spread(&links.after, outside, |node| between.contains(&node));
    spread(&links.before, named, |node| between.contains(&node) && !from_outside.contains(&node))
}

/// Whether a token on the way comes to rest only where it may stay for ever.
fn leads_to_idle(model: &Model, map: MapId, way: EdgeId) -> bool {
    let along = |map: MapId, edge: &Edge| match &model.maps[map].nodes[edge.to].kind {
        NodeKind::Stub { plugins, .. }
            if matches!(plugins[..], [Plugin { guard: Guard::Always, on_entry: None, .. }]) =>
        {
            edge.entries.iter().map(|&(_, start)| (plugins[0].map, start)).collect()
        }
        _ => vec![(map, edge.to)],
    };
    let (mut pending, mut seen) = (along(map, &model.maps[map].edges[way]), FxHashSet::default());
    while let Some((map, id)) = pending.pop() {
        let Map { nodes, edges, .. } = &model.maps[map];
        match nodes[id].kind {
            _ if nodes[id].idle || !seen.insert((map, id)) => {}
            NodeKind::Start { guard: None, .. } | NodeKind::OrJoin | NodeKind::Point | NodeKind::AndFork => {
                pending.extend(edges.iter().filter(|edge| edge.from == id).flat_map(|edge| along(map, edge)));
            }
            _ => return false,
        }
    }
    true
}
