//! XMI into a [`Document`]. What refers to nothing is left out, with a remark.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::aspects;
use super::document::*;
use super::references::References;
use crate::front::import::Imported;
use crate::front::import::xml::{Xml, children, class};
use crate::front::model::Id;

type Element<'a> = roxmltree::Node<'a, 'a>;

/// The names of metadata that hold `.ucm` text.
const OUR_METADATA: [&str; 2] = ["ucmtrace", "protocol"];

struct XmiReader<'a> {
    xml: &'a Xml<'a>,
    references: References<'a, 'a>,
    /// For each element that was read, what it is and its position among those.
    known: FxHashMap<Element<'a>, (&'static str, usize)>,
    /// The start point that stands for each way out of a woven pointcut stub, and the end point for each way in.
    cuts: aspects::Cuts,
    doc: Document,
    out: &'a mut Imported,
}

pub fn read<'a>(xml: &'a Xml<'a>, out: &'a mut Imported) -> Document {
    let root = xml.root();
    if root.tag_name().name() != "URNspec" {
        let found = root.tag_name().name();
        out.error(xml.line(root), format!("this is no jUCMNav file: its root element is `{found}`, not `URNspec`"));
        return Document::default();
    }
    let (known, cuts, doc) = Default::default();
    let mut reader = XmiReader { xml, references: References::new(root), known, cuts, doc, out };
    let under = |section, tag| children(root, section).flat_map(move |section| children(section, tag)).collect_vec();
    let maps = under("urndef", "specDiagrams").into_iter().filter(|&diagram| class(diagram) == "UCMmap").collect_vec();
    let scenarios =
        under("ucmspec", "scenarioGroups").into_iter().flat_map(|group| children(group, "scenarios")).collect_vec();
    reader.data(&under("ucmspec", "enumerationTypes"), &under("ucmspec", "variables"));
    reader.definitions(&under("urndef", "components"), &under("urndef", "responsibilities"));
    reader.doc.declarations =
        std::iter::once(root).chain(maps.iter().copied()).filter_map(|at| reader.metadata(at)).collect();
    reader.maps(&maps);
    reader.scenarios(&scenarios);
    reader.out.contents = contents(&maps, &reader.doc, under("urndef", "responsibilities").len());
    reader.doc
}

/// What the file holds, counted by jUCMNav's names for it.
fn contents(maps: &[Element], doc: &Document, responsibilities: usize) -> Vec<(String, usize)> {
    let inside = |tag| maps.iter().flat_map(move |&map| children(map, tag));
    let mut counts = IndexMap::from([("maps", maps.len()), ("nodes", inside("nodes").count())]);
    inside("nodes").for_each(|node| *counts.entry(class(node)).or_default() += 1);
    counts.extend([
        ("connections", inside("connections").count()),
        ("responsibilities", responsibilities),
        ("components", doc.components.len()),
        ("variables", doc.variables.len()),
        ("scenarios", doc.scenarios.len()),
    ]);
    counts.into_iter().map(|(kind, count)| (kind.to_string(), count)).collect()
}

fn has_kind(element: Element, attribute: &str) -> bool {
    element.attribute(attribute).is_some_and(|kind| kind != "None")
}

fn is_pointcut(node: Element) -> bool {
    class(node) == "Stub" && (flag(node, "pointcut") || has_kind(node, "aopointcut"))
}

fn flag(element: Element, name: &str) -> bool {
    element.attribute(name).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}

fn number<T: std::str::FromStr>(element: Element, name: &str) -> Option<T> {
    element.attribute(name)?.trim().parse().ok()
}

fn pixels(element: Element, name: &str) -> Option<i32> {
    number::<i32>(element, name).map(|value| value.clamp(-1_000_000, 1_000_000))
}

impl<'a> XmiReader<'a> {
    fn identity(&self, element: Element) -> Identity {
        let name = element.attribute("name").unwrap_or_default().into();
        let id = element.attribute("id").map(String::from);
        Identity { id, name, line: self.xml.line(element), is_added: false }
    }

