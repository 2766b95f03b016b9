//! Working out what one transition looks like to an observer.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Appearance, Initiator, Route, Signal, Variant};
use crate::engines::trace::names;
use crate::front::model::{AgentRef, Delivery, Message, Pace, Type};
use crate::stable_hash::mix;
use crate::system::footprint::{cells_of, mentions_parameter};
use crate::system::formula::{CellId, Term};
use crate::system::lower::{Project, Role, Scope, Timing, TransitionId};
use crate::system::net::Net;
use crate::system::origin::{messages, move_of, protocol_of, terms_read, tick};
use crate::testing::ioco::sides::{Observer, copies};
use crate::testing::ioco::timers::{ObservedTimer, restarts};

/// The parts of an interface that this takes.
pub struct Lens<'l> {
    pub project: &'l Project,
    pub net: &'l Net,
    pub timers: &'l [ObservedTimer],
    pub observer: &'l dyn Observer,
    pub fields: &'l FxHashMap<(&'l str, usize), Vec<String>>,
}

impl Lens<'_> {
    pub fn appearance(&self, id: TransitionId) -> Appearance {
        let project = self.project;
        let taken = move_of(project, id);
        let mut variants = vec![Variant { condition: Term::bool(true), signals: vec![] }];
        let transition = &project.system.transitions[id];
        let is_from_observer = |call: usize, message: &Message| {
            self.signals(id, call, message, 0).iter().any(|(_, it)| it.as_ref().is_some_and(|it| it.route.is_input))
        };
        let has = |delivery: Delivery| messages(project, id).filter(move |(_, it)| it.delivery == delivery);
        let channel = |message: &Message| message.channel.as_ref().map(|(channel, _)| *channel);
        // A channel counts as part of its receiver: a message is seen when it is sent. The observer itself drops
        // what it sends on a cut channel, and sends again what is duplicated.
        let sent = messages(project, id).filter(|&(call, it)| match it.delivery {
            Delivery::Instant => true,
            Delivery::Sent => {
                !(has(Delivery::Lost).any(|(_, lost)| channel(lost) == channel(it)) && is_from_observer(call, it))
            }
            Delivery::Duplicated => is_from_observer(call, it),
            Delivery::Received | Delivery::Lost => false,
        });
        for (position, (call, message)) in sent.enumerate() {
            let origin = mix((taken.calls[call].0, taken.calls[call].1.protocol, position));
            let ways = self.signals(id, call, message, origin);
            let extend = |(variant, (condition, signal)): (&Variant, &(Term, Option<Signal>))| Variant {
                condition: variant.condition & *condition,
                signals: variant.signals.iter().chain(signal).cloned().collect(),
            };
            variants =
                variants.iter().cartesian_product(&ways).map(extend).filter(|it| !it.condition.is_false()).collect();
        }
        let mut removed = vec![];
        for (call, message) in has(Delivery::Received).chain(has(Delivery::Lost)) {
            let seen = self.signals(id, call, message, 0).into_iter().filter_map(|(when, it)| Some((when, it?)));
            let inputs = seen.filter(|(_, signal)| signal.route.is_input);
            removed.extend(inputs.map(|(when, signal)| (when, signal, message.delivery == Delivery::Lost)));
        }
        let is_mishap = has(Delivery::Sent).next().is_none()
            && has(Delivery::Lost).chain(has(Delivery::Duplicated)).next().is_some();
        let is_delayed_input = !removed.is_empty() && !transition.optional;
        let optional = (transition.timing == Timing::Deferrable && !is_delayed_input) || self.may_dawdle(id);
        // A step that leaves its agent no choice needs no decision.
        let is_choice = optional || !transition.params.is_empty() || self.net.outgoing[transition.from].len() > 1;
        let is_early =
            taken.calls.iter().any(|(_, it)| matches!(project.model.protocols[it.protocol].pace, Pace::Early));
        let initiator = match tick(project, id) {
            Some(time) => Initiator::Clock(time),
            None if is_early || (is_mishap && !removed.is_empty()) => Initiator::Nobody,
            None if variants.iter().all(|it| it.signals.is_empty()) && is_choice && self.is_private(id) => {
                Initiator::Private
            }
            None if taken.optional && taken.calls.is_empty() => Initiator::Start,
            None => Initiator::System,
        };
        let queues = |is_wanted: &dyn Fn(usize, &Message, usize) -> bool| {
            let channels =
                has(Delivery::Sent).filter_map(|(call, it)| channel(it).filter(|&at| is_wanted(call, it, at)));
            channels.unique().flat_map(|at| project.cells.of(project.model.channels[at].queue)).collect_vec()
        };
        let is_lossy = |at: usize| {
            let mut all = project.model.protocols.iter().flat_map(|protocol| &protocol.messages);
            all.any(|it| it.delivery == Delivery::Lost && channel(it) == Some(at))
        };
        let only_sends = messages(project, id).all(|(call, it)| match it.delivery {
            Delivery::Sent => is_from_observer(call, it) && channel(it).is_some_and(is_lossy),
            delivery => delivery == Delivery::Received,
        });
        let to_observer = queues(&|call, it, _| {
            !is_from_observer(call, it) && self.agents(id, call, &it.to).iter().any(|(_, to)| self.observer.plays(to))
        });
        Appearance {
            variants,
            initiator,
            optional,
            reads: cells_of(terms_read(project, id)),
            guard: transition.guard.conjuncts().into_iter().sorted_by_key(|&part| mentions_parameter(part)).collect(),
            faults: Term::any(transition.faults.iter().map(|fault| fault.when)),
            timers: restarts(self.timers, project, transition),
            is_mishap,
            shifts_messages: is_mishap || has(Delivery::Received).next().is_some(),
            to_observer,
            reordered: queues(&|call, it, at| project.model.channels[at].reordering && is_from_observer(call, it)),
            droppable: queues(&|_, _, _| only_sends),
            removed,
        }
    }

    /// The step is taken, or its first message sent, by an agent that may take its time.
    fn may_dawdle(&self, id: TransitionId) -> bool {
        let by = protocol_of(self.project, id).and_then(|it| self.project.model.protocols[it].by.as_ref());
        let first = messages(self.project, id).next().filter(|(_, it)| it.delivery == Delivery::Instant);
        let agent = first.map(|(call, it)| (call, &it.from)).or(by.map(|by| (0, by)));
        agent.is_some_and(|(call, it)| self.agents(id, call, it).iter().any(|(_, name)| self.observer.may_dawdle(name)))
    }

    /// For each sender and receiver that the message may have, the condition for that and what is seen.
    fn signals(&self, id: TransitionId, call: usize, message: &Message, origin: u64) -> Vec<(Term, Option<Signal>)> {
        let project = self.project;
        let args = message.args.iter().map(|arg| project.evaluate(arg, Scope::Step(id, call)).leaves).collect_vec();
        let taken = project.taken(message.when.as_ref(), id, call);
        let ends =
            self.agents(id, call, &message.from).into_iter().cartesian_product(self.agents(id, call, &message.to));
        let signal = |((first, from), (second, to)): ((Term, String), (Term, String))| {
            let signal = self.observer.sends(&from, &to).map(|is_input| {
                let (name, fields) =
                    (message.name.clone(), self.fields[&(message.name.as_str(), message.args.len())].clone());
                let types = message.args.iter().map(|arg| unbounded(&arg.ty)).collect();
                Signal {
                    route: Arc::new(Route { from, to, name, types, is_input, fields }),
                    args: args.clone(),
                    origin,
                }
            });
            (taken & first & second, signal)
        };
        let (unseen, mut seen): (Vec<_>, Vec<_>) = ends.map(signal).partition(|(_, signal)| signal.is_none());
        seen.push((!taken | Term::any(unseen.into_iter().map(|(condition, _)| condition)), None));
        seen
    }

    fn agents(&self, id: TransitionId, call: usize, agent: &AgentRef) -> Vec<(Term, String)> {
        let project = self.project;
        let indexes =
            agent.indexes.iter().map(|index| project.evaluate(index, Scope::Step(id, call)).leaves[0]).collect_vec();
        let is = |copy: &[usize]| Term::all(indexes.iter().zip(copy).map(|(index, &at)| index.equals(Term::int(at))));
        let known: Option<Vec<usize>> = indexes.iter().map(|index| index.as_int()?.try_into().ok()).collect();
        let copies = known.map_or_else(|| copies(&project.model, agent.agent).collect(), |only| vec![only]);
        let possible = copies.into_iter().map(|copy| (is(&copy), copy)).filter(|(condition, _)| !condition.is_false());
        possible.map(|(condition, copy)| (condition, names::agent(&project.model, agent.agent, &copy))).collect()
    }

    /// The observer's agents take the step, and it writes only what is theirs.
    fn is_private(&self, id: TransitionId) -> bool {
        let project = self.project;
        let model = &project.model;
        let is_played = |call: usize, agent: &AgentRef| {
            self.agents(id, call, agent).iter().all(|(_, name)| self.observer.plays(name))
        };
        let by = protocol_of(project, id).and_then(|protocol| model.protocols[protocol].by.as_ref());
        let takes = match by {
            Some(by) => is_played(0, by),
            None => {
                messages(project, id).next().is_some()
                    && messages(project, id).all(|(call, it)| is_played(call, &it.to))
            }
        };
        let is_theirs = |&(cell, _): &(CellId, Term)| match project.system.cells[cell].role {
            Role::Data(attribute, _) => {
                let attribute = &model.attributes[attribute];
                attribute.generated
                    || attribute.owner.is_some_and(|it| {
                        Some(it) == by.map(|by| by.agent) || self.observer.plays(&model.agents[it].name)
                    })
            }
            _ => true,
        };
        takes && project.system.transitions[id].writes.iter().all(is_theirs)
    }
}

/// `ty` with any integer where it has a range: what a faulty system may send, and the same for all senders.
fn unbounded(ty: &Type) -> Type {
    match ty {
        Type::Range(..) => Type::Int,
        Type::Array(size, item) => Type::Array(*size, unbounded(item).into()),
        Type::List(capacity, item) => Type::List(*capacity, unbounded(item).into()),
        Type::Record(record) => record.with_types(|_, field| unbounded(field)),
        _ => ty.clone(),
    }
}
