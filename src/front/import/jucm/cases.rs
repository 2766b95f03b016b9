//! Use cases: the sets of start points that must fire together, because their paths need or disturb one another.

use fixedbitset::FixedBitSet;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::document::*;
use crate::front::model::Id;

/// A start point that serves waiting tokens, and the nodes where they wait.
pub type Stimuli = IndexMap<NodeId, Vec<NodeId>>;

/// What the paths from one start point can touch, in all maps.
#[derive(Default)]
struct Extent {
    links: FixedBitSet,
    /// Those among them that take no failure to reach.
    regular_links: FixedBitSet,
    nodes: FixedBitSet,
    /// They can lead to that start point again.
    restarts: bool,
    /// The AND-joins, synchronizing stubs and places with a trigger.
    meetings: Vec<NodeId>,
    /// The variables that its conditions or its code name, and those that its code names.
    reads: FixedBitSet,
    writes: FixedBitSet,
}

/// Those of the `candidates` that no path of the `openers` leads to, but their own paths do. Left as they are, they
/// would wait for themselves.
pub fn self_starting(doc: &Document, openers: &[NodeId], candidates: &[NodeId], stimuli: &Stimuli) -> Vec<NodeId> {
    if candidates.is_empty() {
        return vec![];
    }
    let surveyor = Surveyor::new(doc, stimuli);
    let mut reached = FixedBitSet::with_capacity(doc.nodes.len());
    for &opener in openers {
        reached.union_with(&surveyor.extent(opener).nodes);
    }
    let mut found = vec![];
    for &start in candidates {
        if reached.contains(start.index()) {
            continue;
        }
        let extent = surveyor.extent(start);
        if extent.restarts {
            reached.union_with(&extent.nodes);
            found.push(start);
        }
    }
    found
}

/// Each of the `openers` is in at least one use case.
pub fn use_cases(doc: &Document, openers: &[NodeId], stimuli: &Stimuli) -> Vec<Vec<NodeId>> {
    // Declarations can tie paths together in ways that are not looked into here.
    if openers.len() == 1 || !doc.declarations.is_empty() {
        return vec![openers.to_vec()];
    }
    let surveyor = Surveyor::new(doc, stimuli);
    let extents = openers.iter().map(|&start| surveyor.extent(start)).collect_vec();
    let mut cases: Vec<Vec<usize>> = vec![];
    let mut placed = FixedBitSet::with_capacity(openers.len());
    for first in 0..openers.len() {
        if !placed.contains(first) {
            let case = partners(doc, &extents, first);
            placed.extend(case.iter().copied());
            cases.retain(|earlier| !earlier.iter().all(|member| case.binary_search(member).is_ok()));
            cases.push(case);
        }
    }
    cases.into_iter().map(|case| case.into_iter().map(|member| openers[member]).collect()).collect()
}

/// `first`, one supplier for each token or trigger that the paths lack, and all that share data with them.
fn partners(doc: &Document, extents: &[Extent], first: usize) -> Vec<usize> {
    let mut members = indexmap::IndexSet::from([first]);
    let mut supplied = extents[first].regular_links.clone();
    let mut met = FxHashSet::default();
    let mut next = 0;
    while let Some(own) = members.get_index(next).map(|&member| &extents[member]) {
        let mut join = |member: usize, supplied: &mut FixedBitSet| {
            if members.insert(member) {
                supplied.union_with(&extents[member].regular_links);
            }
        };
        let disturbs = |other: &Extent| !own.writes.is_disjoint(&other.reads) || !own.reads.is_disjoint(&other.writes);
        extents.iter().positions(disturbs).for_each(|member| join(member, &mut supplied));
        for &meeting in own.meetings.iter().filter(|&&meeting| met.insert(meeting)) {
            let ins = doc.nodes[meeting].ins.iter().copied();
            let needs = match doc.nodes[meeting].kind {
                Construct::Wait { .. } => vec![ins.filter(|&link| doc.is_trigger(link)).collect_vec()],
                _ => ins.map(|link| vec![link]).collect(),
            };
            for any_of in needs {
                let supplies = |links: &FixedBitSet| any_of.iter().any(|link| links.contains(link.index()));
                let by_failure = || extents.iter().position(|other| supplies(&other.links));
                if !supplies(&supplied)
                    && let Some(member) =
                        extents.iter().position(|other| supplies(&other.regular_links)).or_else(by_failure)
                {
                    join(member, &mut supplied);
                }
            }
        }
        next += 1;
    }
    members.into_iter().sorted().collect()
}

