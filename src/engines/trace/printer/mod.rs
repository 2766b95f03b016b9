//! Formulas over cells, in the model's own syntax.

mod cells;
mod layout;
mod terms;

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::names;
use super::plain::{has_function, items};
use crate::engines::transformer::{project, without_quantifiers};
use crate::front::model::{AttributeId, BinaryOp, Id, ListRead, Phrase, Quantifier, Type};
use crate::system::formula::{Bounds, Op, Sort, Substitution, Term, pin};
use crate::system::lower::{Project, leaves};
use layout::{Accessor, Leaf};
pub use terms::Vocabulary;
use terms::selection;

/// A formula that takes more operators and names than this, besides its known values, is not written.
const MOST_PARTS: usize = 200_000;

pub struct Printer<'a> {
    project: &'a Project,
    layout: Rc<[Option<Leaf>]>,
    /// What callers call their own variables, and quantifiers theirs.
    names: FxHashMap<Term, String>,
    /// The types of those among the callers' that are enums.
    enums: FxHashMap<Term, Type>,
    /// The cells to which the formula at hand gives one value.
    pinned: FxHashMap<Term, Term>,
    /// The cells that hold the cases of variants.
    tags: FxHashSet<Term>,
    /// What it says about the lengths of lists and the cases of variants. That is written before anything that relies on it.
    lengths: Term,
    room: usize,
    /// Quantified variables are numbered after a prefix with which no name of the model is.
    prefix: OnceCell<Option<String>>,
    declared: usize,
}

impl<'a> Printer<'a> {
    pub fn new(project: &'a Project) -> Self {
        let layout = layout::layout(project);
        Printer {
            project,
            tags: layout.iter().flatten().flat_map(Leaf::tags).collect(),
            layout: layout.into(),
            names: FxHashMap::default(),
            enums: FxHashMap::default(),
            pinned: FxHashMap::default(),
            lengths: Term::bool(true),
            room: 0,
            prefix: OnceCell::new(),
            declared: 0,
        }
    }

    /// A term of any sort, with `names` for the variables that are no cells. `None` if it cannot be written, or is
    /// too long.
    pub fn term(&mut self, term: Term, names: impl IntoIterator<Item = (Term, String)>) -> Option<String> {
        self.reset(names);
        Some(self.phrase(term)?.to_string())
    }

    /// Likewise, where some of the named variables hold items of `enums`.
    pub fn typed_term(
        &mut self,
        term: Term,
        names: impl IntoIterator<Item = (Term, String)>,
        enums: impl IntoIterator<Item = (Term, Type)>,
    ) -> Option<String> {
        self.enums.extend(enums);
        let text = self.term(term, names);
        self.enums.clear();
        text
    }

    /// What `formula` says about the model's own attributes. Other variables are projected away.
    pub fn formula(&mut self, formula: Term) -> Option<String> {
        self.states(FxHashMap::default(), self.without_hidden(formula))
    }

    /// The variables that the model has no name for.
    fn hidden(&self, formula: Term) -> Vec<Term> {
        Term::variables([formula]).into_iter().filter(|&variable| self.leaf(variable).is_none()).collect()
    }

    pub(super) fn without_hidden(&self, formula: Term) -> Term {
        let hidden = self.hidden(formula);
        if hidden.is_empty() { formula } else { project(formula, &hidden) }
    }

    /// The states in which some cells have `known` values, and `formula` holds for some values of its hidden variables.
    pub(super) fn states(&mut self, known: FxHashMap<Term, Term>, formula: Term) -> Option<String> {
        self.reset([]);
        self.pinned = known;
        let rest = self.pin(formula);
        let mut parts = vec![];
        for (attribute, declared) in self.project.model.attributes.entries().filter(|(_, it)| !it.generated) {
            self.known_values(attribute, &declared.ty, self.project.cells.of(attribute), &mut vec![], &mut parts)?;
        }
        let (mut declarations, mut bound) = (vec![], vec![]);
        for variable in self.hidden(rest) {
            declarations.push(self.declare(variable)?);
            if let Bounds { low: Some(low), high: None } = variable.bounds() {
                bound.push(Phrase::atom(&self.names[&variable]).binary(BinaryOp::GreaterEqual, Phrase::int(low)));
            }
        }
        let last_variable = |part: Term| (Term::variables([part]).last().copied(), part);
        for (_, part) in rest.conjuncts().into_iter().map(last_variable).sorted() {
            let is_bound = !self.hidden(part).is_empty();
            if is_bound { &mut bound } else { &mut parts }.push(self.phrase(part)?);
        }
        if !bound.is_empty() {
            parts.push(Phrase::Quantified(Quantifier::Exists, declarations, Phrase::all(bound).into()));
        }
        Some(Phrase::all(parts).to_string())
    }

