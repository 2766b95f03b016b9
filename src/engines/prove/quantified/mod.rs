//! Invariants over all items of functions and unbounded lists.
//!
//! A lemma says that a cube holds at no positions. For a state that meets the target, or from which a step breaks a
//! lemma, the shortest cube is guessed that holds there and in no example; it is checked first, in the same way. A state
//! with no such cube counts as reachable: the lemma that it breaks goes, with all that came after it, and the next state
//! becomes an example. So each guess is tried once, as in Houdini, but only the guesses that are needed are made.
//!
//! Guesses and examples cannot make an answer wrong. A target is refuted only when the solver has shown that the lemmas
//! hold at first, that each step keeps them, and that they exclude the target.

mod examples;
mod kinds;
mod lemma;
mod query;
mod vocabulary;

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use examples::{Examples, Sampler};
use lemma::Lemma;
use query::{Counterexample, Query};
use vocabulary::{Detail, Vocabulary};

use super::samples::{Samples, Simulation};
use super::symbolic::SymbolicState;
use super::tuning::{
    FIRST_TURN, LEAST_QUANTIFIED_EFFORT, MOST_POSITIONS, ONE_POSITION_EFFORT, SAMPLES_AT_FIRST, SAMPLES_OF_A_GUESS,
    SAMPLES_OF_A_MISTAKE, SAMPLES_PER_TEST,
};
use super::{Engine, Shared};
use crate::budget::Stop;
use crate::engines::explore::Purpose;
use crate::engines::solver::{Solver, known};
use crate::front::model::Id;
use crate::system::footprint::cells_of;
use crate::system::formula::{Op, Term, Valuation, skolemize, variables};
use crate::system::lower::{Step, System, TransitionId, Way};

#[derive(Default)]
pub struct Quantified(Option<Learner>);

struct Learner {
    attempts: VecDeque<Attempt>,
    sampler: Sampler,
    examples: FxHashMap<Detail, Examples>,
    /// They are inductive together with the shared facts.
    proved: Vec<Lemma>,
}

/// A proof of one target in the making.
struct Attempt {
    target: usize,
    detail: Detail,
    ways: Vec<Way>,
    /// How many of the ways the lemmas exclude.
    excluded: usize,
    /// How many of the samples have been looked at for the target.
    sampled: usize,
    /// The newest is checked first, so no check that has passed rests on a later lemma whose own are not complete.
    guesses: Vec<Guess>,
}

struct Guess {
    lemma: Lemma,
    /// The checks that it has passed: that of the initial states, and then one for each transition.
    passed: usize,
}

enum Progress {
    Going,
    Proved,
    Failed,
    /// A sample meets the target. Finding a good run is left to other methods.
    Reached,
}

impl Engine for Quantified {
    fn turn(&mut self, shared: &mut Shared, until: u64) -> Result<bool, Stop> {
        if !shared.status.system.cells.iter().any(|cell| cell.var.sort().is_table()) {
            return Ok(false);
        }
        let is_first = self.0.is_none();
        let learner = self.0.get_or_insert_with(|| Learner::new(shared));
        let began = shared.solver.effort();
        let until = until.max(began + LEAST_QUANTIFIED_EFFORT);
        while shared.solver.effort() < until {
            learner.attempts.retain(|attempt| shared.status.is_open(attempt.target));
            let is_violation = |attempt: &Attempt| shared.status.purpose(attempt.target) == Purpose::Violation;
            let rivals = learner.attempts.iter().filter(|attempt| is_violation(attempt)).count();
            let effort = LEAST_QUANTIFIED_EFFORT.max((until - began) / rivals.max(1) as u64);
            // Other targets are mostly reachable, and soon reached by other methods.
            let next = learner.attempts.iter().position(is_violation).or(Some(0).filter(|_| !is_first));
            let Some(attempt) = next.and_then(|at| learner.attempts.remove(at)) else { break };
            learner.pursue(attempt, shared, effort)?;
        }
        // If a census is all that is left, a walk may end the run before the forward search starts Z3.
        if is_first && shared.status.open().iter().all(|&target| shared.status.purpose(target) == Purpose::Census) {
            Simulation::default().turn(shared, shared.solver.effort() + FIRST_TURN)?;
        }
        Ok(!learner.attempts.is_empty())
    }
}

