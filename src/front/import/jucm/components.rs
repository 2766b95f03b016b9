//! Components as agents, nested as their boxes are.

use itertools::Itertools;

use super::document::{ComponentBox, ComponentId, Document};
use crate::front::import::{Imported, name};
use crate::front::model::Names;
use crate::front::model::Table;

/// A component that lies deeper is declared at the top.
const MAX_NESTING: usize = 16;

/// Declares the agents, and returns the full name of each.
pub fn declare(doc: &Document, names: &mut Names, out: &mut Imported) -> Table<ComponentId, String> {
    let parents = parents(doc);
    let inside = parents.entries().map(|(component, &parent)| (parent, component)).into_group_map();
    let own: Table<ComponentId, String> =
        doc.components.iter().map(|of| name(&names.of(&of.identity, "component"))).collect();
    let mut paths = own.clone();
    // With `None` for the brace that closes a component.
    let mut pending = inside.get(&None).into_iter().flatten().rev().map(|&top| (Some(top), 0)).collect_vec();
    while let Some((component, depth)) = pending.pop() {
        let indent = "  ".repeat(depth);
        let Some(component) = component else {
            out.write(1, format!("{indent}}}"));
            continue;
        };
        if let Some(parent) = parents[component] {
            paths[component] = format!("{}.{}", paths[parent], own[component]);
        }
        let word = if doc.components[component].is_actor { "actor" } else { "component" };
        let protected = if doc.components[component].protected { "protected " } else { "" };
        let nested = inside.get(&Some(component));
        let brace = if nested.is_some() { " {" } else { "" };
        out.write(
            doc.components[component].identity.line,
            format!("{indent}{protected}{word} {}{brace}", own[component]),
        );
        pending.extend(nested.map(|_| (None, depth)));
        pending.extend(nested.into_iter().flatten().rev().map(|&inner| (Some(inner), depth + 1)));
    }
    paths
}

/// The boxes that lie in one of a protected component, although their own component is not declared inside that.
pub fn unprotected(doc: &Document) -> Vec<(&ComponentBox, ComponentId)> {
    let parents = parents(doc);
    let mut found = vec![];
    for frame in doc.frames.iter() {
        let declared = std::iter::successors(Some(frame.component), |&inner| parents[inner]).collect_vec();
        let drawn = std::iter::successors(frame.parent, |&inner| doc.frames[inner].parent).take(MAX_NESTING);
        let mut drawn = drawn.map(|outer| doc.frames[outer].component);
        if let Some(outer) = drawn.find(|outer| doc.components[*outer].protected && !declared.contains(outer)) {
            found.push((frame, outer));
        }
    }
    found
}

/// The parent that a definition names, or else the one that all its nested boxes agree on.
fn parents(doc: &Document) -> Table<ComponentId, Option<ComponentId>> {
    let drawn = doc
        .frames
        .iter()
        .filter_map(|frame| Some((frame.component, doc.frames[frame.parent?].component)))
        .into_group_map();
    let agreed = |component| drawn.get(&component)?.iter().copied().all_equal_value().ok();
    let mut parents: Table<ComponentId, _> =
        doc.components.entries().map(|(id, of)| of.parent.or(agreed(id))).collect();
    for component in parents.ids() {
        let mut around =
            std::iter::successors(parents[component], |&outer| parents[outer]).take(MAX_NESTING + 1).enumerate();
        if around.any(|(depth, outer)| outer == component || depth == MAX_NESTING) {
            parents[component] = None;
        }
    }
    parents
}
