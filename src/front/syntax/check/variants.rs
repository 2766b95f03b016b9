//! Variants and optional values: their types, their cases, and `match`.

use itertools::Itertools;

use super::shapes::{filling, optional, record, variant, widen};
use super::{TypeChecker, build, count};
use crate::front::model::*;
use crate::front::syntax::ast;

pub const MAY_BE_NONE: &str = "it may be `none`: use `match`, or compare it with `none` and then read its `.value`";

/// The type that a literal has where `expected` is: it may fill an array, and be an optional value.
pub fn required(expected: &Type) -> &Type {
    let ty = filling(expected);
    ty.inside_optional().unwrap_or(ty)
}

/// The case that a name means where a type is `expected`, with the variant or optional type that has it.
pub fn find_case<'t>(expected: &'t Type, name: &str) -> Option<(&'t Type, usize)> {
    let case_in = |ty: &'t Type| Some((ty, ty.cases()?.iter().position(|case| case == name)?));
    case_in(filling(expected)).or_else(|| case_in(required(expected)))
}

/// A value of `ty` with this case.
fn with_case(ty: &Type, case: usize, payload: Expr, span: Span) -> Expr {
    let ty = widen(ty);
    let blank = |at: usize| build::constant(ty.part(at).default_value(), ty.part(at).clone(), span);
    let mut fields = (0..=ty.cases().map_or(0, <[_]>::len)).map(blank).collect_vec();
    fields[0] = build::constant(Value::int(case as i128), ty.part(0).clone(), span);
    fields[case + 1] = payload;
    build::expanded(Expr::new(ExprKind::Items(fields), ty, span), span)
}

/// The condition that a variant or an optional value has this case.
pub fn has_case(subject: &Expr, case: usize) -> Expr {
    let tag = if subject.ty.cases().is_some() { build::field(subject, 0) } else { subject.clone() };
    build::binary(BinaryOp::Equal, &tag, &build::constant(Value::int(case as i128), tag.ty.clone(), tag.span))
}

impl<'a> TypeChecker<'a> {
    pub(super) fn optional_type(&mut self, written: &'a ast::Type) -> Option<Type> {
        let inner = self.ty(written)?;
        if inner.inside_optional().is_some() {
            return self.advise(written.span, "this type has a `none` already", "tell the two apart with a `variant`");
        }
        Some(optional(inner))
    }

    pub(super) fn variant_type(&mut self, cases: &'a [(ast::Name, Vec<ast::Param>)]) -> Option<Type> {
        self.distinct("case", cases.iter().map(|(name, _)| name));
        let cases = self.each(cases, |this, (name, fields)| {
            if name.text == "case" {
                return this.advise(name.span, "a case cannot be called `case`", "`x.case` tells which case `x` has");
            }
            this.mention_spelled("item", name, None);
            Some((name.text.clone(), record(this.fields(fields)?)))
        });
        cases.map(variant)
    }

    /// Whether a name can only be understood as a case of the type that is expected.
    pub(super) fn is_case(&self, name: &str) -> bool {
        (matches!(name, "none" | "some") || self.project.cases.contains(name)) && !self.is_declared(name)
    }

    /// Among the cases of a variant, or the items of an enum.
    pub(super) fn case_named(&mut self, ty: &Type, name: &ast::Name) -> Option<usize> {
        let cases = if let Type::Enum(enumeration) = ty { &enumeration.items[..] } else { ty.cases()? };
        let position = cases.iter().position(|case| *case == name.text);
        position.inspect(|&case| self.mention_case(name.span, ty, case)).or_else(|| {
            let message = format!("`{ty}` has no case {}", self.model.sources.text(name.span));
            if ["default", "otherwise", "else"].contains(&name.text.as_str()) {
                return self.advise(name.span, message, "the pattern for all the rest is `_`");
            }
            self.report(self.unknown(message, &name.text, name.span, cases.iter().map(String::as_str)))
        })
    }

    /// `value` as one of the optional type `ty`.
    pub(super) fn present(&mut self, value: Expr, ty: &Type) -> Option<Expr> {
        let (span, value) = (value.span, self.convert(value, ty.inside_optional()?)?);
        Some(with_case(ty, 1, value, span))
    }

    /// `case` or `case(args)`.
    pub(super) fn construct(&mut self, ty: &Type, case: usize, args: &'a [ast::Expr], span: Span) -> Option<Expr> {
        self.mention_case(span, ty, case);
        let payload = match (ty.inside_optional(), ty.part(case + 1)) {
            (Some(inner), _) if case == 1 => {
                self.arity(args, 1, span)?;
                self.part(&args[0], "value", inner)?
            }
            (_, payload @ Type::Record(record)) => {
                let name = ast::Name { text: ty.cases()?[case].clone(), span };
                self.all_in_order(&name, args, &record.fields)?;
                let given = self.arrange(&name, args, &record.fields)?;
                let values =
                    self.each(given.into_iter().zip(&record.fields), |this, (arg, (field, ty))| match arg {
                        Some(arg) => this.part(arg, field, ty),
                        None => this.fail(span, format!("the field `{field}` has no value")),
                    })?;
                Expr::new(ExprKind::Items(values), widen(payload), span)
            }
            _ => unreachable!("the payload of a variant is a record"),
        };
        Some(with_case(ty, case, payload, span))
    }

