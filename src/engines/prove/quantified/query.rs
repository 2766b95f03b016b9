//! Looking for a state that satisfies a formula and the lemmas.
//!
//! Each `forall` is taken only at the keys that the formula reads. That assumes less than is known, so if no state is
//! left there is none; one that is found may break a lemma elsewhere.

use indexmap::IndexSet;
use itertools::Itertools;

use super::kinds::key_parts;
use super::lemma::Lemma;
use super::vocabulary::Vocabulary;
use crate::budget::{Obstacle, Stop};
use crate::engines::prove::Shared;
use crate::engines::prove::tuning::MOST_INSTANCES;
use crate::engines::transformer::parameters;
use crate::system::formula::{Name, Op, Substitution, Term, Valuation, instantiate, is_free, plainest, skolemize};
use crate::system::lower::TransitionId;

pub struct Query {
    /// About a state, the parameters of `step` and the `witnesses`.
    pub formula: Term,
    pub step: Option<TransitionId>,
    /// It is about the initial states, of which no lemma may be assumed.
    pub is_initial: bool,
    /// The positions at which a lemma is to be broken.
    pub witnesses: Vec<Term>,
}

/// Ground values that satisfy a query.
pub struct Counterexample {
    pub state: Vec<Term>,
    pub params: Vec<Term>,
    pub witnesses: Vec<Term>,
    /// The positions at which the lemmas are known to hold there.
    pub positions: Vec<Term>,
}

impl Query {
    pub fn counterexample(
        &self,
        lemmas: &[&Lemma],
        vocabulary: &Vocabulary,
        Shared { status, solver, facts, .. }: &Shared,
    ) -> Result<Option<Counterexample>, Stop> {
        solver.spend(5);
        if self.formula.is_false() {
            return Ok(None);
        }
        let (lemmas, facts) = if self.is_initial { (&[][..], &[][..]) } else { (lemmas, &facts[..]) };
        let (quantified, cubes): (Vec<&Lemma>, Vec<&Lemma>) = lemmas.iter().partition(|lemma| lemma.has_quantifier());
        let whole = self.formula & Term::all(quantified.iter().map(|lemma| lemma.formula()));
        let step = self.step.map(|id| &status.system.transitions[id]);
        let written = Term::subterms(step.iter().flat_map(|step| &step.writes).map(|&(_, value)| value));
        let written = written.into_iter().filter(|part| *part.op() == Op::Store).flat_map(|it| key_parts(it.args()[1]));
        let spare = written.filter(|&key| is_free(key)).chain(vocabulary.keys.iter().copied()).collect_vec();
        let mut terms = instances(skolemize(whole, &mut |all| all), &spare, vocabulary);
        // Instances have witnesses and keys of their own.
        if whole.has_bound_variable() {
            terms = instances(instantiate(whole, &terms), &terms, vocabulary);
        }
        let mut parts = instantiate(whole, &terms).conjuncts();

        let cells = status.system.cells.iter().map(|cell| cell.var).collect_vec();
        let params = step.map_or(vec![], parameters);
        let others = Term::variables([&params[..], &terms, &self.witnesses].concat());
        let unknowns = cells.iter().copied().chain(others.into_iter().filter(|it| it.cell().is_none())).collect_vec();
        loop {
            let Some(values) = solver.assignment(&parts, &unknowns)? else { return Ok(None) };
            let mut solution = Substitution::new(unknowns.iter().copied().zip(values));
            let [state, params, witnesses, positions] = [&cells, &params, &self.witnesses, &terms]
                .map(|terms| terms.iter().map(|&term| solution.apply(term)).collect_vec());
            let mut counted = 0;
            let term_with = |value: Term| terms[positions.iter().position(|&it| it == value).expect("one of them")];
            let breaches = cubes.iter().filter_map(|lemma| {
                let breach = lemma.breach(&state, &positions, &mut counted)?;
                Some(!lemma.broken_at(&breach.into_iter().map(term_with).collect_vec()))
            });
            let false_facts = facts.iter().copied().filter(|&fact| Valuation::at(&state).value(fact).is_false());
            let broken = breaches.chain(false_facts.filter(|fact| !fact.has_bound_variable())).collect_vec();
            solver.spend(20 + unknowns.len() + 10 * broken.len() + (counted + facts.len()) / 8);
            if broken.is_empty() {
                return Ok(Some(Counterexample { state, params, witnesses, positions }));
            }
            if broken.iter().any(|part| parts.contains(part)) {
                return Err(Stop::Obstacle(Obstacle::Disagreement));
            }
            parts.extend(broken);
        }
    }
}

/// The witnesses and keys in `formula`, and then the `spare` ones. There is one at least for each position.
fn instances(formula: Term, spare: &[Term], vocabulary: &Vocabulary) -> Vec<Term> {
    let inside = Term::subterms([formula]);
    let witnesses = inside.iter().copied().filter(|part| matches!(part.name(), Some(Name::Symbol(_))));
    let keys = inside.iter().filter(|part| *part.op() == Op::Select).flat_map(|read| key_parts(read.args()[1]));
    let terms: IndexSet<Term> =
        witnesses.chain(keys.filter(|&key| is_free(key))).chain(spare.iter().copied()).collect();
    let mut terms = terms.into_iter().filter(|term| !term.has_bound_variable()).take(MOST_INSTANCES).collect_vec();
    for &position in &vocabulary.positions {
        if terms.iter().all(|term| term.sort() != position.sort()) {
            terms.push(plainest(position));
        }
    }
    terms
}
