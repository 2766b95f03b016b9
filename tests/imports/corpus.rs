//! In files that other people wrote, each arrow, transition, edge and responsibility is an item of coverage or is named
//! in a warning. What a file holds is found without the importers.

use std::collections::HashSet;
use std::path::Path;

use regex_lite::Regex;
use ucmtrace::front::load::{self, Loaded};
use ucmtrace::front::model::{Model, Span};
use ucmtrace::system::lower::Project;
use ucmtrace::testing::coverage::{self, Criterion};
use ucmtrace::testing::ioco::Sides;

use super::*;
use crate::common::shared;

struct Reading {
    text: String,
    model: Model,
    items: HashSet<String>,
    /// Each with its line.
    warnings: Vec<(u32, String)>,
    blocked_edges: usize,
}

impl Reading {
    fn of(path: &Path) -> Option<Reading> {
        let Loaded { model, diagnostics, contents, .. } = load::load(path, &load::Options::default());
        let is_empty = diagnostics.iter().any(|it| it.message.contains("has no messages"));
        assert!(
            model.is_some() || is_empty && crate::uml::corpus::arrows(path).is_empty(),
            "{path:?}: {diagnostics:?}"
        );
        let project = Project::new(model?).unwrap();
        let sides = Sides::new(&project.model, &[]).unwrap();
        let items = coverage::list(&project, &[Criterion::Protocols], &sides).unwrap().0;
        let line = |span: Option<Span>| span.map_or(0, |span| project.model.sources.location(span).line);
        Some(Reading {
            text: String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned(),
            items: items.into_iter().map(|item| item.name).collect(),
            warnings: diagnostics.into_iter().map(|it| (line(it.span), it.message)).collect(),
            blocked_edges: contents.iter().find(|(kind, _)| kind == "blocked edges").map_or(0, |(_, count)| *count),
            model: project.model,
        })
    }

    /// By their ids, since a file may be one line. Gives how many there are, and those that are lost.
    fn responsibilities(&self) -> (usize, Vec<String>) {
        let nodes = self.model.maps.iter().flat_map(|map| map.nodes.iter());
        let items = nodes.filter(|node| {
            node.kind.call().is_some_and(|call| self.items.contains(&self.model.protocols[call.protocol].name))
        });
        let items: HashSet<&str> = items.filter_map(|node| node.original_id.as_deref()).collect();
        let (tag, id) =
            (pattern(r#"<nodes [^>]*[:"]RespRef"[^>]*>(?:\s*<id>[^<]*)?"#), pattern(r#"(?: id="|<id>)([^"<]*)"#));
        let ids = tag.find_iter(&self.text).map(|tag| id.captures(tag.as_str()).unwrap()[1].to_owned()).collect_vec();
        let is_warned_of = |id: &str| self.warnings.iter().any(|(_, it)| it.contains(&format!("(id {id})")));
        (ids.len(), ids.iter().filter(|id| !items.contains(id.as_str()) && !is_warned_of(id)).cloned().collect())
    }

    /// An edge has several lines, so edges are counted. Those that the author has blocked are no items.
    fn edges(&self, sign: &str) -> (usize, Vec<String>) {
        let warned = self.warnings.iter().filter(|(_, warning)| warning.contains("left out")).count();
        let drawn = self.text.matches(sign).count();
        let lost = drawn.saturating_sub(self.items.len() + self.blocked_edges + warned);
        (drawn, vec!["an edge".into(); lost])
    }

    /// Arrows, and transitions that are written in the box of a state.
    fn lines(&self, path: &Path) -> (usize, Vec<String>) {
        let reaction = pattern(r"^\s*\w+\s*:\s*(?:Internal:\s*)?\w+(?:\(.*\))?\s*(?:\[.*\])?\s*/");
        let action = pattern(r"(?i):\s*(?:on\w*|entry|exit|do|https?)\b");
        let has_states = self.model.attributes.iter().any(|attribute| attribute.bookkeeping.is_some());
        let inner =
            self.text.lines().zip(1..).filter(|(it, _)| has_states && reaction.is_match(it) && !action.is_match(it));
        let drawn = [crate::uml::corpus::arrows(path), inner.map(|(_, line)| line).collect()].concat();
        let items = self.model.protocols.iter().filter(|protocol| self.items.contains(&protocol.name));
        let lines = items.map(|protocol| self.model.sources.location(protocol.span).line);
        let lines: HashSet<u32> = lines.chain(self.warnings.iter().map(|(line, _)| *line)).collect();
        (drawn.len(), drawn.iter().filter(|line| !lines.contains(line)).map(|line| format!("line {line}")).collect())
    }
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

#[test]
fn nothing_is_dropped_in_silence() {
    let Some(corpus) = shared("corpus") else { return };
    let folders = ["sequence", "state", "ucm", "graphwalker", "more/files"].map(|folder| corpus.join(folder));
    let files = folders.iter().flat_map(|folder| std::fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    let mut checked = [0; 3];
    for path in files.filter(|path| path.extension().is_some_and(|extension| extension != "tsv")) {
        let Some(reading) = Reading::of(&path) else { continue };
        let (kind, (count, lost)) = match path.extension().unwrap().to_str().unwrap() {
            "jucm" | "z151" => (0, reading.responsibilities()),
            "graphml" => (1, reading.edges("<edge ")),
            "json" => (1, reading.edges("\"targetVertexId\"")),
            _ => (2, reading.lines(&path)),
        };
        assert!(lost.is_empty(), "{path:?}: {lost:?}");
        checked[kind] += count;
    }
    assert!(checked.iter().sum::<usize>() > 2500 && checked.iter().all(|&count| count > 250), "{checked:?}");
}