impl Learner {
    fn new(shared: &Shared) -> Learner {
        let mut attempts = vec![];
        for target in shared.status.open() {
            let mut ways = shared.status.ways(target);
            ways.iter_mut().for_each(|way| way.condition = without_truisms(way.condition, &shared.solver));
            let positions = ways.iter().map(|way| positions(way.condition)).max().unwrap_or(0).clamp(1, MOST_POSITIONS);
            let details = [(positions, false), (positions.max(2), false), (positions.max(2), true)].into_iter().dedup();
            for (rank, (positions, is_fine)) in details.enumerate() {
                let (detail, ways) = (Detail { positions, is_fine }, ways.clone());
                attempts.push((rank, Attempt { target, detail, ways, excluded: 0, sampled: 0, guesses: vec![] }));
            }
        }
        attempts.sort_by_key(|(rank, _)| *rank);
        Learner {
            attempts: attempts.into_iter().map(|(_, attempt)| attempt).collect(),
            sampler: Sampler::new(shared),
            examples: FxHashMap::default(),
            proved: lasting_assumptions(shared.status.system).map(|part| Lemma::closed(!part)).collect(),
        }
    }

    fn pursue(&mut self, mut attempt: Attempt, shared: &mut Shared, effort: u64) -> Result<(), Stop> {
        let is_hasty = attempt.detail.positions == 1;
        // Most proofs need no fine detail, which makes each guess dearer.
        let effort = if attempt.detail.is_fine { effort / 4 } else { effort };
        let until = shared.solver.effort() + if is_hasty { ONE_POSITION_EFFORT } else { effort };
        while shared.solver.effort() < until {
            match known(self.advance(&mut attempt, shared))?.unwrap_or(Progress::Failed) {
                Progress::Going => {}
                Progress::Failed => return Ok(()),
                Progress::Reached => {
                    self.attempts.retain(|other| other.target != attempt.target);
                    return Ok(());
                }
                Progress::Proved => {
                    self.proved.extend(attempt.guesses.into_iter().map(|guess| guess.lemma));
                    let lemmas = self.proved.iter().map(Lemma::formula).chain(shared.facts.iter().copied());
                    shared.status.refute(&[attempt.target], || Term::all(lemmas));
                    return Ok(());
                }
            }
        }
        if !is_hasty {
            self.attempts.push_back(attempt);
        }
        Ok(())
    }

    /// Makes the next check, and learns from it.
    fn advance(&mut self, attempt: &mut Attempt, shared: &Shared) -> Result<Progress, Stop> {
        let system = shared.status.system;
        let examples = match self.examples.entry(attempt.detail) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                self.sampler
                    .walk(if attempt.detail.is_fine { SAMPLES_OF_A_MISTAKE } else { SAMPLES_AT_FIRST }, shared)?;
                place.insert(Examples::new(Vocabulary::new(shared, attempt.detail, self.sampler.samples())))
            }
        };
        if attempt.is_met(self.sampler.samples(), &shared.solver) {
            return Ok(Progress::Reached);
        }
        let unchecked = attempt.guesses.iter().rposition(|guess| !guess.is_checked(system));
        let query = match (unchecked, attempt.ways.get(attempt.excluded)) {
            (Some(at), _) => attempt.guesses[at].next_query(system),
            (None, Some(way)) => Query { formula: way.condition, step: way.step, is_initial: false, witnesses: vec![] },
            (None, None) => return Ok(Progress::Proved),
        };
        let lemmas = self.proved.iter().chain(attempt.guesses.iter().map(|guess| &guess.lemma)).collect_vec();
        let Some(found) = query.counterexample(&lemmas, &examples.vocabulary, shared)? else {
            *unchecked.map_or(&mut attempt.excluded, |at| &mut attempt.guesses[at].passed) += 1;
            return Ok(Progress::Going);
        };

        let promise = promise(&query).filter(|_| unchecked.is_none() && examples.is_untried(query.formula));
        let lemma = match promise {
            _ if query.is_initial => None,
            Some(promise) => Some(promise),
            None => examples.guess(&found, &variables(query.formula), self.sampler.samples(), &shared.solver),
        };
        tracing::trace!(attempt.target, ?unchecked, guess = ?lemma.as_ref().map(Lemma::cube));
        let mut more = if lemma.is_some() { SAMPLES_OF_A_GUESS } else { SAMPLES_OF_A_MISTAKE };
        match (lemma, unchecked) {
            (Some(lemma), _) => attempt.guesses.push(Guess { lemma, passed: 0 }),
            (None, None) => return Ok(Progress::Failed),
            (None, Some(at)) => {
                examples.add(&state_after(system, &query, &found), &found.witnesses, &shared.solver);
                attempt.guesses.truncate(at);
            }
        }
        loop {
            let new_samples = self.sampler.walk(more, shared)?;
            let is_refuted = |guess: &Guess| {
                !guess.is_checked(system)
                    && examples.refute(&guess.lemma, self.sampler.samples(), new_samples.clone(), &shared.solver)
            };
            let Some(refuted) = attempt.guesses.iter().position(is_refuted) else { return Ok(Progress::Going) };
            attempt.guesses.truncate(refuted);
            more = SAMPLES_OF_A_MISTAKE;
        }
    }
}

