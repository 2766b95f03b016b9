//! Each construct beyond the core gives the findings of a model that spells it out in the core.

mod aborts;
mod protection;
mod singletons;

use ucmtrace::engines::verify::{Report, Verdict};

use crate::common::{self, Mode};

fn verify(text: &str) -> Report {
    Mode::PLAIN.verify(&common::project(text))
}

/// The model has just these findings, reduced or not.
#[track_caller]
fn finds(text: &str, expected: &[&str]) -> Report {
    let report = verify(text);
    assert_eq!(common::findings(&report), expected, "{text}");
    assert_eq!(report.reasons, [""; 0], "{text}");
    assert_eq!(common::findings(&common::verify(text)), expected, "reduced: {text}");
    report
}

/// The responsibilities of the model's one scenario, which passes.
#[track_caller]
fn played(text: &str) -> String {
    let output = common::run_on(text, &["scenarios", "--json"]);
    let outcome = &output.json()["scenarios"][0];
    assert!(outcome["passed"] == true && outcome["warnings"] == serde_json::json!([]), "{output:?}");
    let visits = outcome["responsibilities"].as_array().unwrap().iter();
    itertools::join(visits.map(|visit| visit["name"].as_str().unwrap()), " ")
}

/// Both have the same findings and unreached protocols. Gives their numbers of states.
#[track_caller]
fn alike(extended: &str, core: &str, expected: &[&str]) -> (u64, u64) {
    let (extended, core) = (finds(extended, expected), finds(core, expected));
    assert_eq!(extended.unreached, core.unreached);
    (extended.stats.states, core.stats.states)
}

/// They also have the same number of states.
#[track_caller]
fn same(extended: &str, core: &str, expected: &[&str]) {
    let (extended, core) = alike(extended, core, expected);
    assert_eq!(extended, core);
}

#[track_caller]
fn is_beyond_a_limit(text: &str, reason: &str) {
    let report = verify(text);
    assert_eq!(report.verdict, Verdict::Inconclusive);
    assert!(report.reasons.iter().any(|given| given.contains(reason)), "{:?}", report.reasons);
}

#[test]
fn records() {
    same(
        "type Call = record { peer: int[0..2], held: bool }
         var calls: array[2] of Call = { held: false, peer: 0 }
         invariant differ: calls[0] != { peer: 2, held: true }
         map M { start s -> or_fork f -> do bump { post calls[0].peer := calls[0].peer + 1 } -> f
                 f -> do hold { post calls[1].held' } -> f
                 f -> do swap { post calls := [calls[1], calls[0]] } -> f }",
        "var peer: array[2] of int[0..2] = 0  var held: array[2] of bool = false
         invariant differ: !(peer[0] == 2 && held[0])
         map M { start s -> or_fork f -> do bump { post peer[0] := peer[0] + 1 } -> f
                 f -> do hold { post held[1] := true } -> f
                 f -> do swap { post peer[0] := peer[1], peer[1] := peer[0], held[0] := held[1], held[1] := held[0] } -> f }",
        &["invariant differ", "range"],
    );
}

#[test]
fn definitions_and_let() {
    same(
        "var x: int[0..9] = 0
         invariant small: let twice = double(x) in twice <= max(Top, 3, 1)
         def double(n: int) = n + n
         def room = x < min(Top, 100)
         const Top = double(3)
         map M { start s -> or_join j -> idle do step { let next = x + 1  pre room  post x := next } -> j }",
        "var x: int[0..9] = 0
         invariant small: x + x <= 6
         map M { start s -> or_join j -> idle do step { pre x < 6 post x := x + 1 } -> j }",
        &["invariant small"],
    );
    let outside =
        |definition| format!("var x: int[0..3]  {definition}  invariant i: f(x) >= 0  map M {{ start s -> end e }}");
    finds(&outside("def f(n: int[0..2]) = n"), &["range"]);
    finds(&outside("def f(n: int): int[0..2] = n"), &["range"]);
    finds(&outside("def f(n: int): int[0..3] = n"), &[]);
}

#[test]
fn lists_literals_and_reals() {
    same(
        "var q: list[2] of int[0..2] = [1]
         invariant other: q != [1, 2] && q != [0, 0, 0]
         map M { start s -> do add(v: int[0..2]) { post add_to_tail(q, v) } -> end e [q[1] > 0 && q[0] + 0.5 > 1] }",
        "var q: list[2] of int[0..2] = [1]
         invariant other: !(len(q) == 2 && get_from_tail(q) == 2)
         map M { start s -> do add(v: int[0..2]) { post add_to_tail(q, v) } -> end e [get_from_tail(q) > 0] }",
        &["invariant other", "postcondition e"],
    );
}

#[test]
fn a_prime_before_an_index_frees_only_that_item() {
    finds("var a: array[2] of bool = false  map M { start s -> do p { post a'[0] } -> end e [a[0] && !a[1]] }", &[]);
}

#[test]
fn enums_may_share_items() {
    finds(
        "type A = enum { off, on }  type B = enum { on, off, broken }
         var a: A = on  var b: B = on
         map M { start s -> do p { pre on == a && b == B.on  post b := if a == off then on else off } -> end e [b == off] }",
        &[],
    );
}

/// A sender of 0, 1, 2 and a receiver that logs. The invariants tell which logs can arise.
fn transfer(declarations: &str, send: &str, receive: &str, mishaps: &str) -> String {
    format!(
        "component A component B
         var next: int[0..3] = 0  var log: list[3] of int[0..2] = []
         {declarations}
         invariant gap: log != [0, 2]
         invariant twice: log != [0, 0, 1]
         invariant late_copy: log != [0, 1, 0]
         invariant overtaken: log != [1, 0]
         invariant all: log != [0, 1, 2]
         map Tx {{ start s -> or_join j -> idle do tx {{ pre next < 3  {send}  post next := next + 1 }} -> j }}
         map Rx {{ start s -> or_join j -> idle do rx{receive} pre len(log) < 3 }} -> j }}
         {mishaps}"
    )
}

