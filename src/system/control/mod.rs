//! The token game of a project's maps: where tokens can rest, and the moves between those places.
//!
//! A move is one whole step, with every fork, join, trigger and static stub on its way already
//! passed. It names the guards and protocols that it needs, but never evaluates one.

mod aborts;
mod flow;
mod graph;
mod lanes;
mod meetings;
mod nodes;
mod protection;
mod singletons;
mod steps;

pub(crate) use graph::{Graph, Hop, Reception};
pub use lanes::Lanes;

use rustc_hash::FxHashMap;

use crate::front::model::{
    AgentId, Armed, Call, Diagnostic, EdgeId, Expr, MapId, Model, NodeId, NodeKind, Pace, Protocol, Table, Value, ids,
};

/// The most tokens or triggers that one place counts. A run that needs more is inconclusive.
pub const MAX_TOKENS: i32 = 255;

ids!(InstanceId, MoveId, PlaceId);

#[derive(Clone, Debug, Default)]
pub struct Control {
    pub instances: Table<InstanceId, Instance>,
    /// Only those that tokens can reach if every guard may hold and fail.
    pub places: Table<PlaceId, Place>,
    /// What happens before the first step: `changes` gives the first marking.
    pub start: Passage,
    pub moves: Table<MoveId, Move>,
    /// For each place that an abort empties, the places of those aborts. While one is marked, the tokens count as gone.
    pub aborted_by: FxHashMap<PlaceId, Vec<PlaceId>>,
}

/// One running copy of a map.
#[derive(Clone, Debug)]
pub struct Instance {
    pub map: MapId,
    /// From 0 among the instances of its map: the value of `ExprKind::Instance`.
    pub number: usize,
    pub origin: Origin,
    /// The first of its twins, which stand for the same running map and share its number. Only a singleton map and
    /// what it plugs in have twins.
    pub first_twin: InstanceId,
    /// The stubs that its tokens leave by: that of `origin`, and those of the tokens that they have met.
    pub ways_back: Vec<WayBack>,
}

/// Entry `plugin` of a stub of `parent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WayBack {
    pub parent: InstanceId,
    pub stub: NodeId,
    pub plugin: usize,
}

#[derive(Clone, Debug)]
pub enum Origin {
    /// With the values of the map's parameters.
    Root(Vec<Value>),
    /// Entry `plugin` of that stub, whose arguments are read in `parent`.
    Plugin { parent: InstanceId, stub: NodeId, plugin: usize },
}

/// Something that a state counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub instance: InstanceId,
    pub node: NodeId,
    pub holds: Holds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holds {
    /// With their way in, at an AND-join or a stub.
    Tokens(Option<EdgeId>),
    Triggers,
}

/// One way for a token to take a step.
#[derive(Clone, Debug)]
pub struct Move {
    /// Where the moving token rests before the step.
    pub from: PlaceId,
    /// What the marking must satisfy, besides a token at `from`.
    pub needs: Vec<Need>,
    /// Guards, tested in order in the state before the step; the first with the wrong result disables it.
    pub tests: Vec<Test>,
    /// The protocols that apply, all reading the state before the step. At most one is not generated.
    pub calls: Vec<(InstanceId, Call)>,
    /// The step may never be taken.
    pub optional: bool,
    pub passage: Passage,
}

/// What tokens do in one step.
#[derive(Clone, Debug, Default)]
pub struct Passage {
    /// The net change of each place whose count changes, in the order of places.
    pub changes: Vec<(PlaceId, i32)>,
    pub via: Vec<Via>,
}

/// A condition on the marking before a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    AtLeast(PlaceId, i32),
    /// The first place counts at least so many more than the second.
    Surplus(PlaceId, PlaceId, i32),
    /// At least one of these fails.
    NotAll(Vec<Need>),
    /// None of these is marked.
    Empty(Vec<PlaceId>),
}

#[derive(Clone, Debug)]
pub struct Test {
    pub instance: InstanceId,
    pub condition: Expr,
    pub expected: bool,
}

/// One event on the way of a step's tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Via {
    /// A token leaves the node where it rested.
    Leave(InstanceId, NodeId),
    /// It does so by timing out.
    Timeout(InstanceId, NodeId),
    Edge(InstanceId, EdgeId),
    /// A stub starts this plug-in.
    Enter(InstanceId),
    /// A token passes a node without resting. An end point's condition must hold after the step.
    Pass(InstanceId, NodeId),
    /// A token comes to a node where tokens rest; the same step may take it further.
    Arrive(InstanceId, NodeId),
    /// An abort ends a token here, or drops a trigger.
    Abort(PlaceId),
}

