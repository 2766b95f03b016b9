//! The tester's side of a test: what it sends, what it accepts, and the verdicts.
//!
//! The tester has one queue for everything that the system sends to any of its agents.

use std::fmt;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::engines::trace::value_text as plain;
use crate::front::model::{BinaryOp, ListRead, Phrase};
pub use crate::testing::ioco::{DataType, Variable};

/// One point of a test. Numbers called `next` or `silence` are positions of later nodes; branches may meet again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Node {
    Send(Stimulus),
    Wait(Wait),
    Pass,
    /// The system did something that the model allows, but that leads away from the test's aim.
    Inconclusive(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stimulus {
    /// The position in the suite's `messages`.
    pub message: usize,
    pub from: String,
    pub to: String,
    pub args: Vec<Expression>,
    /// The milliseconds to the next deadline, if the test has waited to send this before that. A tester whose clock is
    /// not that exact cannot hold what follows against the system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leeway: Option<u64>,
    pub next: usize,
}

/// Takes the next message. The first answer that fits it is followed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    pub answers: Vec<Answer>,
    /// Where to go after any other message. With none, that fails the test.
    pub otherwise: Option<usize>,
    /// Where to go if no message comes in time. With none, that fails the test.
    pub silence: Option<usize>,
    /// Milliseconds that the model lets pass here. The tester waits for these plus its own response time.
    pub millis: u64,
    /// The wait is for silence until a timer runs out. It ends a tolerance short of `millis`, and adds no response time.
    pub exact: bool,
    /// The position in `answers` of what the test's trace does; none if that is silence, or if the node is off the trace.
    pub aim: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    /// The position in the suite's `messages`.
    pub message: usize,
    pub from: String,
    pub to: String,
    pub args: Vec<Pattern>,
    /// Must hold too. It reads earlier captures and this answer's own.
    pub constraint: Option<Expression>,
    pub next: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Pattern {
    /// Exactly this value, which reads only earlier captures.
    Equal(Expression),
    /// Any value, which is kept in this variable.
    Capture(String),
}

/// A kind of message. Two may share a name if their parameters differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Signature {
    pub name: String,
    pub params: Vec<Variable>,
}

/// What a tester can compute from its captures. Operands have one type, and only what is needed is evaluated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Expression {
    Literal(DataType, serde_json::Value),
    Variable(String),
    Not(Box<Expression>),
    Binary(Operator, Box<Expression>, Box<Expression>),
    /// Condition, then, else.
    If(Box<Expression>, Box<Expression>, Box<Expression>),
    /// An item of a list, from 0.
    Item(Box<Expression>, usize),
    /// Of a record. Of a variant, the record of the fields of this case, which it has.
    Field(Box<Expression>, String),
    Length(Box<Expression>),
    /// An integer as a real.
    Real(Box<Expression>),
    /// The case of a variant, as an item of the enum of its cases.
    Case(Box<Expression>),
    /// What an optional value holds. It is not `null`.
    Value(Box<Expression>),
    /// Whether a set has this member.
    Member(Box<Expression>, DataType, serde_json::Value),
    /// The optional value of a map for this key.
    Entry(Box<Expression>, DataType, serde_json::Value),
    /// A record of these fields, a list of these items, or an optional value that holds this one.
    Compose(DataType, Vec<Expression>),
    /// A variant with this case, and the record of its fields.
    Variant(DataType, String, Box<Expression>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Add,
    Subtract,
    Multiply,
    /// Euclidean on integers. The divisor is never zero.
    Divide,
    /// Euclidean: never negative.
    Remainder,
}

