//! The atoms that lemmas are made of.
//!
//! They are the places; the model's own tests and writes, carried over to any position; the linear equations that the
//! samples satisfy; and comparisons among the cells, the positions and the items there. An atom about a list is neither
//! true nor false at a position outside it.

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use itertools::Itertools;

use super::kinds::{Kinds, Quantity, key_parts};
use crate::engines::prove::Shared;
use crate::engines::prove::hints::is_data;
use crate::engines::prove::hull::Hull;
use crate::engines::prove::samples::Samples;
use crate::engines::prove::status::stated_ways;
use crate::engines::prove::tuning::{MOST_ATOMS, MOST_FEATURES, MOST_LIMITS, MOST_SAMPLED_POSITIONS, MOST_VARIANTS};
use crate::engines::solver::Solver;
use crate::front::model::{Id, Number};
use crate::system::formula::{
    Bounds, Name, Op, Point, Sort, Substitution, Term, Valuation, fresh, plainest, skolemize, solve, variables,
};
use crate::system::lower::{Cell, Role, System};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Detail {
    /// How many positions of each sort a lemma may speak of.
    pub positions: usize,
    /// Whether quantities are also compared with each other's neighbours, and functions are looked at outside the
    /// range that the properties speak of.
    pub is_fine: bool,
}

pub struct Vocabulary {
    pub positions: Vec<Term>,
    /// The likeliest first, each with the number of its domain.
    atoms: Vec<(Term, usize)>,
    /// That the positions which an atom reads lie inside their lists.
    domains: Vec<Term>,
    /// The keys at which atoms read a table, other than positions.
    pub keys: Vec<Term>,
    /// The cells that are of one kind with some keys.
    indexes: Vec<Term>,
}

/// What a transition or a target says, by its number among them: each subterm, and for each write an equation.
type Source = (usize, Vec<Term>);

struct Builder<'a> {
    system: &'a System,
    kinds: Kinds,
    /// Symbols, until all is built: the parameters that they become have the names of the transitions' own.
    positions: Vec<Term>,
    /// The positions and the items there, then the cells and the items at keys that the model computes from them.
    quantities: Vec<(Term, Quantity)>,
    atoms: IndexSet<Term>,
}

impl Vocabulary {
    pub fn new(Shared { status, solver, .. }: &Shared, detail: Detail, samples: &Samples) -> Vocabulary {
        let system = status.system;
        let ways = status.question.targets.iter().flat_map(|(target, _)| stated_ways(target));
        let conditions = ways.filter(|way| way.step.is_none()).map(|way| way.condition).chain([system.assumption]);
        let (conditions, mut kinds) = (conditions.collect_vec(), Kinds::default());
        let sources = sources(system, &conditions, &mut kinds);
        let reads = sources.iter().flat_map(|(_, terms)| terms).copied().filter(|term| term.is_read());
        let reads = reads.filter(|read| read.base_table().cell().is_some()).unique().collect_vec();

        let mut builder = Builder::new(system, kinds, &reads, detail);
        builder.add_places();
        for (source, terms) in &sources {
            terms.iter().filter(|&&term| is_atom(term)).for_each(|&atom| builder.add_variants(*source, atom));
        }
        builder.add_equations(samples);
        builder.add_comparisons(detail);
        solver.spend(sources.iter().map(|(_, terms)| terms.len()).sum::<usize>() + 3 * builder.atoms.len());
        builder.finish(&reads, if detail.is_fine { Term::bool(true) } else { stated_range(&conditions) })
    }

    /// Atom `n` gives the literal `2n`, and its negation the next.
    pub fn literal(&self, number: usize) -> Term {
        let (atom, domain) = self.atoms[number / 2];
        self.domains[domain] & if number.is_multiple_of(2) { atom } else { !atom }
    }

    /// The literals that hold in `state` at `positions`.
    pub fn row(&self, state: &[Term], positions: &[Term], solver: &Solver) -> FixedBitSet {
        solver.spend(1 + self.atoms.len() / 8);
        let holds = |formula: Term| Valuation { cells: state, params: positions }.value(formula).is_true();
        let is_inside = self.domains.iter().map(|&domain| holds(domain)).collect_vec();
        let mut row = FixedBitSet::with_capacity(2 * self.atoms.len());
        for (at, &(atom, _)) in self.atoms.iter().enumerate().filter(|(_, (_, domain))| is_inside[*domain]) {
            row.insert(2 * at + usize::from(!holds(atom)));
        }
        row
    }

