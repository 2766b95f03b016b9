//! `event(parameters) [guard] / effect`, and the lines in a state's box.

use itertools::Itertools;

use crate::front::import::uml::diagram::Line;
use crate::front::import::uml::read::{keyword, outside_brackets, split_outside};
use crate::front::import::uml::scope::{DiagramScope, call, is_identifier, unbracketed};

/// Words with a slash that people write as one.
const PAIRS: &str = "and/or yes/no no/yes on/off off/on true/false read/write in/out input/output up/down open/close \
    start/stop enable/disable pass/fail success/failure i/o n/a r/w w/o";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TransitionLabel {
    pub event: String,
    pub guard: String,
    pub effect: String,
}

impl TransitionLabel {
    pub fn read(text: &str, scope: &DiagramScope) -> TransitionLabel {
        TransitionLabel::split(text, slash(text, scope, true))
    }

    /// The label of a way out of a choice or an inner start. No event leads there, so its words are a condition.
    pub fn without_event(text: &str, scope: &DiagramScope) -> TransitionLabel {
        let TransitionLabel { event, guard, effect } = TransitionLabel::split(text, slash(text, scope, false));
        let guard = match (event.is_empty(), guard.is_empty()) {
            (true, _) => guard,
            (false, true) => event,
            (false, false) => format!("{event} [{guard}]"),
        };
        TransitionLabel { event: String::new(), guard, effect }
    }

    fn split(text: &str, slash: Option<usize>) -> TransitionLabel {
        let (head, mut effect) = slash.map_or((text, ""), |at| (&text[..at], text[at + 1..].trim()));
        let opening = outside_brackets(head).find(|&(_, c)| c == '[').map(|(at, _)| at);
        let (before, mut guard, after) = match (opening, head.rfind(']')) {
            (Some(open), Some(close)) if open < close && !is_aside(head, open, close) => {
                (head[..open].trim(), unbracketed(&head[open..=close]), head[close + 1..].trim())
            }
            _ => (head.trim(), "", ""),
        };
        if guard.is_empty() {
            (effect, guard) = trailing_guard(effect);
        }
        // A protocol state machine puts the guard first; free words after a guard say what happens.
        let is_event = before.is_empty() && (slash.is_some() || is_identifier(method(after)));
        let (event, more) = if is_event { (after, "") } else { (before, after) };
        let effect = [more, effect].iter().filter(|part| !part.is_empty()).join("; ");
        TransitionLabel { event: event.to_string(), guard: guard.to_string(), effect }
    }

    /// One label for each event of a list.
    pub fn each_event(&self) -> Vec<TransitionLabel> {
        let events = events(&self.event).unwrap_or(vec![&self.event]);
        events.into_iter().map(|event| TransitionLabel { event: event.to_string(), ..self.clone() }).collect()
    }
}

/// Whether the brackets stand in the middle of a sentence, as in `(step 2) [optional] check the card`.
fn is_aside(text: &str, open: usize, close: usize) -> bool {
    let (before, after) = (text[..open].trim(), text[close + 1..].trim());
    !before.is_empty() && events(before).is_none() && after.contains(' ') && call(after).is_none()
}

/// The names or calls of `a`, `a, b`, `a || b`, `a | b` or `a or b`.
fn events(text: &str) -> Option<Vec<&str>> {
    let mut events = vec![text];
    for separator in [",", "||", "|", " or ", " OR "] {
        events = events.into_iter().flat_map(|part| split_outside(part, separator)).collect();
    }
    events.iter().all(|event| is_identifier(method(event))).then_some(events)
}

/// Where the effect begins. A slash is also part of prose, as in `GET /parties` and `(web)/(app) order`.
fn slash(text: &str, scope: &DiagramScope, takes_events: bool) -> Option<usize> {
    let is_request = pattern!(r"^(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)\s*/").is_match(text);
    let separates = |&at: &usize| {
        let (head, tail) = (text[..at].trim(), &text[at + 1..]);
        if head.is_empty() || head.ends_with(']') || tail.starts_with([' ', ';']) {
            return true;
        }
        let follows_call = call(head).is_some() && !tail.starts_with('(');
        !is_request && (follows_call || is_code(tail, scope) || takes_events && are_names(head, tail))
    };
    outside_brackets(text).filter(|&(_, c)| c == '/').map(|(at, _)| at).find(separates)
}

