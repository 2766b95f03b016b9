//! The simplex, the evaluator and Z3 against each other, and against trying every value.

use std::time::Duration;

use fastrand::Rng;
use itertools::{Itertools, iproduct};

use super::*;
use crate::budget::{Obstacle, Theory};
use crate::front::model::{Id, Number};
use crate::system::formula::{Bounds, CellId, Name, Sort, Substitution, Valuation};

const RANGE: std::ops::RangeInclusive<i128> = -3..=4;

fn cells(sort: Sort, bounds: Bounds) -> [Term; 3] {
    [0, 1, 2].map(|cell| Term::var(Name::Cell(CellId::new(cell)), sort, bounds))
}

fn small_integers() -> [Term; 3] {
    cells(Sort::Int, Bounds::between(*RANGE.start(), *RANGE.end()))
}

fn solver() -> Solver {
    Solver::new(&Budget::default())
}

fn number(rng: &mut Rng, variables: &[Term; 3], depth: u32) -> Term {
    let sort = variables[0].sort();
    let constant = Term::number(rng.i32(-4..=5).into(), sort);
    if depth == 0 {
        return if rng.u8(..4) == 0 { constant } else { variables[rng.usize(..3)] };
    }
    let (a, b) = (number(rng, variables, depth - 1), number(rng, variables, depth - 1));
    match (rng.u8(..8), sort) {
        (0, Sort::Int) => a * b,
        (1, Sort::Int) => a.divide(b),
        (2, Sort::Int) => a.remainder(constant),
        (3, Sort::Int) => variables[0].pick(&[a, constant, b]),
        (4, _) => a.below(constant).ite(b, a),
        (5, _) => a.divide(constant),
        _ => a * constant + b,
    }
}

fn comparison(rng: &mut Rng, variables: &[Term; 3]) -> Term {
    let depth = rng.u32(1..=2);
    let (a, b) = (number(rng, variables, depth), number(rng, variables, 0));
    match rng.u8(..4) {
        0 => a.equals(b),
        1 => !a.equals(b),
        2 => a.below(b),
        _ => a.at_most(b),
    }
}

fn clauses(rng: &mut Rng, variables: &[Term; 3]) -> Vec<Term> {
    let clause = |_| Term::any((0..1 + rng.u8(..4) / 3).map(|_| comparison(rng, variables)).collect_vec());
    (0..5).map(clause).collect()
}

/// What the simplex alone says.
fn by_simplex(parts: &[Term]) -> Option<bool> {
    let mut splits = MOST_SPLITS;
    match Region::of(parts).map_or(Feasibility::Empty, |region| region.solve(&mut splits)) {
        Feasibility::Found(mut point) => {
            assert!(parts.iter().all(|&part| point.holds(part) == Some(true)), "{parts:?} at {point:?}");
            Some(true)
        }
        Feasibility::Empty => Some(false),
        Feasibility::Unknown => None,
    }
}

fn by_z3(parts: &[Term]) -> bool {
    smt::check(&solver(), parts, &[]).unwrap().is_some()
}

fn assert_both_answers_were_compared(answers: &[bool], least: usize) {
    let counts = answers.iter().counts();
    assert!(counts.len() == 2 && counts.values().all(|&count| count >= least), "{counts:?}");
}

#[test]
fn on_small_integers_both_solvers_agree_with_trying_every_value() {
    let (mut rng, variables, mut answers) = (Rng::with_seed(1), small_integers(), vec![]);
    for _ in 0..150 {
        let parts = clauses(&mut rng, &variables);
        let mut states = iproduct!(RANGE, RANGE, RANGE).map(|(x, y, z)| [x, y, z].map(Term::int));
        let truth = states.any(|state| parts.iter().all(|&part| Valuation::at(&state).value(part).is_true()));
        assert_eq!(by_z3(&parts), truth, "{parts:?}");
        if let Some(answer) = by_simplex(&parts) {
            assert_eq!(answer, truth, "{parts:?}");
            answers.push(answer);
        }
    }
    assert_both_answers_were_compared(&answers, 30);
}

#[test]
fn a_circuit_gives_each_formula_the_value_that_the_evaluator_does() {
    let (mut rng, mut answers) = (Rng::with_seed(3), vec![]);
    for round in 0..300 {
        let (low, high) = [(-3, 4), (0, 2), (5, 70_000), (-2_000_000_000, 2_000_000_000)][round % 4];
        let variables = cells(Sort::Int, Bounds::between(low, high));
        let formula = comparison(&mut rng, &variables);
        if Finite::default().formula(formula) != formula {
            continue;
        }
        let mut circuit = Circuit::new();
        let holds = circuit.literal(formula);
        for _ in 0..4 {
            let state = [0; 3].map(|_| Term::int([low, high, low + 1, rng.i128(low..=high)][rng.usize(..4)]));
            let pins = circuit.literal(Term::all(variables.iter().zip(state).map(|(cell, value)| cell.equals(value))));
            let truth = Valuation::at(&state).value(formula).is_true();
            let possible = [holds, !holds].map(|outcome| circuit.solve(&[pins, outcome], &solver()).unwrap());
            assert_eq!(possible, [truth, !truth], "{formula:?} at {state:?}");
            answers.push(truth);
        }
    }
    assert_both_answers_were_compared(&answers, 200);
}

