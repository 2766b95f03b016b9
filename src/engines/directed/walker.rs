//! Random walks over concrete states, in the manner of a tester: one stimulus or wait, then all that is due.
//!
//! A walk keeps [`CLOSE`] away from deadlines, so that it can be played on a real clock.

use itertools::Itertools;

use super::picker::Picker;
use super::simulator::{Simulator, domains};
use super::tuning::*;
use super::wander::Trailheads;
use crate::engines::transformer::parameters;
use crate::front::model::Table;
use crate::stable_hash::mix;
use crate::system::cursor::Cursor;
use crate::system::formula::{Term, Valuation};
use crate::system::lower::{Step, System, Timing, Transition, TransitionId, Way};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    /// The environment decides on it.
    Stimulus,
    /// The system must take it, and does before the next stimulus.
    Reaction,
    /// The system may take it or not.
    Whim,
    /// Time passes.
    Wait,
    /// No walk takes it.
    Barred,
}

/// How walks treat one transition.
pub struct Manner {
    pub kind: StepKind,
    /// The parameters that the system chooses.
    pub chosen: Vec<usize>,
}

/// How an exchange is to begin.
#[derive(Clone, Copy)]
pub enum Opening {
    Any,
    /// So, if that can be done at once.
    Prefer(Way),
    /// With a wait up to the next deadline, or not at all.
    Deadline,
}

pub struct Walker<'a> {
    pub simulator: &'a Simulator<'a>,
    pub manners: &'a Table<TransitionId, Manner>,
    pub picker: Picker,
    /// It also sends stimuli that are nearer than [`CLOSE`] to a deadline.
    pub takes_risks: bool,
    pub(super) trailheads: Trailheads,
    /// The steps in which time passes: up to a deadline with the milliseconds to that, and short of it.
    clock: Option<(TransitionId, Term, TransitionId)>,
    /// The numbers that the system compares with, if an initial value is open.
    limits: Vec<i128>,
    /// How often each transition has opened an exchange.
    taken: Table<TransitionId, u32>,
    wait_share: f64,
}

/// About the microseconds that a step of the system takes.
pub fn step_effort(system: &System) -> u64 {
    let sample = sample(system);
    let terms = |step: &&Transition| Term::subterms(step.writes.iter().map(|it| it.1).chain([step.guard])).len();
    let parts = sample.iter().map(terms).sum::<usize>() / sample.len().max(1);
    (2 + (parts + system.cells.len()) / PARTS_PER_EFFORT) as u64
}

/// Whether the successors of a state cost so much that walks find more than the best-first search, which makes them all.
pub fn is_better_walked(system: &System) -> bool {
    let choices = |step: &Transition| domains(&parameters(step)).iter().map(Vec::len).product::<usize>();
    let mean = sample(system).into_iter().map(choices).sum::<usize>() / sample(system).len().max(1);
    step_effort(system) * mean.isqrt() as u64 > DEAR_STEP
}

fn sample(system: &System) -> Vec<&Transition> {
    system.transitions.iter().step_by(1 + system.transitions.len() / 64).collect()
}

impl<'a> Walker<'a> {
    pub fn new(simulator: &'a Simulator<'a>, manners: &'a Table<TransitionId, Manner>, seed: u64) -> Self {
        let transitions = &simulator.system.transitions;
        let deadline = transitions.entries().find_map(|(id, step)| match step.timing {
            Timing::Deadline(left) => Some((id, left)),
            _ => None,
        });
        let pause = transitions.ids().find(|&id| matches!(transitions[id].timing, Timing::Pause { .. }));
        let guards = transitions.iter().map(|step| step.guard).filter(|_| !simulator.free.is_empty());
        Walker {
            simulator,
            manners,
            picker: Picker::new(&simulator.chooser.budget, seed),
            takes_risks: false,
            trailheads: Trailheads::default(),
            clock: deadline.zip(pause).map(|((deadline, left), pause)| (deadline, left, pause)),
            limits: Picker::limits(guards),
            taken: transitions.iter().map(|_| 0).collect(),
            wait_share: 0.0,
        }
    }

    /// What it has done, in steps' worth.
    pub fn work(&self) -> u64 {
        self.picker.work
    }

    pub fn spend(&mut self, steps: usize) {
        self.picker.work += steps as u64;
    }

    /// From now on it favours other steps and values.
    pub fn change_taste(&mut self) {
        self.picker.taste = self.picker.random.u64(..);
        self.wait_share = WAIT_SHARES[self.picker.random.usize(..WAIT_SHARES.len())];
    }

