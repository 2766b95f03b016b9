//! PlantUML's comments, continued lines and `!` directives. Nothing is ever fetched.

mod calls;

use std::path::{Path, PathBuf};

use super::brackets::split_outside;
use super::expression::{MacroValue, evaluate};
use super::macros::{Macros, Routine, signature};
use super::markup::{keyword, unquoted};
use super::{annotation, blocks, read_file};
use crate::front::files::Files;
use crate::front::import::Imported;
use crate::front::import::uml::diagram::{Line, MAX_DEPTH};
use crate::front::import::uml::{MAX_BYTES, PLANTUML};

const MAX_INCLUDES: usize = 1000;
const MAX_PASSES: usize = 1000;

/// A line that comes from an include or a macro has the number of the line that brought it in.
#[derive(Default)]
pub struct Preprocessed {
    /// The statements of a diagram, and the directives that were not understood.
    pub lines: Vec<Line>,
    /// The variables and calls in those whose values cannot be told.
    pub doubts: Vec<Line>,
    /// What may be missing from them, in words.
    pub missing: Vec<Line>,
}

pub fn preprocess(files: &dyn Files, file: &Path, lines: &[Line], out: &mut Imported) -> Result<Preprocessed, Line> {
    let mut preprocessor = Preprocessor {
        files,
        out,
        macros: Macros::default(),
        result: vec![],
        doubts: vec![],
        missing: vec![],
        file: file.to_path_buf(),
        line: 1,
        open: vec![(files.identity(file).unwrap_or(file.to_path_buf()), None)],
        included: vec![],
        expanding: vec![],
        loops: 0,
        bytes: 0,
        spent: 0,
    };
    preprocessor.run(without_comments(lines)?)?;
    let Preprocessor { result: lines, doubts, missing, .. } = preprocessor;
    Ok(Preprocessed { lines, doubts, missing })
}

/// A file, and the part of it that is meant.
type Include = (PathBuf, Option<String>);

struct Preprocessor<'a> {
    files: &'a dyn Files,
    out: &'a mut Imported,
    macros: Macros,
    result: Vec<Line>,
    doubts: Vec<Line>,
    missing: Vec<Line>,
    /// The file that is being read, and the line of the user's file that has led there.
    file: PathBuf,
    line: u32,
    open: Vec<Include>,
    included: Vec<Include>,
    /// The definitions whose values are being expanded, in which they stand for themselves.
    expanding: Vec<String>,
    /// How many `!while` loops are being passed.
    loops: usize,
    /// Of includes, and of what macros have produced.
    bytes: usize,
    spent: usize,
}

/// Where an `!if` stands.
#[derive(Clone, Copy, PartialEq)]
enum IfState {
    Taken,
    Seeking,
    Past,
}

