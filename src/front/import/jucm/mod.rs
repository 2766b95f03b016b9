//! jUCMNav projects (`.jucm`), and the XML of ITU-T Z.151 (`.z151`).
//!
//! The file is read into a document, which is mended and rewritten until each node is one of the model language,
//! and is then written as text.

mod aspects;
mod cases;
mod code;
mod component_bindings;
mod components;
mod data;
mod document;
mod environment;
mod expand;
mod paths;
mod protocols;
mod read;
mod references;
mod repair;
mod scenarios;
mod singletons;
mod stubs;
mod z151;

use itertools::Itertools;

use super::xml::{self, Xml};
use super::{Imported, name};
use crate::front::model::Severity;
use document::{Construct, Document};

const MAX_BYTES: usize = 32 << 20;
const MAX_NODES: usize = 20_000;
/// For start points, and for scenarios.
const MAX_STARTS: usize = 2_000;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// With none, a failure point fails if its condition holds, and a warning says so.
    pub failure_condition: Option<FailureCondition>,
}

/// What a failure point does if its condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureCondition {
    Fails,
    Continues,
}

pub fn import(bytes: &[u8], options: &Options) -> Imported {
    let mut out = Imported::default();
    if let Some(mut doc) = read(bytes, &mut out) {
        aspects::join_markers(&mut doc);
        repair::repair(&mut doc, &mut out);
        component_bindings::cast(&mut doc, &mut out);
        if is_sound(&out) {
            expand::orient_failures(&mut doc, options.failure_condition, &mut out);
            expand::expand(&mut doc);
            singletons::share(&mut doc);
            environment::add_environment(&mut doc);
            write(&doc, &mut out);
        }
    }
    let remarks = std::mem::take(&mut out.remarks).into_iter().sorted_by_key(|remark| remark.line);
    out.remarks = remarks.unique_by(|remark| (remark.line, remark.message.clone())).collect();
    out
}

fn is_sound(out: &Imported) -> bool {
    out.remarks.iter().all(|remark| remark.severity != Severity::Error)
}

fn read(bytes: &[u8], out: &mut Imported) -> Option<Document> {
    if bytes.len() > MAX_BYTES {
        out.error(1, format!("the file is larger than {} MiB", MAX_BYTES >> 20));
        return None;
    }
    let text = xml::decode(bytes);
    let xml = Xml::parse(&text, out)?;
    let doc = if z151::recognises(&xml) {
        let xmi = z151::to_xmi(&xml);
        let mut xml = Xml::parse(&xmi.text, out)?;
        xml.original_lines = &xmi.original_lines;
        read::read(&xml, out)
    } else {
        read::read(&xml, out)
    };
    let starts = doc.nodes.iter().filter(|node| matches!(node.kind, Construct::Start { .. })).count();
    let sizes = [
        ("nodes", doc.nodes.len(), MAX_NODES),
        ("connections", doc.links.len(), 2 * MAX_NODES),
        ("start points", starts, MAX_STARTS),
        ("scenarios", doc.scenarios.len(), MAX_STARTS),
    ];
    for (what, count, most) in sizes.into_iter().filter(|(_, count, most)| count > most) {
        out.error(1, format!("the file has {count} {what}; the limit is {most}"));
    }
    is_sound(out).then_some(doc)
}

fn write(doc: &Document, out: &mut Imported) {
    let maps = doc.map_names();
    for (left_out, nodes) in &doc.unsupported {
        out.warn(left_out.line, format!("not supported, and left out: {}", left_out.text));
        let places = nodes.iter().map(|&node| format!("{}.{}", maps[doc.nodes[node].map], name(&doc.nodes[node].key)));
        out.leave_out_at(left_out.line, &left_out.text, &places.collect_vec());
    }
    let mut data = data::DataTranslator::declare(doc, out);
    let agents = components::declare(doc, &mut data.names, out);
    for declarations in &doc.declarations {
        out.write(declarations.line, format!("\n{}", declarations.text.lines().join("\n")));
    }
    out.write(1, "");
    let protocols = protocols::declare(doc, &mut data, &agents, out);
    let mut paths = paths::MapWriter { doc, data: &mut data, agents: &agents, protocols: &protocols, maps: &maps, out };
    doc.maps.ids().for_each(|map| paths.write(map));
    scenarios::write(doc, &mut data, &maps, out);
}
