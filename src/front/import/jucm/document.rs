//! What a `.jucm` file says about its maps, with references resolved.

use indexmap::IndexSet;
use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;

use crate::front::import::name;
use crate::front::model::{Names, Phrase, Table, ids};

ids!(ComponentId, DutyId, BoxId, LinkId, MapId, NodeId, ScenarioId, VariableId);

#[derive(Default)]
pub struct Document {
    pub enumerations: Vec<Enumeration>,
    pub variables: Table<VariableId, Variable>,
    pub components: Table<ComponentId, Component>,
    pub duties: Table<DutyId, Duty>,
    pub maps: Table<MapId, Map>,
    pub frames: Table<BoxId, ComponentBox>,
    pub nodes: Table<NodeId, Node>,
    pub links: Table<LinkId, Link>,
    pub scenarios: Table<ScenarioId, Scenario>,
    /// `.ucm` declarations from the metadata of the project and its maps.
    pub declarations: Vec<Snippet>,
    /// Behaviour that the model will leave out, with the nodes where that shows.
    pub unsupported: Vec<(Snippet, Vec<NodeId>)>,
    /// Start points that are meant for a stub, and so never fire by themselves.
    pub dormant: IndexSet<NodeId>,
}

/// How people know an element.
#[derive(Clone, Default)]
pub struct Identity {
    pub id: Option<String>,
    pub name: String,
    pub line: u32,
    /// It stands for nothing that is drawn, and so is no item of coverage.
    pub is_added: bool,
}

/// A condition, code or metadata that is not blank.
#[derive(Clone)]
pub struct Snippet {
    pub text: String,
    pub line: u32,
    /// A condition that the importer adds has this instead of a text in jUCMNav's language.
    pub native: Option<Phrase>,
}

pub struct Enumeration {
    pub identity: Identity,
    pub items: Vec<String>,
}

pub struct Variable {
    pub identity: Identity,
    pub sort: VariableType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableType {
    Bool,
    Int,
    /// By its position in the document.
    Enum(usize),
}

pub struct Component {
    pub identity: Identity,
    pub is_actor: bool,
    pub protected: bool,
    pub parent: Option<ComponentId>,
}

/// The definition of a responsibility, which several nodes may share.
pub struct Duty {
    pub identity: Identity,
    pub code: Option<Snippet>,
    pub protocol: Option<Snippet>,
}

pub struct Map {
    pub identity: Identity,
    pub singleton: bool,
    pub nodes: Vec<NodeId>,
    pub frames: Vec<BoxId>,
    /// How many different ways its boxes and responsibilities are bound. Over one, a parameter tells which.
    pub casts: usize,
    pub node_names: Names,
}

/// A box that stands for a component on one map.
pub struct ComponentBox {
    pub line: u32,
    pub component: ComponentId,
    pub parent: Option<BoxId>,
    /// x, y, width and height.
    pub bounds: [i32; 4],
}

pub struct Node {
    pub identity: Identity,
    /// Its name in the text, unique in its map.
    pub key: String,
    /// The drawn node that it helps to express, and that people know it by.
    pub owner: Option<NodeId>,
    pub map: MapId,
    pub kind: Construct,
    pub idle: bool,
    /// It was a stub without plug-ins, and is still drawn as one.
    pub empty_stub: bool,
    pub position: Option<(i32, i32)>,
    pub frame: Option<BoxId>,
    /// That of its box, unless a binding replaces it.
    pub component: Option<ComponentId>,
    /// In the order of branches.
    pub outs: Vec<LinkId>,
    pub ins: Vec<LinkId>,
}

pub enum Construct {
    Start {
        precondition: Option<Snippet>,
        launch: Launch,
    },
    End {
        postcondition: Option<Snippet>,
    },
    Responsibility {
        duty: DutyId,
        repetitions: i64,
        protocol: Option<Snippet>,
    },
    Point,
    OrFork,
    OrJoin,
    AndFork,
    AndJoin,
    Wait {
        timer: bool,
        persistent: bool,
    },
    /// Leads to the start point that it starts, or the waiting place that it triggers.
    Connect,
    Stub(Stub),
    FailurePoint {
        code: Option<Snippet>,
    },
    /// The wildcard of an aspect's pattern.
    Anything,
}

/// What gives a start point its token.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launch {
    /// Only a stub, a path or a scenario starts it.
    Manual,
    /// At first, in a root map.
    Root,
    /// At first, in every instance of its map.
    Always,
    Failure,
    Abort,
}

