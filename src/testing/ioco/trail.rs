//! The steps that led to a possible state, to tell what ran and why something is expected.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use crate::system::formula::{Term, Valuation};
use crate::system::lower::{Step, TransitionId};

/// One way to a state. States that differ only in this are the same.
#[derive(Clone, Default)]
pub struct Trail(Option<Rc<LastStep>>);

struct LastStep {
    step: Step,
    before: Rc<[Term]>,
    earlier: Trail,
}

impl Trail {
    pub fn then(&self, step: Step, before: Rc<[Term]>) -> Trail {
        Trail(Some(Rc::new(LastStep { step, before, earlier: self.clone() })))
    }

    /// The last step first, each with the values that it read. Those that the system chose may be unknowns.
    pub fn steps(&self) -> impl Iterator<Item = (TransitionId, Valuation<'_>)> {
        let all = std::iter::successors(self.0.as_deref(), |last| last.earlier.0.as_deref());
        all.map(|last| (last.step.transition, Valuation { cells: &last.before, params: &last.step.params }))
    }
}

/// Step by step, since a long trail would overflow the stack.
impl Drop for Trail {
    fn drop(&mut self) {
        while let Some(mut last) = self.0.take().and_then(Rc::into_inner) {
            self.0 = last.earlier.0.take();
        }
    }
}

impl PartialEq for Trail {
    fn eq(&self, _: &Trail) -> bool {
        true
    }
}

impl Eq for Trail {}

impl Hash for Trail {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
