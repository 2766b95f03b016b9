//! Which singleton maps need to be ones in the model. Every map is one unless its author says otherwise, and most never
//! notice: where nothing meets, an instance for each stub behaves alike and is simpler to read.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::document::*;
use crate::front::model::{Table, last_common_node};

/// The most stubs whose tokens can meet. The model has an instance for each set of them that does.
const MAX_USES: u64 = 16;

/// Leaves `singleton` set on just those maps in or below which tokens of different stubs meet or block each other.
pub fn share(doc: &mut Document) {
    let order = doc.outermost_first();
    let bindings = doc.maps.ids().flat_map(|map| doc.plugins(map)).collect_vec();
    let entered: FxHashSet<NodeId> = bindings.iter().flat_map(|it| &it.entries).map(|entry| entry.1).collect();
    // Replicas are meant to run apart, whatever their map says.
    let replicated = bindings.iter().filter(|it| it.replicas > 1).map(|it| it.plugin).collect_vec();
    replicated.into_iter().for_each(|map| doc.maps[map].singleton = false);

    let uses = uses(doc, &order, &entered);
    let mut shared: Table<MapId, Vec<NodeId>> = doc.maps.iter().map(|_| vec![]).collect();
    for &map in order.iter().rev().filter(|&&map| uses[map] > 1) {
        let below = doc.plugins(map).map(|it| it.plugin).filter(|&plugin| !doc.maps[plugin].singleton).unique();
        shared[map] =
            below.flat_map(|plugin| shared[plugin].clone()).chain(contested(doc, map, &entered)).unique().collect();
    }
    for map in order {
        doc.maps[map].singleton &= !shared[map].is_empty();
        let is_beyond_model = |&node: &NodeId| match &doc.nodes[node].kind {
            Construct::Stub(stub) => stub.synchronizing && doc.nodes[node].ins.len() > 1,
            _ => uses[map] > MAX_USES,
        };
        if let Some(node) = shared[map].iter().copied().find(is_beyond_model).filter(|_| doc.maps[map].singleton) {
            let what = format!("the meeting of tokens from different stubs at {}", doc.describe(node));
            doc.leave_out(doc.nodes[node].identity.line, what, &[node]);
            doc.maps[map].singleton = false;
        }
    }
}

/// For each map, the number of ways through stubs that lead to it, and one more if its paths also start by themselves.
fn uses(doc: &Document, outermost_first: &[MapId], entered: &FxHashSet<NodeId>) -> Table<MapId, u64> {
    let is_free = |start: NodeId| {
        let is_plain = matches!(doc.nodes[start].kind, Construct::Start { launch: Launch::Manual, .. });
        is_plain && doc.nodes[start].ins.is_empty() && !entered.contains(&start) && !doc.dormant.contains(&start)
    };
    let mut uses: Table<MapId, u64> = doc.maps.ids().map(|map| doc.starts(map).any(is_free).into()).collect();
    for &map in outermost_first {
        for binding in doc.plugins(map) {
            uses[binding.plugin] =
                uses[binding.plugin].saturating_add(uses[map].saturating_mul(binding.replicas.into()));
        }
    }
    uses
}

/// The map's blocking stubs, and the nodes at which two tokens that stubs have sent in wait for each other.
fn contested(doc: &Document, map: MapId, entered: &FxHashSet<NodeId>) -> Vec<NodeId> {
    let starts = doc.starts(map).filter(|start| entered.contains(start)).collect_vec();
    let reached = doc.reach(starts.iter().copied());
    // Numbered as in `reached`, which keeps the work in proportion to the map.
    let number = |node: NodeId| reached.get_index_of(&node).map(|at| NodeId(at as u32));
    let links = reached.iter().flat_map(|&node| &doc.nodes[node].outs).map(|&link| &doc.links[link]);
    let links = links.filter_map(|link| number(link.from).zip(number(link.to)));
    let last_common = last_common_node(starts.into_iter().filter_map(number), links);
    let is_contested = |&node: &NodeId| {
        let Node { kind, ins, .. } = &doc.nodes[node];
        let mut supplied = ins.iter().filter(|&&link| reached.contains(&doc.links[link].from));
        let meets = match kind {
            Construct::Stub(stub) if stub.blocking => return true,
            Construct::AndJoin | Construct::Stub(Stub { synchronizing: true, .. }) => supplied.count() > 1,
            _ => supplied.any(|&link| doc.is_trigger(link)),
        };
        let fork = number(node).and_then(&last_common).map(|at| &doc.nodes[reached[at.0 as usize]]);
        meets && fork.is_none_or(|fork| matches!(fork.kind, Construct::OrFork) || fork.ins.len() > 1)
    };
    reached.iter().copied().filter(is_contested).collect()
}
