//! Finds blocks of cells that can be exchanged at will, such as the copies of an agent.
//!
//! Candidates come from colour refinement: cells that the rules use alike get one colour, and the cells that
//! stand out when one of them is singled out are its block. Nothing rests on that guess. A family counts only
//! if a swap and a rotation of its blocks, which generate every order, map the rules and targets onto
//! themselves. States that differ by an order of blocks then have the same futures, up to that order.

use std::hash::Hash;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::engines::explore::concrete::layout::Family;
use crate::engines::explore::concrete::machine::{Effect, Machine, Rule};
use crate::engines::explore::concrete::scalars::{bits, range};
use crate::front::model::Id;
use crate::stable_hash;
use crate::system::formula::{CellId, Op, Substitution, Term};

const ROUNDS: usize = 3;
/// The most visits to terms that the whole search for symmetry may make.
const MAX_WORK: usize = 20_000_000;
/// A block is sorted as one signed word.
const MAX_BLOCK_BITS: u32 = 63;

pub fn families(machine: &Machine) -> Vec<Family> {
    let stored = machine.stored();
    let graph = TermGraph::new(machine);
    let plain = machine
        .vars
        .entries()
        .map(|(cell, var)| mix((var.sort(), var.bounds(), machine.lanes.contains(&cell))))
        .collect();
    let colours = graph.refine(plain);
    let classes = stored.iter().copied().into_group_map_by(|cell| colours[cell.index()]);
    let mut classes = classes
        .into_values()
        .filter(|class| class.len() > 1)
        .sorted_by_key(|class| (std::cmp::Reverse(class.len()), class[0]))
        .collect_vec();
    let (mut families, mut work) = (vec![], 0);
    while let Some(leaders) = classes.first().cloned() {
        work += leaders.len() * ROUNDS * graph.terms.len();
        if work > MAX_WORK {
            break;
        }
        let block = |leader: &CellId| {
            let mut marked = colours.clone();
            marked[leader.index()] += 1;
            let marked = graph.refine(marked);
            let alike = classes.iter().filter(|class| class.len() == leaders.len());
            alike.filter_map(|class| odd_one(class, &marked)).collect_vec()
        };
        let family: Family = leaders.iter().map(block).collect();
        let members: FxHashSet<CellId> = family.iter().flatten().chain(&leaders).copied().collect();
        classes.retain(|class| !members.contains(&class[0]));
        let size: u32 = family[0].iter().filter_map(|&cell| range(machine.vars[cell])).map(bits).sum();
        let well_formed = family.iter().map(Vec::len).all_equal() && family.iter().flatten().all_unique();
        if well_formed && (1..=MAX_BLOCK_BITS).contains(&size) && is_symmetric(machine, &family) {
            families.push(family);
        }
    }
    families
}

/// The one cell of `class` whose colour differs from the rest. Of two that differ, the lesser colour
/// is taken: that picks corresponding cells whichever leader was singled out.
fn odd_one(class: &[CellId], colours: &[u64]) -> Option<CellId> {
    let colour = |cell: &CellId| colours[cell.index()];
    match class {
        [a, b] => (colour(a) != colour(b)).then(|| if colour(a) < colour(b) { *a } else { *b }),
        _ => class
            .iter()
            .copied()
            .into_group_map_by(colour)
            .into_values()
            .filter(|alike| alike.len() == 1)
            .flatten()
            .exactly_one()
            .ok(),
    }
}

fn is_symmetric(machine: &Machine, family: &Family) -> bool {
    let rules: FxHashSet<(Term, &Effect)> = machine.rules.iter().map(|rule| (rule.guard, &rule.effect)).collect();
    let preserved = |blocks: &[Vec<CellId>]| {
        let rotation =
            blocks.iter().circular_array_windows().flat_map(|[from, to]| from.iter().copied().zip(to.iter().copied()));
        let moved: FxHashMap<CellId, CellId> = rotation.collect();
        let image = |cell: CellId| moved.get(&cell).copied().unwrap_or(cell);
        let mut renaming = Substitution::new(moved.iter().map(|(&from, &to)| (machine.vars[from], machine.vars[to])));
        let has_image = |rule: &Rule| {
            let effect = rule.effect.renamed(image, &mut renaming);
            rules.contains(&(renaming.apply(rule.guard), &effect))
        };
        let kind = |cell: CellId| (machine.vars[cell].sort(), machine.vars[cell].bounds());
        moved.iter().all(|(&from, &to)| kind(from) == kind(to)) && machine.rules.iter().all(has_image)
    };
    preserved(&family[..2]) && preserved(family)
}

