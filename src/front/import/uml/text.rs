//! The `.ucm` text in the making: unique names, declarations, and the paths of maps.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::diagram::Line;
use crate::front::import::{Imported, name, quoted};
use crate::front::model::{ActionRole, Names, Phrase};

impl Names {
    /// A label of a diagram, with a number in brackets after it if that is taken.
    pub(super) fn unique(&mut self, wanted: &str) -> String {
        self.numbered(wanted, |number| format!(" ({number})"))
    }
}

/// A protocol, not yet named for good.
#[derive(Clone, Debug, Default)]
pub struct ProtocolText {
    pub line: u32,
    pub name: String,
    /// Parameters and `by`.
    pub header: String,
    pub clauses: Vec<Line>,
}

impl ProtocolText {
    pub fn new(line: u32, name: impl Into<String>) -> ProtocolText {
        ProtocolText { line, name: name.into(), ..ProtocolText::default() }
    }

    pub fn with(mut self, clauses: impl IntoIterator<Item = String>) -> ProtocolText {
        let line = self.line;
        self.clauses.extend(clauses.into_iter().map(|clause| Line::new(line, clause)));
        self
    }

    /// A step that is there only for the sake of the translation, and so is no coverage item.
    pub fn auxiliary(line: u32, name: impl Into<String>) -> ProtocolText {
        ProtocolText::new(line, name).with(["auxiliary".to_string()])
    }
}

/// The paths of one map.
#[derive(Default)]
pub struct MapText {
    lines: Vec<Line>,
    nodes: Names,
}

impl MapText {
    /// A name for a new node.
    pub fn node(&mut self, wanted: &str) -> String {
        name(&self.nodes.unique(wanted))
    }

    pub fn begin(&mut self, line: u32, node: &str) {
        self.lines.push(Line::new(line, format!("  {node}")));
    }

    pub fn then(&mut self, line: u32, node: &str) {
        self.lines.push(Line::new(line, format!("    -> {node}")));
    }

    /// Goes on to a new node of that kind, and gives its name.
    pub fn then_new(&mut self, line: u32, kind: &str, wanted: &str) -> String {
        let node = self.node(wanted);
        self.then(line, &format!("{kind} {node}"));
        node
    }

    pub fn starting(line: u32) -> MapText {
        let mut paths = MapText::default();
        paths.begin(line, "start begin");
        paths
    }
}

pub struct ModelText<'a> {
    pub out: &'a mut Imported,
    /// Of agents, types, definitions and all that the user declares.
    pub globals: Names,
    protocols: Names,
    maps: Names,
    agents: HashMap<(String, bool), String>,
    declared: HashSet<String>,
}

impl<'a> ModelText<'a> {
    pub fn new(out: &'a mut Imported) -> Self {
        let (globals, protocols, maps, agents, declared) = Default::default();
        ModelText { out, globals, protocols, maps, agents, declared }
    }

    pub fn global(&mut self, wanted: &str) -> String {
        name(&self.globals.unique(wanted))
    }

    /// The agent of that name and kind, declared at its first use.
    pub fn agent(&mut self, line: u32, wanted: &str, is_actor: bool) -> String {
        if let Some(known) = self.agents.get(&(wanted.to_string(), is_actor)) {
            return known.clone();
        }
        let agent = self.global(wanted);
        self.out.write(line, format!("{} {agent}", if is_actor { "actor" } else { "component" }));
        self.agents.insert((wanted.to_string(), is_actor), agent.clone());
        agent
    }

    /// Writes a declaration, unless another diagram had the same.
    pub fn declare(&mut self, line: u32, declaration: &str) {
        if self.declared.insert(declaration.split_whitespace().join(" ")) {
            self.out.write(line, declaration);
        }
    }

    /// With lines left out, nothing about the diagram is proved.
    pub fn admit_unread(&mut self, lines: &[Line]) {
        for Line { number, text } in lines {
            self.declare(*number, &format!("unsupported {}", quoted(text)));
        }
    }

    /// Goes on along a path with an inline protocol, and gives the name that it got.
    pub fn step(&mut self, paths: &mut MapText, protocol: &ProtocolText) -> String {
        self.step_as(paths, "do", protocol)
    }

    pub fn step_as(&mut self, paths: &mut MapText, keyword: &str, protocol: &ProtocolText) -> String {
        let (named, lines) = self.body(&format!("    -> {keyword}"), "    ", protocol);
        paths.lines.extend(lines);
        named
    }

    /// Likewise with a declared protocol, which can take arguments.
    pub fn call(&mut self, paths: &mut MapText, protocol: &ProtocolText, args: &[Phrase]) -> String {
        let named = self.protocol(protocol);
        paths.then(protocol.line, &format!("do {}{}", name(&named), listed(args)));
        named
    }

    /// Declares a protocol, and gives the name that it got.
    pub fn protocol(&mut self, protocol: &ProtocolText) -> String {
        let (named, lines) = self.body("protocol", "", protocol);
        lines.into_iter().for_each(|line| self.out.write(line.number, line.text));
        named
    }

    fn body(&mut self, keyword: &str, indent: &str, protocol: &ProtocolText) -> (String, Vec<Line>) {
        let ProtocolText { line, name: wanted, header, clauses } = protocol;
        let named = match self.protocols.is_taken(wanted) {
            true => self.protocols.unique(&format!("{wanted} (line {line})")),
            false => self.protocols.unique(wanted),
        };
        let opening = format!("{keyword} {}{header} {{", name(&named));
        let lines = match &clauses[..] {
            [only] if only.number == *line => vec![Line::new(*line, format!("{opening} {} }}", only.text))],
            _ => {
                let inside =
                    clauses.iter().map(|clause| Line::new(clause.number, format!("{indent}  {}", clause.text)));
                [Line::new(*line, opening)]
                    .into_iter()
                    .chain(inside)
                    .chain([Line::new(*line, format!("{indent}}}"))])
                    .collect()
            }
        };
        (named, lines)
    }

    /// Writes a map, and gives the name that it got.
    pub fn map(&mut self, line: u32, wanted: &str, paths: MapText) -> String {
        let map = name(&self.maps.unique(wanted));
        self.out.write(line, format!("\nmap {map} {{"));
        paths.lines.into_iter().for_each(|line| self.out.write(line.number, line.text));
        self.out.write(line, "}\n");
        map
    }

    /// Makes one run take one of these maps.
    pub fn one_of(&mut self, maps: &[(u32, String)]) {
        let [(first, _), _, ..] = maps else { return };
        let mut paths = MapText::default();
        paths.begin(*first, "start begin @generated -> or_fork diagram @generated");
        for (position, (line, map)) in maps.iter().enumerate() {
            paths.begin(*line, &format!("diagram -> stub `diagram {}` = {map} @generated", position + 1));
        }
        self.map(*first, "All diagrams", paths);
    }
}

pub fn action_clause(role: ActionRole, text: &str) -> String {
    format!("action {} @{}", quoted(text), role.annotation())
}

/// `(a, b)`, or nothing.
pub fn listed(items: &[impl std::fmt::Display]) -> String {
    if items.is_empty() { String::new() } else { format!("({})", items.iter().format(", ")) }
}

pub fn any_of(formulas: impl IntoIterator<Item = Phrase>) -> Phrase {
    Phrase::any(formulas.into_iter().unique())
}
