//! Text into a syntax tree, by the grammar in `grammar/ucm.pest`.

mod declarations;
mod errors;
mod expressions;
mod forms;
mod maps;

use pest::Parser as _;
use pest::iterators::Pairs;

use super::ast::{Declarations, Expr, Name};
use super::limits;
use super::tokens::{LexemeKind, is_space, tokens};
use crate::front::model::{Diagnostic, FileId, Span, unquote};

#[derive(pest_derive::Parser)]
#[grammar = "grammar/ucm.pest"]
pub(super) struct Grammar;

type Pair<'t> = pest::iterators::Pair<'t, Rule>;
type Parsed<T> = Result<T, Diagnostic>;

/// Adds the declarations of one file to `project`, and returns its syntax errors.
pub fn parse(file: FileId, text: &str, project: &mut Declarations) -> Vec<Diagnostic> {
    let mut builder = TreeBuilder { file, offset: 0, depth: 0, project };
    let mut errors = vec![];
    while errors.len() <= limits::MESSAGES {
        let start = builder.offset;
        let error = match Grammar::parse(Rule::next_declaration, &text[start..]) {
            Ok(mut pairs) => {
                let Some(pair) = pairs.next().filter(|pair| pair.as_rule() != Rule::EOI) else { break };
                let end = start + pair.as_span().end();
                let built = builder.declaration(pair);
                builder.offset = end;
                let Err(error) = built else { continue };
                error
            }
            Err(_) => {
                let error = errors::explain(Rule::next_declaration, file, text, start);
                let position = error.span.map_or(text.len(), |span| span.start as usize);
                builder.offset = errors::next_declaration(text, start, position);
                error
            }
        };
        errors.push(error);
        let end = if errors.len() > limits::MESSAGES { text.len() } else { builder.offset };
        builder.project.unread.push(Span { file, start: start as u32, end: end as u32 });
    }
    errors
}

/// A text that is one expression, such as the value of a `-D` option.
pub fn parse_expression(file: FileId, text: &str, project: &mut Declarations) -> Parsed<Expr> {
    match Grammar::parse(Rule::lone_expr, text) {
        Ok(pairs) => TreeBuilder { file, offset: 0, depth: 0, project }.expr(Parts(pairs).next()),
        Err(_) => Err(errors::explain(Rule::lone_expr, file, text, 0)),
    }
}

struct TreeBuilder<'p> {
    file: FileId,
    /// Where in the file the text that was parsed starts.
    offset: usize,
    depth: usize,
    project: &'p mut Declarations,
}

/// The children of a pair, taken from left to right.
struct Parts<'t>(Pairs<'t, Rule>);

impl<'t> Parts<'t> {
    fn of(pair: Pair<'t>) -> Self {
        Self(pair.into_inner())
    }

    fn next(&mut self) -> Pair<'t> {
        self.0.next().expect("the grammar requires this part")
    }

    fn take(&mut self, rule: Rule) -> Option<Pair<'t>> {
        self.0.peek().filter(|pair| pair.as_rule() == rule).and_then(|_| self.0.next())
    }

    fn has(&mut self, rule: Rule) -> bool {
        self.take(rule).is_some()
    }
}

impl TreeBuilder<'_> {
    /// Without the space and comments that the pair's last token took.
    fn span(&self, pair: &Pair) -> Span {
        let text = pair.as_str().trim_end_matches(is_space);
        let may_end_in_comment =
            text.ends_with("*/") || text.rsplit('\n').next().is_some_and(|line| line.contains("//"));
        let length = match may_end_in_comment {
            true => {
                tokens(text, 0).filter(|token| token.kind != LexemeKind::Comment).last().map_or(0, |token| token.end())
            }
            false => text.len(),
        };
        let start = self.offset + pair.as_span().start();
        Span { file: self.file, start: start as u32, end: (start + length) as u32 }
    }

    fn name(&self, pair: Pair) -> Name {
        Name { text: unquote(pair.as_str()), span: self.span(&pair) }
    }

    fn string(&self, pair: Pair) -> Parsed<Name> {
        let span = self.span(&pair);
        match serde_json::from_str(&pair.as_str().replace('\t', "\\t")) {
            Ok(text) => Ok(Name { text, span }),
            Err(_) => Err(Diagnostic::error(span, "this string has a control character or an unknown escape")
                .with_help(r#"write a backslash as \\, a quote as \" and a line break as \n"#)),
        }
    }

    /// Builds the next part, if it is a `rule`.
    fn optional<'t, T>(
        &mut self,
        parts: &mut Parts<'t>,
        rule: Rule,
        build: impl FnOnce(&mut Self, Pair<'t>) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        parts.take(rule).map(|pair| build(self, pair)).transpose()
    }

    /// Builds something one level down, which counts as `levels` of an expression.
    fn nested<T>(&mut self, at: &Pair, levels: usize, build: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth + levels > limits::DEPTH {
            return Err(errors::too_deep(self.span(at)));
        }
        self.depth += levels;
        let built = build(self);
        self.depth -= levels;
        built
    }
}
