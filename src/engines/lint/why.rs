//! Why a protocol or goal is never reached: a smallest set of the model's conditions that rules it out.
//!
//! Conditions are dropped from a copy of the model for as long as the target is still proved unreachable. The copy
//! must have every run of the model, whatever the dropped conditions were. So a step that has lost one is no longer due:
//! it might not be enabled, and must not keep time from passing.

use std::fmt;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use super::Status;
use crate::budget::Budget;
use crate::engines::explore::{self, Answer, Purpose, Question};
use crate::engines::reach;
use crate::engines::trace::{self, Detail, Trace, story};
use crate::front::model::{
    BinaryOp, EdgeId, Effect, Expr, ExprKind, Guard, Location, MapId, Model, NodeKind, ProtocolId, Span, Type, Value,
};
use crate::system::control::Via;
use crate::system::formula::Term;
use crate::system::lower::{Project, Scope, System, Target, Timing, Transition, Way};

/// For each weakened model. A condition stays if the proof without it takes more.
const ATTEMPT_EFFORT: u64 = 2_000_000;
/// For all of them, unless the budget has a time limit of its own.
const DEFAULT_TIME: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub enum Subject {
    Protocol(ProtocolId),
    Goal(usize),
    /// A step takes a token along it, in any copy of the map.
    Edge(MapId, EdgeId),
}

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub name: String,
    pub status: Status,
    /// If it is unreachable: conditions that rule it out together with the maps, whatever the others are.
    pub conflict: Vec<Condition>,
    /// Each condition of the conflict is shown to be needed.
    pub minimal: bool,
    /// Why it is undecided, or unreachable with no conflict.
    pub reason: Option<String>,
    pub trace: Option<Trace>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Condition {
    /// Such as `precondition of reserve` or `initial value`.
    pub role: String,
    pub text: String,
    pub location: Location,
}

/// The protocols and goals of a model, by name.
pub fn subjects(model: &Model) -> impl Iterator<Item = (&str, Subject)> {
    let protocols = model.protocols.entries().filter(|(_, protocol)| !protocol.generated);
    let goals = model.goals.iter().enumerate().map(|(at, goal)| (goal.name.as_str(), Subject::Goal(at)));
    protocols.map(|(id, protocol)| (protocol.name.as_str(), Subject::Protocol(id))).chain(goals)
}

pub fn why(
    project: &Project,
    name: &str,
    subject: Subject,
    options: &explore::Options,
    detail: Detail,
    budget: &Budget,
) -> Explanation {
    let undecided = Explanation {
        name: name.into(),
        status: Status::Undecided,
        conflict: vec![],
        minimal: false,
        reason: None,
        trace: None,
    };
    match reach::decide(project, &project.system, &question(project, subject), options, budget).each.swap_remove(0) {
        Answer::Unreachable => {}
        Answer::Open(stop) => return Explanation { reason: Some(stop.to_string()), ..undecided },
        Answer::Reached(run) => {
            return match trace::replay(project, &run.unwrap_or_default(), detail, budget) {
                Ok(trace) => Explanation { status: Status::Reachable, trace: Some(trace), ..undecided },
                Err(mismatch) => {
                    Explanation { reason: Some(format!("a trace does not replay: {mismatch}")), ..undecided }
                }
            };
        }
    }
    let budget = budget.or_within(DEFAULT_TIME);
    let conditions = weaken(&project.model, subject, &|_| true).0.conditions;
    let (kept, minimal) = minimise(conditions.len(), &budget, |kept| {
        let keep = |at| kept.binary_search(&at).is_ok();
        let (sieve, weaker) = weaken(&project.model, subject, &keep);
        let attempt = Project::new(weaker).ok()?;
        let (system, question) = (sieve.patient_system(&attempt), question(&attempt, subject));
        let budget = budget.within_effort(ATTEMPT_EFFORT);
        match reach::decide_untimed(&attempt, &system, &question, options, &budget).each.swap_remove(0) {
            Answer::Open(_) => None,
            answer => Some(answer == Answer::Unreachable),
        }
    });
    let conflict = kept
        .into_iter()
        .map(|at| conditions[at].clone())
        .sorted_by_key(|condition| condition.location.line)
        .collect_vec();
    let reason = conflict.is_empty().then(|| "the maps and types alone rule it out, whatever the conditions".into());
    Explanation { status: Status::Unreachable, conflict, minimal, reason, ..undecided }
}

fn question(project: &Project, subject: Subject) -> Question {
    let target = match subject {
        Subject::Protocol(protocol) => project.applications()[protocol].clone(),
        Subject::Goal(goal) => Target::state(project.condition(&project.model.goals[goal].condition, Scope::Global)),
        Subject::Edge(map, edge) => along(project, map, edge),
    };
    // As a violation, the target ends the search as soon as it is met.
    Question { targets: vec![(target, Purpose::Violation)], first_violation: true, exhaustive: false }
}

