//! Expressions and values in the language's own syntax.

use itertools::Itertools;

use super::*;

impl Model {
    /// The expression with its constants filled in.
    pub fn show(&self, expr: &Expr) -> String {
        self.phrase(expr).to_string()
    }

    fn phrase(&self, expr: &Expr) -> Phrase {
        use ExprKind::*;
        let part = |part: &Expr| Box::new(self.phrase(part));
        let parts = |all: &[Expr]| all.iter().map(|item| self.phrase(item)).collect_vec();
        let binding = |id: &BindingId| spell_value(&self.bindings[*id].name).into_owned();
        match &*expr.kind {
            Constant(value) => Phrase::Literal(expr.ty.clone(), value.clone()),
            Not(operand) => Phrase::Not(part(operand)),
            Negate(operand) => Phrase::Negate(part(operand)),
            Binary(op, left, right) => self.phrase(left).binary(*op, self.phrase(right)),
            If(test, then, otherwise) => Phrase::choice(self.phrase(test), self.phrase(then), self.phrase(otherwise)),
            Quantified(quantifier, id, body) => {
                Phrase::Quantified(*quantifier, vec![format!("{}: {}", binding(id), self.bindings[*id].ty)], part(body))
            }
            Let(id, value, body) => match as_extreme(value, body) {
                Some((name, other)) => Phrase::call(name, vec![self.phrase(value), self.phrase(other)]),
                None => Phrase::Let(binding(id), part(value), part(body)),
            },
            Convert(operand) => Phrase::Convert(expr.ty.clone(), part(operand)),
            Attribute(id) => Phrase::Atom(self.show_attribute(*id, &[])),
            Index(base, index) => match self.show_item(expr) {
                Some(item) => Phrase::Atom(item),
                None => Phrase::Index(part(base), part(index)),
            },
            Binding(id) => Phrase::Atom(binding(id)),
            Named(_) => Phrase::atom(self.sources.text(expr.span)),
            Instance => Phrase::atom("instance"),
            At(map, node, instances) => {
                let map = &self.maps[*map];
                let (map, node) = (spell_value(&map.name), &map.nodes[*node].name);
                let place = match instances {
                    Instances::All => Phrase::Field(Phrase::atom(map).into(), node.clone()),
                    Instances::With(args) => Phrase::Field(Phrase::call(map, parts(args)).into(), node.clone()),
                    Instances::Numbered(_) => Phrase::atom(spell_value(node)),
                };
                Phrase::call("at", vec![place])
            }
            Occupied(..) => Phrase::atom("occupied"),
            Crowded(..) => Phrase::atom("crowded"),
            Next(target) => Phrase::Next(part(target)),
            Call(id, args) => match (self.definitions[*id].name.as_str(), &args[..]) {
                ("", [checked]) => Phrase::Convert(expr.ty.clone(), part(checked)),
                (name, _) => Phrase::call(spell_value(name), parts(args)),
            },
            Expanded { text, is_operation: true, .. } => Phrase::verbatim(self.sources.text(*text)),
            Expanded { text, .. } => Phrase::atom(self.sources.text(*text)),
            Field(keyed, _) if keyed.ty.key().is_some() => self.phrase(keyed),
            Field(record, field) => Phrase::Field(part(record), record.ty.field_name(*field).to_owned()),
            Apply(function, args) => Phrase::Call(part(function), parts(args)),
            List(read, list) => Phrase::List(*read, part(list)),
            Items(items) => Phrase::Atom(expr.ty.show_items(items.iter().map(|item| self.show(item)))),
            Term(name, args) => Phrase::Atom(show_term(name, args.iter().map(|arg| self.show(arg)))),
        }
    }

    /// An item of an attribute; `None` for an item of anything else.
    fn show_item(&self, item: &Expr) -> Option<String> {
        let (mut root, mut indexes) = (item, vec![]);
        while let ExprKind::Index(inner, index) = &*root.kind {
            indexes.push(index);
            root = inner;
        }
        let ExprKind::Attribute(id) = *root.kind else { return None };
        Some(self.show_attribute(id, &indexes.into_iter().rev().map(|index| self.show(index)).collect_vec()))
    }

    /// An attribute or an item of it, with each index behind the agent that it selects: `C[1].x[0]`.
    pub fn show_attribute(&self, id: AttributeId, indexes: &[String]) -> String {
        let attribute = &self.attributes[id];
        let owners = std::iter::successors(attribute.owner, |agent| self.agents[*agent].parent).collect_vec();
        let (mut text, mut indexes, mut start) = (String::new(), indexes.iter(), 0);
        for agent in owners.into_iter().rev().map(|agent| &self.agents[agent]) {
            text += &spell_value(&agent.name[start..]);
            if agent.copies.is_some()
                && let Some(index) = indexes.next()
            {
                text += &format!("[{index}]");
            }
            text.push('.');
            start = agent.name.len() + 1;
        }
        let name = &attribute.name[start..];
        text += &if attribute.generated { name.into() } else { spell_value(name) };
        text.extend(indexes.map(|index| format!("[{index}]")));
        text
    }
}