fn channel(qualities: &str) -> String {
    let declarations = format!("message M(n: int[0..2])  channel c: A -> B capacity 3 {qualities}");
    transfer(&declarations, "send M(next) on c", " { receive M(n) on c  post add_to_tail(log, n)", "")
}

fn queue(receive: &str, mishaps: &[&str]) -> String {
    let maps = mishaps
        .iter()
        .enumerate()
        .map(|(n, body)| format!("map X{n} {{ start s -> or_join j -> may do x{n} {{ {body} }} -> j }}"));
    transfer(
        "var c: list[3] of int[0..2] = []",
        "pre len(c) < 3 post add_to_tail(c, next)",
        receive,
        &maps.collect::<String>(),
    )
}

const HEAD: &str = " { pre !empty(c) post add_to_tail(log, get_from_head(c)), remove_from_head(c)";

#[test]
fn channels_are_first_in_first_out() {
    same(&channel(""), &queue(HEAD, &[]), &["invariant all"]);
    same(&channel("lossy if false"), &queue(HEAD, &[]), &["invariant all"]);
}

#[test]
fn a_lossy_channel_leaves_gaps() {
    let loss = "pre !empty(c) post remove_from_head(c)";
    same(&channel("lossy"), &queue(HEAD, &[loss]), &["invariant all", "invariant gap"]);
    assert_eq!(finds(&channel("cut"), &[]).unreached, ["rx"]);
}

#[test]
fn a_duplicate_follows_its_original() {
    let copy = "pre !empty(c) && len(c) < 3 post add_to_head(c, get_from_head(c))";
    same(&channel("duplicating"), &queue(HEAD, &[copy]), &["invariant all", "invariant twice"]);
}

#[test]
fn go_back_n_has_the_same_states_with_channels() {
    let small = |path| {
        let text = std::fs::read_to_string(path).unwrap();
        text.replace("W = 5", "W = 2").replace("Depth = 5", "Depth = 2")
    };
    let Some(core) = common::shared("bench/go-back-n.ucm") else { return };
    same(&small(common::repository("benches/models/go-back-n-channels.ucm")), &small(core), &[]);
}