impl Control {
    /// Fails on a cycle with no place to rest, and on maps with more moves than the stated limit.
    pub fn new(model: &Model) -> Result<Control, Vec<Diagnostic>> {
        let mut graph = graph::Graph::new(model).map_err(|error| vec![error])?;
        let cycles = graph.restless_cycles();
        if !cycles.is_empty() {
            return Err(cycles);
        }
        steps::unfold(&mut graph).map_err(|error| vec![error])
    }

    /// Whether time stands still while the move is enabled.
    pub fn is_due(&self, model: &Model, step: &Move) -> bool {
        let is_untimed_timeout = |via: &Via| match *via {
            Via::Timeout(instance, node) => {
                matches!(&self.node(model, instance, node).kind, NodeKind::Wait(wait) if wait.expiry.is_none())
            }
            _ => false,
        };
        !step.optional
            && step.paces(model).all(|pace| matches!(pace, Pace::Prompt))
            && !step.passage.via.iter().any(is_untimed_timeout)
    }

    /// Whether the move is work that the agent does before it looks at an input: it is due, takes no input of the
    /// agent, and is not the step of another one.
    pub fn keeps_busy(&self, model: &Model, step: &Move, agent: AgentId) -> bool {
        let is_own_work = |protocol: &Protocol| {
            protocol.by.as_ref().is_none_or(|by| by.agent == agent) && protocol.inputs(agent).next().is_none()
        };
        self.is_due(model, step) && step.calls.iter().all(|(_, call)| is_own_work(&model.protocols[call.protocol]))
    }

    /// Whether what the place holds may stay there for ever.
    pub fn is_idle(&self, model: &Model, place: PlaceId) -> bool {
        let node = self.node_at(model, place);
        let place = self.places[place];
        node.idle
            || place.holds == Holds::Triggers
            || matches!(node.kind, NodeKind::Do { may: true, .. })
            || place.awaits_environment(model, &self.instances)
    }
}

impl Place {
    /// Whether this is the first token of a root map's start point, which need never start.
    fn awaits_environment(self, model: &Model, instances: &Table<InstanceId, Instance>) -> bool {
        let instance = &instances[self.instance];
        let kind = &model.maps[instance.map].nodes[self.node].kind;
        matches!(kind, NodeKind::Start { armed: Armed::InRoot, .. })
            && instance.is_root()
            && self.holds == Holds::Tokens(None)
    }
}

impl Instance {
    pub fn is_root(&self) -> bool {
        matches!(self.origin, Origin::Root(_))
    }
}

impl Move {
    /// The user's protocol that applies, if one does.
    pub fn call(&self, model: &Model) -> Option<&(InstanceId, Call)> {
        self.calls.iter().find(|(_, call)| !model.protocols[call.protocol].generated)
    }

    /// The `unhandled` protocol that applies, if one does, with its agent.
    pub fn fallback<'m>(&self, model: &'m Model) -> Option<(AgentId, &'m Protocol)> {
        let protocol = Some(&model.protocols[self.calls.first()?.1.protocol]).filter(|it| it.is_fallback)?;
        Some((protocol.by.as_ref()?.agent, protocol))
    }

    /// Whether a token leaves the place.
    pub fn takes_from(&self, place: PlaceId) -> bool {
        self.from == place || self.passage.changes.iter().any(|&(other, change)| other == place && change < 0)
    }

    pub fn paces<'m>(&self, model: &'m Model) -> impl Iterator<Item = &'m Pace> {
        self.calls.iter().map(|(_, call)| &model.protocols[call.protocol].pace)
    }
}

impl Need {
    /// Whether the marking that gives each place's `count` satisfies this.
    pub fn holds(&self, count: &impl Fn(PlaceId) -> i32) -> bool {
        match self {
            Need::AtLeast(place, least) => count(*place) >= *least,
            Need::Surplus(place, other, least) => count(*place) - count(*other) >= *least,
            Need::NotAll(needs) => !needs.iter().all(|need| need.holds(count)),
            Need::Empty(places) => places.iter().all(|&place| count(place) == 0),
        }
    }
}
