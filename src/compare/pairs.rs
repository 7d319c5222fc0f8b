//! Joins each function's row under a policy to its row under the baseline.

use std::collections::HashMap;

use itertools::Itertools;
use polars::prelude::*;

use super::Measure;
use crate::metrics::Metrics;
use crate::results::{Change, FunctionRow};

/// A join sees about this many rows at a time, so that memory stays flat.
const BATCH: usize = 1 << 15;

/// Two indexes into the function rows. A baseline row is paired with itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub row: usize,
    baseline: Option<u32>,
}

impl Pair {
    /// `None` for a function that the policy added.
    pub fn baseline(self) -> Option<usize> {
        self.baseline.map(|index| index as usize)
    }

    /// The metrics under the baseline and under the policy, where the function exists.
    pub fn sides(self, rows: &[FunctionRow]) -> [Option<&Metrics>; 2] {
        let row = &rows[self.row];
        let after = (row.change != Change::Removed).then_some(&*row.metrics);
        [self.baseline().map(|baseline| &*rows[baseline].metrics), after]
    }

    /// The measure before and after, if the function exists and it is known on both sides.
    pub fn values(self, rows: &[FunctionRow], measure: Measure) -> Option<(f64, f64)> {
        let [before, after] = self.sides(rows);
        measure.value(before?).zip(measure.value(after?))
    }
}

/// Pairs the `wanted` rows, in their order. A unit's rows must be together.
pub(super) fn join(
    rows: &[FunctionRow],
    baseline: &str,
    wanted: impl Fn(&FunctionRow) -> bool,
) -> impl Iterator<Item = Pair> {
    let units = rows.chunk_by(|a, b| a.origin.suite_and_unit() == b.origin.suite_and_unit());
    let units = units.scan(0, |end, unit| {
        *end += unit.len();
        Some(*end - unit.len()..*end)
    });
    let batches =
        units.coalesce(|a, b| if a.len() < BATCH { Ok(a.start..b.end) } else { Err((a, b)) });
    batches.flat_map(move |batch| join_batch(&rows[batch.clone()], batch.start, baseline, &wanted))
}

/// `start` is the index of the first of `rows`.
fn join_batch(
    rows: &[FunctionRow],
    start: usize,
    baseline: &str,
    wanted: impl Fn(&FunctionRow) -> bool,
) -> Vec<Pair> {
    // Unoptimised, polars joins on one integer many times faster than on three strings.
    let mut numbers = HashMap::new();
    let mut side = |name: &str, keep: &dyn Fn(&FunctionRow) -> bool| {
        let (indexes, functions): (Vec<u32>, Vec<u32>) = (rows.iter().zip(start as u32..))
            .filter(|(row, _)| keep(row))
            .map(|(row, index)| {
                let next = numbers.len() as u32;
                (
                    index,
                    *numbers.entry((row.origin.suite_and_unit(), &row.function)).or_insert(next),
                )
            })
            .unzip();
        df!(name => indexes, "function" => functions)
    };
    let before = side("baseline", &|row| &*row.origin.policy == baseline);
    let after = side("row", &wanted);
    let query = || -> PolarsResult<Vec<Pair>> {
        let joined = after?.lazy().left_join(before?.lazy(), "function", "function").collect()?;
        let rows = joined.column("row")?.u32()?.into_no_null_iter();
        let pairs = rows.zip(joined.column("baseline")?.u32()?.iter());
        Ok(pairs.map(|(row, baseline)| Pair { row: row as usize, baseline }).collect())
    };
    let mut pairs = query().expect("the columns are built here");
    pairs.sort_by_key(|pair| pair.row);
    pairs
}