fn along(Project { control, system, .. }: &Project, map: MapId, edge: EdgeId) -> Target {
    let is_it = |via: &Via| matches!(*via, Via::Edge(copy, id) if id == edge && control.instances[copy].map == map);
    let steps = system.transitions.entries().filter(|(_, it)| control.moves[it.source].passage.via.iter().any(is_it));
    Target::Any(steps.map(|(id, transition)| Way { condition: transition.guard, step: Some(id) }).collect())
}

/// Drops ever smaller runs of `0..count`, from the end, as long as `conflict` is sure of what is left.
/// Also says whether it always answered for single items.
fn minimise(count: usize, budget: &Budget, mut conflict: impl FnMut(&[usize]) -> Option<bool>) -> (Vec<usize>, bool) {
    let (mut kept, mut minimal) = ((0..count).collect_vec(), true);
    for size in std::iter::successors(Some(count.max(1)), |&size| (size > 1).then(|| size.div_ceil(2))) {
        let mut end = kept.len();
        while end > 0 {
            if budget.check().is_err() {
                return (kept, false);
            }
            let start = end.saturating_sub(size);
            let without = [&kept[..start], &kept[end..]].concat();
            match conflict(&without) {
                Some(true) => kept = without,
                answer => minimal &= size > 1 || answer.is_some(),
            }
            end = start;
        }
    }
    (kept, minimal)
}

/// The conditions of a model, those of the subject first, and the model without those that `keep` refuses.
fn weaken<'a>(model: &'a Model, subject: Subject, keep: &'a dyn Fn(usize) -> bool) -> (Sieve<'a>, Model) {
    let (mut weaker, mut sieve) = (model.clone(), Sieve { model, keep, conditions: vec![], loosened: vec![] });
    let own = |id: ProtocolId| matches!(subject, Subject::Protocol(own) if own == id);
    if let Subject::Goal(goal) = subject {
        sieve.conjuncts(&mut weaker.goals[goal].condition, "goal");
    }
    let protocols = model
        .protocols
        .entries()
        .filter(|(_, protocol)| !protocol.generated)
        .sorted_by_key(|&(id, _)| !own(id))
        .collect_vec();
    for (id, protocol) in &protocols {
        let role = format!("precondition of {}", protocol.name);
        weaker.protocols[*id].preconditions.iter_mut().for_each(|precondition| sieve.conjuncts(precondition, &role));
    }
    for map in weaker.maps.iter_mut().filter(|map| !map.generated) {
        let guards = map.edges.iter().filter_map(|edge| {
            if let Guard::When(guard) = &edge.guard { Some((edge.from, guard.clone())) } else { None }
        });
        let guards = guards.into_group_map();
        for edge in map.edges.iter_mut() {
            // `else` is spelled out, or dropping another branch's guard would close this one.
            if let Guard::Else = edge.guard {
                let others = guards
                    .get(&edge.from)
                    .into_iter()
                    .flatten()
                    .cloned()
                    .reduce(|a, b| formula(ExprKind::Binary(BinaryOp::Or, a, b), edge.span));
                edge.guard =
                    Guard::When(others.map_or(truth(edge.span), |others| formula(ExprKind::Not(others), edge.span)));
            }
            if let Guard::When(guard) = &mut edge.guard {
                sieve.conjuncts(guard, &format!("guard at {}", map.nodes[edge.from].title()));
            }
        }
        for node in map.nodes.iter_mut() {
            let role = format!("guard of {}", node.title());
            match &mut node.kind {
                NodeKind::Start { guard: Some(guard), .. } => sieve.conjuncts(guard, &role),
                NodeKind::Wait(wait) if !wait.is_timer => {
                    wait.condition.iter_mut().for_each(|guard| sieve.conjuncts(guard, &role))
                }
                NodeKind::Stub { plugins, .. } if plugins.len() == 1 => {
                    if let Guard::When(guard) = &mut plugins[0].guard {
                        sieve.conjuncts(guard, &role);
                    }
                }
                _ => {}
            }
        }
    }
    weaker.assumptions.iter_mut().for_each(|assumption| sieve.conjuncts(assumption, "assumption"));
    for attribute in weaker.attributes.iter_mut().filter(|attribute| !attribute.generated) {
        let (name, ty, span) = (&attribute.name, &attribute.ty, attribute.span);
        attribute.initial.take_if(|value| !sieve.keeps("initial value", format!("{name} = {}", ty.show(value)), span));
    }
    for (id, protocol) in protocols {
        weaker.protocols[id]
            .effects
            .iter_mut()
            .for_each(|effect| sieve.effect(effect, &format!("effect of {}", protocol.name)));
    }
    (sieve, weaker)
}

struct Sieve<'a> {
    model: &'a Model,
    keep: &'a dyn Fn(usize) -> bool,
    conditions: Vec<Condition>,
    /// The guards, preconditions and formula parts that have lost something.
    loosened: Vec<Span>,
}

