//! Compile time and memory against the baseline.
//!
//! A machine's speed drifts between repeats but little within one, so each repeat gives one
//! difference, and the interval is Student's over those.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::Interval;
use super::figures::{list, magnitude};
use crate::results::Timing;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cost {
    CpuSeconds,
    PassSeconds(String),
    CpuInstructions,
    PeakMemoryBytes,
}

impl Cost {
    pub fn all(timings: &[Timing]) -> Vec<Self> {
        let passes = timings.iter().flat_map(|timing| timing.pass_seconds.keys()).unique().sorted();
        let passes = passes.cloned().map(Self::PassSeconds);
        let rest = [Self::CpuInstructions, Self::PeakMemoryBytes];
        [Self::CpuSeconds].into_iter().chain(passes).chain(rest).collect()
    }

    /// A pass that did not run took no time.
    pub fn value(&self, timing: &Timing) -> Option<f64> {
        match self {
            Self::CpuSeconds => Some(timing.cpu_seconds),
            Self::PassSeconds(pass) => Some(timing.pass_seconds.get(pass).copied().unwrap_or(0.0)),
            Self::CpuInstructions => timing.cpu_instructions.map(|count| count as f64),
            Self::PeakMemoryBytes => Some(timing.peak_memory_bytes as f64),
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::CpuSeconds => "CPU time".into(),
            Self::PassSeconds(pass) => format!("time in {pass}"),
            Self::CpuInstructions => "instructions run by llc".into(),
            Self::PeakMemoryBytes => "peak memory".into(),
        }
    }

    /// Two builds of the same llc can differ steadily by this many percent, through layout alone.
    fn least_percent(&self) -> f64 {
        if *self == Self::CpuInstructions { 0.5 } else { 2.0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CostFinding {
    pub cost: Cost,
    pub repeats: usize,
    /// The mean over repeats of the total over units, or of the highest peak.
    pub before: f64,
    pub after: f64,
    /// Infinite for a pass that only the policy runs.
    pub percent: f64,
    pub interval: Option<Interval>,
    pub clear: bool,
}

pub(super) fn findings(timings: &[Timing], baseline: &str, policy: &str) -> Vec<CostFinding> {
    let under = |policy| timings.iter().filter(move |timing| &*timing.policy == policy);
    let before: HashMap<_, _> = under(baseline)
        .map(|timing| ((&timing.suite, &timing.unit, timing.repeat), timing))
        .collect();
    let pairs = under(policy)
        .filter_map(|after| Some((*before.get(&(&after.suite, &after.unit, after.repeat))?, after)))
        .collect_vec();
    Cost::all(timings).into_iter().filter_map(|cost| finding(cost, &pairs)).collect()
}

fn finding(cost: Cost, pairs: &[(&Timing, &Timing)]) -> Option<CostFinding> {
    let combine = |a: f64, b| if cost == Cost::PeakMemoryBytes { a.max(b) } else { a + b };
    let mut repeats: BTreeMap<u32, (f64, f64)> = BTreeMap::new();
    for (baseline, policy) in pairs {
        if let Some((before, after)) = cost.value(baseline).zip(cost.value(policy)) {
            let total = repeats.entry(policy.repeat).or_default();
            *total = (combine(total.0, before), combine(total.1, after));
        }
    }
    repeats.values().find(|&&total| total != (0.0, 0.0))?;
    let before = repeats.values().map(|total| total.0).mean();
    let after = repeats.values().map(|total| total.1).mean();
    let count = repeats.len() as f64;
    let error = repeats.values().map(|(before, after)| after - before).std_dev() / count.sqrt();
    let margin = StudentsT::new(0.0, 1.0, count - 1.0).ok().map(|t| t.inverse_cdf(0.975) * error);
    let percent = |offset: f64| 100.0 * (after - before + offset) / before;
    Some(CostFinding {
        repeats: repeats.len(),
        before,
        after,
        percent: percent(0.0),
        interval: (margin.filter(|_| before > 0.0))
            .map(|margin| Interval { low: percent(-margin).max(-100.0), high: percent(margin) }),
        clear: margin.is_some_and(|margin| (after - before).abs() > margin)
            && percent(0.0).abs() > cost.least_percent(),
        cost,
    })
}

/// The findings as part of a sentence, if compiles were timed.
pub(super) fn phrase(findings: &[CostFinding]) -> Option<String> {
    let clear = findings.iter().filter(|finding| finding.clear).map(|finding| {
        let (label, percent) = (finding.cost.label(), finding.percent);
        let way = if percent > 0.0 { "more" } else { "less" };
        let way =
            if percent < 0.0 && finding.cost == Cost::CpuInstructions { "fewer" } else { way };
        match finding.interval {
            Some(interval) => format!("{} {way} {label} ({interval})", magnitude(percent)),
            None => format!("{label}, which the baseline does not run"),
        }
    });
    Some(match list(clear, 4) {
        _ if findings.first()?.repeats < 2 => "one repeat is too few to judge compile time".into(),
        clear if clear.is_empty() => "no clear difference in compile time".into(),
        clear => format!("compiling takes {clear}"),
    })
}
