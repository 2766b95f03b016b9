//! Formulas over booleans and bounded integers, bit by bit, for many small queries to one SAT solver.
//!
//! An integer is its distance from the least value of its bounds, with as many bits as the greatest needs. Sums are
//! computed modulo that width, which is exact since the true value lies within the bounds.

mod gates;

use std::rc::Rc;

pub use batsat::Lit;
use batsat::{SolverInterface, lbool};
use rustc_hash::FxHashMap;

use super::Solver;
use super::tuning::{LARGEST_IN_BITS, PROPAGATIONS_PER_EFFORT};
use crate::budget::{Obstacle, Stop, Theory};
use crate::front::model::Number;
use crate::system::formula::{Bounds, Op, Point, Sort, Term, cases, fresh, selector};
use gates::Gates;

/// It takes only the terms that [`Finite`] gives.
pub struct Circuit {
    gates: Gates,
    formulas: FxHashMap<Term, Lit>,
    words: FxHashMap<Term, Rc<[Lit]>>,
    variables: Vec<Term>,
    /// The solver's count of work when it was last paid for.
    paid: u64,
}

impl Circuit {
    pub fn new() -> Circuit {
        let (formulas, words) = Default::default();
        Circuit { gates: Gates::new(), formulas, words, variables: vec![], paid: 0 }
    }

    /// A literal that means nothing yet, for clauses that hold only while it is assumed.
    pub fn switch(&mut self) -> Lit {
        self.gates.switch()
    }

    pub fn clause(&mut self, literals: impl IntoIterator<Item = Lit>) {
        self.gates.clause(literals);
    }

    /// Whether the clauses and `assumptions` have a solution. The work counts as that of `solver`.
    pub fn solve(&mut self, assumptions: &[Lit], solver: &Solver) -> Result<bool, Stop> {
        let sat = &mut self.gates.sat;
        let answer = sat.solve_limited(assumptions);
        let work = sat.num_propagations() / PROPAGATIONS_PER_EFFORT + u64::from(sat.num_vars()) + sat.num_conflicts();
        solver.spend(1 + (work - std::mem::replace(&mut self.paid, work)) as usize);
        if answer == lbool::UNDEF {
            return Err(Stop::Obstacle(Obstacle::SolverGaveUp(Theory::Linear)));
        }
        Ok(answer == lbool::TRUE)
    }

    /// Whether the last query needed this assumption to have no solution.
    pub fn is_needed(&self, assumption: Lit) -> bool {
        self.gates.sat.unsat_core().contains(&!assumption)
    }

    /// The solution of the last query.
    pub fn point(&self) -> Point {
        let is_set = |bit: Lit| i128::from(self.gates.sat.value_lit(bit) == lbool::TRUE);
        let value = |variable: &Term| match self.words.get(variable) {
            Some(bits) => least(*variable) + bits.iter().rfold(0, |higher, &bit| 2 * higher + is_set(bit)),
            None => is_set(self.formulas[variable]),
        };
        Point::total(self.variables.iter().map(|variable| (*variable, value(variable).into())))
    }

    pub fn literal(&mut self, formula: Term) -> Lit {
        if let Some(&known) = self.formulas.get(&formula) {
            return known;
        }
        let literal = match (formula.op(), formula.args()) {
            (Op::Bool(value), _) => self.gates.constant(*value),
            (Op::Var(..), _) => {
                self.variables.push(formula);
                self.gates.input()
            }
            (Op::Not, &[operand]) => !self.literal(operand),
            (Op::And, parts) => {
                let parts: Vec<Lit> = parts.iter().map(|&part| self.literal(part)).collect();
                self.gates.all(parts)
            }
            (Op::Equal, &[a, b]) => {
                let (a, b) = (self.literal(a), self.literal(b));
                self.gates.same(a, b)
            }
            (Op::Is(limit), &[subject]) => self.is(subject, whole(limit)),
            (Op::AtMost(limit), &[subject]) => {
                let bits = self.word(subject);
                self.gates.at_most(&bits, whole(limit) - least(subject))
            }
            _ => self.by_cases(formula, |circuit, value| vec![circuit.literal(value)])[0],
        };
        self.formulas.insert(formula, literal);
        literal
    }

    fn is(&mut self, subject: Term, value: i128) -> Lit {
        // An equation of two numbers needs no subtraction, which would hide their bits from the solver.
        if let (Op::Sum(_, factors), &[a, b]) = (subject.op(), subject.args())
            && factors[..] == [Number::ONE, Number::NEG_ONE]
            && least(a) - least(b) == value
        {
            let (a, b) = (self.word(a), self.word(b));
            return self.gates.equal(&a, &b);
        }
        let bits = self.word(subject);
        self.gates.equal(&bits, &self.gates.number(value - least(subject), bits.len()))
    }

