//! Branches: every way to go on where a map has a guard or a choice. The copies of a root map share their items.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::parts::{Part, idle_branches, passed};
use super::{Item, plain};
use crate::front::import::quoted;
use crate::front::model::{Armed, Guard, Map, MapId, Model, NodeId, NodeKind, Table};
use crate::system::control::{InstanceId, Origin};
use crate::system::formula::Term;
use crate::system::lower::{Project, TransitionId, Way};

pub fn items(project: &Project) -> Vec<Item> {
    let Project { model, control, .. } = project;
    let (contexts, context_of) = contexts(project);
    let map_of = |context: usize| control.instances[contexts[context].1].map;
    let mut items: IndexMap<(usize, Part), Item> = IndexMap::new();
    for (context, (name, instance)) in contexts.iter().enumerate() {
        let map = &model.maps[map_of(context)];
        for (part, text) in entries(project, *instance).into_iter().chain(branches(model, map)) {
            let item = Item::new(format!("branch {name}: {text}"), vec![]);
            items.insert((context, part), Item { site: Some((map_of(context), part)), ..item });
        }
    }

    let moves = project.system.transitions.entries().map(|(id, step)| (plain(id), &control.moves[step.source].passage));
    let at_start = (Way { condition: Term::bool(true), step: None }, &control.start);
    for (way, passage) in moves.chain([at_start]) {
        for key in passed(project, passage).map(|(instance, part)| (context_of[instance], part)).unique() {
            if let Some(item) = items.get_mut(&key) {
                item.ways.push(way);
            }
        }
    }

    // That no move takes a branch can be a mere matter of how the maps are put together, and then it is no item.
    let taken = items.iter().filter(|(_, item)| !item.ways.is_empty());
    let taken: FxHashSet<(MapId, Part)> = taken.map(|(&(context, part), _)| (map_of(context), part)).collect();
    let idle = idle_branches(project);
    items.retain(|&(context, part), item| {
        let key = (map_of(context), part);
        let is_unused_entry = matches!(part, Part::Start(_));
        !item.ways.is_empty() || !(is_unused_entry || taken.contains(&key) || idle.contains(&key))
    });
    starts(project).into_iter().chain(items.into_values()).collect()
}

/// The unguarded start points of a map that a generated stub enters. They stand for those of a root map.
fn entries(project: &Project, instance: InstanceId) -> Vec<(Part, String)> {
    let Project { model, control, .. } = project;
    let Origin::Plugin { parent, stub, .. } = control.instances[instance].origin else { return vec![] };
    let map = &model.maps[control.instances[instance].map];
    if map.generated || !control.node(model, parent, stub).generated {
        return vec![];
    }
    let nodes = map.nodes.entries().filter(|(_, node)| !node.generated);
    let starts = nodes.filter(|(_, node)| matches!(node.kind, NodeKind::Start { guard: None, .. }));
    starts.map(|(id, node)| (Part::Start(id), format!("start {}", node.title()))).collect()
}

/// The name and one instance of each stub context, and the context of each instance.
fn contexts(project: &Project) -> (Vec<(String, InstanceId)>, Table<InstanceId, usize>) {
    let Project { model, control, .. } = project;
    let (mut contexts, mut context_of): (Vec<(String, InstanceId)>, Table<InstanceId, usize>) = Default::default();
    let mut known = FxHashMap::default();
    for (id, instance) in control.instances.entries() {
        let map = &model.maps[instance.map].name;
        let (key, name) = match instance.origin {
            Origin::Root(_) => (None, map.clone()),
            Origin::Plugin { parent, stub, plugin } => {
                let (outer, title) = (context_of[parent], control.node(model, parent, stub).title());
                let is_launched = control.is_launched(model, id);
                let name = if is_launched { map.clone() } else { format!("{}/{title}:{map}", contexts[outer].0) };
                (Some((outer, stub, plugin)), name)
            }
        };
        context_of.push(*known.entry((instance.map, key)).or_insert_with(|| {
            contexts.push((name, id));
            contexts.len() - 1
        }));
    }
    (contexts, context_of)
}

