//! A syntax tree into a model: names are resolved, expressions typed, and conveniences expanded.
//!
//! A function that returns `None` has reported why, so callers go on without a second message.

mod arms;
mod bits;
pub(crate) mod build;
mod calls;
mod channels;
mod constants;
mod declarations;
mod expressions;
mod failures;
mod keyed;
mod maps;
mod mentions;
mod messages;
mod names;
mod outline;
mod paths;
mod patterns;
mod protection;
mod protocols;
mod purposes;
mod references;
mod shapes;
mod stubs;
mod texts;
mod time;
mod transfers;
mod types;
mod unannotated;
mod variants;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{ast, limits};
use crate::front::model::*;
use names::SymbolTable;
use outline::Outline;

/// Checks a project in which `defines` replace constants. The model is of no use if there is an error.
pub fn check(
    project: &ast::Declarations,
    defines: &[(String, ast::Expr)],
    sources: Sources,
    with_mentions: bool,
) -> (Model, Vec<Diagnostic>) {
    let mut checker = TypeChecker {
        project,
        defines,
        model: Model { sources, defined: defines.iter().map(|(name, _)| name.clone()).collect(), ..Model::default() },
        errors: vec![],
        warnings: vec![],
        names: SymbolTable::default(),
        mention_log: with_mentions.then(Default::default),
        scope: NameScope::default(),
        outlines: Table::default(),
        summaries: Table::default(),
        homes: FxHashMap::default(),
        declared_params: Table::default(),
        defaults: FxHashMap::default(),
        used_blocks: FxHashSet::default(),
        channels: Default::default(),
        timers: Default::default(),
        literals: FxHashMap::default(),
        cells: 0,
        depth: 0,
        spent: 0,
    };
    checker.declare_data();
    checker.outline_maps();
    checker.resolve_data();
    checker.count_instances();
    checker.protocols();
    checker.maps();
    checker.expand_failures();
    checker.protect();
    checker.properties();
    checker.guides();
    checker.scenarios();
    checker.run_fallbacks();
    checker.generate_environment();
    checker.finish_mentions();
    unannotated::annotate(&mut checker.model);
    // A block is checked for each use.
    let diagnostics = checker.errors.into_iter().chain(checker.warnings);
    (checker.model, diagnostics.unique_by(|it| (it.span, it.message.clone())).collect())
}

struct TypeChecker<'a> {
    project: &'a ast::Declarations,
    defines: &'a [(String, ast::Expr)],
    model: Model,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    names: SymbolTable<'a>,
    mention_log: Option<mentions::MentionLog>,
    scope: NameScope<'a>,
    outlines: Table<MapId, Outline<'a>>,
    summaries: Table<DefinitionId, Expansion>,
    /// The map of each inline protocol that depends on its map.
    homes: FxHashMap<ProtocolId, MapId>,
    /// Those that are written; a protocol may have generated ones behind them.
    declared_params: Table<ProtocolId, &'a [ast::Param]>,
    /// For each declared message, the default of each field.
    defaults: FxHashMap<String, Vec<Option<Expr>>>,
    used_blocks: FxHashSet<usize>,
    channels: channels::Channels<'a>,
    timers: time::Timers,
    /// One node for each integer that is written, which saves a large model much memory.
    literals: FxHashMap<&'a Number, Expr>,
    /// The simple values in all attributes so far.
    cells: usize,
    /// Of the checker's own recursion.
    depth: usize,
    /// Of `limits::EXPANSION`.
    spent: usize,
}

/// What names mean at one place in the text.
#[derive(Default)]
struct NameScope<'a> {
    /// The innermost last; `None` for one whose declaration is wrong.
    locals: Vec<(&'a str, Option<Expr>)>,
    by: Option<AgentRef>,
    map: Option<MapId>,
    /// The summaries of the enclosing protocol's `lets`.
    lets: Vec<Expansion>,
    transfers: transfers::Transfers,
    arms: arms::Arms,
    /// Inside the arguments of a declared message: the parameters that `_` has made so far.
    open_fields: Option<Vec<BindingId>>,
    allows_primes: bool,
    reads_instance: bool,
}