/// Whether the text begins with a call or an assignment.
fn is_code(text: &str, scope: &DiagramScope) -> bool {
    let mut words = text.trim_start_matches(['+', '-']).split(|c: char| !c.is_alphanumeric() && c != '_');
    words.next().is_some_and(|word| scope.attributes.contains(word))
        || call(text).is_some_and(|(name, _)| is_identifier(name))
        || pattern!(r"^[A-Za-z_][\w.:]*(?:\(|\s*(?:[-+*:]?=[^=]|\+\+|--))").is_match(text)
}

/// Whether there are only events before a slash, and only names of actions after it, as in `coin/unlock`.
fn are_names(head: &str, tail: &str) -> bool {
    let pair = format!("{head}/{tail}");
    let is_word = PAIRS.split(' ').any(|word| word.eq_ignore_ascii_case(&pair))
        || pattern!(r"^[A-Z]{1,3}/[A-Z]{1,3}$").is_match(&pair);
    let actions = split_outside(trailing_guard(tail).0, ";");
    let head = head.rsplit(']').next().unwrap_or(head).trim();
    !is_word && events(head).is_some() && actions.iter().all(|action| action.is_empty() || events(action).is_some())
}

/// The two parts of `effect [guard]`. Brackets that are an index, a value or a postcondition are part of the effect.
fn trailing_guard(effect: &str) -> (&str, &str) {
    let Some((at, '[')) = outside_brackets(effect).last().filter(|_| effect.ends_with(']')) else {
        return (effect, "");
    };
    let (action, guard) = effect.split_at(at);
    let ends_action = action.trim_end().ends_with(|c: char| c.is_alphanumeric() || "_)+-".contains(c));
    if ends_action && action.ends_with([' ', ')']) && !guard.contains("@pre") {
        (action.trim_end(), unbracketed(guard))
    } else {
        (effect, "")
    }
}

/// An event or a call without its arguments.
pub fn method(text: &str) -> &str {
    call(text).map_or(text, |(name, _)| name)
}

/// What a line in a state's box says.
pub enum Description {
    Entry(String),
    Exit(String),
    Activity(String),
    Invariant(Line),
    Internal(TransitionLabel),
    /// It looks like a transition or an action, but may be mere words.
    Unclear,
    Words,
}

impl Description {
    pub fn read(line: &Line, scope: &DiagramScope) -> Description {
        let text = line.text.as_str();
        let after_on = text.strip_prefix("on ").or(text.strip_prefix("On "));
        let (word, rest) = keyword(after_on.unwrap_or(text).trim_start_matches(['/', ' ']));
        let rest = rest.strip_prefix("actions").or(rest.strip_prefix("action")).map_or(rest, str::trim_start);
        let is_marked = text.starts_with('/') || rest.starts_with(['/', ':']);
        let body = rest.trim_start_matches(['/', ':', ' ']);
        match word.as_str() {
            "entry" | "enter" | "onentry" | "on_entry" if is_marked => Description::Entry(body.into()),
            "exit" | "onexit" | "on_exit" if is_marked => Description::Exit(body.into()),
            "do" if is_marked => Description::Activity(body.into()),
            "invariant" | "inv" if is_marked => Description::Invariant(Line::new(line.number, body)),
            "entry" | "exit" | "do" if is_code(rest, scope) || rest.starts_with('[') => Description::Unclear,
            "internal" if rest.starts_with(':') => match TransitionLabel::read(body, scope) {
                label if label.event.is_empty() => Description::Unclear,
                label => Description::Internal(label),
            },
            _ if unbracketed(text) != text => Description::Invariant(line.clone()),
            _ => Description::reaction(after_on.unwrap_or(text), after_on.is_some(), scope),
        }
    }

    fn reaction(text: &str, is_announced: bool, scope: &DiagramScope) -> Description {
        let slash = slash(text, scope, true);
        let label = TransitionLabel::split(text, slash);
        let has_names = events(&label.event).is_some();
        if slash.is_none() {
            let is_guarded_event = has_names && !label.guard.is_empty();
            let has_arrow = pattern!(r"[^-\s]\s*(?:->|=>|→)\s*\w").is_match(text);
            return if is_guarded_event || has_arrow || is_announced && text.contains(':') {
                Description::Unclear
            } else {
                Description::Words
            };
        }
        let is_heading = pattern!(r"^[A-Z][a-z]+\s*/\s*[A-Z][a-z]+(?: [A-Za-z]+)*$").is_match(text);
        let reacts = is_announced
            || !label.guard.is_empty()
            || call(&label.event).is_some()
            || is_code(&label.effect, scope)
            || has_names && !is_heading;
        if reacts && !label.event.is_empty() { Description::Internal(label) } else { Description::Unclear }
    }
}
