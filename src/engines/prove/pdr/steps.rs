//! Whether a frame has a state from which a cube is entered, or in which a target is met.
//!
//! Each transition and each way to a target has a small solver of its own, and a transition is asked only about cubes
//! that it changes. What has no bounds is left out: a test of it may come out either way, and what it flows into may
//! become anything.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::frames::{Cube, FOR_EVER, Frames};
use crate::budget::Stop;
use crate::engines::prove::has_few_values;
use crate::engines::prove::hints::is_data;
use crate::engines::prove::tuning::{CASE_VALUES, MOST_CIRCUITS, MOST_STALE_CLAUSES};
use crate::engines::solver::{Circuit, Finite, Lit, Solver};
use crate::engines::transformer::{parameters, project_cases, without_quantifiers};
use crate::system::formula::{
    CellId, Constraint, Op, Point, Relation, Substitution, Term, cases, fresh, selector, variables,
};
use crate::system::lower::{System, TransitionId};

pub struct Steps {
    finite: Finite,
    writers: FxHashMap<CellId, Vec<TransitionId>>,
    /// The guard, and what makes a literal about the next state one about this.
    effects: FxHashMap<TransitionId, (Term, Substitution)>,
    /// By the guard or condition that each takes for granted.
    solvers: FxHashMap<Term, FrameSolver>,
    /// The transition that last entered a cube. It is asked first, as it mostly enters the next too.
    last_entering: Option<TransitionId>,
}

pub enum Entry {
    /// No step enters the cube, nor any with at least these of its literals.
    Impossible(Cube),
    By(TransitionId),
}

struct FrameSolver {
    circuit: Circuit,
    /// For each level, what switches on its lemmas and those of all higher ones.
    switches: Vec<Lit>,
    /// How much of the log it has.
    read: usize,
    /// The clauses that it was given after its start, most of which no longer matter.
    stale: usize,
}

impl Steps {
    pub fn new(system: &System) -> Steps {
        let writes = system.transitions.entries().flat_map(|(id, it)| it.writes.iter().map(move |write| (write.0, id)));
        Steps {
            finite: Finite::default(),
            writers: writes.into_group_map().into_iter().collect(),
            effects: FxHashMap::default(),
            solvers: FxHashMap::default(),
            last_entering: None,
        }
    }

    pub fn condition(&mut self, condition: Term, solver: &Solver) -> Term {
        solver.spend(Term::subterms([condition]).len());
        self.finite.formula(if condition.has_bound_variable() { without_quantifiers(condition) } else { condition })
    }

    /// Whether some state of a frame satisfies a [`Self::condition`].
    pub fn meets(&mut self, condition: Term, frames: &Frames, level: usize, solver: &Solver) -> Result<bool, Stop> {
        let own = self.solver_for(condition, frames, solver);
        let assumptions = Vec::from_iter(own.switch(level));
        own.circuit.solve(&assumptions, solver)
    }

    /// States around the one that [`Self::meets`] has just found, which all satisfy `condition` for some parameters.
    pub fn cube_meeting(&self, system: &System, condition: Term, solver: &Solver) -> Cube {
        around(system, self.solvers[&condition].circuit.point(), condition, solver)
    }

    pub fn forget(&mut self, condition: Term) {
        self.solvers.remove(&condition);
    }

    /// Whether a step leads into `cube` from a state of the frame outside it.
    pub fn entry(
        &mut self,
        system: &System,
        cube: &[Term],
        (frames, level): (&Frames, usize),
        solver: &Solver,
    ) -> Result<Entry, Stop> {
        let cells = cube.iter().flat_map(|&literal| variables(literal).to_vec()).filter_map(Term::cell);
        let mut writers = cells.filter_map(|cell| self.writers.get(&cell)).flatten().copied().collect_vec();
        writers.sort_unstable_by_key(|&id| (Some(id) != self.last_entering, id));
        writers.dedup();
        solver.spend(1 + writers.len() * cube.len() / 16);
        let mut is_needed = vec![false; cube.len()];
        // For each step that makes some literals false, those. Any one of them keeps it out.
        let mut falsified: Vec<Vec<usize>> = vec![];
        for id in writers {
            let (guard, earlier) = self.step_into(system, id, cube, solver);
            if earlier.iter().any(|literal| literal.is_false()) {
                falsified.push(earlier.iter().positions(|literal| literal.is_false()).collect());
            } else if self.enters(guard, cube, &earlier, &mut is_needed, (frames, level), solver)? {
                self.last_entering = Some(id);
                return Ok(Entry::By(id));
            }
        }
        falsified.sort_by_key(Vec::len);
        for literals in falsified {
            if !literals.iter().any(|&at| is_needed[at]) {
                is_needed[literals[0]] = true;
            }
        }
        Ok(Entry::Impossible(cube.iter().zip(is_needed).filter(|(_, is_needed)| *is_needed).map(|it| *it.0).collect()))
    }

