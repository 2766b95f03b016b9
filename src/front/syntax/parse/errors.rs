//! Syntax errors in the user's terms, and where to go on after one.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use pest::Parser;

use super::{Grammar, Rule, forms};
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
    let Some((position, mut tried)) = furthest_attempt(rule, &text[offset..]) else {
        return too_deep(words.peek().map_or(span(offset, offset), |token| span(token.start, token.end())));
    };
    let position = offset + position;
    let read =
        words.peeking_take_while(|token| token.end() <= position && token.kind != LexemeKind::Unclosed).collect_vec();
    let Some(found) = words.next() else {
        let last = read.last().map_or(span(offset, offset), |token| span(token.start, token.end()));
        let message = format!("expected {} before the end", one_of(&summarize(tried)).unwrap_or("more".into()));
        return Diagnostic { help: forms::innermost(&read).map(Into::into), ..Diagnostic::error(last, message) };
    };
    if found.start < position {
        tried.clear();
    }
    let (place, message, help) = Stumble { text, read: &read, found, tried }.explain();
    Diagnostic { help: help.map(Into::into), ..Diagnostic::error(span(place.start, place.end), message) }
}

/// Where the parser stopped inside a declaration.
struct Stumble<'t> {
    text: &'t str,
    /// The tokens of the declaration before `found`.
    read: &'t [Lexeme<'t>],
    found: Lexeme<'t>,
    /// What would have let it go on.
    tried: Vec<String>,
}

impl<'t> Stumble<'t> {
    /// The place, the message and the help.
    fn explain(&self) -> (Range<usize>, String, Option<&'static str>) {
        let found = self.found;
        if found.kind == LexemeKind::Unclosed {
            let what = if found.text.starts_with('/') { "comment" } else { "quote" };
            return (found.start..found.end(), format!("this {what} is never closed"), None);
        }
        if let Some((place, instead)) = self.foreign() {
            let construct = self.text[place.clone()].split_whitespace().join(" ");
            return (place, format!("the language has no `{construct}` here"), Some(instead));
        }
        let advice = self.advice();
        if let (None, Some(at)) = (advice, self.stray()) {
            let word = self.read[at];
            let (culprit, help) = match forms::of_word(word.text) {
                Some(form) if is_declaration_word(word.text) => (word, Some(form)),
                Some(form) => (found, Some(form)),
                None if self.begins_statement(word) => (found, Some(forms::CLAUSES)),
                None => (word, forms::innermost(&self.read[..at])),
            };
            return (culprit.start..culprit.end(), format!("unexpected `{}`", shortened(culprit.text)), help);
        }
        let help = advice.or_else(|| self.form());
        // A form says more than a long list of tokens.
        let expected = summarize(self.tried.clone());
        let message = match one_of(&expected).filter(|_| expected.len() <= 2 || help.is_none()) {
            Some(expected) => format!("expected {expected}, found `{}`", shortened(found.text)),
            None => format!("unexpected `{}`", shortened(found.text)),
        };
        (found.start..found.end(), message, help)
    }

    fn has_tried(&self, token: &str) -> bool {
        self.tried.iter().any(|tried| tried == token)
    }

    fn begins_statement(&self, word: Lexeme) -> bool {
        let earlier = self.text[..word.start].trim_end_matches([' ', '\t']);
        earlier.is_empty() || earlier.ends_with(['\n', '{', '}', ';'])
    }

    /// The position in `read` of a word that begins no clause. The parser takes it for the sender of a message.
    fn stray(&self) -> Option<usize> {
        let wants_arrow =
            self.has_tried("->") && self.has_tried(".") && !self.has_tried("&&") && !self.has_tried("or_fork");
        if !wants_arrow || self.read.first()?.text == "channel" {
            return None;
        }
        let mut depth = 0;
        (1..self.read.len()).rev().find(|&at| {
            depth += i32::from(self.read[at].text == "]") - i32::from(self.read[at].text == "[");
            depth == 0 && self.read[at].kind != LexemeKind::Sign && self.read[at - 1].text != "."
        })
    }

