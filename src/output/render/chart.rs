//! A trace as a message sequence chart, with one row for each step.
//!
//! A message in a channel is drawn in two parts: as far as the end of its name in the step that sends it,
//! and from there on in the step that receives or loses it.

use std::collections::BTreeMap;
use std::iter::Enumerate;
use std::vec;

use indexmap::IndexSet;
use itertools::Itertools;
use kurbo::{BezPath, Point, Rect, Vec2};

use super::picture::{Picture, path_data, rectangle};
use super::text::{LINE_HEIGHT, TextBlock};
use crate::engines::trace::{Message, Step, Trace, duration};
use crate::front::model::{Agent, Delivery};
use crate::output::flights;

const SUMMARY_LEFT: f64 = 40.0;
const SUMMARY_WIDTH: f64 = 190.0;
const TIME_WIDTH: f64 = 56.0;
const TEXT_WIDTH: f64 = 170.0;
const MIN_PITCH: f64 = 110.0;
/// Beside the longest name between two lifelines, for messages to slope in.
const SLOPE_ROOM: f64 = 64.0;
const HEAD_HEIGHT: f64 = 26.0;
const PAD: f64 = 6.0;
const DOT_RADIUS: f64 = 4.0;

/// A message that is in its channel.
#[derive(Clone, Copy)]
struct Flight {
    row: usize,
    /// Where its line has come to.
    tip: Point,
}

struct ChartRow {
    top: f64,
    /// The SVG of its number, summary and time.
    margin: String,
    /// The SVG on and between the lifelines.
    events: String,
}

struct SequenceChart<'a> {
    agents: IndexSet<&'a str>,
    first_x: f64,
    pitch: f64,
    /// Of the messages that are still to be drawn.
    departures: Enumerate<vec::IntoIter<Option<usize>>>,
    /// By the number of the message that began each.
    flights: BTreeMap<usize, Flight>,
    /// One for each step, after one for the initial state.
    rows: Vec<ChartRow>,
    right: f64,
    y: f64,
}

/// The lifelines are in the order of the `declared` agents, and otherwise in that of their first steps.
pub fn chart(trace: &Trace, declared: &[Agent]) -> Picture {
    let names = trace.steps.iter().flat_map(|step| {
        step.messages.iter().flat_map(|message| [&message.from, &message.to]).chain(&step.by).map(String::as_str)
    });
    let mut agents: IndexSet<_> = names.collect();
    agents.sort_by_cached_key(|name| rank(name, declared));
    let messages = trace.steps.iter().flat_map(|step| &step.messages).map(message_text);
    let actions = trace.steps.iter().flat_map(|step| &step.actions).map(|action| text(action));
    let widest = |texts: &mut dyn Iterator<Item = TextBlock>| texts.map(|text| text.size().width).fold(0.0, f64::max);
    let widest_box = widest(&mut actions.chain(agents.iter().map(|agent| head_text(agent))));
    let is_timed = trace.steps.iter().any(|step| step.time.is_some());
    let summaries_right = SUMMARY_LEFT + widest(&mut trace.steps.iter().map(summary).chain([text("initial state")]));
    let gutter = summaries_right + if is_timed { TIME_WIDTH } else { 0.0 };
    let mut chart = SequenceChart {
        agents,
        first_x: gutter + widest_box / 2.0 + 3.0 * PAD,
        pitch: (widest(&mut { messages }).max(widest_box) + SLOPE_ROOM).max(MIN_PITCH),
        departures: flights::departures(trace).into_iter().enumerate(),
        flights: BTreeMap::new(),
        rows: vec![],
        right: gutter.max(SUMMARY_LEFT + SUMMARY_WIDTH),
        y: HEAD_HEIGHT + PAD,
    };

    chart.row(text("initial state"), None, gutter, |_| {});
    let mut now = None;
    for step in &trace.steps {
        let time = step.time.filter(|_| std::mem::replace(&mut now, step.time) != step.time);
        chart.row(summary(step), time, gutter, |chart| chart.step(step));
    }
    chart.finish()
}

