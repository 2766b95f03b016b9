//! The parts of a model that scenarios can cover. A part of a plug-in counts once, whichever stub it is used in.

use indexmap::IndexSet;
use itertools::Itertools;

use crate::front::model::{EdgeId, MapId, Model, NodeId, NodeKind, ProtocolId};
use crate::system::control::Passage;
use crate::system::lower::Project;
use crate::testing::coverage::{self, Part};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ScenarioItem {
    Protocol(ProtocolId),
    Start(MapId, NodeId),
    /// A way out of an OR-fork or a timer.
    Branch(MapId, EdgeId),
    /// By its position in the stub's list.
    Plugin(MapId, NodeId, usize),
}

/// Every item, in the order of the model.
pub fn items(project: &Project) -> IndexSet<ScenarioItem> {
    let (model, idle) = (&project.model, coverage::idle_branches(project));
    let mut all: IndexSet<ScenarioItem> = model
        .protocols
        .entries()
        .filter(|(_, protocol)| !protocol.generated)
        .map(|(id, _)| ScenarioItem::Protocol(id))
        .collect();
    for (id, map) in model.maps.entries().filter(|(_, map)| !map.generated) {
        let outs = map.edges.entries().map(|(edge, of)| (of.from, edge)).into_group_map();
        for (node, declared) in map.nodes.entries().filter(|(_, node)| !node.generated) {
            let branches = outs.get(&node).filter(|outs| outs.len() > 1).into_iter().flatten();
            let branches = branches.filter(|&&edge| !idle.contains(&(id, Part::Edge(edge))));
            match &declared.kind {
                NodeKind::Start { .. } => all.extend([ScenarioItem::Start(id, node)]),
                NodeKind::OrFork | NodeKind::Wait(_) => {
                    all.extend(branches.map(|&edge| ScenarioItem::Branch(id, edge)))
                }
                NodeKind::Stub { plugins, .. } => {
                    all.extend((0..plugins.len()).map(|plugin| ScenarioItem::Plugin(id, node, plugin)))
                }
                _ => {}
            }
        }
    }
    all
}

/// What a step passes; only those of them that [`items`] lists count.
pub fn passed(project: &Project, passage: &Passage) -> Vec<ScenarioItem> {
    let Project { model, control, .. } = project;
    let item = |(instance, part)| {
        let map = control.instances[instance].map;
        match part {
            Part::Start(node) => Some(ScenarioItem::Start(map, node)),
            Part::Edge(edge) => Some(ScenarioItem::Branch(map, edge)),
            Part::Plugin(stub, plugin) => Some(ScenarioItem::Plugin(map, stub, plugin)),
            Part::Release(node) => Some(ScenarioItem::Protocol(model.maps[map].nodes[node].kind.call()?.protocol)),
            Part::Timeout(_) => None,
        }
    };
    coverage::passed(project, passage).filter_map(item).collect()
}

impl ScenarioItem {
    /// A protocol by its name, as `tests` lists it.
    pub fn name(self, model: &Model) -> String {
        match self {
            ScenarioItem::Protocol(protocol) => model.protocols[protocol].name.clone(),
            ScenarioItem::Start(map, node) => format!("start {}", node_name(model, map, node)),
            ScenarioItem::Branch(map, id) => {
                let edge = &model.maps[map].edges[id];
                let label = edge.label.as_deref().or(edge.is_timeout.then_some("timeout"));
                let label = label.map_or(String::new(), |label| format!(" {label:?}"));
                format!("branch {}{label} of {}", branch_number(model, map, id), node_name(model, map, edge.from))
            }
            ScenarioItem::Plugin(map, stub, plugin) => {
                let NodeKind::Stub { plugins, .. } = &model.maps[map].nodes[stub].kind else {
                    unreachable!("only stubs have plug-ins")
                };
                let name = &model.maps[plugins[plugin].map].name;
                let is_repeated = plugins.iter().filter(|other| other.map == plugins[plugin].map).count() > 1;
                let number = if is_repeated { format!(" ({})", plugin + 1) } else { String::new() };
                format!("plug-in {name}{number} of {}", node_name(model, map, stub))
            }
        }
    }
}

/// From 1, among the ways out of its node.
pub fn branch_number(model: &Model, map: MapId, branch: EdgeId) -> usize {
    let edges = &model.maps[map].edges;
    edges.entries().filter(|&(id, edge)| id <= branch && edge.from == edges[branch].from).count()
}

/// `Map.node`, with its id if it is imported.
pub fn node_name(model: &Model, map: MapId, node: NodeId) -> String {
    let (map, node) = (&model.maps[map], &model.maps[map].nodes[node]);
    format!("{}.{}{}", map.name, node.name, node.original_id.as_ref().map_or(String::new(), |id| format!(" (id {id})")))
}
