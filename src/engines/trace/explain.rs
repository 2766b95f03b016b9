//! Why a condition is false and why a token cannot move, in the words of the model and with the values.

use itertools::Itertools;

use super::plain::{Arguments, Checker, Event, Halt, Scope, State};
use crate::front::model::{BinaryOp, Effect, Expr, ExprKind, NodeKind, Quantifier, Span};
use crate::system::control::{Holds, MoveId, Need, PlaceId};

/// Of more reasons or values than this, the first are enough to tell.
const MOST_LISTED: usize = 12;

impl Checker<'_> {
    /// The source text at `span`, on one line and in backquotes.
    pub fn quote(&self, span: Span) -> String {
        format!("`{}`", self.model.sources.text(span).split_whitespace().format(" "))
    }

    /// The least part of a false `condition` that makes it so, with the values that it reads.
    pub fn refute(&self, scope: &Scope, condition: &Expr) -> String {
        let is_false = |scope: &Scope, part: &Expr| scope.holds(part) == Ok(false);
        let inner = match &*condition.kind {
            ExprKind::Binary(BinaryOp::And, ..) => {
                condition.conjuncts().into_iter().find(|part| is_false(scope, part)).map(|part| (scope.clone(), part))
            }
            ExprKind::Quantified(Quantifier::Forall, binding, body) => {
                let cases = scope.cases(Quantifier::Forall, *binding, body).items.into_iter();
                cases.map(|value| (scope.binding(*binding, value), body)).find(|(scope, _)| is_false(scope, body))
            }
            _ => None,
        };
        match inner {
            Some((scope, part)) => self.refute(&scope, part),
            None => format!("{} is false{}", self.quote(condition.span), self.with_values(scope, &[condition])),
        }
    }

    /// `, with x = 1, a[0] = 2`: what `exprs` read, as far as it has a value.
    pub fn with_values(&self, scope: &Scope, exprs: &[&Expr]) -> String {
        let mut values = vec![];
        exprs.iter().for_each(|expr| self.readings(scope, expr, &mut values));
        listed(values)
    }

    fn readings(&self, scope: &Scope, expr: &Expr, found: &mut Vec<String>) {
        let named = |name: &str| Some(format!("{name} = {}", expr.ty.show(&scope.value(expr).ok()?)));
        match (&*expr.kind, scope.locate(expr)) {
            (_, Ok(path)) => {
                let path = self.as_shown(path);
                let value = scope.state.get(&path).and_then(|value| self.show(&path, value));
                found.extend(value.map(|value| format!("{} = {value}", path.show(self.model))));
                let parts = std::iter::successors(Some(expr), |part| part.operands().first().copied());
                let indexes = parts.flat_map(|part| part.operands().into_iter().skip(1));
                indexes.for_each(|index| self.readings(scope, index, found));
            }
            (ExprKind::Binding(binding), _) => found.extend(named(&self.model.bindings[*binding].name)),
            (ExprKind::Named(entry), _) => found.extend(named(&scope.lets[*entry].0)),
            (ExprKind::Call(..) | ExprKind::At(..) | ExprKind::Expanded { .. }, _) => {
                found.extend(named(self.quote(expr.span).trim_matches('`')));
                expr.operands().into_iter().for_each(|operand| self.readings(scope, operand, found));
            }
            _ => expr.operands().into_iter().for_each(|operand| self.readings(scope, operand, found)),
        }
    }

    /// The values that the part of a step at `span` reads.
    pub fn fault_values(&self, state: &State, event: &Event, span: Span) -> String {
        let step = &self.control.moves[event.id];
        let outer = |instance| self.scope(state).within(instance);
        let tests = step.tests.iter().map(|test| (outer(test.instance), &test.condition));
        let args =
            step.calls.iter().flat_map(|(at, call)| call.args.iter().flatten().map(move |arg| (outer(*at), arg)));
        let clauses = self.applications(state, event).flat_map(|(scope, protocol)| {
            let effects = protocol
                .effects
                .iter()
                .map(Effect::parts)
                .flat_map(|(target, operand)| operand.into_iter().chain(target));
            let messages = protocol.messages.iter().flat_map(|message| &message.args);
            protocol.preconditions.iter().chain(messages).chain(effects).map(move |expr| (scope.clone(), expr))
        });
        let overlaps = |it: Span| it.file == span.file && it.start < span.end && span.start < it.end;
        let mut values = vec![];
        for (scope, expr) in tests.chain(args).chain(clauses).filter(|(_, expr)| overlaps(expr.span)) {
            self.readings(&scope, expr, &mut values);
        }
        listed(values)
    }

    /// Why no step that must be taken moves the token at `place`.
    pub fn obstacles(&self, state: &State, place: PlaceId) -> Vec<String> {
        if let NodeKind::AndJoin = self.control.node_at(self.model, place).kind {
            return vec!["the join lacks a token on another way in".into()];
        }
        let reasons = self.moves_at(place).iter().filter_map(|&id| self.obstacle(state, id, &[]));
        let reasons = reasons.unique().take(MOST_LISTED).collect_vec();
        if reasons.is_empty() { vec!["no way leads on from here".into()] } else { reasons }
    }

    /// Why a move that is blocked is so. Nothing if the tokens are there for another form of the same step.
    pub fn obstacle(&self, state: &State, id: MoveId, given: &Arguments) -> Option<String> {
        let step = &self.control.moves[id];
        if !self.is_marked(state, step) {
            let lacks_trigger = |need: &Need| {
                matches!(*need, Need::AtLeast(place, _) if self.control.places[place].holds == Holds::Triggers)
                    && !need.holds(&|place| state.count(place))
            };
            let is_taken = |need: &&Need| matches!(need, Need::Empty(_)) && !need.holds(&|place| state.count(place));
            if let Some(Need::Empty(places)) = step.needs.iter().find(is_taken) {
                let holders =
                    places.iter().filter(|&&place| state.count(place) > 0).map(|&place| self.place_name(place));
                return Some(format!("it waits for the path at {} to leave", holders.format(" and ")));
            }
            return step.needs.iter().any(lacks_trigger).then(|| "no trigger is pending".into());
        }
        for test in &step.tests {
            let scope = self.scope(state).within(test.instance);
            match scope.holds(&test.condition) {
                Ok(false) if test.expected => return Some(self.refute(&scope, &test.condition)),
                Ok(true) if !test.expected => return None,
                Err(Halt::Undecided(_)) if test.expected => {
                    let values = self.with_values(&scope, &[&test.condition]);
                    return Some(format!("{} is false{values}", self.quote(test.condition.span)));
                }
                _ => {}
            }
        }
        if step.optional && !self.ways(state, id, given, 1).items.is_empty() {
            let name = step.call(self.model).map_or("its step", |(_, call)| &self.model.protocols[call.protocol].name);
            return Some(format!("{name} may never be taken"));
        }
        let event = self.read_arguments(state, id, given);
        self.applications(state, &event).find_map(|(scope, protocol)| {
            let name = if protocol.generated { String::new() } else { format!("{}: ", protocol.name) };
            let conditions = protocol.preconditions.iter().flat_map(Expr::conjuncts);
            if let Some(condition) = conditions.clone().find(|part| scope.holds(part) == Ok(false)) {
                return Some(format!("{name}{}", self.refute(&scope, condition)));
            }
            let formulas = protocol.effects.iter().filter_map(|effect| match effect.split() {
                (when, Effect::Formula(formula)) if scope.takes(when) != Ok(false) => Some(formula),
                _ => None,
            });
            let open = conditions.filter(|part| scope.holds(part).is_err()).chain(formulas).collect_vec();
            if open.is_empty() {
                return protocol.pace.elapsed().map(|_| "other steps must come first".into());
            }
            let quoted = open.iter().map(|part| self.quote(part.span)).dedup().join(" and ");
            Some(format!("{name}no values satisfy {quoted}{}", self.with_values(&scope, &open)))
        })
    }
}

fn listed(values: Vec<String>) -> String {
    let values = values.into_iter().unique().take(MOST_LISTED).join(", ");
    if values.is_empty() { values } else { format!(", with {values}") }
}
