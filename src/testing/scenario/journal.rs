//! What a run passes, and what goes wrong on the way.

use indexmap::IndexSet;
use itertools::Itertools;

use super::coverage::{self, ScenarioItem};
use super::launchers::Setup;
use super::state::RunState;
use crate::budget::Stop;
use crate::engines::solver::Solver;
use crate::engines::trace::value_text;
use crate::engines::verify::Verdict;
use crate::front::model::{EdgeId, ExpectedEnd, Expr, MapId, Model, NodeId, NodeKind, Scenario, Span, Trigger};
use crate::system::control::{Holds, InstanceId, MAX_TOKENS, Passage, Place, PlaceId, Via};
use crate::system::lower::{FaultKind, Hazard, Project, Scope, Step};
use crate::testing::coverage::{Part, idle_branches, passed};

#[derive(Default)]
pub struct Journal {
    pub responsibilities: Vec<(MapId, NodeId)>,
    pub ends: Vec<(MapId, NodeId)>,
    pub covered: IndexSet<ScenarioItem>,
    pub warnings: IndexSet<String>,
    /// The failure points that tokens have come to, each with whether it failed.
    pub failure_points: IndexSet<(MapId, NodeId, bool)>,
    has_failed: bool,
    is_doubtful: bool,
    /// The run has no next state.
    pub is_halted: bool,
}

impl Journal {
    pub fn verdict(&self) -> Verdict {
        match (self.has_failed, self.is_doubtful) {
            (true, _) => Verdict::Violated,
            (_, true) => Verdict::Inconclusive,
            _ => Verdict::Holds,
        }
    }

    pub fn fail(&mut self, reason: String) {
        self.has_failed = true;
        self.warnings.insert(reason);
    }

    pub fn doubt(&mut self, reason: String) {
        (self.is_doubtful, self.is_halted) = (true, true);
        self.warnings.insert(format!("the run is not finished: {reason}"));
    }

    pub fn place(project: &Project, place: PlaceId) -> String {
        let place = project.control.places[place];
        coverage::node_name(&project.model, project.control.instances[place.instance].map, place.node)
    }

    pub fn pass(&mut self, project: &Project, passage: &Passage) {
        let Project { model, control, .. } = project;
        self.covered.extend(coverage::passed(project, passage));
        for (instance, part) in passed(project, passage) {
            let map = control.instances[instance].map;
            if let Part::Release(node) = part
                && !model.maps[map].nodes[node].generated
                && model.maps[map].nodes[node].kind.call().is_some()
            {
                self.responsibilities.push((map, node));
            }
        }
        for via in &passage.via {
            let Via::Pass(instance, id) = *via else { continue };
            let node = control.node(model, instance, id);
            if let NodeKind::Trigger(target) = node.kind
                && !node.generated
                && is_lost(project, passage, instance, target)
            {
                let target = coverage::node_name(model, control.instances[instance].map, target);
                self.warnings.insert(format!("a trigger is lost, since no token waits at {target}"));
            }
        }
    }

    pub fn reach(&mut self, model: &Model, map: MapId, end: NodeId) {
        if !model.maps[map].nodes[end].generated {
            self.ends.push((map, end));
        }
    }

    /// Looks for hazards in the state or, before it is taken, in a step.
    pub fn watch(
        &mut self,
        setup: &Setup,
        state: &mut RunState,
        step: Option<&Step>,
        solver: &Solver,
    ) -> Result<(), Stop> {
        let model = &setup.project.model;
        for (hazard, way) in setup.hazards.get(&step.map(|step| step.transition)).into_iter().flatten() {
            let condition = step.map_or(way.condition, |step| state.arguments(step).apply(way.condition));
            if !solver.satisfiable(state.peek(condition))? {
                continue;
            }
            match *hazard {
                Hazard::Invariant(at) => self.fail(format!("the invariant {} is false", model.invariants[at].name)),
                Hazard::Postcondition(map, end) => {
                    self.fail(format!(
                        "the condition of the end point {} is false",
                        coverage::node_name(model, map, end)
                    ));
                }
                Hazard::Fault { kind, span, .. } => self.fault(&setup.project, kind, span),
                Hazard::Limit(at) => self.doubt(model.limits[at].name.clone()),
                Hazard::Deadlock => {}
            }
        }
        Ok(())
    }

