//! The earliest times for a path through zones, as the least solution of its difference constraints.

use itertools::Itertools;

use super::dbm::TimerSource;
use super::{Happening, ZoneEdge, ZoneSearch};
use crate::engines::explore::concrete::canonical::{Order, same_order};
use crate::front::model::Id;
use crate::system::formula::Term;
use crate::system::lower::Step;

/// The steps of a run other than waiting, each with its time in milliseconds.
pub struct TimedRun {
    pub initial: Vec<Term>,
    pub actions: Vec<(Step, i128)>,
}

/// Moments, and for some pairs the least time from the first to the second, which may be negative.
#[derive(Default)]
struct Constraints {
    moments: usize,
    gaps: Vec<(usize, usize, i64)>,
}

impl Constraints {
    fn moment(&mut self) -> usize {
        self.moments += 1;
        self.moments - 1
    }

    /// By Bellman and Ford's relaxation.
    fn earliest(&self) -> Option<Vec<i64>> {
        let mut times = vec![0; self.moments];
        for _ in 0..=self.moments {
            let before = times.clone();
            for &(first, second, gap) in self.gaps.iter().chain(self.gaps.iter().rev()) {
                times[second] = times[second].max(times[first] + gap);
            }
            if times == before {
                return Some(times);
            }
        }
        None
    }
}

/// One event of a path, about the real copies.
struct Leg {
    /// Before it.
    time_may_pass: bool,
    steps: Vec<Step>,
    edge: ZoneEdge,
}

impl ZoneSearch {
    /// The path to `node`, and then the step that meets the target if it has one.
    pub(super) fn timed_run(&mut self, node: usize, target: usize) -> Option<TimedRun> {
        let (initial, legs) = self.legs(node)?;
        let mut constraints = Constraints::default();
        // The deadline of each ticking timer, each step with its moment, and each pick with its step and deadline.
        let (mut now, mut deadlines, mut actions, mut picks) = (constraints.moment(), vec![], vec![], vec![]);
        for Leg { time_may_pass, steps, edge } in &legs {
            if *time_may_pass {
                let later = constraints.moment();
                constraints.gaps.push((now, later, 0));
                now = later;
            }
            constraints.gaps.extend(deadlines.iter().map(|&deadline| (now, deadline, 0)));
            constraints.gaps.extend(edge.bound.map(|(timer, most)| (deadlines[timer], now, -most)));
            actions.extend(steps.iter().map(|step| (step.clone(), now)));
            let deadline = |(origin, timer): (&TimerSource, usize)| match *origin {
                TimerSource::Kept(position) => deadlines[position],
                TimerSource::Started(least, most) => {
                    let deadline = constraints.moment();
                    constraints.gaps.extend([(now, deadline, least), (deadline, now, -most)]);
                    let pick = steps
                        .last()
                        .and_then(|it| self.untimed.picks.get(&(it.transition, self.untimed.timers[timer])));
                    picks.extend(pick.map(|&pick| (pick, actions.len() - 1, deadline)));
                    deadline
                }
            };
            deadlines = edge.timers.iter().zip(self.ticking(&edge.next)).map(deadline).collect();
        }
        let last = &legs.last()?.edge.next;
        self.stepper.expand(last);
        let (_, rule) = self.stepper.met().find(|&(met, _)| met == target)?;
        actions.extend(self.steps_of(rule, last).into_iter().map(|step| (step, now)));
        // A pick that starts no timer on this path, or is made in the last step, takes its least value.
        for (step, _) in &mut actions {
            for (_, pick) in self.untimed.picks.iter().filter(|((transition, _), _)| *transition == step.transition) {
                step.params[pick.param] = Term::int(pick.values.0);
            }
        }
        let times = constraints.earliest()?;
        for (pick, action, deadline) in picks {
            let duration = i128::from(times[deadline] - times[actions[action].1]);
            actions[action].0.params[pick.param] =
                Term::int((duration / pick.unit).clamp(pick.values.0, pick.values.1));
        }
        let actions = actions.into_iter().map(|(step, moment)| (step, times[moment].into())).collect();
        Some(TimedRun { initial, actions })
    }

    /// The initial values and the events that lead to a node, with the copies back in their real order.
    fn legs(&mut self, node: usize) -> Option<(Vec<Term>, Vec<Leg>)> {
        let path = std::iter::successors(Some(node), |&node| self.nodes[node].parent).collect_vec();
        // For each copy of a stored state, the real one.
        let (mut frame, mut initial, mut legs) = (same_order(), vec![], Vec::<Leg>::new());
        for &node in path.iter().rev() {
            let leg = match (self.nodes[node].event, self.nodes[node].parent) {
                (Happening::Start(at), _) => {
                    let state = &self.stepper.initial[at].1;
                    initial = self.stepper.initial_values(state);
                    Leg { time_may_pass: false, steps: vec![], edge: self.edge(&[], state).ok()? }
                }
                (event, parent) => {
                    let stored = self.packed[self.nodes[parent?].location].clone();
                    self.leg(event, &stored, &legs.last()?.edge.next, &frame)?
                }
            };
            legs.push(leg);
            if let Some(order) = &self.nodes[node].order {
                let before = frame;
                order
                    .iter()
                    .zip(before)
                    .filter(|&(&to, _)| to != u8::MAX)
                    .for_each(|(&to, real)| frame[usize::from(to)] = real);
            }
        }
        for (&timer, &first) in self.untimed.timers.iter().zip(&self.untimed.firsts) {
            initial[timer.index()] = first;
        }
        Some((initial, legs))
    }

    /// What does in the `real` state what `event` does in the `stored` one.
    fn leg(&mut self, event: Happening, stored: &[u64], real: &[u64], frame: &Order) -> Option<Leg> {
        self.stepper.expand(stored);
        let next = match event {
            Happening::Rule(taken) => self.stepper.successors().find(|&(rule, _)| rule == taken)?.1.to_vec(),
            Happening::RunsOut(timer) => self.running_out(&self.ticking(stored), stored, timer).ok()?.next.into(),
            Happening::Start(_) => return None,
        };
        let mut marked = next.clone();
        self.stepper.permuter.iter().for_each(|permuter| permuter.apply(frame, &next, &mut marked));
        self.stepper.expand(real);
        let (time_may_pass, ticking) = (self.time_may_pass(), self.ticking(real));
        if let Happening::RunsOut(_) = event {
            let timer = *ticking.iter().find(|&&timer| self.field(timer).read(&marked) == 0)?;
            return Some(Leg { time_may_pass, steps: vec![], edge: self.running_out(&ticking, real, timer).ok()? });
        }
        let (rule, _) = self.stepper.successors().find(|&(rule, next)| !self.is_waiting(rule) && next == marked)?;
        Some(Leg { time_may_pass, steps: self.steps_of(rule, real), edge: self.edge(&ticking, &marked).ok()? })
    }

    fn steps_of(&self, rule: usize, state: &[u64]) -> Vec<Step> {
        self.stepper.layout.steps(&self.stepper.machine.rules[rule], state)
    }
}
