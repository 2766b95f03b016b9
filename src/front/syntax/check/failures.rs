//! Failure points, and the failure and abort start points that handle them.
//!
//! A failure reaches the failure start points of its own map along generated paths. So it does those of a root map
//! whose instance lies around it, up through the stubs. Other root maps hear it through a flag that a generated token
//! waits for.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::TypeChecker;
use super::build::{self, MapDraft, int, not, truth};
use crate::front::model::*;
use crate::front::syntax::ast::{self, Launch, NodeKind as Written};

/// A map that hears the failures of others.
struct Listener {
    map: MapId,
    root: Ear,
    /// For a map that is also plugged in: how those instances hear.
    plugged: Option<Ear>,
    /// The maps below it, and the step by which it takes a failure that has come up from them.
    below: IndexSet<MapId>,
    catch: Option<NodeId>,
}

/// A failure or abort start point.
struct Handler<'a> {
    start: NodeId,
    name: &'a ast::Name,
    guard: Option<Expr>,
}

struct Ear {
    wait: NodeId,
    /// For each instance, that a failure has not been heard yet.
    raised: Expr,
}

/// What takes failures up through stubs, one at a time.
struct Ascent {
    /// For each map that they come out of, the end point that they leave it by.
    exits: Table<MapId, Option<NodeId>>,
    begin: Call,
    catch: Call,
}

impl<'a> TypeChecker<'a> {
    pub(super) fn expand_failures(&mut self) {
        let maps = self.outlines.ids().zip(&self.project.maps);
        let fails = |node: &ast::Node| matches!(node.kind, Written::Failure(..));
        let failing = maps.clone().filter(|(_, map)| map.nodes.iter().any(fails)).map(|(id, _)| id).collect_vec();
        let first_added: Table<MapId, usize> = self.model.maps.iter().map(|map| map.nodes.len()).collect();
        let handlers: Table<MapId, _> = maps.clone().map(|(id, map)| self.handler(id, map)).collect();
        let has_aborts = self.model.maps.iter().any(|map| !map.aborts.steps.is_empty());
        if has_aborts {
            self.outlines.ids().for_each(|map| self.forget_on_abort(map));
        }
        let mut listeners = vec![];
        for (id, map) in maps.clone().filter(|(id, _)| failing.iter().any(|other| other != id)) {
            if let Some(handler) = handlers[id].filter(|_| self.model.maps[id].is_root) {
                listeners.extend(self.listen(id, &map.name, handler));
            }
        }
        let ascent = self.ascent(&mut listeners, &failing, &handlers);
        let (mut raising, mut own_steps) = (vec![], FxHashSet::default());
        for id in failing {
            let written = &self.project.maps[id.index()];
            let others = listeners.iter().filter(|listener| listener.map != id).collect_vec();
            let raise = (!others.is_empty()).then(|| self.raise(id, &others, written.name.span)).flatten();
            let wait = raise.as_ref().filter(|_| has_aborts).map(|raise| self.until_heard(raise));
            let onward = self.model.maps[id].edges.entries().map(|(id, edge)| (edge.from, id)).into_group_map();
            for (position, node) in written.nodes.iter().enumerate() {
                let Written::Failure(condition, call) = &node.kind else { continue };
                let (condition, call) = self.within(self.map_scope(id), |this| {
                    (this.condition(condition), call.as_ref().and_then(|call| this.call(call)))
                });
                let (fork, mut draft) = (NodeId::new(position), self.draft(id, &node.name));
                onward.get(&fork).into_iter().flatten().for_each(|edge| draft.map.edges[*edge].guard = Guard::Else);
                let mut path = call.into_iter().map(|call| draft.step(call)).collect_vec();
                own_steps.extend(path.iter().map(|&step| (id, step)));
                let way_up = ascent.as_ref().and_then(|ascent| Some((ascent.begin.clone(), ascent.exits[id]?)));
                if let Some((begin, exit)) = way_up.clone() {
                    let (begin, both) = (draft.step(begin), draft.node(NodeKind::AndFork));
                    draft.path(&[both, exit]);
                    path.extend([begin, both]);
                }
                if let Some(raise) = raise.clone() {
                    let step = draft.step(raise);
                    path.push(step);
                    if way_up.is_some() {
                        raising.push(at(id, step, Instances::All, node.name.span));
                    }
                }
                if let Some(wait) = wait.clone() {
                    path.push(draft.step(wait));
                }
                path.push(handlers[id].unwrap_or_else(|| draft.node(NodeKind::End { condition: None })));
                draft.branch(fork, condition.map_or(Guard::Always, Guard::When), path[0]);
                draft.path(&path);
            }
        }
        for id in self.outlines.ids() {
            let Map { nodes, aborts, .. } = &mut self.model.maps[id];
            let added = nodes.ids().skip(first_added[id]);
            aborts.relays =
                added.filter(|&it| !aborts.spared.contains(&it) && !own_steps.contains(&(id, it))).collect();
        }
        // A failure that has come up waits until it is raised, so that `raise` sees who has caught just this one.
        if let Some(Ascent { begin, catch, .. }) = ascent {
            let span = self.model.protocols[begin.protocol].span;
            let catching = listeners.iter().filter_map(|it| Some(at(it.map, it.catch?, Instances::All, span)));
            self.model.protocols[begin.protocol].preconditions =
                raising.iter().cloned().chain(catching).map(|it| not(&it)).collect();
            self.model.protocols[catch.protocol].preconditions = raising.iter().map(not).collect();
        }
    }