impl Preprocessor<'_> {
    /// Gives the value of a `!return`, if it comes to one.
    fn run(&mut self, lines: Vec<Line>) -> Result<Option<MacroValue>, Line> {
        let mut branches: Vec<(IfState, u32)> = vec![];
        let mut lines = lines.into_iter();
        while let Some(line) = lines.next() {
            self.line = line.number;
            let active = branches.last().is_none_or(|&(branch, _)| branch == IfState::Taken);
            let Some(directive) = line.text.strip_prefix('!').map(str::trim_start) else {
                if active {
                    self.statement(&line.text)?;
                }
                continue;
            };
            let (word, rest) = keyword(directive);
            match (word.as_str(), branches.last_mut()) {
                ("if" | "ifdef" | "ifndef", _) => {
                    branches.push((if active { self.test(&word, rest)? } else { IfState::Past }, line.number));
                }
                ("else" | "elseif" | "endif", None) => {
                    return Err(Line::new(line.number, "this has no `!if` before it"));
                }
                ("else" | "elseif", Some((branch, _))) => {
                    *branch = if *branch == IfState::Seeking { self.test(&word, rest)? } else { IfState::Past };
                }
                ("endif", _) => drop(branches.pop()),
                ("definelong" | "procedure" | "function" | "unquoted" | "final", _) => {
                    let body = if directive.contains("!return") { vec![] } else { body(line.number, &mut lines)? };
                    if active {
                        self.define_long(directive, body);
                    }
                }
                _ if !active => {}
                ("while", _) => {
                    let body = loop_body(line.number, &mut lines)?;
                    if let Some(returned) = self.repeat(line.number, rest, &body)? {
                        return Ok(Some(returned));
                    }
                }
                ("return", _) if !self.macros.calls.is_empty() => return evaluate(rest, self).map(Some),
                _ => self.directive(&line, &word, rest)?,
            }
        }
        branches.last().map_or(Ok(None), |&(_, line)| Err(Line::new(line, "this `!if` has no `!endif`")))
    }

    fn repeat(&mut self, line: u32, condition: &str, body: &[Line]) -> Result<Option<MacroValue>, Line> {
        self.loops += 1;
        if self.loops > MAX_DEPTH {
            return Err(Line::new(line, "loops nest more than 64 deep"));
        }
        let (mut passes, mut returned) = (0, None);
        while returned.is_none() && self.test("while", condition)? == IfState::Taken {
            passes += 1;
            if passes > MAX_PASSES {
                return Err(Line::new(line, format!("this loop is passed more than {MAX_PASSES} times")));
            }
            self.spend(body.iter().map(|line| line.text.len()).sum())?;
            returned = self.run(body.to_vec())?;
            self.line = line;
        }
        self.loops -= 1;
        Ok(returned)
    }

    fn statement(&mut self, text: &str) -> Result<(), Line> {
        let text = self.expand(text)?;
        let lines = text.split('\n').map(str::trim).filter(|text| !text.is_empty());
        self.result.extend(lines.map(|text| Line::new(self.line, text)));
        Ok(())
    }

    fn directive(&mut self, line: &Line, word: &str, rest: &str) -> Result<(), Line> {
        let assignment = pattern!(r"^!\s*(?:(global|local)\s+)?(\$?\w+)\s*(\??)=\s*(.*)$");
        match (word, signature(rest)) {
            ("define", (name, Some(params), body)) => {
                self.macros.define(name, Routine { params, body: vec![body.to_string()], takes_text: true });
            }
            ("define", (name, None, body)) => {
                let earlier = self.doubts.len();
                let text = self.expand(body)?;
                let is_known = self.doubts.drain(earlier..).next().is_none();
                self.macros.assign("global", name, if is_known { MacroValue::Text(text) } else { MacroValue::Unknown });
            }
            ("undef", _) => self.macros.forget(rest),
            ("include" | "include_once" | "include_many" | "includeurl" | "includesub" | "import", _) => {
                let target = self.expand(rest)?;
                self.include(word, unquoted(&target))?;
            }
            ("theme" | "pragma" | "log" | "dump_memory" | "assert" | "startsub" | "endsub" | "option", _) => {}
            _ => match assignment.captures(&line.text) {
                Some(found) if &found[3] == "?" && self.macros.variable(&found[2]).is_some() => {}
                Some(found) => {
                    let value = evaluate(&found[4], self)?;
                    self.spend(value.text().map_or(0, |text| text.len()))?;
                    self.macros.assign(found.get(1).map_or("", |scope| scope.as_str()), &found[2], value);
                }
                None => self.result.push(line.clone()),
            },
        }
        Ok(())
    }

    fn test(&mut self, word: &str, condition: &str) -> Result<IfState, Line> {
        let is_defined = |name: &str| self.macros.variable(name).is_some() || self.macros.has_routine(name);
        let holds = match word {
            "else" if condition.is_empty() => Some(true),
            "else" => None,
            // Unlike `!ifdef`, it takes no formula.
            "ifndef" => pattern!(r"^\$?\w+$").is_match(condition).then(|| !is_defined(condition)),
            "ifdef" => defined(condition, &is_defined, 0),
            _ => evaluate(condition, self)?.truth(),
        };
        if holds.is_none() {
            let shown: String = condition.chars().take(80).collect();
            let message = format!("cannot tell whether `{shown}` holds for PlantUML; it is taken as false");
            self.out.warn(self.line, message);
            self.missing.push(Line::new(self.line, format!("what is drawn if `{shown}` holds")));
        }
        Ok(if holds == Some(true) { IfState::Taken } else { IfState::Seeking })
    }

    fn define_long(&mut self, header: &str, mut body: Vec<String>) {
        let Some(found) = pattern!(r"(?i)(definelong|procedure|function)\s+(.*)").captures(header) else { return };
        let (name, params, rest) = signature(&found[2]);
        if !rest.is_empty() {
            body.push(rest.to_string());
        }
        let takes_text = found[1].eq_ignore_ascii_case("definelong") || header.to_lowercase().contains("unquoted ");
        self.macros.define(name, Routine { params: params.unwrap_or_default(), body, takes_text });
    }

    fn include(&mut self, word: &str, target: &str) -> Result<(), Line> {
        let line = self.line;
        let (name, part) = target.split_once('!').map_or((target, None), |(name, part)| (name, Some(part.to_string())));
        let path = self.file.with_file_name(name.replace('\\', "/"));
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let others = ["ipml", "txt", "inc", "style", "skin", "cfg", "config", "theme"];
        let text = if name.contains("://") || name.starts_with('<') {
            Err("only local files are read".to_string())
        } else if Path::new(name).has_root() {
            Err("only paths relative to the diagram are read".to_string())
        } else if !PLANTUML.contains(&extension.as_str()) && !others.contains(&extension.as_str()) {
            Err("its extension is not one of PlantUML's".to_string())
        } else {
            read_file(self.files, &path)
        };
        let text = match text {
            Ok(text) => text,
            Err(cause) => {
                self.out.warn(line, format!("`{name}` is not included, so anything it draws is missing: {cause}"));
                // PlantUML's own libraries only define things, and a line that uses one is not understood.
                if !name.starts_with('<') {
                    self.missing.push(Line::new(line, format!("what `{name}` draws")));
                }
                return Ok(());
            }
        };
        let include = (self.files.identity(&path).unwrap_or(path.clone()), part);
        if self.open.contains(&include) {
            return Err(Line::new(line, format!("`{name}` includes itself")));
        }
        if self.included.contains(&include) && !["include_many", "includesub"].contains(&word) {
            return Ok(());
        }
        if self.open.len() > MAX_DEPTH {
            return Err(Line::new(line, "includes nest more than 64 deep"));
        }
        self.bytes += text.len();
        if self.bytes > MAX_BYTES || self.included.len() >= MAX_INCLUDES {
            return Err(Line::new(line, "a diagram may include 1000 files, of 4 MB in all"));
        }
        let lines = part_of(blocks::lines(&text), include.1.as_deref(), word == "includesub")
            .ok_or_else(|| Line::new(line, format!("`{target}` names no part of that file")))?;
        self.included.push(include.clone());
        self.open.push(include);
        let outer = std::mem::replace(&mut self.file, path);
        self.run(without_comments(&numbered(lines, line))?)?;
        self.file = outer;
        self.open.pop();
        Ok(())
    }
}