#[test]
fn a_reordering_channel_gives_any_message() {
    let any = "(k: int[0..2]) { pre k < len(c)
        post add_to_tail(log, c[k]),
          c := if len(c) == 1 then [] else if len(c) == 2 then [c[1 - k]] else [c[if k == 0 then 1 else 0], c[if k == 2 then 1 else 2]]";
    same(&channel("reordering"), &queue(any, &[]), &["invariant all", "invariant gap", "invariant overtaken"]);
    let all = ["all", "gap", "late_copy", "overtaken", "twice"].map(|name| format!("invariant {name}"));
    finds(&channel("reordering duplicating lossy"), &all.each_ref().map(String::as_str));
}

const PAIR: &str = "component A component B  message M(n: int[0..3])  message Stop(hard: bool, n: int[0..3])";

#[test]
fn a_receiver_waits_for_a_matching_message() {
    let model = |pattern| {
        format!(
            "{PAIR} channel c: A -> B  map M {{ start s -> do a {{ send Stop(true, 2) on c }} -> do b {{ receive {pattern} on c }} -> end e }}"
        )
    };
    for pattern in ["Stop(true, 1 + 1)", "Stop(_, n)", "Stop"] {
        finds(&model(pattern), &[]);
    }
    for pattern in ["Stop(false, _)", "M(2)"] {
        let report = finds(&model(pattern), &["deadlock"]);
        assert!(report.findings[0].details.concat().contains("Stop"), "{:?}", report.findings[0].details);
    }
}

#[test]
fn several_transfers_in_one_step_wait_for_room_and_never_fault() {
    let model = |channel, steps: &[&str]| {
        let path: String = steps.iter().enumerate().map(|(n, body)| format!("do p{n} {{ {body} }} -> ")).collect();
        format!("{PAIR} channel {channel}  var i: int[0..1]  map M {{ start s -> {path} end e }}")
    };
    let two = "send M(1) on c  send M(2) on c";
    finds(&model("c: A -> B", &[two]), &["deadlock"]);
    finds(&model("c: A -> B capacity 2", &[two, "receive M(1) on c  receive M(2) on c"]), &[]);
    finds(&model("c: A -> B", &["send M(1) on c", "send M(3) on c  receive M(1) on c", "receive M(3) on c"]), &[]);
    finds(&model("c: A -> B", &["send M(1) on c", "receive M(1) on c  receive M(1) on c"]), &["deadlock"]);
    finds(&model("c[2]: A -> B", &["send M(1) on c[i]  send M(2) on c[1 - i]"]), &[]);
    finds(&model("c[2]: A -> B", &["send M(1) on c[i]  send M(2) on c[0]"]), &["deadlock"]);
    let mixed = "c: A -> B capacity 3 reordering";
    finds(&model(mixed, &[two, "send M(3) on c", "receive M(1) on c  receive M(3) on c", "receive M(2) on c"]), &[]);
    finds(&model(mixed, &[two, "receive M(2) on c  receive M(2) on c"]), &["deadlock"]);
    finds(&model("c: A -> B", &["send M(3 + i) on c"]), &["range"]);
}

#[test]
fn an_array_of_channels_joins_copies_of_agents() {
    let report = finds(
        "type Id = int[0..2]  component Node[3]  message Token  var home: bool = false
         channel ring[i: Id]: Node[i] -> Node[(i + 1) % 3]
         invariant away: !home
         map Start { start s -> do launch { send Token on ring[0] } -> do finish { receive Token on ring[2] post home := true } -> end e }
         map Relay(i: int[1..2]) { start s -> do relay by Node[i] { receive Token on ring[i - 1]  send Token on ring[i] } -> end e }",
        &["invariant away"],
    );
    let last = &report.findings[0].trace.steps[3].messages[0];
    assert_eq!((last.from.as_str(), last.to.as_str()), ("Node[2]", "Node[0]"));
}

#[test]
fn timers_fire_in_the_order_of_their_deadlines() {
    let model = |declarations, begin, short, long, clock| {
        format!(
            "var order: list[2] of bool = []  {declarations}
             invariant short_first: order != [false]
             invariant not_both: len(order) < 2
             map M {{ start s -> do begin {{ {begin} }} -> and_fork f
                f -> do short {{ {short} post add_to_tail(order, true) }} -> end a
                f -> do long {{ {long} post add_to_tail(order, false) }} -> end b }} {clock}"
        )
    };
    same(
        &model("timer S timer L", "start L after 32s start S after 0.5s", "expire S", "expire L", ""),
        &model(
            "var s: int[-1..500] = -1  var l: int[-1..32000] = -1",
            "post l := 32000, s := 500",
            "pre s == 0 post s := -1",
            "pre l == 0 post l := -1",
            "map Clock { start s -> or_join j -> idle do tick {
               pre s != 0 && l > 0  post s := if s > 0 then 0 else s, l := if s > 0 then l - s else 0 } -> j }",
        ),
        &["invariant not_both"],
    );
}

