//! Writes `.jucm` files from a sketch of a few lines. An element's name is also its id.
//!
//! ```text
//! var n integer              enum Colour red,green          component Bank kind=Actor
//! map Main singleton=false   box b Bank parent=other
//! path start:s do:a or:f     a node is declared where it has a kind
//! path f end:e threshold=2 :: n > 0 :: label        these belong to the first connection
//! set a repetitionCount=2 :: code or condition :: metadata
//! bind stub Plugin from>start end<to box@parent :: guard
//! scenario name n=1 >start !mandatory ?expected +included :: postcondition
//! metadata :: declarations
//! ```

use std::fmt::Write;

use itertools::Itertools;

#[derive(Default)]
struct Node {
    name: String,
    kind: &'static str,
    attributes: String,
    text: String,
    metadata: String,
    bindings: String,
}

#[derive(Default)]
struct Map {
    head: String,
    boxes: String,
    nodes: Vec<Node>,
    /// Source, target, and the rest of the element.
    connections: Vec<(String, String, String)>,
}

const KINDS: [(&str, &str); 14] = [
    ("start", "StartPoint"),
    ("end", "EndPoint"),
    ("do", "RespRef"),
    ("point", "EmptyPoint"),
    ("or", "OrFork"),
    ("join", "OrJoin"),
    ("and", "AndFork"),
    ("sync", "AndJoin"),
    ("wait", "WaitingPlace"),
    ("timer", "Timer"),
    ("connect", "Connect"),
    ("stub", "Stub"),
    ("fail", "FailurePoint"),
    ("any", "Anything"),
];

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace("\\n", "&#xD;&#xA;")
}

fn attributes(words: &[&str]) -> String {
    words
        .iter()
        .filter_map(|word| word.split_once('='))
        .map(|(name, value)| format!(" {name}=\"{}\"", escape(value)))
        .join("")
}

fn element(tag: &str, attribute: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("<{tag} {attribute}=\"{text}\"/>") }
}

fn metadata(text: &str) -> String {
    element("metadata", "name=\"ucmtrace\" value", text)
}

pub fn jucm(sketch: &str) -> String {
    let (mut data, mut scenarios, mut components, mut declarations) = <[String; 4]>::default().into();
    let mut maps: Vec<Map> = vec![];
    for line in sketch.lines().filter(|line| !line.trim().is_empty()) {
        let parts = line.split("::").map(str::trim).collect_vec();
        let [text, second] = [1, 2].map(|at| escape(parts.get(at).unwrap_or(&"")));
        let words = parts[0].split_whitespace().collect_vec();
        let named = |name| format!("id=\"{name}\" name=\"{name}\"");
        match words[..] {
            ["var", name] => writeln!(data, "<variables {}/>", named(name)).unwrap(),
            ["var", name, "integer"] => writeln!(data, "<variables {} type=\"integer\"/>", named(name)).unwrap(),
            ["var", name, ty] => {
                writeln!(data, "<variables {} type=\"enumeration\" enumerationType=\"{ty}\"/>", named(name)).unwrap()
            }
            ["enum", name, values] => {
                writeln!(data, "<enumerationTypes {} values=\"{values}\"/>", named(name)).unwrap()
            }
            ["component", name, ..] => {
                writeln!(components, "<components {}{}/>", named(name), attributes(&words)).unwrap()
            }
            ["metadata"] => declarations += &metadata(&text),
            ["map", name, ..] => maps.push(Map { head: named(name) + &attributes(&words), ..Map::default() }),
            ["scenario", name, ..] => scenarios += &scenario(name, &words[2..], &text),
            _ => {
                let index = maps.len() - 1;
                maps[index].add(index, &words, text, second);
            }
        }
    }
    let nodes = maps.iter().flat_map(|map| &map.nodes).filter(|node| node.kind == "RespRef");
    let definitions = nodes.map(|Node { name, text, metadata: attached, .. }| {
        format!(
            "<responsibilities id=\"{name}_\" name=\"{name}\" expression=\"{text}\">{}</responsibilities>\n",
            metadata(attached)
        )
    });
    format!(
        "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\n<urn:URNspec xmlns:urn=\"http:///urn.ecore\" \
         xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" xmlns:ucm.map=\"http:///ucm/map.ecore\">\n\
         <ucmspec>\n<scenarioGroups>\n{scenarios}</scenarioGroups>\n{data}</ucmspec>\n\
         <urndef>\n{}{}{components}</urndef>\n{declarations}</urn:URNspec>\n",
        definitions.format(""),
        maps.iter().enumerate().map(|(index, map)| map.xml(index)).format(""),
    )
}