    pub fn fault(&mut self, project: &Project, kind: FaultKind, span: Span) {
        let what = match kind {
            FaultKind::Range => "a value out of range",
            FaultKind::Index => "an index out of bounds",
            FaultKind::Division => "a division by zero",
            FaultKind::EmptyList => "an empty list",
            FaultKind::Overflow(place) => {
                return self.doubt(format!(
                    "over {MAX_TOKENS} tokens or triggers gather at {}",
                    Journal::place(project, place)
                ));
            }
        };
        self.is_halted = true;
        self.fail(format!("the run stops at {what} in {}", quote(&project.model, span)));
    }

    pub fn check(
        &mut self,
        project: &Project,
        state: &mut RunState,
        what: &str,
        conditions: &[Expr],
        solver: &Solver,
    ) -> Result<(), Stop> {
        for condition in conditions {
            if !solver.satisfiable(state.read(project.condition(condition, Scope::Global)))? {
                self.fail(format!("the {what} {} is false", quote(&project.model, condition.span)));
            }
        }
        Ok(())
    }

    /// The expected end points that the run has not reached as often as they are listed.
    pub fn missing<'s>(&self, scenario: &'s Scenario) -> Vec<&'s ExpectedEnd> {
        let mut reached = self.ends.iter().counts();
        let is_missing = |end: &&ExpectedEnd| {
            reached.get_mut(&(end.map, end.node)).filter(|left| **left > 0).map(|left| *left -= 1).is_none()
        };
        scenario.ends.iter().sorted_by_key(|end| !end.mandatory).filter(is_missing).collect()
    }

    /// Judges a run in which nothing moves any more.
    pub fn close(&mut self, project: &Project, scenario: &Scenario, blocked: &[PlaceId]) {
        let Project { model, control, .. } = project;
        for &place in blocked.iter().filter(|&&place| !control.is_idle(model, place)) {
            self.fail(format!("a token is blocked at {}", Journal::place(project, place)));
        }
        for end in self.missing(scenario) {
            self.has_failed |= end.mandatory;
            let kind = if end.mandatory { "mandatory" } else { "expected" };
            self.warnings.insert(format!(
                "the {kind} end point {} is not reached",
                coverage::node_name(model, end.map, end.node)
            ));
        }
    }

    pub fn note_choice(&mut self, project: &Project, map: MapId, taken: EdgeId) {
        let taken = ScenarioItem::Branch(map, taken).name(&project.model);
        self.warnings.insert(format!("several branches are open, and the first is taken: {taken}"));
    }

    /// A token has left a node by another way than the scenario chose.
    pub fn miss_choice(&mut self, project: &Project, map: MapId, chosen: EdgeId) {
        let name = ScenarioItem::Branch(map, chosen).name(&project.model);
        if idle_branches(project).contains(&(map, Part::Edge(chosen))) {
            self.fail(format!("no step takes the chosen {name}: it comes back to an OR-fork with nothing done"));
        } else {
            self.warnings.insert(format!("the chosen {name} is not open, and another is taken"));
        }
    }

    pub fn note_unset(&mut self, project: &Project, state: &RunState) {
        for &id in &state.consulted {
            let attribute = &project.model.attributes[id];
            let value = value_text(&attribute.ty.to_json(&project.value(id, &state.run.initial)));
            self.warnings
                .insert(format!("{} is read before anything sets it, and taken to be {value}", attribute.name));
        }
    }
}

/// Whether the trigger that a step gives the waiting place `target` has no effect.
fn is_lost(project: &Project, passage: &Passage, instance: InstanceId, target: NodeId) -> bool {
    let kind = &project.control.node(&project.model, instance, target).kind;
    let is_transient = matches!(kind, NodeKind::Wait(wait) if wait.trigger != Some(Trigger::Persistent));
    let first_twin = |instance: InstanceId| project.control.instances[instance].first_twin;
    let is_pending = |place: Place| {
        (first_twin(place.instance), place.node, place.holds) == (first_twin(instance), target, Holds::Triggers)
    };
    is_transient
        && passage.changes.iter().all(|&(place, _)| !is_pending(project.control.places[place]))
        && passage.via.first() != Some(&Via::Leave(instance, target))
}

pub fn quote(model: &Model, span: Span) -> String {
    format!("`{}` ({})", model.sources.text(span).split_whitespace().join(" "), model.sources.location(span))
}
