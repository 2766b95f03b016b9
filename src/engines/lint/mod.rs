//! The static checks of basic-protocol practice.
//!
//! Each check finds, from the text alone, values for which something is amiss. One search then tells
//! which of those a run can really come to.

mod choices;
mod document;
mod inert;
mod races;
mod safety;
pub mod why;

use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;

pub use document::{Check, Remark, Report, Status};

use crate::budget::{Budget, Stop};
use crate::engines::explore::{self, Answer, Purpose, Question};
use crate::engines::reach;
use crate::engines::solver::{Solver, known};
use crate::engines::trace::{self, Detail, Printer};
use crate::engines::transformer;
use crate::engines::verify::{self, Endless, Finding, Kind};
use crate::front::model::{AgentId, Omission, Span};
use crate::system::control::Move;
use crate::system::formula::Term;
use crate::system::lower::{Project, Role, Target, Transition, TransitionId, Way};

/// For the search that settles the remarks, unless the budget has a time limit of its own.
const DEFAULT_SEARCH_TIME: Duration = Duration::from_secs(20);
/// For the graph in which timelocks and starving tokens are looked for.
const GRAPH_EFFORT: u64 = 2_000_000;

/// What the checks have found so far.
struct Linter<'p> {
    project: &'p Project,
    solver: Solver,
    printer: Printer<'p>,
    /// One for each check and source, whatever the instances of the map.
    /// The agents that are state machines of a diagram.
    machines: Vec<AgentId>,
    suspicions: IndexMap<(Check, Vec<Span>), Suspicion>,
    skipped: Vec<String>,
}

struct Suspicion {
    message: String,
    values: Option<String>,
    /// How a run would come to it; none if that is not the question.
    ways: Vec<Way>,
}

pub fn lint(project: &Project, options: &explore::Options, detail: Detail, budget: &Budget) -> Report {
    let mut linter = Linter {
        project,
        solver: Solver::new(budget),
        printer: Printer::new(project),
        machines: project.model.attributes.iter().filter_map(|it| it.bookkeeping.and(it.owner)).unique().collect(),
        suspicions: IndexMap::new(),
        skipped: vec![],
    };
    let checks = [choices::check, safety::check, races::check, inert::check];
    if let Err(stop) = checks.into_iter().try_for_each(|check| check(&mut linter)) {
        linter.skipped.push(format!("the checks were cut short: {stop}"));
    }
    let mut remarks = linter.settle(options, detail, &budget.or_within(DEFAULT_SEARCH_TIME));
    remarks.extend(linter.traps(options, detail, budget));
    remarks.sort_by(|a, b| (a.check, a.locations[0].line, &a.message).cmp(&(b.check, b.locations[0].line, &b.message)));
    let unsupported = project.model.omissions().into_iter().map(|omission| Omission::as_reason(&omission));
    Report { remarks, skipped: linter.skipped.into_iter().chain(unsupported).collect() }
}