struct Surveyor<'d> {
    doc: &'d Document,
    /// The start points that fire because a token comes to a node.
    prompts: FxHashMap<NodeId, Vec<NodeId>>,
    /// The ways out of stubs that an end point is bound to.
    exits: FxHashMap<NodeId, Vec<LinkId>>,
    /// For each node, the numbers of the names in its conditions, and of those in its code.
    names: Vec<[Vec<usize>; 2]>,
}

impl<'d> Surveyor<'d> {
    fn new(doc: &'d Document, stimuli: &Stimuli) -> Self {
        let of_kind =
            |test: fn(&Construct) -> bool| doc.nodes.ids().filter(|&node| test(&doc.nodes[node].kind)).collect_vec();
        let failures = of_kind(|kind| matches!(kind, Construct::FailurePoint { .. }));
        let handlers = of_kind(|kind| matches!(kind, Construct::Start { launch: Launch::Failure | Launch::Abort, .. }));
        let served = stimuli.iter().flat_map(|(&start, served)| served.iter().map(move |&node| (node, start)));
        let exits = doc.nodes.ids().flat_map(|node| doc.bindings(node)).flat_map(|binding| &binding.exits);
        let items = doc.enumerations.iter().flat_map(|enumeration| &enumeration.items).map(|item| item.to_lowercase());
        let keywords = "true false if else then not and or xor pre post req action let by int bool".split(' ');
        let mut constants: FxHashSet<String> = items.chain(keywords.map(String::from)).collect();
        doc.variables.iter().for_each(|variable| _ = constants.remove(&variable.identity.name.to_lowercase()));
        let mut numbers = indexmap::IndexSet::new();
        let mut names_in = |texts: &mut dyn Iterator<Item = &Snippet>| {
            let words = texts.flat_map(|text| text.text.split(|c: char| !c.is_alphanumeric() && c != '_'));
            let names = words.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit())).map(str::to_lowercase);
            names.filter(|name| !constants.contains(name)).map(|name| numbers.insert_full(name).0).collect_vec()
        };
        let names = |node| {
            [names_in(&mut doc.conditions(node)), names_in(&mut doc.code(node).into_iter().chain(doc.protocol(node)))]
        };
        Surveyor {
            doc,
            prompts: served
                .chain(failures.into_iter().cartesian_product(handlers))
                .into_group_map()
                .into_iter()
                .collect(),
            exits: exits.map(|&(link, end)| (end, link)).into_group_map().into_iter().collect(),
            names: doc.nodes.ids().map(names).collect(),
        }
    }

    fn extent(&self, start: NodeId) -> Extent {
        Extent { regular_links: self.follow(start, false).links, ..self.follow(start, true) }
    }

    fn follow(&self, start: NodeId, with_failures: bool) -> Extent {
        let doc = self.doc;
        let mut found = Extent { links: FixedBitSet::with_capacity(doc.links.len()), ..Extent::default() };
        let mut seen = FixedBitSet::with_capacity(doc.nodes.len());
        let mut pending = vec![start];
        while let Some(node) = pending.pop() {
            if seen.put(node.index()) {
                found.restarts |= node == start;
                continue;
            }
            let [tested, run] = &self.names[node.index()];
            found.reads.extend(tested.iter().chain(run).copied());
            found.writes.extend(run.iter().copied());
            let Node { kind, outs, .. } = &doc.nodes[node];
            if matches!(kind, Construct::AndJoin | Construct::Stub(Stub { synchronizing: true, .. }))
                || doc.has_trigger(node)
            {
                found.meetings.push(node);
            }
            if with_failures || !matches!(kind, Construct::FailurePoint { .. }) {
                pending.extend(self.prompts.get(&node).into_iter().flatten());
            }
            // A token leaves a stub once both the stub and a bound end point are reached, in either order.
            let finished = doc
                .bindings(node)
                .iter()
                .flat_map(|binding| &binding.exits)
                .filter(|exit| seen.contains(exit.1.index()));
            let left = self
                .exits
                .get(&node)
                .into_iter()
                .flatten()
                .filter(|&&link| seen.contains(doc.links[link].from.index()));
            let onward = outs.iter().filter(|_| doc.bindings(node).is_empty());
            for &link in finished.map(|exit| &exit.0).chain(left).chain(onward) {
                let to = doc.links[link].to;
                if !found.links.put(link.index()) && !doc.is_trigger(link) {
                    let entries = doc.bindings(to).iter().flat_map(|binding| &binding.entries);
                    pending.extend(entries.filter(|entry| entry.0 == link).map(|entry| entry.1).chain([to]));
                }
            }
        }
        Extent { nodes: seen, ..found }
    }
}
