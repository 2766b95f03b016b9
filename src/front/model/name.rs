//! How names are written: plain, or in backticks.

use std::borrow::Cow;

use pest::unicode::{XID_CONTINUE, XID_START};

/// The words that mean something else in some place where a name can stand.
const KEYWORDS: &str = "if else do may idle start end or_fork or_join and_fork and_join point wait timer trigger stub \
    manual_start always_start failure_start abort_start failure_point transient persistent after threshold as by pre \
    post req action send receive stop expire auxiliary avoid let forall exists";

/// A name as it can be written anywhere: in backticks if it needs them.
pub fn spell(name: &str) -> Cow<'_, str> {
    let is_like_keyword = name.bytes().all(|letter| letter.is_ascii_lowercase() || letter == b'_');
    if is_like_keyword && KEYWORDS.split(' ').any(|keyword| keyword == name) {
        quote(name).into()
    } else {
        spell_value(name)
    }
}

/// A name as it can be written in an expression.
pub fn spell_value(name: &str) -> Cow<'_, str> {
    let mut chars = name.chars();
    let is_word = chars.next().is_some_and(|first| first == '_' || XID_START(first)) && chars.all(XID_CONTINUE);
    if is_word && name != "if" { name.into() } else { quote(name).into() }
}

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// The name that a word stands for.
pub fn unquote(word: &str) -> String {
    match word.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')) {
        Some(inner) => inner.replace("``", "`"),
        None => word.to_owned(),
    }
}

/// The length of the name in backticks that `text` starts with, if it is closed.
pub fn quoted_length(text: &str) -> Option<usize> {
    let mut at = 0;
    while text[at..].starts_with('`') {
        at += text[at + 1..].find('`')? + 2;
    }
    Some(at)
}
