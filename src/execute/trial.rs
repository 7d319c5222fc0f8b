//! One suite's workloads on one core, under every policy: compile, link and run, through the cache.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;

use super::emulate::{Emulation, Ending};
use super::machine::{Board, Machine};
use super::program::{Layout, Linker};
use super::reach::Pruner;
use crate::compile::{Job, RESULTS};
use crate::context::Step;
use crate::dataset::Harness;
use crate::digest::Digest;
use crate::error::IoResultExt;
use crate::failure::Failure;
use crate::llc_flags::LlcFlags;
use crate::results::UnitRow;
use crate::run::Bench;
use crate::suite::{Input, LoadedSuite, Module};
use crate::toolchain::Tool;
use crate::{Error, Result};

/// The most instructions that a workload may take under the baseline: some seconds of QEMU.
const BASELINE_BUDGET: u64 = 1_000_000_000;
/// A policy has hung once it takes this many times as long as the baseline's longest workload.
const HANG_FACTOR: u64 = 100;

pub struct Tools<'a> {
    pub machine: Machine,
    pub lld: Tool,
    pub pruner: Pruner<'a>,
}

/// By suite and unit: its place among all units, and its row under each policy.
pub type UnitRows<'a> = HashMap<(&'a str, &'a str), (usize, &'a [UnitRow])>;

/// The part of a unit that the workloads reach.
pub struct Part<'a> {
    input: Input,
    pub index: usize,
    pub rows: &'a [UnitRow],
}

pub struct Trial<'a> {
    pub bench: &'a Bench<'a>,
    pub suite: &'a LoadedSuite<'a>,
    pub parts: Vec<Part<'a>>,
    pub linker: Linker<'a>,
}

/// What became of one policy's program.
#[derive(Clone)]
pub enum Attempt {
    /// Each workload's name, its ending, and a shell line that runs the program from there.
    Ran(Vec<(String, Ending, String)>),
    /// A unit that it needs has failed already, as this says.
    Skipped(String),
    Unbuilt(Failure),
}

type Objects = Vec<Vec<u8>>;

impl<'a> Trial<'a> {
    pub fn prepare(
        bench: &'a Bench,
        tools: &'a Tools,
        suite: &'a LoadedSuite,
        harness: &'a Harness,
        rows: &UnitRows<'a>,
    ) -> Result<Self> {
        let units = suite.units.iter().filter_map(|unit| Some((unit, unit.input.as_ref().ok()?)));
        let units = units.filter(|(_, input)| input.target() == harness.target).collect_vec();
        let modules = units.iter().map(|(_, input)| &input.module).collect_vec();
        let parts =
            tools.pruner.reached(&harness.irs, &modules)?.into_iter().map(|(at, module)| {
                let (unit, input) = units[at];
                let (index, rows) = rows[&(&*suite.suite.name, &*unit.name)];
                Part { input: Input::as_given(module, input.flags.clone()), index, rows }
            });
        let drivers = harness.irs.par_iter().map(|ir| driver_object(bench, harness.target, ir));
        let linker = Linker {
            cache: &bench.context.cache,
            lld: &tools.lld,
            machine: &tools.machine,
            board: Board::of(harness.target),
            script: &harness.linker_script,
            drivers: drivers.collect::<Result<_>>()?,
        };
        Ok(Self { bench, suite, parts: parts.collect(), linker })
    }

    /// An attempt for each policy, or the baseline's alone if that could not run.
    pub fn run(&self, step: &dyn Step) -> Result<Vec<Attempt>> {
        let policies = self.bench.compilers.len();
        let objects = match self.objects(0, &[])? {
            Ok(objects) => objects,
            Err(attempt) => return self.without_baseline(attempt),
        };
        let baseline = self.link_and_run(&objects, BASELINE_BUDGET)?;
        let Attempt::Ran(workloads) = &baseline else { return self.without_baseline(baseline) };
        if workloads.is_empty() {
            return Err(self.error("its drivers define no workload").help("add a WORKLOAD"));
        }
        step.advance(1);
        let completed = workloads.iter().filter_map(|(_, ending, _)| ending.as_ref().ok());
        let budget = HANG_FACTOR * completed.map(|run| run.all_instructions).max().unwrap_or(0);
        let attempt = |policy| {
            let attempt = match self.objects(policy, &objects)? {
                Ok(own) if own == objects => baseline.clone(),
                Ok(own) => self.link_and_run(&own, budget)?,
                Err(attempt) => attempt,
            };
            step.advance(1);
            Ok(attempt)
        };
        let others: Vec<_> = (1..policies).into_par_iter().map(attempt).collect::<Result<_>>()?;
        Ok([vec![baseline], others].concat())
    }

