//! From a map to its sketch: the shapes, the words, and the components around nodes.

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::sketch::{caption, common_component};
use super::{Mark, Sketch, SketchLink, Symbol};
use crate::front::model::{AgentId, Call, Edge, Expr, Guard, Id, Look, Map, MapId, Model, Node, NodeId, NodeKind};

pub(super) fn sketch(model: &Model, map: &Map) -> Sketch {
    let shown = shown_nodes(map);
    let position = |node: NodeId| shown.binary_search(&node).ok();
    let edges = map.edges.entries().filter_map(|(id, edge)| Some((id, edge, position(edge.from)?, position(edge.to)?)));
    let mut degrees = vec![(0, 0); shown.len()];
    for (_, _, from, to) in edges.clone() {
        degrees[to].0 += 1;
        degrees[from].1 += 1;
    }
    let components = components(model, map);
    let marks = shown.iter().zip(&degrees).map(|(&node, &(ways_in, ways_out))| {
        let (shape, name, note) = describe(model, map, &map.nodes[node], ways_in.max(ways_out));
        Mark { node, shape, name: caption(&name), note: caption(&note), component: components[node.index()] }
    });
    let links = edges.map(|(id, edge, from, to)| {
        let text = edge_text(model, map, edge, degrees[from].1 > 1, degrees[to].0 > 1);
        SketchLink { edge: id, twin: None, from, to, caption: caption(&text), is_timeout: edge.is_timeout }
    });
    let is_generated = |mark: usize| map.nodes[shown[mark]].generated;
    Sketch { marks: marks.collect(), links: with_one_timeout_path(links, is_generated) }
}

/// An imported timeout path with a condition is taken when that holds, and in the end anyway. So it has two edges,
/// up to a generated join, where its author drew one.
fn with_one_timeout_path(
    links: impl Iterator<Item = SketchLink>,
    is_generated: impl Fn(usize) -> bool,
) -> Vec<SketchLink> {
    let mut kept: Vec<SketchLink> = vec![];
    let mut timeouts = FxHashMap::default();
    for link in links {
        if !link.is_timeout || !is_generated(link.to) {
            kept.push(link);
        } else if let Some(first) = timeouts.remove(&(link.from, link.to)) {
            let first: &mut SketchLink = &mut kept[first];
            first.twin = Some(link.edge);
            if first.caption.is_empty() {
                first.caption = link.caption;
            }
        } else {
            timeouts.insert((link.from, link.to), kept.len());
            kept.push(link);
        }
    }
    kept
}

/// The user's nodes, and the generated ones on a way from one of those to another.
fn shown_nodes(map: &Map) -> Vec<NodeId> {
    let [follows, precedes] = [false, true].map(|backwards| {
        let ends = map.edges.iter().map(|edge| if backwards { (edge.to, edge.from) } else { (edge.from, edge.to) });
        let (mut next, mut reached) = (ends.into_group_map(), vec![false; map.nodes.len()]);
        let mut pending = map.nodes.ids().filter(|&node| !map.nodes[node].generated).collect_vec();
        while let Some(node) = pending.pop() {
            reached[node.index()] = true;
            pending.extend(next.remove(&node).unwrap_or_default());
        }
        reached
    });
    map.nodes.ids().filter(|node| follows[node.index()] && precedes[node.index()]).collect()
}

/// A node's shape, name and note.
fn describe(model: &Model, map: &Map, node: &Node, paths: usize) -> (Symbol, String, String) {
    let title = node.label.as_ref().unwrap_or(&node.name).clone();
    let condition = |expr: &Option<Expr>| expr.as_ref().map(|expr| bracketed(model, expr)).unwrap_or_default();
    match &node.kind {
        _ if node.generated || node.look == Some(Look::Implied) => (Symbol::Plain, String::new(), String::new()),
        _ if node.look == Some(Look::EmptyStub) => (Symbol::Stub, title, String::new()),
        _ if node.look == Some(Look::FailurePoint) => (Symbol::FailurePoint, title, String::new()),
        NodeKind::Start { guard, .. } => (Symbol::Start, title, condition(guard)),
        NodeKind::End { condition: expected } => (Symbol::End, title, condition(expected)),
        NodeKind::Do { call, may } => {
            // Traces name the protocol, so a node that has a name of its own shows both.
            let protocol = &model.protocols[call.protocol].name;
            let is_renamed = node.label.is_none() && node.original_id.is_none() && *protocol != title;
            let note = if is_renamed { format!("do {protocol}") } else { String::new() };
            (Symbol::Responsibility, if *may { format!("may {title}") } else { title }, note)
        }
        NodeKind::OrFork | NodeKind::OrJoin | NodeKind::Point => (Symbol::Plain, title, String::new()),
        NodeKind::AndFork | NodeKind::AndJoin => (Symbol::Bar(paths), title, String::new()),
        NodeKind::Wait(wait) => {
            let protocol = user_call(model, node).map(|call| format!("do {}", model.protocols[call.protocol].name));
            let duration = wait.expiry.as_ref().map(|(duration, _)| written(model, duration));
            let note = duration.into_iter().chain([condition(&wait.condition)]).chain(protocol).join(" ");
            (
                if wait.is_timer || node.look == Some(Look::Timer) { Symbol::Timer } else { Symbol::WaitingPlace },
                title,
                note,
            )
        }
        NodeKind::Trigger(place) => (Symbol::Trigger, format!("trigger {}", map.nodes[*place].title()), String::new()),
        NodeKind::Stub { .. } => {
            let names = plugged_maps(model, node).map(|map| &model.maps[map].name).join(", ");
            (Symbol::Stub, title.clone(), if names == title { String::new() } else { names })
        }
    }
}