    /// States around the one that [`Self::entry`] has just found, from all of which step `id` can lead into `cube`.
    pub fn cube_before(&mut self, system: &System, id: TransitionId, cube: &[Term], solver: &Solver) -> Cube {
        let (guard, earlier) = self.step_into(system, id, cube, solver);
        around(system, self.solvers[&guard].circuit.point(), guard & Term::all(earlier), solver)
    }

    /// If step `id` can raise `sum`: a further condition on the state that it then needs, and makes false.
    pub fn used_up_raising(
        &mut self,
        system: &System,
        id: TransitionId,
        sum: Term,
        solver: &Solver,
    ) -> Result<Option<Term>, Stop> {
        solver.spend(2);
        if !system.transitions[id].writes.iter().any(|&(cell, _)| variables(sum).contains(&system.cells[cell].var)) {
            return Ok(None);
        }
        self.step_into(system, id, &[], solver);
        let (guard, before) = self.effects.get_mut(&id).expect("the step has been prepared");
        let mut circuit = Circuit::new();
        let raises = circuit.literal(self.finite.formula(*guard & sum.below(before.apply(sum))));
        if !circuit.solve(&[raises], solver)? {
            return Ok(None);
        }
        let (params, point) = (parameters(&system.transitions[id]), circuit.point());
        let is_used_up = |&part: &Term| {
            variables(part).iter().all(|variable| variable.cell().is_some() && !variables(sum).contains(variable))
                && fixed(before.apply(part), &params, &mut point.clone()).is_false()
        };
        Ok(fixed(*guard, &params, &mut point.clone()).conjuncts().into_iter().find(is_used_up))
    }

    /// For one step, before which the literals of `cube` are the `earlier` ones. If not, it marks those that it needs.
    fn enters(
        &mut self,
        guard: Term,
        cube: &[Term],
        earlier: &[Term],
        is_needed: &mut [bool],
        (frames, level): (&Frames, usize),
        solver: &Solver,
    ) -> Result<bool, Stop> {
        let changed = cube.iter().zip(earlier).filter(|(literal, earlier)| literal != earlier).collect_vec();
        if guard.is_false() || changed.is_empty() {
            return Ok(false);
        }
        let own = self.solver_for(guard, frames, solver);
        let mut assumptions = Vec::from_iter(own.switch(level));
        let circuit = &mut own.circuit;
        let mut outside = changed.into_iter().map(|(&literal, _)| !circuit.literal(literal)).collect_vec();
        let switch = (outside.len() > 1).then(|| circuit.switch());
        if let Some(switch) = switch {
            circuit.clause(outside.drain(..).chain([!switch]));
        }
        assumptions.extend(switch.into_iter().chain(outside));
        // What is needed anyway comes first, so that the solver leans on that.
        let order = (0..cube.len()).sorted_by_key(|&at| !is_needed[at]).collect_vec();
        let inside = order.iter().map(|&at| circuit.literal(earlier[at])).collect_vec();
        assumptions.extend(&inside);
        let enters = circuit.solve(&assumptions, solver)?;
        for (at, literal) in order.into_iter().zip(inside).filter(|_| !enters) {
            is_needed[at] |= circuit.is_needed(literal);
        }
        if let Some(switch) = switch {
            circuit.clause([!switch]);
            own.stale += 1;
        }
        Ok(enters)
    }

    /// The guard of step `id`, and what each literal of `cube` is before it.
    fn step_into(&mut self, system: &System, id: TransitionId, cube: &[Term], solver: &Solver) -> (Term, Vec<Term>) {
        if !self.effects.contains_key(&id) {
            let transition = &system.transitions[id];
            let guard = self.condition(transition.guard, solver);
            let writes = transition.writes.iter().map(|&(cell, value)| {
                let cell = system.cells[cell].var;
                (cell, self.finite.term(value).unwrap_or_else(|| fresh(("next", cell), cell.sort(), cell.bounds())))
            });
            let before = Substitution::new(writes);
            self.effects.insert(id, (guard, before));
        }
        let (guard, before) = self.effects.get_mut(&id).expect("it is there by now");
        (*guard, cube.iter().map(|&literal| self.finite.formula(before.apply(literal))).collect())
    }

