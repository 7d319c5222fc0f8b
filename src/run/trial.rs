//! One unit under every policy: compiled, verified where it changed, and checked if it is a test.

use std::collections::HashSet;

use rayon::prelude::*;

use super::sharing::Sharing;
use super::{Bench, Options};
use crate::Result;
use crate::compile::{Compiled, Job, Outcome, Shared, VERIFY};
use crate::failure::Failure;
use crate::llc_flags::LlcFlags;
use crate::results::Status;
use crate::suite::{Check, Input};

pub struct Trial {
    pub outcome: Outcome,
    /// Set if it shared work with other policies: whether it was verified then, and the flags
    /// whose options llc never read.
    pub shared: Option<(bool, Vec<String>)>,
    /// The verifier ran out of time or memory.
    pub unverified: Option<Failure>,
    /// The first of the test's checks that pass on the baseline and fail here.
    pub broken_check: Option<Failure>,
}

impl Trial {
    fn adds_only_unread_flags(&self, job: &Job, baseline: &Job) -> bool {
        let added = job.flags.0.strip_prefix(&baseline.flags.0[..]);
        job.compiler.llc.identity == baseline.compiler.llc.identity
            && self.shared.as_ref().is_some_and(|(_, unread)| Some(&unread[..]) == added)
    }
}

/// A trial per policy. The first is the baseline's.
pub fn all(
    bench: &Bench,
    sharing: &Sharing,
    input: &Input,
    options: Options,
) -> Result<Vec<Trial>> {
    let jobs = bench.jobs(input);
    let shared =
        sharing.compile(&jobs, options.verify && input.may_verify && !input.module.is_mir)?;
    let trial = |(job, shared): (&Job, Option<Shared>)| {
        let (outcome, shared) = match shared {
            Some(Shared { compiled, verified, unread }) => (Ok(compiled), Some((verified, unread))),
            None => (job.compile()?, None),
        };
        let outcome =
            outcome.map_err(|failure| failure.repeated_by(job.command(always_verified(job))));
        Ok(Trial { outcome, shared, unverified: None, broken_check: None })
    };
    let mut trials: Vec<Trial> = jobs.par_iter().zip(shared).map(trial).collect::<Result<_>>()?;
    refuse_unknown_features(bench, &trials)?;
    verify(bench, &jobs, &mut trials, options)?;

    let helped = jobs.into_iter().zip(&trials).enumerate().map(|(policy, (job, trial))| {
        job.helped_by(trial.shared.as_ref().and(sharing.team_of(policy)))
    });
    let jobs: Vec<_> = helped.collect();
    let Some((Trial { outcome: Ok(baseline), .. }, others)) = trials.split_first_mut() else {
        return Ok(trials);
    };
    let policies = &bench.experiment.policies;
    (others.par_iter_mut().zip(&jobs[1..]).zip(&policies[1..])).try_for_each(
        |((trial, job), policy)| {
            if let Ok(compiled) = &trial.outcome {
                // A test that stops half-way reads no more than the whole compile did.
                let is_idle = input.is_extended && trial.adds_only_unread_flags(job, &jobs[0]);
                trial.broken_check = broken_check(
                    [(&jobs[0], &policies[0].flags), (job, &policy.flags)],
                    compiled.text != baseline.text,
                    job.key != jobs[0].key && !is_idle,
                )?;
            }
            Ok(())
        },
    )?;
    Ok(trials)
}

/// A slip in a policy's own `-mattr` is bad input, and must not pass for a broken policy.
fn refuse_unknown_features(bench: &Bench, trials: &[Trial]) -> Result<()> {
    for (policy, trial) in bench.experiment.policies.iter().zip(trials) {
        let Err(Failure { message, .. }) = &trial.outcome else { continue };
        let mut features = policy.flags.values("mattr").flat_map(|list| list.split(','));
        if features.any(|feature| message.contains(&format!("{feature}' is not a recognized"))) {
            return Err(bench.experiment.error_at(&policy.span, message));
        }
    }
    Ok(())
}