fn mix(value: impl Hash) -> u64 {
    let hash = stable_hash::hash(value);
    (hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// The terms of all rules, operands first, without what depends on the order of cells: negation and signs.
struct TermGraph<'a> {
    machine: &'a Machine,
    terms: Vec<TermVertex>,
    index: FxHashMap<Term, usize>,
}

struct TermVertex {
    cell: Option<CellId>,
    label: u64,
    /// Each with its role.
    operands: Vec<(u64, usize)>,
}

impl<'a> TermGraph<'a> {
    fn new(machine: &'a Machine) -> Self {
        let mut graph = TermGraph { machine, terms: vec![], index: FxHashMap::default() };
        for term in Term::subterms(machine.rules.iter().flat_map(Rule::terms)) {
            if let (atom, false) = term.literal() {
                graph.index.insert(term, graph.index[&atom]);
                continue;
            }
            let role = |at: usize| match term.op() {
                Op::And | Op::Equal | Op::Multiply | Op::Sum(..) => 0,
                Op::Ite => u64::from(at > 0),
                _ => at as u64,
            };
            let label = match term.op() {
                Op::Is(_) | Op::AtMost(_) if term.args()[0].name().is_some() => mix(term.op()),
                Op::Number(_) | Op::Bool(_) => mix(term.op()),
                op => mix(std::mem::discriminant(op)),
            };
            let operands = term.args().iter().enumerate().map(|(at, arg)| (role(at), graph.index[arg])).collect();
            graph.index.insert(term, graph.terms.len());
            graph.terms.push(TermVertex { cell: term.cell(), label, operands });
        }
        graph
    }

    fn refine(&self, colours: Vec<u64>) -> Vec<u64> {
        (0..ROUNDS).fold(colours, |colours, _| self.recolour(&colours))
    }

    /// Each cell's colour, mixed with a sum over all places where it is used.
    fn recolour(&self, colours: &[u64]) -> Vec<u64> {
        let mut shapes: Vec<u64> = vec![];
        for TermVertex { cell, label, operands } in &self.terms {
            let own = cell.map_or(*label, |cell| colours[cell.index()]);
            shapes.push(mix(operands
                .iter()
                .fold(own, |sum, &(role, operand)| sum.wrapping_add(mix((role, shapes[operand]))))));
        }
        let (mut contexts, mut uses) = (vec![0u64; shapes.len()], vec![0u64; colours.len()]);
        let add = |sum: &mut u64, part: u64| *sum = sum.wrapping_add(part);
        for rule in &self.machine.rules {
            let target = if let Effect::Meets(target) = rule.effect { target } else { usize::MAX };
            let write = |&(cell, value): &(CellId, Term)| mix((colours[cell.index()], shapes[self.index[&value]]));
            let shape =
                rule.writes().iter().map(write).fold(mix((target, shapes[self.index[&rule.guard]])), u64::wrapping_add);
            add(&mut contexts[self.index[&rule.guard]], mix(shape));
            for written in rule.writes() {
                add(&mut contexts[self.index[&written.1]], mix((shape, write(written))));
                add(&mut uses[written.0.index()], mix((write(written), shape)));
            }
        }
        // Contexts are passed down linearly, so it makes no difference which terms happen to be shared.
        for (at, TermVertex { cell, operands, .. }) in self.terms.iter().enumerate().rev() {
            let context = contexts[at];
            cell.iter().for_each(|cell| add(&mut uses[cell.index()], context));
            operands.iter().for_each(|&(role, operand)| {
                add(&mut contexts[operand], context.wrapping_mul(mix((role, shapes[at])) | 1))
            });
        }
        colours.iter().zip(uses).map(mix).collect()
    }
}