    fn text(&self, element: Element, attribute: &str) -> Option<Snippet> {
        let text = element.attribute(attribute).filter(|text| !text.trim().is_empty())?;
        Some(Snippet { text: text.into(), line: self.xml.line(element), native: None })
    }

    /// A number of times. jUCMNav takes one that is no plain number as 1.
    fn count(&mut self, element: Element, attribute: &str) -> i64 {
        let Some(Snippet { text, line, .. }) = self.text(element, attribute) else { return 1 };
        number(element, attribute).unwrap_or_else(|| {
            self.out.warn(line, format!("the `{attribute}` {text:?} is no plain number, and is taken as 1"));
            1
        })
    }

    fn conditions(&self, element: Element<'a>, tag: &'a str) -> impl Iterator<Item = Snippet> {
        children(element, tag).filter_map(|condition| self.text(condition, "expression"))
    }

    fn metadata(&self, element: Element<'a>) -> Option<Snippet> {
        let is_ours = |entry: &Element| {
            entry.attribute("name").is_some_and(|name| OUR_METADATA.contains(&name.trim().to_lowercase().as_str()))
        };
        // Other tools note such things as "protocol: HTTP".
        let is_text = |(entry, text): &(Element, Snippet)| {
            entry.attribute("name") == Some(OUR_METADATA[0]) || super::protocols::looks_like_protocol(&text.text)
        };
        let entries =
            children(element, "metadata").filter(is_ours).filter_map(|entry| Some((entry, self.text(entry, "value")?)));
        entries
            .filter(is_text)
            .map(|(_, text)| text)
            .reduce(|all, next| Snippet { text: format!("{}\n{}", all.text, next.text), ..all })
    }

