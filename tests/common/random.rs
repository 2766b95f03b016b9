//! Small random models. The same seed gives the same text, and tokens never pile up.

use fastrand::Rng;

/// What a random model may use besides the core's maps and small finite types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    Finite,
    /// Also records, definitions, `let`, `at`, channels and timers with durations. Still finite.
    Telecom,
    /// Also `int`, `real`, `symbolic`, unbounded lists and functions, some with no initial value.
    Unbounded,
}

const DECLARATIONS: &str = "\
type Mode = enum { off, on, held }
var y: int[0..3] = 2
var a: array[2] of int[0..3] = [0, 1]
var b: bool = false
var q: list[2] of int[0..1] = []
var mode: Mode = off
actor User
component Core { component Cell[2] { var load: int[0..1] = 0 } }
protocol shared(k: int[0..1], m: int[0..3]) by Core.Cell[k] {
  pre m <= y
  User -> Core.Cell[k]: Request(m)
  post load := 1 - load, x := m
}
";

const TELECOM: &str = "\
type Pair = record { low: int[0..1], set: bool }
var pair: Pair = { low: 0, set: false }
def half(v: int[0..3]): int = v / 2
message Ping(v: int[0..1])
message Pong
timer T
timer U
";

const UNBOUNDED: &str = "\
var n: int
var r: real = 0.5
var t: symbolic
var log: list of int = []
var table: fn(int) -> int
assume n >= -1
";

// In a template `$i` is a number, `$n` a number from 0 to 3, `$k` one from 0 to 1, `$c` a condition, `$b` a digit
// below 2, `$d` a digit below 4 and `$r` a comparison.
#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "x", "y", "$d", "$d", "a[$b]", "a[$k]", "len(q)", "Core.Cell[$k].load", "($i + $i)", "($i - $d)", "($i * $n)",
    "-$n", "($i / 2)", "(if $c then $i else $i)",
];
const RISKY_NUMBERS: &[&str] = &["a[$n]", "($d / $n)", "($i % $n)", "get_from_head(q)", "get_from_tail(q)"];
#[rustfmt::skip]
const CONDITIONS: &[&str] = &[
    "b", "!b", "$i $r $i", "x $r $d", "y $r $n", "mode == on", "mode != off", "empty(q)", "a == [$d, $d]",
    "(!empty(q) && get_from_head(q) == $b)", "($c && $c)", "($c || $c)", "($c => $c)", "!($c)",
    "(exists (j: int[0..1]) a[j] $r $n)", "(forall (j: int[0..1]) a[j] $r $n)",
];
#[rustfmt::skip]
const EFFECTS: &[&str] = &[
    "x := $n", "y := $n", "x := y, y := x", "b := $c", "b := !b", "mode := on", "mode := if $c then held else off",
    "a[$k] := $n", "a := [$n, $n]", "Core.Cell[$k].load := $k", "q := []", "x' $r $n", "y' + x' == $d", "a[$k]' $r $n",
    "(b' || mode' == held)", "(forall (j: int[0..1]) a[j]' <= a[j])", "x := $d, x' + y' $r $d",
];
#[rustfmt::skip]
const RISKY_EFFECTS: &[&str] = &[
    "x := $i", "add_to_tail(q, $k)", "add_to_head(q, $n)", "remove_from_head(q)", "remove_from_tail(q)", "a[$n] := $d",
];
const CLAUSES: &[&str] = &[
    "pre len(q) < 2 post add_to_tail(q, $k)",
    "pre len(q) < 2 post add_to_head(q, $k)",
    "pre !empty(q) post y := get_from_tail(q), remove_from_head(q)",
    "Core.Cell[$k] -> User: Note($i)",
];

