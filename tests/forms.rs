//! Arms, blocks, richer types, windows and fairness, each against a model that spells it out without them.

use itertools::Itertools;
use serde_json::{Value, json};
use ucmtrace::engines::verify::Report;
use ucmtrace::front::load;

use crate::common::{self, Mode};
use crate::verify::random_models::Enumeration;

/// A model that has each of the forms.
pub const STORE: &str = include_str!("forms/store.ucm");

#[track_caller]
fn finds(text: &str, expected: &[&str]) -> Report {
    let project = common::project(text);
    let reports = [Mode { symbolic: true, reduce: true, ..Mode::PLAIN }, Mode::PLAIN].map(|mode| mode.verify(&project));
    for report in &reports {
        assert_eq!(common::findings(report), expected, "{text}");
        assert_eq!(report.reasons, [""; 0], "{text}");
        assert!(report.findings.iter().all(|finding| finding.unconfirmed.is_empty()), "{text}");
    }
    let formatted = load::from_text("model.ucm", text, &load::Options::default()).formatted();
    assert_eq!(load::from_text("model.ucm", &formatted, &load::Options::default()).formatted(), formatted);
    let [_, plain] = reports;
    plain
}

/// Both have these findings, concretely, symbolically and by the plain checker alone, and the same number of states.
#[track_caller]
fn same(new: &str, spelled_out: &str, expected: &[&str]) {
    let states = finds(spelled_out, expected).stats.states;
    assert_eq!(finds(new, expected).stats.states, states);
    let plain = Enumeration::of(&common::project(new));
    assert_eq!(plain.findings.keys().collect_vec(), expected);
    assert_eq!(plain.states as u64, states);
}

/// A map that takes any of the protocols, again and again.
fn any_of(protocols: &str) -> String {
    let paths = protocols.split(' ').map(|name| format!("f -> may do {name} -> f")).join("\n");
    format!("map M {{ start s -> idle or_fork f\n{paths} }}")
}

