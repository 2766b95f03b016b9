//! What a transition is in the model's terms: its move, its protocol, its messages and the time that it takes.

use super::control::Move;
use super::formula::Term;
use super::lower::{Project, Scope, TransitionId};
use crate::front::model::{Arm, Message, ProtocolId};

/// The user's protocol that applies in a transition.
pub fn protocol_of(project: &Project, id: TransitionId) -> Option<ProtocolId> {
    Some(move_of(project, id).call(&project.model)?.1.protocol)
}

pub fn move_of(project: &Project, id: TransitionId) -> &Move {
    &project.control.moves[project.system.transitions[id].source]
}

/// The messages of a transition, each with the position of its call.
pub fn messages(project: &Project, id: TransitionId) -> impl Iterator<Item = (usize, &Message)> {
    let calls = move_of(project, id).calls.iter().enumerate();
    calls.flat_map(|(at, (_, call))| project.model.protocols[call.protocol].messages.iter().map(move |it| (at, it)))
}

/// Every term that a transition evaluates: its guard, the values written, and what its messages carry.
pub fn terms_read(project: &Project, id: TransitionId) -> Vec<Term> {
    let transition = &project.system.transitions[id];
    let carried = messages(project, id).flat_map(|(call, message)| {
        let parts = message.args.iter().chain(&message.from.indexes).chain(&message.to.indexes).chain(&message.when);
        parts.flat_map(move |part| project.evaluate(part, Scope::Step(id, call)).leaves)
    });
    transition.writes.iter().map(|&(_, value)| value).chain([transition.guard]).chain(carried).collect()
}

/// The milliseconds that pass, if the transition is the passing of time.
pub fn tick(project: &Project, id: TransitionId) -> Option<Term> {
    let mut calls = move_of(project, id).calls.iter().enumerate();
    calls.find_map(|(at, (_, call))| {
        let amount = project.model.protocols[call.protocol].pace.elapsed()?;
        Some(project.evaluate(amount, Scope::Step(id, at)).leaves[0])
    })
}

/// The condition that a transition takes an arm of its protocol.
pub fn takes_arm(project: &Project, arm: &Arm, id: TransitionId) -> Term {
    Term::any(arm.conditions.iter().map(|condition| project.taken(Some(condition), id, 0)))
}

/// The requirements of the transition's protocol and of its arms, each with the condition that the step implements it.
pub fn requirements_of(project: &Project, id: TransitionId) -> Vec<(String, Term)> {
    let Some(protocol) = protocol_of(project, id).map(|it| &project.model.protocols[it]) else { return vec![] };
    let mut requirements: Vec<_> = protocol.requirements.iter().map(|name| (name.clone(), Term::bool(true))).collect();
    for arm in protocol.arms.iter().filter(|arm| !arm.requirements.is_empty()) {
        let is_taken = takes_arm(project, arm, id);
        requirements.extend(arm.requirements.iter().map(|name| (name.clone(), is_taken)));
    }
    requirements
}
