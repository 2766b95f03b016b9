//! Which start points the environment fires when no scenario says. docs/jucmnav.md has the rules.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::cases::{self, Stimuli};
use super::document::*;
use crate::front::import::name;
use crate::front::model::Phrase;

pub fn add_environment(doc: &mut Document) {
    let plugged: FxHashSet<MapId> =
        doc.maps.ids().flat_map(|map| doc.plugins(map)).map(|binding| binding.plugin).collect();
    let live = live_maps(doc, &plugged);
    let entered = live.iter().flat_map(|&map| doc.plugins(map)).flat_map(|binding| &binding.entries);
    let entered: FxHashSet<NodeId> = entered.map(|entry| entry.1).collect();
    let can_fail = live
        .iter()
        .flat_map(|&map| &doc.maps[map].nodes)
        .any(|&node| matches!(doc.nodes[node].kind, Construct::FailurePoint { .. }));
    let (mut openers, mut stimuli, mut led_to) = (vec![], Stimuli::new(), vec![]);
    for map in doc.maps.ids() {
        let mut starts = Starts::default();
        for node in doc.maps[map].nodes.clone() {
            let Node { kind: Construct::Start { launch, .. }, ins, .. } = &mut doc.nodes[node] else { continue };
            let handles_failures = can_fail && *launch != Launch::Manual && live.contains(&map);
            if !handles_failures {
                *launch = Launch::Manual;
            }
            if entered.contains(&node) {
                starts.entered.push(node);
            } else if handles_failures {
                starts.handlers.push(node);
            } else if live.contains(&map) && ins.is_empty() {
                if !doc.dormant.contains(&node) {
                    starts.free.push(node);
                }
            } else if live.contains(&map) {
                led_to.push(node);
            }
        }
        openers.extend(sort_starts(doc, starts, &mut stimuli));
    }
    let dependent = stimuli.keys().copied().chain(led_to).sorted().collect_vec();
    for start in cases::self_starting(doc, &openers, &dependent, &stimuli) {
        stimuli.shift_remove(&start);
        openers.push(start);
    }
    if openers.is_empty()
        && let Some(start) = doc.nodes.iter().find(|node| matches!(node.kind, Construct::Start { .. }))
    {
        doc.leave_out(start.identity.line, "every path, since no start point fires by itself".into(), &[]);
    }
    let cases = cases::use_cases(doc, &openers, &stimuli);
    let is_plain = |&start: &NodeId| {
        let is_guarded = doc.conditions(start).any(|condition| !condition.is("true"));
        !plugged.contains(&doc.nodes[start].map) && (openers.len() == 1 || !is_guarded)
    };
    if cases.len() <= 1 && openers.iter().all(is_plain) {
        for start in openers {
            if let Construct::Start { launch, .. } = &mut doc.nodes[start].kind {
                *launch = Launch::Root;
            }
        }
    } else {
        choose_among(doc, &cases);
    }
    stimuli.into_iter().for_each(|(start, served)| fire_on_demand(doc, start, &served));
}

/// The root maps that are neither aspects nor their patterns, and all that they plug in.
fn live_maps(doc: &Document, plugged: &FxHashSet<MapId>) -> IndexSet<MapId> {
    let is_aspect = |map: MapId| {
        let mut kinds = doc.maps[map].nodes.iter().map(|&node| &doc.nodes[node].kind);
        kinds.any(|kind| matches!(kind, Construct::Anything | Construct::Stub(Stub { pointcut: true, .. })))
    };
    let mut live: IndexSet<MapId> = doc.maps.ids().filter(|map| !plugged.contains(map) && !is_aspect(*map)).collect();
    let mut next = 0;
    while let Some(&map) = live.get_index(next) {
        live.extend(doc.plugins(map).map(|binding| binding.plugin));
        next += 1;
    }
    live
}

/// The start points of one map that no path leads to.
#[derive(Default)]
struct Starts {
    /// By a stub.
    entered: Vec<NodeId>,
    /// Of failures.
    handlers: Vec<NodeId>,
    free: Vec<NodeId>,
}

/// Moves to `stimuli` those free start points that serve the paths of others, and returns the rest.
fn sort_starts(doc: &Document, Starts { entered, handlers, free }: Starts, stimuli: &mut Stimuli) -> Vec<NodeId> {
    let (entered, handled, freely_reached) = (doc.reach(entered), doc.reach(handlers), doc.reach(free.clone()));
    // A handler that only rejoins the ordinary paths is no reason for those to wait for a failure.
    let needs_handler = |join: NodeId| {
        let is_free = |&link: &LinkId| freely_reached.contains(&doc.links[link].from);
        handled.contains(&join) && !doc.nodes[join].ins.iter().all(is_free)
    };
    let joins = |&node: &NodeId| {
        matches!(doc.nodes[node].kind, Construct::AndJoin) && (entered.contains(&node) || needs_handler(node))
    };
    let served = |start: NodeId| {
        let path = doc.reach_through([start], |node| !joins(&node));
        let triggered = path.iter().filter_map(|&node| doc.triggered_by(node)).filter(|wait| !path.contains(wait));
        triggered.chain(path.iter().copied().filter(joins)).unique().collect_vec()
    };
    let (openers, mut pending): (Vec<_>, Vec<_>) =
        free.iter().map(|&start| (start, served(start))).partition(|(_, served)| served.is_empty());
    let mut visited = doc.reach(entered.iter().chain(&handled).copied().chain(openers.iter().map(|opener| opener.0)));
    // Paths that only serve one another are left over, and start together.
    while let Some(index) = pending.iter().position(|(_, served)| served.iter().any(|node| visited.contains(node))) {
        let (start, served) = pending.remove(index);
        visited.extend(doc.reach([start]));
        stimuli.insert(start, served);
    }
    free.into_iter().filter(|start| !stimuli.contains_key(start)).collect()
}

