//! The successors of packed states, each in its canonical form.

use super::canonical::Permuter;
use super::kernel::{Kernel, Output};

/// The successor function, and what maps each state to the one that stands for its symmetric twins.
pub struct Kernels {
    pub successors: Kernel,
    /// At most one of these two is set.
    pub sorter: Option<Kernel>,
    pub permuter: Option<Permuter>,
}

/// One thread's room for successors.
#[derive(Default)]
pub struct Expander {
    pub output: Output,
    pub canonical: Output,
}

impl Expander {
    /// Expands some of `states`, hands their successors to `take`, and gives the number of words taken.
    pub fn run(&mut self, kernels: &Kernels, states: &[u64], take: impl FnMut(&[u64])) -> usize {
        let taken = kernels.successors.run(states, &mut self.output);
        kernels.canonicalise(&self.output.states[..self.output.len], &mut self.canonical, take);
        taken
    }
}

impl Kernels {
    pub fn canonicalise(&self, mut states: &[u64], output: &mut Output, mut take: impl FnMut(&[u64])) {
        if let Some(permuter) = &self.permuter {
            states.clone_into(&mut output.states);
            permuter.canonicalise_each(&mut output.states, self.successors.program.words());
            return take(&output.states);
        }
        let Some(sorter) = &self.sorter else { return take(states) };
        while !states.is_empty() {
            states = &states[sorter.run(states, output)..];
            take(&output.states[..output.len]);
        }
    }
}
