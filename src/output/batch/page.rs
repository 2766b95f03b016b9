//! The summary as one page, with states and time plotted against each swept constant.

use indexmap::IndexMap;
use itertools::Itertools;
use minijinja::{Environment, Value, context};

use super::{BatchSummary, SummaryRow};
use crate::engines::trace::grouped;

/// The area inside a plot's axes.
const WIDTH: f64 = 360.0;
const HEIGHT: f64 = 200.0;
/// More lines than this make a plot of their own.
const LINES: usize = 8;
/// The room that the label of a tick takes: for each digit along the horizontal axis, and along the vertical one.
const DIGIT_WIDTH: f64 = 8.0;
const LEVEL_HEIGHT: f64 = 18.0;

type Measure = fn(&SummaryRow) -> Option<f64>;

/// Jobs that differ only in one constant, with its value as a number.
type Line<'a> = (String, Vec<(f64, &'a SummaryRow)>);

/// `causes` has an entry for each job, which is `Some` if the job has a page.
pub fn page(summary: &BatchSummary, causes: &[Option<String>]) -> String {
    let constants = summary.constants();
    let sweeps = constants
        .iter()
        .flat_map(|constant| lines(summary, constant).chunks(LINES).map(|lines| sweep(constant, lines)).collect_vec());
    let failures_first = summary.jobs.iter().zip(causes).sorted_by_key(|(_, cause)| cause.is_none());
    let rows = failures_first.map(|(entry, cause)| {
        let ([name, status, states, seconds, detail], job) = (entry.cells(), &entry.job);
        context! {
            name, status, states, seconds, detail,
            command => [job.command.to_string(), job.model.clone()].iter().chain(&job.args).join(" "),
            values => Value::from_iter(constants.iter().map(|&name| job.defines.get(name).cloned().unwrap_or_default())),
            finished => entry.finished,
            cause => cause.clone(),
            page => cause.as_ref().map(|_| format!("jobs/{}.html", job.id)),
            output => entry.output.clone(),
        }
    });
    let differences = summary
        .differences
        .iter()
        .flatten()
        .map(|it| Value::from(vec![it.name.clone(), it.before.clone(), it.after.clone()]));
    let values = context! {
        tally => summary.tally(),
        constants => Value::from_iter(constants.iter().map(|name| name.as_str())),
        rows => rows.collect_vec(),
        sweeps => sweeps.collect_vec(),
        differences => differences.collect_vec(),
        width => WIDTH,
        height => HEIGHT,
    };
    Environment::new()
        .render_named_str("page.html", include_str!("page.html"), values)
        .expect("a template that is tested")
}

fn lines<'a>(summary: &'a BatchSummary, constant: &str) -> Vec<Line<'a>> {
    let mut lines: IndexMap<String, Vec<(f64, &SummaryRow)>> = IndexMap::new();
    for entry in &summary.jobs {
        let value = entry
            .job
            .defines
            .get(constant)
            .and_then(|value| value.parse().ok())
            .filter(|value: &f64| value.is_finite());
        value
            .into_iter()
            .for_each(|value| lines.entry(entry.job.name_without(Some(constant))).or_default().push((value, entry)));
    }
    lines.values_mut().for_each(|points| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
    lines.into_iter().filter(|(_, points)| points.len() > 1).collect()
}

fn sweep(constant: &str, lines: &[Line]) -> Value {
    let measures: [(&str, Measure); 2] =
        [("states", |entry| entry.states.map(|states| states as f64)), ("seconds", |entry| entry.seconds)];
    let plots = measures.into_iter().filter_map(|(title, measure)| plot(title, measure, lines));
    context! { constant => constant, names => lines.iter().map(|(name, _)| name.clone()).collect_vec(), plots => plots.collect_vec() }
}

/// The vertical axis is logarithmic, since states grow exponentially with most constants.
fn plot(title: &str, measure: Measure, lines: &[Line]) -> Option<Value> {
    let measured = |entry: &SummaryRow| measure(entry).filter(|&amount| amount > 0.0);
    let all = || lines.iter().flat_map(|(_, points)| points);
    let (left, right) = all().map(|point| point.0).minmax().into_option()?;
    let (least, most) = all().filter_map(|point| measured(point.1)).minmax().into_option()?;
    let (bottom, top) = (least.log10().floor() as i32, most.log10().floor() as i32 + 1);
    let x = |value: f64| ((value - left) / (right - left).max(f64::MIN_POSITIVE) * WIDTH).round();
    let y = |power: f64| ((f64::from(top) - power) / f64::from(top - bottom) * HEIGHT).round();
    let point = |&(value, entry): &(f64, &SummaryRow)| {
        let (amount, whole) = (measured(entry)?, entry.finished);
        Some(
            context! { x => x(value), y => y(amount.log10()), whole => whole, label => format!("{}: {amount} {title}, {}", entry.name, entry.status) },
        )
    };
    let values = all().map(|point| point.0).sorted_by(f64::total_cmp).dedup();
    let half_width = |value: f64| (value.to_string().len() + 1) as f64 * DIGIT_WIDTH / 2.0;
    let columns = values.dedup_by(|&kept, &next| x(kept) + half_width(kept) > x(next) - half_width(next));
    let powers = (bottom..=top).dedup_by(|&kept, &next| y(kept.into()) - y(next.into()) < LEVEL_HEIGHT);
    Some(context! {
        title => title,
        lines => lines.iter().map(|(_, points)| Value::from(points.iter().filter_map(point).collect_vec())).collect_vec(),
        columns => columns.map(|value| context! { at => x(value), label => value.to_string() }).collect_vec(),
        levels => powers.map(|power| context! { at => y(power.into()), label => power_of_ten(power) }).collect_vec(),
    })
}

fn power_of_ten(power: i32) -> String {
    match u32::try_from(power) {
        Ok(power @ ..=7) => grouped(10u64.pow(power)),
        Ok(_) => format!("1e{power}"),
        Err(_) => format!("{:.*}", power.unsigned_abs() as usize, 10f64.powi(power)),
    }
}