/// The position of an agent's declaration, then the numbers of its copy.
fn rank(name: &str, declared: &[Agent]) -> Option<(usize, Vec<usize>)> {
    let position = |name: &str| declared.iter().position(|agent| agent.name == name);
    let pieces = || name.split(['[', ']']);
    let copy = pieces().skip(1).step_by(2).filter_map(|index| index.parse().ok());
    Some((position(name).or_else(|| position(&pieces().step_by(2).join("")))?, copy.collect()))
}

fn text(text: &str) -> TextBlock {
    TextBlock::wrap(text, TEXT_WIDTH, 3)
}

fn summary(step: &Step) -> TextBlock {
    TextBlock::wrap(&step.summary, SUMMARY_WIDTH, 2)
}

/// Of a nested agent's name that is too long, the end tells it from its neighbours.
fn head_text(agent: &str) -> TextBlock {
    match agent.rsplit_once('.') {
        Some((_, own)) if text(agent).lines.len() > 1 => TextBlock::wrap(&format!("….{own}"), TEXT_WIDTH, 1),
        _ => TextBlock::wrap(agent, TEXT_WIDTH, 1),
    }
}

fn message_text(message: &Message) -> TextBlock {
    text(&message.call())
}

impl<'a> SequenceChart<'a> {
    fn row(&mut self, summary: TextBlock, time: Option<u64>, gutter: f64, events: impl FnOnce(&mut Self)) {
        let (top, number) = (self.y, self.rows.len().to_string());
        let mut svg = text(&number).svg(Point::new(SUMMARY_LEFT - PAD, top + PAD / 2.0), "number");
        svg += &summary.svg(Point::new(SUMMARY_LEFT, top + PAD / 2.0), "summary");
        svg.extend(time.map(|time| text(&duration(time)).svg(Point::new(gutter, top + PAD / 2.0), "number time")));
        self.rows.push(ChartRow { top, margin: svg, events: String::new() });
        events(self);
        self.y = self.y.max(top + summary.size().height) + PAD;
    }

    fn step(&mut self, step: &'a Step) {
        let top = self.y;
        let inputs = step.messages.iter().take_while(|message| Some(&message.to) == step.by.as_ref()).count();
        step.messages[..inputs].iter().for_each(|message| self.message(message));
        let by = step.by.as_ref().map(|agent| self.x(agent));
        let sender = step.messages.first().map(|message| self.x(&message.from));
        step.actions.iter().for_each(|action| self.action(action, by.or(sender).unwrap_or(self.first_x)));
        step.messages[inputs..].iter().for_each(|message| self.message(message));
        if let Some(x) = by {
            let bar = rectangle(Rect::new(x - 2.0, top + 3.0, x + 2.0, self.y.max(top + LINE_HEIGHT) + 3.0), "active");
            self.current().insert_str(0, &bar);
        }
    }

    fn action(&mut self, action: &str, x: f64) {
        let text = text(action);
        let top = Point::new(x, self.y + PAD + 2.0);
        let area = Rect::from_origin_size(top - (text.size().width / 2.0, 0.0), text.size()).inflate(PAD, 2.0);
        *self.current() += &(rectangle(area, "frame") + &text.svg(top, "label"));
        (self.y, self.right) = (area.y1, self.right.max(area.x1));
    }

