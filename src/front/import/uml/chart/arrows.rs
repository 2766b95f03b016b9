//! The transitions of a regular state diagram, with their labels read: those drawn, and those that a history,
//! a fork, a join or a line in a state's box stands for.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::label::{Description, TransitionLabel};
use super::tree::Tree;
use crate::front::import::Imported;
use crate::front::import::uml::diagram::*;
use crate::front::import::uml::guards::is_else;
use crate::front::import::uml::scope::DiagramScope;

#[derive(Clone)]
pub struct Arrow {
    pub line: u32,
    pub name: String,
    pub sources: Vec<StateId>,
    /// None for an internal transition.
    pub targets: Vec<StateId>,
    pub label: TransitionLabel,
    /// Out of a history state: what that must remember, as a position from 1 among its states, or 0 for nothing.
    pub remembered: Option<usize>,
    pub clauses: Vec<Line>,
}

impl Arrow {
    /// The formulas of its `@ucm pre` comments.
    pub fn preconditions(&self) -> impl Iterator<Item = &str> {
        self.clauses.iter().filter_map(|clause| clause.text.strip_prefix("@ucm pre")).map(str::trim)
    }

    pub fn is_guarded(&self) -> bool {
        !self.label.guard.is_empty() || self.preconditions().next().is_some()
    }
}

/// For each history state, the states that it can return to.
pub type Memories = Vec<(StateId, Vec<StateId>)>;

/// The states that the machine goes on from at once. It waits at its start if an event is to create it.
pub fn transient(tree: &Tree, arrows: &[Arrow]) -> HashSet<StateId> {
    let is_pseudo = |state: StateId| ![StateKind::Plain, StateKind::Final].contains(&tree.kind(state));
    let ways_out = arrows.iter().into_group_map_by(|arrow| arrow.sources[0]).into_iter();
    let without_events = ways_out.filter(|(_, arrows)| arrows.iter().all(|arrow| arrow.label.event.is_empty()));
    without_events.map(|(state, _)| state).filter(|&state| is_pseudo(state)).collect()
}

pub fn memories(tree: &Tree, out: &mut Imported) -> Memories {
    let mut memories = vec![];
    for (id, history) in tree.machine.states.entries() {
        let mut states = tree.children[history.region].clone();
        match history.kind {
            StateKind::ShallowHistory => {}
            StateKind::DeepHistory => {
                states = states.into_iter().flat_map(|state| tree.family(state)).collect();
                let parallel = states.iter().copied().filter(|&state| tree.regions[state].len() > 1).collect_vec();
                if let Some(&first) = parallel.first() {
                    out.warn(
                        history.line,
                        format!("this deep history returns to the start of each region of `{}`", tree.name(first)),
                    );
                    out.leave_out(history.line, &format!("the history of the regions of `{}`", tree.name(first)));
                }
                let is_in_regions =
                    |state: StateId| tree.machine.ancestry(state).skip(1).any(|outer| parallel.contains(&outer));
                states.retain(|&state| tree.regions[state].len() != 1 && !is_in_regions(state));
            }
            _ => continue,
        }
        states.retain(|&state| tree.kind(state) == StateKind::Plain);
        memories.push((id, states));
    }
    memories
}

