//! A saved test, found again among the runs of a model that may have changed.

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::testcase::{TestAgenda, Wishes};
use super::tuning::MAX_RETRIES;
use super::{Broken, Suite, Test, audit, plain};
use crate::budget::Budget;
use crate::engines::directed::{Chooser, Simulator};
use crate::engines::trace::plain::Checker;
use crate::engines::trace::{self, Detail, Message, Step, Values};
use crate::front::model::{AttributeId, Expr, ExprKind, Span};
use crate::system::cursor::Cursor;
use crate::system::formula::{Term, Valuation};
use crate::system::lower::{self, Project, Run, Scope, Timing, TransitionId, Way, leaves};
use crate::system::origin::{move_of, protocol_of};
use crate::testing::ioco::{Interface, Sides, UnknownAgent};

/// For each test of the suite that is no run of the model, the first step that does not fit; and each whose tree
/// fails a system that keeps to the model.
pub fn replay(project: &Project, suite: &Suite, budget: &Budget) -> Vec<Broken> {
    let chooser = Chooser::new(budget, 0);
    let simulator = Simulator::new(project.pausing_freely(), &chooser);
    let sides = sides_of(project, suite).ok();
    let interface = sides.as_ref().map(|sides| Interface::new(project, sides));
    let check = |test: &Test| {
        let run = run_of(project, &simulator, test)?;
        let is_audited = !test.trace.steps.is_empty() && test.is_well_formed(suite.messages.len());
        let Some(interface) = interface.as_ref().filter(|_| is_audited) else { return Ok(()) };
        let agenda = TestAgenda::of(interface, &run, &Wishes::default());
        let failed = audit::failed_behaviour(interface, suite, test, &run.initial, &agenda, &chooser);
        failed.map_or(Ok(()), |reason| Err(Broken { name: test.name.clone(), step: 0, reason }))
    };
    suite.tests.par_iter().filter_map(|test| check(test).err()).collect()
}

/// The agents that the tester of a stored suite plays.
pub fn sides_of(project: &Project, suite: &Suite) -> Result<Sides, UnknownAgent> {
    let usual = Sides::new(&project.model, &[])?;
    if suite.agents.iter().all(|party| usual.is_tester(&party.name) == party.tester) {
        return Ok(usual);
    }
    let tested = suite.agents.iter().filter(|party| !party.tester).map(|party| party.name.clone()).collect_vec();
    Sides::new(&project.model, &tested)
}

/// Each test of a stored suite as its tester sees it, if it has a trace that is a run of the model.
pub fn agendas(interface: &Interface, suite: &Suite, budget: &Budget) -> Vec<Option<TestAgenda>> {
    let chooser = Chooser::new(budget, 0);
    let simulator = Simulator::new(interface.project.pausing_freely(), &chooser);
    let agenda = |test: &Test| {
        let run = run_of(interface.project, &simulator, test).ok().filter(|run| !run.steps.is_empty())?;
        Some(TestAgenda::of(interface, &run, &Wishes::default()))
    };
    suite.tests.par_iter().map(agenda).collect()
}

