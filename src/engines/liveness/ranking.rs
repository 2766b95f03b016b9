//! Proofs that steps cannot come for ever, by the solver and by what is reachable, where `structure` sees too little.
//!
//! A bounded measure that none of the steps raises is constant from some point on, so from then on each step keeps it.
//! That rules out some steps, after which further measures may never rise: a lexicographic ranking function.

use indexmap::IndexSet;
use itertools::Itertools;

use super::structure::{self, Suspects};
use crate::budget::{Budget, Stop};
use crate::engines::explore::{Answer, Options, Purpose, Question};
use crate::engines::prove;
use crate::engines::solver::{Solver, known};
use crate::engines::transformer::without_quantifiers;
use crate::system::formula::{Op, Sort, Substitution, Term, variables};
use crate::system::lower::{Project, System, Target, TransitionId, Way};

pub fn rules_out_timelock(project: &Project, effort: u64, budget: &Budget) -> bool {
    all_end(&project.system, structure::timelock_suspects(project).into_iter(), effort, budget)
}

pub fn rules_out_starvation(project: &Project, effort: u64, budget: &Budget) -> bool {
    all_end(&project.system, structure::starvation_suspects(project), effort, budget)
}

fn all_end(system: &System, mut suspects: impl Iterator<Item = Suspects>, effort: u64, budget: &Budget) -> bool {
    let budget = budget.attempt().budget.within_effort(effort);
    let solver = Solver::new(&budget).with_query_effort(effort);
    suspects.all(|suspects| Ranking { system, solver: &solver, effort }.ends(suspects) == Ok(true))
}

struct Ranking<'a> {
    system: &'a System,
    solver: &'a Solver,
    effort: u64,
}

/// A step that may come for ever, and what holds whenever it does.
struct Recurring {
    id: TransitionId,
    guard: Term,
    before: Substitution,
}

impl Ranking<'_> {
    fn ends(&self, Suspects { steps, context }: Suspects) -> Result<bool, Stop> {
        let context = without_quantifiers(context);
        if !self.is_possible(context)? {
            return Ok(true);
        }
        let recurring = |id: TransitionId| {
            let step = &self.system.transitions[id];
            // What is left out only adds runs.
            let plain = (step.guard & context).conjuncts().into_iter().filter(|part| !part.has_bound_variable());
            Recurring { id, guard: Term::all(plain), before: self.system.before(step) }
        };
        let mut steps = steps.into_iter().map(recurring).collect_vec();
        self.peel(&mut steps)?;
        if !steps.is_empty() {
            self.keep_reachable(&mut steps, context);
            self.peel(&mut steps)?;
        }
        Ok(steps.is_empty())
    }

    fn peel(&self, steps: &mut Vec<Recurring>) -> Result<(), Stop> {
        let mut measures = self.measures(steps);
        loop {
            let known = measures.len();
            for measure in std::mem::take(&mut measures) {
                if self.may_raise(steps, measure)? {
                    measures.push(measure);
                } else {
                    steps
                        .iter_mut()
                        .for_each(|step| step.guard = step.guard & measure.at_most(step.before.apply(measure)));
                }
            }
            for step in std::mem::take(steps) {
                if self.is_possible(step.guard)? {
                    steps.push(step);
                }
            }
            if steps.is_empty() || measures.len() == known {
                return Ok(());
            }
        }
    }

    /// Integers with a least value: the cells that the steps both test and write, from either end; and whether a cell
    /// has a constant that they test it for, or write.
    fn measures(&self, steps: &[Recurring]) -> Vec<Term> {
        let guards = steps.iter().map(|step| step.guard);
        let tested: IndexSet<Term> = guards.clone().flat_map(|guard| variables(guard).to_vec()).collect();
        let writes = steps.iter().flat_map(|step| &self.system.transitions[step.id].writes);
        let writes = writes.map(|&(cell, value)| (self.system.cells[cell].var, value));
        let writes = writes.filter(|(cell, _)| tested.contains(cell)).collect_vec();
        let written: IndexSet<Term> = writes.iter().map(|&(cell, _)| cell).collect();

        let tests = Term::subterms(guards)
            .into_iter()
            .filter(|test| matches!((test.op(), test.args()), (Op::Is(_), [cell]) if written.contains(cell)));
        let results = writes.iter().filter(|(_, value)| value.is_ground()).map(|&(cell, value)| cell.equals(value));
        let flags = written.iter().copied().filter(|cell| cell.sort() == Sort::Bool);
        let conditions = flags.chain(tests).chain(results).map(|condition| condition.literal().0).unique();
        let counts = conditions.map(|condition| condition.ite(Term::int(1), Term::int(0)));
        let numbers = written.iter().copied().filter(|cell| cell.sort() == Sort::Int).chain(counts);
        numbers.flat_map(|number| [number, -number]).filter(|measure| measure.bounds().low.is_some()).collect()
    }

    fn may_raise(&self, steps: &mut [Recurring], measure: Term) -> Result<bool, Stop> {
        self.solver.spend(1 + steps.len() / 4);
        for step in steps {
            let rises = measure.below(step.before.apply(measure));
            if !rises.is_false() && self.is_possible(step.guard & rises)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_possible(&self, condition: Term) -> Result<bool, Stop> {
        if self.solver.effort() > self.effort {
            return Err(Stop::Effort);
        }
        Ok(known(self.solver.satisfiable(condition))? != Some(false))
    }

    /// Drops the steps that no run takes where `context` holds.
    fn keep_reachable(&self, steps: &mut Vec<Recurring>, context: Term) {
        let target = |step: &Recurring| {
            let condition = self.system.transitions[step.id].guard & context;
            (Target::Any(vec![Way { condition, step: Some(step.id) }]), Purpose::Census)
        };
        let question = Question { targets: steps.iter().map(target).collect(), ..Question::default() };
        let mut answers =
            prove::decide(self.system, &question, &Options::default(), self.solver.budget()).each.into_iter();
        steps.retain(|_| answers.next() != Some(Answer::Unreachable));
    }
}
