//! The types of expressions.

use super::shapes::{alphabet, breadth, is_integer, record, widen};
use super::variants::{MAY_BE_NONE, required};
use super::{TypeChecker, build, count};
use crate::front::model::*;
use crate::front::syntax::ast::{self, ExprKind as Written};

impl<'a> TypeChecker<'a> {
    /// The `hint` only tells how to read a literal or an enum item; the result may have any type.
    pub(super) fn expr(&mut self, written: &'a ast::Expr, hint: Option<&Type>) -> Option<Expr> {
        let expr = self.deeper(written.span, |this| this.unplaced(written, hint))?;
        self.spend(breadth(&expr.ty), written.span)?;
        // The name of a `let` clause is shown as its span reads.
        Some(Expr { span: written.span, ..expr })
    }

    fn unplaced(&mut self, written: &'a ast::Expr, hint: Option<&Type>) -> Option<Expr> {
        let span = written.span;
        let new = |kind, ty| Some(Expr::new(kind, ty, span));
        match &*written.kind {
            Written::Integer(number) => {
                let literal = self
                    .literals
                    .entry(number)
                    .or_insert_with(|| build::constant(Value::Number(number.clone()), Type::Int, span));
                Some(literal.clone())
            }
            Written::Real(number) => new(ExprKind::Constant(Value::Number(number.clone())), Type::Real),
            Written::Term(name) => new(ExprKind::Term(name.as_str().into(), vec![]), Type::Symbolic),
            Written::Items(items) => self.items(items, hint, span),
            Written::Fields(fields) => self.record_literal(fields, hint.map(required), span),
            Written::Text(alphabet, text) => Some(super::texts::literal(*alphabet, text, hint.map(required), span)),
            Written::Members(members) => self.members(members, hint.map(required), span),
            Written::Match(subject, arms) => self.matching(subject, arms, hint, span),
            Written::Labelled(..) => self.fail(span, "only the fields of a declared message or of a case can be named"),
            Written::Bits(op, a, b) => self.bits(*op, a, b),
            Written::Complement(operand) => self.complement(operand, span),
            Written::Not(operand) => new(ExprKind::Not(self.condition(operand)?), Type::Bool),
            Written::Negate(operand) => {
                let operand = self.number(operand)?;
                let ty = widen(&operand.ty);
                match &*operand.kind {
                    ExprKind::Constant(Value::Number(number)) => new(ExprKind::Constant(Value::Number(-number)), ty),
                    _ => new(ExprKind::Negate(operand), ty),
                }
            }
            Written::Binary(op, a, b) => self.binary(*op, a, b),
            Written::If(condition, a, b) => {
                let (condition, (a, b)) = self.condition(condition).zip(self.pair(a, b, hint))?;
                Some(build::choose(&condition, &a, &b))
            }
            Written::Quantified(quantifier, params, body) => {
                let outer = self.scope.locals.len();
                let (bindings, body) = (self.bind_all(params), self.condition(body));
                self.scope.locals.truncate(outer);
                bindings?
                    .into_iter()
                    .try_rfold(body?, |body, id| new(ExprKind::Quantified(*quantifier, id, body), Type::Bool))
            }
            Written::Let(name, value, body) => {
                let outer = self.scope.locals.len();
                let value = self.expr(value, None);
                let (binding, body) =
                    (self.bind(name, value.as_ref().map(|value| value.ty.clone())), self.expr(body, hint));
                self.scope.locals.truncate(outer);
                let ty = body.as_ref()?.ty.clone();
                new(ExprKind::Let(binding?, value?, body?), ty)
            }
            Written::Call(callee, args) => self.application(callee, args, hint, span),
            Written::Prime(operand) => self.primed(operand, span),
            Written::Name(_) | Written::Index(..) | Written::Field(..) => self.value_of(written, hint),
        }
    }

    pub(super) fn number(&mut self, written: &'a ast::Expr) -> Option<Expr> {
        let expr = self.expr(written, None)?;
        self.as_number(expr)
    }

    fn as_number(&mut self, expr: Expr) -> Option<Expr> {
        if is_integer(&expr.ty) || expr.ty == Type::Real {
            return Some(expr);
        }
        let help = match &expr.ty {
            ty if ty.inside_optional().is_some() => Some(MAY_BE_NONE),
            ty if ty.key().is_some() => Some("sets have `|`, `&` and `-`, and `len(s)` is a number"),
            Type::List(..) => Some("a list grows by `post add_to_tail(l, x)`, and `len(l)` is a number"),
            Type::Enum(_) | Type::Text => Some("items and texts have no order; compare them with `==`, or use `match`"),
            _ => None,
        };
        let error = Diagnostic::error(expr.span, format!("expected a number, found `{}`", expr.ty));
        self.report(Diagnostic { help: help.map(Into::into), ..error })
    }

