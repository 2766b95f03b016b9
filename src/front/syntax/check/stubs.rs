//! Stubs that remember something: arguments read on entry, and the visits of blocking and synchronizing stubs.
//!
//! Tokens are not told apart, so what is remembered is kept once for each instance of the stub's map.
//! Where a second token would need a copy of its own, the model has reached one of its `limits`.

use indexmap::IndexMap;
use itertools::Itertools;

use super::TypeChecker;
use super::build::{self, binary, choose, int, not, truth};
use crate::front::model::BinaryOp::*;
use crate::front::model::*;
use crate::front::syntax::ast;

/// One stub, with the edges into it and out of it.
struct StubSite<'a> {
    map: MapId,
    node: NodeId,
    name: &'a ast::Name,
    stub: &'a ast::Stub,
    inward: Vec<EdgeId>,
    /// Each with its threshold.
    outward: Vec<(EdgeId, Option<&'a ast::Expr>)>,
}

/// What the ways out of a synchronizing stub tell the ways in.
#[derive(Default)]
struct StubVisit {
    /// The attributes that a new visit resets.
    memory: Vec<Expr>,
    /// For each way out, that a token has left by it.
    has_left: Vec<Expr>,
    /// The nodes at which a token of this visit may still rest.
    counters: Vec<NodeId>,
}

impl<'a> TypeChecker<'a> {
    /// The map's first edges must be its links, in order.
    pub(super) fn expand_stubs(&mut self, map: MapId, written: &'a ast::Map) {
        let mut stubs = IndexMap::new();
        for (node, declared) in self.model.maps[map].nodes.ids().zip(&written.nodes) {
            if let ast::NodeKind::Stub(stub) = &declared.kind {
                stubs.insert(node, StubSite { map, node, name: &declared.name, stub, inward: vec![], outward: vec![] });
            }
        }
        for ((id, edge), link) in self.model.maps[map].edges.entries().zip(&written.links) {
            stubs.entry(edge.from).and_modify(|site| site.outward.push((id, link.threshold.as_ref())));
        }
        let visits = stubs.values().map(|site| self.enter_and_leave(site)).collect_vec();
        // Only now, since a way out of one stub may be a way into another.
        for (id, edge) in self.model.maps[map].edges.entries() {
            stubs.entry(edge.to).and_modify(|site| site.inward.push(id));
        }
        for (site, visit) in
            stubs.values().zip(visits).filter(|(site, _)| site.stub.synchronizing || site.stub.blocking)
        {
            visit.and_then(|visit| self.admit(site, &visit));
        }
    }

    fn enter_and_leave(&mut self, site: &StubSite<'a>) -> Option<StubVisit> {
        for plugin in 0..self.plugins(site)?.len() {
            self.store_arguments(site, plugin)?;
        }
        if site.stub.synchronizing { self.synchronize(site) } else { Some(StubVisit::default()) }
    }

    fn plugins(&mut self, site: &StubSite) -> Option<&mut Vec<Plugin>> {
        match &mut self.model.maps[site.map].nodes[site.node].kind {
            NodeKind::Stub { plugins, .. } => Some(plugins),
            _ => None,
        }
    }

    /// The running instance's copy of a new attribute.
    fn remember(&mut self, site: &StubSite, what: &str, ty: Type) -> Option<Expr> {
        let all = self.generate_per_instance(site.map, &format!("{}.{what}", site.name.text), ty, site.name.span)?;
        Some(build::index(&all, &build::instance(all.span)))
    }

    /// The effect that ends the model's reach if `condition` holds.
    fn give_up_if(&mut self, site: &StubSite, condition: &Expr, why: &str) -> Option<Effect> {
        let ast::Name { text: name, span } = site.name;
        let flag =
            self.generate_attribute(format!("{}.{name}.overrun", self.model.maps[site.map].name), Type::Bool, *span)?;
        self.model.limits.push(Property {
            name: format!("a token enters the stub {name} {why}"),
            condition: flag.clone(),
            span: *span,
        });
        Some(Effect::Assign { value: binary(Or, &flag, condition), target: flag })
    }

    fn on_entry(&mut self, site: &StubSite, plugin: usize, effects: Vec<Effect>) -> Option<()> {
        match self.plugins(site)?[plugin].on_entry.as_ref().map(|call| call.protocol) {
            Some(protocol) => self.model.protocols[protocol].effects.extend(effects),
            None => {
                let call = self.generate_call(format!("enter {}", site.name.text), vec![], effects, site.name.span);
                self.plugins(site)?[plugin].on_entry = Some(call);
            }
        }
        Some(())
    }

    fn store_arguments(&mut self, site: &StubSite, plugin: usize) -> Option<()> {
        let Plugin { map, args, span, .. } = self.plugins(site)?[plugin].clone();
        let (mut effects, mut changes) = (vec![], vec![]);
        for (position, value) in args.into_iter().enumerate() {
            if self.summarize(&value).reads_state {
                let Binding { name, ty } = self.model.bindings[self.model.maps[map].params[position]].clone();
                let target = Expr { span: value.span, ..self.remember(site, &name, ty)? };
                self.plugins(site)?[plugin].args[position] = target.clone();
                changes.push(binary(NotEqual, &target, &value));
                effects.push(Effect::Assign { target, value });
            }
        }
        if effects.is_empty() {
            return Some(());
        }
        let is_occupied = Expr::new(ExprKind::Occupied(site.node, plugin), Type::Bool, span);
        let clashes = binary(And, &is_occupied, &build::any(&changes, span));
        effects.push(self.give_up_if(site, &clashes, "while one with other arguments is inside")?);
        self.on_entry(site, plugin, effects)
    }

