//! A column and a height for every item of a plan, and a free height for every arc in each column that it passes.

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, RankDir};
use itertools::Itertools;
use kurbo::{Rect, Size};

use super::plan::Plan;
use crate::model::{AgentId, Model};
use crate::report::map::sketch::enclosing;

const ITEM_SPACING: f64 = 4.0;
/// Between paths, and between nested boxes, where a title has to fit.
const PATH_SPACING: f64 = 22.0;

#[derive(Clone, Copy)]
pub struct Stop {
    pub column: usize,
    pub y: f64,
}

pub struct Grid {
    /// The items, then the points where arcs pass columns.
    pub stops: Vec<Stop>,
    /// For each arc, the position of its stop in every column from its first item to its last.
    arcs: Vec<Vec<usize>>,
    /// With the top left and the bottom right.
    pub frames: Vec<(AgentId, Stop, Stop)>,
}

impl Grid {
    pub fn new(model: &Model, plan: &Plan) -> Grid {
        let agents = plan.items.iter().flat_map(|item| enclosing(model, item.component)).sorted().dedup().collect_vec();
        let graph = run_dagre(model, plan, &agents);
        let area = |key: String| {
            let node = graph.node(&key).expect("dagre keeps every node");
            Rect::from_center_size((node.x.unwrap_or(0.0), node.y.unwrap_or(0.0)), (node.width, node.height))
        };
        let centres = (0..plan.items.len()).map(|item| area(item.to_string()).center()).collect_vec();
        let columns = centres.iter().map(|centre| centre.x.round() as i64).sorted().dedup().collect_vec();
        // dagre also has ranks for borders and captions, with no item in them.
        let stop = |x: f64, y: f64| Some(Stop { column: columns.binary_search(&(x.round() as i64)).ok()?, y });
        let mut stops = centres.iter().filter_map(|centre| stop(centre.x, centre.y)).collect_vec();
        let arcs = plan.arcs.iter().enumerate().map(|(arc, &(from, to))| {
            let label = graph.edge(&from.to_string(), &to.to_string(), Some(&arc.to_string()));
            let passed = label.into_iter().flat_map(|label| &label.points).filter_map(|point| stop(point.x, point.y));
            let (between, first) = (stops[from].column + 1..stops[to].column, stops.len());
            stops.extend(passed.filter(|stop| between.contains(&stop.column)));
            [from].into_iter().chain(first..stops.len()).chain([to]).collect()
        });
        let frames = agents.iter().map(|&agent| {
            let area = area(frame_key(agent));
            let columns_before = |x: f64| columns.partition_point(|&column| (column as f64) < x);
            let (first, last) = (columns_before(area.x0), columns_before(area.x1) - 1);
            (agent, Stop { column: first, y: area.y0 }, Stop { column: last, y: area.y1 })
        });
        let mut grid = Grid { arcs: arcs.collect(), frames: frames.collect(), stops };
        grid.straighten(plan);
        grid
    }

    pub fn arc(&self, arc: usize) -> Vec<Stop> {
        self.arcs[arc].iter().map(|&stop| self.stops[stop]).collect()
    }

    /// dagre averages four alignments and counts the ends of rails as nodes, which leaves needless steps in paths.
    /// This makes each stretch without forks and joins level, if it can be without passing anything.
    fn straighten(&mut self, plan: &Plan) {
        let is_rail_end = |stop: usize| plan.items.get(stop).is_some_and(|item| item.size.is_none());
        let room = |stop: usize| match plan.items.get(stop).and_then(|item| item.size) {
            Some(size) => (size.height + ITEM_SPACING) / 2.0,
            None => PATH_SPACING / 2.0,
        };
        let real = (0..self.stops.len()).filter(|&stop| !is_rail_end(stop));
        let columns = real.clone().into_group_map_by(|&stop| self.stops[stop].column);
        let steps = self.arcs.iter().flat_map(|arc| arc.iter().copied().tuple_windows());
        let next = steps.clone().into_group_map();
        let previous = steps.map(|(from, to)| (to, from)).into_group_map();
        let is_inner = |&stop: &usize| {
            !is_rail_end(stop)
                && [&next, &previous].iter().all(|ways| ways.get(&stop).is_none_or(|ways| ways.len() == 1))
        };
        let [after, before] = [&next, &previous].map(|ways| move |stop: &usize| Some(ways.get(stop)?[0]));

        for first in real.filter(|stop| is_inner(stop) && !before(stop).is_some_and(|stop| is_inner(&stop))) {
            let stretch = std::iter::successors(Some(first), |stop| after(stop).filter(is_inner)).collect_vec();
            let fits = |&y: &f64| {
                stretch.iter().all(|&stop| {
                    let Stop { column, y: now } = self.stops[stop];
                    let others = columns[&column].iter().filter(|&&other| other != stop);
                    let frames =
                        self.frames.iter().filter(|(_, left, right)| (left.column..=right.column).contains(&column));
                    let borders =
                        frames.flat_map(|(_, top, bottom)| [top.y, bottom.y]).map(|y| (y, PATH_SPACING / 2.0));
                    (others.map(|&other| (self.stops[other].y, room(other))).chain(borders))
                        .all(|(other, its_room)| (y - other) * (now - other).signum() > room(stop) + its_room - 1.0)
                })
            };
            let ends = [before(&first), after(&stretch[stretch.len() - 1])].into_iter().flatten();
            let levels = ends.filter(|&stop| !is_rail_end(stop)).chain(stretch.iter().copied());
            if let Some(y) = levels.map(|stop| self.stops[stop].y).dedup().find(fits) {
                stretch.iter().for_each(|&stop| self.stops[stop].y = y);
            }
        }
    }
}

fn frame_key(agent: AgentId) -> String {
    format!("c{}", agent.0)
}

/// Items and arcs are named by their positions. All items are equally wide, so that an x stands for a column.
fn run_dagre(model: &Model, plan: &Plan, agents: &[AgentId]) -> Graph<NodeLabel, EdgeLabel> {
    let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    for &agent in agents {
        graph.set_node(frame_key(agent), Some(NodeLabel::default()));
        graph.set_parent(&frame_key(agent), model.agents[agent].parent.map(frame_key).as_deref());
    }
    for (position, item) in plan.items.iter().enumerate() {
        let height = item.size.unwrap_or(Size::new(0.0, PATH_SPACING - ITEM_SPACING)).height;
        graph.set_node(position.to_string(), Some(NodeLabel { width: 2.0, height, ..NodeLabel::default() }));
        graph.set_parent(&position.to_string(), item.component.map(frame_key).as_deref());
    }
    let ways_in = plan.arcs.iter().counts_by(|&(_, to)| to);
    for (position, (from, to)) in plan.arcs.iter().enumerate() {
        // Heavy arcs are kept short, so a branch has its nodes near its fork and its slack before the join.
        let label = EdgeLabel { weight: if ways_in[to] == 1 { 2 } else { 1 }, ..EdgeLabel::default() };
        graph.set_edge(from.to_string(), to.to_string(), Some(label), Some(&position.to_string()));
    }
    let options = LayoutOptions {
        rankdir: RankDir::LR,
        nodesep: ITEM_SPACING,
        edgesep: PATH_SPACING,
        tie_keep_first: true,
        ..LayoutOptions::default()
    };
    dagre::layout(&mut graph, Some(options));
    graph
}
