//! Sets and maps over finite types, as arrays with a slot for each key.

use itertools::Itertools;

use super::TypeChecker;
use super::build::{self, binary, int};
use super::references::inside_prime;
use super::shapes::{contains, keyed, widen};
use super::variants::has_case;
use crate::front::model::BinaryOp::*;
use crate::front::model::*;
use crate::front::syntax::{ast, limits};

/// The slot at each position.
fn slots(keyed: &Expr) -> impl Iterator<Item = Expr> {
    let all = build::field(keyed, 0);
    let size = if let Type::Array(size, _) = all.ty { size } else { 0 };
    (0..size).map(move |at| build::index(&all, &int(at as i128, all.span)))
}

/// The condition that a slot holds an entry.
fn is_filled(slot: Expr) -> Expr {
    if slot.ty == Type::Bool { slot } else { has_case(&slot, 1) }
}

fn from_slots(ty: &Type, slots: Vec<Expr>, span: Span) -> Expr {
    let ty = widen(ty);
    let all = Expr::new(ExprKind::Items(slots), ty.part(0).clone(), span);
    Expr::new(ExprKind::Items(vec![all]), ty, span)
}

impl<'a> TypeChecker<'a> {
    /// A set, or with a `value` a map.
    pub(super) fn keyed_type(&mut self, written: &'a ast::Type, value: Option<&'a ast::Type>) -> Option<Type> {
        let slot = value.map_or(Some(Type::Bool), |value| self.optional_type(value));
        let key = self.ty(written)?;
        let has_function = contains(&key, &|part| matches!(part, Type::Function(..)));
        let Some(keys) = key.values(limits::KEYS).filter(|_| !has_function) else {
            let message = format!("a key needs a type with at most {} values, and no function", limits::KEYS);
            return self.advise(written.span, message, format!("for more, use a function: `fn({key}) -> bool`"));
        };
        Some(keyed(if value.is_some() { RecordForm::Map(key) } else { RecordForm::Set(key) }, keys.len(), slot?))
    }

    /// Where a set or a map of type `ty` keeps a key. It is out of bounds for one outside the type of the keys.
    fn position_of(&mut self, ty: &Type, written: &'a ast::Expr) -> Option<Expr> {
        let (key, span) = (self.typed(written, ty.key()?)?, written.span);
        let position = match ty.key()? {
            Type::Enum(_) | Type::Range(0, _) => return Some(key),
            Type::Range(low, _) => binary(Subtract, &key, &int(*low, span)),
            other => self.sharing(vec![key], |this, key| {
                let keys = ty.keys();
                this.spend(keys.len() * super::shapes::cells(other), span)?;
                let numbers = keys.into_iter().zip(1..).map(|(value, number)| {
                    let is_it = binary(Equal, &key[0], &build::constant(value, other.clone(), span));
                    build::choose(&is_it, &int(number, span), &int(0, span))
                });
                let number = build::balanced(&numbers.collect_vec(), &mut |a, b| binary(Add, a, b))?;
                Some(binary(Subtract, &number, &int(1, span)))
            })?,
        };
        Some(build::expanded(position, span))
    }

    /// `keyed[key]`: whether a set has the key, or the optional value of a map.
    pub(super) fn entry(&mut self, keyed: &Expr, key: &'a ast::Expr) -> Option<Expr> {
        let position = self.position_of(&keyed.ty, key)?;
        Some(inside_prime(keyed, &[&position], |keyed| build::index(&build::field(keyed, 0), &position)))
    }

    /// `{ a, b }` or `{ a -> x, b -> y }`. Of two values for one key the later counts.
    pub(super) fn members(
        &mut self,
        written: &'a [(ast::Expr, Option<ast::Expr>)],
        hint: Option<&Type>,
        span: Span,
    ) -> Option<Expr> {
        let Some(ty) = hint.filter(|hint| hint.key().is_some()) else {
            return match hint {
                Some(other) => self.fail(span, format!("expected `{other}`, found a set or a map")),
                None => self.advise(
                    span,
                    "nothing here tells the type of this set or map",
                    "name it with `const S: set of T = …`",
                ),
            };
        };
        let (Type::Array(size, slot), is_set) = (ty.part(0), matches!(ty.form(), Some(RecordForm::Set(_)))) else {
            return None;
        };
        self.spend(size * (1 + written.len()), span)?;
        let entries = self.each(written, |this, (key, value)| {
            let position = this.position_of(ty, key)?;
            let position = match this.is_constant(&position) {
                true => this.constant_position(&position, *size, ty)?,
                false => this.narrow(Expr { ty: Type::Int, ..position }, Type::Range(0, *size as i128 - 1), "position"),
            };
            match value {
                None if is_set => Some((position, build::truth(true, span))),
                Some(value) if !is_set => {
                    let value = match value.name() {
                        // The key has some value, so `none` is not among those left open.
                        Some("_") => this.part(value, "value", slot.inside_optional()?)?,
                        _ => this.typed(value, slot)?,
                    };
                    Some((position, this.convert(value, slot)?))
                }
                _ => this.fail(
                    key.span,
                    format!("an entry of `{ty}` is written `{}`", if is_set { "key" } else { "key -> value" }),
                ),
            }
        })?;
        let (known, chosen): (Vec<_>, Vec<_>) =
            entries.iter().partition(|(at, _)| matches!(*at.kind, ExprKind::Constant(_)));
        if chosen.len() > limits::NESTING || !chosen.is_empty() && known.len() > limits::NESTING {
            return self.fail(
                span,
                format!("with keys that are not constant, there may be at most {} entries", limits::NESTING),
            );
        }
        let mut slots = vec![build::constant(widen(slot).default_value(), widen(slot), span); *size];
        for (position, value) in &entries {
            for (at, slot) in slots.iter_mut().enumerate() {
                *slot = match &*position.kind {
                    ExprKind::Constant(key) if key.as_int() == Some(at as i128) => value.clone(),
                    ExprKind::Constant(_) => continue,
                    _ => build::choose(&binary(Equal, position, &int(at as i128, span)), value, slot),
                };
            }
        }
        Some(build::expanded(from_slots(ty, slots, span), span))
    }

