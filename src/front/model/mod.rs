//! The checked project: names are resolved, expressions typed, and conveniences such as
//! channels and timers are already plain attributes and protocols.

mod annotations;
mod cases;
mod expr;
mod ids;
mod json;
mod links;
mod map;
mod mentions;
mod name;
mod names;
mod omission;
pub mod operations;
mod phrase;
mod protocol;
mod render;
mod show;
mod source;
mod types;
mod value;

pub use annotations::{Action, ActionRole, Bookkeeping};
pub use cases::{CaseObject, DiagramCase, DiagramTests, StartingState, UpdateCall};
pub use expr::{BinaryOp, Expr, ExprKind, Instances, ListRead, Quantifier};
pub use ids::*;
pub use links::{Links, last_common_node, spread};
pub use map::{
    Aborts, Armed, Call, Edge, Guard, Look, Map, Node, NodeKind, Placement, Plugin, Protection, Selection, Trigger,
    Wait,
};
pub use mentions::{DeclaredName, Mentions};
pub use name::{quoted_length, spell, spell_value, unquote};
pub use names::Names;
pub use omission::Omission;
pub use phrase::Phrase;
pub use protocol::{AgentRef, Arm, Countdown, Delivery, Effect, End, Message, Pace, Protocol};
pub use show::as_extreme;
pub use source::{Diagnostic, Location, Severity, SourceFile, Sources, Span};
pub use types::{Alphabet, Enumeration, Record, RecordForm, Type};
pub use value::{Number, Value};

/// A whole project, ready to be lowered, drawn or replayed.
#[derive(Clone, Debug, Default)]
pub struct Model {
    pub sources: Sources,
    /// Empty unless loading was asked for them.
    pub mentions: Mentions,
    /// Constants by name, after `-D`. Expressions hold their values already.
    pub constants: Vec<(String, Type, Value)>,
    /// The names of those that `-D` replaced.
    pub defined: Vec<String>,
    pub agents: Table<AgentId, Agent>,
    pub attributes: Table<AttributeId, Attribute>,
    pub bindings: Table<BindingId, Binding>,
    pub definitions: Table<DefinitionId, Definition>,
    pub protocols: Table<ProtocolId, Protocol>,
    pub maps: Table<MapId, Map>,
    pub protections: Vec<Protection>,
    pub channels: Vec<Channel>,
    /// Named timers: attributes whose numbers are the milliseconds left, 0 if run out, and -1 if stopped.
    pub timers: Vec<AttributeId>,
    pub countdowns: Vec<Countdown>,
    pub assumptions: Vec<Expr>,
    pub invariants: Vec<Property>,
    pub goals: Vec<Property>,
    pub responses: Vec<Response>,
    pub guides: Vec<Guide>,
    pub scenarios: Vec<Scenario>,
    /// States that the model cannot represent. Reaching one makes a run inconclusive.
    pub limits: Vec<Property>,
    /// Behaviour of the original file that the model leaves out. With any, nothing "holds".
    pub unsupported: Vec<Omission>,
    /// Present if the file is one of UML diagrams.
    pub diagram_tests: Option<DiagramTests>,
}

impl Model {
    /// Why nothing can ever happen in the model, if that is so.
    pub fn emptiness(&self) -> Option<&'static str> {
        let mut maps = self.maps.iter().filter(|map| !map.generated).peekable();
        if maps.peek().is_none() {
            return Some("the model has no map, so nothing ever happens");
        }
        let has_start = maps.flat_map(|map| map.nodes.iter()).any(|node| matches!(node.kind, NodeKind::Start { .. }));
        (!has_start).then_some("no map of the model has a start point, so nothing ever happens")
    }

    /// The agent and those around it, innermost first.
    pub fn lineage(&self, agent: AgentId) -> impl Iterator<Item = AgentId> {
        std::iter::successors(Some(agent), |&inner| self.agents[inner].parent)
    }

    /// The first file, with the constants that were replaced: `call.ucm -D N=3`.
    pub fn invocation(&self) -> String {
        let mut text = self.sources.first().map_or(String::new(), |source| source.path.clone());
        for (name, ty, value) in self.constants.iter().filter(|(name, ..)| self.defined.contains(name)) {
            text += &format!(" -D {name}={}", ty.show(value));
        }
        text
    }

    /// A hash of the text and the constants. White space does not count.
    pub fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        let constants: Vec<String> =
            self.constants.iter().map(|(name, ty, value)| format!("{name}={}", ty.show(value))).collect();
        let words =
            self.sources.iter().flat_map(|source| source.text.trim_start_matches('\u{feff}').split_whitespace());
        words
            .chain(constants.iter().map(String::as_str))
            .for_each(|word| _ = hasher.update(word.as_bytes()).update(b" "));
        hasher.finalize().to_hex()[..16].to_owned()
    }
}