    fn solver_for(&mut self, granted: Term, frames: &Frames, solver: &Solver) -> &mut FrameSolver {
        let most_stale = MOST_STALE_CLAUSES + frames.current.len();
        match self.solvers.get(&granted) {
            Some(own) if own.stale + frames.log.len() - own.read > most_stale => self.forget(granted),
            None if self.solvers.len() >= MOST_CIRCUITS => self.solvers.clear(),
            _ => {}
        }
        let own = self.solvers.entry(granted).or_insert_with(|| {
            let mut own = FrameSolver { circuit: Circuit::new(), switches: vec![], read: frames.log.len(), stale: 0 };
            let granted = own.circuit.literal(granted);
            own.circuit.clause([granted]);
            frames.lemmas().for_each(|lemma| own.exclude(&lemma.cube, lemma.level));
            solver.spend(20 + frames.current.len() / 4);
            own
        });
        let news = &frames.log[std::mem::replace(&mut own.read, frames.log.len())..];
        news.iter().for_each(|lemma| own.exclude(&lemma.cube, lemma.level));
        own.stale += news.len();
        solver.spend(news.len() / 4);
        own
    }
}

impl FrameSolver {
    /// None for the lemmas that always hold.
    fn switch(&mut self, level: usize) -> Option<Lit> {
        while level != FOR_EVER && self.switches.len() <= level {
            let next = self.circuit.switch();
            if let Some(&last) = self.switches.last() {
                self.circuit.clause([!last, next]);
            }
            self.switches.push(next);
        }
        self.switches.get(level).copied()
    }

    fn exclude(&mut self, cube: &[Term], level: usize) {
        let switch = self.switch(level);
        let literals = cube.iter().map(|&literal| self.circuit.literal(literal)).chain(switch).collect_vec();
        self.circuit.clause(literals.into_iter().map(|literal| !literal));
    }
}

/// A cube over the cells that holds at `point`, and in all of which `formula` holds for some values of its other variables.
fn around(system: &System, mut point: Point, formula: Term, solver: &Solver) -> Cube {
    let others = variables(formula).iter().copied().filter(|variable| variable.cell().is_none()).collect_vec();
    // One value of a wide parameter would be one of too many to go through, so that is eliminated if it can be.
    let (few, wide): (Vec<Term>, Vec<Term>) = others.into_iter().partition(|&it| has_few_values(it, CASE_VALUES));
    let mut cube = literals(fixed(formula, &few, &mut point), &mut point);
    if wide.iter().any(|&variable| cube.mentions(variable)) {
        let is_plain = |case: &Term| !case.has_bound_variable() && Finite::default().formula(*case) == *case;
        let case = project_cases(cube, &wide).into_iter().filter(is_plain).find(|&it| point.holds(it) == Some(true));
        cube = literals(case.unwrap_or_else(|| fixed(cube, &wide, &mut point)), &mut point);
        solver.spend(100);
    }
    solver.spend(30 + 4 * cube.args().len());
    cube.conjuncts().into_iter().flat_map(|literal| halves(system, literal)).sorted().dedup().collect()
}

fn fixed(formula: Term, variables: &[Term], point: &mut Point) -> Term {
    Substitution::new(variables.iter().filter_map(|&variable| Some((variable, point.term(variable)?)))).apply(formula)
}

/// Literals without choices in them, which hold at `point` and imply `formula`.
fn literals(formula: Term, point: &mut Point) -> Term {
    let (mut pending, mut seen, mut plain) = (vec![formula], IndexSet::new(), vec![]);
    while let Some(formula) = pending.pop() {
        for literal in point.implicant(formula).conjuncts().into_iter().filter(|&literal| seen.insert(literal)) {
            let choices = Term::subterms([literal]).into_iter().filter(|&part| selector(part).is_some());
            let taken =
                |choice: Term| Some((choice, cases(choice).into_iter().find(|it| point.holds(it.0) == Some(true))?));
            match choices.rev().find_map(taken) {
                Some((choice, (condition, value))) => pending.extend([condition, literal.replace(choice, value)]),
                None => plain.push(literal),
            }
        }
    }
    Term::all(plain)
}

/// That a number has some value, as two bounds, of which a lemma mostly needs one.
fn halves(system: &System, literal: Term) -> Vec<Term> {
    match (literal.op(), Constraint::of(literal)) {
        (Op::Is(_), Some(equation)) if is_data(system, literal.args()[0]) => {
            let sides = [true, false].map(|above| equation.side(above, Relation::NonNegative).term());
            sides.into_iter().filter(|side| !side.is_true()).collect()
        }
        _ => vec![literal],
    }
}
