//! Runs an experiment: every unit under every policy, into [`Results`].

pub(crate) mod compilers;
mod diffs;
mod part;
mod rows;
mod sharing;
mod tally;
mod trial;

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use rayon::prelude::*;

pub use self::sharing::Sharing;
use self::tally::{Digests, Tally};
use crate::compile::{Job, Workshop};
use crate::experiment::Experiment;
use crate::results::{Name, Results, Setup, Status};
use crate::suite::{Input, LoadedSuite, Loader, Unit};
use crate::toolchain::{Compiler, Toolchain};
use crate::{Context, Error, Result, execute, text, timing};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether code that a policy changed goes through the machine verifier.
    pub verify: bool,
    /// Whether every compile is a run of llc of its own.
    pub plain: bool,
    /// Whether the suites that ask for it have their code run.
    pub execute: bool,
}

/// An experiment with its inputs and compilers ready.
pub struct Bench<'a> {
    pub context: &'a Context,
    pub experiment: &'a Experiment,
    pub loader: Loader<'a>,
    pub suites: Vec<LoadedSuite<'a>>,
    /// One per policy.
    pub compilers: Vec<Compiler>,
    pub workshop: Workshop<'a>,
}

impl<'a> Bench<'a> {
    pub fn prepare(
        context: &'a Context,
        experiment: &'a Experiment,
        toolchain: &'a Toolchain,
    ) -> Result<Self> {
        let loader = Loader::new(context, experiment, toolchain)?;
        // A patched llc holds only the back ends that the suites need, so it has to wait for them.
        let ready = compilers::unpatched(&loader)?;
        let suites: Vec<_> =
            experiment.suites.iter().map(|suite| loader.load(suite)).try_collect()?;
        for suite in &suites {
            if suite.units.iter().all(|unit| unit.input.is_err()) {
                let first = suite
                    .units
                    .iter()
                    .find_map(|unit| Some((&*unit.name, &*unit.input.as_ref().err()?.message)));
                return Err(nothing_compiled(&suite.suite.name, first));
            }
        }
        let compilers = compilers::all(&loader, ready, &suites)?;
        let workshop = Workshop {
            cache: &context.cache,
            folder: &experiment.folder,
            limits: experiment.compile_limits,
            fresh: AtomicU64::new(0),
        };
        Ok(Self { context, experiment, loader, suites, compilers, workshop })
    }

    pub fn units(&self) -> impl Iterator<Item = (&LoadedSuite<'a>, &Unit)> {
        self.suites.iter().flat_map(|suite| suite.units.iter().map(move |unit| (suite, unit)))
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.units().filter_map(|(_, unit)| unit.input.as_ref().ok())
    }

    pub fn job<'b>(&'b self, input: &'b Input, policy: usize) -> Job<'b> {
        self.workshop.job(&self.compilers[policy], input, &self.experiment.policies[policy].flags)
    }

    /// A unit under each policy.
    pub fn jobs<'b>(&'b self, input: &'b Input) -> Vec<Job<'b>> {
        (0..self.compilers.len()).map(|policy| self.job(input, policy)).collect()
    }

