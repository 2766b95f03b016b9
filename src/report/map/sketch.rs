//! What a picture of a map shows, before anything has a position.

use indexmap::IndexMap;
use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use crate::model::{AgentId, Call, Edge, EdgeId, Expr, Guard, Id, Map, MapId, Model, Node, NodeId, NodeKind};
use crate::report::text::Block;

const CAPTION_WIDTH: f64 = 132.0;
const CAPTION_LINES: usize = 3;
/// Between the paths that meet the bar of an AND-fork or AND-join, while it has room.
const BAR_PITCH: f64 = 10.0;
const MAX_BAR_RADIUS: f64 = 40.0;

#[derive(Clone, Debug, Default)]
pub struct Sketch {
    pub marks: Vec<Mark>,
    pub links: Vec<Link>,
}

/// A node as it is drawn.
#[derive(Clone, Debug)]
pub struct Mark {
    pub node: NodeId,
    pub shape: Shape,
    pub name: Block,
    /// Its condition, or a stub's plug-ins.
    pub note: Block,
    pub component: Option<AgentId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Start,
    End,
    Responsibility,
    /// An AND-fork or AND-join, with the number of paths on its fuller side.
    Bar(usize),
    WaitingPlace,
    Timer,
    Trigger,
    Stub,
    /// Paths only meet, part or go on.
    Plain,
    /// A node that an earlier sheet shows.
    Continued,
}

/// An edge as it is drawn, between positions in `marks`.
#[derive(Clone, Debug)]
pub struct Link {
    pub edge: EdgeId,
    pub from: usize,
    pub to: usize,
    pub caption: Block,
    pub is_timeout: bool,
}

impl Shape {
    /// Half the side of a square that holds the symbol.
    pub fn radius(self) -> f64 {
        match self {
            Shape::Plain => 0.0,
            Shape::Trigger | Shape::Continued | Shape::Responsibility => 7.0,
            Shape::Start | Shape::WaitingPlace => 8.0,
            Shape::End | Shape::Timer => 11.0,
            Shape::Stub => 16.0,
            Shape::Bar(paths) => (paths as f64 * BAR_PITCH / 2.0 + 4.0).clamp(12.0, MAX_BAR_RADIUS),
        }
    }
}

impl Sketch {
    pub(super) fn new(model: &Model, map: &Map) -> Sketch {
        let mut degrees = vec![(0, 0); map.nodes.len()];
        for edge in map.edges.iter() {
            degrees[edge.to.index()].0 += 1;
            degrees[edge.from.index()].1 += 1;
        }
        let components = components(model, map);
        let marks = map.nodes.entries().map(|(id, node)| {
            let (ways_in, ways_out) = degrees[id.index()];
            let (shape, name, note) = describe(model, map, node, ways_in.max(ways_out));
            Mark { node: id, shape, name: caption(&name), note: caption(&note), component: components[id.index()] }
        });
        let links = map.edges.entries().map(|(id, edge)| {
            let (from, to) = (edge.from.index(), edge.to.index());
            let text = edge_text(model, map, edge, degrees[from].1 > 1, degrees[to].0 > 1);
            Link { edge: id, from, to, caption: caption(&text), is_timeout: edge.is_timeout }
        });
        Sketch { marks: marks.collect(), links: links.collect() }
    }

    /// The links in the order of a depth-first walk from the start points, each with whether it closes a loop.
    pub(super) fn walk(&self) -> Vec<(usize, bool)> {
        let mut ways_out = vec![vec![]; self.marks.len()];
        let mut is_entered = vec![false; self.marks.len()];
        for (index, link) in self.links.iter().enumerate().rev() {
            ways_out[link.from].push(index);
            is_entered[link.to] = true;
        }
        let roots =
            (0..self.marks.len()).sorted_by_key(|&mark| (is_entered[mark], self.marks[mark].shape != Shape::Start));
        let (mut order, mut is_open) = (vec![], vec![false; self.marks.len()]);
        for root in roots {
            let mut stack = vec![root];
            while let Some(&mark) = stack.last() {
                let next = ways_out[mark].pop();
                is_open[mark] = next.is_some();
                let Some(link) = next else {
                    stack.pop();
                    continue;
                };
                let to = self.links[link].to;
                order.push((link, is_open[to]));
                if !is_open[to] {
                    stack.push(to);
                }
            }
        }
        order
    }

