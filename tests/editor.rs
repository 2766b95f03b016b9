//! The language server, through Neovim and through the bare protocol.

mod client;

use std::path::Path;
use std::process::Command;

use client::{Editor, uri};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::{self, Sandbox};

/// The parameters of a request about the place at which `words` first stand in the text.
fn at(file: &Path, text: &str, words: &str) -> Value {
    let before = &text[..text.find(words).unwrap()];
    let character = before.rsplit('\n').next().unwrap().encode_utf16().count();
    json!({ "textDocument": { "uri": uri(file) }, "position": { "line": before.matches('\n').count(), "character": character } })
}

fn rename(editor: &mut Editor, mut place: Value, name: &str) -> Result<Value, String> {
    place["newName"] = name.into();
    editor.request("textDocument/rename", place)
}

/// An editor with the text open and saved.
fn editing(text: &str) -> (Editor, std::path::PathBuf, Sandbox) {
    let sandbox = Sandbox::new();
    let file = sandbox.write("my models/m.ucm", text).path("my models/m.ucm");
    let mut editor = Editor::start(&sandbox.path(""));
    editor.edit("didOpen", &file, text);
    (editor, file, sandbox)
}

#[test]
fn a_session_in_neovim() {
    if Command::new("nvim").arg("--version").output().is_err() {
        return common::skip("nvim is not on PATH");
    }
    let sandbox = Sandbox::new();
    sandbox.write("parts/data.ucm", "// How many are left.\nvar stock: int[0..2] = 1\ninvariant stocked: stock > 0\n");
    sandbox.write(
        "shop.ucm",
        "include \"parts/data.ucm\"\nprotocol sell { post stock := stock - 1 }\nprotocol hoard { pre stock > 1 }\n\
         map M {\n  start s -> or_fork f -> do sell -> end a\n  f -> do hoard -> end b\n}\n",
    );
    sandbox.write("syntax/ucm.vim", sandbox.run(&["lsp", "--syntax", "vim"]).stdout);
    let programs = Path::new(env!("CARGO_BIN_EXE_ucmtrace")).parent().unwrap();
    let mut neovim = Command::new("nvim");
    neovim.args(["--headless", "--clean", "-n", "--cmd", "set runtimepath+=."]).current_dir(sandbox.path(""));
    neovim.arg("-S").arg(common::repository("editors/neovim/ucm.lua"));
    neovim.arg("-S").arg(common::repository("tests/editor/session.lua"));
    neovim.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    let output =
        neovim.env("XDG_CACHE_HOME", sandbox.path("")).env("XDG_STATE_HOME", sandbox.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(sandbox.read("parts/data.ucm").contains("var left: int[0..2] = 1\ninvariant stocked: left > 0"));
    assert!(sandbox.read("shop.ucm").contains("post left := left - 1"));
}

/// A rename is refused unless the model checks and binds alike after it, so this finds any use that is not recorded.
#[test]
fn every_name_of_a_library_model_can_be_renamed() {
    let mut editor = Editor::start(&common::repository("models"));
    let file = common::repository("models/sip-invite.ucm");
    let text = std::fs::read_to_string(&file).unwrap();
    assert_eq!(editor.edit("didOpen", &file, &text), [] as [Value; 0]);
    let mut pending =
        editor.request("textDocument/documentSymbol", at(&file, &text, "")).unwrap().as_array().unwrap().clone();
    let mut renamed = 0;
    while let Some(symbol) = pending.pop() {
        pending.extend(symbol["children"].as_array().unwrap().clone());
        let place = json!({ "textDocument": { "uri": uri(&file) }, "position": symbol["selectionRange"]["start"] });
        rename(&mut editor, place, "quite_new").unwrap_or_else(|reason| panic!("{}: {reason}", symbol["name"]));
        renamed += 1;
    }
    assert!(renamed > 50, "{renamed}");
}

const SCOPES: &str = "type Colour = enum { red, green }   type Light = enum { red, off }
type Pair = record { near: int, far: int }
var c: Colour = red   var l: Light = Light.red   var p: Pair = { near: 1, far: 2 }
component A { var n: int = 0 }   component B { var n: int = 0 }
protocol bump(k: int[0..1]) by A { /* 😀 */ let d = (k) + p.near   post n := d + B.n   A -> B: Tick }
invariant i: forall (k: int[0..1]) (k <= A.n + 1 || at(M.bump))
map M { start s -> do bump -> stub t = P -> end e   t.bad -> end f }
map P { start s -> or_fork g -> end good   g -> end bad }
guide w { bump [k == 1] }";

#[test]
fn names_that_are_spelled_alike_are_told_apart() {
    let (mut editor, file, _files) = editing(SCOPES);
    let mut lines = |words: &str| {
        let found = editor.request("textDocument/references", at(&file, SCOPES, words)).unwrap();
        found.as_array().unwrap().iter().map(|it| it["range"]["start"]["line"].as_u64().unwrap() + 1).collect_vec()
    };
    assert_eq!(lines("red, green"), [1, 3]);
    assert_eq!(lines("near: int"), [2, 3, 5]);
    assert_eq!(lines("n := d"), [4, 5, 6]);
    assert_eq!(lines("k) +"), [5, 5, 9]);
    assert_eq!(lines("k <="), [6, 6]);
    assert_eq!(lines("bump("), [5, 6, 7, 9]);
    assert_eq!(lines("bad"), [7, 8]);
    assert_eq!(lines("s -> do"), [7]);

    let hover = editor.request("textDocument/hover", at(&file, SCOPES, "k) +")).unwrap();
    assert_eq!(hover["contents"]["value"], "```ucm\nlocal k: int[0..1]\n```");
    assert_eq!(hover["range"]["start"], at(&file, SCOPES, "k) +")["position"]);
}

#[test]
fn cases_and_items_are_found_in_patterns() {
    let text = "type Reply = variant { ok, busy(wait: int) }   type Mood = enum { calm, cross }
        var r: Reply = busy(1)   var m: Mood = calm
        invariant a: match r { ok => true, busy(w) => w > 0 }
        invariant b: match m { calm => true, cross => false }";
    let (mut editor, file, _files) = editing(text);
    for name in ["busy", "calm"] {
        let changes = rename(&mut editor, at(&file, text, name), "other").unwrap()["changes"].take();
        assert_eq!(changes[uri(&file)].as_array().unwrap().len(), 3, "{name}");
    }
}

#[test]
fn a_rename_never_changes_what_the_model_means() {
    let (mut editor, file, _files) = editing(SCOPES);
    assert!(rename(&mut editor, at(&file, SCOPES, "k) +"), "p").unwrap_err().contains("clash"));
    assert!(rename(&mut editor, at(&file, SCOPES, "k: int"), "c").is_ok());
    assert!(rename(&mut editor, at(&file, SCOPES, "protocol"), "x").unwrap_err().contains("no name here"));
    let quoted = rename(&mut editor, at(&file, SCOPES, "bump("), "go on").unwrap();
    assert_eq!(quoted["changes"][uri(&file)][3]["newText"], "`go on`");

    let shadowing = "var x: int = 0   protocol p(y: int) { pre x == y }   map M { start s -> do p -> end e }";
    editor.edit("didChange", &file, shadowing);
    assert!(rename(&mut editor, at(&file, shadowing, "y:"), "x").unwrap_err().contains("clash"));
    editor.edit("didChange", &file, &format!("{shadowing} goal g: x +"));
    assert!(rename(&mut editor, at(&file, shadowing, "x:"), "z").unwrap_err().contains("has errors"));
}

#[test]
fn a_shared_name_is_renamed_in_every_model_that_includes_it() {
    let text = "include \"data.ucm\" map M { start s -> do a { pre ready } -> end e }";
    let (mut editor, file, sandbox) = editing(text);
    sandbox.write("my models/data.ucm", "var ready: bool");
    sandbox.write("other.ucm", "include \"my models/data.ucm\" goal g: ready");
    let changes = rename(&mut editor, at(&file, text, "ready"), "set").unwrap()["changes"].take();
    let files = changes.as_object().unwrap().keys().map(|uri| uri.rsplit('/').next().unwrap()).collect_vec();
    assert_eq!(files, ["data.ucm", "m.ucm", "other.ucm"]);
}

#[test]
fn completion_fits_the_place_in_a_text_that_does_not_parse() {
    let (mut editor, file, _files) = editing(SCOPES);
    let mut labels = |typed: &str| {
        let text = format!("{SCOPES}\n{typed}$");
        editor.edit("didChange", &file, text.trim_end_matches('$'));
        let items = editor.request("textDocument/completion", at(&file, &text, "$")).unwrap();
        items.as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap().to_owned()).collect_vec()
    };
    assert_eq!(labels("goal g: B."), ["n"]);
    assert_eq!(labels("goal g: Light.o"), ["red", "off"]);
    assert_eq!(labels("goal g: p."), ["near", "far"]);
    assert_eq!(labels("map Q { start s -> do "), ["bump"]);
    assert_eq!(labels("block shared {}\nprotocol q { do "), ["shared"]);
    assert_eq!(labels("// a comment"), [] as [&str; 0]);
    let anything = labels("protocol q(amount: int) { pre am");
    assert!(["amount", "c", "post", "or_fork"].iter().all(|word| anything.contains(&word.to_string())));
    assert!(!anything.contains(&"d".into()));
}

