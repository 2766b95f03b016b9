//! Coverage: the criteria, their items as the ways in which a run can meet them, and what is known of the uncovered.

mod arms;
mod branches;
mod causes;
mod conditions;
mod criterion;
mod deadlines;
mod monitors;
mod parts;
mod values;
mod verdict;
mod vertices;
mod watch;

use indexmap::IndexMap;

pub use arms::requirements_met;
pub use causes::Causes;
pub use conditions::taking_input;
pub use criterion::{Criterion, TooManyItems};
pub use deadlines::{Deadlines, TimedRun};
pub use parts::{Part, idle_branches, is_choice, passed};
pub use verdict::{Gap, bounded, decide};
pub use watch::{Hit, Watch};

use crate::front::model::{MapId, ProtocolId, Table};
use crate::system::formula::Term;
use crate::system::lower::{Project, Scope, System, Target, TransitionId, Way};
use crate::system::origin::protocol_of;
use crate::testing::ioco::{Interface, Sides};

#[derive(Clone, Debug)]
pub struct Item {
    pub name: String,
    /// Unlike in a target, a way's condition leaves out the guard of its step.
    pub ways: Vec<Way>,
    /// It is a goal, a guide or a path: what a whole test is for, as against a part of the model.
    pub is_purpose: bool,
    /// Where a branch is.
    pub site: Option<(MapId, Part)>,
    /// Why no test exercises it, if no run meets it: its ways are only those that a tester can bring about.
    pub untestable: Option<&'static str>,
}

impl Item {
    pub fn new(name: String, ways: Vec<Way>) -> Item {
        Item { name, ways, is_purpose: false, site: None, untestable: None }
    }

    pub fn purpose(name: String, ways: Vec<Way>) -> Item {
        Item { name, ways, is_purpose: true, site: None, untestable: None }
    }

    fn of_steps(name: String, steps: impl IntoIterator<Item = TransitionId>) -> Item {
        Item::new(name, steps.into_iter().map(plain).collect())
    }

    /// The steps that meet the item with any values.
    pub fn plain_steps(&self) -> impl Iterator<Item = TransitionId> {
        self.ways.iter().filter(|way| way.condition.is_true()).filter_map(|way| way.step)
    }

    pub fn target(&self, system: &System) -> Target {
        let guarded = |way: &Way| {
            let guard = way.step.map_or(Term::bool(true), |id| system.transitions[id].guard);
            Way { condition: guard & way.condition, step: way.step }
        };
        Target::Any(self.ways.iter().map(guarded).filter(|way| !way.condition.is_false()).collect())
    }
}

/// Taking the step, with any values.
pub fn plain(step: TransitionId) -> Way {
    Way { condition: Term::bool(true), step: Some(step) }
}

/// The items of `criteria`, but for those that are about whole runs, and the project's system with the monitors that they read.
pub fn list(project: &Project, criteria: &[Criterion], sides: &Sides) -> Result<(Vec<Item>, System), TooManyItems> {
    let mut system = project.system.clone();
    let steps = applications(project);
    let protocols = || project.model.protocols.entries().filter(|(_, protocol)| !protocol.generated);
    let (mut items, mut interface) = (vec![], None);
    for criterion in criteria {
        items.extend(match criterion {
            Criterion::Protocols => {
                protocols().map(|(id, protocol)| Item::of_steps(protocol.name.clone(), steps[id].clone())).collect()
            }
            Criterion::Branches => branches::items(project).into_iter().chain(arms::items(project, &steps)).collect(),
            Criterion::Vertices => vertices::items(project),
            Criterion::Requirements => {
                let item = |(id, protocols): (&str, Vec<ProtocolId>)| {
                    let ways = protocols.into_iter().flat_map(|it| arms::implementing(project, it, &steps[it], id));
                    Item::new(format!("requirement {id}"), ways.collect())
                };
                requirements(project).into_iter().map(item).collect()
            }
            Criterion::Goals => {
                let item = |goal: &crate::front::model::Property| {
                    let way = Way { condition: project.condition(&goal.condition, Scope::Global), step: None };
                    Item::purpose(format!("goal {}", goal.name), vec![way])
                };
                project.model.goals.iter().map(item).collect()
            }
            Criterion::Pairs => monitors::pairs(project, &mut system)?,
            Criterion::DefUse => monitors::def_use(project, &mut system)?,
            Criterion::Mcdc | Criterion::Values | Criterion::Boundaries | Criterion::Refusals => {
                let interface = interface.get_or_insert_with(|| Interface::new(project, sides));
                protocols().flat_map(|(id, _)| of_protocol(interface, *criterion, id, &steps[id])).collect()
            }
            Criterion::Guides | Criterion::Deadlines | Criterion::Mutants | Criterion::Paths => vec![],
        });
    }
    Ok((items, system))
}

/// The items of one protocol, which applies in these `steps`, by a criterion that looks inside protocols.
pub fn of_protocol(interface: &Interface, criterion: Criterion, id: ProtocolId, steps: &[TransitionId]) -> Vec<Item> {
    match criterion {
        Criterion::Mcdc => conditions::items(interface, id, steps),
        Criterion::Refusals => conditions::refusals(interface, id, steps),
        Criterion::Values => values::of_parameters(interface.project, id, steps),
        Criterion::Boundaries => values::at_boundaries(interface.project, id, steps),
        _ => vec![],
    }
}

/// The transitions in which each protocol applies.
pub fn applications(project: &Project) -> Table<ProtocolId, Vec<TransitionId>> {
    let mut steps: Table<ProtocolId, Vec<TransitionId>> = project.model.protocols.iter().map(|_| vec![]).collect();
    for id in project.system.transitions.ids() {
        if let Some(protocol) = protocol_of(project, id) {
            steps[protocol].push(id);
        }
    }
    steps
}

/// The protocols that implement each requirement, in the order of first mention.
pub fn requirements(project: &Project) -> IndexMap<&str, Vec<ProtocolId>> {
    let mut requirements: IndexMap<&str, Vec<ProtocolId>> = IndexMap::new();
    for (id, protocol) in project.model.protocols.entries() {
        for requirement in protocol.requirements.iter().chain(protocol.arms.iter().flat_map(|arm| &arm.requirements)) {
            let protocols = requirements.entry(requirement).or_default();
            if protocols.last() != Some(&id) {
                protocols.push(id);
            }
        }
    }
    requirements
}
