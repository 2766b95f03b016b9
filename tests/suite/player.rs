//! Plays every behaviour of a model, as the system under test, against a test's tree.
//!
//! It runs on the plain checker and concrete values, so it shares nothing with what made the tree.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::{Value, json};
use ucmtrace::engines::trace::Step;
use ucmtrace::engines::trace::plain::{Checker, Outcome, State};
use ucmtrace::front::model::{Delivery, NodeKind, Pace};
use ucmtrace::system::control::Via;
use ucmtrace::system::lower::Project;
use ucmtrace::testing::suite::{DataType, Expression, Node, Operator, Pattern, Suite, Test};

/// The system may run ahead of the tester by so many messages.
const LEAD: usize = 3;
const MOST_STATES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

/// Sender, receiver, name and arguments.
type Message = (String, String, String, Vec<Value>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Play {
    node: usize,
    captured: BTreeMap<String, Value>,
    state: State,
    inputs: Vec<Message>,
    outputs: Vec<Message>,
    /// Milliseconds that have passed since the clock last moved.
    owed: u64,
    /// Milliseconds of the present wait that the clock has counted.
    spent: u64,
    /// The system has made a silent choice for the user, so it may be waiting for another input than the tester's.
    presumed: bool,
}

/// The verdicts that the test can come to when `system` is under test.
pub fn verdicts(system: &Project, suite: &Suite, test: &Test) -> BTreeSet<Verdict> {
    let checker = Checker::new(&system.model, &system.control);
    let is_set_up = |state: &State| test.setup.iter().all(|(name, value)| checker.values(state)[name] == *value);
    let first = |state| Play {
        node: 0,
        captured: BTreeMap::new(),
        state,
        inputs: vec![],
        outputs: vec![],
        owed: 0,
        spent: 0,
        presumed: false,
    };
    let mut pending: Vec<Play> = checker.initial_states(64).unwrap().into_iter().filter(is_set_up).map(first).collect();
    let (mut seen, mut verdicts) = (HashSet::new(), BTreeSet::new());
    while let Some(mut play) = pending.pop() {
        if seen.len() > MOST_STATES || !seen.insert(play.clone()) {
            continue;
        }
        let wait = match &test.tree[play.node] {
            Node::Wait(wait) => Some(wait),
            _ => None,
        };
        let time = wait.map_or(0, |wait| if wait.exact { play.owed + wait.millis - 1 - play.spent } else { u64::MAX });
        let (moves, may_rest, ticking) = moves(&checker, &play, time.max(play.owed), wait.map_or(0, |it| it.millis));
        pending.extend(moves);
        match (&test.tree[play.node], play.outputs.is_empty()) {
            (Node::Pass, _) => drop(verdicts.insert(Verdict::Pass)),
            (Node::Inconclusive(_), _) => drop(verdicts.insert(Verdict::Inconclusive)),
            // The model has no state for an input between two ticks of the clock.
            (Node::Send(_), _) if play.owed > 0 => {}
            (Node::Send(it), _) => {
                let args = it.args.iter().map(|arg| evaluate(arg, &play.captured)).collect();
                play.inputs.push((it.from.clone(), it.to.clone(), suite.messages[it.message].name.clone(), args));
                pending.push(Play { node: it.next, ..play });
            }
            (Node::Wait(wait), true) if !may_rest || (play.presumed && wait.silence.is_none()) => {}
            (Node::Wait(wait), silent) => {
                let next = if silent {
                    play.owed = if ticking && wait.exact { play.owed + wait.millis - play.spent } else { 0 };
                    wait.silence
                } else {
                    let (from, to, name, args) = play.outputs.remove(0);
                    let fitting = wait.answers.iter().find(|it| {
                        (&it.from, &it.to, &suite.messages[it.message].name) == (&from, &to, &name)
                            && fits(&it.args, it.constraint.as_ref(), &args, &mut play.captured)
                    });
                    fitting.map(|answer| answer.next).or(wait.otherwise)
                };
                match next {
                    Some(node) => pending.push(Play { node, spent: 0, ..play }),
                    None => drop(verdicts.insert(Verdict::Fail)),
                }
            }
        }
    }
    verdicts
}

/// What the system may do while `time` passes; whether it may also do nothing; and whether a timer is running.
fn moves(checker: &Checker, play: &Play, time: u64, granted: u64) -> (Vec<Play>, bool, bool) {
    let (mut moves, mut may_rest, mut ticking) = (vec![], true, false);
    for event in checker.steps(&play.state, 64).items {
        let Outcome::Next(after) = &event.outcome else { continue };
        let taken = &checker.control.moves[event.id];
        let mut next = Play { state: after.clone(), ..play.clone() };
        // The link from the tester is reliable.
        let mut carried = taken.calls.iter().flat_map(|(_, call)| &checker.model.protocols[call.protocol].messages);
        if carried.any(|it| it.delivery == Delivery::Lost) {
            continue;
        }
        let untimed = |via: &Via| {
            matches!(*via, Via::Timeout(instance, node)
                if matches!(&checker.node(instance, node).kind, NodeKind::Wait(wait) if wait.expiry.is_none()))
        };
        let delayed =
            taken.calls.iter().any(|(_, call)| matches!(checker.model.protocols[call.protocol].pace, Pace::Delayed));
        let mut due = !taken.optional && !delayed && !taken.passage.via.iter().any(untimed);
        if let Some(millis) = checker.elapsed(&play.state, &event) {
            ticking = true;
            // Time passes only while the tester waits, and an output ends that.
            if millis > if play.outputs.is_empty() { time } else { play.owed } {
                continue;
            }
            (due, next.owed) = (time < u64::MAX || millis <= play.owed + granted, play.owed.saturating_sub(millis));
            next.spent += if time < u64::MAX { millis.saturating_sub(play.owed) } else { 0 };
        }
        let Step { messages, by, changes, .. } = checker.describe(&play.state, &event, after);
        let chooses = checker.moves_at(taken.from).len() > 1;
        let is_testers = by.as_deref() == Some("User") && messages.is_empty() && changes.is_empty();
        next.presumed |= chooses && is_testers;
        // The tester's own `may` step is not the system's to withhold.
        due |= is_testers && !play.inputs.is_empty();
        let mut sent = messages.into_iter().filter(|it| matches!(it.delivery, Delivery::Instant | Delivery::Sent));
        let possible = sent.all(|it| {
            let (from_user, to_user) = (it.from.starts_with("User"), it.to.starts_with("User"));
            let message = (it.from, it.to, it.name, it.args);
            due |= from_user;
            next.outputs.extend((to_user && !from_user).then(|| message.clone()));
            !from_user || (next.inputs.first() == Some(&message) && next.inputs.remove(0) == message)
        });
        may_rest &= !(possible && due);
        moves.extend((possible && next.outputs.len() <= LEAD.max(play.outputs.len())).then_some(next));
    }
    (moves, may_rest, ticking)
}

fn fits(
    patterns: &[Pattern],
    constraint: Option<&Expression>,
    args: &[Value],
    captured: &mut BTreeMap<String, Value>,
) -> bool {
    let matches = |(pattern, arg): (&Pattern, &Value)| match pattern {
        Pattern::Equal(value) => evaluate(value, captured) == *arg,
        Pattern::Capture(name) => {
            captured.insert(name.clone(), arg.clone());
            true
        }
    };
    patterns.len() == args.len()
        && patterns.iter().zip(args).all(matches)
        && constraint.is_none_or(|it| evaluate(it, captured) == true)
}

fn evaluate(expression: &Expression, captured: &BTreeMap<String, Value>) -> Value {
    let value = |part: &Expression| evaluate(part, captured);
    let int = |part: &Expression| value(part).as_i64().expect("an integer");
    match expression {
        Expression::Literal(_, literal) => literal.clone(),
        Expression::Variable(name) => captured[name].clone(),
        Expression::Not(operand) => json!(value(operand) == false),
        Expression::If(condition, then, otherwise) => value(if value(condition) == true { then } else { otherwise }),
        Expression::Item(list, at) => value(list).get(at).expect("an item inside the list").clone(),
        Expression::Field(record, name) => value(record)[name].clone(),
        Expression::Length(list) => json!(value(list).as_array().unwrap().len()),
        Expression::Case(variant) => json!(value(variant).as_object().unwrap().keys().next()),
        Expression::Value(optional) => Some(value(optional)).filter(|it| !it.is_null()).expect("not none"),
        Expression::Member(set, _, key) => json!(value(set).as_array().unwrap().contains(key)),
        Expression::Entry(map, _, key) => {
            json!(value(map).as_array().unwrap().iter().find(|pair| pair[0] == *key).map(|pair| &pair[1]))
        }
        Expression::Compose(DataType::Record(fields), parts) => {
            fields.iter().map(|field| field.name.clone()).zip(parts.iter().map(value)).collect()
        }
        Expression::Compose(DataType::Optional(_), parts) => value(&parts[0]),
        Expression::Compose(_, items) => items.iter().map(value).collect(),
        Expression::Variant(_, case, fields) => json!({ case: value(fields) }),
        Expression::Real(_) => unreachable!("the models played have no reals"),
        Expression::Binary(operator, a, b) => match operator {
            Operator::Or => json!(value(a) == true || value(b) == true),
            Operator::And => json!(value(a) == true && value(b) == true),
            Operator::Equal => json!(value(a) == value(b)),
            Operator::NotEqual => json!(value(a) != value(b)),
            Operator::Less => json!(int(a) < int(b)),
            Operator::LessEqual => json!(int(a) <= int(b)),
            Operator::Greater => json!(int(a) > int(b)),
            Operator::GreaterEqual => json!(int(a) >= int(b)),
            Operator::Add => json!(int(a) + int(b)),
            Operator::Subtract => json!(int(a) - int(b)),
            Operator::Multiply => json!(int(a) * int(b)),
            Operator::Divide => json!(int(a).div_euclid(int(b))),
            Operator::Remainder => json!(int(a).rem_euclid(int(b))),
        },
    }
}