/// Recognizes what `min` and `max` expand to, and gives the name and the second operand.
pub fn as_extreme<'e>(first: &Expr, body: &'e Expr) -> Option<(&'static str, &'e Expr)> {
    let ExprKind::Let(_, second, choice) = &*body.kind else { return None };
    let ExprKind::If(test, ..) = &*choice.kind else { return None };
    // Written text would have a span of its own.
    let ExprKind::Binary(op, ..) = &*test.kind else { return None };
    (test.span == first.span).then_some((if *op == BinaryOp::LessEqual { "min" } else { "max" }, second))
}

/// As a decimal if that is short, else as a division.
fn show_real(number: &Number) -> String {
    let scaled = |places: usize| Some(number * Number::from(10u64.pow(places as u32))).filter(Number::is_int);
    match (1..=12).find_map(|places| Some((places, scaled(places)?.to_string()))) {
        Some((places, digits)) => {
            let (sign, digits) = digits.split_at(usize::from(digits.starts_with('-')));
            let digits = format!("{digits:0>width$}", width = places + 1);
            let (whole, fraction) = digits.split_at(digits.len() - places);
            format!("{sign}{whole}.{fraction}")
        }
        None => format!("({}.0 / {})", number.numerator(), number.denominator()),
    }
}

fn show_term(name: &str, mut args: impl ExactSizeIterator<Item = String>) -> String {
    let name = spell_value(name);
    if args.len() == 0 { format!("#{name}") } else { format!("#{name}({})", args.join(", ")) }
}

impl Type {
    /// A value of this type. It reads back as an expression, but for a function, which lists its results.
    pub fn show(&self, value: &Value) -> String {
        match (self, value) {
            (_, Value::Bool(value)) => value.to_string(),
            (Type::Real, Value::Number(number)) => show_real(number),
            _ if *self == Type::Text || value.quoted().is_some() => Alphabet::Characters.show(&value.as_text()),
            _ if let Some(((alphabet, _), item)) = self.listed().zip(self.item_name(value)) => alphabet.show(item),
            _ if let Some((case, payload)) = self.case_of(value) => self.show_case(case, payload),
            _ if let Some(ty) = self.key() => {
                let entries = self.entries(value).into_iter().map(|(key, value)| match value {
                    Some(value) => format!("{} -> {}", ty.show(&key), self.part(0).part(0).part(2).show(value)),
                    None => ty.show(&key),
                });
                match entries.collect_vec() {
                    entries if entries.is_empty() => "{}".into(),
                    entries => format!("{{ {} }}", entries.join(", ")),
                }
            }
            (_, Value::Number(number)) => {
                self.item_name(value).map_or(number.to_string(), |name| spell_value(name).into())
            }
            (_, Value::Term(name, args)) => show_term(name, args.iter().map(|arg| Type::Symbolic.show(arg))),
            (_, Value::Items(items)) => {
                self.show_items(items.iter().enumerate().map(|(at, item)| self.part(at).show(item)))
            }
            (Type::Function(params, result), Value::Function(table, default)) => {
                let entries = table.iter().map(|(args, value)| {
                    let args = params.iter().zip(args).map(|(ty, arg)| ty.show(arg)).join(", ");
                    if params.len() == 1 {
                        format!("{args} -> {}", result.show(value))
                    } else {
                        format!("({args}) -> {}", result.show(value))
                    }
                });
                format!("{{ {} }}", entries.chain([format!("else {}", result.show(default))]).join(", "))
            }
            (_, Value::Function(..)) => panic!("a function is no {self}"),
        }
    }

    /// The name of a value of an enum.
    pub fn item_name(&self, value: &Value) -> Option<&str> {
        let Type::Enum(enumeration) = self else { return None };
        enumeration.items.get(usize::try_from(value.as_int()?).ok()?).map(String::as_str)
    }

    fn show_case(&self, case: usize, payload: &Value) -> String {
        let (name, ty) = (spell_value(self.field_name(case + 1)), self.part(case + 1));
        match payload {
            _ if self.inside_optional().is_some() && case == 1 => ty.show(payload),
            Value::Items(fields) if !fields.is_empty() => {
                format!("{name}({})", fields.iter().enumerate().map(|(at, field)| ty.part(at).show(field)).format(", "))
            }
            _ => name.into(),
        }
    }

    pub fn field_name(&self, field: usize) -> &str {
        let Type::Record(record) = self else { panic!("{self} has no fields") };
        &record.fields[field].0
    }

    fn show_items(&self, mut items: impl Iterator<Item = String>) -> String {
        match self {
            Type::Record(_) => format!(
                "{{ {} }}",
                items.enumerate().map(|(at, item)| format!("{}: {item}", spell_value(self.field_name(at)))).join(", ")
            ),
            _ => format!("[{}]", items.join(", ")),
        }
    }
}
