//! From a project to a verdict, with a replayed trace for each finding.

mod document;
mod endless;
mod findings;
mod inquiry;
mod lassos;
mod shards;
mod text;
mod vacuity;
mod walk;

use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;

pub use document::{FORMAT_VERSION, Finding, Kind, Property, Report, Stats, Verdict};
pub use endless::Endless;
pub use inquiry::{Inquiry, Subject};
pub use shards::merge;
pub use text::{counted, summary, tell};
pub use vacuity::Premise;
pub use walk::{Misstep, Offer, Walk};

use crate::budget::{Budget, Stop};
use crate::engines::explore::{self, Answer, Purpose, Question};
use crate::engines::trace::Detail;
use crate::engines::{prove, reach};
use crate::front::model::{Diagnostic, Model};
use crate::system::formula::Term;
use crate::system::lower::{Hazard, Project, Scope, System, Target};

/// Assumptions that take more to satisfy are left to the search, which then says no "holds" unless it does.
const ASSUMPTION_EFFORT: u64 = 2_000_000;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Look for every finding, not only for a shortest one.
    pub all: bool,
    /// The kinds of finding that are not looked for.
    pub unchecked: Vec<Kind>,
    pub search: explore::Options,
    pub detail: Detail,
}

impl Options {
    /// Those of the invariants that are checked.
    fn premises(&self, model: &Model) -> Vec<Premise> {
        let checked = (0..model.invariants.len()).filter(|_| !self.unchecked.contains(&Kind::Invariant));
        checked.flat_map(|invariant| Premise::of_invariant(model, invariant)).collect()
    }
}

/// Lowers a model. Assumptions that no state satisfies are an error, since anything would follow from them.
pub fn prepare(model: Model) -> Result<Project, Vec<Diagnostic>> {
    let project = Project::new(model)?;
    if project.model.assumptions.is_empty() || project.system.assumption.is_true() {
        return Ok(project);
    }
    let at_rest = System { transitions: Default::default(), ..project.system.clone() };
    let question =
        Question { targets: vec![(Target::state(Term::bool(true)), Purpose::Census)], ..Question::default() };
    let budget = Budget::default().within_effort(ASSUMPTION_EFFORT);
    if prove::decide(&at_rest, &question, &explore::Options::default(), &budget).each != [Answer::Unreachable] {
        return Ok(project);
    }
    let span = project.model.assumptions.last().map(|assumption| assumption.span);
    let help =
        "every `assume`, initial value and type must hold at once; with no state to start from, nothing can be checked";
    Err(vec![Diagnostic::error(span, "no initial state satisfies the assumptions").with_help(help)])
}

pub fn verify(project: &Project, options: &Options, budget: &Budget) -> Report {
    if options.search.sample.is_none() {
        return verify_whole(project, options, budget);
    }
    // Every shard would search the same graph for these.
    let unchecked = [&options.unchecked[..], &[Kind::Timelock, Kind::Starvation]].concat();
    verify_whole(project, &Options { unchecked, ..options.clone() }, budget).without_proofs()
}

fn verify_whole(project: &Project, options: &Options, budget: &Budget) -> Report {
    let (mut inquiry, before) = (Inquiry::new(project, options), budget.effort());
    let ask = |inquiry: &Inquiry| {
        let answers = reach::decide_untimed(project, &project.system, &inquiry.question, &options.search, budget);
        (inquiry.findings(&answers, budget), answers)
    };
    let ((mut findings, mut refusals), mut answers) = ask(&inquiry);
    if findings.is_empty() && answers.each.contains(&Answer::Open(Stop::Satisfied)) && !refusals.is_empty() {
        // The search stopped at a run that the model does not have.
        inquiry.question.first_violation = false;
        ((findings, refusals), answers) = ask(&inquiry);
    }

    let effort = reach::follow_up_effort(budget.effort() - before);
    let endless = Endless::check(project, options, !findings.is_empty(), effort, budget);
    if endless.has_timelock() {
        let (system, within) = (&project.system, budget.within_effort(effort));
        reach::look_behind(project, system, &inquiry.question, &mut answers, &options.search, &within);
    }
    let mut report = inquiry.report_with(findings, refusals, &answers, budget);
    let is_blind = endless.has_timelock() || !answers.blind_spots.is_empty();
    add_endless(project, endless, is_blind, &mut report);
    if !is_blind && report.reasons.is_empty() && options.search.sample.is_none() {
        add_unreachable(project, options, &budget.within_effort(effort).attempt().budget, &mut report);
    }
    Report { verdict: Verdict::of(&report.properties), stats: Stats::of(budget), ..report }
}

fn add_endless(project: &Project, endless: Endless, is_blind: bool, report: &mut Report) {
    let model = &project.model;
    report.properties.extend(endless.properties.into_iter().map(|property| match property.verdict {
        Verdict::Holds if is_blind => Property { verdict: Verdict::Inconclusive, ..property },
        _ => property,
    }));
    report.findings.extend(endless.findings);
    report.reasons.extend(endless.reasons);
    report.methods.extend(endless.methods);
    if !is_blind {
        let vacuous = endless.unstimulated.iter().map(|&at| Premise::of_response(model, &model.responses[at]).remark);
        report.notes.extend(vacuous.chain(endless.notes));
    }
    for (kind, stop) in endless.undecided {
        report.unchecked.push(kind);
        report.notes.push(format!("{kind} was neither found nor ruled out: {stop}"));
    }
    report.unchecked.sort();
}

/// Names the goals that never hold. They are a question of their own, so as to hinder no reduction of the first.
fn add_unreachable(project: &Project, options: &Options, budget: &Budget, report: &mut Report) {
    let model = &project.model;
    let premises = if options.search.checkpoint.is_some() { options.premises(model) } else { vec![] };
    let goals = model.goals.iter().map(|goal| Target::state(project.condition(&goal.condition, Scope::Global)));
    let targets = goals.chain(premises.iter().map(|premise| premise.target(project)));
    let question =
        Question { targets: targets.map(|target| (target, Purpose::Census)).collect(), ..Question::default() };
    if question.targets.is_empty() {
        return;
    }
    let search = explore::Options { symbolic: options.search.symbolic, ..explore::Options::default() };
    let answers = reach::decide_untimed(project, &project.system, &question, &search, budget).each;
    for at in answers.iter().positions(|answer| *answer == Answer::Unreachable) {
        match model.goals.get(at) {
            Some(goal) => report.unreachable_goals.push(goal.name.clone()),
            None => report.notes.push(premises[at - model.goals.len()].remark.clone()),
        }
    }
}

impl Kind {
    /// That of the finding, if reaching the hazard is one.
    pub fn of(model: &Model, hazard: Hazard) -> Option<Kind> {
        findings::subject(model, hazard).map(|(kind, ..)| kind)
    }
}

impl Verdict {
    /// Violated if any property is, and otherwise holds only if all do.
    pub fn of(properties: &[Property]) -> Verdict {
        let any = |verdict: &Verdict| properties.iter().any(|property| property.verdict == *verdict);
        [Verdict::Violated, Verdict::Inconclusive].into_iter().find(any).unwrap_or(Verdict::Holds)
    }
}

impl Stats {
    pub fn of(budget: &Budget) -> Stats {
        let counters = budget.counters();
        Stats {
            states: counters.states.load(Relaxed),
            transitions: counters.transitions.load(Relaxed),
            solver_calls: counters.solver_calls.load(Relaxed),
            transformer_calls: counters.transformer_calls.load(Relaxed),
            seconds: budget.elapsed().as_secs_f64(),
        }
    }
}
