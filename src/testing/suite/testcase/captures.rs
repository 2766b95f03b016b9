//! The values that a tester has captured, and terms over them as expressions that it can compute.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::engines::trace::Vocabulary;
use crate::front::model::{BinaryOp, Phrase, RecordForm, Type, Value};
use crate::system::formula::{Name, Op, Term};
use crate::system::lower::leaves;
use crate::testing::ioco::{KNOWN, Variable, data_type};
use crate::testing::suite::{Expression, Operator};

/// A longer conjunction or disjunction is halved, so that the stored tree does not nest deeply.
const LONGEST_CHAIN: usize = 8;

#[derive(Default)]
pub struct Captures {
    /// The type and leaves of each variable.
    variables: FxHashMap<String, (Type, Vec<Term>)>,
    /// How the tester reads each leaf that it can read, and that leaf's type.
    readings: IndexMap<Term, (Expression, Type)>,
    /// How it reads each captured value that has parts.
    wholes: FxHashMap<(Type, Vec<Term>), Expression>,
    symbols: u64,
}

impl Captures {
    /// The leaves of the variable, which is made if it is new.
    pub fn variable(&mut self, name: &str, ty: &Type) -> Vec<Term> {
        if !self.variables.contains_key(name) {
            let leaves = self.symbols(ty);
            self.explain(Expression::Variable(name.into()), ty, &leaves, &[]);
            self.variables.insert(name.into(), (ty.clone(), leaves));
        }
        self.variables[name].1.clone()
    }

    /// New symbols for the leaves of a value.
    pub fn symbols(&mut self, ty: &Type) -> Vec<Term> {
        let symbol = |(sort, bounds)| {
            self.symbols += 1;
            Term::var(Name::Symbol(KNOWN + self.symbols), sort, bounds)
        };
        leaves::shape(ty).into_iter().map(symbol).collect()
    }

    pub fn count(&self) -> usize {
        self.variables.len()
    }

    pub fn declaration(&self, name: &str) -> Variable {
        Variable { name: name.into(), ty: data_type(&self.variables[name].0) }
    }

    /// Notes how to read `value` and its parts. It is there only if the `guards` hold, each behind those before it.
    fn explain(&mut self, value: Expression, ty: &Type, own: &[Term], guards: &[Expression]) {
        let guarded = |reading: Expression, ty: &Type| {
            let choose = |reading: Expression, guard: &Expression| {
                Expression::If(guard.clone().into(), reading.into(), blank(ty).into())
            };
            guards.iter().rfold(reading, choose)
        };
        let behind = |guard: Expression| [guards, &[guard]].concat();
        let whole = || Box::new(value.clone());
        if !has_parts(ty) {
            self.readings.insert(own[0], (guarded(value, ty), ty.clone()));
            return;
        }
        self.wholes.insert((ty.clone(), own.to_vec()), guarded(value.clone(), ty));
        match ty {
            Type::Array(_, item) => {
                for (at, own) in items(item, own).enumerate() {
                    self.explain(Expression::Item(whole(), at), item, own, guards);
                }
            }
            Type::List(capacity, item) => {
                let length = Expression::Length(whole());
                self.explain(length.clone(), &Type::Int, &own[..1], guards);
                for (at, own) in items(item, &own[1..]).take(capacity.unwrap_or(0)).enumerate() {
                    let inside = binary(Operator::Less, number(&Type::Int, at), length.clone());
                    self.explain(Expression::Item(whole(), at), item, own, &behind(inside));
                }
            }
            _ if let Some(key_type) = ty.key() => {
                let slot = ty.part(0).part(0);
                let look_up = if *slot == Type::Bool { Expression::Member } else { Expression::Entry };
                for (key, own) in ty.keys().iter().zip(items(slot, own)) {
                    self.explain(look_up(whole(), data_type(key_type), key_type.to_json(key)), slot, own, guards);
                }
            }
            _ if let Some(inner) = ty.inside_optional() => {
                let (tag, is_some) = (ty.part(0), binary(Operator::NotEqual, value.clone(), blank(ty)));
                let case = Expression::If(is_some.clone().into(), number(tag, 1).into(), number(tag, 0).into());
                self.explain(case, tag, &own[..1], guards);
                self.explain(Expression::Value(whole()), inner, &own[1..], &behind(is_some));
            }
            Type::Record(record) if record.form == RecordForm::Variant => {
                self.explain(Expression::Case(whole()), ty.part(0), &own[..1], guards);
                for (case, (name, payload, own)) in fields(ty, own).into_iter().skip(1).enumerate() {
                    let has_it = binary(Operator::Equal, Expression::Case(whole()), number(ty.part(0), case));
                    self.explain(Expression::Field(whole(), name.into()), payload, own, &behind(has_it));
                }
            }
            _ => {
                for (name, part, own) in fields(ty, own) {
                    self.explain(Expression::Field(whole(), name.into()), part, own, guards);
                }
            }
        }
    }

