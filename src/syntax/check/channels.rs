//! Channels as lists of records, `send` and `receive` as list operations, and loss as generated steps.

use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::build::{self, binary, int};
use super::names::{Meaning, Space};
use super::types::record;
use super::{Checker, count};
use crate::model::BinaryOp::*;
use crate::model::*;
use crate::syntax::{ast, limits};

#[derive(Default)]
pub struct Channels<'a> {
    /// The messages that are sent or received on each channel, by name.
    traffic: FxHashMap<&'a str, IndexSet<&'a str>>,
    /// In the order of `Model::channels`.
    all: Vec<Arc<Wire>>,
    by_queue: FxHashMap<AttributeId, usize>,
}

struct Wire {
    name: String,
    queue: Expr,
    /// What `from` and `to` call the index of an array of channels.
    index: Option<BindingId>,
    from: AgentRef,
    to: AgentRef,
    capacity: usize,
    qualities: Vec<String>,
    messages: Vec<Layout>,
}

/// How one kind of message lies in a channel's record.
struct Layout {
    name: String,
    fields: Vec<(String, Type)>,
    slots: Vec<usize>,
}

/// One channel, or one of an array, as a clause names it.
#[derive(Clone)]
struct Port {
    channel: usize,
    wire: Arc<Wire>,
    index: Option<Expr>,
    queue: Expr,
}

/// What the clauses of one protocol have done with channels so far.
#[derive(Default)]
pub struct Transfers {
    /// Each with the position of its message in the queue.
    received: Vec<(Port, Expr)>,
    /// Each with its record.
    sent: Vec<(Port, Expr)>,
}

impl Wire {
    fn is(&self, quality: &str) -> bool {
        self.qualities.iter().any(|word| word == quality)
    }
}

impl Port {
    fn length(&self) -> Expr {
        Expr::new(ExprKind::List(ListRead::Len, self.queue.clone()), Type::Int, self.queue.span)
    }

    /// The condition that both are the same queue; `None` if they never are.
    fn meets(&self, other: &Port) -> Option<Expr> {
        let indexes = self.index.as_ref().zip(other.index.as_ref());
        let same = indexes.map_or(build::truth(true, self.queue.span), |(a, b)| binary(Equal, a, b));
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
        let Layout { name, fields, .. } = &self.wire.messages[kind];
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
            span: self.queue.span,
        }
    }
}

impl<'a> Checker<'a> {
    /// A channel's record has room for just the messages that travel on it.
    pub(super) fn survey_traffic(&mut self) {
        let project = self.project;
        let protocols = project.protocols.iter().chain(project.maps.iter().flat_map(ast::Map::inline_protocols));
        for clause in protocols.flat_map(|protocol| &protocol.clauses) {
            if let ast::Clause::Send(transfer) | ast::Clause::Receive(transfer) = clause
                && let Some(channel) = transfer.channel.last_name()
            {
                self.channels.traffic.entry(channel).or_default().insert(&transfer.message.text);
            }
        }
    }

    /// The fields of a declared message; `None`, with no error, if it is not declared.
    pub(super) fn message_fields(&mut self, name: &str) -> Option<Vec<(String, Type)>> {
        match self.force(self.names.find(Space::Message, name)?)? {
            Meaning::Type(Type::Record(record)) => Some(record.fields.clone()),
            _ => None,
        }
    }

    pub(super) fn channel(&mut self, written: &'a ast::Channel) -> Option<Expr> {
        let ast::Name { text: name, span } = &written.name;
        self.distinct("quality", written.qualities.iter().map(|(word, _)| word));
        let qualities = self.each(&written.qualities, |this, (word, condition)| {
            let holds =
                condition.as_ref().map_or(Some(Value::Bool(true)), |test| this.constant_of(test, &Type::Bool))?;
            Some((holds == Value::Bool(true)).then(|| word.text.clone()))
        });
        let capacity = written.capacity.as_ref().map_or(Some(1), |capacity| self.size(capacity, 1));
        let (index, size) = self.channel_index(written)?.unzip();
        let (from, to) =
            self.channel_end(&written.from, index, size).zip(self.channel_end(&written.to, index, size))?;
        let (qualities, capacity) = (qualities?.into_iter().flatten().collect_vec(), capacity?);
        if capacity > limits::CAPACITY {
            return self.fail(*span, format!("a channel may hold at most {} messages", limits::CAPACITY));
        } else if capacity == 1 && qualities.iter().any(|word| word == "duplicating") {
            return self.advise(*span, "this channel has no room for a duplicate", "give it `capacity 2` or more");
        }
        let (messages, item) = self.lay_out(name);
        let ty =
            size.into_iter().fold(Type::List(Some(capacity), item.into()), |ty, size| Type::Array(size, ty.into()));
        let queue = self.generate_attribute(name.clone(), ty, *span)?;
        let id = build::root(&queue)?;
        let fields = messages.iter().map(|layout| layout.slots.clone()).collect();
        let wire = Wire { name: name.clone(), queue: queue.clone(), index, from, to, capacity, qualities, messages };
        self.model.channels.push(Channel { name: name.clone(), queue: id, fields, reordering: wire.is("reordering") });
        self.channels.by_queue.insert(id, self.channels.all.len());
        self.channels.all.push(wire.into());
        Some(queue)
    }