#[derive(Default)]
pub struct Stub {
    pub synchronizing: bool,
    pub blocking: bool,
    pub pointcut: bool,
    /// It marks where an aspect is woven in.
    pub marker: bool,
    pub bindings: Vec<PluginBinding>,
}

#[derive(Default)]
pub struct PluginBinding {
    pub line: u32,
    pub plugin: MapId,
    pub guard: Option<Snippet>,
    pub replicas: u32,
    pub entries: Vec<(LinkId, NodeId)>,
    pub exits: Vec<(LinkId, NodeId)>,
    /// A box of the plug-in, and the box of the stub's map that it stands for.
    pub frames: Vec<(BoxId, BoxId)>,
    /// A responsibility of the plug-in, and the definition that replaces its own.
    pub duties: Vec<(NodeId, DutyId)>,
    /// The plug-in's cast, for each cast of the stub's map.
    pub casts: Vec<usize>,
}

#[derive(Clone)]
pub struct Link {
    pub line: u32,
    pub from: NodeId,
    pub to: NodeId,
    pub condition: Option<Snippet>,
    pub label: Option<String>,
    pub threshold: Option<Snippet>,
}

/// With its own enabled entries only.
pub struct Scenario {
    pub identity: Identity,
    pub includes: Vec<ScenarioId>,
    pub values: Vec<(VariableId, Snippet)>,
    pub starts: Vec<NodeId>,
    /// Each with whether it is mandatory.
    pub ends: Vec<(NodeId, bool)>,
    pub preconditions: Vec<Snippet>,
    pub postconditions: Vec<Snippet>,
}

impl Snippet {
    pub fn native(condition: Phrase, line: u32) -> Snippet {
        Snippet { text: String::new(), line, native: Some(condition) }
    }

    /// Whether the file has just this word.
    pub fn is(&self, word: &str) -> bool {
        self.text.trim().eq_ignore_ascii_case(word)
    }
}

impl Identity {
    pub fn added(name: impl Into<String>, line: u32) -> Identity {
        Identity { id: None, name: name.into(), line, is_added: true }
    }

    /// Its name on one line.
    pub fn title(&self) -> String {
        self.name.split_whitespace().join(" ")
    }

    /// For messages: `stub "Review" (id 353)`.
    pub fn describe(&self, kind: &str) -> String {
        let named = if self.name.is_empty() { format!("unnamed {kind}") } else { format!("{kind} {:?}", self.title()) };
        self.id.as_ref().map_or(named.clone(), |id| format!("{named} (id {id})"))
    }
}

impl Node {
    /// Its name on one line, or what it is called for lack of one.
    pub fn title(&self) -> String {
        Some(self.identity.title()).filter(|title| !title.is_empty()).unwrap_or_else(|| self.key.clone())
    }
}

impl Construct {
    pub const END: Construct = Construct::End { postcondition: None };
    pub const WAIT: Construct = Construct::Wait { timer: false, persistent: false };

    pub fn tests_its_ways_out(&self) -> bool {
        matches!(self, Construct::OrFork | Construct::Wait { .. } | Construct::FailurePoint { .. })
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Construct::Start { .. } => "start point",
            Construct::End { .. } => "end point",
            Construct::Responsibility { .. } => "responsibility",
            Construct::Point => "point",
            Construct::OrFork => "OR-fork",
            Construct::OrJoin => "OR-join",
            Construct::AndFork => "AND-fork",
            Construct::AndJoin => "AND-join",
            Construct::Wait { timer: false, .. } => "waiting place",
            Construct::Wait { timer: true, .. } => "timer",
            Construct::Connect => "connect",
            Construct::Stub(_) => "stub",
            Construct::FailurePoint { .. } => "failure point",
            Construct::Anything => "wildcard",
        }
    }
}

impl Document {
    /// For messages: the node and its map.
    pub fn describe(&self, node: NodeId) -> String {
        let node = &self.nodes[node];
        format!("{} in map {:?}", node.identity.describe(node.kind.noun()), self.maps[node.map].identity.title())
    }

