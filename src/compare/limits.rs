//! Checks a policy against the limits that its experiment sets.

use itertools::Itertools;

use super::figures::{count, list, magnitude, number};
use super::{Finding, Statistic};
use crate::results::Limit;

/// So that 1,000 to 1,001 is within a limit of 0.1%, whichever way the division rounds.
const SLACK: f64 = 1e-9;

/// A line for each limit that a target exceeds.
pub(super) fn exceeded(limits: &[Limit], targets: &[Finding]) -> Vec<String> {
    let checks = limits.iter().cartesian_product(targets).filter(|(l, t)| applies(l, t));
    let lines = checks.filter_map(|(limit, target)| {
        let excess = excesses(limit, target.get(limit.metric)?).join(", and ");
        (!excess.is_empty()).then(|| format!("{} on {} {excess}", limit.metric, target.target))
    });
    lines.collect()
}

/// A sentence for each limit that could not be checked, which must not pass for one that held.
pub(super) fn unchecked(
    limits: &[Limit],
    targets: &[Finding],
    baseline: &[Finding],
) -> Vec<String> {
    let note = |limit: &Limit| {
        let knowing = |findings: &'_ [Finding]| {
            let known =
                findings.iter().filter(|t| applies(limit, t) && t.get(limit.metric).is_some());
            known.map(|target| target.target.to_string()).collect_vec()
        };
        let checked = knowing(targets);
        let due = knowing(baseline).into_iter().chain(limit.targets.iter().cloned());
        let missed = due.unique().filter(|target| !checked.contains(target)).collect_vec();
        let place = if missed.is_empty() { "any target".into() } else { list(&missed, 4) };
        (checked.is_empty() || !missed.is_empty()).then(|| {
            format!(
                "The limit on {} was not checked on {place}: it has no value there.",
                limit.metric
            )
        })
    };
    limits.iter().filter_map(note).collect()
}

/// How far a target is past its limits, as a guide for a search: points of percent, and the
/// percentage of its functions. Zero exactly when it exceeds none.
pub fn overshoot(limits: &[Limit], target: &Finding) -> f64 {
    let of_limit = |limit: &Limit| {
        let statistic = target.get(limit.metric)?;
        let points = limit.max_percent_worse.map_or(0.0, |most| statistic.harm() - (most + SLACK));
        let most = limit.max_functions_worse.unwrap_or(u64::MAX);
        let functions = (statistic.hurt as u64).saturating_sub(most) as f64;
        Some(points.max(0.0) + 100.0 * functions / statistic.functions.max(1) as f64)
    };
    limits.iter().filter(|limit| applies(limit, target)).filter_map(of_limit).sum()
}

fn applies(limit: &Limit, finding: &Finding) -> bool {
    limit.targets.is_empty() || limit.targets.iter().any(|target| **target == *finding.target)
}

fn excesses(limit: &Limit, statistic: &Statistic) -> Vec<String> {
    let harm = statistic.harm();
    let percent = limit.max_percent_worse.filter(|most| harm > most + SLACK).map(|most| {
        let amount = match harm {
            f64::INFINITY => format!("grows from 0 to {}", number(statistic.after)),
            _ => format!("is {} {}", magnitude(harm), if harm < 0.0 { "better" } else { "worse" }),
        };
        format!("{amount} (the limit is {most}% worse)")
    });
    let functions =
        limit.max_functions_worse.filter(|&most| statistic.hurt as u64 > most).map(|most| {
            format!("is worse in {} (the limit is {most})", count(statistic.hurt, "function"))
        });
    percent.into_iter().chain(functions).collect()
}
