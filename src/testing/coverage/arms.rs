//! The arms of `if` and `match` inside protocols, and the requirements that stand in them.

use itertools::Itertools;

use super::{Item, plain};
use crate::front::model::{Arm, ProtocolId, Table};
use crate::system::formula::Valuation;
use crate::system::lower::{Project, Run, TransitionId, Way};
use crate::system::origin::takes_arm;
use crate::testing::ioco::Interface;

/// One for each arm, given the `steps` in which each protocol applies.
pub fn items(project: &Project, steps: &Table<ProtocolId, Vec<TransitionId>>) -> Vec<Item> {
    let mut items = vec![];
    for (id, protocol) in project.model.protocols.entries().filter(|(_, protocol)| !protocol.generated) {
        for arm in &protocol.arms {
            items.push(Item::new(format!("branch {}: {}", protocol.name, arm.name), ways(project, arm, &steps[id])));
        }
    }
    items
}

/// The ways in which the `steps` of a protocol implement a requirement.
pub fn implementing(project: &Project, protocol: ProtocolId, steps: &[TransitionId], requirement: &str) -> Vec<Way> {
    let protocol = &project.model.protocols[protocol];
    if protocol.requirements.iter().any(|own| own == requirement) {
        return steps.iter().copied().map(plain).collect();
    }
    let arms = protocol.arms.iter().filter(|arm| arm.requirements.iter().any(|own| own == requirement));
    arms.flat_map(|arm| ways(project, arm, steps)).collect()
}

/// The requirements of the protocols that a run applies and of the arms that it takes, in order.
pub fn requirements_met(interface: &Interface, run: &Run) -> Vec<String> {
    let (mut state, mut met) = (run.initial.clone(), vec![]);
    for step in &run.steps {
        met.extend(interface.requirements(step.transition, Valuation { cells: &state, params: &step.params }));
        interface.project.system.transitions[step.transition].apply(&mut state, &step.params);
    }
    met.into_iter().unique().cloned().collect()
}

fn ways(project: &Project, arm: &Arm, steps: &[TransitionId]) -> Vec<Way> {
    let ways = steps.iter().map(|&step| Way { condition: takes_arm(project, arm, step), step: Some(step) });
    ways.filter(|way| !way.condition.is_false()).collect()
}
