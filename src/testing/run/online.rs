//! On-line testing: each stimulus is chosen from the states that the system may be in, and every one of them takes it.
//! A failure is shrunk by delta debugging (Zeller and Hildebrandt).

use std::time::Instant;

use itertools::Itertools;

use super::session::{Bench, Halt, Session};
use super::stimuli::{Stimuli, TesterMove, settle, wait};
use super::tuning::*;
use super::{Adapter, AdapterError, ClockKind, RunResults, Settings, TestResult, TestVerdict};
use crate::budget::Budget;
use crate::engines::directed::{APPETITES, FEW_VALUES, WAIT_SHARES};
use crate::engines::trace::Values;
use crate::stable_hash::mix;
use crate::system::formula::Term;
use crate::system::lower::Project;
use crate::testing::coverage::Item;
use crate::testing::ioco::{Interface, Oracle, Signal, StateSet};
use crate::testing::suite::{self, Suite, TestAgenda};

const NAME: &str = "online";

#[derive(Clone, Copy, Debug, Default)]
pub struct OnlineOptions {
    /// With none, as many as suit the adapter's clock.
    pub steps: Option<u64>,
    pub seed: u64,
}

/// From one reset to the next.
struct Round {
    initial: Vec<Term>,
    moves: Vec<TesterMove>,
    agenda: TestAgenda,
    result: TestResult,
    fatal: Option<AdapterError>,
}

struct OnlineTester<'a> {
    interface: &'a Interface<'a>,
    options: OnlineOptions,
    stimuli: Stimuli<'a>,
    /// How often each input was sent after another, and in a kind of state, by a hash.
    counters: Vec<u16>,
    /// Real milliseconds: since the start, and of those in waits that were chosen.
    began: Instant,
    waited: u64,
    max_steps: u64,
}

/// Tests until the steps are used up or the system fails. Gives also a suite that repeats the failure.
pub fn test_online(
    interface: &Interface,
    items: &[Item],
    adapter: &mut Adapter,
    settings: Settings,
    options: OnlineOptions,
    budget: &Budget,
) -> (RunResults, Option<Suite>) {
    let mut bench = Bench::new(interface, items, adapter, settings, budget);
    let mut tester = OnlineTester::new(interface, options, budget);
    let mut is_judged = false;
    let mut round = loop {
        let initial = tester.stimuli.initial_state();
        let round = tester.round(&mut bench, initial, None);
        is_judged |= round.result.verdict == TestVerdict::Pass;
        let has_ended = matches!(round.result.verdict, TestVerdict::Fail | TestVerdict::Error) || round.fatal.is_some();
        if has_ended || bench.steps >= tester.max_steps {
            break round;
        }
    };
    // A round that the model could not follow to its end holds nothing against the system, and neither does a time
    // limit that stands in for a number of steps.
    let is_cut_short = round.fatal.is_some() && options.steps.is_some();
    if round.result.verdict == TestVerdict::Inconclusive && is_judged && !is_cut_short {
        (round.result.verdict, round.result.reason) = (TestVerdict::Pass, None);
    }
    let (coverage, steps) = (bench.coverage(&[], |_| false), bench.steps);
    let mut saved = None;
    if round.result.verdict == TestVerdict::Fail {
        round = tester.shrink(&mut bench, round);
        let setup = setup(interface.project, &round.initial);
        saved = suite::from_agenda(interface, "test_online_failure", &round.initial, setup, &round.agenda);
    }
    (RunResults::new(vec![round.result], coverage, steps), saved)
}

/// The attributes that the model leaves open at first.
fn setup(project: &Project, initial: &[Term]) -> Values {
    let open = project.model.attributes.entries().filter(|(_, it)| it.initial.is_none() && !it.generated);
    open.map(|(id, it)| (it.name.clone(), it.ty.to_json(&project.value(id, initial)))).collect()
}

impl<'a> OnlineTester<'a> {
    fn new(interface: &'a Interface<'a>, options: OnlineOptions, budget: &Budget) -> Self {
        let stimuli = Stimuli::new(interface, budget, options.seed);
        OnlineTester {
            interface,
            options,
            stimuli,
            counters: vec![0; COUNTERS],
            began: Instant::now(),
            waited: 0,
            max_steps: 0,
        }
    }

    /// Makes the moves of `script` as far as the system allows them, or else moves of its own.
    fn round(&mut self, bench: &mut Bench<'a>, initial: Option<Vec<Term>>, script: Option<&[TesterMove]>) -> Round {
        let (mut moves, mut agenda) = (vec![], TestAgenda::default());
        let Some(initial) = initial else {
            let result = TestResult::unplayed(NAME, TestVerdict::Error, "no initial state was found".into());
            return Round { initial: vec![], moves, agenda, result, fatal: None };
        };
        let setup = setup(self.interface.project, &initial);
        let (result, fatal) = match bench.begin(NAME, &setup, Some(StateSet::at(initial.clone()))) {
            Err(error) => (TestResult::unplayed(NAME, error.verdict(), error.to_string()), error.if_fatal()),
            Ok(mut session) => {
                let usual = if session.clock == ClockKind::Real { REAL_STEPS } else { VIRTUAL_STEPS };
                self.max_steps = self.options.steps.unwrap_or(usual);
                session.oracle.iter_mut().for_each(|oracle| oracle.is_deliberate = true);
                let ending = match script {
                    Some(script) => self.stimuli.repeat(&mut session, script, &mut moves),
                    None => self.improvise(&mut session, &mut moves),
                };
                let ending = ending.and_then(|()| conclude(&mut session));
                agenda = std::mem::take(&mut session.agenda);
                session.end(NAME, &setup, ending)
            }
        };
        Round { initial, moves, agenda, result, fatal }
    }