/// Takes the lines of a definition, and the one that ends it.
fn body(line: u32, lines: &mut std::vec::IntoIter<Line>) -> Result<Vec<String>, Line> {
    let ends = |line: &Line| pattern!(r"(?i)^!\s*end\s*(definelong|procedure|function)").is_match(&line.text);
    let length = lines.as_slice().iter().position(ends).ok_or_else(|| Line::new(line, "this definition never ends"))?;
    let body = lines.by_ref().take(length).map(|line| line.text).collect();
    lines.next();
    Ok(body)
}

/// Takes the lines of a `!while`, and its `!endwhile`.
fn loop_body(line: u32, lines: &mut std::vec::IntoIter<Line>) -> Result<Vec<Line>, Line> {
    let (mut body, mut depth) = (vec![], 0);
    for next in lines {
        match next.text.strip_prefix('!').map(|directive| keyword(directive.trim_start()).0).as_deref() {
            Some("endwhile") if depth == 0 => return Ok(body),
            Some("endwhile") => depth -= 1,
            Some("while") => depth += 1,
            _ => {}
        }
        body.push(next);
    }
    Err(Line::new(line, "this `!while` has no `!endwhile`"))
}

/// The truth of the formula of an `!ifdef`: names with `!`, `&&`, `||` and parentheses.
fn defined(formula: &str, is_defined: &impl Fn(&str) -> bool, depth: usize) -> Option<bool> {
    let part = |text: &str| defined(text.trim(), is_defined, depth + 1);
    match (&split_outside(formula, "||")[..], &split_outside(formula, "&&")[..]) {
        _ if depth > MAX_DEPTH => None,
        (parts @ [_, _, ..], _) => parts.iter().try_fold(false, |any, text| Some(part(text)? || any)),
        (_, parts @ [_, _, ..]) => parts.iter().try_fold(true, |all, text| Some(part(text)? && all)),
        _ if let Some(denied) = formula.strip_prefix('!') => part(denied).map(|holds| !holds),
        _ if let Some(inner) = formula.strip_prefix('(') => part(inner.strip_suffix(')')?),
        _ => pattern!(r"^\$?\w+$").is_match(formula).then(|| is_defined(formula)),
    }
}

