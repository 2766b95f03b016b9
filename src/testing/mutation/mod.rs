//! Mutants: the model with one small fault, as in model-based mutation testing (Aichernig and others).
//!
//! A mutant has the model's cells and places, and other terms for the transitions of one protocol. `edits` changes
//! the protocol's clauses and `slips` its transitions. An [`Imitator`] guesses cheaply whether a mutant would answer
//! otherwise, [`Mutant::infection`] says where it can, and `ioco` has the last word.

mod edits;
mod imitator;
mod infection;
mod slips;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub use imitator::{Exchange, Imitator};
pub use infection::observable_cells;

use crate::budget::Budget;
use crate::front::model::ProtocolId;
use crate::stable_hash::mix;
use crate::system::formula::Term;
use crate::system::lower::{Project, Transition, TransitionId};
use crate::testing::ioco::{Alteration, Appearance, Interface, Sides};
use edits::Edit;
use slips::Slip;

/// A longer description of a mutant is cut.
const LONGEST_DESCRIPTION: usize = 160;

pub struct Mutant {
    pub name: String,
    /// Only those that differ from the model's.
    pub alterations: Vec<Alteration>,
    /// For each of those: the condition that it is enabled and the model's step is not.
    pub liberties: Vec<Term>,
}

enum Mutation {
    Edit(Edit),
    Slip(Slip),
}

/// The mutants of the system's `protocols`, each of which comes with its transitions. Once so many transitions have
/// been `lowered` anew it makes no more, so each protocol gets its turn before any gets another.
pub fn list(
    interface: &Interface,
    sides: &Sides,
    protocols: &[(ProtocolId, Vec<TransitionId>)],
    mut lowered: usize,
    budget: &Budget,
) -> Vec<Mutant> {
    let (project, mut turns) = (interface.project, vec![]);
    let model = &project.model;
    let is_tested = |id: ProtocolId| {
        model.protocols[id].by.as_ref().is_none_or(|by| !sides.is_tester(&model.agents[by.agent].name))
    };
    let protocols = protocols.iter().filter(|(id, steps)| is_tested(*id) && !steps.is_empty()).collect_vec();
    let mut uses = edits::DefinitionUses::default();
    for (at, (protocol, steps)) in protocols.iter().enumerate() {
        let edits = edits::list(model, sides, *protocol, &mut uses).into_iter();
        let slips = slips::list(project, sides, steps).into_iter().map(|(text, it)| (text, Mutation::Slip(it)));
        let all = edits.map(|(text, it)| (text, Mutation::Edit(it))).chain(slips).collect_vec();
        let mut order = (0..all.len()).collect_vec();
        fastrand::Rng::with_seed(0).shuffle(&mut order);
        turns.extend(order.into_iter().zip(all.into_iter().enumerate()).map(|(turn, it)| (turn, at, it)));
    }
    turns.sort_by_key(|&(turn, at, _)| (turn, at));
    turns.retain(|&(_, at, _)| lowered.checked_sub(protocols[at].1.len()).map(|left| lowered = left).is_some());
    let make = |scratch: &mut Project, &(_, at, (number, ref mutation)): &(_, usize, (usize, (String, Mutation)))| {
        let ((protocol, steps), (description, mutation)) = (protocols[at], mutation);
        budget.check().ok()?;
        let alterations = alterations(interface, scratch, *protocol, steps, mutation);
        let liberty = |it: &Alteration| beyond(it.transition.guard, project.system.transitions[it.id].guard);
        let name = format!("mutant {}: {}", model.protocols[*protocol].name, shortened(description));
        let mutant = Mutant { name, liberties: alterations.iter().map(liberty).collect(), alterations };
        (!mutant.alterations.is_empty()).then_some(((at, number), mutant))
    };
    let share = turns.len().div_ceil(rayon::current_num_threads()).max(1);
    let made = turns.par_iter().with_min_len(share / 2).map_init(|| project.clone(), make).flatten();
    let mut made: Vec<_> = made.collect();
    made.sort_by_key(|(position, _)| *position);
    let mut seen = FxHashSet::default();
    let is_new = |mutant: &Mutant| {
        seen.insert(mix(mutant
            .alterations
            .iter()
            .map(|it| (it.id, behaviour(&it.transition, &it.appearance)))
            .collect_vec()))
    };
    made.into_iter().map(|(_, mutant)| mutant).filter(is_new).collect()
}

/// The condition that `guard` holds and `original` does not, without the conjuncts that they share.
fn beyond(guard: Term, original: Term) -> Term {
    let own = guard.conjuncts();
    guard & !Term::all(original.conjuncts().into_iter().filter(|part| !own.contains(part)))
}

fn shortened(description: &str) -> String {
    match description.char_indices().nth(LONGEST_DESCRIPTION) {
        Some((end, _)) => format!("{}..", &description[..end]),
        None => description.into(),
    }
}

/// A hash of all that a step does.
fn behaviour(transition: &Transition, appearance: &Appearance) -> u64 {
    let seen = appearance.variants.iter().map(|variant| {
        (variant.condition, variant.signals.iter().map(|it| (&it.route.name, &it.route.to, &it.args)).collect_vec())
    });
    mix((transition.guard, &transition.writes, seen.collect_vec()))
}

/// The `steps` of a protocol that `mutation` changes. `scratch` is a copy of the project, and is left as one.
fn alterations(
    interface: &Interface,
    scratch: &mut Project,
    protocol: ProtocolId,
    steps: &[TransitionId],
    mutation: &Mutation,
) -> Vec<Alteration> {
    let (project, mut alterations) = (interface.project, vec![]);
    if let Mutation::Edit(edit) = mutation {
        edit.apply(&mut scratch.model, protocol);
    }
    for &id in steps {
        let original = &project.system.transitions[id];
        let mut transition = match mutation {
            Mutation::Edit(_) => scratch.lower_anew(id),
            Mutation::Slip(slip) => slip.apply(project, &interface.net, id),
        };
        if project.model.protocols[protocol].is_fallback {
            transition.guard = transition.guard & original.guard;
        }
        // A mutant that only ever faults is no system.
        let is_stillborn = transition.guard.is_false() && transition.faults.len() > original.faults.len();
        if is_stillborn || original.guard.is_false() || transition.params.len() != original.params.len() {
            continue;
        }
        // Where a mutant faults, it does nothing.
        transition.faults.clear();
        scratch.system.transitions[id] = transition;
        let appearance = match mutation {
            Mutation::Edit(_) => interface.appearance_in(scratch, id),
            Mutation::Slip(_) => interface.with_writes(id, &scratch.system.transitions[id]),
        };
        let transition = std::mem::replace(&mut scratch.system.transitions[id], original.clone());
        if behaviour(&transition, &appearance) != behaviour(original, interface.appearance(id)) {
            alterations.push(Alteration { id, transition, appearance });
        }
    }
    if let Mutation::Edit(edit) = mutation {
        edit.undo(&mut scratch.model, &project.model, protocol);
    }
    alterations
}
