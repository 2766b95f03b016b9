//! Aspects that jUCMNav has woven into the file. A marker is a stub whose plug-in is a part of the aspect's map.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::document::*;

/// The points that stand for the ways of pointcut stubs.
#[derive(Default)]
pub struct Cuts {
    pub starts: FxHashMap<LinkId, NodeId>,
    pub ends: FxHashMap<LinkId, NodeId>,
}

impl Cuts {
    /// Ends each way into the pointcut stub, and starts each way out. The stub stays as a point on one of them.
    pub fn cut(&mut self, doc: &mut Document, stub: NodeId) {
        let (ins, outs) = (doc.nodes[stub].ins.clone(), doc.nodes[stub].outs.clone());
        for &way in &ins {
            let end = doc.add_beside(stub, "entered", Construct::END);
            doc.redirect(way, end);
            self.ends.insert(way, end);
        }
        for &way in &outs {
            let start = doc.add_beside(stub, "left", Construct::Start { precondition: None, launch: Launch::Manual });
            doc.reroot(way, start);
            doc.dormant.insert(start);
            self.starts.insert(way, start);
        }
        doc.nodes[stub].kind = Construct::Point;
        if let Some(&way) = ins.iter().chain(&outs).next() {
            doc.splice(way, stub);
        }
    }
}

/// Lets a token that enters an aspect at one marker leave it at any marker of the same match. That is how an aspect
/// replaces or skips what it has matched.
pub fn join_markers(doc: &mut Document) {
    let is_marker = |&node: &NodeId| matches!(doc.nodes[node].kind, Construct::Stub(Stub { marker: true, .. }));
    let markers = doc.nodes.ids().filter(is_marker).collect_vec();
    let of_match = |&marker: &NodeId| {
        let plugin = doc.bindings(marker).first().map(|binding| binding.plugin);
        (doc.nodes[marker].map, doc.nodes[marker].identity.name.clone(), plugin)
    };
    let matches = markers.iter().copied().into_group_map_by(of_match).into_values().sorted().collect_vec();
    let mut left_by = FxHashSet::default();
    for markers in matches {
        let exits_of = |&marker: &NodeId| {
            doc.bindings(marker).iter().take(1).flat_map(|binding| &binding.exits).map(move |&exit| (marker, exit))
        };
        let exits = markers.iter().flat_map(exits_of).collect_vec();
        for (&entrance, &(exit, (way, end))) in markers.iter().cartesian_product(&exits) {
            if add_exit(doc, entrance, way, end) {
                left_by.insert(exit);
            }
        }
    }
    for marker in markers {
        if doc.bindings(marker).iter().all(|binding| binding.entries.is_empty()) {
            if !left_by.contains(&marker) {
                let behaviour = format!("the aspect at {}, which no marker enters", doc.describe(marker));
                doc.leave_out(doc.nodes[marker].identity.line, behaviour, &[marker]);
            }
            doc.nodes[marker].kind = Construct::Point;
        }
    }
}

/// Leads tokens from `entrance` that come to `end` onto `way`, if any can and they have no way out there yet.
fn add_exit(doc: &mut Document, entrance: NodeId, way: LinkId, end: NodeId) -> bool {
    let Some(binding) = doc.bindings(entrance).first() else { return false };
    let is_reached = doc.reach(binding.entries.iter().map(|entry| entry.1)).contains(&end);
    if !is_reached || binding.exits.iter().any(|exit| exit.1 == end) {
        return false;
    }
    let join = doc.add_beside(entrance, "returned", Construct::OrJoin);
    doc.splice(way, join);
    let tunnel = doc.connect(entrance, join);
    if let Construct::Stub(stub) = &mut doc.nodes[entrance].kind {
        stub.bindings[0].exits.push((tunnel, end));
    }
    true
}
