//! Behaviour of an imported file that its model leaves out.

use super::{MapId, Model, NodeId, Span};

/// The most that a list for people names one by one.
const MOST_LISTED: usize = 10;

#[derive(Clone, Debug)]
pub struct Omission {
    pub what: String,
    /// Where it would make a difference first.
    pub nodes: Vec<(MapId, NodeId)>,
    pub span: Span,
}

impl Omission {
    /// What it is and where.
    pub fn show(&self, model: &Model) -> String {
        format!("{} ({})", self.what, model.sources.location(self.span))
    }

    /// Why something is not proved, given what is left out.
    pub fn as_reason(shown: &str) -> String {
        format!("the model leaves out part of its file: {shown}")
    }
}

impl Model {
    /// What is left out, for people. Of a long list the rest is summed up.
    pub fn omissions(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.unsupported.iter().take(MOST_LISTED).map(|it| it.show(self)).collect();
        if self.unsupported.len() > MOST_LISTED {
            lines.push(format!("{} more, which `check --json` lists", self.unsupported.len() - MOST_LISTED));
        }
        lines
    }
}
