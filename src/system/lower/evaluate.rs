//! Expressions as terms over the cells, with the conditions under which their evaluation faults.

use std::borrow::Cow;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::cells::Cells;
use super::leaves::values::{self, Unknowns, choose, widened};
use super::leaves::{self, encode, lists, look_up, points, width};
use super::{Fault, FaultKind};
use crate::front::model::{
    BinaryOp, BindingId, Expr, ExprKind, Instances, ListRead, MapId, Model, NodeId, NodeKind, Protocol, Quantifier,
    Span, Type,
};
use crate::system::control::{Control, InstanceId, Origin, PlaceId};
use crate::system::formula::{Sort, Term};

/// Nested quantifiers are written out as long as that takes at most this many cases in all.
const MAX_CASES: usize = 20_000;

pub struct Evaluator<'p> {
    pub model: &'p Model,
    pub control: &'p Control,
    pub cells: &'p Cells,
    pub instance: Option<InstanceId>,
    pub protocol: Option<&'p Protocol>,
    pub bindings: Vec<(BindingId, Vec<Term>)>,
    /// The cells that a primed attribute reads differently, by position.
    pub next: FxHashMap<usize, Term>,
    /// Everything required so far holds, and nothing has faulted.
    pub alive: Term,
    pub faults: Vec<Fault>,
    pub unknowns: Unknowns,
    /// The conditions under which the current operand is evaluated at all.
    path: Vec<Term>,
    named: FxHashMap<usize, (Vec<Term>, Vec<Fault>)>,
    cases: usize,
}

impl<'p> Evaluator<'p> {
    pub fn new(model: &'p Model, control: &'p Control, cells: &'p Cells, instance: Option<InstanceId>) -> Self {
        Evaluator {
            model,
            control,
            cells,
            instance,
            protocol: None,
            bindings: vec![],
            next: FxHashMap::default(),
            alive: Term::bool(true),
            faults: vec![],
            unknowns: Unknowns::default(),
            path: vec![],
            named: FxHashMap::default(),
            cases: 1,
        }
    }

    /// Evaluation goes on only where `condition` holds.
    pub fn require(&mut self, condition: Term) {
        self.alive = self.alive & condition;
    }

    /// Evaluation stops with a fault where `condition` holds.
    pub fn fault(&mut self, kind: FaultKind, span: Span, condition: Term) {
        if condition.is_false() {
            return;
        }
        let here = Term::all(self.path.iter().copied().chain([condition]));
        let when = self.alive & here;
        if when.is_false() {
            return;
        }
        self.require(!here);
        match self.faults.iter_mut().find(|fault| (fault.kind, fault.span) == (kind, span)) {
            Some(known) => known.when = known.when | when,
            None => self.faults.push(Fault { kind, span, when }),
        }
    }

