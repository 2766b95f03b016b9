//! The properties that single states and steps can violate, as one question and the report on its answers.

use itertools::Itertools;

use super::text::growth;
use super::{FORMAT_VERSION, Finding, Kind, Options, Premise, Property, Report, Stats, Verdict, findings};
use crate::budget::{Budget, Stop};
use crate::engines::explore::{Answer, Answers, Purpose, Question};
use crate::front::model::{NodeKind, ProtocolId, Span};
use crate::system::formula::Term;
use crate::system::lower::{Hazard, Project, Run, Site, Target};

/// The question that verifies a project, and what its answers mean.
pub struct Inquiry<'a> {
    project: &'a Project,
    options: &'a Options,
    pub question: Question,
    /// What each target of the question stands for.
    pub subjects: Vec<Subject>,
    premises: Vec<Premise>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Hazard(Hazard),
    /// The protocol leads to a next state.
    Protocol(ProtocolId),
    /// Some state satisfies the assumptions.
    Start,
    /// The premise at this position among all invariants' holds.
    Premise(usize),
}

impl<'a> Inquiry<'a> {
    pub fn new(project: &'a Project, options: &'a Options) -> Self {
        let hazards = project.hazards().into_iter().filter_map(|(hazard, target)| {
            let purpose = match findings::subject(&project.model, hazard) {
                Some((kind, ..)) if options.unchecked.contains(&kind) => return None,
                Some(_) => Purpose::Violation,
                // An overflow or a limit is no finding, but the verdict waits for it, as it does not for a census.
                None => Purpose::Witness,
            };
            Some((Subject::Hazard(hazard), (target, purpose)))
        });
        let applications = project.applications();
        let protocols = applications.entries().filter(|&(id, _)| !project.model.protocols[id].generated);
        let protocols = protocols.map(|(id, target)| (Subject::Protocol(id), (target.clone(), Purpose::Census)));
        let some_state = (Target::state(Term::bool(true)), Purpose::Census);
        let start = (!project.model.assumptions.is_empty()).then_some((Subject::Start, some_state));
        // A checkpoint may have been saved by a search that did not look for them.
        let premises = if options.search.checkpoint.is_some() { vec![] } else { options.premises(&project.model) };
        let expected = premises.iter().map(|premise| (premise.target(project), Purpose::Census));
        let expected = (0..).map(Subject::Premise).zip(expected);
        let (subjects, targets) = hazards.chain(protocols).chain(start).chain(expected).unzip();
        let exhaustive = options.all && !options.search.reduce;
        let question = Question { targets, first_violation: !options.all, exhaustive };
        Inquiry { project, options, subjects, question, premises }
    }

    pub fn report(&self, answers: &Answers, budget: &Budget) -> Report {
        let (findings, refusals) = self.findings(answers, budget);
        self.report_with(findings, refusals, answers, budget)
    }

    /// The report, given what [`Self::findings`] made of the answers.
    pub(super) fn report_with(
        &self,
        findings: Vec<Finding>,
        refusals: Vec<String>,
        answers: &Answers,
        budget: &Budget,
    ) -> Report {
        let (model, hazards) = (&self.project.model, self.hazards(answers));
        let stops =
            hazards.iter().filter_map(|(_, answer)| if let Answer::Open(stop) = answer { Some(stop) } else { None });
        let is_open = stops.clone().any(|stop| *stop != Stop::Satisfied && !answers.blind_spots.contains(stop));
        let gaps = answers.blind_spots.iter().map(Stop::to_string);
        let (mut unreached, mut notes) = (vec![], vec![]);
        for (subject, _) in self.subjects.iter().zip(&answers.each).filter(|(_, it)| **it == Answer::Unreachable) {
            match *subject {
                Subject::Protocol(id) => unreached.push(model.protocols[id].name.clone()),
                Subject::Premise(at) => notes.push(self.premises[at].remark.clone()),
                Subject::Hazard(_) | Subject::Start => {}
            }
        }
        notes.extend(answers.spread.as_ref().filter(|_| is_open).and_then(|spread| growth(self.project, spread)));
        let properties = self.properties(&hazards, &findings, answers.blind_spots.is_empty());
        Report {
            version: FORMAT_VERSION,
            fingerprint: model.fingerprint(),
            verdict: Verdict::of(&properties),
            findings,
            unreached,
            unreachable_goals: vec![],
            unchecked: self.options.unchecked.iter().copied().sorted().dedup().collect(),
            notes,
            stats: Stats::of(budget),
            properties,
            methods: answers.methods.clone(),
            safe_depth: answers.safe_depth.filter(|_| is_open),
            reasons: gaps.chain(refusals).chain(stops.map(Stop::to_string)).unique().collect(),
        }
    }

