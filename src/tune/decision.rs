//! Whether the winner deserves to be the default, judged on the held-out projects alone.

use itertools::Itertools;

use super::record::{Evidence, Recommendation};
use super::space::Space;
use super::{Run, WINNER, judge};
use crate::compare::figures::list;
use crate::compare::{FEWEST_UNITS_FOR_INTERVAL, Finding, PolicyFinding};
use crate::experiment::tuning::Tuning;

fn winner(run: &Run) -> Option<&PolicyFinding> {
    run.comparison.policies.get(1)
}

pub fn evidence(tuning: &Tuning, held_out: &Run) -> Vec<Evidence> {
    let of_target = |target: &Finding| {
        let found = target.get(tuning.objective);
        let interval = found.and_then(|found| found.interval).map(|interval| {
            let [a, b] = [interval.low, interval.high].map(|end| tuning.objective.harm(end));
            [a.min(b), a.max(b)].map(judge::settled)
        });
        Evidence {
            target: target.target.clone(),
            units: target.reach.units,
            functions: target.reach.functions,
            figures: judge::figures(tuning, &held_out.results.setup.limits, target),
            interval,
            helped: found.map_or(0, |found| found.helped),
            hurt: found.map_or(0, |found| found.hurt),
            phrase: target.phrase.clone(),
        }
    };
    winner(held_out).into_iter().flat_map(|winner| &winner.targets).map(of_target).collect()
}

/// The recommendation, and a sentence that gives its reason.
pub fn decide(tuning: &Tuning, held_out: &Run, evidence: &[Evidence]) -> (Recommendation, String) {
    let keep = |reason: String| (Recommendation::Keep, reason);
    let noun = tuning.objective.noun();
    let Some(winner) = winner(held_out) else {
        return keep(format!("No candidate that keeps within the limits beats it in {noun}."));
    };
    if let Some(failure) = judge::failure(&held_out.results, &held_out.comparison, WINNER) {
        return keep(format!("The winner breaks held-out code: {failure}."));
    }
    if !winner.exceeded_limits.is_empty() {
        let exceeded = winner.exceeded_limits.join("; ");
        return keep(format!("On the held-out projects the winner exceeds a limit: {exceeded}."));
    }
    let targets = |test: fn([f64; 2]) -> bool| {
        let found = evidence.iter().filter(|target| target.interval.is_some_and(test));
        found.map(|target| &target.target).collect_vec()
    };
    let (gains, losses) = (targets(|[_, high]| high < 0.0), targets(|[low, _]| low > 0.0));
    let mean = judge::overall(evidence.iter().map(|target| &target.figures)).objective;
    let has_moved = evidence.iter().any(|target| target.helped + target.hurt > 0);
    let finding = if !losses.is_empty() {
        format!("is clearly worse in {noun} on {}", list(losses, 4))
    } else if has_moved && targets(|_| true).is_empty() {
        format!(
            "has no interval for {noun}: no target on which it changes them has \
             {FEWEST_UNITS_FOR_INTERVAL} units"
        )
    } else if mean.is_none_or(|mean| mean >= 0.0) {
        format!("gains nothing in {noun}")
    } else if gains.is_empty() {
        format!("may gain nothing in {noun}: no interval excludes zero")
    } else {
        let reason = format!(
            "On the held-out projects the winner is clearly better in {noun} on {}, is clearly \
             worse on no target, and exceeds no limit.",
            list(gains, 4)
        );
        return (Recommendation::Change, reason);
    };
    keep(format!("On the held-out projects the winner {finding}."))
}

/// What a reader should know before trusting the answer.
pub fn notes(space: &Space, searched: &Run, held_out: &Run) -> Vec<String> {
    let mut notes = Vec::new();
    for (axis, declaration) in space.axes.iter().zip(&space.declarations) {
        if declaration.counts_occurrences {
            notes.push(format!(
                "LLVM asks whether {} was given, so a new default may not act as the flag does.",
                axis.flag
            ));
        }
    }
    let [seen, unseen] = [searched, held_out].map(|run| &run.comparison.policies[0]);
    let unconfirmed = seen.targets.iter().map(|target| &target.target);
    let unconfirmed = unconfirmed.filter(|target| unseen.target(target).is_none()).collect_vec();
    if !unconfirmed.is_empty() {
        notes.push(format!("No held-out project is built for {}.", list(unconfirmed, 4)));
    }
    for (side, run) in [("Searched", searched), ("Held-out", held_out)] {
        let own = run.comparison.policies.iter().flat_map(|policy| &policy.notes);
        let all = own.chain(&run.results.setup.notes).unique();
        notes.extend(
            all.map(|note| format!("{side} suites: {}", note.trim_start_matches("Also: "))),
        );
    }
    notes
}
