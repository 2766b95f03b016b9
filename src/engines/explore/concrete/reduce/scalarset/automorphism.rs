//! The proof that every order of the copies maps the rules onto themselves.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::equivalence::Equivalence;
use super::{LEAST_COPIES, union};
use crate::engines::explore::concrete::canonical::Scalarset;
use crate::engines::explore::concrete::machine::{Effect, Machine, Rule};
use crate::engines::explore::concrete::scalars::{constant, range};
use crate::engines::explore::{Purpose, Question};
use crate::front::model::Table;
use crate::system::footprint::cells_of;
use crate::system::formula::{CellId, Substitution, Term};

pub struct Automorphisms<'a> {
    vars: &'a Table<CellId, Term>,
    /// The rules by the cells that they use, with each alternative of a target on its own.
    rules: IndexMap<Vec<CellId>, Vec<Rule>, FxBuildHasher>,
    /// The targets that are among the rules only as their union.
    pub entangled: Vec<usize>,
    equivalence: Equivalence,
}

/// A rule that has no image.
pub struct Misfit {
    pub cells: Vec<CellId>,
    /// Some rule uses the images of those cells, so only the values are wrong.
    pub has_twin: bool,
}

/// One order of the copies, as a change of the state.
struct Permutation {
    images: FxHashMap<CellId, CellId>,
    sources: FxHashMap<CellId, CellId>,
    /// For each cell that holds the number of a copy, the value that its image gets.
    renumbered: FxHashMap<CellId, Term>,
    /// For each cell, those of them whose presence it tells.
    governed: FxHashMap<CellId, Vec<CellId>>,
    /// Turns a term about the changed state into one about the state before.
    before: Substitution,
}

impl<'a> Automorphisms<'a> {
    pub fn new(machine: &'a Machine, question: &Question) -> Self {
        let violated = |rule: &Rule| match rule.effect {
            Effect::Meets(target) if rule.steps.is_empty() && question.targets[target].1 == Purpose::Violation => {
                Some(target)
            }
            _ => None,
        };
        let union =
            union::without_order(machine.rules.iter().filter(|rule| violated(rule).is_some()).map(|it| it.guard));
        let entangled = machine.rules.iter().filter_map(violated).filter(|_| union.is_some()).collect_vec();
        let mut rules = IndexMap::<_, Vec<Rule>, _>::default();
        let mut add = |guards: Vec<Term>, effect: &Effect| {
            for guard in guards {
                let rule = Rule { guard, effect: effect.clone(), steps: vec![] };
                rules.entry(rule.cells()).or_default().push(rule);
            }
        };
        for rule in machine.rules.iter().filter(|rule| union.is_none() || violated(rule).is_none()) {
            add(
                if let Effect::Meets(_) = rule.effect { alternatives(rule.guard) } else { vec![rule.guard] },
                &rule.effect,
            );
        }
        add(union.unwrap_or_default(), &Effect::Meets(question.targets.len()));
        Automorphisms { vars: &machine.vars, rules, entangled, equivalence: Equivalence::default() }
    }

    /// Checks that every order of the copies is one. A swap and a rotation generate them all.
    pub fn include(&mut self, scalarset: &Scalarset) -> Result<(), Misfit> {
        let copies = scalarset.copies;
        let presences = cells_of(scalarset.identities.values().map(|identity| identity.presence));
        self.equivalence.prefer(scalarset.identities.keys().copied().collect(), presences.into_iter().collect());
        let swap = [1, 0].into_iter().chain(2..copies).collect_vec();
        for order in [swap, (1..copies).chain([0]).collect()] {
            let mut permutation = Permutation::new(scalarset, &order, self.vars)?;
            for (cells, rules) in &self.rules {
                let images = cells.iter().map(|&cell| permutation.image(cell)).sorted().collect_vec();
                let twins = self.rules.get(&images).map_or(&[][..], Vec::as_slice);
                for (at, rule) in rules.iter().enumerate() {
                    // Its image most likely has the same rank among the twins.
                    let mut twins_from_here = twins.iter().cycle().skip(at).take(twins.len());
                    if !twins_from_here.any(|twin| permutation.maps(rule, twin, self.vars, &mut self.equivalence)) {
                        return Err(Misfit { cells: cells.clone(), has_twin: !twins.is_empty() });
                    }
                }
            }
        }
        Ok(())
    }
}