    /// Evaluates from a clean slate, and gives the faults instead of raising them.
    pub fn apart<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> T) -> (T, Vec<Fault>) {
        let outer = (std::mem::replace(&mut self.alive, Term::bool(true)), std::mem::take(&mut self.path));
        let faults = std::mem::take(&mut self.faults);
        let result = evaluate(self);
        (self.alive, self.path) = outer;
        (result, std::mem::replace(&mut self.faults, faults))
    }

    pub fn raise(&mut self, faults: &[Fault]) {
        faults.iter().for_each(|fault| self.fault(fault.kind, fault.span, fault.when));
    }

    /// The condition of a clause, which is true outside any arm.
    pub fn taken(&mut self, when: Option<&Expr>) -> Term {
        when.map_or(Term::bool(true), |condition| self.scalar(condition))
    }

    /// Evaluates so that faults count only where `condition` holds.
    pub fn under<T>(&mut self, condition: Term, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(condition);
        let result = evaluate(self);
        self.path.pop();
        result
    }

    pub fn with<T>(&mut self, bindings: Vec<(BindingId, Vec<Term>)>, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.bindings.len();
        self.bindings.extend(bindings);
        let result = evaluate(self);
        self.bindings.truncate(outer);
        result
    }

    pub fn scalar(&mut self, expr: &Expr) -> Term {
        self.value(expr)[0]
    }

    /// The value as one of type `ty`; outside it is a `range` fault.
    pub fn fitted(&mut self, expr: &Expr, ty: &Type) -> Vec<Term> {
        let value = self.value(expr);
        self.fit(&expr.ty, ty, &value, expr.span)
    }

    pub fn fit(&mut self, from: &Type, to: &Type, value: &[Term], span: Span) -> Vec<Term> {
        let within = self.unknowns.within(from, to, value);
        self.fault(FaultKind::Range, span, !within);
        values::padded(to, value)
    }

    pub fn value(&mut self, expr: &Expr) -> Vec<Term> {
        match &*expr.kind {
            ExprKind::Constant(value) => encode(&expr.ty, value),
            ExprKind::Attribute(_) | ExprKind::Index(..) | ExprKind::Field(..) | ExprKind::Apply(..) => {
                self.part(expr, false).into_owned()
            }
            ExprKind::Next(target) => self.part(target, true).into_owned(),
            ExprKind::Binding(binding) => self.binding(*binding),
            ExprKind::Expanded { meaning, .. } => self.value(meaning),
            ExprKind::Named(entry) => self.named(*entry),
            ExprKind::Instance => {
                vec![Term::int(self.instance.map_or(0, |instance| self.control.instances[instance].number))]
            }
            ExprKind::At(map, node, instances) => vec![self.at(*map, *node, instances)],
            ExprKind::Crowded(map, node) => {
                let instances = self.control.instances.entries().filter(|(_, running)| running.map == *map);
                let twins =
                    instances.sorted_by_key(|(_, running)| running.number).chunk_by(|(_, running)| running.number);
                let is_crowded = twins.into_iter().map(|(_, twins)| {
                    let places = twins.flat_map(|(instance, _)| self.cells.at(instance, *node));
                    Term::int(1).below(places.fold(Term::int(0), |sum, &place| sum + self.cells.count(place)))
                });
                vec![Term::any(is_crowded.collect_vec())]
            }
            ExprKind::Occupied(stub, plugin) => vec![self.occupied(*stub, *plugin)],
            ExprKind::Not(operand) => vec![!self.scalar(operand)],
            ExprKind::Negate(operand) => vec![-self.scalar(operand)],
            ExprKind::Binary(op, left, right) => vec![self.binary(*op, left, right, expr.span)],
            ExprKind::If(condition, then, otherwise) => match self.scalar(condition) {
                condition if condition.is_true() => self.value(then),
                condition if condition.is_false() => self.value(otherwise),
                condition => {
                    let then = self.under(condition, |this| this.value(then));
                    choose(condition, &then, &self.under(!condition, |this| this.value(otherwise)))
                }
            },
            ExprKind::Quantified(quantifier, binding, body) => vec![self.quantified(*quantifier, *binding, body)],
            ExprKind::Let(binding, value, body) => {
                let value = self.value(value);
                self.with(vec![(*binding, value)], |this| this.value(body))
            }
            ExprKind::Call(definition, args) => {
                let (model, definition) = (self.model, &self.model.definitions[*definition]);
                let args = definition
                    .params
                    .iter()
                    .zip(args)
                    .map(|(&param, arg)| (param, self.fitted(arg, &model.bindings[param].ty)));
                let args = args.collect();
                self.with(args, |this| this.value(&definition.body))
            }
            ExprKind::List(read, list) => self.read_list(*read, list, expr.span),
            ExprKind::Items(items) => {
                let items = items.iter().map(|item| self.value(item)).collect_vec();
                match &expr.ty {
                    Type::List(capacity, _) => {
                        let fits = capacity.unwrap_or(items.len());
                        self.fault(FaultKind::Range, expr.span, Term::bool(items.len() > fits));
                        leaves::list(&expr.ty, items.into_iter().take(fits).collect())
                    }
                    _ => items.concat(),
                }
            }
            ExprKind::Term(name, args) => {
                vec![args.iter().fold(Term::atom(name.clone()), |term, arg| term.apply(self.scalar(arg)))]
            }
            ExprKind::Convert(operand) => {
                let (value, fits) = values::convert(&operand.ty, &expr.ty, &self.value(operand));
                self.fault(FaultKind::Range, expr.span, !fits);
                value
            }
        }
    }

    /// A value inside any number of `Index`, `Field` and `Apply`; with `next`, its attribute is read after the step.
    fn part(&mut self, expr: &Expr, next: bool) -> Cow<'p, [Term]> {
        match &*expr.kind {
            ExprKind::Attribute(attribute) if next => self
                .cells
                .of(*attribute)
                .map(|cell| self.next.get(&cell).copied().unwrap_or(self.cells.vars[cell]))
                .collect(),
            ExprKind::Attribute(attribute) => Cow::Borrowed(&self.cells.vars[self.cells.of(*attribute)]),
            ExprKind::Field(record, field) => {
                let start: usize = (0..*field).map(|before| width(record.ty.part(before))).sum();
                let fields = self.part(record, next);
                self.fault(FaultKind::Index, expr.span, !values::exists(&record.ty, &fields, *field));
                fields[start..start + width(&expr.ty)].to_vec().into()
            }
            ExprKind::Index(whole, index) => {
                let (items, index) = (self.part(whole, next), self.scalar(index));
                let count = if let Type::Array(size, _) = whole.ty { Term::int(size) } else { items[0] };
                self.check_index(index, count, expr.span);
                match whole.ty {
                    Type::Array(0, _) => leaves::defaults(&expr.ty).into(),
                    Type::Array(size, _) => lists::nth(&items, size, index).into(),
                    _ => lists::item(&whole.ty, &items, index).into(),
                }
            }
            ExprKind::Apply(function, args) => {
                let tables = self.part(function, next);
                match self.point(function, args) {
                    TablePoint::Position(position, count) => lists::nth(&tables, count, position).into(),
                    TablePoint::Keys(keys) => look_up(&tables, &keys, &expr.ty).into(),
                }
            }
            _ => self.value(expr).into(),
        }
    }

    pub fn check_index(&mut self, index: Term, count: Term, span: Span) {
        self.fault(FaultKind::Index, span, !(Term::int(0).at_most(index) & index.below(count)));
    }

    pub fn point(&mut self, function: &Expr, args: &[Expr]) -> TablePoint {
        let Type::Function(types, _) = &function.ty else { unreachable!("only a function is applied") };
        let mut point = vec![];
        for (arg, ty) in args.iter().zip(types.iter()) {
            let value = self.value(arg);
            let within = self.unknowns.within(&arg.ty, ty, &value);
            self.fault(FaultKind::Index, arg.span, !within);
            point.extend(value);
        }
        let Some(points) = points(types) else { return TablePoint::Keys(leaves::keys(point)) };
        let digits = point.into_iter().zip(types.iter().flat_map(leaves::shape));
        let position = digits.fold(Term::int(0), |position, (leaf, (_, bounds))| {
            let (low, high) = bounds.finite().unwrap_or((0, 1));
            position * Term::int(high - low + 1) + leaves::as_integer(leaf) - Term::int(low)
        });
        TablePoint::Position(position, points.len())
    }

    fn binding(&mut self, binding: BindingId) -> Vec<Term> {
        if let Some((_, value)) = self.bindings.iter().rfind(|(bound, _)| *bound == binding) {
            return value.clone();
        }
        self.map_parameter(self.instance.expect("a binding that is not in scope belongs to a map"), binding)
    }

    fn map_parameter(&mut self, instance: InstanceId, binding: BindingId) -> Vec<Term> {
        let (model, running) = (self.model, &self.control.instances[instance]);
        let position = model.maps[running.map].params.iter().position(|&param| param == binding);
        let (position, ty) = (position.expect("a parameter of the running map"), &model.bindings[binding].ty);
        match running.origin {
            Origin::Root(ref args) => encode(ty, &args[position]),
            Origin::Plugin { parent, stub, plugin } => {
                let NodeKind::Stub { plugins, .. } = &self.control.node(model, parent, stub).kind else {
                    unreachable!("only a stub has plug-ins")
                };
                let inner = self.instance.replace(parent);
                let value = self.fitted(&plugins[plugin].args[position], ty);
                self.instance = inner;
                value
            }
        }
    }

    fn named(&mut self, entry: usize) -> Vec<Term> {
        let (value, faults) = match self.named.get(&entry) {
            Some(known) => known.clone(),
            None => {
                let (_, expr) = &self.protocol.expect("only a protocol has `let` clauses").lets[entry];
                self.apart(|this| this.value(expr))
            }
        };
        self.raise(&faults);
        self.named.insert(entry, (value.clone(), faults));
        value
    }

    fn occupied(&self, stub: NodeId, plugin: usize) -> Term {
        let inside = self.instance.map_or(&[][..], |instance| self.cells.at(instance, stub));
        let entered = |place: &&PlaceId| {
            let place = self.control.places[**place];
            self.control.enclosing(place.instance, place.node).any(|(instance, _)| {
                matches!(self.control.instances[instance].origin, Origin::Plugin { parent, plugin: entry, .. } if Some(parent) == self.instance && entry == plugin)
            })
        };
        Term::any(inside.iter().filter(entered).map(|&place| self.has_token(place)))
    }

    /// A token is at the place, and no abort is ending it.
    fn has_token(&self, place: PlaceId) -> Term {
        let aborts = self.control.aborted_by.get(&place).into_iter().flatten();
        self.cells.marked(place) & !Term::any(aborts.map(|&abort| self.cells.marked(abort)))
    }

    fn at(&mut self, map: MapId, node: NodeId, instances: &Instances) -> Term {
        let (model, control) = (self.model, self.control);
        let wanted = match instances {
            Instances::All => vec![],
            Instances::With(args) => args.iter().map(|arg| self.value(arg)).collect(),
            Instances::Numbered(number) => vec![self.value(number)],
        };
        let mut cases = vec![];
        for (instance, running) in control.instances.entries().filter(|(_, running)| running.map == map) {
            let meant = match instances {
                Instances::Numbered(_) => wanted[0][0].equals(Term::int(running.number)),
                _ => Term::all(model.maps[map].params.iter().zip(&wanted).map(|(&param, wanted)| {
                    let (value, _) = self.apart(|this| this.map_parameter(instance, param));
                    self.unknowns.equal(&model.bindings[param].ty, &value, wanted)
                })),
            };
            cases.push(meant & Term::any(self.cells.at(instance, node).iter().map(|&place| self.has_token(place))));
        }
        Term::any(cases)
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr, span: Span) -> Term {
        if let BinaryOp::Equal | BinaryOp::NotEqual = op {
            let (a, b) = (self.value(left), self.value(right));
            let equal = self.unknowns.equal(&widened(&left.ty, &right.ty), &a, &b);
            return if op == BinaryOp::Equal { equal } else { !equal };
        }
        let a = self.scalar(left);
        let needed = match op {
            BinaryOp::And | BinaryOp::Implies => a,
            BinaryOp::Or => !a,
            _ => Term::bool(true),
        };
        let b = if needed.is_false() { needed } else { self.under(needed, |this| this.scalar(right)) };
        if let BinaryOp::Divide | BinaryOp::Remainder = op {
            self.fault(FaultKind::Division, span, b.equals(Term::number(0.into(), b.sort())));
        }
        match op {
            BinaryOp::Implies => a.implies(b),
            BinaryOp::Or => a | b,
            BinaryOp::And => a & b,
            BinaryOp::Less => a.below(b),
            BinaryOp::LessEqual => a.at_most(b),
            BinaryOp::Greater => b.below(a),
            BinaryOp::GreaterEqual => b.at_most(a),
            BinaryOp::Add => a + b,
            BinaryOp::Subtract => a - b,
            BinaryOp::Multiply => a * b,
            BinaryOp::Divide => a.divide(b),
            BinaryOp::Remainder => a.remainder(b),
            BinaryOp::Equal | BinaryOp::NotEqual => unreachable!("handled above"),
        }
    }

    /// Runs `each` with every value of `binding`, unless those are too many to write out.
    pub fn for_each_value(&mut self, binding: BindingId, mut each: impl FnMut(&mut Self)) -> bool {
        let ty = &self.model.bindings[binding].ty;
        let Some(values) = ty.values(MAX_CASES / self.cases) else { return false };
        let outer = self.cases;
        self.cases *= values.len().max(1);
        values.iter().for_each(|value| self.with(vec![(binding, encode(ty, value))], &mut each));
        self.cases = outer;
        true
    }

    fn quantified(&mut self, quantifier: Quantifier, binding: BindingId, body: &Expr) -> Term {
        // Both quantifiers go on to the next value while this holds.
        let signed = |term: Term| if quantifier == Quantifier::Forall { term } else { !term };
        let outer = self.path.len();
        let written_out = self.for_each_value(binding, |this| {
            if !this.path[outer..].last().is_some_and(|last| last.is_false()) {
                let goes_on = signed(this.scalar(body));
                this.path.push(goes_on);
            }
        });
        if written_out {
            return signed(Term::all(self.path.split_off(outer)));
        }
        let ty = &self.model.bindings[binding].ty;
        let unknown = self.unknowns.value(ty);
        let (goes_on, faults) =
            self.apart(|this| signed(this.with(vec![(binding, unknown.clone())], |this| this.scalar(body))));
        // A range is gone through in order, so a fault counts only if every earlier value lets it go on.
        let reached = match ty {
            Type::Range(..) if !faults.is_empty() => {
                let earlier = self.unknowns.leaf(Sort::Int, leaves::bounds(ty));
                let smooth = goes_on & !Term::any(faults.iter().map(|fault| fault.when));
                earlier.below(unknown[0]).implies(smooth.replace(unknown[0], earlier)).forall(earlier)
            }
            _ => Term::bool(true),
        };
        for fault in faults {
            self.fault(fault.kind, fault.span, unknown.iter().copied().fold(fault.when & reached, Term::exists));
        }
        signed(unknown.into_iter().fold(goes_on, Term::forall))
    }

    fn read_list(&mut self, read: ListRead, list: &Expr, span: Span) -> Vec<Term> {
        let items = self.part(list, false);
        let empty = items[0].equals(Term::int(0));
        let position = match read {
            ListRead::Len => return vec![items[0]],
            ListRead::Empty => return vec![empty],
            ListRead::Head => Term::int(0),
            ListRead::Tail => items[0] - Term::int(1),
        };
        self.fault(FaultKind::EmptyList, span, empty);
        lists::item(&list.ty, &items, position)
    }
}

/// Where a function keeps its result for some arguments.
#[derive(Clone, PartialEq)]
pub enum TablePoint {
    /// One of so many results that lie side by side.
    Position(Term, usize),
    Keys(Vec<Term>),
}