    fn constant_position(&mut self, position: &Expr, size: usize, ty: &Type) -> Option<Expr> {
        match self.evaluate(position)?.as_int().filter(|at| (0..size as i128).contains(at)) {
            Some(at) => Some(int(at, position.span)),
            None => self.fail(position.span, format!("this key is outside `{}`", ty.key()?)),
        }
    }

    /// The set whose slots are those of two others, joined by `join`.
    pub(super) fn combine_sets(&mut self, a: Expr, b: Expr, join: fn(&Expr, &Expr) -> Expr) -> Option<Expr> {
        if !matches!(a.ty.form(), Some(RecordForm::Set(_))) {
            return self.fail(a.span, format!("expected a set, found `{}`", a.ty));
        }
        let (b, ty, span) = (self.convert(b, &a.ty)?, a.ty.clone(), a.span);
        let last = b.span;
        self.spend(super::shapes::cells(&ty), span)?;
        let meaning = self.sharing(vec![a, b], |_, sets| {
            Some(from_slots(&ty, slots(&sets[0]).zip(slots(&sets[1])).map(|(a, b)| join(&a, &b)).collect(), span))
        })?;
        Some(build::expanded_operation(meaning, span, last))
    }

    pub(super) fn cardinality(&mut self, keyed: Expr) -> Option<Expr> {
        self.spend(super::shapes::cells(&keyed.ty), keyed.span)?;
        self.sharing(vec![keyed], |_, keyed| build::how_many(slots(&keyed[0]).map(is_filled)))
    }

    /// `contains(whole, member)`, of a set, the keys of a map, an array or a list.
    pub(super) fn has_member(&mut self, whole: Expr, member: &'a ast::Expr, span: Span) -> Option<Expr> {
        let meaning = match &whole.ty {
            Type::Array(_, item) | Type::List(_, item) => {
                let member = self.expr(member, Some(item))?;
                self.sharing(vec![whole.clone(), member], |this, both| this.has_item(&both[0], &both[1]))?
            }
            ty if ty.key().is_some() => {
                let Type::Array(size, _) = *ty.part(0) else { return None };
                let position = self.position_of(ty, member)?;
                self.sharing(vec![position], |_, at| {
                    let fits = binary(
                        And,
                        &binary(LessEqual, &int(0, span), &at[0]),
                        &binary(Less, &at[0], &int(size as i128, span)),
                    );
                    Some(binary(And, &fits, &is_filled(build::index(&build::field(&whole, 0), &at[0]))))
                })?
            }
            other => return self.fail(whole.span, format!("expected a set, a map, a list or a text, found `{other}`")),
        };
        Some(build::expanded(meaning, span))
    }

    fn has_item(&mut self, items: &Expr, wanted: &Expr) -> Option<Expr> {
        let span = items.span;
        let length = || Expr::new(ExprKind::List(ListRead::Len, items.clone()), Type::Int, span);
        let (positions, count) = match items.ty {
            Type::Array(size, _) => (Type::Range(0, size as i128 - 1), int(size as i128, span)),
            Type::List(Some(capacity), _) => (Type::Range(0, capacity.max(1) as i128 - 1), length()),
            _ => (Type::Int, length()),
        };
        let (id, at) = self.fresh("position", positions, span);
        let (item, wanted) = self.unify_pair(build::index(items, &at), wanted.clone())?;
        let is_inside = binary(And, &binary(LessEqual, &int(0, span), &at), &binary(Less, &at, &count));
        let is_it = binary(And, &is_inside, &binary(Equal, &item, &wanted));
        Some(Expr::new(ExprKind::Quantified(Quantifier::Exists, id, is_it), Type::Bool, span))
    }
}
