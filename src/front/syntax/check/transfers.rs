//! `send` and `receive` as list operations, and loss and duplication as generated steps.

use std::sync::Arc;

use itertools::Itertools;

use super::TypeChecker;
use super::build::{self, binary, int};
use super::channels::{QueueLayout, Wire};
use super::names::Namespace;
use crate::front::model::BinaryOp::*;
use crate::front::model::*;
use crate::front::syntax::ast;

/// One channel, or one of an array, as a clause names it.
#[derive(Clone)]
struct Port {
    channel: usize,
    wire: Arc<Wire>,
    index: Option<Expr>,
    queue: Expr,
    /// The condition of the arm that the clause stands in.
    when: Option<Expr>,
}

/// What the clauses of one protocol have done with channels so far.
#[derive(Default)]
pub struct Transfers {
    /// Each with the position of its message in the queue.
    received: Vec<(Port, Expr)>,
    /// Each with its record.
    sent: Vec<(Port, Expr)>,
}

impl Port {
    fn length(&self) -> Expr {
        Expr::new(ExprKind::List(ListRead::Len, self.queue.clone()), Type::Int, self.queue.span)
    }

    /// The condition that `other` is used, and is the same queue; `None` if they never are.
    fn meets(&self, other: &Port) -> Option<Expr> {
        let indexes = self.index.as_ref().zip(other.index.as_ref());
        let same = indexes.map_or(build::truth(true, self.queue.span), |(a, b)| binary(Equal, a, b));
        let same = other.when.as_ref().map_or(same.clone(), |when| binary(And, when, &same));
        (self.channel == other.channel).then_some(same)
    }

    /// How many of `others` are the same queue.
    fn among(&self, others: &[(Port, Expr)]) -> Option<Expr> {
        build::how_many(others.iter().filter_map(|(other, _)| self.meets(other)))
    }

    /// The conditions that a message of this kind is at `position`, and its arguments.
    fn peek(&self, position: &Expr, kind: usize) -> ([Expr; 2], Vec<Expr>) {
        let item = build::index(&self.queue, position);
        let tag = build::field(&item, 0);
        let wanted = build::constant(Value::int(kind as i128), tag.ty.clone(), tag.span);
        let args = self.wire.messages[kind].slots.iter().map(|slot| build::field(&item, *slot)).collect();
        ([binary(Greater, &self.length(), position), binary(Equal, &tag, &wanted)], args)
    }

    fn message(&self, kind: usize, args: Vec<Expr>, delivery: Delivery) -> Message {
        let QueueLayout { name, fields, .. } = &self.wire.messages[kind];
        let bound = |expr: &Expr| match (self.wire.index.zip(self.index.clone()), &*expr.kind) {
            (Some((_, index)), ExprKind::Binding(_)) => index,
            (Some((id, index)), _) => Expr::new(ExprKind::Let(id, index, expr.clone()), Type::Int, expr.span),
            (None, _) => expr.clone(),
        };
        let end = |end: &AgentRef| AgentRef { agent: end.agent, indexes: end.indexes.iter().map(bound).collect() };
        Message {
            from: end(&self.wire.from),
            to: end(&self.wire.to),
            name: name.clone(),
            args,
            fields: fields.iter().map(|(name, _)| name.clone()).collect(),
            delivery,
            channel: Some((self.channel, self.index.clone())),
            when: self.when.clone(),
            span: self.queue.span,
        }
    }

    fn require(&self, conditions: impl IntoIterator<Item = Expr>, protocol: &mut Protocol) {
        protocol.preconditions.extend(conditions.into_iter().map(|it| build::implied(self.when.as_ref(), it)));
    }

    fn perform(&self, effect: Effect, protocol: &mut Protocol) {
        protocol.effects.push(effect.only_if(self.when.as_ref()));
    }
}