    /// For each link, how far to the right of the middle of its nodes it starts and ends, given how far to the right
    /// it is next to them. Paths meet a bar, a stub or a timer each at its own point, since paths that part after
    /// a node would read as an OR-fork.
    pub(super) fn ports(&self, approaches: impl Iterator<Item = [f64; 2]>) -> Vec<[f64; 2]> {
        let ends = self.links.iter().zip(approaches).enumerate().flat_map(|(index, (link, [leaving, arriving]))| {
            [((link.from, 0), (leaving, index)), ((link.to, 1), (arriving, index))]
        });
        let mut offsets = vec![[0.0; 2]; self.links.len()];
        for ((mark, end), mut links) in ends.into_group_map() {
            let spread = match self.marks[mark].shape {
                shape @ Shape::Bar(_) => shape.radius(),
                shape @ (Shape::Stub | Shape::Timer) => shape.radius() * 0.8,
                _ => continue,
            };
            links.sort_by(|a, b| a.0.total_cmp(&b.0));
            let count = links.len() as f64;
            for (rank, (_, link)) in links.into_iter().enumerate() {
                offsets[link][end] = ((2.0 * rank as f64 + 1.0) / count - 1.0) * spread;
            }
        }
        offsets
    }

    /// One sketch for each group of paths that neither meet nor share a component, or several if the group has more
    /// than `most` links. Every link is in one of them, and a node that several need is drawn in full in the first.
    pub(super) fn split(self, model: &Model, most: usize) -> Vec<Sketch> {
        let mut groups = UnionFind::new(self.marks.len() + model.agents.len());
        let mut is_linked = vec![false; self.marks.len()];
        for link in &self.links {
            groups.union(link.from, link.to);
            (is_linked[link.from], is_linked[link.to]) = (true, true);
        }
        for (index, mark) in self.marks.iter().enumerate() {
            if let Some(outermost) = enclosing(model, mark.component).last() {
                groups.union(index, self.marks.len() + outermost.index());
            }
        }
        let links = self.walk().into_iter().map(|(link, _)| &self.links[link]).map(|link| (link.from, Some(link)));
        let lone_marks = is_linked.iter().positions(|linked| !linked).map(|mark| (mark, None));
        let mut grouped = IndexMap::<_, Vec<_>>::new();
        links.chain(lone_marks).for_each(|part| grouped.entry(groups.find_mut(part.0)).or_default().push(part));

        let mut is_drawn = vec![false; self.marks.len()];
        let sheet = |parts: &[(usize, Option<&Link>)]| {
            let (mut sheet, mut positions) = (Sketch::default(), FxHashMap::default());
            let mut position = |index: usize| {
                *positions.entry(index).or_insert_with(|| {
                    let mark = self.marks[index].clone();
                    let again = std::mem::replace(&mut is_drawn[index], true);
                    sheet.marks.push(if again { mark.continued() } else { mark });
                    sheet.marks.len() - 1
                })
            };
            for &(mark, link) in parts {
                let from = position(mark);
                sheet.links.extend(link.map(|link| Link { from, to: position(link.to), ..link.clone() }));
            }
            sheet
        };
        let even_share = |count: usize| count.div_ceil(count.div_ceil(most));
        grouped.values().flat_map(|parts| parts.chunks(even_share(parts.len()))).map(sheet).collect()
    }
}

impl Mark {
    fn continued(self) -> Mark {
        Mark { shape: Shape::Continued, note: caption("(see above)"), ..self }
    }
}

fn caption(text: &str) -> Block {
    Block::wrap(text, CAPTION_WIDTH, CAPTION_LINES)
}

/// A node's shape, name and note.
fn describe(model: &Model, map: &Map, node: &Node, paths: usize) -> (Shape, String, String) {
    let title = node.label.as_ref().unwrap_or(&node.name).clone();
    let condition = |expr: &Option<Expr>| expr.as_ref().map(|expr| bracketed(model, expr)).unwrap_or_default();
    match &node.kind {
        _ if node.generated => (Shape::Plain, String::new(), String::new()),
        NodeKind::Start { guard, .. } => (Shape::Start, title, condition(guard)),
        NodeKind::End { condition: expected } => (Shape::End, title, condition(expected)),
        NodeKind::Do { may: true, .. } => (Shape::Responsibility, format!("may {title}"), String::new()),
        NodeKind::Do { .. } => (Shape::Responsibility, title, String::new()),
        NodeKind::OrFork | NodeKind::OrJoin | NodeKind::Point => (Shape::Plain, title, String::new()),
        NodeKind::AndFork | NodeKind::AndJoin => (Shape::Bar(paths), title, String::new()),
        NodeKind::Wait(wait) => {
            let protocol = user_call(model, node).map(|call| format!("do {}", model.protocols[call.protocol].name));
            let duration = wait.expiry.as_ref().map(|(duration, _)| written(model, duration));
            let note = duration.into_iter().chain([condition(&wait.condition)]).chain(protocol).join(" ");
            (if wait.is_timer { Shape::Timer } else { Shape::WaitingPlace }, title, note)
        }
        NodeKind::Trigger(place) => (Shape::Trigger, format!("trigger {}", map.nodes[*place].title()), String::new()),
        NodeKind::Stub { .. } => {
            let names = plugged_maps(model, node).map(|map| &model.maps[map].name).join(", ");
            (Shape::Stub, title.clone(), if names == title { String::new() } else { names })
        }
    }
}

