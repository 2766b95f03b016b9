//! Runs, rebuilt from the layers: the store keeps no link from a state to its parent.

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::canonical::{Order, same_order};
use super::kernel::{Emission, Output, Program};
use super::layers::Layers;
use super::layout::Layout;
use super::machine::{Effect, Machine};
use super::successors::{Expander, Kernels};
use crate::system::lower::Run;

/// The least state of the first layer that meets a target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Witness {
    pub depth: usize,
    /// The steps that its rule adds.
    pub steps: usize,
    pub state: Vec<u64>,
}

/// For each witness, the states of a path to it, last first. Each has the least parent in the layer before.
pub fn paths(witnesses: &[&Witness], layers: &Layers, kernels: &Kernels) -> Vec<Vec<u64>> {
    let words = layers.store.words;
    let mut paths = witnesses.iter().map(|witness| witness.state.clone()).collect_vec();
    let mut scanner = Scanner::default();
    for depth in (0..witnesses.iter().map(|witness| witness.depth).max().unwrap_or(0)).rev() {
        let mut open = paths
            .iter_mut()
            .zip(witnesses)
            .filter(|(_, witness)| witness.depth > depth)
            .map(|(path, _)| path)
            .collect_vec();
        let children: FxHashMap<&[u64], usize> =
            open.iter().enumerate().map(|(at, path)| (&path[path.len() - words..], at)).collect();
        let scan = |scanner: &mut Scanner, span: &std::ops::Range<u32>| {
            scanner.parents(span.clone(), &children, layers, kernels)
        };
        let found: Vec<(usize, Vec<u64>)> = match &layers.history.layer(depth)[..] {
            [only] => scan(&mut scanner, only),
            spans => spans.par_iter().map_init(Scanner::default, scan).flatten().collect(),
        };
        let least = found.into_iter().into_grouping_map().min();
        let parents = open.iter().map(|path| &least[&children[&path[path.len() - words..]]]).collect_vec();
        open.iter_mut().zip(parents).for_each(|(path, parent)| path.extend(parent));
    }
    paths
}

#[derive(Default)]
struct Scanner {
    expander: Expander,
    states: Vec<u64>,
}

impl Scanner {
    /// The states of `span` that have one of `children` as a successor, each with that child's number.
    fn parents(
        &mut self,
        span: std::ops::Range<u32>,
        children: &FxHashMap<&[u64], usize>,
        layers: &Layers,
        kernels: &Kernels,
    ) -> Vec<(usize, Vec<u64>)> {
        let words = layers.store.words;
        // One bit for each child rules out nearly every successor before the map is asked.
        let bit = |state: &[u64]| {
            1u64 << (state.iter().fold(0, |sum, word| sum ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58)
        };
        let filter = children.keys().fold(0, |filter, child| filter | bit(child));
        let mut found = vec![];
        self.states.clear();
        layers.store.read(span, &mut self.states);
        for parent in self.states.chunks(words) {
            self.expander.run(kernels, parent, |successors| {
                let known = successors
                    .chunks(words)
                    .filter(|next| filter & bit(next) != 0)
                    .filter_map(|next| children.get(next));
                found.extend(known.map(|&child| (child, parent.to_vec())));
            });
        }
        found
    }
}

/// Turns paths of stored states into runs of the system.
pub struct Retracer<'a> {
    pub machine: &'a Machine,
    pub layout: &'a Layout,
    /// With all rules.
    pub program: Program,
    pub kernels: &'a Kernels,
    pub scratch: Vec<i64>,
}

impl Retracer<'_> {
    /// A stored state may stand for a symmetric twin, so the run follows real states that sort to those of the path.
    pub fn run(&mut self, path: &[u64], target: usize) -> Run {
        // A permuter may treat twins differently, so it is shown each real state in the order of the stored ones.
        let (mut sorted, mut frame) = (Output::default(), same_order());
        let framed = |frame: &Order, real: &[u64]| {
            let mut state = real.to_vec();
            self.kernels.permuter.iter().for_each(|permuter| permuter.apply(frame, real, &mut state));
            state
        };
        let mut stands_for = |stored: &[u64], real: &[u64], frame: &Order| {
            let mut same = false;
            self.kernels.canonicalise(&framed(frame, real), &mut sorted, |sorted| same = sorted == stored);
            same
        };
        let mut path = path.chunks(self.layout.words).rev();
        let first = path.next().expect("a path has a state");
        let start = self.machine.initial.iter().find_map(|row| {
            let mut states = vec![];
            self.layout.pack(row, &mut states);
            Some((row, states.chunks(self.layout.words).find(|state| stands_for(first, state, &frame))?.to_vec()))
        });
        let (row, mut state) = start.expect("a path starts with an initial state");
        let mut run = Run { initial: self.layout.unpack(row, &state), steps: vec![] };
        for stored in path {
            if let Some(permuter) = &self.kernels.permuter {
                let order = permuter.order(&framed(&frame, &state));
                frame = frame.map(|position| order.get(usize::from(position)).copied().unwrap_or(position));
            }
            let mut best: Option<((usize, usize), Vec<u64>)> = None;
            self.program.interpret(&state, &mut self.scratch, &mut |event| {
                let Emission::Next(rule, next) = event else { return };
                let rank = (self.machine.rules[rule].steps.len(), rule);
                if best.as_ref().is_none_or(|(best, _)| rank < *best) && stands_for(stored, next, &frame) {
                    best = Some((rank, next.to_vec()));
                }
            });
            let ((_, rule), next) = best.expect("a path follows the rules");
            run.steps.extend(self.layout.steps(&self.machine.rules[rule], &state));
            state = next;
        }
        let mut met = vec![];
        self.program.interpret(&state, &mut self.scratch, &mut |event| {
            let Emission::Hit(rule) = event else { return };
            if let Effect::Meets(index) | Effect::MeetsIfStuck(index) = self.machine.rules[rule].effect {
                met.extend((index == target).then_some((self.machine.rules[rule].steps.len(), rule)));
            }
        });
        let (_, rule) = met.into_iter().min().expect("a path ends at its target");
        run.steps.extend(self.layout.steps(&self.machine.rules[rule], &state));
        run
    }
}
