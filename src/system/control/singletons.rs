//! The instances of a singleton map. It runs once, but a token must know which stubs to leave by. So it has an instance
//! for each set of ways back. These twins share all that the map remembers, and their tokens meet.

use itertools::Itertools;
use petgraph::Direction::Incoming;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::Graph;
use super::{InstanceId, Origin, WayBack};
use crate::front::model::{Diagnostic, Links, Map, MapId, NodeId, NodeKind, last_common_node, spread};

#[derive(Default)]
pub struct Singletons {
    /// The first instance of each singleton map.
    first: FxHashMap<MapId, InstanceId>,
    /// The later twins of each instance that has any.
    twins: FxHashMap<InstanceId, Vec<InstanceId>>,
    /// The instances with several ways back.
    pools: FxHashMap<Vec<WayBack>, InstanceId>,
    /// For each map with twins, the nodes at which only the branches of one token come together again.
    reunions: FxHashMap<MapId, FxHashSet<NodeId>>,
}

impl Graph<'_> {
    /// Notes a new instance among its twins, and gives the first of them.
    pub(super) fn join_twins(&mut self, new: InstanceId, map: MapId, way_back: Option<&WayBack>) -> InstanceId {
        let first = match way_back {
            _ if self.model.maps[map].is_singleton => *self.singletons.first.entry(map).or_insert(new),
            Some(&WayBack { parent, stub, plugin }) => self.plugin(self.instances[parent].first_twin, stub, plugin),
            None => new,
        };
        if first != new {
            self.singletons.twins.entry(first).or_default().push(new);
            self.singletons.reunions.entry(map).or_insert_with(|| reunions(&self.model.maps[map]));
        }
        first
    }

    pub fn has_twins(&self, instance: InstanceId) -> bool {
        self.singletons.twins.contains_key(&self.instances[instance].first_twin)
    }

    pub fn is_reunion(&self, instance: InstanceId, node: NodeId) -> bool {
        self.singletons.reunions[&self.instances[instance].map].contains(&node)
    }

    /// The instance, and then the twins whose tokens its own can meet at the node.
    pub fn partners(&self, instance: InstanceId, node: NodeId) -> Vec<InstanceId> {
        let first = self.instances[instance].first_twin;
        let others = self.singletons.twins[&first].iter().copied().chain([first]).filter(|&twin| twin != instance);
        let may_meet = |&twin: &InstanceId| !self.is_reunion(instance, node) || self.are_akin(instance, twin);
        [instance].into_iter().chain(others.filter(may_meet)).collect()
    }

    /// Whether tokens of two twins may stem from one token.
    fn are_akin(&self, a: InstanceId, b: InstanceId) -> bool {
        let [ours, theirs] = [a, b].map(|twin| &self.instances[twin].ways_back);
        let is_common = |(ours, theirs): (&WayBack, &WayBack)| {
            self.entry_of(ours) == self.entry_of(theirs) && self.are_akin(ours.parent, theirs.parent)
        };
        a == b || [a, b].contains(&self.instances[a].first_twin) || ours.iter().cartesian_product(theirs).any(is_common)
    }

    /// What twins of the parent have in common.
    fn entry_of(&self, way: &WayBack) -> WayBack {
        WayBack { parent: self.instances[way.parent].first_twin, ..*way }
    }

    /// The twin that has the ways back of both, or else those of an instance that must be added first. The first twin
    /// holds the tokens that came through no stub, and adds nothing.
    pub fn pool(&self, a: InstanceId, b: InstanceId) -> Result<InstanceId, Vec<WayBack>> {
        let first = self.instances[a].first_twin;
        if a == first || b == first || a == b {
            return Ok(if a == first { b } else { a });
        }
        let mut ways = self.instances[a].ways_back.clone();
        for way in &self.instances[b].ways_back {
            match ways.iter_mut().find(|known| self.entry_of(known) == self.entry_of(way)) {
                Some(known) => known.parent = self.pool(known.parent, way.parent)?,
                None => ways.push(*way),
            }
        }
        ways.sort();
        match ways[..] {
            [WayBack { parent, stub, plugin }] => Ok(self.plugin(parent, stub, plugin)),
            _ => self.singletons.pools.get(&ways).copied().ok_or(ways),
        }
    }

    pub fn add_pool(&mut self, ways: Vec<WayBack>) -> Result<(), Diagnostic> {
        let WayBack { parent, stub, plugin } = ways[0];
        let map = self.instances[self.plugin(parent, stub, plugin)].map;
        let pool = self.add(map, Origin::Plugin { parent, stub, plugin }, ways.clone())?;
        self.singletons.pools.insert(ways, pool);
        self.plug_in_from(pool)
    }

    /// Whether the token that the trigger releases also leaves by the trigger's stubs. It does if no end point on the
    /// trigger's own path leads out of them.
    pub fn hands_over(&self, instance: InstanceId, trigger: NodeId, wait: NodeId) -> bool {
        let map = self.map(instance);
        let before = self.edges(instance, trigger, Incoming).into_iter().map(|edge| map.edges[edge].from);
        let path = spread(&Links::of(map).after, before, |node| node != wait);
        !map.nodes[wait].generated && path.into_iter().all(|node| self.exits(instance, node).is_empty())
    }
}

/// The nodes whose tokens and triggers all come from one AND-fork, or from a stub with one way in.
fn reunions(map: &Map) -> FxHashSet<NodeId> {
    let before = Links::of(map).before;
    let triggers = map.nodes.entries().filter_map(|(id, node)| match node.kind {
        NodeKind::Trigger(wait) => Some((id, wait)),
        _ => None,
    });
    let links = map.edges.iter().map(|edge| (edge.from, edge.to)).chain(triggers);
    let last_common = last_common_node(map.nodes.ids().filter(|&node| before[node].is_empty()), links);
    let splits = |node: NodeId| match map.nodes[node].kind {
        NodeKind::Stub { .. } => before[node].len() == 1,
        NodeKind::AndFork | NodeKind::End { .. } | NodeKind::Trigger(_) => true,
        _ => false,
    };
    map.nodes.ids().filter(|&node| last_common(node).is_some_and(splits)).collect()
}
