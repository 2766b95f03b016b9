//! Declared messages, and the arguments that a clause gives them: in order, by name, by default, or left open.

use super::shapes::record;
use super::{TypeChecker, count};
use crate::front::model::*;
use crate::front::syntax::ast::{self, ExprKind as Written};

impl<'a> TypeChecker<'a> {
    /// The record of its fields.
    pub(super) fn declare_message(&mut self, written: &'a ast::Message) -> Option<Type> {
        let fields = self.fields(&written.fields)?;
        let defaults = self.each(written.defaults.iter().zip(&fields), |this, (default, (_, ty))| match default {
            Some(default) => {
                Some(Some(super::build::constant(this.constant_of(default, ty)?, ty.clone(), default.span)))
            }
            None => Some(None),
        })?;
        self.defaults.insert(written.name.text.clone(), defaults);
        self.measured(record(fields), written.name.span)
    }

    pub(super) fn exchange(
        &mut self,
        from: &'a ast::Expr,
        to: &'a ast::Expr,
        message: &ast::Name,
        args: &'a [ast::Expr],
        protocol: &mut Protocol,
    ) -> Option<()> {
        self.mention_message(message);
        let ends = self.agent(from).zip(self.agent(to));
        let (fields, args) = match self.message_fields(&message.text) {
            Some(fields) => (
                fields.iter().map(|(name, _)| name.clone()).collect(),
                self.message_arguments(message, args, &fields, protocol)?,
            ),
            None if self.names.find(super::names::Namespace::Message, &message.text).is_some() => return None,
            None => (vec![], self.each(args, |this, arg| this.expr(arg, None))?),
        };
        let ((from, to), name, span) = (ends?, message.text.clone(), message.span);
        let (delivery, when) = (Delivery::Instant, self.when());
        protocol.messages.push(Message { from, to, name, args, fields, delivery, channel: None, when, span });
        Some(())
    }

    /// A value outside its field's type is a `range` fault.
    pub(super) fn message_arguments(
        &mut self,
        message: &ast::Name,
        args: &'a [ast::Expr],
        fields: &[(String, Type)],
        protocol: &mut Protocol,
    ) -> Option<Vec<Expr>> {
        let defaults = self.defaults.get(&message.text)?.clone();
        if defaults.iter().all(Option::is_none) {
            self.all_in_order(message, args, fields)?;
        }
        let given = self.arrange(message, args, fields)?;
        self.scope.open_fields = Some(vec![]);
        let values = self.each(given.into_iter().zip(fields).zip(defaults), |this, ((arg, (name, ty)), default)| {
            let Some(arg) = arg else {
                return default.or_else(|| this.fail(message.span, format!("the field `{name}` has no value")));
            };
            let value = this.part(arg, name, ty)?;
            Some(if arg.name() == Some("_") { value } else { this.narrow(value, ty.clone(), name) })
        });
        self.add_open_fields(protocol);
        values
    }

    /// A field or an item, called `name`. In a message `_` leaves it open.
    pub(super) fn part(&mut self, written: &'a ast::Expr, name: &str, ty: &Type) -> Option<Expr> {
        if written.name() != Some("_") || self.scope.open_fields.is_none() {
            return self.typed(written, ty);
        }
        let (param, value) = self.fresh(name, ty.clone(), written.span);
        self.scope.open_fields.as_mut()?.push(param);
        Some(value)
    }

    /// Each becomes a parameter of the protocol, under a name that no other has.
    fn add_open_fields(&mut self, protocol: &mut Protocol) {
        for param in self.scope.open_fields.take().unwrap_or_default() {
            let mut names = Names::default();
            protocol.params.iter().for_each(|other| names.reserve(&self.model.bindings[*other].name));
            let name = &mut self.model.bindings[param].name;
            *name = names.fresh(name.clone());
            protocol.params.push(param);
        }
    }

    /// Arguments of which none has a name must be as many as the fields.
    pub(super) fn all_in_order(
        &mut self,
        owner: &ast::Name,
        args: &[ast::Expr],
        fields: &[(String, Type)],
    ) -> Option<()> {
        if args.len() == fields.len() || args.iter().any(|arg| matches!(*arg.kind, Written::Labelled(..))) {
            return Some(());
        }
        self.fail(owner.span, format!("`{}` has {}, not {}", owner.text, count(fields.len(), "field"), args.len()))
    }

    /// The argument, if any, for each of the `fields` of a message or a case.
    pub(super) fn arrange(
        &mut self,
        owner: &ast::Name,
        args: &'a [ast::Expr],
        fields: &[(String, Type)],
    ) -> Option<Vec<Option<&'a ast::Expr>>> {
        if args.len() > fields.len() {
            let message = format!("`{}` has {}, not {}", owner.text, count(fields.len(), "field"), args.len());
            return self.fail(owner.span, message);
        }
        let (mut given, mut has_names) = (vec![None; fields.len()], false);
        self.each(args.iter().enumerate(), |this, (position, arg)| {
            let (field, value) = match &*arg.kind {
                Written::Labelled(name, value) => {
                    has_names = true;
                    (this.field_among(&owner.text, fields, name)?, value)
                }
                _ if has_names => return this.fail(arg.span, "behind a named argument, each needs its name"),
                _ => (position, arg),
            };
            match given[field].replace(value) {
                Some(_) => this.fail(arg.span, format!("the field `{}` is given twice", fields[field].0)),
                None => Some(()),
            }
        })?;
        Some(given)
    }

    fn field_among(&mut self, owner: &str, fields: &[(String, Type)], name: &ast::Name) -> Option<usize> {
        self.mention_spelled("field", name, None);
        let names = || fields.iter().map(|(field, _)| field.as_str());
        names().position(|field| field == name.text).or_else(|| {
            self.report(self.unknown(format!("`{owner}` has no field `{}`", name.text), &name.text, name.span, names()))
        })
    }
}
