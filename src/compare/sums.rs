//! Adds up groups of functions, with polars.
//!
//! Most values do not change. So one query sums the baseline, and another does the detailed work
//! on only the values that differ.

use std::f64::consts::E;
use std::iter::Sum;

use polars::prelude::*;

use super::measure::Ratio;
use super::{Measure, Pair};
use crate::results::FunctionRow;

/// Below this relative difference, weighted counts differ only in the order of their additions.
pub const ROUNDING: f64 = 1e-9;

/// Queries see this many functions at a time, so that memory stays flat.
const BATCH: usize = 1 << 14;

/// Declares [`Sums`] with the means to fill it by column name and to add it up.
macro_rules! sums {
    ($($(#[$doc:meta])* $field:ident),* $(,)?) => {
        /// All that the statistics of one measure need. Those of two groups add up.
        #[derive(Clone, Copy, Debug, Default)]
        pub(super) struct Sums { $($(#[$doc])* pub $field: f64),* }

        impl Sums {
            fn field(column: &str) -> fn(&mut Self) -> &mut f64 {
                match column {
                    $(stringify!($field) => |sums| &mut sums.$field,)*
                    _ => unreachable!("the queries name their columns after the fields"),
                }
            }
        }

        impl<'a> Sum<&'a Sums> for Sums {
            fn sum<I: Iterator<Item = &'a Sums>>(parts: I) -> Self {
                parts.fold(Self::default(), |a, b| Self { $($field: a.$field + b.$field),* })
            }
        }
    };
}

sums! {
    /// Functions that exist, with a known value, on both sides.
    known,
    /// Those of them that are above zero under the baseline, and their total there.
    nonzero,
    paired_before,
    /// Functions that exist on one side only, and the total of those that were removed.
    one_sided,
    removed,
    /// Totals of the values that differ, those of one-sided functions included.
    changed_before,
    changed_after,
    rise,
    fall,
    /// Counts of the functions on both sides.
    rose,
    fell,
    started,
    stopped,
    log_ratio,
}

/// The sums by measure and then by group. Each pair comes with its group's number.
pub(super) fn aggregate(
    rows: &[FunctionRow],
    pairs: &[(u32, Pair)],
    groups: usize,
    measures: &[Measure],
) -> PolarsResult<Vec<Vec<Sums>>> {
    let mut sums = vec![vec![Sums::default(); groups]; measures.len()];
    for batch in pairs.chunks(BATCH) {
        add_batch(rows, batch, measures, &mut sums)?;
    }
    Ok(sums)
}

fn add_batch(
    rows: &[FunctionRow],
    pairs: &[(u32, Pair)],
    measures: &[Measure],
    sums: &mut [Vec<Sums>],
) -> PolarsResult<()> {
    let groups = sums.first().map_or(0, Vec::len);
    let baseline = sum_baseline(rows, pairs, measures)?;
    let group = baseline.column("group")?.u32()?.to_vec();
    for (measure, sums) in measures.iter().zip(&mut *sums) {
        for name in ["known", "nonzero", "paired_before"] {
            let field = Sums::field(name);
            let values = numbers(baseline.column(&format!("{} {name}", measure.name()))?)?;
            for (&group, value) in group.iter().flatten().zip(values) {
                *field(&mut sums[group as usize]) += value;
            }
        }
    }
    let differences = sum_differences(rows, pairs, groups, measures)?;
    let cell = differences.column("cell")?.u32()?.to_vec();
    for column in differences.columns().iter().filter(|column| column.name() != "cell") {
        let field = Sums::field(column.name());
        for (&cell, value) in cell.iter().flatten().zip(numbers(column)?) {
            *field(&mut sums[cell as usize / groups][cell as usize % groups]) += value;
        }
    }
    Ok(())
}

fn numbers(column: &Column) -> PolarsResult<Vec<f64>> {
    Ok(column.cast(&DataType::Float64)?.f64()?.into_no_null_iter().collect())
}

fn sum_baseline(
    rows: &[FunctionRow],
    pairs: &[(u32, Pair)],
    measures: &[Measure],
) -> PolarsResult<DataFrame> {
    let groups = pairs.iter().map(|&(group, _)| group).collect();
    let mut columns = vec![UInt32Chunked::from_vec("group".into(), groups).into_column()];
    for &measure in measures {
        let before: Vec<_> =
            pairs.iter().map(|(_, pair)| Some(pair.values(rows, measure)?.0)).collect();
        let mut add = |name, term: fn(f64) -> f64| {
            let terms = before.iter().map(|value| value.map_or(0.0, term)).collect();
            let name = format!("{} {name}", measure.name());
            columns.push(Float64Chunked::from_vec(name.into(), terms).into_column());
        };
        add("known", |_| 1.0);
        add("nonzero", |value| f64::from(value > 0.0));
        add("paired_before", |value| value);
    }
    let totals: Vec<_> =
        columns[1..].iter().map(|column| col(column.name().clone()).sum()).collect();
    DataFrame::new(pairs.len(), columns)?.lazy().group_by(["group"]).agg(totals).collect()
}

fn sum_differences(
    rows: &[FunctionRow],
    pairs: &[(u32, Pair)],
    groups: usize,
    measures: &[Measure],
) -> PolarsResult<DataFrame> {
    let mut long = (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for &(group, pair) in pairs {
        let sides = pair.sides(rows);
        if sides[0] == sides[1] {
            continue;
        }
        let paired = sides.iter().all(Option::is_some);
        for (index, &measure) in measures.iter().enumerate() {
            let absent = measure.is_additive().then_some(0.0);
            let values = sides.map(|side| side.map_or(absent, |metrics| measure.value(metrics)));
            if let [Some(before), Some(after)] = values
                && (!paired || (after - before).abs() > ROUNDING * before)
            {
                let shift = f64::from(measure.ratio() == Some(Ratio::PlusOne));
                long.extend([((index * groups) as u32 + group, before, after, paired, shift)]);
            }
        }
    }
    let (cell, before, after, paired, shift) = long;
    let frame = df!("cell" => cell, "before" => before, "after" => after, "paired" => paired, "shift" => shift)?;
    let [before, after, paired, shift] =
        ["before", "after", "paired", "shift"].map(|name| move || col(name));
    let only = |condition: Expr, value: Expr| when(condition).then(value).otherwise(lit(0.0));
    let count = |condition: Expr| only(paired().and(condition), lit(1.0));
    let has_ratio = (before() + shift()).gt(0.0).and((after() + shift()).gt(0.0));
    let log_ratio = ((after() + shift()) / (before() + shift())).log(lit(E));
    let terms = [
        ("one_sided", only(paired().not(), lit(1.0))),
        ("removed", only(paired().not(), before())),
        ("changed_before", before()),
        ("changed_after", after()),
        ("rise", only(after().gt(before()), after() - before())),
        ("fall", only(after().lt(before()), before() - after())),
        ("rose", count(after().gt(before()))),
        ("fell", count(after().lt(before()))),
        ("started", count(before().eq(0.0))),
        ("stopped", count(after().eq(0.0))),
        ("log_ratio", only(paired().and(has_ratio), log_ratio)),
    ];
    let totals = terms.each_ref().map(|(name, _)| col(*name).sum());
    let terms = terms.map(|(name, term)| term.alias(name));
    frame.lazy().with_columns(terms).group_by(["cell"]).agg(totals).collect()
}
