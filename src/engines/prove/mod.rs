//! Deciding which targets a system can reach, by whichever method gets there first.
//!
//! The methods take turns that are measured in effort, not by the clock, so the answers do not depend on the machine or the number of threads.

mod abstraction;
mod acceleration;
mod backward;
mod certificate;
mod directed;
mod enumeration;
mod explicit;
mod forward;
mod groups;
mod guess;
mod hints;
mod horn;
mod hull;
mod induction;
mod merging;
mod pdr;
mod quantified;
mod regression;
mod samples;
mod schedule;
mod shorten;
mod status;
mod symbolic;
mod tuning;

use std::rc::Rc;

use rustc_hash::FxHashSet;

pub use certificate::{MOST_CERTIFIED_STATES, certificate, partial_certificate, uncertified};
use schedule::{Rivalry, Schedule};
use status::{TargetStatus, stated_ways};
pub use tuning::{DEFAULT_TIME_LIMIT, MOST_STEPS};
use tuning::{QUERY_EFFORT, SMALL_RANGE};

use crate::budget::{Budget, Obstacle, Stop, Theory};
use crate::engines::explore::concrete::{self, StubbornSearch, ZoneSearch};
use crate::engines::explore::{Answers, Options, Question};
use crate::engines::solver::{Solver, hard_theory, known};
use crate::system::formula::{CellId, Sort, Term};
use crate::system::lower::System;

/// Declares [`Method`] from one list, so that none can be left out of the turns.
macro_rules! methods {
    ($($method:ident => $name:expr,)*) => {
        /// A way to decide targets. [`decide`] uses them all.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method {
            $($method,)*
        }

        impl Method {
            /// In the order of their turns.
            pub const ALL: [Method; [$(Method::$method),*].len()] = [$(Method::$method),*];

            fn name(self) -> &'static str {
                match self {
                    $(Method::$method => $name,)*
                }
            }
        }
    };
}

methods! {
    Enumeration => concrete::METHOD,
    Groups => "each independent group on its own",
    Zones => "zones",
    Hunt => "deep walks",
    Stubborn => "stubborn sets",
    Quantified => "quantified lemmas",
    Forward => "symbolic forward search",
    Simulation => "random walks",
    Induction => "induction",
    Backward => "backward search",
    Pdr => "property-directed reachability",
    Merging => "forward search with merging",
    Acceleration => "loop acceleration",
    Abstraction => "enumeration without the unbounded data",
    Horn => "Z3's Horn solver",
    Regression => "regression along one token",
    Directed => "directed search",
}

impl Method {
    /// None for the enumeration, which takes no turns.
    fn engine(self) -> Option<Box<dyn Engine>> {
        Some(match self {
            Method::Enumeration => return None,
            Method::Groups => Box::<groups::Groups>::default(),
            Method::Stubborn => Box::<explicit::Complete<StubbornSearch>>::default(),
            Method::Zones => Box::<explicit::Complete<ZoneSearch>>::default(),
            Method::Hunt => Box::<explicit::Hunting>::default(),
            Method::Quantified => Box::<quantified::Quantified>::default(),
            Method::Simulation => Box::<samples::Simulation>::default(),
            Method::Induction => Box::<induction::Houdini>::default(),
            Method::Backward => Box::<backward::Backward>::default(),
            Method::Pdr => Box::<pdr::Pdr>::default(),
            Method::Forward => Box::<forward::Forward>::default(),
            Method::Merging => Box::<merging::Merging>::default(),
            Method::Acceleration => Box::<acceleration::Acceleration>::default(),
            Method::Abstraction => Box::<abstraction::Abstraction>::default(),
            Method::Horn => Box::<horn::Horn>::default(),
            Method::Regression => Box::<regression::Regressing>::default(),
            Method::Directed => Box::<directed::Directed>::default(),
        })
    }

    /// Whether it leaves out states, and has no formula for those that it has seen.
    fn is_reduction(self) -> bool {
        matches!(self, Method::Groups | Method::Zones | Method::Stubborn | Method::Hunt)
    }

    fn finds_shortest_runs(self) -> bool {
        matches!(self, Method::Enumeration | Method::Forward)
    }
}

/// What the methods share.
struct Shared<'a> {
    status: TargetStatus<'a>,
    options: &'a Options,
    /// The caller's, without the default time limit that the solver's has.
    budget: &'a Budget,
    solver: Solver,
    samples: samples::Samples,
    /// Together they are inductive, so each holds in every reachable state.
    facts: Vec<Term>,
    hints: Option<Rc<[Term]>>,
}

/// A method that can be paused. It reads the question from [`Shared::status`], and settles targets there.
trait Engine {
    /// Works until the solver's effort is `until`. False once more turns would be of no use.
    fn turn(&mut self, shared: &mut Shared, until: u64) -> Result<bool, Stop>;
}