#[test]
fn timers_restart_stop_and_back_off() {
    let report = finds(
        "component P[2] { timer T }  timer Never
         map M { start s -> do begin by P[1] { start T after 1s  start Never after 2s } -> do cancel { stop Never } -> or_fork f
           f -> do again by P[1] { start T after 2 * duration(T)  expire T  pre duration(T) < 4s } -> f
           f -> do last { expire P[1].T  pre duration(P[1].T) == 4s } -> end e [running(P[1].T) || running(P[0].T)]
           f -> do never { expire Never } -> end n }",
        &["postcondition e"],
    );
    assert_eq!(report.unreached, ["never"]);
    assert_eq!(report.findings[0].trace.steps.last().unwrap().time, Some(7000));
    finds("timer T  var d: int[-1..1]  map M { start s -> do p { start T after d } -> end e }", &["range"]);
    is_beyond_a_limit(
        "timer T  map M { start s -> do p { start T after 1h } -> or_join j -> do q { expire T  start T after 2 * duration(T) } -> j }",
        "49 days",
    );
}

#[test]
fn time_waits_for_all_but_may_steps_and_delayed_messages() {
    let model = |quality, may| {
        format!(
            "component A component B  message M  channel c: A -> B {quality}
             map Asker {{ start s -> timer t [len(c) == 0 && got] after 1s -> end answered  t.timeout -> end late [false] }}
             var got: bool = false
             map Other {{ start s -> {may} do tx {{ send M on c }} -> idle do rx {{ receive M on c post got := true }} -> end e }}"
        )
    };
    finds(&model("", ""), &[]);
    finds(&model("delaying", ""), &["postcondition late"]);
    finds(&model("", "may"), &["postcondition late"]);
}

#[test]
fn each_instance_of_a_map_times_its_own_token() {
    let model = |duration: &str| {
        format!(
            "var done: array[2] of bool = false
             invariant in_order: done[1] => done[0]
             map Pause {{ start s -> timer t {duration} -> end e }}
             map M {{ start s -> and_fork f -> stub a = Pause -> do first {{ post done[0] := true }} -> end e1
               f -> timer head_start {} -> stub b = Pause -> do second {{ post done[1] := true }} -> end e2 }}",
            duration.replace("2s", "1ms")
        )
    };
    finds(&model("after 2s"), &[]);
    finds(&model(""), &["invariant in_order"]);
    is_beyond_a_limit("map M { start a -> timer t after 1s -> end e  start b -> do late {} -> t }", "two tokens");
}

#[test]
fn at_names_a_place() {
    same(
        "invariant apart: !(at(P(0).inside) && at(P(1).inside))
         invariant someone_waits: at(gate) || at(P.inside)
         map P(i: int[0..1]) { start s -> wait gate -> do leave {} as inside -> end e }",
        "var stage: array[2] of int[0..2] = 0
         invariant apart: !(stage[0] == 1 && stage[1] == 1)
         invariant someone_waits: stage[0] < 2 || stage[1] < 2
         map P(i: int[0..1]) { start s -> do enter { post stage[i] := 1 } -> do leave { post stage[i] := 2 } -> end e }",
        &["invariant apart", "invariant someone_waits"],
    );
}