fn scenario(name: &str, words: &[&str], postcondition: &str) -> String {
    let entry = |word: &&str| match (word.split_at(1), word.split_once('=')) {
        (_, Some((variable, value))) => format!("<initializations variable=\"{variable}\" value=\"{value}\"/>"),
        ((">", start), _) => format!("<startPoints enabled=\"true\" startPoint=\"{start}\"/>"),
        (("!", end), _) => format!("<endPoints enabled=\"true\" mandatory=\"true\" endPoint=\"{end}\"/>"),
        (("?", end), _) => format!("<endPoints enabled=\"true\" endPoint=\"{end}\"/>"),
        _ => String::new(),
    };
    let included = words.iter().filter_map(|word| word.strip_prefix('+')).join(" ");
    let entries = words.iter().map(entry).join("") + &element("postconditions", "expression", postcondition);
    format!("<scenarios id=\"{name}\" name=\"{name}\" includedScenarios=\"{included}\">{entries}</scenarios>\n")
}

impl Map {
    fn node(&mut self, name: &str) -> &mut Node {
        self.nodes.iter_mut().find(|node| node.name == name).unwrap_or_else(|| panic!("no node {name}"))
    }

    fn references(&self, index: usize, fits: impl Fn(&str, &str) -> bool) -> String {
        let positions = self.connections.iter().positions(|(from, to, _)| fits(from, to));
        positions.map(|at| format!("//@urndef/@specDiagrams.{index}/@connections.{at}")).join(" ")
    }

    fn add(&mut self, index: usize, words: &[&str], text: String, second: String) {
        match *words {
            ["box", id, of, ..] => {
                writeln!(
                    self.boxes,
                    "<contRefs id=\"{id}\" contDef=\"{of}\" width=\"90\" height=\"60\"{}/>",
                    attributes(words)
                )
                .unwrap();
            }
            ["set", name, ..] => {
                let node = self.node(name);
                node.attributes += &attributes(words);
                (node.text, node.metadata) = (text, second);
            }
            ["bind", stub, plugin, ..] => {
                let entry = |word: &&str| match word.split_once(['>', '<', '@']) {
                    Some((from, start)) if word.contains('>') => {
                        format!(
                            "<in stubEntry=\"{}\" startPoint=\"{start}\"/>",
                            self.references(index, |a, b| (a, b) == (from, stub))
                        )
                    }
                    Some((end, to)) if word.contains('<') => {
                        format!(
                            "<out endPoint=\"{end}\" stubExit=\"{}\"/>",
                            self.references(index, |a, b| (a, b) == (stub, to))
                        )
                    }
                    Some((inner, outer)) if outer.ends_with('_') => {
                        format!("<responsibilities pluginResp=\"{inner}\" parentResp=\"{outer}\"/>")
                    }
                    Some((inner, outer)) => {
                        format!("<components pluginComponent=\"{inner}\" parentComponent=\"{outer}\"/>")
                    }
                    None => String::new(),
                };
                let entries = words.iter().map(entry).join("") + &element("precondition", "expression", &text);
                self.node(stub).bindings +=
                    &format!("<bindings plugin=\"{plugin}\"{}>{entries}</bindings>", attributes(words));
            }
            ["path", ..] => {
                let mut names = vec![];
                for word in words[1..].iter().filter(|word| !word.contains('=')) {
                    let (kind, name) = word.split_once(':').unwrap_or(("", word));
                    let kind = KINDS.iter().find(|known| known.0 == kind);
                    self.nodes.extend(kind.map(|&(_, kind)| Node { name: name.into(), kind, ..Node::default() }));
                    names.push(name.to_string());
                }
                let condition = element("condition", &format!("label=\"{second}\" expression"), &text);
                let mut rest = std::iter::once(format!("{}>{condition}", attributes(words)));
                self.connections.extend(
                    names.into_iter().tuple_windows().map(|(from, to)| (from, to, rest.next().unwrap_or(">".into()))),
                );
            }
            _ => panic!("no line of a sketch: {words:?}"),
        }
    }

    fn xml(&self, index: usize) -> String {
        let node = |Node { name, kind, attributes, text, bindings, .. }: &Node| {
            let (attribute, child) = match *kind {
                "RespRef" => (format!(" respDef=\"{name}_\""), String::new()),
                "FailurePoint" => (format!(" expression=\"{text}\""), String::new()),
                "StartPoint" => (String::new(), element("precondition", "expression", text)),
                _ => (String::new(), element("postcondition", "expression", text)),
            };
            let named = if attributes.contains(" name=") { String::new() } else { format!(" name=\"{name}\"") };
            let succ = self.references(index, |from, _| from == name);
            format!(
                "<nodes xsi:type=\"ucm.map:{kind}\" id=\"{name}\"{named} succ=\"{succ}\"{attribute}{attributes}>{child}{bindings}</nodes>\n"
            )
        };
        let connection = |(from, to, rest): &(String, String, String)| {
            format!("<connections source=\"{from}\" target=\"{to}\"{rest}</connections>\n")
        };
        let (nodes, connections) =
            (self.nodes.iter().map(node).join(""), self.connections.iter().map(connection).join(""));
        format!(
            "<specDiagrams xsi:type=\"ucm.map:UCMmap\" {}>\n{nodes}{}{connections}</specDiagrams>\n",
            self.head, self.boxes
        )
    }
}
