//! Property-directed reachability (IC3) on the bits of the bounded data, however wide that is.
//!
//! A cube that meets a target within the depth so far is blocked: either no step enters it from the frame before, and a
//! larger cube around it becomes a lemma, or a cube before it is to be blocked first. Lemmas are then pushed to later
//! frames. Once a frame equals the next it is inductive, and refutes each target that it excludes. All targets share the
//! frames.
//!
//! No lemma excludes a sample, which steers them towards true invariants; and a cube with a sample in it gives a run.

mod frames;
mod obligations;
mod steps;
mod sums;

use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use frames::{Blocked, Cube, FOR_EVER, Frames};
use obligations::Obligations;
use steps::{Entry, Steps};
use sums::SumBound;

use super::shorten::shorten;
use super::symbolic::SymbolicState;
use super::tuning::{LEAST_PDR_EFFORT, SUM_EFFORT};
use super::{Engine, Shared};
use crate::budget::Stop;
use crate::engines::explore::Purpose;
use crate::engines::solver::known;
use crate::system::formula::{Term, Valuation, skolemize};
use crate::system::lower::{Run, Way};

#[derive(Default)]
pub struct Pdr(Option<FrameSearch>);

struct FrameSearch {
    frames: Frames,
    steps: Steps,
    first: SymbolicState,
    /// For each target, the ways to it that no invariant excludes yet.
    goals: Vec<(usize, Vec<Goal>)>,
    sums: Vec<SumBound>,
    depth: usize,
    phase: Phase,
    /// How many lemmas each literal has been in. The commonest are the least likely to be needless.
    uses: FxHashMap<Term, u32>,
}

#[derive(Clone, Copy)]
struct Goal {
    way: Way,
    /// The way's condition on the bounded data.
    condition: Term,
}

enum Phase {
    /// The guess about a sum that is to hold in the deepest frame, and the cubes before its opposite. These come first.
    Bounding(usize, Obligations),
    /// The goals that the deepest frame may still meet, each with its target; and the cubes before the last of them.
    Blocking(Vec<(usize, Goal)>, Obligations),
    /// The lemmas of a level that are yet to be tried at the next.
    Pushing(usize, Vec<Cube>),
}

impl Engine for Pdr {
    fn turn(&mut self, shared: &mut Shared, until: u64) -> Result<bool, Stop> {
        if self.0.is_none() && until - shared.solver.effort() < LEAST_PDR_EFFORT {
            return Ok(true);
        }
        let search = match &mut self.0 {
            Some(search) => search,
            None => self.0.insert(FrameSearch::new(shared)?),
        };
        while shared.solver.effort() < until && !shared.status.is_satisfied() {
            shared.solver.budget().check()?;
            shared.solver.spend(1);
            search.goals.retain(|(target, _)| shared.status.is_open(*target));
            if search.goals.is_empty() {
                return Ok(false);
            }
            search.phase = match std::mem::replace(&mut search.phase, Phase::Pushing(0, vec![])) {
                Phase::Bounding(at, obligations) => search.bound(at, obligations, shared)?,
                Phase::Blocking(goals, obligations) => search.block(goals, obligations, shared)?,
                Phase::Pushing(level, cubes) => search.push(level, cubes, shared)?,
            };
        }
        Ok(true)
    }
}

impl FrameSearch {
    fn new(Shared { status, solver, .. }: &Shared) -> Result<FrameSearch, Stop> {
        let mut steps = Steps::new(status.system);
        let mut goals = |target: usize| {
            let goal =
                |way: Way| Goal { way, condition: steps.condition(skolemize(way.condition, &mut |all| all), solver) };
            (target, status.ways(target).into_iter().map(goal).collect())
        };
        let goals: Vec<(usize, Vec<Goal>)> = status.open().into_iter().map(&mut goals).collect();
        let conditions = goals.iter().flat_map(|(_, goals)| goals).map(|goal| goal.condition).collect_vec();
        Ok(FrameSearch {
            sums: sums::guesses(status.system, &conditions, &mut steps, solver)?,
            frames: Frames::new(steps.condition(status.system.initial(), solver)),
            first: SymbolicState::initial(status.system),
            steps,
            goals,
            depth: 0,
            phase: Phase::Blocking(vec![], Obligations::default()),
            uses: FxHashMap::default(),
        })
    }

