//! What is known of the maps before any expression is read: their nodes' names, and which plugs in which.

use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::names::{Meaning, Namespace};
use super::{NameScope, TypeChecker, build};
use crate::front::model::*;
use crate::front::syntax::{ast, limits};

#[derive(Default)]
pub struct Outline<'a> {
    /// The nodes that a path can mention.
    pub named: FxHashMap<&'a str, NodeId>,
    /// Responsibilities without a name of their own, by their protocol's.
    calls: FxHashMap<&'a str, Vec<NodeId>>,
    pub starts: Vec<NodeId>,
    pub ends: Vec<NodeId>,
    params: Vec<(&'a str, Option<Expr>)>,
    /// How often each plug-in of a stub is started.
    pub replicas: FxHashMap<Span, usize>,
    /// At least as many as there will be.
    pub instances: usize,
    /// It is a singleton whose root instance is there only for the tokens that come through no stub.
    pub is_only_plugged: bool,
    /// The running instance's copy of each attribute that its stubs and timers keep.
    pub memory: Vec<Expr>,
}

impl Outline<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.named.contains_key(name) || self.calls.contains_key(name)
    }

    pub fn all_named(&self, name: &str) -> Vec<NodeId> {
        self.named.get(name).map(|node| vec![*node]).or_else(|| self.calls.get(name).cloned()).unwrap_or_default()
    }
}

/// Whether a token can be at the node between two steps.
pub fn rests(node: &ast::Node) -> bool {
    use ast::NodeKind::*;
    !matches!(node.kind, Start(_, None) | End(_) | OrJoin | AndFork | Point | Trigger(_))
}

impl<'a> TypeChecker<'a> {
    pub(super) fn outline_maps(&mut self) {
        for written in &self.project.maps {
            let (name, span, is_singleton) = (written.name.text.clone(), written.name.span, written.is_singleton);
            let id = self.model.maps.push(Map { generated: false, is_singleton, ..build::map(name, span) });
            self.declare_position(Namespace::Map, &written.name, id.index());
            let mut outline = Outline::default();
            for (position, node) in written.nodes.iter().enumerate() {
                let (id, name) = (NodeId::new(position), node.name.text.as_str());
                match node.kind {
                    ast::NodeKind::Start(..) => outline.starts.push(id),
                    ast::NodeKind::End(_) => outline.ends.push(id),
                    ast::NodeKind::Do { .. } if !node.is_named => outline.calls.entry(name).or_default().push(id),
                    _ => {}
                }
                if node.is_named
                    && let Some(other) = outline.named.insert(name, id)
                {
                    outline.named.insert(name, other);
                    let message = format!("the map `{}` has two nodes called `{name}`", written.name.text);
                    let line = self.model.sources.location(written.nodes[other.index()].name.span).line;
                    let help = format!("the first is on line {line}; to mention it again, leave out the kind");
                    self.advise::<()>(node.name.span, message, help);
                }
            }
            self.outlines.push(outline);
        }
    }

