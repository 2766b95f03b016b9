//! The preprocessor against PlantUML's own.

use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use ucmtrace::front::files::Disk;
use ucmtrace::front::import::{Imported, uml};

use super::*;
use crate::common::skip;

fn expression(rng: &mut Rng, depth: u32) -> String {
    let operators = ["+", "+", "==", "!=", "<", "<=", ">", ">=", "&&", "||"];
    match rng.u32(..if depth == 0 { 4 } else { 10 }) {
        0 => rng.u32(..12).to_string(),
        1 => format!("\"{}\"", rng.choice(["a", "b c", "10", "9"]).unwrap()),
        2 => rng.choice(["$a", "$b", "N"]).unwrap().to_owned(),
        3 => format!("{} {} {}", rng.u32(..20), rng.choice(["-", "*", "/"]).unwrap(), rng.u32(1..7)),
        4 => format!("({})", expression(rng, depth - 1)),
        5 => format!("{}({})", rng.choice(["%not", "%strlen", "%upper", "$f"]).unwrap(), expression(rng, depth - 1)),
        _ => {
            format!("{} {} {}", expression(rng, depth - 1), rng.choice(operators).unwrap(), expression(rng, depth - 1))
        }
    }
}

fn diagram(rng: &mut Rng) -> String {
    let head = "!define N 10\n!define D\n!$a = 3\n!$b = \"x\"\n!define m(k) U -> S : k one\n!define m(k, v) U -> S : k v N\n\
                !function $f($n)\n!if $n == 3\n!return 1\n!endif\n!return $n + 1\n!endfunction\nactor U";
    let statement = |n| {
        let either = format!("U -> S : m{n} yes\n!else\nU -> S : m{n} no\n!endif");
        let names = ["D && !E", "E || !D", "!(E || F) && N", "$a && m", "E || D && F"];
        match rng.u32(..6) {
            0 | 1 => format!("!if {}\n{either}", expression(rng, 3)),
            2 => format!("!ifdef {}\n{either}", rng.choice(names).unwrap()),
            3 => format!("m(m{n}{})", rng.choice(["", ", $a", ", \"p, q\""]).unwrap()),
            _ => format!("!${} = {}\nU -> S : m{n} $a $b", rng.choice(["a", "b"]).unwrap(), expression(rng, 2)),
        }
    };
    format!("@startuml\n{head}\n{}\n@enduml\n", (0..8).map(statement).join("\n"))
}

fn read(text: &str) -> Imported {
    uml::import(&Disk, Path::new("d.puml"), text.as_bytes(), &Default::default())
}

#[test]
fn random_diagrams_have_the_messages_that_plantuml_gives_them() {
    let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(18));
    let diagrams = (0..60).map(|n| (format!("d{n}.puml"), diagram(&mut rng))).collect_vec();
    for (name, text) in &diagrams {
        sandbox.write(name, text);
    }
    let files = diagrams.iter().map(|(name, _)| sandbox.path(name));
    let Ok(output) = Command::new("plantuml").arg("-preproc").args(files).output() else {
        return skip("plantuml is not installed");
    };
    assert!(output.status.success(), "{output:?}");
    let mut compared = 0;
    for (name, text) in &diagrams {
        let (ours, theirs) = (read(text), sandbox.read(&name.replace(".puml", ".preproc")));
        if !ours.text.contains("unsupported") {
            assert_eq!(ours.text, read(&theirs).text, "{text}\n{theirs}");
            compared += 1;
        }
    }
    assert!(compared >= 40, "{compared}");
}

#[test]
fn what_cannot_be_told_is_said_and_nothing_holds() {
    for text in [
        "!if %getenv(\"X\") == \"1\"\nS -> U : b\n!endif",
        "!$n = \"a\" * 2\nS -> U : $n",
        "!define f(a) a\nS -> U : f(1, 2)",
        "!define A B\n!define B c\nS -> U : A",
    ] {
        let output = run("d.puml", format!("actor U\nS -> U : a\n{text}"), &["verify"]);
        warns(&output, "cannot tell");
        assert_eq!(output.code, 3, "{text}");
    }
    assert_eq!(run("d.puml", "title %date()\nactor U\nS -> U : 5%(net)", &["verify"]).stderr, "");
    let endless = run("d.puml", "!function $f($n)\n!return $f($n)\n!endfunction\nA -> B : $f(1)", &["check"]);
    assert!(endless.code == 2 && endless.stderr.contains("64 deep"), "{endless:?}");
}

#[test]
fn loops_are_written_out() {
    let text = "actor U\n!$i = 0\n!while $i < 2\n!$j = $i\n!while $j < 2\nU -> S : try $i $j\n!$j = $j + 1\n!endwhile
        !$i = $i + 1\n!endwhile\n!if $i == 0\n!while 1\n!endwhile\n!endif\nS -> U : done";
    assert_eq!(tables(&run("d.puml", text, TESTS)), ["try 0 0 =>, try 0 1 =>, try 1 1 => done"]);
    for (text, error) in [("!while 1\n!endwhile", "more than 1000 times"), ("!while 1", "has no `!endwhile`")] {
        let output = run("d.puml", format!("A -> B : a\n{text}"), &["check"]);
        assert!(output.code == 2 && output.stderr.contains(error), "{output:?}");
    }
}