/// The disjuncts of a condition, also of a wide disjunction that stands beside other conditions.
fn alternatives(condition: Term) -> Vec<Term> {
    let spread = |option: Term| {
        let (wide, rest): (Vec<Term>, Vec<Term>) =
            option.conjuncts().into_iter().partition(|part| part.disjuncts().len() >= LEAST_COPIES);
        let [wide] = wide[..] else { return vec![option] };
        let rest = Term::all(rest);
        wide.disjuncts().into_iter().map(|case| rest & case).collect()
    };
    condition.disjuncts().into_iter().flat_map(spread).collect()
}

impl Permutation {
    /// Fails unless each cell is read as a number wherever its image is, so that orders can follow each other.
    fn new(scalarset: &Scalarset, order: &[usize], vars: &Table<CellId, Term>) -> Result<Permutation, Misfit> {
        let images: FxHashMap<CellId, CellId> = scalarset.images(order).filter(|(from, to)| from != to).collect();
        let mut renaming = Substitution::new(images.iter().map(|(&from, &to)| (vars[from], vars[to])));
        let (mut renumbered, mut governed) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
        for (&cell, identity) in &scalarset.identities {
            let twin = scalarset.identities.get(images.get(&cell).unwrap_or(&cell));
            if twin.is_none_or(|it| (it.first, it.presence) != (identity.first, renaming.apply(identity.presence))) {
                return Err(Misfit { cells: vec![cell], has_twin: false });
            }
            let (low, high) = range(vars[cell]).expect("the number of a copy has a range");
            let image = |value: i128| {
                let copy = usize::try_from(value - identity.first).ok().and_then(|copy| order.get(copy));
                Term::int(copy.map_or(value, |&copy| identity.first + copy as i128))
            };
            let number = (vars[cell] - Term::int(low)).pick(&(low..=high).map(image).collect_vec());
            renumbered.insert(cell, identity.presence.ite(number, vars[cell]));
            cells_of([identity.presence]).into_iter().for_each(|test| governed.entry(test).or_default().push(cell));
        }
        let sources = images.iter().map(|(&from, &to)| (to, from)).collect();
        let mut permutation = Permutation { images, sources, renumbered, governed, before: Substitution::default() };
        let changed = permutation.images.keys().chain(permutation.renumbered.keys());
        permutation.before =
            Substitution::new(changed.map(|&cell| (vars[permutation.image(cell)], permutation.value(cell, vars))));
        Ok(permutation)
    }

    fn image(&self, cell: CellId) -> CellId {
        self.images.get(&cell).copied().unwrap_or(cell)
    }

    /// What the image of the cell gets.
    fn value(&self, cell: CellId, vars: &Table<CellId, Term>) -> Term {
        self.renumbered.get(&cell).copied().unwrap_or(vars[cell])
    }

    /// Whether `twin` is enabled in the changed state wherever `rule` is, and leads to the changed next state.
    fn maps(&mut self, rule: &Rule, twin: &Rule, vars: &Table<CellId, Term>, equivalence: &mut Equivalence) -> bool {
        let is_same_kind = match (&rule.effect, &twin.effect) {
            (Effect::Next { obliged, .. }, Effect::Next { obliged: other, .. }) => obliged == other,
            (effect, other) => effect == other,
        };
        if !is_same_kind || !equivalence.holds(rule.guard, self.before.apply(twin.guard), Term::bool(true)) {
            return false;
        }
        let written = rule.writes().iter().map(|&(cell, _)| cell);
        let governed = written.clone().filter_map(|cell| self.governed.get(&cell)).flatten().copied();
        let written_by_twin = twin.writes().iter().map(|(cell, _)| *self.sources.get(cell).unwrap_or(cell));
        let cells = written.chain(governed).chain(written_by_twin).sorted_unstable().dedup().collect_vec();
        let mut step = Substitution::new(rule.writes().iter().map(|&(cell, value)| (vars[cell], value)));
        let twin_writes: FxHashMap<CellId, Term> = twin.writes().iter().copied().collect();
        let mut pins =
            Substitution::new(rule.pins().into_iter().map(|(cell, value)| (vars[cell], constant(vars[cell], value))));
        cells.into_iter().all(|cell| {
            let image = self.image(cell);
            let changed_after = step.apply(self.value(cell, vars));
            let changed_first = self.before.apply(twin_writes.get(&image).copied().unwrap_or(vars[image]));
            changed_after == changed_first
                || equivalence.holds(pins.apply(changed_after), pins.apply(changed_first), pins.apply(rule.guard))
        })
    }
}
