//! Runs each policy's ARM code under QEMU, to count its instructions and check its answers.
//! See `docs/execution.md`.

mod emulate;
mod machine;
mod program;
mod reach;
mod rows;
mod trial;

use std::collections::HashMap;
use std::sync::LazyLock;

use include_dir::include_dir;
use rayon::prelude::*;

use self::machine::Machine;
use self::reach::Pruner;
use self::trial::{Tools, Trial};
use crate::Result;
use crate::digest::Digest;
use crate::experiment::Inputs;
use crate::failure::Failure;
use crate::results::{Results, UnitRow};
use crate::run::Bench;

/// An edit to this module must retire the cache entries that it made.
static SOURCE: LazyLock<Digest> =
    LazyLock::new(|| Digest::of_embedded(&include_dir!("$CARGO_MANIFEST_DIR/src/execute")));

/// Adds the workloads of the suites that ask for them, and marks the units that gave wrong results.
pub fn run(bench: &Bench, results: &mut Results) -> Result<()> {
    let Bench { context, loader, .. } = bench;
    let mut harnesses = Vec::new();
    for suite in bench.suites.iter().filter(|suite| suite.suite.execute) {
        if let Inputs::Dataset { recipe, targets, .. } = &suite.suite.inputs {
            let built = recipe.harnesses(context, loader.toolchain, targets)?;
            harnesses.extend(built.into_iter().map(|harness| (suite, harness)));
        }
    }
    if harnesses.is_empty() {
        return Ok(());
    }
    let (opt, nm) = (loader.tool("opt")?, loader.tool("llvm-nm")?);
    let tools = Tools {
        machine: Machine::find_or_fetch(context)?,
        lld: loader.tool("ld.lld")?,
        pruner: Pruner { cache: &context.cache, opt, nm },
    };

    let policies = bench.compilers.len();
    let rows = results.units.chunks(policies).enumerate();
    let units: HashMap<_, _> =
        rows.map(|(index, rows)| ((&*rows[0].suite, &*rows[0].unit), (index, rows))).collect();
    let step = context.progress.step("Executing", (harnesses.len() * policies) as u64);
    let findings = harnesses.par_iter().map(|(suite, harness)| {
        let trial = Trial::prepare(bench, &tools, suite, harness, &units)?;
        Ok(rows::findings(&trial, &trial.run(&*step)?))
    });
    for findings in findings.collect::<Result<Vec<_>>>()? {
        results.workloads.extend(findings.workloads);
        results.setup.notes.extend(findings.notes);
        for (index, failure) in findings.blamed {
            let row = &mut results.units[index];
            let Failure { status, message, log, command } = failure;
            *row = UnitRow { status, message, log, command, checks_broken: false, ..row.clone() };
        }
    }
    Ok(())
}