impl<'p> Linter<'p> {
    /// Each transition that has a next state, with its move.
    fn steps(&self) -> impl Iterator<Item = (TransitionId, &'p Transition, &'p Move)> + Clone + use<'p> {
        let Project { system, control, .. } = self.project;
        let possible = system.transitions.entries().filter(|(_, transition)| !transition.guard.is_false());
        possible.map(|(id, transition)| (id, transition, &control.moves[transition.source]))
    }

    /// The name and source of the user's protocol in a move.
    fn protocol(&self, step: &Move) -> Option<(&'p str, Span)> {
        let protocol = &self.project.model.protocols[step.call(&self.project.model)?.1.protocol];
        Some((&protocol.name, protocol.span))
    }

    fn is_data(&self, variable: Term) -> bool {
        variable.cell().is_some_and(|cell| matches!(self.project.system.cells[cell].role, Role::Data(..)))
    }

    /// Whether `condition` may hold: false only if it is shown not to.
    fn is_possible(&self, condition: Term) -> Result<bool, Stop> {
        Ok(known(self.solver.satisfiable(condition))? != Some(false))
    }

    /// Notes that something is amiss where `way` is met, unless no values meet it.
    fn suspect(
        &mut self,
        check: Check,
        spans: Vec<Span>,
        way: Way,
        message: impl FnOnce() -> String,
    ) -> Result<(), Stop> {
        if !self.is_possible(way.condition)? {
            return Ok(());
        }
        let key = (check, spans);
        if !self.suspicions.contains_key(&key) {
            let values = self.example(way)?;
            self.suspicions.insert(key.clone(), Suspicion { message: message(), values, ways: vec![] });
        }
        self.suspicions[&key].ways.push(way);
        Ok(())
    }

    /// Notes what is so whatever the run.
    fn note(&mut self, check: Check, span: Span, message: String, ways: Vec<Way>) {
        self.suspicions.insert((check, vec![span]), Suspicion { message, values: None, ways });
    }

    /// Values of attributes and parameters that meet `way`, as text.
    fn example(&mut self, way: Way) -> Result<Option<String>, Stop> {
        let params = way.step.map_or(vec![], |step| transformer::parameters(&self.project.system.transitions[step]));
        let cells =
            Term::variables([way.condition]).into_iter().filter(|&variable| self.is_data(variable)).collect_vec();
        let Some(values) = known(self.solver.model(way.condition, &[&cells[..], &params].concat()))?.flatten() else {
            return Ok(None);
        };
        let state = self.printer.formula(Term::all(cells.iter().zip(&values).map(|(cell, &value)| cell.equals(value))));
        let step = way
            .step
            .map(|transition| crate::system::lower::Step { transition, params: values[cells.len()..].to_vec() });
        let arguments = step.iter().flat_map(|step| self.project.free_arguments(step)).map(|(binding, value)| {
            let binding = &self.project.model.bindings[binding];
            format!("{} == {}", binding.name, binding.ty.show(&value))
        });
        Ok(Some(state.filter(|_| !cells.is_empty()).into_iter().chain(arguments).join(" && "))
            .filter(|text| !text.is_empty()))
    }

    /// Asks of all suspicions at once whether a run comes to them.
    fn settle(&mut self, options: &explore::Options, detail: Detail, budget: &Budget) -> Vec<Remark> {
        let (project, suspicions) = (self.project, std::mem::take(&mut self.suspicions));
        let targets = suspicions.values().map(|suspicion| (Target::Any(suspicion.ways.clone()), Purpose::Witness));
        let question = Question { targets: targets.collect(), ..Question::default() };
        let mut answers = vec![];
        if suspicions.values().any(|suspicion| !suspicion.ways.is_empty()) {
            answers = reach::decide(project, &project.system, &question, options, budget).each;
        }
        let answers = answers.into_iter().chain(std::iter::repeat(Answer::Unreachable));
        let remark = |(((check, spans), suspicion), answer): (((Check, Vec<Span>), Suspicion), Answer)| {
            let (status, trace, reason) = match answer {
                _ if suspicion.ways.is_empty() => (Status::Certain, None, None),
                Answer::Reached(run) => match trace::replay(project, &run.unwrap_or_default(), detail, budget) {
                    Ok(trace) => (Status::Reachable, Some(trace), None),
                    Err(mismatch) => (Status::Undecided, None, Some(format!("a trace does not replay: {mismatch}"))),
                },
                Answer::Unreachable => (Status::Unreachable, None, None),
                Answer::Open(stop) => (Status::Undecided, None, Some(stop.to_string())),
            };
            // The ways of a vacuous invariant are those in which it would say something.
            let status = match (check, status) {
                (Check::Vacuous, Status::Reachable) => return None,
                (Check::Vacuous, Status::Unreachable) => Status::Certain,
                _ => status,
            };
            let locations = spans.iter().map(|&span| project.model.sources.location(span)).collect();
            Some(Remark {
                check,
                status,
                message: suspicion.message,
                locations,
                values: suspicion.values,
                reason,
                trace,
                loop_start: None,
            })
        };
        suspicions.into_iter().zip(answers).filter_map(remark).collect()
    }

    /// The timelocks and starving tokens that `verify` would find.
    fn traps(&mut self, search: &explore::Options, detail: Detail, budget: &Budget) -> Vec<Remark> {
        let options = verify::Options { all: true, unchecked: vec![Kind::Response], search: search.clone(), detail };
        let endless = Endless::check(self.project, &options, false, GRAPH_EFFORT, budget);
        let undecided =
            endless.undecided.iter().map(|(kind, stop)| format!("{kind} was neither found nor ruled out: {stop}"));
        self.skipped.extend(undecided.chain(endless.reasons));
        let remark = |finding: Finding| Remark {
            check: if finding.kind == Kind::Timelock { Check::Timelock } else { Check::Starvation },
            status: Status::Reachable,
            message: finding.message,
            locations: vec![finding.location],
            values: None,
            reason: None,
            trace: Some(finding.trace),
            loop_start: finding.loop_start,
        };
        endless.findings.into_iter().map(remark).collect()
    }
}

/// The states in which `transition` satisfies `condition` for some values of its parameters.
fn for_some_choice(transition: &Transition, condition: Term) -> Term {
    transformer::project(condition, &transformer::parameters(transition))
}

fn in_state(condition: Term) -> Way {
    Way { condition, step: None }
}