    /// One step towards a deepest frame in which the guess `at` holds. One that fails is loosened, until it has cost too much.
    fn bound(&mut self, at: usize, mut obligations: Obligations, shared: &mut Shared) -> Result<Phase, Stop> {
        let Some(guess) = self.sums.get(at) else { return Ok(self.begin_blocking(shared)) };
        let (cube, began) = (vec![guess.exceeded()], shared.solver.effort());
        if cube[0].is_false() || guess.effort > SUM_EFFORT || self.frames.level_of(&cube) >= Some(self.depth) {
            return Ok(Phase::Bounding(at + 1, Obligations::default()));
        }
        match obligations.pop() {
            None => obligations = Obligations::of(cube, self.depth),
            Some((level, next)) if level == 0 || self.is_reached(obligations.cube(next), shared)? => {
                self.sums[at].raise();
                obligations = Obligations::default();
            }
            Some((level, next)) => self.discharge(&mut obligations, next, level, shared)?,
        }
        self.sums[at].effort += 1 + shared.solver.effort() - began;
        Ok(Phase::Bounding(at, obligations))
    }

    fn begin_blocking(&self, shared: &Shared) -> Phase {
        // What no verdict waits for would only hold up the rest.
        let is_census = |target: usize| shared.status.purpose(target) == Purpose::Census;
        let is_all_census = self.goals.iter().all(|(target, _)| is_census(*target));
        let awaited = self.goals.iter().rev().filter(|(target, _)| is_all_census || !is_census(*target));
        let goals = awaited.flat_map(|(target, goals)| goals.iter().map(|&goal| (*target, goal))).collect();
        Phase::Blocking(goals, Obligations::default())
    }

    /// One step towards a deepest frame that meets no goal.
    fn block(
        &mut self,
        mut goals: Vec<(usize, Goal)>,
        mut obligations: Obligations,
        shared: &mut Shared,
    ) -> Result<Phase, Stop> {
        let Some(&(target, goal)) = goals.last() else { return Ok(Phase::Pushing(1, self.frames.cubes_at(1))) };
        let is_done = if !self.goals.iter().any(|(open, _)| *open == target) {
            self.steps.forget(goal.condition);
            true
        } else if let Some((level, at)) = obligations.pop() {
            if self.is_reached(obligations.cube(at), shared)? || level == 0 {
                self.conclude(target, goal.way, &obligations, at, shared)?;
            } else {
                self.discharge(&mut obligations, at, level, shared)?;
            }
            false
        } else if self.steps.meets(goal.condition, &self.frames, self.depth, &shared.solver)? {
            let cube = self.steps.cube_meeting(shared.status.system, goal.condition, &shared.solver);
            obligations = Obligations::of(cube, self.depth);
            false
        } else {
            true
        };
        if is_done {
            goals.pop();
            obligations = Obligations::default();
        }
        Ok(Phase::Blocking(goals, obligations))
    }

    /// Blocks the cube `at` some level, or finds one that must be blocked first.
    fn discharge(
        &mut self,
        obligations: &mut Obligations,
        at: usize,
        level: usize,
        shared: &mut Shared,
    ) -> Result<(), Stop> {
        let cube = obligations.cube(at);
        let blocked_up_to = match self.frames.level_of(cube).filter(|&known| known >= level) {
            Some(known) => known,
            None => match self.entry(cube, level - 1, shared)? {
                Entry::Impossible(needed) => self.learn(cube, needed, level, shared)?,
                Entry::By(id) => {
                    let before = self.steps.cube_before(shared.status.system, id, cube, &shared.solver);
                    obligations.precede(at, level, before, id);
                    return Ok(());
                }
            },
        };
        // It leads to the goal from any depth, so runs are found that are longer than the frames are deep.
        if blocked_up_to < self.depth {
            obligations.push(at, blocked_up_to + 1);
        }
        Ok(())
    }

    /// Makes a lemma of as few literals of `cube` as are needed at `level`, and gives the level that it holds up to.
    fn learn(&mut self, cube: &[Term], needed: Cube, mut level: usize, shared: &mut Shared) -> Result<usize, Stop> {
        let mut kept = self.unreached(needed, cube, shared)?;
        for literal in kept.clone().into_iter().sorted_by_key(|literal| self.uses.get(literal).copied()) {
            let fewer = kept.iter().copied().filter(|&other| other != literal).collect_vec();
            if fewer.len() < kept.len()
                && !self.is_reached(&fewer, shared)?
                && let Entry::Impossible(needed) = self.entry(&fewer, level - 1, shared)?
            {
                kept = self.unreached(needed, &fewer, shared)?;
            }
        }
        while level < self.depth && matches!(self.entry(&kept, level, shared)?, Entry::Impossible(_)) {
            level += 1;
        }
        kept.iter().for_each(|&literal| *self.uses.entry(literal).or_default() += 1);
        tracing::trace!(level, ?kept);
        self.frames.add(Blocked { cube: kept, level });
        Ok(level)
    }