/// An expression as it would be with its definitions and `lets` written out.
#[derive(Clone, Copy, Default)]
struct Expansion {
    depth: usize,
    size: usize,
    reads_state: bool,
}

impl<'a> TypeChecker<'a> {
    fn report<T>(&mut self, diagnostic: Diagnostic) -> Option<T> {
        self.errors.push(diagnostic);
        None
    }

    fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Option<T> {
        self.report(Diagnostic::error(span, message))
    }

    fn advise<T>(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.report(Diagnostic::error(span, message).with_help(help))
    }

    fn error(&mut self, span: Span, message: impl Into<String>) {
        self.errors.push(Diagnostic::error(span, message));
    }

    /// Checks every item, also those behind one that is wrong.
    fn each<I, T>(
        &mut self,
        items: impl IntoIterator<Item = I>,
        mut check: impl FnMut(&mut Self, I) -> Option<T>,
    ) -> Option<Vec<T>> {
        let checked: Vec<_> = items.into_iter().map(|item| check(self, item)).collect();
        checked.into_iter().collect()
    }

    fn within<T>(&mut self, scope: NameScope<'a>, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let checked = check(self);
        self.scope = outer;
        checked
    }

    /// Guards the stack, which chains of declarations that each use a later one would exhaust,
    /// and stops the work once there are more errors than are shown.
    fn deeper<T>(&mut self, span: Span, check: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.errors.len() > limits::MESSAGES {
            return None;
        } else if self.depth > 2 * limits::DEPTH {
            return self.advise(span, "too many declarations here each wait for a later one", "declare them in order");
        }
        self.depth += 1;
        let checked = check(self);
        self.depth -= 1;
        checked
    }

    /// Counts work that can grow faster than the text.
    fn spend(&mut self, amount: usize, span: Span) -> Option<()> {
        let before = self.spent;
        self.spent = before.saturating_add(amount);
        match self.spent {
            ..=limits::EXPANSION => Some(()),
            _ if before > limits::EXPANSION => None,
            _ => self.fail(span, format!("the model expands to more than {} elements", limits::EXPANSION)),
        }
    }

    fn summarize(&self, expr: &Expr) -> Expansion {
        let own = match &*expr.kind {
            ExprKind::Call(definition, _) => self.summaries[*definition],
            // A `let` clause is worked out once, however often it is read.
            ExprKind::Named(index) => Expansion { size: 0, ..self.scope.lets[*index] },
            ExprKind::Attribute(_) | ExprKind::At(..) => Expansion { reads_state: true, ..Expansion::default() },
            _ => Expansion::default(),
        };
        let all = expr.operands().into_iter().map(|operand| self.summarize(operand)).fold(own, |a, b| Expansion {
            depth: a.depth.max(b.depth),
            size: a.size.saturating_add(b.size),
            reads_state: a.reads_state || b.reads_state,
        });
        Expansion { depth: all.depth + 1, size: all.size.saturating_add(1), ..all }
    }

    /// Whether the value is the same in every state and for all parameters.
    fn is_constant(&self, expr: &Expr) -> bool {
        let mut inner = vec![];
        let mut is_free = |part: &Expr| match *part.kind {
            ExprKind::Let(id, ..) | ExprKind::Quantified(_, id, _) => {
                inner.push(id);
                false
            }
            ExprKind::Binding(id) => !inner.contains(&id),
            ExprKind::Named(_) => true,
            _ => false,
        };
        !self.summarize(expr).reads_state && !expr.any(&mut is_free)
    }

    /// The summary of an expression that others will use by name.
    fn reusable(&mut self, expr: &Expr) -> Option<Expansion> {
        let summary = self.summarize(expr);
        if summary.depth > limits::DEPTH || summary.size > limits::EXPANSION {
            let help = format!("the limits are {} levels and {} operations", limits::DEPTH, limits::EXPANSION);
            return self.advise(expr.span, "with the names that it uses written out, this is too large", help);
        }
        Some(summary)
    }
}

/// "1 argument", "2 arguments".
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