impl Attempt {
    fn is_met(&mut self, samples: &Samples, solver: &Solver) -> bool {
        let new = std::mem::replace(&mut self.sampled, samples.len())..samples.len();
        let mut tests = new.rev().step_by(SAMPLES_PER_TEST).cartesian_product(&self.ways);
        tests.any(|(sample, way)| {
            solver.spend(3);
            let condition = Valuation::at(samples.values(sample)).value(way.condition);
            // What keeps a `forall` about the parameters would take Z3.
            let is_quick = !skolemize(condition, &mut |all| all).has_bound_variable();
            is_quick && solver.satisfiable(condition) == Ok(true)
        })
    }
}

impl Guess {
    fn is_checked(&self, system: &System) -> bool {
        self.passed > system.transitions.len()
    }

    fn next_query(&self, system: &System) -> Query {
        let witnesses = self.lemma.witnesses();
        let broken = self.lemma.broken_at(&witnesses);
        let Some(step) = self.passed.checked_sub(1).map(TransitionId::new) else {
            let first = SymbolicState::initial(system);
            let formula = first.formula & first.valuation(system).apply(broken);
            return Query { formula, step: None, is_initial: true, witnesses };
        };
        let transition = &system.transitions[step];
        let broken_after = system.before(transition).apply(broken);
        let formula =
            if broken_after == broken { Term::bool(false) } else { transition.guard & broken_after & !broken };
        Query { formula, step: Some(step), is_initial: false, witnesses }
    }
}

/// The state in which a lemma is broken.
fn state_after(system: &System, query: &Query, found: &Counterexample) -> Vec<Term> {
    match query.step {
        Some(transition) => system.after(&found.state, &Step { transition, params: found.params.clone() }),
        None => system.cells.iter().zip(&found.state).map(|(cell, &value)| cell.initial.unwrap_or(value)).collect(),
    }
}

/// A property that claims some item to exist is no cube, so it is tried as a lemma of its own.
fn promise(target: &Query) -> Option<Lemma> {
    let claims_an_item = skolemize(target.formula, &mut |all| all).has_bound_variable();
    (claims_an_item && target.step.is_none()).then(|| Lemma::closed(target.formula))
}

/// Leaves out such parts as that no index in a quantifier is out of range, which would cost many instances.
fn without_truisms(condition: Term, solver: &Solver) -> Term {
    let is_truism = |part: &Term| *part.op() == Op::Forall && solver.satisfiable(!*part) == Ok(false);
    Term::all(condition.conjuncts().into_iter().filter(|part| !is_truism(part)))
}

/// What is assumed of cells that no step writes.
fn lasting_assumptions(system: &System) -> impl Iterator<Item = Term> {
    let written = system.transitions.iter().flat_map(|step| &step.writes).map(|&(cell, _)| cell).unique().collect_vec();
    let is_lasting = move |part: &Term| cells_of([*part]).iter().all(|cell| !written.contains(cell));
    system.assumption.conjuncts().into_iter().filter(is_lasting)
}

/// How many positions `condition` speaks of at once: the depth of its quantifiers.
fn positions(condition: Term) -> usize {
    let mut depths = FxHashMap::default();
    for term in Term::subterms([condition]) {
        let inner = term.args().iter().map(|arg| depths[arg]).max().unwrap_or(0);
        depths.insert(term, inner + usize::from(*term.op() == Op::Forall));
    }
    depths[&condition]
}
