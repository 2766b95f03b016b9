//! Groups of tokens that share nothing but time, each decided on its own: a sum of searches in place of their product.
//!
//! A target about one group is unreachable if it is so in that group alone. In a deadlock some group is stuck and has
//! no timer left, which is a deadlock of that group alone. The converse holds only for a run in which no time passes,
//! since another group may keep time from passing.

use itertools::Itertools;

use super::tuning::GROUP_BONUS;
use super::{Engine, Method, Shared, decide_by};
use crate::budget::Stop;
use crate::engines::explore::{Answer, Options, Purpose, Question};
use crate::system::groups::Partition;
use crate::system::lower::{Run, System, Target};

#[derive(Default)]
pub struct Groups(Option<Split>);

struct Split {
    partition: Partition,
    /// For each target, the groups that have yet to rule it out, with their parts of it. None if that cannot be done.
    parts: Vec<Option<Vec<(usize, Target)>>>,
}

impl Engine for Groups {
    fn turn(&mut self, Shared { status, solver, options, .. }: &mut Shared, until: u64) -> Result<bool, Stop> {
        let (system, question) = (status.system, status.question);
        self.0 = self.0.take().or_else(|| Split::new(system, question));
        let Some(split) = &mut self.0 else { return Ok(false) };
        let grant = until - solver.effort();
        solver.spend(grant as usize);
        let methods = Method::ALL.into_iter().filter(|&method| method != Method::Groups).collect_vec();
        let options = Options { checkpoint: None, ..(*options).clone() };
        let pending = |split: &Split, open: Vec<usize>| {
            let parts = open
                .into_iter()
                .flat_map(|at| split.parts[at].iter().flatten().map(move |part| (part.0, (at, part.1.clone()))));
            parts.into_group_map().into_iter().sorted_by_key(|(group, _)| *group).collect_vec()
        };
        for (group, mut parts) in pending(split, status.open()) {
            parts.retain(|&(target, _)| status.is_open(target));
            if status.is_satisfied() {
                break;
            }
            let targets = parts.iter().map(|(at, part)| match status.purpose(*at) {
                // Only its run tells whether time had to pass.
                Purpose::Census if is_timed(system) => (part.clone(), Purpose::Witness),
                purpose => (part.clone(), purpose),
            });
            let alone = Question { targets: targets.collect(), ..Question::default() };
            let attempt = solver.budget().within_effort(grant * GROUP_BONUS).attempt();
            let answers =
                decide_by(&methods, &split.partition.alone(system, group), &alone, &options, &attempt.budget).each;
            solver.budget().check()?;
            let is_cut = answers.contains(&Answer::Open(Stop::Effort));
            for ((target, part), answer) in parts.into_iter().zip(answers) {
                let is_reached = matches!(answer, Answer::Reached(_));
                match split.record(system, group, target, &part, answer) {
                    Some(answer) => status.settle(target, answer),
                    None if is_reached => status.waive(target),
                    None => {}
                }
            }
            if is_cut {
                return Ok(true);
            }
            attempt.keep();
        }
        Ok(false)
    }
}

fn is_timed(system: &System) -> bool {
    system.transitions.iter().any(|step| step.timing.is_waiting())
}

impl Split {
    /// None unless there are several groups.
    fn new(system: &System, question: &Question) -> Option<Split> {
        let partition = Partition::new(system)?;
        let parts = question.targets.iter().map(|(target, _)| partition.parts_of(system, target)).collect();
        Some(Split { partition, parts })
    }

    /// Takes note of one group's answer, and gives the system's if that is now known.
    fn record(
        &mut self,
        system: &System,
        group: usize,
        target: usize,
        part: &Target,
        answer: Answer,
    ) -> Option<Answer> {
        let waits = |run: &Run| run.steps.iter().any(|step| system.transitions[step.transition].timing.is_waiting());
        match answer {
            Answer::Open(Stop::Effort) => None,
            Answer::Unreachable => {
                let parts = self.parts[target].as_mut()?;
                parts.retain(|part| part.0 != group);
                parts.is_empty().then_some(Answer::Unreachable)
            }
            Answer::Reached(run) if *part != Target::Deadlock && !run.as_ref().is_some_and(waits) => {
                let with_all_tokens = |mut run: Run| {
                    for (value, cell) in run.initial.iter_mut().zip(system.cells.iter()) {
                        *value = cell.initial.unwrap_or(*value);
                    }
                    run
                };
                Some(Answer::Reached(run.map(with_all_tokens)))
            }
            Answer::Reached(_) | Answer::Open(_) => {
                self.parts[target] = None;
                None
            }
        }
    }
}
