//! A claim that some literals hold together at no positions.
//!
//! Position `n` is written as the parameter `n`, so that a [`Valuation`] evaluates a literal at given positions.

use itertools::Itertools;

use crate::system::formula::{Name, Substitution, Term, Valuation, fresh, plainest, variables};

pub struct Lemma {
    /// The variables for all positions of its vocabulary.
    positions: Vec<Term>,
    /// The literals without a position, and then for each position those in which it is the last.
    literals: Vec<Vec<Term>>,
    is_used: Vec<bool>,
}

impl Lemma {
    pub fn new(literals: impl IntoIterator<Item = Term>, positions: &[Term]) -> Lemma {
        let (mut sorted, mut is_used) = (vec![vec![]; positions.len() + 1], vec![false; positions.len()]);
        for literal in literals {
            let mut last = 0;
            for variable in variables(literal).iter() {
                if let Some(Name::Param(number)) = variable.name() {
                    (last, is_used[number as usize]) = (number as usize + 1, true);
                }
            }
            sorted[last].push(literal);
        }
        Lemma { positions: positions.to_vec(), literals: sorted, is_used }
    }

    /// That `states`, which may have quantifiers of their own, are never reached.
    pub fn closed(states: Term) -> Lemma {
        Lemma::new([states], &[])
    }

    pub fn has_quantifier(&self) -> bool {
        self.literals[0].iter().any(|literal| literal.has_bound_variable())
    }

    pub fn formula(&self) -> Term {
        self.positions.iter().copied().fold(!self.cube(), Term::forall)
    }

    pub fn cube(&self) -> Term {
        Term::all(self.literals.concat())
    }

    /// An unknown for each position that it uses.
    pub fn witnesses(&self) -> Vec<Term> {
        let witness = |(&position, &is_used): (&Term, &bool)| match is_used {
            true => fresh(("witness", position), position.sort(), position.bounds()),
            false => plainest(position),
        };
        self.positions.iter().zip(&self.is_used).map(witness).collect()
    }

    pub fn broken_at(&self, terms: &[Term]) -> Term {
        Substitution::new(self.positions.iter().copied().zip(terms.iter().copied())).apply(self.cube())
    }

    /// Positions among the ground `values` at which it is false in `state`. Each literal that it looks at is `counted`.
    pub fn breach(&self, state: &[Term], values: &[Term], counted: &mut usize) -> Option<Vec<Term>> {
        let mut chosen = vec![];
        self.extend(state, values, &mut chosen, counted).then_some(chosen)
    }

    fn extend(&self, state: &[Term], values: &[Term], chosen: &mut Vec<Term>, counted: &mut usize) -> bool {
        let (valuation, next) = (Valuation { cells: state, params: chosen }, chosen.len());
        if !self.literals[next].iter().inspect(|_| *counted += 1).all(|&literal| valuation.value(literal).is_true()) {
            return false;
        }
        let Some(position) = self.positions.get(next) else { return true };
        let fitting = values.iter().filter(|value| value.sort() == position.sort());
        fitting.take(if self.is_used[next] { usize::MAX } else { 1 }).any(|&value| {
            chosen.push(value);
            let is_broken = self.extend(state, values, chosen, counted);
            if !is_broken {
                chosen.pop();
            }
            is_broken
        })
    }
}

/// Each way to give every one of `positions` one of `values`.
pub fn tuples(positions: &[Term], values: &[Term]) -> impl Iterator<Item = Vec<Term>> + use<> {
    let fitting = |position: &Term| values.iter().copied().filter(|it| it.sort() == position.sort()).collect_vec();
    positions.iter().map(fitting).collect_vec().into_iter().multi_cartesian_product()
}