const TELECOM_CONDITIONS: &[&str] = &["pair.set", "half($n) == pair.low", "(let v = $i in v * v $r $d)"];
const TELECOM_EFFECTS: &[&str] = &["pair.low := $k", "pair := { low: $k, set: $c }"];
const TELECOM_CLAUSES: &[&str] = &[
    "send Ping($k) on wire",
    "send Pong on wire",
    "receive Ping(v) on wire post y := v",
    "receive Pong on wire",
    "start T after 2s",
    "start U after 3s",
    "stop T",
    "expire T",
    "expire U",
    "let w = $n pre w $r x post y := w",
];

#[rustfmt::skip]
const UNBOUNDED_CONDITIONS: &[&str] = &[
    "n $r $i", "n % 2 == $b", "r $r 1.5", "t == #leaf", "t != #node(#leaf, $d)", "table(n) $r $d",
    "table($n) == table(n)", "len(log) $r $d", "(!empty(log) && get_from_head(log) $r n)",
];
#[rustfmt::skip]
const UNBOUNDED_EFFECTS: &[&str] = &[
    "n := n + $n", "n := -n", "n' > n", "r := r / 2 + $n", "(r' > r && r' < r + 1)", "t := #node(t, $n)", "t := #leaf",
    "table(n) := $i", "table($n) := n", "add_to_tail(log, n)", "add_to_head(log, $i)",
];
const UNBOUNDED_CLAUSES: &[&str] = &["pre !empty(log) post n := get_from_tail(log), remove_from_head(log)"];

pub fn model(seed: u64, flavour: Flavour) -> String {
    let mut rng = Rng::with_seed(seed);
    let (risky, size) = (rng.u8(..3) == 0, rng.i32(3..9));
    let mut writer = Writer { rng, flavour, risky, size, names: 0, maps: vec![], plugins: vec![], side_paths: vec![] };
    let mut text = DECLARATIONS.to_owned();
    text += &writer.fill_any(&["var x: int[0..3] = $d\n", "var x: int[0..3]\nassume x != $d\n"]);
    match flavour {
        Flavour::Finite => {}
        Flavour::Unbounded => text += UNBOUNDED,
        Flavour::Telecom => {
            let quality = writer.fill_any(&["", "", "lossy", "duplicating", "reordering", "delaying"]);
            text += &format!("{TELECOM}channel wire: User -> Core capacity 2 {quality}\n");
            text += &writer.fill("invariant placed: at(Main.last) => $c || $c\n");
        }
    }
    for name in ["safe", "sound"].iter().take(writer.rng.usize(..3)) {
        text += &writer.fill(&format!("invariant {name}: $c || $c || $c\n"));
    }
    let (start, body) = (writer.fill_any(&["", "", "", " [$c]"]), writer.block(0));
    let last = writer.fill_any(&["", " [$c]"]);
    writer.finish_map("Main", &format!("start go{start} -> {body} -> do finish {{}} as last -> end done{last}"));
    if writer.rng.u8(..4) == 0 {
        let step = writer.fill_any(&["do shared(i, _)", "do own by Core.Cell[i] { pre $c post load := 1, y := i }"]);
        writer.finish_map("Side(i: int[0..1])", &format!("start go -> {step} -> end over"));
    }
    let text = text + &writer.maps.concat();
    if flavour == Flavour::Telecom { text } else { text.replace(" as last", "") }
}

struct Writer {
    rng: Rng,
    flavour: Flavour,
    /// Whether faults are allowed.
    risky: bool,
    /// How many more constructs may be written.
    size: i32,
    names: u32,
    maps: Vec<String>,
    plugins: Vec<String>,
    /// Further paths of the map that is being written.
    side_paths: Vec<String>,
}

impl Writer {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn fill_any(&mut self, templates: &[&str]) -> String {
        let template = self.rng.choice(templates).unwrap();
        self.fill(template)
    }

    fn fill(&mut self, template: &str) -> String {
        self.fill_within(template, 3)
    }

