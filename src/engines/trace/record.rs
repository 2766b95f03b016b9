//! The plain checker's states and events, written down as a trace.

use itertools::Itertools;

use super::plain::{Checker, Event, Key, Path, Scope, State};
use super::{Change, Edge, Message, Step, Token, Trace, Values, duration, names};
use crate::front::model::{self, AgentRef, AttributeId, Delivery, Expr, Type, Value};
use crate::system::control::{Holds, Passage, Via};

/// How much of a trace is filled in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Full,
    /// Each formula is the run's own state: for a run whose steps are meant with their very values.
    Concrete,
    /// No formulas.
    States,
    /// What a story needs: the steps have their changes, and only the last has a state, tokens and a formula.
    Story,
}

pub struct Recorder {
    pub trace: Trace,
    detail: Detail,
    values: Values,
    time: Option<u64>,
}

impl Recorder {
    pub fn new(checker: &Checker, initial: &State, detail: Detail) -> Self {
        let values = checker.values(initial);
        let (tokens, edges) = (checker.tokens(initial), checker.edges(&checker.control.start));
        let has_clock = !checker.model.countdowns.is_empty();
        let trace = Trace { initial: values.clone(), tokens, edges, steps: vec![] };
        Recorder { trace, detail, values, time: has_clock.then_some(0) }
    }

    pub fn push(&mut self, checker: &Checker, before: &State, event: &Event, after: &State) -> &mut Step {
        let mut step = checker.describe(before, event, after);
        self.time = self.time.map(|time| time.saturating_add(checker.elapsed(before, event).unwrap_or(0)));
        step.time = self.time;
        if self.detail != Detail::Story {
            self.values.extend(after.differences(before).filter_map(|attribute| checker.entry(after, attribute)));
            (step.state, step.tokens) = (self.values.clone(), checker.tokens(after));
        }
        self.trace.steps.push_mut(step)
    }
}

