//! One walk in search of a probe, and the mutants that follow it.

use itertools::Itertools;

use super::Prober;
use crate::engines::directed::{Opening, StepKind};
use crate::system::cursor::Cursor;
use crate::system::formula::{Term, Valuation};
use crate::system::lower::Run;
use crate::testing::mutation::Exchange;
use crate::testing::suite::tuning::*;

/// What a run has stirred up so far.
#[derive(Default)]
pub struct Wake {
    /// The oldest first.
    shadows: Vec<Shadow>,
    /// The mutants that seem to have answered otherwise.
    pub suspects: Vec<usize>,
    /// How many open items it has met in a step.
    hits: usize,
    /// It has stopped a timer that a test is to outlast.
    is_outlasting: bool,
}

/// A mutant that is in another state than the model, and has not shown that yet.
#[derive(Clone)]
struct Shadow {
    objective: usize,
    state: Vec<Term>,
    exchanges: usize,
}

fn differences(one: &[Term], other: &[Term]) -> usize {
    one.iter().zip(other).filter(|(one, other)| one != other).count()
}

impl<'a> Prober<'a> {
    /// False if no walk can begin.
    pub(super) fn walk(&mut self) -> bool {
        let (cursor, wake) = match self.chase() {
            Some((cursor, shadow)) => (cursor, Wake { shadows: vec![shadow], ..Wake::default() }),
            None => match self.walker.restart() {
                Some(cursor) => (cursor, Wake::default()),
                None => return false,
            },
        };
        self.go_on(cursor, wake);
        true
    }

    /// Walks on from a run that the engines have found.
    pub(super) fn retrace(&mut self, run: &Run) {
        if self.simulator.follow(run).is_some() {
            let (wake, mut cursor) = self.follow(run);
            self.walker.react(&mut cursor);
            self.go_on(cursor, wake);
        }
    }

    /// Mostly, a place where an open mutant went astray: by preference one that was seldom chased from there.
    fn chase(&mut self) -> Option<(Cursor<'a>, Shadow)> {
        let astray = self.open.ones().filter(|&at| !self.leads[at].sites.is_empty()).collect_vec();
        let random = &mut self.walker.picker.random;
        if astray.is_empty() || random.u8(..3) == 0 {
            return None;
        }
        let objective = (0..3).map(|_| astray[random.usize(..astray.len())]).min_by_key(|&at| self.leads[at].chases)?;
        let lead = &mut self.leads[objective];
        lead.chases += 1;
        let (run, state) = &lead.sites[random.usize(..lead.sites.len())];
        self.walker.spend(run.steps.len());
        self.walker.change_taste();
        Some((Cursor::along(&self.simulator.system, run), Shadow { objective, state: state.clone(), exchanges: 0 }))
    }

    /// Extends the run for as long as that turns something up, and keeps what is of use.
    fn go_on(&mut self, mut cursor: Cursor<'a>, mut wake: Wake) {
        let (longest, mut idle) = (LONGEST_PROBE.max(cursor.len() + IDLE_EXCHANGES), 0);
        while idle < IDLE_EXCHANGES && cursor.len() < longest && !wake.is_outlasting {
            let (before, found) = (cursor.state.clone(), wake.suspects.len() + wake.hits);
            let Some(exchange) = self.steer(&mut cursor, wake.shadows.first()) else { break };
            self.observe(&mut wake, &cursor, &before, &exchange, FOLLOWERS);
            idle = if wake.suspects.len() + wake.hits > found { 0 } else { idle + 1 };
        }
        if wake.is_outlasting || self.walker.picker.random.u8(..4) == 0 {
            for _ in 0..LAST_DEADLINES {
                let before = cursor.state.clone();
                let Some(exchange) = self.exchange(&mut cursor, Opening::Deadline) else { break };
                self.observe(&mut wake, &cursor, &before, &exchange, FOLLOWERS);
            }
        }
        let timed = self.objectives.timed(&cursor.run);
        if timed.rest > 0 {
            self.advance_shadows(&mut wake, &cursor.state, &self.imitator.rest(timed.rest.into()));
        }
        if wake.suspects.len() + wake.hits > 0 || timed.met.iter().any(|&(at, _)| self.open[at]) {
            self.keep(&cursor.run, &wake.suspects);
        }
    }

    fn exchange(&mut self, cursor: &mut Cursor, opening: Opening) -> Option<Exchange> {
        let (position, before) = (cursor.len(), cursor.state.clone());
        let is_taken = self.walker.exchange(cursor, opening);
        self.walker.spend(cursor.len() - position);
        is_taken.then(|| self.imitator.exchange(&before, &cursor.run.steps[position..]))
    }

    /// Takes the first of a few exchanges that shows the `shadow` up, or leads it further astray; else the last.
    fn steer(&mut self, cursor: &mut Cursor, shadow: Option<&Shadow>) -> Option<Exchange> {
        let position = cursor.len();
        let astray = shadow.map_or(0, |shadow| differences(&shadow.state, &cursor.state));
        for attempt in 1.. {
            let opening = self.opening();
            let exchange = self.exchange(cursor, opening)?;
            let Some(Shadow { objective, mut state, .. }) = shadow.filter(|_| attempt < STEERING_ATTEMPTS).cloned()
            else {
                return Some(exchange);
            };
            if !self.agrees(objective, &mut state, &exchange) || differences(&state, &cursor.state) > astray {
                return Some(exchange);
            }
            cursor.rewind(position);
        }
        None
    }

