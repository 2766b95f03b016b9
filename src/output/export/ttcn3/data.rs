//! Types, values and expressions in TTCN-3, and the definitions that they need.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;

use super::string;
use crate::front::model::Names;
use crate::output::export::text::{identifier, put};
use crate::testing::suite::{DataType, Expression, Operator, Suite, Variable, plain};

/// The variables of one test: by their names in the suite, each with its name here.
pub type Scope<'a> = IndexMap<&'a str, (String, &'a DataType)>;

#[derive(Default)]
pub struct TtcnData {
    names: Names,
    definitions: String,
    types: IndexMap<DataType, String>,
    /// Constants and functions, by what they stand for.
    helpers: IndexMap<String, String>,
    /// The template of each of the suite's messages, which is also its alternative in `Body`, and its fields.
    pub messages: Vec<(String, Vec<String>)>,
}

impl TtcnData {
    pub fn new(suite: &Suite) -> TtcnData {
        let mut data = TtcnData::default();
        let mut alternatives = vec![];
        for signature in &suite.messages {
            let name = data.names.fresh(format!("m_{}", identifier(&signature.name)));
            let record = format!("M{}", &name[1..]);
            let (fields, declarations) = (field_names(&signature.params), data.fields(&signature.params));
            let params = declarations.iter().map(|declaration| format!(", template {declaration}")).join("");
            let out = &mut data.definitions;
            put!(out, "  type record {record} {}", braces(&declarations));
            put!(out, "  template Message {name}(universal charstring source, universal charstring target{params}) :=");
            put!(out, "    {{ source, target, {{ {name} := {} }} }}\n", braces(&fields));
            alternatives.push(format!("{record} {name}"));
            data.messages.push((name, fields));
        }
        // A union may not be empty.
        let mut alternatives = alternatives.into_iter().pad_using(1, |_| "boolean unused".to_owned());
        put!(data.definitions, "  type union Body {{\n    {}\n  }}", alternatives.join(",\n    "));
        data
    }

    pub fn definitions(self) -> String {
        self.definitions
    }

    fn fields(&mut self, fields: &[Variable]) -> Vec<String> {
        let declare = |(field, name): (&Variable, String)| format!("{} {name}", self.type_name(&field.ty, &field.name));
        fields.iter().zip(field_names(fields)).map(declare).collect()
    }

    /// The suite's types have no names, so each is called after its first use.
    pub fn type_name(&mut self, ty: &DataType, purpose: &str) -> String {
        if let Some(name) = self.types.get(ty) {
            return name.clone();
        }
        let (head, body) = match ty {
            DataType::Bool => return "boolean".to_owned(),
            DataType::Int => return "integer".to_owned(),
            DataType::Real => return "Rational".to_owned(),
            DataType::Text => return "universal charstring".to_owned(),
            DataType::Bytes => return "octetstring".to_owned(),
            DataType::Optional(inner) => (
                "record".to_owned(),
                format!(" {{ {} p_value optional }}", self.type_name(inner, &format!("{purpose} value"))),
            ),
            DataType::Variant(cases) => ("union".to_owned(), format!(" {}", braces(self.fields(cases)))),
            DataType::Set(member) => {
                (format!("set of {}", self.type_name(member, &format!("{purpose} member"))), ";".into())
            }
            DataType::Map(key, value) => {
                let field = |name: &str, ty: &DataType| Variable { name: name.into(), ty: ty.clone() };
                let entry = DataType::Record(vec![field("key", key), field("value", value)]);
                (format!("set of {}", self.type_name(&entry, &format!("{purpose} entry"))), ";".into())
            }
            DataType::Enum(items) => ("enumerated".to_owned(), format!(" {}", braces(item_names(items)))),
            DataType::List(item) => {
                (format!("record of {}", self.type_name(item, &format!("{purpose} item"))), ";".into())
            }
            DataType::Record(fields) => ("record".to_owned(), format!(" {}", braces(self.fields(fields)))),
        };
        let name = self.names.fresh(format!("T_{}", identifier(purpose)));
        put!(self.definitions, "  type {head} {name}{body}");
        self.types.insert(ty.clone(), name.clone());
        name
    }

    /// An expression where its type is known from the place, as in an argument.
    pub fn argument(&mut self, expression: &Expression, scope: &Scope) -> String {
        match expression {
            Expression::Literal(ty, value) => literal(ty, value),
            _ => bare(self.operand(expression, scope).0),
        }
    }

    fn operand(&mut self, expression: &Expression, scope: &Scope) -> (String, DataType) {
        match expression {
            Expression::Literal(ty @ (DataType::Bool | DataType::Int | DataType::Text), value) => {
                let text = literal(ty, value);
                (if text.contains(['-', '&']) { format!("({text})") } else { text }, ty.clone())
            }
            // Other literals do not show their type, so they cannot be operands.
            Expression::Literal(ty, value) => {
                let (type_name, value) = (self.type_name(ty, "value"), literal(ty, value));
                (self.helper("c_value", format!("const {type_name}"), format!(" := {value};")), ty.clone())
            }
            Expression::Variable(name) => (scope[&**name].0.clone(), scope[&**name].1.clone()),
            Expression::Not(operand) => (format!("(not {})", self.operand(operand, scope).0), DataType::Bool),
            Expression::Binary(operator, left, right) => {
                let chained = matches!((operator, &**left), (Operator::And, Expression::Binary(Operator::And, ..)));
                let ((left, ty), (right, _)) = (self.operand(left, scope), self.operand(right, scope));
                binary(*operator, ty, &if chained { bare(left) } else { left }, &right)
            }
            Expression::If(condition, then, otherwise) => {
                let [(condition, _), (then, ty), (otherwise, _)] =
                    [condition, then, otherwise].map(|part| self.operand(part, scope));
                let t = self.type_name(&ty, "value");
                let body = "{\n    if (condition) { return a; }\n    return b;\n  }";
                let rest = format!("(boolean condition, @lazy {t} a, @lazy {t} b) return {t} {body}");
                (format!("{}({condition}, {then}, {otherwise})", self.helper("f_if", "function".into(), rest)), ty)
            }
            Expression::Item(list, index) => match self.operand(list, scope) {
                (list, DataType::List(item)) => (format!("{list}[{index}]"), *item),
                _ => unreachable!("only a list has items"),
            },
            Expression::Field(record, name) => {
                let (record, DataType::Record(fields) | DataType::Variant(fields)) = self.operand(record, scope) else {
                    unreachable!("only a record or a variant has fields")
                };
                let position = fields.iter().position(|field| field.name == *name).expect("a field of the record");
                (format!("{record}.{}", field_names(&fields)[position]), fields[position].ty.clone())
            }
            Expression::Length(list) => (format!("lengthof({})", self.operand(list, scope).0), DataType::Int),
            Expression::Real(integer) => (format!("f_rational({}, 1)", self.operand(integer, scope).0), DataType::Real),
            Expression::Case(variant) => self.case(variant, scope),
            Expression::Value(optional) => match self.operand(optional, scope) {
                (optional, DataType::Optional(inner)) => (format!("{optional}.p_value"), *inner),
                _ => unreachable!("only an optional value holds one"),
            },
            Expression::Member(whole, ty, key) | Expression::Entry(whole, ty, key) => {
                self.look_up(whole, ty, key, scope)
            }
            Expression::Compose(ty, parts) => (braces(parts.iter().map(|part| self.argument(part, scope))), ty.clone()),
            Expression::Variant(ty, case, fields) => {
                let DataType::Variant(cases) = ty else { unreachable!("only a variant has cases") };
                let at = cases.iter().position(|known| known.name == *case).expect("a case of the variant");
                (braces([format!("{} := {}", field_names(cases)[at], self.argument(fields, scope))]), ty.clone())
            }
        }
    }

    fn case(&mut self, variant: &Expression, scope: &Scope) -> (String, DataType) {
        let (variant, ty) = self.operand(variant, scope);
        let DataType::Variant(cases) = &ty else { unreachable!("only a variant has cases") };
        let names = cases.iter().map(|case| case.name.clone()).collect_vec();
        let mut items = item_names(&names);
        let last = items.pop().expect("a variant has a case");
        let test = |(field, item)| format!("    if (ischosen(whole.{field})) {{ return {item}; }}\n");
        let tests = field_names(cases).into_iter().zip(items).map(test).join("");
        let result = DataType::Enum(names);
        let (from, to) = (self.type_name(&ty, "value"), self.type_name(&result, "case"));
        let rest = format!("({from} whole) return {to} {{\n{tests}    return {last};\n  }}");
        (format!("{}({variant})", self.helper("f_case", "function".into(), rest)), result)
    }

    /// Whether a set has the key, or the optional value of a map for it.
    fn look_up(&mut self, whole: &Expression, key_type: &DataType, key: &Value, scope: &Scope) -> (String, DataType) {
        let (whole, ty) = self.operand(whole, scope);
        let (result, found, absent) = match &ty {
            DataType::Map(_, value) => {
                (DataType::Optional(value.clone()), ".p_key == key) { return { whole[i].p_value }; }", "{ omit }")
            }
            _ => (DataType::Bool, " == key) { return true; }", "false"),
        };
        let [from, keys, to] = [&ty, key_type, &result].map(|ty| self.type_name(ty, "value"));
        let search =
            format!("for (var integer i := 0; i < lengthof(whole); i := i + 1) {{\n      if (whole[i]{found}\n    }}");
        let rest = format!("({from} whole, {keys} key) return {to} {{\n    {search}\n    return {absent};\n  }}");
        let function = self.helper("f_look_up", "function".into(), rest);
        (format!("{function}({whole}, {})", literal(key_type, key)), result)
    }

    /// The name in a definition `head NAME rest`, which is written once.
    fn helper(&mut self, wanted: &str, head: String, rest: String) -> String {
        let name = self.helpers.entry(format!("{head}{rest}")).or_insert_with(|| {
            let name = self.names.fresh(wanted.to_owned());
            put!(self.definitions, "  {head} {name}{rest}");
            name
        });
        name.clone()
    }
}

/// Without the parentheses that an operand has.
fn bare(operand: String) -> String {
    operand.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(&operand).to_owned()
}

fn binary(operator: Operator, operands: DataType, left: &str, right: &str) -> (String, DataType) {
    let real = operands == DataType::Real;
    let infix = |symbol| format!("({left} {symbol} {right})");
    let function = |name| format!("{name}({left}, {right})");
    let order = |symbol| if real { format!("({} {symbol} 0)", function("f_compare")) } else { infix(symbol) };
    let number = |text| (text, operands.clone());
    let truth = |text| (text, DataType::Bool);
    match operator {
        Operator::Or => truth(infix("or")),
        Operator::And => truth(infix("and")),
        Operator::Equal => truth(infix("==")),
        Operator::NotEqual => truth(infix("!=")),
        Operator::Less => truth(order("<")),
        Operator::LessEqual => truth(order("<=")),
        Operator::Greater => truth(order(">")),
        Operator::GreaterEqual => truth(order(">=")),
        Operator::Add => number(if real { function("f_add") } else { infix("+") }),
        Operator::Subtract => number(if real { function("f_subtract") } else { infix("-") }),
        Operator::Multiply => number(if real { function("f_multiply") } else { infix("*") }),
        Operator::Divide => number(function(if real { "f_divide" } else { "f_quotient" })),
        Operator::Remainder => number(function("f_remainder")),
    }
}

fn literal(ty: &DataType, value: &Value) -> String {
    let (text, items) = (plain(value), || value.as_array().into_iter().flatten());
    match ty {
        DataType::Bool | DataType::Int => text,
        DataType::Text => string(&text),
        DataType::Real => braces(<[&str; 2]>::from(text.split_once('/').unwrap_or((&text, "1")))),
        DataType::Enum(items) => {
            item_names(items).swap_remove(items.iter().position(|item| *item == text).expect("an item of the enum"))
        }
        DataType::Bytes => format!("'{}'O", text.to_uppercase()),
        DataType::List(item) | DataType::Set(item) => braces(items().map(|value| literal(item, value))),
        DataType::Map(key, item) => {
            braces(items().map(|pair| braces([literal(key, &pair[0]), literal(item, &pair[1])])))
        }
        DataType::Optional(_) if value.is_null() => "{ omit }".to_owned(),
        DataType::Optional(inner) => braces([literal(inner, value)]),
        DataType::Variant(cases) => {
            let at = cases.iter().position(|case| value.get(&case.name).is_some()).expect("a case of the variant");
            braces([format!("{} := {}", field_names(cases)[at], literal(&cases[at].ty, &value[&cases[at].name]))])
        }
        DataType::Record(fields) => braces(fields.iter().map(|field| literal(&field.ty, &value[&field.name]))),
    }
}

pub fn braces(parts: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    match parts.into_iter().join(", ") {
        parts if parts.is_empty() => "{}".to_owned(),
        parts => format!("{{ {parts} }}"),
    }
}

pub fn prefixed<'a>(prefix: &str, texts: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut names = Names::caseless();
    texts.map(|text| names.fresh(format!("{prefix}_{}", identifier(text)))).collect()
}

fn field_names(fields: &[Variable]) -> Vec<String> {
    prefixed("p", fields.iter().map(|field| &field.name))
}

fn item_names(items: &[String]) -> Vec<String> {
    prefixed("e", items.iter())
}
