//! Compiles one unit under several policies in one run of the worker.
//! Whatever goes wrong here gives no result, and is left to a plain compile.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::plain::{self, ASSEMBLY, REMARKS};
use super::team::{Member, Team};
use super::worker::{self, Answer, Fate, PageSet, Plan, PlannedPolicy};
use super::{Compiled, Job, RESULTS};
use crate::digest::Digest;
use crate::failure::unrecognised;
use crate::measure::{self, Measurement};
use crate::{Result, triple};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shared {
    pub compiled: Compiled,
    /// Whether what it changed has passed the machine verifier.
    pub verified: bool,
    /// The policy's flags whose options llc never read.
    pub unread: Vec<String>,
}

/// One unit, with a job for every policy of the experiment.
pub struct Batch<'a> {
    pub team: &'a Team,
    pub jobs: &'a [Job<'a>],
    pub verify: bool,
}

impl Batch<'_> {
    /// `Some(None)` if the worker is known not to serve this member.
    pub fn cached(&self, member: &Member) -> Option<Option<Shared>> {
        self.jobs[0].workshop.cache.load(RESULTS, self.key(member))
    }

    /// A result for each of `members` that the worker serves.
    pub fn compile(&self, members: &[&Member]) -> Result<Vec<Option<Shared>>> {
        let workshop = self.jobs[0].workshop;
        let is_whole = !self.jobs[0].flags.is_partial_pipeline();
        let mut results = None;
        if !is_whole || self.team.expects_no_fork(self.jobs[0].input.module.digest) {
            results = self.run(members, false)?;
        }
        if is_whole && results.is_none() {
            results = self.run(members, true)?;
        }
        let results = results.unwrap_or_else(|| vec![None; members.len()]);
        for (member, result) in members.iter().zip(&results) {
            workshop.cache.store(RESULTS, self.key(member), result)?;
        }
        workshop.fresh.fetch_add(results.iter().flatten().count() as u64, Ordering::Relaxed);
        Ok(results)
    }

    /// What is verified depends on what differs from the baseline.
    fn key(&self, member: &Member) -> Digest {
        let baseline = self.verify.then_some(self.jobs[0].key);
        Digest::of(&(
            self.jobs[member.policy].key,
            self.team.workers.compiler.llc.identity,
            baseline,
        ))
    }

    fn run(&self, members: &[&Member], forks: bool) -> Result<Option<Vec<Option<Shared>>>> {
        let Job { workshop, input, .. } = self.jobs[0];
        let root = workshop
            .job(&self.team.workers.compiler, input, &self.team.common)
            .helped_by(Some(self.team));
        let scratch = workshop.cache.scratch()?;
        let folder = scratch.path();
        let is_whole = !root.flags.is_partial_pipeline();
        let verifies = |member: &Member| self.verify && member.policy != 0;
        let planned = members.iter().map(|member| PlannedPolicy {
            flags: &member.flags,
            pages: member.all_pages(),
            verify: verifies(member),
        });
        let plan = Plan {
            policies: planned.collect(),
            pages: &self.team.pages,
            counters: &root.compiler.counters,
            outputs: &[ASSEMBLY, REMARKS],
            forks,
            tentative: is_whole && !forks,
            ..Plan::within(root.limits())
        };
        let llc = if is_whole {
            plain::measuring(&root, folder).args(measure::detail_flags(&input.triple))
        } else {
            plain::partial(&root, folder)
        };
        let printed = self.team.workers.run(&plan, &llc, folder);
        let printed = printed.filter(|printed| unrecognised(&printed.log).is_none());
        let Some((printed, answer)) = printed.zip(worker::answer::<Answer>(folder)) else {
            return Ok(None);
        };

        if is_whole {
            let needs_object =
                triple::is_elf(&input.triple) && !measure::has_fixed_sizes(&input.triple);
            if needs_object && self.read_for_object(&root, plan)? & !answer.read != 0 {
                return Ok(Some(vec![None; members.len()]));
            }
            let forked =
                answer.fates.iter().flatten().filter(|fate| matches!(fate, Fate::Compiled));
            self.team.note_unit(input.module.digest, forked.count() > 1);
        }
        let compiled = match &answer.fates {
            Some(fates) => self.read_forks(members, fates, folder, &printed.log)?,
            None => {
                let compiled = match is_whole {
                    true => plain::read_whole(&root, folder, &printed.log)?.ok(),
                    false => Some(plain::read_part(&root, folder, &printed.stdout)),
                };
                let is_served = |member: &Member| member.all_pages() & answer.read == 0;
                members
                    .iter()
                    .map(|member| compiled.clone().filter(|_| is_served(member)))
                    .collect()
            }
        };
        let shared = |(member, compiled): (&&Member, Option<Compiled>)| {
            let unread = member
                .flags
                .iter()
                .zip(&member.pages)
                .filter(|(_, pages)| *pages & answer.read == 0);
            Some(Shared {
                compiled: compiled?,
                verified: is_whole && verifies(member),
                unread: unread.map(|(flag, _)| flag.clone()).collect(),
            })
        };
        Ok(Some(members.iter().zip(compiled).map(shared).collect()))
    }

    /// The assembler has options too, which a compile to text never reads.
    fn read_for_object(&self, root: &Job, plan: Plan) -> Result<PageSet> {
        let scratch = root.workshop.cache.scratch()?;
        let llc = root.invocation().args(["-filetype=obj", "-o", "/dev/null"]);
        let plan = Plan { forks: false, tentative: false, ..plan };
        let printed = self.team.workers.run(&plan, &llc, scratch.path());
        let answer = printed.and_then(|_| worker::answer::<Answer>(scratch.path()));
        Ok(answer.map_or(PageSet::MAX, |answer| answer.read))
    }

    fn read_forks(
        &self,
        members: &[&Member],
        fates: &[Fate],
        folder: &Path,
        root_log: &str,
    ) -> Result<Vec<Option<Compiled>>> {
        let mut forks: Vec<Option<(Measurement, Compiled)>> = Vec::new();
        for (index, (member, fate)) in members.iter().zip(fates).enumerate() {
            forks.push(match fate {
                Fate::Unshared => None,
                Fate::Same(twin) => forks.get(*twin).cloned().flatten(),
                Fate::Compiled => read_fork(
                    &self.jobs[member.policy].clone().helped_by(Some(self.team)),
                    &folder.join(index.to_string()),
                    root_log,
                    &forks,
                )?,
            });
        }
        Ok(forks.into_iter().map(|fork| fork.map(|(_, compiled)| compiled)).collect())
    }
}

