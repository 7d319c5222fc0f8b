//! The functions and diffs, as the JSON that `script/data.js` reads.
//!
//! The baseline's values are stored once, by column. A policy stores only the rows that differ.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::diff::Alignment;
use crate::compare::{self, Measure, PolicyFinding};
use crate::metrics::Metrics;
use crate::report::saved::Terse;
use crate::report::{Report, overview};
use crate::results::{Change, Diff, FunctionRow, Origin};

/// The diffs are apart, to be parsed when first opened.
pub(super) struct Embedded<'a> {
    pub functions: Data<'a>,
    pub diffs: Vec<Code<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Data<'a> {
    baseline: &'a str,
    rounding: f64,
    /// Suite, unit and target.
    places: Vec<[&'a str; 3]>,
    /// These three are by function. A title is empty unless the symbol is mangled.
    place_of: Vec<usize>,
    symbols: Vec<&'a str>,
    titles: Vec<String>,
    measures: Vec<Column<'a>>,
    policies: Vec<Policy<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Column<'a> {
    name: &'static str,
    heading: String,
    weighted: bool,
    more_is_better: bool,
    /// Whether the table shows it unasked.
    headline: bool,
    before: Before<'a>,
}

/// A measure under the baseline, worked out as it is written: all at once would double the memory.
struct Before<'a>(Measure, Arc<[Option<&'a Metrics>]>);

impl Serialize for Before<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.1.iter().map(|metrics| value(self.0, *metrics)))
    }
}

#[derive(Serialize)]
struct Policy<'a> {
    name: &'a str,
    /// A digit per function for its [`Change`], or a dot if it was not compared.
    changes: String,
    /// The function, its effect, its values, and the number of its diff.
    differing: Vec<Differing>,
}

#[derive(Serialize)]
struct Differing(usize, f32, Vec<Option<Terse>>, Option<usize>);

#[derive(Serialize)]
pub(super) struct Code<'a> {
    commands: [&'a str; 2],
    assembly: Alignment<'a>,
    cause: Option<(&'a str, Alignment<'a>)>,
}

pub(super) fn embed(report: Report) -> Embedded {
    Embedded { functions: data(report), diffs: report.results.diffs.par_iter().map(code).collect() }
}

fn code(diff: &Diff) -> Code<'_> {
    Code {
        commands: [&diff.before_command, &diff.after_command],
        assembly: Alignment::of_listings([&diff.before, &diff.after]),
        cause: (diff.explanation.as_ref())
            .map(|cause| (&*cause.pass, Alignment::of_texts([&cause.before, &cause.after]))),
    }
}

fn data(report: Report) -> Data {
    let rows = &report.results.functions;
    // A function is known by its baseline row, or by its own if a policy added it.
    let pairs = report.comparison.policies.iter().flat_map(|policy| &policy.pairs);
    let own = pairs.filter(|pair| pair.baseline().is_none_or(|baseline| baseline == pair.row));
    let own = own.collect_vec();
    let mut numbers = vec![0; rows.len()];
    own.iter().zip(0..).for_each(|(pair, number)| numbers[pair.row] = number);
    let place = |row: usize| {
        let Origin { suite, unit, target, .. } = &*rows[row].origin;
        [suite, unit, target].map(|name| name.as_str())
    };
    let (mut places, mut place_of) = (Vec::new(), Vec::new());
    for pair in &own {
        if places.last() != Some(&place(pair.row)) {
            places.push(place(pair.row));
        }
        place_of.push(places.len() - 1);
    }

    let findings = report.comparison.policies.iter().map(|policy| &policy.overall);
    let measures = findings.clone().flat_map(|finding| finding.metrics.keys().copied());
    let measures = measures.unique().sorted().collect_vec();
    let headlines = overview::measures(findings);
    let baseline: Arc<[_]> = own.iter().map(|pair| pair.sides(rows)[0]).collect();
    let column = |&measure: &Measure| Column {
        name: measure.name(),
        heading: overview::heading(measure),
        weighted: measure.is_weighted(),
        more_is_better: measure.more_is_better(),
        headline: headlines.contains(&measure),
        before: Before(measure, baseline.clone()),
    };
    let title = |pair: &&compare::Pair| overview::demangled(&rows[pair.row].function);
    let policy = |finding| policy(report, finding, &numbers, own.len(), &measures);
    Data {
        baseline: &report.baseline().name,
        rounding: compare::ROUNDING,
        places,
        place_of,
        symbols: own.iter().map(|pair| &*rows[pair.row].function).collect(),
        titles: own.par_iter().map(title).map(Option::unwrap_or_default).collect(),
        measures: measures.iter().map(column).collect(),
        policies: report.shown().iter().map(policy).collect(),
    }
}

fn value(measure: Measure, metrics: Option<&Metrics>) -> Option<Terse> {
    measure.value(metrics?).map(Terse)
}

fn policy<'a>(
    report: Report,
    finding: &'a PolicyFinding,
    numbers: &[u32],
    functions: usize,
    measures: &[Measure],
) -> Policy<'a> {
    let rows = &report.results.functions;
    let diffs: HashMap<_, _> = (report.results.diffs.iter().zip(0..))
        .filter(|(diff, _)| diff.policy == finding.name)
        .map(|(diff, number)| ((&diff.suite, &diff.unit, &diff.function), number))
        .collect();
    let mut changes = vec![b'.'; functions];
    let mut differing = Vec::new();
    for &pair in &finding.pairs {
        let FunctionRow { origin, function, change, .. } = &rows[pair.row];
        let number = numbers[pair.baseline().unwrap_or(pair.row)] as usize;
        changes[number] = b'0' + *change as u8;
        let [before, after] = pair.sides(rows);
        if *change != Change::Same || before != after {
            let values = measures.iter().map(|&measure| value(measure, after)).collect();
            let diff = diffs.get(&(&origin.suite, &origin.unit, function)).copied();
            differing.push(Differing(number, compare::effect(rows, pair) as f32, values, diff));
        }
    }
    Policy {
        name: &finding.name,
        changes: changes.into_iter().map(char::from).collect(),
        differing,
    }
}
