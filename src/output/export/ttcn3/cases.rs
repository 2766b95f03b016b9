//! A test case for each test. The tree's nodes stand in order; where branches part and meet, `goto` joins them.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::data::{Scope, TtcnData, braces, prefixed};
use super::string;
use crate::output::export::text::{one_line, put};
use crate::testing::suite::{Answer, Node, Pattern, Suite, Test, Wait, plain};

pub fn write(suite: &Suite, data: &mut TtcnData) -> String {
    let names = prefixed("tc", suite.tests.iter().map(|test| &test.name));
    let mut out = String::new();
    for (test, name) in suite.tests.iter().zip(&names) {
        let variables = prefixed("v", test.variables.iter().map(|variable| &variable.name));
        let scope =
            test.variables.iter().zip(variables).map(|(variable, name)| (&*variable.name, (name, &variable.ty)));
        TtcnCase { out: &mut out, data, scope: scope.collect(), labels: FxHashSet::default() }.write(test, name);
    }
    put!(out, "  control {{");
    names.iter().for_each(|name| put!(out, "    execute({name}());"));
    put!(out, "  }}");
    out
}

fn seconds(millis: u64) -> String {
    format!("{}.{:03}", millis / 1000, millis % 1000)
}

struct TtcnCase<'a> {
    out: &'a mut String,
    data: &'a mut TtcnData,
    scope: Scope<'a>,
    /// The nodes that an earlier one jumps to.
    labels: FxHashSet<usize>,
}

impl TtcnCase<'_> {
    fn write(&mut self, test: &Test, name: &str) {
        for (label, items) in [("Covers", &test.covers), ("Requirements", &test.requirements)] {
            if !items.is_empty() {
                put!(self.out, "  // {label}: {}", one_line(&items.join(", ")));
            }
        }
        put!(self.out, "  testcase {name}() runs on Tester system System {{\n    timer t;\n    var Message got;");
        for (original, (name, ty)) in &self.scope {
            put!(self.out, "    var {} {name};", self.data.type_name(ty, original));
        }
        let settings = test.setup.iter().map(|(attribute, value)| braces([string(attribute), string(&plain(value))]));
        put!(self.out, "    f_set_up({});", braces(settings));
        for (position, node) in test.tree.iter().enumerate() {
            if self.labels.contains(&position) {
                put!(self.out, "    label step_{position};");
            }
            match node {
                Node::Send(sent) => {
                    let args = sent.args.iter().map(|arg| self.data.argument(arg, &self.scope)).collect();
                    let (message, jump) =
                        (self.template(sent.message, &sent.from, &sent.to, args), self.go(position, sent.next));
                    if let Some(leeway) = sent.leeway {
                        put!(self.out, "    f_require_leeway({});", seconds(leeway));
                    }
                    put!(self.out, "    sut.send({message});{jump}");
                }
                Node::Wait(wait) => self.wait(position, wait, &test.tree),
                Node::Pass => put!(self.out, "    f_end(pass, \"\");"),
                Node::Inconclusive(reason) => put!(self.out, "    f_end(inconc, {});", string(reason)),
            }
        }
        put!(self.out, "  }}\n");
    }

    fn wait(&mut self, position: usize, wait: &Wait, tree: &[Node]) {
        let seconds = seconds(wait.millis);
        let duration = match (wait.exact, wait.millis) {
            (true, _) => format!("f_short_of({seconds})"),
            (false, 0) => "tsp_response".to_owned(),
            (false, _) => format!("{seconds} * tsp_scale + tsp_response"),
        };
        put!(self.out, "    t.start({duration});\n    alt {{");
        // A branch of `alt` cannot give a message back, so from the first constraint on, answers are tried on a copy.
        let simple = wait.answers.iter().take_while(|answer| answer.constraint.is_none()).count();
        for answer in &wait.answers[..simple] {
            let (template, captures) = self.expectation(answer);
            let keep = if captures.is_empty() { "" } else { " -> value got" };
            let captures = captures.iter().map(|capture| format!(" {capture}")).join("");
            let jump = self.go(position, answer.next);
            put!(self.out, "      [] sut.receive({template}){keep} {{ t.stop;{captures}{jump} }}");
        }
        put!(self.out, "      [] sut.receive(Message:?) -> value got {{");
        for answer in &wait.answers[simple..] {
            let (template, captures) = self.expectation(answer);
            let mut then = format!("t.stop;{}", self.jump(answer.next));
            if let Some(constraint) = &answer.constraint {
                then = format!("if ({}) {{ {then} }}", self.data.argument(constraint, &self.scope));
            }
            put!(self.out, "        if (match(got, {template})) {{");
            captures.iter().chain([&then]).for_each(|statement| put!(self.out, "          {statement}"));
            put!(self.out, "        }}");
        }
        let [otherwise, silence] =
            [(wait.otherwise, "the model forbids this message"), (wait.silence, "no answer in time")].map(
                |(next, fault)| match next {
                    Some(next) => self.go(position, next),
                    None => format!(" f_end(fail, \"step {position}: {fault}\");"),
                },
            );
        put!(self.out, "        t.stop; log(got);{otherwise}\n      }}");
        // Else each exact wait would put the test further ahead of the system's timers.
        let is_on_time = |next: usize| matches!(&tree[next], Node::Send(_) | Node::Wait(Wait { exact: true, .. }));
        let rest = match wait.silence {
            Some(next) if wait.exact && is_on_time(next) => format!(" f_make_up({seconds});"),
            _ => String::new(),
        };
        put!(self.out, "      [] t.timeout {{{rest}{silence} }}\n    }}");
    }

    /// The template that an answer matches, and the assignments of its captures.
    fn expectation(&mut self, answer: &Answer) -> (String, Vec<String>) {
        let mut captures = vec![];
        let args = answer.args.iter().enumerate().map(|(position, pattern)| match pattern {
            Pattern::Equal(value) => self.data.argument(value, &self.scope),
            Pattern::Capture(variable) => {
                let (alternative, fields) = &self.data.messages[answer.message];
                captures.push(format!("{} := got.body.{alternative}.{};", self.scope[&**variable].0, fields[position]));
                "?".to_owned()
            }
        });
        let args = args.collect();
        (self.template(answer.message, &answer.from, &answer.to, args), captures)
    }

    fn template(&self, message: usize, from: &str, to: &str, args: Vec<String>) -> String {
        format!("{}({})", self.data.messages[message].0, [string(from), string(to)].into_iter().chain(args).join(", "))
    }

    /// What takes the test from the end of one node to another.
    fn go(&mut self, position: usize, next: usize) -> String {
        if next == position + 1 { String::new() } else { self.jump(next) }
    }

    fn jump(&mut self, next: usize) -> String {
        self.labels.insert(next);
        format!(" goto step_{next};")
    }
}