    fn message(&mut self, message: &'a Message) {
        let (from, to) = (self.x(&message.from), self.x(&message.to));
        let (number, earlier) = self.departures.next().expect("each message is drawn once, in order");
        let flight = match message.delivery {
            Delivery::Duplicated => earlier.and_then(|earlier| self.flights.get(&earlier).copied()),
            _ => earlier.and_then(|earlier| self.flights.remove(&earlier)),
        };
        let tip = flight.map_or_else(|| self.departure(message, from, to), |flight| flight.tip);
        if earlier.is_some() || from == to {
            self.y += LINE_HEIGHT - 3.0;
        }
        let row = self.rows.len() - 1;
        let svg = match message.delivery {
            Delivery::Instant | Delivery::Received if from == to => {
                let corner = Point::new(tip.x, self.y);
                line(tip, corner, "") + &arrow(corner, Point::new(to, self.y))
            }
            Delivery::Instant | Delivery::Received => arrow(tip, Point::new(to, self.y)),
            Delivery::Lost => {
                let end = Point::new(tip.x + (to - tip.x).clamp(-SLOPE_ROOM, SLOPE_ROOM) / 2.0, self.y);
                format!(r#"<g class="lost">{}{}</g>"#, line(tip, end, " dashed"), dot(end, "solid"))
            }
            Delivery::Sent => {
                self.flights.insert(number, Flight { row, tip });
                return;
            }
            Delivery::Duplicated => {
                let copy = Point::new(tip.x, self.y);
                self.flights.insert(number, Flight { row, tip: copy });
                line(tip, copy, " dashed")
            }
        };
        *self.current() += &svg;
    }

    /// Draws a message's name and the line under it, and returns the end of that line.
    fn departure(&mut self, message: &Message, from: f64, to: f64) -> Point {
        let (text, side) = (message_text(message), if to < from { -1.0 } else { 1.0 });
        let (top, length) = (self.y + 2.0, text.size().width + 3.0 * PAD);
        self.y = top + text.size().height + 2.0;
        let tip = Point::new(from + side * length, self.y);
        let svg = text.svg(Point::new((from + tip.x) / 2.0, top), "label") + &line(Point::new(from, tip.y), tip, "");
        *self.current() += &svg;
        self.right = self.right.max(tip.x + DOT_RADIUS);
        tip
    }

    fn finish(mut self) -> Picture {
        for Flight { row, tip } in self.flights.values() {
            self.rows[*row].events += &dot(*tip, "hollow message");
        }
        let (mut lifelines, mut heads) = (String::new(), String::new());
        for agent in &self.agents {
            let (x, text) = (self.x(agent), head_text(agent));
            let head = Rect::from_center_size((x, HEAD_HEIGHT / 2.0), (text.size().width + 2.0 * PAD, HEAD_HEIGHT));
            lifelines += &format!(r#"<path class="lifeline" d="M{x:.0} 0V{:.0}"/>"#, self.y + PAD);
            lifelines += &rectangle(Rect::from_center_size((x, self.y + PAD), (28.0, 4.0)), "active");
            heads += &(rectangle(head, "frame") + &text.svg(Point::new(x, PAD), "label title"));
            self.right = self.right.max(head.x1);
        }
        if !heads.is_empty() {
            // The page keeps the heads in view, over the rows.
            heads.insert_str(0, &rectangle(Rect::new(0.0, -PAD, self.right, HEAD_HEIGHT), "paper"));
        }
        let bottoms = self.rows.iter().skip(1).map(|row| row.top).chain([self.y]);
        let rows = self.rows.iter().zip(bottoms).map(|(ChartRow { top, margin, events }, bottom)| {
            let area = rectangle(Rect::new(0.0, *top, self.right, bottom), "row");
            format!(r#"<g class="step">{area}{margin}<g class="events">{events}</g></g>"#)
        });
        let body = format!("{lifelines}\n{}\n<g class=\"heads\">{heads}</g>\n", rows.format("\n"));
        let top = if self.agents.is_empty() { HEAD_HEIGHT + PAD } else { 0.0 };
        Picture::new(Rect::new(0.0, top, self.right, self.y + PAD), body)
    }

    fn x(&self, agent: &str) -> f64 {
        (self.first_x + self.agents.get_index_of(agent).unwrap_or(0) as f64 * self.pitch).round()
    }

    fn current(&mut self) -> &mut String {
        &mut self.rows.last_mut().expect("events are drawn within a row").events
    }
}

pub(super) fn line(from: Point, to: Point, class: &str) -> String {
    format!(r#"<path class="message{class}" d="M{:.0} {:.0}L{:.0} {:.0}"/>"#, from.x, from.y, to.x, to.y)
}

fn arrow(from: Point, to: Point) -> String {
    line(from, to, "") + &arrowhead(from, to)
}

pub(super) fn arrowhead(from: Point, to: Point) -> String {
    let back = Vec2::from_angle((from - to).atan2());
    let mut head = BezPath::new();
    head.move_to(to);
    [3.0, -3.0].into_iter().for_each(|side| head.line_to(to + back * 9.0 + back.turn_90() * side));
    format!(r#"<path class="solid arrowhead" d="{}z"/>"#, path_data(&head))
}

pub(super) fn dot(at: Point, class: &str) -> String {
    format!(r#"<circle class="{class}" cx="{:.0}" cy="{:.0}" r="{DOT_RADIUS}"/>"#, at.x, at.y)
}
