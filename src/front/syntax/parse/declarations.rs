//! Every declaration but maps.

use itertools::Itertools;

use super::{Pair, Parsed, Parts, Rule, TreeBuilder};
use crate::front::model::{ActionRole, Bookkeeping};
use crate::front::syntax::ast::*;
use crate::front::syntax::limits;

impl TreeBuilder<'_> {
    pub(super) fn declaration(&mut self, pair: Pair) -> Parsed<()> {
        /// Builds the item before it borrows the list.
        macro_rules! add {
            ($list:ident, $item:expr) => {{
                let item = $item;
                self.project.$list.push(item)
            }};
        }
        let mut parts = Parts::of(pair.clone());
        match pair.as_rule() {
            Rule::include => add!(includes, self.string(parts.next())?),
            Rule::unsupported => {
                add!(unsupported, (self.string(parts.next())?, parts.0.map(|place| self.place(place)).collect()))
            }
            Rule::constant => add!(constants, self.definition(parts)?),
            Rule::definition => add!(definitions, self.definition(parts)?),
            Rule::alias => add!(aliases, self.param(pair)?),
            Rule::assume => add!(assumptions, self.expr(parts.next())?),
            Rule::invariant => add!(invariants, (self.name(parts.next()), self.expr(parts.next())?)),
            Rule::goal => add!(goals, (self.name(parts.next()), self.expr(parts.next())?)),
            Rule::response => add!(responses, self.response(parts)?),
            Rule::protocol => add!(protocols, self.protocol(parts.next())?),
            Rule::unhandled => add!(protocols, Protocol { is_fallback: true, ..self.protocol(parts.next())? }),
            Rule::block => add!(blocks, self.protocol(pair)?),
            Rule::map => add!(maps, self.map(parts)?),
            Rule::message => add!(messages, self.message(parts)?),
            Rule::channel => add!(channels, self.channel(parts)?),
            Rule::guide => add!(guides, self.guide(parts)?),
            Rule::scenario => add!(scenarios, self.scenario(parts)?),
            _ => add!(members, self.member(pair)?),
        }
        Ok(())
    }

    fn definition(&mut self, mut parts: Parts) -> Parsed<Definition> {
        Ok(Definition {
            name: self.name(parts.next()),
            params: self.params(&mut parts)?,
            ty: self.optional(&mut parts, Rule::ty, Self::ty)?,
            body: self.expr(parts.next())?,
        })
    }

    fn message(&mut self, mut parts: Parts) -> Parsed<Message> {
        let mut message = Message { name: self.name(parts.next()), fields: vec![], defaults: vec![] };
        for mut slot in parts.0.map(Parts::of) {
            message.fields.push(self.param(slot.next())?);
            message.defaults.push(self.optional(&mut slot, Rule::expr, Self::expr)?);
        }
        Ok(message)
    }

    fn response(&mut self, mut parts: Parts) -> Parsed<Response> {
        let (name, params) = (self.name(parts.next()), self.params(&mut parts)?);
        let (stimulus, second) = (self.expr(parts.next())?, self.expr(parts.next())?);
        let (meanwhile, reaction) = match self.optional(&mut parts, Rule::until, Self::enclosed)? {
            Some(reaction) => (Some(second), reaction),
            None => (None, second),
        };
        let deadline = self.optional(&mut parts, Rule::within, Self::enclosed)?;
        Ok(Response { name, params, stimulus, meanwhile, reaction, deadline })
    }

    pub(super) fn window(&mut self, pair: Pair) -> Parsed<Window> {
        let mut parts = Parts::of(pair);
        let first = self.expr(parts.next())?;
        Ok(match self.optional(&mut parts, Rule::expr, Self::expr)? {
            Some(latest) => Window { earliest: Some(first), latest },
            None => Window { earliest: None, latest: first },
        })
    }

    fn member(&mut self, pair: Pair) -> Parsed<Member> {
        let rule = pair.as_rule();
        let mut parts = Parts::of(pair);
        let (is_protected, is_actor) = (parts.has(Rule::protected), parts.has(Rule::actor));
        let word = parts.next();
        let size = self.optional(&mut parts, Rule::index, Self::enclosed)?;
        let kind = match rule {
            Rule::timer => MemberKind::Timer { size },
            Rule::variable => MemberKind::Variable {
                ty: self.ty(parts.next())?,
                initial: self.optional(&mut parts, Rule::expr, Self::expr)?,
                bookkeeping: parts.take(Rule::bookkeeping).map(|word| match word.as_str() {
                    "state" => Bookkeeping::State,
                    _ => Bookkeeping::Internal,
                }),
            },
            _ => {
                let members = |this: &mut Self| parts.0.map(|member| this.member(member)).collect();
                let members = self.nested(&word, limits::DEPTH / limits::NESTING, members)?;
                MemberKind::Agent { is_actor, is_protected, copies: size, members }
            }
        };
        Ok(Member { name: self.name(word), kind })
    }

    fn channel(&mut self, mut parts: Parts) -> Parsed<Channel> {
        let mut channel = Channel {
            name: self.name(parts.next()),
            index: self.optional(&mut parts, Rule::param, Self::param)?,
            size: self.optional(&mut parts, Rule::index, Self::enclosed)?,
            from: self.expr(parts.next())?,
            to: self.expr(parts.next())?,
            capacity: None,
            delay: None,
            qualities: vec![],
        };
        for pair in parts.0 {
            if pair.as_rule() == Rule::capacity {
                channel.capacity = Some(self.enclosed(pair)?);
            } else if pair.as_rule() == Rule::delay {
                channel.delay = Some(self.window(Parts::of(pair).next())?);
            } else {
                let mut parts = Parts::of(pair);
                channel.qualities.push((self.name(parts.next()), self.optional(&mut parts, Rule::expr, Self::expr)?));
            }
        }
        Ok(channel)
    }

    pub(super) fn protocol(&mut self, body: Pair) -> Parsed<Protocol> {
        let mut parts = Parts::of(body);
        Ok(Protocol {
            name: self.name(parts.next()),
            params: self.params(&mut parts)?,
            by: self.optional(&mut parts, Rule::path, Self::expr)?,
            clauses: self.clauses(parts.next())?,
            is_fallback: false,
        })
    }

    /// Those in braces, or the one `if` behind an `else`.
    fn clauses(&mut self, whole: Pair) -> Parsed<Vec<Clause>> {
        let written = if whole.as_rule() == Rule::clauses { whole.into_inner().collect() } else { vec![whole] };
        let mut clauses = vec![];
        for pair in written {
            let mut parts = Parts::of(pair.clone());
            clauses.push(self.clause(&pair, &mut parts)?);
            // What is left are further items behind commas.
            while parts.0.peek().is_some() {
                clauses.push(self.clause(&pair, &mut parts)?);
            }
        }
        Ok(clauses)
    }

    fn inner_clauses(&mut self, pair: Pair) -> Parsed<Vec<Clause>> {
        self.nested(&pair, limits::DEPTH / limits::NESTING, |this| this.clauses(pair.clone()))
    }

    fn clause(&mut self, whole: &Pair, parts: &mut Parts) -> Parsed<Clause> {
        Ok(match whole.as_rule() {
            Rule::pre => Clause::Pre(self.expr(parts.next())?),
            Rule::post => Clause::Post(self.effect(parts.next())?),
            Rule::req => Clause::Requirement(self.string(parts.next())?),
            Rule::action => Clause::Action(
                self.string(parts.next())?,
                parts.take(Rule::role).and_then(|word| ActionRole::from_annotation(word.as_str())),
            ),
            Rule::local => Clause::Let(self.name(parts.next()), self.expr(parts.next())?),
            Rule::send => Clause::Send(self.transfer(whole, parts)?),
            Rule::receive => Clause::Receive(self.transfer(whole, parts)?),
            Rule::start => Clause::Start { timer: self.expr(parts.next())?, window: self.window(parts.next())? },
            Rule::stop => Clause::Stop(self.expr(parts.next())?),
            Rule::expire => Clause::Expire(self.expr(parts.next())?, self.span(whole)),
            Rule::auxiliary => Clause::Auxiliary,
            Rule::branching => Clause::If(
                self.expr(parts.next())?,
                self.inner_clauses(parts.next())?,
                parts.0.next().map_or(Ok(vec![]), |otherwise| self.inner_clauses(otherwise))?,
            ),
            Rule::selection => Clause::Match(self.expr(parts.next())?, self.arms(parts, Self::inner_clauses)?),
            Rule::repetition => Clause::For(self.params(parts)?, self.inner_clauses(parts.next())?, self.span(whole)),
            Rule::inclusion => Clause::Do(self.name(parts.next()), self.args(parts)?),
            _ => Clause::Exchange {
                from: self.expr(parts.next())?,
                to: self.expr(parts.next())?,
                message: self.name(parts.next()),
                args: self.args(parts)?,
            },
        })
    }

    fn transfer(&mut self, whole: &Pair, parts: &mut Parts) -> Parsed<Transfer> {
        Ok(Transfer {
            message: self.name(parts.next()),
            args: self.args(parts)?,
            channel: self.expr(parts.next())?,
            span: self.span(whole),
        })
    }

    fn effect(&mut self, pair: Pair) -> Parsed<Effect> {
        let mut parts = Parts::of(pair);
        Ok(Effect { subject: self.expr(parts.next())?, value: self.optional(&mut parts, Rule::expr, Self::expr)? })
    }

    fn guide(&mut self, mut parts: Parts) -> Parsed<Guide> {
        let name = self.name(parts.next());
        let (avoids, waypoints): (Vec<_>, Vec<_>) = parts.0.partition(|pair| pair.as_rule() == Rule::avoid);
        Ok(Guide {
            name,
            waypoints: waypoints
                .into_iter()
                .flat_map(Pair::into_inner)
                .map(|pair| self.waypoint(pair))
                .try_collect()?,
            avoided: avoids.into_iter().flat_map(Pair::into_inner).map(|pair| self.waypoint(pair)).try_collect()?,
        })
    }

    fn waypoint(&mut self, pair: Pair) -> Parsed<Waypoint> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        let place = parts.take(Rule::place).map(|place| self.place(place));
        Ok(Waypoint { place, condition: self.optional(&mut parts, Rule::condition, Self::enclosed)?, span })
    }

    fn scenario(&mut self, mut parts: Parts) -> Parsed<Scenario> {
        let name = self.name(parts.next());
        let label = self.optional(&mut parts, Rule::label, |this, pair| this.string(Parts::of(pair).next()))?;
        let mut entries = vec![];
        for pair in parts.0 {
            let rule = pair.as_rule();
            let mut parts = Parts::of(pair);
            let mandatory = !parts.has(Rule::may);
            if rule == Rule::merge {
                entries.push(ScenarioEntry::Merge);
            }
            while let Some(item) = parts.0.next() {
                entries.push(match rule {
                    Rule::extends => ScenarioEntry::Include(self.name(item)),
                    Rule::init => ScenarioEntry::Init(self.effect(item)?),
                    Rule::starts => ScenarioEntry::Start(self.place(item)),
                    Rule::ends => ScenarioEntry::End { place: self.place(item), mandatory },
                    Rule::choose => ScenarioEntry::Choose(self.place(item), self.name(parts.next())),
                    Rule::pre => ScenarioEntry::Pre(self.expr(item)?),
                    _ => ScenarioEntry::Post(self.expr(item)?),
                });
            }
        }
        Ok(Scenario { name, label: label.map(|label| label.text), entries })
    }
}