impl Operator {
    /// Each with the language's own.
    const ALL: [(Operator, BinaryOp); 13] = [
        (Operator::Or, BinaryOp::Or),
        (Operator::And, BinaryOp::And),
        (Operator::Equal, BinaryOp::Equal),
        (Operator::NotEqual, BinaryOp::NotEqual),
        (Operator::Less, BinaryOp::Less),
        (Operator::LessEqual, BinaryOp::LessEqual),
        (Operator::Greater, BinaryOp::Greater),
        (Operator::GreaterEqual, BinaryOp::GreaterEqual),
        (Operator::Add, BinaryOp::Add),
        (Operator::Subtract, BinaryOp::Subtract),
        (Operator::Multiply, BinaryOp::Multiply),
        (Operator::Divide, BinaryOp::Divide),
        (Operator::Remainder, BinaryOp::Remainder),
    ];

    pub(super) fn op(self) -> BinaryOp {
        Self::ALL[self as usize].1
    }

    pub(super) fn of(op: BinaryOp) -> Option<Operator> {
        Self::ALL.iter().find(|(_, own)| *own == op).map(|(operator, _)| *operator)
    }
}

impl Expression {
    fn phrase(&self) -> Phrase {
        match self {
            Expression::Literal(ty, value) => match plain(value).split_once('/').filter(|_| *ty == DataType::Real) {
                Some((above, below)) => Phrase::atom(above).binary(BinaryOp::Divide, Phrase::atom(below)),
                None => Phrase::Atom(plain(value)),
            },
            Expression::Variable(name) => Phrase::atom(name),
            Expression::Not(operand) => !operand.phrase(),
            Expression::Binary(operator, left, right) => left.phrase().binary(operator.op(), right.phrase()),
            Expression::If(condition, then, otherwise) => {
                Phrase::choice(condition.phrase(), then.phrase(), otherwise.phrase())
            }
            Expression::Item(list, at) => Phrase::Index(list.phrase().into(), Phrase::int(*at as i128).into()),
            Expression::Field(record, name) => Phrase::Field(record.phrase().into(), name.clone()),
            Expression::Length(list) => Phrase::List(ListRead::Len, list.phrase().into()),
            Expression::Real(integer) => integer.phrase(),
            Expression::Case(variant) => Phrase::Field(variant.phrase().into(), "case".into()),
            Expression::Value(optional) => Phrase::Field(optional.phrase().into(), "value".into()),
            Expression::Member(whole, _, key) | Expression::Entry(whole, _, key) => {
                Phrase::Index(whole.phrase().into(), Phrase::Atom(plain(key)).into())
            }
            Expression::Compose(DataType::Record(_), _) => Phrase::Atom(format!("{{ {} }}", self.parts())),
            Expression::Compose(DataType::Optional(_), value) if let [value] = &value[..] => value.phrase(),
            Expression::Compose(..) => Phrase::Atom(format!("[{}]", self.parts())),
            Expression::Variant(_, case, fields) => Phrase::Atom(format!("{case}({})", fields.parts())),
        }
    }

    /// What stands between the brackets of a composed value.
    fn parts(&self) -> String {
        match self {
            Expression::Compose(DataType::Record(fields), values) => {
                fields.iter().zip(values).map(|(field, value)| format!("{}: {value}", field.name)).join(", ")
            }
            Expression::Compose(_, items) => items.iter().join(", "),
            whole => whole.to_string(),
        }
    }
}

/// In the model's syntax.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.phrase().fmt(f)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Pattern::Equal(value) => value.fmt(f),
            Pattern::Capture(name) => write!(f, "?{name}"),
        }
    }
}

/// The nodes that a test passes when the system follows the test's trace.
pub fn aimed_nodes(tree: &[Node]) -> impl Iterator<Item = &Node> {
    std::iter::successors(tree.first(), |node| tree.get(node.aimed()?))
}

impl Node {
    /// Where the test's trace goes from here.
    pub fn aimed(&self) -> Option<usize> {
        match self {
            Node::Send(stimulus) => Some(stimulus.next),
            Node::Wait(wait) => wait.aim.map_or(wait.silence, |aim| Some(wait.answers.get(aim)?.next)),
            Node::Pass | Node::Inconclusive(_) => None,
        }
    }

    /// The messages that the node waits for.
    pub fn answers(&self) -> &[Answer] {
        if let Node::Wait(wait) = self { &wait.answers } else { &[] }
    }
}
