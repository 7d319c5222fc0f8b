//! Runs one shard: the experiment with fewer units, and what a merge needs besides its rows.

use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;

use super::diffs::{self, Wanted};
use super::sharing::Sharing;
use super::{Bench, Options};
use crate::digest::Digest;
use crate::experiment::Inputs;
use crate::results::{Change, Diff, Results};
use crate::shard::{self, Basis, Manifest, Shard, Split};
use crate::suite::{Input, LoadedSuite};
use crate::{Result, compare};

/// The diffs of this many units are in memory at once.
const UNITS_AT_ONCE: usize = 16;

impl Bench<'_> {
    /// Does once what each shard would otherwise wait for, if they share this cache.
    pub fn prepare_shards(&self, options: Options, shards: u32) -> Result<()> {
        self.plan(options)?;
        Split::of(self, options, shards).map(drop)
    }

    /// Writes the shard's file into `folder`.
    pub fn run_shard(self, shard: Shard, options: Options, folder: &Path) -> Result<()> {
        let split = Split::of(&self, options, shard.count)?;
        let setup = self.setup(options)?;
        let basis = Basis::of(&self, &setup, options, &split)?;
        let places = split.owners.iter().positions(|owner| *owner == shard.number).collect_vec();
        // The whole experiment decides whether to share work, as it would in one run.
        let sharing = if places.is_empty() { Sharing::default() } else { self.plan(options)? };

        let whole = self.experiment;
        let mut narrowed = whole.clone();
        let mut is_own = split.owners.iter().map(|owner| *owner == shard.number);
        let suites = (self.suites.into_iter().zip(&mut narrowed.suites))
            .map(|(LoadedSuite { setup, mut units, .. }, suite)| {
                units.retain(|_| is_own.next() == Some(true));
                // It runs the workloads of those targets whose units it has.
                if let Inputs::Dataset { targets, .. } = &mut suite.inputs {
                    let inputs = units.iter().filter_map(|unit| unit.input.as_ref().ok());
                    *targets = inputs.map(Input::target).unique().map_into().collect();
                    suite.execute &= !targets.is_empty();
                }
                LoadedSuite { suite, setup, units }
            })
            .collect();
        let part = Bench { suites, ..self };

        let (tally, mismatched) = part.evaluate_and_check(sharing, options)?;
        let filtered = whole.suites.iter().filter(|suite| !suite.functions.is_empty());
        let manifest = Manifest {
            shard,
            basis,
            places,
            filtered_suites: filtered.map(|suite| suite.name.clone()).collect(),
            timed_passes: whole.compile_time.iter().flat_map(|it| it.passes.clone()).collect(),
            shared: tally.sharers().into_iter().map(|at| whole.policies[at].name.clone()).collect(),
            mismatched: mismatched.into_iter().collect(),
            option_reads: tally.reads.clone(),
        };
        let (mut results, texts) = tally.finish(&part, setup);
        part.execute_and_time(options, &mut results)?;
        shard::write(folder, &manifest, &results, part.all_diffs(&results, &texts))?;
        part.note_work(texts.len());
        Ok(())
    }

    /// A diff for every changed function.
    fn all_diffs<'b>(
        &'b self,
        results: &'b Results,
        texts: &'b [Vec<Option<Digest>>],
    ) -> Box<dyn Iterator<Item = Result<Diff>> + 'b> {
        let explained = compare::to_explain(&results.functions, self.compilers.len());
        let mut changed = (results.functions.iter().enumerate())
            .filter(|(_, row)| row.change != Change::Same)
            .map(|(rank, row)| {
                (
                    row.origin.suite_and_unit(),
                    Wanted { rank, row, is_explained: explained.contains(&rank) },
                )
            })
            .into_group_map();
        let mut units = self.units().zip(texts).filter_map(move |((suite, unit), texts)| {
            let rows = changed.remove(&(&suite.suite.name, &unit.name))?;
            Some((unit.input.as_ref().ok()?, texts, rows))
        });
        let batches = std::iter::from_fn(move || {
            let batch = units.by_ref().take(UNITS_AT_ONCE).collect_vec();
            let diffs = batch
                .par_iter()
                .map(|(input, texts, rows)| diffs::of_unit(self, input, texts, rows));
            (!batch.is_empty()).then(|| diffs.collect::<Vec<_>>())
        });
        Box::new(batches.flatten().flatten_ok().map_ok(|(_, diff)| diff))
    }
}
