//! Short ways to write the expressions, protocols and paths that expansions generate.

use super::TypeChecker;
use super::shapes::{cells, widen};
use crate::front::model::*;
use crate::front::syntax::{ast, limits};

pub fn constant(value: Value, ty: Type, span: Span) -> Expr {
    Expr::new(ExprKind::Constant(value), ty, span)
}

pub fn int(number: i128, span: Span) -> Expr {
    constant(Value::int(number), Type::Int, span)
}

pub fn truth(value: bool, span: Span) -> Expr {
    constant(Value::Bool(value), Type::Bool, span)
}

/// The value that a generated attribute of this type starts with.
pub fn plainest(ty: &Type, span: Span) -> Expr {
    constant(ty.default_value(), ty.clone(), span)
}

pub fn instance(span: Span) -> Expr {
    Expr::new(ExprKind::Instance, Type::Int, span)
}

pub fn binary(op: BinaryOp, a: &Expr, b: &Expr) -> Expr {
    let ty = if op.is_comparison() { Type::Bool } else { widen(&a.ty) };
    Expr::new(ExprKind::Binary(op, a.clone(), b.clone()), ty, a.span)
}

pub fn not(a: &Expr) -> Expr {
    Expr::new(ExprKind::Not(a.clone()), Type::Bool, a.span)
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

/// `meaning`, shown as the text at `span`.
pub fn expanded(meaning: Expr, span: Span) -> Expr {
    let ty = meaning.ty.clone();
    Expr::new(ExprKind::Expanded { meaning, text: span, is_operation: false }, ty, span)
}

/// Likewise, for the text from one operand to another, which needs parentheses as an operand itself.
pub fn expanded_operation(meaning: Expr, first: Span, last: Span) -> Expr {
    let (ty, span) = (meaning.ty.clone(), Span { end: last.end, ..first });
    Expr::new(ExprKind::Expanded { meaning, text: span, is_operation: true }, ty, span)
}

/// `condition`, which counts only inside the arm that `when` takes.
pub fn implied(when: Option<&Expr>, condition: Expr) -> Expr {
    match when {
        Some(when) => Expr { span: condition.span, ..binary(BinaryOp::Implies, when, &condition) },
        None => condition,
    }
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

/// The number of conditions that hold; `None` if there are none to count.
pub fn how_many(conditions: impl Iterator<Item = Expr>) -> Option<Expr> {
    let ones: Vec<_> = conditions.map(|holds| choose(&holds, &int(1, holds.span), &int(0, holds.span))).collect();
    balanced(&ones, &mut |a, b| binary(BinaryOp::Add, a, b))
}

/// The attribute that the expression is, or is an item of.
pub fn root(expr: &Expr) -> Option<AttributeId> {
    match &*expr.kind {
        ExprKind::Attribute(id) => Some(*id),
        ExprKind::Index(base, _) => root(base),
        _ => None,
    }
}

pub fn protocol(name: String, span: Span) -> Protocol {
    Protocol {
        name,
        params: vec![],
        by: None,
        requirements: vec![],
        arms: vec![],
        lets: vec![],
        preconditions: vec![],
        messages: vec![],
        actions: vec![],
        effects: vec![],
        pace: Pace::Prompt,
        generated: true,
        is_fallback: false,
        span,
    }
}

pub fn node(name: String, kind: NodeKind, span: Span) -> Node {
    let (label, original_id, placement, component) = (None, None, None, None);
    Node {
        name,
        kind,
        idle: false,
        fair: false,
        label,
        original_id,
        placement,
        component,
        look: None,
        generated: true,
        span,
    }
}

pub fn edge(from: NodeId, to: NodeId, span: Span) -> Edge {
    Edge { from, to, guard: Guard::Always, is_timeout: false, exits: vec![], entries: vec![], label: None, span }
}

pub fn map(name: String, span: Span) -> Map {
    let (params, nodes, edges, boxes, aborts) = Default::default();
    Map { name, params, is_root: true, is_singleton: false, nodes, edges, boxes, aborts, generated: true, span }
}

/// Adds the nodes and edges that one written node expands to.
pub struct MapDraft<'m> {
    pub map: &'m mut Map,
    origin: &'m ast::Name,
}

impl MapDraft<'_> {
    pub fn node(&mut self, kind: NodeKind) -> NodeId {
        self.map.nodes.push(node(self.origin.text.clone(), kind, self.origin.span))
    }

    pub fn step(&mut self, call: Call) -> NodeId {
        self.node(NodeKind::Do { call, may: false })
    }

    pub fn branch(&mut self, from: NodeId, guard: Guard, to: NodeId) {
        self.map.edges.push(Edge { guard, ..edge(from, to, self.origin.span) });
    }

    pub fn path(&mut self, nodes: &[NodeId]) {
        nodes.windows(2).for_each(|pair| self.branch(pair[0], Guard::Always, pair[1]));
    }

    /// Leads an edge to `first` instead, and goes on from `last` to where it led.
    pub fn reroute(&mut self, way: EdgeId, first: NodeId, last: NodeId) {
        let way = &mut self.map.edges[way];
        let rest = Edge { entries: std::mem::take(&mut way.entries), ..edge(last, way.to, way.span) };
        way.to = first;
        self.map.edges.push(rest);
    }
}