    /// A value, if the tester can compute it.
    pub fn value(mut self: &Self, ty: &Type, own: &[Term]) -> Option<Expression> {
        if own.iter().all(|leaf| leaf.is_ground()) {
            return Some(literal(ty, own));
        } else if !has_parts(ty) {
            let phrase = self.phrase_as(own[0], ty)?;
            return self.expression(&phrase, &mut vec![]);
        }
        self.wholes.get(&(ty.clone(), own.to_vec())).cloned().or_else(|| self.compose(ty, own))
    }

    /// A value from its parts. A set, a map or a function can only be sent as it was captured.
    fn compose(&self, ty: &Type, own: &[Term]) -> Option<Expression> {
        let of = |parts: Option<Vec<Expression>>| Some(Expression::Compose(data_type(ty), parts?));
        match ty {
            Type::Array(_, item) => of(items(item, own).map(|own| self.value(item, own)).collect()),
            Type::List(Some(capacity), item) => self.select(own[0], capacity + 1, |length| {
                of(items(item, &own[1..]).take(length).map(|own| self.value(item, own)).collect())
            }),
            _ if let Some(inner) = ty.inside_optional() => self.select(own[0], 2, |case| match case {
                0 => Some(blank(ty)),
                _ => of(Some(vec![self.value(inner, &own[1..])?])),
            }),
            _ if let Some(cases) = ty.cases() => self.select(own[0], cases.len(), |case| {
                let (name, payload, own) = fields(ty, own)[case + 1];
                match self.value(payload, own)? {
                    Expression::Literal(_, fields) => {
                        Some(Expression::Literal(data_type(ty), serde_json::json!({ name: fields })))
                    }
                    fields => Some(Expression::Variant(data_type(ty), name.into(), fields.into())),
                }
            }),
            Type::Record(_) if ty.form().is_none() => {
                of(fields(ty, own).into_iter().map(|(_, part, own)| self.value(part, own)).collect())
            }
            _ => None,
        }
    }

    /// The one among so many alternatives whose number is the `selector`.
    fn select(
        &self,
        selector: Term,
        count: usize,
        alternative: impl Fn(usize) -> Option<Expression>,
    ) -> Option<Expression> {
        let is_it = |at: usize| selector.equals(Term::int(at));
        let mut possible = (0..count).rev().filter(|&at| !is_it(at).is_false());
        let last = alternative(possible.next()?)?;
        possible.try_fold(last, |rest, at| {
            Some(Expression::If(self.term(is_it(at))?.into(), alternative(at)?.into(), rest.into()))
        })
    }

    /// A consequence of `condition` that the tester can check.
    pub fn weaken(&self, condition: Term) -> Term {
        self.approximate(condition, true)
    }

    fn approximate(&self, condition: Term, upward: bool) -> Term {
        match condition.op() {
            Op::Not => !self.approximate(condition.args()[0], !upward),
            Op::And => Term::all(condition.args().iter().map(|&part| self.approximate(part, upward))),
            _ if self.term(condition).is_some() => condition,
            _ => Term::bool(upward),
        }
    }

    /// A term that is no item of an enum, if the tester can compute it.
    pub fn term(mut self: &Self, term: Term) -> Option<Expression> {
        let phrase = self.phrase(term)?;
        self.expression(&phrase, &mut vec![])
    }

    /// The phrase as it is stored, if a tester has all its operators. It is evaluated only where all of `known` holds.
    fn expression(&self, phrase: &Phrase, known: &mut Vec<Expression>) -> Option<Expression> {
        let mut part = |part: &Phrase| self.expression(part, known).map(Box::new);
        Some(match phrase {
            Phrase::Literal(ty, value) => constant(ty, value),
            Phrase::Atom(position) => {
                let mut reading = &self.readings[position.parse::<usize>().ok()?].0;
                while let Expression::If(guard, inner, _) = reading
                    && known.contains(guard)
                {
                    reading = inner;
                }
                reading.clone()
            }
            Phrase::Group(inner) => *part(inner)?,
            Phrase::Not(operand) => Expression::Not(part(operand)?),
            Phrase::Infix(first, rest) => self.infix(first, rest, known)?,
            Phrase::If(parts) => Expression::If(part(&parts[0])?, part(&parts[1])?, part(&parts[2])?),
            Phrase::Convert(Type::Real, integer) => match &**integer {
                Phrase::Literal(_, number) => constant(&Type::Real, number),
                _ => Expression::Real(part(integer)?),
            },
            _ => return None,
        })
    }

