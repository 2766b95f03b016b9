//! Types, and when a value of one may stand for another.

use super::names::{Meaning, Namespace};
use super::shapes::{cells, common, contains, converts, filling, is_integer, listed, optional, parts, record, widen};
use super::{TypeChecker, build};
use crate::front::model::*;
use crate::front::syntax::ast::{self, TypeKind};
use crate::front::syntax::limits;

pub fn built_in(name: &str) -> Option<Type> {
    Some(match name {
        "bool" => Type::Bool,
        "int" => Type::Int,
        "real" => Type::Real,
        "symbolic" => Type::Symbolic,
        _ => return None,
    })
}

impl<'a> TypeChecker<'a> {
    pub(super) fn ty(&mut self, written: &'a ast::Type) -> Option<Type> {
        let span = written.span;
        let ty = self.deeper(span, |this| this.unmeasured(written))?;
        if matches!(*written.kind, TypeKind::Named(_)) {
            return Some(ty);
        }
        self.measured(ty, span)
    }

    /// Refuses a type that is too large to work with.
    pub(super) fn measured(&mut self, ty: Type, span: Span) -> Option<Type> {
        let mut level = vec![&ty];
        for _ in 0..limits::NESTING {
            level = level.into_iter().flat_map(parts).collect();
            self.spend(level.len(), span)?;
        }
        if !level.is_empty() {
            return self.fail(span, format!("this type has more than {} levels", limits::NESTING));
        }
        if cells(&ty) > limits::CELLS {
            return self.fail(span, format!("this type holds more than {} values", limits::CELLS));
        }
        Some(ty)
    }

    fn unmeasured(&mut self, written: &'a ast::Type) -> Option<Type> {
        Some(match &*written.kind {
            // A model may have a type of its own with this name.
            TypeKind::Named(name) if name.text == "text" && self.names.find(Namespace::Type, "text").is_none() => {
                Type::Text
            }
            TypeKind::Named(name)
                if self.names.find(Namespace::Type, &name.text).is_none()
                    && self.names.find(Namespace::Agent(None), &name.text).is_some()
                    && built_in(&name.text).is_none() =>
            {
                let help = format!("the type of its copies is `copy of {}`", name.text);
                return self.advise(name.span, format!("`{}` is an agent, not a type", name.text), help);
            }
            TypeKind::Named(name) => {
                match built_in(&name.text).map(Meaning::Type).or_else(|| self.lookup(Namespace::Type, name))? {
                    Meaning::Type(ty) => ty,
                    _ => return None,
                }
            }
            TypeKind::Range(low, high) => {
                let (low, high) = self.integer(low).zip(self.integer(high))?;
                if low > high {
                    return self.fail(written.span, format!("the range {low}..{high} is empty"));
                }
                Type::Range(low, high)
            }
            TypeKind::Enum(position) => self.names.enumerations[*position].clone(),
            TypeKind::Array(size, item) => {
                let (size, item) = self.size(size, 1).zip(self.ty(item))?;
                Type::Array(size, item.into())
            }
            TypeKind::List(capacity, item) => {
                let capacity = capacity.as_ref().map_or(Some(None), |capacity| self.size(capacity, 0).map(Some));
                let (capacity, item) = capacity.zip(self.ty(item))?;
                Type::List(capacity, item.into())
            }
            TypeKind::Function(args, result) => {
                let args = self.each(args, |this, arg| match this.ty(arg)? {
                    ty if contains(&ty, &|part| matches!(part, Type::List(..) | Type::Function(..))) => {
                        this.fail(arg.span, "a function's argument cannot hold a list or a function")
                    }
                    ty if contains(&ty, &|part| part.cases().is_some()) => {
                        this.fail(arg.span, "a function's argument cannot hold an optional value, a variant or a map")
                    }
                    ty => Some(ty),
                });
                let (args, result) = args.zip(self.ty(result))?;
                Type::Function(args.into(), result.into())
            }
            TypeKind::Record(fields) => record(self.fields(fields)?),
            TypeKind::Optional(inner) => self.optional_type(inner)?,
            TypeKind::Variant(cases) => self.variant_type(cases)?,
            TypeKind::Set(key) => self.keyed_type(key, None)?,
            TypeKind::Map(key, value) => self.keyed_type(key, Some(value))?,
            TypeKind::Listed(alphabet, items) => {
                self.distinct("text", items);
                listed(*alphabet, items.iter().map(|item| item.text.clone()))
            }
            TypeKind::Copy(path) => self.copy_type(path)?,
        })
    }