impl TypeChecker<'_> {
    pub(super) fn draft<'m>(&'m mut self, map: MapId, origin: &'m ast::Name) -> MapDraft<'m> {
        MapDraft { map: &mut self.model.maps[map], origin }
    }

    /// An attribute that starts with its plainest value.
    pub(super) fn generate_attribute(&mut self, name: String, ty: Type, span: Span) -> Option<Expr> {
        let initial = (self.cells.saturating_add(cells(&ty)) <= limits::CELLS).then(|| ty.default_value());
        let id = self.declare_attribute(name, None, true, span);
        self.complete_attribute(id, ty, initial, span)
    }

    /// An array with an item for each instance of the map.
    pub(super) fn generate_per_instance(&mut self, map: MapId, name: &str, ty: Type, span: Span) -> Option<Expr> {
        let ty = Type::Array(self.outlines[map].instances.max(1), ty.into());
        let all = self.generate_attribute(format!("{}.{name}", self.model.maps[map].name), ty, span)?;
        self.outlines[map].memory.push(index(&all, &instance(span)));
        Some(all)
    }

    pub(super) fn generate_call(
        &mut self,
        name: String,
        preconditions: Vec<Expr>,
        effects: Vec<Effect>,
        span: Span,
    ) -> Call {
        Call {
            protocol: self.model.protocols.push(Protocol { preconditions, effects, ..protocol(name, span) }),
            args: vec![],
        }
    }

    /// A root map whose one idle token takes the steps of channels and of time.
    pub(super) fn generate_environment(&mut self) {
        let mishaps = self.mishaps().into_iter().map(|protocol| (protocol, true));
        let steps: Vec<_> = mishaps.chain(self.clock().into_iter().flatten()).collect();
        let steps = steps.into_iter().map(|(protocol, may)| (self.model.protocols.push(protocol), may)).collect();
        self.generate_loop("channels and time", steps);
    }

    /// A root map with an idle token that can always take one of the `steps`, each with whether it may never do so.
    pub(super) fn generate_loop(&mut self, name: &str, steps: Vec<(ProtocolId, bool)>) {
        let Some(span) = steps.first().map(|(id, _)| self.model.protocols[*id].span) else { return };
        let origin = ast::Name { text: name.into(), span };
        let mut draft = MapDraft { map: &mut map(origin.text.clone(), span), origin: &origin };
        let (start, fork) =
            (draft.node(NodeKind::Start { guard: None, armed: Armed::InRoot }), draft.node(NodeKind::OrFork));
        draft.map.nodes[fork].idle = true;
        draft.path(&[start, fork]);
        for (protocol, may) in steps {
            let Protocol { name, params, .. } = &self.model.protocols[protocol];
            let call = Call { protocol, args: vec![None; params.len()] };
            let step =
                draft.map.nodes.push(Node { idle: true, ..node(name.clone(), NodeKind::Do { call, may }, span) });
            draft.path(&[fork, step, fork]);
        }
        self.model.maps.push(draft.map.clone());
    }

    /// What `body` makes of `values`, each of which is evaluated first, and once.
    pub(super) fn sharing(
        &mut self,
        values: Vec<Expr>,
        body: impl FnOnce(&mut Self, &[Expr]) -> Option<Expr>,
    ) -> Option<Expr> {
        let (mut lets, mut names) = (vec![], vec![]);
        for value in values {
            if matches!(*value.kind, ExprKind::Constant(_) | ExprKind::Binding(_) | ExprKind::Attribute(_)) {
                names.push(value);
            } else {
                let (id, name) = self.fresh("value", value.ty.clone(), value.span);
                lets.push((id, value));
                names.push(name);
            }
        }
        let around = |body: Expr, (id, value): (BindingId, Expr)| {
            let (ty, span) = (body.ty.clone(), body.span);
            Expr::new(ExprKind::Let(id, value, body), ty, span)
        };
        Some(lets.into_iter().rfold(body(self, &names)?, around))
    }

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
        let inner =
            Expr::new(ExprKind::Let(second, b.clone(), choose(&binary(keeps, &x, &y), &x, &y)), ty.clone(), span);
        Expr::new(ExprKind::Let(first, a.clone(), inner), ty, span)
    }
}