    fn reset(&mut self, names: impl IntoIterator<Item = (Term, String)>) {
        (self.names, self.lengths, self.room) = (names.into_iter().collect(), Term::bool(true), MOST_PARTS);
        self.pinned.clear();
        self.declared = 0;
    }

    fn leaf(&self, variable: Term) -> Option<&Leaf> {
        self.layout.get(variable.cell()?.index())?.as_ref()
    }

    fn is_length(&self, term: Term) -> bool {
        self.leaf(term).is_some_and(|leaf| leaf.ty.is_none())
    }

    fn is_length_test(&self, condition: Term) -> bool {
        matches!(*condition.literal().0.args(), [subject] if self.is_length(subject))
            || !self.tags.is_empty() && pin(condition).is_some_and(|(cell, _)| self.tags.contains(&cell))
    }

    /// Notes the cells that have one value, and gives the rest of the formula with those values put in.
    fn pin(&mut self, formula: Term) -> Term {
        let mut rest = formula;
        loop {
            let found = rest.conjuncts().into_iter().filter_map(pin).collect_vec();
            if found.is_empty() {
                break;
            }
            self.pinned.extend(found.iter().copied());
            rest = Substitution::new(found).apply(rest);
        }
        let known = self.pinned.iter().filter(|&(cell, _)| self.is_length(*cell) || self.tags.contains(cell));
        let known = known.map(|(cell, value)| cell.equals(*value));
        let tests = rest.conjuncts().into_iter().filter(|&part| self.is_length_test(part));
        self.lengths = Term::all(known.chain(tests));
        // A slot or table with a known value in a list of unknown length is no part of a known value.
        let is_loose = |cell: &Term| {
            self.leaf(*cell).is_some_and(|leaf| {
                leaf.accesses.iter().any(|access| match access {
                    Accessor::Fixed(_) | Accessor::Payload(..) => false,
                    Accessor::Slot(length, _) | Accessor::Position(length) => !self.pinned.contains_key(length),
                    Accessor::Point(_) => true,
                })
            })
        };
        let loose = self.pinned.keys().copied().filter(is_loose).collect_vec();
        let equations = loose.into_iter().filter_map(|cell| Some(cell.equals(self.pinned.remove(&cell)?)));
        let rest = Term::all(equations.chain([rest]));
        let rest = self.by_entries(rest);
        let unused = Term::subterms([rest]).into_iter().filter_map(|slot| Some((slot, self.blank_if_unused(slot)?)));
        Substitution::new(unused).apply(rest)
    }

    /// `formula` with each equation of tables as one of their entries, which often frees it of a quantifier.
    fn by_entries(&self, formula: Term) -> Term {
        let equations = Term::subterms([formula]).into_iter().filter_map(|part| match (part.op(), part.args()) {
            (Op::Equal, &[left, right]) if matches!(left.sort(), Sort::Table(_)) => {
                Some((part, self.pointwise(left, right)))
            }
            _ => None,
        });
        match Substitution::new(equations).apply(formula) {
            same if same == formula => same,
            spelled_out => without_quantifiers(spelled_out),
        }
    }

