//! The short table and the verdicts, as plain text.

use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;

use super::{Report, overview};
use crate::compare::{PolicyFinding, Verdict};

const WIDTH: usize = 100;
const MOST_ROWS: usize = 32;
const MOST_ROWS_PER_POLICY: usize = 8;
const MOST_SENTENCES: usize = 8;
const MOST_CAVEATS: usize = 5;

pub(super) fn render(report: Report) -> String {
    let setup = &report.results.setup;
    let title = format!("{}: {}", setup.name, overview::facts(report));
    let mut parts = vec![printable(&title)];
    parts.extend(table(report));
    for policy in &report.comparison.policies {
        let is_baseline = policy.verdict == Verdict::Baseline;
        if !is_baseline || !policy.notes.is_empty() || report.policies().is_empty() {
            let title = printable(&format!("{}: {}", policy.name, policy.verdict));
            let sentence = sentence(report, policy);
            let lines = [&sentence].into_iter().chain(&policy.notes);
            parts.push(format!("{title}\n{}", lines.map(|line| wrapped(line, "  ")).join("\n")));
        }
    }
    let mut caveats = overview::caveats(report);
    if caveats.len() > MOST_CAVEATS {
        let rest = caveats.split_off(MOST_CAVEATS - 1).len();
        caveats.push(format!("The report has {rest} more notes like these."));
    }
    parts.extend(caveats.iter().map(|caveat| wrapped(caveat, "")));
    parts.join("\n\n") + "\n"
}

/// In a long sweep, the totals stand for the sentences, whose detail is in the report.
fn sentence(report: Report, policy: &PolicyFinding) -> String {
    let is_told = matches!(policy.verdict, Verdict::Baseline | Verdict::Broken | Verdict::NoEffect);
    if is_told || policy.targets.len() < 2 || report.policies().len() <= MOST_SENTENCES {
        return policy.sentence.clone();
    }
    format!("Over all targets, {}.", policy.overall.phrase)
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
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

pub(crate) fn wrapped(text: &str, indent: &str) -> String {
    wrapped_at(WIDTH, text, indent)
}

pub(crate) fn wrapped_at(width: usize, text: &str, indent: &str) -> String {
    let words = text.split_whitespace().map(printable);
    let lines = words.coalesce(|line, word| {
        if indent.len() + line.chars().count() + word.chars().count() < width {
            Ok(format!("{line} {word}"))
        } else {
            Err((line, word))
        }
    });
    lines.map(|line| format!("{indent}{line}")).join("\n")
}
