//! Which of the parts that a model leaves out may keep an item from being reached.

use std::collections::VecDeque;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Item, Part};
use crate::front::model::{MapId, Model, NodeId, NodeKind, Omission};

type Site = (MapId, NodeId);

pub struct Causes<'m> {
    model: &'m Model,
    /// For each node, the nearest omission on the paths to it; or else on any path that is connected to it.
    nearest: IndexMap<Site, &'m Omission>,
    /// A node of each protocol.
    callers: FxHashMap<&'m str, Site>,
    /// The reason that the engines give for everything alike.
    general: String,
}

impl<'m> Causes<'m> {
    /// None if nothing is left out.
    pub fn new(model: &'m Model) -> Option<Self> {
        let general = Omission::as_reason(&model.unsupported.first()?.show(model));
        let forward = links(model);
        let both_ways = forward.iter().flat_map(|&(from, to)| [(from, to), (to, from)]).collect_vec();
        let sites = model.unsupported.iter().flat_map(|omission| omission.nodes.iter().map(move |&at| (at, omission)));
        let mut nearest: IndexMap<Site, &Omission> = sites.unique_by(|(site, _)| *site).collect();
        for links in [forward, both_ways] {
            let (next, mut pending) = (links.into_iter().into_group_map(), VecDeque::from_iter(nearest.clone()));
            while let Some((site, omission)) = pending.pop_front() {
                for &site in next.get(&site).into_iter().flatten() {
                    nearest.entry(site).or_insert_with(|| pending.push_back_mut((site, omission)).1);
                }
            }
        }
        let mut callers = FxHashMap::default();
        for (id, map) in model.maps.entries() {
            for (node, call) in map.nodes.entries().filter_map(|(node, it)| Some((node, it.kind.call()?))) {
                callers.entry(model.protocols[call.protocol].name.as_str()).or_insert((id, node));
            }
        }
        Some(Causes { model, nearest, callers, general })
    }

    /// `reason`, or the item's own if that is the general one.
    pub fn of(&self, item: &Item, reason: String) -> String {
        let model = self.model;
        let Some(site @ (map, node)) = self.site(item).filter(|_| reason == self.general) else { return reason };
        let line = |span| model.sources.location(span).line;
        let unplaced = model.unsupported.iter().filter(|omission| omission.nodes.is_empty());
        let by_line =
            || unplaced.min_by_key(|omission| line(omission.span).abs_diff(line(model.maps[map].nodes[node].span)));
        match self.nearest.get(&site).copied().or_else(by_line) {
            Some(omission) => Omission::as_reason(&omission.show(model)),
            None => "no run reaches it, but the model leaves out parts of its file on other paths".into(),
        }
    }

    fn site(&self, item: &Item) -> Option<Site> {
        Some(match item.site {
            Some((map, Part::Edge(edge))) => (map, self.model.maps[map].edges[edge].from),
            Some((map, Part::Start(node) | Part::Release(node) | Part::Timeout(node) | Part::Plugin(node, _))) => {
                (map, node)
            }
            None => *self.callers.get(item.name.as_str())?,
        })
    }
}

/// Where a token or a trigger can go next from each node.
fn links(model: &Model) -> Vec<(Site, Site)> {
    let mut links = vec![];
    for (id, map) in model.maps.entries() {
        let inside = |stub: NodeId, &(plugin, point): &(usize, NodeId)| match &map.nodes[stub].kind {
            NodeKind::Stub { plugins, .. } => Some((plugins[plugin].map, point)),
            _ => None,
        };
        for edge in map.edges.iter() {
            links.push(((id, edge.from), (id, edge.to)));
            links.extend(edge.entries.iter().filter_map(|entry| Some(((id, edge.to), inside(edge.to, entry)?))));
            links.extend(edge.exits.iter().filter_map(|exit| Some((inside(edge.from, exit)?, (id, edge.to)))));
        }
        for (node, trigger) in map.nodes.entries() {
            if let NodeKind::Trigger(wait) = trigger.kind {
                links.push(((id, node), (id, wait)));
            }
        }
    }
    links
}