    /// Counts the tokens on each way out. The one that reaches the threshold goes on, and the others end.
    fn synchronize(&mut self, site: &StubSite<'a>) -> Option<StubVisit> {
        let (mut visit, span) = (StubVisit::default(), site.name.span);
        let has_default = site.outward.iter().any(|(_, threshold)| threshold.is_none());
        let started = if has_default { self.note_starts(site, &mut visit)? } else { vec![] };
        for &(way, threshold) in &site.outward {
            let (threshold, most) = match threshold {
                Some(written) => self.threshold(written)?,
                None => {
                    let bound = self.model.maps[site.map].edges[way].exits.iter().map(|(plugin, _)| *plugin).unique();
                    let expected = build::how_many(bound.map(|plugin| started[plugin].clone()));
                    (expected.unwrap_or(int(1, span)), started.len() as i128)
                }
            };
            let arrived = self.remember(site, "arrived", Type::Range(0, most))?;
            let has_left = self.remember(site, "left", Type::Bool)?;
            let (none, more) = (int(0, span), binary(Add, &arrived, &int(1, span)));
            let is_due = binary(And, &not(&has_left), &binary(GreaterEqual, &more, &threshold));
            let assign = |target: &Expr, value| Effect::Assign { target: target.clone(), value };
            let count = vec![assign(&arrived, choose(&has_left, &none, &more))];
            let absorb = self.generate_call(format!("arrive at {}", site.name.text), vec![not(&is_due)], count, span);
            let leave = vec![assign(&has_left, truth(true, span)), assign(&arrived, none)];
            let release = self.generate_call(format!("leave {}", site.name.text), vec![is_due], leave, span);

            let mut draft = self.draft(site.map, site.name);
            let (fork, release) = (draft.node(NodeKind::OrFork), draft.step(release));
            let (absorb, end) = (draft.step(absorb), draft.node(NodeKind::End { condition: None }));
            draft.reroute(way, fork, release);
            draft.path(&[fork, release]);
            draft.path(&[fork, absorb, end]);
            visit.counters.push(fork);
            visit.has_left.push(has_left.clone());
            visit.memory.extend([arrived, has_left]);
        }
        Some(visit)
    }

    /// With the most that it can be.
    fn threshold(&mut self, written: &'a ast::Expr) -> Option<(Expr, i128)> {
        let threshold = self.typed(written, &Type::Int)?;
        let most = u32::MAX.into();
        let most = if self.is_constant(&threshold) {
            self.evaluate_in(&threshold, &Type::Range(1, most))?.as_int()?
        } else {
            most
        };
        Some((threshold, most))
    }

    /// For each plug-in, the condition that this visit starts it.
    fn note_starts(&mut self, site: &StubSite, visit: &mut StubVisit) -> Option<Vec<Expr>> {
        let NodeKind::Stub { plugins, selection } = self.model.maps[site.map].nodes[site.node].kind.clone() else {
            return None;
        };
        self.each(plugins.iter().enumerate(), |this, (position, plugin)| {
            let is_certain = match &plugin.guard {
                Guard::When(guard) => matches!(*guard.kind, ExprKind::Constant(Value::Bool(true))),
                other => matches!(other, Guard::Always),
            };
            let yes = truth(true, plugin.span);
            if is_certain && selection == Selection::All {
                return Some(yes);
            }
            let started = this.remember(site, "started", Type::Bool)?;
            this.on_entry(site, position, vec![Effect::Assign { target: started.clone(), value: yes }])?;
            visit.memory.push(started.clone());
            Some(started)
        })
    }

    /// Puts a gate on each way in. The first token on each way belongs to one visit; a second one begins the next.
    fn admit(&mut self, site: &StubSite, visit: &StubVisit) -> Option<()> {
        let (stub, span) = (site.stub, site.name.span);
        self.spend(site.inward.len() * (site.inward.len() + visit.memory.len()) * 10, span)?;
        let at = |node: &NodeId| {
            Expr::new(ExprKind::At(site.map, *node, Instances::Numbered(build::instance(span))), Type::Bool, span)
        };
        let is_busy = build::any(&visit.counters.iter().chain([&site.node]).map(at).collect_vec(), span);
        let is_open = if stub.synchronizing {
            binary(Or, &is_busy, &not(&build::any(&visit.has_left, span)))
        } else {
            is_busy.clone()
        };
        let entered = self.each(&site.inward, |this, _| this.remember(site, "entered", Type::Bool))?;
        for (&way, has_entered) in site.inward.iter().zip(&entered) {
            let joins = binary(And, &not(has_entered), &is_open);
            let must_wait = binary(And, &not(&joins), &is_busy);
            let reset = |cell: &Expr| Effect::Assign {
                target: cell.clone(),
                value: choose(&joins, cell, &build::plainest(&cell.ty, span)),
            };
            let mut effects = visit.memory.iter().chain(&entered).map(reset).collect_vec();
            effects.push(Effect::Assign { target: has_entered.clone(), value: truth(true, span) });
            let mut preconditions = vec![];
            if stub.blocking {
                preconditions.push(not(&must_wait));
            } else {
                effects.push(self.give_up_if(
                    site,
                    &must_wait,
                    "before the last visit is over; `blocking` would make it wait",
                )?);
            }
            let call = self.generate_call(format!("visit {}", site.name.text), preconditions, effects, span);
            let Node { idle, component, .. } = self.model.maps[site.map].nodes[site.node];
            let mut draft = self.draft(site.map, site.name);
            let gate = draft.step(call);
            (draft.map.nodes[gate].idle, draft.map.nodes[gate].component) = (idle, component);
            draft.reroute(way, gate, gate);
        }
        Some(())
    }
}
