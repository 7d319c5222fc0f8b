//! Puts findings into words: what was gained, what was paid, and how far to trust it.

use itertools::Itertools;

use super::figures::{count, list, magnitude, number, shortened};
use super::outcome::{Outcome, Trial};
use super::statistic::FEWEST_UNITS_FOR_INTERVAL;
use super::verdict::Balance;
use super::{Finding, Measure, PolicyFinding, Reach, Statistic, Verdict};
use crate::metrics::Metric;
use crate::results::{Change, Status, UnitRow};

/// Past this many, a sentence counts targets and does not name them.
const MOST_TARGETS: usize = 6;
/// Past this many gains or losses, the rest are left to the tables.
const MOST_AXES: usize = 2;

/// Symptoms that reviewers look for, which a total of instructions hides.
pub const WATCHED: [Metric; 4] =
    [Metric::UnusedCalleeSaved, Metric::HardwareLoops, Metric::LongEncodings, Metric::VccUses];

/// What happened on one target.
pub(super) fn phrase(finding: &Finding) -> String {
    let Reach { broken_units, other_changed_units, changed_functions, .. } = finding.reach;
    match finding.verdict {
        Verdict::Baseline => count(finding.reach.functions, "function"),
        Verdict::Broken => format!("breaks {}", count(broken_units, "unit")),
        Verdict::NoEffect => "no code changed".into(),
        _ if changed_functions == 0 => {
            format!(
                "the output of {} changed, but no function's",
                count(other_changed_units, "unit")
            )
        }
        _ => trade(finding).unwrap_or_else(|| {
            format!("{} changed, to little net effect", count(changed_functions, "function"))
        }),
    }
}

fn trade(finding: &Finding) -> Option<String> {
    let Balance { gains, losses } = Balance::of(finding);
    let side = |axes: &[&Statistic]| {
        // The verdict rests on a clear axis, so one of those must be named.
        let first_clear = axes.iter().position(|axis| axis.is_clear());
        let named = (0..axes.len()).filter(|&axis| axis < MOST_AXES || Some(axis) == first_clear);
        list(named.map(|axis| movement(axes[axis])), MOST_AXES + 1)
    };
    match (gains.is_empty(), losses.is_empty()) {
        (true, true) => None,
        (false, false) => Some(format!("{}, at the cost of {}", side(&gains), side(&losses))),
        _ => Some(side(&gains) + &side(&losses)),
    }
}

fn movement(statistic: &Statistic) -> String {
    let &Statistic { measure, before, after, percent, helped, hurt, .. } = statistic;
    let way = if percent > 0.0 { "more" } else { "fewer" };
    match measure {
        Measure::Of(Metric::Occupancy) => {
            let ways = [("lower", hurt), ("higher", helped)];
            let [(way, most), (other, few)] = if percent < 0.0 { ways } else { [ways[1], ways[0]] };
            let against = if few > 0 { format!(" ({other} in {few})") } else { String::new() };
            format!("{way} occupancy in {}{against}", count(most, "kernel"))
        }
        _ if percent.is_infinite() || measure == Metric::HardwareLoops.into() => {
            format!("{way} {} ({} to {})", measure.noun(), number(before), number(after))
        }
        _ => format!("{} {way} {}", magnitude(percent), measure.noun()),
    }
}

/// The verdict in one sentence, as clauses that need only spaces between them.
pub(super) fn clauses(policy: &PolicyFinding, trials: &[Trial]) -> Vec<String> {
    let reach = &policy.overall.reach;
    let scope = format!("{} in {}", count(reach.functions, "function"), count(reach.units, "unit"));
    let mut clauses = match policy.verdict {
        Verdict::Baseline => vec![format!("the baseline, with {scope}")],
        Verdict::Broken => vec![breakage(policy, trials)],
        Verdict::NoEffect if reach.functions == 0 => {
            vec![format!("no code changed in {}", count(reach.units, "unit"))]
        }
        Verdict::NoEffect => vec![format!("no code changed among {scope}")],
        _ if policy.targets.is_empty() => vec!["no unit could be compared".into()],
        _ => [by_target(policy), caveats(policy)].concat(),
    };
    clauses.extend(super::timing::phrase(&policy.compile_time));
    // The first word is always ours.
    clauses[0][..1].make_ascii_uppercase();
    let last = clauses.len() - 1;
    let ended = |(index, clause)| format!("{clause}{}", if index == last { '.' } else { ';' });
    clauses.into_iter().enumerate().map(ended).collect()
}

fn breakage(policy: &PolicyFinding, trials: &[Trial]) -> String {
    let broken = trials.iter().filter(|trial| trial.outcome == Outcome::Broken).collect_vec();
    let UnitRow { unit, status, message, .. } = broken[0].row;
    let fate = match status {
        Status::Verifier => "fails the machine verifier",
        Status::Crash => "crashes llc",
        Status::Timeout => "runs out of time",
        Status::OutOfMemory => "runs out of memory",
        Status::WrongResult => "gives a wrong result",
        _ => "does not compile",
    };
    let quote = if message.is_empty() {
        String::new()
    } else {
        format!(" with \"{}\"", shortened(message, 200))
    };
    let expected = if policy.expect_broken { ", as expected" } else { "" };
    let units = count(broken.len(), "unit");
    format!(
        "breaks {units} that the baseline compiles{expected}: {} {fate}{quote}",
        shortened(unit, 200)
    )
}

