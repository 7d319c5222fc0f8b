//! Ranks changed functions by effect, and picks those whose code the report shows.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Measure, Pair, pairs};
use crate::metrics::Metric;
use crate::results::{Change, FunctionRow};

/// These two keep the page to a few megabytes.
const MOST_DIFFS: usize = 240;
const MOST_INSTRUCTIONS: f64 = 80_000.0;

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

/// Indexes of the rows whose diffs the report wants, most wanted first.
pub fn notable(rows: &[FunctionRow]) -> Vec<usize> {
    ranked(rows).into_iter().map(|(row, _)| row).collect()
}

/// The worst of [`notable`] for each policy.
pub fn worst_regressions(rows: &[FunctionRow], per_policy: usize) -> Vec<usize> {
    let worse = ranked(rows).into_iter().filter(|&(_, effect)| effect > 0.0);
    let worse = worse.sorted_by(|a, b| b.1.total_cmp(&a.1)).map(|(row, _)| row);
    with_turns(worse, |&row| &rows[row].policy)
        .filter_map(|(turn, row)| (turn < per_policy).then_some(row))
        .collect()
}

/// Policies take turns. Within one, its worst and best take turns. Within those, the largest
/// effects take turns with the largest of each target.
fn ranked(rows: &[FunctionRow]) -> Vec<(usize, f64)> {
    // The baseline's rows lead each unit, unless it has no functions there.
    let Some(first) = rows.iter().find(|row| row.change != Change::Added) else {
        return Vec::new();
    };
    let changed = pairs::join(rows, &first.policy, |row| row.change != Change::Same);
    let by_size = (changed.into_iter().map(|pair| (pair, effect(rows, pair))))
        .sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs()))
        .sorted_by_key(|(pair, effect)| *effect == 0.0 && rows[pair.row].change == Change::Renamed);
    let side = |&(pair, effect): &(Pair, f64)| (&rows[pair.row].policy, effect >= 0.0);
    let in_side = with_turns(by_size, side);
    let in_target = with_turns(in_side, |(_, found)| (side(found), &rows[found.0.row].target));
    let in_target = in_target.sorted_by_key(|(in_target, _)| *in_target).map(|(_, found)| found);
    let fair = with_turns(in_target, |(_, found)| side(found))
        .sorted_by_key(|&(fair, (in_side, (_, effect)))| (fair.min(in_side), effect < 0.0))
        .map(|(_, (_, found))| found);
    let fair =
        with_turns(fair, |(pair, _)| &rows[pair.row].policy).sorted_by_key(|(turn, _)| *turn);

    let mut room = MOST_INSTRUCTIONS;
    let fits = |(_, (pair, _)): &(usize, (Pair, f64))| {
        let sizes = pair.sides(rows).map(|side| side?.get(Metric::Instructions));
        let size = sizes.into_iter().flatten().fold(0.0, f64::max);
        // One giant must leave room for the rest.
        let fits = size <= room / 4.0;
        room -= if fits { size } else { 0.0 };
        fits
    };
    fair.filter(fits).take(MOST_DIFFS).map(|(_, (pair, effect))| (pair.row, effect)).collect()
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
