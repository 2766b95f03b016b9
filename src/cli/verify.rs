//! `ucmtrace verify`.

use anyhow::Result;

use super::options::{ModelArgs, SearchArgs};
use super::{Outcome, output};
use crate::trace::Detail;
use crate::verify::{self, Verdict};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Report every finding, not only a shortest one
    #[arg(long)]
    all: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    search: SearchArgs,
}

pub fn run(args: Args) -> Result<Outcome> {
    let project = args.model.project()?;
    let detail = if args.json { Detail::Full } else { Detail::Story };
    let report = args.search.run(|budget, search| {
        Ok(verify::verify(&project, &verify::Options { all: args.all, search: search.clone(), detail }, budget))
    })?;
    if args.json {
        output::print_json(&report)?;
    } else {
        let findings: String = report.findings.iter().map(|finding| verify::tell(finding) + "\n").collect();
        output::print(findings + &verify::summary(&report))?;
    }
    Ok(report.verdict.into())
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Outcome {
        match verdict {
            Verdict::Holds => Outcome::Holds,
            Verdict::Violated => Outcome::Findings,
            Verdict::Inconclusive => Outcome::Inconclusive,
        }
    }
}
