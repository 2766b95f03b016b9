//! All the states that the steps of a run can lead to, by the forward transformer.
//!
//! Cells with only one possible value are kept out of the formula, since the run has that value. So a step costs
//! nothing if it touches only such cells, and otherwise nothing for the width of the state. Eliminating earlier
//! values keeps a formula readable but can take exponential time; past a small size they stay, under one `exists`.

use fixedbitset::FixedBitSet;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::Printer;
use crate::budget::Budget;
use crate::engines::transformer::forward;
use crate::front::model::Id;
use crate::system::footprint::Footprint;
use crate::system::formula::{Op, Substitution, Term, fresh, pin};
use crate::system::lower::{Project, Transition, TransitionId};

/// Earlier values are eliminated while a formula and the step have at most this many parts together,
const MOST_PARTS: usize = 150;
/// at most this many parameters, quantifiers and writes of open values,
const MOST_UNKNOWNS: usize = 6;
/// and all steps so far have had at most this many parts.
const MOST_WORK: usize = 200_000;

pub struct Formulas<'a> {
    project: &'a Project,
    budget: &'a Budget,
    printer: Printer<'a>,
    /// The cells with one possible value.
    pinned: FixedBitSet,
    /// What held of the others after the last elimination.
    loose: Term,
    /// The conditions of the steps since then, in which a cell's variable stands for its value at that time.
    conditions: Vec<Term>,
    /// What those steps left in the cells that they wrote, in the same terms.
    written: IndexMap<usize, Term>,
    /// The cells that each transition reads or writes.
    touched: FxHashMap<TransitionId, Vec<usize>>,
    work: usize,
}

impl<'a> Formulas<'a> {
    pub fn new(project: &'a Project, budget: &'a Budget) -> Self {
        let cells = &project.system.cells;
        let mut pinned = FixedBitSet::with_capacity(cells.len());
        pinned.extend(cells.entries().filter(|(_, cell)| cell.initial.is_some()).map(|(id, _)| id.index()));
        let (printer, loose) = (Printer::new(project), project.system.assumption);
        let (conditions, written, touched) = Default::default();
        Formulas { project, budget, printer, pinned, loose, conditions, written, touched, work: 0 }
    }

    /// Leaves only the run's own state.
    pub fn pin_all(&mut self) {
        self.pinned.insert_range(..);
        self.loose = Term::bool(true);
    }

    /// Takes a step of the run, whose cells before it are given.
    pub fn advance(&mut self, id: TransitionId, cells: &[Term]) {
        let (transition, vars) = (&self.project.system.transitions[id], &self.project.cells.vars);
        let touched = self.touched.entry(id).or_insert_with(|| {
            Footprint::of(&self.project.system, transition).touched.into_iter().map(Id::index).collect()
        });
        if transition.params.is_empty() && touched.iter().all(|&cell| self.pinned[cell]) {
            return;
        }
        // A compound value gets a name before it is used, so that terms do not grow from step to step.
        for &cell in touched.iter().filter(|&&cell| !self.pinned[cell]) {
            if let Some(value) = self.written.get_mut(&cell).filter(|value| !value.args().is_empty()) {
                let name = fresh((self.conditions.len(), cell), vars[cell].sort(), vars[cell].bounds());
                self.conditions.push(name.equals(std::mem::replace(value, name)));
            }
        }
        let value = |cell: usize| if self.pinned[cell] { Some(cells[cell]) } else { self.written.get(&cell).copied() };
        let mut known = Substitution::new(touched.iter().filter_map(|&cell| Some((vars[cell], value(cell)?))));
        let step = Transition {
            guard: known.apply(transition.guard),
            writes: transition.writes.iter().map(|&(cell, value)| (cell, known.apply(value))).collect(),
            params: transition.params.clone(),
            faults: vec![],
            ..*transition
        };
        if self.conditions.is_empty() && self.affords(&step) { self.eliminate(&step) } else { self.accumulate(&step) }
    }

    /// Whether eliminating what `step` chooses and overwrites is sure to be cheap.
    fn affords(&mut self, step: &Transition) -> bool {
        let open = step.writes.iter().map(|&(_, value)| value).filter(|value| !value.is_ground());
        let parts = Term::subterms(open.chain([step.guard, self.loose]));
        let tangled = step.writes.iter().filter(|(cell, value)| !value.is_ground() || !self.pinned[cell.index()]);
        let unknowns = step.params.len() + tangled.count() + parts.iter().filter(|it| *it.op() == Op::Forall).count();
        self.work += parts.len();
        parts.len() <= MOST_PARTS && unknowns <= MOST_UNKNOWNS && self.work <= MOST_WORK
    }

    fn eliminate(&mut self, step: &Transition) {
        let after = forward(&self.project.system, step, self.loose, self.budget);
        let pins: Vec<(Term, Term)> = after.conjuncts().into_iter().filter_map(pin).collect();
        step.writes.iter().for_each(|(cell, _)| self.pinned.remove(cell.index()));
        self.pinned.extend(pins.iter().filter_map(|(var, _)| Some(var.cell()?.index())));
        self.loose = Substitution::new(pins).apply(after);
    }

    fn accumulate(&mut self, step: &Transition) {
        let moment = self.conditions.len();
        let symbol = |var: Term| fresh((moment, var), var.sort(), var.bounds());
        let mut chosen = Substitution::new(step.params.iter().map(|param| (param.var, symbol(param.var))));
        self.conditions.push(chosen.apply(step.guard));
        for &(cell, value) in &step.writes {
            let value = chosen.apply(value);
            self.pinned.set(cell.index(), value.is_ground());
            self.written.insert(cell.index(), value);
        }
    }

    /// The formula after the steps so far, given the run's cells there.
    pub fn text(&mut self, cells: &[Term]) -> Option<String> {
        let vars = &self.project.cells.vars;
        let known = self.pinned.ones().map(|cell| (vars[cell], cells[cell])).collect();
        if self.conditions.is_empty() {
            return self.printer.states(known, self.printer.without_hidden(self.loose));
        }
        let earlier = |var: Term| (var, fresh(var, var.sort(), var.bounds()));
        let mut earlier = Substitution::new(self.written.keys().map(|&cell| earlier(vars[cell])));
        let conditions = earlier.apply(Term::all(self.conditions.iter().copied().chain([self.loose])));
        let open = self.written.iter().filter(|(cell, _)| !self.pinned[**cell]);
        let values = Term::all(open.map(|(&cell, &value)| vars[cell].equals(earlier.apply(value))));
        self.printer.states(known, conditions & values)
    }
}
