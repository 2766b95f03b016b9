//! A system and a question as one list of rules with no parameters left.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::enumerate::{Enumerator, without_quantifiers};
use super::scalars::range;
use crate::engines::explore::Question;
use crate::front::model::{Id, Table};
use crate::system::footprint::Sharing;
use crate::system::formula::{self, CellId, Op, Sort, Substitution, Term};
use crate::system::lower::{Outline, Role, Step, System, Target, Timing, TransitionId};

/// The most rules, and so parameter values, of a whole machine.
const MAX_RULES: usize = 1 << 19;

/// The largest sets that are cheaper to enumerate than to keep symbolic.
#[derive(Clone, Copy)]
pub struct Cheap {
    pub choices: usize,
    pub initial_states: usize,
}

impl Cheap {
    pub const REDUCED: Cheap = Cheap { choices: 1 << 11, initial_states: 1 << 18 };
    /// For callers that want the very states of the language's definition.
    pub const UNREDUCED: Cheap = Cheap { choices: 1 << 16, initial_states: 1 << 24 };
}

#[derive(Clone, Debug)]
pub struct Machine {
    /// The variable of each cell of the system.
    pub vars: Table<CellId, Term>,
    pub lanes: FxHashSet<CellId>,
    /// Those and the cells that count tokens.
    pub tokens: Vec<CellId>,
    /// The cells of each attribute.
    pub attributes: Vec<Vec<CellId>>,
    /// The initial states: each row with every value of each cell that it leaves as its variable.
    pub initial: Vec<Vec<Term>>,
    pub rules: Vec<Rule>,
    pub outline: Arc<Outline>,
    pub lifetimes: Vec<Arc<Lifetimes>>,
}

/// Where on its lane a token may still read each of some cells. Elsewhere they are cleared.
#[derive(Debug)]
pub struct Lifetimes {
    pub lane: CellId,
    /// In order.
    pub cells: Vec<CellId>,
    /// For each place, the positions in `cells` of those that are live there.
    pub live: Vec<FixedBitSet>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub guard: Term,
    pub effect: Effect,
    /// The steps of the system that it stands for. Their parameters are terms about the state before the first.
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// A next state. An obliged step rules out a deadlock; with no writes, that is all it does.
    /// Where no deadlock is looked for, every step is obliged.
    Next { writes: Vec<(CellId, Term)>, obliged: bool },
    /// The state meets this target of the question.
    Meets(usize),
    /// It does if no obliged step is enabled.
    MeetsIfStuck(usize),
    /// A cell would pass the end, upper or not, of the range that it was given.
    Outgrows(CellId, bool),
}

impl Effect {
    /// The same effect on the `image` of each cell; `renaming` does to terms what `image` does to cells.
    pub fn renamed(&self, image: impl Fn(CellId) -> CellId, renaming: &mut Substitution) -> Effect {
        match self {
            Effect::Next { writes, obliged } => {
                let writes = writes.iter().map(|&(cell, value)| (image(cell), renaming.apply(value)));
                Effect::Next { writes: writes.sorted_unstable().collect(), obliged: *obliged }
            }
            Effect::Outgrows(cell, upward) => Effect::Outgrows(image(*cell), *upward),
            target => target.clone(),
        }
    }
}

