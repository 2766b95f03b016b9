//! A tester's moves on a running system: inputs that every possible state takes, and waits.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::session::{Halt, Session};
use super::tuning::*;
use super::{ClockKind, WireMessage};
use crate::budget::Budget;
use crate::engines::directed::{Picker, StepKind};
use crate::system::formula::{Substitution, Term, Valuation};
use crate::system::lower::leaves;
use crate::system::origin::terms_read;
use crate::testing::coverage::plain;
use crate::testing::ioco::{Initiator, Interface, Offer, Oracle, OwnStep, Signal, carries};

/// What the tester does, in a form that can be done again.
#[derive(Clone)]
pub enum TesterMove {
    Send(Signal),
    Wait(u64),
}

pub struct Stimuli<'a> {
    interface: &'a Interface<'a>,
    pub picker: Picker,
    /// By the origin of each input: the numbers that its step compares with.
    limits: FxHashMap<u64, Vec<i128>>,
    /// Each input begins a step, and no step that can be put off leads to one.
    is_plain: bool,
}

impl<'a> Stimuli<'a> {
    pub fn new(interface: &'a Interface<'a>, budget: &Budget, seed: u64) -> Self {
        let (project, mut limits) = (interface.project, FxHashMap::default());
        for id in project.system.transitions.ids() {
            for input in interface.appearance(id).inputs() {
                limits.entry(input.origin).or_insert_with(|| Picker::limits(terms_read(project, id)));
            }
        }
        let is_plain = interface.manners().entries().all(|(id, manner)| {
            let mut variants = interface.appearance(id).variants.iter();
            match manner.kind {
                StepKind::Stimulus => variants.all(|it| it.signals.iter().positions(|it| it.route.is_input).eq([0])),
                StepKind::Whim => variants.all(|variant| !variant.signals.is_empty()),
                StepKind::Reaction | StepKind::Wait | StepKind::Barred => true,
            }
        });
        Stimuli { interface, picker: Picker::new(budget, seed), limits, is_plain }
    }

    pub fn initial_state(&mut self) -> Option<Vec<Term>> {
        let notable = self.limits.values().flatten().copied().sorted_unstable().dedup().collect_vec();
        self.picker.initial_state(&self.interface.project.system, &notable)
    }

    /// Sends one of the inputs that are safe, drawn by their `weight`, and gives its origin.
    pub fn send_any(
        &mut self,
        session: &mut Session<'_, 'a>,
        weight: impl Fn(&Signal) -> f64,
        moves: &mut Vec<TesterMove>,
    ) -> Result<Option<u64>, Halt> {
        // Drawing values for one concrete state is much quicker than working out all that is offered.
        if let Some(state) = self.concrete_state(session) {
            let (interface, system) = (self.interface, &self.interface.project.system);
            let steps = interface.net.marked(system, &state).flat_map(|place| &interface.net.outgoing[place]);
            let inputs = steps.filter_map(|&id| Some((id, weight(interface.appearance(id).inputs().next()?))));
            for id in self.picker.by_weight(inputs.collect()) {
                let Some(params) = self.picker.draw(system, &state, plain(id), &[]) else { continue };
                let before = Valuation { cells: &state, params: &params };
                if let Some(input) = interface.appearance(id).signals(before).first()
                    && send_if_safe(session, input.valued(before), &[], moves)?
                {
                    return Ok(Some(input.origin));
                }
            }
        }
        let offers = session.judge(None, |oracle| Ok(oracle.offers(None)?))?.unwrap_or_default();
        for offer in self.picker.by_weight(offers.iter().map(|offer| (offer, weight(&offer.signal))).collect()) {
            if self.try_offer(session, offer, None, moves)? {
                return Ok(Some(offer.signal.origin));
            }
        }
        Ok(None)
    }

    /// The cells of a possible state that is at rest and has no unknowns, if every input can be found from there.
    fn concrete_state(&mut self, session: &Session) -> Option<Rc<[Term]>> {
        let states = session.oracle.as_ref().filter(|_| self.is_plain)?.states.iter();
        let at_rest = states.filter(|it| it.inbox.is_empty() && it.pending.is_empty() && it.values().next().is_none());
        Some(self.picker.random.choice(at_rest.collect_vec())?.cells.clone())
    }

