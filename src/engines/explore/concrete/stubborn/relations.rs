//! Which rules do not accord, and which can make a condition true. Each answer is worked out when it is first needed.
//!
//! Two rules *accord* if, wherever both are enabled, neither disables the other and their order makes no difference.
//! That is shown by rewriting terms, for each value of a counter that both write, such as the length of a channel: so
//! its two ends accord. What cannot be shown counts as a conflict.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::engines::explore::concrete::machine::{Effect, Machine, Rule};
use crate::engines::explore::concrete::scalars::range;
use crate::front::model::Id;
use crate::system::footprint::cells_of;
use crate::system::formula::{CellId, Substitution, Term};
use crate::system::lower::{System, Timing};

/// The most values of a counter for which two rules are compared.
const MOST_CASES: i128 = 40;
/// A rule that shares cells with more others is taken to conflict with all that can be enabled beside it.
const MOST_COMPARED: usize = 400;
/// The effort of rewriting one guard or write.
const TERM_EFFORT: u64 = 1;

pub struct Relations {
    /// Steps and targets. A target stands here once for each of its alternatives.
    pub rules: Vec<Rule>,
    /// For each rule of the machine, its position here if it is a step that is not left out.
    pub steps: Vec<Option<usize>>,
    pub effort: u64,
    readers: Vec<Vec<usize>>,
    writers: Vec<Vec<usize>>,
    conflicts: Vec<Option<Rc<[usize]>>>,
    accords: FxHashMap<(usize, usize), bool>,
    enablers: FxHashMap<Term, Rc<[usize]>>,
    /// A rule for one value of a counter, if it can be enabled then.
    cases: FxHashMap<(usize, CellId, Term), Option<Rc<Rule>>>,
}

impl Relations {
    /// The passing of time is left out: it is disabled for as long as the due step of a stubborn set is enabled.
    /// So are steps that change nothing, unless `loops_matter`.
    pub fn new(system: &System, machine: &Machine, loops_matter: bool) -> Relations {
        let (mut rules, mut steps) = (vec![], vec![]);
        for rule in &machine.rules {
            let waits = rule.steps.first().is_some_and(|step| system.transitions[step.transition].timing.is_waiting());
            let counts = !rule.writes().is_empty() || loops_matter && matches!(rule.effect, Effect::Next { .. });
            steps.push((counts && !waits).then_some(rules.len()));
            rules.extend(steps[steps.len() - 1].map(|_| rule.clone()));
        }
        // A step that can be taken is enabled in some state that the search comes to, and so is a target like it.
        let guards: rustc_hash::FxHashSet<Term> = rules.iter().map(|rule| rule.guard).collect();
        let targets =
            machine.rules.iter().filter(|rule| matches!(rule.effect, Effect::Meets(_) | Effect::Outgrows(..)));
        for rule in targets.filter(|rule| !guards.contains(&rule.guard)) {
            let alternative = |guard| Rule { guard, effect: rule.effect.clone(), steps: vec![] };
            rules.extend(rule.guard.disjuncts().into_iter().map(alternative));
        }
        let (mut readers, mut writers) = (vec![vec![]; machine.vars.len()], vec![vec![]; machine.vars.len()]);
        for (at, rule) in rules.iter().enumerate() {
            rule.reads().iter().for_each(|cell| readers[cell.index()].push(at));
            rule.writes().iter().for_each(|(cell, _)| writers[cell.index()].push(at));
        }
        let (conflicts, effort) = (vec![None; rules.len()], 4 * TERM_EFFORT * rules.len() as u64);
        let (accords, enablers, cases) = Default::default();
        Relations { rules, steps, effort, readers, writers, conflicts, accords, enablers, cases }
    }

    /// The rules that may not accord with a step.
    pub fn conflicts(&mut self, machine: &Machine, step: usize) -> Rc<[usize]> {
        if let Some(known) = &self.conflicts[step] {
            return known.clone();
        }
        let rule = &self.rules[step];
        let written =
            rule.writes().iter().flat_map(|(cell, _)| [&self.readers[cell.index()], &self.writers[cell.index()]]);
        let read = rule.reads().into_iter().map(|cell| &self.writers[cell.index()]);
        let mut others = written.chain(read).flatten().copied().sorted_unstable().dedup().collect_vec();
        let is_affordable = others.len() <= MOST_COMPARED;
        others.retain(|&other| {
            self.effort += TERM_EFFORT;
            if other == step || (self.rules[step].guard & self.rules[other].guard).is_false() {
                return false;
            }
            let pair = (step.min(other), step.max(other));
            let accords =
                self.accords.get(&pair).copied().unwrap_or_else(|| is_affordable && self.accord(machine, step, other));
            self.accords.insert(pair, accords);
            !accords
        });
        self.conflicts[step].insert(others.into()).clone()
    }

