//! The tree of a test: an ioco test case whose purpose is one run. It fails a system only for what no behaviour of
//! the model explains.
//!
//! Each node knows all states that a correct system may be in. The messages of the run are its agenda: an input
//! at its head is sent, and otherwise the tester waits for whatever those states may put out.

mod agenda;
mod captures;
mod graph;
mod messages;
mod waits;
mod wishes;

use std::collections::VecDeque;
use std::sync::OnceLock;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::tuning::*;
use super::{Answer, Expression, Node, Pattern, Signature, Stimulus, Variable, Wait};
use crate::budget::Budget;
use crate::front::model::{AttributeId, Id};
use crate::system::formula::{CellId, Term, pin};
use crate::system::lower::{Cell, Role};
use crate::testing::ioco::{Interface, Outlook, PossibleState, Signal, StateSet, Tester, carries, unknowns_of};
pub use agenda::{AgendaEvent, TestAgenda, Wishes};
use captures::{Captures, literal};
use waits::PlannedWait;
use wishes::granted;
pub use wishes::wishes;

/// The nodes of every tree before it is pruned.
const PASS: usize = 0;
const ASTRAY: usize = 1;
const UNKNOWN: usize = 2;
const FIRST: usize = 3;

pub struct TestTree {
    pub nodes: Vec<Node>,
    pub variables: Vec<Variable>,
    /// What the tree's message numbers stand for.
    pub messages: Vec<Signature>,
    /// The attributes without an initial value that the tree depends on.
    pub read: Vec<AttributeId>,
}

/// Makes the trees of one suite.
pub struct TreeMaker<'a> {
    interface: &'a Interface<'a>,
    /// Each tree's share.
    fuel: usize,
    budget: &'a Budget,
    /// What the trees have between them once `budget` has ended.
    spare: OnceLock<Budget>,
}

/// What the tester knows at a node.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Knowledge {
    /// Empty if they were too many to work out; then the tester just follows its agenda, and fails nothing.
    states: StateSet,
    /// The model may have faulted.
    undefined: bool,
    /// The head of the agenda, and the later events that are done already.
    head: usize,
    early: Vec<usize>,
    detours: usize,
    /// What is left of the time at the head of the agenda, once some of it has passed.
    left: Option<u64>,
}

type PossibleOutput = (Signal, PossibleState);

/// The outputs that may come at one node, while they are turned into answers.
struct Menu<'o> {
    knowledge: &'o Knowledge,
    /// What the tester has checked already.
    certain: Vec<Term>,
    all: &'o [PossibleOutput],
    unanswered: Vec<&'o PossibleOutput>,
}

impl<'o> Menu<'o> {
    fn on_route(&self, signal: &Signal) -> Vec<&'o PossibleOutput> {
        self.all.iter().filter(|(other, _)| other.route == signal.route).collect()
    }
}

struct TreeBuilder<'a> {
    tester: Tester<'a>,
    agenda: &'a TestAgenda,
    /// All inputs pass between the same two agents, so none overtakes another.
    has_one_link: bool,
    captures: Captures,
    /// The trace's value for each captured leaf.
    typical: Vec<(Term, Term)>,
    messages: IndexSet<Signature>,
    /// By node: what the captured values must satisfy for its stimulus to be a valid one.
    needs: FxHashMap<usize, Expression>,
    /// That of the node just made.
    need: Option<Expression>,
    /// What is known at each node from `FIRST` on.
    known: IndexSet<Knowledge, FxBuildHasher>,
}

impl<'a> TreeMaker<'a> {
    pub fn new(interface: &'a Interface<'a>, tests: usize, budget: &'a Budget) -> Self {
        let fuel = (SUITE_FUEL / tests.max(1)).clamp(LEAST_FUEL, MOST_FUEL);
        TreeMaker { interface, fuel, budget, spare: OnceLock::new() }
    }

    /// The tree for a system that starts with the `initial` values. None if a limit has cut the work short: a tree
    /// that allows more for lack of time would pass for a whole one.
    pub fn tree(&self, initial: &[Term], agenda: &TestAgenda) -> Option<TestTree> {
        if self.interface.lanes().is_empty() {
            return Some(TestTree { nodes: vec![Node::Pass], variables: vec![], messages: vec![], read: vec![] });
        }
        let within = |budget: &Budget| {
            budget.check().ok()?;
            let tree = self.tree_within(initial, agenda, self.fuel + FUEL_PER_EVENT * agenda.events.len(), budget);
            budget.check().is_ok().then_some(tree)
        };
        within(self.budget)
            .or_else(|| within(self.spare.get_or_init(|| Budget::default().slice(Some(SPARE_TIME), None))))
    }

