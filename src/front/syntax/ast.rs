//! A file as it is written: names are not resolved and nothing has a type.

use crate::front::model::{
    ActionRole, Alphabet, BinaryOp, Bookkeeping, Look, Number, Placement, Quantifier, Span, Trigger,
};

/// The declarations of all files of a project, each kind in the order written.
#[derive(Default)]
pub struct Declarations {
    pub includes: Vec<Name>,
    pub constants: Vec<Definition>,
    pub definitions: Vec<Definition>,
    pub aliases: Vec<Param>,
    pub members: Vec<Member>,
    pub assumptions: Vec<Expr>,
    pub invariants: Vec<(Name, Expr)>,
    pub goals: Vec<(Name, Expr)>,
    pub responses: Vec<Response>,
    pub protocols: Vec<Protocol>,
    pub blocks: Vec<Protocol>,
    pub maps: Vec<Map>,
    pub messages: Vec<Message>,
    pub channels: Vec<Channel>,
    pub guides: Vec<Guide>,
    pub scenarios: Vec<Scenario>,
    pub unsupported: Vec<(Name, Vec<NodeMention>)>,
    /// The items of every `enum`, wherever it stands: they are global names.
    pub enumerations: Vec<Vec<Name>>,
    /// The cases of every `variant`.
    pub cases: rustc_hash::FxHashSet<String>,
    /// The text that was skipped after each syntax error.
    pub unread: Vec<Span>,
}

/// A name or a string, without its quotes.
#[derive(Clone)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

/// A `const` or a `def`.
pub struct Definition {
    pub name: Name,
    pub params: Vec<Param>,
    pub ty: Option<Type>,
    pub body: Expr,
}

pub struct Param {
    pub name: Name,
    pub ty: Type,
}

pub struct Message {
    pub name: Name,
    pub fields: Vec<Param>,
    /// One for each field.
    pub defaults: Vec<Option<Expr>>,
}

pub struct Response {
    pub name: Name,
    pub params: Vec<Param>,
    pub stimulus: Expr,
    pub meanwhile: Option<Expr>,
    pub reaction: Expr,
    pub deadline: Option<Expr>,
}

/// `earliest..latest`, or one duration.
pub struct Window {
    pub earliest: Option<Expr>,
    pub latest: Expr,
}

/// What may stand inside an agent as well as outside.
pub struct Member {
    pub name: Name,
    pub kind: MemberKind,
}

pub enum MemberKind {
    Variable { ty: Type, initial: Option<Expr>, bookkeeping: Option<Bookkeeping> },
    Timer { size: Option<Expr> },
    Agent { is_actor: bool, is_protected: bool, copies: Option<Expr>, members: Vec<Member> },
}

pub struct Channel {
    pub name: Name,
    pub index: Option<Param>,
    pub size: Option<Expr>,
    pub from: Expr,
    pub to: Expr,
    pub capacity: Option<Expr>,
    pub delay: Option<Window>,
    /// Words such as `lossy`, each with its `if`.
    pub qualities: Vec<(Name, Option<Expr>)>,
}

pub struct Type {
    pub kind: Box<TypeKind>,
    pub span: Span,
}

pub enum TypeKind {
    Named(Name),
    Range(Expr, Expr),
    /// A position in `Project::enumerations`.
    Enum(usize),
    Array(Expr, Type),
    List(Option<Expr>, Type),
    Function(Vec<Type>, Type),
    Record(Vec<Param>),
    Optional(Type),
    Variant(Vec<(Name, Vec<Param>)>),
    Set(Type),
    Map(Type, Type),
    Listed(Alphabet, Vec<Name>),
    /// With the path of an agent.
    Copy(Expr),
}

pub struct Expr {
    pub kind: Box<ExprKind>,
    pub span: Span,
    pub depth: usize,
}

