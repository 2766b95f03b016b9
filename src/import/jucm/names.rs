//! Unique names for elements whose own may repeat or be missing.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::document::Identity;

/// Each name that is taken, with how often it was asked for.
#[derive(Default)]
pub struct Names(FxHashMap<String, usize>);

impl Names {
    /// The element's name on one line, or else `noun`. Its id or a number tells it from others.
    pub fn fresh(&mut self, identity: &Identity, noun: &str) -> String {
        let wanted = identity.name.split_whitespace().join(" ");
        let id = identity.id.iter().flat_map(|id| id.split_whitespace()).join("");
        match (wanted.is_empty(), id.is_empty()) {
            (true, _) => self.numbered(format!("{}{id}", noun.to_lowercase().replace([' ', '-'], "_") + "_")),
            (false, false) if self.0.contains_key(&wanted) => self.numbered(format!("{wanted}_{id}")),
            _ => self.numbered(wanted),
        }
    }

    /// `wanted`, with a number if it is taken.
    pub fn numbered(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        while self.0.contains_key(&name) {
            let asked = self.0.entry(wanted.clone()).or_default();
            *asked += 1;
            name = format!("{wanted}_{asked}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}
