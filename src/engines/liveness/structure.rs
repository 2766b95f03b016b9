//! Proofs that a model has no starvation or no timelock, whatever its states are.
//!
//! Both need a run without end. A step that uses something up can be on one only if another step on it supplies
//! that again, so steps are peeled off until only those are left that may come for ever.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::front::model::Id;
use crate::system::control::PlaceId;
use crate::system::formula::{CellId, Sort, Term, pin};
use crate::system::lower::{Project, Role, System, Timing, Transition, TransitionId};

/// The most steps that the proofs look at for one model, counting each look: about a tenth of a second.
const MOST_LOOKS: usize = 300_000;

/// Steps that may come for ever. The finding needs a loop of them, in all of whose states `context` holds.
pub struct Suspects {
    pub steps: Vec<TransitionId>,
    pub context: Term,
}

pub fn rules_out_timelock(project: &Project) -> bool {
    timelock_suspects(project).is_none()
}

/// Time stands still for ever only if due steps can come for ever, while a timer has time left.
pub fn timelock_suspects(project: &Project) -> Option<Suspects> {
    let context = Term::any(project.clock.iter().flat_map(|clock| clock.has_time_left.iter().copied()));
    let steps = if context.is_false() { vec![] } else { endless_due_steps(project) };
    (!steps.is_empty()).then_some(Suspects { steps, context })
}

/// Due steps alone cannot come for ever, so from every state a run leads to one in which time is free to pass.
pub fn due_steps_end(project: &Project) -> bool {
    endless_due_steps(project).is_empty()
}

fn endless_due_steps(project: &Project) -> Vec<TransitionId> {
    let due = project.system.transitions.entries().filter(|(_, step)| step.timing == Timing::Due).map(|(id, _)| id);
    endless(project, due.collect(), &mut { MOST_LOOKS })
}

pub fn rules_out_starvation(project: &Project) -> bool {
    starvation_suspects(project).next().is_none()
}

/// A token starves only where its steps are disabled, and only if others can go on for ever without it.
pub fn starvation_suspects(project: &Project) -> impl Iterator<Item = Suspects> {
    let Project { model, control, cells, system, .. } = project;
    let obliged = system.transitions.entries().filter(|(_, step)| !step.optional && !step.guard.is_false());
    let steps_from = obliged.clone().into_group_map_by(|(_, step)| step.from);
    let blocked = move |place: PlaceId| {
        let steps = steps_from.get(&place).into_iter().flatten().map(|(_, step)| step.close(step.enabled()));
        cells.marked(place) & !Term::any(steps)
    };
    let (mut looks, mut repeating) = (MOST_LOOKS, None);
    system.cells.iter().filter_map(move |cell| {
        let places = match &cell.role {
            Role::Lane(places) => &places[..],
            Role::Count(place) => std::slice::from_ref(place),
            Role::Data(..) | Role::Monitor => &[],
        };
        let mut waiting = places.iter().copied().filter(|&place| !control.is_idle(model, place)).peekable();
        waiting.peek()?;
        // While one token rests on a lane, no other is there.
        let is_elsewhere = |step: &Transition| match cell.role {
            Role::Lane(_) => !step.guard.conjuncts().into_iter().filter_map(pin).any(|(var, _)| var == cell.var),
            _ => true,
        };
        obliged.clone().find(|(_, step)| is_elsewhere(step))?;
        let context = Some(Term::any(waiting.map(&blocked))).filter(|context| !context.is_false())?;
        let all =
            repeating.get_or_insert_with(|| endless(project, obliged.clone().map(|(id, _)| id).collect(), &mut looks));
        let others = all.iter().copied().filter(|&id| is_elsewhere(&system.transitions[id])).collect();
        let steps = endless(project, others, &mut looks);
        (!steps.is_empty()).then_some(Suspects { steps, context })
    })
}

/// What a step uses up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    /// A condition that it needs, and makes false.
    Truth(Term),
    /// The distance of a cell from the bound that the step moves it towards, upward or not.
    Room(CellId, bool),
    /// The time that timers have left.
    Time,
}