    fn accord(&mut self, machine: &Machine, one: usize, two: usize) -> bool {
        let rules = [&self.rules[one], &self.rules[two]];
        let cost = TERM_EFFORT * (2 + rules[0].writes().len() + rules[1].writes().len()) as u64;
        self.effort += cost;
        let Some((counter, (low, high))) = shared_counter(machine, rules[0], rules[1]) else {
            return commute(machine, rules, [rules[1], rules[0]]);
        };
        (low..=high).map(Term::int).all(|count| {
            let firsts = self.case(machine, one, counter, count).zip(self.case(machine, two, counter, count));
            let Some((one_first, two_first)) = firsts.filter(|(a, b)| !(a.guard & b.guard).is_false()) else {
                return true;
            };
            self.effort += cost;
            let mut after = |first: &Rule, second: usize| {
                self.case(machine, second, counter, first.writes().iter().find(|write| write.0 == counter)?.1)
            };
            let later = after(&two_first, one).zip(after(&one_first, two));
            later.is_some_and(|(one, two)| commute(machine, [&one_first, &two], [&two_first, &one]))
        })
    }

    fn case(&mut self, machine: &Machine, rule: usize, counter: CellId, count: Term) -> Option<Rc<Rule>> {
        let case = self.cases.entry((rule, counter, count)).or_insert_with(|| {
            self.effort += TERM_EFFORT * self.rules[rule].writes().len() as u64;
            self.rules[rule].rewritten(&mut Substitution::new([(machine.vars[counter], count)])).map(Rc::new)
        });
        case.clone()
    }

    /// The steps that may make `condition` true.
    pub fn enablers(&mut self, machine: &Machine, condition: Term) -> Rc<[usize]> {
        let enablers = self.enablers.entry(condition).or_insert_with(|| {
            let writers = cells_of([condition]).into_iter().flat_map(|cell| &self.writers[cell.index()]);
            let can_enable = |&step: &usize| {
                let step = &self.rules[step];
                self.effort += 2 * TERM_EFFORT;
                !Term::all([step.guard, !condition, before(machine, step).apply(condition)]).is_false()
            };
            writers.copied().sorted_unstable().dedup().filter(can_enable).collect()
        });
        enablers.clone()
    }
}

/// Whether the rule of a step makes time stand still, and rules out a deadlock.
pub fn is_due(system: &System, rule: &Rule) -> bool {
    let step = rule.steps.first().map(|step| &system.transitions[step.transition]);
    step.is_some_and(|step| step.timing == Timing::Due && !step.optional)
}

fn before(machine: &Machine, rule: &Rule) -> Substitution {
    Substitution::new(rule.writes().iter().map(|&(cell, value)| (machine.vars[cell], value)))
}

/// A cell of few values that both rules add a constant to.
fn shared_counter(machine: &Machine, one: &Rule, two: &Rule) -> Option<(CellId, (i128, i128))> {
    let counts = |rule: &Rule, cell: CellId| {
        let var = machine.vars[cell];
        var.sort().is_number()
            && rule.writes().iter().any(|&(written, value)| written == cell && (value - var).is_ground())
    };
    let mut counters =
        one.writes().iter().map(|&(cell, _)| cell).filter(|&cell| counts(one, cell) && counts(two, cell));
    counters.find_map(|cell| Some((cell, range(machine.vars[cell]).filter(|(low, high)| high - low < MOST_CASES)?)))
}

/// Whether, wherever both orders can begin, both go through and end alike.
fn commute(machine: &Machine, order: [&Rule; 2], reverse: [&Rule; 2]) -> bool {
    let both = order[0].guard & reverse[0].guard;
    let known = both.conjuncts();
    let outcome = |[first, second]: [&Rule; 2]| {
        let mut earlier = before(machine, first);
        let needed = earlier.apply(second.guard).conjuncts();
        needed.into_iter().all(|part| known.contains(&part) || (both & !part).is_false()).then(|| {
            let late = second.writes().iter().map(|&(cell, value)| (cell, earlier.apply(value)));
            let writes = late.chain(first.writes().iter().copied()).unique_by(|&(cell, _)| cell);
            writes.filter(|&(cell, value)| value != machine.vars[cell]).sorted_unstable().collect_vec()
        })
    };
    outcome(order).is_some_and(|writes| Some(writes) == outcome(reverse))
}
