//! From runs to a suite: each gets its trace, its inputs and its tester's tree.

use std::borrow::Cow;
use std::path::Path;

use indexmap::IndexSet;
use itertools::Itertools;
use rayon::prelude::*;

use super::finish::is_complete;
use super::safety::Simulators;
use super::testcase::{TestAgenda, TreeMaker, wishes};
use super::{Error, Node, Options, Party, Requirement, Signature, Suite, Test, inputs};
use crate::budget::Budget;
use crate::engines::directed::{Chooser, Simulator};
use crate::engines::trace::{self, Detail, Printer, Values};
use crate::front::model::Model;
use crate::system::cursor::Cursor;
use crate::system::formula::Term;
use crate::system::lower::{Project, Run};
use crate::testing::coverage::{Hit, requirements, requirements_met};
use crate::testing::ioco::{Interface, Sides};

/// A run that is to become a test.
#[derive(Clone, Debug)]
pub struct Given {
    pub name: String,
    /// Every step has a next state.
    pub run: Run,
    pub covers: Vec<String>,
}

/// A run that is to become a test of a generated suite.
pub(super) struct Draft {
    pub given: Given,
    /// Both as in a [`Test`].
    pub rest: Option<u64>,
    pub is_probe: bool,
}

/// A suite with one test for each run, in order and as it is. What they cover is listed as covered.
pub fn from_runs(project: &Project, runs: Vec<Given>, options: &Options, budget: &Budget) -> Result<Suite, Error> {
    let chooser = Chooser::new(budget, options.seed);
    let simulators = Simulators::new(project, Cow::Borrowed(&project.system), &chooser);
    let sides = Sides::new(&project.model, &options.sut)?;
    let drafts = runs.into_iter().map(|given| Draft { given, rest: None, is_probe: false }).collect();
    let interface = Interface::new(project, &sides);
    let mut suite = assemble(&simulators, &interface, &sides, drafts, &|_| vec![], options, &Budget::default())?;
    suite.coverage.covered = suite.tests.iter().flat_map(|test| &test.covers).unique().cloned().collect();
    Ok(suite)
}

/// A suite of one test without a trace, which follows `agenda` from the `initial` state.
pub fn from_agenda(
    interface: &Interface,
    test: &str,
    initial: &[Term],
    setup: Values,
    agenda: &TestAgenda,
) -> Option<Suite> {
    let (model, budget) = (&interface.project.model, Budget::default());
    let tree = TreeMaker::new(interface, 1, &budget).tree(initial, agenda)?;
    let routes = agenda.events.iter().filter_map(|event| event.signal()).map(|signal| &signal.route);
    let parties = routes.flat_map(|it| [(&it.from, it.is_input), (&it.to, !it.is_input)]).unique();
    let test = Test { name: test.into(), setup, variables: tree.variables, tree: tree.nodes, ..Test::default() };
    Some(Suite {
        fingerprint: model.fingerprint(),
        agents: parties.map(|(name, tester)| Party { name: name.clone(), tester }).collect(),
        messages: tree.messages,
        tests: vec![test],
        ..Suite::new(name(model))
    })
}

