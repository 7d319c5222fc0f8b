//! Runs an experiment: every unit under every policy, into [`Results`].

pub(crate) mod compilers;
mod diffs;
mod rows;
mod sharing;
mod trial;

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;
use rayon::prelude::*;

use self::rows::UnitReport;
use self::sharing::Sharing;
use crate::compile::{Job, Workshop};
use crate::digest::Digest;
use crate::experiment::Experiment;
use crate::results::{Results, Setup, Status};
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
                return Err(nothing_compiled(suite, first));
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

    /// The rows of units and functions alone, and each unit's [`UnitReport::texts`].
    pub(crate) fn tabulate(&self, options: Options) -> Result<(Results, Vec<Vec<Option<Digest>>>)> {
        let mut sharing = if options.plain { Sharing::default() } else { Sharing::plan(self)? };
        let mut reports = self.evaluate(&sharing, options)?;
        let mismatches = sharing.find_mismatches(self, &reports)?;
        let mut notes = (mismatches.iter().map(|policy| &self.experiment.policies[*policy].name))
            .map(|name| format!("Shared compiles of {name} differed from plain ones, so all were compiled plainly."))
            .collect_vec();
        if !mismatches.is_empty() {
            sharing.exclude(&mismatches);
            reports = self.evaluate(&sharing, options)?;
        }
        notes.extend(rows::unread_options(self, &reports));
        let setup = Setup { notes, ..self.setup(options, &reports)? };
        let mut results = Results { setup, ..Results::default() };
        let mut texts = Vec::new();
        for report in reports {
            results.units.extend(report.units);
            results.functions.extend(report.functions);
            texts.push(report.texts);
        }
        Ok((results, texts))
    }

    pub fn run(&self, options: Options) -> Result<Results> {
        let (mut results, texts) = self.tabulate(options)?;
        self.suites.iter().try_for_each(|suite| self.check_something_compiled(suite, &results))?;
        if options.execute {
            execute::run(self, &mut results)?;
        }
        results.diffs = diffs::collect(self, &results.functions, &texts)?;
        if let Some(request) = &self.experiment.compile_time {
            results.timings = timing::measure(self, request, &results.units)?;
        }
        let fresh = self.workshop.fresh.load(Ordering::Relaxed) as usize;
        let (units, policies) = (text::count(texts.len(), "unit"), self.compilers.len());
        self.context.progress.note(&match fresh {
            0 => format!("Compiled nothing: all of {units} × {policies} came from the cache."),
            _ => format!("Ran {} for {units} × {policies}.", text::count(fresh, "compile")),
        });
        Ok(results)
    }

    /// A report per unit, in the order of [`Self::units`].
    fn evaluate(&self, sharing: &Sharing, options: Options) -> Result<Vec<UnitReport>> {
        let cost = |unit: &Unit| unit.input.as_ref().map_or(0, |input| input.module.cost);
        // Longest first, so that no core is left with a long compile at the end.
        let queue = self.units().enumerate().sorted_by_key(|(_, (_, unit))| Reverse(cost(unit)));
        let step =
            self.context.progress.step("Compiling", self.units().map(|(_, unit)| cost(unit)).sum());
        let evaluate = |(index, (suite, unit))| {
            let report = rows::report(self, sharing, suite, unit, options);
            step.advance(cost(unit));
            report.map(|report| (index, report))
        };
        let mut reports: Vec<_> = queue.par_bridge().map(evaluate).collect::<Result<_>>()?;
        reports.sort_unstable_by_key(|(index, _)| *index);
        Ok(reports.into_iter().map(|(_, report)| report).collect())
    }

    fn setup(&self, options: Options, reports: &[UnitReport]) -> Result<Setup> {
        let experiment = self.experiment;
        let policies = experiment.policies.iter().zip(&self.compilers).enumerate();
        let counters = |index: usize| {
            reports.iter().filter_map(move |report| report.counters.get(index)).flatten()
        };
        Ok(Setup {
            name: experiment.name.clone(),
            description: experiment.description.clone(),
            spillbench_version: env!("CARGO_PKG_VERSION").into(),
            experiment: experiment.file.text().to_owned(),
            folder: experiment.folder.to_string_lossy().into_owned(),
            verified: options.verify,
            policies: policies
                .map(|(index, (policy, compiler))| {
                    compilers::describe(policy, compiler, counters(index))
                })
                .try_collect()?,
            suites: self.suites.iter().map(|suite| suite.setup.clone()).collect(),
            limits: experiment.limits.clone(),
            gaps: rows::gaps(experiment, reports),
            notes: Vec::new(),
        })
    }

    fn check_something_compiled(&self, suite: &LoadedSuite, results: &Results) -> Result<()> {
        let name = &suite.suite.name;
        let baseline = &self.experiment.policies[0].name;
        let mut rows =
            results.units.iter().filter(|row| row.suite == *name && row.policy == *baseline);
        if !rows.clone().any(|row| matches!(row.status, Status::Ok | Status::Unverified)) {
            let first = rows.find(|row| row.status.is_failure());
            return Err(nothing_compiled(suite, first.map(|row| (&*row.unit, &*row.message))));
        }
        if !suite.suite.functions.is_empty()
            && !results.functions.iter().any(|row| row.suite == *name)
        {
            let error =
                Error::input(format!("no function of suite `{name}` matches its `functions`"));
            return Err(
                error.help("the patterns match whole symbols, not demangled, as in \"arm_fir_*\"")
            );
        }
        Ok(())
    }
}

fn nothing_compiled(suite: &LoadedSuite, first: Option<(&str, &str)>) -> Error {
    let cause = first
        .map_or("it has no input for llc".into(), |(unit, message)| format!("{unit}: {message}"));
    Error::input(format!("nothing in suite `{}` compiled\n{cause}", suite.suite.name))
        .help("correct the input, or the suite's `flags`")
}
