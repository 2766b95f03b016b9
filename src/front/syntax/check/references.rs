//! What a name or a path such as `C[i].x.field` refers to.

use super::names::{Meaning, Namespace};
use super::shapes::alphabet;
use super::variants::{find_case, required};
use super::{TypeChecker, build};
use crate::front::model::*;
use crate::front::syntax::ast::{self, ExprKind as Written};
use crate::front::syntax::foreign;

pub const BUILT_IN: &str = "len empty get_from_head get_from_tail min max at running duration \
    contains split starts_with \
    add_to_head add_to_tail remove_from_head remove_from_tail";

pub enum Reference {
    Value(Expr),
    /// It may still lack indexes.
    Agent(AgentRef),
    Definition(DefinitionId),
    Type(Type),
    /// A case of a variant or an optional type, which may still lack its fields.
    Case(Type, usize),
}

impl<'a> TypeChecker<'a> {
    pub(super) fn value_of(&mut self, written: &'a ast::Expr, hint: Option<&Type>) -> Option<Expr> {
        let reference = self.reference(written, hint)?;
        let value = self.as_value(reference, written.span)?;
        if self.is_timer(&value) {
            return self.advise(
                written.span,
                "this is a timer, not a value",
                "read it with `running(T)` or `duration(T)`",
            );
        }
        Some(value)
    }

    pub(super) fn as_value(&mut self, reference: Reference, span: Span) -> Option<Expr> {
        match reference {
            Reference::Value(expr) => Some(Expr { span, ..expr }),
            Reference::Definition(id) => self.call_definition(id, &[], span),
            Reference::Agent(_) => {
                self.advise(span, "this is an agent, not a value", "its attributes are read as `C.x`")
            }
            Reference::Case(ty, case) => self.construct(&ty, case, &[], span),
            Reference::Type(ty @ Type::Record(_)) if ty.form().is_none() => {
                self.advise(span, "this is a type, not a value", "a record is written `{ x: 1, y: true }`")
            }
            Reference::Type(_) => self.fail(span, "this is a type, not a value"),
        }
    }

    pub(super) fn reference(&mut self, written: &'a ast::Expr, hint: Option<&Type>) -> Option<Reference> {
        match &*written.kind {
            Written::Name(name) => self.name(name, hint, written.span),
            Written::Index(base, index) => {
                let reference = match self.reference(base, None) {
                    Some(Reference::Definition(id)) => self.call_definition(id, &[], base.span).map(Reference::Value),
                    None if self.needs_hint(index) => return None,
                    other => other,
                };
                if let Some(Reference::Value(keyed)) = &reference
                    && keyed.ty.key().is_some()
                {
                    return self.entry(keyed, index).map(Reference::Value);
                }
                let index = match reference {
                    Some(_) => self.typed(index, &Type::Int),
                    None => self.expr(index, None),
                };
                let (reference, index) = reference.zip(index)?;
                self.indexed(reference, index, base.span)
            }
            Written::Field(base, name) => {
                let reference = match self.leads_to_member(base, name) {
                    true => Reference::Agent(self.agent_path(base)?),
                    false => self.reference(base, None)?,
                };
                self.member(reference, name, base.span)
            }
            _ => self.expr(written, hint).map(Reference::Value),
        }
    }

    /// Agents have names of their own: `base.name` is an agent's member if there is one, else a field.
    fn leads_to_member(&self, base: &ast::Expr, name: &ast::Name) -> bool {
        let agent = match &*base.kind {
            Written::Index(inner, _) => inner.name(),
            _ => base.name(),
        };
        let Some(global) = agent.and_then(|agent| self.names.find(Namespace::Agent(None), agent)) else { return false };
        let owner = self.names.agents.binary_search(&global).ok().map(AgentId::new);
        [Namespace::Value(owner), Namespace::Agent(owner)]
            .iter()
            .any(|space| self.names.find(*space, &name.text).is_some())
    }