    /// For an array of channels, its index and its size.
    fn channel_index(&mut self, written: &'a ast::Channel) -> Option<Option<(BindingId, usize)>> {
        if let Some(size) = &written.size {
            let size = self.size(size, 1)?;
            return Some(Some((self.fresh("index", Type::Range(0, size as i128 - 1), written.name.span).0, size)));
        }
        let Some(param) = &written.index else { return Some(None) };
        match self.ty(&param.ty)? {
            ty @ Type::Range(0, last) if last < limits::CELLS as i128 => {
                Some(self.bind(&param.name, Some(ty)).zip(Some(last as usize + 1)))
            }
            _ => self.fail(param.ty.span, format!("an index needs a type `int[0..n]`, with n below {}", limits::CELLS)),
        }
    }

    /// An agent with as many copies as there are channels, and no index, has one channel for each copy.
    fn channel_end(
        &mut self,
        written: &'a ast::Expr,
        index: Option<BindingId>,
        size: Option<usize>,
    ) -> Option<AgentRef> {
        let mut end = self.agent_path(written)?;
        if end.indexes.iter().any(|index| self.summarize(index).reads_state) {
            return self.fail(written.span, "the ends of a channel cannot depend on attributes");
        }
        if size.is_some_and(|size| self.copies(Some(end.agent)).is_some_and(|all| all[end.indexes.len()..] == [size])) {
            end.indexes.extend(index.map(|index| self.binding(index, written.span)));
        }
        self.one_copy(end, written.span)
    }

    /// Fields of one type share a slot across messages, which keeps states narrow.
    fn lay_out(&mut self, channel: &str) -> (Vec<Layout>, Type) {
        let mut slots: Vec<(String, Type)> = vec![];
        let mut messages = vec![];
        for name in self.channels.traffic.remove(channel).unwrap_or_default() {
            let Some(fields) = self.message_fields(name) else { continue };
            let mut used = IndexSet::new();
            for (field, ty) in &fields {
                let free = (0..slots.len()).find(|slot| !used.contains(&(slot + 1)) && slots[*slot].1 == *ty);
                used.insert(
                    1 + free.unwrap_or_else(|| {
                        let is_taken = field == "message" || slots.iter().any(|(other, _)| other == field);
                        slots.push((if is_taken { format!("{name}_{field}") } else { field.clone() }, ty.clone()));
                        slots.len() - 1
                    }),
                );
            }
            messages.push(Layout { name: name.into(), fields, slots: used.into_iter().collect() });
        }
        let items = messages.iter().map(|layout| layout.name.clone()).pad_using(1, |_| "none".into()).collect();
        slots.insert(0, ("message".into(), Type::Enum(Arc::new(Enumeration { items }))));
        (messages, record(slots))
    }

    /// The channel of a `send` or `receive`, and the message's position in its layouts.
    fn port(&mut self, transfer: &'a ast::Transfer, sends: bool) -> Option<(Port, usize)> {
        let ast::Transfer { message, channel: written, span, .. } = transfer;
        let (queue, _) = self.expr(written, None).zip(self.lookup(Space::Message, message))?;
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
        Some((Port { channel, wire, index, queue: Expr { span: *span, ..queue } }, kind))
    }

    pub(super) fn send(&mut self, transfer: &'a ast::Transfer, protocol: &mut Protocol) -> Option<()> {
        let (port, kind) = self.port(transfer, true)?;
        let Layout { fields, slots, .. } = &port.wire.messages[kind];
        let args = self.message_arguments(&transfer.message, &transfer.args, fields)?;
        protocol.messages.push(port.message(kind, args.clone(), Delivery::Sent));
        if port.wire.is("cut") {
            protocol.messages.push(port.message(kind, args, Delivery::Lost));
            return Some(());
        }
        let (ty, span) = (port.queue.ty.part(0), transfer.span);
        let Value::Items(mut blank) = ty.default_value() else { return None };
        blank[0] = Value::int(kind as i128);
        let mut parts = blank
            .into_iter()
            .enumerate()
            .map(|(at, value)| build::constant(value, ty.part(at).clone(), span))
            .collect_vec();
        slots.iter().zip(args).for_each(|(slot, arg)| parts[*slot] = arg);
        let item = Expr::new(ExprKind::Items(parts), super::types::widen(ty), span);
        self.scope.transfers.sent.push((port, item));
        Some(())
    }