fn numbered(lines: Vec<Line>, number: u32) -> Vec<Line> {
    lines.into_iter().map(|line| Line { number, ..line }).collect()
}

/// The `!startsub` sections of that name, or the diagram of that name or position.
fn part_of(mut lines: Vec<Line>, part: Option<&str>, is_section: bool) -> Option<Vec<Line>> {
    if is_section {
        let mut inside = false;
        lines.retain(|line| {
            inside = line
                .text
                .strip_prefix("!startsub")
                .map_or(inside && line.text != "!endsub", |name| Some(name.trim()) == part);
            inside
        });
        return Some(lines).filter(|lines| !lines.is_empty());
    }
    let blocks = blocks::between_markers(&lines);
    if blocks.is_empty() {
        return Some(lines);
    }
    let part = part.unwrap_or("0");
    let is_meant =
        |(position, block): &(usize, blocks::DiagramBlock)| part.parse() == Ok(*position) || block.names == [part];
    blocks.into_iter().enumerate().find(is_meant).map(|(_, block)| block.lines)
}

/// Drops comments but for annotations, and joins a line that ends in a backslash with the next.
fn without_comments(lines: &[Line]) -> Result<Vec<Line>, Line> {
    let mut result: Vec<Line> = vec![];
    let (mut comment, mut continued) = (None, false);
    for line in lines {
        let mut text = line.text.as_str();
        if let (None, Some(rest)) = (comment, text.strip_prefix("/'")) {
            (comment, text) = (Some(line.number), rest);
        }
        if comment.is_some() {
            let Some((_, rest)) = text.split_once("'/") else { continue };
            (comment, text) = (None, rest.trim());
        }
        if let Some((before, _)) = text.strip_suffix("'/").and_then(|text| text.rsplit_once("/'")) {
            text = before.trim();
        }
        let was_continued = std::mem::replace(&mut continued, text.ends_with('\\') && !text.ends_with("\\\\"));
        let text = if continued { &text[..text.len() - 1] } else { text };
        match (result.last_mut(), text.strip_prefix(['\'', '‘', '’'])) {
            (Some(last), _) if was_continued => last.text.push_str(text),
            (_, Some(remark)) => {
                continued = false;
                result.extend(annotation(line.number, remark));
            }
            _ => result.push(Line::new(line.number, text)),
        }
    }
    comment.map_or(Ok(result), |line| Err(Line::new(line, "this comment is never closed with `'/`")))
}