    /// `part` of a `cube` that is not known to be reached, with as much of the rest as it takes to be so too.
    fn unreached(&self, mut part: Cube, cube: &[Term], shared: &mut Shared) -> Result<Cube, Stop> {
        while let Some(sample) = shared.samples.find(shared.status.system, &part) {
            let state = Valuation::at(shared.samples.values(sample));
            let refuted = cube.iter().filter(|&&literal| !state.value(literal).is_true());
            part.push(*refuted.max_by_key(|literal| self.uses.get(literal)).expect("no sample is in the cube"));
        }
        let mut rest = cube.iter().copied().sorted_by_key(|&literal| !self.at_first(literal).is_false());
        while self.is_initial(&part, shared)? {
            part.extend(rest.next());
        }
        Ok(part.into_iter().sorted().dedup().collect())
    }

    fn entry(&mut self, cube: &[Term], level: usize, shared: &Shared) -> Result<Entry, Stop> {
        shared.solver.budget().counters().solver_calls.fetch_add(1, Relaxed);
        self.steps.entry(shared.status.system, cube, (&self.frames, level), &shared.solver)
    }

    fn is_reached(&self, cube: &[Term], shared: &mut Shared) -> Result<bool, Stop> {
        shared.solver.spend(2);
        Ok(shared.samples.find(shared.status.system, cube).is_some() || self.is_initial(cube, shared)?)
    }

    fn is_initial(&self, cube: &[Term], shared: &Shared) -> Result<bool, Stop> {
        let literals = cube.iter().map(|&literal| self.at_first(literal));
        shared.solver.satisfiable(Term::all(literals.chain([self.first.formula])))
    }

    fn at_first(&self, literal: Term) -> Term {
        Valuation::at(&self.first.values).value(literal)
    }

    /// Gives up `target` for the run that begins in the cube `at`. That may lack values for the data that was left out.
    fn conclude(
        &mut self,
        target: usize,
        way: Way,
        obligations: &Obligations,
        at: usize,
        shared: &mut Shared,
    ) -> Result<(), Stop> {
        self.goals.retain(|(open, _)| *open != target);
        let Shared { status, samples, solver, .. } = shared;
        let (system, purpose) = (status.system, status.purpose(target));
        let sample = samples.find(system, obligations.cube(at));
        let from = sample.map_or_else(|| self.first.clone(), |sample| samples.state(sample));
        let Some(run) = known(obligations.run(at, system, &from, way, solver))? else { return Ok(()) };
        // Other targets may be near. The way's own step is left out, since it may be one that faults.
        let steps = run.steps[..run.steps.len() - usize::from(way.step.is_some())].to_vec();
        samples.add_run(system, Run { initial: run.initial.clone(), steps });
        status.reach(target, || match sample {
            Some(sample) => shorten(system, samples.run_through(sample, run), way, purpose, solver),
            None => Ok(run),
        })
    }

    /// Tries one lemma at the next level, as far up as any goes. Then the next depth begins.
    fn push(&mut self, level: usize, mut cubes: Vec<Cube>, shared: &mut Shared) -> Result<Phase, Stop> {
        if let Some(cube) = cubes.pop() {
            if self.frames.level_of(&cube) == Some(level)
                && matches!(self.entry(&cube, level, shared)?, Entry::Impossible(_))
            {
                self.frames.add(Blocked { cube, level: level + 1 });
            }
            return Ok(Phase::Pushing(level, cubes));
        }
        if self.frames.lemmas().any(|lemma| lemma.level == level) {
            return Ok(Phase::Pushing(level + 1, self.frames.cubes_at(level + 1)));
        }
        self.frames.keep_for_ever(level);
        self.refute(shared)?;
        self.depth += 1;
        tracing::debug!(self.depth, lemmas = self.frames.current.len(), "frames pushed");
        Ok(Phase::Bounding(0, Obligations::default()))
    }

    /// Settles the targets that the lasting lemmas exclude.
    fn refute(&mut self, shared: &mut Shared) -> Result<(), Stop> {
        let mut refuted = vec![];
        for (target, goals) in &mut self.goals {
            for goal in std::mem::take(goals) {
                if self.steps.meets(goal.condition, &self.frames, FOR_EVER, &shared.solver)? {
                    goals.push(goal);
                } else {
                    self.steps.forget(goal.condition);
                }
            }
            if goals.is_empty() {
                refuted.push(*target);
            }
        }
        shared.status.refute(&refuted, || self.frames.invariant());
        self.goals.retain(|(_, goals)| !goals.is_empty());
        Ok(())
    }
}
