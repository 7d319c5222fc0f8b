//! Ranks changed functions by effect, and picks those whose code the report shows.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Measure, Pair, pairs};
use crate::metrics::Metric;
use crate::results::{Change, FunctionRow};

/// These two keep the page to a few megabytes.
const MOST_DIFFS: usize = 240;
const MOST_INSTRUCTIONS: f64 = 80_000.0;
/// One giant must leave room for the rest.
const LARGEST_SHARE: f64 = 0.25;
/// An explanation takes four small compiles. Each policy gets one, and a few get more.
const EXPLANATIONS: usize = 8;
const MOST_EXPLANATIONS_PER_POLICY: usize = 3;

/// What a function's effect is made of: a measure, its weight, and an amount that is added to
/// both sides, so that a first spill or a tiny function does not outrank all else.
const PARTS: [(Measure, f64, f64); 7] = [
    (Measure::Of(Metric::WeightedInstructions), 1.0, 10.0),
    (Measure::Of(Metric::Occupancy), 1.0, 1.0),
    (Measure::Of(Metric::CodeBytes), 0.5, 40.0),
    (Measure::Of(Metric::HardwareLoops), 0.2, 1.0),
    (Measure::SpillCode, 0.1, 10.0),
    (Measure::Of(Metric::Vgprs), 0.1, 10.0),
    (Measure::Of(Metric::UnusedCalleeSaved), 0.1, 4.0),
];

/// How much worse a function became, roughly in percent. It orders lists and decides nothing.
pub fn effect(rows: &[FunctionRow], pair: Pair) -> f64 {
    let parts = PARTS.iter().filter_map(|&(measure, weight, padding)| {
        let (before, after) = pair.values(rows, measure)?;
        Some(100.0 * weight * measure.harm(((after + padding) / (before + padding)).ln()))
    });
    parts.fold(0.0, |total, part| total + part)
}

/// Indexes of the rows that get an explanation if the report shows them.
pub fn to_explain(rows: &[FunctionRow], policies: usize) -> Vec<usize> {
    let share = EXPLANATIONS / policies.saturating_sub(1).max(1);
    worst_regressions(rows, share.clamp(1, MOST_EXPLANATIONS_PER_POLICY))
}

/// Each policy's worst that are small enough to show. Any part of the rows has those of the whole
/// among its own, so a shard can explain them before the merge.
pub fn worst_regressions(rows: &[FunctionRow], per_policy: usize) -> Vec<usize> {
    let worse = changed(rows).filter(|&(pair, effect)| {
        effect > 0.0 && size(rows, pair) <= MOST_INSTRUCTIONS * LARGEST_SHARE
    });
    let worse = worse.sorted_by(|a, b| b.1.total_cmp(&a.1)).map(|(pair, _)| pair.row);
    with_turns(worse, |&row| &rows[row].origin.policy)
        .filter_map(|(turn, row)| (turn < per_policy).then_some(row))
        .collect()
}

/// With the effect of each.
fn changed(rows: &[FunctionRow]) -> impl Iterator<Item = (Pair, f64)> {
    // The baseline's rows lead each unit, unless it has no functions there.
    let first = rows.iter().find(|row| row.change != Change::Added);
    let pairs = first
        .map(|first| pairs::join(rows, &first.origin.policy, |row| row.change != Change::Same));
    pairs.into_iter().flatten().map(|pair| (pair, effect(rows, pair)))
}

/// In instructions, on the larger side.
fn size(rows: &[FunctionRow], pair: Pair) -> f64 {
    let sizes = pair.sides(rows).map(|side| side?.get(Metric::Instructions));
    sizes.into_iter().flatten().fold(0.0, f64::max)
}

/// Indexes of the rows whose diffs the report wants, most wanted first.
///
/// Policies take turns. Within one, its worst and best take turns. Within those, the largest
/// effects take turns with the largest of each target.
pub fn notable(rows: &[FunctionRow]) -> Vec<usize> {
    let by_size = changed(rows)
        .sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs()))
        .sorted_by_key(|(pair, effect)| *effect == 0.0 && rows[pair.row].change == Change::Renamed);
    let side = |&(pair, effect): &(Pair, f64)| (&rows[pair.row].origin.policy, effect >= 0.0);
    let in_side = with_turns(by_size, side);
    let in_target =
        with_turns(in_side, |(_, found)| (side(found), &rows[found.0.row].origin.target));
    let in_target = in_target.sorted_by_key(|(in_target, _)| *in_target).map(|(_, found)| found);
    let fair = with_turns(in_target, |(_, found)| side(found))
        .sorted_by_key(|&(fair, (in_side, (_, effect)))| (fair.min(in_side), effect < 0.0))
        .map(|(_, (_, found))| found);
    let fair = with_turns(fair, |(pair, _)| &rows[pair.row].origin.policy)
        .sorted_by_key(|(turn, _)| *turn);

    let mut room = MOST_INSTRUCTIONS;
    let fits = |(_, (pair, _)): &(usize, (Pair, f64))| {
        let size = size(rows, *pair);
        let fits = size <= room * LARGEST_SHARE;
        room -= if fits { size } else { 0.0 };
        fits
    };
    fair.filter(fits).take(MOST_DIFFS).map(|(_, (pair, _))| pair.row).collect()
}

/// Numbers each item by how many earlier ones have its key.
fn with_turns<T, K: Ord>(
    items: impl Iterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = (usize, T)> {
    let mut seen = BTreeMap::new();
    items
        .map(move |item| (*seen.entry(key(&item)).and_modify(|turn| *turn += 1).or_insert(0), item))
}