    /// A unit that fails is a row already, but a program that does not link is a fault of the recipe.
    fn without_baseline(&self, attempt: Attempt) -> Result<Vec<Attempt>> {
        let Attempt::Unbuilt(Failure { log, .. }) = attempt else { return Ok(vec![attempt]) };
        Err(self
            .error(&format!("the baseline's program cannot be built\n{log}"))
            .help("define what is missing in a driver, or pass --no-execute"))
    }

    fn error(&self, message: &str) -> Error {
        let (suite, target) = (&self.suite.suite.name, self.linker.board.target);
        Error::input(format!("cannot execute suite `{suite}` on {target}: {message}"))
    }

    /// Whether a policy's code for a part may differ from the baseline's.
    pub fn may_differ(&self, part: &Part, policy: usize) -> bool {
        // A suite that keeps only some functions has not compared the others.
        part.rows[policy].changed || !self.suite.suite.functions.is_empty()
    }

    fn objects(&self, policy: usize, baseline: &[Vec<u8>]) -> Result<Result<Objects, Attempt>> {
        let mut rows = self.parts.iter().map(|part| &part.rows[policy]);
        if let Some(row) = rows.find(|row| row.status.is_failure()) {
            return Ok(Err(Attempt::Skipped(format!("{} failed: {}", row.unit, row.message))));
        }
        let objects = self.parts.par_iter().enumerate().map(|(index, part)| {
            match baseline.get(index).filter(|_| !self.may_differ(part, policy)) {
                Some(same) => Ok(Ok(same.clone())),
                None => object(&self.bench.job(&part.input, policy)),
            }
        });
        let objects: Vec<_> = objects.collect::<Result<_>>()?;
        Ok(objects.into_iter().try_collect().map_err(Attempt::Unbuilt))
    }

    fn link_and_run(&self, objects: &[Vec<u8>], budget: u64) -> Result<Attempt> {
        let Linker { cache, lld, machine, board, script, drivers } = &self.linker;
        let inputs = (Digest::of(&(drivers, objects)), Digest::of_file(script)?);
        let key =
            Digest::of(&(*super::SOURCE, lld.identity, machine.identity, board.target, inputs));
        let program: Vec<u8> = match cache.load(RESULTS, key) {
            Some(program) => program,
            None => match self.linker.link(objects)? {
                Ok(program) => cache.store(RESULTS, key, &program).map(|()| program)?,
                Err(failure) => return Ok(Attempt::Unbuilt(failure)),
            },
        };
        let layout = Layout::read(&program).ok_or_else(|| {
            self.error("its table of workloads cannot be read").help("define each with WORKLOAD")
        })?;
        let program = cache.keep("programs", "elf", &program)?;
        let emulation = Emulation { machine, board, program: &program, layout: &layout, budget };
        let endings = cache.remember(RESULTS, Digest::of(&(key, budget)), || {
            emulation.run(cache.scratch()?.path())
        })?;
        let workloads = layout.workloads.iter().zip(endings).enumerate();
        let workloads = workloads.map(|(index, (name, ending))| {
            (name.clone(), ending, emulation.invocation(index).to_string())
        });
        Ok(Attempt::Ran(workloads.collect()))
    }
}

/// Every policy is linked with the same drivers, which the unpatched llc compiles.
fn driver_object(bench: &Bench, target: &str, ir: &Path) -> Result<Vec<u8>> {
    let (path, digest) = (ir.to_owned(), Digest::of_file(ir)?);
    let module = Module { path, digest, is_mir: false, cost: 0, facts: Default::default() };
    let input = Input::as_given(module, LlcFlags(vec![format!("-mcpu={target}")]));
    let job = bench.workshop.job(&bench.loader.reference, &input, &LlcFlags::default());
    object(&job)?.map_err(|failure| {
        Error::input(format!("llc cannot compile a driver for {target}: {}", failure.message))
            .help("correct the driver, or pass --no-execute")
    })
}

fn object(job: &Job) -> Result<Result<Vec<u8>, Failure>> {
    let compile = || {
        let scratch = job.workshop.cache.scratch()?;
        let output = scratch.path().join("out.o");
        // With a section for each function, the linker drops those that nothing calls.
        let flags = ["-filetype=obj", "-function-sections"];
        let llc = job.invocation().without_symbolizer().args(flags).arg("-o").arg(&output);
        match Failure::of(&llc.run(job.workshop.limits)?)? {
            Some(failure) => Ok(Err(failure.repeated_by(job.command(&flags)))),
            None => fs::read(&output).cannot("read", &output).map(Ok),
        }
    };
    job.remember(&(*super::SOURCE, "object"), compile, |object| object.as_ref().err())
}
