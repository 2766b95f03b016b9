//! Random expressions mean the same when simplified, interpreted and compiled as when evaluated directly.

use fastrand::Rng;
use itertools::Itertools;
use ucmtrace::budget::Budget;
use ucmtrace::engines::explore::concrete::{Evaluation, Settings, search_with};
use ucmtrace::engines::explore::{Answer, Purpose, Question};
use ucmtrace::system::control::MoveId;
use ucmtrace::system::formula::{Bounds, CellId, Name, Sort, Substitution, Term};
use ucmtrace::system::lower::{Cell, Role, System, Target, Transition};

const RANGES: [(i128, i128); 4] = [(-3, 2), (0, 3), (0, 3), (1, 2)];

/// A term, and its value at each point.
struct Known<T>(Term, Vec<T>);

struct Generator {
    rng: Rng,
    points: Vec<Vec<i128>>,
}

fn var(cell: usize, (low, high): (i128, i128)) -> Term {
    Term::var(Name::Cell(CellId(cell as u32)), Sort::Int, Bounds::between(low, high))
}

fn both<A: Copy, B>(a: &Known<A>, b: &Known<A>, term: fn(Term, Term) -> Term, value: fn(A, A) -> B) -> Known<B> {
    Known(term(a.0, b.0), a.1.iter().zip(&b.1).map(|(&a, &b)| value(a, b)).collect())
}

fn choice<T: Copy>(test: Known<bool>, then: Known<T>, otherwise: Known<T>) -> Known<T> {
    let values = (0..test.1.len()).map(|at| if test.1[at] { then.1[at] } else { otherwise.1[at] });
    Known(test.0.ite(then.0, otherwise.0), values.collect())
}

impl Generator {
    fn new(seed: u64) -> Generator {
        Generator {
            rng: Rng::with_seed(seed),
            points: RANGES.iter().map(|&(low, high)| low..=high).multi_cartesian_product().collect(),
        }
    }

    fn cell(&self, cell: usize) -> Known<i128> {
        Known(var(cell, RANGES[cell]), self.points.iter().map(|point| point[cell]).collect())
    }

    fn number(&mut self, depth: usize) -> Known<i128> {
        let kind = self.rng.usize(..if depth == 0 { 3 } else { 11 });
        if kind == 0 {
            let value = self.rng.i128(-4..=7);
            return Known(Term::int(value), vec![value; self.points.len()]);
        } else if kind < 3 {
            let cell = self.rng.usize(..RANGES.len());
            return self.cell(cell);
        }
        let (a, b) = (self.number(depth - 1), self.number(depth - 1));
        match kind {
            3 | 4 => both(&a, &b, |a, b| a + b, |a, b| a + b),
            5 => both(&a, &b, |a, b| a - b, |a, b| a - b),
            6 => both(&a, &b, |a, b| a * b, |a, b| a * b),
            7 => both(&a, &b, Term::divide, |a, b| a.checked_div_euclid(b).unwrap_or(0)),
            8 => both(&a, &b, Term::remainder, |a, b| a.checked_rem_euclid(b).unwrap_or(0)),
            9 => choice(self.formula(depth - 1), a, b),
            _ => {
                let mut items = vec![self.cell(1), self.cell(2)];
                items.insert(self.rng.usize(..3), b);
                let values =
                    a.1.iter().enumerate().map(|(at, &index)| items.get(index as usize).unwrap_or(&items[2]).1[at]);
                Known(a.0.pick(&items.iter().map(|item| item.0).collect_vec()), values.collect())
            }
        }
    }

    fn formula(&mut self, depth: usize) -> Known<bool> {
        let kind = self.rng.usize(..if depth == 0 { 3 } else { 10 });
        if kind < 3 {
            let (a, b) = (self.number(depth), self.number(depth / 2));
            return match kind {
                0 => both(&a, &b, Term::equals, |a, b| a == b),
                1 => both(&a, &b, Term::at_most, |a, b| a <= b),
                _ => both(&a, &b, |a, b| a.to_real().below(b.to_real()), |a, b| a < b),
            };
        }
        let (a, b) = (self.formula(depth - 1), self.formula(depth - 1));
        match kind {
            3..=5 => both(&a, &b, |a, b| a & b, |a, b| a && b),
            6 => both(&a, &b, |a, b| a | b, |a, b| a || b),
            7 => both(&a, &b, Term::implies, |a, b| !a || b),
            8 => both(&a, &b, Term::equals, |a, b| a == b),
            _ => choice(self.formula(depth - 1), a, b),
        }
    }
}

fn assignment(point: &[i128]) -> impl Iterator<Item = (Term, Term)> {
    point.iter().enumerate().map(|(cell, &value)| (var(cell, RANGES[cell]), Term::int(value)))
}

#[test]
fn simplification_keeps_values_within_bounds() {
    for seed in 0..400 {
        let mut generator = Generator::new(seed);
        let (number, formula) = (generator.number(3), generator.formula(3));
        for (at, point) in generator.points.iter().enumerate() {
            let mut values = Substitution::new(assignment(point));
            assert_eq!(values.apply(number.0), Term::int(number.1[at]), "seed {seed}: {:?} at {point:?}", number.0);
            assert_eq!(values.apply(formula.0), Term::bool(formula.1[at]), "seed {seed}: {:?} at {point:?}", formula.0);
            assert!(
                number.0.bounds().contain(Term::int(number.1[at])).is_true(),
                "seed {seed}: bounds of {:?}",
                number.0
            );
        }
    }
}

#[test]
fn interpreted_and_compiled_steps_write_the_right_value() {
    for seed in 0..150 {
        let mut generator = Generator::new(seed);
        let number = generator.number(3);
        let (result, done) = (Term::var(Name::Cell(CellId(4)), Sort::Int, Bounds::ANY), var(5, (0, 1)));
        let free = RANGES.iter().enumerate().map(|(cell, &range)| (var(cell, range), None));
        let cells = free.chain([result, done].map(|var| (var, Some(Term::int(0)))));
        let writes = vec![(CellId(4), number.0), (CellId(5), Term::int(1))];
        let step = Transition {
            from: ucmtrace::system::control::PlaceId(0),
            timing: ucmtrace::system::lower::Timing::Due,
            source: MoveId(0),
            params: vec![],
            guard: Term::bool(true),
            writes,
            faults: vec![],
            optional: false,
        };
        let system = System {
            outline: Default::default(),
            cells: cells.map(|(var, initial)| Cell { var, initial, role: Role::Monitor }).collect(),
            assumption: Term::bool(true),
            transitions: [step].into_iter().collect(),
            waiting: Term::bool(false),
        };
        let wrong = generator.points.iter().zip(&number.1).map(|(point, &value)| {
            Term::all(assignment(point).map(|(var, value)| var.equals(value))) & !result.equals(Term::int(value))
        });
        let stepped = done.equals(Term::int(1));
        let targets =
            [stepped, stepped & Term::any(wrong)].map(|condition| (Target::state(condition), Purpose::Census));
        let question = Question { targets: targets.into(), ..Question::default() };
        for evaluation in [Evaluation::Interpreted, Evaluation::Compiled] {
            let answers =
                search_with(&system, &question, &Settings { evaluation, ..Settings::default() }, &Budget::default());
            let each = answers.map(|answers| answers.each);
            assert_eq!(
                each,
                Some(vec![Answer::Reached(None), Answer::Unreachable]),
                "seed {seed}, {evaluation:?}: {:?}",
                number.0
            );
        }
    }
}
