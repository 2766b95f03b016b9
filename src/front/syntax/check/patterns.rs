//! The patterns of a `receive`: `_`, a new name, a value to compare with, or a case or a record with patterns inside.

use super::variants::{fields_of, find_case, has_case};
use super::{TypeChecker, build};
use crate::front::model::*;
use crate::front::syntax::ast::{self, ExprKind as Written};

impl<'a> TypeChecker<'a> {
    /// Makes the protocol wait until `value`, a field of the message, fits the pattern.
    pub(super) fn take_field(&mut self, pattern: &'a ast::Expr, value: Expr, protocol: &mut Protocol) -> Option<()> {
        // Some would expect the attribute to be set, and others to be compared.
        if let Some(name) = pattern.name().filter(|name| self.local(name).is_none() && self.is_declared(name))
            && build::root(&self.typed(pattern, &value.ty)?).is_some()
        {
            let help = format!("bind a new name `v`, then write `pre v == {name}` or `post {name} := v`");
            return self.advise(pattern.span, format!("`{name}` is an attribute, so it cannot be bound"), help);
        }
        self.take_part(pattern, value, protocol)
    }

    /// Makes the names that a faulty pattern would bind no further errors.
    pub(super) fn forget_pattern(&mut self, pattern: &'a ast::Expr) {
        for hole in self.holes(pattern) {
            if let Some(name) = hole.name().filter(|name| *name != "_") {
                self.define(name, None, hole.span);
            }
        }
    }

    fn take_part(&mut self, pattern: &'a ast::Expr, value: Expr, protocol: &mut Protocol) -> Option<()> {
        match pattern.name() {
            Some("_") => {}
            Some(name) if !self.is_known(name) && find_case(&value.ty, name).is_none() => {
                self.name_value(name, Some(value), pattern.span, protocol)
            }
            None if !self.holes(pattern).is_empty() => {
                let Some(parts) = self.take_apart(pattern, value, protocol) else {
                    self.forget_pattern(pattern);
                    return None;
                };
                for (pattern, part) in parts {
                    self.take_part(pattern, build::expanded(part, pattern.span), protocol);
                }
            }
            _ => {
                let wanted = self.typed(pattern, &value.ty)?;
                self.wait_for(build::binary(BinaryOp::Equal, &value, &wanted), protocol);
            }
        }
        Some(())
    }

    /// Each pattern inside a case or a record, with its part of `value`.
    fn take_apart(
        &mut self,
        pattern: &'a ast::Expr,
        value: Expr,
        protocol: &mut Protocol,
    ) -> Option<Vec<(&'a ast::Expr, Expr)>> {
        let (ty, span) = (value.ty.clone(), pattern.span);
        match (&*pattern.kind, &ty) {
            (Written::Call(callee, args), _) if ty.inside_optional().is_some() && callee.name() == Some("some") => {
                self.arity(args, 1, span)?;
                Some(vec![(&args[0], self.enter_case(&value, 1, span, protocol).pop()?)])
            }
            _ if ty.inside_optional().is_some() => {
                Some(vec![(pattern, self.enter_case(&value, 1, span, protocol).pop()?)])
            }
            (Written::Call(callee, args), _) if ty.cases().is_some() => {
                let name = ast::Name { text: callee.name()?.to_owned(), span: callee.span };
                let case = self.case_named(&ty, &name)?;
                let Type::Record(payload) = ty.part(case + 1) else { return None };
                self.all_in_order(&name, args, &payload.fields)?;
                let patterns = self.arrange(&name, args, &payload.fields)?;
                let fields = patterns.into_iter().zip(self.enter_case(&value, case, span, protocol));
                Some(fields.filter_map(|(pattern, field)| Some((pattern?, field))).collect())
            }
            (Written::Fields(fields), Type::Record(record)) if ty.form().is_none() => {
                self.distinct("field", fields.iter().map(|(name, _)| name));
                self.each(fields, |this, (name, pattern)| {
                    Some((pattern, build::field(&value, this.field_position(record, name)?)))
                })
            }
            _ => self.fail(span, format!("this is no pattern for `{ty}`")),
        }
    }

    /// Waits for the case, and gives its fields.
    fn enter_case(&mut self, value: &Expr, case: usize, span: Span, protocol: &mut Protocol) -> Vec<Expr> {
        self.wait_for(build::expanded(has_case(value, case), span), protocol);
        fields_of(value, case)
    }

    fn wait_for(&self, condition: Expr, protocol: &mut Protocol) {
        protocol.preconditions.push(build::implied(self.when().as_ref(), condition));
    }

    /// Each `_` and new name in a pattern.
    fn holes(&self, pattern: &'a ast::Expr) -> Vec<&'a ast::Expr> {
        match &*pattern.kind {
            Written::Name(name) if !self.is_known(name) && !self.is_case(name) => vec![pattern],
            Written::Labelled(_, inner) => self.holes(inner),
            Written::Fields(fields) => fields.iter().flat_map(|(_, inner)| self.holes(inner)).collect(),
            Written::Call(callee, args) if callee.name().is_some_and(|name| self.is_case(name)) => {
                args.iter().flat_map(|inner| self.holes(inner)).collect()
            }
            _ => vec![],
        }
    }
}
