//! The edges of maps: their guards and ports, and whether every path leads somewhere.

use itertools::Itertools;

use super::{TypeChecker, build};
use crate::front::model::*;
use crate::front::syntax::ast::{self, NodeKind as Written};

/// One end of an edge.
#[derive(Clone, Copy)]
struct Tip<'a> {
    node: NodeId,
    written: &'a ast::Node,
    port: Option<&'a ast::Name>,
    span: Span,
}

#[derive(Clone, Copy, Default)]
struct Degrees {
    inward: usize,
    outward: usize,
    timeouts: usize,
}

impl<'a> TypeChecker<'a> {
    pub(super) fn paths(&mut self, map: MapId, written: &'a ast::Map) {
        let mut ways = vec![Degrees::default(); written.nodes.len()];
        let mut is_whole = true;
        for stray in &written.strays {
            self.mentioned(map, &stray.name);
        }
        for (position, link) in written.links.iter().enumerate() {
            let (from, to) = (self.tip(map, &link.from), self.tip(map, &link.to));
            is_whole &= from.is_some() && to.is_some();
            let is_timeout =
                from.is_some_and(|from| from.port.is_some() && matches!(from.written.kind, Written::Wait(_)));
            if let Some(from) = from {
                let ways = &mut ways[from.node.index()];
                *if is_timeout { &mut ways.timeouts } else { &mut ways.outward } += 1;
            }
            to.inspect(|to| ways[to.node.index()].inward += 1);
            let guard = self.guard(&link.guard);
            let Some((mut from, mut to)) = from.zip(to) else { continue };

            // In the middle of a path, a port belongs to the side that has it.
            let meets = |a: &ast::Endpoint, b: &ast::Endpoint| matches!((a, b), (ast::Endpoint::Mentioned(a), ast::Endpoint::Mentioned(b)) if a.name.span == b.name.span);
            if position > 0
                && meets(&written.links[position - 1].to, &link.from)
                && self.has_port(from, false)
                && !self.has_port(from, true)
            {
                from.port = None;
            }
            if written.links.get(position + 1).is_some_and(|next| meets(&link.to, &next.from))
                && self.has_port(to, true)
                && !self.has_port(to, false)
            {
                to.port = None;
            }
            self.check_link(link, from, to, is_timeout);
            let exits = self.ports(map, from, true).unwrap_or_default();
            let entries = self.ports(map, to, false).unwrap_or_default();
            let edge = Edge {
                guard,
                is_timeout,
                exits,
                entries,
                label: link.label.clone(),
                ..build::edge(from.node, to.node, link.span)
            };
            self.model.maps[map].edges.push(edge);
        }
        for (node, ways) in written.nodes.iter().zip(&ways) {
            self.check_ways(node, *ways, is_whole);
        }
        self.fork_starts(map, &ways);
        if is_whole {
            self.expand_stubs(map, written);
        }
    }