impl<'a> TypeChecker<'a> {
    /// The channel of a `send` or `receive`, and the message's position in its layouts.
    fn port(&mut self, transfer: &'a ast::Transfer, sends: bool) -> Option<(Port, usize)> {
        let ast::Transfer { message, channel: written, span, .. } = transfer;
        let (queue, _) = self.expr(written, None).zip(self.lookup(Namespace::Message, message))?;
        let Some(&channel) = build::root(&queue).and_then(|id| self.channels.by_queue.get(&id)) else {
            return self.advise(written.span, "this is not a channel", "declare one as `channel c: A -> B`");
        };
        let wire = self.channels.all[channel].clone();
        let index = match (&*queue.kind, wire.index) {
            (ExprKind::Attribute(_), None) => None,
            (ExprKind::Index(base, index), Some(_)) if matches!(*base.kind, ExprKind::Attribute(_)) => {
                Some(index.clone())
            }
            (_, None) => {
                return self.fail(written.span, format!("`{}` is a single channel, and takes no index", wire.name));
            }
            (_, Some(_)) => {
                return self
                    .fail(written.span, format!("`{}` is an array of channels, and takes one index", wire.name));
            }
        };
        let agents = &self.model.agents;
        let is_within = |inner, outer| std::iter::successors(Some(inner), |id| agents[*id].parent).contains(&outer);
        let (end, verb) = if sends { (wire.from.agent, "send") } else { (wire.to.agent, "receive") };
        if let Some(by) = self.scope.by.as_ref().filter(|by| !is_within(by.agent, end) && !is_within(end, by.agent)) {
            let help = format!("it leads from `{}` to `{}`", agents[wire.from.agent].name, agents[wire.to.agent].name);
            return self.advise(*span, format!("`{}` cannot {verb} on `{}`", agents[by.agent].name, wire.name), help);
        }
        let kind = wire.messages.iter().position(|layout| layout.name == message.text)?;
        Some((Port { channel, wire, index, queue: Expr { span: *span, ..queue }, when: self.when() }, kind))
    }

    pub(super) fn send(&mut self, transfer: &'a ast::Transfer, protocol: &mut Protocol) -> Option<()> {
        let (port, kind) = self.port(transfer, true)?;
        let QueueLayout { fields, slots, .. } = &port.wire.messages[kind];
        let args = self.message_arguments(&transfer.message, &transfer.args, fields, protocol)?;
        protocol.messages.push(port.message(kind, args.clone(), Delivery::Sent));
        if port.wire.is("cut") {
            protocol.messages.push(port.message(kind, args, Delivery::Lost));
            return Some(());
        }
        let (ty, span) = (port.queue.ty.part(0), transfer.span);
        let Value::Items(mut blank) = ty.default_value() else { return None };
        blank[0] = Value::int(kind as i128);
        if let Some(delay) = port.wire.delay {
            blank[delay.slot] = Value::int(delay.most);
        }
        let mut parts = blank
            .into_iter()
            .enumerate()
            .map(|(at, value)| build::constant(value, ty.part(at).clone(), span))
            .collect_vec();
        slots.iter().zip(args).for_each(|(slot, arg)| parts[*slot] = arg);
        let item = Expr::new(ExprKind::Items(parts), super::shapes::widen(ty), span);
        self.scope.transfers.sent.push((port, item));
        Some(())
    }

    pub(super) fn receive(&mut self, transfer: &'a ast::Transfer, protocol: &mut Protocol) {
        let Some(patterns) = self.take(transfer, protocol) else {
            // The names that it would bind are no further errors.
            transfer.args.iter().for_each(|pattern| self.forget_pattern(pattern));
            return;
        };
        for (pattern, value) in patterns {
            self.take_field(pattern, value, protocol);
        }
    }

    /// Makes the protocol wait for the message and remove it. Gives each pattern with its field.
    fn take(&mut self, transfer: &'a ast::Transfer, protocol: &mut Protocol) -> Option<Vec<(&'a ast::Expr, Expr)>> {
        let (port, kind) = self.port(transfer, false)?;
        let (fields, span) = (&port.wire.messages[kind].fields, transfer.span);
        if !transfer.args.is_empty() {
            self.all_in_order(&transfer.message, &transfer.args, fields)?;
        }
        let patterns = self.arrange(&transfer.message, &transfer.args, fields)?;
        if port.wire.is("delaying") && port.when.is_some() {
            let help = "a whole step is due or can be put off; receive before the `if`, or bound the `delay`";
            return self.advise(span, "an arm cannot receive from a `delaying` channel", help);
        }
        let earlier = self.scope.transfers.received.clone();
        self.spend(10 * earlier.len(), span)?;
        let list = port.queue.clone();
        let position = if port.wire.is("reordering") {
            let name = if earlier.is_empty() { "position".into() } else { format!("position{}", earlier.len() + 1) };
            let position = self.any_position(&port, &name, protocol);
            let rivals = earlier.iter().filter_map(|(other, taken)| Some((port.meets(other)?, taken))).collect_vec();
            let differs = rivals.iter().map(|(same, taken)| binary(Implies, same, &binary(NotEqual, &position, taken)));
            port.require(differs, protocol);
            let ahead =
                build::how_many(rivals.iter().map(|(same, taken)| binary(And, same, &binary(Less, taken, &position))));
            let moved = ahead.map_or(position.clone(), |ahead| binary(Subtract, &position, &ahead));
            port.perform(Effect::RemoveAt { list, position: moved }, protocol);
            position
        } else {
            port.perform(Effect::Remove { list, end: End::Head }, protocol);
            port.among(&earlier).unwrap_or(int(0, span))
        };
        let ([is_there, is_wanted], args) = port.peek(&position, kind);
        let to_go = port.wire.delay.map(|delay| build::field(&build::index(&port.queue, &position), delay.slot));
        let has_arrived = to_go.map(|to_go| binary(Equal, &to_go, &int(0, span)));
        port.require([is_there, is_wanted].into_iter().chain(has_arrived), protocol);
        protocol.messages.push(port.message(kind, args.clone(), Delivery::Received));
        if port.wire.is("delaying") {
            protocol.pace = Pace::Delayed;
        }
        self.scope.transfers.received.push((port, position));
        Some(patterns.into_iter().zip(args).filter_map(|(pattern, value)| Some((pattern?, value))).collect())
    }

