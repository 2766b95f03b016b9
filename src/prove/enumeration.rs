//! The search of packed states. It cannot be paused, so it starts anew each time with room for more states.

use std::sync::atomic::Ordering::Relaxed;

use super::{Board, Engine, is_small};
use crate::budget::Stop;
use crate::explore::{Answer, Answers, Purpose, Question, concrete};
use crate::lower::System;

/// Packed states that are granted for one unit of effort: far more than its share, as most models end here.
const STATES_PER_EFFORT: u64 = 12;

#[derive(Default)]
pub struct Enumeration {
    /// The states that the last attempt had room for.
    room: u64,
}

impl Enumeration {
    /// `None` if it is too early for another attempt; else the answers, if any, and whether more room may help.
    pub fn attempt(
        &mut self,
        system: &System,
        question: &Question,
        board: &Board,
        effort: u64,
    ) -> Option<(Option<Answers>, bool)> {
        let room = effort.saturating_mul(STATES_PER_EFFORT);
        if room < self.room.saturating_mul(3) {
            return None;
        }
        self.room = room;
        let (budget, unlimited) =
            (board.solver.budget(), is_small(system) && std::ptr::eq(system, board.ledger.system));
        let slice = budget.slice(None, (!unlimited).then_some(room));
        let states = budget.counters().states.load(Relaxed);
        let mut answers = concrete::search(system, question, board.options, &slice);
        let is_cut = |answer: &Answer| *answer == Answer::Open(Stop::States(room)) && budget.max_states() != Some(room);
        let cut = answers.as_ref().is_some_and(|answers| answers.each.iter().any(is_cut));
        if cut {
            budget.counters().states.store(states, Relaxed);
            board.solver.spend(effort as usize);
            // Which violation is the first is known only once its layer is complete.
            for (answer, (_, purpose)) in
                answers.iter_mut().flat_map(|answers| &mut answers.each).zip(&question.targets)
            {
                if matches!(answer, Answer::Open(_)) || (question.first_violation && *purpose == Purpose::Violation) {
                    *answer = Answer::Open(Stop::Satisfied);
                }
            }
        }
        Some((answers, cut))
    }
}

impl Engine for Enumeration {
    fn turn(&mut self, board: &mut Board, until: u64) -> Result<bool, Stop> {
        let effort = until.saturating_sub(board.solver.effort());
        let Some((answers, cut)) = self.attempt(board.ledger.system, board.ledger.question, board, effort) else {
            return Ok(true);
        };
        let Some(answers) = answers else { return Ok(false) };
        let ledger = &mut board.ledger;
        ledger.safe_depth = ledger.safe_depth.max(answers.safe_depth);
        if !cut {
            ledger.methods = answers.methods;
        }
        let mut limit = None;
        for (target, answer) in answers.each.into_iter().enumerate() {
            match answer {
                Answer::Open(Stop::Satisfied | Stop::Undecided(_)) => {}
                Answer::Open(stop) => limit = Some(stop),
                answer => ledger.settle(target, answer),
            }
        }
        limit.map_or(Ok(cut), Err)
    }
}
