//! Which token moves next: a stack of ready ones and a queue of blocked ones, as in jUCMNav.

use std::cmp::Reverse;
use std::collections::VecDeque;

use itertools::Itertools;

use crate::control::{Control, Holds, Passage, PlaceId, Via};
use crate::model::{Model, NodeKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// Fire the start point at this position of the scenario's list.
    Launch(usize),
    /// A token has come to the place.
    Visit(PlaceId),
    /// The place holds a trigger for a blocked token.
    Release(PlaceId),
}

pub struct Agenda<'p> {
    model: &'p Model,
    control: &'p Control,
    pub ready: Vec<Task>,
    pub blocked: VecDeque<PlaceId>,
}

impl<'p> Agenda<'p> {
    /// The tokens that are there at first move before any launch.
    pub fn new(model: &'p Model, control: &'p Control, launches: usize) -> Self {
        let mut agenda =
            Agenda { model, control, ready: (0..launches).rev().map(Task::Launch).collect(), blocked: VecDeque::new() };
        agenda.ready.extend(agenda.arrivals(&control.start, None));
        agenda
    }

    /// Takes the oldest blocked token at the node of `place` out of the queue.
    pub fn unblock(&mut self, place: PlaceId) -> Option<PlaceId> {
        let node = |place: PlaceId| (self.control.places[place].instance, self.control.places[place].node);
        self.blocked.remove(self.blocked.iter().position(|&other| node(other) == node(place))?)
    }

    /// Follows a step of the token at `from`, which is neither ready nor blocked any more.
    pub fn follow(&mut self, from: PlaceId, passage: &Passage) {
        // An AND-join fires for the last of its tokens to have its turn, so what follows waits for that turn.
        let mut turn = self.ready.len();
        for (place, change) in
            changes(passage, Some(from)).filter(|&(place, _)| self.control.places[place].holds != Holds::Triggers)
        {
            for _ in change..0 {
                if let Some(at) = self.blocked.iter().position(|&other| other == place) {
                    self.blocked.remove(at);
                } else if let Some(at) = self.ready.iter().rposition(|&task| task == Task::Visit(place)) {
                    self.ready.remove(at);
                    turn = at.min(turn.saturating_sub(1));
                }
            }
        }
        let arrivals = self.arrivals(passage, Some(from));
        self.ready.splice(turn..turn, arrivals);
    }

    /// The last branch ends up on top; before the first step, that of the first start point.
    fn arrivals(&self, passage: &Passage, from: Option<PlaceId>) -> Vec<Task> {
        let mut tasks = vec![];
        for (id, change) in changes(passage, from).filter(|&(_, change)| change > 0) {
            let place = self.control.places[id];
            let is_trigger = place.holds == Holds::Triggers;
            let brings = |via: &Via| match *via {
                Via::Arrive(instance, node) => !is_trigger && (instance, node) == (place.instance, place.node),
                Via::Pass(instance, node) if is_trigger && instance == place.instance => {
                    matches!(self.control.node(self.model, instance, node).kind, NodeKind::Trigger(wait) if wait == place.node)
                }
                _ => false,
            };
            let task = if is_trigger { Task::Release(id) } else { Task::Visit(id) };
            let mut moments = passage.via.iter().positions(brings).rev();
            tasks.extend((0..change).map(|_| (moments.next(), task)));
        }
        let is_start = |via: &Via| match *via {
            Via::Pass(instance, node) | Via::Arrive(instance, node) if from.is_none() => {
                self.control.instances[instance].is_root()
                    && matches!(self.control.node(self.model, instance, node).kind, NodeKind::Start { .. })
            }
            _ => false,
        };
        let starts = passage.via.iter().positions(is_start).collect_vec();
        let order = |moment: Option<usize>| (Reverse(starts.partition_point(|&start| Some(start) <= moment)), moment);
        tasks.into_iter().sorted_by_key(|(moment, _)| order(*moment)).map(|(_, task)| task).collect()
    }
}

/// The changes of a step, apart from its token leaving `from`.
fn changes(passage: &Passage, from: Option<PlaceId>) -> impl Iterator<Item = (PlaceId, i32)> {
    let returns = from.filter(|from| passage.changes.iter().all(|(place, _)| place != from));
    let listed = passage.changes.iter().map(move |&(place, change)| (place, change + i32::from(Some(place) == from)));
    listed.chain(returns.map(|place| (place, 1)))
}