    /// A value outside its field's type is a `range` fault.
    pub(super) fn message_arguments(
        &mut self,
        message: &ast::Name,
        args: &'a [ast::Expr],
        fields: &[(String, Type)],
    ) -> Option<Vec<Expr>> {
        if args.len() != fields.len() {
            return self.fail(
                message.span,
                format!("`{}` has {}, not {}", message.text, count(fields.len(), "field"), args.len()),
            );
        }
        self.each(args.iter().zip(fields), |this, (arg, (name, ty))| {
            let value = this.typed(arg, ty)?;
            Some(this.narrow(value, ty.clone(), name))
        })
    }

    pub(super) fn receive(&mut self, transfer: &'a ast::Transfer, protocol: &mut Protocol) {
        let mut values = self.take(transfer, protocol).into_iter().flatten();
        for pattern in &transfer.args {
            let value = values.next();
            match pattern.name() {
                Some("_") => {}
                Some(name) if !self.is_known(name) => self.name_value(name, value, pattern.span, protocol),
                _ => protocol.preconditions.extend(value.and_then(|value| self.matches(pattern, &value))),
            }
        }
    }

    fn matches(&mut self, pattern: &'a ast::Expr, value: &Expr) -> Option<Expr> {
        let wanted = self.typed(pattern, &value.ty)?;
        // Some would expect the attribute to be set, and others to be compared.
        if let Some(name) = pattern.name().filter(|name| self.local(name).is_none() && build::root(&wanted).is_some()) {
            let help = format!("bind a new name `v`, then write `pre v == {name}` or `post {name} := v`");
            return self.advise(pattern.span, format!("`{name}` is an attribute, so it cannot be bound"), help);
        }
        Some(binary(Equal, value, &wanted))
    }

    /// Makes the protocol wait for the message and remove it. Gives its fields.
    fn take(&mut self, transfer: &'a ast::Transfer, protocol: &mut Protocol) -> Option<Vec<Expr>> {
        let (port, kind) = self.port(transfer, false)?;
        let (name, span) = (&transfer.message.text, transfer.span);
        let fields = port.wire.messages[kind].fields.len();
        if ![0, fields].contains(&transfer.args.len()) {
            return self.fail(span, format!("`{name}` has {}, not {}", count(fields, "field"), transfer.args.len()));
        }
        let earlier = self.scope.transfers.received.clone();
        self.spend(10 * earlier.len(), span)?;
        let list = port.queue.clone();
        let position = if port.wire.is("reordering") {
            let name = if earlier.is_empty() { "position".into() } else { format!("position{}", earlier.len() + 1) };
            let position = self.any_position(&port, &name, protocol);
            let rivals = earlier.iter().filter_map(|(other, taken)| Some((port.meets(other)?, taken))).collect_vec();
            protocol
                .preconditions
                .extend(rivals.iter().map(|(same, taken)| binary(Implies, same, &binary(NotEqual, &position, taken))));
            let ahead =
                build::how_many(rivals.iter().map(|(same, taken)| binary(And, same, &binary(Less, taken, &position))));
            let moved = ahead.map_or(position.clone(), |ahead| binary(Subtract, &position, &ahead));
            protocol.effects.push(Effect::RemoveAt { list, position: moved });
            position
        } else {
            protocol.effects.push(Effect::Remove { list, end: End::Head });
            port.among(&earlier).unwrap_or(int(0, span))
        };
        let ([is_there, is_wanted], args) = port.peek(&position, kind);
        protocol.preconditions.extend([is_there, is_wanted]);
        protocol.messages.push(port.message(kind, args.clone(), Delivery::Received));
        if port.wire.is("delaying") {
            protocol.pace = Pace::Delayed;
        }
        self.scope.transfers.received.push((port, position));
        Some(args)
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
            protocol.preconditions.push(binary(Less, &used, &int(port.wire.capacity as i128, item.span)));
            protocol.effects.push(Effect::Add { list: port.queue.clone(), end: End::Tail, item: item.clone() });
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
                protocols.push(self.mishap(channel, kind, delivery));
            }
        }
        protocols
    }

    /// A mishap befalls a message that could be received. In a queue that is only the first: the
    /// receiver can see the same sequences as if it were any, and there are far fewer states.
    fn mishap(&mut self, channel: usize, kind: usize, delivery: Delivery) -> Protocol {
        let wire = self.channels.all[channel].clone();
        let span = wire.queue.span;
        let verb = if delivery == Delivery::Lost { "lose" } else { "duplicate" };
        let mut protocol = build::protocol(format!("{verb} {} on {}", wire.messages[kind].name, wire.name), span);
        protocol.params.extend(wire.index);
        let index = wire.index.map(|index| self.binding(index, span));
        let list = index.as_ref().map_or(wire.queue.clone(), |index| build::index(&wire.queue, index));
        let port = Port { channel, wire, index, queue: list.clone() };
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
