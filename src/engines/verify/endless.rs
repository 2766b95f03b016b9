//! The part of a report that is about endless runs: timelock, starvation and responses.

use itertools::Itertools;

use super::findings::place_names;
use super::{Finding, Kind, Options, Property, Verdict, lassos};
use crate::budget::{Budget, Stop};
use crate::engines::liveness::{Concern, Outcome, Survey, Trap, View, deadlines, ranking, structure};
use crate::engines::prove;
use crate::engines::trace::plain::Checker;
use crate::engines::trace::{Mismatch, duration};
use crate::front::model::Response;
use crate::system::lower::Project;

#[derive(Default)]
pub struct Endless {
    pub findings: Vec<Finding>,
    /// "Holds" is about the runs of the system, whatever its blind spots.
    pub properties: Vec<Property>,
    /// The kinds that were neither found nor ruled out, and why.
    pub undecided: Vec<(Kind, Stop)>,
    pub reasons: Vec<String>,
    pub notes: Vec<String>,
    pub methods: Vec<String>,
    /// The responses whose stimulus never holds.
    pub unstimulated: Vec<usize>,
}

struct Check<'a> {
    project: &'a Project,
    options: &'a Options,
    budget: &'a Budget,
    result: Endless,
}

impl Endless {
    /// Timelock and starvation get `effort`. If a finding `has_come` already, and one is enough, nothing is searched.
    pub fn check(project: &Project, options: &Options, has_come: bool, effort: u64, budget: &Budget) -> Endless {
        let mut check = Check { project, options, budget, result: Endless::default() };
        let is_asked = |kind| !options.unchecked.contains(&kind);
        let mut open = vec![];
        if is_asked(Kind::Timelock) && project.clock.is_some() {
            open.push((Concern::Timelock, structure::rules_out_timelock(project)));
        }
        if is_asked(Kind::Starvation) {
            open.push((Concern::Starvation, structure::rules_out_starvation(project)));
        }
        let responses = if is_asked(Kind::Response) { project.model.responses.len() } else { 0 };
        // A deadline that is kept says all, unless due steps can keep time from passing.
        let is_bounded = |response: &Response| response.deadline.is_some() && structure::due_steps_end(project);
        let (bounded, unbounded): (Vec<_>, Vec<_>) =
            (0..responses).partition(|&at| is_bounded(&project.model.responses[at]));
        let traps = open.iter().filter(|(_, is_ruled_out)| !is_ruled_out).map(|&(concern, _)| concern);
        let concerns = traps.chain(unbounded.into_iter().map(Concern::Response)).collect_vec();
        let views = if options.search.reduce { &View::ALL[..] } else { &[View::Whole] };
        let is_wanted = !concerns.is_empty() && (options.all || !has_come);
        let survey = is_wanted.then(|| Survey::new(project, &concerns, views, options.all, effort, budget));
        let outcome = |concern| survey.as_ref().map_or(&Outcome::Open(Stop::Satisfied), |it| &it.outcomes[&concern]);
        for (concern, is_ruled_out) in open {
            let kind = if concern == Concern::Timelock { Kind::Timelock } else { Kind::Starvation };
            if is_ruled_out {
                check.conclude(kind, "", Verdict::Holds)
            } else {
                check.traps(kind, outcome(concern), effort)
            }
        }
        for at in 0..responses {
            let name = &project.model.responses[at].name;
            match check.breach(at, has_come) {
                Verdict::Holds if !bounded.contains(&at) => check.response(at, outcome(Concern::Response(at))),
                verdict => check.conclude(Kind::Response, name, verdict),
            }
        }
        if let Some(survey) = survey {
            survey.standstill.iter().for_each(|trap| check.note_standstill(trap));
            check.result.unstimulated = survey.unstimulated.into_iter().sorted().collect();
            check.result.methods = survey.methods.into_iter().map(String::from).collect();
        }
        check.result
    }

    pub fn has_timelock(&self) -> bool {
        self.findings.iter().any(|finding| finding.kind == Kind::Timelock)
    }
}

