//! Sets of places that hold at most one token between them, so that one small number can stand for each set.
//!
//! The proof is the structural concurrency relation of a Petri net (Kovalyov and Esparza): two places
//! can be marked together only if they are at first, or a move marks both, or a move marks one while
//! the other can be marked together with all that the move needs. Ignoring guards only adds pairs.

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use petgraph::unionfind::UnionFind;

use super::{Control, Move, Need, PlaceId};
use crate::front::model::Id;

/// The relation is quadratic; in a larger group of connected, concurrent places each gets a counter.
const MAX_GROUP: usize = 20_000;

#[derive(Default)]
pub struct Lanes {
    pub lanes: Vec<Vec<PlaceId>>,
    /// Places that may hold several tokens. A place in neither list is never marked.
    pub counted: Vec<PlaceId>,
}

/// A move as the places that it takes and marks, numbered within their group, once for each token.
#[derive(Default)]
struct Firing {
    before: Vec<usize>,
    after: Vec<usize>,
    /// The places that it needs to be empty.
    empty: Vec<usize>,
}

impl Control {
    pub fn lanes(&self) -> Lanes {
        let firings = self.moves.iter().map(firing).collect_vec();
        let mut connected = UnionFind::new(self.places.len());
        for Firing { before, after, .. } in &firings {
            for &place in before.iter().chain(after) {
                connected.union(before[0], place);
            }
        }
        let mut groups: Vec<(Vec<PlaceId>, Vec<Firing>)> = self.places.iter().map(|_| Default::default()).collect();
        let group = connected.into_labeling();
        let mut local = vec![];
        for place in self.places.ids() {
            let (members, firings) = &mut groups[group[place.index()]];
            local.push(members.len());
            members.push(place);
            if firings.is_empty() {
                firings.push(Firing::default());
            }
        }
        for &(place, count) in &self.start.changes {
            groups[group[place.index()]].1[0].after.extend(tokens(local[place.index()], count));
        }
        for Firing { before, after, mut empty } in firings {
            let own = group[before[0]];
            empty.retain(|&place| group[place] == own);
            let [before, after, empty] =
                [before, after, empty].map(|all| all.into_iter().map(|it| local[it]).collect());
            groups[own].1.push(Firing { before, after, empty });
        }
        let mut lanes = Lanes::default();
        for (members, firings) in groups
            .iter()
            .filter(|(_, firings)| firings.iter().any(|firing| !firing.after.is_empty()))
            .sorted_by_key(|(members, _)| members[0])
        {
            lanes.add(members, firings);
        }
        lanes
    }
}

impl Lanes {
    fn add(&mut self, members: &[PlaceId], firings: &[Firing]) {
        if firings.iter().all(|firing| firing.after.len() <= 1) {
            return self.lanes.push(members.to_vec());
        }
        if members.len() > MAX_GROUP {
            return self.counted.extend(members);
        }
        let (marked, together) = concurrency(members.len(), firings);
        let mut lanes: Vec<(Vec<PlaceId>, FixedBitSet)> = vec![];
        let mut lane_of = vec![None; members.len()];
        for (place, source) in marked {
            if together[place].contains(place) {
                self.counted.push(members[place]);
                continue;
            }
            // A token that keeps its lane makes for steps that touch one cell.
            let mut candidates = source.and_then(|source| lane_of[source]).into_iter().chain(0..lanes.len());
            let lane = candidates.find(|&lane| !lanes[lane].1.contains(place)).unwrap_or(lanes.len());
            lanes.resize(lanes.len().max(lane + 1), (vec![], FixedBitSet::new()));
            lanes[lane].0.push(members[place]);
            lanes[lane].1.union_with(&together[place]);
            lane_of[place] = Some(lane);
        }
        self.lanes.extend(lanes.into_iter().map(|(places, _)| places));
    }
}

/// The places that can be marked, each with the place that its first token came from, and for each
/// place those that can be marked together with it: itself, if it can hold two tokens.
fn concurrency(places: usize, firings: &[Firing]) -> (Vec<(usize, Option<usize>)>, Vec<FixedBitSet>) {
    let mut together = vec![FixedBitSet::with_capacity(places); places];
    let (mut marked, mut order) = (FixedBitSet::with_capacity(places), vec![]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for Firing { before, after, empty } in firings {
            let compatible = before.iter().array_combinations().all(|[&a, &b]| together[a].contains(b));
            if !compatible || !before.iter().all(|&place| marked.contains(place)) {
                continue;
            }
            let mut bystanders =
                before.first().map_or_else(|| FixedBitSet::with_capacity(places), |&first| together[first].clone());
            before.iter().for_each(|&place| bystanders.intersect_with(&together[place]));
            empty.iter().for_each(|&place| bystanders.remove(place));
            for (position, &place) in after.iter().enumerate() {
                if !marked.put(place) {
                    order.push((place, before.first().copied()));
                    changed = true;
                }
                let siblings = after[..position].iter().copied().filter(|&other| !together[place].contains(other));
                for other in bystanders.difference(&together[place]).chain(siblings).collect_vec() {
                    together[place].insert(other);
                    together[other].insert(place);
                    changed = true;
                }
            }
        }
    }
    (order, together)
}

fn firing(step: &Move) -> Firing {
    let mut counts = std::collections::BTreeMap::from([(step.from, 1)]);
    let mut empty = vec![];
    for need in &step.needs {
        match *need {
            Need::AtLeast(place, least) | Need::Surplus(place, _, least) => {
                let count = counts.entry(place).or_default();
                *count = least.max(*count);
            }
            Need::Empty(ref places) => empty.extend(places.iter().map(|place| place.index())),
            Need::NotAll(_) => {}
        }
    }
    let others = counts.iter().filter(|(place, _)| **place != step.from);
    let before = tokens(step.from.index(), counts[&step.from])
        .chain(others.flat_map(|(place, &count)| tokens(place.index(), count)))
        .collect();
    for &(place, change) in &step.passage.changes {
        *counts.entry(place).or_default() += change;
    }
    Firing { before, empty, after: counts.iter().flat_map(|(place, &count)| tokens(place.index(), count)).collect() }
}

/// The relation tells apart only none, one and several.
fn tokens(place: usize, count: i32) -> impl Iterator<Item = usize> {
    std::iter::repeat_n(place, count.clamp(0, 2) as usize)
}
