//! Aborts. The token of an abort ends the others in its scope one by one, and then goes on. Meanwhile they take no step
//! and count as gone. So it acts at once, although each move takes only tokens that it names, as the engines rely on.

use itertools::Itertools;

use super::flow::Flow;
use super::graph::{Graph, Hop};
use super::{Control, Holds, InstanceId, Move, Need, Passage, Place, PlaceId, Via};
use crate::front::model::{Armed, Call, NodeKind};

impl Graph<'_> {
    pub fn is_abort(&self, place: Place) -> bool {
        self.map(place.instance).aborts.steps.contains(&place.node)
    }

    /// Whether an abort in `top` ends the paths of the instance.
    fn is_within(&self, instance: InstanceId, top: InstanceId) -> bool {
        let running = &self.instances[instance];
        running.first_twin == self.instances[top].first_twin
            || running.ways_back.iter().any(|way| self.is_within(way.parent, top))
    }

    /// The instances that are as at first after an abort in `top`. A singleton below it may serve other stubs too.
    fn renewed(&self, top: InstanceId) -> impl Iterator<Item = InstanceId> {
        self.instances.ids().filter(move |&id| self.instances[id].first_twin == id && self.is_within(id, top))
    }

    /// The start points that get a token again after an abort in `top`.
    pub fn restarts(&self, top: InstanceId) -> Vec<Hop> {
        let armed = self.renewed(top).flat_map(|instance| self.armed(instance));
        let is_spared = |hop: &Hop| self.map(hop.instance).aborts.spared.contains(&hop.node);
        armed.filter(|(hop, armed)| *armed == Armed::Always && !is_spared(hop)).map(|(hop, _)| hop).collect()
    }

    /// Lets the step that completes an abort reset what stubs and timers remember.
    pub(super) fn forget(&self, top: InstanceId, flow: &mut Flow) {
        let calls =
            self.renewed(top).filter_map(|instance| Some((instance, self.map(instance).aborts.forget.clone()?)));
        flow.calls.extend(calls);
    }
}

/// Adds the moves that end tokens, and lets the others wait for them. `marked` are the places that tokens can reach.
pub fn complete(graph: &Graph, control: &mut Control, marked: &[PlaceId]) {
    let aborts = marked.iter().copied().filter(|&place| graph.is_abort(control.places[place])).collect_vec();
    if aborts.is_empty() {
        return;
    }
    let scopes = aborts.iter().map(|&abort| scope(graph, control, marked, abort)).collect_vec();
    for (&abort, scope) in aborts.iter().zip(&scopes) {
        scope.iter().for_each(|&place| control.aborted_by.entry(place).or_default().push(abort));
        for step in control.moves.iter_mut().filter(|step| step.from == abort) {
            step.needs.push(Need::Empty(scope.clone()));
        }
        let Place { instance, node, .. } = control.places[abort];
        for &place in scope {
            let via = vec![Via::Leave(instance, node), Via::Abort(place)];
            let (needs, passage) = (vec![Need::AtLeast(place, 1)], Passage { changes: vec![(place, -1)], via });
            let calls = Vec::from_iter(on_leave(graph, control.places[place]));
            control.moves.push(Move { from: abort, needs, tests: vec![], calls, optional: false, passage });
        }
    }
    for step in control.moves.iter_mut() {
        // An abort gives way only to one that ends it, so that no two wait for each other.
        let touched = if aborts.contains(&step.from) { &[][..] } else { &step.passage.changes };
        let places = touched.iter().map(|&(place, _)| place).chain([step.from]);
        let awaited =
            places.filter_map(|place| control.aborted_by.get(&place)).flatten().copied().unique().collect_vec();
        if !awaited.is_empty() {
            step.needs.push(Need::Empty(awaited));
        }
    }
    put_failures_first(graph, control, marked);
}

/// Keeps the paths that an abort may end from moving between a failure and that abort. A failure never waits for them.
fn put_failures_first(graph: &Graph, control: &mut Control, marked: &[PlaceId]) {
    let Control { places, moves, aborted_by, .. } = control;
    let is_relay = |id: &PlaceId| graph.map(places[*id].instance).aborts.relays.contains(&places[*id].node);
    let relays = marked.iter().copied().filter(is_relay).collect_vec();
    for step in moves.iter_mut().filter(|step| aborted_by.contains_key(&step.from) && !relays.contains(&step.from)) {
        step.needs.push(Need::Empty(relays.clone()));
    }
}

/// What stops the timer at which the token waits.
fn on_leave(graph: &Graph, Place { instance, node, holds }: Place) -> Option<(InstanceId, Call)> {
    match &graph.node(instance, node).kind {
        NodeKind::Wait(wait) if holds != Holds::Triggers => Some((instance, wait.on_leave.clone()?)),
        _ => None,
    }
}

/// The places that the abort empties. A start point that has yet to fire is no path.
fn scope(graph: &Graph, control: &Control, marked: &[PlaceId], abort: PlaceId) -> Vec<PlaceId> {
    let top = control.places[abort].instance;
    let is_ended = |&id: &PlaceId| {
        let place = control.places[id];
        let is_spared = graph.map(place.instance).aborts.spared.contains(&place.node);
        id != abort
            && graph.is_within(place.instance, top)
            && !is_spared
            && !place.awaits_environment(graph.model, &graph.instances)
    };
    marked.iter().copied().filter(is_ended).collect()
}