    fn infix(&self, first: &Phrase, rest: &[(BinaryOp, Phrase)], known: &mut Vec<Expression>) -> Option<Expression> {
        let outer = known.len();
        let mut operands = vec![];
        for phrase in std::iter::once(first).chain(rest.iter().map(|(_, phrase)| phrase)) {
            let operand = self.expression(phrase, known)?;
            if rest[0].0 == BinaryOp::And {
                known.push(operand.clone());
            }
            operands.push(operand);
        }
        known.truncate(outer);
        let operators: Vec<_> = rest.iter().map(|(op, _)| Operator::of(*op)).collect::<Option<_>>()?;
        chain(&operands, &operators)
    }
}

/// The operands with an operator between each two.
fn chain(operands: &[Expression], operators: &[Operator]) -> Option<Expression> {
    let Some(&operator) = operators.last() else { return operands.first().cloned() };
    let is_long = matches!(operator, Operator::And | Operator::Or) && operators.len() >= LONGEST_CHAIN;
    let at = if is_long { operators.len() / 2 } else { operators.len() - 1 };
    let (left, right) = (chain(&operands[..=at], &operators[..at])?, chain(&operands[at + 1..], &operators[at + 1..])?);
    // Not every test language leaves a division by zero unevaluated in the branch that is not taken.
    if matches!(operator, Operator::Divide | Operator::Remainder) && !matches!(right, Expression::Literal(..)) {
        return None;
    }
    Some(binary(operator, left, right))
}

impl Vocabulary for &Captures {
    const HAS_MINUS_SIGN: bool = false;
    const NAMES_LEAST_VALUES: bool = true;

    /// A phrase cannot tell all kinds of reading apart, so in one a reading goes by its position.
    fn read(&mut self, variable: Term) -> Option<Phrase> {
        self.readings.get_index_of(&variable).map(|position| Phrase::atom(position.to_string()))
    }

    fn enum_of(&self, term: Term) -> Option<Type> {
        self.readings.get(&term).map(|(_, ty)| ty.clone()).filter(|ty| matches!(ty, Type::Enum(_)))
    }
}

fn has_parts(ty: &Type) -> bool {
    matches!(ty, Type::Array(..) | Type::List(..) | Type::Record(_) | Type::Function(..))
}

/// The leaves of each item.
fn items<'l>(item: &Type, leaves: &'l [Term]) -> std::slice::Chunks<'l, Term> {
    leaves.chunks(leaves::width(item).max(1))
}

/// The name, type and leaves of each field, if the type is a record.
fn fields<'t>(ty: &'t Type, mut leaves: &'t [Term]) -> Vec<(&'t str, &'t Type, &'t [Term])> {
    let Type::Record(record) = ty else { return vec![] };
    let mut take = |part: &Type| leaves.split_off(..leaves::width(part)).unwrap_or_default();
    record.fields.iter().map(|(name, part)| (name.as_str(), part, take(part))).collect()
}

/// A test of an optional value's case is written as a comparison with `none`.
fn binary(operator: Operator, left: Expression, right: Expression) -> Expression {
    if let (Operator::Equal, Expression::If(test, then, otherwise)) = (operator, &left)
        && let Expression::Binary(Operator::NotEqual, optional, none) = &**test
        && let (Expression::Literal(..), Expression::Literal(..)) = (&**then, &**otherwise)
        && (**then == right) != (**otherwise == right)
        && matches!(right, Expression::Literal(..))
    {
        let operator = if **then == right { Operator::NotEqual } else { Operator::Equal };
        return Expression::Binary(operator, optional.clone(), none.clone());
    }
    Expression::Binary(operator, left.into(), right.into())
}

fn number(ty: &Type, number: usize) -> Expression {
    constant(ty, &Value::int(number as i128))
}

fn blank(ty: &Type) -> Expression {
    constant(ty, &ty.default_value())
}

pub fn literal(ty: &Type, own: &[Term]) -> Expression {
    constant(ty, &leaves::decode(ty, own))
}

fn constant(ty: &Type, value: &Value) -> Expression {
    let json = if matches!(ty, Type::Function(..)) { ty.show(value).into() } else { ty.to_json(value) };
    Expression::Literal(data_type(ty), json)
}
