//! How long a tester waits. A wait ends where the model begins to allow something else, so that it accepts nothing
//! before its time.

use super::agenda::AgendaEvent;
use super::{Knowledge, TreeBuilder};
use crate::engines::directed::CLOSE;
use crate::testing::ioco::{Outlook, Overload, StateSet};
use crate::testing::suite::tuning::{LAST_WAIT, MARGIN, OPTIONAL_WAIT};

/// A wait, and what may happen in it.
pub struct PlannedWait {
    pub outlook: Outlook,
    pub millis: u64,
    pub exact: bool,
}

impl TreeBuilder<'_> {
    /// For the head of the agenda, which is no input. Time that no correct system can let pass is struck off.
    pub fn plan_wait(&mut self, knowledge: &mut Knowledge) -> Result<PlannedWait, Overload> {
        if let Some(&AgendaEvent::Time { millis, is_deadline }) = self.agenda.events.get(knowledge.head) {
            let left = match knowledge.left {
                Some(left) => left,
                None if self.is_input(knowledge.head + 1) => self.time_to_input(knowledge, millis, is_deadline)?,
                None => millis,
            };
            let wait = self.exact_wait(knowledge, left)?;
            if wait.outlook.allows_silence() || self.is_input(knowledge.head + 1) {
                knowledge.left = Some(left);
                return Ok(wait);
            }
            (knowledge.head, knowledge.left) = (knowledge.head + 1, None);
        }
        let own = self.agenda.own_steps_before(knowledge.head);
        let outlook = self.tester.elapse(&knowledge.states, Some(0), own)?;
        let deadlines = outlook.after_silence().deadlines(self.tester.interface);
        if !outlook.allows_silence() || deadlines.is_empty() {
            return Ok(PlannedWait { outlook, millis: 0, exact: false });
        }
        if knowledge.head == self.agenda.events.len() {
            return self.exact_wait(knowledge, LAST_WAIT);
        }
        // After an output at an unknown time, a deadline is known only within bounds.
        if let Some(millis) = deadlines.iter().filter(|(least, _)| *least == 0).map(|(_, most)| *most).max()
            && let outlook = self.tester.elapse(&knowledge.states, Some(millis), own)?
            && !outlook.allows_silence()
        {
            return Ok(PlannedWait { outlook, millis, exact: false });
        }
        self.exact_wait(knowledge, OPTIONAL_WAIT)
    }

    fn is_input(&self, event: usize) -> bool {
        self.agenda.events.get(event).and_then(AgendaEvent::signal).is_some_and(|signal| signal.route.is_input)
    }

    /// At most `millis`, and only until a further output becomes possible.
    fn exact_wait(&mut self, knowledge: &Knowledge, millis: u64) -> Result<PlannedWait, Overload> {
        let own = self.agenda.own_steps_before(knowledge.head);
        let outlook = self.tester.elapse_until(&knowledge.states, millis, own)?;
        let first_times = outlook.outputs.iter().map(|(_, state)| state.zone.earliest());
        match first_times.filter(|&time| time > 0).min() {
            Some(sooner) => self.exact_wait(knowledge, sooner as u64),
            None => Ok(PlannedWait { outlook, millis, exact: true }),
        }
    }

    /// No tester can hit the very moment of a deadline, so an input that the run sends then goes into the time after
    /// it, or else before it.
    fn time_to_input(&mut self, knowledge: &Knowledge, millis: u64, is_deadline: bool) -> Result<u64, Overload> {
        if !is_deadline {
            return Ok(millis);
        }
        // Earlier inputs may have been moved, so the deadline is the one nearest to the run's.
        let own = self.agenda.own_steps_before(knowledge.head);
        let settled = self.tester.elapse(&knowledge.states, Some(0), own)?.after_silence();
        let deadlines = settled.deadlines(self.tester.interface).into_iter().map(|(_, most)| most);
        let nearest = deadlines.filter(|&it| it > 0 && it <= millis && millis - it <= MARGIN).max().unwrap_or(millis);
        for deadline in [millis, nearest] {
            let after = self.tester.elapse(&knowledge.states, Some(deadline), own)?.after_silence();
            let next = after.deadlines(self.tester.interface).into_iter().map(|(least, _)| least).find(|&it| it > 0);
            let later = deadline + next.map_or(CLOSE as u64, |next| (next / 2).min(MARGIN));
            for time in [later, deadline - (deadline / 2).min(MARGIN)] {
                let outlook = self.tester.elapse_until(&knowledge.states, time, own)?;
                if outlook.allows_silence() && self.is_offered(&outlook.after_silence(), knowledge.head + 1)? {
                    return Ok(time);
                }
            }
        }
        Ok(millis)
    }

    fn is_offered(&mut self, states: &StateSet, event: usize) -> Result<bool, Overload> {
        let origin = self.agenda.events[event].signal().map(|signal| signal.origin);
        let outlook = self.tester.offers(states, origin, self.agenda.own_steps_before(event))?;
        Ok(outlook.offers.iter().any(|offer| Some(offer.signal.origin) == origin))
    }
}