    /// As the text spells them. A map that is added later changes no earlier one's.
    pub fn map_names(&self) -> Table<MapId, String> {
        let mut names = Names::default();
        self.maps.iter().map(|map| name(&names.of(&map.identity, "map"))).collect()
    }

    pub fn add_map(&mut self, identity: Identity, singleton: bool) -> MapId {
        self.maps.push(Map {
            identity,
            singleton,
            nodes: vec![],
            frames: vec![],
            casts: 1,
            node_names: Names::default(),
        })
    }

    /// Adds a node that helps to express `owner`, and is named after it.
    pub fn add_beside(&mut self, owner: NodeId, role: &str, kind: Construct) -> NodeId {
        let Node { map, key, identity, .. } = &self.nodes[owner];
        let node = self.add_node(*map, Identity::added(format!("{key}_{role}"), identity.line), kind);
        self.nodes[node].owner = self.nodes[owner].owner.or(Some(owner));
        node
    }

    /// Adds an OR-fork for a choice that is drawn as part of `owner`. Its branches are items of coverage.
    pub fn add_choice(&mut self, owner: NodeId, role: &str) -> NodeId {
        let fork = self.add_beside(owner, role, Construct::OrFork);
        self.nodes[fork].identity = Identity { line: self.nodes[owner].identity.line, ..Identity::default() };
        self.nodes[fork].component = self.nodes[owner].component;
        fork
    }

    pub fn add_node(&mut self, map: MapId, identity: Identity, kind: Construct) -> NodeId {
        let key = self.maps[map].node_names.of(&identity, kind.noun());
        let node = Node {
            identity,
            key,
            owner: None,
            map,
            kind,
            idle: false,
            empty_stub: false,
            position: None,
            frame: None,
            component: None,
            outs: vec![],
            ins: vec![],
        };
        let id = self.nodes.push(node);
        self.maps[map].nodes.push(id);
        id
    }

    /// Adds a plain connection, as the last branch of `from`.
    pub fn connect(&mut self, from: NodeId, to: NodeId) -> LinkId {
        let line = self.nodes[from].identity.line;
        let id = self.links.push(Link { line, from, to, condition: None, label: None, threshold: None });
        self.nodes[from].outs.push(id);
        self.nodes[to].ins.push(id);
        id
    }

    /// Lets the connection end at another node.
    pub fn redirect(&mut self, link: LinkId, to: NodeId) {
        let old = std::mem::replace(&mut self.links[link].to, to);
        self.nodes[old].ins.retain(|&other| other != link);
        self.nodes[to].ins.push(link);
    }

    /// Lets the connection begin at another node, as its last branch.
    pub fn reroot(&mut self, link: LinkId, from: NodeId) {
        let old = std::mem::replace(&mut self.links[link].from, from);
        self.nodes[old].outs.retain(|&other| other != link);
        self.nodes[from].outs.push(link);
    }

    /// Puts `node` on the connection, behind its condition.
    pub fn splice(&mut self, link: LinkId, node: NodeId) {
        let to = self.links[link].to;
        self.redirect(link, node);
        let onward = self.connect(node, to);
        if let Construct::Stub(stub) = &mut self.nodes[to].kind {
            let entries = stub.bindings.iter_mut().flat_map(|binding| &mut binding.entries);
            entries.filter(|entry| entry.0 == link).for_each(|entry| entry.0 = onward);
        }
    }

    /// Puts `node` on all ways into `target`, which is no stub.
    pub fn precede(&mut self, target: NodeId, node: NodeId) {
        for link in self.nodes[target].ins.clone() {
            if !self.is_trigger(link) {
                self.redirect(link, node);
            }
        }
        self.connect(node, target);
    }

    pub fn leave_out(&mut self, line: u32, behaviour: String, nodes: &[NodeId]) {
        self.unsupported.push((Snippet { text: behaviour, line, native: None }, nodes.to_vec()));
    }

    /// The conditions that a token at the node tests.
    pub fn conditions(&self, node: NodeId) -> impl Iterator<Item = &Snippet> {
        let own = match &self.nodes[node].kind {
            Construct::Start { precondition: condition, .. } | Construct::End { postcondition: condition } => {
                condition.as_ref()
            }
            _ => None,
        };
        let outs = self.nodes[node].outs.iter().filter(move |_| self.nodes[node].kind.tests_its_ways_out());
        let branches = outs.filter_map(|&link| self.links[link].condition.as_ref());
        own.into_iter().chain(branches).chain(self.bindings(node).iter().filter_map(|binding| binding.guard.as_ref()))
    }