impl Checker<'_> {
    /// The attributes that people are shown, by name.
    pub fn values(&self, state: &State) -> Values {
        self.model.attributes.ids().filter_map(|attribute| self.entry(state, attribute)).collect()
    }

    fn entry(&self, state: &State, attribute: AttributeId) -> Option<(String, serde_json::Value)> {
        let (declared, value) = (&self.model.attributes[attribute], state.value(attribute));
        if declared.generated {
            return Some((declared.name.clone(), self.generated_json(attribute, &declared.ty, value)?));
        }
        Some((declared.name.clone(), declared.ty.to_json(value)))
    }

    /// A cell's value as text, unless it is part of a generated attribute that people are not shown.
    pub fn show(&self, path: &Path, value: &Value) -> Option<String> {
        let ty = path.ty(self.model);
        match self.model.attributes[path.attribute].generated {
            true => self.generated_json(path.attribute, ty, value).as_ref().map(super::value_text),
            false => Some(ty.show(value)),
        }
    }

    pub fn tokens(&self, state: &State) -> Vec<Token> {
        let token = |(&id, &count)| {
            let place: crate::system::control::Place = self.control.places[id];
            let map = &self.model.maps[self.control.instances[place.instance].map];
            (place.holds != Holds::Triggers && !map.generated).then(|| Token {
                instance: self.instance_name(place.instance),
                map: map.name.clone(),
                node: place.node.0,
                name: map.nodes[place.node].title().to_owned(),
                count: count as u32,
            })
        };
        state.marking.iter().filter_map(token).collect()
    }

    fn edges(&self, passage: &Passage) -> Vec<Edge> {
        let edge = |via: &Via| {
            let Via::Edge(instance, edge) = *via else { return None };
            let map = &self.model.maps[self.control.instances[instance].map];
            (!map.generated).then(|| Edge { map: map.name.clone(), edge: edge.0 })
        };
        passage.via.iter().filter_map(edge).collect()
    }

    /// The milliseconds that pass in a step of the clock.
    pub fn elapsed(&self, before: &State, event: &Event) -> Option<u64> {
        self.applications(before, event)
            .find_map(|(scope, protocol)| scope.value(protocol.pace.elapsed()?).ok()?.as_int()?.try_into().ok())
    }

    /// A step without its state, tokens, time and formula. What faults or cannot be told is left out.
    pub fn describe(&self, before: &State, event: &Event, after: &State) -> Step {
        let taken = &self.control.moves[event.id];
        let applied = self.applications(before, event).collect_vec();
        let own = applied.iter().find(|(_, protocol)| !protocol.generated);
        let params = own.iter().flat_map(|(_, protocol)| &protocol.params);
        let args = params.filter_map(|param| event.args.iter().find(|(known, _)| known == param));
        let args = args.map(|(param, value)| (&self.model.bindings[*param], value)).collect_vec();
        let messages = applied.iter().flat_map(|(scope, protocol)| {
            let sent = protocol.messages.iter().filter(|message| scope.takes(message.when.as_ref()) == Ok(true));
            sent.map(move |message| self.message(scope, message))
        });
        let actions = own.into_iter().flat_map(|(scope, protocol)| {
            protocol.actions.iter().filter(|action| scope.takes(action.when.as_ref()) == Ok(true))
        });

        let messages = messages.collect_vec();
        let via = taken.passage.via.iter().filter_map(|&via| self.construct(via)).collect_vec();
        let (place, origin) = self.origin(taken);
        let shown_args = args.iter().map(|(param, value)| format!("{} = {}", param.name, param.ty.show(value)));
        let summary = match (own, self.elapsed(before, event), messages.first().map(|message| message.delivery)) {
            (Some((_, protocol)), ..) if args.is_empty() => protocol.name.clone(),
            (Some((_, protocol)), ..) => format!("{}({})", protocol.name, shown_args.format(", ")),
            (_, Some(time), _) => format!("time moves on by {}", duration(time)),
            (_, _, Some(Delivery::Lost)) => "a message is lost".into(),
            (_, _, Some(Delivery::Duplicated)) => "a message is duplicated".into(),
            _ if let Some((_, generated)) = applied.first()
                && (via.is_empty() || !messages.is_empty()) =>
            {
                generated.name.clone()
            }
            _ if self.chooses_use_case(taken) && !via.is_empty() => format!("use case {}", via.join(", ")),
            _ if via.is_empty() => format!("a token leaves {place}"),
            _ => via.join(", "),
        };
        let mut changes = vec![];
        for attribute in after.differences(before) {
            let path = Path { attribute, keys: vec![] };
            self.changes(path, before.value(attribute), after.value(attribute), &mut changes);
        }
        let span = own.map_or(origin, |(_, protocol)| protocol.span);
        Step {
            protocol: own.map(|(_, protocol)| protocol.name.clone()),
            args: args.iter().map(|(param, value)| (param.name.clone(), param.ty.to_json(value))).collect(),
            via,
            messages,
            state: Values::new(),
            changes,
            formula: None,
            summary,
            by: own.and_then(|(scope, protocol)| Some(self.agent(scope, protocol.by.as_ref()?))),
            actions: actions.map(ToString::to_string).collect(),
            place,
            location: self.model.sources.location(span),
            time: None,
            tokens: vec![],
            edges: self.edges(&taken.passage),
        }
    }

    fn agent(&self, scope: &Scope, agent: &AgentRef) -> String {
        names::agent(self.model, agent.agent, &self.copy_of(scope, agent).unwrap_or_default())
    }

    fn message(&self, scope: &Scope, message: &model::Message) -> Message {
        let json = |arg: &Expr| scope.value(arg).map_or(serde_json::Value::Null, |value| arg.ty.to_json(&value));
        let channel = message.channel.as_ref().map(|(channel, index)| {
            let index = index.as_ref().map(|index| format!("[{}]", super::value_text(&json(index))));
            format!("{}{}", self.model.channels[*channel].name, index.unwrap_or_default())
        });
        Message {
            from: self.agent(scope, &message.from),
            to: self.agent(scope, &message.to),
            name: message.name.clone(),
            args: message.args.iter().map(json).collect(),
            delivery: message.delivery,
            channel,
        }
    }

    /// Adds the least parts of `path` whose values differ. A list, variant, set or map changes as a whole.
    fn changes(&self, path: Path, old: &Value, new: &Value, changes: &mut Vec<Change>) {
        let keys = match (path.ty(self.model), old, new) {
            (ty, ..) if ty.form().is_some() => vec![],
            (Type::Array(..) | Type::Record(_), Value::Items(old), Value::Items(new)) => {
                old.iter().zip(new).positions(|(old, new)| old != new).map(Key::At).collect_vec()
            }
            (Type::Function(args, _), Value::Function(old_points, old_rest), Value::Function(new_points, new_rest)) => {
                let written = || old_points.keys().merge(new_points.keys()).dedup().cloned().collect_vec();
                let points =
                    if old_rest == new_rest { Some(written()) } else { crate::system::lower::leaves::points(args) };
                points.into_iter().flatten().map(Key::Point).filter(|key| key.get(old) != key.get(new)).collect()
            }
            _ => vec![],
        };
        if keys.is_empty()
            && let Some((old, new)) = self.show(&path, old).zip(self.show(&path, new))
            && old != new
        {
            changes.push(Change { name: path.show(self.model), old, new });
        }
        for key in keys {
            if let Some((old, new)) = key.get(old).zip(key.get(new)) {
                self.changes(path.clone().join(key), old, new, changes);
            }
        }
    }
}
