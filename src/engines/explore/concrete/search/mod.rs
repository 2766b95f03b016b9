//! One search of a machine, from its initial states until the question is answered.

mod resume;
mod spread;

pub use resume::beginning;

use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;

use super::canonical::Permuter;
use super::kernel::{Kernel, sorting_program, successor_program};
use super::layers::Layers;
use super::layout::Layout;
use super::machine::{Effect, Machine, Rule};
use super::ranges::{Cut, Widening};
use super::retrace::{self, Retracer, Witness};
use super::successors::Kernels;
use super::{Evaluation, Pauses, Settings};
use crate::budget::{Budget, Obstacle, Stop};
use crate::engines::explore::{Answer, Answers, Purpose, Question};

/// Making the program anew, without the targets that are settled, pays after this many hits an instruction.
const NOISE_PER_INSTRUCTION: u64 = 1000;

pub struct Search<'a> {
    machine: &'a Machine,
    layout: &'a Layout,
    question: &'a Question,
    settings: &'a Settings,
    budget: &'a Budget,
    kernels: Kernels,
    /// Whether to compile once the interpreter has done enough.
    may_compile: bool,
    is_compiled: bool,
    layers: Layers,
    witnesses: Vec<Option<Witness>>,
    open: usize,
    violated: bool,
    /// The widenings that this search began with, and those that it found it needs.
    widenings: &'a [Widening],
    outgrown: Vec<Widening>,
    saved: resume::Saved,
    /// Some states were left unexpanded.
    sampled: bool,
    /// The layers that were expanded in full.
    finished: usize,
    /// The states and successors that the budget's counters include.
    counted: (u64, u64),
}

impl<'a> Search<'a> {
    pub fn new(
        machine: &'a Machine,
        layout: &'a Layout,
        permuter: Option<Permuter>,
        question: &'a Question,
        settings: &'a Settings,
        widenings: &'a [Widening],
        budget: &'a Budget,
    ) -> Result<Self, Stop> {
        let successors = Kernel::new(successor_program(machine, layout, |_| true));
        let sorter = (!layout.blocks.is_empty()).then(|| Kernel::new(sorting_program(layout)));
        let kernels = Kernels { successors, sorter, permuter };
        let mut search = Search {
            machine,
            layout,
            question,
            budget,
            layers: Layers::new(&kernels)?,
            kernels,
            may_compile: settings.evaluation == Evaluation::Adaptive,
            is_compiled: false,
            witnesses: vec![None; question.targets.len()],
            open: question.targets.len(),
            violated: false,
            settings,
            widenings,
            outgrown: vec![],
            saved: resume::Saved::default(),
            sampled: false,
            finished: 0,
            counted: (0, 0),
        };
        if settings.evaluation == Evaluation::Compiled {
            search.compile();
        }
        Ok(search)
    }

    /// Searches until the question is answered or a limit is reached. Fails if it must start again.
    pub fn run(&mut self, pauses: &mut dyn Pauses) -> Result<Result<(), Stop>, Cut> {
        let ended = self.explore(pauses);
        self.record_hits();
        if self.is_entangled() {
            self.count((0, 0));
            return Err(Cut::Entangled);
        }
        if !self.outgrown.is_empty() && ended == Err(Stop::Satisfied) {
            self.count((0, 0));
            return Err(Cut::Outgrown(std::mem::take(&mut self.outgrown)));
        }
        self.count((self.layers.found(), self.layers.successors()));
        Ok(ended)
    }

    pub fn into_parts(self) -> (Layers, Option<Permuter>) {
        (self.layers, self.kernels.permuter)
    }

    fn explore(&mut self, pauses: &mut dyn Pauses) -> Result<(), Stop> {
        let (checkpoint, sample) = (self.settings.checkpoint.as_deref(), self.settings.sample);
        if !checkpoint.map_or(Ok(false), |checkpoint| self.resume(checkpoint))? {
            let mut states = vec![];
            for row in &self.machine.initial {
                states.clear();
                self.layout.pack(row, &mut states);
                self.layers.add(&self.kernels, &states, self.budget)?;
            }
        }
        let mut told = vec![false; self.witnesses.len()];
        while self.layers.advance() {
            let successors = self.layers.successors();
            checkpoint
                .filter(|checkpoint| self.saved.is_due(checkpoint))
                .map_or(Ok(()), |checkpoint| self.save(checkpoint, successors))?;
            self.sampled |= sample.is_some_and(|sample| self.layers.sample(sample.width, sample.seed));
            if let Err(stop) = self.budget.admit_states(self.layers.history.states()).and_then(|()| self.expand_layer())
            {
                return checkpoint.map_or(Ok(()), |checkpoint| self.save(checkpoint, successors)).and(Err(stop));
            }
            self.record_hits();
            if self.outgrown.is_empty() && !self.sampled {
                self.finished = self.layers.depth() + 1;
            }
            let answered =
                self.open == 0 && !self.question.exhaustive || self.violated && self.question.first_violation;
            if answered || !self.outgrown.is_empty() || self.is_entangled() {
                return Err(Stop::Satisfied);
            }
            if self.layers.found() > self.layers.history.states() && pauses.is_due(self.layers.found()) {
                let news = self.reached(|target| !std::mem::replace(&mut told[target], true));
                pauses.pause(self.layers.found(), news)?;
            }
        }
        if self.sampled { Err(Stop::Obstacle(Obstacle::Sampled)) } else { Ok(()) }
    }

