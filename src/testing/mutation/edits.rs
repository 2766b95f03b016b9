//! Small changes to the clauses of a protocol: a condition, a constant, a value, or a clause left out.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::front::model::BinaryOp::*;
use crate::front::model::{
    AttributeId, BinaryOp, DefinitionId, Delivery, Effect, Expr, ExprKind, Message, Model, Protocol, ProtocolId, Type,
    Value, as_extreme,
};
use crate::testing::ioco::Sides;

/// A definition is changed for so many of the protocols that use it, each time for that one alone.
const USERS_PER_DEFINITION: usize = 2;
/// A greater factor converts units, and one more would hardly show.
const GREATEST_FACTOR: i128 = 10;

pub enum Edit {
    /// Wherever the protocol, or else this definition, has the first expression, it has the second.
    Replace(Option<DefinitionId>, Expr, Expr),
    /// By their positions.
    DropEffect(usize),
    DropMessage(usize),
}

/// For how many protocols each definition has been changed.
pub type DefinitionUses = FxHashMap<DefinitionId, usize>;

/// What an expression is for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Operand,
    /// It is sent or stored as it is.
    Result,
    /// It is part of a duration, where one millisecond makes no difference to a tester.
    Time,
}

struct Editor<'m> {
    model: &'m Model,
    /// The one that is being gone through.
    definition: Option<DefinitionId>,
    /// The message or the target that is being gone through.
    clause: Option<String>,
    called: Vec<DefinitionId>,
    edits: Vec<(String, Edit)>,
}

/// Each with its description.
pub fn list(model: &Model, sides: &Sides, id: ProtocolId, uses: &mut DefinitionUses) -> Vec<(String, Edit)> {
    let (protocol, mut editor) =
        (&model.protocols[id], Editor { model, definition: None, clause: None, called: vec![], edits: vec![] });
    for condition in protocol.preconditions.iter().chain(protocol.lets.iter().map(|(_, value)| value)) {
        editor.visit(condition, Purpose::Operand);
    }
    for (at, message) in protocol.messages.iter().enumerate() {
        editor.message(at, message, sides);
    }
    for (at, effect) in protocol.effects.iter().enumerate() {
        editor.effect(at, effect);
    }
    let mut done = 0;
    while let Some(&definition) = editor.called.get(done) {
        done += 1;
        let users = uses.entry(definition).or_default();
        *users += 1;
        if *users <= USERS_PER_DEFINITION {
            editor.definition = Some(definition);
            editor.visit(&model.definitions[definition].body, Purpose::Operand);
        }
    }
    editor.edits
}

