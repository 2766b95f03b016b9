//! The maps as graphs, every instance of them, and where a running token goes next.

use itertools::Itertools;
use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::singletons::Singletons;
use super::{Holds, Instance, InstanceId, Origin, Place, Via, WayBack};
use crate::front::model::{
    Armed, Diagnostic, EdgeId, Guard, Id, Map, MapId, Model, Node, NodeId, NodeKind, Plugin, Table, Type,
};

/// The most nodes of all instances of all maps together.
const MAX_NODES: usize = 4_000_000;

pub struct Graph<'m> {
    pub model: &'m Model,
    pub instances: Table<InstanceId, Instance>,
    maps: Table<MapId, DiGraph<(), EdgeId>>,
    /// The instance of each stub's first plug-in; those of the others follow it.
    plugged: FxHashMap<(InstanceId, NodeId), InstanceId>,
    pub(super) singletons: Singletons,
    /// For each map, how many numbers its instances have taken.
    numbers: Table<MapId, usize>,
    /// Of all instances together.
    nodes: usize,
}

/// A token about to reach a node, along an edge or as it is started.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hop {
    pub instance: InstanceId,
    pub node: NodeId,
    pub way: Option<EdgeId>,
}

/// What the node does with it.
pub enum Reception {
    Rests(Place),
    /// It rests there unless that completes the AND-join.
    Joins(Place),
    Passes(Vec<Hop>),
}

impl<'m> Graph<'m> {
    pub fn new(model: &'m Model) -> Result<Self, Diagnostic> {
        let mut graph = Graph::without_instances(model);
        for (id, map) in model.maps.entries().filter(|(_, map)| map.is_root) {
            let types = map.params.iter().map(|&param| &model.bindings[param].ty);
            for args in Type::tuples(types, MAX_NODES).ok_or_else(|| too_many(map))? {
                graph.add(id, Origin::Root(args), vec![])?;
            }
        }
        graph.plug_in_from(InstanceId(0))?;
        Ok(graph)
    }

    /// The graph behind the control that has these instances.
    pub fn with(model: &'m Model, instances: &Table<InstanceId, Instance>) -> Self {
        let mut graph = Graph { instances: instances.clone(), ..Graph::without_instances(model) };
        for (id, instance) in instances.entries() {
            if let [WayBack { parent, stub, plugin: 0 }] = instance.ways_back[..] {
                graph.plugged.insert((parent, stub), id);
            }
        }
        graph
    }

    fn without_instances(model: &'m Model) -> Self {
        let (instances, plugged, singletons, nodes) = Default::default();
        let (maps, numbers) = (model.maps.iter().map(links).collect(), model.maps.iter().map(|_| 0).collect());
        Graph { model, instances, maps, plugged, singletons, numbers, nodes }
    }

    pub(super) fn add(
        &mut self,
        map: MapId,
        origin: Origin,
        ways_back: Vec<WayBack>,
    ) -> Result<InstanceId, Diagnostic> {
        self.nodes += self.model.maps[map].nodes.len() + 1;
        if self.nodes > MAX_NODES {
            return Err(too_many(&self.model.maps[map]));
        }
        let id = InstanceId::new(self.instances.len());
        let first_twin = self.join_twins(id, map, ways_back.first());
        let number = if first_twin == id {
            self.numbers[map] += 1;
            self.numbers[map] - 1
        } else {
            self.instances[first_twin].number
        };
        Ok(self.instances.push(Instance { map, number, origin, first_twin, ways_back }))
    }

    /// Adds the plug-ins of `parent` and of all later instances, and theirs in turn.
    pub(super) fn plug_in_from(&mut self, mut parent: InstanceId) -> Result<(), Diagnostic> {
        while parent.index() < self.instances.len() {
            for (stub, node) in self.map(parent).nodes.entries() {
                let NodeKind::Stub { plugins, .. } = &node.kind else { continue };
                self.plugged.insert((parent, stub), InstanceId::new(self.instances.len()));
                for (plugin, entry) in plugins.iter().enumerate() {
                    self.add(
                        entry.map,
                        Origin::Plugin { parent, stub, plugin },
                        vec![WayBack { parent, stub, plugin }],
                    )?;
                }
            }
            parent.0 += 1;
        }
        Ok(())
    }

