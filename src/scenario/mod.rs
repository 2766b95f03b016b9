//! Runs the scenarios that a model defines, on the same moves and transitions as every search.

mod agenda;
mod coverage;
mod document;
mod interleavings;
mod journal;
mod run;
mod stage;
mod state;
mod suggest;
mod text;

use indexmap::IndexSet;
use itertools::Itertools;

pub use document::{Coverage, Outcome, Report, Suggestion, Visit};
pub use text::{tell, tell_one};

use crate::budget::Budget;
use crate::lower::Project;
use crate::model::{Diagnostic, MapId, Model, NodeId, NodeKind, Scenario};
use crate::solver::Solver;
use crate::suite::{self, Broken, Suite, Test};
use crate::verify::{self, Verdict};
use coverage::Item;
use run::Performance;
use stage::{Setting, Stage};

/// What marks a suite as exported scenarios.
const CRITERION: &str = "scenarios";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The scenarios to run; with none, all.
    pub names: Vec<String>,
    pub all_interleavings: bool,
    pub suggest: bool,
    /// How to search, and how much of a failing trace to fill in.
    pub verify: verify::Options,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no scenario is called `{name}`; the model has {known}")]
    Unknown { name: String, known: String },
    #[error("scenario `{name}` cannot be run: {}", .faults[0].message)]
    Stage { name: String, faults: Vec<Diagnostic> },
    #[error(transparent)]
    Suite(#[from] suite::Error),
}

/// Scenarios that have been run.
pub struct Runs<'p> {
    project: &'p Project,
    stages: indexmap::IndexMap<Setting, Stage>,
    /// Each with the position of its stage.
    runs: Vec<(&'p Scenario, usize, Performance)>,
}

pub fn run<'p>(project: &'p Project, options: &Options, budget: &Budget) -> Result<Runs<'p>, Error> {
    let model = &project.model;
    let is_called = |scenario: &Scenario, name: &String| scenario.name == *name || title(scenario) == name;
    if let Some(name) =
        options.names.iter().find(|name| !model.scenarios.iter().any(|scenario| is_called(scenario, name)))
    {
        let known = model.scenarios.iter().map(|scenario| format!("`{}`", scenario.name)).join(", ");
        return Err(Error::Unknown { name: name.clone(), known: if known.is_empty() { "none".into() } else { known } });
    }
    let mut runs = Runs { project, stages: Default::default(), runs: vec![] };
    let solver = Solver::new(budget);
    for scenario in &model.scenarios {
        if options.names.is_empty() || options.names.iter().any(|name| is_called(scenario, name)) {
            let setting = Setting::of(model, scenario);
            if !runs.stages.contains_key(&setting) {
                let stage = Stage::new(model, &setting)
                    .map_err(|faults| Error::Stage { name: scenario.name.clone(), faults })?;
                runs.stages.insert(setting.clone(), stage);
            }
            let (at, _, stage) = runs.stages.get_full(&setting).expect("it was just added");
            runs.runs.push((scenario, at, run::perform(stage, scenario, &[], &solver)));
        }
    }
    Ok(runs)
}

impl Runs<'_> {
    pub fn report(&self, options: &Options, budget: &Budget) -> Result<Report, Error> {
        let model = &self.project.model;
        let scenarios = self
            .runs
            .iter()
            .map(|(scenario, stage, played)| outcome(&self.stages[*stage], scenario, played, options, budget))
            .collect_vec();
        let (covered, mut uncovered) = self.coverage();
        let (mut suggestions, mut unreachable) = (options.suggest.then(Vec::new), IndexSet::new());
        if options.suggest && !uncovered.is_empty() {
            let mut left = uncovered.clone();
            suggestions = Some(suggest::suggest(self.project, &mut left, &options.verify.search, budget)?);
            unreachable = suggest::unreachable(self.project, &left, &options.verify.search, budget);
            uncovered.retain(|item| !unreachable.contains(item));
        }
        let any = |verdict: &Verdict| scenarios.iter().any(|outcome| outcome.verdict == *verdict);
        Ok(Report {
            verdict: [Verdict::Violated, Verdict::Inconclusive].into_iter().find(any).unwrap_or(Verdict::Holds),
            scenarios,
            coverage: Coverage {
                covered: names(model, &covered),
                uncovered: names(model, &uncovered),
                unreachable: names(model, &unreachable),
            },
            suggestions,
            unsupported: model
                .unsupported
                .iter()
                .map(|(what, span)| format!("{what} ({})", model.sources.location(*span)))
                .collect(),
        })
    }

    /// A test for each scenario that passed. One that did not would make a test that nothing should pass.
    pub fn suite(&self, options: &suite::Options, budget: &Budget) -> Result<Suite, Error> {
        let model = &self.project.model;
        let items = coverage::items(model);
        let mut messages = IndexSet::new();
        let mut all = suite::from_runs(self.project, vec![], options, budget)?;
        for (scenario, stage, played) in &self.runs {
            let Some(run) = played.run.clone().filter(|_| played.journal.verdict() == Verdict::Holds) else { continue };
            let covers = names(model, items.intersection(&played.journal.covered));
            let given = suite::Given { name: scenario.name.clone(), run, covers };
            let one = suite::from_runs(&self.stages[*stage].project, vec![given], options, budget)?;
            all.tests.extend(one.tests.into_iter().map(|test| suite::renumbered(test, &one.messages, &mut messages)));
            all.agents.extend(one.agents.into_iter().filter(|agent| !all.agents.contains(agent)).collect_vec());
        }
        all.messages = messages.into_iter().collect();
        let tested: IndexSet<&String> = all.tests.iter().flat_map(|test| &test.covers).collect();
        let (covered, undecided): (Vec<_>, Vec<_>) =
            names(model, &items).into_iter().partition(|item| tested.contains(item));
        let reasons = undecided.iter().map(|item| (item.clone(), "no scenario that passes covers it".into())).collect();
        Ok(Suite {
            coverage: suite::Coverage { covered, unreachable: vec![], undecided, reasons },
            criteria: vec![CRITERION.into()],
            ..all
        })
    }

    fn coverage(&self) -> (IndexSet<Item>, IndexSet<Item>) {
        let is_covered = |item: &Item| self.runs.iter().any(|(_, _, played)| played.journal.covered.contains(item));
        coverage::items(&self.project.model).into_iter().partition(is_covered)
    }
}

