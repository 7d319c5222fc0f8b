//! Joins shards into the results that one run would have given. It needs no LLVM and no cache.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::file::ShardFile;
use super::{OptionReads, agreement};
use crate::results::{Diff, Name, Results, Setup};
use crate::{Result, compare, run, timing};

pub fn merge(folders: &[PathBuf]) -> Result<Results> {
    let mut shards: Vec<_> = folders.iter().map(|folder| ShardFile::open(folder)).try_collect()?;
    agreement::check(&shards)?;
    shards.sort_by_key(|file| file.manifest.shard.number);
    let mut results = join(&shards)?;

    let setup = &results.setup;
    for suite in &setup.suites {
        let is_filtered = shards[0].manifest.filtered_suites.contains(&suite.name);
        run::check_something_compiled(&results, &suite.name, is_filtered)?;
    }
    timing::check_passes_ran(&shards[0].manifest.timed_passes, &results.timings)?;
    let mismatched: BTreeSet<_> =
        shards.iter().flat_map(|file| &file.manifest.mismatched).collect();
    let policies = setup.policies.iter().map(|policy| &policy.name);
    let mut notes =
        policies.filter(|name| mismatched.contains(name)).map(run::mismatch).collect_vec();
    let mut reads = OptionReads::default();
    shards.iter().for_each(|file| reads.join(&file.manifest.option_reads));
    notes.extend(reads.notes(setup));
    results.setup.notes.splice(0..0, notes);
    Ok(results)
}

/// The results of one shard, which say that they are a part.
pub fn read_alone(folder: &Path) -> Result<Results> {
    let file = ShardFile::open(folder)?;
    let note = format!(
        "This is shard {} alone. `spillbench merge` gives the experiment's verdicts.",
        file.manifest.shard
    );
    let mut results = join(&[file])?;
    results.setup.notes.insert(0, note);
    Ok(results)
}

fn join(shards: &[ShardFile]) -> Result<Results> {
    let mut all = Results::default();
    all.functions.reserve_exact(shards.iter().map(|file| file.functions).sum());
    let mut places = Vec::new();
    for file in shards {
        let part = file.results()?;
        let units = part.units.iter().step_by(part.setup.policies.len().max(1));
        let names = units.map(|row| (row.suite.clone(), row.unit.clone()));
        places.extend(names.zip(file.manifest.places.iter().copied()));
        add_setup(&mut all.setup, part.setup);
        all.units.extend(part.units);
        all.functions.extend(part.functions);
        all.timings.extend(part.timings);
        all.workloads.extend(part.workloads);
    }

    all.sort_by_unit(
        &places.iter().map(|((suite, unit), at)| ((suite, unit), *at as u32)).collect(),
    );
    // The sort is stable, so the rows of one program keep their order.
    let programs = all.units.iter().map(|row| (&row.suite, &row.target)).unique().collect_vec();
    all.workloads
        .sort_by_cached_key(|row| programs.iter().position(|it| *it == (&row.suite, &row.target)));
    all.setup.notes.sort();
    run::sort_gaps(&mut all.setup);
    all.diffs = choose_diffs(shards, &all)?;
    Ok(all)
}

fn add_setup(all: &mut Setup, part: Setup) {
    if all.policies.is_empty() {
        *all = part;
        return;
    }
    for (total, policy) in all.policies.iter_mut().zip(part.policies) {
        for (name, count) in policy.counters {
            *total.counters.entry(name).or_default() += count;
        }
    }
    for gap in part.gaps {
        match all.gaps.iter_mut().find(|it| it.policy == gap.policy && it.reason == gap.reason) {
            Some(total) => {
                total.functions += gap.functions;
                total.metrics = total.metrics.drain(..).merge(gap.metrics).dedup().collect();
            }
            None => all.gaps.push(gap),
        }
    }
    all.notes.extend(part.notes);
}

fn choose_diffs(shards: &[ShardFile], all: &Results) -> Result<Vec<Diff>> {
    let explained = compare::to_explain(&all.functions, all.setup.policies.len());
    let wanted = compare::notable(&all.functions).into_iter().enumerate().map(|(rank, index)| {
        let row = &all.functions[index];
        let key = [&row.origin.suite, &row.origin.unit, &row.function, &row.origin.policy]
            .map(Name::clone);
        (key, (rank, explained.contains(&index)))
    });
    let wanted = wanted.collect();
    let found = shards.par_iter().map(|file| file.diffs(&wanted)).collect::<Result<Vec<_>>>()?;
    let found = found.into_iter().flatten().sorted_by_key(|((rank, _), _)| *rank);
    // Each shard explained its own worst, of which only some are the worst of all.
    let trim = |((_, is_explained), diff): (_, Diff)| Diff {
        explanation: diff.explanation.filter(|_| is_explained),
        ..diff
    };
    Ok(found.map(trim).collect())
}