    /// For each pattern, the condition that it is the one that fits, and its case unless it is `_`.
    pub(super) fn patterns(
        &mut self,
        subject: &Expr,
        patterns: impl Iterator<Item = &'a ast::Pattern>,
    ) -> Option<Vec<(Expr, Option<usize>)>> {
        let (ty, span) = (&subject.ty, subject.span);
        let tags = if ty.cases().is_some() { ty.part(0) } else { ty };
        let Type::Enum(enumeration) = tags else {
            let help = "it takes a variant, an optional value, an enum or a listed text; otherwise use `if`";
            return self.advise(span, format!("`match` cannot tell the values of `{ty}` apart"), help);
        };
        let mut left = (0..enumeration.items.len()).collect_vec();
        let tests = self.each(patterns, |this, pattern| {
            let is_rest = pattern.name.text == "_" && pattern.alphabet.is_none();
            if !is_rest && pattern.alphabet != enumeration.alphabet {
                return this.fail(pattern.name.span, format!("this is no pattern for `{ty}`"));
            }
            let case = if is_rest { None } else { Some(this.case_named(ty, &pattern.name)?) };
            let taken = left.extract_if(.., |other| case.is_none_or(|case| case == *other)).collect_vec();
            let fields = case.map_or(0, |case| fields_of(subject, case).len());
            if taken.is_empty() {
                return this.fail(pattern.name.span, "earlier patterns leave nothing for this one");
            } else if ![0, fields].contains(&pattern.fields.len()) {
                let message =
                    format!("`{}` has {}, not {}", pattern.name.text, count(fields, "field"), pattern.fields.len());
                return this.fail(pattern.name.span, message);
            }
            let test = build::any(&taken.into_iter().map(|case| has_case(subject, case)).collect_vec(), span);
            Some((test, case))
        })?;
        match left.first() {
            Some(&case) => {
                let missing = tags.show(&Value::int(case as i128));
                self.advise(span, format!("no pattern fits `{missing}`"), "add it, or `_` for all the rest")
            }
            None => Some(tests),
        }
    }

    /// Reads an arm, with the names that its pattern gives to the fields of its case.
    pub(super) fn with_fields<T>(
        &mut self,
        subject: &Expr,
        pattern: &'a ast::Pattern,
        case: Option<usize>,
        read: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.scope.locals.len();
        let named = pattern.fields.iter().zip(case.map_or(vec![], |case| fields_of(subject, case)));
        let named = named.filter(|(name, _)| name.text != "_").collect_vec();
        self.distinct("name", named.iter().map(|(name, _)| *name));
        for (name, field) in named {
            self.define(&name.text, Some(build::expanded(field, name.span)), name.span);
        }
        let arm = read(self);
        self.scope.locals.truncate(outer);
        arm
    }

    /// `match` as an expression.
    pub(super) fn matching(
        &mut self,
        subject: &'a ast::Expr,
        arms: &'a [(ast::Pattern, ast::Expr)],
        hint: Option<&Type>,
        span: Span,
    ) -> Option<Expr> {
        let subject = self.expr(subject, None)?;
        let meaning = self.sharing(vec![subject], |this, subject| {
            let tests = this.patterns(&subject[0], arms.iter().map(|(pattern, _)| pattern))?;
            // An arm that shows its type tells how to read those that do not.
            let order = (0..arms.len()).sorted_by_key(|&at| this.needs_hint(&arms[at].1)).collect_vec();
            let mut hint = hint.cloned();
            let values = this.each(&order, |this, &at| {
                let (pattern, arm) = &arms[at];
                let value =
                    this.with_fields(&subject[0], pattern, tests[at].1, |this| this.expr(arm, hint.as_ref()))?;
                hint.get_or_insert_with(|| value.ty.clone());
                Some(value)
            })?;
            let mut values = this.unify(values)?.0.into_iter().zip(order);
            let (last, _) = values.next_back()?;
            Some(values.rfold(last, |rest, (value, at)| build::choose(&tests[at].0, &value, &rest)))
        })?;
        Some(build::expanded(meaning, span))
    }
}

/// What a pattern for this case can name.
pub fn fields_of(subject: &Expr, case: usize) -> Vec<Expr> {
    if subject.ty.cases().is_none() {
        return vec![];
    }
    let payload = build::field(subject, case + 1);
    match &payload.ty {
        _ if subject.ty.inside_optional().is_some() && case == 1 => vec![payload],
        Type::Record(record) => (0..record.fields.len()).map(|at| build::field(&payload, at)).collect(),
        _ => vec![],
    }
}