/// The tests that are no runs of the model. An exported scenario is replayed with that scenario's start points.
pub fn replay(project: &Project, suite: &Suite, budget: &Budget) -> Vec<Broken> {
    if suite.criteria != [CRITERION] {
        return suite::replay(project, suite, budget);
    }
    let model = &project.model;
    let replay = |test: &Test| {
        let scenario = model.scenarios.iter().find(|scenario| scenario.name == test.name);
        match scenario.and_then(|scenario| Stage::new(model, &Setting::of(model, scenario)).ok()) {
            Some(stage) => {
                suite::replay(&stage.project, &Suite { tests: vec![test.clone()], ..Suite::new("") }, budget)
            }
            None => vec![Broken { name: test.name.clone(), step: 0, reason: "the model has no such scenario".into() }],
        }
    };
    suite.tests.iter().flat_map(replay).collect()
}

fn title(scenario: &Scenario) -> &String {
    scenario.label.as_ref().unwrap_or(&scenario.name)
}

fn names<'a>(model: &Model, items: impl IntoIterator<Item = &'a Item>) -> Vec<String> {
    items.into_iter().map(|item| item.name(model)).collect()
}

fn outcome(stage: &Stage, scenario: &Scenario, played: &Performance, options: &Options, budget: &Budget) -> Outcome {
    let journal = &played.journal;
    let visit = |&(map, node): &(MapId, NodeId)| {
        let (map, node) = (&stage.project.model.maps[map], &stage.project.model.maps[map].nodes[node]);
        let call = match &node.kind {
            NodeKind::Do { call, .. } => Some(call),
            NodeKind::Wait(wait) => wait.call.as_ref(),
            _ => None,
        };
        let protocol =
            call.filter(|_| node.original_id.is_none()).map(|call| &stage.project.model.protocols[call.protocol].name);
        Visit {
            name: node.label.as_ref().or(protocol).unwrap_or(&node.name).clone(),
            id: node.original_id.clone().unwrap_or_else(|| format!("{}.{}", map.name, node.name)),
        }
    };
    let checked = played.run.as_ref().filter(|_| options.all_interleavings && journal.verdict() == Verdict::Holds);
    let interleavings = checked.map(|run| interleavings::check(stage, scenario, played, run, &options.verify, budget));
    let mut warnings = journal.warnings.iter().cloned().collect_vec();
    if let Some(report) = interleavings.as_ref().filter(|report| report.verdict != Verdict::Holds) {
        warnings.extend(
            report.findings.iter().map(|finding| format!("in another run of the scenario, {}", finding.message)),
        );
        let reasons = report.reasons.iter().filter(|_| report.findings.is_empty());
        warnings.extend(reasons.map(|reason| format!("not every interleaving is checked: {reason}")));
    }
    let verdict = interleavings.as_ref().map_or(journal.verdict(), |report| report.verdict);
    Outcome {
        name: title(scenario).clone(),
        passed: verdict == Verdict::Holds,
        verdict,
        responsibilities: journal.responsibilities.iter().map(visit).collect(),
        end_points: journal.ends.iter().map(visit).collect(),
        variables: played.variables.clone(),
        warnings,
        interleavings,
    }
}
