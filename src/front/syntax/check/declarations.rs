//! Constants, types, definitions, agents and attributes.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::names::{Meaning, Namespace, Resolution, Source};
use super::shapes::{cells, widen};
use super::{TypeChecker, build};
use crate::front::model::*;
use crate::front::syntax::{ast, limits};

impl<'a> TypeChecker<'a> {
    pub(super) fn declare_data(&mut self) {
        let project = self.project;
        for constant in &project.constants {
            self.declare(Namespace::Value(None), &constant.name, Resolution::Pending(Source::Constant(constant)));
        }
        for (name, value) in self.defines {
            let constants = || project.constants.iter().map(|constant| constant.name.text.as_str());
            if !constants().any(|constant| constant == name) {
                let message = format!("-D names `{name}`, but the model has no such constant");
                self.errors.push(self.unknown(message, name, value.span, constants()));
            }
        }
        for alias in &project.aliases {
            if super::types::built_in(&alias.name.text).is_some() {
                self.error(alias.name.span, format!("`{}` is a built-in type", alias.name.text));
            }
            self.declare(Namespace::Type, &alias.name, Resolution::Pending(Source::Alias(&alias.ty)));
        }
        self.declare_members(&project.members, None);
        for definition in &project.definitions {
            self.declare(Namespace::Value(None), &definition.name, Resolution::Pending(Source::Definition(definition)));
        }
        for message in &project.messages {
            self.declare(Namespace::Message, &message.name, Resolution::Pending(Source::Message(message)));
        }
        for (position, block) in project.blocks.iter().enumerate() {
            self.declare_position(Namespace::Block, &block.name, position);
        }
        for channel in &project.channels {
            self.declare(Namespace::Value(None), &channel.name, Resolution::Pending(Source::Channel(channel)));
        }
        self.survey_traffic();
        self.declare_items();
    }

    fn declare_members(&mut self, members: &'a [ast::Member], owner: Option<AgentId>) {
        for ast::Member { name, kind } in members {
            let span = name.span;
            let full =
                owner.map_or(name.text.clone(), |owner| format!("{}.{}", self.model.agents[owner].name, name.text));
            match kind {
                ast::MemberKind::Agent { is_actor, is_protected, copies, members } => {
                    let is_actor = *is_actor || owner.is_some_and(|owner| self.model.agents[owner].is_actor);
                    let id = self.model.agents.push(Agent { name: full, parent: owner, copies: None, is_actor, span });
                    if *is_protected {
                        self.model.protections.push(Protection { agent: id, ..Protection::default() });
                    }
                    let state = Resolution::Pending(Source::Agent(id, copies.as_ref()));
                    let global = self.declare(Namespace::Agent(owner), name, state);
                    self.names.agents.push(global);
                    self.declare_members(members, Some(id));
                }
                ast::MemberKind::Variable { ty, initial, bookkeeping } => {
                    let id = self.declare_attribute(full, owner, false, span);
                    self.model.attributes[id].bookkeeping = *bookkeeping;
                    self.declare(
                        Namespace::Value(owner),
                        name,
                        Resolution::Pending(Source::Variable(id, ty, initial.as_ref())),
                    );
                }
                ast::MemberKind::Timer { size } => {
                    let id = self.declare_attribute(full, owner, true, span);
                    self.declare(Namespace::Value(owner), name, Resolution::Pending(Source::Timer(id, size.as_ref())));
                }
            }
        }
    }

    /// Its type and first value come with [`Self::complete_attribute`].
    pub(super) fn declare_attribute(
        &mut self,
        name: String,
        owner: Option<AgentId>,
        generated: bool,
        span: Span,
    ) -> AttributeId {
        // Traces list attributes by name, so a generated one must not take another's.
        let uses = *self.names.attributes.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        let name = if uses > 1 { format!("{name}#{uses}") } else { name };
        self.model.attributes.push(Attribute {
            name,
            ty: Type::Bool,
            initial: None,
            owner,
            generated,
            bookkeeping: None,
            span,
        })
    }

    /// Enums with the same items are one type.
    fn declare_items(&mut self) {
        let mut known: FxHashMap<Vec<String>, Type> = FxHashMap::default();
        for names in &self.project.enumerations {
            self.distinct("item", names);
            let items: Vec<String> = names.iter().map(|name| name.text.clone()).collect();
            let ty = known.entry(items.clone()).or_insert_with(|| {
                let ty = Type::Enum(Arc::new(Enumeration { items, alphabet: None }));
                for (number, name) in names.iter().enumerate() {
                    self.names.items.entry(&name.text).or_default().push((ty.clone(), number));
                    let is_imported = self.model.sources[name.span.file].original_lines.is_some();
                    if self.names.find(Namespace::Value(None), &name.text).is_some() && !is_imported {
                        let warning =
                            Diagnostic::warning(name.span, format!("another `{}` hides this item", name.text));
                        self.warnings.push(warning.with_help(format!("rename one, or write `Type.{}`", name.text)));
                    }
                }
                ty
            });
            self.names.enumerations.push(ty.clone());
        }
    }

