//! Gets each policy its llc, and checks that the llc knows the policy's flags.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use rayon::prelude::*;

use crate::digest::Digest;
use crate::experiment::{Experiment, Policy, Span};
use crate::llc_flags::LlcFlags;
use crate::process::Limits;
use crate::results::{PatchSetup, PolicySetup};
use crate::suite::{LoadedSuite, Loader};
use crate::toolchain::{Build, Compiler};
use crate::{Result, text, triple};

/// The compiler of each policy that needs no build.
pub fn unpatched(loader: &Loader) -> Result<Vec<Option<Compiler>>> {
    let policies = &loader.experiment.policies;
    let mut found = HashMap::from([(&policies[0].llc, loader.reference.clone())]);
    for llc in policies.iter().filter(|policy| policy.patches.is_empty()).map(|policy| &policy.llc)
    {
        if !found.contains_key(llc) {
            found.insert(
                llc,
                llc.as_deref().map_or_else(
                    || loader.toolchain.stock(),
                    |llc| loader.toolchain.compiler_at(llc),
                )?,
            );
        }
    }
    let compilers = policies
        .iter()
        .map(|policy| policy.patches.is_empty().then(|| found[&policy.llc].clone()))
        .collect_vec();
    check_flags(loader.experiment, &compilers)?;
    Ok(compilers)
}

/// Builds the compilers that `ready` lacks.
pub fn all(
    loader: &Loader,
    ready: Vec<Option<Compiler>>,
    suites: &[LoadedSuite],
) -> Result<Vec<Compiler>> {
    let policies = &loader.experiment.policies;
    let mut built = HashMap::new();
    for patches in
        policies.iter().map(|policy| &policy.patches).filter(|patches| !patches.is_empty()).unique()
    {
        let build =
            Build { patches: patches.clone(), backends: backends(suites), ..Build::default() };
        built.insert(patches, loader.toolchain.patched(&build)?);
    }
    let patched = policies.iter().map(|policy| built.get(&policy.patches).cloned()).collect_vec();
    check_flags(loader.experiment, &patched)?;
    Ok(ready.into_iter().zip(patched).filter_map(|(ready, patched)| ready.or(patched)).collect())
}

/// The back ends that the suites need, or none, meaning all, if one is not known.
pub fn backends(suites: &[LoadedSuite]) -> BTreeSet<String> {
    let inputs =
        suites.iter().flat_map(|suite| &suite.units).filter_map(|unit| unit.input.as_ref().ok());
    inputs
        .map(|input| triple::backend(&input.triple).map(String::from))
        .collect::<Option<_>>()
        .unwrap_or_default()
}

fn check_flags(experiment: &Experiment, compilers: &[Option<Compiler>]) -> Result<()> {
    let mut checks: Vec<(&Compiler, &LlcFlags, &Span)> = Vec::new();
    for (policy, compiler) in experiment.policies.iter().zip(compilers) {
        let Some(compiler) = compiler else { continue };
        checks.push((compiler, &policy.flags, &policy.span));
        checks.extend(experiment.suites.iter().map(|suite| (compiler, &suite.flags, &suite.span)));
    }
    let distinct = checks
        .into_iter()
        .filter(|(_, flags, _)| !flags.0.is_empty())
        .unique_by(|(compiler, flags, _)| (compiler.llc.identity, *flags));
    let results: Vec<_> = distinct
        .collect_vec()
        .into_par_iter()
        .map(|(compiler, flags, span)| check(experiment, compiler, flags, span))
        .collect();
    results.into_iter().collect()
}

fn check(
    experiment: &Experiment,
    compiler: &Compiler,
    flags: &LlcFlags,
    span: &Span,
) -> Result<()> {
    // llc complains of flags first. If it has no complaint, the triple stops it with an "error".
    let invocation = compiler.llc.invocation.clone().arg("-").args(&flags.0).args([
        "-mtriple=none",
        "-o",
        "/dev/null",
    ]);
    let finished = invocation.in_folder(&experiment.folder).run(Limits::default())?;
    let log = finished.log();
    let mut complaints = log
        .lines()
        .filter_map(|line| Some(line.split_once(": ")?.1))
        .filter(|line| !line.starts_with("warning") && !line.starts_with("error"));
    let Some(first) = complaints.next() else { return Ok(()) };
    let error = experiment.error_at(
        span,
        format!(
            "llc {} refuses these flags: {}",
            compiler.version,
            first.split("  Try:").next().unwrap_or(first)
        ),
    );
    Err(error.help(complaints.find(|line| line.starts_with("Did you mean")).map_or_else(
        || "write one flag to a string; a flag that a patch adds needs that patch; `llc --help-hidden` lists the rest".into(),
        |suggestion| suggestion.replacen('D', "d", 1),
    )))
}

pub fn describe(policy: &Policy, compiler: &Compiler) -> Result<PolicySetup> {
    let patch = |path: &std::path::PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(PatchSetup { name, hash: Digest::of_bytes(text::read(path)?.as_bytes()).to_string() })
    };
    Ok(PolicySetup {
        name: policy.name.clone(),
        flags: policy.flags.0.clone(),
        patches: policy.patches.iter().map(patch).collect::<Result<_>>()?,
        llc: compiler.llc.invocation.program.to_string_lossy().into_owned(),
        llvm_version: compiler.version.clone(),
        expect_broken: policy.expect_broken,
        counters: BTreeMap::new(),
    })
}