/// A branch's label or guard, and the ports of a stub that has several ways out or in.
fn edge_text(model: &Model, map: &Map, edge: &Edge, many_out: bool, many_in: bool) -> String {
    let ports = |stub: NodeId, ports: &[(usize, NodeId)], shown: bool| match &map.nodes[stub].kind {
        NodeKind::Stub { plugins, .. } if shown => {
            ports.iter().map(|&(plugin, port)| model.maps[plugins[plugin].map].nodes[port].title()).unique().join(", ")
        }
        _ => String::new(),
    };
    let guard = match (&edge.label, &edge.guard) {
        (Some(label), _) if !label.trim().is_empty() => format!("[{label}]"),
        _ if map.nodes[edge.from].generated => String::new(),
        (_, Guard::Always) => String::new(),
        (_, Guard::When(condition)) => bracketed(model, condition),
        (_, Guard::Else) => "[else]".to_string(),
    };
    let parts = [ports(edge.from, &edge.exits, many_out), guard, ports(edge.to, &edge.entries, many_in)];
    parts.iter().filter(|part| !part.is_empty()).join(" → ")
}

/// As the file has it, where constants still have their names.
fn written(model: &Model, expr: &Expr) -> String {
    model.sources.text(expr.span).replace('`', "")
}

fn bracketed(model: &Model, expr: &Expr) -> String {
    format!("[{}]", written(model, expr))
}

/// The maps of a stub that have pictures; none for another node.
pub fn plugged_maps(model: &Model, node: &Node) -> impl Iterator<Item = MapId> {
    let plugins = if let NodeKind::Stub { plugins, .. } = &node.kind { plugins.as_slice() } else { &[] };
    plugins.iter().map(|plugin| plugin.map).filter(|&map| !model.maps[map].generated).unique()
}

/// The protocol that the user put on the node.
pub(super) fn user_call<'a>(model: &Model, node: &'a Node) -> Option<&'a Call> {
    let call = match &node.kind {
        NodeKind::Do { call, .. } => Some(call),
        NodeKind::Wait(wait) => wait.call.as_ref(),
        _ => None,
    };
    call.filter(|call| !model.protocols[call.protocol].generated)
}

/// The component around each node: the one that the file gives, or that takes the node's step. Other nodes go with
/// the paths around them, into the innermost component that holds all of those.
fn components(model: &Model, map: &Map) -> Vec<Option<AgentId>> {
    let is_given = map.nodes.iter().any(|node| node.component.is_some());
    let own = |node: &Node| match is_given {
        true => (!node.generated).then_some(node.component),
        false => user_call(model, node).map(|call| model.protocols[call.protocol].by.as_ref().map(|by| by.agent)),
    };
    let own = map.nodes.iter().map(own).collect_vec();
    let ends = map.edges.iter().map(|edge| (edge.from.index(), edge.to.index()));
    let mut regions = UnionFind::new(own.len());
    for (from, to) in ends.clone().filter(|&(from, to)| own[from].is_none() && own[to].is_none()) {
        regions.union(from, to);
    }
    let mut around = FxHashMap::default();
    for (free, bound) in ends.flat_map(|(from, to)| [(from, to), (to, from)]) {
        if let (None, Some(component)) = (own[free], own[bound]) {
            let common = around.entry(regions.find(free)).or_insert(component);
            *common = common_component(model, *common, component);
        }
    }
    (0..own.len()).map(|node| own[node].or_else(|| around.get(&regions.find(node)).copied()).flatten()).collect()
}

/// The component and those around it, innermost first.
pub(super) fn enclosing(model: &Model, component: Option<AgentId>) -> impl Iterator<Item = AgentId> {
    std::iter::successors(component, |&agent| model.agents[agent].parent)
}

pub(super) fn common_component(model: &Model, a: Option<AgentId>, b: Option<AgentId>) -> Option<AgentId> {
    enclosing(model, a).find(|agent| enclosing(model, b).contains(agent))
}
