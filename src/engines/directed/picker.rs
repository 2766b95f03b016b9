//! Varied values that satisfy a condition: small types evenly, and wide ones at boundaries, near values in use, or anywhere.

use std::rc::Rc;

use fastrand::Rng;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::chooser::{Chooser, Data};
use super::tuning::{DRAWS, FEW_VALUES, PICKS, STEPS_PER_SOLUTION};
use crate::budget::Budget;
use crate::engines::transformer::without_quantifiers;
use crate::stable_hash::mix;
use crate::system::formula::{Name, Op, Sort, Term, Valuation};
use crate::system::lower::{System, Transition, Way};

pub struct Picker {
    pub random: Rng,
    /// Tells which small values are favoured for now. Steps that agree on their values reach more than those that do not.
    pub taste: u64,
    /// What it has done, in steps' worth.
    pub work: u64,
    chooser: Chooser,
    lotteries: FxHashMap<Way, Lottery>,
}

/// How to draw the parameters of a step under a condition.
struct Lottery {
    /// The conjuncts, each with the parameters that it reads; those with fewest first.
    parts: Rc<[(Term, Vec<usize>)]>,
    /// For each parameter, the numbers that the step compares it with.
    limits: Rc<[Vec<i128>]>,
    /// How often solving was tried after the draws had failed, and how often that helped.
    solved: u32,
    helped: u32,
}

impl Lottery {
    fn new(transition: &Transition, condition: Term) -> Lottery {
        let number = |variable: Term| match variable.name()? {
            Name::Param(number) => Some(number as usize),
            _ => None,
        };
        let with_params = |part: Term| (part, Term::variables([part]).into_iter().filter_map(number).collect_vec());
        let parts = (transition.guard & condition).conjuncts().into_iter().map(with_params);
        let parts = parts.sorted_by_key(|(_, params)| params.len()).collect();
        // A step that takes what others refuse has their limits under a quantifier.
        let tested = without_quantifiers(transition.guard & condition);
        let read = transition.writes.iter().map(|&(_, value)| value).chain([tested]);
        let atoms = Term::subterms(read).into_iter().filter_map(|it| Some((it, limit(it)?))).collect_vec();
        let limits = |param: Term| {
            let own = atoms.iter().filter(|(atom, _)| few_values(param).is_none() && atom.mentions(param));
            own.map(|&(_, limit)| limit).unique().collect()
        };
        Lottery { parts, limits: transition.params.iter().map(|it| limits(it.var)).collect(), solved: 0, helped: 0 }
    }
}

/// The number that a comparison is with.
fn limit(atom: Term) -> Option<i128> {
    match atom.op() {
        Op::Is(limit) | Op::AtMost(limit) => i128::try_from(limit.numerator()).ok(),
        _ => None,
    }
}

/// The least and greatest value of a small type.
fn few_values(variable: Term) -> Option<(i128, i128)> {
    match variable.sort() {
        Sort::Bool => Some((0, 1)),
        Sort::Int => variable.bounds().finite().filter(|(low, high)| high.saturating_sub(*low) < FEW_VALUES),
        _ => None,
    }
}

fn constant(variable: Term, value: i128) -> Term {
    if variable.sort() == Sort::Bool { Term::bool(value != 0) } else { Term::int(value) }
}

impl Picker {
    pub fn new(budget: &Budget, seed: u64) -> Picker {
        let (random, chooser) = (Rng::with_seed(seed), Chooser::new(budget, seed));
        Picker { random, taste: 0, work: 0, chooser, lotteries: FxHashMap::default() }
    }

    /// The numbers that `terms` compare with.
    pub fn limits(terms: impl IntoIterator<Item = Term>) -> Vec<i128> {
        Term::subterms(terms).into_iter().filter_map(limit).unique().collect()
    }

