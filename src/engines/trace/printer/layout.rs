//! How the model's syntax reaches each cell of an attribute. This mirrors `lower::leaves`.

use std::sync::Arc;

use itertools::Itertools;

use crate::front::model::{AttributeId, Type, spell};
use crate::system::formula::Term;
use crate::system::lower::{Project, leaves};

pub struct Leaf {
    pub attribute: AttributeId,
    pub accesses: Vec<Accessor>,
    /// None for the length of a list.
    pub ty: Option<Type>,
}

impl Leaf {
    /// The cells that must have some case for it to exist, if it lies in no list or table.
    pub fn tags(&self) -> Vec<Term> {
        let tag = |access: &Accessor| match access {
            Accessor::Fixed(_) => Some(None),
            Accessor::Payload(_, tag, _) => Some(Some(*tag)),
            _ => None,
        };
        self.accesses.iter().map(tag).collect::<Option<Vec<_>>>().into_iter().flatten().flatten().collect()
    }
}

#[derive(Clone)]
pub enum Accessor {
    /// An item, field or point, as text.
    Fixed(String),
    /// A payload, as text, of the variant with this cell for its case, and the case in which it exists.
    Payload(String, Term, usize),
    /// This slot of the bounded list with this length cell.
    Slot(Term, usize),
    /// The position that the next key gives, in the unbounded list with this length cell.
    Position(Term),
    /// The point that the next keys give.
    Point(Arc<[Type]>),
}

/// A leaf for each cell that the model can name.
pub fn layout(project: &Project) -> Vec<Option<Leaf>> {
    let mut layout: Vec<Option<Leaf>> = project.cells.vars.iter().map(|_| None).collect();
    for (attribute, declared) in project.model.attributes.entries().filter(|(_, declared)| !declared.generated) {
        let mut cells = project.cells.of(attribute);
        walk(&declared.ty, &mut vec![], &mut |accesses, ty| {
            let cell = cells.next().expect("a cell for each leaf");
            layout[cell] = Some(Leaf { attribute, accesses: accesses.to_vec(), ty: ty.cloned() });
            project.cells.vars[cell]
        });
    }
    layout
}

type Visit<'a> = dyn FnMut(&[Accessor], Option<&Type>) -> Term + 'a;

/// Visits the leaves in order. `visit` gives the cell of each.
fn walk(ty: &Type, accesses: &mut Vec<Accessor>, visit: &mut Visit) {
    let parts: Vec<(Accessor, &Type)> = match ty {
        Type::Array(size, item) => (0..*size).map(|at| (Accessor::Fixed(format!("[{at}]")), &**item)).collect(),
        Type::Record(record) if ty.cases().is_some() => {
            let field = |name| format!(".{}", spell(name));
            accesses.push(Accessor::Fixed(field(&record.fields[0].0)));
            let tag = visit(accesses, Some(ty.part(0)));
            accesses.pop();
            let payloads = record.fields[1..].iter().enumerate();
            payloads.map(|(case, (name, payload))| (Accessor::Payload(field(name), tag, case), payload)).collect()
        }
        _ if let Some(keys) = ty.key() => {
            let texts = ty.keys().into_iter().map(|key| format!("[{}]", keys.show(&key)));
            texts.map(|text| (Accessor::Fixed(text), ty.part(0).part(0))).collect()
        }
        Type::Record(record) => {
            record.fields.iter().map(|(field, ty)| (Accessor::Fixed(format!(".{}", spell(field))), ty)).collect()
        }
        Type::List(capacity, item) => match (visit(accesses, None), capacity) {
            (length, Some(capacity)) => (0..*capacity).map(|at| (Accessor::Slot(length, at), &**item)).collect(),
            (length, None) => vec![(Accessor::Position(length), item)],
        },
        Type::Function(args, result) => match leaves::points(args) {
            Some(points) => {
                let texts = points.iter().map(|point| args.iter().zip(point).map(|(ty, arg)| ty.show(arg)).join(", "));
                texts.map(|text| (Accessor::Fixed(format!("({text})")), &**result)).collect()
            }
            None => vec![(Accessor::Point(args.clone()), result)],
        },
        _ => {
            visit(accesses, Some(ty));
            return;
        }
    };
    for (access, part) in parts {
        accesses.push(access);
        walk(part, accesses, visit);
        accesses.pop();
    }
}