impl Machine {
    /// None if some data is not cheap to enumerate.
    pub fn new(system: &System, question: &Question, cheap: Cheap) -> Option<Machine> {
        let vars: Table<CellId, Term> = system.cells.iter().map(|cell| cell.var).collect();
        let lanes =
            system.cells.entries().filter(|(_, cell)| matches!(cell.role, Role::Lane(_))).map(|(id, _)| id).collect();
        let initial = initial_rows(system, cheap.initial_states)?;
        let attribute = |&cell: &CellId| if let Role::Data(id, _) = system.cells[cell].role { Some(id) } else { None };
        let runs = system.cells.ids().chunk_by(attribute);
        let attributes = runs.into_iter().filter(|(id, _)| id.is_some()).map(|(_, cells)| cells.collect()).collect();
        let tokens = system.cells.ids().filter(|&cell| system.cells[cell].role.holds_tokens()).collect();
        let outline = system.outline.clone();
        let mut machine =
            Machine { vars, lanes, tokens, attributes, initial, rules: vec![], outline, lifetimes: vec![] };
        let mut add = |guard: Term, effect: Effect, transition: Option<TransitionId>| {
            let params =
                transition.map_or(vec![], |id| system.transitions[id].params.iter().map(|param| param.var).collect());
            let steps = transition.map(|transition| Step { transition, params: params.clone() });
            let rule =
                Rule { guard: without_quantifiers(guard, cheap.choices)?, effect, steps: steps.into_iter().collect() };
            match transition.map(|id| system.transitions[id].timing) {
                Some(Timing::Pause { tick }) => {
                    machine.rules.extend(rule.rewritten(&mut Substitution::new([(params[0], Term::int(tick))])))
                }
                _ => machine.rules.extend(rule.instances(&params, cheap.choices)?),
            }
            (machine.rules.len() <= MAX_RULES).then_some(())
        };
        let finds_deadlock = question.targets.iter().any(|(target, _)| matches!(target, Target::Deadlock));
        for (id, transition) in system.transitions.entries() {
            let obliged = !finds_deadlock || !transition.optional;
            add(transition.guard, Effect::Next { writes: transition.writes.clone(), obliged }, Some(id))?;
            for fault in transition.faults.iter().filter(|_| finds_deadlock && obliged) {
                add(fault.when, Effect::Next { writes: vec![], obliged }, Some(id))?;
            }
        }
        for (index, (target, _)) in question.targets.iter().enumerate() {
            match target {
                Target::Any(ways) => {
                    ways.iter().try_for_each(|way| add(way.condition, Effect::Meets(index), way.step))?
                }
                Target::Deadlock => add(system.waiting, Effect::MeetsIfStuck(index), None)?,
            }
        }
        let plain = |term: &Term| matches!(term.sort(), Sort::Bool | Sort::Int) && *term.op() != Op::Forall;
        Term::subterms(machine.rules.iter().flat_map(Rule::terms)).iter().all(plain).then_some(machine)
    }

    /// None if the initial states are too many to list.
    pub fn starts_cheaply(&self, cheap: Cheap) -> Option<()> {
        let mut free = self.initial.iter().take(1).flatten().filter(|value| !value.is_ground());
        let count = free.try_fold(self.initial.len(), |count, &var| {
            let (low, high) = range(var)?;
            count.checked_mul(usize::try_from(high.checked_sub(low)?).ok()?.checked_add(1)?)
        });
        (count? <= cheap.initial_states).then_some(())
    }

    /// The cells that some rule reads or writes, or that can start with several values, in order.
    pub fn stored(&self) -> Vec<CellId> {
        let read = Term::variables(self.rules.iter().flat_map(Rule::terms)).into_iter().filter_map(Term::cell);
        let differs = |cell: &CellId| {
            self.initial
                .iter()
                .any(|row| !row[cell.index()].is_ground() || row[cell.index()] != self.initial[0][cell.index()])
        };
        read.chain(self.vars.ids().filter(differs))
            .chain(self.rules.iter().flat_map(|rule| rule.writes().iter().map(|&(cell, _)| cell)))
            .sorted()
            .dedup()
            .collect()
    }

    /// The states in which the cell is not cleared for being dead.
    pub fn is_live(&self, cell: CellId) -> Term {
        let on_lane = |lifetimes: &Arc<Lifetimes>| {
            let at = lifetimes.cells.binary_search(&cell).ok()?;
            let dead = lifetimes.live.iter().positions(|live| !live.contains(at));
            Some(!Term::any(dead.map(|place| self.vars[lifetimes.lane].equals(Term::int(place)))))
        };
        Term::all(self.lifetimes.iter().filter_map(on_lane))
    }

    /// The places, as lanes with their values, where a rule needs a token.
    pub fn places(&self, rule: &Rule) -> Vec<(CellId, i128)> {
        rule.pins().into_iter().filter(|(cell, _)| self.lanes.contains(cell)).collect()
    }

    /// Which tokens use each cell, given what each rule `reads`.
    pub fn sharing(&self, reads: &[Vec<CellId>]) -> Sharing {
        let mut sharing = Sharing::new(self.vars.len());
        for (rule, reads) in self.rules.iter().zip(reads) {
            let lanes = self.places(rule).into_iter().map(|(lane, _)| lane).collect_vec();
            sharing.add(&lanes, reads, &rule.writes().iter().map(|&(cell, _)| cell).collect_vec());
        }
        sharing
    }