    /// Makes the elements targets of references, numbered on from `first`.
    fn register(&mut self, what: &'static str, elements: &[Element<'a>], first: usize) {
        self.known.extend(elements.iter().zip(first..).map(|(&element, index)| (element, (what, index))));
    }

    /// The positions of the `what`s that an attribute refers to. Of two with one id, that on the same map is meant.
    fn positions(&mut self, element: Element<'a>, attribute: &str, what: &str) -> Vec<usize> {
        let line = self.xml.line(element);
        let mut found = vec![];
        for reference in element.attribute(attribute).unwrap_or_default().split_whitespace() {
            let mut targets = self.references.resolve(reference).to_vec();
            targets.retain(|target| self.known.get(target).is_some_and(|known| known.0 == what));
            let is_near = |target: &Element| element.ancestors().any(|around| Some(around) == target.parent());
            if targets.len() > 1 && targets.iter().any(is_near) {
                targets.retain(is_near);
            }
            let owner = || {
                let named = element.ancestors().filter(|around| around.parent_element().is_some());
                let names = named.filter_map(|around| around.attribute("name")).map(|name| format!(" in {name:?}"));
                format!("`{attribute}` of <{}>{}", element.tag_name().name(), names.format(""))
            };
            match targets[..] {
                [target] => found.push(self.known[&target].1),
                [] if what == "connection" && !self.references.resolve(reference).is_empty() => {}
                [] => self
                    .out
                    .warn(line, format!("{} refers to `{reference}`, which is no {what}; it is left out", owner())),
                _ => self
                    .out
                    .error(line, format!("{} refers to id {reference}, which more than one {what} has", owner())),
            }
        }
        found
    }

    fn one<I: Id>(&mut self, element: Element<'a>, attribute: &str, what: &str) -> Option<I> {
        self.positions(element, attribute, what).first().map(|&index| I::new(index))
    }

    fn data(&mut self, enumerations: &[Element<'a>], variables: &[Element<'a>]) {
        self.register("enumeration", enumerations, 0);
        self.register("variable", variables, 0);
        for &element in enumerations {
            let items = element.attribute("values").unwrap_or_default().split(',').map(str::trim);
            let items = items.filter(|item| !item.is_empty()).unique_by(|item| item.to_lowercase()).map(String::from);
            self.doc.enumerations.push(Enumeration { identity: self.identity(element), items: items.collect() });
        }
        for &element in variables {
            let identity = self.identity(element);
            let sort = match element.attribute("type").unwrap_or("boolean").trim().to_lowercase().as_str() {
                "boolean" => Ok(VariableType::Bool),
                "integer" => Ok(VariableType::Int),
                "enumeration" => match self.positions(element, "enumerationType", "enumeration").first() {
                    Some(&index) if !self.doc.enumerations[index].items.is_empty() => Ok(VariableType::Enum(index)),
                    _ => Err("has no enumeration with values".into()),
                },
                other => Err(format!("has the type `{other}`, which is not boolean, integer or enumeration")),
            };
            let sort = sort.unwrap_or_else(|fault| {
                self.out.warn(
                    identity.line,
                    format!("{} {fault}; it is taken as an integer", identity.describe("variable")),
                );
                VariableType::Int
            });
            self.doc.variables.push(Variable { identity, sort });
        }
    }

    fn definitions(&mut self, components: &[Element<'a>], duties: &[Element<'a>]) {
        self.register("component", components, 0);
        self.register("responsibility", duties, 0);
        for &element in components {
            let parent = self.one(element, "includingComponent", "component");
            let (is_actor, protected) = (element.attribute("kind") == Some("Actor"), flag(element, "protected"));
            self.doc.components.push(Component { identity: self.identity(element), is_actor, protected, parent });
        }
        for &element in duties {
            let (code, protocol) = (self.text(element, "expression"), self.metadata(element));
            self.doc.duties.push(Duty { identity: self.identity(element), code, protocol });
        }
    }

    /// The maps that these stubs plug in.
    fn plugged(&self, stubs: impl Iterator<Item = Element<'a>>) -> FxHashSet<Element<'a>> {
        let plugins = stubs.flat_map(|stub| children(stub, "bindings")).filter_map(|it| it.attribute("plugin"));
        plugins.flat_map(|plugin| self.references.resolve(plugin.trim())).copied().collect()
    }

    fn maps(&mut self, maps: &[Element<'a>]) {
        let nodes = || maps.iter().flat_map(|&map| children(map, "nodes"));
        let woven = self.plugged(nodes().filter(|&node| has_kind(node, "aspect")));
        let is_woven = |node: &Element| node.parent().is_some_and(|map| woven.contains(&map));
        let is_cut = |node: &Element| is_pointcut(*node) && is_woven(node);
        // The patterns of a woven aspect have done their work, and are no behaviour.
        let (patterns, used) = (self.plugged(nodes().filter(is_cut)), self.plugged(nodes().filter(|it| !is_cut(it))));
        let (maps, spent): (Vec<_>, Vec<_>) =
            maps.iter().copied().partition(|map| !patterns.contains(map) || used.contains(map));
        let maps = &maps;
        for node in spent.into_iter().flat_map(|map| children(map, "nodes")).filter(|&node| class(node) == "RespRef") {
            let duty: Option<DutyId> = self.one(node, "respDef", "responsibility");
            let mut identity = self.identity(node);
            identity.name = duty.map_or(identity.name, |duty| self.doc.duties[duty].identity.name.clone());
            let named = identity.describe("responsibility");
            self.out.warn(identity.line, format!("{named} is part of the pattern of a woven aspect, and does not run"));
        }
        let all = |tag| maps.iter().flat_map(move |&map| children(map, tag)).collect_vec();
        let (frames, nodes) = (all("contRefs"), all("nodes"));
        self.register("map", maps, 0);
        self.register("component box", &frames, 0);
        self.register("node", &nodes, 0);
        for &element in maps {
            let map = self.doc.add_map(self.identity(element), element.attribute("singleton") != Some("false"));
            children(element, "contRefs").for_each(|frame| self.frame(map, frame));
            children(element, "nodes").for_each(|node| self.node(map, node));
        }
        self.links(&all("connections"), &nodes);
        for (node, element) in (0..).map(NodeId::new).zip(&nodes).filter(|(_, element)| is_woven(element)) {
            if is_pointcut(*element) {
                self.cuts.cut(&mut self.doc, node);
            } else if class(*element) == "StartPoint" && !flag(*element, "local") {
                self.doc.dormant.insert(node);
            }
        }
        for (index, &element) in nodes.iter().enumerate().filter(|(_, element)| !is_cut(element)) {
            let node = NodeId::new(index);
            let bindings = children(element, "bindings").filter_map(|binding| self.binding(node, binding)).collect();
            if let Construct::Stub(stub) = &mut self.doc.nodes[node].kind {
                stub.bindings = bindings;
            }
        }
    }

    fn frame(&mut self, map: MapId, element: Element<'a>) {
        let identity = self.identity(element);
        let line = identity.line;
        let component = self.one(element, "contDef", "component").unwrap_or_else(|| {
            self.doc.components.push(Component { identity, is_actor: false, protected: false, parent: None })
        });
        let bounds = ["x", "y", "width", "height"].map(|name| pixels(element, name).unwrap_or(0));
        let parent = self.one(element, "parent", "component box");
        let frame = self.doc.frames.push(ComponentBox { line, component, parent, bounds });
        self.doc.maps[map].frames.push(frame);
    }

    fn node(&mut self, map: MapId, element: Element<'a>) {
        let mut identity = self.identity(element);
        let mut fault = None;
        let kind = match class(element) {
            "StartPoint" => {
                let launch = match element.attribute("failureKind") {
                    Some("Failure") => Launch::Failure,
                    Some("Abort") => Launch::Abort,
                    _ => Launch::Manual,
                };
                Construct::Start { precondition: self.conditions(element, "precondition").next(), launch }
            }
            "EndPoint" => Construct::End { postcondition: self.conditions(element, "postcondition").next() },
            "RespRef" => {
                let duty = self.one(element, "respDef", "responsibility").unwrap_or_else(|| {
                    fault = Some("has no definition, so it does nothing".to_string());
                    self.doc.duties.push(Duty { identity: identity.clone(), code: None, protocol: None })
                });
                identity.name = self.doc.duties[duty].identity.name.clone();
                let repetitions = self.count(element, "repetitionCount");
                Construct::Responsibility { duty, repetitions, protocol: self.metadata(element) }
            }
            "EmptyPoint" | "DirectionArrow" => Construct::Point,
            "OrFork" => Construct::OrFork,
            "OrJoin" => Construct::OrJoin,
            "AndFork" => Construct::AndFork,
            "AndJoin" => Construct::AndJoin,
            class @ ("WaitingPlace" | "Timer") => Construct::Wait {
                timer: class == "Timer",
                persistent: element.attribute("waitType") == Some("Persistent"),
            },
            "Connect" => Construct::Connect,
            "Stub" => {
                if self.text(element, "repetitionCount").is_some_and(|count| !count.is("1")) {
                    fault = Some("has a repetition count, which is ignored, as in jUCMNav's scenarios".into());
                }
                Construct::Stub(Stub {
                    synchronizing: flag(element, "synchronization"),
                    blocking: flag(element, "blocking"),
                    pointcut: is_pointcut(element),
                    marker: has_kind(element, "aspect"),
                    bindings: vec![],
                })
            }
            "FailurePoint" => Construct::FailurePoint { code: self.text(element, "expression") },
            "Anything" => Construct::Anything,
            other => {
                let place = format!("{} in map {:?}", identity.describe("node"), self.doc.maps[map].identity.name);
                self.out.error(identity.line, format!("{place} is of the unknown kind `{other}`"));
                Construct::Point
            }
        };
        let node = self.doc.add_node(map, identity, kind);
        let (x, y) = (pixels(element, "x"), pixels(element, "y"));
        self.doc.nodes[node].position = x.or(y).map(|_| (x.unwrap_or(0), y.unwrap_or(0)));
        self.doc.nodes[node].frame = self.one(element, "contRef", "component box");
        if let Some(fault) = fault {
            self.out.warn(self.xml.line(element), format!("{} {fault}", self.doc.describe(node)));
        }
    }

    /// A connection's own ends count. The lists of its nodes give the order, and stand in for an end that it lacks.
    fn links(&mut self, connections: &[Element<'a>], nodes: &[Element<'a>]) {
        let listed = |reader: &Self, attribute| {
            let mut listed = FxHashMap::default();
            for (index, node) in nodes.iter().enumerate() {
                for (rank, reference) in node.attribute(attribute).unwrap_or_default().split_whitespace().enumerate() {
                    listed.extend(
                        reader.references.resolve(reference).first().map(|&link| (link, (NodeId::new(index), rank))),
                    );
                }
            }
            listed
        };
        let (succ, pred) = (listed(self, "succ"), listed(self, "pred"));
        let mut ranks = FxHashMap::default();
        for &element in connections {
            let line = self.xml.line(element);
            let from = self.one(element, "source", "node").or(succ.get(&element).map(|listed| listed.0));
            let to = self.one(element, "target", "node").or(pred.get(&element).map(|listed| listed.0));
            let mut loose = |end: NodeId, fault, kind| {
                self.out.warn(line, format!("a connection {fault} {} is loose", self.doc.describe(end)));
                self.doc.add_node(self.doc.nodes[end].map, Identity::added("loose", line), kind)
            };
            let (from, to) = match (from, to) {
                (Some(from), Some(to)) => (from, to),
                (Some(from), None) => (from, loose(from, "out of", Construct::END)),
                (None, Some(to)) => (loose(to, "into", Construct::Point), to),
                (None, None) => {
                    let map = element.parent().and_then(|map| map.attribute("name")).unwrap_or_default();
                    self.out.warn(line, format!("a connection in map {map:?} has no ends; it is left out"));
                    continue;
                }
            };
            let link = self.doc.connect(from, to);
            let label = children(element, "condition").find_map(|condition| self.text(condition, "label"));
            let label = label.map(|label| label.text.split_whitespace().join(" "));
            // At a waiting place a blank condition holds, and a missing one does not.
            let blank =
                children(element, "condition").next().map(|_| Snippet { text: "true".into(), line, native: None });
            let condition = self.conditions(element, "condition").next().or(blank);
            let threshold = self.text(element, "threshold").filter(|threshold| !threshold.is("0"));
            self.doc.links[link] = Link { line, from, to, condition, label, threshold };
            self.register("connection", &[element], link.index());
            ranks.extend(succ.get(&element).filter(|listed| listed.0 == from).map(|listed| (link, listed.1)));
        }
        for node in self.doc.nodes.iter_mut() {
            node.outs.sort_by_key(|link| ranks.get(link).copied().unwrap_or(usize::MAX));
        }
    }

    fn binding(&mut self, stub: NodeId, element: Element<'a>) -> Option<PluginBinding> {
        let line = self.xml.line(element);
        let Some(plugin) = self.one(element, "plugin", "map") else {
            self.out.warn(line, format!("a binding of {} names no plug-in; it is left out", self.doc.describe(stub)));
            return None;
        };
        let entries = self.pairs(
            stub,
            element,
            "in",
            [("stubEntry", "connection"), ("startPoint", "node")],
            |doc, link: LinkId, start: NodeId| {
                let start = &doc.nodes[start];
                doc.links[link].to == stub && start.map == plugin && matches!(start.kind, Construct::Start { .. })
            },
        );
        let exits = self.pairs(
            stub,
            element,
            "out",
            [("stubExit", "connection"), ("endPoint", "node")],
            |doc, link: LinkId, end: NodeId| {
                let end = &doc.nodes[end];
                doc.links[link].from == stub && end.map == plugin && matches!(end.kind, Construct::End { .. })
            },
        );
        let frames = [("pluginComponent", "component box"), ("parentComponent", "component box")];
        let frames =
            self.pairs(stub, element, "components", frames, |doc, inner, _| doc.maps[plugin].frames.contains(&inner));
        let duties = [("pluginResp", "node"), ("parentResp", "responsibility")];
        let duties = self.pairs(stub, element, "responsibilities", duties, |_, _, _| true);
        // Generated files write 0 where they mean the default.
        let replicas = self.count(element, "replicationFactor").clamp(1, u32::MAX.into()) as u32;
        let guard = self.conditions(element, "precondition").next();
        Some(PluginBinding { line, plugin, guard, replicas, entries, exits, frames, duties, casts: vec![] })
    }

    /// The entries of a binding that have this tag and two ends that fit.
    fn pairs<A: Id + PartialEq, B: Id + PartialEq>(
        &mut self,
        stub: NodeId,
        binding: Element<'a>,
        tag: &'a str,
        [first, second]: [(&str, &str); 2],
        fits: impl Fn(&Document, A, B) -> bool,
    ) -> Vec<(A, B)> {
        let mut pairs = vec![];
        for entry in children(binding, tag) {
            let inner = self.cut_point(entry).map(|node| B::new(node.index()));
            match self.one(entry, first.0, first.1).zip(inner.or_else(|| self.one(entry, second.0, second.1))) {
                Some(pair) if pairs.contains(&pair) => {}
                Some((a, b)) if fits(&self.doc, a, b) => pairs.push((a, b)),
                _ => {
                    let fault =
                        format!("an `{tag}` binding of {} lacks an end or has a wrong one", self.doc.describe(stub));
                    self.out.warn(self.xml.line(entry), format!("{fault}; it is left out"));
                }
            }
        }
        pairs
    }

    /// The point at which a marker's binding enters or leaves an aspect, if that is at its pointcut stub.
    fn cut_point(&mut self, entry: Element<'a>) -> Option<NodeId> {
        if let Some(way) = self.one::<LinkId>(entry, "pointcutExit", "connection") {
            return self.cuts.starts.get(&way).copied();
        }
        let way = self.one::<LinkId>(entry, "pointcutEntry", "connection")?;
        self.cuts.ends.get(&way).copied()
    }

    fn scenarios(&mut self, scenarios: &[Element<'a>]) {
        self.register("scenario", scenarios, 0);
        for &element in scenarios {
            let includes = self.positions(element, "includedScenarios", "scenario").into_iter().map(Id::new).collect();
            let values = children(element, "initializations")
                .filter_map(|entry| self.one(entry, "variable", "variable").zip(self.text(entry, "value")))
                .collect();
            let starts =
                self.points(element, "startPoints", "startPoint", |kind| matches!(kind, Construct::Start { .. }));
            let scenario = Scenario {
                identity: self.identity(element),
                includes,
                values,
                starts: starts.into_iter().map(|(start, _)| start).collect(),
                ends: self.points(element, "endPoints", "endPoint", |kind| matches!(kind, Construct::End { .. })),
                preconditions: self.conditions(element, "preconditions").collect(),
                postconditions: self.conditions(element, "postconditions").collect(),
            };
            self.doc.scenarios.push(scenario);
        }
    }

    /// The enabled start or end points of a scenario, each with whether it is mandatory.
    fn points(
        &mut self,
        scenario: Element<'a>,
        tag: &'a str,
        attribute: &str,
        fits: fn(&Construct) -> bool,
    ) -> Vec<(NodeId, bool)> {
        let mut points = vec![];
        for entry in children(scenario, tag).filter(|&entry| flag(entry, "enabled")) {
            match self.one::<NodeId>(entry, attribute, "node").filter(|&node| fits(&self.doc.nodes[node].kind)) {
                Some(node) => points.push((node, flag(entry, "mandatory"))),
                None => {
                    let owner = self.identity(scenario).describe("scenario");
                    self.out.warn(
                        self.xml.line(entry),
                        format!("an entry of {owner} names no `{attribute}`; it is left out"),
                    );
                }
            }
        }
        points
    }
}
