//! Masking MC/DC: each condition of a precondition is seen true and false while it alone decides the result.

use indexmap::IndexMap;
use itertools::Itertools;

use super::Item;
use crate::engines::directed::{domains, symbol};
use crate::engines::trace::plain::Checker;
use crate::engines::transformer;
use crate::front::model::{BinaryOp, Expr, ExprKind, Protocol, ProtocolId};
use crate::system::formula::{Substitution, Term};
use crate::system::lower::{Project, Scope, TransitionId, Way};
use crate::system::net::counted;
use crate::system::origin::move_of;
use crate::testing::ioco::{Interface, Signal, carries};

/// One value of one condition.
struct ConditionCase<'m> {
    condition: &'m Expr,
    value: bool,
    /// The value that this gives to the formula around it.
    result: bool,
    /// What the other operands must be, so as not to mask it.
    others: Vec<(&'m Expr, bool)>,
}

const NEVER_SENT: &str = "not tested: no step takes such an input, so the model does not say what the system answers";

pub fn items(interface: &Interface, protocol: ProtocolId, steps: &[TransitionId]) -> Vec<Item> {
    let project = interface.project;
    let protocol = &project.model.protocols[protocol];
    let item = |case: ConditionCase| {
        let name = format!("condition {}: {} is {}", protocol.name, project.model.show(case.condition), case.value);
        let (mut ways, mut untestable) = (vec![], None);
        for &step in steps {
            let condition = holds(project, step, &case);
            if case.result || first_inputs(interface, step).is_empty() {
                ways.push(way(project, step, &case, condition));
            } else if !condition.is_false() {
                untestable = Some(NEVER_SENT);
                ways.extend(taken_otherwise(interface, step, condition));
            }
        }
        ways.retain(|way| !way.condition.is_false());
        Item { untestable, ..Item::new(name, ways) }
    };
    precondition_cases(protocol).into_iter().map(item).collect()
}

/// For a protocol that begins with an input, an item for each reason why it does not take that and another step does:
/// a condition of its precondition, or the place that its token is at.
pub fn refusals(interface: &Interface, protocol: ProtocolId, steps: &[TransitionId]) -> Vec<Item> {
    let Project { model, control, cells, .. } = interface.project;
    let (protocol, mut ways) = (&model.protocols[protocol], IndexMap::<String, Vec<Way>>::new());
    for &step in steps.iter().filter(|&&step| !first_inputs(interface, step).is_empty()) {
        for case in precondition_cases(protocol).into_iter().filter(|case| !case.result) {
            let reason = format!("{} is {}", model.show(case.condition), case.value);
            let condition = holds(interface.project, step, &case);
            ways.entry(reason).or_default().extend(taken_otherwise(interface, step, condition));
        }
        let (net, checker) = (&interface.net, Checker::new(model, control));
        let others = first_inputs(interface, step).into_iter().flat_map(|input| interface.takers(&input.route));
        let fallbacks =
            others.filter(|&&other| move_of(interface.project, other).fallback(model).is_some()).collect_vec();
        let places = counted(&interface.project.system.cells[net.home[net.from[step]]].role);
        for (&place, &&fallback) in places.iter().cartesian_product(&fallbacks) {
            if !protocol.is_fallback && steps.iter().all(|&own| net.from[own] != place) {
                let way = Way { condition: cells.marked(place), step: Some(fallback) };
                ways.entry(format!("at {}", checker.place_name(place))).or_default().push(way);
            }
        }
    }
    ways.values_mut().for_each(|ways| ways.retain(|way| !way.condition.is_false()));
    let item = |(reason, ways)| Item::new(format!("refusal {}: {reason}", protocol.name), ways);
    ways.into_iter().filter(|(_, ways)| !ways.is_empty()).map(item).collect()
}

fn precondition_cases(protocol: &Protocol) -> Vec<ConditionCase<'_>> {
    junction(&protocol.preconditions.iter().flat_map(Expr::conjuncts).map(|part| (part, true)).collect_vec(), true)
}

/// The inputs that the step may begin with.
fn first_inputs<'i>(interface: &'i Interface, step: TransitionId) -> Vec<&'i Signal> {
    let first = interface.appearance(step).variants.iter().filter_map(|it| it.signals.first());
    first.filter(|signal| signal.route.is_input).collect()
}