impl Editor<'_> {
    fn message(&mut self, at: usize, message: &Message, sides: &Sides) {
        let is_tester = |agent| sides.is_tester(&self.model.agents[agent].name);
        let (from_tester, to_tester) = (is_tester(message.from.agent), is_tester(message.to.agent));
        if from_tester == to_tester || !matches!(message.delivery, Delivery::Instant | Delivery::Sent) {
            return;
        }
        message.when.iter().for_each(|condition| self.visit(condition, Purpose::Operand));
        if to_tester {
            self.edits.push((format!("sends no {}", message.name), Edit::DropMessage(at)));
        }
        for part in message.args.iter().chain(&message.to.indexes) {
            let is_result = to_tester || matches!(*part.kind, ExprKind::Constant(_));
            self.visit_clause(&message.name, part, if is_result { Purpose::Result } else { Purpose::Operand });
        }
    }

    fn effect(&mut self, at: usize, effect: &Effect) {
        let (model, (condition, plain)) = (self.model, effect.split());
        let (Some(target), value) = plain.parts() else { return };
        let Some(attribute) = root(target).filter(|it| !model.attributes[*it].generated || model.timers.contains(it))
        else {
            return;
        };
        condition.iter().for_each(|condition| self.visit(condition, Purpose::Operand));
        let (is_timer, shown) = (model.timers.contains(&attribute), model.show(target));
        let description = match (plain, value.map(|value| &*value.kind)) {
            (_, Some(ExprKind::Constant(left))) if is_timer && left.as_int() < Some(0) => {
                format!("does not stop {shown}")
            }
            _ if is_timer => format!("does not start {shown}"),
            (Effect::Assign { value, .. }, _) => format!("lacks `{shown} := {}`", model.show(value)),
            (Effect::Add { .. }, _) => format!("adds nothing to {shown}"),
            _ => format!("removes nothing from {shown}"),
        };
        self.edits.push((description, Edit::DropEffect(at)));
        value
            .iter()
            .for_each(|value| self.visit_clause(&shown, value, if is_timer { Purpose::Time } else { Purpose::Result }));
    }

    fn visit_clause(&mut self, clause: &str, expr: &Expr, purpose: Purpose) {
        self.clause = Some(clause.into());
        self.visit(expr, purpose);
        self.clause = None;
    }

    fn visit(&mut self, expr: &Expr, purpose: Purpose) {
        let inner = if purpose == Purpose::Time { Purpose::Time } else { Purpose::Operand };
        match &*expr.kind {
            ExprKind::Constant(value) if purpose == Purpose::Result => self.vary(expr, value),
            ExprKind::Constant(_) => {}
            ExprKind::Convert(operand) => self.visit(operand, purpose),
            ExprKind::Call(id, args) if self.model.definitions[*id].name.is_empty() => self.visit(&args[0], purpose),
            ExprKind::Items(items) => items.iter().for_each(|item| self.visit(item, purpose)),
            ExprKind::If(condition, then, otherwise) => {
                self.visit(condition, Purpose::Operand);
                [then, otherwise].into_iter().for_each(|arm| self.visit(arm, purpose));
            }
            ExprKind::Not(_) | ExprKind::Binary(And | Or | Implies, ..) => {
                expr.operands().into_iter().for_each(|operand| self.visit(operand, Purpose::Operand));
            }
            ExprKind::Let(_, first, body) => match as_extreme(first, body) {
                Some((_, second)) => {
                    for operand in [first, second] {
                        self.replace(expr, operand.clone());
                        self.visit_operand(operand, inner);
                    }
                }
                None => {
                    self.visit(first, inner);
                    self.visit(body, purpose);
                }
            },
            _ if self.is_plumbing(expr) => {}
            kind => {
                self.pin(expr, purpose);
                match kind {
                    ExprKind::Binary(op, left, right) => self.operation(expr, *op, [left, right], inner),
                    ExprKind::Call(id, _) if !self.called.contains(id) => self.called.push(*id),
                    ExprKind::Quantified(_, _, body) => self.visit(body, Purpose::Operand),
                    ExprKind::Expanded { meaning, .. } if expr.ty != Type::Bool => self.visit(meaning, inner),
                    _ => {}
                }
            }
        }
    }

    /// It reads a timer or a channel, and is most likely a part of `expire` or `receive`.
    fn is_plumbing(&self, expr: &Expr) -> bool {
        let is_hidden = |id: AttributeId| self.model.attributes[id].generated || self.model.timers.contains(&id);
        expr.ty == Type::Bool && expr.any(&mut |part| matches!(*part.kind, ExprKind::Attribute(id) if is_hidden(id)))
    }

    /// Makes a condition, or a result, a constant.
    fn pin(&mut self, expr: &Expr, purpose: Purpose) {
        let values = match &expr.ty {
            Type::Bool => vec![Value::Bool(true), Value::Bool(false)],
            Type::Function(..) => vec![],
            ty if purpose == Purpose::Result => vec![ty.default_value()],
            _ => vec![],
        };
        for value in values {
            self.replace(expr, Expr::new(ExprKind::Constant(value), expr.ty.clone(), expr.span));
        }
    }

    /// Makes a constant one of its neighbours.
    fn vary(&mut self, constant: &Expr, value: &Value) {
        let near = |by: i128| value.as_int()?.checked_add(by).map(Value::int);
        let (values, ty) = match (&constant.ty, value) {
            (_, Value::Bool(holds)) => (vec![Some(Value::Bool(!holds))], Type::Bool),
            (Type::Int | Type::Range(..), _) => (vec![near(1), near(-1)], Type::Int),
            (Type::Enum(it), _) => {
                (vec![value.as_int().map(|item| Value::int((item + 1) % it.items.len() as i128))], constant.ty.clone())
            }
            _ => return,
        };
        for value in values.into_iter().flatten() {
            self.replace(constant, Expr::new(ExprKind::Constant(value), ty.clone(), constant.span));
        }
    }

    fn operation(&mut self, expr: &Expr, op: BinaryOp, operands: [&Expr; 2], purpose: Purpose) {
        let constant =
            operands.iter().find_map(|it| if let ExprKind::Constant(value) = &*it.kind { Some(value) } else { None });
        // Against an integer, a changed constant does what these would.
        let is_shifted = constant.is_some() && operands[0].ty != Type::Real;
        let other = match op {
            Less if !is_shifted => Some(LessEqual),
            LessEqual if !is_shifted => Some(Less),
            Greater if !is_shifted => Some(GreaterEqual),
            GreaterEqual if !is_shifted => Some(Greater),
            Add => Some(Subtract),
            Subtract => Some(Add),
            _ => None,
        };
        if let Some(other) = other {
            let kind = ExprKind::Binary(other, operands[0].clone(), operands[1].clone());
            self.replace(expr, Expr::new(kind, expr.ty.clone(), expr.span));
        }
        let purpose = match constant.and_then(Value::as_int).filter(|_| op == Multiply) {
            Some(factor) if factor.abs() > GREATEST_FACTOR => Purpose::Time,
            Some(_) => Purpose::Operand,
            None => purpose,
        };
        for (at, operand) in operands.into_iter().enumerate() {
            match number(operand).filter(|_| purpose != Purpose::Time) {
                Some(value) => {
                    for near in [value.saturating_add(1), value.saturating_sub(1)] {
                        let mut changed = operands.map(Expr::clone);
                        changed[at] = Expr::new(ExprKind::Constant(Value::int(near)), Type::Int, operand.span);
                        self.replace(expr, with_operands(expr, changed.into()));
                    }
                }
                None => self.visit(operand, purpose),
            }
        }
    }

    fn visit_operand(&mut self, operand: &Expr, purpose: Purpose) {
        let is_varied = number(operand).is_some() && purpose != Purpose::Time;
        self.visit(operand, if is_varied { Purpose::Result } else { purpose });
    }

    fn replace(&mut self, old: &Expr, new: Expr) {
        let model = self.model;
        let within = self.clause.as_ref().or(self.definition.map(|id| &model.definitions[id].name));
        let within = within.map(|name| format!("in {name}, ")).unwrap_or_default();
        let description = format!("{within}`{}` for `{}`", model.show(&new), model.show(old));
        // The clauses of an arm each have its condition.
        let is_same = |(text, edit): &(String, Edit)| {
            matches!(edit, Edit::Replace(_, other, _) if other.span == old.span) && *text == description
        };
        if !self.edits.iter().any(is_same) {
            self.edits.push((description, Edit::Replace(self.definition, old.clone(), new)));
        }
    }
}

