//! The rule that turns statistics into verdicts. `docs/verdicts.md` states it in words.

use serde::Serialize;
use strum::{Display, VariantArray};

use super::{Finding, Measure, Statistic};
use crate::metrics::Metric;
use crate::results::Change;

/// In the order in which they deserve a reader's attention.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Display, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Baseline,
    Broken,
    Worse,
    TradeOff,
    Better,
    Unclear,
    NoEffect,
}

/// What a verdict weighs, most important first, and the least change in percent that matters.
const AXES: [(Measure, f64); 7] = [
    (Measure::Of(Metric::WeightedInstructions), 0.1),
    (Measure::Of(Metric::Occupancy), 0.0),
    (Measure::SpillCode, 1.0),
    (Measure::Of(Metric::HardwareLoops), 0.0),
    (Measure::Of(Metric::CodeBytes), 0.1),
    (Measure::Of(Metric::Vgprs), 2.0),
    (Measure::Of(Metric::StackBytes), 5.0),
];

/// The axes that moved enough to matter.
pub(super) struct Balance<'a> {
    pub gains: Vec<&'a Statistic>,
    pub losses: Vec<&'a Statistic>,
}

impl<'a> Balance<'a> {
    pub fn of(finding: &'a Finding) -> Self {
        let (losses, gains) = (AXES.iter().filter_map(|&(axis, _)| finding.get(axis)))
            .filter(|statistic| matters(statistic, finding))
            .partition(|statistic| statistic.harm() > 0.0);
        Self { gains, losses }
    }
}

/// Whether the verdict counts this as a gain or a loss.
pub fn matters(statistic: &Statistic, finding: &Finding) -> bool {
    AXES.iter().any(|&(axis, least)| axis == statistic.measure && statistic.percent.abs() > least)
        && !misleads(statistic, finding)
}

fn misleads(statistic: &Statistic, finding: &Finding) -> bool {
    match statistic.measure {
        // More spills that run less often are no loss, and fewer that run more often are no gain.
        Measure::SpillCode => (finding.get(Measure::WeightedSpillCode))
            .is_some_and(|weighted| weighted.percent * statistic.percent < 0.0),
        // Outlined code still runs, though its callers no longer count it.
        Measure::Of(Metric::WeightedInstructions) => {
            let hiding = if statistic.percent < 0.0 { Change::Added } else { Change::Removed };
            finding.reach.count(hiding) > 0
        }
        _ => false,
    }
}

impl Verdict {
    pub(super) fn of_target(finding: &Finding) -> Self {
        let Balance { gains, losses } = Balance::of(finding);
        let clear = gains.iter().chain(&losses).any(|statistic| statistic.is_clear());
        match (gains.is_empty(), losses.is_empty()) {
            _ if finding.reach.broken_units > 0 => Self::Broken,
            _ if !finding.reach.code_changed() => Self::NoEffect,
            _ if !clear => Self::Unclear,
            (false, false) => Self::TradeOff,
            (false, true) => Self::Better,
            (true, _) => Self::Worse,
        }
    }

    pub(super) fn of_policy(targets: &[Finding]) -> Self {
        let any = |verdict| targets.iter().any(|target| target.verdict == verdict);
        match targets.iter().map(|target| target.verdict).min() {
            Some(Self::Worse) if any(Self::Better) || any(Self::TradeOff) => Self::TradeOff,
            first => first.unwrap_or(Self::Unclear),
        }
    }
}
