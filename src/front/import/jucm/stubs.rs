//! The bindings of stubs that leave something open.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::document::*;
use crate::front::model::Phrase;

/// Completes a stub's bindings where there is one way to, and blocks the ways in that lead nowhere.
pub fn bind(doc: &mut Document, node: NodeId) -> Vec<String> {
    let Construct::Stub(stub) = &mut doc.nodes[node].kind else { return vec![] };
    let (mut bindings, pointcut, marker) = (std::mem::take(&mut stub.bindings), stub.pointcut, stub.marker);
    let (ins, outs) = (doc.nodes[node].ins.clone(), doc.nodes[node].outs.clone());
    let mut faults = vec![];
    for binding in bindings.iter_mut().filter(|binding| binding.entries.is_empty()) {
        faults.push(complete(doc, node, binding));
    }
    bindings.retain(|binding| !binding.entries.is_empty());
    if !bindings.is_empty() {
        let bound: FxHashSet<LinkId> = bindings
            .iter()
            .flat_map(|binding| binding.entries.iter().chain(&binding.exits))
            .map(|pair| pair.0)
            .collect();
        for way in ins.into_iter().filter(|way| !bound.contains(way)) {
            faults.push(format!(
                "binds nothing to its way in from `{}`, where tokens are stuck",
                doc.nodes[doc.links[way].from].key
            ));
            let (stuck, end) =
                (doc.add_beside(node, "unbound", Construct::WAIT), doc.add_beside(node, "never", Construct::END));
            doc.redirect(way, stuck);
            doc.nodes[stuck].idle = doc.nodes[node].idle;
            let never = doc.connect(stuck, end);
            doc.links[never].condition = Some(Snippet::native(Phrase::truth(false), doc.links[way].line));
        }
        // A marker that replaces what follows it has such a way on purpose.
        for way in outs.into_iter().filter(|way| !bound.contains(way) && !marker) {
            faults.push(format!("binds nothing to its way out to `{}`", doc.nodes[doc.links[way].to].key));
        }
    }
    if let Construct::Stub(stub) = &mut doc.nodes[node].kind {
        stub.bindings = bindings;
    }
    if pointcut { vec![] } else { faults }
}

/// Binds every way in to the plug-in's only start point, and ways out to the end points that are clearly meant.
fn complete(doc: &mut Document, stub: NodeId, binding: &mut PluginBinding) -> String {
    let Node { ins, outs, identity: Identity { line, .. }, .. } = &doc.nodes[stub];
    let (line, plugin) = (*line, doc.maps[binding.plugin].identity.title());
    let is_plain = |&start: &NodeId| {
        doc.nodes[start].ins.is_empty()
            && matches!(doc.nodes[start].kind, Construct::Start { launch: Launch::Manual, .. })
    };
    let starts = doc.starts(binding.plugin).filter(is_plain).collect_vec();
    let (&[start], false) = (&starts[..], ins.is_empty()) else {
        if !doc
            .maps
            .ids()
            .flat_map(|map| doc.plugins(map))
            .any(|it| it.plugin == binding.plugin && !it.entries.is_empty())
        {
            doc.dormant.extend(&starts);
        }
        let behaviour = format!("the plug-in {plugin:?} of {}, which has no way in", doc.describe(stub));
        doc.leave_out(line, behaviour, &[&[stub], &starts[..]].concat());
        return format!("binds no way in to {plugin:?}, which it therefore never enters");
    };
    binding.entries.extend(ins.iter().map(|&way| (way, start)));
    if binding.exits.is_empty() && !outs.is_empty() {
        let is_end =
            |&node: &NodeId| matches!(doc.nodes[node].kind, Construct::End { .. }) && doc.nodes[node].outs.is_empty();
        let ends = doc.maps[binding.plugin].nodes.iter().copied().filter(is_end).collect_vec();
        let title = |node: NodeId| doc.nodes[node].identity.title().to_lowercase();
        for &end in &ends {
            let fits =
                |&&way: &&LinkId| outs.len() == 1 || !title(end).is_empty() && title(doc.links[way].to) == title(end);
            binding.exits.extend(outs.iter().find(fits).map(|&way| (way, end)));
        }
        if binding.exits.len() < ends.len() {
            doc.leave_out(
                line,
                format!("which way out of {} follows which end of {plugin:?}", doc.describe(stub)),
                &[stub],
            );
        }
    }
    format!("binds no way in to {plugin:?}; its only start point is taken")
}