    /// The literals of `row` that compare the same sum as literal `number`, and follow from it.
    pub fn weaker(&self, number: usize, row: &FixedBitSet) -> Vec<usize> {
        let (own, literal) = (self.atoms[number / 2].0, self.literal(number));
        let is_alike =
            |other: &usize| *other != number && own.args().len() == 1 && self.atoms[other / 2].0.args() == own.args();
        row.ones().filter(is_alike).filter(|&other| literal & self.literal(other) == literal).collect()
    }

    /// The literals that read no cell but these.
    pub fn about(&self, cells: &[Term]) -> FixedBitSet {
        let is_about = |atom: Term| variables(atom).iter().all(|it| it.cell().is_none() || cells.contains(it));
        let mut literals = FixedBitSet::with_capacity(2 * self.atoms.len());
        literals.extend(self.atoms.iter().positions(|&(atom, _)| is_about(atom)).flat_map(|at| [2 * at, 2 * at + 1]));
        literals
    }

    /// The positions at which a lemma is most likely to be false in `state`: around its entries and its indexes.
    pub fn positions_in(&self, state: &[Term]) -> Vec<Term> {
        let marks = Valuation::at(state).values(self.indexes.iter().chain(&self.keys).copied());
        let written = state.iter().flat_map(|&value| entries(value)).flat_map(|(key, _)| key_parts(key));
        let marks = self.positions.iter().map(|&position| plainest(position)).chain(marks).chain(written).unique();
        let marks = marks.collect_vec();
        let numbers = marks.iter().filter(|mark| mark.sort() == Sort::Int).filter_map(|mark| mark.as_int());
        let beside = numbers.flat_map(|at| [at.saturating_sub(1), at, at.saturating_add(1)]).unique();
        let others = marks.iter().copied().filter(|mark| mark.sort() != Sort::Int).take(MOST_SAMPLED_POSITIONS);
        beside.take(MOST_SAMPLED_POSITIONS).map(Term::int).chain(others).collect()
    }
}

fn sources(system: &System, conditions: &[Term], kinds: &mut Kinds) -> Vec<Source> {
    let mut sources = vec![(0, Term::subterms(conditions.iter().copied()))];
    for cell in system.cells.iter() {
        kinds.join(0, Some(Quantity::Cell(cell.var)), cell.initial.unwrap_or(cell.var));
    }
    for (source, transition) in (1..).zip(system.transitions.iter()) {
        let (mut terms, mut equations) = (vec![transition.guard], vec![]);
        for &(cell, value) in transition.writes.iter().filter(|write| is_data(system, system.cells[write.0].var)) {
            let cell = system.cells[cell].var;
            kinds.join(source, Some(Quantity::Cell(cell)), value);
            terms.push(value);
            if !cell.sort().is_table() && !value.mentions(cell) {
                equations.push(cell.equals(value));
            }
            let stores = Term::subterms([value]).into_iter().filter(|it| *it.op() == Op::Store);
            for store in stores.filter(|store| store.sort() == cell.sort() && !store.args()[2].sort().is_table()) {
                equations.push(cell.select(store.args()[1]).equals(store.args()[2]));
            }
        }
        sources.push((source, Term::subterms(terms.into_iter().chain(equations))));
    }
    for (source, terms) in &sources {
        terms.iter().for_each(|&term| kinds.observe(*source, term));
    }
    sources
}

impl<'a> Builder<'a> {
    fn new(system: &'a System, kinds: Kinds, reads: &[Term], detail: Detail) -> Self {
        let arity = reads.iter().map(|&read| keys_of(read).len()).max().unwrap_or(1);
        let sorts = reads.iter().flat_map(|&read| keys_of(read)).map(Term::sort).unique();
        let numbered = sorts.cartesian_product(0..detail.positions.max(arity));
        let positions = numbered.map(|(sort, number)| fresh(("position", number), sort, Bounds::ANY)).collect_vec();

        let mut quantities = IndexSet::new();
        for &read in reads {
            let table = read.base_table();
            let fitting = positions.iter().filter(|it| keys_of(read).iter().any(|key| key.sort() == it.sort()));
            quantities.extend(fitting.map(|&position| (position, Quantity::Key(table))));
            quantities.extend(at_positions(read, &positions).into_iter().map(|item| (item, Quantity::Cell(table))));
        }
        let cells = system.cells.iter().map(|cell| cell.var).filter(|&it| is_data(system, it) && !it.sort().is_table());
        quantities.extend(cells.map(|cell| (cell, Quantity::Cell(cell))));
        let fixed = reads.iter().filter(|&&read| is_about_state(read) && length_of(system, read).is_none());
        quantities.extend(fixed.map(|&read| (read, Quantity::Cell(read.base_table()))));
        let quantities = quantities.into_iter().take(MOST_FEATURES).collect();
        Builder { system, kinds, positions, quantities, atoms: IndexSet::new() }
    }

