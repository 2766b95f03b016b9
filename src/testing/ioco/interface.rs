//! What each transition looks like from outside: the messages that an observer sees, and who decides to take it.

mod lens;

use std::sync::{Arc, OnceLock};

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::data_type::data_type;
use super::sides::Observer;
use super::timers::{ObservedTimer, observed_timers, restarts};
use crate::engines::directed::{Chooser, Manner, StepKind};
use crate::front::model::{Expr, ExprKind, Id, Message, Model, Names, Table, Type, operations};
use crate::system::control::PlaceId;
use crate::system::footprint::cone;
use crate::system::formula::{CellId, Name, Sort, Substitution, Term, Valuation, pin};
use crate::system::lower::{Param, Project, Transition, TransitionId};
use crate::system::net::Net;
use crate::system::origin::{messages, requirements_of};
use crate::testing::causality::Causality;

/// A project as one observer sees it.
pub struct Interface<'a> {
    pub project: &'a Project,
    pub net: Net,
    pub timers: Vec<ObservedTimer>,
    observer: &'a dyn Observer,
    appearances: Table<TransitionId, OnceLock<Appearance>>,
    requirements: Table<TransitionId, OnceLock<Vec<(String, Term)>>>,
    relevance: OnceLock<Relevance>,
    takers: OnceLock<FxHashMap<Arc<Route>, Vec<TransitionId>>>,
    /// The names of the arguments of each message, by its name and their number.
    fields: FxHashMap<(&'a str, usize), Vec<String>>,
}

#[derive(Clone)]
pub struct Appearance {
    /// One for each way to resolve the indexes of the agents in its messages.
    pub variants: Vec<Variant>,
    pub initiator: Initiator,
    /// The step may never be taken, or only after any time.
    pub optional: bool,
    pub reads: Vec<CellId>,
    /// The conjuncts of its guard, first those without parameters.
    pub(super) guard: Vec<Term>,
    pub(super) faults: Term,
    /// The timers that it bears on, each with the condition that it starts that one anew.
    pub(super) timers: Vec<(usize, Term)>,
    /// It loses or duplicates a message.
    pub is_mishap: bool,
    /// It may move messages to other slots of their channel.
    pub(super) shifts_messages: bool,
    /// The cells of the channels on which it sends to the observer,
    pub(super) to_observer: Vec<usize>,
    /// of the reordering ones on which the observer sends,
    pub(super) reordered: Vec<usize>,
    /// and of the lossy ones, if the observer sends all its messages on those.
    pub droppable: Vec<usize>,
    /// The inputs that it takes out of a channel: each with its condition, and whether it is lost.
    pub removed: Vec<(Term, Signal, bool)>,
}

impl Appearance {
    pub fn is_silent(&self) -> bool {
        self.variants.iter().all(|variant| variant.signals.is_empty())
    }

