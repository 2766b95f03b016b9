//! The steps that a resting token can take: rules 2 to 9 of the language.

use itertools::Itertools;
use petgraph::Direction::Outgoing;
use rustc_hash::FxHashSet;

use super::flow::{Flow, Runner};
use super::graph::Graph;
use super::protection::{self, Admission};
use super::{Control, Holds, InstanceId, MAX_TOKENS, Move, Place, PlaceId, Test, Via, aborts, meetings};
use crate::front::model::{
    BinaryOp, Diagnostic, EdgeId, Expr, ExprKind, Guard, Id, NodeKind, Plugin, Selection, Table, Value, Wait,
};

/// The most sets of plug-ins that one stub may start.
const MAX_SELECTIONS: usize = 4096;
/// The most OR-forks that one step may pass.
const MAX_FORKS: usize = 2000;

type Flows = Result<Vec<Flow>, Diagnostic>;

/// Every move from every place that tokens can reach.
///
/// Which twins of a singleton meet, and so which instances there are, shows only in the moves. With twins they are
/// therefore unfolded until nothing new turns up.
pub fn unfold(graph: &mut Graph) -> Result<Control, Diagnostic> {
    let (mut waiting, mut most_waiting) = (FxHashSet::default(), 1);
    loop {
        let mut runner = Runner::new(graph, most_waiting, &waiting);
        let control = runner.unfold()?;
        let Runner { capped, missing_pools, .. } = runner;
        if !missing_pools.is_empty() {
            missing_pools.into_iter().try_for_each(|ways| graph.add_pool(ways))?;
        } else if !meetings::note_waiting(graph, &control, &mut waiting) {
            // A join in a loop can fire once for each token that waits at it. The moves for one such token are all
            // that is needed if they show that there are never two.
            if most_waiting > 1 || capped.is_empty() || !control.lanes().counted.iter().any(|it| capped.contains(it)) {
                return Ok(control);
            }
            most_waiting = control.start.changes.iter().map(|&(_, count)| count).fold(MAX_TOKENS, i32::max);
        }
    }
}