    fn tree_within(&self, initial: &[Term], agenda: &TestAgenda, fuel: usize, budget: &Budget) -> TestTree {
        let inputs = agenda.events.iter().filter_map(AgendaEvent::signal).filter(|signal| signal.route.is_input);
        let mut builder = TreeBuilder {
            tester: Tester::new(self.interface, fuel, budget).watching(initial),
            agenda,
            has_one_link: inputs.map(|input| (&input.route.from, &input.route.to)).all_equal(),
            captures: Captures::default(),
            typical: vec![],
            messages: IndexSet::new(),
            needs: FxHashMap::default(),
            need: None,
            known: IndexSet::default(),
        };
        let states = StateSet::at(initial.to_vec());
        builder.reach(Knowledge { states, undefined: false, head: 0, early: vec![], detours: 0, left: None });
        let mut nodes = builder.build();
        graph::require(&mut nodes, &builder.needs, ASTRAY);
        let (nodes, captured) = graph::pruned(nodes, FIRST, ASTRAY);
        let attribute = |cell: usize| match self.interface.project.system.cells[CellId::new(cell)] {
            Cell { role: Role::Data(attribute, _), initial: None, .. } => Some(attribute),
            _ => None,
        };
        TestTree {
            nodes,
            variables: captured.iter().map(|name| builder.captures.declaration(name)).collect(),
            messages: builder.messages.into_iter().collect(),
            read: builder.tester.read.ones().filter_map(attribute).collect(),
        }
    }
}

