//! Runs the scenarios that a model defines, on the same moves and transitions as every search.

mod agenda;
mod coverage;
mod document;
mod interleavings;
mod journal;
mod launchers;
mod run;
mod state;
mod suggest;
mod text;

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

pub use document::{NodeVisit, Report, ScenarioCoverage, ScenarioOutcome, Suggestion};
pub use text::{tell, tell_one};

use crate::budget::Budget;
use crate::engines::solver::Solver;
use crate::engines::trace::{self, Detail};
use crate::engines::verify::{self, Verdict};
use crate::front::model::{Diagnostic, MapId, Model, NodeId, Scenario};
use crate::system::lower::Project;
use crate::testing::suite::{self, Broken, Suite, Test};
use coverage::ScenarioItem;
use launchers::{Setting, Setup};
use run::ScenarioRun;

/// What marks a suite as exported scenarios.
const CRITERION: &str = "scenarios";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The scenarios to run; with none, all.
    pub names: Vec<String>,
    pub all_interleavings: bool,
    pub suggest: bool,
    /// The file's failure points were read as going on if their conditions hold, as jUCMNav's traversal has it.
    pub conditions_continue: bool,
    /// How to make tests of the scenarios, if they are to be exported.
    pub export: Option<suite::Options>,
    /// How to search, and how much of a failing trace to fill in.
    pub verify: verify::Options,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no scenario is called `{name}`; the model has {known}")]
    Unknown { name: String, known: String },
    #[error("scenario `{name}` cannot be run: {}", .faults[0].message)]
    Setup { name: String, faults: Vec<Diagnostic> },
    #[error(transparent)]
    Suite(#[from] suite::Error),
}

/// The report and, if they are to be exported, a test for each scenario whose own run passes.
pub fn run(project: &Project, options: &Options, budget: &Budget) -> Result<(Report, Option<Suite>), Error> {
    let model = &project.model;
    let mut groups: IndexMap<Setting, Vec<(usize, &Scenario)>> = IndexMap::new();
    for (position, scenario) in selected(model, &options.names)?.into_iter().enumerate() {
        groups.entry(Setting::of(model, scenario)).or_default().push((position, scenario));
    }
    let (items, solver) = (coverage::items(project), Solver::new(budget));
    let (mut outcomes, mut suites, mut passed) = (BTreeMap::new(), BTreeMap::new(), IndexSet::new());
    for (setting, scenarios) in groups {
        let setup =
            Setup::new(model, &setting).map_err(|faults| Error::Setup { name: scenarios[0].1.name.clone(), faults })?;
        for (position, scenario) in scenarios {
            let played = run::perform(&setup, scenario, &[], &solver);
            outcomes.insert(position, outcome(&setup, scenario, &played, options, budget));
            if let Some((export, run)) = options.export.as_ref().zip(played.passing_run()) {
                let covers = names(model, items.intersection(&played.journal.covered));
                let given = suite::Given { name: scenario.name.clone(), run: run.clone(), covers };
                suites.insert(position, suite::from_runs(&setup.project, vec![given], export, budget)?);
            }
            passed.extend(played.journal.covered);
        }
    }
    let scenarios = outcomes.into_values().collect_vec();
    let (covered, mut uncovered): (IndexSet<ScenarioItem>, IndexSet<ScenarioItem>) =
        items.iter().partition(|&item| passed.contains(item));
    let (mut suggestions, mut unreachable) = (options.suggest.then(Vec::new), IndexSet::new());
    if options.suggest && !uncovered.is_empty() {
        let mut left = uncovered.clone();
        suggestions = Some(suggest::suggest(project, &mut left, &options.verify.search, budget)?);
        unreachable = suggest::unreachable(project, &left, &options.verify.search, budget);
        uncovered.retain(|item| !unreachable.contains(item));
    }
    let [covered, uncovered, unreachable] = [covered, uncovered, unreachable].map(|items| names(model, &items));
    let any = |verdict: &Verdict| scenarios.iter().any(|outcome| outcome.verdict == *verdict);
    let report = Report {
        verdict: [Verdict::Violated, Verdict::Inconclusive].into_iter().find(any).unwrap_or(Verdict::Holds),
        scenarios,
        coverage: ScenarioCoverage { covered, uncovered, unreachable },
        suggestions,
        unsupported: model.omissions(),
    };
    let empty = options.export.as_ref().map(|export| suite::from_runs(project, vec![], export, budget)).transpose()?;
    Ok((report, empty.map(|empty| joined(empty, suites.into_values(), names(model, &items)))))
}

fn selected<'m>(model: &'m Model, names: &[String]) -> Result<Vec<&'m Scenario>, Error> {
    let is_called = |scenario: &Scenario, name: &String| scenario.name == *name || title(scenario) == name;
    if let Some(name) = names.iter().find(|name| !model.scenarios.iter().any(|scenario| is_called(scenario, name))) {
        let known = model.scenarios.iter().map(|scenario| format!("`{}`", scenario.name)).join(", ");
        return Err(Error::Unknown { name: name.clone(), known: if known.is_empty() { "none".into() } else { known } });
    }
    Ok(model
        .scenarios
        .iter()
        .filter(|scenario| names.is_empty() || names.iter().any(|name| is_called(scenario, name)))
        .collect())
}