/// Adds a root map that runs any one of the use cases.
fn choose_among(doc: &mut Document, cases: &[Vec<NodeId>]) {
    let map = doc.add_map(Identity::added("Environment", 1), false);
    let add = |doc: &mut Document, name: &str, kind| doc.add_node(map, Identity::added(name, 1), kind);
    let mut source = add(doc, "begin", Construct::Start { precondition: None, launch: Launch::Root });
    if cases.len() > 1 {
        let fork = add(doc, "use_case", Construct::OrFork);
        doc.connect(source, fork);
        source = fork;
    }
    let mut stubs: IndexMap<MapId, (NodeId, PluginBinding)> = IndexMap::new();
    for case in cases {
        let mut from = source;
        if case.len() > 1 {
            from = add(doc, "together", Construct::AndFork);
            doc.connect(source, from);
        }
        for &start in case {
            let plugin = doc.nodes[start].map;
            let (stub, binding) = stubs.entry(plugin).or_insert_with(|| {
                let stub = add(doc, &doc.maps[plugin].identity.name.clone(), Construct::Point);
                (stub, PluginBinding { line: 1, plugin, replicas: 1, casts: vec![0], ..PluginBinding::default() })
            });
            binding.entries.push((doc.connect(from, *stub), start));
            doc.nodes[start].idle = true;
        }
        // With a guard the choice is a step of its own, so a use case that is stuck from the start still shows.
        let branch = doc.nodes[source].outs[doc.nodes[source].outs.len() - 1];
        doc.links[branch].condition = Some(Snippet::native(Phrase::truth(true), 1));
        doc.links[branch].label = Some(case.iter().map(|&start| doc.nodes[start].title()).join(" + "));
    }
    for (stub, binding) in stubs.into_values() {
        doc.nodes[stub].kind = Construct::Stub(Stub { bindings: vec![binding], ..Stub::default() });
    }
}

/// Adds a loop that fires `start` while a token waits at a `served` node and no earlier firing is under way.
fn fire_on_demand(doc: &mut Document, start: NodeId, served: &[NodeId]) {
    let at = |node: &NodeId| Phrase::call("at", vec![Phrase::Atom(name(&doc.nodes[*node].key))]);
    let rests = |node: &&NodeId| match doc.nodes[**node].kind {
        Construct::Start { .. } => doc.conditions(**node).any(|condition| !condition.is("true")),
        Construct::Point
        | Construct::OrJoin
        | Construct::AndFork
        | Construct::Connect
        | Construct::End { .. }
        | Construct::Anything => false,
        _ => !served.contains(node),
    };
    let path = doc.reach_through([start], |node| !served.contains(&node));
    let wanted = Phrase::any(served.iter().map(at));
    let due = Phrase::all(std::iter::once(wanted).chain(path.iter().filter(rests).map(|node| !at(node))));

    let source = doc.add_beside(start, "environment", Construct::Start { precondition: None, launch: Launch::Always });
    let (wait, fork) =
        (doc.add_beside(start, "due", Construct::WAIT), doc.add_beside(start, "fired", Construct::AndFork));
    doc.connect(source, wait);
    let fires = doc.connect(wait, fork);
    doc.links[fires].condition = Some(Snippet::native(due, doc.nodes[start].identity.line));
    doc.links[fires].label = Some("the environment acts".into());
    doc.connect(fork, start);
    let again = doc.connect(fork, wait);
    (doc.nodes[wait].idle, doc.nodes[start].idle) = (true, true);

    // An AND-join or a persistent place would hoard what comes too often, so there it fires once for each token.
    if served.iter().any(|&node| !matches!(doc.nodes[node].kind, Construct::Wait { persistent: false, .. })) {
        let rest = doc.add_beside(start, "served", Construct::WAIT);
        doc.nodes[rest].idle = true;
        doc.splice(again, rest);
        for link in served.iter().flat_map(|&node| doc.nodes[node].outs.clone()).collect_vec() {
            let (left, connect) =
                (doc.add_beside(start, "left", Construct::AndFork), doc.add_beside(start, "rearm", Construct::Connect));
            doc.splice(link, left);
            doc.connect(left, connect);
            doc.connect(connect, rest);
        }
    }
}
