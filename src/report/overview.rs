//! The selections that the page, summary.md and the terminal share, so that all stay short.

use std::cmp::Reverse;

use itertools::Itertools;

use super::Report;
use crate::compare::figures::{self, count, list, number, shortened};
use crate::compare::{self, Cost, CostFinding, Finding, Measure, Pair, PolicyFinding};
use crate::compare::{Verdict, WATCHED};
use crate::metrics::Metric;
use crate::results::{Change, FunctionRow, Gap, Setup};

/// The measures of a short table: these where they changed, and then the watched ones.
const HEADLINES: [Measure; 5] = [
    Measure::Of(Metric::WeightedInstructions),
    Measure::SpillCode,
    Measure::Of(Metric::CodeBytes),
    Measure::Of(Metric::Vgprs),
    Measure::Of(Metric::Occupancy),
];

const MOST_COLUMNS: usize = 7;

/// "LLVM 22.1.8, 3,400 functions in 900 units, 6 targets".
pub(super) fn facts(report: Report) -> String {
    let baseline = report.baseline();
    let versions = report.results.setup.policies.iter().map(|policy| &policy.llvm_version);
    let versions = versions.map(|version| version.trim_start_matches("LLVM version ")).unique();
    format!(
        "LLVM {}, {} in {}, {}",
        list(versions, 3),
        count(baseline.overall.reach.functions, "function"),
        count(baseline.overall.reach.units, "unit"),
        count(baseline.targets.len(), "target"),
    )
}

/// The columns of a short table of these findings. The watched measures are also in each policy's
/// notes, so they give way if the table would be too wide.
pub(super) fn measures<'a>(findings: impl Iterator<Item = &'a Finding> + Clone) -> Vec<Measure> {
    let moved = |measure: &Measure| {
        findings.clone().any(|finding| finding.get(*measure).is_some_and(|found| found.moved()))
    };
    let mut measures = HEADLINES.into_iter().filter(moved).collect_vec();
    // A row must not say `worse` for a reason that no column shows.
    let stack = Measure::Of(Metric::StackBytes);
    let decides = |row: &Finding| row.get(stack).is_some_and(|found| compare::matters(found, row));
    measures.extend(findings.clone().any(decides).then_some(stack));
    let watched = WATCHED.map(Measure::Of).into_iter().filter(moved).collect_vec();
    if measures.len() + watched.len() <= MOST_COLUMNS {
        measures.extend(watched);
    }
    measures
}

pub(super) fn heading(measure: Measure) -> String {
    match measure {
        Measure::Of(Metric::WeightedInstructions) => "weighted instr.".into(),
        Measure::SpillCode => "spills + reloads".into(),
        Measure::Of(Metric::Vgprs) => "VGPRs".into(),
        _ => measure.name().replace('_', " "),
    }
}

/// A measure's change in a few characters: a count where single ones matter, or else a percentage.
pub(super) fn headline(finding: &Finding, measure: Measure) -> String {
    let counted = WATCHED.iter().chain([&Metric::Occupancy]).any(|&m| measure == m.into());
    match finding.get(measure) {
        None => "n/a".into(),
        Some(found) if counted => figures::signed(found.after - found.before),
        Some(found) if found.percent.is_infinite() => format!("0 to {}", number(found.after)),
        Some(found) => figures::percent(found.percent),
    }
}

/// "117 of 739".
pub(super) fn changed(finding: &Finding) -> String {
    let reach = &finding.reach;
    format!("{} of {}", number(reach.changed_functions as f64), number(reach.functions as f64))
}

/// The rows of a short table, shared out among the policies.
pub(super) fn rows<'a>(
    report: Report<'a>,
    most: usize,
    most_per_policy: usize,
) -> Vec<(&'a PolicyFinding, &'a Finding)> {
    let share = (most / report.policies().len().max(1)).clamp(1, most_per_policy);
    let rows = |policy| rows_of(policy, share).into_iter().map(move |row| (policy, row));
    report.policies().iter().flat_map(rows).collect()
}

/// The targets that changed. If not all fit, the total leads those that most need attention.
pub(super) fn rows_of(policy: &PolicyFinding, most: usize) -> Vec<&Finding> {
    let changed = policy.targets.iter().filter(|target| target.verdict != Verdict::NoEffect);
    if changed.clone().count() <= most {
        return changed.collect();
    }
    let urgent = changed.sorted_by_key(|target| {
        (
            target.verdict.clamp(Verdict::Broken, Verdict::Worse),
            Reverse(target.reach.changed_functions),
        )
    });
    [&policy.overall].into_iter().chain(urgent).take(most).collect()
}

pub(super) fn target_name(finding: &Finding) -> &str {
    if finding.target.is_empty() { "all targets" } else { &finding.target }
}

