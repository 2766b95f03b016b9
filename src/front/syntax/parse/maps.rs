//! Maps: their paths become a list of nodes and a list of links.

use itertools::Itertools;

use super::{Pair, Parsed, Parts, Rule, TreeBuilder};
use crate::front::model::{Look, Placement, Span, Trigger};
use crate::front::syntax::ast::*;

impl TreeBuilder<'_> {
    pub(super) fn map(&mut self, mut parts: Parts) -> Parsed<Map> {
        let mut map = Map {
            is_root: parts.has(Rule::root),
            is_singleton: parts.has(Rule::singleton),
            name: self.name(parts.next()),
            params: self.params(&mut parts)?,
            nodes: vec![],
            links: vec![],
            strays: vec![],
            boxes: vec![],
        };
        for pair in parts.0 {
            let is_chain = pair.as_rule() == Rule::chain;
            let mut parts = Parts::of(pair);
            if is_chain {
                self.chain(parts, &mut map)?;
            } else {
                let component = self.expr(parts.next())?;
                let (corner, size) = (placement(&mut parts), placement(&mut parts));
                map.boxes.push((component, corner, (size.x, size.y)));
            }
        }
        Ok(map)
    }

    fn chain(&mut self, mut parts: Parts, map: &mut Map) -> Parsed<()> {
        let mut from = self.endpoint(parts.next(), map)?;
        if let (Endpoint::Mentioned(place), None) = (&from, parts.0.peek()) {
            map.strays.push(place.clone());
        }
        for (link, to) in parts.0.tuples() {
            let span: Span = self.span(&link);
            let mut parts = Parts::of(link);
            let threshold = self.optional(&mut parts, Rule::expr, Self::expr)?;
            let guard = self.guard(&mut parts)?;
            let label = self.optional(&mut parts, Rule::text, |this, text| Ok(this.string(text)?.text))?;
            let to = self.endpoint(to, map)?;
            let from = std::mem::replace(&mut from, to.clone());
            map.links.push(Link { from, to, threshold, guard, label, span });
        }
        Ok(())
    }

    fn endpoint(&mut self, pair: Pair, map: &mut Map) -> Parsed<Endpoint> {
        if pair.as_rule() == Rule::place {
            return Ok(Endpoint::Mentioned(self.place(pair)));
        }
        map.nodes.push(self.node(pair)?);
        Ok(Endpoint::Declared(map.nodes.len() - 1))
    }

    pub(super) fn place(&self, pair: Pair) -> NodeMention {
        let mut parts = Parts::of(pair);
        NodeMention { name: self.name(parts.next()), part: parts.0.next().map(|part| self.name(part)) }
    }

    fn guard(&mut self, parts: &mut Parts) -> Parsed<Guard> {
        let Some(guard) = parts.take(Rule::guard) else { return Ok(Guard::Always) };
        guard.into_inner().next().map_or(Ok(Guard::Else), |condition| self.expr(condition).map(Guard::When))
    }

    fn condition(&mut self, parts: &mut Parts) -> Parsed<Option<Expr>> {
        self.optional(parts, Rule::condition, Self::enclosed)
    }

    fn node(&mut self, pair: Pair) -> Parsed<Node> {
        let mut outer = Parts::of(pair);
        let idle = outer.has(Rule::idle);
        let pair = outer.next();
        let rule = pair.as_rule();
        let mut parts = Parts::of(pair);
        let (name, kind) = match rule {
            Rule::responsibility => {
                let (fair, may, call) = (parts.has(Rule::fair), parts.has(Rule::may), self.call(parts.next())?);
                (call.name().clone(), NodeKind::Do { call, may, fair })
            }
            Rule::trigger => {
                let place = self.name(parts.next());
                (place.clone(), NodeKind::Trigger(place))
            }
            Rule::failure => {
                let (name, condition) = (self.name(parts.next()), self.enclosed(parts.next())?);
                (name, NodeKind::Failure(condition, self.optional(&mut parts, Rule::call, Self::call)?))
            }
            Rule::stub => (self.name(parts.next()), NodeKind::Stub(self.stub(&mut parts)?)),
            _ => {
                let keyword = parts.next().as_str();
                (self.name(parts.next()), self.simple_node(keyword, &mut parts)?)
            }
        };
        let alias = parts.0.next().map(|alias| self.name(alias));
        let is_named = alias.is_some() || !matches!(rule, Rule::responsibility | Rule::trigger);
        Ok(Node { name: alias.unwrap_or(name), is_named, idle, kind, annotations: self.annotations(outer)? })
    }

    fn simple_node(&mut self, keyword: &str, parts: &mut Parts) -> Parsed<NodeKind> {
        Ok(match keyword {
            "or_fork" => NodeKind::OrFork,
            "or_join" => NodeKind::OrJoin,
            "and_fork" => NodeKind::AndFork,
            "and_join" => NodeKind::AndJoin,
            "point" => NodeKind::Point,
            "end" => NodeKind::End(self.condition(parts)?),
            "start" => NodeKind::Start(Launch::InRoot, self.condition(parts)?),
            "manual_start" => NodeKind::Start(Launch::Manual, self.condition(parts)?),
            "always_start" => NodeKind::Start(Launch::Always, self.condition(parts)?),
            "abort_start" => NodeKind::Start(Launch::Abort, self.condition(parts)?),
            "failure_start" => NodeKind::Start(Launch::Failure, self.condition(parts)?),
            _ => NodeKind::Wait(Box::new(Wait {
                is_timer: keyword == "timer",
                trigger: match parts.take(Rule::trigger_word).map(|word| word.as_str()) {
                    Some("persistent") => Some(Trigger::Persistent),
                    None if keyword == "wait" => None,
                    _ => Some(Trigger::Transient),
                },
                condition: self.condition(parts)?,
                duration: self.optional(parts, Rule::window, Self::window)?,
                call: self.optional(parts, Rule::call, Self::call)?,
            })),
        })
    }

    fn call(&mut self, pair: Pair) -> Parsed<Call> {
        let mut parts = Parts::of(pair);
        Ok(match parts.take(Rule::body) {
            Some(body) => Call::Inline(self.protocol(body)?.into()),
            None => Call::Named(self.name(parts.next()), self.args(&mut parts)?),
        })
    }

    fn stub(&mut self, parts: &mut Parts) -> Parsed<Stub> {
        let words = std::iter::from_fn(|| parts.take(Rule::stub_word)).map(|word| word.as_str()).collect_vec();
        Ok(Stub {
            first: words.contains(&"first"),
            synchronizing: words.contains(&"synchronizing"),
            blocking: words.contains(&"blocking"),
            plugins: parts.0.by_ref().map(|plugin| self.plugin(plugin)).try_collect()?,
        })
    }

    fn plugin(&mut self, pair: Pair) -> Parsed<Plugin> {
        let mut parts = Parts::of(pair);
        let (guard, map, args) = (self.guard(&mut parts)?, self.name(parts.next()), self.args(&mut parts)?);
        let replicas = self.optional(&mut parts, Rule::replicas, Self::expr)?;
        let binding = |pair| {
            let mut parts = Parts::of(pair);
            PortBinding { is_exit: parts.has(Rule::out), port: self.name(parts.next()), point: self.name(parts.next()) }
        };
        let bindings = parts.take(Rule::bindings).map(|all| all.into_inner().map(binding).collect());
        Ok(Plugin { guard, map, args, replicas, bindings })
    }

    fn annotations(&mut self, all: Parts) -> Parsed<Annotations> {
        let mut annotations = Annotations::default();
        for pair in all.0 {
            let rule = pair.as_rule();
            let mut parts = Parts::of(pair);
            match rule {
                Rule::label => annotations.label = Some(self.string(parts.next())?.text),
                Rule::id => annotations.id = Some(self.string(parts.next())?.text),
                Rule::xy => annotations.placement = Some(placement(&mut parts)),
                Rule::inside => annotations.component = Some(self.expr(parts.next())?),
                Rule::empty_stub => annotations.look = Some(Look::EmptyStub),
                Rule::implied => annotations.look = Some(Look::Implied),
                Rule::timer_look => annotations.look = Some(Look::Timer),
                _ => annotations.generated = true,
            }
        }
        Ok(annotations)
    }
}

fn placement(parts: &mut Parts) -> Placement {
    let mut pixels = || parts.next().as_str().parse().expect("the grammar allows nine digits");
    Placement { x: pixels(), y: pixels() }
}