fn by_target(policy: &PolicyFinding) -> Vec<String> {
    let having = |verdict| policy.targets.iter().filter(move |target| target.verdict == verdict);
    let names = |verdict| match having(verdict).count() {
        many if many > MOST_TARGETS => count(many, "target"),
        _ => list(having(verdict).map(|target| &target.target), MOST_TARGETS),
    };
    let [decided @ .., unclear, same] =
        [Verdict::Better, Verdict::TradeOff, Verdict::Worse, Verdict::Unclear, Verdict::NoEffect];
    let told = decided.into_iter().flat_map(having).collect_vec();
    let mut clauses = Vec::new();
    let mut counted = vec![(unclear, "no clear change"), (same, "no change")];
    if told.len() > MOST_TARGETS {
        clauses.push(format!(
            "over {}, {}",
            count(policy.targets.len(), "target"),
            policy.overall.phrase
        ));
        counted.splice(..0, decided.into_iter().zip(["better", "a trade-off", "worse"]));
    } else if told.is_empty() {
        clauses.push(format!("in all, {}", policy.overall.phrase));
    } else {
        clauses
            .extend(told.iter().map(|target| format!("on {}, {}", target.target, target.phrase)));
    }
    let counted = counted.into_iter().filter(|(verdict, _)| having(*verdict).next().is_some());
    clauses.extend(counted.map(|(verdict, words)| format!("{words} on {}", names(verdict))));
    clauses
}

fn caveats(policy: &PolicyFinding) -> Vec<String> {
    let mut clauses = Vec::new();
    let slight = policy.suites.iter().filter(|(_, reach)| reach.is_slight()).collect_vec();
    if !slight.is_empty() {
        let total = |of: fn(&Reach) -> usize| slight.iter().map(|(_, reach)| of(reach)).sum();
        clauses.push(format!(
            "it is hardly exercised by {} ({} of {} changed)",
            list(slight.iter().map(|(suite, _)| suite), 3),
            number(total(|reach| reach.changed_functions) as f64),
            count(total(|reach| reach.functions), "function"),
        ));
    }
    let changed = policy.targets.iter().filter(|target| target.reach.changed_functions > 0);
    let (few, many): (Vec<_>, Vec<_>) =
        changed.partition(|target| target.reach.units < FEWEST_UNITS_FOR_INTERVAL);
    if !few.is_empty() {
        let names = list(few.iter().map(|target| &target.target), 3);
        let place = if many.is_empty() { String::new() } else { format!(" on {names}") };
        clauses.push(format!("with so few units{place}, this is about these inputs only"));
    }
    clauses
}

/// What a reviewer should also know, a sentence each.
pub(super) fn notes(policy: &PolicyFinding, trials: &[Trial]) -> Vec<String> {
    let watched = WATCHED.iter().filter_map(|&metric| policy.overall.get(metric));
    let watched = watched.filter(|statistic| statistic.moved()).map(|statistic| {
        let Statistic { measure, before, after, helped, hurt, .. } = statistic;
        let [before, after, helped, hurt] =
            [*before, *after, *helped as f64, *hurt as f64].map(number);
        let gloss = if *measure == Metric::LongEncodings.into() { " (_e64)" } else { "" };
        format!("{}{gloss} {before} to {after} ({hurt} hurt, {helped} helped)", measure.name())
    });
    let watched = watched.collect_vec();
    let mut notes = Vec::new();
    notes.extend((!watched.is_empty()).then(|| format!("Also: {}.", watched.join("; "))));
    let reach = &policy.overall.reach;
    let (added, removed) = (reach.count(Change::Added), reach.count(Change::Removed));
    if added + removed > 0 {
        notes.push(format!(
            "Adds {} and removes {removed}. They are in the totals, but in no geomean.",
            count(added, "function")
        ));
    }
    let mut note = |applies: fn(&Trial) -> bool, words| {
        let units = trials.iter().filter(|trial| applies(trial)).collect_vec();
        if !units.is_empty() {
            let names = list(units.iter().map(|trial| shortened(&trial.row.unit, 200)), 3);
            notes.push(format!("{words}: {} ({names}).", count(units.len(), "unit")));
        }
    };
    note(|trial| trial.row.checks_broken, "Lit checks to update");
    note(|trial| trial.row.status == Status::Unverified, "The verifier ran out of time");
    if policy.verdict == Verdict::Baseline {
        note(
            |trial| trial.outcome == Outcome::LeftOut,
            "Left out of every total, as the baseline fails",
        );
        note(|trial| trial.outcome == Outcome::Skipped, "Skipped");
    }
    notes
}
