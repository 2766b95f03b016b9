//! The coverage criteria.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Criterion {
    Protocols,
    Branches,
    Vertices,
    Requirements,
    Goals,
    Guides,
    Pairs,
    DefUse,
    Mcdc,
    Values,
    Boundaries,
    Refusals,
    Deadlines,
    Mutants,
    Paths,
}

impl Criterion {
    pub const ALL: [Criterion; 15] = {
        use Criterion::*;
        [
            Protocols,
            Branches,
            Vertices,
            Requirements,
            Goals,
            Guides,
            Pairs,
            DefUse,
            Mcdc,
            Values,
            Boundaries,
            Refusals,
            Deadlines,
            Mutants,
            Paths,
        ]
    };

    /// The default suite of a model with a tester meets these too, as far as a bounded effort goes.
    pub const AIMED_AT_FAULTS: [Criterion; 5] =
        [Criterion::Values, Criterion::Boundaries, Criterion::Refusals, Criterion::Deadlines, Criterion::Mutants];

    pub const DEFAULT: [Criterion; 5] =
        [Criterion::Protocols, Criterion::Branches, Criterion::Requirements, Criterion::Goals, Criterion::Guides];

    pub fn name(self) -> &'static str {
        match self {
            Criterion::Protocols => "protocols",
            Criterion::Branches => "branches",
            Criterion::Vertices => "vertices",
            Criterion::Requirements => "requirements",
            Criterion::Goals => "goals",
            Criterion::Guides => "guides",
            Criterion::Pairs => "pairs",
            Criterion::DefUse => "def-use",
            Criterion::Mcdc => "mcdc",
            Criterion::Values => "values",
            Criterion::Boundaries => "boundaries",
            Criterion::Refusals => "refusals",
            Criterion::Deadlines => "deadlines",
            Criterion::Mutants => "mutants",
            Criterion::Paths => "paths",
        }
    }

    /// What a suite does that meets the criterion.
    pub fn description(self) -> &'static str {
        match self {
            Criterion::Protocols => "Every protocol applies",
            Criterion::Branches => "Every branch, start, timeout and plug-in choice is taken, in each stub context",
            Criterion::Vertices => "Every OR-fork and end point is reached: the vertices or states of a graph",
            Criterion::Requirements => "For every `req`, a protocol that implements it applies",
            Criterion::Goals => "Every `goal` is reached",
            Criterion::Guides => "Every `guide` is followed",
            Criterion::Pairs => "Every protocol applies right after each one that may come before it",
            Criterion::DefUse => "Every value written reaches each step that reads it",
            Criterion::Mcdc => "Every condition of a precondition decides it, both ways",
            Criterion::Values => "Every parameter of a small type has each of its values",
            Criterion::Boundaries => "Every comparison of integers is met at its boundary, on both sides",
            Criterion::Refusals => "Every input is sent for each reason that the model has to refuse it",
            Criterion::Deadlines => {
                "An input comes just before and just after each deadline, and stopped timers are outlasted"
            }
            Criterion::Mutants => "Every small change to a protocol is told apart from the model",
            Criterion::Paths => "Every path within the loop bound, in one interleaving for each causal order",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`--cover {}` has over {limit} items in this model", criterion.name())]
pub struct TooManyItems {
    pub criterion: Criterion,
    pub limit: usize,
}