    fn is_entangled(&self) -> bool {
        self.kernels.permuter.iter().flat_map(|it| &it.entangled).any(|&target| self.witnesses[target].is_some())
    }

    fn expand_layer(&mut self) -> Result<(), Stop> {
        loop {
            let (work, noise) = self.layers.effort();
            let noisy =
                self.is_compiled && noise > NOISE_PER_INSTRUCTION * self.kernels.successors.program.registers() as u64;
            if noisy || self.may_compile && self.kernels.successors.worth_compiling(work) {
                self.compile();
            }
            if self.layers.history.states() > self.counted.0 + self.counted.0 / 64 {
                self.count((self.layers.history.states(), self.layers.successors()));
            }
            if self.is_compiled && self.settings.sample.is_none() && self.layers.is_narrow(&self.kernels) {
                return self.layers.run_ahead(&self.kernels, self.budget);
            }
            let pause = |work| self.may_compile && self.kernels.successors.worth_compiling(work);
            if self.layers.expand(&self.kernels, self.budget, pause)? {
                return Ok(());
            }
            self.budget.admit_states(self.layers.found())?;
        }
    }

    fn compile(&mut self) {
        let wanted = |rule: &Rule| match rule.effect {
            Effect::Meets(target) | Effect::MeetsIfStuck(target) => self.witnesses[target].is_none(),
            Effect::Next { .. } | Effect::Outgrows(..) => true,
        };
        let mut successors = Kernel::new(successor_program(self.machine, self.layout, wanted));
        let sorter = self.kernels.sorter.as_mut().filter(|_| !self.is_compiled);
        rayon::join(|| successors.compile(), || sorter.map(Kernel::compile));
        self.kernels.successors = successors;
        (self.may_compile, self.is_compiled) = (false, true);
        self.layers.reset_effort();
    }

    fn record_hits(&mut self) {
        for (rule, state) in self.layers.take_hits() {
            let rule = &self.machine.rules[rule];
            match rule.effect {
                Effect::Meets(target) | Effect::MeetsIfStuck(target) => {
                    self.record(target, Witness { depth: self.layers.depth(), steps: rule.steps.len(), state });
                }
                Effect::Outgrows(cell, upward) => self.outgrown.push(Widening { cell: cell.0, upward }),
                Effect::Next { .. } => unreachable!("a step sets off no hit"),
            }
        }
    }

    fn record(&mut self, target: usize, witness: Witness) {
        let known = self.witnesses[target].take();
        self.open -= usize::from(known.is_none());
        self.violated |= self.question.targets[target].1 == Purpose::Violation;
        self.witnesses[target] = known.into_iter().chain([witness]).min();
    }

    fn count(&mut self, (states, successors): (u64, u64)) {
        let counters = self.budget.counters();
        counters.states.fetch_add(states.wrapping_sub(self.counted.0), Relaxed);
        counters.transitions.fetch_add(successors.wrapping_sub(self.counted.1), Relaxed);
        counters.depth.store(self.finished as u64, Relaxed);
        self.counted = (states, successors);
    }

    pub fn answers(self, ended: Result<(), Stop>) -> Answers {
        let is_cut = ended.as_ref().is_err_and(|stop| *stop != Stop::Satisfied || self.budget.check().is_err());
        let spread = is_cut.then(|| self.spread());
        let mut each = vec![ended.map_or_else(Answer::Open, |()| Answer::Unreachable); self.witnesses.len()];
        for (target, answer) in self.reached(|_| true) {
            each[target] = answer;
        }
        Answers { each, safe_depth: self.finished.checked_sub(1), spread, ..Answers::default() }
    }

    /// The answers for those of the targets that are met and `wanted`.
    fn reached(&self, mut wanted: impl FnMut(usize) -> bool) -> Vec<(usize, Answer)> {
        let met = self.witnesses.iter().enumerate().filter_map(|(target, witness)| Some((target, witness.as_ref()?)));
        let (counted, shown): (Vec<_>, Vec<_>) = met
            .filter(|&(target, _)| wanted(target))
            .partition(|&(target, _)| self.question.targets[target].1 == Purpose::Census);
        let mut answers = counted.into_iter().map(|(target, _)| (target, Answer::Reached(None))).collect_vec();
        if !shown.is_empty() {
            let (machine, layout, kernels) = (self.machine, self.layout, &self.kernels);
            let program = successor_program(machine, layout, |_| true);
            let mut retracer = Retracer { machine, layout, program, kernels, scratch: vec![] };
            let (targets, witnesses): (Vec<usize>, Vec<&Witness>) = shown.into_iter().unzip();
            for (target, path) in targets.into_iter().zip(retrace::paths(&witnesses, &self.layers, kernels)) {
                answers.push((target, Answer::Reached(Some(retracer.run(&path, target)))));
            }
        }
        answers
    }
}
