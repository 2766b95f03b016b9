//! Small changes to the transitions of a protocol: a duration, the place that it leads to, or one effect too many.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::engines::directed::CLOSE;
use crate::engines::trace::duration;
use crate::front::model::{AttributeId, Id};
use crate::system::formula::{CellId, Op, Term};
use crate::system::lower::{Project, Role, Transition, TransitionId};
use crate::system::net::Net;
use crate::testing::ioco::Sides;

/// In milliseconds: by how much a duration is wrong. Only a stimulus that is close to the deadline shows that.
const SKEW: i128 = CLOSE + 100;
/// A protocol resets at most so many attributes, and restarts a timer with so many of its durations.
const MAX_RESET: usize = 16;
const MAX_DURATIONS: usize = 3;
/// How deep the choices in a written value are followed. They share their parts, so all of them could take for ever.
const MAX_CHOICES: usize = 6;

#[derive(Clone, Copy)]
pub enum Slip {
    /// It also gives an attribute its first value again. That stops a timer.
    Reset(AttributeId),
    /// It also restarts a running timer, for so many milliseconds.
    Restart(AttributeId, i128),
    /// It starts a timer for so many milliseconds more.
    Skew(AttributeId, i128),
    /// Its token stays where it is,
    Stay,
    /// or goes back to where it began.
    Return,
}

/// Each with its description. `steps` are those of one protocol.
pub fn list(project: &Project, sides: &Sides, steps: &[TransitionId]) -> Vec<(String, Slip)> {
    let model = &project.model;
    let mut slips = vec![("stays where it is".into(), Slip::Stay), ("returns to the start".into(), Slip::Return)];
    let is_written = |id: AttributeId| {
        let mut writes = steps.iter().flat_map(|&step| &project.system.transitions[step].writes);
        writes.any(|(cell, _)| project.cells.of(id).contains(&cell.index()))
    };
    let attributes = model.attributes.entries().filter(|(id, it)| {
        let is_tested = it.owner.is_none_or(|owner| !sides.is_tester(&model.agents[owner].name));
        is_tested && it.initial.is_some() && (!it.generated || model.timers.contains(id))
    });
    for (id, attribute) in attributes.take(MAX_RESET) {
        let name = &attribute.name;
        if !model.timers.contains(&id) {
            slips.push((format!("also resets {name}"), Slip::Reset(id)));
            continue;
        }
        slips.push((format!("also stops {name}"), Slip::Reset(id)));
        for millis in durations(project, id) {
            slips.push((format!("also restarts {name} for {}", duration(millis as u64)), Slip::Restart(id, millis)));
        }
        if is_written(id) {
            slips.push((format!("starts {name} for too long"), Slip::Skew(id, SKEW)));
            slips.push((format!("starts {name} for too short"), Slip::Skew(id, -SKEW)));
        }
    }
    slips
}

/// The shortest constants that the timer is started with; or else the most that it holds.
fn durations(project: &Project, timer: AttributeId) -> Vec<i128> {
    let cells = project.cells.of(timer);
    let writes = project.system.transitions.iter().filter(|step| !step.timing.is_waiting()).flat_map(|it| &it.writes);
    let mut values = writes.filter(|(cell, _)| cells.contains(&cell.index())).map(|&(_, value)| value).collect_vec();
    let (mut constants, mut seen) = (vec![], FxHashSet::default());
    while let Some(value) = values.pop() {
        match value.op() {
            Op::Ite if seen.insert(value) => values.extend(&value.args()[1..]),
            _ => constants.extend(value.as_int().filter(|&millis| millis > 0)),
        }
    }
    if constants.is_empty() {
        constants.extend(project.cells.vars[cells.start].bounds().high.filter(|&millis| millis > 0));
    }
    constants.into_iter().sorted_unstable().dedup().take(MAX_DURATIONS).collect()
}

impl Slip {
    pub fn apply(self, project: &Project, net: &Net, id: TransitionId) -> Transition {
        let (system, mut transition) = (&project.system, project.system.transitions[id].clone());
        let lane = net.home[transition.from];
        let cells = match self {
            Slip::Reset(it) | Slip::Restart(it, _) | Slip::Skew(it, _) => project.cells.of(it),
            _ if matches!(system.cells[lane].role, Role::Lane(_)) => lane.index()..lane.index() + 1,
            Slip::Stay | Slip::Return => 0..0,
        };
        for cell in cells.map(CellId::new) {
            let (var, initial) = (system.cells[cell].var, system.cells[cell].initial);
            let written = transition.writes.iter().find(|(other, _)| *other == cell).map_or(var, |&(_, value)| value);
            let is_running = |left: Term| Term::int(0).below(left);
            let value = each_case(written, MAX_CHOICES, &|value| match self {
                Slip::Reset(_) if value == var => initial.unwrap_or(var),
                Slip::Restart(_, millis) if value == var => is_running(var).ite(Term::int(millis), var),
                Slip::Skew(_, by) if value != var => Term::int(SKEW).below(value).ite(value + Term::int(by), value),
                Slip::Stay => var,
                Slip::Return => initial.unwrap_or(var),
                _ => value,
            });
            transition.writes.retain(|(other, _)| *other != cell);
            if value != var {
                transition.writes.push((cell, value));
            }
        }
        transition.writes.sort_by_key(|&(cell, _)| cell);
        transition
    }
}

/// `value` with each of the values that it chooses among changed, as far as `depth` choices down.
fn each_case(value: Term, depth: usize, change: &impl Fn(Term) -> Term) -> Term {
    match (value.op(), value.args()) {
        (Op::Ite, &[condition, then, otherwise]) if depth > 0 => {
            condition.ite(each_case(then, depth - 1, change), each_case(otherwise, depth - 1, change))
        }
        _ => change(value),
    }
}
