//! Cutting the detours out of a run that was found by chance.

use super::symbolic::{SymbolicState, run_along};
use super::tuning::{LONGEST_SHORTENED, SHORTENINGS_OF_A_VIOLATION, SHORTENINGS_OTHERWISE};
use crate::budget::Stop;
use crate::engines::directed::is_better_walked;
use crate::engines::explore::Purpose;
use crate::engines::explore::concrete::to_causes;
use crate::engines::solver::{Solver, known};
use crate::system::control::PlaceId;
use crate::system::lower::{Role, Run, System, Target, TransitionId, Way};

/// A run that meets `way` as `run` does, without the rounds and last steps of tokens that it can do without.
/// Its values are chosen anew, so they are small.
pub fn shorten(system: &System, mut run: Run, way: Way, purpose: Purpose, solver: &Solver) -> Result<Run, Stop> {
    // With large steps, solving each of many runs anew takes far longer than finding it did.
    if purpose != Purpose::Violation && is_better_walked(system) {
        to_causes(system, &Target::Any(vec![way]), &mut run);
        return Ok(run);
    }
    let mut path: Vec<TransitionId> = run.steps.iter().map(|step| step.transition).collect();
    path.truncate(path.len() - usize::from(way.step.is_some()));
    if path.len() > LONGEST_SHORTENED {
        return Ok(run);
    }
    let first = SymbolicState::initial(system);
    let attempt = |path: &[TransitionId]| known(run_along(system, &first, path, way, solver));
    let mut best = attempt(&path)?.unwrap_or(run);
    let mut tries = if purpose == Purpose::Violation { SHORTENINGS_OF_A_VIOLATION } else { SHORTENINGS_OTHERWISE };
    'anew: loop {
        for shorter in cuts(system, &path).take(tries) {
            tries -= 1;
            if let Some(run) = attempt(&shorter)? {
                (best, path) = (run, shorter);
                continue 'anew;
            }
        }
        return Ok(best);
    }
}

/// `path` without some rounds of one token, or without its last steps; the shortest first.
fn cuts(system: &System, path: &[TransitionId]) -> impl Iterator<Item = Vec<TransitionId>> + use<> {
    let places: Vec<PlaceId> = path.iter().map(|&id| system.transitions[id].from).collect();
    let lane_of = |place: &PlaceId| {
        system.cells.iter().position(|cell| matches!(&cell.role, Role::Lane(lane) if lane.contains(place)))
    };
    let lanes: Vec<Option<usize>> = places.iter().map(lane_of).collect();
    let mut stretches: Vec<Vec<bool>> = vec![];
    for start in 0..path.len() {
        let mut returns = (start + 1..path.len()).filter(|&end| places[end] == places[start]);
        for end in returns.clone().take(1).chain(returns.next_back()).chain([path.len()]) {
            stretches.push((0..path.len()).map(|at| (start..end).contains(&at) && lanes[at] == lanes[start]).collect());
        }
    }
    stretches
        .sort_by_cached_key(|dropped| (std::cmp::Reverse(dropped.iter().filter(|&&it| it).count()), dropped.clone()));
    stretches.dedup();
    let path = path.to_vec();
    stretches
        .into_iter()
        .map(move |dropped| path.iter().zip(dropped).filter(|(_, dropped)| !dropped).map(|(&id, _)| id).collect())
}
