//! Induction by the Houdini algorithm: guess many facts, and drop each that some step breaks until the rest keep one another.
//!
//! The guesses are the targets' negations, hints, and the linear equations between data and token
//! places that hold in all samples. A second pass adds what holds only while a token is at one place.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;

use super::hints::{is_data, sides};
use super::hull::Hull;
use super::symbolic::SymbolicState;
use super::tuning::{FIRST_SAMPLES, MOST_FEATURES, MOST_GUESSES};
use super::{Engine, Shared};
use crate::budget::Stop;
use crate::engines::solver::known;
use crate::front::model::{Id, Number};
use crate::system::formula::{Constraint, Linear, Op, Point, Relation, Substitution, Term, pin, variables};
use crate::system::lower::{Role, System, Transition, TransitionId};

#[derive(Default)]
pub struct Houdini {
    guesses: Option<Guesses>,
    by_place: bool,
}

struct Guesses {
    formulas: Vec<Term>,
    hull: Hull,
    /// The next transition to try, and how many in a row have kept all guesses.
    next: usize,
    kept: usize,
    /// The guesses that the next transition was shown to keep, before a turn ended.
    checked: FxHashSet<Term>,
}

/// How the guesses have fared in a step.
#[derive(PartialEq, Eq)]
enum Trial {
    AllKept,
    SomeDropped,
    Paused,
}

impl Engine for Houdini {
    fn turn(&mut self, shared: &mut Shared, until: u64) -> Result<bool, Stop> {
        let system = shared.status.system;
        let guesses = match &mut self.guesses {
            Some(guesses) => guesses,
            None => self.guesses.insert(Guesses::new(shared, self.by_place)?),
        };
        while guesses.kept < system.transitions.len() {
            if shared.solver.effort() >= until {
                return Ok(true);
            }
            match guesses.survive(&system.transitions[TransitionId::new(guesses.next)], shared, until)? {
                Trial::AllKept => {
                    (guesses.next, guesses.kept) = ((guesses.next + 1) % system.transitions.len(), guesses.kept + 1);
                }
                Trial::SomeDropped => guesses.kept = 0,
                Trial::Paused => return Ok(true),
            }
        }
        let facts = Term::all(guesses.all()) & Term::all(shared.facts.iter().copied());
        shared.facts = facts.conjuncts();
        tracing::debug!(?facts, "proved by induction");
        self.guesses = None;
        shared.refute_by_facts()?;
        self.by_place = !self.by_place;
        Ok(self.by_place)
    }
}

impl Guesses {
    fn new(shared: &mut Shared, by_place: bool) -> Result<Guesses, Stop> {
        let system = shared.status.system;
        let hints = shared.hints();
        let promises =
            shared.status.open_conditions().map(|states| !states).chain([system.assumption]).flat_map(Term::conjuncts);
        let mut formulas: IndexSet<Term> =
            promises.chain(hints.iter().copied()).chain(places(system).map(|(marked, _)| !marked)).collect();
        if by_place {
            formulas.extend(orders(system));
        }
        let (mut always, sometimes): (Vec<Term>, Vec<Term>) =
            formulas.into_iter().partition(|&formula| shared.samples.find(system, &[!formula]).is_none());
        shared.solver.spend((always.len() + sometimes.len()) * (1 + shared.samples.len() / 16));
        for (marked, touched) in places(system).filter(|_| by_place) {
            let local = sometimes
                .iter()
                .filter(|&&formula| variables(formula).iter().any(|variable| touched.contains(variable)));
            let holding = local.copied().filter(|&formula| shared.samples.find(system, &[marked, !formula]).is_none());
            always.extend(holding.map(|formula| marked.implies(formula)).filter(|guess| !guess.is_true()));
        }
        always.truncate(MOST_GUESSES);
        let first = SymbolicState::initial(system);
        let mut hull = Hull::new([], &mut Point::default());
        if shared.samples.len() > 0 {
            hull = Hull::new(features(system, by_place), shared.samples.point(0));
            for sample in 1..shared.samples.len().min(FIRST_SAMPLES) {
                hull.include(shared.samples.point(sample));
            }
        }
        let mut guesses = Guesses { formulas: always, hull, next: 0, kept: 0, checked: FxHashSet::default() };
        while guesses.hold(first.formula, &[], &mut first.valuation(system), shared, u64::MAX)? != Trial::AllKept {}
        Ok(guesses)
    }

    fn all(&self) -> Vec<Term> {
        self.formulas.iter().copied().chain(self.hull.equations()).collect()
    }

    fn survive(&mut self, transition: &Transition, shared: &Shared, until: u64) -> Result<Trial, Stop> {
        let pins: Vec<(Term, Term)> = transition.guard.conjuncts().into_iter().filter_map(pin).collect();
        let mut here = Substitution::new(pins.iter().copied());
        let known = self.all().into_iter().chain(shared.facts.iter().copied());
        let known = Term::all(known.map(|formula| here.apply(formula))).conjuncts();
        let writes =
            transition.writes.iter().map(|&(cell, value)| (shared.status.system.cells[cell].var, here.apply(value)));
        let mut after = Substitution::new(pins.iter().copied().chain(writes));
        self.hold(here.apply(transition.guard), &known, &mut after, shared, until)
    }

