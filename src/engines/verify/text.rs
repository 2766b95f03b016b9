//! A report in plain text.

use itertools::Itertools;

use super::{Finding, Kind, Report, Stats, Verdict};
use crate::engines::explore::Spread;
use crate::engines::trace::{grouped, story};
use crate::system::formula::CellId;
use crate::system::lower::{Project, Role};

/// The parts of the state that an inconclusive run names.
const MOST_GROWN: usize = 4;

/// Each finding, then the summary.
impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{}", tell(finding)))?;
        f.write_str(&summary(self))
    }
}

/// What goes wrong, the story of how, and the details of its end.
pub fn tell(finding: &Finding) -> String {
    let notes: String = finding.notes().iter().map(|line| format!("  {line}\n")).collect();
    format!("{}: {} ({})\n{}{notes}", finding.kind, finding.message, finding.location, story(&finding.trace))
}

impl Finding {
    /// The lines that follow the story.
    pub fn notes(&self) -> Vec<String> {
        let cycle = self.loop_start.map(|first| match self.trace.steps.len() {
            last if last > first => format!("steps {}-{last} repeat for ever", first + 1),
            _ => "nothing more has to happen".into(),
        });
        let unconfirmed = (!self.unconfirmed.is_empty()).then(|| {
            format!(
                "replayed, except that only the solver can decide the conditions at {}",
                self.unconfirmed.iter().format(", ")
            )
        });
        cycle.into_iter().chain(self.details.clone()).chain(unconfirmed).collect()
    }
}

/// The verdict, what was checked and how, what was left open and why, and the size of the search.
pub fn summary(report: &Report) -> String {
    let verdict = match (report.verdict, report.findings.len()) {
        (Verdict::Violated, count) => format!("violated: {}", counted(count as u64, "finding")),
        (verdict, _) => verdict.to_string(),
    };
    let mut lines = vec![match &report.unchecked[..] {
        [] => verdict,
        kinds => format!("{verdict} (not checked: {})", kinds.iter().format(", ")),
    }];
    let mut list = |label: &str, items: Vec<String>, separator: &str| {
        if !items.is_empty() {
            lines.push(format!("  {label}: {}", items.join(separator)));
        }
    };
    list("proved", claims(report, Verdict::Holds), ", ");
    list("not decided", claims(report, Verdict::Inconclusive), ", ");
    list("because", report.reasons.clone(), "\n  because: ");
    let safe =
        report.safe_depth.map(|depth| format!("these hold on every run of up to {}", counted(depth as u64, "step")));
    list("so far", safe.into_iter().collect(), "");
    list("unreached", report.unreached.clone(), ", ");
    list("unreachable goals", report.unreachable_goals.clone(), ", ");
    list("note", report.notes.clone(), "\n  note: ");
    list("method", report.methods.clone(), "; ");
    let Stats { states, transitions, solver_calls, seconds, .. } = report.stats;
    let counts = [(states, "state"), (transitions, "transition"), (solver_calls, "solver call")];
    lines.push(format!("  {}, {seconds:.2} s\n", counts.map(|(count, noun)| counted(count, noun)).join(", ")));
    lines.join("\n")
}

/// The properties with this verdict, each as what it claims.
fn claims(report: &Report, verdict: Verdict) -> Vec<String> {
    let properties = report.properties.iter().filter(|property| property.verdict == verdict);
    let (faults, others): (Vec<_>, Vec<_>) = properties.partition(|it| Kind::FAULTS.contains(&it.kind));
    let others = others.iter().map(|it| if it.kind.is_about_places() { format!("no {}", it.kind) } else { it.title() });
    let faults = (!faults.is_empty()).then(|| format!("no fault ({})", faults.iter().map(|it| it.kind).format(", ")));
    others.chain(faults).collect()
}

/// What took the most values in a search that did not end.
pub fn growth(Project { model, system, .. }: &Project, spread: &Spread) -> Option<String> {
    let part = |&(cell, values): &(CellId, usize)| {
        let name = match system.cells[cell].role {
            Role::Data(id, _) if model.timers.contains(&id) => format!("the timer {}", model.attributes[id].name),
            Role::Data(id, _) if model.channels.iter().any(|channel| channel.queue == id) => {
                format!("the channel {}", model.attributes[id].name)
            }
            Role::Data(id, _) => model.attributes[id].name.clone(),
            _ => "the places of the tokens".into(),
        };
        format!("{name} ({})", grouped(values as u64))
    };
    let parts = spread.values.iter().take(MOST_GROWN).map(part).join(", ");
    let sample = counted(spread.states as u64, "state");
    (!parts.is_empty()).then(|| format!("what grew, by its values in a sample of {sample}: {parts}"))
}

/// `1 step`, `2,000 steps`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}