    /// The code that a token at the node runs.
    pub fn code(&self, node: NodeId) -> Option<&Snippet> {
        match &self.nodes[node].kind {
            Construct::Responsibility { duty, .. } => self.duties[*duty].code.as_ref(),
            Construct::FailurePoint { code } => code.as_ref(),
            _ => None,
        }
    }

    /// The basic protocol attached to the node, or else to its definition.
    pub fn protocol(&self, node: NodeId) -> Option<&Snippet> {
        match &self.nodes[node].kind {
            Construct::Responsibility { duty, protocol, .. } => {
                protocol.as_ref().or(self.duties[*duty].protocol.as_ref())
            }
            _ => None,
        }
    }

    /// Each map before its plug-ins. No map may be plugged into itself.
    pub fn outermost_first(&self) -> Vec<MapId> {
        let mut uses: DiGraphMap<MapId, ()> = DiGraphMap::new();
        for map in self.maps.ids() {
            uses.add_node(map);
            uses.extend(self.plugins(map).map(|binding| (map, binding.plugin)));
        }
        petgraph::algo::toposort(&uses, None).expect("recursion is cut")
    }

    /// Every binding of the map's stubs.
    pub fn plugins(&self, map: MapId) -> impl Iterator<Item = &PluginBinding> {
        self.maps[map].nodes.iter().flat_map(|&node| self.bindings(node))
    }

    pub fn bindings(&self, node: NodeId) -> &[PluginBinding] {
        match &self.nodes[node].kind {
            Construct::Stub(stub) => &stub.bindings,
            _ => &[],
        }
    }

    pub fn starts(&self, map: MapId) -> impl Iterator<Item = NodeId> {
        self.maps[map].nodes.iter().copied().filter(|&node| matches!(self.nodes[node].kind, Construct::Start { .. }))
    }

    /// Whether the connection carries a trigger, and no token.
    pub fn is_trigger(&self, link: LinkId) -> bool {
        let link = &self.links[link];
        matches!((&self.nodes[link.from].kind, &self.nodes[link.to].kind), (Construct::Connect, Construct::Wait { .. }))
    }

    /// The waiting place or timer that the node triggers.
    pub fn triggered_by(&self, node: NodeId) -> Option<NodeId> {
        self.nodes[node].outs.iter().find(|&&link| self.is_trigger(link)).map(|&link| self.links[link].to)
    }

    pub fn has_trigger(&self, node: NodeId) -> bool {
        self.nodes[node].ins.iter().any(|&link| self.is_trigger(link))
    }

    /// The nodes of their own map that tokens from `sources` can come to, those included.
    pub fn reach(&self, sources: impl IntoIterator<Item = NodeId>) -> IndexSet<NodeId> {
        self.reach_through(sources, |_| true)
    }

    /// Likewise, for tokens that stop at every node that does not let them pass.
    pub fn reach_through(
        &self,
        sources: impl IntoIterator<Item = NodeId>,
        passes: impl Fn(NodeId) -> bool,
    ) -> IndexSet<NodeId> {
        let mut reached: IndexSet<NodeId> = sources.into_iter().collect();
        let mut next = 0;
        while let Some(&node) = reached.get_index(next) {
            let ways = self.nodes[node].outs.iter().filter(|&&link| passes(node) && !self.is_trigger(link));
            reached.extend(ways.map(|&link| self.links[link].to));
            next += 1;
        }
        reached
    }
}

impl Names {
    /// The element's name on one line, or else `noun`. Its id or a number tells it from others.
    pub(super) fn of(&mut self, identity: &Identity, noun: &str) -> String {
        let wanted = identity.title();
        let id = identity.id.iter().flat_map(|id| id.split_whitespace()).join("");
        match (wanted.is_empty(), id.is_empty()) {
            (true, _) => self.fresh(format!("{}{id}", noun.to_lowercase().replace([' ', '-'], "_") + "_")),
            (false, false) if self.is_taken(&wanted) => self.fresh(format!("{wanted}_{id}")),
            _ => self.fresh(wanted),
        }
    }
}