    pub(super) fn local(&self, name: &str) -> Option<&Option<Expr>> {
        self.scope.locals.iter().rfind(|(local, _)| *local == name).map(|(_, value)| value)
    }

    /// The agents whose attributes a plain name may mean, in order; `None` stands for the globals.
    fn owners(&self) -> impl Iterator<Item = Option<AgentId>> {
        let mut agents =
            std::iter::successors(self.scope.by.as_ref().map(|by| by.agent), |id| self.model.agents[*id].parent);
        agents.next().map(Some).into_iter().chain([None]).chain(agents.map(Some))
    }

    /// The owner of the attribute, constant or definition that a plain name means, and its entry.
    pub(super) fn global_value(&self, name: &str) -> Option<(Option<AgentId>, usize)> {
        self.owners().find_map(|owner| Some((owner, self.names.find(Namespace::Value(owner), name)?)))
    }

    pub(super) fn is_declared(&self, name: &str) -> bool {
        self.local(name).is_some() || self.global_value(name).is_some()
    }

    pub(super) fn is_known(&self, name: &str) -> bool {
        self.is_declared(name) || self.names.items.contains_key(name) || name.parse::<bool>().is_ok()
    }

    pub(super) fn is_shared_item(&self, name: &str) -> bool {
        self.names.items.get(name).is_some_and(|enums| enums.len() > 1) && !self.is_declared(name)
    }

    fn name(&mut self, name: &str, hint: Option<&Type>, span: Span) -> Option<Reference> {
        if let Some(value) = self.local(name) {
            let value = value.clone()?;
            self.mention(span, value.span);
            return Some(Reference::Value(value));
        }
        if let Some((owner, global)) = self.global_value(name) {
            self.mention_global(span, global);
            let depth = self.copies(owner)?.len();
            let indexes = self.scope.by.iter().flat_map(|by| by.indexes.iter().take(depth).cloned()).collect();
            return self.refer(global, indexes, span);
        }
        if let Some((ty, case)) = hint.and_then(|hint| find_case(hint, name)) {
            return Some(Reference::Case(ty.clone(), case));
        }
        let item = self.item(name, hint);
        match (item, name.parse()) {
            // An item may be called `true`, and wins where its enum is expected.
            (Some(_), Ok(value)) if hint.is_none_or(|hint| *hint == Type::Bool) => {
                Some(Reference::Value(build::truth(value, span)))
            }
            (Some((ty, number)), _) => {
                self.mention_item(span, &ty, number);
                Some(Reference::Value(build::constant(Value::int(number as i128), ty, span)))
            }
            (None, Ok(value)) => Some(Reference::Value(build::truth(value, span))),
            (None, _) if self.names.items.contains_key(name) => {
                self.advise(span, format!("several enums have an item `{name}`"), format!("write `Type.{name}`"))
            }
            (None, _) => match self.names.find(Namespace::Agent(None), name).or(self.names.find(Namespace::Type, name))
            {
                Some(global) => {
                    self.mention_global(span, global);
                    self.refer(global, vec![], span)
                }
                None => self.report(self.unknown_value(name, span)),
            },
        }
    }

    fn item(&self, name: &str, hint: Option<&Type>) -> Option<(Type, usize)> {
        if let Some(ty @ Type::Enum(expected)) = hint.map(required)
            && let Some(number) = self.number_of_item(expected, name).filter(|_| expected.alphabet.is_none())
        {
            return Some((ty.clone(), number));
        }
        match &self.names.items.get(name)?[..] {
            [only] => Some(only.clone()),
            _ => None,
        }
    }

