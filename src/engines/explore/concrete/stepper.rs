//! Packed states one at a time, for the searches that choose among a state's successors.

use std::slice::Chunks;

use itertools::Itertools;

use super::canonical::{Permuter, Scalarset};
use super::kernel::{Kernel, Output, labelled_program};
use super::layout::Layout;
use super::machine::{Cheap, Effect, Machine};
use super::ranges::{Ranges, Widening};
use super::reduce::{self, Reductions};
use crate::engines::explore::Question;
use crate::system::formula::Term;
use crate::system::lower::{Run, System, Target};

/// Each rule stays one step, so that it can be told apart from the others.
const REDUCTIONS: Reductions = Reductions { dead_cells: true, ..Reductions::NONE };
/// A search of this kind lists its initial states itself.
const CHEAP: Cheap = Cheap { initial_states: 1 << 12, ..Cheap::REDUCED };
/// For a unit of effort, so many instructions are run, or words of successors written.
const INSTRUCTIONS_PER_EFFORT: usize = 400;
const WORDS_PER_EFFORT: usize = 100;
/// The effort of making one rule and its instructions.
const RULE_EFFORT: usize = 12;

/// How a search that goes state by state stands.
pub enum Progress {
    GoesOn,
    /// It has just met a target, and can go on.
    Met,
    /// It has met all targets that it can.
    Complete,
    /// A cell needs more room.
    Outgrown,
}

pub struct Stepper {
    pub machine: Machine,
    pub layout: Layout,
    /// If asked for. It is up to the caller to use them.
    pub scalarset: Option<Scalarset>,
    pub permuter: Option<Permuter>,
    /// Each with its row of `Machine::initial`.
    pub initial: Vec<(usize, Vec<u64>)>,
    /// Since this was last taken.
    pub effort: u64,
    unbounded: Machine,
    ranges: Ranges,
    widenings: Vec<Widening>,
    kernel: Kernel,
    input: Vec<u64>,
    output: Output,
}

impl Stepper {
    /// None if the data is not cheap to enumerate.
    pub fn new(system: &System, question: &Question) -> Option<Stepper> {
        Stepper::with_symmetry(system, question, |_| None)
    }

    /// Likewise, with room for each state in every order of the copies that `find` gives.
    pub fn with_symmetry(
        system: &System,
        question: &Question,
        find: impl FnOnce(&Machine) -> Option<Scalarset>,
    ) -> Option<Stepper> {
        let mut machine = REDUCTIONS.machine(system, question, CHEAP, &mut vec![])?;
        machine.starts_cheaply(CHEAP).filter(|()| !machine.initial.is_empty())?;
        let scalarset = find(&machine);
        let ranges = Ranges::new(&mut machine, scalarset.as_ref())?;
        Stepper::within(machine, scalarset, ranges, vec![])
    }

    fn within(
        unbounded: Machine,
        scalarset: Option<Scalarset>,
        ranges: Ranges,
        widenings: Vec<Widening>,
    ) -> Option<Stepper> {
        let machine = ranges.apply(&unbounded, &widenings)?;
        let (layout, permuter) = Permuter::with_layout(scalarset.as_ref(), &machine);
        let mut initial = vec![];
        for (at, row) in machine.initial.iter().enumerate() {
            let mut states = vec![];
            layout.pack(row, &mut states);
            initial.extend(states.chunks(layout.words).map(|state| (at, state.to_vec())));
        }
        let (kernel, effort) =
            (Kernel::new(labelled_program(&machine, &layout)), (RULE_EFFORT * machine.rules.len()) as u64);
        let (input, output) = Default::default();
        Some(Stepper {
            machine,
            layout,
            scalarset,
            permuter,
            initial,
            effort,
            unbounded,
            ranges,
            widenings,
            kernel,
            input,
            output,
        })
    }

    /// The cells that a step of the last state would take out of their ranges.
    pub fn outgrown(&self) -> Vec<Widening> {
        let widening = |rule: usize| match self.machine.rules[rule].effect {
            Effect::Outgrows(cell, upward) => Some(Widening { cell: cell.0, upward }),
            _ => None,
        };
        self.hits().filter_map(widening).sorted().dedup().collect()
    }

    /// With more room for those cells. States of the old layout mean nothing to it.
    pub fn widened(self) -> Option<Stepper> {
        let widenings = self.ranges.widened(&self.unbounded, self.widenings.clone(), self.outgrown());
        Stepper::within(self.unbounded, self.scalarset, self.ranges, widenings)
    }

    pub fn expand(&mut self, state: &[u64]) {
        if self.kernel.worth_compiling(self.output.work) {
            self.kernel.compile();
            self.output.work = 0;
        }
        self.input.clear();
        self.input.extend(state.iter().chain(&[0]));
        self.kernel.run(&self.input, &mut self.output);
        self.effort +=
            (1 + self.kernel.program.registers() / INSTRUCTIONS_PER_EFFORT + self.output.len / WORDS_PER_EFFORT) as u64;
    }

    /// Those of the last state, each with its rule.
    pub fn successors(&self) -> impl ExactSizeIterator<Item = (usize, &[u64])> + Clone {
        let labelled: Chunks<u64> = self.output.states[..self.output.len].chunks(self.layout.words + 1);
        labelled.map(|next| (next[self.layout.words] as usize, &next[..self.layout.words]))
    }

    fn hits(&self) -> impl Iterator<Item = usize> {
        self.output.hits.iter().map(|&hit| hit as u32 as usize)
    }

    /// The targets that the last state meets, each with the rule that shows it.
    pub fn met(&self) -> impl Iterator<Item = (usize, usize)> {
        self.hits().filter_map(|rule| match self.machine.rules[rule].effect {
            Effect::Meets(target) | Effect::MeetsIfStuck(target) => Some((target, rule)),
            Effect::Next { .. } | Effect::Outgrows(..) => None,
        })
    }

    /// The value of each cell in an initial state.
    pub fn initial_values(&self, first: &[u64]) -> Vec<Term> {
        let (row, _) = self.initial.iter().find(|(_, state)| state == first).expect("an initial state");
        self.layout.unpack(&self.machine.initial[*row], first)
    }

    /// The run to `target` that takes each rule in its state, without the steps that the target does not depend on.
    pub fn run(&self, system: &System, target: &Target, path: &[(&[u64], usize)]) -> Run {
        let steps = path.iter().flat_map(|&(state, rule)| self.layout.steps(&self.machine.rules[rule], state));
        let mut run = Run { initial: self.initial_values(path[0].0), steps: steps.collect() };
        reduce::to_causes(system, target, &mut run);
        run
    }
}
