//! Results as JUnit XML, which CI servers show.

use super::text::{put, xml};

/// The results for one model or job.
#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub status: Status,
    /// One line on why the case did not pass.
    pub message: String,
    /// The rest, such as a trace.
    pub details: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    Failed,
    /// Bad input or an inconclusive run: neither may look like a pass.
    Error,
    Skipped,
}

/// It holds no times, so the same results give the same file.
pub fn document(groups: &[Group]) -> String {
    let mut out = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    put!(out, "<testsuites {}>", counts(groups.iter().flat_map(|group| &group.cases)));
    for group in groups {
        let name = xml(&group.name);
        put!(out, "  <testsuite name=\"{name}\" {}>", counts(group.cases.iter()));
        for case in &group.cases {
            put!(out, "    <testcase classname=\"{name}\" name=\"{}\"{}", xml(&case.name), ending(case));
        }
        put!(out, "  </testsuite>");
    }
    put!(out, "</testsuites>");
    out
}

fn ending(case: &Case) -> String {
    let element = match case.status {
        Status::Passed => return "/>".to_owned(),
        Status::Failed => "failure",
        Status::Error => "error",
        Status::Skipped => "skipped",
    };
    let details = xml(&case.details).replace("&#10;", "\n");
    format!(">\n      <{element} message=\"{}\">{details}</{element}>\n    </testcase>", xml(&case.message))
}

fn counts<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> String {
    let count = |status| cases.clone().filter(|case| case.status == status).count();
    let [failures, errors, skipped] = [Status::Failed, Status::Error, Status::Skipped].map(count);
    format!("tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\"", cases.count())
}
