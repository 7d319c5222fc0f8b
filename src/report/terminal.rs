//! The short table and the verdicts, as plain text.

use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;

use super::{Report, overview};
use crate::compare::Verdict;

const WIDTH: usize = 100;
const MOST_ROWS: usize = 32;
const MOST_ROWS_PER_POLICY: usize = 8;
const MOST_GAPS: usize = 3;

pub(super) fn render(report: Report) -> String {
    let setup = &report.results.setup;
    let title = format!("{}: {}", setup.name, overview::facts(report));
    let mut parts = vec![printable(&title)];
    parts.extend(table(report));
    for policy in &report.comparison.policies {
        let is_baseline = policy.verdict == Verdict::Baseline;
        if !is_baseline || !policy.notes.is_empty() || report.policies().is_empty() {
            let title = printable(&format!("{}: {}", policy.name, policy.verdict));
            let lines = [&policy.sentence].into_iter().chain(&policy.notes);
            parts.push(format!("{title}\n{}", lines.map(|line| wrapped(line, "  ")).join("\n")));
        }
    }
    parts.extend(overview::gaps(report).iter().take(MOST_GAPS).map(|gap| wrapped(gap, "")));
    parts.join("\n\n") + "\n"
}

fn table(report: Report) -> Option<String> {
    let rows = overview::rows(report, MOST_ROWS, MOST_ROWS_PER_POLICY);
    let measures = overview::measures(rows.iter().map(|&(_, row)| row));
    let names = ["policy", "target", "verdict", "functions\nchanged"].map(String::from);
    let headings =
        measures.iter().map(|&measure| match overview::heading(measure).rsplit_once(' ') {
            Some((start, end)) => format!("{}\n{end}", start.replace(" callee", "\ncallee")),
            None => overview::heading(measure),
        });
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(names.into_iter().chain(headings));
    let mut last = None;
    for &(policy, row) in &rows {
        let name = if last.replace(&policy.name) == Some(&policy.name) { "" } else { &policy.name };
        let names = [name, overview::target_name(row), &row.verdict.to_string()].map(printable);
        let figures = measures.iter().map(|&measure| overview::headline(row, measure));
        table.add_row(names.into_iter().chain([overview::changed(row)]).chain(figures));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < 3 {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    (!rows.is_empty()).then(|| table.trim_fmt())
}

/// Users' text must not move the cursor or set colours.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

fn wrapped(text: &str, indent: &str) -> String {
    let words = text.split_whitespace().map(printable);
    let lines = words.coalesce(|line, word| {
        if indent.len() + line.chars().count() + word.chars().count() < WIDTH {
            Ok(format!("{line} {word}"))
        } else {
            Err((line, word))
        }
    });
    lines.map(|line| format!("{indent}{line}")).join("\n")
}