    /// The maps that a map plugs in, and all that those do.
    fn below(&self, map: MapId) -> IndexSet<MapId> {
        let (mut below, mut next) = (IndexSet::from([map]), 0);
        while let Some(&map) = below.get_index(next) {
            below.extend(stubs(&self.model.maps[map]).map(|(_, _, plugin)| plugin));
            next += 1;
        }
        below.split_off(1)
    }

    /// Adds the ways from the `failing` maps up to the plugged-in listeners above them, if there are any.
    fn ascent(
        &mut self,
        listeners: &mut [Listener],
        failing: &[MapId],
        handlers: &Table<MapId, Option<NodeId>>,
    ) -> Option<Ascent> {
        let has_failure = |maps: &IndexSet<MapId>| failing.iter().any(|map| maps.contains(map));
        let mut catchers =
            listeners.iter_mut().filter(|it| it.plugged.is_some() && has_failure(&it.below)).collect_vec();
        let span = self.model.maps[catchers.first()?.map].span;
        let [begin, catch] = ["a failure begins", "a failure is caught"]
            .map(|name| self.generate_call(name.into(), vec![], vec![], span));
        let mut exits: Table<MapId, Option<NodeId>> = self.model.maps.iter().map(|_| None).collect();
        for map in catchers.iter().flat_map(|catcher| catcher.below.iter().copied()).unique() {
            if failing.contains(&map) || has_failure(&self.below(map)) {
                exits[map] =
                    Some(self.draft(map, &self.project.maps[map.index()].name).node(NodeKind::End { condition: None }));
            }
        }
        for (map, written) in self.outlines.ids().zip(&self.project.maps) {
            let mut draft = self.draft(map, &written.name);
            let mut onward = Vec::from_iter(exits[map]);
            if let Some((catcher, handler)) = catchers.iter_mut().find(|it| it.map == map).zip(handlers[map]) {
                let step = draft.step(catch.clone());
                draft.path(&[step, handler]);
                catcher.catch = Some(step);
                onward.push(step);
            }
            if onward.is_empty() {
                continue;
            }
            let ways = stubs(draft.map).filter_map(|(stub, position, plugin)| Some((stub, (position, exits[plugin]?))));
            for (stub, exits) in ways.into_group_map().into_iter().sorted() {
                let fork = draft.node(NodeKind::AndFork);
                draft.map.edges.push(Edge { exits, ..build::edge(stub, fork, written.name.span) });
                onward.iter().for_each(|&next| draft.path(&[fork, next]));
            }
        }
        Some(Ascent { exits, begin, catch })
    }

