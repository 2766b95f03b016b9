//! A run as a symbolic trace: what its choices must satisfy, and other values for them.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::safety::Simulators;
use super::tuning::{LARGEST_VALUE, LONGEST_CONSTRAINT, LONGEST_REVALUED};
use super::{Data, Input};
use crate::engines::directed::{Simulator, symbol};
use crate::engines::trace::{Printer, Trace};
use crate::front::model::{AttributeId, Id, Type};
use crate::system::cursor::Cursor;
use crate::system::formula::{CellId, Name, Substitution, Term, variables};
use crate::system::lower::{Project, Role, Run, Step, leaves};
use crate::system::origin::terms_read;
use crate::system::path::PathCondition;
use crate::testing::coverage::{Hit, Watch};

/// The choices of a run, and their constraints. Choice `n` is `Name::Symbol(n)`.
struct Unfolded {
    choices: Vec<Choice>,
    constraints: Vec<Term>,
    /// The terms that steps evaluate, guards included.
    read: Vec<Term>,
}

struct Choice {
    symbol: Term,
    value: Term,
    /// The position of the step, if it is no initial value.
    step: Option<usize>,
    /// The number of the parameter or cell.
    slot: usize,
}

fn unfold(project: &Project, simulator: &Simulator, run: &Run, hits: &[Hit]) -> Unfolded {
    let system = &*simulator.system;
    let mut all = Unfolded { choices: vec![], constraints: vec![], read: vec![] };
    let mut choose = |variable, value, step, slot| {
        let symbol = symbol(variable, all.choices.len() as u64);
        all.choices.push(Choice { symbol, value, step, slot });
        symbol
    };
    let mut cursor = Cursor::new(system, &run.initial);
    let mut state = cursor.state.clone();
    simulator.free.iter().for_each(|&cell| {
        state[cell.index()] = choose(system.cells[cell].var, state[cell.index()], None, cell.index())
    });
    let mut path = PathCondition::starting(system, state, Term::bool(true));
    path.assume(system.assumption, &[]);
    let mut hits = hits.iter().peekable();
    for position in 0..=run.steps.len() {
        let step = run.steps.get(position);
        let params = step.iter().flat_map(|step| system.transitions[step.transition].params.iter().zip(&step.params));
        let params = params
            .enumerate()
            .map(|(slot, (param, &value))| choose(param.var, value, Some(position), slot))
            .collect_vec();
        for hit in hits.peeking_take_while(|hit| hit.position == position) {
            path.assume(hit.way.condition, &params);
        }
        let Some(step) = step else { break };
        if !simulator.free.is_empty() {
            all.read.extend(terms_read(project, step.transition).into_iter().map(|term| path.value(term, &params)));
        }
        path.take(Step { transition: step.transition, params });
        cursor.push(step.clone());
        for (cell, _) in &system.transitions[step.transition].writes {
            let (symbolic, concrete) = (path.state[cell.index()], cursor.state[cell.index()]);
            if !symbolic.is_ground() && Term::subterms([symbolic]).len() > LARGEST_VALUE {
                path.conditions.push(symbolic.equals(concrete));
                path.state[cell.index()] = concrete;
            }
        }
    }
    let parts = path.conditions.into_iter().flat_map(Term::conjuncts);
    all.constraints = parts.filter(|part| !part.is_ground()).unique().collect();
    all
}

fn number(symbol: Term) -> Option<usize> {
    match symbol.name()? {
        Name::Symbol(number) => Some(number as usize),
        _ => None,
    }
}

/// The same steps with values picked by `data`. One choice moves at a time, so the run stays a run throughout.
pub fn revalue(simulators: &Simulators, watch: &Watch, run: &Run, data: Data) -> Run {
    let mut run = run.clone();
    let chooses = !simulators.open.free.is_empty() || run.steps.iter().any(|step| !step.params.is_empty());
    if !chooses || (data == Data::Typical && run.steps.len() > LONGEST_REVALUED) {
        return run;
    }
    let mut followed = [simulators.safe(), simulators.lenient()]
        .into_iter()
        .filter_map(|simulator| Some((simulator, simulator.follow(&run)?)));
    let Some((simulator, mut cursor)) = followed.next() else { return run };
    let hits = watch
        .hits(simulator, &mut cursor, 0)
        .into_iter()
        .filter(|hit| !hit.way.condition.is_true())
        .unique_by(|hit| hit.item);
    let Unfolded { mut choices, constraints, .. } = unfold(simulators.project, simulator, &run, &hits.collect_vec());
    let uses = constraints
        .iter()
        .flat_map(|&part| variables(part).iter().map(|&it| (it, part)).collect_vec())
        .into_group_map();
    // A later move may take a value off its boundary; a second round puts it back on one.
    for at in (0..choices.len()).cycle().take(choices.len() * if data == Data::Boundary { 2 } else { 1 }) {
        let (own, parts) = (choices[at].symbol, uses.get(&choices[at].symbol).map_or(&[][..], Vec::as_slice));
        let others = parts.iter().flat_map(|&part| variables(part).to_vec()).filter(|&other| other != own);
        let mut fixed = Substitution::new(others.filter_map(|other| Some((other, choices[number(other)?].value))));
        let condition = Term::all(parts.iter().map(|&part| fixed.apply(part)));
        let salt = crate::stable_hash::mix((at, run.steps.len(), run.steps.last().map(|step| step.transition)));
        let mut candidates = simulator.chooser.candidates(own, condition, data, salt).into_iter();
        if let Some(value) = candidates.find(|&value| condition.replace(own, value).is_true()) {
            choices[at].value = value;
        }
    }
    for Choice { value, step, slot, .. } in choices {
        match step {
            Some(step) => run.steps[step].params[slot] = value,
            None => run.initial[slot] = value,
        }
    }
    run
}