    /// Puts other terms in place of the variables of some cells.
    pub fn substitute(&mut self, replacements: Vec<(CellId, Term)>) {
        if replacements.is_empty() {
            return;
        }
        let mut substitution = Substitution::new(replacements.iter().map(|&(cell, by)| (self.vars[cell], by)));
        replacements.into_iter().for_each(|(cell, by)| self.vars[cell] = by);
        self.rules = self.rules.iter().filter_map(|rule| rule.rewritten(&mut substitution)).collect();
        self.rules.iter_mut().for_each(|rule| rule.retain_writes(|cell, value| self.vars[cell] != value));
    }
}

impl Rule {
    pub fn writes(&self) -> &[(CellId, Term)] {
        match &self.effect {
            Effect::Next { writes, .. } => writes,
            _ => &[],
        }
    }

    pub fn retain_writes(&mut self, mut keep: impl FnMut(CellId, Term) -> bool) {
        if let Effect::Next { writes, .. } = &mut self.effect {
            writes.retain(|&(cell, value)| keep(cell, value));
        }
    }

    /// Everything that is evaluated in the state before: the guard, the writes, and parameters that depend on it.
    pub fn terms(&self) -> impl Iterator<Item = Term> {
        let params = self.steps.iter().flat_map(|step| &step.params).copied().filter(|param| !param.is_ground());
        std::iter::once(self.guard).chain(self.writes().iter().map(|&(_, value)| value)).chain(params)
    }

    pub fn reads(&self) -> Vec<CellId> {
        Term::variables(self.terms()).into_iter().filter_map(Term::cell).collect()
    }

    /// Those that it reads or writes, in order.
    pub fn cells(&self) -> Vec<CellId> {
        self.reads().into_iter().chain(self.writes().iter().map(|&(cell, _)| cell)).sorted().dedup().collect()
    }

    /// None if the guard becomes false.
    pub fn rewritten(&self, substitution: &mut Substitution) -> Option<Rule> {
        let guard = Some(substitution.apply(self.guard)).filter(|guard| !guard.is_false())?;
        let mut rule = Rule { guard, ..self.clone() };
        if let Effect::Next { writes, .. } = &mut rule.effect {
            writes.iter_mut().for_each(|(_, value)| *value = substitution.apply(*value));
            writes.retain(|&(cell, value)| value.cell() != Some(cell));
        }
        rule.steps.iter_mut().flat_map(|step| &mut step.params).for_each(|param| *param = substitution.apply(*param));
        Some(rule)
    }

    /// The cells that the guard pins to one value, with those values.
    pub fn pins(&self) -> Vec<(CellId, i128)> {
        self.guard.conjuncts().into_iter().filter_map(pin).collect()
    }

    /// One rule for each choice of `params` that can satisfy the guard, unless there are more than `most`.
    fn instances(self, params: &[Term], most: usize) -> Option<Vec<Rule>> {
        if params.is_empty() {
            return Some(if self.guard.is_false() { vec![] } else { vec![self] });
        }
        let used = Term::variables(self.writes().iter().map(|&(_, value)| value));
        let choices = Enumerator::new(params, &used, most).solve(self.guard)?;
        let instance = |(guard, values): (Term, Vec<Term>)| {
            let rule = Rule { guard: Term::bool(true), ..self.clone() };
            Some(Rule { guard, ..rule.rewritten(&mut Substitution::new(params.iter().copied().zip(values)))? })
        };
        Some(choices.into_iter().filter_map(instance).unique_by(|rule| (rule.guard, rule.effect.clone())).collect())
    }
}

/// The cell and value, if this literal holds for just one value of one cell.
pub fn pin(literal: Term) -> Option<(CellId, i128)> {
    let (var, value) = formula::pin(literal)?;
    Some((var.cell()?, value.as_int()?))
}

fn initial_rows(system: &System, most: usize) -> Option<Vec<Vec<Term>>> {
    let row = system.initial_values();
    let assumed = Term::variables([system.assumption]);
    let solutions = Enumerator::new(&assumed, &assumed, most.min(MAX_RULES))
        .solve(without_quantifiers(system.assumption, most)?)?;
    let fill = |(rest, values): (Term, Vec<Term>)| {
        let mut row = row.clone();
        assumed.iter().zip(values).try_for_each(|(var, value)| var.cell().map(|cell| row[cell.index()] = value))?;
        rest.is_true().then_some(row)
    };
    solutions.into_iter().map(fill).collect()
}
