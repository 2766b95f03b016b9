//! What people call the agents, attributes, running maps and constructs of a model.

use itertools::Itertools;

use super::plain::Checker;
use crate::front::model::{Agent, AgentId, AttributeId, Guard, Model, NodeKind};
use crate::system::control::{InstanceId, Origin, PlaceId, Via};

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
            // An importer's own map that only starts the others means nothing to the reader.
            Origin::Plugin { parent, stub, .. }
                if self.node(*parent, *stub).generated && self.control.instances[*parent].is_root() =>
            {
                map.name.clone()
            }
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
        format!("{}.{}", self.instance_name(place.instance), self.node(place.instance, place.node).title())
    }

    /// The construct that `via` passes, such as `or_fork decide`. Nothing for a responsibility or a plain edge.
    pub fn construct(&self, via: Via) -> Option<String> {
        let map = |instance: InstanceId| &self.model.maps[self.control.instances[instance].map];
        match via {
            Via::Leave(instance, node) | Via::Pass(instance, node) => {
                let node =
                    Some(self.node(instance, node)).filter(|node| !node.generated && !map(instance).generated)?;
                Some(format!("{} {}", keyword(&node.kind)?, node.title()))
            }
            Via::Timeout(instance, node) => Some(format!("timeout {}", self.node(instance, node).title())),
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

fn keyword(kind: &NodeKind) -> Option<&'static str> {
    Some(match kind {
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