/// A policy's `most` worst functions, and its `most` best.
pub(super) fn extremes(report: Report, policy: &PolicyFinding, most: usize) -> [Vec<Pair>; 2] {
    let rows = &report.results.functions;
    let ranked = (policy.pairs.iter().filter(|pair| rows[pair.row].change != Change::Same))
        .map(|&pair| (pair, compare::effect(rows, pair)))
        .sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    [1.0, -1.0].map(|sign| {
        let side = ranked.as_slice().iter().filter(|(_, effect)| sign * effect > 0.0);
        side.take(most).map(|&(pair, _)| pair).collect()
    })
}

/// What changed in one function: "spills + reloads 4 → 9, code bytes 120 → 132".
pub(super) fn differences(report: Report, pair: Pair) -> String {
    let measures = HEADLINES.into_iter().chain(WATCHED.map(Measure::Of));
    let mut parts = measures.filter_map(|measure| {
        let (before, after) = pair.values(&report.results.functions, measure)?;
        let change = if measure.is_weighted() {
            figures::percent(100.0 * (after / before - 1.0))
        } else {
            format!("{} → {}", number(before), number(after))
        };
        ((after - before).abs() > compare::ROUNDING * before)
            .then(|| format!("{} {change}", heading(measure)))
    });
    parts.join(", ")
}

/// The functions that spill under the policy alone, and under the baseline alone.
pub(super) fn started_and_stopped<'a>(
    report: Report<'a>,
    policy: &PolicyFinding,
) -> [Vec<&'a FunctionRow>; 2] {
    let rows = &report.results.functions;
    [(false, true), (true, false)].map(|wanted| {
        let spills = |pair: &&Pair| {
            let values = pair.values(rows, Measure::SpillCode);
            values.is_some_and(|(before, after)| (before > 0.0, after > 0.0) == wanted)
        };
        policy.pairs.iter().filter(spills).map(|pair| &rows[pair.row]).collect()
    })
}

/// How far the run can be trusted, and why cells are empty: a sentence for each cause.
pub(super) fn caveats(report: Report) -> Vec<String> {
    let Setup { gaps, notes, verified, .. } = &report.results.setup;
    let unverified = (!verified).then(|| "Changed code did not go through the verifier.".into());
    let cause = |gap: &Gap| (gap.reason.clone(), gap.metrics.clone());
    let sentence = |first: &Gap| {
        let same = gaps.iter().filter(|gap| cause(gap) == cause(first)).collect_vec();
        let counts = same.iter().map(|gap| gap.functions as usize);
        let most = count(counts.clone().max().unwrap_or(0), "function");
        format!(
            "Unknown for {}{most} under {}: {}. Cause: {}.",
            if counts.clone().all_equal() { "" } else { "up to " },
            list(same.iter().map(|gap| &gap.policy).unique(), 3),
            first.metrics.iter().join(", "),
            first.reason.trim_end_matches('.'),
        )
    };
    let gaps = gaps.iter().unique_by(|gap| cause(gap)).map(sentence);
    unverified.into_iter().chain(notes.iter().cloned()).chain(gaps).collect()
}

pub(super) const COST_HEADINGS: [&str; 6] =
    ["cost", "baseline", "with policy", "change", "95% interval", "finding"];

/// A row of the compile-time table.
pub(super) fn cost_cells(found: &CostFinding) -> [String; 6] {
    let amount = |value: f64| match found.cost {
        Cost::PeakMemoryBytes => indicatif::HumanBytes(value as u64).to_string(),
        Cost::CpuInstructions => format!("{} M", number(value / 1e6)),
        _ if value < 1.0 => format!("{:.1} ms", value * 1e3),
        _ => format!("{value:.2} s"),
    };
    let finding = match (found.clear, found.percent > 0.0) {
        _ if found.repeats < 2 => "too few repeats",
        (false, _) => "no clear difference",
        (true, true) => "more",
        (true, false) => "less",
    };
    [
        found.cost.label(),
        amount(found.before),
        amount(found.after),
        figures::percent(found.percent),
        found.interval.map_or("n/a".into(), |interval| interval.to_string()),
        finding.into(),
    ]
}

/// A symbol as its source spells it, if it is mangled.
pub(super) fn demangled(symbol: &str) -> Option<String> {
    let rust = || rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    let cpp = || cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok();
    // Plain names such as `f` are also manglings of types. Rust's older scheme is also valid C++.
    let name = match symbol.strip_prefix("__").or(symbol.strip_prefix('_'))?.chars().next()? {
        'R' => rust(),
        'Z' if symbol.contains("17h") => rust().or_else(cpp),
        'Z' => cpp(),
        _ => None,
    };
    name.map(|name| shortened(&name, 400))
}

pub(super) fn readable(symbol: &str) -> String {
    demangled(symbol).unwrap_or_else(|| symbol.to_owned())
}
