//! One message of a test's tree: the values to send, or the pattern to expect.

use itertools::Itertools;

use super::TreeBuilder;
use super::captures::literal;
use crate::engines::transformer::{project, simplify};
use crate::front::model::Number;
use crate::system::formula::{Linear, Op, Sort, Substitution, Term, solve};
use crate::testing::ioco::{Offer, PossibleState, Route, Signal, StateSet, carries, data_type, unknowns_of};
use crate::testing::suite::tuning::MAX_ALTERNATIVES;
use crate::testing::suite::{Answer, Expression, Pattern, Signature, Variable};

impl TreeBuilder<'_> {
    /// The position of the route's message among the test's.
    pub fn message(&mut self, route: &Route) -> usize {
        let param = |(at, ty): (usize, _)| Variable { name: route.fields[at].clone(), ty: data_type(ty) };
        self.messages
            .insert_full(Signature {
                name: route.name.clone(),
                params: route.types.iter().enumerate().map(param).collect(),
            })
            .0
    }

    /// Arguments for the `aimed` input that make one of `offers` take it: the trace's own, unless they must follow
    /// from captured values.
    pub fn stimulus(&mut self, aimed: &Signal, offers: &[&Offer]) -> (Vec<Vec<Term>>, Vec<Expression>) {
        let types = &aimed.route.types;
        let sent = types.iter().map(|ty| self.captures.symbols(ty)).collect_vec();
        let typical =
            sent.iter().flatten().copied().zip(aimed.args.iter().flatten().copied()).chain(self.typical.clone());
        let mut typical = Substitution::new(typical);
        let accepted = offers.iter().map(|offer| offer.condition & carries(&offer.signal, &sent));
        let accepted =
            accepted.find_or_first(|&it| self.tester.possible(typical.apply(it))).unwrap_or(Term::bool(true));
        let mut accepted = project(accepted, &unknowns_of([accepted]));
        let (mut args, mut expressions) = (vec![], vec![]);
        for (at, ty) in types.iter().enumerate() {
            let later = sent[at + 1..].concat();
            let own = project(accepted, &later);
            let goal = project(own, &sent[at]);
            let fitted =
                |value: &[Term]| Substitution::new(sent[at].iter().copied().zip(value.iter().copied())).apply(own);
            let candidates = [aimed.args[at].clone()].into_iter().chain(derived(&sent[at], own, &mut typical));
            let candidates =
                candidates.filter_map(|value| Some((self.captures.value(ty, &value)?, value))).collect_vec();
            let always = candidates.iter().find(|(_, value)| !self.tester.possible(goal & !fitted(value)));
            let first_valid = || {
                let value = self.first_valid(candidates.iter().skip(1).map(|(_, value)| &value[..]), goal, &fitted)?;
                Some((self.captures.value(ty, &value)?, value))
            };
            let (expression, value) = always
                .cloned()
                .or_else(first_valid)
                .or_else(|| candidates.get(1).cloned())
                .unwrap_or_else(|| (literal(ty, &aimed.args[at]), aimed.args[at].clone()));
            accepted = Substitution::new(sent[at].iter().copied().zip(value.iter().copied())).apply(accepted);
            args.push(value);
            expressions.push(expression);
        }
        (args, expressions)
    }

    /// A value that is the first of some `candidates` to be `valid`, of those that can be where `goal` holds.
    fn first_valid<'c>(
        &self,
        candidates: impl Iterator<Item = &'c [Term]>,
        mut goal: Term,
        valid: &dyn Fn(&[Term]) -> Term,
    ) -> Option<Vec<Term>> {
        let mut useful = vec![];
        for value in candidates {
            if useful.len() < MAX_ALTERNATIVES && self.tester.possible(goal & valid(value)) {
                goal = goal & !valid(value);
                useful.push(value);
            }
        }
        let last = useful.pop()?.to_vec();
        let choose = |others: Vec<Term>, value: &[Term]| {
            value.iter().zip(others).map(|(&leaf, other)| valid(value).ite(leaf, other)).collect()
        };
        Some(useful.into_iter().rfold(last, choose))
    }

    /// What the captured values must satisfy, beyond what is `known`, for one of `offers` to take `args`.
    pub fn validity(&self, args: &[Vec<Term>], offers: &[&Offer], known: &[Term]) -> Option<Expression> {
        let takes = |offer: &&Offer| {
            let condition = offer.condition & carries(&offer.signal, args);
            let condition = project(condition, &unknowns_of([condition]));
            Term::all(condition.conjuncts().into_iter().filter(|part| !known.contains(part)))
        };
        let condition = self.captures.weaken(Term::any(offers.iter().map(takes)));
        let is_needed = !condition.is_ground() && self.tester.possible(Term::all(known.iter().copied()) & !condition);
        self.captures.term(condition).filter(|_| is_needed)
    }

    /// An answer that fits each of `outputs`, and the states after it among `all` on the same route. New variables
    /// end in `suffix`. `known` is what the tester has checked already.
    pub fn answer(
        &mut self,
        outputs: &[&(Signal, PossibleState)],
        all: &[&(Signal, PossibleState)],
        suffix: &str,
        known: &[Term],
    ) -> (Answer, Vec<Vec<Term>>, StateSet) {
        let (first, _) = outputs[0];
        let (mut args, mut patterns) = (vec![], vec![]);
        for (at, ty) in first.route.types.iter().enumerate() {
            let agreed = outputs.iter().all(|(signal, _)| signal.args[at] == first.args[at]);
            let name = format!("{}_{suffix}", first.route.fields[at]);
            let (pattern, leaves) = match self.captures.value(ty, &first.args[at]).filter(|_| agreed) {
                Some(value) => (Pattern::Equal(value), first.args[at].clone()),
                None => (Pattern::Capture(name.clone()), self.captures.variable(&name, ty)),
            };
            patterns.push(pattern);
            args.push(leaves);
        }
        let explains = |(signal, state): &&(Signal, PossibleState)| {
            let condition = state.constraint & carries(signal, &args);
            let condition = project(condition, &unknowns_of([condition]));
            Term::all(condition.conjuncts().into_iter().filter(|part| !known.contains(part)))
        };
        let constraint = self.captures.weaken(simplify(Term::any(outputs.iter().map(explains))));
        let needless = !self.tester.possible(Term::all(known.iter().copied()) & !constraint);
        // The states do not keep the constraint, or each answer's would be twice as long as the last.
        let states = self.tester.observe(all.iter().copied(), None, |signal| carries(signal, &args), constraint);
        let answer = Answer {
            message: self.message(&first.route),
            from: first.route.from.clone(),
            to: first.route.to.clone(),
            args: patterns,
            constraint: self.captures.term(constraint).filter(|_| !needless),
            next: 0,
        };
        (answer, args, states)
    }
}

