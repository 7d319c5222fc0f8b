//! The table of executed instructions that the page, summary.md and the terminal share.

use super::Report;
use crate::compare::figures::{number, percent};

/// The first two columns hold names, and the rest figures.
pub(super) const HEADINGS: [&str; 8] = [
    "policy",
    "target",
    "workloads",
    "fewer",
    "more",
    "executed instr.",
    "weighted estimate",
    "same direction",
];

pub(super) const LEGEND: &str = "Executed instructions are exact counts under QEMU, not cycles, as \
    a geomean over workloads. The estimate beside them covers the functions that ran; \"same \
    direction\" counts those where both moved one way, out of those where either moved. \
    AMDGPU code is not run.";

/// A row for each policy and target on which code was run.
pub(super) fn rows(report: Report) -> Vec<[String; 8]> {
    let rows = report.policies().iter().flat_map(|policy| {
        policy.targets.iter().filter_map(|target| {
            let run = target.executed.as_ref()?;
            Some([
                policy.name.to_string(),
                target.target.to_string(),
                number(run.workloads as f64),
                number(run.helped as f64),
                number(run.hurt as f64),
                percent(run.percent),
                run.estimated_percent.map_or("n/a".into(), percent),
                format!("{} of {}", run.agreeing_functions, run.moved_functions),
            ])
        })
    });
    rows.collect()
}
