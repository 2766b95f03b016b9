//! The closure of a set of states under the steps that the observer does not see, and the messages that may end it.

mod waiting;

use indexmap::IndexSet;
use itertools::Itertools;
use petgraph::graph::DiGraph;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::interface::{Alteration, Appearance, Initiator, Interface, Signal, Variant};
use super::states::{PossibleState, carries};
use super::tuning::{MAX_CASES, MAX_DEPTH, MAX_HIDDEN_CASES, PARTS_PER_FUEL};
use super::{Intent, Offer, Outlook, Overload, OwnStep, OwnSteps, Tester};
use crate::engines::directed::symbol;
use crate::engines::transformer::project;
use crate::front::model::Id;
use crate::system::formula::{Sort, Term, Valuation};
use crate::system::lower::{Step, Transition, TransitionId};
use crate::system::net::Net;

pub struct Closure<'t, 'a> {
    tester: &'t mut Tester<'a>,
    interface: &'a Interface<'a>,
    intent: Intent,
    own_steps: OwnSteps<'t>,
    outlook: Outlook,
    all: IndexSet<PossibleState, FxBuildHasher>,
    /// The positions of the states that came about after a delay, by all but their zones.
    delayed: FxHashMap<PossibleState, Vec<usize>>,
    /// Of the state at hand.
    moves: Moves,
}

/// What one state leads to.
#[derive(Default)]
struct Moves {
    /// Each with whether the step is due.
    silent: Vec<(PossibleState, bool)>,
    /// The conditions under which it cannot stay as it is.
    due: Vec<Term>,
    /// The steps that may also come later.
    deferrable: Vec<TransitionId>,
    /// The model stops time for a step that the observer does not take, so timers may run out or not.
    frozen: bool,
    /// One token moves on first, and all else can wait for that.
    is_eager: bool,
}

impl<'t, 'a> Closure<'t, 'a> {
    pub fn of(
        tester: &'t mut Tester<'a>,
        states: Vec<PossibleState>,
        intent: Intent,
        own_steps: OwnSteps<'t>,
    ) -> Result<Outlook, Overload> {
        let (interface, outlook, moves) = (tester.interface, Outlook::default(), Moves::default());
        let (all, delayed) = Default::default();
        let mut closure = Closure { tester, interface, intent, own_steps, outlook, all, delayed, moves };
        for mut state in states {
            for (number, timer) in interface.timers.iter().enumerate() {
                state.update_timer(timer, number, Term::bool(false));
            }
            closure.all.insert(state);
        }
        closure.explore()?;
        let mut outlook = closure.outlook;
        if let Intent::Send(_) = intent {
            outlook.caught_up = closure.all.into_iter().filter(|state| state.inbox.is_empty()).collect();
        }
        let routes = outlook.outputs.iter().map(|(signal, _)| &signal.route).unique().collect_vec();
        outlook.undefined |= routes.iter().array_combinations().any(|[one, other]| one.is_confusable_with(other));
        Ok(outlook)
    }

