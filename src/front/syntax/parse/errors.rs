//! Syntax errors in the user's terms, and where to go on after one.

use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use pest::Parser;

use super::{Grammar, Rule};
use crate::front::model::{Diagnostic, FileId, Span};
use crate::front::syntax::tokens::{Lexeme, LexemeKind, tokens};
use crate::front::syntax::{foreign, limits};

pub(super) fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this is nested too deeply").with_help(format!(
        "an expression may have {} levels, a type, a component or a protocol {}",
        limits::DEPTH,
        limits::NESTING
    ))
}

/// Why `rule` does not match `text` at `offset`.
pub(super) fn explain(rule: Rule, file: FileId, text: &str, offset: usize) -> Diagnostic {
    let span = |start: usize, end: usize| Span { file, start: start as u32, end: end as u32 };
    let mut words = tokens(text, offset).filter(|token| token.kind != LexemeKind::Comment).peekable();
    let Some((position, mut expected)) = furthest_attempt(rule, &text[offset..]) else {
        return too_deep(words.peek().map_or(span(offset, offset), |token| span(token.start, token.end())));
    };
    let position = offset + position;
    let mut previous = None;
    let found = words.find(|token| {
        let is_it = token.end() > position || token.kind == LexemeKind::Unclosed;
        previous = if is_it { previous } else { Some(*token) };
        is_it
    });
    if found.is_some_and(|token| token.start < position) {
        expected.clear();
    }
    let expected = summarize(expected);
    let Some(found) = found else {
        let last = previous.map_or(span(offset, offset), |token| span(token.start, token.end()));
        return Diagnostic::error(last, format!("expected {} before the end", expected.unwrap_or("more".into())));
    };
    if let Some((word, instead)) = foreign::construct(text, previous, found) {
        let message = format!("the language has no `{}`", &text[word.clone()]);
        return Diagnostic::error(span(word.start, word.end), message).with_help(instead);
    }
    let shown: String = found.text.chars().take(40).collect();
    let message = match (found.kind, expected) {
        (LexemeKind::Unclosed, _) if shown.starts_with('/') => "this comment is never closed".into(),
        (LexemeKind::Unclosed, _) => "this quote is never closed".into(),
        (_, Some(expected)) => format!("expected {expected}, found `{shown}`"),
        (_, None) => format!("unexpected `{shown}`"),
    };
    let help = advice(previous, found).map(str::to_owned);
    Diagnostic { help, ..Diagnostic::error(span(found.start, found.end()), message) }
}

/// How far pest got, and the tokens that it tried there; `None` if it ran out of stack.
fn furthest_attempt(rule: Rule, text: &str) -> Option<(usize, Vec<String>)> {
    // The switch is global, and slows parsing down, so it is on only for this second run.
    static SWITCH: Mutex<()> = Mutex::new(());
    let _held = SWITCH.lock().unwrap_or_else(PoisonError::into_inner);
    pest::set_error_detail(true);
    let result = Grammar::parse(rule, text);
    pest::set_error_detail(false);
    let error = result.err().filter(|error| matches!(error.variant, pest::error::ErrorVariant::ParsingError { .. }))?;
    let attempts = error.parse_attempts()?;
    Some((attempts.max_position, attempts.expected_tokens().iter().map(ToString::to_string).collect()))
}

/// Names each family of tokens once.
fn summarize(mut tokens: Vec<String>) -> Option<String> {
    // The first token of a family shows that the family was tried.
    const FAMILIES: [(&str, &str); 9] = [
        (
            "",
            "const type var assume invariant goal component actor protocol map root include def message channel timer response guide scenario unsupported block unhandled protected singleton",
        ),
        ("an expression", "# ! - ~ if exists forall let match ` ( [ { \""),
        ("an operator", "&& == || + - <= < >= > != => * / % & | ^ << >> [ ( . '"),
        ("a clause", "req pre post action let send receive start stop expire auxiliary if match for do `"),
        (
            "a node",
            "or_fork idle fair may do or_join and_fork and_join point start end manual_start always_start failure_start abort_start failure_point wait timer trigger stub ` @box",
        ),
        ("a type", "enum int array list fn record optional variant set map text bytes copy `"),
        ("a name", "`"),
        ("a string", "\""),
        ("", "_ // /* ; @ threshold ms s min h 0x 0b 0x\" BUILTIN_RULE"),
    ];
    let mut names = vec![];
    let is_declaration = tokens.iter().any(|token| token == "const");
    for (position, (name, members)) in FAMILIES.iter().enumerate() {
        let members = members.split(' ').collect_vec();
        if position == FAMILIES.len() - 1 || tokens.iter().any(|token| token == members[0]) {
            tokens.retain(|token| !members.contains(&token.as_str()));
            if !name.is_empty() {
                names.push(name.to_string());
            }
        }
    }
    if is_declaration {
        names.push("a declaration".to_owned());
    }
    let is_class = |token: &str| token.trim().is_empty() || token.len() == 4 && &token[1..3] == "..";
    let mut all = tokens.iter().filter(|token| !is_class(token)).map(|token| format!("`{token}`")).collect_vec();
    all.extend(names);
    let last = all.pop()?;
    Some(if all.is_empty() { last } else { format!("{} or {last}", all.join(", ")) })
}

fn advice(previous: Option<Lexeme>, found: Lexeme) -> Option<&'static str> {
    Some(match (previous.map_or("", |token| token.text), found.text) {
        (_, "=") => "compare with `==`, and assign with `:=`",
        (_, "and") | ("and", _) => "\"and\" is written `&&`",
        (_, "or") | ("or", _) => "\"or\" is written `||`",
        ("not", _) => "\"not\" is written `!`",
        (_, "'") => "a string stands in double quotes",
        (_, text) if text.contains(['“', '”', '‘', '’', '–', '—', '→']) => {
            "typographic quotes, dashes and arrows are not part of the language; type `\"`, `'`, `-` or `->`"
        }
        (_, text) if text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(char::is_alphabetic) => {
            "the units of time are `ms`, `s`, `min` and `h`"
        }
        ("idle" | "timer" | "start" | "end" | "wait" | "point" | "stub" | "trigger" | "may" | "do", "->") => {
            "a node needs a name after its kind; a name that is also a kind of node stands in backticks"
        }
        (_, "->") => "is a closing bracket missing before it?",
        (_, ":=") => "an assignment stands behind `post`; a declaration gives its value with `=`",
        _ => return None,
    })
}

/// The start of the next declaration, after the one at `offset` went wrong at `position`.
pub(super) fn next_declaration(text: &str, offset: usize, position: usize) -> usize {
    let (mut depth, mut previous_end) = (0, None);
    for token in tokens(text, offset).filter(|token| token.kind != LexemeKind::Comment) {
        let gap = previous_end.map_or("", |end| &text[end..token.start]);
        // A `timer` in the first column is as likely to be a node of a map that is not indented.
        let is_outermost = depth <= 0 && gap.contains('\n') || gap.ends_with('\n') && token.text != "timer";
        if token.start >= position && is_outermost && Grammar::parse(Rule::declaration_word, token.text).is_ok() {
            return token.start;
        }
        if token.kind == LexemeKind::Unclosed && !token.text.starts_with('"') {
            break;
        }
        depth += i32::from(token.text == "{") - i32::from(token.text == "}");
        previous_end = Some(token.end());
    }
    text.len()
}
