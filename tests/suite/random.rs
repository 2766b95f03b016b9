//! Random models: dialogues between a user and a system, and acyclic maps over data.

use fastrand::Rng;
use itertools::Itertools;

const DIALOGUE: &str = "\
type Mode = enum { off, on, held }
actor User
component S
var x: int[0..3] = 0
var y: int[0..3]
var m: Mode = off
var q: list[2] of int[0..1] = []
message Ask(v: int[0..1])
message Tell(v: int[0..3])
channel up: User -> S capacity 2 lossy
channel down: S -> User capacity 2
";

/// The head and body of a responsibility; `$` is replaced by a digit below 4.
const STEPS: &[&str] = &[
    "(n: int[0..3]) { User -> S: Put(n) post x := n }",
    "(n: int[0..3]) { pre n >= x User -> S: Bid(n) S -> User: Ack(n - x) }",
    "(n: int[0..3]) { pre n == x User -> S: Echo(n) }",
    "{ User -> S: Go S -> User: Count(x + y) }",
    "{ User -> S: Set(m) }",
    "{ User -> S: Go post m := on }",
    "(n: int[0..3]) { pre n != y S -> User: Offer(n) post x := n }",
    "(n: int[0..3]) { pre n <= x S -> User: Count(n) post y := n }",
    "(k: Mode) { pre k != m S -> User: State(k, k == on) post m := k }",
    "{ S -> User: Count(x) S -> User: Done }",
    "{ S -> User: Ack($) }",
    "{ S -> User: Items(q) }",
    "{ pre x <= $ S -> User: Done }",
    "(n: int[0..3]) { pre n != $ post y := n }",
    "(n: int[0..1]) { pre len(q) < 2 post add_to_tail(q, n) }",
    "{ post x := (x + 1) % 4 }",
    "by User { post y := $ }",
    "by User {}",
];
const CHANNELS: &[&str] = &[
    "(n: int[0..1]) by User { send Ask(n) on up } -> do r# by S { receive Ask(v) on up post x := v }",
    "by S { send Tell(x) on down } -> do r# by User { receive Tell(v) on down }",
];
const GUARDS: &[&str] = &["x < $", "y == $", "m == on", "x != y"];

struct Writer {
    random: Rng,
    /// Paths besides the one being written.
    paths: Vec<String>,
    nodes: usize,
}

impl Writer {
    fn name(&mut self) -> String {
        self.nodes += 1;
        format!("n{}", self.nodes)
    }

    fn pick(&mut self, templates: &[&str]) -> String {
        let template = templates[self.random.usize(..templates.len())];
        template.replace('$', &self.random.u8(..4).to_string()).replace('#', &self.name())
    }

    fn sequence(&mut self, depth: u32) -> String {
        (0..self.random.usize(1..=2 + depth as usize / 2)).map(|_| self.block(depth)).join(" -> ")
    }

    fn block(&mut self, depth: u32) -> String {
        let (name, kind) = (self.name(), if depth == 0 { self.random.u8(..5) } else { self.random.u8(..13) });
        match kind {
            0..=3 => return format!("do {name}{}", self.pick(STEPS).replacen("by", " by", 1)),
            4 if self.random.bool() => return format!("do {name} {}", self.pick(CHANNELS)),
            4 => return format!("may do {name} {}", self.pick(STEPS)),
            _ => {}
        }
        let (first, second, guard) = (self.sequence(depth - 1), self.sequence(depth - 1), self.pick(GUARDS));
        let (main, other) = match kind {
            5 | 6 => {
                (format!("or_fork {name} -> {first} -> or_join {name}j"), format!("{name} -> {second} -> {name}j"))
            }
            7 => (
                format!("or_fork {name} [{guard}] -> {first} -> or_join {name}j"),
                format!("{name} [else] -> {second} -> {name}j"),
            ),
            8 => (
                format!("or_fork {name} -> {first} -> or_join {name}j"),
                format!("{name} -> {name}j; {name} -> {second} -> {name}j"),
            ),
            9 => (format!("and_fork {name} -> {first} -> and_join {name}j"), format!("{name} -> {second} -> {name}j")),
            10 => (format!("or_join {name}j -> {first} -> or_fork {name}"), format!("{name} -> {second} -> {name}j")),
            _ => {
                let after = if kind == 11 { String::new() } else { format!("after {}00", self.random.u8(1..4)) };
                let input = format!("do {name}in {{ User -> S: Stop }}");
                (
                    format!("timer {name} [{guard}] {after} {input} -> {first} -> or_join {name}j"),
                    format!("{name}.timeout -> {second} -> {name}j"),
                )
            }
        };
        self.paths.push(other);
        main
    }
}

/// A finite model with choices, parallel answers, chosen values, channels and timers.
pub fn dialogue(seed: u64) -> String {
    let mut writer = Writer { random: Rng::with_seed(seed), paths: vec![], nodes: 0 };
    let main = writer.sequence(2);
    format!("{DIALOGUE}map M {{\n  start s -> {main} -> end e;\n  {}\n}}\n", writer.paths.join(";\n  "))
}

/// Forks in a row whose branches set and test shared data, so that not every combination is a path.
pub fn acyclic(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut text = "var v: array[3] of int[0..2] = 0\nmap M {\n  start s -> or_join j0;\n".to_owned();
    let forks = random.usize(3..=5);
    for fork in 0..forks {
        text += &format!("  j{fork} -> or_fork f{fork};\n");
        for branch in 0..random.usize(2..=4) {
            let mut cell = |operator: &str| format!("v[{}] {operator} {}", random.u8(..3), random.u8(..3));
            let (pre, post) =
                (if branch == 0 { "true".into() } else { cell(if branch == 1 { "!=" } else { "==" }) }, cell(":="));
            let join = if branch == 0 { "or_join " } else { "" };
            text += &format!("  f{fork} -> do p{fork}_{branch} {{ pre {pre} post {post} }} -> {join}j{};\n", fork + 1);
        }
    }
    text + &format!("  j{forks} -> end e\n}}\n")
}