    fn binary(&mut self, op: BinaryOp, a: &'a ast::Expr, b: &'a ast::Expr) -> Option<Expr> {
        use BinaryOp::*;
        let (a, b) = match op {
            Implies | Or | And => self.condition(a).zip(self.condition(b))?,
            Equal | NotEqual => {
                let (a, b) = self.operands(a, b, None)?;
                self.warn_of_unlisted(&a, &b);
                self.unify_pair(a, b)?
            }
            Add | Subtract => {
                // Two texts that are joined need not be of one type.
                let (a, b) = match op == Add && !matches!(*b.kind, Written::Members(_)) {
                    true => self.expr(a, None).zip(self.expr(b, None)),
                    false => self.operands(a, b, None),
                }?;
                if op == Add && alphabet(&a.ty).is_some() {
                    return self.concatenation(a, b);
                } else if op == Subtract && a.ty.key().is_some() {
                    return self.combine_sets(a, b, |a, b| build::binary(And, a, &build::not(b)));
                }
                let (a, b) = (self.as_number(a)?, self.as_number(b)?);
                self.unify_pair(a, b)?
            }
            Remainder => self.typed(a, &Type::Int).zip(self.typed(b, &Type::Int))?,
            _ => {
                let (a, b) = self.number(a).zip(self.number(b))?;
                self.unify_pair(a, b)?
            }
        };
        Some(build::binary(op, &a, &b))
    }

    /// Two expressions of one type, of which either may tell how to read the other.
    fn pair(&mut self, a: &'a ast::Expr, b: &'a ast::Expr, hint: Option<&Type>) -> Option<(Expr, Expr)> {
        let (a, b) = self.operands(a, b, hint)?;
        self.unify_pair(a, b)
    }

    /// Likewise, but each keeps its own type.
    pub(super) fn operands(&mut self, a: &'a ast::Expr, b: &'a ast::Expr, hint: Option<&Type>) -> Option<(Expr, Expr)> {
        let swapped = hint.is_none() && self.needs_hint(a);
        let (first, second) = if swapped { (b, a) } else { (a, b) };
        let first = self.expr(first, hint);
        if first.is_none() && self.needs_hint(second) {
            return None;
        }
        let second = self.expr(second, hint.or(first.as_ref().map(|first| &first.ty)));
        let (first, second) = (first?, second?);
        Some(if swapped { (second, first) } else { (first, second) })
    }

    pub(super) fn unify_pair(&mut self, a: Expr, b: Expr) -> Option<(Expr, Expr)> {
        let (mut both, _) = self.unify(vec![a, b])?;
        let b = both.pop();
        both.pop().zip(b)
    }

    pub(super) fn needs_hint(&self, written: &ast::Expr) -> bool {
        match &*written.kind {
            Written::Items(_) | Written::Fields(_) | Written::Members(_) | Written::Text(..) => true,
            Written::Name(name) => self.is_shared_item(name) || self.is_case(name),
            Written::Call(callee, _) => callee.name().is_some_and(|name| self.is_case(name)),
            Written::Match(_, arms) => arms.iter().all(|(_, arm)| self.needs_hint(arm)),
            Written::If(_, a, b) => self.needs_hint(a) && self.needs_hint(b),
            _ => false,
        }
    }