    pub(super) fn unknown_value(&self, name: &str, span: Span) -> Diagnostic {
        let message = format!("unknown name `{name}`");
        if name == "_" {
            return Diagnostic::error(
                span,
                "`_` stands only for an argument of a protocol, or a field of a declared message",
            );
        }
        if self.is_case(name) {
            let help = match name {
                "none" | "some" => "it fits where a type `optional T` is expected".to_owned(),
                _ => format!("it fits where its variant is expected; elsewhere write `Type.{name}`"),
            };
            return Diagnostic::error(span, format!("nothing here has a case `{name}`")).with_help(help);
        }
        let mut owners = self.model.agents.entries().take(1000);
        if let Some((_, agent)) = owners.find(|(id, _)| self.names.find(Namespace::Value(Some(*id)), name).is_some()) {
            let help = format!("`{0}` has one: write `{0}.{name}`, or give the protocol `by {0}`", agent.name);
            return Diagnostic::error(span, message).with_help(help);
        }
        if let Some(instead) = foreign::name(name) {
            return Diagnostic::error(span, message).with_help(instead);
        }
        let locals = self.scope.locals.iter().map(|(local, _)| *local);
        let globals = self.owners().flat_map(|owner| self.names.all_in(Namespace::Value(owner)));
        let others = self.names.items.keys().copied().chain(BUILT_IN.split(' ')).chain(["true", "false"]);
        self.unknown(message, name, span, locals.chain(globals).chain(others))
    }

    /// A global inside the copy of its owner that `indexes` select.
    fn refer(&mut self, global: usize, indexes: Vec<Expr>, span: Span) -> Option<Reference> {
        let select = |all: Expr| indexes.iter().fold(Expr { span, ..all }, |part, index| build::index(&part, index));
        Some(match self.force(global)? {
            Meaning::Value(all) => Reference::Value(select(all)),
            Meaning::Agent(agent) => Reference::Agent(AgentRef { agent, indexes }),
            Meaning::Definition(id) => Reference::Definition(id),
            Meaning::Type(ty) => Reference::Type(ty),
            Meaning::Position(_) => return None,
        })
    }