    /// The items in a random order, in which the weightier ones tend to come first.
    pub fn by_weight<T>(&mut self, items: Vec<(T, f64)>) -> Vec<T> {
        let keyed = items.into_iter().map(|(item, weight)| (self.random.f64() / weight, item));
        keyed.sorted_by(|(one, _), (other, _)| one.total_cmp(other)).map(|(_, item)| item).collect()
    }

    /// A state that `system` may start in.
    pub fn initial_state(&mut self, system: &System, notable: &[i128]) -> Option<Vec<Term>> {
        let mut cells = system.initial_values();
        let open = cells.iter().copied().filter(|cell| !cell.is_ground()).collect_vec();
        self.work += if open.is_empty() { 0 } else { STEPS_PER_SOLUTION };
        let values = self.pick(system.assumption, &open, notable)?;
        cells.iter_mut().filter(|cell| !cell.is_ground()).zip(values).for_each(|(cell, value)| *cell = value);
        Some(cells)
    }

    /// Parameters with which the step of `way` meets it in `state`, if some are found soon. Small ones that are
    /// `plain` have their least value where that will do. All calls must be about one system.
    pub fn draw(&mut self, system: &System, state: &[Term], way: Way, plain: &[usize]) -> Option<Vec<Term>> {
        let transition = &system.transitions[way.step?];
        let lottery = self.lotteries.entry(way).or_insert_with(|| Lottery::new(transition, way.condition));
        let (parts, limits) = (lottery.parts.clone(), lottery.limits.clone());
        let (fixed, open) = parts.split_at(parts.partition_point(|(_, params)| params.is_empty()));
        if fixed.iter().any(|&(part, _)| Valuation::at(state).decides(part) == Some(false)) {
            return None;
        }
        let vars = transition.params.iter().map(|param| param.var).collect_vec();
        let first = |(at, &var): (usize, &Term)| match few_values(var) {
            Some((low, _)) if plain.contains(&at) => constant(var, low),
            Some(_) => self.favourite(mix((transition.params[at].binding, at)), var),
            None => self.any_value(system, state, var, &limits[at]),
        };
        let mut params = vars.iter().enumerate().map(first).collect_vec();
        for _ in 0..DRAWS {
            let valuation = Valuation { cells: state, params: &params };
            let is_unmet = |(part, _): &&(Term, Vec<usize>)| valuation.decides(*part) != Some(true);
            let Some((_, read)) = open.iter().find(is_unmet) else {
                let is_sure = fixed.iter().all(|&(part, _)| Valuation::at(state).decides(part).is_some());
                if is_sure && params.iter().all(|param| param.is_ground()) {
                    return Some(params);
                }
                return self.solve(transition, state, way, &limits);
            };
            for &at in read {
                if read.len() == 1 || self.random.bool() {
                    params[at] = self.any_value(system, state, vars[at], &limits[at]);
                }
            }
        }
        self.work += 1;
        // Mostly the step is just not enabled, so solving is tried about as often as it has helped.
        let lottery = &self.lotteries[&way];
        let is_worth_it = self.random.u32(..=lottery.solved) <= 2 * lottery.helped;
        is_worth_it.then(|| self.solve(transition, state, way, &limits)).flatten()
    }

    fn solve(&mut self, transition: &Transition, state: &[Term], way: Way, limits: &[Vec<i128>]) -> Option<Vec<Term>> {
        let vars = transition.params.iter().map(|param| param.var).collect_vec();
        let params = self.pick(Valuation::at(state).value(transition.guard & way.condition), &vars, &limits.concat());
        self.work += STEPS_PER_SOLUTION;
        let lottery = self.lotteries.get_mut(&way).expect("the draws came first");
        lottery.solved = lottery.solved.saturating_add(1);
        lottery.helped += u32::from(params.is_some() && lottery.helped < u32::MAX / 2);
        params
    }

    /// For half of the parameters of a small type, mostly the value that the present taste favours.
    fn favourite(&mut self, parameter: u64, variable: Term) -> Term {
        let (low, high) = few_values(variable).expect("its type is small");
        let mut favoured = Rng::with_seed(mix((self.taste, parameter)));
        let random = if favoured.bool() && self.random.u8(..5) > 0 { &mut favoured } else { &mut self.random };
        constant(variable, random.i128(low..=high))
    }