impl Runner<'_> {
    /// Depth first, so that a path's places are neighbours.
    fn unfold(&mut self) -> Result<Control, Diagnostic> {
        let graph = self.graph;
        let starts = graph.instances.ids().flat_map(|instance| graph.armed(instance)).map(|(hop, _)| hop).collect();
        let start = self.run(Flow::first(), starts)?[0].passage();
        let marks = |changes: &[(PlaceId, i32)]| {
            changes.iter().rev().filter(|(_, change)| *change > 0).map(|(place, _)| *place).collect_vec()
        };
        let mut pending = marks(&start.changes);
        let mut seen = fixedbitset::FixedBitSet::new();
        let (mut moves, mut admissions) = (Table::default(), vec![]);
        while let Some(from) = pending.pop() {
            if seen.contains(from.index()) {
                continue;
            }
            seen.grow_and_insert(from.index());
            if self.places[from.index()].holds == Holds::Triggers {
                continue;
            }
            let first = moves.len();
            for mut flow in self.steps(from, Flow::default(), &mut vec![])? {
                let passage = flow.passage();
                let Flow { needs, tests, calls, optional, admissions: gates, .. } = flow;
                let step = moves.push(Move { from, needs, tests, calls, optional, passage });
                admissions.extend(gates.into_iter().map(|gate| (step, gate)));
            }
            pending.extend(moves.iter().skip(first).rev().flat_map(|step| marks(&step.passage.changes)));
        }
        let (instances, places) = (graph.instances.clone(), self.places.iter().copied().collect());
        let mut control = Control { instances, places, start, moves, ..Control::default() };
        let marked = seen.ones().map(PlaceId::new).collect_vec();
        protection::complete(graph, &mut control, &marked, admissions);
        aborts::complete(graph, &mut control, &marked);
        Ok(control)
    }

    /// Every way to finish `flow` with a step of a token at `from`, having passed `forks` already.
    fn steps(&mut self, from: PlaceId, mut flow: Flow, forks: &mut Vec<PlaceId>) -> Flows {
        let place = self.places[from.index()];
        let Place { instance, node, holds } = place;
        let mut onward = self.graph.onward(instance, node);
        flow.via.push(Via::Leave(instance, node));
        match (&self.graph.node(instance, node).kind, holds) {
            (NodeKind::OrFork, _) if forks.contains(&from) => return Ok(vec![]),
            (NodeKind::OrFork, _) => return self.branches(from, flow, forks),
            (NodeKind::Wait(wait), _) => return self.releases(from, wait, flow),
            (NodeKind::Stub { plugins, selection }, Holds::Tokens(Some(way))) => {
                flow.add(from, -1);
                return self.selections(place, way, plugins, *selection, flow);
            }
            (NodeKind::Start { guard: Some(guard), .. }, _) => {
                flow.tests.push(test(instance, guard, true));
                flow.optional = place.awaits_environment(self.graph.model, &self.graph.instances);
            }
            (NodeKind::Do { call, may }, _) => {
                flow.calls.push((instance, call.clone()));
                flow.optional = *may;
                if self.graph.is_abort(place) {
                    self.graph.forget(instance, &mut flow);
                    onward.extend(self.graph.restarts(instance));
                }
            }
            _ => return Ok(vec![]),
        }
        flow.add(from, -1);
        self.run(flow, onward)
    }

    fn branches(&mut self, from: PlaceId, mut flow: Flow, forks: &mut Vec<PlaceId>) -> Flows {
        let Place { instance, node, .. } = self.places[from.index()];
        if forks.len() >= MAX_FORKS {
            let message = format!("one step would pass over {MAX_FORKS} OR-forks without a guard or a responsibility");
            return Err(Diagnostic::error(self.graph.node(instance, node).span, message));
        }
        flow.add(from, -1);
        forks.push(from);
        let gate = (self.graph.instances[instance].map, node);
        for protection in self.graph.model.protections.iter().positions(|it| it.gates.contains(&gate)) {
            flow.admissions.push(Admission { protection, instance, gate: node, changes: flow.changes.clone() });
        }
        let branches = self.graph.edges(instance, node, Outgoing);
        let mut flows = vec![];
        for &branch in &branches {
            let unguarded = matches!(self.graph.map(instance).edges[branch].guard, Guard::Always);
            for taken in self.branch(flow.clone(), instance, branch, &branches)? {
                if !unguarded || taken.eventful {
                    flows.push(taken);
                    continue;
                }
                for &next in taken.rested.iter().unique() {
                    self.charge(taken.via.len(), instance, node)?;
                    flows.extend(self.steps(next, taken.clone(), forks)?);
                }
            }
        }
        forks.pop();
        Ok(flows)
    }

    /// Tests the guard of one of `alternatives`, and runs along it.
    fn branch(&mut self, mut flow: Flow, instance: InstanceId, branch: EdgeId, alternatives: &[EdgeId]) -> Flows {
        let edges = &self.graph.map(instance).edges;
        match &edges[branch].guard {
            Guard::Always => {}
            Guard::When(guard) => flow.tests.push(test(instance, guard, true)),
            Guard::Else => flow.tests.extend(alternatives.iter().filter_map(|&other| match &edges[other].guard {
                Guard::When(guard) => Some(test(instance, guard, false)),
                _ => None,
            })),
        }
        self.charge(flow.via.len() + flow.tests.len(), instance, edges[branch].from)?;
        self.run(flow, vec![self.graph.along(instance, branch)])
    }

    fn releases(&mut self, from: PlaceId, wait: &Wait, mut flow: Flow) -> Flows {
        let place = self.places[from.index()];
        let Place { instance, node, .. } = place;
        let pending =
            (wait.trigger.is_some() || wait.is_timer).then(|| self.id(Place { holds: Holds::Triggers, ..place }));
        flow.calls.extend(wait.on_leave.iter().map(|call| (instance, call.clone())));
        let timeout = pending
            .filter(|_| wait.is_timer)
            .and_then(|pending| flow.clone().split(vec![flow.untriggered(from, pending)]).0);
        let (mut triggered, mut untriggered) = match pending {
            Some(pending) => flow.clone().split(vec![flow.marked(pending)]),
            None => (None, Some(flow)),
        };
        triggered.iter_mut().zip(pending).for_each(|(flow, pending)| flow.add(pending, -1));
        untriggered.take_if(|_| pending.is_some() && wait.condition.is_none());
        untriggered
            .iter_mut()
            .zip(&wait.condition)
            .for_each(|(flow, condition)| flow.tests.push(test(instance, condition, true)));
        let mut flows = vec![];
        for mut flow in triggered.into_iter().chain(untriggered) {
            flow.add(from, -1);
            flow.calls.splice(0..0, wait.call.iter().map(|call| (instance, call.clone())));
            flows.extend(self.run(flow, self.graph.onward(instance, node))?);
        }
        let Some(mut flow) = timeout else { return Ok(flows) };
        flow.add(from, -1);
        flow.via.push(Via::Timeout(instance, node));
        flow.tests.extend(wait.expiry.iter().map(|(_, expired)| test(instance, expired, true)));
        flow.tests.extend(wait.condition.iter().map(|condition| test(instance, condition, false)));
        let mut paths = self.graph.edges(instance, node, Outgoing);
        paths.retain(|&edge| self.graph.map(instance).edges[edge].is_timeout);
        for &path in &paths {
            flows.extend(self.branch(flow.clone(), instance, path, &paths)?);
        }
        if paths.is_empty() {
            flows.extend(self.run(flow, self.graph.onward(instance, node))?);
        }
        Ok(flows)
    }

    fn selections(&mut self, stub: Place, way: EdgeId, plugins: &[Plugin], selection: Selection, flow: Flow) -> Flows {
        let Place { instance, node, .. } = stub;
        // Each choice is the results of the guards so far, and the plug-ins that they start.
        let mut choices: Vec<(Vec<Test>, Vec<usize>)> = vec![(vec![], vec![])];
        let (fallbacks, candidates): (Vec<usize>, Vec<usize>) = (0..plugins.len())
            .filter(|&plugin| !self.graph.entries(instance, way, plugin).is_empty())
            .partition(|&plugin| matches!(plugins[plugin].guard, Guard::Else));
        for plugin in candidates {
            for (tests, started) in std::mem::take(&mut choices) {
                let with = [&started[..], &[plugin]].concat();
                match &plugins[plugin].guard {
                    _ if selection == Selection::First && !started.is_empty() => choices.push((tests, started)),
                    Guard::When(guard) => {
                        let outcomes = [(true, with), (false, started)]
                            .into_iter()
                            .filter(|&(holds, _)| may_be(guard, holds, &tests));
                        choices.extend(
                            outcomes.map(|(holds, started)| {
                                ([&tests[..], &[test(instance, guard, holds)]].concat(), started)
                            }),
                        );
                    }
                    _ => choices.push((tests, with)),
                }
            }
            if choices.len() > MAX_SELECTIONS {
                let message = format!("this stub could start over {MAX_SELECTIONS} different sets of plug-ins");
                let help = "use `first` to start only one, or spread the plug-ins over several stubs";
                return Err(Diagnostic::error(self.graph.node(instance, node).span, message).with_help(help));
            }
        }
        let mut flows = vec![];
        for (tests, started) in choices {
            let started = if started.is_empty() { &fallbacks } else { &started };
            let mut flow = flow.clone();
            flow.tests.extend(tests);
            flow.via.extend(started.iter().map(|&plugin| Via::Enter(self.graph.plugin(instance, node, plugin))));
            // The entry protocol stores arguments that are read in the enclosing map.
            flow.calls.extend(started.iter().filter_map(|&plugin| Some((instance, plugins[plugin].on_entry.clone()?))));
            if !started.is_empty() {
                let starts = started.iter().flat_map(|&plugin| self.graph.entries(instance, way, plugin)).collect();
                flows.extend(self.run(flow, starts)?);
            }
        }
        Ok(flows)
    }
}

