//! The edges between stored states, from a second expansion whose successors carry their rule.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::{Edge, StateId};
use crate::budget::{Budget, Stop};
use crate::engines::explore::concrete::canonical::Permuter;
use crate::engines::explore::concrete::kernel::{Kernel, Output, labelled_program};
use crate::engines::explore::concrete::layers::Layers;
use crate::engines::explore::concrete::layout::Layout;
use crate::engines::explore::concrete::machine::{Effect, Machine};
use crate::engines::explore::concrete::store::{Store, Writer};

/// Spans are expanded so many at a time, so that their edges are not all held twice.
const SPANS_AT_ONCE: usize = 256;

pub struct EdgeTable {
    pub expanded: FixedBitSet,
    pub meeting: Vec<FixedBitSet>,
    pub edges: EdgeLists,
}

/// Some edges of each state.
#[derive(Default)]
pub struct EdgeLists {
    /// Where those of each state begin, up to the last state that has any.
    offsets: Vec<usize>,
    edges: Vec<Edge>,
}

impl EdgeTable {
    pub fn new(targets: usize, states: usize) -> EdgeTable {
        let nothing = FixedBitSet::with_capacity(states);
        EdgeTable { meeting: vec![nothing.clone(); targets], expanded: nothing, edges: EdgeLists::default() }
    }
}

impl EdgeLists {
    /// States must come in order.
    pub fn push(&mut self, from: StateId, edge: Edge) {
        self.offsets.resize(from as usize + 1, self.edges.len());
        self.edges.push(edge);
    }

    pub fn of(&self, state: StateId) -> &[Edge] {
        let offset = |state: usize| self.offsets.get(state).copied().unwrap_or(self.edges.len());
        &self.edges[offset(state as usize)..offset(state as usize + 1)]
    }

    pub fn len(&self) -> usize {
        self.edges.len()
    }
}

/// What the states of one span set off, in their order.
#[derive(Default)]
struct SpanEdges {
    edges: Vec<(StateId, Edge)>,
    /// Each with its rule.
    hits: Vec<(StateId, usize)>,
}

/// Expands the states of `spans`, all of whose successors must be stored, or their representatives.
pub fn tabulate(
    machine: &Machine,
    layout: &Layout,
    (layers, permuter): &(Layers, Option<Permuter>),
    mut spans: Vec<Range<StateId>>,
    targets: usize,
    budget: &Budget,
) -> Result<EdgeTable, Stop> {
    budget.admit_memory(layers.successors() * size_of::<Edge>() as u64)?;
    let mut kernel = Kernel::new(labelled_program(machine, layout));
    if kernel.worth_compiling(layers.history.states() * kernel.program.registers() as u64 / 4) {
        kernel.compile();
    }
    let mut table = EdgeTable::new(targets, layers.store.bound());
    spans.sort_unstable_by_key(|span| span.start);
    for spans in spans.chunks(SPANS_AT_ONCE) {
        budget.check()?;
        let expansions: Vec<SpanEdges> =
            spans.par_iter().map(|span| expand(&kernel, &layers.store, permuter.as_ref(), span.clone())).collect();
        for (span, expansion) in spans.iter().zip(expansions) {
            table.expanded.insert_range(span.start as usize..span.end as usize);
            expansion.edges.into_iter().for_each(|(from, edge)| table.edges.push(from, edge));
            for (state, rule) in expansion.hits {
                if let Effect::Meets(target) = machine.rules[rule].effect {
                    table.meeting[target].insert(state as usize);
                }
            }
        }
    }
    Ok(table)
}

fn expand(kernel: &Kernel, store: &Store, permuter: Option<&Permuter>, span: Range<StateId>) -> SpanEdges {
    let (mut expansion, mut output, mut labelled) = (SpanEdges::default(), Output::default(), vec![]);
    for state in span {
        store.read(state..state + 1, &mut labelled);
        labelled.push(u64::from(state) << 32);
    }
    let source = |state: &[u64]| (state[store.words] >> 32) as StateId;
    let (mut rest, mut writer) = (&labelled[..], Writer::default());
    while !rest.is_empty() {
        let taken = kernel.run(rest, &mut output);
        let successors = &mut output.states[..output.len];
        if let Some(permuter) = permuter {
            permuter.canonicalise_each(successors, store.words + 1);
        }
        let numbers = store.number(successors, store.words + 1, &mut writer);
        for (next, &to) in successors.chunks(store.words + 1).zip(numbers) {
            expansion.edges.push((source(next), Edge { to, rule: next[store.words] as u32 }));
        }
        let hits = output.hits.iter().map(|&hit| (source(&rest[(hit >> 32) as usize..]), hit as u32 as usize));
        expansion.hits.extend(hits);
        rest = &rest[taken..];
    }
    expansion
}
