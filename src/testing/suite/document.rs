//! The suite as it is stored and exported: plain data that needs no model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tree::{Node, Signature, Variable, aimed_nodes};
use crate::engines::trace::{Trace, Values};
use crate::testing::coverage::Gap;

/// Raised whenever a stored suite would be misread by an older program.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suite {
    pub version: u32,
    /// The name of the model's file, without folder and extension.
    pub model: String,
    /// A hash of the model's text and constants.
    #[serde(default)]
    pub fingerprint: String,
    /// The criteria that were asked for, as `--cover` names them.
    pub criteria: Vec<String>,
    pub seed: u64,
    /// Every agent that a test names; copies are listed one by one, as `Phone[0]`.
    pub agents: Vec<Party>,
    /// Every message that passes between the tester and the system in some test.
    pub messages: Vec<Signature>,
    /// Every requirement of the model, tested or not.
    pub requirements: Vec<Requirement>,
    pub tests: Vec<Test>,
    pub coverage: Coverage,
    /// The items of a default suite that aim at faults and that no test covers, but for mutants and what is unreachable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutants: Option<Mutants>,
    /// What became of the suite given with `--keep`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// Set if this suite is one part of a split job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Party {
    pub name: String,
    /// Played by the tester, and so no part of the system under test.
    pub tester: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    pub id: String,
    /// The protocols that implement it.
    pub protocols: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Test {
    /// Unique in the suite. Generated names are ASCII identifiers; a scenario's name may be any text.
    pub name: String,
    /// The run that the test aims at.
    pub trace: Trace,
    pub covers: Vec<String>,
    /// The requirements of the protocols in `trace`.
    pub requirements: Vec<String>,
    /// The attributes that the model leaves open at first and that the test depends on.
    pub setup: Values,
    /// The freedom that the run leaves to its set-up and to the parameters of its steps.
    pub inputs: Vec<Input>,
    /// No token is left at the end, but on idle nodes.
    pub complete: bool,
    /// The first violation that the run passes, if it passes one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub violation: Option<String>,
    /// What the tester captures.
    pub variables: Vec<Variable>,
    /// What the tester does. It starts at node 0, and every node leads only to later ones.
    pub tree: Vec<Node>,
    /// It aims at faults with its very values: it has no `inputs`, and the formulas of its trace are its own states.
    #[serde(default, rename = "probe", skip_serializing_if = "std::ops::Not::not")]
    pub is_probe: bool,
    /// The milliseconds of silence that it ends with, to outlast the timers that its trace has stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rest: Option<u64>,
    /// For a sequence diagram: the labels of the transitions taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<Vec<String>>,
    /// For a sequence diagram: the test as a manual tester reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<Table>,
}

/// A value that the run chooses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    /// The position in the trace's steps, from 0; none for an initial value.
    pub step: Option<usize>,
    /// The parameter or attribute.
    pub name: String,
    pub value: serde_json::Value,
    /// What it must satisfy for the run to take the same steps, in the model's syntax.
    pub constraint: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Table {
    pub initial_conditions: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    pub step: String,
    pub expected: String,
}

/// Every item of the criteria is in exactly one of the three lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub covered: Vec<String>,
    /// Proved so.
    pub unreachable: Vec<String>,
    pub undecided: Vec<String>,
    /// By item: why it is undecided, or how far an unreachable guide got.
    pub reasons: indexmap::IndexMap<String, String>,
}

/// Every mutant that was made is in exactly one of the three lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Mutants {
    /// A system that behaves like one of these can fail the test that covers it.
    pub told_apart: Vec<String>,
    /// Proved to do nothing that a test could tell from the model.
    pub equivalent: Vec<String>,
    pub undecided: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    /// Tests that are still runs of the model.
    pub kept: Vec<String>,
    pub broken: Vec<Broken>,
    pub added: Vec<String>,
}

/// A test that is no run of the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Broken {
    pub name: String,
    /// The first step that does not fit, from 1; 0 for the initial state.
    pub step: usize,
    pub reason: String,
}

/// Part `index`, from 1, of `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Suite {
    /// A suite without tests.
    pub fn new(model: impl Into<String>) -> Suite {
        Suite {
            version: FORMAT_VERSION,
            model: model.into(),
            fingerprint: String::new(),
            criteria: vec![],
            seed: 0,
            agents: vec![],
            messages: vec![],
            requirements: vec![],
            tests: vec![],
            coverage: Coverage::default(),
            left_out: vec![],
            mutants: None,
            changes: None,
            shard: None,
        }
    }
}

impl Mutants {
    /// The percentage that is told apart, of those that are not proved equivalent; rounded down.
    pub fn score(&self) -> usize {
        (100 * self.told_apart.len()).checked_div(self.told_apart.len() + self.undecided.len()).unwrap_or(100)
    }
}

impl Test {
    /// The milliseconds that it waits for timers, on a system that follows its trace and answers at once.
    pub fn millis(&self) -> u64 {
        let waited = |node: &Node| if let Node::Wait(wait) = node { wait.millis } else { 0 };
        aimed_nodes(&self.tree).map(waited).fold(0, u64::saturating_add)
    }

    /// Whether some behaviour of the system fails it.
    pub fn can_fail(&self) -> bool {
        self.tree
            .iter()
            .any(|node| matches!(node, Node::Wait(wait) if wait.otherwise.is_none() || wait.silence.is_none()))
    }

    /// Whether each node of its tree leads only to later ones, and names one of so many `messages`.
    pub fn is_well_formed(&self, messages: usize) -> bool {
        let is_sound = |(at, node): (usize, &Node)| {
            let is_later = |next: &usize| (at + 1..self.tree.len()).contains(next);
            match node {
                Node::Send(stimulus) => is_later(&stimulus.next) && stimulus.message < messages,
                Node::Wait(wait) => {
                    wait.answers.iter().all(|answer| is_later(&answer.next) && answer.message < messages)
                        && wait.silence.iter().chain(&wait.otherwise).all(is_later)
                }
                Node::Pass | Node::Inconclusive(_) => true,
            }
        };
        !self.tree.is_empty() && self.tree.iter().enumerate().all(is_sound)
    }
}

impl std::fmt::Display for Broken {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.step {
            0 => write!(f, "{}: {}", self.name, self.reason),
            step => write!(f, "{}, step {step}, {}", self.name, self.reason),
        }
    }
}

impl Coverage {
    /// Lists an item: as covered if it has no gap.
    pub fn record(&mut self, item: String, gap: Option<Gap>) {
        let (list, reason) = match gap {
            None => (&mut self.covered, String::new()),
            Some(Gap::Unreachable(reason)) => (&mut self.unreachable, reason),
            Some(Gap::Undecided(reason)) => (&mut self.undecided, reason),
        };
        list.push(item.clone());
        if !reason.is_empty() {
            self.reasons.insert(item, reason);
        }
    }
}