#[test]
fn on_tables_and_witnesses_the_simplex_agrees_with_z3() {
    let table = Term::var(Name::Cell(CellId::new(3)), Sort::table(Sort::Int, Sort::Int), Bounds::ANY);
    let (mut rng, [x, y, z], mut answers) = (Rng::with_seed(4), small_integers(), vec![]);
    for _ in 0..80 {
        let items = [table.select(x), table.store(z, x).select(y), table.select(table.select(z))];
        let mut pick = || [x, y, z, items[0], items[1], items[2]][rng.usize(..6)];
        let mut parts = (0..3).flat_map(|_| [pick().equals(pick()), pick().below(pick())]).take(5).collect_vec();
        match solver().assignment(&parts, &[x, y, z, table]).unwrap() {
            Some(state) => assert!(parts.iter().all(|&part| Valuation::at(&state).value(part).is_true()), "{parts:?}"),
            None => assert!(!by_z3(&parts), "{parts:?}"),
        }
        parts[0] = (parts[0] & parts[1]).exists(x);
        let answer = solver().satisfiable(Term::all(parts.clone())).unwrap();
        assert_eq!(answer, by_z3(&parts), "{parts:?}");
        answers.push(answer);
    }
    assert_both_answers_were_compared(&answers, 10);
}

#[test]
fn on_reals_the_simplex_agrees_with_z3() {
    let (mut rng, variables, mut answers) = (Rng::with_seed(2), cells(Sort::Real, Bounds::ANY), vec![]);
    for _ in 0..200 {
        let parts = clauses(&mut rng, &variables);
        let answer = by_simplex(&parts).expect("linear reals are decided");
        assert_eq!(answer, by_z3(&parts), "{parts:?}");
        answers.push(answer);
    }
    assert_both_answers_were_compared(&answers, 30);
}

#[test]
fn evaluation_agrees_with_substitution() {
    let mut rng = Rng::with_seed(3);
    let mut compared = 0;
    for variables in [cells(Sort::Int, Bounds::ANY), cells(Sort::Real, Bounds::ANY)] {
        let sort = variables[0].sort();
        for _ in 0..400 {
            // Products of these leave the range of machine integers.
            let scale = if rng.u8(..4) == 0 { Number::from(1i128 << 100) } else { Number::ONE };
            let unit = Number::from(if sort == Sort::Real { rng.u8(1..3) } else { 1 });
            let numbers = [(); 3].map(|()| Number::from(rng.i32(-4..=4)) * &scale / &unit);
            let state = numbers.clone().map(|value| Term::number(value, sort));
            let term = if rng.bool() { number(&mut rng, &variables, 3) } else { comparison(&mut rng, &variables) };
            let expected = Substitution::new(variables.into_iter().zip(state)).apply(term);
            assert_eq!(Valuation::at(&state).value(term), expected, "{term:?} at {state:?}");
            assert_eq!(Point::partial(variables.into_iter().zip(numbers)).term(term), Some(expected), "{term:?}");
            compared += usize::from(!term.is_ground());
        }
    }
    assert!(compared >= 600, "{compared}");
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = "but Z3 has a solution")]
fn a_wrong_refutation_is_caught() {
    let [x, y, _] = small_integers();
    audit::confirm_refuted(|| vec![x.below(y)]);
}

#[test]
fn values_of_every_sort_come_back_from_z3() {
    let variable = |number, sort| Term::var(Name::Symbol(number), sort, Bounds::ANY);
    let values = [
        Term::bool(true),
        Term::int(-(1i128 << 100)),
        Term::number(Number::from(-7) / Number::from(2), Sort::Real),
        Term::atom("f".into()).apply(Term::int(-3)).apply(Term::atom("a".into())),
    ];
    let wanted = values.iter().zip(0..).map(|(value, number)| variable(number, value.sort())).collect_vec();
    let parts = wanted.iter().zip(values).map(|(variable, value)| variable.equals(value)).collect_vec();
    assert_eq!(smt::check(&solver(), &parts, &wanted), Ok(Some(values.map(Some).into())));
}

#[test]
fn a_shifted_table_is_not_the_table_itself() {
    let [table, other, _] = cells(Sort::table(Sort::Int, Sort::Int), Bounds::ANY);
    let entry = |table: Term, key: i32, value: i32| table.select(Term::int(key)).equals(Term::int(value));
    let shifted = other.equals(table.shift(1).store(Term::int(9), Term::int(0)));
    assert!(!by_z3(&[shifted, entry(table, 1, 5), entry(other, 0, 6)]));
    let possible = known(smt::check(&solver(), &[shifted, entry(table, 0, 5), entry(other, 0, 6)], &[]));
    assert_ne!(possible, Ok(Some(None)));
}

fn sum_of_cubes() -> Term {
    let [x, y, z] = cells(Sort::Int, Bounds { low: Some(1), high: None });
    (x * x * x + y * y * y).equals(z * z * z)
}

#[test]
fn z3_gives_up_by_effort_and_is_charged_for_it() {
    let solver = solver().with_query_effort(30_000);
    assert_eq!(solver.satisfiable(sum_of_cubes()), Err(Stop::Obstacle(Obstacle::SolverGaveUp(Theory::NonLinear))));
    assert!(solver.effort() >= 30_000);
}

#[test]
fn the_end_of_a_budget_interrupts_z3_and_leaves_it_usable() {
    let limit = Duration::from_millis(100);
    let solver = Solver::new(&Budget::default().slice(Some(limit), None)).with_query_effort(u64::MAX);
    assert_eq!(smt::check(&solver, &[sum_of_cubes()], &[]), Err(Stop::Timeout(limit)));
    let [x, y, _] = small_integers();
    assert!(by_z3(&[x.below(y)]) && !by_z3(&[x.below(y), y.below(x)]));
}