pub enum ExprKind {
    Integer(Number),
    Real(Number),
    Name(String),
    Term(String),
    Items(Vec<Expr>),
    Fields(Vec<(Name, Expr)>),
    Text(Alphabet, String),
    /// A set, or with values a map.
    Members(Vec<(Expr, Option<Expr>)>),
    Match(Expr, Vec<(Pattern, Expr)>),
    /// An argument that names its field.
    Labelled(Name, Expr),
    Bits(BitOp, Expr, Expr),
    Complement(Expr),
    Not(Expr),
    Negate(Expr),
    Binary(BinaryOp, Expr, Expr),
    If(Expr, Expr, Expr),
    Quantified(Quantifier, Vec<Param>, Expr),
    Let(Name, Expr, Expr),
    Index(Expr, Expr),
    Call(Expr, Vec<Expr>),
    Field(Expr, Name),
    Prime(Expr),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BitOp {
    Or,
    Xor,
    And,
    ShiftLeft,
    ShiftRight,
}

/// A case with names for its fields, an item, a text, or `_`.
pub struct Pattern {
    pub name: Name,
    /// Present if `name` is a literal.
    pub alphabet: Option<Alphabet>,
    pub fields: Vec<Name>,
}

impl Expr {
    /// The name, if the expression is nothing more.
    pub fn name(&self) -> Option<&str> {
        match &*self.kind {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The last name of a path such as `C[i].x[j]`.
    pub fn last_name(&self) -> Option<&str> {
        match &*self.kind {
            ExprKind::Field(_, name) => Some(&name.text),
            ExprKind::Index(base, _) => base.last_name(),
            _ => self.name(),
        }
    }
}

pub struct Protocol {
    pub name: Name,
    pub params: Vec<Param>,
    pub by: Option<Expr>,
    pub clauses: Vec<Clause>,
    pub is_fallback: bool,
}

pub enum Clause {
    Requirement(Name),
    Pre(Expr),
    Post(Effect),
    Action(Name, Option<ActionRole>),
    Let(Name, Expr),
    Exchange {
        from: Expr,
        to: Expr,
        message: Name,
        args: Vec<Expr>,
    },
    Send(Transfer),
    Receive(Transfer),
    Start {
        timer: Expr,
        window: Window,
    },
    Stop(Expr),
    /// With the span of the whole clause.
    Expire(Expr, Span),
    Auxiliary,
    If(Expr, Vec<Clause>, Vec<Clause>),
    Match(Expr, Vec<(Pattern, Vec<Clause>)>),
    For(Vec<Param>, Vec<Clause>, Span),
    /// The clauses of a block.
    Do(Name, Vec<Expr>),
}

impl Clause {
    /// The clauses that stand directly inside this one.
    pub fn inner(&self) -> Vec<&Clause> {
        match self {
            Clause::If(_, then, otherwise) => then.iter().chain(otherwise).collect(),
            Clause::Match(_, arms) => arms.iter().flat_map(|(_, clauses)| clauses).collect(),
            Clause::For(_, clauses, _) => clauses.iter().collect(),
            _ => vec![],
        }
    }
}

/// An assignment if it has a value, else a list operation or a formula.
pub struct Effect {
    pub subject: Expr,
    pub value: Option<Expr>,
}

pub struct Transfer {
    pub message: Name,
    pub args: Vec<Expr>,
    pub channel: Expr,
    pub span: Span,
}

pub struct Map {
    pub name: Name,
    pub is_root: bool,
    pub is_singleton: bool,
    pub params: Vec<Param>,
    pub nodes: Vec<Node>,
    pub links: Vec<Link>,
    /// Mentions that make up a whole path, and so are part of no link.
    pub strays: Vec<NodeMention>,
    pub boxes: Vec<(Expr, Placement, (i32, i32))>,
}

/// `name` or `name.part`: a node and its port, or a map and its node.
#[derive(Clone)]
pub struct NodeMention {
    pub name: Name,
    pub part: Option<Name>,
}

#[derive(Clone)]
pub enum Endpoint {
    /// A position in `Map::nodes`.
    Declared(usize),
    Mentioned(NodeMention),
}

pub struct Link {
    pub from: Endpoint,
    pub to: Endpoint,
    pub threshold: Option<Expr>,
    pub guard: Guard,
    pub label: Option<String>,
    pub span: Span,
}

pub enum Guard {
    Always,
    When(Expr),
    Else,
}

pub struct Node {
    pub name: Name,
    /// Whether `name` is the node's own, rather than that of its protocol or of the place it triggers.
    pub is_named: bool,
    pub idle: bool,
    pub kind: NodeKind,
    pub annotations: Annotations,
}

#[derive(Default)]
pub struct Annotations {
    pub label: Option<String>,
    pub id: Option<String>,
    pub placement: Option<Placement>,
    pub component: Option<Expr>,
    pub look: Option<Look>,
    pub generated: bool,
}

pub enum NodeKind {
    Start(Launch, Option<Expr>),
    End(Option<Expr>),
    Do { call: Call, may: bool, fair: bool },
    OrFork,
    OrJoin,
    AndFork,
    AndJoin,
    Point,
    Wait(Box<Wait>),
    Trigger(Name),
    Failure(Expr, Option<Call>),
    Stub(Stub),
}

/// What puts a token on a start point.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launch {
    InRoot,
    Manual,
    Always,
    Failure,
    Abort,
}

pub struct Wait {
    pub is_timer: bool,
    pub trigger: Option<Trigger>,
    pub condition: Option<Expr>,
    pub duration: Option<Window>,
    pub call: Option<Call>,
}

pub enum Call {
    Named(Name, Vec<Expr>),
    Inline(Box<Protocol>),
}

pub struct Stub {
    pub first: bool,
    pub synchronizing: bool,
    pub blocking: bool,
    pub plugins: Vec<Plugin>,
}

pub struct Plugin {
    pub guard: Guard,
    pub map: Name,
    pub args: Vec<Expr>,
    pub replicas: Option<Expr>,
    pub bindings: Option<Vec<PortBinding>>,
}

/// `in port = point` or `out port = point`.
pub struct PortBinding {
    pub is_exit: bool,
    pub port: Name,
    pub point: Name,
}

impl Node {
    /// Drawings have loose ends, and their importer has warned of them.
    pub fn is_imported(&self) -> bool {
        self.annotations.id.is_some() || self.annotations.generated
    }

