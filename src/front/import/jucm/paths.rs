//! Maps as text: one node a line, along its path.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::component_bindings::PARAMETER;
use super::data::DataTranslator;
use super::document::*;
use crate::front::import::{Imported, name, quoted};
use crate::front::model::{Phrase, Table};

pub struct MapWriter<'a, 'd> {
    pub doc: &'d Document,
    pub data: &'a mut DataTranslator<'d>,
    pub agents: &'a Table<ComponentId, String>,
    pub protocols: &'a FxHashMap<NodeId, String>,
    pub maps: &'a Table<MapId, String>,
    pub out: &'a mut Imported,
}

impl MapWriter<'_, '_> {
    pub fn write(&mut self, id: MapId) {
        let doc = self.doc;
        let map = &doc.maps[id];
        let parameter = if map.casts > 1 { format!("({PARAMETER}: int[0..{}])", map.casts - 1) } else { String::new() };
        // Only a root map hears the failures of other maps.
        let handles = |&node: &NodeId| {
            matches!(doc.nodes[node].kind, Construct::Start { launch: Launch::Failure | Launch::Abort, .. })
        };
        let root = if map.nodes.iter().any(handles) { "root " } else { "" };
        let singleton = if map.singleton { "singleton " } else { "" };
        self.out.write(map.identity.line, format!("\n{root}{singleton}map {}{parameter} {{", self.maps[id]));
        for frame in map.frames.iter().map(|&frame| &doc.frames[frame]).filter(|frame| frame.bounds[2] > 0) {
            self.out.write(
                frame.line,
                format!("  @box({}, {})", self.agents[frame.component], frame.bounds.iter().format(", ")),
            );
        }
        let mut declared = FxHashSet::default();
        for &first in map.nodes.iter().sorted_by_key(|&&node| !doc.nodes[node].ins.is_empty()) {
            // Each entry is a way that leads to a node, or a node to begin a path with.
            let mut pending = vec![(None, first)];
            while let Some((way, node)) = pending.pop() {
                let Node { identity, kind, outs, .. } = &doc.nodes[node];
                let is_stub = matches!(kind, Construct::Stub(_));
                let lead = way.map_or("  ".into(), |way| self.way(way));
                if let Some(way) = way.filter(|_| is_stub || declared.contains(&node)) {
                    let port =
                        if is_stub { format!(".{}", port("in", &doc.nodes[node].ins, way)) } else { String::new() };
                    self.out.write(doc.links[way].line, format!("{lead}{}{port}", name(&doc.nodes[node].key)));
                }
                if declared.insert(node) {
                    let declaration = self.declaration(node);
                    self.out.write(identity.line, format!("{}{declaration}", if is_stub { "  " } else { &lead }));
                    pending.extend(
                        outs.iter()
                            .rev()
                            .filter(|&&way| !doc.is_trigger(way))
                            .map(|&way| (Some(way), doc.links[way].to)),
                    );
                }
            }
        }
        self.out.write(map.identity.line, "}");
    }

    /// Up to the arrow. The only way out of a node is written right after it, and so need not name it.
    fn way(&mut self, way: LinkId) -> String {
        let doc = self.doc;
        let Link { from, label, threshold, .. } = &doc.links[way];
        let Node { key, kind, outs, .. } = &doc.nodes[*from];
        let mut parts = vec![name(key)];
        match kind {
            Construct::Stub(stub) => {
                parts[0] += &format!(".{}", port("out", outs, way));
                if let Some(threshold) = threshold.as_ref().filter(|_| stub.synchronizing) {
                    let written = self.data.closed(threshold, VariableType::Int);
                    parts.push(format!("threshold {}", self.checked(*from, threshold, written)));
                }
            }
            Construct::OrFork => {
                let guards = outs.iter().map(|&way| doc.links[way].condition.as_ref()).collect_vec();
                let condition = doc.links[way].condition.as_ref();
                parts.extend(self.guard(*from, condition, &guards));
                let repeats_guard =
                    |label: &str| parts.len() > 1 && condition.is_some_and(|condition| condition.is(label));
                parts.extend(label.as_deref().filter(|label| !repeats_guard(label)).map(quoted));
            }
            Construct::Wait { .. } if outs[0] != way => {
                parts[0] += ".timeout";
                parts.extend(self.guard(*from, doc.links[way].condition.as_ref(), &[]));
                parts.extend(label.as_deref().map(quoted));
            }
            Construct::AndFork | Construct::End { .. } if outs.len() > 1 => {}
            Construct::Wait { .. } if doc.nodes[*from].identity.is_added && label.is_some() => {
                parts.extend(label.as_deref().map(quoted));
            }
            _ => return "    -> ".into(),
        }
        format!("  {} -> ", parts.join(" "))
    }

