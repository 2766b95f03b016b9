//! What people call the agents, attributes, running maps and constructs of a model.

use itertools::Itertools;

use super::plain::Checker;
use crate::front::model::{Agent, AgentId, AttributeId, Guard, Look, Model, Node, NodeId, NodeKind, Span};
use crate::system::control::{InstanceId, Move, Origin, PlaceId, Via};

/// An agent and those around it, outermost first.
pub fn lineage(model: &Model, agent: Option<AgentId>) -> Vec<&Agent> {
    let mut agents = agent.into_iter().flat_map(|agent| model.lineage(agent)).map(|id| &model.agents[id]).collect_vec();
    agents.reverse();
    agents
}

/// `Outer.Inner[1]`.
pub fn agent(model: &Model, agent: AgentId, indexes: &[usize]) -> String {
    let mut indexes = indexes.iter();
    let parts = lineage(model, Some(agent)).into_iter().map(|agent| {
        let index = agent.copies.and_then(|_| indexes.next()).map(|index| format!("[{index}]"));
        let own_name = &agent.name[agent.parent.map_or(0, |parent| model.agents[parent].name.len() + 1)..];
        format!("{own_name}{}", index.unwrap_or_default())
    });
    parts.collect_vec().join(".")
}

/// A part of an attribute in the model's syntax, given selectors such as `[1]`, `.low` and `(x)`.
pub fn attribute(model: &Model, attribute: AttributeId, selectors: &[String]) -> String {
    let indexes =
        selectors.iter().map_while(|it| Some(it.strip_prefix('[')?.strip_suffix(']')?.to_owned())).collect_vec();
    model.show_attribute(attribute, &indexes) + &selectors[indexes.len()..].concat()
}

impl Checker<'_> {
    /// The root map with its arguments, then each stub and plug-in: `Call(1)/auth:Challenge`.
    pub fn instance_name(&self, id: InstanceId) -> String {
        let instance = &self.control.instances[id];
        let map = &self.model.maps[instance.map];
        match &instance.origin {
            Origin::Root(args) if args.is_empty() => map.name.clone(),
            Origin::Root(args) => {
                let args = map.params.iter().zip(args).map(|(&param, arg)| self.model.bindings[param].ty.show(arg));
                format!("{}({})", map.name, args.format(", "))
            }
            Origin::Plugin { .. } if self.control.is_launched(self.model, id) => map.name.clone(),
            Origin::Plugin { parent, stub, .. } => {
                format!("{}/{}:{}", self.instance_name(*parent), self.node(*parent, *stub).title(), map.name)
            }
        }
    }

    /// `Call(1).decide`.
    pub fn place_name(&self, id: PlaceId) -> String {
        let place = self.control.places[id];
        if self.model.maps[self.control.instances[place.instance].map].generated {
            return self.instance_name(place.instance);
        }
        self.node_name(place.instance, place.node)
    }

    /// The place that a step starts from, and its source. A step that chooses a use case goes by the first drawn node
    /// that it leaves, or else by the start point.
    pub fn origin(&self, step: &Move) -> (String, Span) {
        let drawn = step.passage.via.iter().filter_map(|via| match *via {
            Via::Leave(instance, node) => Some((false, (instance, node))),
            Via::Pass(instance, node) | Via::Arrive(instance, node) => Some((true, (instance, node))),
            _ => None,
        });
        let drawn = drawn.filter(|&(_, (instance, node))| !self.node(instance, node).generated);
        match self.chooses_use_case(step).then(|| drawn.min_by_key(|(only_passes, _)| *only_passes)).flatten() {
            Some((_, (instance, node))) => (self.node_name(instance, node), self.node(instance, node).span),
            None => (self.place_name(step.from), self.control.node_at(self.model, step.from).span),
        }
    }

    pub(super) fn chooses_use_case(&self, step: &Move) -> bool {
        self.model.maps[self.control.instances[self.control.places[step.from].instance].map].is_environment()
    }

    fn node_name(&self, instance: InstanceId, node: NodeId) -> String {
        format!("{}.{}", self.instance_name(instance), self.node(instance, node).title())
    }

    /// The construct that `via` passes, such as `or_fork decide`. Nothing for a responsibility or a plain edge.
    pub fn construct(&self, via: Via) -> Option<String> {
        let map = |instance: InstanceId| &self.model.maps[self.control.instances[instance].map];
        match via {
            Via::Leave(instance, node) | Via::Pass(instance, node) => {
                let node = self.node(instance, node);
                if node.generated || node.is_filler() || map(instance).generated {
                    return None;
                }
                let named = match node.kind {
                    NodeKind::Trigger(wait) if node.original_id.is_some() => self.node(instance, wait),
                    _ => node,
                };
                Some(format!("{} {}", keyword(node)?, named.title()))
            }
            Via::Timeout(instance, node) => Some(format!("timeout {}", self.node(instance, node).title())),
            Via::Enter(instance) if self.control.is_launched(self.model, instance) => None,
            Via::Enter(instance) => Some(format!("plug-in {}", map(instance).name)),
            Via::Edge(instance, edge) => match &map(instance).edges[edge].guard {
                _ if map(instance).generated => None,
                _ if let Some(label) = &map(instance).edges[edge].label => Some(crate::front::import::quoted(label)),
                Guard::Always => None,
                Guard::When(guard) => Some(format!("[{}]", self.model.show(guard))),
                Guard::Else => Some("[else]".into()),
            },
            Via::Abort(place) => Some(format!("abort at {}", self.place_name(place))),
            Via::Arrive(..) => None,
        }
    }
}

fn keyword(node: &Node) -> Option<&'static str> {
    Some(match &node.kind {
        _ if node.look == Some(Look::EmptyStub) => "stub",
        _ if node.look == Some(Look::FailurePoint) => "failure_point",
        _ if node.look == Some(Look::Timer) => "timer",
        NodeKind::Do { .. } => return None,
        NodeKind::Start { .. } => "start",
        NodeKind::End { .. } => "end",
        NodeKind::OrFork => "or_fork",
        NodeKind::OrJoin => "or_join",
        NodeKind::Point => "point",
        NodeKind::AndFork => "and_fork",
        NodeKind::AndJoin => "and_join",
        NodeKind::Wait(wait) if wait.is_timer => "timer",
        NodeKind::Wait(_) => "wait",
        NodeKind::Trigger(_) => "trigger",
        NodeKind::Stub { .. } => "stub",
    })
}
