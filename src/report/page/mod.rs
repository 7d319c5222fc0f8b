//! index.html: one file that needs no network.
//!
//! The templates render every finding. The script only chooses among them, and draws the function
//! table and the diffs from data in the page, as they would be too large as markup.

pub(crate) mod charts;
mod data;
mod diff;
pub(crate) mod plot;

use std::collections::BTreeMap;
use std::io::{self, Write};

use askama::Template;
use itertools::Itertools;
use rayon::prelude::*;

use self::charts::Chart;
use super::failures::{self, Group, Kind};
use super::{Report, executed, overview};
use crate::compare::{self, Finding, Measure, Pair, PolicyFinding, Statistic, Verdict, figures};
use crate::results::{Change, FunctionRow, Setup};

/// Each module follows those that it imports.
const SCRIPTS: [&str; 6] = [
    include_str!("script/dom.js"),
    include_str!("script/data.js"),
    include_str!("script/state.js"),
    include_str!("script/table.js"),
    include_str!("script/diff.js"),
    include_str!("script/main.js"),
];
pub(crate) const STYLE: &str = include_str!("style.css");

/// The grid's columns: as many targets as fit on a laptop.
const MOST_COLUMNS: usize = 6;
const MOST_EXTREMES: usize = 6;
/// Of each kind of failure. units.csv has them all.
const MOST_CAUSES: usize = 60;
const MOST_UNITS_PER_CAUSE: usize = 40;
const LONGEST_LOG: usize = 4000;

#[derive(Template)]
#[template(path = "index.html")]
struct Page<'a> {
    report: Report<'a>,
    setup: &'a Setup,
    /// The grid's targets. An empty name stands for all.
    columns: Vec<&'a str>,
    /// By policy, without the baseline.
    charts: Vec<Vec<Chart>>,
    time_charts: Vec<Chart>,
    failures: BTreeMap<Kind, Vec<Group<'a>>>,
    data: data::Embedded<'a>,
}

pub(super) fn write(report: Report, mut file: impl Write) -> io::Result<()> {
    let of_policy = |policy| charts::of_policy(&report.results.functions, policy);
    let (charts, data) = rayon::join(
        || report.policies().par_iter().map(of_policy).collect(),
        || data::embed(report),
    );
    let page = Page {
        report,
        setup: &report.results.setup,
        columns: columns(report),
        charts,
        time_charts: charts::of_timings(report.results),
        failures: failures::grouped(report),
        data,
    };
    page.write_into(&mut file)
}

fn columns<'a>(report: Report<'a>) -> Vec<&'a str> {
    let all = targets(report);
    if all.len() <= MOST_COLUMNS {
        return all;
    }
    let turns = report.policies().iter().flat_map(|policy| {
        overview::rows_of(policy, MOST_COLUMNS).into_iter().map(|row| &*row.target).enumerate()
    });
    let urgent = turns.sorted_by_key(|&(turn, _)| turn).map(|(_, target)| target);
    [""].into_iter().chain(urgent).unique().take(MOST_COLUMNS).sorted().collect()
}

fn targets<'a>(report: Report<'a>) -> Vec<&'a str> {
    let findings = report.comparison.policies.iter().flat_map(|policy| &policy.targets);
    findings.map(|finding| &*finding.target).sorted().dedup().collect()
}

impl Page<'_> {
    /// The modules as one, since a page that is opened from disk cannot import.
    fn script(&self) -> String {
        let lines = SCRIPTS.iter().flat_map(|script| script.lines());
        lines.filter(|line| !line.starts_with("import ")).join("\n")
    }

    fn finding<'a>(&self, policy: &'a PolicyFinding, target: &str) -> Option<&'a Finding> {
        if target.is_empty() { Some(&policy.overall) } else { policy.target(target) }
    }

    /// The findings that get a table: the total, and each target that changed.
    fn tabulated<'a>(&self, policy: &'a PolicyFinding) -> Vec<&'a Finding> {
        let all = [&policy.overall].into_iter().chain(&policy.targets);
        let only = policy.targets.len() == 1;
        let shown = |finding: &&Finding| match finding.target.is_empty() {
            true => !only,
            false => only || finding.verdict != Verdict::NoEffect,
        };
        all.filter(shown).collect()
    }

    /// What the baseline knows on this target, and the policy does not.
    fn unknown(&self, finding: &Finding) -> Vec<Measure> {
        let baseline = self.finding(self.report.baseline(), &finding.target);
        let known = baseline.into_iter().flat_map(|baseline| baseline.metrics.keys().copied());
        known.filter(|&measure| finding.get(measure).is_none()).collect()
    }

    fn row(&self, pair: Pair) -> &FunctionRow {
        &self.report.results.functions[pair.row]
    }
}

/// A shape for each verdict, so that colour is never the only sign.
fn symbol(verdict: &Verdict) -> char {
    match verdict {
        Verdict::Better => '✓',
        Verdict::Worse => '✗',
        Verdict::TradeOff => '⇄',
        Verdict::Unclear => '?',
        Verdict::Broken => '!',
        Verdict::NoEffect | Verdict::Baseline => '=',
    }
}

/// The class of a figure: whether the verdict counts it, and which way.
fn tone(statistic: &Statistic, finding: &Finding) -> &'static str {
    match (statistic.harm() > 0.0, statistic.is_clear()) {
        _ if !compare::matters(statistic, finding) => "slight",
        (true, true) => "loss",
        (true, false) => "loss unsure",
        (false, true) => "gain",
        (false, false) => "gain unsure",
    }
}

/// What a grid cell shows: the measures of a short table, and any other that the verdict counts.
fn headlines(finding: &Finding) -> Vec<&Statistic> {
    let short: Vec<Measure> = overview::measures([finding].into_iter());
    let shown = |found: &&Statistic| {
        found.percent != 0.0 && (short.contains(&found.measure) || compare::matters(found, finding))
    };
    let rank = |found: &&Statistic| short.iter().position(|&m| m == found.measure);
    let found = finding.metrics.values().filter(shown);
    found.sorted_by_key(|found| rank(found).unwrap_or(usize::MAX)).collect()
}

/// The statistics that moved, and the rest.
fn by_movement(finding: &Finding) -> (Vec<&Statistic>, Vec<&Statistic>) {
    finding.metrics.values().partition(|statistic| statistic.moved())
}

/// "12 renamed, 3 reordered, 40 changed".
fn changes(finding: &Finding) -> String {
    let changes = finding.reach.changes.iter().filter(|(change, _)| **change != Change::Same);
    changes.map(|(change, &count)| format!("{} {change}", whole(count))).join(", ")
}

/// Both ends of a long log: the verifier prints its complaint after the whole function.
fn excerpt(log: &str) -> String {
    let half = LONGEST_LOG / 2;
    if log.len() <= LONGEST_LOG {
        return log.to_owned();
    }
    let (start, end) = (log.floor_char_boundary(half), log.floor_char_boundary(log.len() - half));
    format!("{}\n…\n{}", &log[..start], &log[end..])
}

fn whole(count: usize) -> String {
    figures::number(count as f64)
}
