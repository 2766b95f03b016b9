//! One way for a mutant to go through an exchange of a run, on concrete states.
//!
//! It keeps to the run's own steps and choices where it can, and takes what only the mutant allows where that is enabled.

use itertools::Itertools;

use super::Mutant;
use crate::engines::directed::{Chooser, MAX_REACTIONS, Manner, StepKind};
use crate::front::model::Table;
use crate::system::formula::{Term, Valuation};
use crate::system::lower::{Step, Timing, Transition, TransitionId};
use crate::testing::ioco::{Appearance, Initiator, Interface, Signal, carries};

pub struct Imitator<'a> {
    interface: &'a Interface<'a>,
    manners: &'a Table<TransitionId, Manner>,
    chooser: &'a Chooser,
    /// The steps in which time passes.
    waits: Vec<TransitionId>,
}

/// A step of a run and the reactions to it, with all that a tester sees of them.
pub struct Exchange {
    pub steps: Vec<Step>,
    cause: Cause,
    seen: Vec<Sighting>,
}

enum Cause {
    Input(Signal),
    /// So many milliseconds pass.
    Time(i128),
    /// The first step, which no tester sees the beginning of.
    Step,
}

/// A message, with the milliseconds that were left of a wait.
type Sighting = (i128, Signal);

/// A mutant, or the model itself, on its way through one exchange.
struct Imitation<'i, 'a> {
    imitator: &'i Imitator<'a>,
    mutant: Option<&'i Mutant>,
    state: &'i mut [Term],
    /// The reactions of the run that it has yet to take.
    planned: Vec<&'i Step>,
    seen: Vec<Sighting>,
    left: i128,
}

impl<'a> Imitator<'a> {
    pub fn new(interface: &'a Interface<'a>, manners: &'a Table<TransitionId, Manner>, chooser: &'a Chooser) -> Self {
        let waits = manners.ids().filter(|&id| manners[id].kind == StepKind::Wait).collect();
        Imitator { interface, manners, chooser, waits }
    }

    /// The exchange that these `steps` make, from the state `before` them.
    pub fn exchange(&self, before: &[Term], steps: &[Step]) -> Exchange {
        let appearance = self.interface.appearance(steps[0].transition);
        let valuation = Valuation { cells: before, params: &steps[0].params };
        let first = appearance.signals(valuation).first().filter(|first| first.route.is_input);
        let cause = match (appearance.initiator, first) {
            (Initiator::Clock(time), _) => Cause::Time(valuation.value(time).as_int().unwrap_or(0)),
            (_, Some(input)) => Cause::Input(input.valued(valuation)),
            _ => Cause::Step,
        };
        let mut state = before.to_vec();
        let mut model =
            Imitation { imitator: self, mutant: None, state: &mut state, planned: vec![], seen: vec![], left: 0 };
        steps.iter().for_each(|step| model.take(step));
        Exchange { steps: steps.to_vec(), cause, seen: model.seen }
    }

    /// An exchange in which so many milliseconds pass, and the model does nothing.
    pub fn rest(&self, millis: i128) -> Exchange {
        Exchange { steps: vec![], cause: Cause::Time(millis), seen: vec![] }
    }

    /// Takes the mutant's `state` through the exchange, and tells whether a tester sees the same of it.
    pub fn agrees(&self, mutant: &Mutant, state: &mut [Term], exchange: &Exchange) -> bool {
        let planned = exchange.steps.iter().skip(1).collect();
        let mut imitation = Imitation { imitator: self, mutant: Some(mutant), state, planned, seen: vec![], left: 0 };
        match &exchange.cause {
            Cause::Input(input) => imitation.receive(input, &exchange.steps[0]),
            Cause::Time(millis) => imitation.wait(*millis),
            Cause::Step => drop(imitation.try_step(&exchange.steps[0])),
        }
        imitation.react();
        imitation.seen == exchange.seen
    }
}

