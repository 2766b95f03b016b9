//! What a reader sees without scrolling, on screens of each size.

use serde_json::json;

use super::browser::{Browser, END, ESCAPE, RIGHT};
use crate::common::Sandbox;

/// Its lifelines are far wider than any of the screens' charts, and its values are long.
const RELAY: &str = "
    actor Caller   component EdgeProxy   component CoreProxy   component Registrar   actor Callee
    type Phase = enum { nothing_has_happened_yet, invitation_is_on_its_way, the_callee_has_answered }
    var phase_of_the_whole_call: Phase = nothing_has_happened_yet
    var hops: array[6] of int[0..9] = 0
    invariant unanswered: phase_of_the_whole_call != the_callee_has_answered
    map Call {
      start s -> do dial by Caller { Caller -> EdgeProxy: InviteWithAnOffer(1)
                                     post phase_of_the_whole_call := invitation_is_on_its_way, hops[0] := 1 }
        -> do look_up by CoreProxy { CoreProxy -> Registrar: WhereIsTheCalleeNow(2) post hops[1] := 2 }
        -> stub ring = [hops[0] == 0] Busy, [hops[0] == 1] Ring
        -> do answer by Callee { Callee -> Caller: OkWithAnAnswer(3) post phase_of_the_whole_call := the_callee_has_answered }
        -> end e
    }
    map Busy { start s -> do refuse by Callee {} -> end e }
    map Ring { start s -> do alert by Registrar { Registrar -> Callee: PleaseRingTheBell(4) post hops[2] := 3 } -> end e }";

/// The texts of those elements whose corners are not both on the screen and uncovered, as seen in their panes.
fn hidden(browser: &Browser, selector: &str) -> serde_json::Value {
    let is_seen = "(it) => {
        const [box, pane] = [it.getBoundingClientRect(), it.closest('#chart, #inspector')];
        const corners = [[box.left + 1, box.top + 1], [box.right - 1, box.bottom - 1]].map((at) => document.elementFromPoint(...at));
        return corners.every((top) => pane.contains(top) && !top.closest('.heads'));
    }";
    assert!(!browser.texts(selector).is_empty(), "{selector}");
    browser.evaluate(&format!(
        "[...document.querySelectorAll({})].filter((it) => !({is_seen})(it)).map((it) => it.textContent)",
        json!(selector)
    ))
}

fn smallest_text(browser: &Browser) -> f64 {
    let shown = "[...document.querySelectorAll('body *')].filter((it) => it.checkVisibility() && it.textContent)";
    let size = "parseFloat(getComputedStyle(it).fontSize) * (it.tagName === 'text' ? it.getScreenCTM().a : 1)";
    browser.evaluate(&format!("Math.min(...{shown}.map((it) => {size}))")).as_f64().unwrap()
}

fn report() -> Sandbox {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.write("m.ucm", RELAY).run(&["report", "m.ucm", "--timeout", "120"]).code, 1);
    sandbox
}

#[test]
fn the_message_the_new_values_and_the_cause_are_in_view_at_each_width() {
    let Some(browser) = Browser::start() else { return };
    let sandbox = report();
    for width in [390, 640, 1280] {
        browser.open_at_width(&sandbox.path("m.report.html"), width);
        assert!(smallest_text(&browser) >= 10.0);
        browser.click("a.card");
        let steps = browser.texts("#chart .step").len() - 1;
        for step in 1..=steps {
            browser.press(RIGHT);
            for part in ["#chart .current .events text", "#messages td", "#changes td:last-child"] {
                if step != 3 {
                    assert_eq!(hidden(&browser, part), json!([]), "at {width} px, step {step}");
                }
            }
            if step == 3 {
                assert_eq!(hidden(&browser, "#chart .current .summary"), json!([]), "at {width} px");
            }
            assert!(smallest_text(&browser) >= 10.0);
            assert_eq!(browser.texts("#cause").len(), usize::from(step == steps));
        }
        assert_eq!(hidden(&browser, "#chart .violating .events text"), json!([]));
        assert!(browser.texts("#cause")[0].contains("unanswered is false"));
        let top = browser.evaluate("document.querySelector('#cause').getBoundingClientRect().top").as_f64().unwrap();
        assert!(top < 700.0, "at {width} px the cause is at {top}");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);

        let chart = "document.querySelector('#chart')";
        browser.evaluate(&format!("{chart}.scrollLeft = 0"));
        let key = "new KeyboardEvent('keydown', { key: 'ArrowRight', shiftKey: true, bubbles: true })";
        browser.evaluate(&format!("document.activeElement.dispatchEvent({key})"));
        assert_ne!(browser.evaluate(&format!("{chart}.scrollLeft")), 0);
    }
    browser.assert_silent_console();
}