    fn items(&mut self, written: &'a [ast::Expr], hint: Option<&Type>, span: Span) -> Option<Expr> {
        let length = written.len();
        let (items, ty) = match hint {
            Some(ty) if let Some(inner) = ty.inside_optional() => return self.items(written, Some(inner), span),
            Some(ty) if ty.key().is_some() => {
                let help = "a set is written `{ a, b }`, a map `{ a -> 1, b -> 2 }`, and an empty one `{}`";
                return self.advise(span, format!("expected `{ty}`, found a list"), help);
            }
            // A list fills an array of lists, and a row an array of rows.
            Some(Type::Array(size, item)) if self.fills(written, *size, item) => {
                return self.items(written, Some(item), span);
            }
            Some(Type::Array(size, _)) if *size != length => {
                return self.fail(span, format!("expected {}, found {length}", count(*size, "item")));
            }
            Some(ty @ (Type::Array(_, item) | Type::List(_, item))) => {
                let items = self.each(written, |this, written| this.part(written, "item", item))?;
                match widen(ty) {
                    Type::List(Some(capacity), item) => (items, Type::List(Some(capacity.max(length)), item)),
                    ty => (items, ty),
                }
            }
            Some(other) if length == 0 => return self.fail(span, format!("expected `{other}`, found a list")),
            _ if length == 0 => return self.fail(span, "nothing here tells the type of this empty list"),
            _ => {
                let items = self.each(written, |this, item| this.expr(item, None))?;
                let (items, item) = self.unify(items)?;
                (items, self.measured(Type::Array(length, item.into()), span)?)
            }
        };
        Some(Expr::new(ExprKind::Items(items), ty, span))
    }

    /// Whether a literal for an array of `size` items can only be meant as the value of each of them.
    fn fills(&self, written: &[ast::Expr], size: usize, item: &Type) -> bool {
        let is_flat = written.iter().all(|part| !matches!(*part.kind, Written::Items(_)));
        match item {
            Type::List(..) => written.len() != size || is_flat && written.iter().all(|part| part.name().is_none()),
            Type::Array(..) => written.len() != size,
            _ => false,
        }
    }

    fn record_literal(
        &mut self,
        written: &'a [(ast::Name, ast::Expr)],
        hint: Option<&Type>,
        span: Span,
    ) -> Option<Expr> {
        self.distinct("field", written.iter().map(|(name, _)| name));
        written.iter().for_each(|(name, _)| self.mention_spelled("field", name, None));
        match hint {
            Some(ty @ Type::Record(record)) if ty.form().is_none() => {
                let mut values = vec![None; record.fields.len()];
                self.each(written, |this, (name, value)| {
                    let field = this.field_position(record, name)?;
                    values[field] = Some(this.part(value, &name.text, ty.part(field))?);
                    Some(())
                })?;
                if let Some(missing) = values.iter().position(Option::is_none) {
                    return self.fail(span, format!("the field `{}` has no value", record.fields[missing].0));
                }
                Some(Expr::new(ExprKind::Items(values.into_iter().flatten().collect()), widen(ty), span))
            }
            _ => {
                let values = self.each(written, |this, (_, value)| this.expr(value, None))?;
                let fields =
                    written.iter().zip(&values).map(|((name, _), value)| (name.text.clone(), widen(&value.ty)));
                let ty = self.measured(record(fields.collect()), span)?;
                Some(Expr::new(ExprKind::Items(values), ty, span))
            }
        }
    }

    pub(super) fn field_position(&mut self, record: &Record, name: &ast::Name) -> Option<usize> {
        self.mention_spelled("field", name, None);
        let names = || record.fields.iter().map(|(name, _)| name.as_str());
        names().position(|field| field == name.text).or_else(|| {
            self.report(self.unknown(
                format!("the record has no field `{}`", name.text),
                &name.text,
                name.span,
                names(),
            ))
        })
    }

    fn primed(&mut self, operand: &'a ast::Expr, span: Span) -> Option<Expr> {
        if !self.scope.allows_primes {
            let help = "it means the value after the step, so it belongs in a formula behind `post`";
            return self.advise(span, "a prime cannot stand here", help);
        }
        self.scope.allows_primes = false;
        let target = self.target(operand);
        self.scope.allows_primes = true;
        target.map(|target| Expr::new(ExprKind::Next(target.clone()), target.ty, span))
    }

    /// An attribute, or a part of one, that a step may write.
    pub(super) fn target(&mut self, written: &'a ast::Expr) -> Option<Expr> {
        let target = self.expr(written, None)?;
        let mut part = &target;
        loop {
            part = match &*part.kind {
                ExprKind::Attribute(id) if !self.model.attributes[*id].generated => return Some(target),
                ExprKind::Field(base, _) if base.ty.cases().is_some() => {
                    let message = "an optional value or a variant changes only as a whole";
                    return self.advise(written.span, message, "assign a new value with all its fields");
                }
                ExprKind::Index(base, _) | ExprKind::Field(base, _) | ExprKind::Apply(base, _) => base,
                _ => {
                    return self.advise(
                        written.span,
                        "this cannot change",
                        "only an attribute, declared with `var`, can",
                    );
                }
            };
        }
    }
}
