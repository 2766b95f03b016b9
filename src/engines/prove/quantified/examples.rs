//! What lemmas must not exclude, and the shortest lemma that tells a state from all of that.
//!
//! An example is the set of literals that hold in one state at one choice of positions. Few are kept: the samples are searched
//! for a further one only when a guess fits those so far.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::lemma::{Lemma, tuples};
use super::query::Counterexample;
use super::vocabulary::Vocabulary;
use crate::budget::Stop;
use crate::engines::prove::Shared;
use crate::engines::prove::samples::{Samples, Walk};
use crate::engines::prove::symbolic::Anchors;
use crate::engines::prove::tuning::{
    FIRST_LEMMA_WALK, LEMMA_CHOICES, LONGEST_LEMMA, LONGEST_LEMMA_WALK, MOST_LEMMA_SAMPLES, MOST_WALKS,
    SAMPLES_OF_A_WALK,
};
use crate::engines::solver::{Solver, known};
use crate::system::formula::Term;

/// Walks that look for no target, since each look may cost a quantified query.
pub struct Sampler {
    anchors: Anchors,
    samples: Samples,
    walks: u64,
}

impl Sampler {
    pub fn new(Shared { status, .. }: &Shared) -> Sampler {
        Sampler { anchors: Anchors::new(status.system, status.question), samples: Samples::default(), walks: 0 }
    }

    pub fn samples(&self) -> &Samples {
        &self.samples
    }

    /// Walks until there are so many `more` samples, or enough, and gives the new ones.
    pub fn walk(&mut self, more: usize, Shared { status, solver, .. }: &Shared) -> Result<Range<usize>, Stop> {
        let before = self.samples.len();
        for _ in 0..more.div_ceil(SAMPLES_OF_A_WALK) {
            if self.samples.len() >= MOST_LEMMA_SAMPLES.min(before + more) || self.walks >= MOST_WALKS {
                break;
            }
            self.walks += 1;
            let (seed, length) = (self.walks, LONGEST_LEMMA_WALK.min(FIRST_LEMMA_WALK + self.walks));
            let walk = Walk { system: status.system, anchors: &self.anchors, solver, seed, length };
            known(walk.take(&mut self.samples, |_, _| Ok(())))?;
        }
        Ok(before..self.samples.len())
    }
}

pub struct Examples {
    pub vocabulary: Vocabulary,
    rows: IndexSet<FixedBitSet, FxBuildHasher>,
    /// For each sample so far, the positions that are worth a look.
    positions: Vec<Vec<Term>>,
    tried: FxHashSet<Term>,
}

impl Examples {
    pub fn new(vocabulary: Vocabulary) -> Examples {
        Examples { vocabulary, rows: IndexSet::default(), positions: vec![], tried: FxHashSet::default() }
    }

    /// True the first time that it is asked about `promise`.
    pub fn is_untried(&mut self, promise: Term) -> bool {
        self.tried.insert(promise)
    }

    /// Takes `state` for reachable, as far as can be seen at `positions`.
    pub fn add(&mut self, state: &[Term], positions: &[Term], solver: &Solver) {
        for tuple in tuples(&self.vocabulary.positions, positions) {
            self.rows.insert(self.vocabulary.row(state, &tuple, solver));
        }
    }

    /// Whether `lemma` is false in a sample `among` these, which then becomes an example.
    pub fn refute(&mut self, lemma: &Lemma, samples: &Samples, mut among: Range<usize>, solver: &Solver) -> bool {
        for sample in self.positions.len()..samples.len() {
            solver.spend(3);
            self.positions.push(self.vocabulary.positions_in(samples.values(sample)));
        }
        let mut counted = 0;
        let breach = among.find_map(|sample| {
            let state = samples.values(sample);
            Some((state, lemma.breach(state, &self.positions[sample], &mut counted)?))
        });
        solver.spend(counted / 8);
        let Some((state, positions)) = breach else { return false };
        self.rows.insert(self.vocabulary.row(state, &positions, solver));
        true
    }

