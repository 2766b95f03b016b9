//! Where a mutant does something else than the model. One that never does is equivalent to it.

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use super::Mutant;
use crate::engines::directed::{Manner, StepKind};
use crate::front::model::{Id, Table};
use crate::system::footprint::{cells_of, cone};
use crate::system::formula::{CellId, Term};
use crate::system::lower::{Transition, TransitionId, Way};
use crate::testing::coverage::taking_input;
use crate::testing::ioco::{Alteration, Interface, Variant, carries};

/// The cells that can bear on what a tester sees: on a guard, a message or the time, at once or through writes.
pub fn observable_cells(interface: &Interface) -> FixedBitSet {
    let system = &interface.project.system;
    let seen = |(id, transition): (TransitionId, &Transition)| {
        let variants = interface.appearance(id).variants.iter();
        let carried = variants.flat_map(|it| it.signals.iter().flat_map(|it| it.args.concat()).chain([it.condition]));
        carried.chain([transition.enabled()]).collect_vec()
    };
    let timers = interface.timers.iter().map(|timer| timer.cell);
    let roots = cells_of(system.transitions.entries().flat_map(seen)).into_iter().chain(timers);
    let written = system.transitions.iter().flat_map(|step| step.writes.iter().copied()).into_group_map();
    cone(system.cells.len(), roots, |cell| cells_of(written.get(&cell).into_iter().flatten().copied()))
}

impl Mutant {
    /// Every run on which it may differ from the model, in what is seen or in an `observable` cell, meets one of these.
    /// The conditions leave out the guards of their steps.
    pub fn infection(
        &self,
        interface: &Interface,
        manners: &Table<TransitionId, Manner>,
        observable: &FixedBitSet,
    ) -> Vec<Way> {
        let (system, mut ways) = (&interface.project.system, vec![]);
        for (altered, &liberty) in self.alterations.iter().zip(&self.liberties) {
            let is_same_guard = altered.transition.guard == system.transitions[altered.id].guard;
            let is_refused = if is_same_guard { Term::bool(false) } else { !altered.transition.guard };
            let differs = is_refused
                | writes_differ(interface, altered, observable)
                | messages_differ(&interface.appearance(altered.id).variants, &altered.appearance.variants);
            ways.push(Way { condition: differs, step: Some(altered.id) });
            let variants = &altered.appearance.variants;
            let inputs =
                variants.iter().filter_map(|it| it.signals.first()).filter(|it| it.route.is_input).collect_vec();
            let is_open = altered.transition.close(liberty);
            if inputs.len() < variants.len() {
                ways.push(Way { condition: is_open, step: None });
            } else if !liberty.is_false() {
                // No test sends an input that the model does not take: at once, or after steps of its own.
                ways.extend(inputs.into_iter().flat_map(|input| taking_input(interface, altered.id, input, liberty)));
                let unprompted = system.transitions.entries().filter(|&(id, step)| match manners[id].kind {
                    StepKind::Stimulus => interface.appearance(id).is_silent() && !step.guard.is_false(),
                    kind => matches!(kind, StepKind::Reaction | StepKind::Whim),
                });
                let may_move = Term::any(unprompted.map(|(_, step)| step.close(step.guard)));
                ways.push(Way { condition: is_open & may_move, step: None });
            }
        }
        ways.retain(|way| !way.condition.is_false());
        ways
    }
}

fn writes_differ(interface: &Interface, altered: &Alteration, observable: &FixedBitSet) -> Term {
    let (system, original) = (&interface.project.system, &interface.project.system.transitions[altered.id]);
    let cells = original.writes.iter().chain(&altered.transition.writes).map(|&(cell, _)| cell).unique();
    let differs = |cell: CellId| {
        let written =
            |step: &Transition| step.writes.iter().find(|it| it.0 == cell).map_or(system.cells[cell].var, |it| it.1);
        let (one, other) = (written(original), written(&altered.transition));
        let is_timer = interface.timers.iter().any(|it| it.cell == cell);
        // The engines let time pass in ticks, so only whether a timer has time left is the same as for a tester.
        if is_timer && one != other { !one.equals(other) | Term::int(0).below(one) } else { !one.equals(other) }
    };
    Term::any(cells.filter(|cell| observable.contains(cell.index())).map(differs))
}

fn messages_differ(original: &[Variant], altered: &[Variant]) -> Term {
    let same = |(one, other): (&Variant, &Variant)| {
        let is_alike = one.signals.iter().map(|it| &it.route).eq(other.signals.iter().map(|it| &it.route));
        let args = one.signals.iter().zip(&other.signals).map(|(one, other)| carries(one, &other.args));
        is_alike.then(|| one.condition & other.condition & Term::all(args))
    };
    let is_unchanged = original.len() == altered.len()
        && original.iter().zip(altered).all(|(a, b)| a.condition == b.condition && a.signals == b.signals);
    if is_unchanged {
        Term::bool(false)
    } else {
        !Term::any(original.iter().cartesian_product(altered).filter_map(same))
    }
}
