//! The search of packed states, for data that is cheap to enumerate. It never calls the solver.

mod enumerate;
mod kernel;
mod layers;
mod layout;
mod machine;
mod memory;
mod ranges;
mod reduce;
mod retrace;
mod search;
mod store;

pub use reduce::Reductions;

use itertools::Itertools;

use super::{Answer, Answers, Options, Question};
use crate::budget::{Budget, Stop};
use crate::lower::System;
use layout::Layout;
use machine::Cheap;
use ranges::Ranges;
use reduce::twins;
use search::Search;

/// Each technique of the search, so that it can be compared with and without.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub reductions: Reductions,
    pub evaluation: Evaluation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evaluation {
    Interpreted,
    Compiled,
    /// Interpreted until that has cost as much as compiling.
    Adaptive,
}

/// None if the data is not cheap to enumerate. Integers of wide or unbounded types are, if they start with
/// known values; whether they stay few shows only in the search.
pub fn search(system: &System, question: &Question, options: &Options, budget: &Budget) -> Option<Answers> {
    let reductions = if options.reduce { Reductions::ALL } else { Reductions::NONE };
    let settings = Settings { reductions, evaluation: Evaluation::Adaptive };
    if options.symbolic { None } else { search_with(system, question, settings, budget) }
}

pub fn search_with(system: &System, question: &Question, settings: Settings, budget: &Budget) -> Option<Answers> {
    // Without reductions the caller wants the states of the definition, so more of them are enumerated.
    let cheap = match settings.reductions {
        Reductions::NONE => Cheap { choices: 1 << 16, initial_states: 1 << 24 },
        _ => Cheap { choices: 1 << 11, initial_states: 1 << 18 },
    };
    let mut methods = vec!["enumeration of states".to_string()];
    let mut machine = settings.reductions.machine(system, question, cheap, &mut methods)?;
    let open = |stop: Stop| Answers { each: vec![Answer::Open(stop); question.targets.len()], ..Answers::default() };
    if machine.initial.is_empty() {
        return Some(Answers { each: vec![Answer::Unreachable; question.targets.len()], safe_depth: None, methods });
    }
    let mut ranges = Ranges::new(&mut machine)?;
    let mut narrow = ranges.apply(&machine)?;
    loop {
        let families = settings.reductions.families(&narrow);
        let layout = Layout::new(&narrow, &families);
        tracing::debug!(rules = narrow.rules.len(), words = layout.words, families = families.len(), "enumerating");
        match Search::new(&narrow, layout, question, settings, budget).map_or_else(|stop| Ok(open(stop)), Search::run) {
            Ok(mut answers) => {
                methods.extend((!families.is_empty()).then(|| "symmetry".to_string()));
                settings.reductions.shorten(system, question, &mut answers);
                return Some(Answers { methods, ..answers });
            }
            Err(outgrown) => {
                let alike = outgrown
                    .into_iter()
                    .flat_map(|(cell, upward)| twins(&families, cell).into_iter().map(move |twin| (twin, upward)));
                alike.unique().for_each(|(cell, upward)| ranges.widen(cell, upward));
            }
        }
        let Some(wider) = ranges.apply(&machine) else {
            return Some(open(Stop::Undecided("an integer grew too large to enumerate".into())));
        };
        narrow = wider;
    }
}
