//! A sketch as a graph without cycles.
//!
//! A link that closes a loop leads forward to the far end of a *rail*, which lies beside the loop's body from
//! before the link's target. The path is later drawn along the rail backwards.

use indexmap::IndexMap;
use itertools::Itertools;
use kurbo::Size;

use crate::model::{AgentId, Model};
use crate::report::map::labels::{GAP, TIMEOUT_SIGN_RADIUS};
use crate::report::map::sketch::common_component;
use crate::report::map::{Shape, Sketch};
use crate::report::text::Block;

#[derive(Default)]
pub struct Plan {
    /// The marks, then captions of links and ends of rails.
    pub items: Vec<Item>,
    /// Between positions in `items`.
    pub arcs: Vec<(usize, usize)>,
    /// One for each link.
    pub ways: Vec<Way>,
    pub rails: Vec<Rail>,
}

pub struct Item {
    /// `None` for the end of a rail, which only holds the rail in place.
    pub size: Option<Size>,
    pub component: Option<AgentId>,
}

pub struct Way {
    /// From the link's start, by the item for its caption if it has one.
    pub arcs: Vec<usize>,
    /// For a link that closes a loop: the rail to whose far end the arcs lead.
    pub rail: Option<usize>,
}

/// Two arcs from the near end.
pub struct Rail {
    pub to_far_end: usize,
    pub to_target: usize,
}

impl Plan {
    pub fn new(model: &Model, sketch: &Sketch) -> Plan {
        let mut plan = Plan::default();
        for mark in &sketch.marks {
            plan.item(Some(cell(mark.shape.radius(), &[&mark.name, &mark.note])), mark.component);
        }
        let ways_in = sketch.links.iter().counts_by(|link| link.to);
        let ways_out = sketch.links.iter().counts_by(|link| link.from);
        // For each mark, the last fork or join on the way to it.
        let mut origins = (0..sketch.marks.len()).collect_vec();
        let (mut rails, mut ways) = (IndexMap::new(), vec![]);
        for (index, closes_loop) in sketch.walk() {
            let link = &sketch.links[index];
            if !closes_loop && ways_in[&link.to] == 1 && ways_out.get(&link.to) == Some(&1) {
                origins[link.to] = origins[link.from];
            }
            let component = common_component(model, sketch.marks[link.from].component, sketch.marks[link.to].component);
            let mut items = vec![link.from];
            if link.is_timeout || !link.caption.is_empty() {
                let radius = if link.is_timeout { TIMEOUT_SIGN_RADIUS } else { 0.0 };
                items.push(plan.item(Some(cell(radius, &[&link.caption])), component));
            }
            // The branches of one fork share a rail to a join, unless it matters which way a token comes in.
            let tells_ways_apart = matches!(sketch.marks[link.to].shape, Shape::Bar(_) | Shape::Stub);
            let key = (link.to, origins[link.from], component, tells_ways_apart.then_some(index));
            let rail = closes_loop.then(|| *rails.entry(key).or_insert_with(|| plan.rail(link.to, component)));
            items.push(rail.map_or(link.to, |rail| plan.arcs[plan.rails[rail].to_far_end].1));
            let arcs = items.iter().tuple_windows().map(|(&from, &to)| plan.arc(from, to)).collect();
            ways.push((index, Way { arcs, rail }));
        }
        plan.ways = ways.into_iter().sorted_by_key(|&(index, _)| index).map(|(_, way)| way).collect();
        plan
    }

    fn item(&mut self, size: Option<Size>, component: Option<AgentId>) -> usize {
        self.items.push(Item { size, component });
        self.items.len() - 1
    }

    fn arc(&mut self, from: usize, to: usize) -> usize {
        self.arcs.push((from, to));
        self.arcs.len() - 1
    }

    fn rail(&mut self, target: usize, component: Option<AgentId>) -> usize {
        let (near, far) = (self.item(None, component), self.item(None, component));
        let rail = Rail { to_target: self.arc(near, target), to_far_end: self.arc(near, far) };
        self.rails.push(rail);
        self.rails.len() - 1
    }
}

/// Room for a symbol on a path, with any of the texts above or below it.
fn cell(radius: f64, texts: &[&Block]) -> Size {
    let sizes = texts.iter().map(|text| text.size());
    let text = sizes.fold(Size::ZERO, Size::max);
    Size::new(text.width.max(2.0 * radius), 2.0 * (radius + GAP + text.height))
}