#[test]
fn arguments_of_a_plugin_are_read_on_entry() {
    let body = "do change { post x := 0 } -> end out";
    alike(
        &format!(
            "var x: int[0..2]  map Sub(n: int[0..2]) {{ start s -> {body} [n < 2] }} map M {{ start s -> stub u = Sub(x) -> end e }}"
        ),
        &format!(
            "var x: int[0..2]  var n: int[0..2] = 0  map Sub {{ start s -> {body} [n < 2] }}
             map M {{ start s -> do store {{ post n := x }} -> stub u = Sub -> end e }}"
        ),
        &["postcondition out"],
    );
    let twice = |change| {
        format!(
            "var x: int[0..1] = 0  map Sub(n: int[0..1]) {{ start s -> do work {{}} -> end e }}
             map M {{ start a -> stub u = Sub(x) -> end e  start b -> do change {{ {change} }} -> u }}"
        )
    };
    finds(&twice(""), &[]);
    is_beyond_a_limit(&twice("post x := 1"), "other arguments");
    finds(
        "var x: int[0..2]  map Sub(n: int[0..1]) { start s -> end e }  map M { start s -> stub u = Sub(x) -> end e }",
        &["range"],
    );
}

/// Plug-ins `A`, `B` and `C` that each count a run, and a map with `main` in it.
fn features(main: &str) -> String {
    let plugin = |name| format!("map {name} {{ start go -> do run_{name} {{ post runs := runs + 1 }} -> end done }}");
    let plugins: String = ["A", "B", "C"].into_iter().filter(|name| main.contains(name)).map(plugin).collect();
    format!("var a: bool  var b: bool  var runs: int[0..6] = 0  var left: int[0..3] = 0  {plugins} map M {{ {main} }}")
}

#[test]
fn a_first_stub_starts_one_plugin() {
    let model = |stub| features(&format!("start s -> stub u {stub} -> end e [runs == 1]"));
    same(&model("first = [a] A, [b] B, C"), &model("= [a] A, [!a && b] B, [else] C"), &[]);
    finds(&model("= [a] A, [b] B, [else] C"), &["postcondition e"]);
}

#[test]
fn replicas_are_plugins_written_again() {
    let model = |stub| features(&format!("start s -> stub u = {stub} -> end e [runs < 3]"));
    same(&model("A * 3"), &model("A, A, A"), &["postcondition e"]);
}

#[test]
fn a_synchronizing_stub_lets_one_token_out() {
    let model = |stub, check| {
        features(&format!("start s -> {stub} -> do leave {{ post left := left + 1 }} -> end e [left == 1 && {check}]"))
    };
    alike(
        &model("stub u synchronizing = A, B", "runs == 2"),
        &model("and_fork f -> stub u = A -> and_join j  f -> stub v = B -> j", "runs == 2"),
        &[],
    );
    finds(
        &model("stub u synchronizing = [a] A, [b] B, C", "runs == 1 + (if a then 1 else 0) + (if b then 1 else 0)"),
        &[],
    );
    finds(&model("stub u synchronizing = A, B, C threshold 2", "runs >= 2"), &[]);
    finds(&model("stub u synchronizing = A, B, C threshold 2", "runs == 3"), &["postcondition e"]);
}

#[test]
fn a_blocking_stub_takes_one_visit_at_a_time() {
    let twice = |stub| {
        features(&format!(
            "start s -> and_fork f -> or_join j -> stub u {stub} -> do leave {{ post left := left + 1 }} -> end e [runs >= left]  f -> j"
        ))
    };
    finds(
        &format!("{} invariant two: left < 2", twice("synchronizing blocking = A, B threshold 1")),
        &["invariant two"],
    );
    is_beyond_a_limit(&twice("synchronizing = A, B threshold 1"), "visit");

    let shared = |word, lock, unlock| {
        format!(
            "var inside: int[0..2] = 0  var locked: bool = false  invariant alone: inside < 2
             map Sub {{ start s -> do come {{ post inside := inside + 1 }} -> do go {{ post inside := inside - 1 {unlock} }} -> end e }}
             map M {{ start a -> or_join j -> {lock} stub u {word} = Sub -> end e  start b -> j }}"
        )
    };
    alike(
        &shared("blocking", "", ""),
        &shared("", "do lock { pre !locked post locked := true } ->", ", locked := false"),
        &[],
    );
    finds(&shared("", "", ""), &["invariant alone"]);
}

#[test]
fn tokens_on_different_ways_into_a_stub_share_a_visit() {
    finds(
        "map Meet { start l -> and_join j -> end e  start r -> j }
         map M { start a -> u.l  start b -> do late {} -> u.r  stub u blocking = Meet -> end met [false] }",
        &["postcondition met"],
    );
}