    fn word(&mut self, term: Term) -> Rc<[Lit]> {
        if let Some(known) = self.words.get(&term) {
            return known.clone();
        }
        let bits: Rc<[Lit]> = match (term.op(), term.args()) {
            (Op::Number(_), _) => vec![],
            (Op::Var(..), _) => self.variable(term),
            (Op::Sum(constant, factors), args) => {
                self.sum(whole(constant), factors.iter().map(whole).zip(args.iter().copied()), term)
            }
            _ if selector(term).is_some() => self.by_cases(term, |circuit, value| circuit.sum(0, [(1, value)], term)),
            (Op::Divide, &[number, divisor]) => {
                let quotient = fresh(("quotient", term), Sort::Int, term.bounds());
                let fits = Bounds::between(0, least(divisor).abs() - 1).contain(number - quotient * divisor);
                let fits = self.literal(fits);
                self.clause([fits]);
                self.word(quotient).to_vec()
            }
            (_, args) => self.sum(0, [(1, args[0]), (-least(args[1]), args[0].divide(args[1]))], term),
        }
        .into();
        self.words.insert(term, bits.clone());
        bits
    }

    fn variable(&mut self, variable: Term) -> Vec<Lit> {
        let bits: Vec<Lit> = (0..width(variable)).map(|_| self.gates.input()).collect();
        let within = self.gates.at_most(&bits, span(variable));
        self.clause([within]);
        self.variables.push(variable);
        bits
    }

    /// The bits of a sum, as those of a number with the bounds of `like`.
    fn sum(&mut self, constant: i128, parts: impl IntoIterator<Item = (i128, Term)>, like: Term) -> Vec<Lit> {
        let mut offset = constant.wrapping_sub(least(like));
        let mut total = self.gates.number(0, width(like));
        for (factor, part) in parts {
            let mut bits = self.word(part).to_vec();
            let mut origin = least(part);
            // To subtract a number is to add its complement, which counts down from the greatest that the bits hold.
            if factor < 0 {
                origin += (1 << bits.len()) - 1;
                bits.iter_mut().for_each(|bit| *bit = !*bit);
            }
            offset = offset.wrapping_add(factor.wrapping_mul(origin));
            for shift in (0..total.len()).filter(|shift| factor.abs() >> shift & 1 == 1) {
                self.gates.add(&mut total, &bits, shift);
            }
        }
        let offset = self.gates.number(offset, total.len());
        self.gates.add(&mut total, &offset, 0);
        total
    }

    fn by_cases(&mut self, choice: Term, bits: impl Fn(&mut Circuit, Term) -> Vec<Lit>) -> Vec<Lit> {
        let mut cases = cases(choice).into_iter().rev();
        let mut chosen = bits(self, cases.next().expect("there are two or more").1);
        for (condition, value) in cases {
            let condition = self.literal(condition);
            for (bit, own) in chosen.iter_mut().zip(bits(self, value)) {
                *bit = self.gates.choose(condition, own, *bit);
            }
        }
        chosen
    }
}

/// Makes terms fit for a circuit. A part that is not becomes a variable of its own, which can take that part's value.
#[derive(Default)]
pub struct Finite(FxHashMap<Term, Option<Term>>);

impl Finite {
    pub fn formula(&mut self, formula: Term) -> Term {
        self.term(formula).expect("a formula can always be named")
    }

    /// `None` for a number without bounds, and for what is no scalar.
    pub fn term(&mut self, term: Term) -> Option<Term> {
        if let Some(&known) = self.0.get(&term) {
            return known;
        }
        let is_small = |end: i128| end.unsigned_abs() < LARGEST_IN_BITS;
        let is_bounded = term.bounds().finite().is_some_and(|(low, high)| is_small(low) && is_small(high));
        let has_gates = match term.op() {
            Op::Forall | Op::Select => false,
            Op::Sum(constant, factors) => {
                factors.iter().chain([constant]).all(|it| it.numerator().try_into().is_ok_and(is_small))
            }
            Op::Multiply => selector(term).is_some(),
            Op::Divide | Op::Remainder => selector(term).is_some() || term.args()[1].as_int().is_some(),
            _ => true,
        };
        let args = (has_gates && (is_bounded || term.sort() == Sort::Bool))
            .then(|| term.args().iter().map(|&arg| self.term(arg)).collect::<Option<Vec<_>>>());
        let result = match args.flatten() {
            Some(args) => Some(term.with_args(&args)),
            None if is_bounded || term.sort() == Sort::Bool => {
                Some(fresh(("unknown", term), term.sort(), term.bounds()))
            }
            None => None,
        };
        self.0.insert(term, result);
        result
    }
}

fn whole(number: &Number) -> i128 {
    number.numerator().try_into().expect("a number of a finite term")
}

fn least(term: Term) -> i128 {
    term.bounds().low.expect("a finite term")
}

fn span(term: Term) -> i128 {
    term.bounds().high.expect("a finite term") - least(term)
}

fn width(term: Term) -> usize {
    (i128::BITS - span(term).leading_zeros()) as usize
}
