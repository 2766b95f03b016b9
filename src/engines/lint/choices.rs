//! Consistency and completeness: at a choice, one alternative should apply, and only one.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Check, Linter, for_some_choice, in_state};
use crate::budget::Stop;
use crate::front::model::{ActionRole, Guard, Node, NodeKind, Span};
use crate::system::control::{InstanceId, Move, Need, Origin, PlaceId, Via};
use crate::system::formula::Term;
use crate::system::lower::{Project, Role, Transition};

/// At a choice with more alternatives, each is compared with all earlier ones at once.
const MOST_PAIRED: usize = 20;

/// A branch of an OR-fork, or a plug-in of a stub.
struct Alternative {
    name: String,
    span: Span,
    /// The states in which it applies, by steps that must be taken.
    applies: Vec<Term>,
    /// For a transition of a state machine, its event, if any.
    event: Option<String>,
    /// It has an event and no guard, not even in free text.
    is_certain: bool,
}

pub fn check(linter: &mut Linter) -> Result<(), Stop> {
    let Project { model, control, cells, system, .. } = linter.project;
    let by_place = system.transitions.iter().into_group_map_by(|transition| control.moves[transition.source].from);
    for (place, transitions) in by_place.into_iter().sorted_by_key(|(place, _)| *place) {
        let node = control.node_at(model, place);
        let generated = node.generated || model.maps[control.instances[control.places[place].instance].map].generated;
        if generated || !matches!(node.kind, NodeKind::OrFork | NodeKind::Stub { .. }) {
            continue;
        }
        let mut alternatives: BTreeMap<Via, Alternative> = BTreeMap::new();
        for transition in transitions.iter().filter(|transition| !transition.optional) {
            for (via, name, span) in taken(linter, place, &control.moves[transition.source]) {
                let (event, is_certain) = reaction(linter, &control.moves[transition.source]);
                let new = Alternative { name, span, applies: vec![], event, is_certain };
                alternatives.entry(via).or_insert(new).applies.push(given_state(linter, transition, transition.guard));
            }
        }
        let events = alternatives.values().map(|it| it.event.clone()).unique().collect_vec();
        let mut by_event = alternatives.into_values().into_group_map_by(|it| it.event.clone());
        for event in events {
            compare(linter, node, &by_event.remove(&event).unwrap_or_default())?;
        }
        if !control.is_idle(model, place) {
            let applies =
                Term::any(transitions.iter().map(|transition| given_state(linter, transition, transition.enabled())));
            let message = || format!("at {}, no alternative applies", node.title());
            // To wait for an abort, or at a protected component, is no lack of an alternative.
            let needs = transitions.iter().flat_map(|transition| &control.moves[transition.source].needs);
            let awaited = needs.filter(|need| matches!(need, Need::Empty(_))).cloned().collect_vec();
            linter.suspect(
                Check::Completeness,
                vec![node.span],
                in_state(cells.allow(place, &awaited) & !applies),
                message,
            )?;
        }
    }
    Ok(())
}

fn compare(linter: &mut Linter, node: &Node, alternatives: &[Alternative]) -> Result<(), Stop> {
    for (at, later) in alternatives.iter().enumerate() {
        for earlier in alternatives[..at].chunks(if alternatives.len() > MOST_PAIRED { at.max(1) } else { 1 }) {
            let [one, other] = [earlier, std::slice::from_ref(later)]
                .map(|some| Term::any(some.iter().flat_map(|it| &it.applies).copied()));
            // Alternatives with no condition at all are a free choice, and meant as one, unless they answer one event.
            let has_condition = Term::variables([one, other]).into_iter().any(|variable| linter.is_data(variable));
            if has_condition || later.is_certain && earlier.iter().any(|it| it.is_certain) {
                let (name, span) =
                    if let [only] = earlier { (only.name.as_str(), only.span) } else { ("an earlier one", node.span) };
                let message = || format!("at {}, both {name} and {} apply", node.title(), later.name);
                linter.suspect(Check::Consistency, vec![span, later.span], in_state(one & other), message)?;
            }
        }
    }
    Ok(())
}

/// The event of a state machine's transition, and whether nothing else decides on it.
fn reaction(linter: &Linter, step: &Move) -> (Option<String>, bool) {
    let model = &linter.project.model;
    let Some(protocol) = step.call(model).map(|(_, call)| &model.protocols[call.protocol]) else {
        return (None, false);
    };
    let Some(machine) = protocol.by.as_ref().map(|by| by.agent).filter(|agent| linter.machines.contains(agent)) else {
        return (None, false);
    };
    let event = protocol.inputs(machine).next().map(|message| message.name.clone());
    let is_certain = event.is_some() && protocol.actions.iter().all(|action| action.role != Some(ActionRole::When));
    (event, is_certain)
}

/// `condition` for some choice of parameters, without what it asks of a machine's states alone: the place tells those.
fn given_state(linter: &Linter, transition: &Transition, condition: Term) -> Term {
    let Project { model, system, .. } = linter.project;
    let is_bookkeeping = |variable: &Term| match variable.cell().map(|cell| &system.cells[cell].role) {
        Some(Role::Data(attribute, _)) => model.attributes[*attribute].bookkeeping.is_some(),
        _ => false,
    };
    let is_on_state = |part: &Term| !part.is_ground() && Term::variables([*part]).iter().all(is_bookkeeping);
    let parts = for_some_choice(transition, condition).conjuncts();
    Term::all(parts.into_iter().filter(|part| linter.machines.is_empty() || !is_on_state(part)))
}

/// The alternatives of the choice at `place` that a move takes, each with its name and source.
fn taken(linter: &Linter, place: PlaceId, step: &Move) -> Vec<(Via, String, Span)> {
    let Project { model, control, .. } = linter.project;
    let here = control.places[place];
    let map = &model.maps[control.instances[here.instance].map];
    let plugin = |instance: InstanceId| match (&control.instances[instance].origin, &map.nodes[here.node].kind) {
        (&Origin::Plugin { parent, stub, plugin }, NodeKind::Stub { plugins, .. })
            if (parent, stub) == (here.instance, here.node) =>
        {
            matches!(plugins[plugin].guard, Guard::When(_)).then(|| &plugins[plugin])
        }
        _ => None,
    };
    let named = |&via: &Via| match via {
        Via::Edge(instance, edge) if instance == here.instance && map.edges[edge].from == here.node => {
            let (edge, is_fork) = (&map.edges[edge], matches!(map.nodes[here.node].kind, NodeKind::OrFork));
            let (name, span) = match (&edge.guard, linter.protocol(step)) {
                (Guard::When(guard), _) => (format!("`[{}]`", model.show(guard)), guard.span),
                (Guard::Always, Some((name, span))) if matches!(map.nodes[edge.to].kind, NodeKind::Do { .. }) => {
                    (name.into(), span)
                }
                _ => (format!("the branch to {}", map.nodes[edge.to].title()), edge.span),
            };
            is_fork.then_some((via, name, span))
        }
        Via::Enter(instance) => plugin(instance).map(|plugin| (via, model.maps[plugin.map].name.clone(), plugin.span)),
        _ => None,
    };
    step.passage.via.iter().filter_map(named).collect()
}