    fn add(&mut self, formula: Term) {
        let is_known = |variable: &Term| variable.cell().is_some() || self.positions.contains(variable);
        // What holds of the head of a list mostly holds of all its items, and is of no use alone.
        let is_list_end = |part: Term| part.is_read() && is_about_state(part) && length_of(self.system, part).is_some();
        if !formula.is_ground()
            && !formula.has_bound_variable()
            && variables(formula).iter().all(is_known)
            && !Term::subterms([formula]).into_iter().any(is_list_end)
        {
            self.atoms.insert(formula.literal().0);
        }
    }

    fn add_places(&mut self) {
        for cell in self.system.cells.iter() {
            if let Role::Lane(places) = &cell.role {
                (0..=places.len()).for_each(|place| self.add(cell.var.equals(Term::int(place))));
            }
        }
    }

    /// `atom` with positions and items in place of its parameters, its bound variables, and the cells in its keys.
    fn add_variants(&mut self, source: usize, atom: Term) {
        if self.atoms.len() >= MOST_ATOMS {
            return;
        }
        let locals = variables(atom).iter().copied().filter(|variable| variable.cell().is_none()).collect_vec();
        let stand_ins = |&local: &Term| {
            let alike = self.quantities.iter().filter(|&&(term, quantity)| {
                term.sort() == local.sort()
                    && !is_about_state(term)
                    && self.kinds.are_alike(quantity, Quantity::of(source, local))
            });
            alike.map(|&(term, _)| term).unique().collect_vec()
        };
        let choices = locals.iter().map(stand_ins).multi_cartesian_product().filter(|terms| terms.iter().all_unique());
        let replaced = |terms: Vec<Term>| Substitution::new(locals.iter().copied().zip(terms)).apply(atom);
        for variant in choices.take(MOST_VARIANTS).map(replaced).collect_vec() {
            self.add(variant);
            for read in Term::subterms([variant]).into_iter().filter(|&part| part.is_read() && is_about_state(part)) {
                self.moved(variant, read).into_iter().for_each(|moved| self.add(moved));
            }
        }
    }

    /// `atom` as it would be if `read` were at some position: with the cells that make it so, or with only the read moved.
    fn moved(&self, atom: Term, read: Term) -> Vec<Term> {
        let mut variants = vec![];
        let pairs = keys_of(read).into_iter().cartesian_product(&self.positions);
        for (key, &position) in pairs.filter(|(key, position)| key.sort() == position.sort()) {
            variants.push(key.equals(position));
            for &cell in variables(key).iter() {
                variants.extend(solve(key.equals(position), cell).map(|value| atom.replace(cell, value)));
            }
        }
        variants.extend(at_positions(read, &self.positions).into_iter().map(|item| atom.replace(read, item)));
        variants
    }

    /// Those among the integer cells, and for each table that starts out blank, those that take in a written entry.
    fn add_equations(&mut self, samples: &Samples) {
        let is_integer = |term: &Term| term.sort() == Sort::Int;
        let cells = self.quantities.iter().map(|&(term, _)| term).filter(|term| term.cell().is_some());
        let cells = cells.filter(is_integer).collect_vec();
        let states = || (0..samples.len()).map(|sample| samples.values(sample));
        let numbers = |state: &[Term]| Valuation::at(state).values(cells.iter().copied());
        let mut found = equations(&cells, states().map(numbers));
        let positions = self.positions.iter().copied().filter(is_integer).collect_vec();
        let blank = self.system.cells.iter().filter(|cell| cell.initial.is_some()).map(|cell| cell.var);
        for table in blank.filter(|table| table.sort() == Sort::table(Sort::Int, Sort::Int)) {
            let (key, item) = (any_key(), fresh("item", Sort::Int, Bounds::ANY));
            let rows = states().flat_map(|state| {
                let (numbers, table) = (numbers(state), Valuation::at(state).value(table));
                entries(table).map(move |(key, item)| [&numbers[..], &[key, item]].concat())
            });
            for equation in
                equations(&[&cells[..], &[key, item]].concat(), rows).into_iter().filter(|it| it.mentions(item))
            {
                let at = |&position: &Term| {
                    Substitution::new([(key, position), (item, table.select(position))]).apply(equation)
                };
                found.extend(positions.iter().map(at));
            }
        }
        found.into_iter().for_each(|equation| self.add(equation));
    }