    /// The scope of a map's guards, arguments and inline protocols.
    pub(super) fn map_scope(&self, map: MapId) -> NameScope<'a> {
        NameScope { locals: self.outlines[map].params.clone(), map: Some(map), ..NameScope::default() }
    }

    /// The map that a stub names, without a message if there is none.
    pub(super) fn plugged(&mut self, plugin: &ast::Plugin) -> Option<MapId> {
        match self.force(self.names.find(Namespace::Map, &plugin.map.text)?)? {
            Meaning::Position(position) => Some(MapId::new(position)),
            _ => None,
        }
    }

    /// Finds the root maps, and refuses stubs that are recursive, too deep or too many.
    pub(super) fn count_instances(&mut self) {
        let maps = &self.project.maps;
        let mut graph = DiGraph::<(), (usize, &ast::Name)>::new();
        maps.iter().for_each(|_| _ = graph.add_node(()));
        for (id, written) in self.outlines.ids().zip(maps) {
            let (params, locals) =
                self.within(NameScope::default(), |this| (this.bind_all(&written.params), this.scope.locals.clone()));
            (self.model.maps[id].params, self.outlines[id].params) = (params.unwrap_or_default(), locals);
            for plugin in written.nodes.iter().flat_map(ast::Node::plugins) {
                let replicas = plugin.replicas.as_ref().and_then(|replicas| self.size(replicas, 1)).unwrap_or(1);
                self.outlines[id].replicas.insert(plugin.map.span, replicas);
                if let Some(inner) = self.plugged(plugin) {
                    let ast::Map { is_root, is_singleton, .. } = maps[inner.index()];
                    self.model.maps[inner].is_root = is_root || is_singleton;
                    self.outlines[inner].is_only_plugged = is_singleton && !is_root;
                    graph.add_edge(NodeIndex::new(id.index()), NodeIndex::new(inner.index()), (replicas, &plugin.map));
                }
            }
        }
        // A scenario that starts a plug-in runs it as one more root.
        let spare = usize::from(!self.project.scenarios.is_empty());
        let (mut depths, mut total) = (vec![0; maps.len()], 0usize);
        for component in petgraph::algo::kosaraju_scc(&graph).into_iter().rev() {
            let members: rustc_hash::FxHashSet<_> = component.iter().collect();
            let mut edges = component.iter().flat_map(|map| graph.edges(*map));
            if let Some(back) = edges.find(|edge| members.contains(&petgraph::visit::EdgeRef::target(edge))) {
                let name = back.weight().1;
                self.advise::<()>(
                    name.span,
                    format!("the map `{}` is plugged into itself", name.text),
                    "a stub cannot be recursive; use a loop",
                );
                continue;
            }
            let (index, id) = (component[0], MapId::new(component[0].index()));
            let roots = if self.model.maps[id].is_root { self.root_instances(id).unwrap_or(1) } else { 0 };
            let instances = self.outlines[id].instances.saturating_add(roots);
            total = total.saturating_add(instances);
            let span = self.model.maps[id].span;
            if total > limits::INSTANCES {
                self.error(span, format!("with this one, more than {} copies of maps would run", limits::INSTANCES));
                return self.outlines.iter_mut().for_each(|outline| {
                    *outline = Outline { instances: 1, replicas: Default::default(), ..std::mem::take(outline) }
                });
            } else if depths[id.index()] == limits::NESTING + 1 {
                self.error(span, format!("this map is more than {} stubs deep", limits::NESTING));
            }
            self.outlines[id].instances = instances + if roots == 0 { spare } else { 0 };
            for edge in graph.edges(index) {
                let inner = petgraph::visit::EdgeRef::target(&edge).index();
                depths[inner] = depths[inner].max(depths[id.index()] + 1);
                let added = self.outlines[id].instances.saturating_mul(edge.weight().0);
                let count = &mut self.outlines[MapId::new(inner)].instances;
                *count = count.saturating_add(added);
            }
        }
    }

    fn root_instances(&mut self, map: MapId) -> Option<usize> {
        let types = self.types_of(&self.model.maps[map].params);
        Type::tuples(&types, limits::INSTANCES).map(|all| all.len()).or_else(|| {
            let Map { name, span, .. } = &self.model.maps[map];
            let message =
                format!("the parameters of the root map `{name}` have more than {} values", limits::INSTANCES);
            self.advise(
                *span,
                message,
                "a map that no stub names runs once for each value, so give them small finite types",
            )
        })
    }

    /// The node that a path of `map` means by `name`.
    pub(super) fn mentioned(&mut self, map: MapId, name: &ast::Name) -> Option<NodeId> {
        let outline = &self.outlines[map];
        if let Some(&node) = outline.named.get(name.text.as_str()) {
            self.mention_node(name.span, map, node);
            return Some(node);
        }
        let message = format!("the map `{}` has no node `{}`", self.model.maps[map].name, name.text);
        if outline.has(&name.text) || self.names.find(Namespace::Protocol, &name.text).is_some() {
            let help = format!(
                "`do {0}` makes a new responsibility, and `do {0} as name` one that can be mentioned",
                name.text
            );
            return self.advise(name.span, message, help);
        }
        if ["fork", "join", "choice", "merge"].contains(&name.text.as_str()) {
            return self.advise(
                name.span,
                message,
                "declare an `or_fork f`, `and_fork f`, `or_join j` or `and_join j`",
            );
        }
        self.report(self.unknown(message, &name.text, name.span, outline.named.keys().copied()))
    }

    /// The nodes that `map.node` or plain `node` means outside a map; several if they share a protocol.
    pub(super) fn nodes_named(&mut self, map: Option<&ast::Name>, node: &ast::Name) -> Option<(MapId, Vec<NodeId>)> {
        let name = node.text.as_str();
        if map.is_none() && self.names.nodes.is_empty() {
            for (id, outline) in self.outlines.entries() {
                let calls = outline.calls.keys().filter(|name| !outline.named.contains_key(*name));
                outline.named.keys().chain(calls).for_each(|name| self.names.nodes.entry(name).or_default().push(id));
            }
        }
        let map = match (map, self.names.nodes.get(name).map(Vec::as_slice)) {
            (Some(map), _) => MapId::new(self.position(Namespace::Map, map)?),
            (None, Some([only])) => *only,
            (None, Some([first, ..])) => {
                let help = format!("name the map too, as in `{}.{name}`", self.model.maps[*first].name);
                return self.advise(node.span, format!("several maps have a node `{name}`"), help);
            }
            (None, _) => {
                let known = self.names.nodes.keys().copied();
                return self.report(self.unknown(format!("no map has a node `{name}`"), name, node.span, known));
            }
        };
        let nodes = self.outlines[map].all_named(name);
        nodes.iter().for_each(|&id| self.mention_node(node.span, map, id));
        Some((map, if nodes.is_empty() { vec![self.mentioned(map, node)?] } else { nodes }))
    }
}
