//! Showing that two terms have the same value, by going through the values of the few variables that they differ in.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::engines::explore::concrete::scalars::{constant, range};
use crate::system::formula::{CellId, Op, Sort, Substitution, Term, variables};

/// The most cases for one comparison, and for all together: some tenths of a second.
const MOST_CASES: usize = 20_000;
const MOST_CASES_IN_ALL: usize = 400_000;
/// A variable with more values is not gone through.
const MOST_VALUES: i128 = 80;

#[derive(Default)]
pub struct Equivalence {
    /// The cells that hold the number of a copy, and those that tell whether one is there. Their values come first.
    identities: FxHashSet<CellId>,
    presences: FxHashSet<CellId>,
    known: FxHashMap<[Term; 3], bool>,
    sorted: FxHashMap<Term, Term>,
    cases: usize,
    most_cases: usize,
}

impl Equivalence {
    pub fn prefer(&mut self, identities: FxHashSet<CellId>, presences: FxHashSet<CellId>) {
        (self.identities, self.presences) = (identities, presences);
    }

    /// True only if `a` and `b` are equal wherever `context` holds.
    pub fn holds(&mut self, a: Term, b: Term, context: Term) -> bool {
        self.most_cases = MOST_CASES_IN_ALL.min(self.cases + MOST_CASES);
        a == b || {
            let [a, b] = [a, b].map(|term| self.with_sorted_minima(term));
            self.agree(a, b, context)
        }
    }

    fn agree(&mut self, a: Term, b: Term, context: Term) -> bool {
        if a == b || context.is_false() {
            return true;
        }
        let context = near(context, [a, b]);
        if let Some(&known) = self.known.get(&[a, b, context]) {
            return known;
        }
        let agrees = match self.without_common_parts(a, b, context) {
            Some([a, b, context]) => self.agree(a, b, context),
            None => self.agree_in_each_case(a, b, context),
        };
        self.known.insert([a, b, context], agrees);
        agrees
    }

    /// Of two conjunctions or disjunctions, the parts that have no counterpart, and the context in which they matter.
    fn without_common_parts(&mut self, a: Term, b: Term, mut context: Term) -> Option<[Term; 3]> {
        let [(ours, is_conjunction), (theirs, other)] = [a, b].map(Term::literal);
        if *ours.op() != Op::And || *theirs.op() != Op::And || is_conjunction != other {
            return None;
        }
        let others: FxHashSet<Term> = theirs.args().iter().copied().collect();
        let (common, own): (Vec<Term>, Vec<Term>) = ours.args().iter().partition(|part| others.contains(part));
        let common: FxHashSet<Term> = common.into_iter().collect();
        context = context & Term::all(common.iter().copied());
        let others = theirs.args().iter().copied().filter(|part| !common.contains(part));
        let mut unmatched: FxHashMap<_, _> = others.into_group_map_by(|&part| self.subject(part)).into_iter().collect();
        let (mut matched, mut left) = (vec![], vec![]);
        for part in own {
            let candidates = unmatched.entry(self.subject(part)).or_default();
            match candidates.iter().position(|&other| self.agree(part, other, context)) {
                Some(at) => {
                    candidates.remove(at);
                    matched.push(part);
                }
                None => left.push(part),
            }
        }
        (left.len() < ours.args().len())
            .then(|| [Term::all(left), Term::all(unmatched.into_values().flatten()), context & Term::all(matched)])
    }

    /// The variables that a part has in common with its counterpart, which may test more presences.
    fn subject(&self, part: Term) -> Vec<Term> {
        let is_presence = |var: &Term| var.cell().is_some_and(|cell| self.presences.contains(&cell));
        variables(part).iter().copied().filter(|var| !is_presence(var)).collect()
    }

    fn agree_in_each_case(&mut self, a: Term, b: Term, context: Term) -> bool {
        let few_values = |var: Term| Some((var, range(var).filter(|(low, high)| high - low < MOST_VALUES)?));
        // In this order an index or a test comes before what it chooses from.
        let used = Term::subterms([a, b]).into_iter().filter(|term| term.cell().is_some()).collect_vec();
        let is_preferred = |var: &Term| {
            var.cell().is_some_and(|cell| self.identities.contains(&cell) || self.presences.contains(&cell))
        };
        let mut choices = used.iter().copied().filter(is_preferred).chain(used.iter().copied());
        let Some((var, (low, high))) = choices.find_map(few_values) else { return false };
        (low..=high).all(|value| {
            self.cases += 1;
            let mut case = Substitution::new([(var, constant(var, value))]);
            let [a, b, context] = [a, b, context].map(|term| case.apply(term));
            self.cases <= self.most_cases && self.agree(a, b, context)
        })
    }

    /// The least of several terms, such as the next deadline, is a tree of choices whose shape depends on their order.
    fn with_sorted_minima(&mut self, term: Term) -> Term {
        if term.args().is_empty() {
            return term;
        }
        if let Some(&known) = self.sorted.get(&term) {
            return known;
        }
        let sorted = if minimum_of(term).is_some() {
            let (mut pending, mut operands) = (vec![term], vec![]);
            while let Some(part) = pending.pop() {
                match minimum_of(part) {
                    Some(pair) => pending.extend(pair),
                    None => operands.push(self.with_sorted_minima(part)),
                }
            }
            operands.into_iter().sorted().tree_reduce(|a, b| a.at_most(b).ite(a, b)).expect("a minimum has operands")
        } else {
            term.with_args(&term.args().iter().map(|&arg| self.with_sorted_minima(arg)).collect_vec())
        };
        self.sorted.insert(term, sorted);
        sorted
    }
}

/// The parts of `context` that share a variable with `terms`, or with a part that does.
fn near(context: Term, terms: [Term; 2]) -> Term {
    let sharing = |terms: &[Term]| {
        let used: FxHashSet<Term> = terms.iter().flat_map(|&term| variables(term).to_vec()).collect();
        context
            .conjuncts()
            .into_iter()
            .filter(|&part| variables(part).iter().any(|var| used.contains(var)))
            .collect_vec()
    };
    if context.is_true() { context } else { Term::all(sharing(&sharing(&terms))) }
}

fn minimum_of(term: Term) -> Option<[Term; 2]> {
    let (Op::Ite, &[test, a, b], Sort::Int) = (term.op(), term.args(), term.sort()) else { return None };
    (matches!(test.op(), Op::AtMost(_)) && (test == a.at_most(b) || test == a.below(b))).then_some([a, b])
}
