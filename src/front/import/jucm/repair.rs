//! Mends sloppy maps where their meaning is clear, and notes the behaviour that the model will leave out.

use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::FxHashMap;

use super::document::*;
use super::{components, stubs};
use crate::front::import::Imported;

/// The most nodes that one warning names.
const NAMED: usize = 8;

pub fn repair(doc: &mut Document, out: &mut Imported) {
    cut_links_between_maps(doc);
    cut_recursion(doc);
    warn_of_islands(doc, out);
    fork_alternatives(doc, out);
    for node in doc.nodes.ids() {
        let faults = [stubs::bind(doc, node), ways(doc, node)].concat();
        for fault in faults {
            out.warn(doc.nodes[node].identity.line, format!("{} {fault}", doc.describe(node)));
        }
    }
    note_unsupported(doc);
    for node in doc.nodes.ids() {
        if matches!(&doc.nodes[node].kind, Construct::Stub(stub) if stub.bindings.is_empty() && !stub.pointcut) {
            let how = if doc.nodes[node].outs.len() > 1 { "leave by any one way out" } else { "pass through" };
            out.warn(doc.nodes[node].identity.line, format!("{} has no plug-in; tokens {how}", doc.describe(node)));
        }
    }
}

fn cut_links_between_maps(doc: &mut Document) {
    for link in doc.links.ids() {
        let Link { from, to, line, .. } = doc.links[link];
        if doc.nodes[from].map != doc.nodes[to].map {
            doc.leave_out(line, format!("the connection from {} to {}", doc.describe(from), doc.describe(to)), &[to]);
            let (end, source) =
                (doc.add_beside(from, "cut", Construct::END), doc.add_beside(to, "cut", Construct::Point));
            doc.splice(link, source);
            doc.redirect(link, end);
            doc.nodes[to].idle = true;
        }
    }
}

/// Drops the bindings by which a map would come to be plugged into itself.
fn cut_recursion(doc: &mut Document) {
    let uses = doc.maps.ids().flat_map(|map| doc.plugins(map).map(move |binding| (map, binding.plugin)));
    let uses: DiGraphMap<MapId, ()> = uses.collect();
    let roots_first =
        uses.nodes().sorted_by_key(|&map| (uses.neighbors_directed(map, petgraph::Incoming).count() > 0, map));
    // A binding closes a cycle if its plug-in is finished no earlier than its stub's map.
    let (mut walk, mut finished) = (petgraph::visit::DfsPostOrder::empty(&uses), FxHashMap::default());
    for root in roots_first {
        walk.move_to(root);
        while let Some(map) = walk.next(&uses) {
            finished.insert(map, finished.len());
        }
    }
    for node in doc.nodes.ids() {
        let Node { map, kind: Construct::Stub(stub), idle, .. } = &mut doc.nodes[node] else { continue };
        let recursive =
            stub.bindings.extract_if(.., |binding| finished[&binding.plugin] >= finished[map]).collect_vec();
        *idle |= !recursive.is_empty();
        for binding in recursive {
            let plugin = &doc.maps[binding.plugin].identity.name;
            doc.leave_out(binding.line, format!("the recursive plug-in {plugin:?} of {}", doc.describe(node)), &[node]);
        }
    }
}

/// Several ways out of a responsibility or an OR-join are taken as the branches of an OR-fork behind it.
fn fork_alternatives(doc: &mut Document, out: &mut Imported) {
    let branches = |&node: &NodeId| {
        let Node { kind, outs, .. } = &doc.nodes[node];
        outs.len() > 1 && matches!(kind, Construct::Responsibility { .. } | Construct::OrJoin)
    };
    let nodes = doc.nodes.ids().filter(branches).collect_vec();
    for &node in &nodes {
        let fork = doc.add_choice(node, "then");
        doc.nodes[node].outs.clone().into_iter().for_each(|way| doc.reroot(way, fork));
        doc.connect(node, fork);
    }
    if let Some(&first) = nodes.first() {
        let others =
            if nodes.len() > 1 { format!(", and those of {} more nodes,", nodes.len() - 1) } else { String::new() };
        let message = format!("the ways out of {}{others} are taken as alternatives", doc.describe(first));
        out.warn(doc.nodes[first].identity.line, message);
    }
}

/// Warns of the nodes that lie on or behind a cycle to which no path leads.
fn warn_of_islands(doc: &Document, out: &mut Imported) {
    let is_source = |&node: &NodeId| {
        let Node { kind, ins, .. } = &doc.nodes[node];
        matches!(kind, Construct::Start { .. }) || ins.iter().all(|&link| doc.is_trigger(link))
    };
    let reached = doc.reach(doc.nodes.ids().filter(is_source));
    for map in doc.maps.iter() {
        let stranded = map.nodes.iter().filter(|&node| !reached.contains(node)).map(|&node| &doc.nodes[node]);
        let stranded = stranded.filter(|node| !node.identity.is_added);
        let stranded =
            stranded.sorted_by_key(|node| !matches!(node.kind, Construct::Responsibility { .. })).collect_vec();
        let Some(first) = stranded.first() else { continue };
        let names = stranded.iter().take(NAMED).map(|node| format!("`{}`", node.key)).join(", ");
        let more =
            if stranded.len() > NAMED { format!(" and {} more nodes", stranded.len() - NAMED) } else { String::new() };
        out.warn(
            first.identity.line,
            format!("no start point leads to {names}{more} in map {:?}", map.identity.title()),
        );
    }
}

/// Gives a node as many ways out as its kind has.
fn ways(doc: &mut Document, node: NodeId) -> Vec<String> {
    let Node { kind, ins, outs, identity, .. } = &doc.nodes[node];
    let mut faults = vec![];
    if !identity.is_added && !matches!(kind, Construct::Start { .. }) && ins.iter().all(|&link| doc.is_trigger(link)) {
        faults.push("has no way in, so no token comes to it".to_string());
    }
    let most = match kind {
        Construct::OrFork | Construct::AndFork | Construct::Stub(_) | Construct::End { .. } | Construct::Point => {
            usize::MAX
        }
        Construct::Wait { timer: true, .. } => 2,
        _ => 1,
    };
    if outs.is_empty() && !matches!(kind, Construct::End { .. }) && doc.bindings(node).is_empty() {
        faults.push("has no way out; the path ends there".into());
        let end = doc.add_beside(node, "end", Construct::END);
        doc.connect(node, end);
    } else {
        for link in outs.iter().skip(most).copied().collect_vec() {
            let Link { to, line, .. } = doc.links[link];
            doc.leave_out(
                line,
                format!("the surplus way out of {} to `{}`", doc.describe(node), doc.nodes[to].key),
                &[to],
            );
            let source = doc.add_beside(node, "surplus", Construct::Point);
            doc.reroot(link, source);
        }
    }
    faults
}

fn note_unsupported(doc: &mut Document) {
    let mut left_out = vec![];
    for (id, node) in doc.nodes.entries() {
        let what = match &node.kind {
            Construct::Stub(Stub { pointcut: true, .. }) => "the aspect with the pointcut",
            Construct::Anything => "the aspect pattern with the",
            _ => continue,
        };
        left_out.push((node.identity.line, format!("{what} {}", doc.describe(id)), vec![id]));
    }
    for (frame, outer) in components::unprotected(doc) {
        let [inner, outer] = [frame.component, outer].map(|it| doc.components[it].identity.describe("component"));
        left_out.push((frame.line, format!("the protection by {outer} of {inner}, which lies elsewhere too"), vec![]));
    }
    left_out.into_iter().for_each(|(line, what, nodes)| doc.leave_out(line, what, &nodes));
}