    /// `[guard]` for one of several alternatives, unless it is free.
    fn guard(&mut self, node: NodeId, own: Option<&Snippet>, all: &[Option<&Snippet>]) -> Option<String> {
        let own = own.filter(|own| !own.is("true"))?;
        if !own.is("else") {
            return Some(format!("[{}]", self.condition(node, own)));
        }
        let (tested, open): (Vec<_>, Vec<_>) =
            all.iter().copied().partition(|text| text.is_some_and(|text| !text.is("true") && !text.is("else")));
        match (&tested[..], open.len()) {
            ([], _) => None,
            (_, 1) => Some("[else]".into()),
            _ => {
                let denials = tested.into_iter().flatten().map(|text| !self.condition(node, text).grouped());
                Some(format!("[{}]", Phrase::all(denials)))
            }
        }
    }

    fn condition(&mut self, node: NodeId, text: &Snippet) -> Phrase {
        let written = self.data.condition(text);
        self.checked(node, text, written)
    }

    fn checked(&mut self, node: NodeId, text: &Snippet, written: Result<Phrase, String>) -> Phrase {
        written.unwrap_or_else(|fault| {
            self.out.error(text.line, format!("{}: {fault}", self.doc.describe(node)));
            Phrase::truth(false)
        })
    }

    fn declaration(&mut self, id: NodeId) -> String {
        let doc = self.doc;
        let node = &doc.nodes[id];
        let key = name(&node.key);
        let first_condition = || doc.links[*node.outs.first()?].condition.as_ref();
        // As a timer it would have a timeout that nothing can reach; `expand` has given that to a fork.
        let never_expires = matches!(node.kind, Construct::Wait { timer: true, .. })
            && first_condition().is_some_and(|condition| condition.is("true"));
        let mut parts = match &node.kind {
            Construct::Start { launch, .. } => vec![match launch {
                Launch::Root => format!("start {key}"),
                Launch::Always => format!("always_start {key}"),
                Launch::Manual => format!("manual_start {key}"),
                Launch::Failure => format!("failure_start {key}"),
                Launch::Abort => format!("abort_start {key}"),
            }],
            Construct::End { .. } => vec![format!("end {key}")],
            Construct::Responsibility { .. } => vec![format!("do {} as {key}", self.protocols[&id])],
            Construct::OrFork => vec![format!("or_fork {key}")],
            Construct::OrJoin => vec![format!("or_join {key}")],
            Construct::AndFork => vec![format!("and_fork {key}")],
            Construct::AndJoin => vec![format!("and_join {key}")],
            Construct::Point | Construct::Anything | Construct::Connect => match doc.triggered_by(id) {
                Some(wait) => vec![format!("trigger {} as {key}", name(&doc.nodes[wait].key))],
                None => vec![format!("point {key}")],
            },
            Construct::Wait { persistent, .. } if never_expires => {
                vec![format!("wait {key} {} [true] @timer", trigger_word(*persistent))]
            }
            Construct::Wait { timer, persistent } => {
                let mut parts = vec![format!("{} {key}", if *timer { "timer" } else { "wait" })];
                let triggered = doc.has_trigger(id);
                if triggered {
                    parts.push(trigger_word(*persistent).into());
                }
                let default = if triggered || *timer { "false" } else { "true" };
                let condition = first_condition().filter(|condition| !condition.is(default));
                parts.extend(condition.map(|condition| format!("[{}]", self.condition(id, condition))));
                parts
            }
            Construct::FailurePoint { .. } => {
                let condition =
                    first_condition().map_or(Phrase::truth(true), |condition| self.condition(id, condition));
                let call = self.protocols.get(&id).map(|protocol| format!("do {protocol}"));
                [format!("failure_point {key} [{condition}]")].into_iter().chain(call).collect()
            }
            Construct::Stub(stub) => vec![self.stub(id, stub)],
        };
        if matches!(node.kind, Construct::Start { .. } | Construct::End { .. }) {
            parts.extend(self.guard(id, doc.conditions(id).next(), &[]));
        }
        let can_rest =
            matches!(node.kind, Construct::Wait { .. } | Construct::Stub(_) | Construct::AndJoin | Construct::OrFork)
                || matches!(node.kind, Construct::Start { .. }) && parts.len() > 1;
        if node.idle && can_rest {
            parts.insert(0, "idle".into());
        }
        parts.extend(self.annotations(node));
        parts.join(" ")
    }