    fn copy_type(&mut self, path: &'a ast::Expr) -> Option<Type> {
        let agent = self.agent_path(path)?.agent;
        let Agent { name, copies, .. } = &self.model.agents[agent];
        match copies {
            Some(copies) => Some(Type::Range(0, *copies as i128 - 1)),
            None => self.advise(path.span, format!("`{name}` has no copies"), format!("declare it as `{name}[2]`")),
        }
    }

    pub(super) fn fields(&mut self, fields: &'a [ast::Param]) -> Option<Vec<(String, Type)>> {
        if let Some(extra) = fields.get(limits::LOCALS) {
            return self.fail(extra.name.span, format!("there may be at most {} fields", limits::LOCALS));
        }
        self.distinct("field", fields.iter().map(|field| &field.name));
        self.each(fields, |this, field| {
            let ty = this.ty(&field.ty)?;
            this.mention_spelled("field", &field.name, Some(&ty));
            Some((field.name.text.clone(), ty))
        })
    }

    /// An expression as a value of `ty`, up to the ranges of integers.
    pub(super) fn typed(&mut self, written: &'a ast::Expr, ty: &Type) -> Option<Expr> {
        let expr = self.expr(written, Some(ty))?;
        self.convert(expr, ty)
    }

    pub(super) fn condition(&mut self, written: &'a ast::Expr) -> Option<Expr> {
        self.typed(written, &Type::Bool)
    }

    pub(super) fn convert(&mut self, expr: Expr, ty: &Type) -> Option<Expr> {
        if expr.ty == *ty || widen(&expr.ty) == widen(ty) {
            return Some(expr);
        }
        let span = expr.span;
        match (ty, &*expr.kind) {
            (Type::Real, ExprKind::Constant(value)) if is_integer(&expr.ty) => {
                Some(build::constant(value.clone(), Type::Real, span))
            }
            (Type::Function(_, result), _) if converts(&expr.ty, result) => {
                let everywhere = self.convert(expr, result)?;
                let everywhere = self.evaluate_in(&everywhere, result)?;
                Some(build::constant(Value::Function(Default::default(), everywhere.into()), ty.clone(), span))
            }
            (_, ExprKind::Constant(text)) if ty.listed().is_some() && converts(&expr.ty, ty) => {
                let converted = operations::convert(text, &expr.ty, ty).map(|it| build::constant(it, ty.clone(), span));
                converted.or_else(|| self.fail(span, format!("{} is outside `{ty}`", expr.ty.show(text))))
            }
            _ if converts(&expr.ty, ty) => Some(Expr::new(ExprKind::Convert(expr), widen(ty), span)),
            _ if filling(ty).inside_optional().is_some_and(|inner| converts(&expr.ty, inner)) => {
                let present = self.present(expr, filling(ty))?;
                self.convert(present, ty)
            }
            _ => {
                let help = match (ty, &expr.ty) {
                    (Type::Bool, found) if is_integer(found) => Some("compare it with something, as in `x != 0`"),
                    (_, found) if found.inside_optional().is_some() => Some(super::variants::MAY_BE_NONE),
                    (Type::List(..), _) => Some("a list is written `[a, b]`, and the empty one `[]`"),
                    (Type::Symbolic, _) => Some("a term is written `#name` or `#name(args)`"),
                    _ => None,
                };
                let error = Diagnostic::error(span, format!("expected `{ty}`, found `{}`", expr.ty));
                self.report(Diagnostic { help: help.map(Into::into), ..error })
            }
        }
    }

    /// Converts expressions to the one type that holds them all.
    pub(super) fn unify(&mut self, exprs: Vec<Expr>) -> Option<(Vec<Expr>, Type)> {
        let is_optional = exprs.iter().any(|expr| expr.ty.inside_optional().is_some());
        let lifted =
            |ty: &Type| if is_optional && ty.inside_optional().is_none() { optional(widen(ty)) } else { widen(ty) };
        let mut ty = lifted(&exprs.first()?.ty);
        for expr in &exprs[1..] {
            ty = match common(&ty, &lifted(&expr.ty)) {
                Some(ty) => ty,
                None => return self.fail(expr.span, format!("expected `{ty}`, found `{}`", expr.ty)),
            };
        }
        Some((self.each(exprs, |this, expr| this.convert(expr, &ty))?, ty))
    }
}
