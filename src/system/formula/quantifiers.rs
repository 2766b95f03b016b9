//! Taking the quantifiers out of a formula whose satisfiability is in question.

use rustc_hash::FxHashMap;

use super::{Op, Term, is_free, open};

/// `formula` with a new variable for the witness of each `exists`, and with what `universal` makes of each `forall`
/// that must hold. If that follows from the `forall`, the result has a solution wherever `formula` has one.
pub fn skolemize(formula: Term, universal: &mut dyn FnMut(Term) -> Term) -> Term {
    Skolemization { universal, results: FxHashMap::default() }.of(formula)
}

/// Like [`skolemize`], where each `forall` is taken only at those of `terms` that have its sort.
pub fn instantiate(formula: Term, terms: &[Term]) -> Term {
    skolemize(formula, &mut |all| {
        let (bound, body) = (all.args()[0], all.args()[1]);
        let at = |&term: &Term| bound.bounds().contain(term).implies(instantiate(body.replace(bound, term), terms));
        Term::all(terms.iter().filter(|term| term.sort() == bound.sort()).map(at))
    })
}

struct Skolemization<'a> {
    universal: &'a mut dyn FnMut(Term) -> Term,
    results: FxHashMap<Term, Term>,
}

impl Skolemization<'_> {
    fn of(&mut self, formula: Term) -> Term {
        if !formula.has_bound_variable() {
            return formula;
        }
        if let Some(&known) = self.results.get(&formula) {
            return known;
        }
        let (atom, holds) = formula.literal();
        let result = match (atom.op(), open(formula, atom)) {
            (_, Some((body, _))) => self.of(body),
            (Op::Forall, None) => (self.universal)(atom),
            (Op::And, None) if holds => Term::all(formula.conjuncts().into_iter().map(|part| self.of(part))),
            (Op::And, None) => Term::any(formula.disjuncts().into_iter().map(|part| self.of(part))),
            _ => self.by_cases(formula),
        };
        self.results.insert(formula, result);
        result
    }

    /// For a quantifier inside a condition or an equation, where it may have to be true or false.
    fn by_cases(&mut self, formula: Term) -> Term {
        let is_outermost = |part: &Term| *part.op() == Op::Forall && is_free(*part);
        let Some(inner) = Term::subterms([formula]).into_iter().rfind(is_outermost) else { return formula };
        let case = |holds: bool| inner.equals(Term::bool(holds)) & formula.replace(inner, Term::bool(holds));
        self.of(case(true)) | self.of(case(false))
    }
}