/// Those of `steps` that a run of them alone may take again and again. Once `looks` are spent, more are given.
fn endless(project: &Project, mut steps: Vec<TransitionId>, looks: &mut usize) -> Vec<TransitionId> {
    let system = &project.system;
    steps.retain(|&id| !system.transitions[id].guard.is_false());
    let Some(left) = looks.checked_sub(steps.len()) else { return steps };
    *looks = left;
    let mut users: IndexMap<Resource, Vec<TransitionId>, FxBuildHasher> = IndexMap::default();
    for &id in &steps {
        used_up(system, &system.transitions[id]).into_iter().for_each(|it| users.entry(it).or_default().push(id));
    }
    let writers = Writers::new(system, &steps);
    // For each resource, how many steps supply it; for each step, the resources that it supplies.
    let (mut supply, mut supplied) = (vec![], vec![vec![]; system.transitions.len()]);
    for (at, &resource) in users.keys().enumerate() {
        let mut suppliers = writers.touching(project, resource);
        let Some(left) = looks.checked_sub(suppliers.len()) else { return steps };
        *looks = left;
        suppliers.retain(|&id| supplies(system, &system.transitions[id], resource));
        suppliers.iter().for_each(|id| supplied[id.index()].push(at));
        supply.push(suppliers.len());
    }
    let mut exhausted = supply.iter().positions(|&count| count == 0).collect_vec();
    let mut is_finite = vec![false; system.transitions.len()];
    while let Some(resource) = exhausted.pop() {
        for user in users[resource].iter().filter(|user| !std::mem::replace(&mut is_finite[user.index()], true)) {
            for &other in &supplied[user.index()] {
                supply[other] -= 1;
                if supply[other] == 0 {
                    exhausted.push(other);
                }
            }
        }
    }
    steps.retain(|id| !is_finite[id.index()]);
    steps
}

fn used_up(system: &System, step: &Transition) -> Vec<Resource> {
    if step.timing.is_waiting() {
        return vec![Resource::Time];
    }
    let mut before = system.before(step);
    let of_state = |part: &Term| step.params.iter().all(|param| !part.mentions(param.var));
    let falsified = step.guard.conjuncts().into_iter().filter(of_state).filter(|&part| before.apply(part).is_false());
    let drifts = step.writes.iter().filter_map(|&(cell, value)| {
        let (change, bounds) = (change(system, cell, value)?, system.cells[cell].var.bounds());
        let end = if change > 0 { bounds.high } else { bounds.low };
        end.filter(|_| change != 0).map(|_| Resource::Room(cell, change > 0))
    });
    falsified.map(Resource::Truth).chain(drifts).collect()
}

/// For a step that writes a cell of the resource.
fn supplies(system: &System, step: &Transition, resource: Resource) -> bool {
    match resource {
        Resource::Truth(condition) => !system.before(step).apply(condition).is_false(),
        Resource::Room(cell, upward) => step
            .writes
            .iter()
            .filter(|write| write.0 == cell)
            .any(|&(_, value)| change(system, cell, value).is_none_or(|change| (change > 0) != upward)),
        Resource::Time => !step.timing.is_waiting(),
    }
}

/// The constant that a write adds to its cell.
fn change(system: &System, cell: CellId, value: Term) -> Option<i128> {
    (value.sort() == Sort::Int).then(|| (value - system.cells[cell].var).as_int())?
}

/// The steps that write each cell, by the constant that they write, so that a long lane costs no more than its length.
struct Writers(FxHashMap<CellId, FxHashMap<Option<Term>, Vec<TransitionId>>>);

impl Writers {
    fn new(system: &System, steps: &[TransitionId]) -> Writers {
        let mut writers = Writers(FxHashMap::default());
        for &id in steps {
            for &(cell, value) in &system.transitions[id].writes {
                let constant = Some(value).filter(|value| value.args().is_empty() && value.is_ground());
                writers.0.entry(cell).or_default().entry(constant).or_default().push(id);
            }
        }
        writers
    }

    /// All steps that may supply the resource, each once.
    fn touching(&self, project: &Project, resource: Resource) -> Vec<TransitionId> {
        let conditions = match resource {
            Resource::Truth(condition) => vec![condition],
            Resource::Room(cell, _) => vec![project.system.cells[cell].var],
            Resource::Time => project.clock.iter().flat_map(|clock| clock.has_time_left.clone()).collect(),
        };
        let pinned = if let Resource::Truth(condition) = resource { pin(condition) } else { None };
        let cells = Term::variables(conditions).into_iter().filter_map(|var| self.0.get(&var.cell()?));
        let groups = cells.flat_map(|by_value| match pinned.filter(|(var, _)| var.sort() == Sort::Int) {
            Some((_, value)) => [Some(value), None].iter().filter_map(|key| by_value.get(key)).collect_vec(),
            None => by_value.values().collect(),
        });
        groups.flatten().copied().sorted_unstable().dedup().collect()
    }
}
