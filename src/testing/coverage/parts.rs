//! The parts of a map that a step passes. The items of suites and of scenarios are both made of these.

use rustc_hash::FxHashSet;

use crate::front::model::{EdgeId, Guard, MapId, NodeId, NodeKind};
use crate::system::control::{InstanceId, Origin, Passage, Via};
use crate::system::lower::Project;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Start(NodeId),
    Edge(EdgeId),
    /// A responsibility or waiting place lets its token go, and its protocol applies.
    Release(NodeId),
    Timeout(NodeId),
    /// A stub starts the plug-in at this position in its list.
    Plugin(NodeId, usize),
}

/// What the tokens of a step pass, in order, each with the running map that it is part of.
pub fn passed(project: &Project, passage: &Passage) -> impl Iterator<Item = (InstanceId, Part)> {
    let Project { model, control, .. } = project;
    passage.via.iter().enumerate().filter_map(move |(at, via)| match *via {
        Via::Edge(instance, edge) => Some((instance, Part::Edge(edge))),
        Via::Timeout(instance, node) => Some((instance, Part::Timeout(node))),
        Via::Enter(instance) => match control.instances[instance].origin {
            Origin::Plugin { parent, stub, plugin } => Some((parent, Part::Plugin(stub, plugin))),
            Origin::Root(_) => None,
        },
        Via::Leave(instance, node) | Via::Pass(instance, node) => {
            let times_out = passage.via.get(at + 1) == Some(&Via::Timeout(instance, node));
            match control.node(model, instance, node).kind {
                NodeKind::Start { .. } => Some((instance, Part::Start(node))),
                NodeKind::Do { .. } | NodeKind::Wait(_) if !times_out => Some((instance, Part::Release(node))),
                _ => None,
            }
        }
        Via::Arrive(..) | Via::Abort(_) => None,
    })
}

/// The unguarded branches of OR-forks that no move takes, though moves leave their fork. Each only leads back to a
/// fork of the same step, so taking it would change nothing.
pub fn idle_branches(project: &Project) -> FxHashSet<(MapId, Part)> {
    let Project { model, control, .. } = project;
    let (mut taken, mut left) = (FxHashSet::default(), FxHashSet::default());
    for via in control.moves.iter().flat_map(|step| &step.passage.via) {
        if let Via::Edge(instance, edge) = *via {
            let map = control.instances[instance].map;
            taken.insert((map, edge));
            left.insert((map, model.maps[map].edges[edge].from));
        }
    }
    let mut idle = FxHashSet::default();
    for (map_id, map) in model.maps.entries() {
        for (id, edge) in map.edges.entries() {
            let is_free = matches!((&map.nodes[edge.from].kind, &edge.guard), (NodeKind::OrFork, Guard::Always));
            if is_free && left.contains(&(map_id, edge.from)) && !taken.contains(&(map_id, id)) {
                idle.insert((map_id, Part::Edge(id)));
            }
        }
    }
    idle
}

/// Whether `via` records a decision, as against what follows from the marking.
pub fn is_choice(project: &Project, via: Via) -> bool {
    let Project { model, control, .. } = project;
    match via {
        Via::Leave(..) | Via::Timeout(..) => true,
        Via::Edge(instance, edge) => {
            let edge = &model.maps[control.instances[instance].map].edges[edge];
            edge.is_timeout || matches!(control.node(model, instance, edge.from).kind, NodeKind::OrFork)
        }
        Via::Enter(instance) => match control.instances[instance].origin {
            Origin::Plugin { parent, stub, .. } => {
                matches!(&control.node(model, parent, stub).kind, NodeKind::Stub { plugins, .. } if plugins.len() > 1)
            }
            Origin::Root(_) => false,
        },
        Via::Pass(..) | Via::Arrive(..) | Via::Abort(_) => false,
    }
}
