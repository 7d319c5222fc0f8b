//! What running the workloads showed on one target, and how well the weighted estimate foretold it.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use super::figures::magnitude;
use super::{Finding, Pair, ROUNDING, Verdict};
use crate::metrics::Metric;
use crate::results::{Name, Results, WorkloadRow};

/// The least change that matters, in percent, as for the weighted estimate.
const LEAST_PERCENT: f64 = 0.1;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Executed {
    /// Those that gave the right answer under both, and how many of them run fewer or more.
    pub workloads: usize,
    pub helped: usize,
    pub hurt: usize,
    /// Totals of instructions.
    pub before: u64,
    pub after: u64,
    /// Of the geomean over workloads, so that the length of an input does not matter.
    pub percent: f64,
    /// Of the geomean of `weighted_instructions` over the functions that ran.
    pub estimated_percent: Option<f64>,
    /// The functions whose count or estimate moved, and those where both moved the same way.
    pub moved_functions: usize,
    pub agreeing_functions: usize,
}

impl Executed {
    /// `pairs` are the policy's.
    pub(super) fn on(
        results: &Results,
        policy: &Name,
        target: &Name,
        pairs: &[Pair],
    ) -> Option<Self> {
        let rows = |policy: &Name| {
            let policy = policy.clone();
            let rows = results.workloads.iter().filter(|row| row.target == *target);
            rows.filter(move |row| row.policy == policy)
        };
        let runs = rows(&results.setup.policies[0].name).zip(rows(policy));
        let counted = |row: &WorkloadRow| row.executed_instructions.filter(|&count| count > 0);
        let (runs, counts): (Vec<_>, Vec<_>) = runs
            .filter_map(|(old, new)| Some(([old, new], (counted(old)?, counted(new)?))))
            .unzip();
        let percent = geomean_percent(counts.iter().map(|&(old, new)| new as f64 / old as f64))?;

        let mut by_function = HashMap::<_, [u64; 2]>::new();
        for (side, row) in runs.iter().flat_map(|run| run.iter().enumerate()) {
            for ran in &row.functions {
                let key = (&row.suite, ran.unit.as_ref(), &ran.function);
                by_function.entry(key).or_default()[side] += ran.instructions;
            }
        }
        let functions = pairs.iter().filter_map(|pair| {
            let row = &results.functions[pair.row];
            let [old, new] =
                by_function.get(&(&row.origin.suite, Some(&row.origin.unit), &row.function))?;
            let weighted = pair.values(&results.functions, Metric::WeightedInstructions.into());
            let (before, after) = weighted.filter(|&(before, after)| before * after > 0.0)?;
            Some((after / before, new.cmp(old)))
        });
        let functions = functions.collect_vec();
        let ways = functions.iter().map(|&(ratio, counted)| {
            let estimated: f64 = if (ratio - 1.0).abs() > ROUNDING { ratio } else { 1.0 };
            (estimated.total_cmp(&1.0), counted)
        });
        let moved = ways.filter(|(estimated, counted)| estimated.is_ne() || counted.is_ne());
        Some(Self {
            workloads: counts.len(),
            helped: counts.iter().filter(|(old, new)| new < old).count(),
            hurt: counts.iter().filter(|(old, new)| new > old).count(),
            before: counts.iter().map(|(old, _)| old).sum(),
            after: counts.iter().map(|(_, new)| new).sum(),
            percent,
            estimated_percent: geomean_percent(functions.iter().map(|&(ratio, _)| ratio)),
            moved_functions: moved.clone().count(),
            agreeing_functions: moved.filter(|(estimated, counted)| estimated == counted).count(),
        })
    }
}

fn geomean_percent(ratios: impl ExactSizeIterator<Item = f64>) -> Option<f64> {
    let count = ratios.len() as f64;
    (count > 0.0).then(|| 100.0 * (ratios.map(f64::ln).sum::<f64>() / count).exp_m1())
}

fn change(finding: &Finding) -> Option<f64> {
    Some(finding.executed.as_ref()?.percent).filter(|percent| percent.abs() > LEAST_PERCENT)
}

/// Counts that go against the static verdict make it a trade-off. They never reverse it,
/// since workloads reach only some of the functions.
pub(super) fn weigh(verdict: Verdict, finding: &Finding) -> Verdict {
    match (verdict, change(finding)) {
        (Verdict::Better, Some(0.0..)) | (Verdict::Worse, Some(..0.0)) => Verdict::TradeOff,
        _ => verdict,
    }
}

/// What to add to a target's phrase.
pub(super) fn remark(finding: &Finding) -> String {
    let percent = change(finding).filter(|_| finding.verdict != Verdict::Broken);
    percent.map_or(String::new(), |percent| {
        let way = if percent > 0.0 { "more" } else { "fewer" };
        format!(" (workloads execute {} {way} instructions)", magnitude(percent))
    })
}