impl TreeBuilder<'_> {
    /// The nodes on the trace come first, while there is fuel; the others follow, nearest first.
    fn build(&mut self) -> Vec<Node> {
        let astray = Node::Inconclusive("the model allows this, but it leads away from the aim of the test".into());
        let unknown = Node::Inconclusive("the test cannot tell whether the model allows this".into());
        let mut nodes = vec![Node::Pass, astray.clone(), unknown];
        let (mut pending, mut built) = (VecDeque::from([(FIRST, true)]), FxHashSet::default());
        let mut room = SIDE_NODES;
        while let Some((at, on_trace)) = pending.pop_front() {
            if at < FIRST || !built.insert(at) || (!on_trace && room == 0) {
                continue;
            }
            room = if on_trace { room + SIDE_NODES_PER_NODE } else { room - 1 };
            let Some(node) = self.node(self.known[at - FIRST].clone(), on_trace) else { continue };
            if let Some(need) = self.need.take() {
                self.needs.insert(at, need);
            }
            pending.extend(graph::successors(&node).map(|next| (next, false)));
            if on_trace && let Some(next) = node.aimed() {
                pending.push_front((next, true));
            }
            nodes.resize(self.known.len() + FIRST, astray.clone());
            nodes[at] = node;
        }
        nodes
    }

    /// The number of the node with this knowledge.
    fn reach(&mut self, mut knowledge: Knowledge) -> usize {
        while let Some(at) = knowledge.early.iter().position(|&event| event == knowledge.head) {
            knowledge.early.remove(at);
            (knowledge.head, knowledge.left) = (knowledge.head + 1, None);
        }
        knowledge.states.normalize();
        FIRST + self.known.insert_full(knowledge).0
    }

    /// None off the trace, where the aim cannot be followed any further.
    fn node(&mut self, mut knowledge: Knowledge, on_trace: bool) -> Option<Node> {
        let head = self.agenda.events.get(knowledge.head);
        let node = match head.and_then(AgendaEvent::signal).filter(|signal| signal.route.is_input) {
            _ if knowledge.states.is_empty() => None,
            Some(input) => {
                let own_steps = self.agenda.own_steps_before(knowledge.head);
                let outlook = self.tester.offers(&knowledge.states, Some(input.origin), own_steps).ok();
                outlook.filter(|it| self.affords(it)).and_then(|outlook| {
                    knowledge.undefined |= outlook.undefined;
                    self.send(&knowledge, input, Some(&outlook))
                })
            }
            None => self.plan_wait(&mut knowledge).ok().filter(|it| self.affords(&it.outlook)).and_then(|wait| {
                knowledge.undefined |= wait.outlook.undefined;
                self.wait(&knowledge, wait, on_trace)
            }),
        };
        node.or_else(|| on_trace.then(|| self.blindly(knowledge)).flatten())
    }

    /// Pays for turning the outputs into answers, if that is cheap enough.
    fn affords(&mut self, outlook: &Outlook) -> bool {
        let parts = Term::subterms(outlook.outputs.iter().map(|(_, state)| state.constraint)).len();
        let (outputs, fuel) = (outlook.outputs.len(), &mut self.tester.fuel);
        *fuel = fuel.saturating_sub(outputs * (1 + parts / 4));
        outputs <= MAX_OUTPUTS && parts <= MAX_PARTS && *fuel > 0
    }

    fn send(&mut self, knowledge: &Knowledge, aimed: &Signal, outlook: Option<&Outlook>) -> Option<Node> {
        let offers = outlook
            .iter()
            .flat_map(|it| &it.offers)
            .filter(|it| it.signal.origin == aimed.origin && it.signal.route == aimed.route)
            .collect_vec();
        if outlook.is_some() && offers.is_empty() {
            return None;
        }
        let (args, expressions) = self.stimulus(aimed, &offers);
        self.need = self.validity(&args, &offers, &knowledge.states.certainties());
        let has_waited = self.agenda.events[..knowledge.head].last().is_some_and(|event| event.signal().is_none());
        let deadlines = knowledge.states.deadlines(self.tester.interface).into_iter().map(|(least, _)| least);
        let leeway = deadlines.filter(|&least| has_waited && least > 0).min();
        let mut next = Knowledge { head: knowledge.head + 1, detours: 0, ..knowledge.clone() };
        // Each node would else follow the system through all inputs since the last output.
        if self.has_one_link
            && knowledge.states.iter().any(|state| state.inbox.len() >= MAX_UNTAKEN)
            && let Some(states) = outlook.and_then(Outlook::after_inputs)
        {
            next.states = states;
        }
        next.states.send(&Signal { args, ..aimed.clone() });
        let (from, to) = (aimed.route.from.clone(), aimed.route.to.clone());
        Some(Node::Send(Stimulus {
            message: self.message(&aimed.route),
            from,
            to,
            args: expressions,
            leeway,
            next: self.reach(next),
        }))
    }

    fn wait(&mut self, knowledge: &Knowledge, wait: PlannedWait, on_trace: bool) -> Option<Node> {
        let PlannedWait { outlook, millis, exact } = wait;
        let (answers, aim) = self.answers(knowledge, &outlook, on_trace);
        let head = self.agenda.events.get(knowledge.head);
        let expects = head.and_then(AgendaEvent::signal).is_some_and(|signal| !signal.route.is_input);
        let may_be_silent = knowledge.undefined || outlook.allows_silence();
        let states = outlook.after_silence();
        let silence = match head {
            None => may_be_silent.then_some(PASS),
            Some(_) if expects || states.is_empty() || !may_be_silent => may_be_silent.then_some(ASTRAY),
            Some(_) => {
                let left = knowledge.left.map(|left| left - millis).filter(|&left| left > 0);
                let head = knowledge.head + usize::from(left.is_none());
                Some(self.reach(Knowledge { states, head, left, ..knowledge.clone() }))
            }
        };
        // Where the run ends though an output is due, any that the model allows ends the test.
        let is_owed = head.is_none() && silence.is_none() && !answers.is_empty();
        let aim = if is_owed { Some(0) } else { aim.filter(|_| expects) };
        let follows = aim.is_some() || (!expects && silence.is_some_and(|next| next != ASTRAY));
        let wait = Wait {
            answers,
            otherwise: knowledge.undefined.then_some(UNKNOWN),
            silence,
            millis,
            exact,
            aim: aim.filter(|_| on_trace),
        };
        (follows || !on_trace).then_some(Node::Wait(wait))
    }

    /// The answers for all outputs, and the position of the one for the head of the agenda.
    fn answers(&mut self, knowledge: &Knowledge, outlook: &Outlook, on_trace: bool) -> (Vec<Answer>, Option<usize>) {
        let mut menu = Menu {
            knowledge,
            certain: knowledge.states.certainties(),
            all: &outlook.outputs,
            unanswered: outlook.outputs.iter().collect(),
        };
        let (mut answers, mut aim) = (vec![], None);
        let ahead = (knowledge.head..self.agenda.events.len()).take(LOOKAHEAD);
        for event in ahead.filter(|event| !knowledge.early.contains(event)) {
            if let Some(answer) = self.awaited_answer(&mut menu, event, on_trace) {
                if event == knowledge.head {
                    aim = Some(answers.len());
                }
                answers.push(answer);
            }
        }
        while !menu.unanswered.is_empty() {
            answers.push(self.other_answer(&mut menu));
        }
        (answers, aim)
    }

    /// The answer for the outputs that can be this event of the agenda, if any can.
    fn awaited_answer(&mut self, menu: &mut Menu, event: usize, on_trace: bool) -> Option<Answer> {
        let (knowledge, aimed) = (menu.knowledge, self.agenda.events[event].signal()?);
        let mut same = menu.unanswered.clone();
        same.retain(|(signal, _)| signal.origin == aimed.origin && signal.route == aimed.route);
        // The head may come with other values than the trace's, if it cannot come with those.
        let fits =
            |(signal, state): &&PossibleOutput| self.tester.possible(state.constraint & carries(signal, &aimed.args));
        if same.iter().any(fits) || event > knowledge.head {
            same.retain(fits);
        }
        if same.is_empty() {
            return None;
        }
        let wish = self.agenda.wishes.get(&event).copied().unwrap_or(Term::bool(true));
        let may_miss =
            |(signal, state): &PossibleOutput| self.tester.possible(state.constraint & !granted(wish, &signal.args));
        menu.unanswered.retain(|output| !same.contains(output) || may_miss(output));
        let narrowed = same.iter().map(|output| wished(output, wish)).collect_vec();
        let same = narrowed.iter().collect_vec();
        let (answer, args, states) = self.answer(&same, &menu.on_route(aimed), &(event + 1).to_string(), &menu.certain);
        if on_trace && event == knowledge.head {
            let values = args.iter().flatten().copied().zip(aimed.args.iter().flatten().copied());
            self.typical.extend(values.filter(|(leaf, _)| leaf.name().is_some()));
        }
        let mut early = [&knowledge.early[..], &[event]].concat();
        // Time that the trace lets pass right before this message is over.
        if knowledge.head + 1 == event && self.agenda.events[knowledge.head].signal().is_none() {
            early.push(knowledge.head);
        }
        early.sort_unstable();
        let next = self.reach(Knowledge { states, early, detours: 0, ..knowledge.clone() });
        Some(Answer { next, ..answer })
    }

    /// The answer for the first output that has none yet, and for those like it.
    fn other_answer(&mut self, menu: &mut Menu) -> Answer {
        let (knowledge, (first, _)) = (menu.knowledge, menu.unanswered[0]);
        let all = menu.on_route(first);
        let is_listed = all.iter().all(|(it, _)| unknowns_of(it.args.concat()).is_empty())
            && all.iter().map(|(it, _)| &it.args).unique().count() <= MAX_LISTED;
        let is_like = |(it, _): &mut &PossibleOutput| it.route == first.route && (!is_listed || it.args == first.args);
        let same = menu.unanswered.extract_if(.., is_like).collect_vec();
        let suffix = format!("other{}", self.captures.count() + 1);
        let (answer, _, states) = self.answer(&same, &all, &suffix, &menu.certain);
        let next = match knowledge.detours {
            _ if knowledge.head == self.agenda.events.len() => PASS,
            MAX_DETOURS.. => ASTRAY,
            detours => self.reach(Knowledge { states, detours: detours + 1, ..knowledge.clone() }),
        };
        Answer { next, ..answer }
    }

    /// A node that follows the agenda with the trace's own values.
    fn blindly(&mut self, knowledge: Knowledge) -> Option<Node> {
        let millis = match self.agenda.events.get(knowledge.head) {
            Some(AgendaEvent::Time { millis, .. }) => knowledge.left.unwrap_or(*millis),
            _ => 0,
        };
        let knowledge = Knowledge { states: StateSet::default(), undefined: true, left: None, ..knowledge };
        let mut wait = Wait {
            answers: vec![],
            otherwise: Some(UNKNOWN),
            silence: Some(UNKNOWN),
            millis,
            exact: millis > 0,
            aim: None,
        };
        let Some(event) = self.agenda.events.get(knowledge.head) else { return Some(Node::Pass) };
        match event.signal().cloned() {
            Some(signal) if signal.route.is_input => return self.send(&knowledge, &signal, None),
            Some(Signal { route, args, .. }) => {
                let args = route.types.iter().zip(&args).map(|(ty, arg)| Pattern::Equal(literal(ty, arg))).collect();
                let next = self.reach(Knowledge { head: knowledge.head + 1, ..knowledge });
                let (message, from, to) = (self.message(&route), route.from.clone(), route.to.clone());
                (wait.answers, wait.aim) = (vec![Answer { message, from, to, args, constraint: None, next }], Some(0));
            }
            None => wait.silence = Some(self.reach(Knowledge { head: knowledge.head + 1, ..knowledge })),
        }
        Some(Node::Wait(wait))
    }
}

/// The output where it meets `wish`, with the values that this leaves no choice about.
fn wished((signal, state): &PossibleOutput, wish: Term) -> PossibleOutput {
    let constraint = state.constraint & granted(wish, &signal.args);
    let mut signal = signal.clone();
    for (variable, value) in wish.conjuncts().into_iter().filter_map(pin) {
        let mut leaves = signal.args.iter_mut().flatten().enumerate();
        if let Some((_, leaf)) = leaves.find(|(at, leaf)| wishes::placeholder(*at, **leaf) == variable) {
            *leaf = value;
        }
    }
    (signal, PossibleState { constraint, ..state.clone() })
}
