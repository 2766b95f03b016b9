//! Finding a stubborn set with few enabled steps in one state.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::relations::{Relations, is_due};
use crate::engines::explore::concrete::machine::{Effect, Machine};
use crate::engines::explore::concrete::stepper::Stepper;
use crate::system::formula::{Term, whole_value};
use crate::system::lower::System;

/// The most steps from which a set is grown in one state.
const MOST_SEEDS: usize = 12;
/// An enabled step in a set costs as much as so many disabled rules, which may bring in enabled ones in turn.
const ENABLED_COST: usize = 20;
/// So many rules are looked at for a unit of effort.
const LOOKS_PER_EFFORT: u64 = 40;

pub struct SetFinder {
    relations: Relations,
    /// For each rule of the machine.
    due: Vec<bool>,
    /// The parts of the guard of each rule of the relations.
    conjuncts: Vec<Vec<Term>>,
    /// If fairness matters: for each step, all that leave the same place; and once it was a seed, those of them that
    /// can be enabled beside it.
    siblings: FxHashMap<usize, Rc<[usize]>>,
    companions: FxHashMap<usize, Rc<[usize]>>,
    /// The steps whose order matters, so that a set with one that is enabled has them all.
    visible: FixedBitSet,
    enabled: FixedBitSet,
    members: FixedBitSet,
    looks: u64,
}

impl SetFinder {
    pub fn new(system: &System, machine: &Machine, loops_matter: bool) -> SetFinder {
        let relations = Relations::new(system, machine, loops_matter);
        let nothing = FixedBitSet::with_capacity(relations.rules.len());
        SetFinder {
            due: machine.rules.iter().map(|rule| is_due(system, rule)).collect(),
            conjuncts: relations.rules.iter().map(|rule| rule.guard.conjuncts()).collect(),
            siblings: FxHashMap::default(),
            companions: FxHashMap::default(),
            relations,
            visible: nothing.clone(),
            enabled: nothing.clone(),
            members: nothing,
            looks: 0,
        }
    }

    /// From now on sets keep the order in which `conditions` change, and each fair run takes a step of each set.
    pub fn watch(&mut self, system: &System, machine: &Machine, conditions: &[Term]) {
        for change in conditions.iter().flat_map(|&condition| [condition, !condition]) {
            self.visible.extend(self.relations.enablers(machine, change).iter().copied());
        }
        // Fairness makes a token move, but not by any one of its steps.
        let place = |&step: &usize| system.transitions[self.relations.rules[step].steps[0].transition].from;
        for steps in self.relations.steps.iter().flatten().copied().into_group_map_by(place).into_values() {
            let steps: Rc<[usize]> = steps.into();
            self.siblings.extend(steps.iter().map(|&step| (step, steps.clone())));
        }
    }

    pub fn is_due(&self, rule: usize) -> bool {
        self.due[rule]
    }

    /// Whether one rule of the machine may disable another.
    pub fn may_disable(&mut self, machine: &Machine, one: usize, other: usize) -> bool {
        let steps = self.relations.steps[one].zip(self.relations.steps[other]);
        steps.is_none_or(|(one, other)| self.relations.conflicts(machine, other).contains(&one))
    }

    pub fn take_effort(&mut self) -> u64 {
        let looked = self.looks / LOOKS_PER_EFFORT;
        self.looks %= LOOKS_PER_EFFORT;
        std::mem::take(&mut self.relations.effort) + looked
    }

    /// Those of the machine's `enabled` rules that are in a stubborn set, if one is found that leaves any out.
    /// No `open` target may be met in `state`.
    pub fn choose(&mut self, stepper: &Stepper, state: &[u64], enabled: &[usize], open: &[bool]) -> Option<Vec<usize>> {
        let steps = enabled.iter().filter_map(|&rule| Some((rule, self.relations.steps[rule]?))).collect_vec();
        self.enabled.clear();
        self.enabled.extend(steps.iter().map(|&(_, step)| step));
        let seeds = steps.iter().filter(|&&(rule, _)| self.due[rule]).take(MOST_SEEDS).collect_vec();
        let mut best: Option<Vec<usize>> = None;
        for &(_, seed) in seeds {
            let fewest = best.as_ref().map_or(steps.len(), Vec::len);
            if fewest > 1 && self.grow(stepper, state, seed, fewest, open).is_some() {
                best = Some(steps.iter().filter(|(_, step)| self.members[*step]).map(|&(rule, _)| rule).collect());
            }
        }
        best
    }

    fn companions(&mut self, seed: usize) -> Option<Rc<[usize]>> {
        let (siblings, rules) = (self.siblings.get(&seed)?, &self.relations.rules);
        let is_compatible = |&other: &usize| !(rules[seed].guard & rules[other].guard).is_false();
        Some(
            self.companions
                .entry(seed)
                .or_insert_with(|| siblings.iter().copied().filter(is_compatible).collect())
                .clone(),
        )
    }

    /// Makes `members` a stubborn set with `seed`, unless it would have `too_many` enabled steps.
    fn grow(&mut self, stepper: &Stepper, state: &[u64], seed: usize, too_many: usize, open: &[bool]) -> Option<()> {
        let machine = &stepper.machine;
        let is_false = |part: Term| whole_value(part, &|cell| stepper.layout.fields[cell].read(state)) == Some(0);
        self.members.clear();
        self.members.insert(seed);
        let (mut enabled, mut disabled, mut count) = (vec![seed], Vec::<usize>::new(), 1);
        let (mut certain, mut has_visible) = (Vec::from_iter(self.companions(seed)), false);
        loop {
            // Enabled steps first: what they bring in is certain, and may spare the others a choice.
            let needed = if let Some(rules) = certain.pop() {
                rules
            } else if let Some(step) = enabled.pop() {
                if self.visible[step] && !std::mem::replace(&mut has_visible, true) {
                    certain.push(self.visible.ones().collect());
                }
                self.relations.conflicts(machine, step)
            } else if let Some(rule) = disabled.pop() {
                let obstacles = self.conjuncts[rule].iter().copied().filter(|&part| is_false(part));
                let options = obstacles.map(|part| self.relations.enablers(machine, part));
                let cost = |&step: &usize| if self.enabled[step] { ENABLED_COST } else { 1 };
                options.min_by_key(|steps| {
                    self.looks += 4 + steps.len() as u64;
                    steps.iter().filter(|&&step| !self.members[step]).map(cost).sum::<usize>()
                })?
            } else {
                return Some(());
            };
            self.looks += needed.len() as u64;
            for &rule in needed.iter() {
                let is_settled = matches!(self.relations.rules[rule].effect, Effect::Meets(target) if !open[target]);
                if is_settled || self.members.put(rule) {
                    continue;
                }
                if !self.enabled[rule] {
                    disabled.push(rule);
                    continue;
                }
                enabled.push(rule);
                count += 1;
                if count >= too_many {
                    return None;
                }
            }
        }
    }
}
