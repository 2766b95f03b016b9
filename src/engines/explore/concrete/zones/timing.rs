//! The earliest times for a path through zones, as the least solution of its difference constraints.

use itertools::Itertools;

use super::dbm::TimerSource;
use super::{Happening, ZoneEdge, ZoneSearch};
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

impl ZoneSearch {
    /// The path to `node`, and then the step of the target's `rule` if it has one.
    pub(super) fn timed_run(&self, node: usize, rule: usize) -> Option<TimedRun> {
        let mut path =
            std::iter::successors(self.nodes[node].parent, |&(node, _)| self.nodes[node].parent).collect_vec();
        path.reverse();
        let steps_of = |node: usize, rule: usize| {
            self.stepper.layout.steps(&self.stepper.machine.rules[rule], &self.packed[self.nodes[node].location])
        };
        let mut constraints = Constraints::default();
        // The deadline of each ticking timer, each step with its moment, and each pick with its step and deadline.
        let (mut now, mut deadlines, mut actions, mut picks) = (constraints.moment(), vec![], vec![], vec![]);
        let root = self.nodes[path.first().map_or(node, |&(first, _)| first)].location;
        let (initial, start) = self.start(root)?;
        for timer in start.timers {
            let TimerSource::Started(duration, _) = timer else { return None };
            deadlines.push(constraints.moment());
            constraints
                .gaps
                .extend([(now, constraints.moments - 1, duration), (constraints.moments - 1, now, -duration)]);
        }
        for &(node, edge) in &path {
            let location = &self.locations[self.nodes[node].location];
            let edge = &location.edges[edge];
            if location.time_may_pass {
                let later = constraints.moment();
                constraints.gaps.push((now, later, 0));
                now = later;
            }
            constraints.gaps.extend(deadlines.iter().map(|&deadline| (now, deadline, 0)));
            constraints.gaps.extend(edge.bound.map(|(timer, most)| (deadlines[timer], now, -most)));
            if let Happening::Rule(rule) = edge.event {
                actions.extend(steps_of(node, rule).into_iter().map(|step| (step, now)));
            }
            let ticking = &self.locations[edge.location?].ticking;
            let deadline = |(origin, &timer): (&TimerSource, &usize)| match *origin {
                TimerSource::Kept(position) => deadlines[position],
                TimerSource::Started(least, most) => {
                    let deadline = constraints.moment();
                    constraints.gaps.extend([(now, deadline, least), (deadline, now, -most)]);
                    let pick =
                        self.untimed.picks.get(&(actions[actions.len() - 1].0.transition, self.untimed.timers[timer]));
                    picks.extend(pick.map(|&pick| (pick, actions.len() - 1, deadline)));
                    deadline
                }
            };
            deadlines = edge.timers.iter().zip(ticking).map(deadline).collect();
        }
        actions.extend(steps_of(node, rule).into_iter().map(|step| (step, now)));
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

    /// The values of the initial state that leads to a location, and how it does.
    fn start(&self, location: usize) -> Option<(Vec<Term>, ZoneEdge)> {
        let (state, start) = self.stepper.initial.iter().find_map(|(_, state)| {
            let start = self.edge(Happening::Time, None, state[..].into(), &[]).ok()?;
            (start.next == self.packed[location]).then_some((state, start))
        })?;
        let mut values = self.stepper.initial_values(state);
        for (&timer, &first) in self.untimed.timers.iter().zip(&self.untimed.firsts) {
            values[timer.index()] = first;
        }
        Some((values, start))
    }
}