    /// A construct of another language, and what to write instead.
    fn foreign(&self) -> Option<(Range<usize>, &'static str)> {
        let suspect = self.stray().map(|at| self.read[at]).or(self.read.last().copied());
        let word = |word: Lexeme| {
            let behind = self.text[word.end()..].trim_start();
            let instead = match self.begins_statement(word) {
                _ if behind.starts_with([':', ',', '=', '.']) || behind.starts_with("->") => None,
                true => foreign::statement(word.text).or_else(|| foreign::operator(word.text)),
                false => foreign::operator(word.text),
            };
            Some((word.start..word.end(), instead?))
        };
        // Unless it is stray, the parser has accepted the word before, and only a statement's can be to blame.
        let earlier = suspect.filter(|it| self.stray().is_some() || self.begins_statement(*it) && self.read.len() == 1);
        let place = suspect.unwrap_or(self.found).start..self.found.end();
        foreign::shape(self.text, &place).or_else(|| earlier.into_iter().chain([self.found]).find_map(word))
    }

    /// For slips that are common.
    fn advice(&self) -> Option<&'static str> {
        let (previous, found) = (self.read.last().map_or("", |token| token.text), self.found.text);
        let is_first_in_brackets = matches!(self.read, [.., open, _] if ["(", "{", ","].contains(&open.text));
        Some(match (previous, found) {
            (_, "=" | ":=") if self.stray().is_some() => "an assignment is written `post x := 1`",
            (_, "=") if self.has_tried("&&") && self.has_tried(":") && is_first_in_brackets => {
                "a field is named with `:`, as in `M(x: 1)`; compare with `==`"
            }
            (_, "=") if self.has_tried("&&") => "compare with `==`, and assign with `:=`",
            (_, ":=") if self.has_tried("=") => "a declaration gives its value with `=`",
            (_, ":=") if self.has_tried("&&") => "an assignment stands behind `post`, and a comma parts two of them",
            (_, "'") => "a string stands in double quotes",
            (_, text) if text.contains(['“', '”', '‘', '’', '–', '—', '→']) => {
                "typographic quotes, dashes and arrows are not part of the language; type `\"`, `'`, `-` or `->`"
            }
            (_, text) if self.tried.is_empty() && text.starts_with(|c: char| c.is_ascii_digit()) => {
                "the units of time are `ms`, `s`, `min` and `h`, and a name begins with a letter"
            }
            ("idle" | "timer" | "start" | "end" | "wait" | "point" | "stub" | "trigger" | "may" | "do", "->") => {
                "a node needs a name after its kind; a name that is also a kind of node stands in backticks"
            }
            (_, "->") if self.tried.is_empty() || self.has_tried("&&") => {
                "is a closing bracket missing before it? An implication is written `=>`"
            }
            _ => return None,
        })
    }

    /// How to write what was being read, or what the word found would begin.
    fn form(&self) -> Option<&'static str> {
        let own =
            forms::of_word(self.found.text).filter(|_| self.has_tried("const") && self.begins_statement(self.found));
        let types = self.has_tried("enum").then_some(forms::TYPES);
        own.or(types).or_else(|| forms::innermost(self.read))
    }
}

fn is_declaration_word(word: &str) -> bool {
    Grammar::parse(Rule::declaration_word, word).is_ok()
}

fn shortened(token: &str) -> String {
    token.chars().take(40).collect()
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
fn summarize(mut tokens: Vec<String>) -> Vec<String> {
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
    let is_class = |token: &str| token.trim().is_empty() || token != ".." && token.contains("..");
    let mut all = tokens.iter().filter(|token| !is_class(token)).map(|token| format!("`{token}`")).collect_vec();
    all.extend(names);
    all
}

fn one_of(alternatives: &[String]) -> Option<String> {
    let (last, others) = alternatives.split_last()?;
    Some(if others.is_empty() { last.clone() } else { format!("{} or {last}", others.join(", ")) })
}

/// The start of the next declaration, after the one at `offset` went wrong at `position`.
pub(super) fn next_declaration(text: &str, offset: usize, position: usize) -> usize {
    let (mut depth, mut previous_end) = (0, None);
    for token in tokens(text, offset).filter(|token| token.kind != LexemeKind::Comment) {
        let gap = previous_end.map_or("", |end| &text[end..token.start]);
        // A `timer` in the first column is as likely to be a node of a map that is not indented.
        let is_outermost = depth <= 0 && gap.contains('\n') || gap.ends_with('\n') && token.text != "timer";
        if token.start >= position && is_outermost && is_declaration_word(token.text) {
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
