//! The suite as a GitHub-flavoured Markdown document.

use itertools::Itertools;

use super::sheets::{self, Sheet};
use super::steps;
use super::text::{escape_lines, put};
use crate::suite::Suite;

pub fn document(suite: &Suite) -> String {
    let mut out = format!("# Tests of {}\n", escape(&suite.model));
    for test in &suite.tests {
        put!(out, "\n## {}", escape(&test.name));
        let facts = [
            ("Initial Conditions", &steps::initial_conditions(test), "; "),
            ("Requirements", &test.requirements, ", "),
            ("Covers", &test.covers, ", "),
            ("Path", &test.path.clone().unwrap_or_default(), ", "),
        ];
        for (label, items, separator) in facts.into_iter().filter(|(_, items, _)| !items.is_empty()) {
            put!(out, "\n**{label}:** {}", escape(&items.join(separator)));
        }
        let rows =
            (1..).zip(steps::rows(suite, test)).map(|(number, row)| vec![format!("{number}"), row.step, row.expected]);
        out += "\n";
        out += &table(&Sheet::new(["No.", "Steps", "Expected Results"], rows.collect()));
    }
    let mut missed = sheets::coverage(suite);
    missed.rows.truncate(missed.rows.len() - suite.coverage.covered.len());
    if !missed.rows.is_empty() {
        out += "\n## Not covered\n\n";
        out += &table(&missed);
    }
    out
}

pub fn table(sheet: &Sheet) -> String {
    let row = |cells: &Vec<String>| format!("| {} |\n", cells.iter().map(|cell| escape(cell)).join(" | "));
    row(&sheet.header) + &"|---".repeat(sheet.header.len()) + "|\n" + &sheet.rows.iter().map(row).join("")
}

/// For a table cell, a heading, or the middle of a paragraph.
pub fn escape(text: &str) -> String {
    escape_lines(text, "<br>", |before, c, after| {
        let in_word = [before, after].iter().all(|side| side.is_some_and(char::is_alphanumeric));
        let special = "\\`*[]<|&~#$".contains(c) || c == '_' && !in_word;
        special.then(|| format!("\\{c}"))
    })
}