    /// Often a way of an item, and most often of an open one: those have the values that faults are found with.
    fn opening(&mut self) -> Opening {
        let (random, ways) = (&mut self.walker.picker.random, &self.objectives.ways);
        let item = match random.u8(..4) {
            0 => random.choice(self.open.ones().take_while(|&at| at < ways.len()).collect_vec()),
            1 => random.choice(0..ways.len()),
            _ => None,
        };
        item.and_then(|item| random.choice(&ways[item])).map_or(Opening::Any, |&way| Opening::Prefer(way))
    }

    fn agrees(&mut self, objective: usize, state: &mut [Term], exchange: &Exchange) -> bool {
        self.walker.spend(1 + exchange.steps.len());
        self.imitator.agrees(self.objectives.mutant(objective).expect("it is a mutant"), state, exchange)
    }

    /// What a given run stirs up.
    pub(super) fn follow(&mut self, run: &Run) -> (Wake, Cursor<'a>) {
        let (mut wake, mut cursor) = (Wake::default(), Cursor::new(&self.simulator.system, &run.initial));
        let manners = self.manners;
        for steps in run.steps.chunk_by(|_, next| manners[next.transition].kind == StepKind::Reaction) {
            let before = cursor.state.clone();
            steps.iter().for_each(|step| cursor.push(step.clone()));
            self.walker.spend(2 * steps.len());
            self.observe(&mut wake, &cursor, &before, &self.imitator.exchange(&before, steps), EARLIER_FOLLOWERS);
        }
        (wake, cursor)
    }

    /// Takes in the run's last exchange, which began in the state `before`. So many `followers` may be on its heels.
    fn observe(&mut self, wake: &mut Wake, cursor: &Cursor, before: &[Term], exchange: &Exchange, followers: usize) {
        let position = cursor.len() - exchange.steps.len();
        self.walker.note(cursor, position);
        for (step, at) in exchange.steps.iter().zip(position..) {
            let ways = self.objectives.watch.on_step[step.transition].iter().filter(|(item, _)| self.open[*item]);
            for &(item, way) in ways {
                let valuation = Valuation { cells: &cursor.state_at(at), params: &step.params };
                if self.simulator.holds(valuation, way.condition) {
                    wake.hits += usize::from(self.objectives.is_stepwise(item));
                    wake.is_outlasting |= self.objectives.is_outlasting(item) && self.walker.picker.random.bool();
                }
            }
        }
        self.advance_shadows(wake, &cursor.state, exchange);
        let touched = exchange.steps.iter().flat_map(|step| &self.objectives.touched_by[step.transition]);
        let is_free = |at: &usize| {
            self.open[*at] && !wake.suspects.contains(at) && wake.shadows.iter().all(|it| it.objective != *at)
        };
        let tried = touched.chain(&self.objectives.restless).copied().filter(is_free).unique().collect_vec();
        for objective in self.walker.picker.random.choose_multiple(tried, followers) {
            // One that the rehearsals keep acquitting fools the imitator.
            if self.walker.picker.random.usize(..=self.leads[objective].acquittals.pow(2)) > 1 {
                continue;
            }
            let mut state = before.to_vec();
            if !self.agrees(objective, &mut state, exchange) {
                wake.suspects.push(objective);
            } else if differences(&state, &cursor.state) > 0 {
                self.remember(objective, &cursor.run, &state);
                if wake.shadows.len() < followers {
                    wake.shadows.push(Shadow { objective, state, exchanges: 0 });
                }
            }
        }
    }

    /// Takes the shadows through an exchange that leaves the model in the state `after`.
    fn advance_shadows(&mut self, wake: &mut Wake, after: &[Term], exchange: &Exchange) {
        for mut shadow in std::mem::take(&mut wake.shadows) {
            shadow.exchanges += 1;
            if !self.agrees(shadow.objective, &mut shadow.state, exchange) {
                wake.suspects.push(shadow.objective);
            } else if shadow.exchanges <= IDLE_EXCHANGES && differences(&shadow.state, after) > 0 {
                wake.shadows.push(shadow);
            }
        }
    }

    /// Keeps some of the latest places where a mutant went astray.
    fn remember(&mut self, objective: usize, run: &Run, state: &[Term]) {
        let lead = &mut self.leads[objective];
        if lead.sites.is_empty() {
            self.progressed = self.walker.work();
        } else if run.steps.len() > LONGEST_PROBE / 2 {
            return;
        }
        lead.infections += 1;
        let slot = self.walker.picker.random.usize(..lead.infections.min(4 * SITES));
        if lead.sites.len() < SITES {
            lead.sites.push((run.clone(), state.to_vec()));
        } else if slot < SITES {
            lead.sites[slot] = (run.clone(), state.to_vec());
        }
    }
}
