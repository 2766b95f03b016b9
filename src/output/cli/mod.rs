//! Arguments, progress and exit codes. The only module that prints.

mod batch;
mod check;
mod completions;
mod convert;
mod draw;
mod fmt;
mod formats;
mod import;
mod init;
mod limits;
mod lint;
mod long_run;
mod lsp;
mod lts;
mod man;
mod merge;
mod options;
mod outdated;
mod output;
mod replay;
mod report;
mod run;
mod scenarios;
mod session;
mod step;
mod supervisor;
mod tests;
mod values;
mod verify;
mod why;

use std::process::ExitCode;

use clap::Parser;

use limits::{Fields, Limited};

#[derive(Parser)]
#[command(name = "ucmtrace", version, about)]
enum Subcommand {
    /// Read and check a model without exploring it
    Check(Limited<check::Args>),
    /// Prove that nothing goes wrong, or show a trace that does
    Verify(Limited<verify::Args>),
    /// Check the requirements statically: overlaps, gaps, races
    Lint(Limited<lint::Args>),
    /// Explain why a protocol or goal is never reached
    Why(Limited<why::Args>),
    /// Generate a test suite
    Tests(Limited<tests::Args>),
    /// Test a real system through an adapter
    Run(Limited<run::Args>),
    /// Check a saved suite or a message log against a model
    Replay(Limited<replay::Args>),
    /// Walk a model interactively
    Step(Limited<step::Args>),
    /// Run the scenarios that a model defines
    Scenarios(Limited<scenarios::Args>),
    /// Show a sequence diagram as a labelled transition system
    Lts(Limited<lts::Args>),
    /// Write an imported model as .ucm text
    Convert(Limited<convert::Args>),
    /// Format .ucm files
    Fmt(Limited<fmt::Args>),
    /// Write maps, findings and tests as one HTML page
    Report(Limited<report::Args>),
    /// Draw a map or a trace as SVG
    Draw(Limited<draw::Args>),
    /// Run the jobs of a manifest
    Batch(batch::Args),
    /// Join the results of shards or batch tasks
    Merge(Limited<merge::Args>),
    /// Serve an editor, as a language server on standard input and output
    Lsp(lsp::Args),
    /// Write a first model, or the skeleton of an adapter
    Init(init::Args),
    /// Print shell completions
    Completions(completions::Args),
    /// Print the manual page
    Man(man::Args),
}

/// How a command that understood its input ends. Bad input or usage is an error, with code 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Holds = 0,
    Findings = 1,
    Inconclusive = 3,
}

pub fn main() -> ExitCode {
    crate::output::batch::become_job();
    session::main(run)
}

fn run(command: Subcommand) -> anyhow::Result<Outcome> {
    match command {
        Subcommand::Check(args) => args.run(check::run, Fields::Other),
        Subcommand::Verify(args) => args.run(verify::run, Fields::Verify),
        Subcommand::Lint(args) => args.run(lint::run, Fields::Other),
        Subcommand::Why(args) => args.run(why::run, Fields::Other),
        Subcommand::Tests(args) => args.run(tests::run, Fields::Tests),
        Subcommand::Run(args) => args.run(run::run, Fields::Tests),
        Subcommand::Replay(args) => args.run(replay::run, Fields::Other),
        Subcommand::Step(args) => args.run(step::run, Fields::Other),
        Subcommand::Scenarios(args) => args.run(scenarios::run, Fields::Scenarios),
        Subcommand::Lts(args) => args.run(lts::run, Fields::Other),
        Subcommand::Convert(args) => args.run(convert::run, Fields::Other),
        Subcommand::Fmt(args) => args.run(fmt::run, Fields::Other),
        Subcommand::Report(args) => args.run(report::run, Fields::Other),
        Subcommand::Draw(args) => args.run(draw::run, Fields::Other),
        Subcommand::Batch(args) => batch::run(args),
        Subcommand::Merge(args) => args.run(merge::run, Fields::Other),
        Subcommand::Lsp(args) => lsp::run(args),
        Subcommand::Init(args) => init::run(args),
        Subcommand::Completions(args) => completions::run(args),
        Subcommand::Man(args) => man::run(args),
    }
}
