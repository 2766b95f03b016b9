//! Groups of tokens that share nothing but time.
//!
//! What one group does in a run of the system is a run of that group alone: the others neither write what it reads nor
//! make time pass while it has a step due.

use itertools::Itertools;
use petgraph::unionfind::UnionFind;

use super::footprint::cells_of;
use super::formula::{CellId, Substitution, Term};
use super::lower::{Role, System, Target, Transition, Way};
use crate::front::model::Id;

/// A `may` step is split among the groups by its first parameter if that has at most this many values.
const MOST_PIECES: i128 = 256;

/// A group goes by the number of one of its cells.
pub struct Partition {
    pub groups: Vec<usize>,
    /// For each cell, its group, unless it is a constant that all may read.
    cells: Vec<Option<usize>>,
    /// For each transition, its pieces with their groups.
    steps: Vec<Vec<(StepPart, Option<usize>)>>,
}

/// A transition, or the part of it for one value of its first parameter, as where one step serves an array of channels.
#[derive(Clone, Copy)]
struct StepPart(Option<(Term, Term)>);

impl StepPart {
    fn all_of(step: &Transition) -> Vec<StepPart> {
        let first = step.params.first().map(|param| param.var).filter(|_| step.optional && acts(step));
        match first.and_then(|var| var.bounds().finite()).filter(|(least, most)| most - least < MOST_PIECES) {
            Some((least, most)) => (least..=most).map(|value| StepPart(first.zip(Some(Term::int(value))))).collect(),
            None => vec![StepPart(None)],
        }
    }

    fn condition(self) -> Term {
        Term::all(self.0.map(|(var, value)| var.equals(value)))
    }

    /// The cells that it touches, and those of them that it writes.
    fn cells(self, system: &System, step: &Transition) -> (Vec<CellId>, Vec<CellId>) {
        let mut known = Substitution::new(self.0);
        let conditions = step.faults.iter().map(|fault| fault.when).chain([step.guard]);
        let conditions = conditions.map(|condition| known.apply(condition)).collect_vec();
        if !acts(step) || conditions.iter().all(|condition| condition.is_false()) {
            return (vec![], vec![]);
        }
        let writes = step.writes.iter().map(|&(cell, value)| (system.cells[cell].var, known.apply(value)));
        let (written, values): (Vec<Term>, Vec<Term>) = writes.filter(|(var, value)| var != value).unzip();
        (cells_of([&written[..], &values, &conditions].concat()), cells_of(written))
    }
}

fn acts(step: &Transition) -> bool {
    !step.timing.is_waiting()
}

impl Partition {
    /// None unless there are several groups.
    pub fn new(system: &System) -> Option<Partition> {
        // What a monitor counts of time would depend on the timers of other groups.
        let mut timed = system.transitions.iter().filter(|step| !acts(step)).flat_map(|step| &step.writes);
        if timed.any(|&(cell, _)| system.cells[cell].role == Role::Monitor) {
            return None;
        }
        let mut is_owned = vec![false; system.cells.len()];
        let mut pieces: Vec<Vec<(StepPart, Vec<CellId>)>> = vec![];
        for step in system.transitions.iter() {
            let own = StepPart::all_of(step).into_iter().map(|piece| {
                let (touched, written) = piece.cells(system, step);
                // A token that never leaves its place must go with its group if it can keep time from passing.
                let tokens = touched.iter().filter(|&&cell| !step.optional && system.cells[cell].role.holds_tokens());
                written.iter().chain(tokens).for_each(|cell| is_owned[cell.index()] = true);
                (piece, touched)
            });
            pieces.push(own.collect());
        }
        let mut linked = UnionFind::<usize>::new(system.cells.len());
        for (_, touched) in pieces.iter().flatten() {
            for (one, other) in touched.iter().map(|cell| cell.index()).filter(|&cell| is_owned[cell]).tuple_windows() {
                linked.union(one, other);
            }
        }
        let cells = (0..system.cells.len()).map(|cell| is_owned[cell].then(|| linked.find(cell))).collect_vec();
        let with_group =
            |(piece, touched): &(StepPart, Vec<CellId>)| (*piece, touched.iter().find_map(|it| cells[it.index()]));
        let steps = pieces.iter().map(|pieces| pieces.iter().map(with_group).collect_vec()).collect_vec();
        let groups = steps.iter().flatten().filter_map(|&(_, group)| group).sorted().dedup().collect_vec();
        (groups.len() > 1).then_some(Partition { groups, cells, steps })
    }

    /// The one group that `terms` are about, if they are not about several.
    pub fn owner(&self, terms: impl IntoIterator<Item = Term>) -> Option<usize> {
        let owners = cells_of(terms).into_iter().filter_map(|cell| self.cells[cell.index()]);
        Some(owners.unique().at_most_one().ok()?.unwrap_or(self.groups[0]))
    }

    /// The groups that must each rule out a part of the target. None if some way to it is about several.
    pub fn parts_of(&self, system: &System, target: &Target) -> Option<Vec<(usize, Target)>> {
        let groups = &self.groups;
        let Target::Any(ways) = target else {
            return Some(groups.iter().map(|&group| (group, Target::Deadlock)).collect());
        };
        let mut parts = vec![];
        for &Way { condition, step } in ways {
            if step.is_some_and(|step| !acts(&system.transitions[step])) {
                return None;
            }
            for &(piece, own) in step.map_or(&[(StepPart(None), None)][..], |step| &self.steps[step.index()]) {
                for condition in Substitution::new(piece.0).apply(condition).disjuncts() {
                    let read = cells_of([condition]).into_iter().filter_map(|cell| self.cells[cell.index()]);
                    let group = read.chain(own).unique().at_most_one().ok()?;
                    parts.push((group.unwrap_or(groups[0]), Way { condition: condition & piece.condition(), step }));
                }
            }
        }
        // A target with no way at all is asked of one group, like any other about constants.
        let mut parts = parts.into_iter().into_group_map();
        if parts.is_empty() {
            parts.insert(groups[0], vec![]);
        }
        Some(parts.into_iter().map(|(group, ways)| (group, Target::Any(ways))).collect())
    }

    /// The system in which the other groups have no tokens.
    pub fn alone(&self, system: &System, group: usize) -> System {
        let is_other = |owner: Option<usize>| owner.is_some_and(|owner| owner != group);
        let mut alone = system.clone();
        for (step, pieces) in alone.transitions.iter_mut().zip(&self.steps) {
            let is_ours =
                !Term::any(pieces.iter().filter(|(_, owner)| is_other(*owner)).map(|(piece, _)| piece.condition()));
            if pieces.iter().all(|(_, owner)| is_other(*owner)) {
                (step.guard, step.writes, step.faults) = (Term::bool(false), vec![], vec![]);
            }
            step.guard = step.guard & is_ours;
            step.faults.iter_mut().for_each(|fault| fault.when = fault.when & is_ours);
        }
        for (cell, _) in alone.cells.iter_mut().zip(&self.cells).filter(|(_, owner)| is_other(**owner)) {
            match &cell.role {
                Role::Lane(places) => cell.initial = Some(Term::int(places.len())),
                Role::Count(_) => cell.initial = Some(Term::int(0)),
                Role::Data(..) | Role::Monitor => {}
            }
        }
        alone
    }
}