/// The inputs of a run that meets `hits`, and the attributes whose initial values it reads. Each constraint is told
/// once, with the last choice that it names; earlier parameters go by their name and step, as `units_2`.
pub fn describe(
    project: &Project,
    simulator: &Simulator,
    run: &Run,
    trace: &Trace,
    hits: &[Hit],
    printer: &mut Printer,
) -> (Vec<Input>, Vec<AttributeId>) {
    let Project { model, system, .. } = project;
    let Unfolded { choices, constraints, read } = unfold(project, simulator, run, hits);
    let attribute = |choice: &Choice| match system.cells[CellId::new(choice.slot)].role {
        Role::Data(attribute, _) => attribute,
        _ => unreachable!("only attributes start with any value"),
    };
    let initial =
        Term::variables(read).into_iter().filter_map(number).map(|at| &choices[at]).filter(|it| it.step.is_none());
    let setup = initial.map(attribute).dedup().collect_vec();
    let owner = |choice: &Choice| match choice.step {
        None => (None, Some(attribute(choice).index())),
        Some(step) => {
            (Some(step), system.transitions[run.steps[step].transition].params[choice.slot].binding.map(Id::index))
        }
    };
    let last = |part: Term| variables(part).iter().copied().filter_map(number).max();
    let mut told: FxHashMap<_, Vec<Term>> = FxHashMap::default();
    constraints
        .iter()
        .filter_map(|&part| Some((owner(&choices[last(part)?]), part)))
        .for_each(|(owner, part)| told.entry(owner).or_default().push(part));
    let mut names: FxHashMap<Term, (String, String)> = FxHashMap::default();
    let mut enums = FxHashMap::default();
    let mut inputs = vec![];
    for ((step, key), group) in &choices.iter().chunk_by(|choice| owner(choice)) {
        let group = group.collect_vec();
        let values = group.iter().map(|choice| choice.value).collect_vec();
        let (name, value) = match (step, key) {
            (None, _) => {
                let name = &model.attributes[attribute(group[0])].name;
                (name.clone(), trace.initial.get(name).cloned().unwrap_or_default())
            }
            (_, Some(binding)) => {
                let binding = &model.bindings[crate::front::model::BindingId::new(binding)];
                if let Type::Enum(_) = binding.ty {
                    enums.insert(group[0].symbol, binding.ty.clone());
                }
                (binding.name.clone(), binding.ty.to_json(&leaves::decode(&binding.ty, &values)))
            }
            (_, None) => ("chosen".to_owned(), values.iter().map(|&value| printer.term(value, [])).collect()),
        };
        if let Some(step) = step {
            for (leaf, choice) in group.iter().enumerate() {
                let part = if group.len() > 1 { format!("_part{leaf}") } else { String::new() };
                names.insert(
                    choice.symbol,
                    (
                        crate::front::import::name(&format!("{name}{part}")).to_string(),
                        crate::front::import::name(&format!("{name}{part}_{}", step + 1)).to_string(),
                    ),
                );
            }
        }
        let condition = Term::all(told.remove(&(step, key)).unwrap_or_default());
        let named = variables(condition).iter().filter_map(|&it| Some(&choices[number(it)?])).collect_vec();
        let cells =
            named.iter().filter(|it| it.step.is_none()).map(|it| (it.symbol, system.cells[CellId::new(it.slot)].var));
        let words = named.iter().filter_map(|it| {
            names.get(&it.symbol).map(|(own, earlier)| (it.symbol, if it.step == step { own } else { earlier }.clone()))
        });
        let types = named.iter().filter_map(|it| Some((it.symbol, enums.get(&it.symbol)?.clone())));
        let constraint = printer
            .typed_term(Substitution::new(cells).apply(condition), words, types)
            .filter(|text| text.len() <= LONGEST_CONSTRAINT)
            .unwrap_or_else(|| format!("{name} == {}", super::plain(&value)));
        let is_shown =
            step.map_or_else(|| setup.contains(&attribute(group[0])), |step| trace.steps[step].protocol.is_some());
        if is_shown {
            inputs.push(Input { step, name, value, constraint });
        }
    }
    (inputs, setup)
}
