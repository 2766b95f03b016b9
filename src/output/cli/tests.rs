//! `ucmtrace tests`.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::PossibleValue;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::formats::FormatArgs;
use super::options::{ModelArgs, SearchArgs};
use super::replay::read_suite;
use super::{Outcome, output};
use crate::engines::explore;
use crate::engines::trace;
use crate::testing::suite::{self, Criterion, Data, Mutants, Shard, Suite, Test, plain};
use crate::testing::uml;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    suite: SuiteArgs,
    /// Keep the tests of this JSON suite that are still valid, and list those that are not
    #[arg(long, value_name = "SUITE")]
    keep: Option<PathBuf>,
    /// Cover only every Nth item, from the Ith on; `merge` joins the results
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    uml: UmlArgs,
    #[command(flatten)]
    formats: FormatArgs,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    search: SearchArgs,
}

/// What a suite is to cover, and with which values.
#[derive(clap::Args)]
pub struct SuiteArgs {
    /// The criteria, with commas between them [default: protocols,branches,requirements,goals,guides; and, with a
    /// tester and within a bounded effort, values,boundaries,refusals,deadlines,mutants]
    #[arg(long, value_name = "WHAT", value_enum, value_delimiter = ',', ignore_case = true)]
    cover: Vec<Criterion>,
    /// How values are picked among those that a test allows
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    data: Data,
    /// The seed for boundary and random values
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How often a path of `--cover paths` may go round a loop
    #[arg(long, value_name = "N", default_value_t = 1)]
    loop_bound: u32,
    /// An agent under test; the tester plays all others [default: every component]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    sut: Vec<String>,
    /// Cover also what lies behind a false invariant or end condition
    #[arg(long)]
    through_violations: bool,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct UmlArgs {
    /// Also class and integration tests that start an object in a state where a call is not allowed
    #[arg(help_heading = super::import::UML, long)]
    pub complementary: bool,
}

impl ValueEnum for Criterion {
    fn value_variants<'a>() -> &'a [Self] {
        &Criterion::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let value = PossibleValue::new(self.name()).help(self.description());
        Some(if *self == Criterion::Protocols { value.alias("transitions") } else { value })
    }
}

impl ValueEnum for Data {
    fn value_variants<'a>() -> &'a [Self] {
        &[Data::Typical, Data::Boundary, Data::Random]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Data::Typical => PossibleValue::new("typical").help("Well inside what is allowed"),
            Data::Boundary => PossibleValue::new("boundary").help("At an edge of what is allowed"),
            Data::Random => PossibleValue::new("random").help("Drawn by the seed"),
        })
    }
}

impl SuiteArgs {
    pub fn options(&self, search: &explore::Options) -> suite::Options {
        suite::Options {
            criteria: self.cover.clone(),
            data: self.data,
            seed: self.seed,
            loop_bound: self.loop_bound,
            sut: self.sut.clone(),
            through_violations: self.through_violations,
            search: search.clone(),
            ..suite::Options::default()
        }
    }
}

pub fn run(args: Args) -> Result<Outcome> {
    let both = args.json && args.formats.prints() && args.formats.format() != Some(crate::output::export::Format::Json);
    anyhow::ensure!(!both, "--json takes standard output; give -o PATH for the other format");
    let project = args.model.project()?;
    let keep = args.keep.as_deref().map(read_suite).transpose()?;
    let file = &args.model.file;
    let uml::Tests { suite, inconsistencies } = args.search.run(|budget, search| {
        let detail = if args.json || args.formats.wanted() { trace::Detail::Full } else { trace::Detail::States };
        let options = suite::Options { keep, shard: args.shard, detail, ..args.suite.options(search) };
        Ok(uml::tests(&project, args.uml.complementary, &options, budget)?)
    })?;
    let outcome = show(&suite, &args.formats, args.json)?;
    inconsistencies
        .iter()
        .for_each(|(line, reason)| output::note(format!("error: {}:{line}: {reason}", file.display())));
    Ok(if inconsistencies.is_empty() { outcome } else { Outcome::Findings })
}

/// Writes a suite as the options say. It is inconclusive if an item is undecided.
pub fn show(suite: &Suite, formats: &FormatArgs, json: bool) -> Result<Outcome> {
    if formats.wanted() {
        formats.write(suite)?;
    }
    let mutants = suite.mutants.iter().flat_map(|mutants| &mutants.told_apart).collect();
    match (formats.prints(), json) {
        (true, _) => output::note(summary(suite).trim_end()),
        (false, true) => output::print_json(suite)?,
        (false, false) if formats.wanted() => output::print(summary(suite))?,
        (false, false) => {
            output::print(suite.tests.iter().map(|test| tell(test, &mutants)).chain([summary(suite)]).join("\n"))?
        }
    }
    Ok(if suite.coverage.undecided.is_empty() { Outcome::Holds } else { Outcome::Inconclusive })
}

fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", trace::grouped(number as u64), if number == 1 { "" } else { "s" })
}