    fn annotations(&self, node: &Node) -> Vec<String> {
        let Identity { id, name, is_added, .. } = &node.identity;
        let owner = node.owner.map(|owner| self.doc.nodes[owner].title());
        if *is_added {
            return owner
                .iter()
                .map(|owner| format!("@label({})", quoted(owner)))
                .chain(["@generated".into()])
                .collect();
        }
        let name = owner.as_ref().unwrap_or(name);
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_filler =
            ["EmptyPoint", "DirectionArrow", "OrFork", "OrJoin", "AndFork", "AndJoin", "Connect"].contains(&stem);
        let label = if is_filler && !matches!(node.kind, Construct::Responsibility { .. } | Construct::End { .. }) {
            ""
        } else {
            name
        };
        let annotations = [
            (label != node.key).then(|| format!("@label({})", quoted(label))),
            Some(format!("@id({})", quoted(id.as_deref().unwrap_or_default()))),
            node.position.map(|(x, y)| format!("@xy({x}, {y})")),
            node.component.map(|component| format!("@in({})", self.agents[component])),
            node.empty_stub.then(|| "@stub".into()),
            node.owner.map(|_| "@implied".into()),
        ];
        annotations.into_iter().flatten().collect()
    }

    fn stub(&mut self, id: NodeId, stub: &Stub) -> String {
        let doc = self.doc;
        let Node { key, ins, outs, .. } = &doc.nodes[id];
        let guards = stub.bindings.iter().map(|binding| binding.guard.as_ref()).collect_vec();
        let mut plugins = stub.bindings.iter().map(|binding| {
            let guard = self.guard(id, binding.guard.as_ref(), &guards).map_or(String::new(), |guard| guard + " ");
            let cast =
                if doc.maps[binding.plugin].casts > 1 { format!("({})", cast(&binding.casts)) } else { String::new() };
            let replicas = if binding.replicas > 1 { format!(" * {}", binding.replicas) } else { String::new() };
            let bound = |side, ways: &[LinkId], &(way, point): &(LinkId, NodeId)| {
                format!("{side} {} = {}", port(side, ways, way), name(&doc.nodes[point].key))
            };
            let ports = binding
                .entries
                .iter()
                .map(|entry| bound("in", ins, entry))
                .chain(binding.exits.iter().map(|exit| bound("out", outs, exit)));
            format!("{guard}{}{cast}{replicas} {{ {} }}", self.maps[binding.plugin], ports.format(", "))
        });
        let words = [(stub.synchronizing, " synchronizing"), (stub.blocking, " blocking")];
        let words = words.iter().filter(|word| word.0).map(|word| word.1).join("");
        format!(
            "stub {}{words} ={}{}",
            name(key),
            if stub.bindings.len() > 1 { "\n    " } else { " " },
            plugins.join(",\n    ")
        )
    }
}

fn trigger_word(persistent: bool) -> &'static str {
    if persistent { "persistent" } else { "transient" }
}

/// `in1`, `out2`: as jUCMNav numbers the ways of a stub.
fn port(side: &str, ways: &[LinkId], way: LinkId) -> String {
    format!("{side}{}", ways.iter().take_while(|&&other| other != way).count() + 1)
}

/// The argument that gives a plug-in its cast, from that of the stub's map.
fn cast(casts: &[usize]) -> Phrase {
    let (last, earlier) = casts.split_last().expect("a map has a cast");
    let number = |number: usize| Phrase::int(number as i128);
    let exceptions = earlier.iter().enumerate().filter(|(_, cast)| *cast != last);
    exceptions.rfold(number(*last), |otherwise, (own, &cast)| {
        Phrase::choice(Phrase::atom(PARAMETER).equals(number(own)), number(cast), otherwise)
    })
}