    /// A lemma with as few literals as can be, which is false in the state that was `found` and in no example or sample.
    /// One that is only about `cells` may have one literal more: the others' values there are mere chance.
    pub fn guess(
        &mut self,
        found: &Counterexample,
        cells: &[Term],
        samples: &Samples,
        solver: &Solver,
    ) -> Option<Lemma> {
        let positions = found.positions.iter().copied().unique().collect_vec();
        let tuples = tuples(&self.vocabulary.positions, &positions);
        let rows = tuples.map(|tuple| self.vocabulary.row(&found.state, &tuple, solver)).unique().collect_vec();
        let about = self.vocabulary.about(cells);
        let near = rows.iter().map(|row| row & &about).unique().collect_vec();
        for length in 1..=LONGEST_LEMMA {
            for (row, length) in near.iter().map(|row| (row, length)).chain(rows.iter().map(|row| (row, length - 1))) {
                while let Some(literals) = self.separate(row, length, solver) {
                    if !self.refute(&self.lemma(&literals), samples, 0..samples.len(), solver) {
                        return Some(self.strengthen(literals, row, samples, solver));
                    }
                }
            }
        }
        None
    }

    fn lemma(&self, literals: &[usize]) -> Lemma {
        let conjuncts = literals.iter().flat_map(|&number| self.vocabulary.literal(number).conjuncts());
        Lemma::new(conjuncts.unique(), &self.vocabulary.positions)
    }

    /// Loosens each of the `literals` as far as the examples and samples allow.
    fn strengthen(&mut self, mut literals: Vec<usize>, row: &FixedBitSet, samples: &Samples, solver: &Solver) -> Lemma {
        for at in 0..literals.len() {
            for weaker in self.vocabulary.weaker(literals[at], row) {
                if !self.vocabulary.weaker(literals[at], row).contains(&weaker) {
                    continue;
                }
                let before = std::mem::replace(&mut literals[at], weaker);
                let is_met = self.rows.iter().any(|example| literals.iter().all(|&literal| example.contains(literal)));
                if is_met || self.refute(&self.lemma(&literals), samples, 0..samples.len(), solver) {
                    literals[at] = before;
                }
            }
        }
        self.lemma(&literals)
    }

    /// At most `length` literals of `row`, such that each example lacks one of them.
    fn separate(&self, row: &FixedBitSet, length: usize, solver: &Solver) -> Option<Vec<usize>> {
        if length == 0 || self.rows.iter().any(|example| row.is_subset(example)) {
            return None;
        }
        let mut lacking = self.rows.iter().map(|example| row ^ &(row & example)).collect_vec();
        lacking.sort_by_cached_key(|literals| literals.count_ones(..));
        let mut choices = LEMMA_CHOICES;
        let literals = hitting_set(&lacking.iter().collect_vec(), row.clone(), length, &mut choices);
        solver.spend(1 + lacking.len() / 8 + (LEMMA_CHOICES - choices) / 4);
        literals
    }
}

/// At most `length` of the `allowed` members, with one in each of `sets`. Earlier ones are preferred.
fn hitting_set(
    sets: &[&FixedBitSet],
    mut allowed: FixedBitSet,
    length: usize,
    choices: &mut usize,
) -> Option<Vec<usize>> {
    let Some(smallest) = sets.first() else { return Some(vec![]) };
    if length == 1 {
        for set in sets {
            allowed.intersect_with(set);
            allowed.minimum()?;
        }
        return Some(vec![allowed.minimum()?]);
    }
    for member in smallest.ones() {
        if !allowed.contains(member) {
            continue;
        }
        *choices = choices.checked_sub(1)?;
        allowed.remove(member);
        let missed = sets.iter().copied().filter(|set| !set.contains(member)).collect_vec();
        if let Some(mut members) = hitting_set(&missed, allowed.clone(), length - 1, choices) {
            members.push(member);
            return Some(members);
        }
    }
    None
}
