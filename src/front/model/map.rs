//! Use Case Maps: nodes, the edges between them, and plug-ins.

use rustc_hash::FxHashSet;

use super::{AgentId, BindingId, EdgeId, Expr, MapId, NodeId, ProtocolId, Span, Table};

#[derive(Clone, Debug)]
pub struct Map {
    pub name: String,
    pub params: Vec<BindingId>,
    /// Runs once for every value of its parameters.
    pub is_root: bool,
    /// Its instances stand for one running map, and differ only in the stubs that their tokens leave by.
    pub is_singleton: bool,
    pub nodes: Table<NodeId, Node>,
    /// In the order written, which is the order of a fork's branches.
    pub edges: Table<EdgeId, Edge>,
    /// Component boxes that an imported file draws, with their width and height.
    pub boxes: Vec<(AgentId, Placement, (i32, i32))>,
    pub aborts: Aborts,
    /// Made for channels or timers, and never drawn.
    pub generated: bool,
    pub span: Span,
}

/// The part that a map has in aborts.
#[derive(Clone, Debug, Default)]
pub struct Aborts {
    /// Generated responsibilities that end all other paths of their instance, and of those below it.
    pub steps: Vec<NodeId>,
    /// Generated nodes whose tokens are no paths, and outlast that.
    pub spared: Vec<NodeId>,
    /// Generated nodes at which a failure is on its way to its handlers. Meanwhile no path moves that an abort may end.
    pub relays: Vec<NodeId>,
    /// Resets what the stubs and timers of an aborted instance remember.
    pub forget: Option<Call>,
}

/// A component in which one path runs at a time.
#[derive(Clone, Debug, Default)]
pub struct Protection {
    pub agent: AgentId,
    /// The nodes at which a token keeps others out. So it does below such a stub. At an AND-join it does if it did before.
    pub held: FxHashSet<(MapId, NodeId)>,
    /// Generated OR-forks with one branch, which is open while no token holds the component.
    pub gates: FxHashSet<(MapId, NodeId)>,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// A responsibility is named after its protocol, and a trigger after its place.
    pub name: String,
    pub kind: NodeKind,
    /// A token may stay here for ever.
    pub idle: bool,
    /// A run on which its step is enabled again and again counts only if the step is also taken again and again.
    pub fair: bool,
    /// The name in an imported file, where that is not `name`.
    pub label: Option<String>,
    /// The id in an imported file.
    pub original_id: Option<String>,
    pub placement: Option<Placement>,
    /// The component that an imported file draws it in.
    pub component: Option<AgentId>,
    /// What it is drawn as, where `kind` no longer tells.
    pub look: Option<Look>,
    /// Part of the expansion of another node, and drawn as plain path.
    pub generated: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// A stub without plug-ins, which tokens only pass.
    EmptyStub,
    SynchronizingStub,
    BlockingStub,
    FailurePoint,
    /// A waiting place whose timeout is a branch of a fork before it.
    Timer,
    /// An OR-fork for a choice that is drawn as part of another node.
    Implied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub x: i32,
    pub y: i32,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    /// Another path may lead into it.
    Start {
        guard: Option<Expr>,
        armed: Armed,
    },
    /// The token goes on along the edges out of it, if any, and out of the stub, if that has a way.
    End {
        condition: Option<Expr>,
    },
    /// With `may`, the step may never be taken.
    Do {
        call: Call,
        may: bool,
    },
    OrFork,
    OrJoin,
    Point,
    AndFork,
    AndJoin,
    Wait(Box<Wait>),
    Trigger(NodeId),
    Stub {
        plugins: Vec<Plugin>,
        selection: Selection,
    },
}

/// The instances of its map in which a start point holds a token at first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Armed {
    Never,
    InRoot,
    Always,
}

/// A protocol with its arguments; `None` is chosen freely.
#[derive(Clone, Debug)]
pub struct Call {
    pub protocol: ProtocolId,
    /// One for each parameter.
    pub args: Vec<Option<Expr>>,
}

/// A waiting place or a timer.
#[derive(Clone, Debug)]
pub struct Wait {
    pub trigger: Option<Trigger>,
    pub condition: Option<Expr>,
    pub call: Option<Call>,
    pub is_timer: bool,
    /// For a timer with a duration, that duration in milliseconds, and the condition that it has run out.
    pub expiry: Option<(Expr, Expr)>,
    /// A generated protocol that applies with every step that takes a token from here.
    pub on_leave: Option<Call>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Transient,
    Persistent,
}

#[derive(Clone, Debug)]
pub struct Plugin {
    pub map: MapId,
    pub guard: Guard,
    /// One for each parameter. Each is read wherever the plug-in reads its parameter, with the
    /// enclosing map's parameters and `Instance`; one outside its type is a `range` fault.
    pub args: Vec<Expr>,
    /// A generated protocol that applies in the step that starts this plug-in. It makes the stub a choice.
    pub on_entry: Option<Call>,
    pub span: Span,
}

/// Which of the plug-ins whose guard holds are started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    All,
    First,
}

#[derive(Clone, Debug)]
pub enum Guard {
    Always,
    When(Expr),
    Else,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub from: NodeId,
    pub to: NodeId,
    /// Only on a branch of an OR-fork or a timeout path.
    pub guard: Guard,
    pub is_timeout: bool,
    /// Out of a stub: the end points, as (position in `plugins`, node), whose tokens leave this way.
    pub exits: Vec<(usize, NodeId)>,
    /// Into a stub: the start points, likewise, that get a token.
    pub entries: Vec<(usize, NodeId)>,
    /// Free text on a branch, which means nothing.
    pub label: Option<String>,
    pub span: Span,
}

impl Map {
    /// Whether the map only chooses which start points fire, as an importer's `Environment` does.
    pub fn is_environment(&self) -> bool {
        !self.generated && self.nodes.iter().all(|node| node.generated)
    }
}

impl NodeKind {
    /// The call of a responsibility, or of a waiting place that has one.
    pub fn call(&self) -> Option<&Call> {
        match self {
            NodeKind::Do { call, .. } => Some(call),
            NodeKind::Wait(wait) => wait.call.as_ref(),
            _ => None,
        }
    }
}

impl Node {
    /// Whether it only shapes a drawn path, and its author has given it no name.
    pub fn is_filler(&self) -> bool {
        matches!(self.kind, NodeKind::Point | NodeKind::OrJoin)
            && self.look.is_none()
            && self.label.as_deref() == Some("")
    }

    /// The name that people know the node by, on one line.
    pub fn title(&self) -> &str {
        self.label.as_deref().filter(|label| !label.is_empty() && !label.contains(['\n', '\r'])).unwrap_or(&self.name)
    }
}
