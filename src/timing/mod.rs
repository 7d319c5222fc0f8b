//! Compile time as a result: plain compiles, one at a time, never from the cache.

mod passes;
mod stopwatch;

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

pub use self::stopwatch::{SUBCOMMAND, stopwatch, time_command};
use crate::compile::Job;
use crate::experiment::CompileTime;
use crate::process::Invocation;
use crate::results::{Status, Timing, UnitRow};
use crate::run::Bench;
use crate::{Error, Result};

/// Times each unit that compiled under every policy.
pub fn measure(bench: &Bench, request: &CompileTime, rows: &[UnitRow]) -> Result<Vec<Timing>> {
    let failed = rows.iter().filter(|row| !matches!(row.status, Status::Ok | Status::Unverified));
    let failed: HashSet<_> = failed.map(|row| (&row.suite, &row.unit)).collect();
    let units =
        bench.units().filter(|(suite, unit)| !failed.contains(&(&suite.suite.name, &unit.name)));
    let units = units
        .filter_map(|(suite, unit)| Some((suite, unit, unit.input.as_ref().ok()?)))
        .collect_vec();
    let total: u64 = units.iter().map(|(.., input)| input.module.cost).sum();
    let step = bench.context.progress.step("Timing", total * u64::from(request.repeats));

    let mut timings = Vec::new();
    for (suite, unit, input) in units {
        let jobs = bench.jobs(input);
        let titles: Vec<_> =
            jobs.iter().map(|job| passes::titles(job, &request.passes)).try_collect()?;
        for repeat in 0..request.repeats {
            // A machine's speed drifts, so the policies alternate, and take turns to go first.
            for index in (0..jobs.len()).map(|offset| (offset + repeat as usize) % jobs.len()) {
                let reading = stopwatch::time(bare(&jobs[index]), bench.workshop.limits)?;
                timings.push(Timing {
                    suite: suite.suite.name.clone(),
                    unit: unit.name.clone(),
                    policy: bench.experiment.policies[index].name.clone(),
                    repeat,
                    size: unit.size,
                    cpu_seconds: reading.cpu_seconds,
                    peak_memory_bytes: reading.peak_memory_bytes,
                    cpu_instructions: reading.instructions,
                    // The timers slow llc down, so they get a run of their own.
                    pass_seconds: if titles[index].is_empty() {
                        BTreeMap::new()
                    } else {
                        passes::seconds(&jobs[index], &titles[index])?
                    },
                });
            }
            step.advance(input.module.cost);
        }
    }
    Ok(timings)
}

/// For a whole run: one shard may lack the only units that run a pass.
pub fn check_passes_ran(passes: &[String], timings: &[Timing]) -> Result<()> {
    let ran = |pass: &String| timings.iter().any(|timing| timing.pass_seconds.contains_key(pass));
    match passes.iter().find(|pass| !ran(pass)).filter(|_| !timings.is_empty()) {
        Some(pass) => {
            Err(Error::input(format!("no compile ran the pass `{pass}` that [compile_time] names"))
                .help("`llc -debug-pass=Arguments` lists the passes of a compile"))
        }
        None => Ok(()),
    }
}

/// The compile that a build would run, with none of the flags that measuring adds.
fn bare(job: &Job) -> Invocation {
    job.invocation()
        .args((!job.flags.is_partial_pipeline()).then_some("-filetype=obj"))
        .args(["-o", "/dev/null"])
}