/// Answers `question`, with no need to choose a method.
pub fn decide(system: &System, question: &Question, options: &Options, budget: &Budget) -> Answers {
    decide_by(&Method::ALL, system, question, options, budget)
}

/// Like [`decide`], with only some of the methods.
pub fn decide_by(
    methods: &[Method],
    system: &System,
    question: &Question,
    options: &Options,
    budget: &Budget,
) -> Answers {
    let mut shared = Shared::new(system, question, options, budget);
    let stop = shared.run(methods).err();
    shared.close(stop)
}

/// Whether `variable` has at most this many values.
fn has_few_values(variable: Term, most: i128) -> bool {
    variable.sort() == Sort::Bool
        || variable.bounds().finite().is_some_and(|(low, high)| high.saturating_sub(low) < most)
}

fn is_small(system: &System) -> bool {
    system.cells.iter().all(|cell| has_few_values(cell.var, SMALL_RANGE))
}

/// That each cell which no step writes has its first value.
fn constants(system: &System) -> Vec<Term> {
    let written: FxHashSet<CellId> =
        system.transitions.iter().flat_map(|step| &step.writes).map(|&(cell, _)| cell).collect();
    let unwritten = system.cells.entries().filter(|(id, _)| !written.contains(id));
    unwritten.filter_map(|(_, cell)| Some(cell.var.equals(cell.initial?))).collect()
}

impl<'a> Shared<'a> {
    fn new(system: &'a System, question: &'a Question, options: &'a Options, budget: &'a Budget) -> Self {
        let limit = (!is_small(system) && budget.time_left().is_none()).then_some(DEFAULT_TIME_LIMIT);
        let solver = Solver::new(&budget.slice(limit, None)).with_query_effort(QUERY_EFFORT);
        Shared {
            status: TargetStatus::new(system, question),
            options,
            budget,
            solver,
            samples: Default::default(),
            facts: constants(system),
            hints: None,
        }
    }

    fn hints(&mut self) -> Rc<[Term]> {
        let hints = self.hints.take().unwrap_or_else(|| hints::hints(self).into());
        self.hints.insert(hints).clone()
    }

    fn refute_by_facts(&mut self) -> Result<(), Stop> {
        let facts = Term::all(self.facts.iter().copied());
        for target in self.status.open() {
            let met = Term::any(self.status.ways(target).iter().map(|way| way.condition));
            if known(self.solver.witness_within(vec![met], &self.facts, false))?.is_some_and(|point| point.is_none()) {
                self.status.refute(&[target], || facts);
            }
        }
        Ok(())
    }

    /// The enumeration cannot be set aside, so it runs throughout, and the other methods take turns while it pauses.
    fn run(&mut self, methods: &[Method]) -> Result<(), Stop> {
        let mut schedule = Schedule::new(self, methods);
        if methods.contains(&Method::Enumeration) {
            let may_be_spared = explicit::has_many_ticks(self.status.system) || explicit::is_wide(self.status.system);
            if self.options.reduce && self.options.sample.is_none() && may_be_spared {
                schedule.round(self, Rivalry::Unborn)?;
            }
            while schedule.comes_before_enumeration(self) {
                if !schedule.round(self, Rivalry::None)? {
                    break;
                }
            }
            enumeration::enumerate(self, &mut schedule)?;
        }
        while schedule.round(self, Rivalry::None)? {}
        Ok(())
    }

    /// The answers, after the methods have ended or were stopped.
    fn close(self, stop: Option<Stop>) -> Answers {
        let timed_out = matches!(stop, Some(Stop::Timeout(_)));
        let theory = if timed_out { self.hardest_theory() } else { None };
        self.status.close(|own| match (stop.clone(), theory, own) {
            (Some(Stop::Timeout(limit)), Some(theory), _) => {
                Stop::Hindered { limit, obstacle: Obstacle::Theory(theory) }
            }
            (Some(Stop::Timeout(limit)), _, Some(Stop::Obstacle(obstacle))) => Stop::Hindered { limit, obstacle },
            (stop, _, own) => stop.or(own).unwrap_or(Stop::Obstacle(Obstacle::NoMethod)),
        })
    }

    /// What the system or the question has that is likely to keep a proof from being found.
    fn hardest_theory(&self) -> Option<Theory> {
        let (system, question) = (self.status.system, self.status.question);
        let steps =
            system.transitions.iter().flat_map(|step| step.writes.iter().map(|write| write.1).chain([step.guard]));
        let ways = question.targets.iter().flat_map(|(target, _)| stated_ways(target)).map(|way| way.condition);
        let has_table = system.cells.iter().any(|cell| matches!(cell.var.sort(), Sort::Table(_)));
        hard_theory(&steps.chain(ways).chain([system.assumption]).collect::<Vec<_>>())
            .or(has_table.then_some(Theory::Tables))
    }
}