/// A branch's label or guard, and the ports of a stub that has several ways out or in.
fn edge_text(model: &Model, map: &Map, edge: &Edge, many_out: bool, many_in: bool) -> String {
    let ports = |stub: NodeId, ports: &[(usize, NodeId)], shown: bool| match &map.nodes[stub].kind {
        NodeKind::Stub { plugins, .. } if shown => {
            ports.iter().map(|&(plugin, port)| model.maps[plugins[plugin].map].nodes[port].title()).unique().join(", ")
        }
        _ => String::new(),
    };
    let guard = match (&edge.label, &edge.guard) {
        (Some(label), _) if !label.trim().is_empty() => format!("[{label}]"),
        _ if map.nodes[edge.from].generated => String::new(),
        (_, Guard::Always) => String::new(),
        (_, Guard::When(condition)) => bracketed(model, condition),
        (_, Guard::Else) => "[else]".to_string(),
    };
    let parts = [ports(edge.from, &edge.exits, many_out), guard, ports(edge.to, &edge.entries, many_in)];
    parts.iter().filter(|part| !part.is_empty()).join(" → ")
}

/// As the file has it, where constants still have their names.
fn written(model: &Model, expr: &Expr) -> String {
    model.sources.text(expr.span).replace('`', "")
}

pub(super) fn bracketed(model: &Model, expr: &Expr) -> String {
    Some(written(model, expr)).filter(|text| text != "true").map(|text| format!("[{text}]")).unwrap_or_default()
}

/// Whether the user drew or wrote the map, even if it is empty.
pub fn is_drawn(map: &Map) -> bool {
    !map.generated && (map.nodes.is_empty() || map.nodes.iter().any(|node| !node.generated))
}

/// The maps of a stub that have pictures; none for another node.
pub fn plugged_maps(model: &Model, node: &Node) -> impl Iterator<Item = MapId> {
    let plugins = if let NodeKind::Stub { plugins, .. } = &node.kind { plugins.as_slice() } else { &[] };
    plugins.iter().map(|plugin| plugin.map).filter(|&map| is_drawn(&model.maps[map])).unique()
}

/// The protocol that the user put on the node.
pub fn user_call<'a>(model: &Model, node: &'a Node) -> Option<&'a Call> {
    let call = match &node.kind {
        NodeKind::Do { call, .. } => Some(call),
        NodeKind::Wait(wait) => wait.call.as_ref(),
        _ => None,
    };
    call.filter(|call| !model.protocols[call.protocol].generated)
}

/// The component around each node: the one that the file gives, or that takes the node's step. Other nodes go with
/// the paths around them, into the innermost component that holds all of those.
fn components(model: &Model, map: &Map) -> Vec<Option<AgentId>> {
    let is_given = map.nodes.iter().any(|node| node.component.is_some());
    let own = |node: &Node| match is_given {
        true => (!node.generated && !matches!(node.kind, NodeKind::Trigger(_))).then_some(node.component),
        false => user_call(model, node).map(|call| model.protocols[call.protocol].by.as_ref().map(|by| by.agent)),
    };
    let own = map.nodes.iter().map(own).collect_vec();
    let ends = map.edges.iter().map(|edge| (edge.from.index(), edge.to.index()));
    let mut regions = UnionFind::new(own.len());
    for (from, to) in ends.clone().filter(|&(from, to)| own[from].is_none() && own[to].is_none()) {
        regions.union(from, to);
    }
    let mut around = FxHashMap::default();
    for (free, bound) in ends.flat_map(|(from, to)| [(from, to), (to, from)]) {
        if let (None, Some(component)) = (own[free], own[bound]) {
            let common = around.entry(regions.find(free)).or_insert(component);
            *common = common_component(model, *common, component);
        }
    }
    (0..own.len()).map(|node| own[node].or_else(|| around.get(&regions.find(node)).copied()).flatten()).collect()
}