/// `all` with the tests of `parts`, and what they cover of `items`.
fn joined(mut all: Suite, parts: impl Iterator<Item = Suite>, items: Vec<String>) -> Suite {
    let mut messages = IndexSet::new();
    for part in parts {
        all.tests.extend(part.tests.into_iter().map(|test| suite::renumbered(test, &part.messages, &mut messages)));
        all.agents.extend(part.agents.into_iter().filter(|agent| !all.agents.contains(agent)).collect_vec());
    }
    let tested: IndexSet<&String> = all.tests.iter().flat_map(|test| &test.covers).collect();
    let (covered, undecided): (Vec<_>, Vec<_>) = items.into_iter().partition(|item| tested.contains(item));
    let reasons = undecided.iter().map(|item| (item.clone(), "no scenario that passes covers it".into())).collect();
    let coverage = suite::Coverage { covered, unreachable: vec![], undecided, reasons };
    Suite { coverage, messages: messages.into_iter().collect(), criteria: vec![CRITERION.into()], ..all }
}

/// The tests that are no runs of the model. An exported scenario is replayed with that scenario's start points.
pub fn replay(project: &Project, suite: &Suite, budget: &Budget) -> Vec<Broken> {
    if suite.criteria != [CRITERION] {
        return suite::replay(project, suite, budget);
    }
    let model = &project.model;
    let replay = |test: &Test| {
        let scenario = model.scenarios.iter().find(|scenario| scenario.name == test.name);
        match scenario.and_then(|scenario| Setup::new(model, &Setting::of(model, scenario)).ok()) {
            Some(setup) => {
                suite::replay(&setup.project, &Suite { tests: vec![test.clone()], ..Suite::new("") }, budget)
            }
            None => vec![Broken { name: test.name.clone(), step: 0, reason: "the model has no such scenario".into() }],
        }
    };
    suite.tests.iter().flat_map(replay).collect()
}

fn title(scenario: &Scenario) -> &String {
    scenario.label.as_ref().unwrap_or(&scenario.name)
}

fn names<'a>(model: &Model, items: impl IntoIterator<Item = &'a ScenarioItem>) -> Vec<String> {
    items.into_iter().map(|item| item.name(model)).collect()
}

fn outcome(
    setup: &Setup,
    scenario: &Scenario,
    played: &ScenarioRun,
    options: &Options,
    budget: &Budget,
) -> ScenarioOutcome {
    let journal = &played.journal;
    let visit = |&(map, node): &(MapId, NodeId)| {
        let call = setup.project.model.maps[map].nodes[node].kind.call();
        let (map, node) = (&setup.project.model.maps[map], &setup.project.model.maps[map].nodes[node]);
        let protocol =
            call.filter(|_| node.original_id.is_none()).map(|call| &setup.project.model.protocols[call.protocol].name);
        NodeVisit {
            name: node.label.as_ref().or(protocol).unwrap_or(&node.name).clone(),
            id: node.original_id.clone().unwrap_or_else(|| format!("{}.{}", map.name, node.name)),
        }
    };
    let checked = played.passing_run().filter(|_| options.all_interleavings);
    let interleavings = checked.map(|run| interleavings::check(setup, scenario, played, run, &options.verify, budget));
    let mut warnings = journal.warnings.iter().cloned().collect_vec();
    if let Some(report) = interleavings.as_ref().filter(|report| report.verdict != Verdict::Holds) {
        warnings.extend(
            report.findings.iter().map(|finding| format!("in another run of the scenario, {}", finding.message)),
        );
        let reasons = report.reasons.iter().filter(|_| report.findings.is_empty());
        warnings.extend(reasons.map(|reason| format!("not every interleaving is checked: {reason}")));
    }
    let verdict = interleavings.as_ref().map_or(journal.verdict(), |report| report.verdict);
    let failed = played.run.as_ref().filter(|_| options.export.is_some() && played.passing_run().is_none());
    ScenarioOutcome {
        trace: failed.and_then(|run| trace::replay(&setup.project, run, Detail::Full, budget).ok()),
        name: title(scenario).clone(),
        passed: verdict == Verdict::Holds,
        verdict,
        responsibilities: journal.responsibilities.iter().map(visit).collect(),
        end_points: journal.ends.iter().map(visit).collect(),
        variables: played.variables.clone(),
        warnings,
        differences: if scenario.merge { differences(&setup.project.model, played, options) } else { vec![] },
        interleavings,
    }
}

/// jUCMNav's traversal takes a failure point for a waiting place, and raises no failure.
fn differences(model: &Model, played: &ScenarioRun, options: &Options) -> Vec<String> {
    let difference = |&(map, node, has_failed): &(MapId, NodeId, bool)| {
        let (here, there) = match (has_failed, options.conditions_continue) {
            (false, true) => return None,
            (false, false) => ("goes on", "is blocked"),
            (true, false) => ("fails", "goes on"),
            (true, true) => ("fails", "is blocked"),
        };
        Some(format!("the token {here} at {}, where in jUCMNav it {there}", coverage::node_name(model, map, node)))
    };
    played.journal.failure_points.iter().filter_map(difference).collect()
}
