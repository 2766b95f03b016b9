//! Logic gates and adders, as clauses of a SAT solver. Equal gates are made once, and constants are folded.

use batsat::{Callbacks, ClauseKind, Lit, SolverInterface, lbool};
use rustc_hash::FxHashMap;

use crate::engines::solver::tuning::MOST_CONFLICTS;

pub struct Gates {
    pub sat: batsat::Solver<Conflicts>,
    pub truth: Lit,
    conjunctions: FxHashMap<Vec<Lit>, Lit>,
    choices: FxHashMap<[Lit; 3], Lit>,
}

/// Those of the present query, which ends at too many.
#[derive(Default)]
pub struct Conflicts(u32);

impl Callbacks for Conflicts {
    fn on_start(&mut self) {
        self.0 = 0;
    }

    fn on_new_clause(&mut self, _: &[Lit], kind: ClauseKind) {
        self.0 += u32::from(matches!(kind, ClauseKind::Learnt));
    }

    fn stop(&self) -> bool {
        self.0 > MOST_CONFLICTS
    }
}

impl Gates {
    pub fn new() -> Gates {
        let mut sat = batsat::Solver::default();
        let truth = Lit::new(sat.new_var_default(), true);
        sat.add_clause_reuse(&mut vec![truth]);
        Gates { sat, truth, conjunctions: FxHashMap::default(), choices: FxHashMap::default() }
    }

    pub fn input(&mut self) -> Lit {
        Lit::new(self.sat.new_var_default(), true)
    }

    /// An input that is false unless something needs it.
    pub fn switch(&mut self) -> Lit {
        Lit::new(self.sat.new_var(lbool::FALSE, true), true)
    }

    pub fn constant(&self, value: bool) -> Lit {
        self.truth ^ !value
    }

    pub fn clause(&mut self, literals: impl IntoIterator<Item = Lit>) {
        self.sat.add_clause_reuse(&mut Vec::from_iter(literals));
    }

    pub fn all(&mut self, inputs: impl IntoIterator<Item = Lit>) -> Lit {
        let mut inputs: Vec<Lit> = inputs.into_iter().filter(|&input| input != self.truth).collect();
        inputs.sort_unstable();
        inputs.dedup();
        if inputs.contains(&!self.truth) || inputs.windows(2).any(|pair| pair[0] == !pair[1]) {
            return !self.truth;
        }
        match (&inputs[..], self.conjunctions.get(&inputs)) {
            ([], _) => self.truth,
            (&[known], _) | (_, Some(&known)) => known,
            _ => {
                let output = self.input();
                inputs.iter().for_each(|&input| self.clause([!output, input]));
                self.clause(inputs.iter().map(|&input| !input).chain([output]));
                self.conjunctions.insert(inputs, output);
                output
            }
        }
    }

    pub fn either(&mut self, a: Lit, b: Lit) -> Lit {
        !self.all([!a, !b])
    }

    pub fn choose(&mut self, condition: Lit, then: Lit, otherwise: Lit) -> Lit {
        let key = [condition, then, otherwise];
        if then == otherwise {
            return then;
        } else if key.iter().any(|input| input.var() == self.truth.var()) {
            let arms = [self.all([condition, then]), self.all([!condition, otherwise])];
            return self.either(arms[0], arms[1]);
        } else if let Some(&known) = self.choices.get(&key) {
            return known;
        }
        let output = self.input();
        for (taken, arm) in [(condition, then), (!condition, otherwise)] {
            self.clause([!taken, !arm, output]);
            self.clause([!taken, arm, !output]);
        }
        self.choices.insert(key, output);
        output
    }

    pub fn same(&mut self, a: Lit, b: Lit) -> Lit {
        self.choose(a, b, !b)
    }

    /// The lowest `width` bits of `value`, the least significant first, as all numbers are.
    pub fn number(&self, value: i128, width: usize) -> Vec<Lit> {
        (0..width).map(|bit| self.constant(value >> bit & 1 == 1)).collect()
    }

    /// Adds `bits`, shifted up by `shift`, to `total`. What outgrows that is lost.
    pub fn add(&mut self, total: &mut [Lit], bits: &[Lit], shift: usize) {
        let mut carry = !self.truth;
        for (at, sum) in total.iter_mut().skip(shift).enumerate() {
            let bit = bits.get(at).copied().unwrap_or(!self.truth);
            let agree = self.same(*sum, bit);
            *sum = self.same(agree, carry);
            carry = self.choose(agree, bit, carry);
        }
    }

    /// For a `limit` that the bits can hold.
    pub fn at_most(&mut self, bits: &[Lit], limit: i128) -> Lit {
        let mut holds = self.truth;
        for (at, &bit) in bits.iter().enumerate() {
            holds = if limit >> at & 1 == 1 { self.either(!bit, holds) } else { self.all([!bit, holds]) };
        }
        holds
    }

    pub fn equal(&mut self, a: &[Lit], b: &[Lit]) -> Lit {
        let zero = !self.truth;
        let bit = |bits: &[Lit], at: usize| bits.get(at).copied().unwrap_or(zero);
        let pairs: Vec<Lit> = (0..a.len().max(b.len())).map(|at| self.same(bit(a, at), bit(b, at))).collect();
        self.all(pairs)
    }
}