/// `aims` gives the conditions on the data by which a run covers its items. A run whose tree `budget` cuts short
/// is left out.
pub(super) fn assemble(
    simulators: &Simulators,
    interface: &Interface,
    sides: &Sides,
    runs: Vec<Draft>,
    aims: &(dyn Fn(&Run) -> Vec<Hit> + Sync),
    options: &Options,
    budget: &Budget,
) -> Result<Suite, Error> {
    let project = simulators.project;
    let model = &project.model;
    // The runs are found, so they are written out even if the search has used up its time.
    let chooser = Chooser::new(&Budget::default(), options.seed);
    let simulator = Simulator::new(Cow::Borrowed(&project.system), &chooser);
    let trees = TreeMaker::new(interface, runs.len(), budget);
    let test = |printer: &mut Printer, Draft { given: Given { name, run, covers }, rest, is_probe }: Draft| {
        let hits = if is_probe { vec![] } else { aims(&run) };
        let mut agenda = TestAgenda::of(interface, &run, &wishes(interface, &run, &hits, &chooser));
        agenda.wait(rest.unwrap_or(0), false);
        let Some(tree) = trees.tree(&run.initial, &agenda) else { return Ok(None) };
        let detail = if is_probe && options.detail == Detail::Full { Detail::Concrete } else { options.detail };
        let trace = trace::replay(project, &run, detail, &chooser.budget);
        let trace = trace.map_err(|mismatch| Error::NoRun { name: name.clone(), reason: mismatch.to_string() })?;
        let (inputs, read) = match is_probe {
            true => Default::default(),
            false => inputs::describe(project, &simulator, &run, &trace, &hits, printer),
        };
        let setup = read.into_iter().chain(tree.read).sorted().map(|attribute| &model.attributes[attribute].name);
        let test = Test {
            requirements: requirements_met(interface, &run),
            setup: setup.filter_map(|name| Some((name.clone(), trace.initial.get(name)?.clone()))).collect(),
            complete: is_complete(project, &Cursor::along(&project.system, &run).state),
            violation: simulators.violation(&run),
            variables: tree.variables,
            tree: tree.nodes,
            ..Test { name, trace, covers, inputs, rest, is_probe, ..Test::default() }
        };
        Ok::<_, Error>(Some((test, tree.messages)))
    };
    let tests: Vec<Option<(Test, Vec<Signature>)>> =
        runs.into_par_iter().map_init(|| Printer::new(project), test).collect::<Result<_, _>>()?;
    let mut suite = Suite { fingerprint: model.fingerprint(), seed: options.seed, ..Suite::new(name(model)) };
    let mut messages = IndexSet::new();
    suite.tests = tests.into_iter().flatten().map(|(test, own)| renumbered(test, &own, &mut messages)).collect();
    suite.messages = messages.into_iter().collect();
    let steps = suite.tests.iter().flat_map(|test| &test.trace.steps);
    let in_traces = steps.flat_map(|step| step.messages.iter().flat_map(|it| [&it.from, &it.to]).chain(&step.by));
    let in_trees = suite.tests.iter().flat_map(|test| &test.tree).flat_map(Node::answers);
    let names = in_traces.chain(in_trees.flat_map(|answer| [&answer.from, &answer.to])).unique();
    let agents = names.map(|name| Party { name: name.clone(), tester: sides.is_tester(name) });
    suite.agents = agents.sorted_by_key(|party| !party.tester).collect();
    for (id, protocols) in requirements(project) {
        let protocols = protocols.into_iter().map(|protocol| model.protocols[protocol].name.clone()).collect();
        suite.requirements.push(Requirement { id: id.to_owned(), protocols });
    }
    Ok(suite)
}

impl Suite {
    /// Adds `tests`, which belong to the suite `from`.
    pub(super) fn adopt(&mut self, tests: impl IntoIterator<Item = Test>, from: &Suite) {
        let mut messages = self.messages.drain(..).collect();
        self.tests.extend(tests.into_iter().map(|test| renumbered(test, &from.messages, &mut messages)));
        self.messages = messages.into_iter().collect();
        let agents = self.agents.iter().chain(&from.agents).unique_by(|party| &party.name);
        self.agents = agents.sorted_by_key(|party| !party.tester).cloned().collect();
    }
}

/// `test`, whose tree counts messages among `own`, counting them among `all`, which gains those that it lacks.
pub fn renumbered(mut test: Test, own: &[Signature], all: &mut IndexSet<Signature>) -> Test {
    let mut renumber = |message: &mut usize| *message = all.insert_full(own[*message].clone()).0;
    for node in &mut test.tree {
        match node {
            Node::Send(stimulus) => renumber(&mut stimulus.message),
            Node::Wait(wait) => wait.answers.iter_mut().for_each(|answer| renumber(&mut answer.message)),
            Node::Pass | Node::Inconclusive(_) => {}
        }
    }
    test
}

fn name(model: &Model) -> String {
    let stem = model.sources.first().and_then(|source| Path::new(&source.path).file_stem());
    stem.map_or("model".into(), |stem| stem.to_string_lossy().into_owned())
}
