//! The cells of a project: first those that count tokens, then the leaves of each attribute.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Cell, Role, leaves};
use crate::front::model::{AttributeId, Id, Model, NodeId, Table};
use crate::system::control::{Control, Holds, InstanceId, MAX_TOKENS, Need, PlaceId};
use crate::system::formula::{Bounds, CellId, Name, Sort, Term};

#[derive(Clone, Debug)]
pub struct Cells {
    /// The variable of each cell.
    pub vars: Vec<Term>,
    attributes: Table<AttributeId, Range<usize>>,
    places: Table<PlaceId, Home>,
    inside: FxHashMap<(InstanceId, NodeId), Vec<PlaceId>>,
}

#[derive(Clone, Copy, Debug)]
enum Home {
    /// Marked while the cell has this value.
    Lane(Term, usize),
    Count(Term),
    NeverMarked,
}

impl Cells {
    pub fn new(model: &Model, control: &Control) -> (Cells, Table<CellId, Cell>) {
        let mut table: Table<CellId, Cell> = Table::default();
        let mut add = |(sort, bounds), initial, role| {
            let var = Term::var(Name::Cell(CellId::new(table.len())), sort, bounds);
            table.push(Cell { var, initial, role });
            var
        };
        let up_to = |most: usize| (Sort::Int, Bounds::between(0, most as i128));
        let first: FxHashMap<PlaceId, i32> = control.start.changes.iter().copied().collect();
        let mut places: Table<PlaceId, Home> = control.places.iter().map(|_| Home::NeverMarked).collect();
        let lanes = control.lanes();
        for lane in &lanes.lanes {
            let marked = lane.iter().position(|place| first.contains_key(place)).unwrap_or(lane.len());
            let var = add(up_to(lane.len()), Some(Term::int(marked)), Role::Lane(lane.clone()));
            lane.iter().enumerate().for_each(|(position, &place)| places[place] = Home::Lane(var, position));
        }
        for &place in &lanes.counted {
            let count = first.get(&place).copied().unwrap_or(0);
            places[place] =
                Home::Count(add(up_to(MAX_TOKENS.max(count) as usize), Some(Term::int(count)), Role::Count(place)));
        }
        let mut next = lanes.lanes.len() + lanes.counted.len();
        let mut attributes = Table::default();
        for (id, attribute) in model.attributes.entries() {
            let initial = attribute.initial.as_ref().map(|value| leaves::encode(&attribute.ty, value));
            let shape = leaves::shape(&attribute.ty);
            attributes.push(next..next + shape.len());
            next += shape.len();
            for (leaf, shape) in shape.into_iter().enumerate() {
                add(shape, initial.as_ref().map(|leaves| leaves[leaf]), Role::Data(id, leaf));
            }
        }
        let mut inside: FxHashMap<_, Vec<PlaceId>> = FxHashMap::default();
        for (id, place) in control.places.entries().filter(|(_, place)| place.holds != Holds::Triggers) {
            control.enclosing(place.instance, place.node).for_each(|node| inside.entry(node).or_default().push(id));
        }
        (Cells { vars: table.iter().map(|cell| cell.var).collect(), attributes, places, inside }, table)
    }

    /// The positions of an attribute's cells.
    pub fn of(&self, attribute: AttributeId) -> Range<usize> {
        self.attributes[attribute].clone()
    }

    /// The number of tokens or triggers on a place.
    pub fn count(&self, place: PlaceId) -> Term {
        match self.places[place] {
            Home::Lane(..) => leaves::as_integer(self.marked(place)),
            Home::Count(var) => var,
            Home::NeverMarked => Term::int(0),
        }
    }

    pub fn marked(&self, place: PlaceId) -> Term {
        match self.places[place] {
            Home::Lane(var, position) => var.equals(Term::int(position)),
            _ => Term::int(0).below(self.count(place)),
        }
    }

    /// The places whose tokens are at the node, or inside it if it is a stub.
    pub fn at(&self, instance: InstanceId, node: NodeId) -> &[PlaceId] {
        self.inside.get(&(instance, node)).map_or(&[], Vec::as_slice)
    }

    /// Some token rests where it may not stay for ever.
    pub fn waiting(&self, model: &Model, control: &Control, table: &[Cell]) -> Term {
        let busy = |place: PlaceId| !control.is_idle(model, place);
        Term::any(table.iter().map(|cell| match &cell.role {
            Role::Lane(places) => {
                let calm =
                    (0..=places.len()).filter(|&position| places.get(position).is_none_or(|&place| !busy(place)));
                !Term::any(calm.map(|position| cell.var.equals(Term::int(position))))
            }
            Role::Count(place) if busy(*place) => self.marked(*place),
            _ => Term::bool(false),
        }))
    }

    /// A token is at `from`, and `needs` hold.
    pub fn allow(&self, from: PlaceId, needs: &[Need]) -> Term {
        let needs = Term::all(needs.iter().map(|need| self.need(need)));
        match self.places[from] {
            Home::Lane(var, position) => self.marked(from) & needs.replace(var, Term::int(position)),
            _ => self.marked(from) & needs,
        }
    }

    fn need(&self, need: &Need) -> Term {
        match *need {
            Need::AtLeast(place, least) => Term::int(least).at_most(self.count(place)),
            Need::Surplus(place, other, least) => match self.places[place] {
                Home::Lane(..) => {
                    let with = |tokens: i32| self.count(other).at_most(Term::int(tokens - least));
                    self.marked(place).ite(with(1), with(0))
                }
                _ => Term::int(least).at_most(self.count(place) - self.count(other)),
            },
            Need::NotAll(ref needs) => !Term::all(needs.iter().map(|need| self.need(need))),
            Need::Empty(ref places) => !Term::any(places.iter().map(|&place| self.marked(place))),
        }
    }

    /// The new value of each cell that `changes` touch. That of a counter may exceed its bounds.
    pub fn change(&self, changes: &[(PlaceId, i32)]) -> Vec<(Term, Term)> {
        let mut writes: Vec<(Term, Term)> = vec![];
        for &(place, change) in changes {
            match self.places[place] {
                Home::Lane(var, position) if change > 0 => {
                    writes.retain(|&(written, _)| written != var);
                    writes.push((var, Term::int(position)));
                }
                Home::Lane(var, _) if writes.iter().all(|&(written, _)| written != var) => {
                    writes.push((var, Term::int(var.bounds().high.expect("a lane has a last value"))));
                }
                Home::Count(var) => writes.push((var, var + Term::int(change))),
                _ => {}
            }
        }
        writes
    }
}
