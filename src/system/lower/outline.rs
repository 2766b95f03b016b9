//! Which cells correspond to each other: those of the instances of a map, and the items of an array or a list.
//!
//! It only guides the search for symmetry, which proves what it finds.

use itertools::Itertools;

use super::{Cell, Cells, Role, leaves};
use crate::front::model::{Id, Model, Table, Type};
use crate::system::control::{Control, PlaceId};
use crate::system::formula::{CellId, Term};

#[derive(Debug, Default)]
pub struct Outline {
    /// The cells that stand for the same places in different instances of a map.
    tokens: Vec<Vec<CellId>>,
    attributes: Vec<Attribute>,
}

#[derive(Debug)]
struct Attribute {
    first_cell: usize,
    ty: Type,
    /// If it is a channel: for each kind of message, the fields of an item that it fills.
    messages: Option<Vec<Vec<usize>>>,
}

/// Where a cell lies.
#[derive(Clone)]
pub struct Position {
    pub cell: CellId,
    /// The first of the cells that differ from it only in their indexes.
    pub column: CellId,
    pub indexes: Vec<Index>,
    /// It holds a value, and is not the padding of a list or of another case of a variant.
    pub presence: Term,
    /// Its type is a range of integers.
    pub is_number: bool,
}

#[derive(Clone, Copy)]
pub struct Index {
    /// None for one that cannot be the number of a copy, such as a position in a list.
    pub axis: Option<Axis>,
    pub value: usize,
}

/// One way to index cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Axis {
    Instances,
    /// An array, by its first cell and the number of indexes before its own.
    Items(CellId, usize),
}

impl Outline {
    pub fn new(model: &Model, control: &Control, cells: &Cells, table: &Table<CellId, Cell>) -> Outline {
        let drawn = |&place: &PlaceId| {
            let place = &control.places[place];
            (control.instances[place.instance].map, place.node, place.holds)
        };
        let tokens = table.entries().filter_map(|(id, cell)| match &cell.role {
            Role::Lane(places) => Some((places.iter().map(drawn).collect_vec(), id)),
            Role::Count(place) => Some((vec![drawn(place)], id)),
            Role::Data(..) | Role::Monitor => None,
        });
        let attributes = model.attributes.entries().map(|(id, attribute)| Attribute {
            first_cell: cells.of(id).start,
            ty: attribute.ty.clone(),
            messages: model.channels.iter().find(|channel| channel.queue == id).map(|channel| channel.fields.clone()),
        });
        Outline { tokens: tokens.into_group_map().into_values().sorted().collect(), attributes: attributes.collect() }
    }

    /// The number of instances of each token, and the size of each attribute that is an array.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        let arrays = self.attributes.iter().filter_map(|attribute| items(&attribute.ty).map(|(size, _)| size));
        self.tokens.iter().map(Vec::len).chain(arrays)
    }

    /// The position of each cell, with an axis wherever there are so many `copies`. `vars` has a term for each cell.
    pub fn positions(&self, copies: usize, vars: &[Term]) -> Vec<Position> {
        let mut walk = Walk { copies, vars, messages: None, found: vec![] };
        for cells in &self.tokens {
            walk.tokens(cells);
        }
        for Attribute { first_cell, ty, messages } in &self.attributes {
            walk.messages = messages.as_deref();
            let cell = CellId::new(*first_cell);
            walk.value(ty, Position::new(cell, cell, vec![]));
        }
        walk.found
    }
}

/// The size and the item type of an array, or of a function of one argument that is kept as one.
fn items(ty: &Type) -> Option<(usize, &Type)> {
    match ty {
        Type::Array(size, item) => Some((*size, item)),
        Type::Function(args, result) if args.len() == 1 => Some((leaves::points(args)?.len(), result)),
        _ => None,
    }
}

impl Position {
    fn new(cell: CellId, column: CellId, indexes: Vec<Index>) -> Position {
        Position { cell, column, indexes, presence: Term::bool(true), is_number: false }
    }

    /// That of the part of a value that begins so many cells further on.
    fn part(&self, offset: usize, presence: Term) -> Position {
        let [cell, column] = [self.cell, self.column].map(|cell| CellId::new(cell.index() + offset));
        Position { cell, column, presence: self.presence & presence, ..self.clone() }
    }

    fn item(&self, index: Index, width: usize) -> Position {
        let cell = CellId::new(self.cell.index() + index.value * width);
        Position { cell, indexes: [&self.indexes[..], &[index]].concat(), ..self.clone() }
    }
}

struct Walk<'a> {
    copies: usize,
    vars: &'a [Term],
    messages: Option<&'a [Vec<usize>]>,
    found: Vec<Position>,
}

impl Walk<'_> {
    /// There may be one instance for each copy, for each pair of copies, or several in a row for each.
    fn tokens(&mut self, cells: &[CellId]) {
        let each = cells.len() / self.copies;
        for (at, &cell) in cells.iter().enumerate() {
            let indexes = match cells.len() % self.copies {
                0 => vec![
                    Index { axis: Some(Axis::Instances), value: at / each },
                    Index { axis: (each == self.copies).then_some(Axis::Instances), value: at % each },
                ],
                _ => vec![Index { axis: None, value: at }],
            };
            self.found.push(Position::new(cell, cells[0], indexes));
        }
    }

    fn value(&mut self, ty: &Type, at: Position) {
        match ty {
            _ if let Some((size, item)) = items(ty) => {
                let axis = (size == self.copies).then_some(Axis::Items(at.column, at.indexes.len()));
                let width = leaves::width(item);
                (0..size).for_each(|value| self.value(item, at.item(Index { axis, value }, width)));
            }
            Type::List(Some(capacity), item) => {
                let (length, messages) = (self.vars[at.cell.index()], self.messages.take());
                self.found.push(at.clone());
                for value in 0..*capacity {
                    let slots = at.part(1, Term::int(value).below(length));
                    self.compound(item, slots.item(Index { axis: None, value }, leaves::width(item)), messages);
                }
                self.messages = messages;
            }
            Type::Record(_) => self.compound(ty, at, None),
            _ if leaves::width(ty) == 1 => self.found.push(Position { is_number: matches!(ty, Type::Range(..)), ..at }),
            _ => {}
        }
    }

    /// A value that may be a record, in which case its first field may tell which of the others are there.
    fn compound(&mut self, ty: &Type, at: Position, messages: Option<&[Vec<usize>]>) {
        let Type::Record(record) = ty else { return self.value(ty, at) };
        let mut offset = 0;
        for (field, (_, part)) in record.fields.iter().enumerate() {
            let is_case = |case: usize| self.vars[at.cell.index()].equals(Term::int(case));
            let presence = match messages {
                Some(kinds) if kinds.iter().any(|fields| fields.contains(&field)) => {
                    Term::any(kinds.iter().positions(|fields| fields.contains(&field)).map(is_case))
                }
                _ if field > 0 && ty.cases().is_some() => is_case(field - 1),
                _ => Term::bool(true),
            };
            self.value(part, at.part(offset, presence));
            offset += leaves::width(part);
        }
    }
}
