//! Tables and simple quantifiers without Z3, whose start takes longer than most proofs.
//!
//! Each entry that is read becomes a variable. Where a solution gives one entry two values, it is added that equal
//! keys have equal entries (Ackermann's reduction, on demand).

use rustc_hash::FxHashMap;

use super::region::{Feasibility, Region};
use super::tuning::MOST_SPLITS;
use super::{Solver, smt};
use crate::budget::{Obstacle, Stop};
use crate::system::formula::{
    Bounds, Op, Point, Substitution, Term, by_entries, fresh, plainest, skolemize, solve, variables,
};

impl Solver {
    /// Ground values of `wanted`, tables too, in any one solution of `parts`, which have no quantifier.
    pub(crate) fn assignment(&self, parts: &[Term], wanted: &[Term]) -> Result<Option<Vec<Term>>, Stop> {
        self.begin_query()?;
        let reads = reads(parts);
        let mut unknowns = Term::variables(parts.iter().copied());
        unknowns.retain(|variable| !variable.sort().is_table());
        unknowns.extend(&reads);
        let values = match self.solve_by_entries(parts, &reads) {
            Feasibility::Empty => None,
            Feasibility::Found(mut point) => Some(unknowns.iter().map(|&it| point.term(variable_for(it))).collect()),
            Feasibility::Unknown => smt::check(self, parts, &unknowns)?,
        };
        let Some(values) = values else { return Ok(None) };
        let values = values.into_iter().collect::<Option<Vec<_>>>().ok_or(Stop::Obstacle(Obstacle::UnwritableValue))?;
        let mut values: FxHashMap<Term, Term> = unknowns.into_iter().zip(values).collect();
        let mut solution = Substitution::new(values.clone());
        for read in reads {
            let table = read.base_table();
            let before = values.get(&table).copied().unwrap_or_else(|| plainest(table));
            let (mut place, mut value) = (read, values[&read]);
            while let (Op::Select, &[outer, key]) = (place.op(), place.args()) {
                (place, value) =
                    (outer, solution.apply(outer).replace(table, before).store(solution.apply(key), value));
            }
            values.insert(table, value);
        }
        Ok(Some(wanted.iter().map(|&it| values.get(&it).copied().unwrap_or_else(|| plainest(it))).collect()))
    }

    /// For `parts` that the simplex has left open, if that was for a table, an `exists`, or a `forall` about constants.
    pub(super) fn solve_unquantified(&self, parts: &[Term]) -> Feasibility {
        let mut decide_closed = |all: Term| match variables(all).is_empty().then(|| self.satisfiable(!all)) {
            Some(Ok(has_exception)) => Term::bool(!has_exception),
            _ => all,
        };
        let whole = Term::all(parts.iter().copied());
        let plain = without_equal_tables(skolemize(whole, &mut decide_closed));
        if plain.has_bound_variable() {
            return Feasibility::Unknown;
        }
        let reads = reads(&[plain]);
        if reads.is_empty() && plain == whole {
            return Feasibility::Unknown;
        }
        self.solve_by_entries(&[plain], &reads)
    }

    fn solve_by_entries(&self, parts: &[Term], reads: &[Term]) -> Feasibility {
        let mut names = Substitution::new(reads.iter().map(|&read| (read, variable_for(read))));
        let named: Vec<Term> = parts.iter().map(|&part| names.apply(part)).collect();
        let inside = Term::subterms(named.iter().copied());
        self.spend(inside.len());
        if !inside.iter().all(|term| term.sort().is_scalar()) {
            return Feasibility::Unknown;
        }
        let (mut region, mut splits) = (Region::of(&named), MOST_SPLITS);
        loop {
            let mut point = match self.search(region.clone(), &mut splits) {
                Feasibility::Found(point) => point,
                other => return other,
            };
            let (mut first_reads, mut missing) = (FxHashMap::default(), vec![]);
            for &read in reads {
                let Some(entry) = entry_at(read, &mut names, &mut point) else { return Feasibility::Unknown };
                let first = *first_reads.entry(entry).or_insert(read);
                if point.value(variable_for(first)) != point.value(variable_for(read)) {
                    missing.push(names.apply(same_keys(first, read).implies(first.equals(read))));
                }
            }
            if missing.is_empty() {
                return Feasibility::Found(point);
            }
            region = region.and_then(|region| region.with(&missing));
        }
    }
}

/// Puts each table that an equation defines in its place, and compares the entries of tables that differ only in some.
fn without_equal_tables(mut formula: Term) -> Term {
    let tables: Vec<Term> = variables(formula).iter().copied().filter(|it| it.sort().is_table()).collect();
    for &table in &tables {
        if let Some(value) = formula.conjuncts().into_iter().find_map(|part| solve(part, table)) {
            formula = formula.replace(table, value);
        }
    }
    if tables.is_empty() {
        return formula;
    }
    let entrywise = |part: Term| {
        let (atom, holds) = part.literal();
        by_entries(atom).map_or(part, |entries| entries.equals(Term::bool(holds)))
    };
    Term::all(formula.conjuncts().into_iter().map(entrywise))
}

fn reads(parts: &[Term]) -> Vec<Term> {
    Term::subterms(parts.iter().copied()).into_iter().filter(|part| part.is_read()).collect()
}

fn variable_for(unknown: Term) -> Term {
    if unknown.is_read() { fresh(("entry", unknown), unknown.sort(), Bounds::ANY) } else { unknown }
}

/// `read` with the keys that it has at `point`. `None` if they depend on an unknown free term.
fn entry_at(read: Term, names: &mut Substitution, point: &mut Point) -> Option<Term> {
    fn key_at(key: Term, point: &mut Point) -> Option<Term> {
        match key.op() {
            Op::Atom(_) | Op::Wrap | Op::Apply => {
                Some(key.with_args(&key.args().iter().map(|&arg| key_at(arg, point)).collect::<Option<Vec<_>>>()?))
            }
            _ => point.term(key),
        }
    }
    match (read.op(), read.args()) {
        (Op::Select, &[table, key]) => Some(entry_at(table, names, point)?.select(key_at(names.apply(key), point)?)),
        _ => read.name().map(|_| read),
    }
}

/// For two reads of one table.
fn same_keys(a: Term, b: Term) -> Term {
    match (a.args(), b.args()) {
        (&[table_a, key_a], &[table_b, key_b]) => same_keys(table_a, table_b) & key_a.equals(key_b),
        _ => Term::bool(true),
    }
}
