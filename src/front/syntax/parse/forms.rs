//! How each construct is written, for the help of a syntax error inside one.

use crate::front::syntax::foreign::look_up;
use crate::front::syntax::tokens::{Lexeme, LexemeKind};

pub const CLAUSES: &str = "a clause is a message, `A -> B: M(args)`, or begins with `pre`, `post`, `let`, `req`, `action`, \
    `send`, `receive`, `start`, `stop`, `expire`, `if`, `match`, `for` or `do`";
pub const TYPES: &str = "types are written `bool`, `int`, `int[0..9]`, `enum { a, b }`, `array[4] of T`, `list[4] of T`, \
    `set of T`, `map K to V`, `optional T`, `record { x: T, y: U }` and `variant { a, b(x: T) }`";
const MESSAGE: &str = "a message is written `A -> B: M(1, urgent: true)`";
const PATHS: &str = "a path is written `start s -> or_fork f [condition] -> do p -> end e`";

const DECLARATIONS: &[(&str, &str)] = &[
    ("const", "write `const N = 1`, outside any protocol or agent"),
    ("var", "write `var x: T = value`, globally or in an agent; in a protocol, `let x = value` names a value"),
    ("type", TYPES),
    ("def", "write `def f(x: int): int = x + 1`"),
    ("invariant", "write `invariant name: formula`"),
    ("goal", "write `goal name: formula`"),
    ("assume", "`assume formula` narrows the initial states; in a protocol, write `pre formula`"),
    ("response", "write `response name: p leads_to q`, and behind it `within 5s` for a deadline"),
    ("component actor", "write `component C[2] { var x: int; timer T }`; its protocols stand outside, with `by C[i]`"),
    ("protocol", "write `protocol p(x: int) by C { … }`"),
    ("unhandled", "write `unhandled name by C { A -> C: M(_) }`"),
    ("block", "write `block b(x: int) { … }`"),
    ("message", "write `message M(n: int, urgent: bool = false)`"),
    ("timer", "write `timer T`, and give it a duration with `start T after 1s`"),
    (
        "channel",
        "write `channel c: A -> B capacity 2`; it is reliable unless `lossy`, `duplicating`, `reordering` or a `delay` follows",
    ),
    ("guide", "write `guide g { p [condition] -> q  avoid r }`"),
    ("scenario", "write `scenario s { init x := 1  start M.s  end M.e  post formula }`"),
    ("map root", PATHS),
];

const INSIDE: &[(&str, &str)] = &[
    ("enum", "write `type T = enum { a, b }`; items have no numbers, and those with fields make a `variant`"),
    ("record", "write `type T = record { x: int, y: bool }`"),
    ("variant", "write `type T = variant { a, b(x: int) }`"),
    ("array list set optional", TYPES),
    ("if then else", "write `if c { … } else { … }` around clauses, and `if c then a else b` for a value"),
    ("for", "write `for (i: int[0..3]) { … }`"),
    ("forall exists", "write `forall (i: int[0..3]) formula`"),
    (
        "match",
        "write `match x { a(v) => { … } _ => { … } }`, or with a value behind each `=>`; a pattern is one case, with names \
         for its fields, and any other test goes into an `if`",
    ),
    (
        "let",
        "write `let x = value` in a protocol, `let x = value in body` in an expression, and elsewhere `const` or `def`",
    ),
    ("req", "write `req \"R-1\"`"),
    ("pre", "write `pre formula`, and join conditions with `&&`, `||` and `=>`"),
    ("post", "write `post x := 1, r := { a: 1, b: true }, v := case(1), s := { 1, 2 }, m := { 1 -> true }`"),
    ("send receive", "write `send M(1) on c` and `receive M(x) on c`, for a `channel c: A -> B`"),
    ("start", "write `start T after 1s`, or `start T after 1s..3s`"),
    ("do", "`do b(args)` stands for the clauses of a `block b`"),
];

/// The form of the construct that this word begins.
pub fn of_word(word: &str) -> Option<&'static str> {
    look_up(INSIDE, word).or_else(|| look_up(DECLARATIONS, word))
}

/// The form of the innermost construct that `tokens`, which begin a declaration, leave open.
pub fn innermost(tokens: &[Lexeme]) -> Option<&'static str> {
    let first = tokens.first()?.text;
    let is_map = matches!(first, "map" | "root");
    // The last construct that began inside each open bracket.
    let mut levels = vec![look_up(DECLARATIONS, first)];
    for pair in tokens.windows(2) {
        let (before, token) = (pair[0].text, pair[1]);
        let is_on_path = is_map && levels.len() == 2;
        let has_clauses = is_map || matches!(first, "protocol" | "unhandled" | "block");
        let form = match token.text {
            "(" | "[" | "{" => {
                levels.push(None);
                continue;
            }
            ")" | "]" | "}" if levels.len() > 1 => {
                levels.pop();
                continue;
            }
            _ if is_on_path || first == "scenario" || before == "." => None,
            "->" if has_clauses => Some(MESSAGE),
            _ if before == ":" && matches!(first, "var" | "component" | "actor") && levels.len() <= 2 => {
                Some(look_up(INSIDE, token.text).unwrap_or(TYPES))
            }
            "var" | "timer" if matches!(first, "component" | "actor") => of_word(token.text),
            word if token.kind == LexemeKind::Word => look_up(INSIDE, word),
            _ => None,
        };
        if let (Some(level), Some(_)) = (levels.last_mut(), form) {
            *level = form;
        }
    }
    levels.into_iter().flatten().next_back()
}
