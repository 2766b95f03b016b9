//! Sequence and state diagrams, in PlantUML or Mermaid, as models. docs/uml.md says what each construct means.

/// A regular expression that is compiled at its first use.
macro_rules! pattern {
    ($text:literal) => {{
        static COMPILED: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($text).expect("a valid pattern"));
        &*COMPILED
    }};
}

mod bench;
mod chart;
mod diagram;
mod guards;
mod interaction;
mod note;
mod objects;
mod plan;
mod read;
mod scenarios;
mod scope;
mod sequence;
mod text;

use std::path::Path;

use bench::Bench;
use chart::Chart;
pub use chart::is_bookkeeping;
use diagram::{Diagram, Line, Sequence};
use itertools::Itertools;
pub use note::Note;
use objects::{Offered, machine_of};
pub use plan::{Call, Case, Object, Start};
use read::Diagrams;
use scope::{Scope, content};
use text::Text;

use super::Imported;

const PLANTUML: &[&str] = &["puml", "plantuml", "pu", "wsd", "pml", "iuml", "uml", "plant", "pum", "txt"];
const MERMAID: &[&str] = &["mmd", "mermaid", "mmdc", "mer"];
const DOCUMENTS: &[&str] = &["md", "markdown", "mdx", "qmd", "rmd", "adoc", "asciidoc", "rst"];
const MAX_BYTES: usize = 4 << 20;

pub fn reads(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    [PLANTUML, MERMAID, DOCUMENTS].iter().any(|extensions| extensions.contains(&extension.as_str()))
}

#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "UML diagrams")]
pub struct Options {
    /// The participant that the tester plays [default: the actor, or the sender of the first message]
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Read only this diagram of the file, by its title or its position from 1
    #[arg(long, value_name = "TITLE|N")]
    pub diagram: Option<String>,
    /// The kinds of test to model [default: feature; with --machine, class and integration]
    #[arg(long, value_enum, value_delimiter = ',')]
    pub method: Vec<Method>,
    /// A state machine for the participants that are named like it, or for the one given
    #[arg(long, value_name = "[PARTICIPANT=]FILE")]
    pub machine: Vec<String>,
    /// Class tests for this participant only
    #[arg(long, value_name = "NAME")]
    pub object: Option<String>,
    /// Class tests also for an object that gets only one call
    #[arg(long)]
    pub single_calls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Method {
    /// What the user does and sees; for a state machine, its transitions
    Feature,
    /// One object, between drivers and stubs
    Class,
    /// All objects together
    Integration,
}

impl Options {
    pub fn uses(&self, method: Method) -> bool {
        let is_for_objects = !self.machine.is_empty() || self.object.is_some() || self.single_calls;
        match (&self.method[..], method) {
            ([], Method::Feature) => !is_for_objects,
            ([], Method::Class) => is_for_objects,
            ([], Method::Integration) => is_for_objects && self.object.is_none(),
            (methods, _) => methods.contains(&method),
        }
    }
}

pub fn import(path: &Path, bytes: &[u8], options: &Options) -> Imported {
    translate(path, bytes, options).0
}

/// The model, and the cases that it offers for class and integration tests.
pub fn translate(path: &Path, bytes: &[u8], options: &Options) -> (Imported, Vec<Case>) {
    let mut imported = Imported::default();
    let cases = write(path, bytes, options, &mut imported).unwrap_or_else(|fault| {
        imported.error(fault.number, fault.text);
        vec![]
    });
    imported.remarks = imported.remarks.into_iter().unique_by(|remark| (remark.line, remark.message.clone())).collect();
    imported.remarks.sort_by_key(|remark| remark.line);
    (imported, cases)
}

fn write(path: &Path, bytes: &[u8], options: &Options, out: &mut Imported) -> Result<Vec<Case>, Line> {
    let all = read::diagrams(path, &read::decode(bytes)?, out)?;
    let chosen = choose(&all, options.diagram.as_deref())?;
    let sequences: Vec<_> =
        chosen.sequences.iter().map(|diagram| interaction::resolved(diagram, &all.sequences)).try_collect()?;
    check_names(&sequences, options.user.iter().chain(&options.object))?;
    let mut machines = all.machines.into_iter().map(|diagram| Offered { diagram, to: None }).collect_vec();
    for given in &options.machine {
        machines.splice(..0, given_machines(given, &sequences, out)?);
    }
    // Attributes of sequence diagrams are global, and so are the constants and types of machines.
    let declarations = all.sequences.iter().flat_map(|diagram| &diagram.declarations);
    let scope = Scope::new(declarations.clone(), None);
    let mut text = Text::new(out);
    let of_machines = Scope::new(machines.iter().flat_map(|machine| &machine.diagram.declarations), None);
    for known in [&scope, &of_machines] {
        let is_global = |name: &&String| std::ptr::eq(known, &scope) || !known.attributes.contains(*name);
        known.names.keys().filter(is_global).chain(&known.types).for_each(|name| text.globals.reserve(name));
    }
    declarations.for_each(|line| text.declare(line.number, content(line)));
    let mut participants = sequences.iter().flat_map(|diagram| diagram.body.participants.iter());
    let bound = participants.find(|participant| machine_of(participant, &machines).is_some());
    if !options.uses(Method::Feature) {
        let line =
            sequences.first().ok_or_else(|| Line::new(1, "class and integration tests need a sequence diagram"))?.line;
        if bound.is_none() {
            text.out.warn(line, "no participant has a state machine: name it `a : Title`, or give `--machine a=FILE`");
        }
        let (instances, cases, maps) = Default::default();
        let mut bench = Bench {
            text: &mut text,
            options,
            machines: &machines,
            scope,
            instances,
            cases,
            maps,
            needs_titles: sequences.len() > 1,
        };
        sequences.iter().try_for_each(|diagram| bench.add(diagram))?;
        let Bench { cases, maps, .. } = bench;
        text.one_of(&maps);
        let none =
            "there is no class test: outside `neg`, no object gets two calls (with `--single-calls`, one is enough)";
        return if cases.is_empty() { Err(Line::new(line, none)) } else { Ok(cases) };
    }
    if options.method.iter().any(|&method| method != Method::Feature) {
        return Err(Line::new(
            1,
            "feature tests need another model than class and integration tests; ask for them in two runs",
        ));
    }
    if let Some(participant) = bound.filter(|_| options.method.is_empty()) {
        let message = format!(
            "`{}` has a state machine; `--method class,integration` tests the two diagrams together",
            participant.name
        );
        text.out.warn(participant.line, message);
    }
    let mut maps = vec![];
    for diagram in &sequences {
        let user = interaction::user(diagram, options.user.as_deref(), text.out);
        maps.push((diagram.line, sequence::write(diagram, user, &scope, &mut text)));
    }
    for diagram in &chosen.machines {
        maps.push((
            diagram.line,
            Chart::declare(diagram, diagram.title(), &[], &scope, &mut text)?.write_alone(&mut text),
        ));
    }
    maps.sort();
    text.one_of(&maps);
    Ok(vec![])
}

fn choose(all: &Diagrams, wanted: Option<&str>) -> Result<Diagrams, Line> {
    fn matching<Body: Clone>(diagrams: &[Diagram<Body>], wanted: Option<&str>) -> Vec<Diagram<Body>> {
        let is_wanted = |diagram: &&Diagram<Body>| {
            wanted.is_none_or(|wanted| wanted.parse() == Ok(diagram.number) || diagram.is_called(wanted))
        };
        diagrams.iter().filter(is_wanted).cloned().collect()
    }
    let chosen = Diagrams { sequences: matching(&all.sequences, wanted), machines: matching(&all.machines, wanted) };
    if chosen.sequences.is_empty() && chosen.machines.is_empty() {
        let sequences = all.sequences.iter().map(|diagram| (diagram.number, diagram.title()));
        let titles = sequences.chain(all.machines.iter().map(|diagram| (diagram.number, diagram.title()))).sorted();
        let titles = titles.map(|(number, title)| format!("{number} `{title}`")).join(", ");
        return Err(Line::new(
            1,
            format!("there is no diagram `{}`; the file has {titles}", wanted.unwrap_or_default()),
        ));
    }
    Ok(chosen)
}

fn check_names<'a>(sequences: &[Diagram<Sequence>], mut names: impl Iterator<Item = &'a String>) -> Result<(), Line> {
    let participants = sequences.iter().flat_map(|diagram| diagram.body.participants.iter()).collect_vec();
    let Some(unknown) = names.find(|name| !participants.iter().any(|participant| participant.is_called(name))) else {
        return Ok(());
    };
    let known = participants.iter().map(|participant| format!("`{}`", participant.id)).unique().join(", ");
    let known =
        if known.is_empty() { "the file has no sequence diagram".to_string() } else { format!("there are {known}") };
    Err(Line::new(
        sequences.first().map_or(1, |diagram| diagram.line),
        format!("there is no participant `{unknown}`; {known}"),
    ))
}

