//! Seeded random walks. They reach targets that lie deep, and their states refute wrong guesses.

use fastrand::Rng;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::shorten::shorten;
use super::symbolic::{Anchors, SymbolicSpace, SymbolicState, run_along};
use super::tuning::{
    DRAWN_ENTRIES, DRAWS, FIRST_WALK, LONGEST_WALK, MODEST, MOST_SAMPLED_VALUES, MOST_SAMPLES, MOST_WALKS, WALK_GROWTH,
};
use super::{Engine, Shared};
use crate::budget::Stop;
use crate::engines::solver::{Solver, known};
use crate::engines::transformer::parameters;
use crate::front::model::Number;
use crate::system::formula::{Bounds, Op, Point, Sort, Substitution, Term, Valuation, variables};
use crate::system::lower::{Run, Step, System};

/// Concrete states that are known to be reachable.
#[derive(Default)]
pub struct Samples {
    states: Vec<SampledState>,
    numbers: FxHashMap<Vec<Term>, usize>,
    /// For each formula that was asked about, the samples that satisfy it.
    satisfying: FxHashMap<Term, FixedBitSet>,
}

struct SampledState {
    values: Vec<Term>,
    point: Point,
    parent: Option<(usize, Step)>,
    depth: usize,
}

impl Samples {
    pub fn len(&self) -> usize {
        self.states.len()
    }

    pub fn state(&self, sample: usize) -> SymbolicState {
        SymbolicState { values: self.states[sample].values.as_slice().into(), formula: Term::bool(true) }
    }

    pub fn values(&self, sample: usize) -> &[Term] {
        &self.states[sample].values
    }

    pub fn point(&mut self, sample: usize) -> &mut Point {
        &mut self.states[sample].point
    }

    /// The sample's number, and whether it is new.
    fn add(&mut self, system: &System, values: Vec<Term>, parent: Option<(usize, Step)>) -> (usize, bool) {
        let depth = parent.as_ref().map_or(0, |(parent, _)| self.states[*parent].depth + 1);
        if let Some(&known) = self.numbers.get(&values) {
            if depth < self.states[known].depth {
                (self.states[known].parent, self.states[known].depth) = (parent, depth);
            }
            return (known, false);
        }
        let point = Point::partial(
            system.cells.iter().zip(&values).filter_map(|(cell, &value)| Some((cell.var, Point::constant(value)?))),
        );
        self.numbers.insert(values.clone(), self.len());
        self.states.push(SampledState { values, point, parent, depth });
        (self.len() - 1, true)
    }

    /// Adds the states of a run that starts at a sample or in an initial state.
    pub fn add_run(&mut self, system: &System, run: Run) {
        let mut at = self.numbers.get(&run.initial).copied().unwrap_or_else(|| self.add(system, run.initial, None).0);
        for step in run.steps {
            at = self.add(system, system.after(&self.states[at].values, &step), Some((at, step))).0;
        }
    }

    /// The run to `sample`, and then `rest`, which starts there.
    pub fn run_through(&self, mut sample: usize, rest: Run) -> Run {
        let mut steps = vec![];
        while let Some((parent, step)) = &self.states[sample].parent {
            steps.push(step.clone());
            sample = *parent;
        }
        Run { initial: self.states[sample].values.clone(), steps: steps.into_iter().rev().chain(rest.steps).collect() }
    }

    pub fn satisfying(&mut self, system: &System, formula: Term) -> &FixedBitSet {
        let set = self.satisfying.entry(formula).or_default();
        let known = set.len();
        set.grow(self.states.len());
        for (at, sample) in self.states.iter_mut().enumerate().skip(known) {
            let holds = sample.point.holds(formula);
            set.set(at, holds.unwrap_or_else(|| system.valuation(&sample.values, None).apply(formula).is_true()));
        }
        set
    }

    /// Whether `variable` is an integer that stays near zero in all samples, and so probably has few values.
    pub fn is_modest(&mut self, system: &System, variable: Term) -> bool {
        variable.sort() == Sort::Int
            && self.find(system, &[!Bounds::between(-MODEST, MODEST).contain(variable)]).is_none()
    }

