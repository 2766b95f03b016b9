//! The states seen so far, indexed so that those which may include a new one are found at once.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::{SymbolicSpace, SymbolicState};
use crate::budget::Stop;
use crate::engines::solver::Solver;
use crate::system::formula::{Op, Term};

#[derive(Default)]
pub struct SeenStates {
    pub states: Vec<SymbolicState>,
    /// For each marking, the sets of cells that its states leave symbolic.
    shapes: FxHashMap<Vec<Term>, Vec<FixedBitSet>>,
    /// The states with the same concrete cells and values, in order.
    alike: FxHashMap<Box<[Term]>, Vec<usize>>,
}

impl SeenStates {
    pub fn add(&mut self, state: SymbolicState, space: &SymbolicSpace) {
        let (shapes, shape) = (self.shapes.entry(marking(&state, space)).or_default(), symbolic_cells(&state));
        if !shapes.contains(&shape) {
            shapes.push(shape);
        }
        self.alike.entry(state.values.clone()).or_default().push(self.states.len());
        self.states.push(state);
    }

    /// Whether one of the states from number `first` on is shown to include `state`.
    pub fn includes(
        &self,
        state: &SymbolicState,
        first: usize,
        space: &SymbolicSpace,
        solver: &Solver,
    ) -> Result<bool, Stop> {
        let own = symbolic_cells(state);
        let shapes = self.shapes.get(&marking(state, space)).into_iter().flatten();
        for shape in shapes.filter(|shape| own.is_subset(shape)) {
            solver.spend(1);
            let freed = || shape.difference(&own).map(|cell| (cell, (*space.system.cells)[cell].var));
            let mut values = state.values.clone();
            freed().for_each(|(cell, var)| values[cell] = var);
            let alike = self.alike.get(&values).map_or(&[][..], |ids| &ids[ids.partition_point(|&id| id < first)..]);
            let formulas = || alike.iter().map(|&id| self.states[id].formula);
            if formulas().any(|formula| formula == state.formula || formula.is_true()) {
                return Ok(true);
            }
            let comparable = || formulas().filter(|&formula| !has_open_table(formula));
            if comparable().next().is_some() {
                let pins = freed().map(|(cell, var)| var.equals(state.values[cell]));
                let Some(mut premise) = solver.premise(pins.chain(state.formula.conjuncts()).collect())? else {
                    return Ok(true);
                };
                if comparable().any(|formula| premise.implies(formula)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Whether it says that some values exist which a table is built from. Z3 takes seconds to give up on the opposite.
fn has_open_table(formula: Term) -> bool {
    let is_open =
        |part: &Term| *part.op() == Op::Equal && part.args()[0].sort().is_table() && part.has_bound_variable();
    formula.has_bound_variable() && Term::subterms([formula]).iter().any(is_open)
}

fn marking(state: &SymbolicState, space: &SymbolicSpace) -> Vec<Term> {
    (0..state.values.len()).filter(|&cell| space.anchors.is_control(cell)).map(|cell| state.values[cell]).collect()
}

fn symbolic_cells(state: &SymbolicState) -> FixedBitSet {
    let mut cells = FixedBitSet::with_capacity(state.values.len());
    cells.extend((0..state.values.len()).filter(|&cell| !state.values[cell].is_ground()));
    cells
}
