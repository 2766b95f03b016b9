//! The skeleton of an adapter, in Python.

use indexmap::IndexMap;
use itertools::Itertools;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, context};

use super::text::{call, identifier, one_line};
use crate::front::model::Names;
use crate::testing::ioco::{Interface, Route};

/// Python's, and the skeleton's own.
const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except finally \
    for from global if import in is lambda nonlocal not or pass raise return try while with yield \
    sender receiver output write";

/// It has a function to fill in for each input of the model.
pub fn adapter_skeleton(interface: &Interface) -> String {
    let (model, system) = (&interface.project.model, &interface.project.system);
    let variants = system.transitions.ids().flat_map(|id| &interface.appearance(id).variants);
    let mut messages = IndexMap::<_, Vec<&Route>>::new();
    for route in variants.flat_map(|variant| &variant.signals).map(|signal| &*signal.route).unique() {
        messages.entry((route.is_input, &route.name, route.types.len())).or_default().push(route);
    }
    let (mut inputs, mut outputs, mut functions) = (vec![], vec![], Names::default());
    for ((is_input, name, _), routes) in messages {
        if !is_input {
            outputs.push(form(&routes));
            continue;
        }
        let mut taken = Names::default();
        RESERVED.split_whitespace().for_each(|word| taken.reserve(word));
        let fields = routes[0].fields.iter().map(|field| taken.fresh(identifier(field)));
        inputs.push(context! {
            function => functions.fresh(format!("on_{}", identifier(name))),
            // JSON's escapes are Python's too.
            name => serde_json::Value::from(name.as_str()).to_string(),
            params => ["sender", "receiver"].map(String::from).into_iter().chain(fields).collect_vec(),
            form => form(&routes),
        });
    }
    let open = model.attributes.iter().filter(|it| it.initial.is_none() && !it.generated);
    let setup = open.map(|attribute| one_line(&format!("{}: {}", attribute.name, attribute.ty))).collect_vec();
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the default delimiters"));
    let text = environment.render_str(include_str!("adapter.py.j2"), context! { inputs, outputs, setup });
    text.expect("the template is sound")
}

/// The senders, the receivers and the arguments of one message.
fn form(routes: &[&Route]) -> String {
    let (from, to) =
        (routes.iter().map(|it| &it.from).unique().join(" | "), routes.iter().map(|it| &it.to).unique().join(" | "));
    let fields = routes[0].fields.iter().zip(&routes[0].types).map(|(name, ty)| format!("{name}: {ty}"));
    one_line(&format!("{from} -> {to}: {}", call(&routes[0].name, fields)))
}