/// The run with the test's protocols, arguments, messages and values. Attributes that only one side has are ignored.
pub(super) fn run_of(project: &Project, simulator: &Simulator, test: &Test) -> Result<Run, Broken> {
    let broken = |step: usize, reason: String| Broken { name: test.name.clone(), step, reason };
    let steps = &test.trace.steps;
    let checker = Checker::new(&project.model, &project.control);
    let mut cursor = start(project, simulator, &test.trace.initial).map_err(|reason| broken(0, reason))?;
    // Several moves may fit a step, and only a later step tell which was meant.
    let mut stack: Vec<Vec<lower::Step>> = vec![];
    let (mut seen, mut furthest) = (FxHashSet::default(), (cursor.run.clone(), None));
    while let Some(step) = steps.get(cursor.len()) {
        // Only the search among several moves can take long, so a test that fits plainly is kept whatever the budget.
        if seen.len() > steps.len() {
            simulator.chooser.budget.check().map_err(|stop| broken(cursor.len() + 1, stop.to_string()))?;
        }
        if stack.len() == cursor.len() {
            let new = seen.insert((cursor.len(), cursor.hash)) && seen.len() < steps.len() + MAX_RETRIES;
            let waited = waited(steps, cursor.len());
            let (options, difference) =
                if new { options(project, simulator, &checker, &mut cursor, step, waited) } else { Default::default() };
            if new && options.is_empty() && cursor.len() >= furthest.0.steps.len() + usize::from(furthest.1.is_some()) {
                furthest = (cursor.run.clone(), Some(difference));
            }
            stack.push(options);
        }
        if let Some(next) = stack.last_mut().and_then(Vec::pop) {
            cursor.push(next);
        } else if stack.pop().and(cursor.pop()).is_none() {
            let (run, difference) = furthest;
            let step = &steps[run.steps.len()];
            let reason = difference.flatten().unwrap_or_else(|| obstacle(project, simulator, &run, step));
            return Err(broken(run.steps.len() + 1, format!("{}: {reason}", step.summary)));
        }
    }
    let run = cursor.run.unmonitored(&project.system);
    let trace = trace::replay(project, &run, Detail::States, &simulator.chooser.budget)
        .map_err(|it| broken(0, it.to_string()))?;
    let listed = |messages: &[Message]| {
        messages
            .iter()
            .map(|it| format!("{} -> {}: {}({})", it.from, it.to, it.name, it.args.iter().map(plain).join(", ")))
            .join("; ")
    };
    match steps.iter().zip(&trace.steps).find_position(|(saved, now)| listed(&saved.messages) != listed(&now.messages))
    {
        Some((at, (saved, now))) => {
            let (saved_messages, messages) = (listed(&saved.messages), listed(&now.messages));
            Err(broken(at + 1, format!("{}: its messages are `{messages}`, not `{saved_messages}`", saved.summary)))
        }
        None => Ok(run),
    }
}

/// The milliseconds that pass in the step at `position`.
fn waited(steps: &[Step], position: usize) -> u64 {
    let before = steps[..position].last().and_then(|step| step.time).unwrap_or(0);
    steps[position].time.unwrap_or(0).saturating_sub(before)
}

/// The leaves of each of the user's attributes that `values` has, if its value there is of its type.
fn attributes<'a>(project: &'a Project, values: &'a Values) -> impl Iterator<Item = (AttributeId, Option<Vec<Term>>)> {
    project.model.attributes.entries().filter(|(_, it)| !it.generated).filter_map(|(id, attribute)| {
        let value = attribute.ty.from_json(values.get(&attribute.name)?);
        Some((id, value.map(|value| leaves::encode(&attribute.ty, &value))))
    })
}

fn start<'s>(project: &Project, simulator: &'s Simulator, initial: &Values) -> Result<Cursor<'s>, String> {
    let mut state = simulator.system.initial_values();
    for (id, own) in attributes(project, initial).filter(|(id, _)| project.model.attributes[*id].initial.is_none()) {
        let own = own
            .ok_or_else(|| format!("the initial value of {} is not of its type", project.model.attributes[id].name))?;
        state[project.cells.of(id)].copy_from_slice(&own);
    }
    let open = state.iter().copied().filter(|value| !value.is_ground()).collect_vec();
    let values = simulator.chooser.solve(Valuation::at(&state).value(simulator.system.assumption), &open);
    let values = values.map_err(|_| "its initial values do not satisfy the assumptions".to_owned())?;
    state.iter_mut().filter(|value| !value.is_ground()).zip(values).for_each(|(cell, value)| *cell = value);
    difference(project, &state, initial)
        .map_or(Ok(Cursor::new(&simulator.system, &state)), |it| Err(format!("at first, {it}")))
}

fn difference(project: &Project, state: &[Term], saved: &Values) -> Option<String> {
    project.model.attributes.entries().filter(|(_, it)| !it.generated).find_map(|(id, attribute)| {
        let (saved, value) = (saved.get(&attribute.name)?, attribute.ty.to_json(&project.value(id, state)));
        (*saved != value).then(|| format!("{} is {}, not {}", attribute.name, plain(&value), plain(saved)))
    })
}

/// The transitions of the tokens in `state` that apply the step's protocol, the most alike last.
fn alike(
    project: &Project,
    simulator: &Simulator,
    checker: &Checker,
    state: &[Term],
    step: &Step,
) -> Vec<TransitionId> {
    let applies = |id: &TransitionId| {
        protocol_of(project, *id).map(|it| &project.model.protocols[it].name) == step.protocol.as_ref()
    };
    let likeness = |&id: &TransitionId| {
        let via = move_of(project, id).passage.via.iter().filter_map(|&via| checker.construct(via)).collect_vec();
        let in_common = via.iter().filter(|construct| step.via.contains(construct)).count();
        (checker.origin(move_of(project, id)).0 == step.place, via == step.via, in_common, std::cmp::Reverse(id))
    };
    let steps = simulator.marked(state).flat_map(|place| &simulator.net.outgoing[place]).copied();
    steps.filter(applies).sorted_by_cached_key(likeness).collect()
}

