//! What is asked of a model: assumptions, properties, guides and scenarios.

use itertools::Itertools;

use super::names::Namespace;
use super::{NameScope, TypeChecker};
use crate::front::model::*;
use crate::front::syntax::ast::{self, ScenarioEntry};
use crate::front::syntax::limits;

impl<'a> TypeChecker<'a> {
    pub(super) fn properties(&mut self) {
        let project = self.project;
        self.model.assumptions = project.assumptions.iter().filter_map(|formula| self.condition(formula)).collect();
        self.model.invariants = self.named_conditions(Namespace::Invariant, &project.invariants);
        self.model.goals = self.named_conditions(Namespace::Goal, &project.goals);
        for (what, places) in &project.unsupported {
            let nodes = places.iter().filter_map(|place| self.place(place, "a node", |_| true)).collect();
            self.model.unsupported.push(Omission { what: what.text.clone(), nodes, span: what.span });
        }
        for (position, response) in project.responses.iter().enumerate() {
            self.declare_position(Namespace::Response, &response.name, position);
            self.for_each_value(&response.params, response.name.span, |this, values| this.response(response, values));
        }
    }

    /// The response for the `values` of its parameters, as they are written.
    fn response(&mut self, written: &'a ast::Response, values: &[String]) {
        let (stimulus, reaction) = (self.condition(&written.stimulus), self.condition(&written.reaction));
        let meanwhile = written.meanwhile.as_ref().and_then(|condition| self.condition(condition));
        let deadline = written.deadline.as_ref().and_then(|deadline| {
            self.constant_of(deadline, &Type::Range(0, limits::DURATION))?.as_int()?.try_into().ok()
        });
        let ast::Name { text, span } = &written.name;
        let name = if values.is_empty() { text.clone() } else { format!("{text}({})", values.join(", ")) };
        if let Some((stimulus, reaction)) = stimulus.zip(reaction) {
            self.model.responses.push(Response { name, stimulus, reaction, meanwhile, deadline, span: *span });
        }
    }

    fn named_conditions(&mut self, space: Namespace, written: &'a [(ast::Name, ast::Expr)]) -> Vec<Property> {
        let property = |(position, (name, condition)): (usize, &'a (ast::Name, ast::Expr))| {
            self.declare_position(space, name, position);
            Some(Property { name: name.text.clone(), condition: self.condition(condition)?, span: name.span })
        };
        written.iter().enumerate().filter_map(property).collect()
    }

    pub(super) fn guides(&mut self) {
        for (position, ast::Guide { name, waypoints, avoided }) in self.project.guides.iter().enumerate() {
            self.declare_position(Namespace::Guide, name, position);
            let mut check =
                |all: &'a [ast::Waypoint]| all.iter().filter_map(|one| Some((self.waypoint(one)?, one.span))).collect();
            let guide = Guide {
                name: name.text.clone(),
                waypoints: check(waypoints),
                avoided: check(avoided),
                span: name.span,
            };
            self.model.guides.push(guide);
        }
    }

    fn waypoint(&mut self, written: &'a ast::Waypoint) -> Option<Waypoint> {
        let Some(place) = &written.place else {
            return self.condition(written.condition.as_ref()?).map(Waypoint::State);
        };
        let name = &place.name;
        let is_node = place.part.is_some()
            || self.names.find(Namespace::Protocol, &name.text).is_none()
                && self.outlines.iter().any(|map| map.has(&name.text));
        if is_node {
            if let Some(condition) = &written.condition {
                let help = "make the condition a waypoint of its own: `node -> [condition]`";
                return self.advise(condition.span, "only a protocol can have a condition here", help);
            }
            return self.place(place, "a node", |_| true).map(|(map, node)| Waypoint::Node(map, node));
        }
        let id = ProtocolId::new(self.position(Namespace::Protocol, name)?);
        let Some(condition) = &written.condition else { return Some(Waypoint::Protocol(id, None)) };
        let protocol = &self.model.protocols[id];
        let mut scope = self.homes.get(&id).map_or_else(NameScope::default, |map| self.map_scope(*map));
        scope.by = protocol.by.clone();
        let params = self.declared_params[id].iter().zip(&protocol.params);
        scope
            .locals
            .extend(params.map(|(param, id)| (param.name.text.as_str(), Some(self.binding(*id, param.name.span)))));
        Some(Waypoint::Protocol(id, Some(self.within(scope, |this| this.condition(condition))?)))
    }

