//! What a tester computes while it plays a tree: its captured values, and the answer that a message fits.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::{Answer, DataType, Expression, Operator, Pattern, Suite, Wait};
use crate::front::model::{Type, Value, operations};
use crate::testing::ioco::Logged;

#[derive(Clone, Default)]
pub struct Bindings(FxHashMap<String, (Json, bool)>);

impl Bindings {
    /// The first answer that `message` fits. Its captures are kept.
    pub fn answer<'w>(&mut self, suite: &Suite, wait: &'w Wait, message: &Logged) -> Option<&'w Answer> {
        let args = message.args.as_deref().unwrap_or_default();
        wait.answers.iter().find(|answer| {
            let signature = &suite.messages[answer.message];
            (&answer.from, &answer.to, &signature.name) == (&message.from, &message.to, &message.name)
                && args.len() == answer.args.len()
                && answer
                    .args
                    .iter()
                    .zip(args)
                    .zip(&signature.params)
                    .all(|((pattern, arg), param)| arg.as_ref().is_some_and(|arg| self.fits(pattern, arg, &param.ty)))
                && answer.constraint.as_ref().is_none_or(|it| self.json(it) == Some(true.into()))
        })
    }

    fn fits(&mut self, pattern: &Pattern, arg: &Json, ty: &DataType) -> bool {
        let is_real = *ty == DataType::Real;
        match pattern {
            Pattern::Equal(value) => {
                self.value(value).is_some_and(|(value, _)| canonical(ty, &value) == canonical(ty, arg))
            }
            Pattern::Capture(name) => {
                self.0.insert(name.clone(), (canonical(ty, arg), is_real));
                true
            }
        }
    }

    /// None if a captured value is not of its type.
    pub fn json(&self, expression: &Expression) -> Option<Json> {
        self.value(expression).map(|(value, _)| value)
    }

    /// With whether it is known to be a real.
    fn value(&self, expression: &Expression) -> Option<(Json, bool)> {
        let holds = |part: &Expression| self.json(part)?.as_bool();
        Some(match expression {
            Expression::Literal(ty, value) => (value.clone(), *ty == DataType::Real),
            Expression::Variable(name) => self.0.get(name)?.clone(),
            Expression::Not(operand) => ((!holds(operand)?).into(), false),
            Expression::If(condition, then, otherwise) => {
                self.value(if holds(condition)? { then } else { otherwise })?
            }
            Expression::Item(list, at) => (self.json(list)?.get(at)?.clone(), false),
            Expression::Field(record, name) => (self.json(record)?.get(name)?.clone(), false),
            Expression::Length(list) => (self.json(list)?.as_array()?.len().into(), false),
            Expression::Real(integer) => (self.json(integer)?.to_string().into(), true),
            Expression::Case(variant) => (self.json(variant)?.as_object()?.keys().next()?.clone().into(), false),
            Expression::Value(optional) => self.value(optional).filter(|(value, _)| !value.is_null())?,
            Expression::Member(set, ty, key) => {
                (self.json(set)?.as_array()?.contains(&canonical(ty, key)).into(), false)
            }
            Expression::Entry(map, ty, key) => {
                let (map, key) = (self.json(map)?, canonical(ty, key));
                (map.as_array()?.iter().find(|pair| pair[0] == key).map_or(Json::Null, |pair| pair[1].clone()), false)
            }
            Expression::Compose(ty, parts) => {
                let mut parts: Vec<Json> = parts.iter().map(|part| self.json(part)).collect::<Option<_>>()?;
                let whole = match ty {
                    DataType::Record(fields) => fields.iter().map(|field| field.name.clone()).zip(parts).collect(),
                    DataType::Optional(_) => parts.pop()?,
                    _ => parts.into(),
                };
                (whole, false)
            }
            Expression::Variant(_, case, fields) => (serde_json::json!({ case: self.json(fields)? }), false),
            Expression::Binary(Operator::And, a, b) => ((holds(a)? && holds(b)?).into(), false),
            Expression::Binary(Operator::Or, a, b) => ((holds(a)? || holds(b)?).into(), false),
            Expression::Binary(operator, a, b) => binary(*operator, self.value(a)?, self.value(b)?)?,
        })
    }
}

fn binary(operator: Operator, (a, a_is_real): (Json, bool), (b, b_is_real): (Json, bool)) -> Option<(Json, bool)> {
    if let Operator::Equal | Operator::NotEqual = operator {
        return Some(((same(&a, &b, a_is_real || b_is_real) == (operator == Operator::Equal)).into(), false));
    }
    let is_real = a_is_real || b_is_real || a.is_string() || b.is_string();
    let ty = if is_real { Type::Real } else { Type::Int };
    let value = operations::binary(operator.op(), &ty, &ty.from_json(&a)?, &ty.from_json(&b)?)?;
    Some((ty.to_json(&value), is_real && !matches!(value, Value::Bool(_))))
}

fn same(a: &Json, b: &Json, is_real: bool) -> bool {
    a == b || (is_real && Type::Real.from_json(a).is_some_and(|a| Type::Real.from_json(b) == Some(a)))
}

/// One spelling for each value: sets and maps sorted, hexadecimal text in lower case, and reals in lowest terms.
fn canonical(ty: &DataType, value: &Json) -> Json {
    let sorted = |items: Vec<Json>| items.into_iter().sorted_by_cached_key(Json::to_string).collect();
    match (ty, value) {
        (DataType::Bytes, Json::String(digits)) => digits.to_ascii_lowercase().into(),
        (DataType::Real, _) if let Some(number) = Type::Real.from_json(value) => Type::Real.to_json(&number),
        (DataType::Optional(inner), _) => canonical(inner, value),
        (DataType::List(item), Json::Array(items)) => items.iter().map(|it| canonical(item, it)).collect(),
        (DataType::Set(member), Json::Array(members)) => {
            sorted(members.iter().map(|it| canonical(member, it)).collect())
        }
        (DataType::Map(key, item), Json::Array(pairs)) => {
            sorted(pairs.iter().map(|pair| [canonical(key, &pair[0]), canonical(item, &pair[1])].into()).collect())
        }
        (DataType::Record(fields) | DataType::Variant(fields), Json::Object(given)) => {
            let known = fields.iter().filter_map(|field| Some((field, given.get(&field.name)?)));
            known.map(|(field, value)| (field.name.clone(), canonical(&field.ty, value))).collect()
        }
        _ => value.clone(),
    }
}