    /// Makes the moves of `script` as far as the system allows them.
    pub fn repeat(
        &mut self,
        session: &mut Session<'_, 'a>,
        script: &[TesterMove],
        moves: &mut Vec<TesterMove>,
    ) -> Result<(), Halt> {
        for next in script {
            settle(session)?;
            match next {
                TesterMove::Wait(millis) => wait(session, *millis, moves)?,
                TesterMove::Send(earlier) => {
                    let offers = session.judge(None, |oracle| Ok(oracle.offers(Some(earlier.origin))?))?;
                    let mut offers = offers.into_iter().flatten().filter(|it| it.signal.origin == earlier.origin);
                    if let Some(offer) = offers.find(|it| it.signal.route == earlier.route) {
                        self.try_offer(session, &offer, Some(earlier), moves)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Sends the offered input if every possible state takes it, with the values of an `earlier` one if it can.
    fn try_offer(
        &mut self,
        session: &mut Session<'_, 'a>,
        offer: &Offer,
        earlier: Option<&Signal>,
        moves: &mut Vec<TesterMove>,
    ) -> Result<bool, Halt> {
        let is_own = |id: &_| matches!(self.interface.appearance(*id).initiator, Initiator::Private | Initiator::Start);
        let own = offer.after.steps().map(|(id, _)| id).filter(is_own);
        let own = own.map(|transition| OwnStep { transition, params: None }).collect_vec();
        let unknowns = Term::variables(offer.signal.args.iter().flatten().copied().chain([offer.condition]));
        let Some(oracle) = &session.oracle else { return Ok(false) };
        let in_use = oracle.states.iter().take(1).flat_map(|state| state.cells.iter().filter_map(|cell| cell.as_int()));
        let limits = self.limits.get(&offer.signal.origin).into_iter().flatten().copied();
        let notable = in_use.chain(limits).sorted_unstable().dedup().collect_vec();
        for attempt in 0..if unknowns.is_empty() { 1 } else { PICKS } {
            let same =
                earlier.filter(|_| attempt == 0 && !unknowns.is_empty()).map(|it| carries(&offer.signal, &it.args));
            let condition = offer.condition & same.unwrap_or(Term::bool(true));
            let Some(values) = self.picker.pick(condition, &unknowns, &notable) else { continue };
            let mut chosen = Substitution::new(unknowns.iter().copied().zip(values));
            let args =
                offer.signal.args.iter().map(|arg| arg.iter().map(|&leaf| chosen.apply(leaf)).collect()).collect();
            let signal = Signal { args, ..offer.signal.clone() };
            if send_if_safe(session, signal, &own, moves)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn send_if_safe(
    session: &mut Session,
    input: Signal,
    own: &[OwnStep],
    moves: &mut Vec<TesterMove>,
) -> Result<bool, Halt> {
    let Some(trial) = rehearse(session, &input, own)? else { return Ok(false) };
    let route = &input.route;
    let args = route.types.iter().zip(&input.args).map(|(ty, arg)| ty.to_json(&leaves::decode(ty, arg))).collect();
    let message = WireMessage { from: route.from.clone(), to: route.to.clone(), name: route.name.clone(), args };
    session.oracle.iter_mut().for_each(|oracle| oracle.intend(own.to_vec()));
    session.agenda.intend(own.to_vec());
    moves.push(TesterMove::Send(input.clone()));
    session.send(message, Some(input))?;
    // No time passes on a virtual clock, so what the trial has worked out still holds.
    if session.clock == ClockKind::Virtual {
        session.oracle = Some(trial);
    }
    Ok(true)
}

/// The oracle after the input, if every possible state takes that and the model says what follows. A real system may
/// need time to get there.
fn rehearse<'a>(session: &mut Session<'_, 'a>, input: &Signal, own: &[OwnStep]) -> Result<Option<Oracle<'a>>, Halt> {
    loop {
        let Some(oracle) = &session.oracle else { return Ok(None) };
        let may_overtake = oracle
            .states
            .iter()
            .flat_map(|state| &state.inbox)
            .any(|it| (&it.route.from, &it.route.to) != (&input.route.from, &input.route.to));
        let mut trial = oracle.clone();
        trial.intend(own.to_vec());
        trial.send(input);
        if !may_overtake && trial.at_once().is_ok_and(|outlook| !outlook.refuses && !outlook.undefined) {
            return Ok(Some(trial));
        }
        let busy = session.judge(None, |oracle| Ok(oracle.at_once()?.busy))?.unwrap_or(0);
        session.unread.clear();
        if busy == 0 || session.listen(busy)? {
            return Ok(None);
        }
    }
}

/// Takes what the system sends at once.
pub fn settle(session: &mut Session) -> Result<(), Halt> {
    session.catch_up()?;
    let is_real = session.clock == ClockKind::Real;
    for round in 0..MOST_AT_ONCE {
        session.unread.clear();
        let pending = session.judge(None, |oracle| {
            let unanswered = oracle.states.iter().map(|state| state.inbox.len()).max().unwrap_or(0);
            let outlook = oracle.at_once()?;
            let is_awaited = !outlook.outputs.is_empty() || unanswered >= MOST_UNANSWERED;
            Ok(if is_real {
                Some(outlook.busy).filter(|&busy| busy > 0 && is_awaited)
            } else {
                (round == 0 || is_awaited).then_some(outlook.busy)
            })
        })?;
        match pending.flatten() {
            Some(millis) if session.listen(millis)? => {}
            None if !is_real => return session.judge(None, |oracle| oracle.silence(0)).map(drop),
            _ => break,
        }
    }
    Ok(())
}

pub fn wait(session: &mut Session, millis: u64, moves: &mut Vec<TesterMove>) -> Result<(), Halt> {
    moves.push(TesterMove::Wait(millis));
    let end = session.time + millis;
    for _ in 0..MOST_IN_A_WAIT {
        session.unread.clear();
        if session.time >= end || !session.listen(end - session.time)? {
            break;
        }
    }
    Ok(())
}