fn read_fork(
    job: &Job,
    folder: &Path,
    root_log: &str,
    earlier: &[Option<(Measurement, Compiled)>],
) -> Result<Option<(Measurement, Compiled)>> {
    let own_log = fs::read(folder.join("log")).unwrap_or_default();
    let log = root_log.to_owned() + &String::from_utf8_lossy(&own_log);
    // A fork ends before llc would have turned an assembler's error into its exit status.
    let is_sound = !log.contains("error:") && unrecognised(&log).is_none();
    let sources = worker::answer::<Vec<i64>>(folder).filter(|_| is_sound);
    let (Some(sources), Ok(mut own)) = (sources, plain::read(job, folder, &log)) else {
        return Ok(None);
    };
    if plain::resolve(job, folder, &mut own)?.is_some() {
        return Ok(None);
    }
    let source = |policy: i64| Some(&earlier.get(policy as usize)?.as_ref()?.0);
    let sources = sources
        .into_iter()
        .map(|policy| if policy < 0 { Some(None) } else { source(policy).map(Some) });
    let Some(mut whole) =
        sources.collect::<Option<Vec<_>>>().and_then(|sources| own.complete_from(&sources))
    else {
        return Ok(None);
    };
    let counters = plain::counters(job, folder);
    let text = whole.text_digest();
    if let Some((measurement, twin)) =
        earlier.iter().flatten().find(|(_, other)| other.text == text && other.has_rows_of(&whole))
    {
        return Ok(Some((measurement.clone(), Compiled { counters, ..twin.clone() })));
    }
    if plain::set_sizes(job, folder, &mut whole)?.is_some() {
        return Ok(None);
    }
    let compiled = job.finish(&whole, counters)?;
    Ok(Some((whole, compiled)))
}

impl Compiled {
    /// The same text can come from other spill code, which only the remarks tell.
    fn has_rows_of(&self, measurement: &Measurement) -> bool {
        let unsized_metrics = |function: &measure::MeasuredFunction| {
            let mut metrics = function.metrics;
            metrics.set(crate::metrics::Metric::CodeBytes, None);
            metrics
        };
        self.functions.iter().map(unsized_metrics).collect_vec()
            == measurement
                .functions
                .iter()
                .map(|function| unsized_metrics(&function.row))
                .collect_vec()
    }
}