    /// The messages of the step where it has these values.
    pub fn signals(&self, before: Valuation) -> &[Signal] {
        let taken = self.variants.iter().find(|variant| before.value(variant.condition).is_true());
        taken.map_or(&[], |variant| &variant.signals)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Signal> {
        self.variants.iter().flat_map(|variant| &variant.signals).filter(|signal| signal.route.is_input)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Initiator {
    System,
    /// One of the observer's agents takes it, and the system is none the wiser.
    Private,
    /// The environment fires a start point.
    Start,
    /// The observer leaves it out: the loss of its own message, since its link is reliable, and a timer's early end,
    /// which its zones allow for.
    Nobody,
    /// So many milliseconds pass.
    Clock(Term),
}

#[derive(Clone)]
pub struct Variant {
    pub condition: Term,
    pub signals: Vec<Signal>,
}

impl Variant {
    /// Gives those of its step's `params` their values that are plain from the input that was `sent`.
    pub fn bind(&self, params: &mut [Term], sent: &Signal) {
        let mut given = self.condition.conjuncts().into_iter().filter_map(pin).collect_vec();
        if sent.route == self.signals[0].route {
            let leaves = self.signals[0].args.iter().flatten().copied();
            given.extend(leaves.zip(sent.args.iter().flatten().copied()).filter(|(_, value)| value.is_ground()));
        }
        for (leaf, value) in given {
            if let Some(Name::Param(number)) = leaf.name()
                && (leaf.sort() != Sort::Int || leaf.bounds().contain(value).is_true())
            {
                params[number as usize] = value;
            }
        }
    }
}

/// A step that the system takes in another way than the model does.
pub struct Alteration {
    pub id: TransitionId,
    pub transition: Transition,
    pub appearance: Appearance,
}

/// A message that the observer sees.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signal {
    pub route: Arc<Route>,
    /// The leaves of each argument.
    pub args: Vec<Vec<Term>>,
    /// Tells the protocol, its running map and the message's position apart from others.
    pub origin: u64,
}

impl Signal {
    /// With the values that it has in a step.
    pub fn valued(&self, before: Valuation) -> Signal {
        let mut values = before.values(self.args.iter().flatten().copied()).into_iter();
        let args = self.args.iter().map(|arg| values.by_ref().take(arg.len()).collect()).collect();
        Signal { route: self.route.clone(), args, origin: self.origin }
    }

    /// With one set of values that satisfy `condition`.
    pub fn example(&self, condition: Term, chooser: &Chooser) -> Option<Signal> {
        if self.route.types.iter().any(operations::has_function) {
            return None;
        }
        let unknowns = Term::variables(self.args.iter().flatten().copied().chain([condition]));
        let mut chosen = Substitution::new(unknowns.iter().copied().zip(chooser.solve(condition, &unknowns).ok()?));
        let args = self.args.iter().map(|arg| arg.iter().map(|&leaf| chosen.apply(leaf)).collect()).collect();
        Some(Signal { args, ..self.clone() })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Route {
    pub from: String,
    pub to: String,
    pub name: String,
    pub types: Vec<Type>,
    /// The observer sends it.
    pub is_input: bool,
    /// The names of the arguments.
    pub fields: Vec<String>,
}

/// Routes are hashed with every possible state, and the name tells most apart.
impl std::hash::Hash for Route {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Route {
    /// An observer could take a message on one route for one on the other, though their types differ.
    pub fn is_confusable_with(&self, other: &Route) -> bool {
        let looks = |it: &Route| {
            (it.from.clone(), it.to.clone(), it.name.clone(), it.types.iter().map(data_type).collect_vec())
        };
        self.name == other.name && self.types != other.types && looks(self) == looks(other)
    }
}

struct Relevance {
    /// The lanes whose steps can bear on what is seen, in order.
    lanes: Vec<CellId>,
    /// Places whose token can be moved on at once, since nothing that is seen depends on when it does.
    eager: FixedBitSet,
}

impl<'a> Interface<'a> {
    pub fn new(project: &'a Project, observer: &'a dyn Observer) -> Self {
        let appearances = project.system.transitions.iter().map(|_| OnceLock::new()).collect();
        let model = &project.model;
        let messages = model.protocols.iter().flat_map(|protocol| &protocol.messages).rev();
        let fields = messages.map(|it| ((it.name.as_str(), it.args.len()), fields(model, it))).collect();
        let (net, timers) = (Net::new(&project.system), observed_timers(project));
        Interface {
            project,
            net,
            timers,
            observer,
            fields,
            appearances,
            requirements: project.system.transitions.iter().map(|_| OnceLock::new()).collect(),
            relevance: OnceLock::new(),
            takers: OnceLock::new(),
        }
    }

    pub fn appearance(&self, id: TransitionId) -> &Appearance {
        self.appearances[id].get_or_init(|| self.appearance_in(self.project, id))
    }

    /// Those that the step is sure to implement with these values.
    pub fn requirements(&self, id: TransitionId, before: Valuation) -> Vec<&String> {
        let all = self.requirements[id].get_or_init(|| requirements_of(self.project, id));
        all.iter().filter(|&&(_, condition)| before.value(condition).is_true()).map(|(name, _)| name).collect()
    }

    /// What the step looks like in a project that differs from this one only in what some protocols do.
    pub fn appearance_in(&self, project: &Project, id: TransitionId) -> Appearance {
        let Interface { net, timers, observer, fields, .. } = self;
        lens::Lens { project, net, timers, observer: *observer, fields }.appearance(id)
    }

    /// What the step would look like if it wrote what `transition` does.
    pub fn with_writes(&self, id: TransitionId, transition: &Transition) -> Appearance {
        let timers = restarts(&self.timers, self.project, transition);
        Appearance { timers, faults: Term::bool(false), ..self.appearance(id).clone() }
    }

    /// The steps that may take an input on this route.
    pub fn takers(&self, route: &Route) -> &[TransitionId] {
        let by_route = self.takers.get_or_init(|| {
            let mut by_route: FxHashMap<_, Vec<TransitionId>> = FxHashMap::default();
            for id in self.project.system.transitions.ids() {
                let routes = self.appearance(id).inputs().map(|input| &input.route).unique();
                routes.for_each(|route| by_route.entry(route.clone()).or_default().push(id));
            }
            by_route
        });
        by_route.get(route).map_or(&[], Vec::as_slice)
    }

    pub fn lanes(&self) -> &[CellId] {
        &self.relevance.get_or_init(|| self.analyse()).lanes
    }

    pub fn is_eager(&self, place: PlaceId) -> bool {
        self.relevance.get_or_init(|| self.analyse()).eager.contains(place.index())
    }

    /// How a walk that is to become a test treats each transition.
    pub fn manners(&self) -> Table<TransitionId, Manner> {
        let manner = |(id, transition): (TransitionId, &Transition)| {
            let appearance = self.appearance(id);
            let kind = match appearance.initiator {
                Initiator::Clock(_) => StepKind::Wait,
                Initiator::Nobody => StepKind::Barred,
                Initiator::Private | Initiator::Start => StepKind::Stimulus,
                Initiator::System if appearance.inputs().next().is_some() => StepKind::Stimulus,
                Initiator::System if appearance.is_mishap => StepKind::Barred,
                Initiator::System if appearance.optional => StepKind::Whim,
                Initiator::System => StepKind::Reaction,
            };
            let with_inputs = appearance.variants.iter().filter(|it| it.signals.iter().any(|it| it.route.is_input));
            let sent = appearance.inputs().flat_map(|input| input.args.iter().flatten().copied());
            let sent = Term::variables(sent.chain(with_inputs.map(|variant| variant.condition)));
            let is_chosen = |param: &Param| appearance.initiator == Initiator::System && !sent.contains(&param.var);
            Manner { kind, chosen: transition.params.iter().positions(is_chosen).collect() }
        };
        self.project.system.transitions.entries().map(manner).collect()
    }

    /// The most milliseconds that a timer runs for.
    pub fn longest_duration(&self) -> u64 {
        self.timers.iter().map(ObservedTimer::longest).max().unwrap_or(0)
    }

    fn is_seen(&self, id: TransitionId) -> bool {
        messages(self.project, id).next().is_some()
            && self.appearance(id).variants.iter().any(|it| !it.signals.is_empty())
    }

    fn analyse(&self) -> Relevance {
        let (project, system, net) = (self.project, &self.project.system, &self.net);
        let lane = |id: TransitionId| net.home[net.from[id]];
        let seen = system.transitions.ids().filter(|&id| self.is_seen(id)).map(lane).dedup().collect_vec();
        if seen.is_empty() {
            return Relevance { lanes: vec![], eager: FixedBitSet::new() };
        }
        let steps = system.transitions.ids().into_group_map_by(|&id| lane(id));
        let causality = Causality::new(project, net);
        let relevant = cone(system.cells.len(), seen, |lane| {
            let read = steps[&lane].iter().flat_map(|&id| &self.appearance(id).reads).unique();
            read.flat_map(|&cell| &net.movers[cell]).copied()
        });
        let unnoticed = |&id: &TransitionId| {
            let appearance = self.appearance(id);
            appearance.initiator == Initiator::System && !appearance.optional && !self.is_seen(id) && !net.repeats(id)
        };
        let eager =
            net.outgoing.entries().filter(|(at, steps)| causality.is_private(*at) && steps.iter().all(unnoticed));
        Relevance {
            lanes: relevant.ones().map(CellId::new).collect(),
            eager: eager.map(|(at, _)| at.index()).collect(),
        }
    }
}

/// As declared; else each argument is called after the parameter or attribute that it is, or `value`.
fn fields(model: &Model, message: &Message) -> Vec<String> {
    let name = |(at, arg): (usize, &Expr)| match (message.fields.get(at), &*arg.kind) {
        (Some(declared), _) => declared.clone(),
        (_, ExprKind::Binding(binding)) => model.bindings[*binding].name.clone(),
        (_, ExprKind::Attribute(id)) => model.attributes[*id].name.rsplit('.').next().unwrap_or_default().to_owned(),
        _ => "value".to_owned(),
    };
    let mut names = message.args.iter().enumerate().map(name).collect_vec();
    Names::default().tell_apart(&mut names, "");
    names
}
