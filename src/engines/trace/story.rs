//! A trace told in plain text, with its repetitions folded.

use std::fmt::Write;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Change, Message, Step, Trace};
use crate::front::model::Delivery;

/// Fewer rounds than this are told in full.
const LEAST_ROUNDS: usize = 10;
const LONGEST_ROUND: usize = 100;
/// A longer formula explains nothing to a reader, and is left to the JSON.
const LONGEST_FORMULA: usize = 600;

/// The initial values, then each step with its agents, messages, time and changes, then the last formula.
pub fn story(trace: &Trace) -> String {
    let mut text = String::new();
    let width = trace.steps.len().to_string().len() + 2;
    if !trace.initial.is_empty() {
        let values = trace.initial.iter().map(|(name, value)| format!("{name} = {}", value_text(value)));
        text += &format!("  initially {}\n", values.format(", "));
    }
    let mut at = 0;
    while at < trace.steps.len() {
        let (length, rounds) = repetition(&trace.steps[at..]).unwrap_or((1, 1));
        for number in at..at + length {
            let is_later = number == 0 || trace.steps[number - 1].time != trace.steps[number].time;
            text += &tell(&trace.steps[number], &format!("{:width$}", number + 1), is_later);
        }
        if rounds > 1 {
            text += &fold(&trace.steps[at + length..at + length * rounds], at, length, width);
        }
        at += length * rounds;
    }
    let formula = trace.steps.last().and_then(|step| step.formula.as_ref());
    if let Some(formula) = formula.filter(|formula| formula.len() <= LONGEST_FORMULA && *formula != "true") {
        text += &format!("  these steps lead to every state with {formula}\n");
    }
    text
}

/// One step, after `label`. Its time is told if asked for.
pub fn tell(step: &Step, label: &str, with_time: bool) -> String {
    let time = step.time.filter(|_| with_time).map(|time| format!("at {}: ", duration(time)));
    let by = step.by.as_ref().map(|agent| format!(" by {agent}"));
    let (time, by) = (time.unwrap_or_default(), by.unwrap_or_default());
    let mut text = format!("{label}  {time}{}{by}  ({}, {})\n", step.summary, step.place, step.location);
    let via = step.protocol.as_ref().filter(|_| !step.via.is_empty()).map(|_| format!("via {}", step.via.join(", ")));
    let actions = step.actions.iter().map(|action| format!("action: {action}"));
    let changes = (!step.changes.is_empty()).then(|| step.changes.iter().map(change).join(", "));
    for line in step.messages.iter().map(message).chain(actions).chain(changes).chain(via) {
        let _ = writeln!(text, "{:indent$}{line}", "", indent = label.len() + 4);
    }
    text
}

fn change(Change { name, old, new }: &Change) -> String {
    format!("{name} = {new} (was {old})")
}

fn message(message: &Message) -> String {
    let fate = match message.delivery {
        Delivery::Instant => "",
        Delivery::Sent => " sent",
        Delivery::Received => " received",
        Delivery::Lost => " lost",
        Delivery::Duplicated => " duplicated",
    };
    let channel = message.channel.as_ref().map(|channel| format!(" on {channel}")).unwrap_or_default();
    format!("{} -> {}: {}{fate}{channel}", message.from, message.to, message.call())
}

impl Message {
    /// `Grant(5)`.
    pub fn call(&self) -> String {
        match &self.args[..] {
            [] => self.name.clone(),
            args => format!("{}({})", self.name, args.iter().map(value_text).format(", ")),
        }
    }
}

/// A value of a trace as a person would write it.
pub fn value_text(value: &serde_json::Value) -> String {
    use serde_json::Value::{Array, Null, Object, String};
    let list = |fields: &serde_json::Map<_, _>| {
        fields.iter().map(|(name, value)| format!("{name}: {}", value_text(value))).join(", ")
    };
    match value {
        Null => "none".to_owned(),
        String(text) => text.clone(),
        Array(items) => format!("[{}]", items.iter().map(value_text).format(", ")),
        Object(fields)
            if let (2, Array(entries), Some(default)) = (fields.len(), &value["entries"], fields.get("default")) =>
        {
            let entries = entries.iter().map(|entry| {
                let args = entry["args"].as_array().into_iter().flatten().map(value_text);
                format!("({}) -> {}, ", args.format(", "), value_text(&entry["value"]))
            });
            format!("{{ {}else {} }}", entries.format(""), value_text(default))
        }
        Object(variant) if let Ok((case, Object(fields))) = variant.iter().exactly_one() => {
            if fields.is_empty() {
                case.clone()
            } else {
                format!("{case}({})", list(fields))
            }
        }
        Object(fields) => format!("{{ {} }}", list(fields)),
        other => other.to_string(),
    }
}

/// Milliseconds in seconds: `31.5 s`.
pub fn duration(milliseconds: u64) -> String {
    format!("{} s", milliseconds as f64 / 1000.0)
}

/// The length of the round that `steps` begin with and how often it comes, if that is worth folding.
fn repetition(steps: &[Step]) -> Option<(usize, usize)> {
    let alike = |(a, b): &(&Step, &Step)| (&a.protocol, &a.place, &a.via) == (&b.protocol, &b.place, &b.via);
    let rounds = |length: usize| 1 + steps.iter().zip(&steps[length..]).take_while(alike).count() / length;
    let lengths = 1..=LONGEST_ROUND.min(steps.len() / LEAST_ROUNDS);
    let repeated = lengths.map(|length| (length, rounds(length))).filter(|&(_, rounds)| rounds >= LEAST_ROUNDS);
    // Of rounds that reach equally far, the shortest.
    repeated.rev().max_by_key(|&(length, rounds)| length * rounds)
}

/// The `folded` steps, which repeat the `length` steps from position `first`, by what they change in all.
fn fold(folded: &[Step], first: usize, length: usize, width: usize) -> String {
    let mut net: IndexMap<&str, (&str, &str)> = IndexMap::new();
    for Change { name, old, new } in folded.iter().flat_map(|step| &step.changes) {
        net.entry(name).or_insert((old, new)).1 = new;
    }
    let round = match length {
        1 => format!("step {} repeats", first + 1),
        _ => format!("steps {}-{} repeat", first + 1, first + length),
    };
    let (times, last) = (grouped(folded.len() as u64 / length as u64), first + length + folded.len());
    let time = folded.last().and_then(|step| step.time).map(|time| format!(" at {}", duration(time)));
    let mut text = format!("{:>width$}  {round} {times} times, up to step {last}{}\n", "...", time.unwrap_or_default());
    let changed = net.into_iter().filter(|(_, (old, new))| old != new);
    let changes = changed.map(|(name, (old, new))| format!("{name} = {new} (was {old})")).join(", ");
    if !changes.is_empty() {
        let _ = writeln!(text, "{:indent$}{changes}", "", indent = width + 4);
    }
    text
}

/// `9,999`.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}
