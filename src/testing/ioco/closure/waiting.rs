//! What happens to a state while time passes: timers run out, steps that were put off come, or nothing does.

use super::Closure;
use crate::system::lower::TransitionId;
use crate::testing::ioco::zone::TimeZone;
use crate::testing::ioco::{Intent, Overload, PossibleState};

impl Closure<'_, '_> {
    /// The last millisecond in which an output counts, and the end of the wait. None for an observer without a clock.
    fn horizon(&self) -> Option<(i64, i64)> {
        match self.intent {
            Intent::Send(_) => Some((0, 0)),
            Intent::Through(millis) => Some((millis, millis)),
            Intent::Until(millis) => Some((millis - 1, millis)),
            Intent::Untimed => None,
        }
    }

    /// The timers that are sure to run, each with the age by which it must have run out.
    fn age_limits(&self, state: &PossibleState) -> Vec<(usize, i64)> {
        let limit = |&number: &usize| {
            let timer = &self.interface.timers[number];
            let is_sure = !self.tester.possible(state.constraint & !timer.is_ticking(&state.cells));
            is_sure.then(|| (number, timer.span(&state.cells).1 + self.tester.tolerance.lateness as i64))
        };
        state.zone.timers().iter().filter_map(limit).collect()
    }

    /// A slow answer has kept a timer waiting.
    pub(super) fn may_be_overdue(&self, state: &PossibleState) -> bool {
        self.age_limits(state).into_iter().any(|(number, limit)| state.zone.greatest_age(number) > limit)
    }

    /// Notes that a real system may still be about to take the steps that are due in `state` when the wait ends.
    pub(super) fn lag(&mut self, state: &PossibleState) {
        let Some((last, end)) = self.horizon().filter(|_| state.is_answering) else { return };
        let due_by = state.zone.latest() + self.tester.tolerance.response as i64;
        if due_by > last {
            let mut lagging = state.clone();
            lagging.zone.shift(end);
            self.outlook.busy = self.outlook.busy.max((due_by - last) as u64);
            self.outlook.may_be_silent |= state.stray.is_none();
            self.outlook.quiescent.push(lagging);
        }
    }

    /// Lets time pass in a state in which no step is due. If it is `frozen`, no timer need run out.
    pub(super) fn idle(
        &mut self,
        mut state: PossibleState,
        deferrable: &[TransitionId],
        frozen: bool,
    ) -> Result<(), Overload> {
        (state.is_answering, state.just_started) = (false, vec![]);
        state.zone.delay();
        if !frozen && !self.age_limits(&state).into_iter().all(|(number, limit)| state.zone.limit_age(number, limit)) {
            return Ok(());
        }
        // By the model no time passes here, so a timer may not count it.
        if frozen && self.horizon().is_none_or(|(_, end)| end > 0) {
            state.zone.timers().to_vec().into_iter().for_each(|number| state.zone.blur_restart(number));
        }
        match self.horizon() {
            Some((last, end)) => {
                self.rest(&state, last, end);
                if !state.zone.not_after(last) {
                    return Ok(());
                }
            }
            None => state.zone.meet_step(),
        }
        self.take_deferrable(&state, deferrable)
    }

    /// Notes that the system may stay in `state` to the `end` of the wait.
    fn rest(&mut self, state: &PossibleState, last: i64, end: i64) {
        let mut resting = state.clone();
        // A timer whose deadline is the very end explains no silence, but an input may still come before it runs out.
        self.outlook.may_be_silent |= state.stray.is_none() && state.zone.latest() > last;
        if resting.zone.not_before(end) && (state.stray.is_none() || !self.tester.is_deliberate) {
            resting.zone.shift(end);
            resting.zone.catch_up();
            self.outlook.quiescent.push(resting);
        }
    }

    /// Takes the steps that can be put off, and lets timers run out, at any time that the state's zone allows.
    pub(super) fn take_deferrable(&mut self, state: &PossibleState, steps: &[TransitionId]) -> Result<(), Overload> {
        let interface = self.interface;
        for &id in steps {
            for variant in &self.appearance(id).variants {
                let is_wanted = variant.signals.first().is_none_or(|first| {
                    !first.route.is_input && self.tester.focus.as_ref().is_none_or(|name| *name == first.route.name)
                });
                if is_wanted {
                    self.try_step(state, id, variant, false)?;
                }
            }
        }
        for &number in state.zone.timers() {
            let timer = &interface.timers[number];
            let least = timer.span(&state.cells).0 - self.tester.tolerance.earliness as i64;
            if state.zone.greatest_age(number) >= least {
                let mut next = state.clone();
                next.zone.require_age(number, least);
                next.run_out(timer, number);
                self.go_on(next, timer.is_ticking(&state.cells), &[], false);
            }
        }
        for (next, _) in std::mem::take(&mut self.moves).silent {
            self.add_unless_included(next);
        }
        Ok(())
    }

    fn add_unless_included(&mut self, state: PossibleState) {
        let alike = self.delayed.entry(PossibleState { zone: TimeZone::default(), ..state.clone() }).or_default();
        if !alike.iter().any(|&at| self.all[at].zone.includes(&state.zone)) {
            alike.push(self.all.insert_full(state).0);
        }
    }
}