    fn alteration(&self, id: TransitionId) -> Option<&'a Alteration> {
        self.tester.alterations.iter().find(|it| it.id == id)
    }

    fn appearance(&self, id: TransitionId) -> &'a Appearance {
        self.alteration(id).map_or_else(|| self.interface.appearance(id), |it| &it.appearance)
    }

    fn transition(&self, id: TransitionId) -> &'a Transition {
        self.alteration(id).map_or(&self.interface.project.system.transitions[id], |it| &it.transition)
    }

    fn explore(&mut self) -> Result<(), Overload> {
        let (mut edges, mut cycling, mut visited) = (vec![], FxHashSet::default(), 0);
        while visited < self.all.len() {
            while visited < self.all.len() {
                self.visit(visited, &mut edges)?;
                visited += 1;
            }
            if edges.iter().all(|(from, to)| from < to) {
                break;
            }
            // The system may go round a cycle of due steps for ever.
            let graph: DiGraph<(), ()> = DiGraph::from_edges(&edges);
            for cycle in petgraph::algo::kosaraju_scc(&graph) {
                if cycle.len() > 1 || graph.contains_edge(cycle[0], cycle[0]) {
                    for node in cycle.into_iter().filter(|&node| cycling.insert(node)) {
                        self.idle(self.all[node.index()].clone(), &[], true)?;
                    }
                }
            }
        }
        self.tester.spend(0)
    }

    fn visit(&mut self, at: usize, edges: &mut Vec<(u32, u32)>) -> Result<(), Overload> {
        let state = self.all[at].clone();
        let parts = Term::subterms(state.values());
        if parts.len() > MAX_DEPTH && depth(&parts) > MAX_DEPTH {
            return Err(Overload::Fuel);
        }
        self.tester.spend(1 + parts.len() / PARTS_PER_FUEL)?;
        self.expand(&state)?;
        let Moves { silent, due, deferrable, frozen, is_eager } = std::mem::take(&mut self.moves);
        for (next, is_due) in silent {
            let to = self.all.insert_full(next).0;
            if is_due {
                edges.push((at as u32, to as u32));
            }
        }
        let stays = !Term::any(due);
        if !is_eager && (!stays.is_true() || self.may_be_overdue(&state)) {
            self.take_deferrable(&state, &deferrable)?;
        }
        if !stays.is_true() {
            self.lag(&state);
        }
        if !self.tester.possible(state.constraint & stays) {
            return Ok(());
        }
        let quiet = state.given(stays);
        // An input that is never taken may be dropped, or may stay where it is.
        if !quiet.inbox.is_empty() && quiet.stray.is_none() {
            self.outlook.refuses = true;
            self.all.insert(PossibleState { inbox: quiet.inbox[1..].to_vec(), own_taken: 0, ..quiet.clone() });
        }
        self.idle(quiet, &deferrable, frozen)
    }

    /// Works out the moves of `state` that take no waiting.
    fn expand(&mut self, state: &PossibleState) -> Result<(), Overload> {
        if let Some((first, _)) = state.pending.first() {
            self.moves.frozen = first.route.is_input;
            self.go_on(state.clone(), Term::bool(true), &[], true);
            return Ok(());
        }
        let interface = self.interface;
        let system = &interface.project.system;
        let places = interface.lanes().iter().filter_map(|&lane| Net::token(system, &state.cells, lane));
        for place in places.sorted_by_key(|&place| !interface.is_eager(place)) {
            for &id in &interface.net.outgoing[place] {
                self.try_promptly(state, id)?;
            }
            let must_move = || !self.tester.possible(state.constraint & !Term::any(self.moves.due.iter().copied()));
            if interface.is_eager(place) && must_move() {
                self.moves.is_eager = true;
                break;
            }
        }
        Ok(())
    }

    fn try_promptly(&mut self, state: &PossibleState, id: TransitionId) -> Result<(), Overload> {
        let appearance = self.appearance(id);
        if matches!(appearance.initiator, Initiator::Clock(_) | Initiator::Nobody) {
            return Ok(());
        }
        let own = self.own_params(state, id);
        let is_obliged = !appearance.optional || !state.inbox.is_empty();
        for step in &own {
            self.try_own(state, step, is_obliged)?;
        }
        let mut is_deferred = false;
        for variant in &appearance.variants {
            match variant.signals.first().filter(|first| first.route.is_input) {
                Some(first) => self.try_input(state, id, variant, first)?,
                None if appearance.initiator == Initiator::Private => self.try_stray(state, id, variant)?,
                None if appearance.optional => is_deferred = true,
                None => self.try_step(state, id, variant, true)?,
            }
        }
        if is_deferred {
            self.moves.deferrable.push(id);
        }
        Ok(())
    }

    /// A new unknown for each parameter of the step.
    fn unknown_params(&self, state: &PossibleState, id: TransitionId) -> Vec<Term> {
        let params = self.interface.project.system.transitions[id].params.iter();
        params.zip(state.unknowns..).map(|(param, at)| symbol(param.var, at)).collect()
    }

    /// The condition for this variant of the step, unless it cannot hold.
    fn enabled(&mut self, state: &PossibleState, id: TransitionId, variant: &Variant, params: &[Term]) -> Option<Term> {
        let appearance = self.appearance(id);
        let Tester { read, initial, .. } = &mut *self.tester;
        if !initial.is_empty() {
            let cells = appearance.reads.iter().map(|cell| cell.index());
            read.extend(cells.filter(|&at| initial[at] == state.cells[at]));
        }
        let (before, mut open) = (Valuation { cells: &state.cells, params }, vec![]);
        for &part in appearance.guard.iter().chain([&variant.condition]) {
            let value = before.value(part);
            if value.is_false() {
                return None;
            } else if !value.is_true() {
                open.push(value);
            }
        }
        let condition = Term::all(open);
        self.tester.possible(state.constraint & condition).then_some(condition)
    }

    fn note_faults(&mut self, state: &PossibleState, id: TransitionId, params: &[Term]) {
        let faults = Valuation { cells: &state.cells, params }.value(self.appearance(id).faults);
        self.outlook.undefined |= !faults.is_false() && self.tester.possible(state.constraint & faults);
    }

    /// A step of the system that begins with no input.
    fn try_step(
        &mut self,
        state: &PossibleState,
        id: TransitionId,
        variant: &Variant,
        due: bool,
    ) -> Result<(), Overload> {
        let params = self.unknown_params(state, id);
        self.note_faults(state, id, &params);
        if let Some(condition) = self.enabled(state, id, variant, &params) {
            return self.take(state, id, variant, &params, condition, due);
        }
        // The observer has taken every message to it, so its channels never hold the system up.
        let outgoing = &self.appearance(id).to_observer;
        let Some(emptied) = self.emptied(state, outgoing) else { return Ok(()) };
        let Some(condition) = self.enabled(&emptied, id, variant, &params) else { return Ok(()) };
        if !self.may_read(state, outgoing) {
            return self.take(&emptied, id, variant, &params, condition, due);
        }
        if due {
            self.moves.due.push(project(condition, &params));
        }
        Ok(())
    }

    /// The state with nothing in these channels, if anything is.
    fn emptied(&self, state: &PossibleState, queues: &[usize]) -> Option<PossibleState> {
        let empty = |at: usize| self.interface.project.system.cells[Id::new(at)].initial.unwrap_or(state.cells[at]);
        if queues.iter().all(|&at| state.cells[at] == empty(at)) {
            return None;
        }
        let mut cells = state.cells.to_vec();
        queues.iter().for_each(|&at| cells[at] = empty(at));
        Some(PossibleState { cells: cells.into(), ..state.clone() })
    }

    /// One of the observer's agents is sure to be able to take a message from these channels, and send none.
    fn may_read(&self, state: &PossibleState, queues: &[usize]) -> bool {
        let (interface, cells) = (self.interface, &state.cells);
        let mut writers = queues.iter().flat_map(|&at| &interface.net.writers[Id::new(at)]);
        writers.any(|&id| {
            let (appearance, transition) = (interface.appearance(id), &interface.project.system.transitions[id]);
            appearance.is_silent() && !appearance.is_mishap && Valuation::at(cells).value(transition.guard).is_true()
        })
    }

    /// A step that begins with the input `first`: it is offered, or takes one that was sent.
    fn try_input(
        &mut self,
        state: &PossibleState,
        id: TransitionId,
        variant: &Variant,
        first: &Signal,
    ) -> Result<(), Overload> {
        let appearance = self.appearance(id);
        let is_offered = state.inbox.is_empty()
            && matches!(self.intent, Intent::Send(origin) if origin.is_none_or(|it| it == first.origin))
            && self.tester.focus.as_ref().is_none_or(|name| *name == first.route.name);
        let may_freeze = !appearance.optional && !self.moves.frozen && !state.zone.timers().is_empty();
        if is_offered || may_freeze {
            let params = self.unknown_params(state, id);
            if let Some(condition) = self.enabled(state, id, variant, &params) {
                self.moves.frozen |= may_freeze;
                if is_offered {
                    let signal = first.valued(Valuation { cells: &state.cells, params: &params });
                    self.offer(signal, state, condition);
                }
            }
        }
        // Most steps wait for another message, which its name shows soonest.
        if state.inbox.iter().all(|it| it.route.name != first.route.name) {
            return Ok(());
        }
        let sent = state.inbox.iter().find(|it| it.route.from == first.route.from && it.route.to == first.route.to);
        let Some(sent) = sent.filter(|sent| sent.route.name == first.route.name) else { return Ok(()) };
        for params in self.bound_params(state, id, variant, sent) {
            self.note_faults(state, id, &params);
            if let Some(condition) = self.enabled(state, id, variant, &params) {
                self.take(state, id, variant, &params, condition, true)?;
            } else if let Some(emptied) = self.emptied(state, &appearance.to_observer)
                && let Some(condition) = self.enabled(&emptied, id, variant, &params)
            {
                self.take(&emptied, id, variant, &params, condition, true)?;
            } else if let Some(emptied) = self.emptied(state, &appearance.reordered) {
                // More is on its way than the channel holds, and the model cannot tell what overtakes what.
                self.outlook.undefined |= self.enabled(&emptied, id, variant, &params).is_some();
            }
        }
        Ok(())
    }

    fn offer(&mut self, signal: Signal, state: &PossibleState, condition: Term) {
        self.outlook.offers.push(Offer { signal, condition: state.constraint & condition, after: state.trail.clone() });
    }

    /// The parameters with the values that the `sent` input gives them, and each case of a few hidden ones.
    /// Concrete states are much faster to follow than symbolic ones.
    fn bound_params(
        &self,
        state: &PossibleState,
        id: TransitionId,
        variant: &Variant,
        sent: &Signal,
    ) -> Vec<Vec<Term>> {
        let mut params = self.unknown_params(state, id);
        variant.bind(&mut params, sent);
        let mut room = if variant.signals[1..].iter().any(|it| it.route.is_input) { 1 } else { MAX_HIDDEN_CASES };
        let cases = params.into_iter().map(|param| match few_values(param, room).filter(|_| !param.is_ground()) {
            Some(values) => {
                room /= values.len() as i128;
                values
            }
            None => vec![param],
        });
        cases.collect_vec().into_iter().multi_cartesian_product().collect()
    }

    /// The steps by `id` that the observer has decided on, on the way to the first input not yet taken.
    fn own_params(&self, state: &PossibleState, id: TransitionId) -> Vec<&'t OwnStep> {
        let Some(steps) = self.own_steps.iter().nth_back(state.inbox.len()) else { return vec![] };
        if state.own_taken >= steps.len() {
            return vec![];
        }
        steps.iter().filter(|step| step.transition == id).unique().collect()
    }

    fn try_own(&mut self, state: &PossibleState, step: &OwnStep, due: bool) -> Result<(), Overload> {
        let (id, silent) = (step.transition, Variant { condition: Term::bool(true), signals: vec![] });
        let params = step.params.clone().unwrap_or_else(|| self.unknown_params(state, id));
        let Some(condition) = self.enabled(state, id, &silent, &params) else { return Ok(()) };
        self.tester.spend(1)?;
        let mut next = self.after(state, id, &params);
        next.own_taken += 1;
        // A message that the observer drops never gets into its channel.
        let mut cells = next.cells.to_vec();
        self.appearance(id).droppable.iter().for_each(|&at| cells[at] = state.cells[at]);
        next.cells = cells.into();
        // With open values, only the input shows which were meant.
        let open = params.into_iter().filter(|param| !param.is_ground()).collect_vec();
        if !open.is_empty() {
            next.stray = Some(self.interface.net.to[id].clone());
        }
        self.go_on(next, condition, &open, due);
        Ok(())
    }

    /// A private step that the observer has not decided on.
    fn try_stray(&mut self, state: &PossibleState, id: TransitionId, variant: &Variant) -> Result<(), Overload> {
        let params = self.unknown_params(state, id);
        let Some(condition) = self.enabled(state, id, variant, &params) else { return Ok(()) };
        self.moves.frozen |= !self.appearance(id).optional;
        if self.tester.is_deliberate && !state.inbox.is_empty() {
            return Ok(());
        }
        let stray = Some(self.interface.net.to[id].clone());
        for (next, case) in self.cases(self.after(state, id, &params), id) {
            self.tester.spend(1)?;
            self.go_on(PossibleState { stray: stray.clone(), ..next }, condition & case, &params, false);
        }
        Ok(())
    }

    fn take(
        &mut self,
        state: &PossibleState,
        id: TransitionId,
        variant: &Variant,
        params: &[Term],
        condition: Term,
        due: bool,
    ) -> Result<(), Overload> {
        let fresh = params.iter().copied().filter(|param| !param.is_ground()).collect_vec();
        let pending = pending(variant, Valuation { cells: &state.cells, params }, fresh.clone());
        for (next, case) in self.cases(self.after(state, id, params), id) {
            self.tester.spend(1)?;
            self.go_on(PossibleState { pending: pending.clone(), ..next }, condition & case, &fresh, due);
        }
        Ok(())
    }

    fn after(&self, state: &PossibleState, id: TransitionId, params: &[Term]) -> PossibleState {
        let interface = self.interface;
        let mut cells = state.cells.to_vec();
        self.transition(id).apply(&mut cells, params);
        let mut next = PossibleState { cells: cells.into(), ..state.clone() };
        if params.iter().any(|param| !param.is_ground()) {
            next.unknowns += params.len() as u64;
        }
        next.stray.take_if(|marked| marked.contains(&interface.net.from[id]));
        if self.tester.keeps_trails {
            next.trail = state.trail.then(Step { transition: id, params: params.to_vec() }, state.cells.clone());
        }
        for &(number, restarts) in &self.appearance(id).timers {
            let restarts = Valuation { cells: &state.cells, params }.value(restarts);
            next.update_timer(&interface.timers[number], number, restarts);
            // A message that moves up in its channel has been on its way for some time.
            let may_have_moved = interface.timers[number].is_in_channel && self.appearance(id).shifts_messages;
            if may_have_moved && !restarts.is_false() && next.zone.timers().contains(&number) {
                next.zone.blur_start(number);
            }
        }
        next
    }

    /// The state after a step, with one case for each value of the small cells that it has written an expression to,
    /// if it is a silent step on a cycle. Each round would nest those expressions deeper, and no state would recur.
    fn cases(&self, next: PossibleState, id: TransitionId) -> Vec<(PossibleState, Term)> {
        let system = &self.interface.project.system;
        let is_silent = self.appearance(id).is_silent();
        let mut cases = vec![(next, Term::bool(true))];
        if !is_silent || !self.interface.net.repeats(id) {
            return cases;
        }
        for &(cell, _) in &self.transition(id).writes {
            let (var, value) = (system.cells[cell].var, cases[0].0.cells[cell.index()]);
            // A variable, or one operation on it such as `x + 1`, stays that simple.
            if value.is_ground() || Term::subterms([value]).len() <= 2 {
                continue;
            }
            let Some(values) = few_values(var, MAX_CASES / cases.len() as i128) else { continue };
            let with_value = |((state, case), constant): (&(PossibleState, Term), Term)| {
                let mut cells = state.cells.to_vec();
                cells[cell.index()] = constant;
                (PossibleState { cells: cells.into(), ..state.clone() }, *case & value.equals(constant))
            };
            cases = cases.iter().cartesian_product(values).map(with_value).collect();
        }
        cases
    }

    /// Goes to `next` under `condition` on the `fresh` unknowns, and plays the first of its pending messages.
    fn go_on(&mut self, mut next: PossibleState, condition: Term, fresh: &[Term], due: bool) {
        if !self.tester.possible(next.constraint & condition) {
            return;
        }
        let first = (!next.pending.is_empty()).then(|| next.pending.remove(0));
        if let Some((signal, open)) = first.as_ref().filter(|(signal, _)| signal.route.is_input) {
            return self.take_input(next, signal, condition, &[fresh, open].concat());
        }
        if due {
            self.moves.due.push(if fresh.is_empty() { condition } else { project(condition, fresh) });
        }
        match first {
            Some((signal, _)) => {
                let after = PossibleState { constraint: next.constraint & condition, stray: None, ..next };
                self.outlook.outputs.push((signal, after));
            }
            None => self.moves.silent.push((next.given(condition), due)),
        }
    }

    /// Takes `expected` from the inbox if it is there, which gives the `unknowns` their values; or offers it.
    fn take_input(&mut self, mut next: PossibleState, expected: &Signal, condition: Term, unknowns: &[Term]) {
        let route = &expected.route;
        if next.inbox.is_empty() {
            self.offer(expected.clone(), &next, condition);
        }
        // Inputs keep their order only between the same two agents.
        let Some(at) = next.inbox.iter().position(|it| it.route.from == route.from && it.route.to == route.to) else {
            return;
        };
        let input = next.inbox.remove(at);
        self.outlook.undefined |= input.route.is_confusable_with(route);
        if input.route != *route {
            return;
        }
        let fits = condition & carries(expected, &input.args);
        if self.tester.possible(next.constraint & fits) {
            self.moves.due.push(project(next.constraint & fits, unknowns));
            next.own_taken = 0;
            next.stray.take_if(|_| self.tester.is_deliberate);
            self.moves.silent.push((next.given(fits), true));
        }
    }
}