impl<'i> Imitation<'i, '_> {
    fn step(&self, id: TransitionId) -> (&'i Transition, &'i Appearance) {
        let interface = self.imitator.interface;
        match self.mutant.and_then(|mutant| mutant.alterations.iter().find(|it| it.id == id)) {
            Some(altered) => (&altered.transition, &altered.appearance),
            None => (&interface.project.system.transitions[id], interface.appearance(id)),
        }
    }

    fn take(&mut self, step: &Step) {
        let (transition, appearance) = self.step(step.transition);
        let before = Valuation { cells: self.state, params: &step.params };
        let outputs = appearance.signals(before).iter().filter(|signal| !signal.route.is_input);
        self.seen.extend(outputs.map(|output| (self.left, Signal { origin: 0, ..output.valued(before) })));
        transition.apply(self.state, &step.params);
    }

    fn try_step(&mut self, step: &Step) -> bool {
        let guard = self.step(step.transition).0.guard;
        let is_enabled = Valuation { cells: self.state, params: &step.params }.value(guard).is_true();
        if is_enabled {
            self.take(step);
        }
        is_enabled
    }

    /// Takes the transition if some values meet `condition`, which implies its guard, and make it take the `input`.
    /// Those that are not open in `params` are kept, unless the input gives others.
    fn try_any(&mut self, id: TransitionId, condition: Term, input: Option<&Signal>, params: &[Term]) -> bool {
        let solved = |params: Vec<Term>, fits: &dyn Fn(Valuation) -> Term| {
            let before = Valuation { cells: self.state, params: &params };
            let fits = Some(fits(before)).filter(|it| !it.is_false())? & before.value(condition);
            let open = params.iter().copied().filter(|param| !param.is_ground()).collect_vec();
            let mut values = self.imitator.chooser.solve(fits, &open).ok()?.into_iter();
            params.into_iter().map(|param| if param.is_ground() { Some(param) } else { values.next() }).collect()
        };
        let params: Option<Vec<Term>> = match input {
            None => solved(params.to_vec(), &|_| Term::bool(true)),
            Some(input) => self.step(id).1.variants.iter().find_map(|variant| {
                let first = variant.signals.first().filter(|first| first.route == input.route)?;
                let mut params = params.to_vec();
                variant.bind(&mut params, input);
                solved(params, &|before| before.value(variant.condition) & carries(&first.valued(before), &input.args))
            }),
        };
        params.map(|params| self.take(&Step { transition: id, params })).is_some()
    }

    /// Takes one of the `steps` under its condition, with any values.
    fn try_each(&mut self, steps: Vec<(TransitionId, Term)>, input: Option<&Signal>) -> bool {
        steps.into_iter().any(|(id, condition)| {
            let params = self.step(id).0.params.iter().map(|param| param.var).collect_vec();
            Valuation::at(self.state).decides(condition) != Some(false) && self.try_any(id, condition, input, &params)
        })
    }

    /// The steps that the mutant alone may take, each with the condition for that.
    fn liberties(&self, is_wanted: impl Fn(TransitionId) -> bool) -> Vec<(TransitionId, Term)> {
        let all =
            self.mutant.iter().flat_map(|it| it.alterations.iter().map(|it| it.id).zip(it.liberties.iter().copied()));
        all.filter(|&(id, liberty)| !liberty.is_false() && is_wanted(id)).collect()
    }

    /// The steps that its tokens stand before, each with its guard.
    fn ahead(&self, is_wanted: impl Fn(TransitionId) -> bool) -> Vec<(TransitionId, Term)> {
        let Interface { project, net, .. } = self.imitator.interface;
        let steps = net.marked(&project.system, self.state).flat_map(|place| &net.outgoing[place]);
        steps.filter(|&&id| is_wanted(id)).map(|&id| (id, self.step(id).0.guard)).collect()
    }

    /// An input that no step takes is dropped.
    fn receive(&mut self, input: &Signal, planned: &Step) {
        let takers = self.imitator.interface.takers(&input.route);
        let takes_it = |id: TransitionId| takers.binary_search(&id).is_ok();
        let guard = self.step(planned.transition).0.guard;
        let _is_taken = self.try_each(self.liberties(takes_it), Some(input))
            || self.try_any(planned.transition, guard, Some(input), &planned.params)
            || self.try_each(self.ahead(takes_it), Some(input));
    }

    fn react(&mut self) {
        let manners = self.imitator.manners;
        let is_reaction = |id: TransitionId| manners[id].kind == StepKind::Reaction;
        for _ in 0..MAX_REACTIONS {
            if self.try_each(self.liberties(is_reaction), None) {
                continue;
            }
            match self.planned.clone().into_iter().position(|step| self.try_step(step)) {
                Some(at) => drop(self.planned.remove(at)),
                None if self.try_each(self.ahead(is_reaction), None) => {}
                None => return,
            }
        }
    }

    /// Lets time pass, and reacts to each deadline before its end.
    fn wait(&mut self, millis: i128) {
        self.left = millis;
        for _ in 0..MAX_REACTIONS {
            let timed = self.imitator.waits.iter().map(|&id| (id, self.step(id).0.timing));
            let (mut deadline, mut pause) = (None, None);
            for (id, timing) in timed {
                match timing {
                    Timing::Deadline(next) => {
                        deadline = Valuation::at(self.state).value(next).as_int().map(|it| (id, it))
                    }
                    _ => pause = Some(id),
                }
            }
            let (Some((transition, next)), Some(pause)) = (deadline, pause) else { break };
            if next > self.left {
                self.take(&Step { transition: pause, params: vec![Term::int(self.left)] });
                break;
            } else if !self.try_step(&Step { transition, params: vec![] }) {
                break;
            }
            self.left -= next;
            if self.left == 0 {
                break;
            }
            self.react();
        }
        self.left = 0;
    }
}