pub fn arrows(tree: &Tree, memories: &Memories, scope: &DiagramScope, out: &mut Imported) -> Vec<Arrow> {
    let mut arrows: Vec<Arrow> = vec![];
    let mut forks: HashMap<StateId, usize> = HashMap::new();
    let mut texts = vec![];
    for DrawnTransition { label: text, from, to, clauses } in &tree.machine.transitions {
        let takes_events = match tree.kind(*from) {
            StateKind::Initial => tree.machine.states[*from].region == TOP,
            kind => [StateKind::Plain, StateKind::Final, StateKind::Join].contains(&kind),
        };
        let read = if takes_events { TransitionLabel::read } else { TransitionLabel::without_event };
        let label = read(&text.text, scope);
        if let Some(&at) = forks.get(from) {
            let fork = &mut arrows[at];
            let add = |all: &mut String, more: &str, glue: &str| {
                all.extend([if all.is_empty() || more.is_empty() { "" } else { glue }, more]);
            };
            add(&mut fork.label.guard, &label.guard, " and ");
            add(&mut fork.label.effect, &label.effect, "; ");
            add(&mut texts[at], &text.text, ", ");
            fork.targets.push(*to);
            fork.clauses.extend(clauses.iter().cloned());
            continue;
        }
        if tree.kind(*from) == StateKind::Fork {
            forks.insert(*from, arrows.len());
        }
        let sources = tree.waiting.get(from).cloned().unwrap_or(vec![*from]);
        let remembered = memories.iter().any(|(history, _)| history == from).then_some(0);
        let labels = label.each_event();
        for label in &labels {
            texts.push(if labels.len() == 1 { text.text.clone() } else { label.event.clone() });
            let (name, sources, label) = (tree.name(*from).to_string(), sources.clone(), label.clone());
            arrows.push(Arrow {
                line: text.number,
                name,
                sources,
                targets: vec![*to],
                label,
                remembered,
                clauses: clauses.clone(),
            });
        }
    }
    for (arrow, text) in arrows.iter_mut().zip(texts) {
        let targets = arrow.targets.iter().map(|&target| tree.name(target)).join(" and ");
        arrow.name = format!("{} -> {targets}{}{text}", arrow.name, if text.is_empty() { "" } else { ": " });
    }
    mark_defaults(tree, &mut arrows);
    arrows.extend(returns(tree, memories, &arrows));
    arrows.extend(internal(tree, scope, out));
    arrows
}

/// An unguarded way out of a choice is its `else`, if another way has a guard.
fn mark_defaults(tree: &Tree, arrows: &mut [Arrow]) {
    let guarded = arrows.iter().filter(|arrow| arrow.is_guarded() && !is_else(&arrow.label.guard));
    let deciding: HashSet<StateId> = guarded.map(|arrow| arrow.sources[0]).collect();
    for arrow in arrows {
        let source = arrow.sources[0];
        if tree.kind(source) == StateKind::Choice && deciding.contains(&source) && !arrow.is_guarded() {
            arrow.label.guard = "else".to_string();
        }
    }
}

/// The transitions that are written in the boxes of states.
fn internal(tree: &Tree, scope: &DiagramScope, out: &mut Imported) -> Vec<Arrow> {
    let mut arrows = vec![];
    for (id, state) in tree.machine.states.entries() {
        for description in &state.descriptions {
            let Line { number: line, ref text } = *description;
            let labels = match Description::read(description, scope) {
                Description::Internal(label) => label.each_event(),
                Description::Words if !points_to_state(tree, text) => continue,
                Description::Unclear | Description::Words => {
                    let advice =
                        "write `on EVENT [GUARD] / EFFECT`, `entry / EFFECT` or `exit / EFFECT` to have it tested";
                    out.warn(line, format!("`{text}` is taken as mere words about `{}`; {advice}", state.name));
                    continue;
                }
                _ => continue,
            };
            for label in &labels {
                if label.effect.eq_ignore_ascii_case("defer") {
                    out.warn(line, format!("the deferred event `{}` is not taken up again later", label.event));
                    out.leave_out(line, &format!("the return of the event `{}`, which is deferred", label.event));
                }
                let name = format!("{}: {}", state.name, if labels.len() == 1 { text } else { &label.event });
                let (sources, label) = (vec![id], label.clone());
                arrows.push(Arrow { line, name, sources, targets: vec![], label, remembered: None, clauses: vec![] });
            }
        }
    }
    arrows
}

fn points_to_state(tree: &Tree, text: &str) -> bool {
    let target = text.rsplit_once("->").map(|(_, target)| target.trim());
    target.is_some_and(|target| tree.machine.states.iter().any(|state| same_name(&state.name, target)))
}

/// The ways out of history states that are not drawn.
fn returns(tree: &Tree, memories: &Memories, drawn: &[Arrow]) -> Vec<Arrow> {
    let mut arrows = vec![];
    for (history, states) in memories {
        let DrawnState { line, region, ref name, .. } = tree.machine.states[*history];
        let entry = tree.entries[&region];
        let has_default = entry == *history || drawn.iter().any(|arrow| arrow.sources == [*history]);
        let default = (!has_default).then_some((0, &entry));
        for (position, &target) in default.into_iter().chain((1..).zip(states)) {
            let (name, label) = (format!("{name} -> {}", tree.name(target)), TransitionLabel::default());
            let (sources, targets) = (vec![*history], vec![target]);
            arrows.push(Arrow { line, name, sources, targets, label, remembered: Some(position), clauses: vec![] });
        }
    }
    arrows
}
