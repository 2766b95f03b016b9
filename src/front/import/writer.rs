//! The text that an importer writes, with the original line behind each of its lines.

use std::collections::HashSet;

use itertools::Itertools;
use regex_lite::Regex;

use super::uml::diagram::Drawings;
use crate::front::model::{DiagramTests, Severity};

/// Over so many like warnings are summed up, after so many of them.
const MANY: usize = 10;
const SHOWN: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Imported {
    pub text: String,
    pub original_lines: Vec<u32>,
    /// With an error among them, the text is not read.
    pub remarks: Vec<ImportRemark>,
    /// How many elements of each kind the original file holds.
    pub contents: Vec<(String, usize)>,
    pub diagram_tests: Option<DiagramTests>,
    pub drawings: Drawings,
}

/// A message about a line, from 1, of the original file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImportRemark {
    pub severity: Severity,
    pub line: u32,
    pub message: String,
}

impl Imported {
    /// Adds lines of `.ucm` text that stand for line `original`.
    pub fn write(&mut self, original: u32, text: impl AsRef<str>) {
        for line in text.as_ref().split('\n') {
            self.text.push_str(line);
            self.text.push('\n');
            self.original_lines.push(original);
        }
    }

    /// Declares, between two declarations, behaviour that the model lacks. Nothing about it is then proved.
    pub fn leave_out(&mut self, line: u32, behaviour: &str) {
        self.leave_out_at(line, behaviour, &[]);
    }

    /// Likewise, with the nodes where it would make a difference first.
    pub fn leave_out_at(&mut self, line: u32, behaviour: &str, places: &[String]) {
        let at = if places.is_empty() { "" } else { " at " };
        self.write(line, format!("unsupported {}{at}{}", quoted(behaviour), places.join(", ")));
    }

    pub fn warn(&mut self, line: u32, message: impl Into<String>) {
        self.remarks.push(ImportRemark { severity: Severity::Warning, line, message: message.into() });
    }

    /// Of many warnings that differ only in names and numbers, keeps a few, and one that lists the others' lines.
    pub fn sum_up(&mut self) {
        let variable = Regex::new(r#"`[^`]*`|"(?:[^"\\]|\\.)*"|\d+"#).expect("a valid pattern");
        let warnings = self.remarks.iter().enumerate().filter(|(_, remark)| remark.severity == Severity::Warning);
        let alike = warnings.map(|(at, remark)| (variable.replace_all(&remark.message, "").into_owned(), at));
        let mut summed = HashSet::new();
        for group in alike.into_group_map().into_values().filter(|group| group.len() > MANY) {
            let (sum, rest) = (group[SHOWN], &group[SHOWN + 1..]);
            let lines = rest.iter().map(|&at| self.remarks[at].line).dedup().join(", ");
            self.remarks[sum].message += &format!(" (and {} more like this, at lines {lines})", rest.len());
            summed.extend(rest.iter().copied());
        }
        let mut positions = 0..;
        self.remarks.retain(|_| positions.next().is_some_and(|at| !summed.contains(&at)));
    }

    pub fn error(&mut self, line: u32, message: impl Into<String>) {
        self.remarks.push(ImportRemark { severity: Severity::Error, line, message: message.into() });
    }
}

/// Any text as a name of the language.
pub fn name(text: &str) -> String {
    crate::front::model::spell(text).into()
}

/// Any text as a string of the language.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