    pub(super) fn resolve_data(&mut self) {
        for global in 0..self.names.globals.len() {
            self.force(global);
        }
        for constant in &self.project.constants {
            if let Some(Meaning::Value(expr)) = self.lookup(Namespace::Value(None), &constant.name)
                && let ExprKind::Constant(value) = &*expr.kind
            {
                self.model.constants.push((constant.name.text.clone(), expr.ty.clone(), value.clone()));
            }
        }
    }

    pub(super) fn resolve(&mut self, name: &ast::Name, source: Source<'a>) -> Option<Meaning> {
        Some(match source {
            Source::Constant(constant) => Meaning::Value(self.named_constant(constant)?),
            Source::Definition(definition) => Meaning::Definition(self.definition(definition)?),
            Source::Alias(ty) => Meaning::Type(self.ty(ty)?),
            Source::Timer(id, size) => Meaning::Value(self.declare_timer(id, size, name.span)?),
            Source::Message(message) => Meaning::Type(self.declare_message(message)?),
            Source::Channel(channel) => Meaning::Value(self.channel(channel)?),
            Source::Agent(id, copies) => {
                if let Some(copies) = copies {
                    self.model.agents[id].copies = Some(self.size(copies, 1)?);
                }
                Meaning::Agent(id)
            }
            Source::Variable(id, ty, initial) => {
                let ty = self.ty(ty)?;
                let initial = initial.and_then(|initial| self.constant_of(initial, &ty));
                Meaning::Value(self.complete_attribute(id, ty, initial, name.span)?)
            }
        })
    }

    fn named_constant(&mut self, constant: &'a ast::Definition) -> Option<Expr> {
        let replacement = self.defines.iter().rfind(|(name, _)| *name == constant.name.text).map(|(_, value)| value);
        let (ty, value) = match &constant.ty {
            Some(ty) => {
                let ty = self.ty(ty)?;
                let value = self.constant_of(replacement.unwrap_or(&constant.body), &ty)?;
                (ty, value)
            }
            None => {
                let body = self.expr(&constant.body, None)?;
                // The type of a text is that text alone, so a replacement brings its own.
                let body = match replacement.filter(|_| body.ty.listed().is_some()) {
                    Some(replacement) => self.listed_text(replacement)?,
                    None => body,
                };
                let ty = widen(&body.ty);
                let value = match replacement {
                    Some(replacement) => self.constant_of(replacement, &ty)?,
                    None => self.evaluate(&body)?,
                };
                (ty, value)
            }
        };
        Some(build::constant(value, ty, constant.name.span))
    }

    fn definition(&mut self, definition: &'a ast::Definition) -> Option<DefinitionId> {
        let params = self.bind_all(&definition.params);
        let name = &definition.name.text;
        let body = match &definition.ty {
            Some(ty) => {
                let ty = self.ty(ty)?;
                let body = self.typed(&definition.body, &ty)?;
                self.narrow(body, ty, name)
            }
            None => self.expr(&definition.body, None)?,
        };
        let summary = self.reusable(&body)?;
        let definition = Definition { name: name.clone(), params: params?, body };
        self.summaries.push(summary);
        Some(self.model.definitions.push(definition))
    }

    /// `value`, but a `range` fault if it is outside `ty`: it is passed through a parameter of that type.
    pub(super) fn narrow(&mut self, value: Expr, ty: Type, name: &str) -> Expr {
        if widen(&ty) == ty || value.ty == ty || matches!(&*value.kind, ExprKind::Constant(value) if ty.contains(value))
        {
            return value;
        }
        let param = self.model.bindings.push(Binding { name: name.into(), ty: ty.clone() });
        let body = self.binding(param, value.span);
        self.summaries.push(self.summarize(&body));
        let identity = self.model.definitions.push(Definition { name: String::new(), params: vec![param], body });
        Expr::new(ExprKind::Call(identity, vec![value.clone()]), ty, value.span)
    }

    /// The sizes of an agent and those around it that have copies, outermost first.
    pub(super) fn copies(&mut self, agent: Option<AgentId>) -> Option<Vec<usize>> {
        let Some(agent) = agent else { return Some(vec![]) };
        self.force(self.names.agents[agent])?;
        let mut sizes = self.copies(self.model.agents[agent].parent)?;
        sizes.extend(self.model.agents[agent].copies);
        Some(sizes)
    }

    /// Gives an attribute its type and first value, repeated for each copy of its owner.
    pub(super) fn complete_attribute(
        &mut self,
        id: AttributeId,
        mut ty: Type,
        mut initial: Option<Value>,
        span: Span,
    ) -> Option<Expr> {
        let sizes = self.copies(self.model.attributes[id].owner)?;
        let before = self.cells;
        self.cells = before.saturating_add(sizes.iter().fold(cells(&ty), |all, size| all.saturating_mul(*size)));
        if before > limits::CELLS {
            return None;
        } else if self.cells > limits::CELLS {
            return self.fail(span, format!("with this one, the attributes hold more than {} values", limits::CELLS));
        }
        for size in sizes.into_iter().rev() {
            ty = Type::Array(size, ty.into());
            initial = initial.map(|value| Value::Items(vec![value; size]));
        }
        let attribute = &mut self.model.attributes[id];
        (attribute.ty, attribute.initial) = (ty.clone(), initial);
        Some(Expr::new(ExprKind::Attribute(id), ty, span))
    }
}
