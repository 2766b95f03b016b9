//! The names and keywords that may stand at the cursor.
//!
//! The declaration that is being typed seldom parses, so its surroundings are told from its tokens.

use std::ops::Range;

use itertools::Itertools;
use serde_json::{Value, json};

use super::analysis::Analysis;
use super::highlighting::keywords;
use super::symbols::{kinds, signature};
use crate::front::model::{DeclaredName, FileId, Span, Type, unquote};
use crate::front::syntax::tokens::{Lexeme, LexemeKind, tokens};

/// The protocol's numbers for these kinds of `CompletionItem`.
const PLAIN_WORD: u8 = 1;
const KEYWORD: u8 = 14;

pub fn completions(analysis: &Analysis, file: FileId, offset: usize) -> Vec<Value> {
    let text = analysis.text(file);
    let scope = paragraph(text, offset);
    let mut before = tokens(&text[..offset], scope.start).collect_vec();
    let touched = before.pop_if(|last| last.end() == offset && last.kind != LexemeKind::Sign);
    if touched.is_some_and(|token| token.kind == LexemeKind::Comment || token.text.starts_with(['"', '/'])) {
        return vec![];
    }
    let item = |declared: &DeclaredName| {
        let label = analysis.model.sources.text(declared.span);
        json!({ "label": label, "kind": kinds(declared.noun).1, "detail": signature(analysis, declared) })
    };
    let of_noun = |noun: &str| analysis.declarations.iter().filter(|it| it.noun == noun).map(item).collect_vec();
    let items = match before.last().map_or("", |token| token.text) {
        "." => members(analysis, owner(&before[..before.len() - 1])).into_iter().map(item).collect(),
        "do" if is_on_a_path(&before) => of_noun("protocol"),
        "do" => of_noun("block"),
        "by" => of_noun("agent"),
        "on" => of_noun("channel"),
        "send" | "receive" => of_noun("message"),
        _ => {
            let is_visible = |declared: &&DeclaredName| match declared.noun {
                "local" => {
                    declared.span.file == file && (scope.start..offset).contains(&(declared.span.start as usize))
                }
                "node" => declared.span.file == file && scope.contains(&(declared.span.start as usize)),
                noun => !matches!(noun, "field" | "port"),
            };
            let mut items = analysis.declarations.iter().filter(is_visible).map(item).collect_vec();
            items.extend(keywords().iter().map(|word| json!({ "label": word, "kind": KEYWORD })));
            if !analysis.is_whole {
                let is_name = |it: &&Lexeme| it.kind == LexemeKind::Word && !it.text.starts_with(char::is_numeric);
                items.extend(before.iter().filter(is_name).map(|it| json!({ "label": it.text, "kind": PLAIN_WORD })));
            }
            items
        }
    };
    items.into_iter().unique_by(|item| item["label"].to_string()).collect()
}

/// From the last line before the offset that starts with a letter, up to the next.
fn paragraph(text: &str, offset: usize) -> Range<usize> {
    let starts =
        text.match_indices('\n').map(|(at, _)| at + 1).filter(|&at| text[at..].starts_with(char::is_alphabetic));
    let (before, after): (Vec<_>, Vec<_>) = starts.partition(|&at| at <= offset);
    before.last().copied().unwrap_or(0)..after.first().copied().unwrap_or(text.len())
}

/// Whether the tokens, which begin a declaration, end on a map and outside its inline protocols.
fn is_on_a_path(tokens: &[Lexeme]) -> bool {
    let count = |brace: &str| tokens.iter().filter(|token| token.text == brace).count();
    !matches!(tokens[0].text, "protocol" | "unhandled" | "block") && count("{") <= count("}") + 1
}

/// The name that the tokens end with, before any indexes or arguments.
fn owner(tokens: &[Lexeme]) -> Option<String> {
    let mut depth = 0;
    for token in tokens.iter().rev() {
        match token.text {
            "]" | ")" => depth += 1,
            "[" | "(" => depth -= 1,
            name if depth == 0 => return Some(unquote(name)),
            _ => {}
        }
    }
    None
}

/// What may follow `owner.`: the members of an agent, the nodes of a map, the items of an enum, or else any field.
fn members(analysis: &Analysis, owner: Option<String>) -> Vec<&DeclaredName> {
    let all = || analysis.declarations.iter();
    let mut found = vec![];
    for owner in all().filter(|declared| Some(analysis.name(declared.span)) == owner) {
        match (owner.noun, &owner.ty) {
            ("agent" | "map", _) => {
                let Span { file, start, end } = analysis.model.sources.with_body(owner.span);
                let is_inside = |it: &&DeclaredName| it.span.file == file && (start + 1..end).contains(&it.span.start);
                let is_member = |it: &&DeclaredName| matches!(it.noun, "attribute" | "timer" | "agent" | "node");
                found.extend(all().filter(is_inside).filter(is_member));
            }
            ("type", Some(Type::Enum(_))) => found.extend(all().filter(|it| it.noun == "item" && it.ty == owner.ty)),
            _ => {}
        }
    }
    if found.is_empty() { all().filter(|declared| declared.noun == "field").collect() } else { found }
}