    /// Whether `premise` and what is `assumed` imply each guess after `substitution`.
    fn hold(
        &mut self,
        premise: Term,
        assumed: &[Term],
        substitution: &mut Substitution,
        shared: &Shared,
        until: u64,
    ) -> Result<Trial, Stop> {
        let mut checked = std::mem::take(&mut self.checked);
        let given: FxHashSet<Term> = assumed.iter().copied().collect();
        let all = self.all();
        shared.solver.spend(10 + 2 * all.len());
        let mut claims: Vec<(Term, Term)> = all.into_iter().map(|guess| (guess, substitution.apply(guess))).collect();
        claims.retain(|(guess, claim)| !claim.is_true() && !given.contains(claim) && !checked.contains(guess));
        if given.contains(&Term::bool(false)) {
            return Ok(Trial::AllKept);
        }
        let mut broken: Vec<Point> = vec![];
        for (at, (guess, claim)) in claims.into_iter().enumerate() {
            if at > 0 && shared.solver.effort() >= until {
                if !broken.is_empty() {
                    break;
                }
                self.checked = checked;
                return Ok(Trial::Paused);
            }
            if broken.iter_mut().any(|after| after.holds(guess) == Some(false)) {
                continue;
            }
            let Some(mut before) = known(shared.solver.witness_within(vec![premise, !claim], assumed, true))?
                .unwrap_or(Some(Point::default()))
            else {
                checked.insert(guess);
                continue;
            };
            let cells = shared.status.system.cells.iter().map(|cell| cell.var);
            let mut after =
                Point::partial(cells.filter_map(|cell| Some((cell, before.value(substitution.apply(cell))?))));
            if !self.formulas.contains(&guess) && after.holds(guess) != Some(false) {
                self.hull = Hull::new([], &mut after);
            }
            self.formulas.retain(|&formula| formula != guess && after.holds(formula) != Some(false));
            if before.holds(claim).is_some() {
                self.hull.include(&mut after);
            }
            shared.solver.spend(10 + self.formulas.len() / 4);
            broken.push(after);
        }
        Ok(if broken.is_empty() { Trial::AllKept } else { Trial::SomeDropped })
    }
}

/// How each two numbers compare that one step reads or writes together.
fn orders(system: &System) -> Vec<Term> {
    let mut pairs = IndexSet::new();
    for transition in system.transitions.iter() {
        let numbers: Vec<Term> =
            touched(system, transition).into_iter().filter(|variable| variable.sort().is_number()).collect();
        pairs.extend(
            itertools::iproduct!(&numbers, &numbers)
                .filter(|(a, b)| a < b && a.sort() == b.sort())
                .map(|(&a, &b)| a - b)
                .take(MOST_FEATURES),
        );
    }
    pairs
        .into_iter()
        .flat_map(|difference| sides(Constraint::new(Linear::of(difference), Relation::Zero, difference.sort())))
        .filter(|order| !order.is_ground())
        .collect()
}

fn touched(system: &System, transition: &Transition) -> Vec<Term> {
    let writes = transition.writes.iter().flat_map(|&(cell, value)| [system.cells[cell].var, value]);
    Term::variables(writes.chain([transition.guard]))
        .into_iter()
        .filter(|&variable| is_data(system, variable))
        .collect()
}

/// For each place of a lane: that it is marked, and the data that the steps into and out of it touch.
fn places(system: &System) -> impl Iterator<Item = (Term, Vec<Term>)> {
    let mut places: IndexMap<Term, Vec<Term>> = IndexMap::new();
    for transition in system.transitions.iter() {
        let needed = transition.guard.conjuncts().into_iter().filter_map(pin);
        let marked = transition.writes.iter().map(|&(cell, value)| (system.cells[cell].var, value));
        for (lane, position) in needed
            .chain(marked)
            .filter(|&(cell, value)| cell.cell().is_some() && !is_data(system, cell) && value.is_ground())
        {
            places.entry(lane.equals(position)).or_default().extend(touched(system, transition));
        }
    }
    places.into_iter()
}

/// Whether each place is marked, the numbers, and `by_place` each number while a place that touches it is marked.
fn features(system: &System, by_place: bool) -> Vec<Term> {
    let masked = |marked: Term, value: Term| marked.ite(value, Term::number(Number::ZERO, value.sort()));
    let mut features = vec![];
    for cell in system.cells.iter() {
        if let Role::Lane(lane) = &cell.role {
            features.extend((1..lane.len()).map(|position| masked(cell.var.equals(Term::int(position)), Term::int(1))));
            features.push(masked(cell.var.equals(Term::int(lane.len())), Term::int(1)));
        }
    }
    let numbers: Vec<Term> = system
        .cells
        .iter()
        .map(|cell| cell.var)
        .filter(|&variable| variable.sort().is_number() && is_data(system, variable))
        .collect();
    if features.len() + numbers.len() > MOST_FEATURES || features.len() > 4 * MOST_FEATURES / 5 {
        features.clear();
    }
    features.extend(numbers.into_iter().take(MOST_FEATURES));
    for (marked, touched) in places(system).filter(|_| by_place) {
        let chosen = |variable: &Term| {
            let writes = system.transitions.iter().flat_map(|transition| &transition.writes);
            writes.filter(|write| Some(write.0) == variable.cell()).all(|write| !write.1.mentions(*variable))
        };
        let held = touched
            .into_iter()
            .collect::<IndexSet<_>>()
            .into_iter()
            .filter(|variable| variable.sort().is_number() && chosen(variable));
        features.extend(held.map(|variable| masked(marked, variable)).filter(|feature| *feature.op() == Op::Ite));
    }
    features.truncate(MOST_FEATURES);
    features
}