    fn improvise(&mut self, session: &mut Session<'_, 'a>, moves: &mut Vec<TesterMove>) -> Result<(), Halt> {
        let random = &mut self.stimuli.picker.random;
        let length = ROUND_LENGTHS[random.usize(..ROUND_LENGTHS.len())];
        let wait_share = WAIT_SHARES[random.usize(..WAIT_SHARES.len())];
        self.stimuli.picker.taste = random.u64(..);
        while moves.len() < length && session.bench.steps < self.max_steps {
            settle(session)?;
            let is_pause = self.stimuli.picker.random.f64() < wait_share;
            let mut millis = if is_pause { self.pick_wait(session, false) } else { None };
            if millis.is_none() && !self.stimulate(session, moves)? {
                millis = self.pick_wait(session, true);
                if millis.is_none() {
                    break;
                }
            }
            if let Some(millis) = millis {
                self.waited += millis;
                wait(session, millis, moves)?;
            }
        }
        Ok(())
    }

    /// A time to wait: just before a deadline, just after it, or part-way to it.
    fn pick_wait(&mut self, session: &Session, is_stuck: bool) -> Option<u64> {
        let deadlines = session.oracle.as_ref()?.deadlines();
        let (random, is_real) = (&mut self.stimuli.picker.random, session.clock == ClockKind::Real);
        if deadlines.is_empty() {
            // Only a timer that should not be running can show.
            let is_worth_it = !is_real && !is_stuck && self.interface.project.clock.is_some() && random.u8(..3) == 0;
            return is_worth_it.then(|| session.long_wait() / [1, 1, 4, 16][random.usize(..4)]);
        }
        let (least, most) = deadlines[if random.u8(..4) == 0 { random.usize(..deadlines.len()) } else { 0 }];
        let margin = 1 + 2 * session.tolerance.earliness;
        let millis = match random.u8(..6) {
            0 | 1 if !is_stuck && least > margin => least - margin,
            2 if !is_stuck && least > 1 => random.u64(1..least),
            3 if !is_stuck && least > 1 => least / 2,
            _ => most + session.tolerance.lateness + 1,
        };
        let allowance = (FREE_WAITING + self.began.elapsed().as_millis() as u64 / 2).saturating_sub(self.waited);
        (!is_real || millis <= if is_stuck { LONGEST_REAL_WAIT } else { allowance }).then_some(millis)
    }

    /// Sends an input, by preference one that is new after the last one or in this kind of state. False if none is safe.
    fn stimulate(&mut self, session: &mut Session<'_, 'a>, moves: &mut Vec<TesterMove>) -> Result<bool, Halt> {
        let Some(oracle) = &session.oracle else { return Ok(false) };
        let last = moves.last().map(|last| if let TesterMove::Send(signal) = last { signal.origin } else { 0 });
        let kind = self.kind_of_state(oracle);
        let slots = |origin: u64| {
            [mix(origin), mix((origin, 1, last)), mix((origin, 2, kind))].map(|it| it as usize % COUNTERS)
        };
        let taste = self.stimuli.picker.taste;
        let weight = |input: &Signal| {
            let rarity = slots(input.origin).map(|slot| (1.0 + f64::from(self.counters[slot])).sqrt().recip());
            APPETITES[mix((taste, &input.route.name)) as usize % APPETITES.len()] * rarity.iter().sum::<f64>()
        };
        let Some(origin) = self.stimuli.send_any(session, weight, moves)? else { return Ok(false) };
        slots(origin).into_iter().for_each(|slot| self.counters[slot] = self.counters[slot].saturating_add(1));
        Ok(true)
    }

    /// A hash of the places and small values of one possible state.
    fn kind_of_state(&self, oracle: &Oracle) -> u64 {
        let cells = oracle.states.iter().take(1).flat_map(|state| state.cells.iter());
        mix(cells.map(|cell| cell.as_int().map(|value| value.clamp(-1, FEW_VALUES))).collect_vec())
    }

    /// A round that fails too, with as few of the moves as are found to do.
    fn shrink(&mut self, bench: &mut Bench<'a>, mut best: Round) -> Round {
        let (deadline, mut tries) = (Instant::now() + SHRINK_TIME, 0);
        let mut size = best.moves.len().div_ceil(2);
        while size > 0 {
            let (mut from, before) = (0, best.moves.len());
            while from < best.moves.len() {
                tries += 1;
                if tries > SHRINK_TRIES || Instant::now() > deadline {
                    return best;
                }
                let mut script = best.moves.clone();
                script.drain(from..(from + size).min(script.len()));
                let round = self.round(bench, Some(best.initial.clone()), Some(&script));
                if round.fatal.is_some() {
                    return best;
                } else if round.result.verdict == TestVerdict::Fail {
                    best = round;
                } else {
                    from += size;
                }
            }
            if size > 1 || best.moves.len() == before {
                size /= 2;
            }
        }
        best
    }
}

/// Hears the last answers of a round out.
fn conclude(session: &mut Session) -> Result<(), Halt> {
    settle(session)?;
    if session.oracle.is_none() {
        return Err(Halt::Inconclusive("the tester cannot follow all that the model may do here".into()));
    }
    if session.clock == ClockKind::Real {
        session.listen(session.tolerance.earliness)?;
    }
    session.linger()
}
