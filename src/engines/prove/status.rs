//! What is known so far about each target of a question, for methods that work on it together.

use std::sync::OnceLock;

use crate::budget::{Obstacle, Stop};
use crate::engines::explore::{Answer, Answers, Purpose, Question, Spread};
use crate::engines::transformer::{parameters, project};
use crate::system::formula::Term;
use crate::system::lower::{Run, System, Target, TransitionId, Way};

pub struct TargetStatus<'a> {
    pub system: &'a System,
    pub question: &'a Question,
    answers: Vec<Option<Answer>>,
    /// The targets whose run may not be a shortest one. They stay open to methods that find those.
    provisional: Vec<bool>,
    /// For each target, what kept a method from deciding it.
    obstacles: Vec<Option<Stop>>,
    /// For each transition, the states in which it has a next state or a fault.
    ready: Vec<OnceLock<Term>>,
    /// If asked for: formulas whose conjunction is inductive and excludes each refuted target.
    pub proof: Option<Vec<Term>>,
    pub safe_depth: Option<usize>,
    pub spread: Option<Spread>,
    /// The method at work, which is named in the answers if it settles a target.
    pub method: &'static str,
    /// Whether that method finds shortest runs.
    pub shortest: bool,
    pub methods: Vec<String>,
}

impl<'a> TargetStatus<'a> {
    pub fn new(system: &'a System, question: &'a Question) -> Self {
        TargetStatus {
            system,
            question,
            answers: vec![None; question.targets.len()],
            obstacles: vec![None; question.targets.len()],
            ready: vec![OnceLock::new(); system.transitions.len()],
            proof: None,
            safe_depth: None,
            spread: None,
            method: "",
            shortest: true,
            provisional: vec![false; question.targets.len()],
            methods: vec![],
        }
    }

    pub fn is_open(&self, target: usize) -> bool {
        self.answers[target].is_none() || (self.shortest && self.provisional[target])
    }

    /// Gives up the wish for shorter runs than those of `targets`.
    pub fn accept(&mut self, targets: &[usize]) {
        for &target in targets {
            self.provisional[target] = false;
        }
    }

    pub fn provisional(&self) -> Vec<usize> {
        (0..self.answers.len()).filter(|&target| self.provisional[target]).collect()
    }

    pub fn open(&self) -> Vec<usize> {
        (0..self.answers.len()).filter(|&target| self.is_open(target)).collect()
    }

    pub fn purpose(&self, target: usize) -> Purpose {
        self.question.targets[target].1
    }

    /// A violation is known, and no more are wanted.
    pub fn is_satisfied(&self) -> bool {
        let violated = |(target, answer): (usize, &Option<Answer>)| {
            self.purpose(target) == Purpose::Violation
                && !self.is_open(target)
                && matches!(answer, Some(Answer::Reached(_)))
        };
        self.question.first_violation && self.answers.iter().enumerate().any(violated)
    }

    pub fn settle(&mut self, target: usize, answer: Answer) {
        if let Answer::Open(stop) = answer {
            self.obstacles[target].get_or_insert(stop);
        } else if self.is_open(target) {
            self.provisional[target] = !self.shortest && matches!(answer, Answer::Reached(Some(_)));
            self.answers[target] = Some(answer);
            if !self.method.is_empty() && !self.methods.iter().any(|known| known == self.method) {
                self.methods.push(self.method.into());
            }
        }
    }

    /// Looks no further for a census that is probably reached, if the question is about violations.
    pub fn waive(&mut self, target: usize) {
        let has_verdict = self.question.targets.iter().any(|(_, purpose)| *purpose == Purpose::Violation);
        if has_verdict && self.purpose(target) == Purpose::Census {
            self.answers[target].get_or_insert(Answer::Open(Stop::Obstacle(Obstacle::Unawaited)));
        }
    }

    /// Settles `target` as reached, by the run that `find` gives if the target needs one.
    /// It stays open if that run cannot be had.
    pub fn reach(&mut self, target: usize, find: impl FnOnce() -> Result<Run, Stop>) -> Result<(), Stop> {
        let answer = match (self.purpose(target) != Purpose::Census).then(find).transpose() {
            Ok(run) => Answer::Reached(run),
            Err(stop) if stop.is_obstacle() => Answer::Open(stop),
            Err(stop) => return Err(stop),
        };
        self.settle(target, answer);
        Ok(())
    }

    /// Settles `targets` as unreachable, given an `invariant` that excludes them.
    pub fn refute(&mut self, targets: &[usize], invariant: impl FnOnce() -> Term) {
        if let Some(proof) = self.proof.as_mut().filter(|_| !targets.is_empty()) {
            proof.push(invariant());
        }
        for &target in targets {
            self.settle(target, Answer::Unreachable);
        }
    }

    pub fn ready(&self, id: TransitionId) -> Term {
        let transition = &self.system.transitions[id];
        *self.ready[id.0 as usize].get_or_init(|| project(transition.enabled(), &parameters(transition)))
    }

    /// The ways to meet a target, with a deadlock spelled out.
    pub fn ways(&self, target: usize) -> Vec<Way> {
        match &self.question.targets[target].0 {
            Target::Any(ways) => ways.clone(),
            Target::Deadlock => {
                let obliged = self.system.transitions.entries().filter(|(_, transition)| !transition.optional);
                vec![Way {
                    condition: self.system.waiting & Term::all(obliged.map(|(id, _)| !self.ready(id))),
                    step: None,
                }]
            }
        }
    }

    /// For each way of an open target other than a deadlock, the states in which it can be met.
    pub fn open_conditions(&self) -> impl Iterator<Item = Term> {
        let ways = self.open().into_iter().flat_map(|target| stated_ways(&self.question.targets[target].0));
        ways.map(|way| {
            way.step.map_or(way.condition, |id| project(way.condition, &parameters(&self.system.transitions[id])))
        })
    }

    /// The answers, where `why` words the reason for an open one from its own obstacle, if it met one.
    pub fn close(self, why: impl Fn(Option<Stop>) -> Stop) -> Answers {
        let each = self.answers.into_iter().zip(self.obstacles);
        let each = each.map(|(answer, obstacle)| answer.unwrap_or_else(|| Answer::Open(why(obstacle)))).collect();
        Answers { each, safe_depth: self.safe_depth, methods: self.methods, spread: self.spread, blind_spots: vec![] }
    }
}

/// The ways that a target lists; none for a deadlock.
pub fn stated_ways(target: &Target) -> &[Way] {
    match target {
        Target::Any(ways) => ways,
        Target::Deadlock => &[],
    }
}
