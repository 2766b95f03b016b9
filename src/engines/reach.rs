//! The one place that calls something unreachable in a project. It knows every blind spot of the search.
//!
//! [`prove::decide`] answers for a system of transitions. That system falls short of what the user means where a run
//! outgrows its representation, where an importer left behaviour out, where nothing starts, and where time freezes.

use itertools::Itertools;

use crate::budget::{Budget, Obstacle, Stop};
use crate::engines::explore::{Answer, Answers, Options, Purpose, Question};
use crate::engines::liveness::{Concern, Outcome, Survey, View, ranking, structure};
use crate::engines::prove;
use crate::engines::trace::plain::Checker;
use crate::engines::trace::waiting;
use crate::front::model::Omission;
use crate::system::control::MAX_TOKENS;
use crate::system::formula::Term;
use crate::system::lower::{FaultKind, Hazard, Project, System, Target};

/// The least effort for a question that follows up on another, about a second.
const LEAST_FOLLOW_UP: u64 = 1_000_000;

/// Answers `question` about `system`, which has the project's cells and transitions, and perhaps monitors besides.
pub fn decide(project: &Project, system: &System, question: &Question, options: &Options, budget: &Budget) -> Answers {
    let before = budget.effort();
    let mut answers = decide_untimed(project, system, question, options, budget);
    if answers.each.contains(&Answer::Unreachable) {
        let effort = follow_up_effort(budget.effort() - before);
        if may_freeze(project, effort, budget) {
            look_behind(project, system, question, &mut answers, options, &budget.within_effort(effort));
        }
    }
    answers
}

/// Why not everything that no run of the project reaches may be called unreachable, if there is a reason.
pub fn blind_spot(project: &Project, budget: &Budget) -> Option<Stop> {
    let nothing = Question { targets: vec![(Target::Any(vec![]), Purpose::Witness)], ..Question::default() };
    let needs_search = !project.blind_hazards().is_empty() || !project.model.assumptions.is_empty();
    let answer = needs_search.then(|| decide_untimed(project, &project.system, &nothing, &Options::default(), budget));
    match answer.and_then(|mut answers| answers.each.pop()) {
        Some(Answer::Open(stop)) => Some(stop),
        _ => left_out(project).next().or_else(|| may_freeze(project, LEAST_FOLLOW_UP, budget).then(behind_timelock)),
    }
}

/// The effort for a question that follows up on one that took `spent`.
pub fn follow_up_effort(spent: u64) -> u64 {
    spent.max(LEAST_FOLLOW_UP)
}

/// Like [`decide`], for a caller that looks for timelocks itself.
pub fn decide_untimed(
    project: &Project,
    system: &System,
    question: &Question,
    options: &Options,
    budget: &Budget,
) -> Answers {
    let mut asked = question.clone();
    let mut ask = |target: Target, purpose: Purpose| {
        let known = asked.targets.iter().position(|(known, _)| *known == target);
        known.unwrap_or_else(|| {
            asked.targets.push((target, purpose));
            asked.targets.len() - 1
        })
    };
    let limits = project.blind_hazards().into_iter().map(|(it, ways)| (it, ask(Target::Any(ways), Purpose::Witness)));
    let limits = limits.collect_vec();
    let start = (!project.model.assumptions.is_empty()).then(|| ask(Target::state(Term::bool(true)), Purpose::Census));
    let mut answers = prove::decide(system, &asked, options, budget);

    let beyond = limits.into_iter().filter_map(|(hazard, at)| match &answers.each[at] {
        Answer::Unreachable => None,
        Answer::Open(stop) => Some(stop.clone()),
        Answer::Reached(_) => Some(blind(beyond_representation(project, hazard))),
    });
    let unstarted = start.and_then(|at| match &answers.each[at] {
        Answer::Reached(_) => None,
        Answer::Open(stop) => Some(stop.clone()),
        Answer::Unreachable => Some(blind("no initial state satisfies the assumptions".into())),
    });
    // What is known comes before what is merely open.
    let gaps = beyond
        .chain(unstarted)
        .chain(left_out(project))
        .sorted_by_key(|it| !matches!(it, Stop::Obstacle(Obstacle::BlindSpot(_))));
    answers.blind_spots = gaps.collect();
    answers.each.truncate(question.targets.len());
    for (answer, (target, _)) in answers.each.iter_mut().zip(&question.targets) {
        match (&mut *answer, answers.blind_spots.first()) {
            (Answer::Unreachable, Some(gap)) => *answer = Answer::Open(gap.clone()),
            (Answer::Reached(Some(run)), _) if project.clock.is_some() => *run = waiting::earliest(system, target, run),
            _ => {}
        }
    }
    if !project.model.unsupported.is_empty() {
        answers.safe_depth = None;
    }
    answers
}

/// After a timelock: opens again each target that would be reached if time passed whatever steps are due.
pub fn look_behind(
    project: &Project,
    system: &System,
    question: &Question,
    answers: &mut Answers,
    options: &Options,
    budget: &Budget,
) {
    let Some(clock) = &project.clock else { return };
    let unreached = answers.each.iter().positions(|answer| *answer == Answer::Unreachable).collect_vec();
    let targets = unreached.iter().map(|&at| (question.targets[at].0.clone(), Purpose::Census)).collect();
    let (question, options) =
        (Question { targets, ..Question::default() }, Options { checkpoint: None, ..options.clone() });
    let hurried =
        decide_untimed(project, &clock.without_urgency(system), &question, &options, &budget.attempt().budget);
    for (at, answer) in unreached.into_iter().zip(hurried.each) {
        if answer != Answer::Unreachable {
            answers.each[at] = Answer::Open(behind_timelock());
            answers.safe_depth = None;
        }
    }
}

fn behind_timelock() -> Stop {
    blind("it may lie behind a timelock, in which some step is always due and time cannot pass".into())
}

/// False if the project is proved to have no timelock.
fn may_freeze(project: &Project, effort: u64, budget: &Budget) -> bool {
    let Some(clock) = &project.clock else { return false };
    let never_freezes = clock.never_freezes.get().copied().unwrap_or_else(|| {
        let proved = structure::rules_out_timelock(project) || {
            let survey = Survey::new(project, &[Concern::Timelock], &View::ALL, false, effort, budget);
            match survey.outcomes[&Concern::Timelock] {
                Outcome::RuledOut => true,
                Outcome::Open(_) => ranking::rules_out_timelock(project, effort, budget),
                _ => false,
            }
        };
        // A try that the caller's limits cut short says nothing to later callers.
        if proved || budget.check().is_ok() && budget.max_states().is_none() {
            clock.never_freezes.get_or_init(|| proved);
        }
        proved
    });
    !never_freezes
}

fn left_out(project: &Project) -> impl Iterator<Item = Stop> {
    project.model.omissions().into_iter().map(|omission| blind(Omission::as_reason(&omission)))
}

fn beyond_representation(Project { model, control, .. }: &Project, hazard: Hazard) -> String {
    let (what, span) = match hazard {
        Hazard::Limit(at) => (model.limits[at].name.clone(), model.limits[at].span),
        Hazard::Fault { kind: FaultKind::Overflow(place), span, .. } => {
            let name = Checker::new(model, control).place_name(place);
            (format!("more than {MAX_TOKENS} tokens or triggers can gather at {name}"), span)
        }
        _ => unreachable!("{hazard:?} is a finding"),
    };
    format!("{what} ({})", model.sources.location(span))
}

fn blind(reason: String) -> Stop {
    Stop::Obstacle(Obstacle::BlindSpot(reason))
}
