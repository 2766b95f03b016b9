//! Short ways to write the expressions, protocols and paths that expansions generate.

use super::Checker;
use super::types::widen;
use crate::model::*;

pub fn constant(value: Value, ty: Type, span: Span) -> Expr {
    Expr::new(ExprKind::Constant(value), ty, span)
}

pub fn int(number: i128, span: Span) -> Expr {
    constant(Value::int(number), Type::Int, span)
}

pub fn truth(value: bool, span: Span) -> Expr {
    constant(Value::Bool(value), Type::Bool, span)
}

pub fn instance(span: Span) -> Expr {
    Expr::new(ExprKind::Instance, Type::Int, span)
}

pub fn binary(op: BinaryOp, a: &Expr, b: &Expr) -> Expr {
    let ty = if op.is_comparison() { Type::Bool } else { widen(&a.ty) };
    Expr::new(ExprKind::Binary(op, a.clone(), b.clone()), ty, a.span)
}

pub fn choose(condition: &Expr, a: &Expr, b: &Expr) -> Expr {
    Expr::new(ExprKind::If(condition.clone(), a.clone(), b.clone()), widen(&a.ty), a.span)
}

pub fn index(base: &Expr, index: &Expr) -> Expr {
    Expr::new(ExprKind::Index(base.clone(), index.clone()), base.ty.part(0).clone(), base.span)
}

pub fn field(base: &Expr, field: usize) -> Expr {
    Expr::new(ExprKind::Field(base.clone(), field), base.ty.part(field).clone(), base.span)
}

/// Joins operands by an associative operation, as a tree of little depth.
pub fn balanced(operands: &[Expr], join: &mut impl FnMut(&Expr, &Expr) -> Expr) -> Option<Expr> {
    if operands.len() < 2 {
        return operands.first().cloned();
    }
    let (left, right) = operands.split_at(operands.len().div_ceil(2));
    let (left, right) = (balanced(left, join)?, balanced(right, join)?);
    Some(join(&left, &right))
}

pub fn any(operands: &[Expr], span: Span) -> Expr {
    balanced(operands, &mut |a, b| binary(BinaryOp::Or, a, b)).unwrap_or_else(|| truth(false, span))
}

pub fn protocol(name: String, span: Span) -> Protocol {
    Protocol {
        name,
        params: vec![],
        by: None,
        requirements: vec![],
        lets: vec![],
        preconditions: vec![],
        messages: vec![],
        actions: vec![],
        effects: vec![],
        pace: Pace::Prompt,
        generated: true,
        span,
    }
}

pub fn node(name: String, kind: NodeKind, span: Span) -> Node {
    let (label, original_id, placement, component) = (None, None, None, None);
    Node { name, kind, idle: false, label, original_id, placement, component, generated: true, span }
}

pub fn edge(from: NodeId, to: NodeId, span: Span) -> Edge {
    Edge { from, to, guard: Guard::Always, is_timeout: false, exits: vec![], entries: vec![], label: None, span }
}

impl Checker<'_> {
    pub(super) fn binding(&self, id: BindingId, span: Span) -> Expr {
        Expr::new(ExprKind::Binding(id), self.model.bindings[id].ty.clone(), span)
    }

    pub(super) fn fresh(&mut self, name: &str, ty: Type, span: Span) -> (BindingId, Expr) {
        let id = self.model.bindings.push(Binding { name: name.into(), ty });
        (id, self.binding(id, span))
    }

    /// The lesser of two numbers for `LessEqual`, the greater for `GreaterEqual`. Each is evaluated once.
    pub(super) fn extreme(&mut self, keeps: BinaryOp, a: &Expr, b: &Expr) -> Expr {
        let (ty, span) = (widen(&a.ty), a.span);
        let ((first, x), (second, y)) = (self.fresh("a", ty.clone(), span), self.fresh("b", ty.clone(), span));
        let inner = Expr::new(ExprKind::Let(second, b.clone(), choose(&binary(keeps, &x, &y), &x, &y)), ty.clone(), span);
        Expr::new(ExprKind::Let(first, a.clone(), inner), ty, span)
    }
}
