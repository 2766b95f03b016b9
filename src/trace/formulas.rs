//! All the states that the steps of a run can lead to, by the forward transformer.
//!
//! Cells with only one possible value are kept out of the formula, since the run has that value. So a step costs
//! nothing if it touches only such cells, and otherwise nothing for the width of the state.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::Printer;
use crate::budget::Budget;
use crate::formula::{Substitution, Term};
use crate::lower::{Project, TransitionId};
use crate::model::Id;
use crate::solver::pin;
use crate::transformer::forward;

/// Formulas can grow with every step. A run whose formulas have had this many parts in all gets no more.
const MOST_WORK: usize = 5_000_000;
/// This much is done even after the budget has ended, so that what was found in time is told in full.
const SPARE_WORK: usize = 100_000;

pub struct Formulas<'a> {
    project: &'a Project,
    budget: &'a Budget,
    printer: Printer<'a>,
    /// The cells with one possible value.
    pinned: FixedBitSet,
    /// What holds of the others, until that is given up.
    loose: Option<Term>,
    /// The cells that each transition reads or writes.
    touched: FxHashMap<TransitionId, Vec<usize>>,
    work: usize,
}

impl<'a> Formulas<'a> {
    pub fn new(project: &'a Project, budget: &'a Budget) -> Self {
        let cells = &project.system.cells;
        let mut pinned = FixedBitSet::with_capacity(cells.len());
        pinned.extend(cells.entries().filter(|(_, cell)| cell.initial.is_some()).map(|(id, _)| id.index()));
        let (printer, loose) = (Printer::new(project), Some(project.system.assumption));
        Formulas { project, budget, printer, pinned, loose, touched: FxHashMap::default(), work: 0 }
    }

    /// Takes a step of the run, whose cells before it are given.
    pub fn advance(&mut self, id: TransitionId, cells: &[Term]) {
        let (transition, vars) = (&self.project.system.transitions[id], &self.project.cells.vars);
        let touched = self.touched.entry(id).or_insert_with(|| {
            let writes = transition.writes.iter().flat_map(|&(cell, value)| [vars[cell.index()], value]);
            Term::variables(writes.chain([transition.guard]))
                .iter()
                .filter_map(|var| Some(var.cell()?.index()))
                .collect()
        });
        let is_certain = transition.params.is_empty() && touched.iter().all(|&cell| self.pinned[cell]);
        let Some(loose) = self.loose.filter(|_| !is_certain) else { return };
        let known = touched.iter().filter(|&&cell| self.pinned[cell]).map(|&cell| vars[cell].equals(cells[cell]));
        let after = forward(&self.project.system, transition, Term::all(known.chain([loose])), self.budget);
        let pins: Vec<(Term, Term)> = after.conjuncts().into_iter().filter_map(pin).collect();
        touched.iter().for_each(|&cell| self.pinned.remove(cell));
        self.pinned.extend(pins.iter().filter_map(|(var, _)| Some(var.cell()?.index())));
        let loose = Substitution::new(pins).apply(after);
        self.work += Term::subterms([loose]).len();
        self.loose =
            (self.work <= SPARE_WORK || self.work <= MOST_WORK && self.budget.check().is_ok()).then_some(loose);
    }

    /// The formula after the steps so far, given the run's cells there.
    pub fn text(&mut self, cells: &[Term]) -> Option<String> {
        let known = self.pinned.ones().map(|cell| (self.project.cells.vars[cell], cells[cell]));
        self.printer.states(known.collect(), self.loose?)
    }
}