    fn hazards<'b>(&self, answers: &'b Answers) -> Vec<(Hazard, &'b Answer)> {
        let hazard = |(subject, answer): (&Subject, _)| {
            if let Subject::Hazard(it) = *subject { Some((it, answer)) } else { None }
        };
        self.subjects.iter().zip(&answers.each).filter_map(hazard).collect()
    }

    /// One finding for each thing that goes wrong, or only the shortest; and why any trace was refused.
    pub(super) fn findings(&self, answers: &Answers, budget: &Budget) -> (Vec<Finding>, Vec<String>) {
        let reached = self.hazards(answers).into_iter().filter_map(|(hazard, answer)| match answer {
            Answer::Reached(Some(run)) => Some((findings::subject(&self.project.model, hazard)?, hazard, run)),
            _ => None,
        });
        let length = |hazard: Hazard, run: &Run| {
            run.steps.len() - usize::from(matches!(hazard, Hazard::Fault { site: Site::Step, .. }))
        };
        let mut found: Vec<((Kind, String, Span), Finding)> = vec![];
        let mut refusals = vec![];
        for (subject, hazard, run) in reached.sorted_by_key(|&(_, hazard, run)| (length(hazard, run), hazard)) {
            if found.iter().any(|(known, _)| !self.options.all || *known == subject) {
                continue;
            }
            match findings::confirm(self.project, hazard, run, self.options.detail, budget) {
                Ok(finding) => found.push((subject, finding)),
                Err(mismatch) => {
                    refusals.push(format!(
                        "a trace to a possible {} is not shown, since it does not replay: {mismatch}",
                        subject.0
                    ));
                }
            }
        }
        found.sort_by(|(a, _), (b, _)| a.cmp(b));
        (found.into_iter().map(|(_, finding)| finding).collect(), refusals)
    }

    fn properties(&self, hazards: &[(Hazard, &Answer)], findings: &[Finding], is_complete: bool) -> Vec<Property> {
        let model = &self.project.model;
        let invariants = model.invariants.iter().map(|invariant| (Kind::Invariant, invariant.name.as_str()));
        let nodes = model.maps.iter().flat_map(|map| map.nodes.iter());
        let ends = nodes.filter(|node| matches!(node.kind, NodeKind::End { condition: Some(_) }));
        let ends = ends.map(|node| (Kind::Postcondition, node.title()));
        let others = Kind::FAULTS.into_iter().chain([Kind::Deadlock]).map(|kind| (kind, ""));
        // A condition whose evaluation can fault does not hold either.
        let possible = hazards.iter().filter(|(_, answer)| **answer != Answer::Unreachable).flat_map(|&(hazard, _)| {
            let condition = match hazard {
                Hazard::Fault { site: Site::Invariant(at), .. } => Some(Hazard::Invariant(at)),
                Hazard::Fault { site: Site::End(map, node), .. } => Some(Hazard::Postcondition(map, node)),
                _ => None,
            };
            condition.into_iter().chain([hazard]).filter_map(|hazard| findings::subject(model, hazard))
        });
        let possible: rustc_hash::FxHashSet<_> = possible.map(|(kind, name, _)| (kind, name)).collect();
        let property = |(kind, name): (Kind, &str)| {
            let verdict = if findings.iter().any(|found| found.kind == kind && (name.is_empty() || found.name == name))
            {
                Verdict::Violated
            } else if is_complete && !possible.contains(&(kind, name.to_owned())) {
                Verdict::Holds
            } else {
                Verdict::Inconclusive
            };
            Property { kind, name: name.to_owned(), verdict }
        };
        let asked = invariants.chain(ends).chain(others).filter(|(kind, _)| !self.options.unchecked.contains(kind));
        asked.unique().map(property).collect()
    }
}