/// A component or an actor.
#[derive(Clone, Debug)]
pub struct Agent {
    /// With the names of the enclosing components: `Outer.Inner`.
    pub name: String,
    pub parent: Option<AgentId>,
    pub copies: Option<usize>,
    pub is_actor: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    /// `x` or `Outer.Inner.x`.
    pub name: String,
    /// Inside one array for each enclosing agent that has copies.
    pub ty: Type,
    /// Of type `ty` in full: a value that fills an array is already repeated.
    pub initial: Option<Value>,
    pub owner: Option<AgentId>,
    /// Made for a channel, a timer or a stub, and not declared by the user.
    pub generated: bool,
    pub bookkeeping: Option<Bookkeeping>,
    pub span: Span,
}

/// A parameter of a map, protocol or definition, or a quantified or `let` variable.
#[derive(Clone, Debug)]
pub struct Binding {
    pub name: String,
    pub ty: Type,
}

/// A named predicate or function. It calls only earlier ones.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Empty for a generated one that only checks the range of its argument.
    pub name: String,
    pub params: Vec<BindingId>,
    pub body: Expr,
}

/// What a story needs to know of a channel: its contents are an ordinary attribute.
#[derive(Clone, Debug)]
pub struct Channel {
    pub name: String,
    /// A list, or an array of lists, of records. Field 0 is an enum of the message names.
    pub queue: AttributeId,
    /// For each item of that enum, the record fields that hold the message's arguments.
    pub fields: Vec<Vec<usize>>,
    pub reordering: bool,
    /// A run on which a kind of message is lost again and again counts only if it is also received again and again.
    pub is_fair: bool,
}

#[derive(Clone, Debug)]
pub struct Property {
    pub name: String,
    pub condition: Expr,
    pub span: Span,
}

/// `response name: stimulus leads_to [meanwhile until] reaction [within deadline]`.
#[derive(Clone, Debug)]
pub struct Response {
    pub name: String,
    pub stimulus: Expr,
    pub reaction: Expr,
    /// Must hold from the stimulus on, as long as the reaction has not come.
    pub meanwhile: Option<Expr>,
    /// In milliseconds.
    pub deadline: Option<usize>,
    pub span: Span,
}

/// A test purpose: what a test must pass in order, and what it must avoid throughout.
#[derive(Clone, Debug)]
pub struct Guide {
    pub name: String,
    pub waypoints: Vec<(Waypoint, Span)>,
    pub avoided: Vec<(Waypoint, Span)>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Waypoint {
    /// The protocol applies; the condition reads its parameters and the state before it.
    Protocol(ProtocolId, Option<Expr>),
    /// A token passes or reaches the node.
    Node(MapId, NodeId),
    State(Expr),
}

/// One expected run, with the entries of included scenarios already merged in.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    /// The name in an imported file, where that is not `name`.
    pub label: Option<String>,
    pub initial: Vec<(AttributeId, Expr)>,
    pub starts: Vec<(MapId, NodeId)>,
    pub ends: Vec<ExpectedEnd>,
    pub preconditions: Vec<Expr>,
    pub postconditions: Vec<Expr>,
    /// Branches to prefer, each once, in order for each OR-fork.
    pub choices: Vec<(MapId, EdgeId)>,
    /// A token that comes to a node where another is blocked replaces it, as in jUCMNav.
    pub merge: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct ExpectedEnd {
    pub map: MapId,
    pub node: NodeId,
    pub mandatory: bool,
}
