//! What other languages have and this one lacks, each with what to write instead.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

/// Words that begin a declaration or a statement elsewhere.
const STATEMENTS: &[(&str, &str)] = &[
    (
        "while loop repeat goto break continue",
        "a step has no open-ended loop: use `for (i: T) { … }`, or lead a path of a map back to an `or_join`",
    ),
    ("foreach each", "write `for (i: T) { … }` in a protocol, and `forall (i: T) …` in a formula"),
    ("switch case select alt", "write `match x { a => …, _ => … }`; a free choice is an `or_fork` on a map"),
    ("elif elsif elseif", "write `else if`"),
    ("return", "a definition is one expression, `def f(x: int) = …`, and a protocol has no result"),
    ("struct class interface", "write `type T = record { x: int }` for data, and `component C { … }` for an agent"),
    ("enum mtype", "write `type T = enum { a, b }`"),
    ("union", "write `type T = variant { a(x: int), b }`, and `a | b` for the union of sets"),
    ("typedef", "write `type T = …`"),
    ("function func fn fun pure", "write `def f(x: int) = …` for a value, and `block b(x: int) { … }` for clauses"),
    ("procedure proc macro inline", "write `block b(x: int) { … }`, and use it in a protocol with `do b(1)`"),
    ("process proctype thread task active", "a process is a map: `map M { start s -> do p -> end e }`"),
    ("import use using extends", "write `include \"file.ucm\"`"),
    ("module package namespace", "a project has one set of names; spread it over files with `include \"file.ucm\"`"),
    ("define final static", "write `const N = 1`"),
    ("int bool byte float double string char", "the name comes first: `var x: int`"),
    ("chan queue", "write `channel c: A -> B capacity 2`"),
    ("assert ensure ensures", "write `invariant name: formula`, or give an end point a condition: `end e [formula]`"),
    ("require requires guard await when provided", "write `pre formula`"),
    ("ltl property always eventually never", "write `invariant name: p`, or `response name: p leads_to q`"),
    ("try catch throw raise", "use a `failure_point` and a `failure_start` on a map"),
    ("sleep wait delay timeout", "write `start T after 1s` in one step, and `expire T` in a later one"),
    ("restart reset cancel set", "`start T after 1s` starts or restarts a timer, and `stop T` stops it"),
    ("skip pass nop", "leave the braces empty"),
    ("atomic d_step transaction", "a protocol is one atomic step as it is"),
    ("either choose choice any", "give the protocol a parameter, which is chosen freely, or use an `or_fork` on a map"),
    ("print printf log", "write `action \"text\"`"),
    (
        "state states transition automaton machine",
        "a state is an `or_fork` of a map, and a transition a `do` on a branch",
    ),
    ("init initial initially", "write `var x: int = 0`, or narrow the initial states with `assume formula`"),
    ("emit output input recv", "write `A -> B: M(args)`, or `send M(args) on c` and `receive M(x) on c`"),
];

/// Words that stand between two operands elsewhere.
const OPERATORS: &[(&str, &str)] = &[
    ("in", "write `contains(s, x)`"),
    ("and", "\"and\" is written `&&`"),
    ("or", "\"or\" is written `||`"),
    ("implies iff", "write `a => b` and `a == b`"),
    ("mod div xor", "the operators are `%`, `/` and `^`"),
    ("union intersect", "write `a | b` and `a & b`"),
    ("is", "write `x == none`, `v.case == a`, or use `match`"),
    ("as", "an integer needs no cast, and for the rest there are `if` and `match`"),
    ("with except", "assign the one field, `post r.x := 1`, or write out all the fields"),
];