fn branches(model: &Model, map: &Map) -> Vec<(Part, String)> {
    let guard = |guard: &Guard| match guard {
        Guard::Always => String::new(),
        Guard::When(condition) => format!(" [{}]", model.show(condition)),
        Guard::Else => " [else]".into(),
    };
    let leaving = map.edges.entries().into_group_map_by(|(_, edge)| edge.from);
    let past_filler = |node: &NodeId| match leaving.get(node).map(Vec::as_slice) {
        Some([(_, edge)]) if map.nodes[*node].is_filler() => Some(edge.to),
        _ => None,
    };
    let next_named = |node| std::iter::successors(Some(node), past_filler).take(map.nodes.len()).last().unwrap_or(node);
    let mut branches = vec![];
    for (id, node) in map.nodes.entries().filter(|(_, node)| !node.generated && !map.generated) {
        let title = node.title();
        let edges = |timeouts: bool| {
            let edges = leaving.get(&id).into_iter().flatten().filter(move |(_, edge)| edge.is_timeout == timeouts);
            edges.map(move |(id, edge)| {
                let (port, guard) = (if timeouts { ".timeout" } else { "" }, guard(&edge.guard));
                let is_drawn = node.original_id.is_some() || node.label.is_some();
                let label = edge.label.as_deref().filter(|_| is_drawn && guard.is_empty());
                let label = label.map_or(String::new(), |label| format!(" {}", quoted(label)));
                let to = map.nodes[if is_drawn { next_named(edge.to) } else { edge.to }].title();
                (Part::Edge(*id), format!("{title}{port}{guard}{label} -> {to}"))
            })
        };
        match &node.kind {
            NodeKind::OrFork => branches.extend(edges(false)),
            NodeKind::Start { guard: Some(_), .. } => branches.push((Part::Start(id), format!("start {title}"))),
            NodeKind::Wait(wait) => {
                if wait.condition.is_some() || wait.trigger.is_some() {
                    branches.push((Part::Release(id), format!("{title} is released")));
                }
                branches.extend(edges(true));
                if wait.is_timer && edges(true).next().is_none() {
                    branches.push((Part::Timeout(id), format!("{title}.timeout")));
                }
            }
            NodeKind::Stub { plugins, .. }
                if plugins.iter().any(|it| plugins.len() > 1 || !matches!(it.guard, Guard::Always)) =>
            {
                branches.extend(plugins.iter().enumerate().map(|(at, plugin)| {
                    (Part::Plugin(id, at), format!("{title} ={} {}", guard(&plugin.guard), model.maps[plugin.map].name))
                }));
            }
            _ => {}
        }
    }
    branches
}

/// The unguarded start points of root maps, so that a map without choices has a test too. The first step covers each.
fn starts(project: &Project) -> Vec<Item> {
    let Project { model, control, .. } = project;
    let marked: FxHashSet<_> = control.start.changes.iter().map(|&(place, _)| place).collect();
    let first = project.system.transitions.entries().filter_map(|(id, transition)| {
        let from = Some(control.moves[transition.source].from).filter(|from| marked.contains(from))?;
        let (root, node) = control.enclosing(control.places[from].instance, control.places[from].node).last()?;
        Some(((control.instances[root].map, node), id))
    });
    let first: std::collections::HashMap<_, Vec<TransitionId>> = first.into_group_map();
    let mut items = vec![];
    for (map_id, map) in model.maps.entries().filter(|(_, map)| map.is_root && !map.generated) {
        let onward = map.edges.iter().map(|edge| (edge.from, edge.to)).into_group_map();
        for (id, node) in map.nodes.entries().filter(|(_, node)| !node.generated) {
            if !matches!(node.kind, NodeKind::Start { guard: None, armed: Armed::InRoot | Armed::Always }) {
                continue;
            }
            let (mut pending, mut seen, mut ways) = (vec![id], FxHashSet::default(), vec![]);
            while let Some(node) = pending.pop() {
                match first.get(&(map_id, node)) {
                    _ if !seen.insert(node) => {}
                    Some(steps) => ways.extend(steps.iter().copied().map(plain)),
                    None => pending.extend(onward.get(&node).into_iter().flatten()),
                }
            }
            if ways.is_empty() {
                ways.push(Way { condition: Term::bool(true), step: None });
            }
            items.push(Item::new(format!("branch {}: start {}", map.name, node.title()), ways));
        }
    }
    items
}
