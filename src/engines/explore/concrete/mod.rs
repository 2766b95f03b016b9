//! The search of packed states, for data that is cheap to enumerate. It never calls the solver.

mod canonical;
mod enumerate;
mod graph;
mod hunt;
mod kernel;
mod layers;
mod layout;
mod machine;
mod memory;
mod ranges;
mod reduce;
mod retrace;
mod scalars;
mod search;
mod stepper;
mod store;
mod stubborn;
mod successors;
mod token_overflow;
mod zones;

pub use graph::{Components, Edge, StateGraph, StateId};
pub use hunt::{Haul, Hunt};
pub use reduce::{Reductions, to_causes};
pub use stepper::Progress;
pub use stubborn::StubbornSearch;
pub use zones::{TimedRun, ZoneSearch};

use std::sync::Arc;

use super::{Answer, Answers, Checkpoint, Options, Purpose, Question};
use crate::budget::{Budget, Obstacle, Stop};
use crate::system::lower::System;
use canonical::{Permuter, Scalarset};
use layout::Layout;
use machine::{Cheap, Machine};
use ranges::{Cut, Ranges, Widening};
use search::Search;

/// What the answers call this search.
pub const METHOD: &str = "enumeration of states";

/// The first round of a sampling search expands this many states of each layer, and each round four times more.
const FIRST_SAMPLE_WIDTH: usize = 64;

/// Each technique of the search, so that it can be compared with and without.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub reductions: Reductions,
    pub evaluation: Evaluation,
    pub checkpoint: Option<Arc<Checkpoint>>,
    pub sample: Option<Sample>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Evaluation {
    Interpreted,
    Compiled,
    /// Interpreted until that has cost as much as compiling.
    #[default]
    Adaptive,
}

/// Only `width` states of each layer are expanded, so the search gets deep early.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub seed: u64,
    pub width: usize,
}

/// Lets a search stand back for other work, between two layers.
pub trait Pauses {
    /// Whether to pause, now that so many states are found.
    fn is_due(&self, states: u64) -> bool;
    /// Gets the targets that were reached since the last pause. An error ends the search.
    fn pause(&mut self, states: u64, reached: Vec<(usize, Answer)>) -> Result<(), Stop>;
}

pub struct NoPauses;

impl Pauses for NoPauses {
    fn is_due(&self, _: u64) -> bool {
        false
    }

    fn pause(&mut self, _: u64, _: Vec<(usize, Answer)>) -> Result<(), Stop> {
        Ok(())
    }
}

/// None if the data is not cheap to enumerate. Integers of wide or unbounded types are, if they start with
/// known values; whether they stay few shows only in the search.
pub fn search(
    system: &System,
    question: &Question,
    options: &Options,
    budget: &Budget,
    pauses: &mut dyn Pauses,
) -> Option<Answers> {
    if options.symbolic {
        return None;
    }
    let reductions = if options.reduce { Reductions::ALL } else { Reductions::NONE };
    let Some(seed) = options.sample else {
        let settings = Settings { reductions, checkpoint: options.checkpoint.clone(), ..Settings::default() };
        return token_overflow::search(system, question, &settings, budget, pauses);
    };
    let mut width = FIRST_SAMPLE_WIDTH;
    loop {
        let sample = Some(Sample { seed: store::hash(&[seed, width as u64]), width });
        let answers = search_with(system, question, &Settings { reductions, sample, ..Settings::default() }, budget)?;
        let found = answers
            .each
            .iter()
            .zip(&question.targets)
            .any(|pair| matches!(pair, (Answer::Reached(_), (_, Purpose::Violation))));
        if found || !answers.each.contains(&Answer::Open(Stop::Obstacle(Obstacle::Sampled))) {
            return Some(answers);
        }
        width *= 4;
    }
}

pub fn search_with(system: &System, question: &Question, settings: &Settings, budget: &Budget) -> Option<Answers> {
    pausing_search(system, question, settings, budget, &mut NoPauses)
}

fn pausing_search(
    system: &System,
    question: &Question,
    settings: &Settings,
    budget: &Budget,
    pauses: &mut dyn Pauses,
) -> Option<Answers> {
    let cheap = if settings.reductions == Reductions::NONE { Cheap::UNREDUCED } else { Cheap::REDUCED };
    let mut methods = vec![METHOD.to_string()];
    let mut machine = settings.reductions.machine(system, question, cheap, &mut methods)?;
    machine.starts_cheaply(cheap)?;
    let all = |answer: Answer| Answers { each: vec![answer; question.targets.len()], ..Answers::default() };
    if machine.initial.is_empty() {
        return Some(Answers { methods, ..all(Answer::Unreachable) });
    }
    let saved = match settings.checkpoint.as_deref().map_or(Ok(None), search::beginning) {
        Ok(saved) => saved,
        Err(stop) => return Some(Answers { methods, ..all(Answer::Open(stop)) }),
    };
    let may_permute = settings.reductions.symmetry && saved.as_ref().is_none_or(|saved| saved.is_permuted);
    let mut scalarset = may_permute.then(|| reduce::scalarset(&machine, question)).flatten();
    let ranges = Ranges::new(&mut machine, scalarset.as_ref())?;
    let narrow = ranges.apply(&machine, &[])?;
    let search = |narrow: Machine, widenings: &[Widening]| {
        // Sorting blocks is quicker, where that is all there is to do.
        let may_sort = scalarset.as_ref().is_none_or(Scalarset::is_plain);
        let families = if may_sort { settings.reductions.families(&narrow) } else { vec![] };
        let (layout, permuter) = match families.is_empty() {
            true => Permuter::with_layout(scalarset.as_ref(), &narrow),
            false => (Layout::new(&narrow, &families), None),
        };
        let methods = if families.is_empty() && permuter.is_none() { vec![] } else { vec!["symmetry".into()] };
        tracing::debug!(rules = narrow.rules.len(), words = layout.words, ?methods, "enumerating");
        let mut search = Search::new(&narrow, &layout, permuter, question, settings, widenings, budget)?;
        let ended = search.run(pauses).map_err(|cut| {
            scalarset.take_if(|_| matches!(cut, Cut::Entangled));
            cut.with_twins(&families)
        })?;
        Ok(Answers { methods, ..search.answers(ended) })
    };
    let widenings = saved.map_or(vec![], |saved| saved.widenings);
    let mut answers =
        ranges.with_room(&machine, narrow, widenings, search).unwrap_or_else(|stop| all(Answer::Open(stop)));
    settings.reductions.shorten(system, question, &mut answers);
    answers.methods.splice(0..0, methods);
    Some(answers)
}