impl Sieve<'_> {
    /// The system of the `weaker` project, in which only the steps that have lost no condition are due.
    fn patient_system(&self, weaker: &Project) -> System {
        let Project { model, control, system, clock, .. } = weaker;
        let Some(clock) = clock else { return system.clone() };
        let is_loosened = |step: &Transition| {
            let step = &control.moves[step.source];
            let protocols = step.calls.iter().map(|(_, call)| &model.protocols[call.protocol]);
            let conditions = protocols.flat_map(|protocol| {
                let formulas = protocol.effects.iter().filter_map(|effect| effect.parts().1);
                protocol.preconditions.iter().chain(formulas)
            });
            conditions.chain(step.tests.iter().map(|test| &test.condition)).any(|it| self.loosened.contains(&it.span))
        };
        let due = system.transitions.entries().filter(|(_, step)| step.timing == Timing::Due && !is_loosened(step));
        let (mut patient, mut enabled) = (clock.without_urgency(system), vec![]);
        for (id, step) in due {
            patient.transitions[id].timing = Timing::Due;
            enabled.push(step.close(step.enabled()));
        }
        let quiet = !Term::any(enabled);
        for wait in patient.transitions.iter_mut().filter(|step| step.timing.is_waiting()) {
            wait.guard = wait.guard & quiet;
        }
        patient
    }

    fn keeps(&mut self, role: &str, text: String, span: Span) -> bool {
        self.conditions.push(Condition { role: role.into(), text, location: self.model.sources.location(span) });
        (self.keep)(self.conditions.len() - 1)
    }

    fn conjuncts(&mut self, condition: &mut Expr, role: &str) {
        let (model, span) = (self.model, condition.span);
        let parts = condition.conjuncts();
        let kept = parts.iter().filter(|part| self.keeps(role, written(model, part), part.span)).collect_vec();
        if kept.len() < parts.len() {
            self.loosened.push(span);
            let both = |all: Expr, part: &&Expr| formula(ExprKind::Binary(BinaryOp::And, all, (*part).clone()), span);
            *condition = kept.into_iter().fold(truth(span), both);
        }
    }

    /// Without an effect, what it writes may become anything: a formula mentions it, and is true at once.
    fn effect(&mut self, effect: &mut Effect, role: &str) {
        let show = |expr| self.model.show(expr);
        let (text, mention) = match &mut *effect {
            Effect::If(_, inner) => return self.effect(inner, role),
            Effect::Formula(relation) => (show(relation), relation.clone()),
            Effect::Assign { target, value } => (format!("{} := {}", show(target), show(value)), primed(target)),
            Effect::Add { list, item, .. } => (format!("{} is added to {}", show(item), show(list)), primed(list)),
            Effect::Remove { list, .. } | Effect::RemoveAt { list, .. } => {
                (format!("an item is removed from {}", show(list)), primed(list))
            }
        };
        let span = mention.span;
        if !is_generated(self.model, &mention) && !self.keeps(role, text, span) {
            if matches!(effect, Effect::Formula(_)) {
                self.loosened.push(span);
            }
            *effect = Effect::Formula(formula(ExprKind::Binary(BinaryOp::Or, truth(span), mention), span));
        }
    }
}

/// Whether it is part of what a channel, timer or stub was expanded to.
fn is_generated(model: &Model, expr: &Expr) -> bool {
    expr.any(&mut |part| matches!(*part.kind, ExprKind::Attribute(id) if model.attributes[id].generated))
}

/// A condition as its author would know it: `expire T`, not the test of a hidden attribute.
fn written(model: &Model, condition: &Expr) -> String {
    if is_generated(model, condition) {
        model.sources.text(condition.span).split_whitespace().join(" ")
    } else {
        model.show(condition)
    }
}

fn formula(kind: ExprKind, span: Span) -> Expr {
    Expr::new(kind, Type::Bool, span)
}

fn truth(span: Span) -> Expr {
    formula(ExprKind::Constant(Value::Bool(true)), span)
}

/// `target' == target`.
fn primed(target: &Expr) -> Expr {
    let next = Expr::new(ExprKind::Next(target.clone()), target.ty.clone(), target.span);
    formula(ExprKind::Binary(BinaryOp::Equal, next, target.clone()), target.span)
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.trace, &self.reason) {
            (Some(trace), _) => write!(f, "{} is reached:\n{}", self.name, story(trace)),
            (_, Some(reason)) => writeln!(f, "{} is {}: {reason}", self.name, self.status),
            _ => {
                let claim = if self.minimal { "and each is needed for that" } else { "though fewer may do" };
                writeln!(f, "{} is unreachable. These conditions rule it out, {claim}:", self.name)?;
                self.conflict
                    .iter()
                    .try_for_each(|Condition { role, text, location }| writeln!(f, "  {text}    {role} ({location})"))
            }
        }
    }
}