/// Of the `mutants` that a test tells apart, only the first is named.
fn tell(test: &Test, mutants: &FxHashSet<&String>) -> String {
    let (told_apart, mut covers): (Vec<String>, Vec<_>) =
        test.covers.iter().cloned().partition(|it| mutants.contains(it));
    covers.extend(told_apart.first().cloned());
    if told_apart.len() > 1 {
        covers.push(count(told_apart.len() - 1, "more mutant"));
    }
    let mut lines = vec![test.name.clone(), format!("  covers: {}", covers.join("; "))];
    let setup = test.setup.iter().map(|(name, value)| format!("{name} = {}", plain(value))).join(", ");
    if !setup.is_empty() && test.table.is_none() {
        lines.push(format!("  set-up: {setup}"));
    }
    lines.extend(test.violation.iter().map(|violation| format!("  passes {violation}")));
    if let Some(table) = &test.table {
        lines.extend(test.path.iter().map(|path| format!("  path: {}", path.join(", "))));
        lines.extend(table.initial_conditions.iter().map(|condition| format!("  given: {condition}")));
        lines.extend(table.rows.iter().zip(1..).map(|(row, number)| match row.expected.as_str() {
            "" => format!("  {number}. {}", row.step),
            expected => format!("  {number}. {}  =>  {expected}", row.step),
        }));
        return lines.join("\n") + "\n";
    }
    let timed = test.trace.steps.iter().any(|step| step.time.is_some());
    let inputs = test.inputs.iter().filter(|input| input.constraint != "true").into_group_map_by(|input| input.step);
    let constraints =
        |step| inputs.get(&step).into_iter().flatten().map(|input| format!("       where {}", input.constraint));
    lines.extend(constraints(None));
    for (at, step) in test.trace.steps.iter().enumerate() {
        lines.push(trace::tell(step, &format!("{:>5}.", at + 1), timed).trim_end().to_owned());
        lines.extend(constraints(Some(at)));
    }
    lines.extend(test.rest.map(|millis| format!("       then nothing for {}", trace::duration(millis))));
    lines.join("\n") + "\n"
}

/// Of more than so many uncovered items with one reason, the text lists only so many.
const MANY_ALIKE: usize = 100;
const SHOWN_ALIKE: usize = 20;

fn summary(suite: &Suite) -> String {
    let (coverage, mut text) = (&suite.coverage, String::new());
    for (label, items) in [("unreachable", &coverage.unreachable), ("undecided", &coverage.undecided)] {
        let reasons = items.iter().map(|item| coverage.reasons.get(item));
        let (all, mut told) = (reasons.clone().counts(), HashMap::new());
        for (item, reason) in items.iter().zip(reasons) {
            let (number, alike) = (told.entry(reason).and_modify(|it| *it += 1).or_insert(1), all[&reason]);
            if alike <= MANY_ALIKE || *number <= SHOWN_ALIKE {
                let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                let _ = writeln!(text, "{label}: {item}{reason}");
            } else if *number == SHOWN_ALIKE + 1 {
                let _ = writeln!(text, "{label}: {item}, and {} more like it, which --json lists", alike - *number);
            }
        }
    }
    let is_lenient = |node: &suite::Node| matches!(node, suite::Node::Wait(wait) if wait.otherwise.is_some());
    let lenient = suite.tests.iter().filter(|test| test.tree.iter().any(is_lenient)).count();
    if lenient > 0 {
        text += &format!(
            "note: in {lenient} of the tests, from some point on, an unexpected message is inconclusive and does not fail\n"
        );
    }
    if !suite.messages.is_empty() {
        for test in suite.tests.iter().filter(|test| !test.can_fail()) {
            let _ = writeln!(text, "note: {} cannot fail", test.name);
        }
    }
    if let Some(changes) = &suite.changes {
        changes.broken.iter().for_each(|broken| text += &format!("broken: {broken}\n"));
        let (kept, broken, added) = (changes.kept.len(), changes.broken.len(), changes.added.len());
        text += &format!("{kept} kept, {broken} broken, {added} added\n");
    }
    if !suite.left_out.is_empty() {
        let _ = writeln!(
            text,
            "note: the default effort did not reach {}; --json lists them",
            count(suite.left_out.len(), "further item")
        );
    }
    if let Some(mutants) = &suite.mutants {
        let Mutants { told_apart, equivalent, undecided } = mutants;
        let (told_apart, equivalent, undecided) = (told_apart.len(), equivalent.len(), undecided.len());
        let all = count(told_apart + equivalent + undecided, "mutant");
        let _ = writeln!(
            text,
            "mutation score {}%: of {all}, {told_apart} told apart, {equivalent} proved equivalent, {undecided} undecided",
            mutants.score()
        );
    }
    if !suite.messages.is_empty() {
        let nodes = suite.tests.iter().flat_map(|test| suite::aimed_nodes(&test.tree));
        let stimuli = nodes.filter(|node| matches!(node, suite::Node::Send(_))).count();
        let waits = match suite.tests.iter().map(Test::millis).fold(0, u64::saturating_add) {
            0 => "no wait for a timer".into(),
            millis => format!("{} of waiting on a real clock", trace::duration(millis)),
        };
        let _ = writeln!(text, "running it takes {} and {waits}", count(stimuli, "input"));
    }
    let (covered, unreachable, undecided) =
        (coverage.covered.len(), coverage.unreachable.len(), coverage.undecided.len());
    let steps = suite.tests.iter().map(|test| test.trace.steps.len()).sum();
    text + &format!(
        "{} of {} in all; {covered} of {} covered, {unreachable} proved unreachable, {undecided} undecided\n",
        count(suite.tests.len(), "test"),
        count(steps, "step"),
        count(covered + unreachable + undecided, "item"),
    )
}