    /// A node that passes a token to each failure or abort start point of the map whose guard holds. An abort comes
    /// first, so that it ends none of the paths that handle its failure.
    fn handler(&mut self, map: MapId, written: &ast::Map) -> Option<NodeId> {
        let (mut aborts, mut later) = (vec![], vec![]);
        for start in self.outlines[map].starts.clone() {
            let node = &written.nodes[start.index()];
            let kind = match node.kind {
                Written::Start(Launch::Failure, _) => &mut later,
                Written::Start(Launch::Abort, _) => &mut aborts,
                _ => continue,
            };
            if let NodeKind::Start { guard, .. } = &mut self.model.maps[map].nodes[start].kind {
                kind.push(Handler { start, name: &node.name, guard: guard.take() });
            }
        }
        let mut first = later.first().map(|handler| self.fan_out(map, handler.name, &later));
        for abort in aborts.into_iter().rev() {
            self.spend(later.len() * 10, abort.name.span)?;
            let fork = self.fan_out(map, abort.name, &later);
            let call = self.generate_call(format!("abort by {}", abort.name.text), vec![], vec![], abort.name.span);
            let mut draft = self.draft(map, abort.name);
            let step = draft.step(call);
            draft.map.aborts.steps.push(step);
            draft.path(&[step, fork, abort.start]);
            first = Some(only_if(&mut draft, &abort.guard, step, first));
            later.insert(0, abort);
        }
        first
    }

    /// An AND-fork that leads to each of the handlers whose guard holds.
    fn fan_out(&mut self, map: MapId, name: &ast::Name, handlers: &[Handler]) -> NodeId {
        let fork = self.draft(map, name).node(NodeKind::AndFork);
        for Handler { start, name, guard } in handlers {
            let mut draft = self.draft(map, name);
            let test = only_if(&mut draft, guard, *start, None);
            draft.path(&[fork, test]);
        }
        fork
    }

    /// The flags of listeners come later, and so outlast an abort.
    fn forget_on_abort(&mut self, map: MapId) {
        let Map { name, span, .. } = &self.model.maps[map];
        let reset = |cell: &Expr| Effect::Assign { target: cell.clone(), value: build::plainest(&cell.ty, *span) };
        let effects = self.outlines[map].memory.iter().map(reset).collect_vec();
        if !effects.is_empty() {
            self.model.maps[map].aborts.forget =
                Some(self.generate_call(format!("reset {name}"), vec![], effects, *span));
        }
    }

    fn listen(&mut self, map: MapId, name: &ast::Name, handler: NodeId) -> Option<Listener> {
        let root = self.ear(map, name, handler, Armed::InRoot)?;
        let is_plugged = self.model.maps.iter().flat_map(stubs).any(|(_, _, plugin)| plugin == map);
        let plugged = if is_plugged { Some(self.ear(map, name, handler, Armed::Always)?) } else { None };
        Some(Listener { map, root, plugged, below: self.below(map), catch: None })
    }

    fn ear(&mut self, map: MapId, name: &ast::Name, handler: NodeId, armed: Armed) -> Option<Ear> {
        let span = name.span;
        let flag = if armed == Armed::InRoot { "failure" } else { "failure elsewhere" };
        let raised = self.generate_per_instance(map, flag, Type::Bool, span)?;
        let own = build::index(&raised, &build::instance(span));
        let clear = Effect::Assign { target: own.clone(), value: truth(false, span) };
        let call = self.generate_call(format!("{} hears a failure", name.text), vec![own], vec![clear], span);
        let mut draft = self.draft(map, name);
        let start = draft.node(NodeKind::Start { guard: None, armed });
        let (wait, fork) = (draft.step(call), draft.node(NodeKind::AndFork));
        draft.map.nodes[wait].idle = true;
        draft.map.aborts.spared.extend([start, wait]);
        draft.path(&[start, wait, fork, wait]);
        draft.path(&[fork, handler]);
        Some(Ear { wait, raised })
    }

