//! The causal order of a run (its Mazurkiewicz trace), and the places whose steps commute with all others.
//!
//! Two runs have the same causal order if they make the same choices, and put each two steps that conflict on a cell
//! or leave one place in the same order. A step is hashed with the sum of those before it that it conflicts with, so
//! the sum over a run is the same for all its interleavings.

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use super::coverage::is_choice;
use crate::front::model::{Id, NodeKind, Table};
use crate::stable_hash::mix;
use crate::system::control::{Holds, Need, PlaceId, Via};
use crate::system::footprint::{Sharing, cells_of};
use crate::system::formula::CellId;
use crate::system::lower::{Project, Role, Run, Timing, TransitionId};
use crate::system::net::Net;
use crate::system::origin::{move_of, protocol_of, terms_read};

pub struct Causality {
    occurrences: Table<TransitionId, CausalStep>,
    private: FixedBitSet,
    cells: usize,
}

/// A transition as far as the causal order goes.
struct CausalStep {
    /// The same whether the token comes to a join first or last.
    label: u64,
    /// A pause is no event: it shows only in which timer runs out first.
    is_pause: bool,
    reads: Vec<CellId>,
    /// Cells, and numbered after them the place that the token leaves.
    writes: Vec<CellId>,
}

/// The causal order of a run so far.
pub struct CausalHistory<'a> {
    causality: &'a Causality,
    /// For each cell and place, the sum of the labels that wrote it, and of those that read or wrote it.
    written: Vec<u64>,
    touched: Vec<u64>,
    pub hash: u64,
}

impl Causality {
    pub fn new(project: &Project, net: &Net) -> Causality {
        let occurrences = occurrences(project, net);
        let cells = project.system.cells.len() + project.control.places.len();
        let mut sharing = Sharing::new(cells);
        for (id, occurrence) in occurrences.entries() {
            sharing.add(&[net.home[net.from[id]]], &occurrence.reads, &occurrence.writes);
        }
        let is_private = |&place: &PlaceId| {
            let token = net.home[place];
            let is_independent = |&id: &TransitionId| {
                occurrences[id].reads.iter().all(|&cell| sharing.may_read_alone(token, cell))
                    && occurrences[id].writes.iter().all(|&cell| sharing.may_write_alone(token, cell))
                    && !net.to[id].iter().copied().chain(needed(project, id)).any(|at| is_triggered(project, at))
            };
            matches!(project.system.cells[token].role, Role::Lane(_))
                && !is_triggered(project, place)
                && net.outgoing[place].iter().all(is_independent)
        };
        Causality { private: net.home.ids().filter(is_private).map(Id::index).collect(), occurrences, cells }
    }

    /// The steps of a token here commute with those of all others.
    pub fn is_private(&self, place: PlaceId) -> bool {
        self.private.contains(place.index())
    }

    pub fn history(&self) -> CausalHistory<'_> {
        CausalHistory { causality: self, written: vec![0; self.cells], touched: vec![0; self.cells], hash: 0 }
    }

    /// The same for all interleavings of one causal order.
    pub fn key(&self, run: &Run) -> u64 {
        let mut history = self.history();
        run.steps.iter().for_each(|step| history.push(step.transition));
        history.hash
    }
}

impl CausalHistory<'_> {
    pub fn push(&mut self, id: TransitionId) {
        let occurrence = &self.causality.occurrences[id];
        if occurrence.is_pause {
            return;
        }
        self.hash = self.hash.wrapping_add(self.event(occurrence));
        self.count(occurrence, occurrence.label);
    }

    pub fn pop(&mut self, id: TransitionId) {
        let occurrence = &self.causality.occurrences[id];
        if occurrence.is_pause {
            return;
        }
        self.count(occurrence, occurrence.label.wrapping_neg());
        self.hash = self.hash.wrapping_sub(self.event(occurrence));
    }

    fn event(&self, occurrence: &CausalStep) -> u64 {
        let writers = occurrence.reads.iter().map(|cell| self.written[cell.index()]);
        let users = occurrence.writes.iter().map(|cell| self.touched[cell.index()]);
        mix((occurrence.label, writers.chain(users).fold(0, u64::wrapping_add)))
    }

    fn count(&mut self, occurrence: &CausalStep, label: u64) {
        for cell in &occurrence.writes {
            self.written[cell.index()] = self.written[cell.index()].wrapping_add(label);
        }
        for cell in occurrence.writes.iter().chain(&occurrence.reads) {
            self.touched[cell.index()] = self.touched[cell.index()].wrapping_add(label);
        }
    }
}

/// The cells that count tokens take part only where a step looks at other tokens than its own.
fn occurrences(project: &Project, net: &Net) -> Table<TransitionId, CausalStep> {
    let system = &project.system;
    let observed = |id: TransitionId| {
        let taken = move_of(project, id);
        let places = taken.passage.changes.iter().map(|&(place, _)| place).chain([taken.from]);
        let own = cells_of(places.chain(needed(project, id)).map(|place| project.cells.count(place)));
        let mut cells = cells_of(terms_read(project, id));
        cells.retain(|cell| !own.contains(cell));
        cells
    };
    let reads = system.transitions.ids().map(observed).collect_vec();
    let read: FixedBitSet = reads.iter().flatten().map(|cell| cell.index()).collect();
    let matters = |cell: &CellId| read.contains(cell.index()) || matches!(system.cells[*cell].role, Role::Data(..));
    let occurrence = |(id, reads): (TransitionId, Vec<CellId>)| {
        let written = system.transitions[id].writes.iter().map(|(cell, _)| *cell).filter(matters);
        let left = CellId::new(system.cells.len() + net.from[id].index());
        let choices: Vec<&Via> =
            move_of(project, id).passage.via.iter().filter(|&&via| is_choice(project, via)).collect();
        CausalStep {
            is_pause: matches!(system.transitions[id].timing, Timing::Pause { .. }),
            label: mix((choices, protocol_of(project, id))),
            reads,
            writes: written.chain([left]).collect(),
        }
    };
    system.transitions.ids().zip(reads).map(occurrence).collect()
}

/// Whether it matters which comes first here, a token or a trigger.
fn is_triggered(project: &Project, place: PlaceId) -> bool {
    project.control.places[place].holds == Holds::Triggers
        || matches!(&project.control.node_at(&project.model, place).kind,
            NodeKind::Wait(wait) if wait.trigger.is_some() || wait.is_timer)
}

/// The places whose counts the step depends on, besides that of its token.
fn needed(project: &Project, id: TransitionId) -> Vec<PlaceId> {
    let (mut pending, mut places) = (move_of(project, id).needs.iter().collect_vec(), vec![]);
    while let Some(need) = pending.pop() {
        match need {
            Need::AtLeast(place, _) => places.push(*place),
            Need::Surplus(place, other, _) => places.extend([place, other]),
            Need::NotAll(needs) => pending.extend(needs),
            // It matters which of two paths comes to a protected component first.
            Need::Empty(_) => {}
        }
    }
    places
}