    fn indexed(&mut self, base: Reference, index: Expr, span: Span) -> Option<Reference> {
        match base {
            Reference::Agent(agent) => self.select_copy(agent, index, span).map(Reference::Agent),
            base => match self.as_value(base, span)? {
                base if matches!(base.ty, Type::Array(..) | Type::List(..)) => {
                    Some(Reference::Value(inside_prime(&base, &[&index], |base| build::index(base, &index))))
                }
                base if alphabet(&base.ty).is_some() => {
                    self.advise(span, "a text has no index", r#"`split(t, "")` is the list of its characters"#)
                }
                base => self.fail(span, format!("expected an array or a list, found `{}`", base.ty)),
            },
        }
    }

    fn select_copy(&mut self, mut agent: AgentRef, index: Expr, span: Span) -> Option<AgentRef> {
        let wanted = self.copies(Some(agent.agent))?.len();
        let Agent { name, copies, .. } = &self.model.agents[agent.agent];
        if copies.is_none() || agent.indexes.len() == wanted {
            return self.fail(span, format!("`{name}` has no copies to choose from"));
        } else if agent.indexes.len() + 1 < wanted {
            return self.fail(span, format!("a component around `{name}` has copies, and needs an index"));
        }
        agent.indexes.push(index);
        Some(agent)
    }

    fn member(&mut self, base: Reference, name: &ast::Name, span: Span) -> Option<Reference> {
        match base {
            Reference::Agent(AgentRef { agent, indexes }) => {
                let spaces = [Namespace::Value(Some(agent)), Namespace::Agent(Some(agent))];
                if let Some(global) = spaces.iter().find_map(|space| self.names.find(*space, &name.text)) {
                    self.mention_global(name.span, global);
                    return self.refer(global, indexes, span);
                }
                let message = format!("`{}` has nothing called `{}`", self.model.agents[agent].name, name.text);
                let known = spaces.into_iter().flat_map(|space| self.names.all_in(space));
                self.report(self.unknown(message, &name.text, name.span, known))
            }
            Reference::Type(ty) if ty.cases().is_some() => {
                self.case_named(&ty, name).map(|case| Reference::Case(ty, case))
            }
            Reference::Type(Type::Enum(enumeration)) => {
                let items = || enumeration.items.iter().map(String::as_str);
                let Some(number) = items().position(|item| item == name.text) else {
                    let message = format!("the enum has no item `{}`", name.text);
                    return self.report(self.unknown(message, &name.text, name.span, items()));
                };
                self.mention_item(name.span, &Type::Enum(enumeration.clone()), number);
                Some(Reference::Value(build::constant(Value::int(number as i128), Type::Enum(enumeration), span)))
            }
            base => {
                let base = self.as_value(base, span)?;
                let (Type::Record(record), None) = (&base.ty, base.ty.key()) else {
                    let instead = "there are no methods: write `len(x)`, `contains(x, y)` and so on";
                    let help = foreign::name(&name.text).unwrap_or(instead);
                    return self.advise(span, format!("expected a record, found `{}`", base.ty), help);
                };
                if base.ty.inside_optional().is_some() && !["case", "value"].contains(&name.text.as_str()) {
                    let help = match foreign::name(&name.text) {
                        Some(instead) if !matches!(base.ty.part(2), Type::Record(_)) => instead.to_owned(),
                        _ => format!("use `match`, or compare it with `none` and then read `.value.{}`", name.text),
                    };
                    return self.advise(span, "this may be `none`", help);
                }
                let field = self.field_position(record, name)?;
                Some(Reference::Value(inside_prime(&base, &[], |base| build::field(base, field))))
            }
        }
    }

    /// An agent that may lack indexes.
    pub(super) fn agent_path(&mut self, written: &'a ast::Expr) -> Option<AgentRef> {
        let (owner, name, indexes) = match &*written.kind {
            Written::Index(base, index) => {
                let (agent, index) = self.agent_path(base).zip(self.typed(index, &Type::Int))?;
                return self.select_copy(agent, index, base.span);
            }
            Written::Field(base, name) => {
                let AgentRef { agent, indexes } = self.agent_path(base)?;
                (Some(agent), name.clone(), indexes)
            }
            _ => (None, ast::Name { text: written.name()?.to_owned(), span: written.span }, vec![]),
        };
        match self.lookup(Namespace::Agent(owner), &name)? {
            Meaning::Agent(agent) => Some(AgentRef { agent, indexes }),
            _ => None,
        }
    }

    /// One copy of an agent.
    pub(super) fn agent(&mut self, written: &'a ast::Expr) -> Option<AgentRef> {
        let agent = self.agent_path(written)?;
        self.one_copy(agent, written.span)
    }

    pub(super) fn one_copy(&mut self, agent: AgentRef, span: Span) -> Option<AgentRef> {
        if agent.indexes.len() < self.copies(Some(agent.agent))?.len() {
            let name = &self.model.agents[agent.agent].name;
            return self.advise(
                span,
                format!("there are several copies of `{name}`"),
                "choose one with an index, as in `C[i]`",
            );
        }
        Some(agent)
    }
}

impl TypeChecker<'_> {
    /// The items of declared enums are indexed, since a state machine's may be thousands.
    fn number_of_item(&self, enumeration: &Enumeration, name: &str) -> Option<usize> {
        let mut declared = self.names.items.get(name).into_iter().flatten();
        let indexed = declared.find(|(ty, _)| matches!(ty, Type::Enum(own) if std::ptr::eq(&**own, enumeration)));
        indexed.map(|(_, number)| *number).or_else(|| enumeration.items.iter().position(|item| item == name))
    }
}

/// Selects a part. `a'[i]` is read as `a[i]'`, so that the other items of `a` keep their values.
pub fn inside_prime(base: &Expr, indexes: &[&Expr], select: impl Fn(&Expr) -> Expr) -> Expr {
    match &*base.kind {
        ExprKind::Next(target)
            if !matches!(target.ty, Type::List(..))
                && target.ty.cases().is_none()
                && !indexes.iter().any(|index| has_prime(index)) =>
        {
            let part = select(target);
            Expr::new(ExprKind::Next(part.clone()), part.ty, base.span)
        }
        _ => select(base),
    }
}

pub fn has_prime(expr: &Expr) -> bool {
    expr.any(&mut |part| matches!(*part.kind, ExprKind::Next(_)))
}