#[test]
fn bindings_name_the_ways_of_a_stub() {
    let model = |stub, way_in, way_out| {
        format!(
            "map Sub {{ start p -> do via_p {{}} -> end x  start q -> do via_q {{}} -> end y }}
             map M {{ start s -> u.{way_in}  stub u = {stub}  u.{way_out} -> end e [false] }}"
        )
    };
    same(&model("Sub { in a = q, out b = y }", "a", "b"), &model("Sub", "q", "y"), &["postcondition e"]);
}

#[test]
fn paths_start_other_paths() {
    same(
        "map M { start s -> do a {} -> end e -> manual_start t -> do b {} -> end u [false]  t -> do c {} -> end v
                 manual_start unused -> do d {} -> end w }",
        "map M { start s -> do a {} -> and_fork t -> do b {} -> end u [false]  t -> do c {} -> end v }
         protocol d {}",
        &["postcondition u"],
    );
}

#[test]
fn a_root_map_may_also_be_a_plugin() {
    let model = |word| {
        features("start s -> stub u = A -> end e").replace("map A", &format!("invariant once: runs < 2 {word} map A"))
    };
    finds(&model("root"), &["invariant once"]);
    finds(&model(""), &[]);
}

#[test]
fn a_failure_starts_the_paths_that_handle_it() {
    let handlers = "failure_start h [failed] -> do recover {} -> end recovered [!broken]
                    failure_start other [!failed] -> do wrong {} -> end w";
    let path = "start s -> failure_point p [broken] do raise { post failed := true } -> end fine [!broken]";
    let core = "start s -> or_fork p [else] -> end fine [!broken]
                p [broken] -> do raise { post failed := true } -> or_fork h [failed] -> do recover {} -> end recovered [!broken]
                h [!failed] -> do wrong {} -> end w";
    let model = |maps: String| format!("var broken: bool  var failed: bool = false  map M {{ {maps} }}");
    for extended in [format!("{path} {handlers}"), format!("{path} }} map Handlers {{ {handlers}")] {
        alike(&model(extended), &model(core.into()), &["postcondition recovered"]);
    }
}

#[test]
fn the_searches_agree_on_aborts_protection_and_singletons() {
    let pattern = |pattern| regex_lite::Regex::new(pattern).unwrap();
    let (step, plugin) = (pattern(r"do r\d*[0-5] "), pattern(r"map Sub\d+ \{"));
    let is_small = |text: &str| common::stated(text, "states").is_some_and(|it| it[0].parse::<u32>().unwrap() < 30);
    let mut compared = 0;
    for (name, text) in common::conformance_models() {
        if !name.starts_with("random") || !text.contains("stub") || !is_small(&text) {
            continue;
        }
        let text = step.replace_all(&text, "${0}by Lock ");
        let text = plugin.replace_all(&text, "singleton $0").replace(
            "map Main {",
            "protected component Lock
            map Main(copy: bool) { start boom [copy] -> failure_point bang [!b] -> end calm  abort_start h -> end handled",
        );
        let project = common::project(&text);
        let [plain, reduced] = [false, true].map(|reduce| {
            let report = Mode { reduce, ..Mode::PLAIN }.verify(&project);
            (common::findings(&report), report.unreached, report.reasons)
        });
        assert_eq!(plain, reduced, "{text}");
        compared += 1;
    }
    assert!(compared >= 10, "{compared}");
}

#[test]
fn nothing_holds_beside_what_is_unsupported() {
    is_beyond_a_limit("unsupported \"an aspect\"  map M { start s -> end e }", "an aspect");
}

#[test]
fn included_scenarios_come_first_and_count_once() {
    let model = common::model(
        "var x: int  var y: int  map M { start a -> end e  start b -> end f }
         scenario all { start b  init y := 2, x := 3  include left, base  may end f }
         scenario left { include base  end M.e }
         scenario base { init y := 1  start M.a }",
    );
    let (all, nodes) = (&model.scenarios[0], &model.maps.first().unwrap().nodes);
    assert_eq!(all.starts.iter().map(|(_, node)| &nodes[*node].name).collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(all.ends.iter().map(|end| end.mandatory).collect::<Vec<_>>(), [true, false]);
    assert_eq!(all.initial.iter().map(|(_, value)| model.show(value)).collect::<Vec<_>>(), ["3", "2"]);
}
