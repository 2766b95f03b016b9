//! The names of tests and of paths. Users store them, so they rest on the stable hash.
//!
//! Those of an imported file have none: its names are sentences, so nearly all would end in one.

use itertools::Itertools;

use super::plan::Candidate;
use crate::front::model::{Model, Names};
use crate::stable_hash::mix;
use crate::system::lower::{Project, Run};
use crate::system::origin::protocol_of;
use crate::testing::coverage::Item;

/// The most steps that a path's name lists.
const NAMED_STEPS: usize = 24;
/// A test's name with more letters than this is cut, and ends in a hash.
const LONGEST_NAME: usize = 48;
/// One from an imported file is cut after the last word that fits in so many.
const LONGEST_SENTENCE: usize = 72;

pub fn path_name(project: &Project, run: &Run) -> String {
    let protocols = run.steps.iter().filter_map(|step| protocol_of(project, step.transition));
    let names = protocols.map(|protocol| project.model.protocols[protocol].name.as_str()).collect_vec();
    match names.len() {
        0 => "path without protocols".into(),
        1..=NAMED_STEPS => format!("path {}", names.join(", ")),
        steps if is_imported(&project.model) => format!("path {}, .. ({steps} steps)", names[..NAMED_STEPS].join(", ")),
        _ => format!("path {}, .. ({:08x})", names[..NAMED_STEPS].join(", "), mix(&names) as u32),
    }
}

/// After those `given`, each test is named after an item that it alone covers, which other changes to a model leave
/// as it is.
pub fn test_names(model: &Model, items: &[Item], tests: &[Candidate], given: Vec<String>) -> Vec<String> {
    let holders = tests.iter().flat_map(|test| &test.covers).counts();
    let mut names = given;
    for test in &tests[names.len()..] {
        let item = test.covers.iter().min_by_key(|&item| (holders[item], !items[*item].is_purpose, *item));
        let item = item.map_or("run", |&item| &items[item].name);
        names.push(if is_imported(model) { in_own_words(item) } else { test_name(item) });
    }
    Names::caseless().tell_apart(&mut names, "_");
    names
}

pub fn test_name(item: &str) -> String {
    let words = item.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).join("_");
    if words.len() <= LONGEST_NAME && item.is_ascii() {
        format!("test_{words}")
    } else {
        format!("test_{:.40}_{:06x}", words, mix(item) >> 40).replace("__", "_")
    }
}

fn is_imported(model: &Model) -> bool {
    model.sources.first().is_some_and(|source| source.original_lines.is_some())
}

/// A long name of a branch loses its maps first.
fn in_own_words(item: &str) -> String {
    let branch = item.strip_prefix("branch ").filter(|_| item.len() > LONGEST_NAME).and_then(|it| it.split_once(": "));
    let words = branch.map_or(item, |(_, branch)| branch).split(|letter: char| !letter.is_alphanumeric());
    let (mut name, mut room) = ("test".to_owned(), LONGEST_SENTENCE);
    for word in words.filter(|word| !word.is_empty()) {
        let letters = word.chars().count();
        if letters > room && room < LONGEST_SENTENCE {
            break;
        }
        name.extend(['_'].into_iter().chain(word.chars().take(room)));
        room = room.saturating_sub(letters + 1);
    }
    name
}