#[test]
fn a_check_ends_when_it_is_cancelled_or_the_text_changes() {
    let endless = "var n: int[0..1000000] = 0   var m: int[0..1000000] = 0   invariant far: n * m != 999962000357
        map M { start s -> or_join j -> idle or_fork f -> do up { pre n < 1000000 post n := n + 1 } -> j
                f -> do on { pre m < 1000000 post m := m + 1 } -> j }";
    let (mut editor, file, _files) = editing(endless);
    let document = json!({ "textDocument": { "uri": uri(&file) } });
    let pid = editor.server.id();
    let children = || {
        let lists = glob::glob(&format!("/proc/{pid}/task/*/children")).unwrap();
        lists
            .map(|list| std::fs::read_to_string(list.unwrap()).unwrap_or_default().split_whitespace().count())
            .sum::<usize>()
    };
    let edit =
        json!({ "textDocument": document["textDocument"], "contentChanges": [{ "text": format!("{endless} ") }] });
    for (method, params) in
        [("window/workDoneProgress/cancel", json!({ "token": 1 })), ("textDocument/didChange", edit)]
    {
        editor.notify("textDocument/didSave", document.clone());
        assert_eq!((editor.next("$/progress")["value"]["cancellable"].take(), children()), (json!(true), 1));
        editor.notify(method, params);
        assert_eq!((editor.next("$/progress")["value"]["kind"].take(), children()), (json!("end"), 0));
    }
}

