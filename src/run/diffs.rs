//! Fetches the code of the functions that the report will show, and explains the worst.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use rayon::prelude::*;

use super::Bench;
use crate::compile::Listed;
use crate::digest::Digest;
use crate::inspect::Case;
use crate::results::{Diff, FunctionRow, Listing};
use crate::suite::Input;
use crate::{Result, compare};

pub struct Wanted<'a> {
    pub rank: usize,
    pub row: &'a FunctionRow,
    pub is_explained: bool,
}

/// `texts` is [`super::Tally::texts`].
pub fn collect(
    bench: &Bench,
    rows: &[FunctionRow],
    texts: &[Vec<Option<Digest>>],
) -> Result<Vec<Diff>> {
    let worst = compare::to_explain(rows, bench.compilers.len());
    let mut wanted: BTreeMap<_, Vec<Wanted>> = BTreeMap::new();
    for (rank, index) in compare::notable(rows).into_iter().enumerate() {
        let row = &rows[index];
        wanted.entry(row.origin.suite_and_unit()).or_default().push(Wanted {
            rank,
            row,
            is_explained: worst.contains(&index),
        });
    }
    let units = bench.units().zip(texts).filter_map(|((suite, unit), texts)| {
        Some((unit.input.as_ref().ok()?, texts, wanted.get(&(&suite.suite.name, &unit.name))?))
    });
    let units = units.collect_vec();
    let step = bench.context.progress.step("Explaining the worst", units.len() as u64);
    let of_unit = |(input, texts, wanted): (&Input, &Vec<_>, &Vec<_>)| {
        of_unit(bench, input, texts, wanted).inspect(|_| step.advance(1))
    };
    let diffs = units.into_par_iter().with_max_len(1).map(of_unit).collect::<Result<Vec<_>>>()?;
    Ok(diffs.into_iter().flatten().sorted_by_key(|(rank, _)| *rank).map(|(_, diff)| diff).collect())
}

pub fn of_unit(
    bench: &Bench,
    input: &Input,
    texts: &[Option<Digest>],
    wanted: &[Wanted],
) -> Result<Vec<(usize, Diff)>> {
    let jobs = bench.jobs(input);
    let listings = |policy: usize| {
        texts[policy].map_or(Ok(HashMap::new()), |text| jobs[policy].listings(text))
    };
    let listing = |listed: Option<&Listed>| {
        listed.map(|listed| Listing::clone(&listed.listing)).unwrap_or_default()
    };
    let baseline = listings(0)?;
    let mut diffs = Vec::new();
    for (policy, name) in bench.experiment.policies.iter().map(|policy| &policy.name).enumerate() {
        let own = wanted.iter().filter(|wanted| wanted.row.origin.policy == *name).collect_vec();
        let changed = if own.is_empty() { continue } else { listings(policy)? };
        for Wanted { rank, row, is_explained } in own {
            let (before, after) = (baseline.get(&*row.function), changed.get(&*row.function));
            let case = Case { bench, input, policy, symbol: &row.function };
            let explanation = match before.zip(after).filter(|_| *is_explained) {
                Some((before, after)) => {
                    case.explain_named(&before.ir_name, [before.code, after.code])?
                }
                None => None,
            };
            let diff = Diff {
                suite: row.origin.suite.clone(),
                unit: row.origin.unit.clone(),
                function: row.function.clone(),
                policy: row.origin.policy.clone(),
                before: listing(before),
                after: listing(after),
                before_command: jobs[0].command(&[]).to_string(),
                after_command: jobs[policy].command(&[]).to_string(),
                explanation,
            };
            diffs.push((*rank, diff));
        }
    }
    Ok(diffs)
}
