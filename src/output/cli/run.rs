//! `ucmtrace run`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use signal_hook::consts::{SIGHUP, SIGTERM};

use super::limits::parse_seconds;
use super::options::{ModelArgs, SearchArgs};
use super::replay::{ToleranceArgs, read_suite};
use super::tests::SuiteArgs;
use super::{Outcome, limits, output};
use crate::engines::trace::Detail;
use crate::output::export::{self, junit};
use crate::testing::coverage::{self, Criterion};
use crate::testing::ioco::{Interface, Sides};
use crate::testing::run::{self, Adapter, OnlineOptions, RunResults, TestResult, TestVerdict};
use crate::testing::suite::{self, Suite};
use crate::testing::uml;

/// The most items that the summary names as not run.
const MAX_NAMED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The program that stands between the tester and the system, with its arguments
    #[arg(long, value_name = "COMMAND")]
    adapter: String,
    /// A suite as `tests --json` writes it [default: the suite that `tests` generates]
    #[arg(long, value_name = "SUITE", conflicts_with_all = ["online", "cover"])]
    suite: Option<PathBuf>,
    /// Choose each stimulus from what the system has done so far
    #[arg(long, conflicts_with = "cover")]
    online: bool,
    /// How many messages and waits to go on for [default: 50000 on a virtual clock, 1000 on a real one]
    #[arg(long, value_name = "N", requires = "online")]
    steps: Option<u64>,
    /// Where to save a failure as a suite [default: MODEL-failure.json, numbered if that exists]
    #[arg(long, value_name = "FILE", requires = "online")]
    save: Option<PathBuf>,
    #[command(flatten)]
    generated: SuiteArgs,
    #[command(flatten)]
    tolerance: ToleranceArgs,
    /// How long the adapter may take over `reset` and `wait`
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, default_value = "10")]
    adapter_timeout: Duration,
    /// Also write the results to this file: .xml for JUnit, .html for a page, or .json
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    search: SearchArgs,
}

pub fn run(args: Args) -> Result<Outcome> {
    let words = shlex::split(&args.adapter).context("--adapter has a quote that is not closed")?;
    let (program, arguments) = words.split_first().context("--adapter names no program")?;
    for path in &args.output {
        ensure!(
            ["xml", "html", "json"].contains(&extension(path)),
            "{} must end in .xml, .html or .json",
            path.display()
        );
    }
    let project = args.model.project()?;
    let stored = args.suite.as_deref().map(read_suite).transpose()?;
    if let Some((suite, path)) = stored.as_ref().zip(args.suite.as_ref()) {
        output::protect(path);
        if let Some(test) = suite.tests.iter().find(|test| !test.is_well_formed(suite.messages.len())) {
            bail!("{}: the tree of `{}` names a node or message that it may not", path.display(), test.name);
        }
    }
    // Ending at once would leave the adapter behind.
    for signal in [SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, limits::budget().cancel_flag())?;
    }
    let (results, failure) = args.search.run(|budget, search| {
        let options = suite::Options { detail: Detail::States, ..args.generated.options(search) };
        let sides = match &stored {
            Some(suite) if options.sut.is_empty() => suite::sides_of(&project, suite)?,
            _ => Sides::new(&project.model, &options.sut)?,
        };
        let interface = Interface::new(&project, &sides);
        require_messages(&interface)?;
        let suite = match stored {
            None if !args.online => Some(uml::tests(&project, false, &options, budget)?.suite),
            stored => stored,
        };
        let items = coverage::list(&project, &[Criterion::Protocols, Criterion::Requirements], &sides)?.0;
        let mut adapter =
            Adapter::start(program, arguments, args.adapter_timeout.min(Duration::from_secs(1 << 30)), budget)
                .with_context(|| format!("cannot start the adapter `{program}`"))?;
        let settings = args.tolerance.settings();
        let progress = |result: &TestResult| {
            if !args.json {
                // A failed write shows again with the summary.
                let _ = output::print(tell(result));
            }
        };
        Ok(match suite {
            Some(suite) => {
                (run::play_suite(&interface, &suite, &items, &mut adapter, settings, budget, progress), None)
            }
            None => {
                let online = OnlineOptions { steps: args.steps, seed: options.seed };
                let (results, failure) = run::test_online(&interface, &items, &mut adapter, settings, online, budget);
                results.tests.iter().for_each(progress);
                (results, failure)
            }
        })
    })?;
    report(&args, &results, failure.as_ref())?;
    match results.verdict {
        TestVerdict::Pass => Ok(Outcome::Holds),
        TestVerdict::Fail => Ok(Outcome::Findings),
        TestVerdict::Inconclusive => Ok(Outcome::Inconclusive),
        TestVerdict::Error => {
            let first = results.tests.iter().find(|test| test.verdict == TestVerdict::Error);
            bail!("{}", first.and_then(|test| test.reason.as_deref()).unwrap_or_default())
        }
    }
}

pub fn require_messages(interface: &Interface) -> Result<()> {
    let problem = "no message passes between the tester and the system; declare an `actor`, or give --sut";
    ensure!(!interface.lanes().is_empty(), problem);
    Ok(())
}

fn extension(path: &Path) -> &str {
    path.extension().and_then(|it| it.to_str()).unwrap_or_default()
}

fn report(args: &Args, results: &RunResults, failure: Option<&Suite>) -> Result<()> {
    let name = args.model.file.file_stem().unwrap_or_default().to_string_lossy();
    let numbered = (1..).map(|number| match number {
        1 => PathBuf::from(format!("{name}-failure.json")),
        _ => PathBuf::from(format!("{name}-failure-{number}.json")),
    });
    let saved = failure.and_then(|_| args.save.clone().or_else(|| numbered.into_iter().find(|path| !path.exists())));
    let mut document = serde_json::to_value(results)?;
    if let Some(path) = &saved {
        document["saved"] = path.to_string_lossy().into();
    }
    if args.json {
        output::print_json(&document)?
    } else {
        output::print(summary(results))?
    }
    if let Some((suite, path)) = failure.zip(saved) {
        output::write(Some(&path), serde_json::to_string_pretty(suite)? + "\n")?;
        output::note(format!("saved the failure as {}; --suite repeats it", path.display()));
    }
    for path in &args.output {
        let contents = match extension(path) {
            "xml" => junit::document(&[junit::Group::of_run(&name, results)]),
            "html" => export::results_page(&name, results),
            _ => format!("{document:#}\n"),
        };
        output::write(Some(path), contents)?;
    }
    Ok(())
}

fn tell(test: &TestResult) -> String {
    let Some(reason) = &test.reason else { return format!("{} {}\n", test.verdict, test.name) };
    format!("{} {}: {reason}\n", test.verdict, test.name)
        + &test.details().iter().map(|line| format!("  {line}\n")).join("")
}

fn summary(results: &RunResults) -> String {
    let counts = results.tests.iter().map(|test| test.verdict).sorted().dedup_with_count();
    let counts = counts.map(|(count, verdict)| format!("{count} {verdict}")).join(", ");
    let (covered, missed) = (results.coverage.covered.len(), &results.coverage.missed);
    let not_run = match missed.len() {
        0 => String::new(),
        1..=MAX_NAMED => format!("not run: {}\n", missed.join("; ")),
        all => format!("not run: {}; and {} more\n", missed[..MAX_NAMED].join("; "), all - MAX_NAMED),
    };
    format!(
        "{not_run}{}: {counts}; {covered} of {} items ran, in {} steps\n",
        results.verdict,
        covered + missed.len(),
        results.steps
    )
}
