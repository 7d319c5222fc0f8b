//! Decides which compiles share work, and checks a sample of them against plain ones.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rayon::prelude::*;

use super::tally::Digests;
use super::{Bench, compilers};
use crate::Result;
use crate::compile::{Batch, Job, Member, Shared, Team};
use crate::digest::Digest;
use crate::suite::Input;
use crate::toolchain::Build;

/// With fewer units, the sample would be much of the run.
const FEWEST_UNITS: usize = 8;
/// About two CPU minutes of plain compiles, which repays the download of LLVM's source.
const WORTH_A_DOWNLOAD: u64 = 300_000_000;
/// The share of each policy's work that is compiled again plainly.
const SAMPLE_PERCENT: u64 = 1;

#[derive(Default)]
pub struct Sharing {
    teams: Vec<Team>,
    /// Of all units under one policy.
    total_cost: u64,
}

impl Sharing {
    /// Forms a team of the policies of each llc that can be relinked.
    pub fn plan(bench: &Bench) -> Result<Self> {
        let costs = bench.inputs().map(|input| input.module.cost).collect_vec();
        let mut sharing = Self { teams: Vec::new(), total_cost: costs.iter().sum() };
        let policies = bench
            .experiment
            .policies
            .iter()
            .enumerate()
            .filter(|(_, policy)| policy.llc.is_none() && !policy.flags.is_partial_pipeline());
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        policies.for_each(|(index, policy)| {
            groups.entry(&policy.patches).or_default().push((index, &policy.flags))
        });
        for (patches, policies) in groups
            .into_iter()
            .filter(|(_, policies)| policies.len() > 1 && costs.len() >= FEWEST_UNITS)
        {
            let toolchain = bench.loader.toolchain;
            if patches.is_empty()
                && !toolchain.has_source_at_hand()
                && sharing.total_cost * (policies.len() as u64) < WORTH_A_DOWNLOAD
            {
                continue;
            }
            let build = Build {
                patches: patches.clone(),
                backends: compilers::backends(&bench.suites),
                worker: true,
                ..Build::default()
            };
            let form = |worker| Team::form(&bench.workshop, worker, &policies);
            match toolchain.patched(&build).and_then(form) {
                Ok(team) => sharing.teams.push(team),
                Err(error) => {
                    let cause = error.to_string();
                    bench.context.progress.note(&format!(
                        "Compiling plainly, since this llc cannot be relinked: {}",
                        cause.lines().next().unwrap_or_default()
                    ));
                }
            }
        }
        sharing.teams.retain(|team| team.members.len() > 1);
        Ok(sharing)
    }

    /// A result for each of `jobs` that shared work.
    pub fn compile(&self, jobs: &[Job], verify: bool) -> Result<Vec<Option<Shared>>> {
        let mut results = vec![None; jobs.len()];
        for team in &self.teams {
            let batch = Batch { team, jobs, verify };
            let mut missing = Vec::new();
            for member in &team.members {
                match batch.cached(member) {
                    Some(result) => results[member.policy] = result,
                    None if !jobs[member.policy].is_cached() => missing.push(member),
                    None => {}
                }
            }
            let compile = |members: Vec<&Member>| {
                Ok(members
                    .iter()
                    .map(|member| member.policy)
                    .zip(batch.compile(&members)?)
                    .collect_vec())
            };
            let batches = self.batches(team, missing, jobs[0].input, verify);
            let fresh = batches.into_par_iter().map(compile).collect::<Result<Vec<_>>>()?;
            fresh.into_iter().flatten().for_each(|(policy, result)| results[policy] = result);
        }
        Ok(results)
    }

    pub fn team_of(&self, policy: usize) -> Option<&Team> {
        self.teams.iter().find(|team| team.members.iter().any(|member| member.policy == policy))
    }

    /// A worker runs its policies in turn, so a unit that would outlast all others is split up.
    /// Each part starts with the team's first member, which the others are most like.
    fn batches<'a>(
        &self,
        team: &'a Team,
        missing: Vec<&'a Member>,
        input: &Input,
        verify: bool,
    ) -> Vec<Vec<&'a Member>> {
        let first = &team.members[0];
        let others =
            missing.iter().copied().filter(|member| member.policy != first.policy).collect_vec();
        let parts = (input.module.cost * rayon::current_num_threads() as u64)
            .div_ceil(self.total_cost)
            .max(1) as usize;
        // One policy alone has nothing to share, but its verification is cheaper in the worker.
        if others.is_empty()
            || !verify && (missing.len() == 1 || parts > 1 && parts >= others.len())
        {
            return Vec::new();
        }
        others.chunks(others.len().div_ceil(parts)).map(|part| [&[first], part].concat()).collect()
    }

    /// The policies for which a sample of the shared results differs from plain compiles.
    pub fn find_mismatches(&self, bench: &Bench, findings: &Digests) -> Result<BTreeSet<usize>> {
        let units = bench
            .units()
            .zip(findings)
            .filter_map(|((_, unit), findings)| Some((unit.input.as_ref().ok()?, findings)))
            .collect_vec();
        let mut sample = Vec::new();
        for policy in self.teams.iter().flat_map(|team| &team.members).map(|member| member.policy) {
            let name = &bench.experiment.policies[policy].name;
            let shared = units
                .iter()
                .filter_map(|(input, findings)| Some((policy, *input, findings[policy]?)));
            let shuffled = shared
                .sorted_by_cached_key(|(_, input, _)| {
                    Digest::of(&(name, input.module.digest, &input.flags))
                })
                .collect_vec();
            let mut budget = shuffled.iter().map(|(_, input, _)| input.module.cost).sum::<u64>()
                * SAMPLE_PERCENT
                / 100;
            budget = budget
                .max(shuffled.iter().map(|(_, input, _)| input.module.cost).min().unwrap_or(0));
            sample.extend(shuffled.into_iter().filter(|(_, input, _)| {
                budget.checked_sub(input.module.cost).inspect(|left| budget = *left).is_some()
            }));
        }
        let step = bench.context.progress.step("Checking a sample plainly", sample.len() as u64);
        let check = |(policy, input, shared): (usize, &Input, Digest)| {
            let plain = bench.job(input, policy).compile()?;
            step.advance(1);
            Ok((plain.ok().map(|plain| plain.findings()) != Some(shared)).then_some(policy))
        };
        let mismatches =
            sample.into_par_iter().with_max_len(1).map(check).collect::<Result<Vec<_>>>()?;
        Ok(mismatches.into_iter().flatten().collect())
    }

    /// Compiles `policies` plainly from now on. If one is its team's first, all are in doubt.
    pub fn exclude(&mut self, policies: &BTreeSet<usize>) {
        self.teams.retain(|team| !policies.contains(&team.members[0].policy));
        for team in &mut self.teams {
            team.members.retain(|member| !policies.contains(&member.policy));
        }
    }
}