/// The steps that fit, the best last; and how the best of those that are enabled and do not fit differs.
fn options(
    project: &Project,
    simulator: &Simulator,
    checker: &Checker,
    cursor: &mut Cursor,
    step: &Step,
    waited: u64,
) -> (Vec<lower::Step>, Option<String>) {
    let (mut options, mut differs) = (vec![], None);
    for transition in alike(project, simulator, checker, &cursor.state, step) {
        let params = protocol_of(project, transition).into_iter().flat_map(|it| &project.model.protocols[it].params);
        let given = params.filter_map(|&param| {
            let binding = &project.model.bindings[param];
            let Some(value) = binding.ty.from_json(step.args.get(&binding.name)?) else {
                return Some(Term::bool(false));
            };
            let expr = Expr::new(ExprKind::Binding(param), binding.ty.clone(), Span::default());
            Some(leaves::equal(
                &binding.ty,
                &project.evaluate(&expr, Scope::Step(transition, 0)).leaves,
                &leaves::encode(&binding.ty, &value),
            ))
        });
        let mut condition = Term::all(given);
        let lowered = &simulator.system.transitions[transition];
        if let Timing::Pause { .. } = lowered.timing {
            condition = condition & lowered.params[0].var.equals(Term::int(waited));
        }
        if lowered.params.iter().any(|param| param.binding.is_none()) {
            let equal = |(id, own): (AttributeId, Option<Vec<Term>>)| {
                Some(leaves::equal(&project.model.attributes[id].ty, &project.cells.vars[project.cells.of(id)], &own?))
            };
            let after = Term::all(attributes(project, &step.state).filter_map(equal));
            condition = condition & simulator.system.before(lowered).apply(after);
        }
        let aim = simulator.aim(Way { condition, step: Some(transition) });
        for params in simulator.choices(&cursor.state, &aim).collect_vec().into_iter().rev() {
            cursor.push(lower::Step { transition, params });
            let difference = difference(project, &cursor.state, &step.state);
            let taken = cursor.pop().expect("the step was just taken");
            match difference {
                None => options.push(taken),
                Some(difference) => differs = Some(format!("afterwards {difference}")),
            }
        }
    }
    // Timers are no attributes of the user's, so only the time tells a wait up to a deadline from a shorter one.
    options.sort_by_key(|option: &lower::Step| match simulator.system.transitions[option.transition].timing {
        Timing::Deadline(left) => Valuation::at(&cursor.state).value(left) == Term::int(waited),
        _ => true,
    });
    (options, differs)
}

/// Why the step cannot be taken after `run`.
fn obstacle(project: &Project, simulator: &Simulator, run: &Run, step: &Step) -> String {
    let Project { model, system, .. } = project;
    if step.protocol.as_ref().is_some_and(|name| model.protocols.iter().all(|it| it.name != *name)) {
        return "the model has no such protocol".into();
    }
    let explain = || {
        let mut replay = trace::Replay::start(project, &run.initial[..system.cells.len()]).ok()?;
        run.steps.iter().try_for_each(|step| replay.advance(step).map(drop)).ok()?;
        let Some(id) =
            alike(project, simulator, &replay.checker, &Cursor::along(&simulator.system, run).state, step).pop()
        else {
            let places = replay.state.marking.keys().map(|&place| replay.checker.place_name(place)).join(", ");
            return Some(format!(
                "no token can take it; tokens are {}",
                if places.is_empty() { "all gone".into() } else { format!("at {places}") }
            ));
        };
        let params = protocol_of(project, id).into_iter().flat_map(|it| &model.protocols[it].params);
        let value = |&param: &crate::front::model::BindingId| {
            Some((param, model.bindings[param].ty.from_json(step.args.get(&model.bindings[param].name)?)?))
        };
        replay.checker.obstacle(&replay.state, system.transitions[id].source, &params.filter_map(value).collect_vec())
    };
    explain().unwrap_or_else(|| "it cannot be taken with these values".into())
}