    /// The sample nearest to the start that satisfies all `parts`.
    pub fn find(&mut self, system: &System, parts: &[Term]) -> Option<usize> {
        let mut all = FixedBitSet::with_capacity(self.len());
        all.insert_range(..);
        parts.iter().for_each(|&part| all.intersect_with(self.satisfying(system, part)));
        all.ones().min_by_key(|&sample| self.states[sample].depth)
    }
}

#[derive(Default)]
pub struct Simulation {
    space: Option<SymbolicSpace>,
    walks: u64,
}

impl Engine for Simulation {
    fn turn(&mut self, shared: &mut Shared, until: u64) -> Result<bool, Stop> {
        let system = shared.status.system;
        let space = self.space.get_or_insert_with(|| SymbolicSpace::new(system.clone(), &shared.status, |_| true));
        while shared.solver.effort() < until && !shared.status.open().is_empty() && !shared.status.is_satisfied() {
            self.walks += 1;
            let full = shared.samples.len() > MOST_SAMPLES.min(MOST_SAMPLED_VALUES / system.cells.len().max(1));
            if full || self.walks > MOST_WALKS || known(seek(space, shared, self.walks))?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// One walk, which settles the targets that it meets.
fn seek(space: &SymbolicSpace, Shared { status, solver, samples, .. }: &mut Shared, seed: u64) -> Result<(), Stop> {
    let system = &space.system;
    let length = (FIRST_WALK + WALK_GROWTH * seed).min(LONGEST_WALK);
    Walk { system, anchors: &space.anchors, solver, seed, length }.take(samples, |samples, at| {
        let state = samples.state(at);
        for with_step in [false, true] {
            for (target, way) in space.meetings(&state, with_step, status, solver)? {
                if let (Ok(way), true) = (way, status.is_open(target)) {
                    let purpose = status.purpose(target);
                    status.reach(target, || {
                        let run = samples.run_through(at, run_along(system, &state, &[], way, solver)?);
                        shorten(system, run, way, purpose, solver)
                    })?;
                }
            }
        }
        Ok(())
    })
}

pub struct Walk<'a> {
    pub system: &'a System,
    pub anchors: &'a Anchors,
    pub solver: &'a Solver,
    pub seed: u64,
    pub length: u64,
}

impl Walk<'_> {
    /// Adds its states to `samples`, and shows the new ones to `visit`.
    pub fn take(
        self,
        samples: &mut Samples,
        mut visit: impl FnMut(&Samples, usize) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let Walk { system, anchors, solver, seed, length } = self;
        let rng = &mut Rng::with_seed(seed);
        solver.spend(10);
        let Some(values) = draw_initial(SymbolicState::initial(system), solver, rng)? else { return Ok(()) };
        let (mut at, mut is_new) = samples.add(system, values, None);
        // Some transitions are favoured for a whole walk, which makes lopsided states likely.
        let weights: Vec<u32> = system.transitions.iter().map(|_| 1 << rng.u32(0..4)).collect();
        for _ in 0..length {
            solver.budget().check()?;
            if is_new {
                visit(samples, at)?;
            }
            let state = samples.state(at);
            let mut transitions = anchors.transitions(&state.values);
            transitions.sort_by_cached_key(|id| rng.u32(..) / weights[id.0 as usize]);
            let mut taken = None;
            for id in transitions {
                solver.spend(6 + state.values.len() / 4);
                let transition = &system.transitions[id];
                let guard = Valuation::at(&state.values).value(transition.guard);
                if let Some(params) = draw(guard, &parameters(transition), solver, rng)? {
                    taken = Some(Step { transition: id, params });
                    break;
                }
            }
            let Some(step) = taken else { break };
            (at, is_new) = samples.add(system, system.after(&state.values, &step), Some((at, step)));
        }
        Ok(())
    }
}

/// Tables come last: what is assumed of all their entries is quick to test once the rest is known.
fn draw_initial(first: SymbolicState, solver: &Solver, rng: &mut Rng) -> Result<Option<Vec<Term>>, Stop> {
    let free = first.values.iter().copied().filter(|value| !value.is_ground());
    let (tables, scalars): (Vec<Term>, Vec<Term>) = free.partition(|value| value.sort().is_table());
    let is_testable = |part: &Term| tables.is_empty() || !part.has_bound_variable();
    let testable = Term::all(first.formula.conjuncts().into_iter().filter(is_testable));
    let Some(values) = draw(testable, &scalars, solver, rng)? else { return Ok(None) };
    let mut chosen: Vec<(Term, Term)> = scalars.into_iter().zip(values).collect();
    let rest = Substitution::new(chosen.iter().copied()).apply(first.formula);
    let Some(values) = draw(rest, &tables, solver, rng)? else { return Ok(None) };
    chosen.extend(tables.into_iter().zip(values));
    let mut chosen = Substitution::new(chosen);
    Ok(Some(first.values.iter().map(|&value| chosen.apply(value)).collect()))
}

/// Random values that satisfy `formula`, drawn mostly from near zero and near its limits.
fn draw(mut formula: Term, unknowns: &[Term], solver: &Solver, rng: &mut Rng) -> Result<Option<Vec<Term>>, Stop> {
    if formula.is_false() || (formula.is_true() && unknowns.is_empty()) {
        return Ok(formula.is_true().then(Vec::new));
    }
    let mut values = unknowns.to_vec();
    for value in &mut values {
        for _ in 0..DRAWS {
            solver.spend(5);
            let Some(candidate) = candidate(formula, *value, rng) else { continue };
            let rest = formula.replace(*value, candidate);
            if solver.satisfiable(rest)? {
                (formula, *value) = (rest, candidate);
                break;
            }
        }
    }
    let left: Vec<Term> = values.iter().copied().filter(|value| !value.is_ground()).collect();
    let solution = solver.model(formula, &left)?.map(|solution| Substitution::new(left.into_iter().zip(solution)));
    Ok(solution.map(|mut solution| values.into_iter().map(|value| solution.apply(value)).collect()))
}

fn candidate(formula: Term, unknown: Term, rng: &mut Rng) -> Option<Term> {
    let sort = unknown.sort();
    if !sort.is_number() {
        return Some(arbitrary(sort, rng));
    }
    let parts = formula.conjuncts().into_iter().filter(|&part| variables(part)[..] == [unknown]);
    let limits = parts.filter_map(|part| match part.literal().0.op() {
        Op::Is(limit) | Op::AtMost(limit) | Op::Below(limit) => Some(limit.clone()),
        _ => None,
    });
    let ends = [unknown.bounds().low, unknown.bounds().high].into_iter().flatten().map(Number::from);
    let anchors: Vec<Number> = limits.chain(ends).collect();
    let offset = if rng.bool() { rng.i32(-1..=1) } else { rng.i32(-6..=8) };
    let unit = Number::from(if sort == Sort::Real && rng.u8(..4) == 0 { 2 } else { 1 });
    let value = Term::number(rng.choice(anchors).unwrap_or_default() + Number::from(offset) / unit, sort);
    unknown.bounds().contain(value).is_true().then_some(value)
}

/// A small value. A table has some at its first few keys; half of those of numbers are sorted, as is often assumed.
fn arbitrary(sort: Sort, rng: &mut Rng) -> Term {
    let nth = |sort: Sort, number: i32| match sort {
        Sort::Bool => Term::bool(number % 2 == 1),
        Sort::Symbolic => Term::atom(format!("any{}", number + 1).into()),
        _ => Term::number(number.into(), sort),
    };
    match sort {
        Sort::Bool => Term::bool(rng.bool()),
        Sort::Symbolic => nth(sort, rng.i32(0..4)),
        Sort::Int | Sort::Real => nth(sort, rng.i32(-2..=8)),
        Sort::Table(&(key, value)) => {
            let mut entries: Vec<Term> = (0..=DRAWN_ENTRIES).map(|_| arbitrary(value, rng)).collect();
            if rng.bool() {
                entries.sort_by_key(|entry| entry.as_int());
            }
            let elsewhere = entries.pop().expect("one more was drawn").fill(key);
            (0..).zip(entries).fold(elsewhere, |table, (at, entry)| table.store(nth(key, at), entry))
        }
    }
}