    fn fill_within(&mut self, template: &str, depth: u32) -> String {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let choices: &[&str] = match &piece[..1] {
                "b" => &["0", "1"],
                "d" => &["0", "1", "2", "3"],
                "r" => &["==", "!=", "<", "<=", ">", ">="],
                "k" if depth == 0 => &["0", "1"],
                "n" | "i" if depth == 0 => &["x", "y", "1"],
                "c" if depth == 0 => &["b", "x < y"],
                "k" => &["$b", "(x % 2)", "($i % 2)"],
                "n" => &["$d", "x", "y", "($i % 4)"],
                "i" if self.risky && self.rng.u8(..8) == 0 => RISKY_NUMBERS,
                "i" => NUMBERS,
                _ => self.flavoured(CONDITIONS, TELECOM_CONDITIONS, UNBOUNDED_CONDITIONS),
            };
            let choice = self.rng.choice(choices).unwrap();
            text += &self.fill_within(choice, depth.saturating_sub(1));
            text += &piece[1..];
        }
        text
    }

    fn flavoured<T>(&mut self, finite: T, telecom: T, unbounded: T) -> T {
        match self.flavour {
            Flavour::Telecom if self.rng.bool() => telecom,
            Flavour::Unbounded if self.rng.bool() => unbounded,
            _ => finite,
        }
    }

    fn effect(&mut self) -> String {
        let effects = self.flavoured(EFFECTS, TELECOM_EFFECTS, UNBOUNDED_EFFECTS);
        let risk = self.risky && self.rng.u8(..4) == 0;
        self.fill_any(if risk { RISKY_EFFECTS } else { effects })
    }

    fn call(&mut self) -> String {
        let (name, effect, other) = (self.name("r"), self.effect(), self.effect());
        let clauses = self.flavoured(CLAUSES, TELECOM_CLAUSES, UNBOUNDED_CLAUSES);
        let clause = self.fill_any(clauses);
        let wide = self.flavoured(false, false, true);
        self.fill_any(&[
            &format!("do {name} {{ post {effect} }}"),
            &format!("do {name} {{ post {effect}, {other} }}"),
            &format!("do {name} {{ pre $c post {effect} }}"),
            &format!("do {name} {{ {clause} }}"),
            &format!("do {name} {{ {clause} }}"),
            &match wide {
                true => format!("do {name}(p: int) {{ pre p $r n && p > $d post n := p }}"),
                false => format!("do {name}(p: int[0..3]) {{ pre p $r $n post y := p, {effect} }}"),
            },
            if self.risky { "do shared($n, _)" } else { "do shared($k, _)" },
        ])
    }

    /// Nodes joined by arrows, with one way in and one way out.
    fn block(&mut self, depth: u32) -> String {
        let count = if depth == 0 { self.rng.usize(2..4) } else { self.rng.usize(1..3) };
        (0..count).map(|_| self.construct(depth + 1)).collect::<Vec<_>>().join(" -> ")
    }

    fn construct(&mut self, depth: u32) -> String {
        self.size -= 1;
        let (node, join) = (self.name("n"), self.name("j"));
        match if self.size < 0 || depth > 3 { 0 } else { self.rng.u8(..12) } {
            0 | 1 => self.fill_any(&["", "", "", "", "idle ", "may "]) + &self.call(),
            2 | 3 => {
                let guards = *self.rng.choice(&[["", ""], ["[$c]", "[else]"], ["[$c]", "[$c]"], ["[$c]", ""]]).unwrap();
                for guard in guards {
                    let (guard, branch) = (self.fill(guard), self.branch(depth));
                    self.side_paths.push(format!("{node} {guard} -> {branch} -> {join}"));
                }
                format!("{}or_fork {node}; or_join {join}", self.fill_any(&["", "", "", "idle "]))
            }
            4 => {
                let (one, other) = (self.block(depth), self.block(depth));
                self.side_paths.push(format!("{node} -> {other} -> {join}"));
                format!("and_fork {node} -> {one} -> and_join {join}")
            }
            // Loops over unbounded data would make some searches endless.
            5 if self.flavour != Flavour::Unbounded => {
                let (body, again, call) = (self.block(depth), self.fill_any(&["[$c]", ""]), self.call());
                self.side_paths.push(format!("{node} {again} -> {call} -> {join}"));
                format!("or_join {join} -> {body} -> or_fork {node}")
            }
            5 | 6 => format!("wait {node}{}", self.release()),
            7 | 8 => self.triggered(&node, &join, depth),
            9 => format!("point {node}"),
            _ => self.stub(&node, &join, depth),
        }
    }

    fn branch(&mut self, depth: u32) -> String {
        if self.rng.u8(..4) == 0 { format!("point {}", self.name("p")) } else { self.block(depth) }
    }

    /// The condition and protocol of a waiting place, if any.
    fn release(&mut self) -> String {
        let call = if self.rng.u8(..3) == 0 { self.call() } else { String::new() };
        format!("{} {call}", self.fill_any(&["", " [$c]"]))
    }

    /// A waiting place or timer, beside a path that triggers it.
    fn triggered(&mut self, node: &str, join: &str, depth: u32) -> String {
        let (fork, before, other) = (self.name("f"), self.branch(depth), self.branch(depth));
        self.side_paths.push(format!("{fork} -> {other} -> trigger {node} -> {join}"));
        let place = match self.rng.u8(..4) {
            0 => format!("wait {node} transient{}", self.release()),
            1 => format!("wait {node} persistent{}", self.release()),
            2 if self.flavour == Flavour::Telecom => format!("timer {node} after 1s"),
            2 => format!("timer {node}{}", self.release()),
            _ => {
                let (merge, guard, late) = (self.name("m"), self.fill_any(&["", "[$c]"]), self.call());
                self.side_paths.push(format!("{node}.timeout {guard} -> {late} -> {merge}"));
                format!("timer {node}{} -> or_join {merge}", self.release())
            }
        };
        format!("and_fork {fork} -> {before} -> {place} -> and_join {join}")
    }

    fn stub(&mut self, node: &str, join: &str, depth: u32) -> String {
        let one = self.plugin(depth);
        let plugins = match self.rng.u8(..4) {
            0 => format!("[$c] {one}($b), [else] {}($b)", self.plugin(depth)),
            // Two plug-ins at once double the token, which a loop around the stub would do again and again.
            1 if depth == 1 => format!("[$c] {one}($b), {}($b)", self.plugin(depth)),
            1 => format!("[$c] {one}($b)"),
            _ => format!("{one}($b)"),
        };
        let plugins = self.fill(&plugins);
        let detour = self.branch(depth);
        self.side_paths.push(format!("{node}.failed -> {detour} -> {join}"));
        format!("stub {node} = {plugins}; {node}.ok -> or_join {join}")
    }

    fn plugin(&mut self, depth: u32) -> String {
        if !self.plugins.is_empty() && self.rng.u8(..4) > 0 {
            return self.rng.choice(&self.plugins).unwrap().clone();
        }
        let outer_paths = std::mem::take(&mut self.side_paths);
        let (name, body) = (self.name("Sub"), self.block(depth));
        let rest = self.fill_any(&[
            "out -> end ok; out -> end failed",
            "out [x % 2 == k] -> end ok [$c]; out [else] -> end failed",
        ]);
        let entry = self.fill_any(&["", "", "", " [$c]"]);
        self.finish_map(
            &format!("{name}(k: int[0..1])"),
            &format!("start entry{entry} -> {body} -> or_fork out; {rest}"),
        );
        self.side_paths = outer_paths;
        self.plugins.push(name.clone());
        name
    }

    fn finish_map(&mut self, head: &str, path: &str) {
        let side_paths: String = self.side_paths.drain(..).map(|path| format!("  {path};\n")).collect();
        self.maps.push(format!("map {head} {{\n  {};\n{side_paths}}}\n", path.replace("; ", ";\n  ")));
    }
}