    /// The units that `keep` chooses, under the policies of `experiment`, with nothing loaded again.
    pub fn narrowed<'b>(
        &'b self,
        experiment: &'b Experiment,
        compilers: Vec<Compiler>,
        keep: impl Fn(&LoadedSuite, &Unit) -> bool,
    ) -> Result<Bench<'b>> {
        let suites = self.suites.iter().map(|suite| LoadedSuite {
            suite: suite.suite,
            setup: suite.setup.clone(),
            units: suite.units.iter().filter(|unit| keep(suite, unit)).cloned().collect(),
        });
        Ok(Bench {
            context: self.context,
            experiment,
            loader: Loader::new(self.context, experiment, self.loader.toolchain)?,
            suites: suites.filter(|suite| !suite.units.is_empty()).collect(),
            compilers,
            workshop: Workshop { fresh: AtomicU64::new(0), ..self.workshop },
        })
    }

    /// The rows of units and functions alone, and [`Tally::texts`].
    pub(crate) fn tabulate(&self, options: Options) -> Result<(Results, Digests)> {
        let (tally, mismatched) = self.evaluate_and_check(self.plan(options)?, options)?;
        let setup = self.setup(options)?;
        let notes = mismatched.iter().map(mismatch).chain(tally.reads.notes(&setup)).collect();
        Ok(tally.finish(self, Setup { notes, ..setup }))
    }

    pub fn run(&self, options: Options) -> Result<Results> {
        let (mut results, texts) = self.tabulate(options)?;
        for LoadedSuite { suite, .. } in &self.suites {
            check_something_compiled(&results, &suite.name, !suite.functions.is_empty())?;
        }
        self.execute_and_time(options, &mut results)?;
        if let Some(request) = &self.experiment.compile_time {
            timing::check_passes_ran(&request.passes, &results.timings)?;
        }
        results.diffs = diffs::collect(self, &results.functions, &texts)?;
        self.note_work(texts.len());
        Ok(results)
    }

    fn plan(&self, options: Options) -> Result<Sharing> {
        if options.plain { Ok(Sharing::default()) } else { Sharing::plan(self) }
    }

    /// Also gives the policies whose shared compiles had to be thrown away.
    fn evaluate_and_check(
        &self,
        mut sharing: Sharing,
        options: Options,
    ) -> Result<(Tally, Vec<Name>)> {
        let mut tally = self.evaluate(&sharing, options)?;
        let mismatches = sharing.find_mismatches(self, &tally.shared)?;
        if !mismatches.is_empty() {
            sharing.exclude(&mismatches);
            drop(tally);
            tally = self.evaluate(&sharing, options)?;
        }
        let names = mismatches.iter().map(|policy| self.experiment.policies[*policy].name.clone());
        Ok((tally, names.collect()))
    }

    fn execute_and_time(&self, options: Options, results: &mut Results) -> Result<()> {
        if options.execute {
            let earlier = results.setup.notes.len();
            execute::run(self, results)?;
            // Into an order that a merge of shards can repeat.
            results.setup.notes[earlier..].sort();
        }
        if let Some(request) = &self.experiment.compile_time {
            results.timings = timing::measure(self, request, &results.units)?;
        }
        Ok(())
    }

    fn note_work(&self, units: usize) {
        let fresh = self.workshop.fresh.load(Ordering::Relaxed) as usize;
        let (units, policies) = (text::count(units, "unit"), self.compilers.len());
        self.context.progress.note(&match fresh {
            0 => format!("Compiled nothing: all of {units} × {policies} came from the cache."),
            _ => format!("Ran {} for {units} × {policies}.", text::count(fresh, "compile")),
        });
    }

    fn evaluate(&self, sharing: &Sharing, options: Options) -> Result<Tally> {
        let cost = |unit: &Unit| unit.input.as_ref().map_or(0, |input| input.module.cost);
        // Longest first, so that no core is left with a long compile at the end.
        let queue = self.units().enumerate().sorted_by_key(|(_, (_, unit))| Reverse(cost(unit)));
        let step =
            self.context.progress.step("Compiling", self.units().map(|(_, unit)| cost(unit)).sum());
        let tally = Mutex::new(Tally::new(self));
        queue.par_bridge().try_for_each(|(place, (suite, unit))| -> Result<()> {
            let report = rows::report(self, sharing, suite, unit, options)?;
            let mut tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
            tally.add(self, place, &suite.suite.name, report);
            step.advance(cost(unit));
            Ok(())
        })?;
        Ok(tally.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// All that is known before any compile.
    fn setup(&self, options: Options) -> Result<Setup> {
        let experiment = self.experiment;
        let policies = experiment.policies.iter().zip(&self.compilers);
        Ok(Setup {
            name: experiment.name.clone(),
            description: experiment.description.clone(),
            spillbench_version: env!("CARGO_PKG_VERSION").into(),
            experiment: experiment.file.text().to_owned(),
            folder: experiment.folder.to_string_lossy().into_owned(),
            verified: options.verify,
            policies: policies
                .map(|(policy, compiler)| compilers::describe(policy, compiler))
                .try_collect()?,
            suites: self.suites.iter().map(|suite| suite.setup.clone()).collect(),
            limits: experiment.limits.clone(),
            gaps: Vec::new(),
            notes: Vec::new(),
        })
    }
}

/// The note on a policy whose shared compiles were thrown away.
pub(crate) fn mismatch(policy: &Name) -> String {
    format!("Shared compiles of {policy} differed from plain ones, so all were compiled plainly.")
}

/// Into an order that a merge of shards can repeat.
pub(crate) fn sort_gaps(Setup { gaps, policies, .. }: &mut Setup) {
    let place = |name: &Name| policies.iter().position(|policy| policy.name == *name);
    gaps.sort_by_cached_key(|gap| (place(&gap.policy), gap.reason.clone()));
}

/// `is_filtered` says that the suite keeps only some functions.
pub(crate) fn check_something_compiled(
    results: &Results,
    suite: &Name,
    is_filtered: bool,
) -> Result<()> {
    let baseline = &results.setup.policies[0].name;
    let mut rows =
        results.units.iter().filter(|row| row.suite == *suite && row.policy == *baseline);
    if !rows.clone().any(|row| matches!(row.status, Status::Ok | Status::Unverified)) {
        let first = rows.find(|row| row.status.is_failure());
        return Err(nothing_compiled(suite, first.map(|row| (&*row.unit, &*row.message))));
    }
    if is_filtered && !results.functions.iter().any(|row| row.origin.suite == *suite) {
        return Err(Error::input(format!(
            "no function of suite `{suite}` matches its `functions`"
        ))
        .help("the patterns match whole symbols, not demangled, as in \"arm_fir_*\""));
    }
    Ok(())
}

fn nothing_compiled(suite: &str, first: Option<(&str, &str)>) -> Error {
    let cause = first
        .map_or("it has no input for llc".into(), |(unit, message)| format!("{unit}: {message}"));
    Error::input(format!("nothing in suite `{suite}` compiled\n{cause}")).help(
        "correct the input, or its flags: `cflags` (--cflag in `compare`) choose a source's target",
    )
}
