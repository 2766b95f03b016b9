//! The nodes of maps.

use super::names::Namespace;
use super::{TypeChecker, build};
use crate::front::model::*;
use crate::front::syntax::ast::{self, NodeKind as Written};

impl<'a> TypeChecker<'a> {
    pub(super) fn maps(&mut self) {
        for (id, written) in self.outlines.ids().zip(&self.project.maps) {
            self.within(self.map_scope(id), |this| {
                this.model.maps[id].nodes =
                    written.nodes.iter().enumerate().map(|(at, node)| this.node(id, NodeId::new(at), node)).collect();
                this.paths(id, written);
                for (component, corner, size) in &written.boxes {
                    let component = this.agent_path(component);
                    this.model.maps[id].boxes.extend(component.map(|component| (component.agent, *corner, *size)));
                }
            });
        }
    }

    fn node(&mut self, map: MapId, id: NodeId, written: &'a ast::Node) -> Node {
        let ast::Node { name, annotations, idle, .. } = written;
        let kind = self.node_kind(map, id, written).unwrap_or(NodeKind::Point);
        if *idle && !super::outline::rests(written) && !matches!(written.kind, Written::Start(..)) {
            let help = "`idle` stands before an OR-fork, a waiting place or a responsibility";
            self.advise::<()>(name.span, format!("no token can stay at `{}`", name.text), help);
        }
        Node {
            idle: *idle || matches!(kind, NodeKind::Do { may: true, .. }),
            fair: matches!(written.kind, Written::Do { fair: true, .. }),
            label: annotations.label.clone(),
            original_id: annotations.id.clone().filter(|id| !id.is_empty()),
            placement: annotations.placement,
            component: annotations.component.as_ref().and_then(|path| self.agent_path(path)).map(|path| path.agent),
            look: match &written.kind {
                Written::Stub(stub) if stub.blocking => Some(Look::BlockingStub),
                Written::Stub(stub) if stub.synchronizing => Some(Look::SynchronizingStub),
                Written::Failure(..) => Some(Look::FailurePoint),
                _ => annotations.look,
            },
            generated: annotations.generated,
            ..build::node(name.text.clone(), kind, name.span)
        }
    }

    fn optional_condition(&mut self, written: &'a Option<ast::Expr>) -> Option<Expr> {
        written.as_ref().and_then(|condition| self.condition(condition))
    }

    fn node_kind(&mut self, map: MapId, id: NodeId, written: &'a ast::Node) -> Option<NodeKind> {
        Some(match &written.kind {
            Written::Start(launch, guard) => {
                let armed = match launch {
                    ast::Launch::InRoot if self.outlines[map].is_only_plugged => Armed::Never,
                    ast::Launch::InRoot => Armed::InRoot,
                    ast::Launch::Always => Armed::Always,
                    ast::Launch::Manual | ast::Launch::Failure | ast::Launch::Abort => Armed::Never,
                };
                NodeKind::Start { guard: self.optional_condition(guard), armed }
            }
            Written::End(condition) => NodeKind::End { condition: self.optional_condition(condition) },
            Written::Do { call, may, .. } => NodeKind::Do { call: self.call(call)?, may: *may },
            Written::OrFork | Written::Failure(..) => NodeKind::OrFork,
            Written::OrJoin => NodeKind::OrJoin,
            Written::AndFork => NodeKind::AndFork,
            Written::AndJoin => NodeKind::AndJoin,
            Written::Point => NodeKind::Point,
            Written::Wait(written) => {
                let mut wait = Wait {
                    trigger: written.trigger,
                    condition: self.optional_condition(&written.condition),
                    call: written.call.as_ref().and_then(|call| self.call(call)),
                    is_timer: written.is_timer,
                    expiry: None,
                    on_leave: None,
                };
                written.duration.as_ref().and_then(|duration| self.time_wait(map, id, duration, &mut wait));
                NodeKind::Wait(wait.into())
            }
            Written::Trigger(name) => NodeKind::Trigger(self.triggered(map, name)?),
            Written::Stub(stub) => self.stub(map, stub, written.name.span)?,
        })
    }

    fn triggered(&mut self, map: MapId, name: &ast::Name) -> Option<NodeId> {
        let place = self.mentioned(map, name)?;
        let help = match &self.project.maps[map.index()].nodes[place.index()].kind {
            Written::Wait(wait) if wait.trigger.is_some() => return Some(place),
            Written::Wait(_) => format!("declare it as `wait {0} transient` or `wait {0} persistent`", name.text),
            _ => "only a waiting place or a timer does".into(),
        };
        self.advise(name.span, format!("`{}` takes no trigger", name.text), help)
    }

    pub(super) fn guard(&mut self, written: &'a ast::Guard) -> Guard {
        match written {
            ast::Guard::Always => Guard::Always,
            ast::Guard::When(condition) => self.condition(condition).map_or(Guard::Always, Guard::When),
            ast::Guard::Else => Guard::Else,
        }
    }

    fn stub(&mut self, map: MapId, stub: &'a ast::Stub, span: Span) -> Option<NodeKind> {
        let has = |test: fn(&ast::Guard) -> bool| stub.plugins.iter().any(|plugin| test(&plugin.guard));
        if has(|guard| matches!(guard, ast::Guard::Always)) && has(|guard| matches!(guard, ast::Guard::Else)) {
            let help = "a plug-in with no guard always runs; give it one, or drop `[else]`";
            self.advise::<()>(span, "a stub cannot have both `[else]` and a plug-in with no guard", help);
        }
        let plugins = self.each(&stub.plugins, |this, plugin| {
            let replicas = this.replicas(map, plugin);
            if stub.first && replicas > 1 {
                return this.fail(plugin.map.span, "a `first` stub starts one plug-in, so it cannot have replicas");
            }
            Some(vec![this.plugin(plugin)?; replicas])
        })?;
        let selection = if stub.first { Selection::First } else { Selection::All };
        Some(NodeKind::Stub { plugins: plugins.concat(), selection })
    }

    pub(super) fn replicas(&self, map: MapId, plugin: &ast::Plugin) -> usize {
        self.outlines[map].replicas.get(&plugin.map.span).copied().unwrap_or(1)
    }

    fn plugin(&mut self, written: &'a ast::Plugin) -> Option<Plugin> {
        let (guard, span) = (self.guard(&written.guard), written.map.span);
        let map = MapId::new(self.position(Namespace::Map, &written.map)?);
        let types = self.types_of(&self.model.maps[map].params);
        if types.len() < self.project.maps[map.index()].params.len() {
            return None;
        }
        let args = self.arguments(&written.args, &types, span)?;
        for (arg, ty) in args.iter().zip(&types) {
            if self.is_constant(arg) {
                self.evaluate_in(arg, ty);
            }
        }
        Some(Plugin { map, guard, args, on_entry: None, span })
    }
}