#[test]
fn no_text_or_request_ends_the_server() {
    let (mut editor, file, _files) = editing("");
    let (mut rng, letters) = (fastrand::Rng::with_seed(1), SCOPES.chars().collect_vec());
    for _ in 0..60 {
        let mut text = letters.clone();
        let start = rng.usize(..text.len());
        let end = (start + rng.usize(..30)).min(text.len());
        text.splice(start..end, rng.choice(["", "`", "\"", "/*", "}", "\r", "\u{feff}", "é.", "\0"]).unwrap().chars());
        editor.edit("didChange", &file, &String::from_iter(text));
        let position = json!({ "line": rng.u32(..11), "character": rng.u32(..120) });
        for method in ["hover", "definition", "references", "completion", "documentSymbol", "formatting"] {
            let params = json!({ "textDocument": { "uri": uri(&file) }, "position": position });
            editor.request(&format!("textDocument/{method}"), params).unwrap();
        }
    }
    assert!(editor.request("textDocument/hover", json!({})).unwrap_err().contains("textDocument"));
    assert!(editor.request("textDocument/moniker", json!({})).unwrap_err().contains("no method"));
    assert_eq!(editor.edit("didChange", &file, SCOPES), [] as [Value; 0]);
}

#[test]
fn the_textmate_grammar_has_the_words_of_the_language() {
    let grammar = Sandbox::new().run(&["lsp", "--syntax", "textmate"]).json();
    let keywords = grammar["patterns"].as_array().unwrap().iter().find(|it| it["name"] == "keyword.control.ucm");
    let words = keywords.unwrap()["match"].as_str().unwrap().split(['(', '|', ')']).collect_vec();
    assert!(["protocol", "and_join", "lossy", "leads_to", "persistent"].iter().all(|word| words.contains(word)));
}
