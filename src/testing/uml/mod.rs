//! Two published methods for tests from UML diagrams, on top of the common engine and suite: feature tests
//! (Cartaxo, Neto and Machado, 2007), and class and integration tests (Sokenou, 2006).

mod cover;
mod lts;
mod moments;
mod objects;
mod table;
mod tours;

pub use lts::{Lts, LtsTransition};
use table::TableView;

use crate::budget::Budget;
use crate::front::model::{DiagramTests, Model, NodeKind};
use crate::system::lower::Project;
use crate::testing::coverage::Gap;
use crate::testing::suite::{self, Criterion, Suite};

pub struct Tests {
    pub suite: Suite,
    /// Where a sequence diagram and a state machine contradict each other: a line of the file, and how.
    pub inconsistencies: Vec<(u32, String)>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Suite(#[from] suite::Error),
    #[error("{0}")]
    Usage(&'static str),
    #[error("the diagram at line {line} has over {limit} combinations of starting states")]
    TooManyCombinations { line: u32, limit: usize },
}

/// The tests of `project`. For a UML file each has its path and table, and a GraphWalker model has criteria of its
/// own. With `complementary`, class and integration tests also start objects in states
/// where a call is not allowed.
pub fn tests(
    project: &Project,
    complementary: bool,
    options: &suite::Options,
    budget: &Budget,
) -> Result<Tests, Error> {
    let plain = |suite| Tests { suite, inconsistencies: vec![] };
    if let Some(DiagramTests::Walks) = project.model.diagram_tests {
        // A branch is an edge, which is a protocol already, or a jump, which only serves to get somewhere.
        let options = with_default_criteria(options, &[Criterion::Vertices]);
        return Ok(plain(suite::generate(project, &options, budget)?));
    }
    let Some(diagram_tests) = &project.model.diagram_tests else {
        return Ok(plain(suite::generate(project, options, budget)?));
    };
    if let DiagramTests::Objects(cases) = diagram_tests {
        if !options.criteria.is_empty() || options.keep.is_some() || options.shard.is_some() {
            return Err(Error::Usage(
                "class and integration tests cover starting states; they take no --cover, --keep or --shard",
            ));
        }
        let mut tests = objects::tests(project, cases, complementary, options, budget)?;
        table::tabulate(&project.model, &mut tests.suite, TableView::Objects);
        return Ok(tests);
    }
    if complementary {
        return Err(Error::Usage("--complementary needs `--method class`, `--method integration` or --machine"));
    }
    // Each alternative is a protocol here, so branches would only add items that repeat these.
    let mut options = with_default_criteria(options, &[]);
    let is_cover = options.criteria.contains(&Criterion::Protocols) && !options.criteria.contains(&Criterion::Paths);
    if is_cover && options.keep.is_none() && options.shard.is_none() {
        options.seeds = [cover::paths(project, budget), tours::tours(project, budget)].concat();
    }
    let mut suite = suite::generate(project, &options, budget)?;
    if options.criteria.contains(&Criterion::Paths) && has_merged_states(&project.model) {
        let reason = "a machine has too many combinations of states, so every transition counts as a round of one loop";
        suite.coverage.record("paths through the states".into(), Some(Gap::Undecided(reason.into())));
    }
    table::tabulate(&project.model, &mut suite, TableView::User);
    Ok(plain(suite))
}

/// Whether one place stands for all states of some machine.
fn has_merged_states(model: &Model) -> bool {
    let mut nodes =
        model.maps.iter().filter(|map| !map.generated && !map.is_environment()).flat_map(|map| map.nodes.iter());
    nodes.any(|node| node.generated && matches!(node.kind, NodeKind::OrFork))
}

/// Unless the user has chosen criteria, the default ones with `others` in place of branches.
fn with_default_criteria(options: &suite::Options, others: &[Criterion]) -> suite::Options {
    let mut options = options.clone();
    if options.criteria.is_empty() {
        options.criteria.extend(Criterion::DEFAULT.into_iter().filter(|&criterion| criterion != Criterion::Branches));
        options.criteria.extend(others);
    }
    options
}