#[test]
fn a_reader_keeps_the_place_and_finds_the_token() {
    let Some(browser) = Browser::start() else { return };
    let sandbox = report();
    browser.open(&sandbox.path("m.report.html"));
    let place = || browser.evaluate("[document.querySelector('main').scrollTop, document.activeElement.textContent]");
    browser.evaluate("document.querySelector('#items tr:last-child a').focus()");
    let before = place();
    assert_ne!(before[0], 0);
    for leave in [&|| browser.press(ESCAPE), &|| browser.back()] as [&dyn Fn(); 2] {
        browser.press(super::ENTER);
        browser.press(END);
        assert_eq!(browser.texts("#player").len(), 1);
        leave();
        assert_eq!(place(), before);
    }

    browser.click("#items button");
    assert!(browser.texts(".node.entered")[0].starts_with("refuse"));

    browser.click("a.card");
    browser.press(&RIGHT.repeat(3));
    browser.click(".node.occupied path");
    assert!(browser.texts("details.entered > summary").iter().map(|it| &it[..4]).eq(["Ring"]));
    browser.assert_silent_console();
}

#[test]
fn the_address_of_a_step_in_which_no_token_moves_opens_the_map_of_the_step_before() {
    let Some(browser) = Browser::start() else { return };
    let model = "component A { timer T }   var rung: bool = false   invariant quiet: !rung
        map Outer { start s -> stub inner = Inner -> end e }
        map Inner { start s -> do set by A { start T after 1s } -> do ring by A { expire T  post rung := true } -> end e }";
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.write("m.ucm", model).run(&["report", "m.ucm", "--timeout", "120"]).code, 1);
    browser.open(&sandbox.path("m.report.html#finding-1/2"));
    assert_eq!(browser.texts("#summary"), ["time moves on by 1 s"]);
    assert!(browser.texts("#maps details[open] .node:has(.token)")[0].starts_with("ring"));
}

#[test]
fn the_rows_of_a_batch_sort_and_filter() {
    let Some(browser) = Browser::start() else { return };
    let sandbox = Sandbox::new();
    sandbox.write("m.ucm", "const N = 1   invariant small: N < 10   map M { start s -> do a {} -> end e }");
    sandbox.write("jobs.toml", "model = 'm.ucm'\ndefine.N = [3, 30, -4, 9]").run(&["batch", "jobs.toml"]);
    browser.open(&sandbox.path("jobs.results/summary.html"));
    let values = || browser.texts("tbody td:nth-child(2)");
    assert_eq!(values(), ["30", "3", "-4", "9"]);
    browser.click("th:nth-child(2) button");
    assert_eq!(values(), ["-4", "3", "9", "30"]);
    browser.click("th:nth-child(2) button");
    assert_eq!(values(), ["30", "9", "3", "-4"]);
    browser.click("input");
    browser.press("N=3");
    assert_eq!(values(), ["3"]);
    browser.press("0 failed");
    browser.click("tr:not([hidden]) .status a");
    assert_eq!(browser.texts("h1"), ["verify m.ucm -D N=30: failed"]);

    browser.open_at_width(&sandbox.path("jobs.results/summary.html"), 390);
    let edges = "[...document.querySelectorAll('circle')].map((it) => it.getBoundingClientRect().right)";
    assert_eq!(browser.evaluate(&format!("{edges}.length > 0 && Math.max(...{edges}) < innerWidth")), true);
    assert!(smallest_text(&browser) >= 10.0);
}

#[test]
fn diagrams_mark_the_current_state_and_message() {
    let Some(browser) = Browser::start() else { return };
    let sandbox = Sandbox::new();
    let open = |name: &str, diagram: &str| {
        sandbox.write(&format!("{name}.puml"), format!("@startuml\n{diagram}\n@enduml"));
        assert_eq!(sandbox.run(&["report", &format!("{name}.puml"), "--timeout", "120"]).code, 0);
        browser.open(&sandbox.path(&format!("{name}.report.html")));
    };
    open(
        "lamp",
        "[*] --> Off\nOff --> On : push\nstate On {\n[*] --> Dim\nDim --> Bright : turn\n}\nLost --> Off : find",
    );
    assert_eq!(browser.texts(".state.covered text"), ["Off", "On", "Dim", "Bright"]);
    assert_eq!(browser.texts(".arrow.unreachable text"), ["find"]);
    browser.click("#runs a");
    browser.press(&RIGHT.repeat(4));
    assert_eq!(browser.texts(".state.occupied text, .arrow.now text"), ["On", "Bright", "turn"]);

    open("cash", "participant Bank\nactor User\nUser -> Bank : ask\nloop more\nBank --> User : pay\nend");
    assert_eq!(browser.texts(".diagram .title, .diagram .note"), ["Bank", "Bank", "User", "User", "loop [more]"]);
    browser.click("#runs a");
    browser.press(RIGHT);
    assert_eq!(browser.texts(".arrow.now text, #chart .title"), ["ask", "Bank", "User"]);
    assert!(browser.texts("#maps details[open]:not(.diagram)").is_empty());
    browser.assert_silent_console();
}
