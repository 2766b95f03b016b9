//! The violations of a state as one condition, for where each alone is not symmetric.
//!
//! A quantifier goes through the copies in order. So if its body can be false and can fault, the order of the copies
//! decides which of the two happens. That one of them does is the same in every order.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::LEAST_COPIES;
use crate::system::formula::Term;

/// Alternatives of which one holds just if one of `conditions` does, without the parts that only say that no other
/// does. None if there are hardly any such parts.
pub fn without_order(conditions: impl Iterator<Item = Term>) -> Option<Vec<Term>> {
    // Together these say that nothing is violated: first those that were stated, then those that they imply.
    let (mut stated, mut implied) = (conditions.flat_map(|it| (!it).conjuncts()).collect_vec(), vec![]);
    let (mut known, mut changes): (FxHashSet<Term>, usize) = (stated.iter().copied().collect(), 0);
    loop {
        let before = changes;
        for clause in std::mem::take(&mut stated) {
            let rest = !Term::all((!clause).conjuncts().into_iter().filter(|part| !known.contains(part)));
            changes += usize::from(rest != clause);
            known.extend(rest.conjuncts());
            match &rest.conjuncts()[..] {
                [only] => stated.push(*only),
                several => implied.extend(several),
            }
        }
        if changes == before {
            break;
        }
    }
    // The value of a body means nothing where it faults.
    let sound = Term::all(stated.iter().copied());
    let alternatives = stated.iter().map(|&clause| !clause).chain(implied.iter().map(|&clause: &Term| sound & !clause));
    (changes >= LEAST_COPIES).then(|| alternatives.collect())
}