    /// The start points that hold a token at first in the instance, with what arms them.
    pub fn armed(&self, instance: InstanceId) -> impl Iterator<Item = (Hop, Armed)> {
        let running = &self.instances[instance];
        self.map(instance).nodes.entries().filter_map(move |(node, start)| {
            let NodeKind::Start { armed, .. } = start.kind else { return None };
            let has_token = match armed {
                Armed::Always => running.first_twin == instance,
                Armed::InRoot => running.is_root(),
                Armed::Never => false,
            };
            has_token.then_some((Hop { instance, node, way: None }, armed))
        })
    }

    pub fn map(&self, instance: InstanceId) -> &'m Map {
        &self.model.maps[self.instances[instance].map]
    }

    pub fn node(&self, instance: InstanceId, node: NodeId) -> &'m Node {
        &self.map(instance).nodes[node]
    }

    /// In the order written.
    pub fn edges(&self, instance: InstanceId, node: NodeId, direction: Direction) -> Vec<EdgeId> {
        let links = self.maps[self.instances[instance].map].edges_directed(NodeIndex::new(node.index()), direction);
        links.map(|link| *link.weight()).sorted_unstable().collect()
    }

    pub fn along(&self, instance: InstanceId, edge: EdgeId) -> Hop {
        Hop { instance, node: self.map(instance).edges[edge].to, way: Some(edge) }
    }

    /// Every way out of the node but its timeout paths.
    pub fn onward(&self, instance: InstanceId, node: NodeId) -> Vec<Hop> {
        let regular =
            self.edges(instance, node, Outgoing).into_iter().filter(|&edge| !self.map(instance).edges[edge].is_timeout);
        regular.map(|edge| self.along(instance, edge)).collect()
    }

    pub fn plugin(&self, instance: InstanceId, stub: NodeId, plugin: usize) -> InstanceId {
        InstanceId::new(self.plugged[&(instance, stub)].index() + plugin)
    }

    /// The start points of one plug-in that a token on this way into a stub enters.
    pub fn entries(&self, instance: InstanceId, way: EdgeId, plugin: usize) -> Vec<Hop> {
        let edge = &self.map(instance).edges[way];
        let starts = edge.entries.iter().filter(|(of, _)| *of == plugin);
        starts.map(|&(_, node)| Hop { instance: self.plugin(instance, edge.to, plugin), node, way: None }).collect()
    }

    pub fn receive(&self, hop: Hop, via: &mut Vec<Via>) -> Reception {
        let Hop { instance, node, way } = hop;
        via.extend(way.map(|edge| Via::Edge(instance, edge)));
        let place = |way| Place { instance, node, holds: Holds::Tokens(way) };
        let kind = &self.node(instance, node).kind;
        let reception = match (kind, way) {
            (NodeKind::Do { .. } | NodeKind::OrFork | NodeKind::Wait(_), _) => Reception::Rests(place(None)),
            (NodeKind::Start { guard: Some(_), .. }, _) => Reception::Rests(place(way)),
            (NodeKind::AndJoin, _) => Reception::Joins(place(way)),
            (NodeKind::Stub { plugins, .. }, Some(way)) => match plugins[..] {
                [Plugin { guard: Guard::Always, on_entry: None, .. }] => {
                    via.extend([Via::Pass(instance, node), Via::Enter(self.plugin(instance, node, 0))]);
                    return Reception::Passes(self.entries(instance, way, 0));
                }
                _ => Reception::Rests(place(Some(way))),
            },
            (NodeKind::End { .. }, _) => {
                Reception::Passes([self.exits(instance, node), self.onward(instance, node)].concat())
            }
            _ => Reception::Passes(self.onward(instance, node)),
        };
        let passes = matches!(reception, Reception::Passes(_));
        via.push(if passes { Via::Pass(instance, node) } else { Via::Arrive(instance, node) });
        reception
    }

    /// The ways by which a token at a plug-in's end point leaves the stubs that it came through.
    pub(super) fn exits(&self, instance: InstanceId, end: NodeId) -> Vec<Hop> {
        let exits = |&WayBack { parent, stub, plugin }: &WayBack| {
            let bound = move |&edge: &EdgeId| self.map(parent).edges[edge].exits.contains(&(plugin, end));
            self.edges(parent, stub, Outgoing).into_iter().filter(bound).map(move |edge| self.along(parent, edge))
        };
        self.instances[instance].ways_back.iter().flat_map(exits).collect()
    }

    /// An error for each cycle that a token could run round for ever within one step.
    pub fn restless_cycles(&self) -> Vec<Diagnostic> {
        let mut flow = self.instant_flow();
        // An AND-join is a place to rest unless endless tokens can come on all its ways in.
        let mut supply: Vec<usize> =
            flow.node_indices().map(|at| flow.neighbors_directed(at, Incoming).count()).collect();
        let mut finite: Vec<NodeIndex> = flow.node_indices().filter(|at| supply[at.index()] == 0).collect();
        while let Some(at) = finite.pop() {
            for next in flow.neighbors(at) {
                let needs_all = flow[next].way.is_none()
                    && matches!(self.node(flow[next].instance, flow[next].node).kind, NodeKind::AndJoin);
                if supply[next.index()] > 0 {
                    supply[next.index()] = if needs_all { 0 } else { supply[next.index()] - 1 };
                    if supply[next.index()] == 0 {
                        finite.push(next);
                    }
                }
            }
        }
        flow = flow.filter_map(|at, hop| (supply[at.index()] > 0).then_some(*hop), |_, _| Some(()));
        let cycles = petgraph::algo::kosaraju_scc(&flow)
            .into_iter()
            .filter(|cycle| cycle.len() > 1 || flow.contains_edge(cycle[0], cycle[0]));
        let nodes = cycles.map(|cycle| {
            cycle
                .iter()
                .map(|&at| self.node(flow[at].instance, flow[at].node))
                .sorted_by_key(|node| node.span)
                .collect_vec()
        });
        let error = |nodes: Vec<&Node>| {
            let names = nodes.iter().map(|node| format!("`{}`", node.title())).unique().take(8).join(", ");
            Diagnostic::error(
                nodes[0].span,
                format!("a token would run round this cycle for ever without a place to rest: {names}"),
            )
            .with_help("put a responsibility, a waiting place or an OR-fork on the cycle")
        };
        nodes.map(error).unique_by(|error| error.span).sorted_by_key(|error| error.span).collect()
    }

    /// Which hop leads to which within one step. An AND-join fires as a hop with no way in.
    fn instant_flow(&self) -> DiGraph<Hop, ()> {
        let mut flow = DiGraph::new();
        let mut known = FxHashMap::default();
        let mut link = |from: Hop, to: Hop| {
            let [from, to] = [from, to].map(|hop| *known.entry(hop).or_insert_with(|| flow.add_node(hop)));
            flow.add_edge(from, to, ());
        };
        for instance in self.instances.ids() {
            let map = self.map(instance);
            let starts =
                map.nodes.entries().filter(|(_, node)| matches!(node.kind, NodeKind::Start { .. } | NodeKind::AndJoin));
            let started = starts.map(|(node, _)| Hop { instance, node, way: None });
            for hop in map.edges.ids().map(|edge| self.along(instance, edge)).chain(started) {
                match (self.receive(hop, &mut vec![]), hop.way) {
                    (Reception::Rests(_), _) => {}
                    (Reception::Joins(_), Some(_)) => link(hop, Hop { way: None, ..hop }),
                    (Reception::Joins(_), None) => {
                        self.onward(instance, hop.node).into_iter().for_each(|next| link(hop, next))
                    }
                    (Reception::Passes(next), _) => next.into_iter().for_each(|next| link(hop, next)),
                }
            }
        }
        flow
    }
}

fn too_many(map: &Map) -> Diagnostic {
    Diagnostic::error(map.span, format!("with all copies of `{}`, the maps have over {MAX_NODES} nodes", map.name))
}

fn links(map: &Map) -> DiGraph<(), EdgeId> {
    let mut graph = DiGraph::with_capacity(map.nodes.len(), map.edges.len());
    for _ in map.nodes.iter() {
        graph.add_node(());
    }
    graph.extend_with_edges(map.edges.entries().map(|(id, edge)| (edge.from.0, edge.to.0, id)));
    graph
}
