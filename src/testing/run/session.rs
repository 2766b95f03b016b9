//! One test from its reset on: the messages both ways, their times, and the model's judgement of each.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::tuning::{BEYOND, LAST_WAITS, REAL_TOLERANCE};
use super::{Adapter, AdapterError, ClockKind, LogEntry, RunCoverage, TestResult, TestVerdict, Violation, WireMessage};
use crate::budget::Budget;
use crate::engines::trace::{Values, duration};
use crate::system::formula::Term;
use crate::system::lower::TransitionId;
use crate::testing::coverage::Item;
use crate::testing::ioco::{Interface, Objection, Oracle, Overload, Signal, StateSet, Tolerance, Trail};
use crate::testing::suite::TestAgenda;

/// Milliseconds; each that is none has the default of the adapter's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub response: Option<u64>,
    pub earliness: Option<u64>,
    pub lateness: Option<u64>,
}

impl Settings {
    pub fn tolerance(self, clock: ClockKind) -> Tolerance {
        let usual = if clock == ClockKind::Real { REAL_TOLERANCE } else { Tolerance::default() };
        Tolerance {
            response: self.response.unwrap_or(usual.response),
            earliness: self.earliness.unwrap_or(usual.earliness),
            lateness: self.lateness.unwrap_or(usual.lateness),
        }
    }
}

/// What all tests of a run share.
pub struct Bench<'a> {
    pub interface: &'a Interface<'a>,
    pub adapter: &'a mut Adapter,
    pub settings: Settings,
    pub budget: &'a Budget,
    pub steps: u64,
    items: &'a [Item],
    /// The items that each transition may meet, each with the condition for that.
    ways: FxHashMap<TransitionId, Vec<(usize, Term)>>,
    /// The items that the steps which explain what the system did have met.
    ran: FixedBitSet,
}

pub enum Halt {
    Failed(Box<Violation>),
    Adapter(AdapterError),
    Inconclusive(String),
}

impl From<AdapterError> for Halt {
    fn from(error: AdapterError) -> Self {
        Halt::Adapter(error)
    }
}

pub struct Session<'b, 'a> {
    pub bench: &'b mut Bench<'a>,
    pub clock: ClockKind,
    pub tolerance: Tolerance,
    /// None once it cannot follow the system.
    pub oracle: Option<Oracle<'a>>,
    /// The model does not say what the system may do from here on.
    pub is_unspecified: bool,
    /// What has happened, as a test would repeat it.
    pub agenda: TestAgenda,
    /// Milliseconds from the reset to the last event.
    pub time: u64,
    /// Messages that are judged and that the test has yet to take.
    pub unread: VecDeque<WireMessage>,
    origin: Instant,
    log: Vec<LogEntry>,
}

impl<'a> Bench<'a> {
    /// `items` are those to report as run or not.
    pub fn new(
        interface: &'a Interface<'a>,
        items: &'a [Item],
        adapter: &'a mut Adapter,
        settings: Settings,
        budget: &'a Budget,
    ) -> Self {
        let mut ways = FxHashMap::<_, Vec<_>>::default();
        for (at, item) in items.iter().enumerate() {
            for (step, condition) in item.ways.iter().filter_map(|way| Some((way.step?, way.condition))) {
                ways.entry(step).or_default().push((at, condition));
            }
        }
        Bench {
            interface,
            adapter,
            settings,
            budget,
            steps: 0,
            items,
            ways,
            ran: FixedBitSet::with_capacity(items.len()),
        }
    }

    /// Resets the system. With no `states`, the model does not judge it.
    pub fn begin(
        &mut self,
        test: &str,
        setup: &Values,
        states: Option<StateSet>,
    ) -> Result<Session<'_, 'a>, AdapterError> {
        let asked = Instant::now();
        let (clock, origin) = self.adapter.reset(test, setup)?;
        let tolerance = self.settings.tolerance(clock);
        let head_start = if clock == ClockKind::Real { (origin - asked).as_millis() as u64 } else { 0 };
        let oracle = states.map(|states| {
            let mut oracle = Oracle::new(self.interface, states.started_within(head_start), tolerance, self.budget);
            oracle.keeps_trails = true;
            oracle
        });
        let (agenda, unread, log) = Default::default();
        Ok(Session {
            bench: self,
            clock,
            tolerance,
            oracle,
            is_unspecified: false,
            agenda,
            time: 0,
            unread,
            origin,
            log,
        })
    }