fn test(instance: InstanceId, condition: &Expr, expected: bool) -> Test {
    Test { instance, condition: condition.clone(), expected }
}

/// False only if the text alone shows that `guard` cannot have this result after `earlier` ones.
/// It keeps a stub that selects by `mode == a`, `mode == b`, .. from having a move for every subset.
fn may_be(guard: &Expr, result: bool, earlier: &[Test]) -> bool {
    fn equations(guard: &Expr) -> impl Iterator<Item = (&Expr, &Value)> {
        guard.conjuncts().into_iter().filter_map(|part| match &*part.kind {
            ExprKind::Binary(BinaryOp::Equal, subject, value) => match &*value.kind {
                ExprKind::Constant(value) => Some((subject, value)),
                _ => None,
            },
            _ => None,
        })
    }
    if let ExprKind::Constant(value) = &*guard.kind {
        return *value == Value::Bool(result);
    }
    let mut known = earlier.iter().filter(|test| test.expected).flat_map(|test| equations(&test.condition));
    !result
        || !known.any(|(subject, value)| {
            equations(guard).any(|(other, differs)| differs != value && same_cell(subject, other))
        })
}

fn same_cell(a: &Expr, b: &Expr) -> bool {
    match (&*a.kind, &*b.kind) {
        (ExprKind::Attribute(a), ExprKind::Attribute(b)) => a == b,
        (ExprKind::Binding(a), ExprKind::Binding(b)) => a == b,
        (ExprKind::Constant(a), ExprKind::Constant(b)) => a == b,
        (ExprKind::Index(a, i), ExprKind::Index(b, j)) => same_cell(a, b) && same_cell(i, j),
        (ExprKind::Field(a, i), ExprKind::Field(b, j)) => i == j && same_cell(a, b),
        _ => false,
    }
}