    /// A run with no steps yet, from any initial state.
    pub fn start(&mut self) -> Option<Cursor<'a>> {
        self.spend(1);
        let system = &*self.simulator.system;
        Some(Cursor::new(system, &self.picker.initial_state(system, &self.limits)?))
    }

    /// Extends the run by one step and the reactions to it; at first, by those that are due at once, if any are.
    /// False if nothing can happen.
    pub fn exchange(&mut self, cursor: &mut Cursor, opening: Opening) -> bool {
        let before = cursor.len();
        if cursor.is_empty() {
            self.react(cursor);
        }
        if cursor.len() == before {
            if let Some(step) = self.open(cursor, opening) {
                self.take(cursor, step);
            }
            self.react(cursor);
        }
        cursor.len() > before
    }

    pub(super) fn take(&mut self, cursor: &mut Cursor, step: Step) {
        self.spend(1);
        cursor.push(step);
    }

    /// Takes steps until the system has none that it must take.
    pub fn react(&mut self, cursor: &mut Cursor) {
        for _ in 0..MAX_REACTIONS {
            let mut due = self.steps_at(&cursor.state, |kind| kind == StepKind::Reaction);
            self.picker.random.shuffle(&mut due);
            match due.into_iter().find_map(|id| self.draw(&cursor.state, plainly(id))) {
                Some(step) => self.take(cursor, step),
                None => return,
            }
        }
    }

    fn steps_at(&mut self, state: &[Term], is_wanted: impl Fn(StepKind) -> bool) -> Vec<TransitionId> {
        let steps = self.simulator.marked(state).flat_map(|place| &self.simulator.net.outgoing[place]);
        let steps = steps.copied().filter(|&id| is_wanted(self.manners[id].kind)).collect_vec();
        self.spend(steps.len() / PARTS_PER_EFFORT);
        steps
    }

    fn draw(&mut self, state: &[Term], way: Way) -> Option<Step> {
        let transition = way.step?;
        let params = self.picker.draw(&self.simulator.system, state, way, &self.manners[transition].chosen)?;
        Some(Step { transition, params })
    }

    fn open(&mut self, cursor: &Cursor, opening: Opening) -> Option<Step> {
        let deadline = self.deadline(&cursor.state);
        if let Opening::Deadline = opening {
            return deadline.map(|(step, _)| step);
        }
        if let Some((step, left)) = &deadline
            && let Some(wait) = self.wait(cursor, step, *left)
        {
            return Some(wait);
        }
        let preferred = match opening {
            Opening::Prefer(way) if way.step.is_some_and(|id| self.opens(id)) => self.draw(&cursor.state, way),
            _ => None,
        };
        preferred.or_else(|| self.stimulus(&cursor.state)).or(deadline.map(|(step, _)| step))
    }

    fn opens(&self, id: TransitionId) -> bool {
        matches!(self.manners[id].kind, StepKind::Stimulus | StepKind::Whim)
    }

    /// A step that is not due, by preference one that is rare so far.
    fn stimulus(&mut self, state: &[Term]) -> Option<Step> {
        let steps = self.steps_at(state, |kind| matches!(kind, StepKind::Stimulus | StepKind::Whim));
        let weighted = |id: TransitionId| {
            let appetite = APPETITES[mix((self.picker.taste, id)) as usize % APPETITES.len()];
            let rarity = if self.manners[id].kind == StepKind::Whim { WHIM } else { 1.0 };
            (id, appetite * rarity / (1.0 + f64::from(self.taken[id])).sqrt())
        };
        let steps = steps.into_iter().map(weighted).collect();
        let step = self.picker.by_weight(steps).into_iter().find_map(|id| self.draw(state, plainly(id)))?;
        self.taken[step.transition] += 1;
        Some(step)
    }

    /// The step up to the next deadline and its milliseconds, if time can pass.
    pub fn deadline(&self, state: &[Term]) -> Option<(Step, i128)> {
        let (transition, left, _) = self.clock?;
        let left = Valuation::at(state).value(left).as_int()?;
        let step = Step { transition, params: vec![] };
        self.is_enabled(state, &step).then_some((step, left))
    }

    pub(super) fn is_enabled(&self, state: &[Term], step: &Step) -> bool {
        let guard = self.simulator.system.transitions[step.transition].guard;
        self.simulator.holds(Valuation { cells: state, params: &step.params }, guard)
    }

    /// The wait that comes next, if one is drawn, or a deadline is too near for a stimulus.
    fn wait(&mut self, cursor: &Cursor, deadline: &Step, left: i128) -> Option<Step> {
        let (_, amount, pause) = self.clock?;
        // Where all timers are short, no real clock could keep to the margin.
        let margin = amount.bounds().high.map_or(CLOSE, |longest| CLOSE.min(longest / 4)).max(1);
        let mut earlier = cursor.run.steps.iter().rev().map(|step| step.transition);
        let last = earlier.find(|&id| self.manners[id].kind != StepKind::Reaction);
        let is_drawn = self.picker.random.f64() < self.wait_share;
        let millis = match self.picker.random.u8(..4) {
            _ if last == Some(pause) => return None,
            _ if !is_drawn && last == Some(deadline.transition) => margin,
            _ if !is_drawn && left > margin => return None,
            0 => left - margin,
            1 => (left / 2 / margin * margin).max(margin),
            _ => left,
        };
        let short = Step { transition: pause, params: vec![Term::int(millis)] };
        let is_within =
            self.simulator.system.transitions[pause].params[0].var.bounds().contain(short.params[0]).is_true();
        if millis >= margin && left - millis >= margin && is_within && self.is_enabled(&cursor.state, &short) {
            return Some(short);
        }
        // A stimulus may have to come between two deadlines, however near those are.
        let is_squeezed = last == Some(deadline.transition) || left < margin;
        (!is_squeezed || !self.takes_risks || self.picker.random.bool()).then(|| deadline.clone())
    }
}

fn plainly(step: TransitionId) -> Way {
    Way { condition: Term::bool(true), step: Some(step) }
}