#[test]
fn clauses_count_only_in_the_arm_that_is_taken() {
    let data = "var n: int[0..2] = 0  var m: int[0..2] = 0  var q: list[1] of bool = []  invariant i: m < 2";
    same(
        &format!(
            "{data} protocol p(b: bool) {{ post m := 0
               if b {{ pre n < 2  post n := n + 1, add_to_tail(q, b) }} else if !empty(q) {{ post remove_from_head(q), m := n }}
               else {{ post n' <= n }} }} {}",
            any_of("p")
        ),
        &format!(
            "{data} protocol a {{ pre n < 2  post m := 0, n := n + 1, add_to_tail(q, true) }}
             protocol b {{ pre !empty(q)  post remove_from_head(q), m := n }}
             protocol c {{ pre empty(q)  post m := 0, n' <= n }} {}",
            any_of("a b c")
        ),
        &["invariant i", "range"],
    );
}

#[test]
fn loops_and_blocks_send_and_receive() {
    let head = "component A  component B[2]  message M(n: int[0..1] = 1)  channel c[2]: A -> B  var got: bool = false
                invariant i: !got";
    same(
        &format!(
            "{head} block tell(k: copy of B) {{ send M on c[k] }}
             protocol p(x: copy of B) by A {{ for (k: copy of B) {{ if k != x {{ do tell(k) }} }} }}
             protocol r {{ if !empty(c[1]) {{ receive M(n: v) on c[1]  post got := v == 1 }} }} {}",
            any_of("p r")
        ),
        &format!(
            "{head} protocol p(x: int[0..1]) {{ send M(1) on c[1 - x] }}
             protocol r {{ receive M(v) on c[1]  post got := v == 1 }} {}",
            any_of("p r")
        ),
        &["invariant i"],
    );
}

#[test]
fn a_variant_has_only_the_fields_of_its_case() {
    same(
        &format!(
            "type S = variant {{ off, on(level: int[1..2]) }}  var s: S  var o: optional int[1..2] = none
             invariant i: match s {{ on(v) => o != v, _ => true }}
             protocol p(t: S) {{ post s := t  match s {{ on(v) => {{ post o := v }} off => {{ post o := none }} }} }}
             protocol q {{ post s := on(level: o.value) }} {}",
            any_of("p q")
        ),
        &format!(
            "var s: int[0..2]  var o: int[0..2] = 0  invariant i: s == 0 || o != s
             protocol p(t: int[0..2]) {{ post s := t, o := s }}  protocol q {{ post s := [1, 2][o - 1] }} {}",
            any_of("p q")
        ),
        &["index", "invariant i"],
    );
}

#[test]
fn fields_inside_a_message_are_left_open_and_taken_apart() {
    let head = "component A  channel c: A -> A  var got: int[0..3] = 0  invariant i: got != 2  invariant j: got != 3";
    same(
        &format!(
            "{head} message M(v: variant {{ a, b(x: int[1..2], y: bool) }}, r: optional record {{ n: int[0..1], m: bool }})
             protocol p {{ send M(b(_, true), {{ n: _, m: false }}) on c }}  protocol q {{ send M(a, none) on c }}
             protocol r {{ receive M(b(k, _), {{ n: 1, m: flag }}) on c  post got := if flag then 3 else k }} {}",
            any_of("p q r")
        ),
        &format!(
            "{head} message M(x: int[0..2], n: int[0..1])
             protocol p(x: int[1..2], n: int[0..1]) {{ send M(x, n) on c }}  protocol q {{ send M(0, 0) on c }}
             protocol r {{ receive M(k, 1) on c  post got := k }} {}",
            any_of("p q r")
        ),
        &["invariant i"],
    );
}

#[test]
fn a_formula_reads_the_fields_of_a_known_case_plainly() {
    let text = "var v: variant { a(x: int[0..9]), b(y: int[0..9]) } = a(0)  invariant i: v.case == a
                map M { start s -> do p(n: int[0..9]) { pre n > 4  post v := b(n) } -> end e }";
    let report = finds(text, &["invariant i"]);
    assert_eq!(report.findings[0].trace.steps[0].formula.as_deref(), Some("v.case == b && v.b.y > 4"));
}

#[test]
fn a_variant_is_written_whole_at_a_computed_index() {
    same(
        &format!(
            "type I = int[0..2]  var v: array[3] of variant {{ a, b(x: I), c(x: I) }} = a  var at: I = 0
             invariant i: v[2] != c(1)
             protocol p(j: I) {{ post at := j
               match v[at] {{ a => {{ post v[at] := b(j) }} b(x) => {{ post v[x] := c(at), v[at] := a }} _ => {{}} }} }} {}",
            any_of("p")
        ),
        &format!(
            "var v: array[3] of int[0..6] = 0  var at: int[0..2] = 0  invariant i: v[2] != 5
             protocol p(j: int[0..2]) {{ pre v[at] == 0  post at := j, v[at] := 1 + j }}
             protocol q(j: int[0..2]) {{ pre v[at] > 0 && v[at] < 4  post at := j, v[v[at] - 1] := 4 + at, v[at] := 0 }}
             protocol r(j: int[0..2]) {{ pre v[at] > 3  post at := j }} {}",
            any_of("p q r")
        ),
        &["invariant i"],
    );
}

#[test]
fn sets_and_maps_are_arrays() {
    same(
        &format!(
            "type K = int[1..2]  var s: set of K = {{}}  var m: map bool to K = {{ true -> 1 }}
             invariant i: len(s) < 2 || !contains(m, false)
             protocol p(k: K) {{ post s := s | {{ k }} }}  protocol q(k: K) {{ pre s[k]  post s := s - {{ k }}, m[false] := k }} {}",
            any_of("p q")
        ),
        &format!(
            "var s: array[2] of bool = false  var m: int[0..2] = 0  invariant i: !(s[0] && s[1]) || m == 0
             protocol p(k: int[0..1]) {{ post s[k] := true }}
             protocol q(k: int[0..1]) {{ pre s[k]  post s[k] := false, m := k + 1 }} {}",
            any_of("p q")
        ),
        &["invariant i"],
    );
}

#[test]
fn listed_text_is_an_enum() {
    same(
        &format!(
            r#"var t: text {{ "a", "a/b", "a/b/b" }} = "a"  invariant i: len(split(t, "/")) < 3 || len(t) != 5
               protocol p {{ pre starts_with(t, "a")  post t := t + "/b" }} {}"#,
            any_of("p")
        ),
        &format!("var t: int[0..2] = 0  invariant i: t < 2  protocol p {{ post t := t + 1 }} {}", any_of("p")),
        &["invariant i", "range"],
    );
    same(
        &format!(
            r#"var t: bytes {{ 0x"01", 0x"01ff" }} = 0x"01"  invariant i: !contains(t, 0x"FF")
               protocol p {{ pre len(t) == 1  post t := t + 0x"ff" }} {}"#,
            any_of("p")
        ),
        &format!("var t: bool = false  invariant i: !t  protocol p {{ pre !t  post t := true }} {}", any_of("p")),
        &["invariant i"],
    );
    let any = r#"var t: text = "a"  invariant i: t == "a" || t == "b"  invariant j: t != "b"
                 map M { start s -> do p(u: text) { pre u != t  post t := u } -> end e }"#;
    finds(any, &["invariant i", "invariant j"]);
}

#[test]
fn bits_are_those_of_the_machine() {
    let pairs = (-9..10).cartesian_product(0..8);
    let text = pairs.clone().map(|(a, b): (i64, i64)| format!("const `{a} {b}` = f({a}, {b})")).join("\n");
    let model = common::model(&format!(
        "def f(a: int, b: int[0..7]) = [a & b, a | b, a ^ b, a << b, a >> b, a & ~0x5, 0b110 & a, a | 0xA]  {text}"
    ));
    assert_eq!(model.constants.len(), 19 * 8);
    for ((a, b), (_, ty, value)) in pairs.zip(&model.constants) {
        assert_eq!(ty.to_json(value), json!([a & b, a | b, a ^ b, a << b, a >> b, a & !5, 6 & a, a | 10]));
    }
    same(
        &format!(
            "var x: int[0..7] = 1  invariant i: x & 0x4 == 0  protocol p {{ post x := (x << 1 | 1) & 7 }} {}",
            any_of("p")
        ),
        &format!(
            "var x: int[0..7] = 1  invariant i: x < 4  protocol p {{ post x := (2 * x + 1) % 8 }} {}",
            any_of("p")
        ),
        &["invariant i"],
    );
}

#[test]
fn values_go_to_json_and_text_and_back() {
    for (declaration, expected, wrong) in [
        ("optional int[1..2] = none", Value::Null, json!(0)),
        ("variant { a, b(x: optional bool) } = b(true)", json!({ "b": { "x": true } }), json!({ "c": {} })),
        ("set of enum { a, b, c } = { c, a }", json!(["a", "c"]), json!(["a", "a"])),
        (r#"map text { "", "é" } to int = { "é" -> 7 }"#, json!([["é", 7]]), json!([["é", null]])),
        (r#"bytes { 0x"00", 0x"Ff01" } = 0x"ff" + 0x"01""#, json!("ff01"), json!("ff")),
        (r##"text = "#""##, json!("#"), json!(1)),
    ] {
        let model = common::model(&format!("var x: {declaration}"));
        let attribute = model.attributes.first().unwrap();
        let (ty, value) = (&attribute.ty, attribute.initial.as_ref().unwrap());
        assert_eq!(ty.to_json(value), expected);
        assert_eq!((ty.from_json(&expected).as_ref(), ty.from_json(&wrong)), (Some(value), None));
        let again = common::model(&format!("var x: {ty} = {}", ty.show(value)));
        assert_eq!(again.attributes.first().unwrap().initial, attribute.initial);
    }
}

/// Whether what `wait` waits for can come before, and after, a timer of so many seconds.
fn race(declarations: &str, begin: &str, wait: &str, seconds: u32, expected: &[&str]) {
    let text = format!(
        "{declarations}  timer Mark  var late: bool = false
         map M {{ start s -> do begin {{ {begin} }} -> {wait} -> end early [late] -> start more -> end tardy [!late] }}
         map N {{ start s -> do mark {{ start Mark after {seconds}s }} -> do pass {{ expire Mark  post late := true }} -> end e }}"
    );
    finds(&text.replace("start more", "manual_start more"), expected);
}

#[test]
fn a_window_is_open_from_its_beginning_to_its_end() {
    let channel = "component A  message X  channel c: A -> A delay 4s..8s";
    let spelled_out = "or_fork open -> may do get { expire Early  stop Late } -> got
                       open -> do must { expire Late  stop Early } -> or_join got";
    for (declarations, begin, wait) in [
        ("timer Early  timer Late", "start Early after 4s  start Late after 8s", spelled_out),
        ("timer T", "start T after 4s..8s", "do get { expire T }"),
        ("timer T  protocol other { start T after 2s }", "start T after 4s..8s", "do get { expire T }"),
        ("", "", "timer t after 4s..8s"),
        (channel, "send X on c", "do get { receive X on c }"),
    ] {
        race(declarations, begin, wait, 2, &["postcondition tardy"]);
        race(declarations, begin, wait, 4, &["postcondition early", "postcondition tardy"]);
        race(declarations, begin, wait, 8, &["postcondition early", "postcondition tardy"]);
        race(declarations, begin, wait, 10, &["postcondition early"]);
    }
    let clock = common::project("timer T  map M { start s -> do p { start T after 3s..9s } -> end e }").clock;
    assert_eq!(clock.unwrap().tick, Some(3000));
}

#[test]
fn fair_loss_lets_a_retransmission_through() {
    let link = |forth: &str, back: &str| {
        format!(
            "message Data  message Ack  component S  timer Retry  component R  var done: bool = false
             channel forth[2]: S -> R {forth}  channel back: R -> S {back}
             response delivered: true leads_to done
             map Sending {{ start s -> or_join again -> do tell {{ send Data on forth[1]  start Retry after 10 }} -> or_fork f
               f -> do time_out {{ expire Retry }} -> again
               f -> do confirm {{ receive Ack on back  stop Retry  post done := true }} -> end e }}
             map Receiving {{ start s -> or_join j -> idle do take {{ receive Data on forth[1]  send Ack on back }} -> j }}"
        )
    };
    finds(&link("fair lossy", "fair lossy"), &[]);
    finds(&link("fair lossy", "lossy"), &["response delivered"]);
    finds(&link("lossy", "fair lossy"), &["response delivered"]);
    finds(&link("fair lossy cut", "fair lossy"), &["response delivered"]);

    // Spelled out, a fair link loses only so many messages.
    let spelled_out = |count: &str| {
        let loser = format!(
            "var lost: int[0..2] = 0
             map Loss {{ start s -> or_join j -> may do lose {{ pre lost < 2  receive Data on forth[1]  {count} }} -> j }}"
        );
        link("", "") + &loser
    };
    finds(&spelled_out("post lost := lost + 1"), &[]);
    finds(&spelled_out(""), &["response delivered"]);
}

#[test]
fn a_fair_step_is_taken_if_it_can_be_again_and_again() {
    let text = |fair: &str, effect: &str| {
        format!(
            "var open: bool = false  var done: bool = false  response r: true leads_to done
             map Door {{ start s -> or_join j -> do swing {{ post open := !open }} -> j }}
             map M {{ start s -> or_join j -> {fair} may do pass {{ pre open  {effect} }} -> j }}"
        )
    };
    finds(&text("fair", "post done := true"), &[]);
    finds(&text("", "post done := true"), &["response r"]);
    finds(&text("fair", ""), &["response r"]);
}

#[test]
fn deadlines_and_until_hold_for_each_parameter_and_on_unbounded_data() {
    let text = |response: &str| {
        format!(
            "var n: int  assume n > 0  timer T[2]  var busy: array[2] of bool = false  response r(i: int[0..1]): {response}
             map M(i: int[0..1]) {{ start s -> may do ask {{ post busy[i] := true, n := n + 1  start T[i] after if i == 0 then 1s else 2s }}
               -> do answer {{ expire T[i]  pre n > 0  post busy[i] := false }} -> end e }}"
        )
    };
    finds(&text("busy[i] leads_to !busy[i] within 2s"), &[]);
    finds(&text("busy[i] leads_to !busy[i] within 1999ms"), &["response r(1)"]);
    finds(&text("busy[i] leads_to running(T[0]) until !busy[i] within 2s"), &["response r(1)"]);
    finds(&text("!busy[i] leads_to busy[i] within 1h"), &["response r(0)", "response r(1)"]);
    let spinning = "var b: bool = false  response r: true leads_to b within 1s
                    map M { start s -> or_join j -> do spin {} -> j }";
    finds(spinning, &["response r"]);
}

#[test]
fn a_deadline_is_a_watching_timer_and_until_an_invariant() {
    let text = |property: &str, ask: &str, answer: &str| {
        format!(
            "timer T  timer Watch  var busy: bool = false  var lit: bool = false  {property}
             map M {{ start s -> may do ask {{ post busy := true, lit := true  start T after 2s  {ask} }}
               -> do flicker(b: bool) {{ post lit := b }} -> do answer {{ expire T  post busy := false  {answer} }} -> end e }}"
        )
    };
    let watch = "map W { start s -> idle do ring { expire Watch } -> end r [!busy] }";
    for (limit, holds) in [(2000, true), (1999, false)] {
        let deadline = text(&format!("response r: busy leads_to !busy within {limit}"), "", "");
        finds(&deadline, if holds { &[] } else { &["response r"] });
        let watched = text(watch, &format!("start Watch after {}", limit + 1), "stop Watch");
        finds(&watched, if holds { &[] } else { &["postcondition r"] });
    }
    for (kept, holds) in [("running(T)", true), ("lit", false)] {
        let until = text(&format!("response r: busy leads_to {kept} until !busy"), "", "");
        finds(&until, if holds { &[] } else { &["response r"] });
        finds(&text(&format!("invariant r: busy => {kept}"), "", ""), if holds { &[] } else { &["invariant r"] });
    }
}

#[test]
fn convert_and_fmt_keep_the_meaning_of_each_form() {
    let sandbox = common::Sandbox::new();
    sandbox.write("a.ucm", STORE.replace("\n  ", "\n").replace(", ", " ,"));
    assert_eq!(sandbox.run(&["convert", "a.ucm", "-o", "b.ucm"]).code, 0);
    assert_eq!(sandbox.run(&["fmt", "a.ucm"]).code, 0);
    assert_eq!([sandbox.read("a.ucm"), sandbox.read("b.ucm")], [STORE; 2]);
}

#[test]
fn an_unhandled_input_is_one_that_no_other_step_takes() {
    let head = "actor A  component B  message N(n: int[0..2])  var refused: int[-1..2] = -1  var open: bool = true
                invariant shut: refused != 1 || !open  invariant never_two: refused != 2  invariant never_one: refused != 1
                protocol take(n: int[0..1]) by B { pre open  A -> B: N(n)  post open := n == 0 }";
    same(
        &format!("{head} unhandled other(k: int[0..2]) by B {{ A -> B: N(k)  post refused := k }} {}", any_of("take")),
        &format!(
            "{head} protocol other(k: int[0..2]) by B {{ pre k == 2 || !open  post refused := k }} {}",
            any_of("take other")
        ),
        &["invariant never_one", "invariant never_two"],
    );
    let link = "component A  component B  message X  message Y  channel c: A -> B capacity 2
                map S { start s -> do tell { send Y on c  send X on c } -> end e }
                map R { start s -> do get by B { receive X on c } -> end e }";
    finds(link, &["deadlock"]);
    let report = finds(
        &format!("{link} unhandled skip by B {{ receive Y on c }}  unhandled lose by B {{ receive X on c }}"),
        &[],
    );
    assert_eq!(report.unreached, ["lose"]);
}

#[test]
fn tests_cover_each_arm_and_show_only_its_messages() {
    let text = r#"actor A  component B  message Ask(n: int[0..1])  message Yes(id: int[1..9], note: optional text { "x" } = none)
        map M { start s -> may do p(n: int[0..1]) by B { A -> B: Ask(n)
          if n == 1 { req "R"  B -> A: Yes(_) } else { B -> A: No } } -> end e }"#;
    let suite = common::run_on(text, &["tests", "--json", "--cover", "branches,requirements"]).json();
    let tests = suite["tests"].as_array().unwrap();
    let summary = |test: &Value| {
        let is_arm = |item: &&Value| item.as_str().unwrap().starts_with("branch p");
        let arm = test["covers"].as_array().unwrap().iter().find(is_arm).unwrap();
        let messages = test["trace"]["steps"][0]["messages"].as_array().unwrap();
        format!("{arm} {} {}", messages.iter().map(|it| &it["name"]).join(" "), test["requirements"])
    };
    assert_eq!(
        tests.iter().map(summary).sorted().collect_vec(),
        [r#""branch p: if n == 1" "Ask" "Yes" ["R"]"#, r#""branch p: unless n == 1" "Ask" "No" []"#]
    );
}