    /// The items that have not run before and that a trail is sure to meet.
    fn met_anew(&self, trail: &Trail) -> FixedBitSet {
        let mut met = FixedBitSet::with_capacity(self.items.len());
        for (step, before) in trail.steps() {
            let ways = self.ways.get(&step).into_iter().flatten().filter(|(item, _)| !self.ran[*item]);
            met.extend(ways.filter(|(_, condition)| before.value(*condition).is_true()).map(|&(item, _)| item));
        }
        met
    }

    /// The items that ran, and the `others` that `is_met` says so of.
    pub fn coverage(&self, others: &[String], is_met: impl Fn(&String) -> bool) -> RunCoverage {
        let ran: FxHashSet<&String> = self.ran.ones().map(|item| &self.items[item].name).collect();
        let names = self.items.iter().map(|item| &item.name).chain(others).unique().cloned();
        let (covered, missed) = names.partition(|name| ran.contains(name) || is_met(name));
        RunCoverage { covered, missed }
    }
}

impl<'a> Session<'_, 'a> {
    /// Waits until a message is unread, for at most `millis` after the last event. Says whether one is.
    pub fn listen(&mut self, millis: u64) -> Result<bool, Halt> {
        if self.unread.is_empty() {
            self.bench.steps += 1;
            self.hear(millis)?;
        }
        Ok(!self.unread.is_empty())
    }

    /// Judges what comes next within `millis`, be it silence. Says whether it is a message.
    fn hear(&mut self, millis: u64) -> Result<bool, Halt> {
        let (waited, messages) = match self.clock {
            ClockKind::Virtual => self.bench.adapter.wait(millis)?,
            ClockKind::Real => {
                match self.bench.adapter.receive(self.origin + Duration::from_millis(self.time + millis))? {
                    Some((at, message)) => (self.since_last_event(at), vec![message]),
                    None => (millis, vec![]),
                }
            }
        };
        self.time += waited;
        // Time within the tolerance is the system's and the tester's own slowness, and no part of the test.
        if waited > self.tolerance.response || (messages.is_empty() && self.has_deadlines()) {
            self.agenda.wait(waited, false);
        }
        if messages.is_empty() {
            return self.judge(None, |oracle| oracle.silence(waited)).map(|_| false);
        }
        for (at, message) in messages.into_iter().enumerate() {
            self.bench.steps += 1;
            self.log.push(LogEntry { time: self.time, direction: "received", message: message.clone() });
            let gap = if at == 0 { waited } else { 0 };
            if let Some(signal) = self.judge(Some(&message), |oracle| oracle.output(Some(gap), &message.logged()))? {
                self.agenda.add(signal);
            }
            self.unread.push_back(message);
        }
        Ok(true)
    }

    fn has_deadlines(&self) -> bool {
        self.clock == ClockKind::Virtual || self.oracle.as_ref().is_some_and(|oracle| !oracle.deadlines().is_empty())
    }

    fn since_last_event(&self, at: Instant) -> u64 {
        (at.saturating_duration_since(self.origin).as_millis() as u64).saturating_sub(self.time)
    }

    /// On a real clock, judges what has come up to now.
    pub fn catch_up(&mut self) -> Result<(), Halt> {
        if self.clock == ClockKind::Real {
            let now = Instant::now();
            while self.hear(self.since_last_event(now))? && self.since_last_event(now) > 0 {}
        }
        Ok(())
    }

    /// `signal` is the message as the model has it; with none, the model cannot follow any further.
    pub fn send(&mut self, message: WireMessage, signal: Option<Signal>) -> Result<(), Halt> {
        self.catch_up()?;
        self.bench.adapter.send(&message)?;
        self.bench.steps += 1;
        self.log.push(LogEntry { time: self.time, direction: "sent", message });
        match signal.zip(self.oracle.as_mut()) {
            Some((signal, oracle)) => {
                oracle.send(&signal);
                self.agenda.add(signal);
            }
            None => self.give_up(),
        }
        Ok(())
    }

    /// Asks the oracle, if it still follows. `got` is the message that it is asked about.
    pub fn judge<T>(
        &mut self,
        got: Option<&WireMessage>,
        ask: impl FnOnce(&mut Oracle<'a>) -> Result<T, Objection>,
    ) -> Result<Option<T>, Halt> {
        let Some(oracle) = &mut self.oracle else { return Ok(None) };
        match ask(oracle) {
            Ok(answer) => return Ok(Some(answer)),
            Err(Objection::Forbidden(expected)) => {
                let (allowed, requirements) = (expected.allowed, expected.requirements);
                return Err(Halt::Failed(Violation { got: got.cloned(), allowed, requirements }.into()));
            }
            Err(Objection::Unspecified(_)) => self.is_unspecified = true,
            Err(Objection::Overload(Overload::Limit(stop))) => {
                self.bench.budget.check().map_err(|_| AdapterError::Stopped(stop))?
            }
            Err(Objection::Overload(Overload::Fuel)) => {}
        }
        self.give_up();
        Ok(None)
    }

    /// Counts the items that lie on the way to every possible state, and lets the oracle go.
    fn give_up(&mut self) {
        let Some(oracle) = self.oracle.take() else { return };
        let met = oracle.states.iter().map(|state| self.bench.met_anew(&state.trail)).reduce(|all, own| &all & &own);
        self.bench.ran.union_with(&met.unwrap_or_default());
    }

    /// A time after which every timer that is running, or that should not be, has run out.
    pub fn long_wait(&self) -> u64 {
        let project = self.bench.interface.project;
        BEYOND + if project.clock.is_some() { self.bench.interface.longest_duration() } else { 0 }
    }

    /// On a virtual clock, lets much time pass, in which the system must keep to the model too.
    pub fn linger(&mut self) -> Result<(), Halt> {
        for _ in 0..LAST_WAITS {
            self.unread.clear();
            if self.clock == ClockKind::Real || self.oracle.is_none() || !self.listen(self.long_wait())? {
                break;
            }
        }
        Ok(())
    }

    /// The result, and the error of the adapter if it is of no more use.
    pub fn end(
        mut self,
        name: &str,
        setup: &Values,
        mut ending: Result<(), Halt>,
    ) -> (TestResult, Option<AdapterError>) {
        self.give_up();
        // On a real clock, silence may be the adapter's. One that still answers has nothing to pass on.
        if self.clock == ClockKind::Real
            && matches!(&ending, Err(Halt::Failed(failure)) if failure.got.is_none())
            && let Err(error @ AdapterError::Broken(_)) = self.bench.adapter.reset(name, setup)
        {
            ending = Err(error.into());
        }
        let (verdict, reason, failure, fatal) = match ending {
            Ok(()) => (TestVerdict::Pass, None, None, None),
            Err(Halt::Failed(failure)) => {
                let reason = match &failure.got {
                    Some(message) => format!("the model forbids {} at {}", message.logged(), duration(self.time)),
                    None => format!("no message came by {}", duration(self.time)),
                };
                (TestVerdict::Fail, Some(reason), Some(*failure), None)
            }
            Err(Halt::Inconclusive(reason)) => (TestVerdict::Inconclusive, Some(reason), None, None),
            Err(Halt::Adapter(error)) => (error.verdict(), Some(error.to_string()), None, error.if_fatal()),
        };
        (TestResult { name: name.into(), verdict, reason, failure, log: self.log }, fatal)
    }
}

impl AdapterError {
    pub(super) fn verdict(&self) -> TestVerdict {
        if matches!(self, AdapterError::Stopped(_)) { TestVerdict::Inconclusive } else { TestVerdict::Error }
    }

    pub(super) fn if_fatal(self) -> Option<AdapterError> {
        Some(self).filter(|error| !matches!(error, AdapterError::Reported(_)))
    }
}