    fn add_comparisons(&mut self, detail: Detail) {
        let mut formulas = vec![];
        let alike = self.quantities.iter().array_combinations().filter(|[(a, one), (b, other)]| {
            a.sort() == b.sort() && a.sort() != Sort::Bool && self.kinds.are_alike(*one, *other)
        });
        let pairs = alike.map(|[&(a, quantity), &(b, _)]| (a, b, quantity)).collect_vec();
        for &(term, quantity) in &self.quantities {
            // Nothing is known of the items of a function that nothing compares with a constant.
            let zero = Some(plainest_like(term)).filter(|_| !term.is_read() || term.sort() == Sort::Bool);
            let constants = zero.into_iter().chain(self.kinds.constants(quantity));
            let constants = constants.filter(|constant| constant.sort() == term.sort()).unique().take(MOST_LIMITS);
            for constant in constants {
                let is_number = term.sort().is_number();
                formulas.extend(if is_number { orders(term, constant) } else { vec![term.equals(constant)] });
            }
        }
        formulas.extend(pairs.iter().flat_map(|&(a, b, _)| orders(a, b)));
        formulas.extend(pairs.iter().map(|&(a, b, _)| a.equals(b)));
        for (a, b, quantity) in pairs.into_iter().filter(|(a, ..)| a.sort().is_number()) {
            let own = self.kinds.distances(quantity).filter(|it| it.is_int() || a.sort() == Sort::Real).cloned();
            for distance in own.unique().take(MOST_LIMITS).chain(Some(Number::ONE).filter(|_| detail.is_fine)) {
                let distance = Term::number(distance, a.sort());
                formulas.extend([(a - b).at_most(distance), (b - a).at_most(distance)]);
            }
        }
        formulas.into_iter().for_each(|formula| self.add(formula));
    }

    fn finish(self, reads: &[Term], range: Term) -> Vocabulary {
        let is_key =
            |quantity| reads.iter().any(|read| self.kinds.are_alike(quantity, Quantity::Key(read.base_table())));
        let indexes = self.quantities.iter().filter(|&&(term, quantity)| term.cell().is_some() && is_key(quantity));
        let keys = reads.iter().filter(|&&read| is_about_state(read)).flat_map(|&read| keys_of(read));
        let positions = (0..).zip(&self.positions).map(|(at, it)| it.renamed(Name::Param(at))).collect_vec();
        let mut rename = Substitution::new(self.positions.iter().copied().zip(positions.iter().copied()));
        // An equation says more than is mostly needed, and is the harder to prove.
        let is_equation =
            |atom: &&Term| matches!((atom.op(), atom.args()), (Op::Is(_), [sum]) if matches!(sum.op(), Op::Sum(..)));
        let mut domains = IndexSet::new();
        let with_domain = |&atom: &Term| {
            let inside = |read: Term| {
                let key = keys_of(read).first().copied().filter(|key| key.sort() == Sort::Int)?;
                match length_of(self.system, read) {
                    Some(length) => Some(Term::int(0).at_most(key) & key.below(length)),
                    None => self.positions.contains(&key).then(|| range.replace(any_key(), key)),
                }
            };
            let domain = Term::all(Term::subterms([atom]).into_iter().filter(|part| part.is_read()).filter_map(inside));
            (rename.apply(atom), domains.insert_full(rename.apply(domain)).0)
        };
        Vocabulary {
            atoms: self.atoms.iter().take(MOST_ATOMS).sorted_by_key(is_equation).map(with_domain).collect(),
            domains: domains.into_iter().collect(),
            keys: keys.unique().collect(),
            indexes: indexes.map(|&(term, _)| term).collect(),
            positions,
        }
    }
}

