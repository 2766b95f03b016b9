//! Which nodes of a map lead to which, whatever their kinds and guards.

use itertools::Itertools;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashSet;

use super::{Id, Map, NodeId, Table};

pub type Neighbours = Table<NodeId, Vec<NodeId>>;

pub struct Links {
    pub before: Neighbours,
    pub after: Neighbours,
}

impl Links {
    pub fn of(map: &Map) -> Links {
        let none = || map.nodes.iter().map(|_| vec![]).collect();
        let mut links = Links { before: none(), after: none() };
        for edge in map.edges.iter() {
            links.before[edge.to].push(edge.from);
            links.after[edge.from].push(edge.to);
        }
        links
    }
}

/// The `sources`, and what they lead to by nodes that are `open`.
pub fn spread(
    neighbours: &Neighbours,
    sources: impl IntoIterator<Item = NodeId>,
    open: impl Fn(NodeId) -> bool,
) -> FxHashSet<NodeId> {
    let mut pending = sources.into_iter().collect_vec();
    let mut reached: FxHashSet<NodeId> = pending.iter().copied().collect();
    while let Some(node) = pending.pop() {
        pending.extend(neighbours[node].iter().filter(|&&next| open(next) && reached.insert(next)));
    }
    reached
}

/// For each node, the last other one that all paths to it from the `sources` pass: its immediate dominator.
pub fn last_common_node<I: Id>(
    sources: impl IntoIterator<Item = I>,
    links: impl IntoIterator<Item = (I, I)>,
) -> impl Fn(I) -> Option<I> {
    let (root, number) = (NodeIndex::new(0), |node: I| NodeIndex::new(node.index() + 1));
    let mut graph = DiGraph::<(), ()>::new();
    graph.add_node(());
    graph.extend_with_edges(sources.into_iter().map(|source| (root, number(source))));
    graph.extend_with_edges(links.into_iter().map(|(from, to)| (number(from), number(to))));
    let dominators = dominators::simple_fast(&graph, root);
    move |node| Some(I::new(dominators.immediate_dominator(number(node))?.index().checked_sub(1)?))
}