    pub fn call(&self) -> Option<&Call> {
        match &self.kind {
            NodeKind::Do { call, .. } => Some(call),
            NodeKind::Wait(wait) => wait.call.as_ref(),
            NodeKind::Failure(_, call) => call.as_ref(),
            _ => None,
        }
    }

    pub fn plugins(&self) -> &[Plugin] {
        match &self.kind {
            NodeKind::Stub(stub) => &stub.plugins,
            _ => &[],
        }
    }
}

impl Call {
    pub fn name(&self) -> &Name {
        match self {
            Call::Named(name, _) => name,
            Call::Inline(protocol) => &protocol.name,
        }
    }
}

impl Map {
    pub fn inline_protocols(&self) -> impl Iterator<Item = &Protocol> {
        self.nodes.iter().filter_map(|node| match node.call()? {
            Call::Inline(protocol) => Some(&**protocol),
            Call::Named(..) => None,
        })
    }
}

pub struct Guide {
    pub name: Name,
    pub waypoints: Vec<Waypoint>,
    pub avoided: Vec<Waypoint>,
}

/// At least one of the two is there.
pub struct Waypoint {
    pub place: Option<NodeMention>,
    pub condition: Option<Expr>,
    pub span: Span,
}

pub struct Scenario {
    pub name: Name,
    pub label: Option<String>,
    pub entries: Vec<ScenarioEntry>,
}

pub enum ScenarioEntry {
    Include(Name),
    Init(Effect),
    Start(NodeMention),
    End { place: NodeMention, mandatory: bool },
    Pre(Expr),
    Post(Expr),
    Choose(NodeMention, Name),
    Merge,
}