/// Values for `leaves` that `condition` suggests: the solutions of equations; then, for each bound on a number, the
/// value as far from it as the `typical` one is, and the value at it.
fn derived(leaves: &[Term], condition: Term, typical: &mut Substitution) -> Vec<Vec<Term>> {
    let parts = condition.conjuncts();
    let solution = |leaf: Term| parts.iter().find_map(|&part| solve(part, leaf));
    let mut values = vec![];
    if leaves.iter().any(|&leaf| solution(leaf).is_some()) {
        values.push(leaves.iter().map(|&leaf| solution(leaf).unwrap_or_else(|| typical.apply(leaf))).collect());
    }
    let &[leaf] = leaves else { return values };
    let atoms = Term::subterms([condition])
        .into_iter()
        .filter(|atom| matches!(atom.op(), Op::Is(_) | Op::AtMost(_) | Op::Below(_) | Op::Equal));
    for atom in atoms.filter(|atom| atom.mentions(leaf) && atom.args() != [leaf]) {
        let subject = atom.args()[0];
        let levels = match atom.op() {
            Op::Is(limit) | Op::AtMost(limit) | Op::Below(limit)
                if Linear::of(subject).terms.iter().any(|(term, _)| *term == leaf) =>
            {
                let at = |by: Number| Term::number(limit + by, subject.sort());
                [typical.apply(subject)].into_iter().chain([0, 1, -1, 2, -2].map(|by| at(by.into()))).collect()
            }
            Op::Equal if !matches!(subject.sort(), Sort::Table(_)) => vec![atom.args()[1]],
            _ => vec![],
        };
        values.extend(levels.into_iter().filter_map(|level| Some(vec![solve(subject.equals(level), leaf)?])));
    }
    values
}