    /// What a slot or an entry holds if its list is known to have no item there, or its variant another case.
    fn blank_if_unused(&self, slot: Term) -> Option<Term> {
        let (cell, keys) = selection(slot);
        let leaf = self.leaf(cell).filter(|_| !matches!(slot.sort(), Sort::Table(_)))?;
        let is_unused = |access: &Accessor| match (access, &keys[..]) {
            (&Accessor::Slot(length, at), []) => self.is_refuted(Term::int(at).below(length)),
            (&Accessor::Payload(_, tag, case), []) if self.tags.contains(&tag) => {
                self.is_refuted(tag.equals(Term::int(case)))
            }
            (&Accessor::Position(length), &[at]) => self.is_refuted(Term::int(0).at_most(at) & at.below(length)),
            _ => false,
        };
        let ty = leaf.ty.as_ref().unwrap_or(&Type::Int);
        leaf.accesses.iter().any(is_unused).then(|| leaves::encode(ty, &ty.default_value())[0])
    }

    /// Adds equations for the pinned ones among `cells`, a part of an attribute: one for each largest part.
    fn known_values(
        &mut self,
        attribute: AttributeId,
        ty: &Type,
        cells: Range<usize>,
        selectors: &mut Vec<String>,
        parts: &mut Vec<Phrase>,
    ) -> Option<()> {
        let (model, vars) = (&self.project.model, &self.project.cells.vars[cells.clone()]);
        let copies = names::lineage(model, model.attributes[attribute].owner).iter().filter_map(|it| it.copies).count();
        let values: Option<Vec<Term>> = vars.iter().map(|var| self.pinned.get(var).copied()).collect();
        match (values, ty) {
            (Some(values), _) if selectors.len() >= copies && !has_function(ty) => {
                let name = Phrase::Atom(names::attribute(model, attribute, selectors));
                let value = leaves::decode(ty, &values);
                parts.push(match ty {
                    Type::Bool if values[0].is_true() => name,
                    Type::Bool => !name,
                    Type::List(..) if items(&value).is_empty() => Phrase::List(ListRead::Empty, name.into()),
                    _ => name.equals(Phrase::Literal(ty.clone(), value)),
                });
            }
            (_, Type::Array(size, item)) => {
                let width = leaves::width(item);
                for at in 0..*size {
                    selectors.push(format!("[{at}]"));
                    self.known_values(
                        attribute,
                        item,
                        cells.start + at * width..cells.start + (at + 1) * width,
                        selectors,
                        parts,
                    )?;
                    selectors.pop();
                }
            }
            _ => {
                for &var in vars {
                    let Some(&value) = self.pinned.get(&var).filter(|_| self.blank_if_unused(var).is_none()) else {
                        continue;
                    };
                    for equation in self.pointwise(var, value).conjuncts() {
                        parts.push(self.phrase(equation)?);
                    }
                }
            }
        }
        Some(())
    }

    /// Names a quantified variable, and gives its declaration.
    fn declare(&mut self, variable: Term) -> Option<String> {
        let is_taken = |prefix: &String| {
            let is_numbered = |text: &str| {
                text.match_indices(prefix)
                    .any(|(at, _)| text[at + prefix.len()..].starts_with(|next: char| next.is_ascii_digit()))
            };
            self.project.model.sources.iter().any(|file| is_numbered(&file.text))
        };
        let prefix = self.prefix.get_or_init(|| (1..).map(|length| "v".repeat(length)).find(|it| !is_taken(it)));
        self.declared += 1;
        let name = format!("{}{}", prefix.as_ref()?, self.declared);
        self.names.insert(variable, name.clone());
        let ty = match variable.bounds().finite() {
            Some((low, high)) => Type::Range(low, high),
            None => type_of(variable.sort()),
        };
        Some(format!("{name}: {ty}"))
    }
}

fn type_of(mut sort: Sort) -> Type {
    let mut args = vec![];
    while let Sort::Table(&(key, value)) = sort {
        args.push(type_of(key));
        sort = value;
    }
    let scalar = match sort {
        Sort::Bool => Type::Bool,
        Sort::Real => Type::Real,
        Sort::Symbolic => Type::Symbolic,
        Sort::Int | Sort::Table(_) => Type::Int,
    };
    if args.is_empty() { scalar } else { Type::Function(args.into(), scalar.into()) }
}