impl Check<'_> {
    fn is_satisfied(&self) -> bool {
        !self.options.all && !self.result.findings.is_empty()
    }

    fn conclude(&mut self, kind: Kind, name: &str, verdict: Verdict) {
        self.result.properties.push(Property { kind, name: name.into(), verdict });
    }

    fn show(&mut self, kind: Kind, finding: Result<Finding, Mismatch>) -> Verdict {
        match finding {
            Ok(finding) => {
                self.result.findings.push(finding);
                Verdict::Violated
            }
            Err(mismatch) => {
                self.result.reasons.push(format!("a trace to a possible {kind} is not shown, since {mismatch}"));
                Verdict::Inconclusive
            }
        }
    }

    fn traps(&mut self, kind: Kind, outcome: &Outcome, effort: u64) {
        let confirm = if kind == Kind::Timelock { lassos::timelock } else { lassos::starvation };
        let verdict = match outcome {
            Outcome::Traps(traps) => {
                let findings = traps.iter().map(|trap| confirm(self.project, trap, self.options.detail, self.budget));
                let verdicts = findings.collect_vec().into_iter().map(|finding| self.show(kind, finding)).collect_vec();
                if verdicts.contains(&Verdict::Violated) { Verdict::Violated } else { Verdict::Inconclusive }
            }
            Outcome::RuledOut => {
                self.note_ticks(kind);
                Verdict::Holds
            }
            Outcome::Open(Stop::Satisfied) | Outcome::Unanswered(_) => Verdict::Inconclusive,
            Outcome::Open(_) if self.is_ranked(kind, effort) => Verdict::Holds,
            Outcome::Open(stop) => return self.result.undecided.push((kind, stop.clone())),
        };
        self.conclude(kind, "", verdict);
    }

    /// Whether the steps that the finding needs for ever are proved to end.
    fn is_ranked(&self, kind: Kind, effort: u64) -> bool {
        let rules_out =
            if kind == Kind::Timelock { ranking::rules_out_timelock } else { ranking::rules_out_starvation };
        rules_out(self.project, effort, self.budget)
    }

    fn note_ticks(&mut self, kind: Kind) {
        if let Some(tick) = self.project.clock.as_ref().and_then(|clock| clock.tick) {
            self.result.notes.push(format!("{kind} was checked on whole ticks of {}", duration(tick as u64)));
        }
    }

    fn note_standstill(&mut self, trap: &Trap) {
        let places = place_names(&Checker::new(&self.project.model, &self.project.control), &trap.places);
        let note = format!("no timer can run out until a `may` step is taken, while a step is always due at {places}");
        self.result.notes.push(note);
    }

    /// The verdict on what a finite run can refute: `until` and `within`.
    fn breach(&mut self, at: usize, has_come: bool) -> Verdict {
        let (project, response) = (self.project, &self.project.model.responses[at]);
        if response.deadline.is_none() && response.meanwhile.is_none() {
            return Verdict::Holds;
        } else if self.is_satisfied() || has_come && !self.options.all {
            return Verdict::Inconclusive;
        }
        let apart = self.budget.or_within(prove::DEFAULT_TIME_LIMIT).attempt().budget;
        match deadlines::refute(project, response, &self.options.search, &apart) {
            Ok(None) => Verdict::Holds,
            Ok(Some(run)) => {
                self.show(Kind::Response, lassos::breach(project, response, run, self.options.detail, self.budget))
            }
            Err(stop) => {
                self.result.reasons.push(format!("the response {} is open, since {stop}", response.name));
                Verdict::Inconclusive
            }
        }
    }

    fn response(&mut self, at: usize, outcome: &Outcome) {
        let response = &self.project.model.responses[at];
        let verdict = match outcome {
            Outcome::RuledOut => Verdict::Holds,
            Outcome::Unanswered(lasso) if !self.is_satisfied() => self.show(
                Kind::Response,
                lassos::response(self.project, response, lasso, self.options.detail, self.budget),
            ),
            Outcome::Open(stop) => {
                self.explain_responses(stop);
                Verdict::Inconclusive
            }
            Outcome::Unanswered(_) | Outcome::Traps(_) => Verdict::Inconclusive,
        };
        self.conclude(Kind::Response, &response.name, verdict);
    }

    /// The first reason is the cause of any later ones.
    fn explain_responses(&mut self, stop: &Stop) {
        let opening = "responses need all states, but";
        if *stop != Stop::Satisfied && !self.result.reasons.iter().any(|reason| reason.starts_with(opening)) {
            self.result.reasons.push(format!("{opening} {stop}"));
        }
    }
}
