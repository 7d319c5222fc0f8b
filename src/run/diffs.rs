//! Fetches the code of the functions that the report will show.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;

use super::Bench;
use crate::digest::Digest;
use crate::results::{Diff, FunctionRow};
use crate::suite::Unit;
use crate::{Result, compare};

/// `texts` holds each unit's [`super::UnitReport::texts`].
pub fn collect(
    bench: &Bench,
    rows: &[FunctionRow],
    texts: &[Vec<Option<Digest>>],
) -> Result<Vec<Diff>> {
    let units: HashMap<_, _> = bench
        .units()
        .zip(texts)
        .map(|((suite, unit), texts)| ((&suite.suite.name, &unit.name), (unit, texts)))
        .collect();
    let mut wanted: BTreeMap<_, Vec<(usize, &FunctionRow)>> = BTreeMap::new();
    for (rank, row) in compare::notable(rows).into_iter().map(|index| &rows[index]).enumerate() {
        wanted.entry((&row.suite, &row.unit)).or_default().push((rank, row));
    }
    let of_unit = |(key, rows): (_, Vec<_>)| of_unit(bench, units[&key].0, units[&key].1, &rows);
    let mut diffs: Vec<_> = wanted
        .into_par_iter()
        .map(of_unit)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    diffs.sort_unstable_by_key(|(rank, _)| *rank);
    Ok(diffs.into_iter().map(|(_, diff)| diff).collect())
}

fn of_unit(
    bench: &Bench,
    unit: &Unit,
    texts: &[Option<Digest>],
    rows: &[(usize, &FunctionRow)],
) -> Result<Vec<(usize, Diff)>> {
    let Ok(input) = &unit.input else { return Ok(Vec::new()) };
    let jobs = bench.jobs(input);
    let listings = |policy: usize| {
        texts[policy]
            .map(|text| jobs[policy].listings(text))
            .transpose()
            .map(Option::unwrap_or_default)
    };
    let baseline = listings(0)?;
    let mut diffs = Vec::new();
    for (index, policy) in bench.experiment.policies.iter().enumerate() {
        let mut rows = rows.iter().filter(|(_, row)| row.policy == policy.name).peekable();
        if rows.peek().is_none() {
            continue;
        }
        let mut changed = listings(index)?;
        diffs.extend(rows.map(|(rank, row)| {
            let diff = Diff {
                suite: row.suite.clone(),
                unit: row.unit.clone(),
                function: row.function.clone(),
                policy: row.policy.clone(),
                before: baseline.get(&*row.function).cloned().unwrap_or_default(),
                after: changed.remove(&*row.function).unwrap_or_default(),
                before_command: jobs[0].command(&[]).to_string(),
                after_command: jobs[index].command(&[]).to_string(),
                explanation: None,
            };
            (*rank, diff)
        }));
    }
    Ok(diffs)
}