    fn tip(&mut self, map: MapId, endpoint: &'a ast::Endpoint) -> Option<Tip<'a>> {
        let nodes = &self.project.maps[map.index()].nodes;
        let (node, port, span) = match endpoint {
            ast::Endpoint::Declared(position) => (NodeId::new(*position), None, nodes[*position].name.span),
            ast::Endpoint::Mentioned(place) => {
                (self.mentioned(map, &place.name)?, place.part.as_ref(), place.name.span)
            }
        };
        Some(Tip { node, written: &nodes[node.index()], port, span })
    }

    fn check_link(&mut self, link: &ast::Link, from: Tip, to: Tip, is_timeout: bool) -> Option<()> {
        for (tip, is_exit) in [(from, true), (to, false)] {
            let Some(port) = tip.port else { continue };
            let help = match &tip.written.kind {
                Written::Stub(_) => continue,
                Written::Wait(wait) if wait.is_timer && is_exit && port.text == "timeout" => continue,
                Written::Wait(wait) if wait.is_timer => "a timer's only port is `timeout`, a way out",
                _ => "only stubs and timers have ports",
            };
            return self.advise(port.span, format!("`{}` has no port `{}`", tip.written.name.text, port.text), help);
        }
        match (&link.guard, &from.written.kind) {
            (ast::Guard::Always, _) | (_, Written::OrFork) => {}
            (ast::Guard::When(_), _) if is_timeout => {}
            _ if is_timeout => return self.fail(link.span, "a timeout path cannot have `[else]`"),
            _ => {
                let help = "put an `or_fork` here, or wait for the condition with `wait w [condition]`";
                return self.advise(link.span, "only a branch of an OR-fork or a timeout path can have a guard", help);
            }
        }
        if link.threshold.is_some() && !matches!(&from.written.kind, Written::Stub(stub) if stub.synchronizing) {
            return self.fail(link.span, "only a way out of a `synchronizing` stub can have a threshold");
        }
        let starts_another = matches!(to.written.kind, Written::Start(..) | Written::Trigger(_));
        if matches!(from.written.kind, Written::End(_)) && !starts_another && !from.written.is_imported() {
            let help = "an end point leads only to a start point or a trigger; `point` marks a place on the way";
            return self.advise(
                from.span,
                format!("the path goes on after the end point `{}`", from.written.name.text),
                help,
            );
        }
        Some(())
    }

    fn has_port(&mut self, tip: Tip<'a>, is_exit: bool) -> bool {
        tip.port.is_some()
            && tip.written.plugins().iter().any(|plugin| !self.points(plugin, tip.port, is_exit).is_empty())
    }

    /// The start or end points of one plug-in that a way in or out of its stub is bound to.
    fn points(&mut self, plugin: &ast::Plugin, port: Option<&ast::Name>, is_exit: bool) -> Vec<NodeId> {
        let Some(map) = self.plugged(plugin) else { return vec![] };
        self.mention_port(map, plugin, port);
        let (outline, nodes) = (&self.outlines[map], &self.project.maps[map.index()].nodes);
        let all = if is_exit { &outline.ends } else { &outline.starts };
        let point = |name: &ast::Name| {
            outline.named.get(name.text.as_str()).copied().filter(|node| all.binary_search(node).is_ok())
        };
        match (&plugin.bindings, port) {
            (Some(bindings), _) => bindings
                .iter()
                .filter(|binding| binding.is_exit == is_exit && port.is_none_or(|port| port.text == binding.port.text))
                .filter_map(|binding| point(&binding.point))
                .unique()
                .collect(),
            (None, Some(port)) => point(port).into_iter().collect(),
            (None, None) => {
                let starts_alone = |node: &NodeId| {
                    use ast::Launch::{Abort, Always, Failure};
                    matches!(nodes[node.index()].kind, Written::Start(Always | Failure | Abort, _))
                };
                all.iter().copied().filter(|node| !starts_alone(node)).collect()
            }
        }
    }

    /// For [`Edge::exits`] and [`Edge::entries`].
    fn ports(&mut self, map: MapId, tip: Tip<'a>, is_exit: bool) -> Option<Vec<(usize, NodeId)>> {
        let (mut ports, mut position) = (vec![], 0);
        let plugins = tip.written.plugins();
        for plugin in plugins {
            self.plugged(plugin)?;
            let (points, replicas) = (self.points(plugin, tip.port, is_exit), self.replicas(map, plugin));
            self.spend((points.len() + 1) * replicas + plugin.bindings.as_ref().map_or(0, Vec::len), tip.span)?;
            ports.extend((position..position + replicas).cartesian_product(points));
            position += replicas;
        }
        let may_be_unbound = is_exit && (tip.port.is_none() || tip.written.is_imported());
        if plugins.is_empty() || !ports.is_empty() || may_be_unbound {
            return Some(ports);
        }
        let (stub, kind) = (&tip.written.name.text, if is_exit { "an end" } else { "a start" });
        let Some(port) = tip.port else {
            return self.fail(tip.span, format!("no plug-in of `{stub}` has {kind} point"));
        };
        let mut known = vec![];
        for plugin in plugins {
            let nodes = &self.project.maps[self.plugged(plugin)?.index()].nodes;
            match &plugin.bindings {
                Some(bindings) => known
                    .extend(bindings.iter().filter(|binding| binding.is_exit == is_exit).map(|binding| &binding.port)),
                None => known.extend(self.points(plugin, None, is_exit).iter().map(|point| &nodes[point.index()].name)),
            }
        }
        let message = format!("no plug-in of `{stub}` has {kind} point `{}`", port.text);
        self.report(self.unknown(message, &port.text, port.span, known.iter().map(|name| name.text.as_str())))
    }

    /// With a misspelt node on the map, `is_whole` is false and paths only seem to dangle.
    fn check_ways(&mut self, node: &'a ast::Node, ways: Degrees, is_whole: bool) {
        let ast::Name { text: name, span } = &node.name;
        let may_end = matches!(node.kind, Written::End(_) | Written::Stub(_)) || node.is_imported();
        let may_fork = matches!(
            node.kind,
            Written::Start(..) | Written::End(_) | Written::OrFork | Written::AndFork | Written::Stub(_)
        );
        let mut complain =
            |message: String, help: &str| self.errors.push(Diagnostic::error(*span, message).with_help(help));
        if is_whole && ways.inward == 0 && !matches!(node.kind, Written::Start(..)) && !node.is_imported() {
            complain(
                format!("no path leads to `{name}`"),
                "begin the path at a `start` point, or at a node of another path",
            );
        }
        if is_whole && ways.outward == 0 && !may_end {
            complain(
                format!("the path dangles at `{name}`"),
                "lead it on to an `end` point, or back to an earlier node",
            );
        }
        if ways.outward > 1 && !may_fork || ways.timeouts > 1 && !node.is_imported() {
            complain(format!("several paths leave `{name}`"), "put an `or_fork` or an `and_fork` behind it");
        }
        for plugin in node.plugins() {
            let Some(map) = self.plugged(plugin) else { continue };
            for ast::PortBinding { is_exit, point, .. } in plugin.bindings.iter().flatten() {
                let Some(found) = self.mentioned(map, point) else { continue };
                let outline = &self.outlines[map];
                let (all, kind) = if *is_exit { (&outline.ends, "an end") } else { (&outline.starts, "a start") };
                if all.binary_search(&found).is_err() {
                    self.error(point.span, format!("`{}` is not {kind} point", point.text));
                }
            }
        }
    }

    /// Puts an AND-fork behind each start point with several ways out.
    fn fork_starts(&mut self, map: MapId, ways: &[Degrees]) {
        let map = &mut self.model.maps[map];
        let mut forks = rustc_hash::FxHashMap::default();
        for (id, ways) in map.nodes.ids().zip(ways) {
            if let Node { kind: NodeKind::Start { .. }, name, span, .. } = &map.nodes[id]
                && ways.outward > 1
            {
                forks.insert(id, map.nodes.push(build::node(name.clone(), NodeKind::AndFork, *span)));
            }
        }
        map.edges.iter_mut().for_each(|edge| edge.from = *forks.get(&edge.from).unwrap_or(&edge.from));
        for (start, fork) in forks.into_iter().sorted() {
            map.edges.push(build::edge(start, fork, map.nodes[start].span));
        }
    }
}
