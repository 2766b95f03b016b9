//! Items about time: an input just before and just after a deadline, and a stopped timer that is outlasted.
//!
//! They are about milliseconds, and the engines let time pass in ticks. So an item's ways are only what a run cannot
//! do without, and [`Deadlines::met`] tells whether it does meet the item.

use indexmap::IndexMap;
use itertools::Itertools;

use super::Item;
use crate::engines::directed::{CLOSE, StepKind};
use crate::front::model::ProtocolId;
use crate::system::formula::{Term, Valuation};
use crate::system::lower::{Run, TransitionId, Way};
use crate::system::origin::protocol_of;
use crate::testing::ioco::{Initiator, Interface, ObservedTimer};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Timeliness {
    Before,
    After,
    StoppedBy(ProtocolId),
}

pub struct Deadlines<'a> {
    interface: &'a Interface<'a>,
    /// The copies of a timer share their items.
    ways: IndexMap<(&'a str, Timeliness), Vec<Way>>,
    /// Each timer, with the condition that it is not ticking and the system has reacted to that.
    timers: Vec<(&'a ObservedTimer, Term)>,
}

/// What a run shows of the timers.
#[derive(Default)]
pub struct TimedRun {
    /// Each item that it meets, with the number of steps that this takes. One more than all stands for the rest.
    pub met: Vec<(usize, usize)>,
    /// The milliseconds after its end that outlast the timers that it has stopped, if no other is running.
    pub rest: u64,
}

/// What became of one timer in a run.
#[derive(Clone, Copy)]
enum TimerFate {
    Plain,
    /// It ran out at this time, and no input has come since.
    RanOut(i128),
    /// The protocol stopped it, and it would run out at this time.
    Stopped(Option<ProtocolId>, i128),
}

impl<'a> Deadlines<'a> {
    /// With the timers that these `steps` stop.
    pub fn new(interface: &'a Interface<'a>, steps: &[TransitionId]) -> Self {
        let (project, system, net) = (interface.project, &interface.project.system, &interface.net);
        let inputs = system.transitions.ids().filter(|&id| is_input(interface, id)).collect_vec();
        let mut ways = IndexMap::<_, Vec<Way>>::new();
        let manners = interface.manners();
        let reactions = system.transitions.entries().filter(|&(id, _)| manners[id].kind == StepKind::Reaction);
        let reactions = reactions.map(|(_, step)| step).collect_vec();
        let is_over = |timer: &ObservedTimer| {
            let own = reactions.iter().filter(|step| step.guard.mentions(system.cells[timer.cell].var));
            !timer.is_ticking & !Term::any(own.map(|step| step.close(step.guard)))
        };
        let timers = interface.timers.iter().filter(|it| !it.is_in_channel).map(|it| (it, is_over(it))).collect_vec();
        for &(timer, is_over) in &timers {
            let mut add = |timeliness, step: TransitionId, condition: Term| {
                if !(system.transitions[step].guard & condition).is_false() {
                    ways.entry((timer.name.as_str(), timeliness))
                        .or_default()
                        .push(Way { condition, step: Some(step) });
                }
            };
            let after = |step: TransitionId| system.before(&system.transitions[step]).apply(timer.is_ticking);
            let bearing = Term::variables([timer.is_ticking]).into_iter().filter_map(Term::cell);
            let writers =
                bearing.flat_map(|cell| &net.writers[cell]).filter(|&&id| !system.transitions[id].timing.is_waiting());
            let starters = writers.copied().filter(|&id| !after(id).is_false()).collect_vec();
            let is_running_at_first = !Valuation::at(&system.initial_values()).value(timer.is_ticking).is_false();
            for &input in &inputs {
                if is_running_at_first || starters.iter().any(|&starter| net.may_precede(system, starter, input)) {
                    add(Timeliness::Before, input, timer.is_ticking);
                    add(Timeliness::After, input, is_over);
                }
            }
            for &step in steps.iter().filter(|_| !timer.counts_up) {
                let (protocol, is_stopped) = (protocol_of(project, step), timer.is_ticking & !after(step));
                protocol.into_iter().for_each(|protocol| add(Timeliness::StoppedBy(protocol), step, is_stopped));
            }
        }
        Deadlines { interface, ways, timers }
    }

    pub fn items(&self) -> Vec<Item> {
        let item = |(&(timer, timeliness), ways): (&(&str, Timeliness), &Vec<Way>)| {
            let what = match timeliness {
                Timeliness::Before => "an input just before".into(),
                Timeliness::After => "an input just after".into(),
                Timeliness::StoppedBy(id) => {
                    format!("outlasted after {}", self.interface.project.model.protocols[id].name)
                }
            };
            Item::new(format!("deadline {timer}: {what}"), ways.clone())
        };
        self.ways.iter().map(item).collect()
    }

    /// Whether the item is met by waiting, once a run has met one of its ways.
    pub fn is_outlasting(&self, item: usize) -> bool {
        matches!(self.ways.get_index(item), Some(((_, Timeliness::StoppedBy(_)), _)))
    }

    pub fn met(&self, run: &Run) -> TimedRun {
        let (interface, mut met) = (self.interface, vec![]);
        let (timers, ends): (Vec<_>, Vec<_>) = self.timers.iter().copied().unzip();
        if timers.is_empty() {
            return TimedRun::default();
        }
        let left = |timer: &ObservedTimer, state: &[Term]| {
            timer.is_ticking(state).is_true().then(|| i128::from(timer.span(state).1))
        };
        let mut note = |timer: &ObservedTimer, timeliness, length| {
            met.extend(self.ways.get_index_of(&(timer.name.as_str(), timeliness)).map(|item| (item, length)));
        };
        let (mut state, mut now, mut fates) = (run.initial.clone(), 0, vec![TimerFate::Plain; timers.len()]);
        for (step, length) in run.steps.iter().zip(1..) {
            let (id, before) = (step.transition, timers.iter().map(|timer| left(timer, &state)).collect_vec());
            let waited = match interface.appearance(id).initiator {
                Initiator::Clock(time) => Valuation { cells: &state, params: &step.params }.value(time).as_int(),
                _ => None,
            };
            // An input that races with the system's reaction does not come after the deadline.
            for (fate, &is_over) in fates.iter_mut().zip(&ends).filter(|_| is_input(interface, id)) {
                if matches!(fate, TimerFate::RanOut(_)) && Valuation::at(&state).decides(is_over) == Some(false) {
                    *fate = TimerFate::Plain;
                }
            }
            interface.project.system.transitions[id].apply(&mut state, &step.params);
            now += waited.unwrap_or(0);
            for ((timer, fate), before) in timers.iter().zip(&mut fates).zip(before) {
                match (*fate, before) {
                    (TimerFate::RanOut(time), _) if is_input(interface, id) => {
                        if now - time <= CLOSE {
                            note(timer, Timeliness::After, length);
                        }
                        *fate = TimerFate::Plain;
                    }
                    (TimerFate::Stopped(Some(by), time), _) if now > time => {
                        note(timer, Timeliness::StoppedBy(by), length)
                    }
                    (_, Some(left)) if is_input(interface, id) && left <= CLOSE => {
                        note(timer, Timeliness::Before, length)
                    }
                    _ => {}
                }
                *fate = match (before, left(timer, &state), *fate) {
                    (Some(_), None, _) if waited.is_some() => TimerFate::RanOut(now),
                    (Some(left), None, _) => TimerFate::Stopped(protocol_of(interface.project, id), now + left),
                    (_, Some(_), TimerFate::Stopped(..)) => TimerFate::Plain,
                    (.., fate) => fate,
                };
            }
        }
        let mut rest = 0;
        if interface.timers.iter().all(|timer| timer.is_ticking(&state).is_false()) {
            for (timer, fate) in timers.iter().zip(fates) {
                if let TimerFate::Stopped(by, time) = fate
                    && time >= now
                {
                    rest = rest.max((time - now + CLOSE) as u64);
                    by.into_iter().for_each(|by| note(timer, Timeliness::StoppedBy(by), run.steps.len() + 1));
                }
            }
        }
        TimedRun { met: met.into_iter().unique_by(|&(item, _)| item).collect(), rest }
    }
}

fn is_input(interface: &Interface, id: TransitionId) -> bool {
    interface.appearance(id).inputs().next().is_some()
}