/// The construct is the first group of each regular expression. The first that fits counts.
const SHAPES: &[(&str, &str)] = &[
    (r"\[[^\[\]\n]*\b(for)\b", "a list is built item by item: `for (i: T) { post add_to_tail(l, i) }`"),
    (
        r"\b((?:for|forall|exists)\s*\(?\s*\w+\s+in)\b",
        "a loop or a quantifier goes over a type: `for (i: int[0..3]) { if s[i] { … } }`, `forall (i: T) s[i] => …`",
    ),
    (r"\bstart\s+\S+\s+(in|for)\b", "write `start T after 1s`"),
    (r"\b(if\s+let)\s+\w+\(", "write `match x { some(v) => { … } none => {} }`"),
    (r"(\[\w+\s*:\s*\w*\])", "there are no slices: go through the items with `forall` or `for`"),
    (r"\b(not\s+in)\b", "write `!contains(s, x)`"),
    (r"\b(not)\s+\w", "\"not\" is written `!`"),
    (r"\b(unchanged|UNCHANGED)\s+\w", "whatever no effect mentions keeps its value"),
    (r"\b(eventually|always)\s+\w", "write `invariant name: p`, or `response name: p leads_to q`"),
    (r"(\[\]\s*\(|~>|=>\s*<>|\bleads\s+to\b)", "write `invariant name: p`, or `response name: p leads_to q`"),
    (r"(-->|->>|<->|<-)", "an arrow is written `->`; give each direction its own message or channel"),
    (r"(<==?>)", "compare two formulas with `==`"),
    (r"(\+\+)\s*\[", "write `post add_to_tail(l, x)`"),
    (r"(\+\+|--|[-+*/|&]=)", "write `post x := x + 1`"),
    (r"(===|!==|<>|[≤≥≠])", "compare with `==`, `!=`, `<=` and `>=`"),
    (r"(\*\*)", "multiply, or write `1 << n` for a power of two"),
    (r"(/\\|\\/|[∧∨¬⇒])", "write `&&`, `||`, `!` and `=>`"),
    (r"([∀∃∈])", "write `forall (i: T) …`, `exists (i: T) …` and `contains(s, x)`"),
    (r"(::)", "write `Type.item`; a free choice is an `or_fork` on a map"),
    (r"(#define|#include)", "write `const N = 1` and `include \"file.ucm\"`"),
    (r"(#)\s", "a comment begins with `//`"),
    (r"\w\s*(!)\s*[A-Z]", "write `send M(args) on c`"),
    (r"(\?)", "write `if c then a else b` for a choice, `optional T` for a type, and `receive M on c` for a message"),
    (r"(\$)", "a name stands alone, and texts are joined with `+`"),
    (r"(\.\.\.)", "write every part; in a message a field with a default may be left out, and `_` leaves one open"),
    (r"\{\s*(\.\.)", "assign the one field, `post r.x := 1`, or write out all the fields"),
    (r"(\|\w+\|)", "write `len(x)`"),
    (r"\b(\d+_[\d_]+|\d[\d.]*[eE]\d+|0o\d+)\b", "write all the digits, or use `0x` or `0b`"),
    (r"\b(\d+ +(?:ms|s|min|h))\b", "the unit follows the number without a space"),
    (r"(?:post|let)\s*(\(\w+,)", "there are no tuples: write `post a := 1, b := 2`, or use a record"),
];

/// Names of values, functions, fields and types.
const NAMES: &[(&str, &str)] = &[
    ("null nil None NULL undefined", "write `none`, in a place of the type `optional T`"),
    ("string String str char charstring", "write `text`, or list the texts: `text { \"a\", \"b\" }`"),
    ("bytes octetstring", "list them: `bytes { 0x\"00\", 0x\"ff01\" }`"),
    ("float double", "write `real`"),
    ("integer long i32 i64", "write `int`, or a range such as `int[0..255]`"),
    ("byte u8 u16 u32 uint nat short", "write a range, such as `int[0..255]`"),
    ("int", "write `if b then 1 else 0`; an integer needs no cast"),
    ("length size count card", "write `len(x)`"),
    ("is_some is_none unwrap", "write `x != none`, `x == none` and `x.value`"),
    ("append push enqueue", "write `post add_to_tail(l, x)`"),
    ("pop dequeue head tail first last", "read `get_from_head(l)`, and write `post remove_from_head(l)`"),
    (
        "add insert put remove delete",
        "write `post s[x] := true` or `false` for a set, and `post m[k] := v` or `none` for a map",
    ),
    ("keys values get has", "write `contains(m, k)` and `m[k]`, under `forall (k: K)` for all entries"),
    ("sum all any", "write `forall (i: T) …`, `exists (i: T) …`, or a sum of the items"),
    ("substr substring ends_with endswith", "texts have `+`, `len`, `starts_with`, `contains` and `split`"),
    ("abs", "write `max(x, -x)`"),
    ("random rand choose", "give the protocol a parameter, which is chosen freely"),
    ("now clock", "there is no clock; use `start T after 1s`, `running(T)` and `expire T`"),
    ("self this", "inside a protocol `by C[i]`, a plain name is an attribute of that copy"),
    ("old", "`x` is the value before the step, and `x'` the one after it"),
];

/// So many bytes on each side of an error are searched for a shape.
const REACH: usize = 80;

/// A construct that overlaps the `place` of a syntax error: where it is in `text`, and what to write.
pub fn shape(text: &str, place: &Range<usize>) -> Option<(Range<usize>, &'static str)> {
    static COMPILED: LazyLock<Vec<Regex>> =
        LazyLock::new(|| SHAPES.iter().map(|(shape, _)| Regex::new(shape).expect("a valid expression")).collect());
    let start = text.floor_char_boundary(place.start.saturating_sub(REACH));
    let around = &text[start..text.ceil_char_boundary(place.end + REACH)];
    COMPILED.iter().zip(SHAPES).find_map(|(shape, (_, instead))| {
        let mut all = shape.captures_iter(around);
        let found =
            all.find(|it| it.get(0).is_some_and(|it| start + it.start() < place.end && start + it.end() > place.start));
        let construct = found?.get(1)?;
        Some((start + construct.start()..start + construct.end(), *instead))
    })
}

pub fn statement(word: &str) -> Option<&'static str> {
    look_up(STATEMENTS, word)
}

pub fn operator(word: &str) -> Option<&'static str> {
    look_up(OPERATORS, word)
}

/// What to write instead of a name that the model does not declare.
pub fn name(name: &str) -> Option<&'static str> {
    look_up(NAMES, name)
}

pub(super) fn look_up(table: &[(&str, &'static str)], word: &str) -> Option<&'static str> {
    table.iter().find(|(words, _)| words.split(' ').any(|known| known == word)).map(|(_, instead)| *instead)
}
