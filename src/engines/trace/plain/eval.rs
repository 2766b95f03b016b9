//! The value of an expression in a state.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;

use itertools::Itertools;

use super::values::{self, Key, Path, number};
use super::{Checker, Fault, Halt, State};
use crate::front::model::{
    BinaryOp, BindingId, Expr, ExprKind, Instances, MapId, NodeId, NodeKind, Protocol, Quantifier, Span, Type, Value,
    operations,
};
use crate::system::control::{Holds, InstanceId, Origin};
use crate::system::lower::FaultKind;

/// After so many operations in one scope, what is left is undecided.
const MOST_OPERATIONS: u32 = 20_000_000;

type Evaluated<'a> = Result<Cow<'a, Value>, Halt>;

/// What names stand for. Whatever reads a parameter with no value is undecided.
#[derive(Clone)]
pub struct Scope<'a> {
    pub(super) checker: &'a Checker<'a>,
    pub state: &'a State,
    next: Option<&'a State>,
    instance: Option<InstanceId>,
    pub lets: &'a [(String, Expr)],
    bound: Vec<(BindingId, Value)>,
    operations: Rc<Cell<u32>>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(checker: &'a Checker<'a>, state: &'a State) -> Self {
        Scope { checker, state, next: None, instance: None, lets: &[], bound: vec![], operations: Rc::default() }
    }

    /// With the parameters of this running map.
    pub fn within(&self, instance: InstanceId) -> Self {
        Scope { instance: Some(instance), ..self.clone() }
    }

    /// With the `let`s of a protocol, and the values of its parameters.
    pub fn applying(&self, protocol: &'a Protocol, args: &[(BindingId, Value)]) -> Self {
        Scope { lets: &protocol.lets, bound: args.to_vec(), ..self.clone() }
    }

    pub fn binding(&self, binding: BindingId, value: Value) -> Self {
        let mut inner = self.clone();
        inner.bound.push((binding, value));
        inner
    }

    /// With the state that primed attributes read.
    pub(super) fn leading_to(&self, next: &'a State) -> Self {
        Scope { next: Some(next), ..self.clone() }
    }

    pub fn holds(&self, condition: &Expr) -> Result<bool, Halt> {
        Ok(*self.eval(condition)? == Value::Bool(true))
    }

    /// Whether the arm that a clause stands in is taken. Outside any arm, it is.
    pub fn takes(&self, when: Option<&Expr>) -> Result<bool, Halt> {
        when.map_or(Ok(true), |condition| self.holds(condition))
    }

    pub fn value(&self, expr: &Expr) -> Result<Value, Halt> {
        self.eval(expr).map(Cow::into_owned)
    }

    fn values(&self, exprs: &[Expr]) -> Result<Vec<Value>, Halt> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    fn eval<'s>(&'s self, expr: &'s Expr) -> Evaluated<'s> {
        if self.operations.get() >= MOST_OPERATIONS {
            return Err(Halt::Undecided(expr.span));
        }
        self.operations.update(|count| count + 1);
        Ok(Cow::Owned(match &*expr.kind {
            ExprKind::Constant(value) => return Ok(Cow::Borrowed(value)),
            ExprKind::Attribute(_) | ExprKind::Index(..) | ExprKind::Field(..) | ExprKind::Apply(..) => {
                return self.read(expr, self.state);
            }
            ExprKind::Next(target) => return self.read(target, self.next.ok_or(Halt::Undecided(expr.span))?),
            ExprKind::Binding(binding) => return self.lookup(*binding, expr.span),
            ExprKind::Expanded { meaning, .. } => return self.eval(meaning),
            ExprKind::Named(entry) => return self.eval(&self.lets[*entry].1),
            ExprKind::If(condition, then, otherwise) => {
                return self.eval(if self.holds(condition)? { then } else { otherwise });
            }
            ExprKind::Instance => {
                let instance = self.instance.ok_or(Halt::Undecided(expr.span))?;
                Value::int(self.checker.control.instances[instance].number as i128)
            }
            ExprKind::At(map, node, instances) => Value::Bool(self.at(*map, *node, instances, expr.span)?),
            ExprKind::Crowded(map, node) => Value::Bool(self.is_crowded(*map, *node)),
            ExprKind::Occupied(stub, plugin) => Value::Bool(self.is_occupied(*stub, *plugin)),
            ExprKind::Not(operand) => Value::Bool(!self.holds(operand)?),
            ExprKind::Negate(operand) => Value::Number(-number(&*self.eval(operand)?)),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right, expr)?,
            ExprKind::Quantified(quantifier, binding, body) => {
                Value::Bool(self.quantified(*quantifier, *binding, body, expr.span)?)
            }
            ExprKind::Let(binding, value, body) => self.binding(*binding, self.value(value)?).value(body)?,
            ExprKind::Call(definition, args) => {
                let definition = &self.checker.model.definitions[*definition];
                let mut inner = self.clone();
                for (&param, arg) in definition.params.iter().zip(args) {
                    inner.bound.push((param, self.argument(param, arg)?));
                }
                inner.value(&definition.body)?
            }
            ExprKind::List(read, list) => operations::read_list(*read, &*self.eval(list)?)
                .ok_or_else(|| fault(FaultKind::EmptyList, expr.span, "the list is empty".into()))?,
            ExprKind::Items(parts) => match (operations::assemble(&expr.ty, self.values(parts)?), &expr.ty) {
                (list, Type::List(Some(most), _)) if parts.len() > *most => return Err(outside(&list, expr, &expr.ty)),
                (items, _) => items,
            },
            ExprKind::Term(name, args) => Value::Term(name.clone(), self.values(args)?),
            ExprKind::Convert(operand) => {
                let value = self.eval(operand)?;
                values::convert(&value, &operand.ty, &expr.ty).ok_or_else(|| outside(&value, operand, &expr.ty))?
            }
        }))
    }

    /// The value of `arg`, which must be one of its parameter's type.
    pub(super) fn argument(&self, param: BindingId, arg: &Expr) -> Result<Value, Halt> {
        let (value, ty) = (self.value(arg)?, &self.checker.model.bindings[param].ty);
        if values::fits(ty, &value) { Ok(value) } else { Err(outside(&value, arg, ty)) }
    }

    fn lookup(&self, binding: BindingId, span: Span) -> Evaluated<'_> {
        if let Some((_, value)) = self.bound.iter().rfind(|(known, _)| *known == binding) {
            return Ok(Cow::Borrowed(value));
        }
        self.map_parameter(self.instance.ok_or(Halt::Undecided(span))?, binding, span).map(Cow::Owned)
    }

    fn map_parameter(&self, instance: InstanceId, param: BindingId, span: Span) -> Result<Value, Halt> {
        let Checker { model, control, .. } = self.checker;
        let instance = &control.instances[instance];
        let at = model.maps[instance.map].params.iter().position(|&known| known == param);
        let at = at.ok_or(Halt::Undecided(span))?;
        match instance.origin {
            Origin::Root(ref args) => Ok(args[at].clone()),
            Origin::Plugin { parent, stub, plugin } => {
                let NodeKind::Stub { plugins, .. } = &self.checker.node(parent, stub).kind else {
                    unreachable!("a plug-in is entered through a stub")
                };
                self.within(parent).argument(param, &plugins[plugin].args[at])
            }
        }
    }

    /// A part of an attribute in `state`. Its indexes are read in the scope's own state.
    fn read<'s>(&'s self, expr: &'s Expr, state: &'s State) -> Evaluated<'s> {
        let outer = match &*expr.kind {
            ExprKind::Attribute(attribute) => return Ok(Cow::Borrowed(state.value(*attribute))),
            ExprKind::Index(outer, _) | ExprKind::Field(outer, _) | ExprKind::Apply(outer, _) => outer,
            _ => return self.eval(expr),
        };
        let (outer, key) = (self.read(outer, state)?, self.key(expr)?);
        if let Some((variant, wanted)) = expr.as_payload()
            && variant.ty.case_of(&outer).is_some_and(|(case, _)| case != wanted)
        {
            let message = format!("{} has no `{}`", variant.ty.show(&outer), variant.ty.field_name(wanted + 1));
            return Err(fault(FaultKind::Index, expr.span, message));
        }
        let part = match outer {
            Cow::Borrowed(outer) => key.get(outer).map(Cow::Borrowed),
            Cow::Owned(outer) => key.get(&outer).cloned().map(Cow::Owned),
        };
        part.ok_or_else(|| no_such_item(expr.span))
    }

    /// The cells that an effect's target stands for.
    pub fn locate(&self, target: &Expr) -> Result<Path, Halt> {
        match &*target.kind {
            // A variant is only ever written as a whole.
            ExprKind::Field(variant, _) if variant.ty.cases().is_some() => Err(Halt::Undecided(target.span)),
            ExprKind::Attribute(attribute) => Ok(Path { attribute: *attribute, keys: vec![] }),
            ExprKind::Index(outer, _) | ExprKind::Field(outer, _) | ExprKind::Apply(outer, _) => {
                let path = self.locate(outer)?.join(self.key(target)?);
                self.state.get(&path).is_some().then_some(path).ok_or_else(|| no_such_item(target.span))
            }
            _ => Err(Halt::Undecided(target.span)),
        }
    }

    fn key(&self, part: &Expr) -> Result<Key, Halt> {
        match &*part.kind {
            ExprKind::Field(_, field) => Ok(Key::At(*field)),
            ExprKind::Index(outer, index) => match outer.ty {
                Type::Array(size, _) => self.index(index, size, part.span).map(Key::At),
                _ => self.position(index, part.span).map(Key::At),
            },
            ExprKind::Apply(Expr { ty: Type::Function(domain, _), .. }, args) => {
                let point = self.values(args)?;
                match domain.iter().zip(&point).find(|(ty, arg)| !values::fits(ty, arg)) {
                    Some((ty, arg)) => {
                        let message = format!("the argument {} is outside {ty}", ty.show(arg));
                        Err(fault(FaultKind::Index, part.span, message))
                    }
                    None => Ok(Key::Point(point)),
                }
            }
            _ => unreachable!("only items, fields and points have keys"),
        }
    }

    /// An index into `size` items.
    pub(super) fn index(&self, index: &Expr, size: usize, span: Span) -> Result<usize, Halt> {
        let value = self.eval(index)?;
        value.as_int().and_then(|at| usize::try_from(at).ok()).filter(|&at| at < size).ok_or_else(|| {
            fault(FaultKind::Index, span, format!("the index {} is outside 0..{}", number(&value), size as i128 - 1))
        })
    }

    /// A position in a list whose length is yet to be seen.
    pub(super) fn position(&self, position: &Expr, span: Span) -> Result<usize, Halt> {
        self.eval(position)?.as_int().and_then(|at| usize::try_from(at).ok()).ok_or_else(|| no_such_item(span))
    }

    fn binary(&self, op: BinaryOp, left: &Expr, right: &Expr, whole: &Expr) -> Result<Value, Halt> {
        let first = self.eval(left)?;
        if let Some(result) = operations::short_circuit(op, &first) {
            return Ok(result);
        }
        operations::binary(op, &left.ty, &first, &*self.eval(right)?)
            .ok_or_else(|| fault(FaultKind::Division, whole.span, "the divisor is zero".into()))
    }

    /// Among endless values, one can settle the matter, but no number of them can rule it out.
    fn quantified(&self, quantifier: Quantifier, binding: BindingId, body: &Expr, span: Span) -> Result<bool, Halt> {
        let decisive = quantifier == Quantifier::Exists;
        let candidates = self.cases(quantifier, binding, body);
        let mut complete = candidates.complete;
        for value in candidates.items {
            match self.binding(binding, value).holds(body) {
                Ok(truth) if truth == decisive => return Ok(decisive),
                Ok(_) => {}
                Err(Halt::Undecided(_)) => complete = false,
                Err(fault) if complete => return Err(fault),
                // A value that was not tried may have ended the evaluation before this one.
                Err(_) => break,
            }
        }
        if complete { Ok(!decisive) } else { Err(Halt::Undecided(span)) }
    }

    /// The nodes at which tokens rest, and the stubs around those.
    fn resting(&self) -> impl Iterator<Item = (InstanceId, NodeId)> {
        let control = self.checker.control;
        let is_aborted =
            |place| control.aborted_by.get(place).into_iter().flatten().any(|&by| self.state.count(by) > 0);
        let places =
            self.state.marking.keys().filter(move |&place| !is_aborted(place)).map(|&place| control.places[place]);
        places.filter(|place| place.holds != Holds::Triggers).flat_map(|it| control.enclosing(it.instance, it.node))
    }

    /// Whether two tokens are at the node in one running copy of the map.
    fn is_crowded(&self, map: MapId, node: NodeId) -> bool {
        let control = self.checker.control;
        let mut copies = self.state.marking.iter().flat_map(|(&place, &count)| {
            let (place, running) = (control.places[place], &control.instances[control.places[place].instance]);
            let is_there = (running.map, place.node) == (map, node) && place.holds != Holds::Triggers;
            std::iter::repeat_n(running.number, if is_there { count as usize } else { 0 })
        });
        !copies.all_unique()
    }

    fn is_occupied(&self, entered: NodeId, entry: usize) -> bool {
        self.resting().any(|(instance, _)| match self.checker.control.instances[instance].origin {
            Origin::Plugin { parent, stub, plugin } => (Some(parent), stub, plugin) == (self.instance, entered, entry),
            Origin::Root(_) => false,
        })
    }

    fn at(&self, map: MapId, node: NodeId, instances: &Instances, span: Span) -> Result<bool, Halt> {
        let Checker { model, control, .. } = self.checker;
        let wanted = match instances {
            Instances::All => vec![],
            Instances::With(args) => self.values(args)?,
            Instances::Numbered(number) => vec![self.value(number)?],
        };
        for (instance, _) in
            self.resting().filter(|&(instance, at)| control.instances[instance].map == map && at == node)
        {
            let found = match instances {
                Instances::All => vec![],
                Instances::With(_) => model.maps[map]
                    .params
                    .iter()
                    .map(|&param| self.map_parameter(instance, param, span))
                    .try_collect()?,
                Instances::Numbered(_) => vec![Value::int(control.instances[instance].number as i128)],
            };
            if found == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub(super) fn fault(kind: FaultKind, span: Span, message: String) -> Halt {
    Halt::Fault(Fault { kind, span, message })
}

pub(super) fn no_such_item(span: Span) -> Halt {
    fault(FaultKind::Index, span, "the list has no item at that position".into())
}

/// The fault of `value`, which `source` gave, not being one of `ty`.
pub(super) fn outside(value: &Value, source: &Expr, ty: &Type) -> Halt {
    fault(FaultKind::Range, source.span, format!("the value {} is outside {ty}", source.ty.show(value)))
}