    /// `Map.node`, or `node` if one map has it.
    fn place(
        &mut self,
        place: &ast::NodeMention,
        kind: &str,
        test: fn(&ast::NodeKind) -> bool,
    ) -> Option<(MapId, NodeId)> {
        let name = place.part.as_ref().unwrap_or(&place.name);
        let (map, nodes) = self.nodes_named(place.part.as_ref().map(|_| &place.name), name)?;
        match nodes[..] {
            [node] if test(&self.project.maps[map.index()].nodes[node.index()].kind) => Some((map, node)),
            [_] => self.fail(name.span, format!("`{}` is not {kind}", name.text)),
            _ => self.advise(name.span, format!("several nodes run `{}`", name.text), "name one with `do p as name`"),
        }
    }

    pub(super) fn scenarios(&mut self) {
        let all = &self.project.scenarios;
        for (position, scenario) in all.iter().enumerate() {
            self.declare_position(Namespace::Scenario, &scenario.name, position);
        }
        for (position, ast::Scenario { name, label, .. }) in all.iter().enumerate() {
            let (initial, starts, ends, preconditions, postconditions, choices) = Default::default();
            let (name, label, span) = (name.text.clone(), label.clone(), name.span);
            let mut scenario = Scenario {
                name,
                label,
                initial,
                starts,
                ends,
                preconditions,
                postconditions,
                choices,
                merge: false,
                span,
            };
            self.merge_scenario(&mut vec![position], &mut Default::default(), &mut scenario);
            // The last value for an attribute counts, and they are set in the order of declaration.
            scenario.initial =
                scenario.initial.into_iter().rev().unique_by(|(id, _)| *id).sorted_by_key(|(id, _)| *id).collect();
            self.model.scenarios.push(scenario);
        }
    }

    /// Adds the last scenario on `path`, after those that it includes and that are not yet `seen`.
    fn merge_scenario(
        &mut self,
        path: &mut Vec<usize>,
        seen: &mut rustc_hash::FxHashSet<usize>,
        into: &mut Scenario,
    ) -> Option<()> {
        let written = &self.project.scenarios[*path.last()?];
        self.spend(written.entries.len(), written.name.span)?;
        for entry in &written.entries {
            let ScenarioEntry::Include(name) = entry else { continue };
            let Some(included) = self.position(Namespace::Scenario, name) else { continue };
            if path.contains(&included) {
                self.error(name.span, format!("the scenario `{}` includes itself", name.text));
            } else if path.len() > limits::NESTING {
                self.error(name.span, format!("scenarios include each other more than {} deep", limits::NESTING));
            } else if seen.insert(included) {
                path.push(included);
                self.merge_scenario(path, seen, into);
                path.pop();
            }
        }
        self.each(&written.entries, |this, entry| this.scenario_entry(entry, into)).map(drop)
    }

    fn scenario_entry(&mut self, entry: &'a ScenarioEntry, scenario: &mut Scenario) -> Option<()> {
        use ast::NodeKind::{End, Start};
        match entry {
            ScenarioEntry::Include(_) => {}
            ScenarioEntry::Merge => scenario.merge = true,
            ScenarioEntry::Pre(condition) => scenario.preconditions.push(self.condition(condition)?),
            ScenarioEntry::Post(condition) => scenario.postconditions.push(self.condition(condition)?),
            ScenarioEntry::Start(place) => {
                scenario.starts.push(self.place(place, "a start point", |kind| matches!(kind, Start(..)))?)
            }
            ScenarioEntry::End { place, mandatory } => {
                let (map, node) = self.place(place, "an end point", |kind| matches!(kind, End(_)))?;
                scenario.ends.push(ExpectedEnd { map, node, mandatory: *mandatory });
            }
            ScenarioEntry::Init(ast::Effect { subject, value }) => {
                let Some(value) = value else { return self.fail(subject.span, "expected `attribute := value`") };
                let (target, value) = self.assignment(subject, value)?;
                let ExprKind::Attribute(id) = *target.kind else {
                    return self.advise(
                        target.span,
                        "a scenario sets whole attributes",
                        "give all items, as in `a := [1, 2]`",
                    );
                };
                scenario.initial.push((id, value));
            }
            ScenarioEntry::Choose(place, number) => {
                let (map, fork) = self.place(place, "a node", |_| true)?;
                let branches = || self.model.maps[map].edges.entries().filter(|(_, edge)| edge.from == fork);
                let branch =
                    number.text.parse::<usize>().ok().and_then(|number| branches().nth(number.checked_sub(1)?));
                let Some((branch, _)) = branch else {
                    return self.advise(number.span, "the node has no such way out", "its ways out are counted from 1");
                };
                scenario.choices.push((map, branch));
            }
        }
        Some(())
    }
}