fn number(expr: &Expr) -> Option<i128> {
    match (&*expr.kind, &expr.ty) {
        (ExprKind::Constant(value), Type::Int | Type::Range(..)) => value.as_int(),
        _ => None,
    }
}

/// The attribute that a target is a part of.
fn root(target: &Expr) -> Option<AttributeId> {
    match *target.kind {
        ExprKind::Attribute(id) => Some(id),
        _ => root(target.operands().first()?),
    }
}

impl Edit {
    pub fn apply(&self, model: &mut Model, id: ProtocolId) {
        let mut protocol = model.protocols[id].clone();
        match self {
            Edit::DropEffect(at) => drop(protocol.effects.remove(*at)),
            Edit::DropMessage(at) => drop(protocol.messages.remove(*at)),
            Edit::Replace(Some(definition), old, new) => {
                model.definitions[*definition].body = replaced(model, &model.definitions[*definition].body, old, new);
            }
            Edit::Replace(None, old, new) => {
                expressions(&mut protocol).into_iter().for_each(|expr| *expr = replaced(model, expr, old, new));
            }
        }
        model.protocols[id] = protocol;
    }

    pub fn undo(&self, model: &mut Model, original: &Model, id: ProtocolId) {
        model.protocols[id] = original.protocols[id].clone();
        if let Edit::Replace(Some(definition), ..) = *self {
            model.definitions[definition] = original.definitions[definition].clone();
        }
    }
}

/// All that a protocol evaluates, but for what it writes to.
fn expressions(protocol: &mut Protocol) -> Vec<&mut Expr> {
    let Protocol { lets, preconditions, messages, effects, .. } = protocol;
    let mut all = lets.iter_mut().map(|(_, value)| value).chain(preconditions).collect_vec();
    for Message { to, args, when, .. } in messages {
        all.extend(args.iter_mut().chain(&mut to.indexes).chain(when));
    }
    let mut effects = effects.iter_mut().collect_vec();
    while let Some(effect) = effects.pop() {
        match effect {
            Effect::If(condition, inner) => {
                all.push(condition);
                effects.push(inner);
            }
            Effect::Assign { value, .. } | Effect::Add { item: value, .. } => all.push(value),
            Effect::Remove { .. } | Effect::RemoveAt { .. } | Effect::Formula(_) => {}
        }
    }
    all
}

/// `expr` with `new` for each part that is written where `old` is, and reads the same.
fn replaced(model: &Model, expr: &Expr, old: &Expr, new: &Expr) -> Expr {
    let is_old = |part: &Expr| part.span == old.span && part.ty == old.ty && model.show(part) == model.show(old);
    if is_old(expr) {
        return new.clone();
    } else if !expr.any(&mut |part| part.span == old.span) {
        return expr.clone();
    }
    with_operands(expr, expr.operands().into_iter().map(|operand| replaced(model, operand, old, new)).collect())
}

/// `expr` with others for its [`Expr::operands`].
fn with_operands(expr: &Expr, operands: Vec<Expr>) -> Expr {
    use ExprKind::*;
    let at = |position: usize| operands[position].clone();
    let kind = match &*expr.kind {
        Not(_) => Not(at(0)),
        Negate(_) => Negate(at(0)),
        Binary(op, ..) => Binary(*op, at(0), at(1)),
        If(..) => If(at(0), at(1), at(2)),
        Quantified(quantifier, variable, _) => Quantified(*quantifier, *variable, at(0)),
        Let(variable, ..) => Let(*variable, at(0), at(1)),
        Call(definition, _) => Call(*definition, operands),
        Items(_) => Items(operands),
        Convert(_) => Convert(at(0)),
        &Expanded { text, is_operation, .. } => Expanded { meaning: at(0), text, is_operation },
        // Nothing inside the others is changed.
        _ => return expr.clone(),
    };
    Expr::new(kind, expr.ty.clone(), expr.span)
}
