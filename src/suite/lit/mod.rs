//! Lit suites: each RUN line that calls llc becomes a unit, or is skipped with its reason.

mod check;
mod directives;
mod runner;
mod shell;
mod units;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

pub use self::check::Check;
use self::directives::Directives;
use self::runner::{Programs, SYSTEM_PROGRAMS, without_not};
use self::units::{Line, TestFile};
use super::module::Opener;
use super::{Loader, Unit, paths};
use crate::experiment::{Span, Suite};
use crate::process::Invocation;
use crate::{Result, text};

const EXTENSIONS: [&str; 3] = ["ll", "mir", "test"];

pub(super) fn units(
    loader: &Loader,
    suite: &Suite,
    opener: &Opener,
    paths: &[(String, Span)],
) -> Result<Vec<Unit>> {
    let features = features(&loader.reference.llc.invocation)?;
    let read = |(name, path): (String, PathBuf)| {
        let directives = Directives::read(&text::read(&path)?);
        let objection = directives.objection(&features);
        let lines = directives.runs.into_iter().map(|(number, text)| Line {
            number,
            pipelines: shell::parse(&text),
            text,
        });
        Ok(TestFile { name, path, objection, lines: lines.collect() })
    };
    let tests: Vec<TestFile> =
        find(loader, paths)?.into_par_iter().map(read).collect::<Result<_>>()?;
    let programs = Arc::new(programs(loader, &tests)?);
    let units = tests
        .into_par_iter()
        .map(|test| test.units(suite, opener, &programs))
        .collect::<Result<Vec<_>>>()?;
    Ok(units.into_iter().flatten().collect())
}

/// A path that is not beside the experiment is looked for in LLVM's source.
fn find(loader: &Loader, paths: &[(String, Span)]) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for (pattern, span) in paths {
        let mut found = paths::expand(&loader.experiment.folder, pattern, &EXTENSIONS)?;
        if found.is_empty() && pattern.starts_with("llvm/") {
            found = paths::expand(&loader.toolchain.test_root()?, pattern, &EXTENSIONS)?;
        }
        if found.is_empty() {
            let error = loader.experiment.error_at(span, format!("`{pattern}` holds no test"));
            return Err(error.help("give a path relative to the experiment's file, or one such as llvm/test/CodeGen/ARM"));
        }
        files.extend(
            found.into_iter().filter(|(name, _)| !name.split('/').any(|part| part == "Inputs")),
        );
    }
    Ok(files.into_iter().unique_by(|(_, path)| path.clone()).collect())
}

/// The programs that the tests name and that we know to be LLVM's or harmless.
fn programs(loader: &Loader, tests: &[TestFile]) -> Result<Programs> {
    let lines =
        tests.iter().flat_map(|test| &test.lines).filter_map(|line| line.pipelines.as_ref().ok());
    let names: BTreeSet<&String> =
        lines.flatten().flatten().filter_map(|command| without_not(command).first()).collect();
    let mut programs = Programs::new();
    for name in names {
        let invocation = match name.as_str() {
            "FileCheck" | "opt" | "count" | "split-file" => Some(loader.tool(name)?.invocation),
            _ if name.starts_with("llvm-") && !name.contains('/') => {
                loader.tool(name).ok().map(|tool| tool.invocation)
            }
            _ => SYSTEM_PROGRAMS
                .contains(&name.as_str())
                .then(|| which::which(name).ok())
                .flatten()
                .map(Invocation::new),
        };
        programs.extend(invocation.map(|invocation| (name.clone(), invocation)));
    }
    Ok(programs)
}

/// The features that lit would give an llc, as far as its `--version` tells.
fn features(llc: &Invocation) -> Result<BTreeSet<String>> {
    let version = llc.clone().arg("--version").output()?;
    let mut features =
        BTreeSet::from([format!("system-{}", std::env::consts::OS), "default_triple".into()]);
    features.extend(version.contains("with assertions").then(|| "asserts".into()));
    for line in version.lines().map(str::trim) {
        features
            .extend(line.strip_prefix("Default target: ").map(|triple| format!("target={triple}")));
        let backend = line.split_once(" - ").and_then(|(name, _)| crate::triple::backend(name));
        features
            .extend(backend.map(|backend| format!("{}-registered-target", backend.to_lowercase())));
    }
    Ok(features)
}