fn always_verified(job: &Job) -> &'static [&'static str] {
    if job.input.module.is_mir && job.input.may_verify { &[VERIFY] } else { &[] }
}

fn verify(bench: &Bench, jobs: &[Job], trials: &mut [Trial], options: Options) -> Result<()> {
    let Ok(baseline) = trials[0].outcome.as_ref() else { return Ok(()) };
    let is_due = |job: &Job, compiled: &Compiled| match job.input.module.is_mir {
        // A partial pipeline was verified as it ran.
        true => !job.flags.is_partial_pipeline(),
        false => options.verify && compiled.code != baseline.code,
    };
    let verdict =
        |job: &Job| Ok(job.verify()?.map(|failure| failure.repeated_by(job.command(&[VERIFY]))));
    let due = |(policy, (job, trial)): (usize, (&Job, &Trial))| match &trial.outcome {
        Ok(_) if matches!(trial.shared, Some((true, _))) => Ok(None),
        Ok(compiled) if job.input.may_verify && is_due(job, compiled) => match verdict(job)? {
            Some(failure) if is_elsewhere(bench, job, policy, &failure, [baseline, compiled])? => {
                Ok(None)
            }
            verdict => Ok(verdict),
        },
        _ => Ok(None),
    };
    let mut verdicts: Vec<Option<Failure>> =
        jobs.par_iter().zip(&*trials).enumerate().map(due).collect::<Result<_>>()?;
    // Stock LLVM fails its own verifier on some inputs, and that is not a policy's fault.
    if verdicts.iter().flatten().any(|failure| failure.status == Status::Verifier) {
        verdicts[0] = verdict(&jobs[0])?;
    }
    for (trial, verdict) in trials.iter_mut().zip(verdicts) {
        match verdict {
            Some(failure) if failure.status.is_failure() => trial.outcome = Err(failure),
            verdict => trial.unverified = verdict,
        }
    }
    Ok(())
}

/// Whether the verifier stopped at a function that the policy left alone, and passes those that it
/// changed. The worker looks only at those, and a plain compile must come to the same row.
fn is_elsewhere(
    bench: &Bench,
    job: &Job,
    policy: usize,
    failure: &Failure,
    [baseline, compiled]: [&Compiled; 2],
) -> Result<bool> {
    let before: HashSet<_> = baseline.functions.iter().map(|f| (&f.ir_name, f.code())).collect();
    let (same, changed): (Vec<_>, Vec<_>) =
        compiled.functions.iter().partition(|f| before.contains(&(&f.ir_name, f.code())));
    let culprit = failure.log.lines().find_map(|line| line.strip_prefix("- function:"));
    if changed.is_empty() || !same.iter().any(|f| Some(&*f.ir_name) == culprit.map(str::trim)) {
        return Ok(false);
    }
    let names: Vec<_> = changed.iter().map(|function| &*function.ir_name).collect();
    let Some(alone) = bench.loader.extract(job.input, &names)? else { return Ok(false) };
    Ok(bench.job(&alone, policy).verify()?.is_none())
}

fn broken_check(
    [baseline, policy]: [(&Job, &LlcFlags); 2],
    output_differs: bool,
    inside_may_differ: bool,
) -> Result<Option<Failure>> {
    let run = |(job, flags): (&Job, &LlcFlags), check: &Check| {
        let step = ("check", check.test.digest, check.line, flags);
        job.remember(&step, || check.run(job, &flags.0), Option::as_ref)
    };
    // A check that sees the same output must come to the same end.
    let may_differ = |check: &&Check| output_differs || check.sees_inside && inside_may_differ;
    for check in policy.0.input.checks.iter().filter(may_differ) {
        if let Some(failure) = run(policy, check)?
            && run(baseline, check)?.is_none()
        {
            let message =
                format!("the checks of line {} pass on the baseline and fail here", check.line);
            let command = check.command(policy.0, &policy.1.0);
            return Ok(Some(Failure { message, command, ..failure }));
        }
    }
    Ok(None)
}