fn any_key() -> Term {
    fresh("key", Sort::Int, Bounds::ANY)
}

/// The bounds on [`any_key`] that the last of `conditions` to have some puts on the positions that it speaks of.
fn stated_range(conditions: &[Term]) -> Term {
    let bound = |literal: Term| {
        let position = variables(literal).iter().copied().filter(|it| it.cell().is_none()).exactly_one().ok()?;
        let is_plain = variables(literal).iter().all(|variable| variable.sort() == Sort::Int);
        (is_plain && matches!(literal.literal().0.op(), Op::AtMost(_))).then(|| literal.replace(position, any_key()))
    };
    let reads_a_table = |condition: &&Term| variables(**condition).iter().any(|variable| variable.sort().is_table());
    let range =
        |&condition: &Term| Term::all(skolemize(condition, &mut |all| all).conjuncts().into_iter().filter_map(bound));
    conditions.iter().filter(reads_a_table).map(range).rfind(|range| !range.is_ground()).unwrap_or(Term::bool(true))
}

/// The length of the list that `read` is an item of. It is the cell before the list's tables, and bounded only below.
fn length_of(system: &System, read: Term) -> Option<Term> {
    let attribute = |cell: &Cell| if let Role::Data(attribute, _) = cell.role { Some(attribute) } else { None };
    let table = read.base_table().cell()?;
    let before = (*system.cells)[..table.index()].iter().rfind(|cell| !cell.var.sort().is_table())?;
    let is_length = before.var.bounds() == Bounds { low: Some(0), high: None };
    let has_positions = keys_of(read).first()?.sort() == Sort::Int;
    (is_length && has_positions && attribute(before) == attribute(&system.cells[table])).then_some(before.var)
}

fn is_atom(term: Term) -> bool {
    term.sort() == Sort::Bool
        && matches!(term.op(), Op::Var(..) | Op::Is(_) | Op::AtMost(_) | Op::Below(_) | Op::Equal | Op::Select)
}

fn is_about_state(term: Term) -> bool {
    variables(term).iter().all(|variable| variable.cell().is_some())
}

fn plainest_like(term: Term) -> Term {
    plainest(fresh("any", term.sort(), term.bounds()))
}

fn orders(a: Term, b: Term) -> Vec<Term> {
    if a.sort().is_number() { vec![a.below(b), a.at_most(b)] } else { vec![] }
}

/// The arguments at which `read` takes its function.
fn keys_of(read: Term) -> Vec<Term> {
    match (read.op(), read.args()) {
        (Op::Select, &[table, key]) => [keys_of(table), key_parts(key)].concat(),
        _ => vec![],
    }
}

/// `read` with some of `positions` for its arguments, in every way.
fn at_positions(read: Term, positions: &[Term]) -> Vec<Term> {
    let options = |(at, &arg): (usize, &Term)| match (read.op(), arg.op()) {
        (_, Op::Apply | Op::Wrap) => at_positions(arg, positions),
        (Op::Select, Op::Select) if at == 0 => at_positions(arg, positions),
        (Op::Select | Op::Apply, _) if at == 0 => vec![arg],
        _ => positions.iter().copied().filter(|position| position.sort() == arg.sort()).collect(),
    };
    let choices = read.args().iter().enumerate().map(options).multi_cartesian_product();
    choices.take(MOST_VARIANTS).map(|args| read.with_args(&args)).collect()
}

/// The keys at which a ground table was written, and the items there.
fn entries(table: Term) -> impl Iterator<Item = (Term, Term)> {
    let stores = std::iter::successors(Some(table), |table| table.args().first().copied());
    stores.take_while(|table| *table.op() == Op::Store).map(|store| (store.args()[1], store.args()[2]))
}

/// The linear equations among `variables` that all `rows` of their values satisfy.
fn equations(variables: &[Term], rows: impl Iterator<Item = Vec<Term>>) -> Vec<Term> {
    let point =
        |row: Vec<Term>| Point::partial(variables.iter().copied().zip(row.into_iter().filter_map(Point::constant)));
    let mut points = rows.map(point);
    let Some(mut first) = points.next() else { return vec![] };
    let mut hull = Hull::new(variables.iter().copied(), &mut first);
    for mut point in points {
        hull.include(&mut point);
        if hull.equations().is_empty() {
            break;
        }
    }
    hull.equations()
}