    /// It waits until the last failure has been heard, so that none is lost.
    fn raise(&mut self, failing: MapId, listeners: &[&Listener], span: Span) -> Option<Call> {
        let (mut preconditions, mut effects) = (vec![], vec![]);
        for listener in listeners {
            let instances = self.outlines[listener.map].instances;
            let size =
                if listener.plugged.is_some() { instances * self.model.maps[listener.map].nodes.len() } else { 1 };
            self.spend(instances.saturating_mul(size).saturating_mul(10), span)?;
            for (target, value) in self.hearers(failing, listener, span) {
                preconditions.push(not(&target));
                effects.push(Effect::Assign { target, value });
            }
        }
        Some(self.generate_call("raise a failure".into(), preconditions, effects, span))
    }

    /// Keeps a token on the failure's way for as long as only flags tell of it.
    fn until_heard(&mut self, raise: &Call) -> Call {
        let Protocol { preconditions, span, .. } = self.model.protocols[raise.protocol].clone();
        self.generate_call("the failure is heard".into(), preconditions, vec![], span)
    }

    /// Each flag of a listener, and when a failure sets it. Unless an instance has caught the failure, those that
    /// have a token hear it, or else the root.
    fn hearers(&self, failing: MapId, listener: &Listener, span: Span) -> Vec<(Expr, Expr)> {
        let Listener { map, root, plugged, below, catch } = listener;
        let numbers = (0..self.outlines[*map].instances).map(|number| int(number as i128, span)).collect_vec();
        let holds = |node: NodeId, number: &Expr| at(*map, node, Instances::Numbered(number.clone()), span);
        let Some(plugged) = plugged else {
            return numbers
                .iter()
                .map(|number| (build::index(&root.raised, number), holds(root.wait, number)))
                .collect();
        };
        let and = |a: &Expr, b: &Expr| build::binary(BinaryOp::And, a, b);
        let written = self.model.maps[*map].nodes.entries().filter(|(_, node)| !node.generated);
        let written = written.map(|(id, _)| id).collect_vec();
        let runs = |number: &Expr| build::any(&written.iter().map(|&node| holds(node, number)).collect_vec(), span);
        let runs_plugged =
            |number| and(&and(&holds(plugged.wait, number), &not(&holds(root.wait, number))), &runs(number));
        let any_plugged = build::any(&numbers.iter().map(runs_plugged).collect_vec(), span);
        let uncaught = match catch.filter(|_| below.contains(&failing)) {
            Some(catch) => not(&at(*map, catch, Instances::All, span)),
            None => truth(true, span),
        };
        let mut flags = vec![];
        for number in &numbers {
            let as_root = and(&holds(root.wait, number), &build::any(&[runs(number), not(&any_plugged)], span));
            flags.push((build::index(&root.raised, number), and(&uncaught, &as_root)));
            flags.push((build::index(&plugged.raised, number), and(&uncaught, &runs_plugged(number))));
        }
        flags
    }
}

/// A node that leads to `then` if the guard holds. Else the token goes to `otherwise`, or ends.
fn only_if(draft: &mut MapDraft, guard: &Option<Expr>, then: NodeId, otherwise: Option<NodeId>) -> NodeId {
    let Some(guard) = guard else { return then };
    let test = draft.node(NodeKind::OrFork);
    let otherwise = otherwise.unwrap_or_else(|| draft.node(NodeKind::End { condition: None }));
    draft.branch(test, Guard::When(guard.clone()), then);
    draft.branch(test, Guard::Else, otherwise);
    test
}

fn at(map: MapId, node: NodeId, instances: Instances, span: Span) -> Expr {
    Expr::new(ExprKind::At(map, node, instances), Type::Bool, span)
}

/// Each plug-in of the map: its stub, its position there, and its own map.
fn stubs(map: &Map) -> impl Iterator<Item = (NodeId, usize, MapId)> {
    map.nodes.entries().flat_map(|(stub, node)| {
        let plugins = if let NodeKind::Stub { plugins, .. } = &node.kind { &plugins[..] } else { &[] };
        plugins.iter().enumerate().map(move |(position, plugin)| (stub, position, plugin.map))
    })
}
