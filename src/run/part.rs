//! Runs one shard: the experiment with fewer units, and what a merge needs besides its rows.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;

use super::rows::UnitReport;
use super::sharing::Sharing;
use super::{Bench, Options};
use crate::compile::Listed;
use crate::digest::Digest;
use crate::experiment::Inputs;
use crate::inspect::Case;
use crate::results::{Change, Diff, FunctionRow, Listing, Name, Results};
use crate::shard::{self, Basis, Manifest, OptionReads, Shard, Split};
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
        let basis = Basis::of(&self, &self.setup(options, &[])?, options, &split)?;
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

        let (reports, mismatched) = part.evaluate_and_check(sharing, options)?;
        let filtered = whole.suites.iter().filter(|suite| !suite.functions.is_empty());
        let manifest = Manifest {
            shard,
            basis,
            places,
            filtered_suites: filtered.map(|suite| suite.name.clone()).collect(),
            shared: part.shared_policies(&reports),
            mismatched: mismatched.into_iter().collect(),
            option_reads: part.option_reads(&reports),
        };
        let (mut results, texts) = part.assemble(options, reports)?;
        part.execute_and_time(options, &mut results)?;
        shard::write(folder, &manifest, &results, part.all_diffs(&results, &texts))?;
        part.note_work(texts.len());
        Ok(())
    }

    fn shared_policies(&self, reports: &[UnitReport]) -> BTreeSet<Name> {
        let shared = reports.iter().flat_map(|unit| unit.shared.iter().positions(Option::is_some));
        shared.map(|policy| self.experiment.policies[policy].name.clone()).collect()
    }

    fn option_reads(&self, reports: &[UnitReport]) -> OptionReads {
        let mut reads = OptionReads::default();
        for ((suite, _), report) in self.units().zip(reports) {
            for (policy, unread) in self.experiment.policies.iter().zip(&report.unread) {
                reads.add(&suite.suite.name, &policy.flags.0, unread.as_deref());
            }
        }
        reads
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
            .map(|(index, row)| ((&row.suite, &row.unit), (row, explained.contains(&index))))
            .into_group_map();
        let mut units = self.units().zip(texts).filter_map(move |((suite, unit), texts)| {
            let rows = changed.remove(&(&suite.suite.name, &unit.name))?;
            Some((unit.input.as_ref().ok()?, texts, rows))
        });
        let batches = std::iter::from_fn(move || {
            let batch = units.by_ref().take(UNITS_AT_ONCE).collect_vec();
            let diffs = batch.par_iter().map(|(input, texts, rows)| self.diffs(input, texts, rows));
            (!batch.is_empty()).then(|| diffs.collect::<Vec<_>>())
        });
        Box::new(batches.flatten().flatten_ok())
    }

    /// `rows` are of one unit, each with whether to explain it.
    fn diffs(
        &self,
        input: &Input,
        texts: &[Option<Digest>],
        rows: &[(&FunctionRow, bool)],
    ) -> Result<Vec<Diff>> {
        let jobs = self.jobs(input);
        let listings = |policy: usize| {
            texts[policy].map_or(Ok(HashMap::new()), |text| jobs[policy].listings(text))
        };
        let listing = |listed: Option<&Listed>| {
            listed.map(|listed| Listing::clone(&listed.listing)).unwrap_or_default()
        };
        let baseline = listings(0)?;
        let mut diffs = Vec::new();
        for (policy, name) in self.experiment.policies.iter().map(|it| &it.name).enumerate() {
            let own = rows.iter().filter(|(row, _)| row.policy == *name).collect_vec();
            let changed = if own.is_empty() { continue } else { listings(policy)? };
            for (row, is_explained) in own {
                let (before, after) = (baseline.get(&*row.function), changed.get(&*row.function));
                let case = Case { bench: self, input, policy, symbol: &row.function };
                let explanation = match before.zip(after).filter(|_| *is_explained) {
                    Some((before, after)) => {
                        case.explain_named(&before.ir_name, [before.code, after.code])?
                    }
                    None => None,
                };
                diffs.push(Diff {
                    suite: row.suite.clone(),
                    unit: row.unit.clone(),
                    function: row.function.clone(),
                    policy: row.policy.clone(),
                    before: listing(before),
                    after: listing(after),
                    before_command: jobs[0].command(&[]).to_string(),
                    after_command: jobs[policy].command(&[]).to_string(),
                    explanation,
                });
            }
        }
        Ok(diffs)
    }
}
