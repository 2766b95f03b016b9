//! The cubes from which a goal can be reached, and the run from one of them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;

use super::frames::Cube;
use crate::budget::{Obstacle, Stop};
use crate::engines::prove::symbolic::{SymbolicState, run_along};
use crate::engines::solver::{Solver, known};
use crate::engines::transformer::parameters;
use crate::system::cursor::Cursor;
use crate::system::formula::{Substitution, Term, Valuation};
use crate::system::lower::{Run, Step, System, TransitionId, Way};

#[derive(Default)]
pub struct Obligations {
    /// Each with the step that leads on, and the cube that this leads to.
    cubes: Vec<(Cube, Option<(TransitionId, usize)>)>,
    /// The level at which each is to be blocked: the lowest first, and the newest of those.
    queue: BinaryHeap<(Reverse<usize>, usize)>,
}

impl Obligations {
    pub fn of(cube: Cube, level: usize) -> Obligations {
        Obligations { cubes: vec![(cube, None)], queue: [(Reverse(level), 0)].into() }
    }

    pub fn cube(&self, at: usize) -> &[Term] {
        &self.cubes[at].0
    }

    /// The level and the number of the next cube.
    pub fn pop(&mut self) -> Option<(usize, usize)> {
        self.queue.pop().map(|(Reverse(level), at)| (level, at))
    }

    pub fn push(&mut self, at: usize, level: usize) {
        self.queue.push((Reverse(level), at));
    }

    /// Puts off the cube `at` some level for the one `before` it.
    pub fn precede(&mut self, at: usize, level: usize, before: Cube, step: TransitionId) {
        self.push(at, level);
        self.push(self.cubes.len(), level - 1);
        self.cubes.push((before, Some((step, at))));
    }

    /// A run that begins within `from` and the cube `at`, and meets `way`.
    pub fn run(
        &self,
        at: usize,
        system: &System,
        from: &SymbolicState,
        way: Way,
        solver: &Solver,
    ) -> Result<Run, Stop> {
        match known(self.run_by_steps(at, system, from, way, solver))? {
            Some(run) => Ok(run),
            // The cubes say nothing of unbounded data, so an early choice may have to suit a later test.
            None => run_along(system, from, &self.links(at).map(|(id, _)| id).collect_vec(), way, solver),
        }
    }

    fn links(&self, at: usize) -> impl Iterator<Item = (TransitionId, usize)> {
        std::iter::successors(self.cubes[at].1, |&(_, next)| self.cubes[next].1)
    }

    /// Each state of a cube has a step into the next, so no query need be about more than one.
    fn run_by_steps(
        &self,
        at: usize,
        system: &System,
        from: &SymbolicState,
        way: Way,
        solver: &Solver,
    ) -> Result<Run, Stop> {
        let solve = |condition: Term, state: &[Term], unknowns: &[Term]| {
            solver.spend(20 + state.len() / 4);
            solver.model(Valuation::at(state).value(condition), unknowns)?.ok_or(Stop::Obstacle(Obstacle::NoValues))
        };
        let inside = |at: usize| Term::all(self.cube(at).iter().copied());
        let unknowns = from.values.iter().copied().filter(|value| !value.is_ground()).collect_vec();
        let values = solve(from.formula & inside(at), &from.values, &unknowns)?;
        let mut chosen = Substitution::new(unknowns.into_iter().zip(values));
        let mut cursor = Cursor::new(system, &from.values.iter().map(|&value| chosen.apply(value)).collect_vec());
        for (id, next) in self.links(at) {
            let transition = &system.transitions[id];
            let condition = transition.guard & system.before(transition).apply(inside(next));
            cursor.push(Step { transition: id, params: solve(condition, &cursor.state, &parameters(transition))? });
        }
        let unknowns = way.step.map_or(vec![], |id| parameters(&system.transitions[id]));
        let params = solve(way.condition, &cursor.state, &unknowns)?;
        // The last step may fault, so it is not taken.
        cursor.run.steps.extend(way.step.map(|transition| Step { transition, params }));
        Ok(cursor.run)
    }
}