fn cases(formula: &Expr) -> Vec<ConditionCase<'_>> {
    match &*formula.kind {
        ExprKind::Constant(_) => vec![],
        ExprKind::Not(operand) => junction(&[(operand, true)], false),
        ExprKind::Binary(BinaryOp::And, left, right) => junction(&[(left, true), (right, true)], true),
        ExprKind::Binary(BinaryOp::Or, left, right) => junction(&[(left, false), (right, false)], false),
        ExprKind::Binary(BinaryOp::Implies, left, right) => junction(&[(left, true), (right, false)], false),
        _ => {
            [true, false].map(|value| ConditionCase { condition: formula, value, result: value, others: vec![] }).into()
        }
    }
}

/// The cases of a formula that is `result` exactly when each operand has the value given with it.
fn junction<'m>(operands: &[(&'m Expr, bool)], result: bool) -> Vec<ConditionCase<'m>> {
    let mut all = vec![];
    for (at, &(operand, neutral)) in operands.iter().enumerate() {
        for mut case in cases(operand) {
            // An operand that is skipped, and might fault if it were not, has no value to ask for.
            let later = operands[at + 1..].iter().filter(|(later, _)| case.result == neutral || !may_fault(later));
            case.others.extend(operands[..at].iter().chain(later.collect_vec()));
            all.push(ConditionCase { result: (case.result == neutral) == result, ..case });
        }
    }
    all
}

fn may_fault(formula: &Expr) -> bool {
    formula.any(&mut |part| match &*part.kind {
        ExprKind::Index(_, index) => !matches!(*index.kind, ExprKind::Constant(_)) && index.ty.range().is_none(),
        ExprKind::List(read, _) => {
            matches!(read, crate::front::model::ListRead::Head | crate::front::model::ListRead::Tail)
        }
        ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, _, by) => !matches!(*by.kind, ExprKind::Constant(_)),
        ExprKind::Call(..) | ExprKind::Named(_) => true,
        _ => part.as_payload().is_some(),
    })
}

fn holds(project: &Project, step: TransitionId, case: &ConditionCase) -> Term {
    let has = |&(formula, value): &(&Expr, bool)| {
        let evaluated = project.evaluate(formula, Scope::Step(step, 0));
        evaluated.sound & evaluated.leaves[0].equals(Term::bool(value))
    };
    Term::all(case.others.iter().chain([&(case.condition, case.value)]).map(has))
}

/// The ways in which another step takes an input of `step`, with values for which `condition` holds.
fn taken_otherwise(interface: &Interface, step: TransitionId, condition: Term) -> Vec<Way> {
    let has_rival = |input: &&Signal| interface.takers(&input.route).iter().any(|&other| other != step);
    let inputs = first_inputs(interface, step).into_iter().filter(has_rival).unique_by(|it| (&it.route, &it.args));
    let ways = inputs.flat_map(|input| taking_input(interface, step, input, condition));
    ways.filter(|way| way.step != Some(step)).collect()
}

/// The ways in which any step takes the `input` of `step`, with values for which `condition` holds.
pub fn taking_input(interface: &Interface, step: TransitionId, input: &Signal, condition: Term) -> Vec<Way> {
    let (system, cells) = (&interface.project.system, &interface.project.cells);
    let params = system.transitions[step].params.iter().map(|param| param.var).collect_vec();
    let apart = params.iter().zip(0..).map(|(&param, at)| symbol(param, at)).collect_vec();
    let mut rename = Substitution::new(params.into_iter().zip(apart.iter().copied()));
    let args = input.args.iter().map(|arg| arg.iter().map(|&leaf| rename.apply(leaf)).collect_vec()).collect_vec();
    let condition = cells.marked(system.transitions[step].from) & rename.apply(condition);
    let mut ways = vec![];
    for &other in interface.takers(&input.route) {
        for variant in &interface.appearance(other).variants {
            if let Some(first) = variant.signals.first().filter(|first| first.route == input.route) {
                let same = transformer::project(condition & carries(first, &args), &apart);
                ways.push(Way { condition: variant.condition & same, step: Some(other) });
            }
        }
    }
    ways
}

/// The protocol applies so; or, where the precondition is false, a token is offered it in vain.
fn way(project: &Project, step: TransitionId, case: &ConditionCase, condition: Term) -> Way {
    if case.result {
        return Way { condition, step: Some(step) };
    }
    let (transition, taken) = (&project.system.transitions[step], move_of(project, step));
    let params = transition.params.iter().map(|param| param.var).filter(|&var| condition.mentions(var)).collect_vec();
    let with = |values: Vec<Term>| Substitution::new(params.iter().copied().zip(values)).apply(condition);
    let some =
        Term::any(domains(&params).into_iter().multi_cartesian_product().map(with).map(|it| transition.close(it)));
    Way { condition: project.cells.marked(taken.from) & some, step: None }
}