/// The greatest nesting among `parts`, each of which comes after its operands.
fn depth(parts: &[Term]) -> usize {
    let mut depths: FxHashMap<Term, usize> = FxHashMap::default();
    for &part in parts {
        depths.insert(part, 1 + part.args().iter().map(|arg| depths[arg]).max().unwrap_or(0));
    }
    depths.into_values().max().unwrap_or(0)
}

/// Every value of a variable that has no more than `most`.
fn few_values(variable: Term, most: i128) -> Option<Vec<Term>> {
    match (variable.sort(), variable.bounds().finite()) {
        (Sort::Bool, _) if most >= 2 => Some(vec![Term::bool(false), Term::bool(true)]),
        (Sort::Int, Some((low, high))) if high.saturating_sub(low) < most => {
            Some((low..=high).map(Term::int).collect())
        }
        _ => None,
    }
}

/// The messages of a step with their values, each with those of the `unset` unknowns that it is the first to carry.
fn pending(variant: &Variant, before: Valuation, mut unset: Vec<Term>) -> Vec<(Signal, Vec<Term>)> {
    let with_values = |signal: &Signal| {
        let signal = signal.valued(before);
        let is_carried = |unknown: &mut Term| signal.args.iter().flatten().any(|leaf| leaf.mentions(*unknown));
        let open = unset.extract_if(.., is_carried).collect();
        (signal, open)
    };
    variant.signals.iter().map(with_values).collect()
}
