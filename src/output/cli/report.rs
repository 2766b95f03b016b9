//! `ucmtrace report`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::options::{self, ModelArgs, SearchArgs};
use super::replay::read_suite;
use super::tests::SuiteArgs;
use super::{Outcome, output};
use crate::budget::Budget;
use crate::engines::explore;
use crate::engines::verify::{self, Report, Verdict};
use crate::output::render::{self, Positions, Problem, Results};
use crate::system::lower::Project;
use crate::testing::scenario;
use crate::testing::suite::{self, Suite};
use crate::testing::uml;

/// For the search for findings, and again for that for tests, unless `--timeout` says otherwise.
const DEFAULT_TIME: Duration = Duration::from_secs(5);
/// Each gets this much more for each transition, since a large model takes time before the first state.
const TIME_PER_TRANSITION: Duration = Duration::from_millis(1);
/// Kept back from `--timeout` for each transition, so that the page is drawn before the limit ends the program.
const DRAWING_TIME_PER_TRANSITION: Duration = Duration::from_micros(500);
/// For the reasons of all unreachable items.
const EXPLAINING_TIME: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The page to write, or - for standard output [default: the model's name with .report.html]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Where the nodes of maps go
    #[arg(long, value_enum, default_value_t)]
    layout: Positions,
    #[command(flatten)]
    traces: TraceArgs,
}

/// How the findings and tests that get pictures are searched for.
#[derive(clap::Args)]
pub struct TraceArgs {
    #[command(flatten)]
    suite: SuiteArgs,
    /// Show the tests of this JSON suite that are still valid, and add only what they leave uncovered
    #[arg(long, value_name = "SUITE")]
    keep: Option<PathBuf>,
    /// Show the model's scenarios instead of generated tests
    #[arg(long, conflicts_with_all = ["keep", "cover"])]
    scenarios: bool,
    #[command(flatten)]
    uml: super::tests::UmlArgs,
    #[command(flatten)]
    pub search: SearchArgs,
}

impl TraceArgs {
    /// With half of the time.
    pub fn findings(&self, project: &Project, budget: &Budget, search: &explore::Options) -> Report {
        let time = budget.time_left().map_or(default_time(project), |left| left / 2);
        let options = verify::Options { all: true, search: search.clone(), ..verify::Options::default() };
        verify::verify(project, &options, &budget.slice(Some(time), None))
    }

    /// The tests that `tests` or `scenarios` would give, and what was found wrong with the file on the way.
    pub fn tests(
        &self,
        model: &ModelArgs,
        project: &Project,
        budget: &Budget,
        search: &explore::Options,
    ) -> Result<(Suite, Vec<Problem>)> {
        let budget = budget.or_within(default_time(project));
        let keep = self.keep.as_deref().map(read_suite).transpose()?;
        let options = suite::Options { keep, ..self.suite.options(search) };
        if self.scenarios {
            let options = scenario::Options { export: Some(options), ..Default::default() };
            let (report, suite) = scenario::run(project, &options, &budget)?;
            let failures = report.scenarios.into_iter().filter(|outcome| !outcome.passed).map(Problem::from);
            return Ok((suite.expect("it was asked for"), failures.collect()));
        }
        let tests = uml::tests(project, self.uml.complementary, &options, &budget)?;
        let located = |(line, reason): &(u32, String)| Problem {
            title: reason.clone(),
            details: vec![format!("{}:{line}", model.file.display())],
            verdict: Verdict::Violated,
            trace: None,
        };
        Ok((tests.suite, tests.inconsistencies.iter().map(located).collect()))
    }
}

fn default_time(project: &Project) -> Duration {
    DEFAULT_TIME + TIME_PER_TRANSITION * project.system.transitions.len() as u32
}

/// What the searches may take of `budget`: at least half.
fn before_drawing(project: &Project, budget: &Budget) -> Budget {
    let drawing = DRAWING_TIME_PER_TRANSITION * project.system.transitions.len() as u32;
    budget.slice(budget.time_left().map(|left| left - drawing.min(left / 2)), None)
}

pub fn run(args: Args) -> Result<Outcome> {
    let (model, loaded) = args.model.open()?;
    let project = options::prepare(model)?;
    let (results, page) = args.traces.search.run(|budget, search| {
        let budget = &before_drawing(&project, budget);
        let report = args.traces.findings(&project, budget, search);
        let (suite, problems) = args.traces.tests(&args.model, &project, budget, search)?;
        let gaps = render::explain_gaps(&project, &suite, search, &budget.or_within(EXPLAINING_TIME));
        let results = Results { report, suite, problems, gaps };
        let page = render::page(&project, &loaded, &results, args.layout);
        Ok((results, page))
    })?;
    let here = || Path::new(args.model.file.file_name().unwrap_or_default()).with_extension("report.html");
    let path = args.output.unwrap_or_else(here);
    output::write(Some(&path), page)?;
    let (verdict, findings) = (results.verdict(), results.violations());
    let unchecked = results.unchecked().map_or(String::new(), |kinds| format!("; {kinds}"));
    let (tests, undecided) = (results.suite.tests.len(), results.suite.coverage.undecided.len());
    output::note(format_args!(
        "{}: {verdict} (findings: {findings}, tests: {tests}, undecided coverage items: {undecided}{unchecked})",
        path.display()
    ));
    Ok(if verdict == Verdict::Holds && undecided > 0 { Outcome::Inconclusive } else { verdict.into() })
}