/// The machines of one `--machine`. They count as standing at the line of their participant.
fn given_machines(given: &str, sequences: &[Diagram<Sequence>], out: &mut Imported) -> Result<Vec<Offered>, Line> {
    let split = given.split_once('=').filter(|_| !Path::new(given).exists());
    let (to, file) = split.map_or((None, given), |(to, file)| (Some(to.to_string()), file));
    let in_file = |fault: Line| Line::new(1, format!("{file}:{}: {}", fault.number, fault.text));
    let text =
        read::read_file(Path::new(file)).map_err(|cause| Line::new(1, format!("cannot read {file}: {cause}")))?;
    let mut theirs = Imported::default();
    let found = read::diagrams(Path::new(file), &text, &mut theirs).map_err(in_file)?.machines;
    let mut machines = found.into_iter().map(|diagram| Offered { diagram, to: to.clone() }).collect_vec();
    if machines.is_empty() || (machines.len() > 1 && to.is_some()) {
        return Err(Line::new(1, format!("{file} must hold one state diagram, but has {}", machines.len())));
    }
    let mut participants = sequences.iter().flat_map(|diagram| diagram.body.participants.iter());
    let unused = || {
        format!(
            "no participant is named like the machine in {file}; name one `a : {}`, or give `--machine PARTICIPANT={file}`",
            machines[0].diagram.title()
        )
    };
    let line = participants
        .find(|participant| machine_of(participant, &machines).is_some())
        .ok_or_else(|| Line::new(1, unused()))?
        .line;
    theirs.remarks.into_iter().for_each(|remark| out.warn(line, format!("{file}:{}: {}", remark.line, remark.message)));
    machines.iter_mut().for_each(|machine| machine.diagram.move_to(line));
    Ok(machines)
}
