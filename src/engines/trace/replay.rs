//! An engine's run, confirmed step by step by the plain checker.

use itertools::Itertools;

use super::formulas::Formulas;
use super::plain::{Checker, Event, Outcome, State};
use super::{Detail, Recorder, Trace};
use crate::budget::Budget;
use crate::engines::solver::Solver;
use crate::front::model::{Id, Span};
use crate::system::formula::{Bounds, Op, Term, fresh};
use crate::system::lower::{Project, Role, Run, Step};

/// In a longer trace only the last step has a formula.
const MOST_FORMULAS: usize = 200;
/// If the states of a trace have more values than this in all, only the last is written out.
const MOST_VALUES: usize = 20_000_000;

/// The engine and the plain checker disagree, so one of them is wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Mismatch(pub String);

/// Follows a run, holding the engine's cells and the plain checker's state side by side.
pub struct Replay<'a> {
    project: &'a Project,
    pub checker: Checker<'a>,
    cells: Vec<Term>,
    pub state: State,
    /// What the plain checker could not decide, and took the engine's word for.
    pub doubts: Vec<Span>,
    taken: usize,
}

/// The trace of a run in which every step has a next state.
pub fn replay(project: &Project, run: &Run, detail: Detail, budget: &Budget) -> Result<Trace, Mismatch> {
    Replay::start(project, &run.initial)?.record(&run.steps, detail, budget)
}

impl<'a> Replay<'a> {
    pub fn start(project: &'a Project, cells: &[Term]) -> Result<Self, Mismatch> {
        let checker = Checker::new(&project.model, &project.control);
        let state = checker.start(project.model.attributes.ids().map(|attribute| project.value(attribute, cells)));
        let doubts = match checker.is_initial(&state) {
            Some(true) => vec![],
            Some(false) => return Err(Mismatch("its first state is not an initial state".into())),
            None => project.model.assumptions.iter().map(|assumption| assumption.span).collect(),
        };
        Ok(Replay { project, checker, cells: cells.to_vec(), state, doubts, taken: 0 })
    }

    /// Takes the steps of a run from its start, and writes them down.
    pub fn record(&mut self, steps: &[Step], detail: Detail, budget: &Budget) -> Result<Trace, Mismatch> {
        let is_vast = steps.len().saturating_mul(self.cells.len()) > MOST_VALUES;
        let mut recorder = Recorder::new(&self.checker, &self.state, if is_vast { Detail::Story } else { detail });
        let mut formulas = (detail != Detail::States).then(|| Formulas::new(self.project, budget));
        let formula_for_each = matches!(detail, Detail::Full | Detail::Concrete) && steps.len() <= MOST_FORMULAS;
        for (at, step) in steps.iter().enumerate() {
            let before = self.state.clone();
            if let Some(formulas) = &mut formulas {
                match detail {
                    Detail::Concrete => formulas.pin_all(),
                    _ => formulas.advance(step.transition, &self.cells),
                }
            }
            let event = self.advance(step)?;
            let recorded = recorder.push(&self.checker, &before, &event, &self.state);
            if at + 1 == steps.len() {
                (recorded.state, recorded.tokens) =
                    (self.checker.values(&self.state), self.checker.tokens(&self.state));
            }
            if formula_for_each || at + 1 == steps.len() {
                recorded.formula = formulas.as_mut().and_then(|formulas| formulas.text(&self.cells));
            }
        }
        if !self.project.marking(&self.cells).into_iter().eq(self.state.marking.clone()) {
            return Err(Mismatch("its tokens do not end where its steps take them".into()));
        }
        Ok(recorder.trace)
    }

    /// Takes a step that has a next state.
    pub fn advance(&mut self, step: &Step) -> Result<Event, Mismatch> {
        let scope = self.checker.scope(&self.state);
        if let Some(limit) = self.project.model.limits.iter().find(|limit| scope.holds(&limit.condition) == Ok(true)) {
            return Err(Mismatch(format!("it goes on from a state that the model cannot represent: {}", limit.name)));
        }
        let claimed = self.claim(step)?;
        let event = self.attempt(step, &claimed);
        let problem = match &event.outcome {
            Outcome::Next(next) => next.differences(&claimed).next().map(|attribute| {
                let (name, ty) =
                    (&self.project.model.attributes[attribute].name, &self.project.model.attributes[attribute].ty);
                format!(
                    "gives {name} the value {}, not {}",
                    ty.show(next.value(attribute)),
                    ty.show(claimed.value(attribute))
                )
            }),
            Outcome::Undecided => None,
            Outcome::Blocked => Some("is not enabled".into()),
            Outcome::Fault(fault) => Some(format!("stops at a fault: {}", fault.message)),
        };
        self.taken += 1;
        if let Some(problem) = problem {
            let place = self.checker.place_name(self.project.control.moves[event.id].from);
            return Err(Mismatch(format!("step {}, from {place}, {problem}", self.taken)));
        }
        self.state = claimed;
        Ok(event)
    }

    /// Tries a step that the engine says has a fault. The replay goes no further.
    pub fn stumble(&mut self, step: &Step) -> Result<Event, Mismatch> {
        // Only a fault in the formula part depends on the next state, and only then are the writes meaningful.
        let id = self.project.system.transitions[step.transition].source;
        let event = self.checker.take(&self.state, id, &self.project.free_arguments(step), Some(&self.state));
        if matches!(event.outcome, Outcome::Fault(_)) && !event.reached_formula {
            self.doubts.extend(&event.doubts);
            return Ok(event);
        }
        let claimed = self.claim(step)?;
        Ok(self.attempt(step, &claimed))
    }

    fn attempt(&mut self, step: &Step, claimed: &State) -> Event {
        let id = self.project.system.transitions[step.transition].source;
        let event = self.checker.take(&self.state, id, &self.project.free_arguments(step), Some(claimed));
        self.doubts.extend(&event.doubts);
        event
    }

    /// Makes the engine's writes, and gives the state that it claims comes next.
    fn claim(&mut self, step: &Step) -> Result<State, Mismatch> {
        let Project { model, control, system, .. } = self.project;
        let transition = &system.transitions[step.transition];
        for write in transition.apply(&mut self.cells, &step.params) {
            let value = settle(write.new);
            self.cells[write.cell.index()] =
                value.ok_or_else(|| Mismatch("the solver cannot tell a value in it".into()))?;
        }
        let mut claimed = self.state.clone();
        let written = transition.writes.iter().filter_map(|&(cell, _)| match system.cells[cell].role {
            Role::Data(attribute, _) => Some(attribute),
            _ => None,
        });
        for attribute in written.dedup() {
            claimed.set(model, attribute, self.project.value(attribute, &self.cells));
        }
        claimed.move_tokens(&control.moves[transition.source].passage);
        Ok(claimed)
    }
}

/// The value of a term that has no free variable. Only quantifiers and equations of tables need the solver.
pub fn settle(term: Term) -> Option<Term> {
    let is_value = |part: &Term| {
        matches!(part.op(), Op::Bool(_) | Op::Number(_) | Op::Atom(_) | Op::Wrap | Op::Apply | Op::Fill | Op::Store)
    };
    if term.args().is_empty() || Term::subterms([term]).iter().all(is_value) {
        return Some(term);
    }
    let value = fresh(term, term.sort(), Bounds::ANY);
    Solver::new(&Budget::default()).model(value.equals(term), &[value]).ok()??.pop()
}