    /// Sends come last, so that they can use the room that the same step's receives make.
    pub(super) fn finish_transfers(&mut self, protocol: &mut Protocol) -> Option<()> {
        let Transfers { received, sent } = std::mem::take(&mut self.scope.transfers);
        self.spend(10 * sent.len() * (sent.len() + received.len()), protocol.span)?;
        for (earlier, (port, item)) in sent.iter().enumerate() {
            let changes = [(Subtract, port.among(&received)), (Add, port.among(&sent[..earlier]))];
            let used = changes.iter().fold(port.length(), |used, (op, change)| {
                change.as_ref().map_or(used.clone(), |change| binary(*op, &used, change))
            });
            port.require([binary(Less, &used, &int(port.wire.capacity as i128, item.span))], protocol);
            port.perform(Effect::Add { list: port.queue.clone(), end: End::Tail, item: item.clone() }, protocol);
        }
        Some(())
    }

    /// The steps that lose and duplicate messages.
    pub(super) fn mishaps(&mut self) -> Vec<Protocol> {
        let mut protocols = vec![];
        for (channel, wire) in self.channels.all.clone().into_iter().enumerate() {
            let mishaps = [("lossy", Delivery::Lost), ("duplicating", Delivery::Duplicated)];
            for ((_, delivery), kind) in
                mishaps.into_iter().filter(|(word, _)| wire.is(word)).cartesian_product(0..wire.messages.len())
            {
                // Fairness is owed to each channel of an array, so each has steps of its own.
                match wire.queue.ty {
                    Type::Array(size, _) if wire.is("fair") => {
                        protocols.extend((0..size).map(|copy| self.mishap(channel, Some(copy), kind, delivery)))
                    }
                    _ => protocols.push(self.mishap(channel, None, kind, delivery)),
                }
            }
        }
        protocols
    }

    /// A mishap befalls a message that could be received. In a queue that is only the first: the
    /// receiver can see the same sequences as if it were any, and there are far fewer states.
    fn mishap(&mut self, channel: usize, copy: Option<usize>, kind: usize, delivery: Delivery) -> Protocol {
        let wire = self.channels.all[channel].clone();
        let span = wire.queue.span;
        let verb = if delivery == Delivery::Lost { "lose" } else { "duplicate" };
        let mut protocol = build::protocol(format!("{verb} {} on {}", wire.messages[kind].name, wire.name), span);
        protocol.params.extend(wire.index.filter(|_| copy.is_none()));
        let index = copy.map(|copy| int(copy as i128, span)).or(wire.index.map(|index| self.binding(index, span)));
        let list = index.as_ref().map_or(wire.queue.clone(), |index| build::index(&wire.queue, index));
        let port = Port { channel, wire, index, queue: list.clone(), when: None };
        let chosen = port.wire.is("reordering").then(|| self.any_position(&port, "position", &mut protocol));
        let position = chosen.clone().unwrap_or(int(0, span));
        let (is_there, args) = port.peek(&position, kind);
        protocol.preconditions.extend(is_there);
        protocol.messages.push(port.message(kind, args, delivery));
        protocol.effects.push(match (delivery, chosen) {
            (Delivery::Lost, None) => Effect::Remove { list, end: End::Head },
            (Delivery::Lost, Some(position)) => Effect::RemoveAt { list, position },
            _ => {
                protocol.preconditions.push(binary(Less, &port.length(), &int(port.wire.capacity as i128, span)));
                Effect::Add { item: build::index(&list, &position), list, end: End::Head }
            }
        });
        protocol
    }

    /// A new parameter of the protocol that chooses a place in the queue.
    fn any_position(&mut self, port: &Port, name: &str, protocol: &mut Protocol) -> Expr {
        let (param, position) = self.fresh(name, Type::Range(0, port.wire.capacity as i128 - 1), port.queue.span);
        protocol.params.push(param);
        position
    }
}