    /// A value within the bounds of `variable`; or the variable itself, if it is no integer or boolean.
    fn any_value(&mut self, system: &System, state: &[Term], variable: Term, limits: &[i128]) -> Term {
        if let Some((low, high)) = few_values(variable) {
            return constant(variable, self.random.i128(low..=high));
        } else if variable.sort() != Sort::Int {
            return variable;
        }
        let (random, bounds) = (&mut self.random, variable.bounds());
        let (low, high) = (bounds.low.unwrap_or(i128::MIN), bounds.high.unwrap_or(i128::MAX));
        let notable = match random.u8(..10) {
            0..=2 => random.choice(limits).copied(),
            3..=5 => {
                let wide = system.cells.iter().zip(state).filter(|(cell, _)| few_values(cell.var).is_none());
                let in_use = wide.filter_map(|(_, value)| value.as_int()).filter(|it| (low..=high).contains(it));
                random.choice(in_use.filter(|&it| it != 0).collect_vec())
            }
            6 => [bounds.low, bounds.high][random.usize(..2)],
            7 => bounds.finite().map(|(low, high)| random.i128(low..=high)),
            _ => None,
        };
        let value = match notable {
            Some(notable) => notable.saturating_add([0, 0, 1, -1][random.usize(..4)]),
            None => {
                // Near zero, and beyond the greatest limit.
                let reach = limits.iter().map(|limit| limit.saturating_abs().saturating_mul(2)).fold(20, i128::max);
                let from =
                    low.max(if random.u8(..4) == 0 { -reach } else { 0 }).min(high.saturating_sub(reach)).max(low);
                random.i128(from..=high.min(from.saturating_add(reach)))
            }
        };
        Term::int(value.clamp(low, high))
    }

    /// A value for each of `unknowns`, which are all that `condition` has. `notable` are numbers worth trying.
    pub fn pick(&mut self, condition: Term, unknowns: &[Term], notable: &[i128]) -> Option<Vec<Term>> {
        for _ in 0..PICKS {
            let mut rest = condition;
            let choose = |&unknown: &Term| {
                let mut tried = self.candidates(unknown, rest, notable).into_iter();
                let (value, left) =
                    tried.find_map(|it| Some((it, rest.replace(unknown, it))).filter(|it| !it.1.is_false()))?;
                rest = left;
                Some(value)
            };
            let values: Option<Vec<Term>> = unknowns.iter().map(choose).collect();
            if rest.is_true() && values.is_some() {
                return values;
            }
        }
        self.chooser.solve(condition, unknowns).ok()
    }

    /// Best first, and all within the unknown's bounds.
    fn candidates(&mut self, unknown: Term, condition: Term, notable: &[i128]) -> Vec<Term> {
        let salt = self.random.u64(..);
        let mut values = match (unknown.sort(), unknown.bounds().finite()) {
            (Sort::Bool, _) => vec![Term::bool(false), Term::bool(true)],
            (Sort::Int, Some((low, high))) if high.saturating_sub(low) < FEW_VALUES => {
                (low..=high).map(Term::int).collect()
            }
            _ if self.random.u8(..4) == 0 => return self.chooser.candidates(unknown, condition, Data::Random, salt),
            _ => self.chooser.candidates(unknown, condition, Data::Boundary, salt),
        };
        self.random.shuffle(&mut values);
        if unknown.sort() == Sort::Int
            && unknown.bounds().finite().is_none_or(|(low, high)| high.saturating_sub(low) >= FEW_VALUES)
            && let Some(near) = self.random.choice(notable).filter(|_| self.random.bool())
        {
            let value = Term::int(near.saturating_add([0, 0, 1, -1][self.random.usize(..4)]));
            if unknown.bounds().contain(value).is_true() {
                values.insert(0, value);
            }
        }
        values
    }
}
