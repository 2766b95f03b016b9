//! Walking terms, and rebuilding them with variables replaced.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Linear, Op, Sort, Term};

/// Replaces variables all at once, and remembers its work from one term to the next.
///
/// Terms were simplified on the promise that variables keep their bounds, so a result is right
/// only where each replacement lies within the bounds of its variable.
#[derive(Clone, Default)]
pub struct Substitution {
    results: FxHashMap<Term, Term>,
    variables: u64,
}

impl Substitution {
    pub fn new(pairs: impl IntoIterator<Item = (Term, Term)>) -> Self {
        let results: FxHashMap<Term, Term> = pairs.into_iter().collect();
        let variables = results.keys().fold(0, |bits, variable| bits | variable.variable_bits());
        Self { results, variables }
    }

    /// One that lists no replacements, for use with [`Self::apply_with`].
    pub(super) fn of_any_variable() -> Self {
        Self { results: FxHashMap::default(), variables: u64::MAX }
    }

    pub fn apply(&mut self, term: Term) -> Term {
        self.apply_with(term, &mut |_| None)
    }

    /// Asks `replacement`, which must be the same in every call, about each part that is not listed.
    pub(super) fn apply_with(&mut self, term: Term, replacement: &mut impl FnMut(Term) -> Option<Term>) -> Term {
        if term.variable_bits() & self.variables == 0 {
            return term;
        }
        if let Some(&known) = self.results.get(&term) {
            return known;
        }
        if let Some(replaced) = replacement(term) {
            return replaced;
        }
        let result = match (term.op(), term.args()) {
            (_, []) => return term,
            // Deciding these first spares the work on operands that no longer matter.
            (Op::And, parts) => Term::all(parts.iter().map(|&part| self.apply_with(part, replacement))),
            (Op::Ite, &[condition, then, otherwise]) if self.apply_with(condition, replacement).is_ground() => {
                let chosen = self.apply_with(condition, replacement).ite(then, otherwise);
                self.apply_with(chosen, replacement)
            }
            (Op::Pick, [index, items @ ..]) if self.apply_with(*index, replacement).is_ground() => {
                let chosen = self.apply_with(*index, replacement).pick(items);
                self.apply_with(chosen, replacement)
            }
            (Op::Forall, [bound, _]) if self.results.contains_key(bound) => return term,
            (_, args) => term.with_args(&args.iter().map(|&arg| self.apply_with(arg, replacement)).collect::<Vec<_>>()),
        };
        self.results.insert(term, result);
        result
    }
}

impl Term {
    pub fn replace(self, variable: Term, by: Term) -> Term {
        Substitution::new([(variable, by)]).apply(self)
    }

    /// The same operation on other operands, simplified anew.
    pub fn with_args(self, args: &[Term]) -> Term {
        if args == self.args() {
            return self;
        }
        let limit = |number: &crate::front::model::Number| Term::number(number.clone(), args[0].sort());
        match self.op() {
            Op::Bool(_) | Op::Number(_) | Op::Var(..) | Op::Atom(_) => self,
            Op::Not => !args[0],
            Op::And => Term::all(args.iter().copied()),
            Op::Ite => args[0].ite(args[1], args[2]),
            Op::Pick => args[0].pick(&args[1..]),
            Op::Equal => args[0].equals(args[1]),
            Op::Is(number) => args[0].equals(limit(number)),
            Op::AtMost(number) => args[0].at_most(limit(number)),
            Op::Below(number) => args[0].below(limit(number)),
            Op::Sum(constant, factors) => {
                let start = Linear { constant: constant.clone(), terms: vec![] };
                factors
                    .iter()
                    .zip(args)
                    .fold(start, |sum, (factor, &arg)| sum.plus(factor, &Linear::of(arg)))
                    .term(self.sort())
            }
            Op::Multiply => args[0] * args[1],
            Op::Divide => args[0].divide(args[1]),
            Op::Remainder => args[0].remainder(args[1]),
            Op::ToReal => args[0].to_real(),
            Op::Wrap => args[0].wrap(),
            Op::Apply => args[0].apply(args[1]),
            Op::Fill => match self.sort() {
                Sort::Table(&(key, _)) => args[0].fill(key),
                _ => unreachable!("a fill is a table"),
            },
            Op::Select => args[0].select(args[1]),
            Op::Store => args[0].store(args[1], args[2]),
            Op::Shift(by) => args[0].shift(*by),
            Op::Forall => args[1].bind(args[0]),
        }
    }

    /// Every distinct term inside `roots`, each after its operands.
    pub fn subterms(roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut seen = FxHashSet::default();
        let mut order = vec![];
        let mut pending: Vec<(Term, bool)> = roots.into_iter().map(|root| (root, false)).collect();
        pending.reverse();
        while let Some((term, operands_done)) = pending.pop() {
            if operands_done {
                order.push(term);
            } else if seen.insert(term) {
                pending.push((term, true));
                pending.extend(term.args().iter().rev().map(|&arg| (arg, false)));
            }
        }
        order
    }

    /// The variables of `roots` that no quantifier in them binds, in order.
    pub fn variables(roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let inside = Term::subterms(roots);
        let bound: FxHashSet<Term> =
            inside.iter().filter(|term| *term.op() == Op::Forall).map(|term| term.args()[0]).collect();
        let mut variables: Vec<Term> =
            inside.into_iter().filter(|term| term.name().is_some() && !bound.contains(term)).collect();
        variables.sort_unstable();
        variables
    }

    pub fn mentions(self, part: Term) -> bool {
        let bits = part.variable_bits();
        let mut seen = FxHashSet::default();
        let mut pending = vec![self];
        while let Some(term) = pending.pop() {
            if term == part {
                return true;
            }
            pending.extend(term.args().iter().filter(|arg| arg.variable_bits() & bits == bits && seen.insert(**arg)));
        }
        false
    }
}
