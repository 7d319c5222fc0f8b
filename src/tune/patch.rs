//! defaults.patch: the winner as new `cl::init` values, and the check that it gives the same code.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use similar::TextDiff;

use super::record::{self, Record};
use super::space::Space;
use super::{PATCH, WINNER, judge, words};
use crate::Result;
use crate::compare::figures::{count, list};
use crate::compare::{self, Outcome};
use crate::error::IoResultExt;
use crate::experiment::{Experiment, Policy};
use crate::report::terminal::wrapped_at;
use crate::run::{Bench, Options, compilers};
use crate::toolchain::{Build, Tree};

/// `git am` needs an author, whom `git commit --amend --reset-author` replaces.
const HEADER: &str = "From 0000000000000000000000000000000000000000 Mon Sep 17 00:00:00 2001\n\
    From: spillbench <spillbench@localhost>\n\
    Content-Type: text/plain; charset=UTF-8\n";
const MESSAGE_WIDTH: usize = 72;

/// A mail that `git am` applies to `source`, which has the baseline's patches already.
pub fn write(record: &Record, space: &Space, source: &Tree, baseline: &Policy) -> Result<String> {
    let point = &record.winning().expect("only a winner has a patch").point;
    let mut edits: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, axis, value) in record::changes(&space.axes, point) {
        let edit = space.declarations[index].edit(value).expect("the space checked its values");
        edits.entry(&axis.file).or_default().push(edit);
    }
    let mut diffs = String::new();
    for (file, edits) in edits {
        let before = source.text(file.trim_start_matches("llvm/"))?;
        let mut after = before.clone();
        for (range, text) in edits.into_iter().sorted_by_key(|(range, _)| Reverse(range.start)) {
            after.replace_range(range, &text);
        }
        let [old, new] = ["a", "b"].map(|side| format!("{side}/{file}"));
        let diff = TextDiff::from_lines(&before, &after);
        diffs += &format!("diff --git {old} {new}\n{}", diff.unified_diff().header(&old, &new));
    }
    Ok(format!("{HEADER}{}\n---\n{diffs}", message(record, point, baseline)))
}

fn message(record: &Record, point: &[usize], baseline: &Policy) -> String {
    let changes = record::changes(&record.axes, point).collect_vec();
    let folders = changes.iter().map(|(_, axis, _)| {
        let path = axis.file.trim_start_matches("llvm/lib/").trim_start_matches("Target/");
        path.split('/').next().unwrap_or(path)
    });
    let subject = match changes.as_slice() {
        [(_, axis, _)] => format!("Change the default of {}", axis.flag),
        _ => format!("Change the defaults of {} options", changes.len()),
    };
    // Indented, no text of the user's can pass for the start of the diff.
    let items = |items: Vec<String>| {
        let item = |text: &String| wrapped_at(MESSAGE_WIDTH, text, "    ").split_off(2);
        items.iter().map(item).join("\n")
    };
    let prose = |text: &str| {
        let lines = wrapped_at(MESSAGE_WIDTH, text, "");
        let is_marker =
            |line: &str| ["---", "diff -", "Index: "].iter().any(|m| line.starts_with(m));
        lines
            .lines()
            .map(|line| format!("{}{line}", if is_marker(line) { " " } else { "" }))
            .join("\n")
    };
    let settings = changes
        .iter()
        .map(|(_, axis, value)| format!("{}: {value}, was {}", axis.flag, axis.label(axis.today)));
    let mut parts = vec![
        // `git am` would strip a tag in brackets.
        format!("Subject: [PATCH] {}: {subject}", folders.unique().join(", ")),
        items(settings.collect()),
        prose(&format!(
            "On projects that the search never saw ({}):",
            list(&record.held_out_suites, 12)
        )),
        items(record.held_out.iter().map(|target| words::evidence(record, target)).collect()),
        prose(&words::method(record)),
    ];
    if !record.limits.is_empty() {
        parts.extend(["It keeps within these limits:".into(), items(words::limits(record))]);
    }
    let flags = (!baseline.flags.0.is_empty())
        .then(|| format!(" Every compile had {}.", baseline.flags.0.join(" ")));
    let names =
        baseline.patches.iter().filter_map(|path| Some(path.file_name()?.to_string_lossy()));
    let patches =
        (!baseline.patches.is_empty()).then(|| format!(" Apply this after {}.", list(names, 12)));
    parts.push(prose(&format!(
        "The figures are static counts from LLVM {} and spillbench {}. The changed code passed the \
         machine verifier.{}{}",
        record.llvm_version,
        record.spillbench_version,
        flags.unwrap_or_default(),
        patches.unwrap_or_default(),
    )));
    parts.extend((!record.notes.is_empty()).then(|| items(record.notes.clone())));
    parts.join("\n\n")
}

/// Builds the patch, and compiles every unit with it and none of `flags`.
/// Says how that differs from the winner's code, if it does.
pub fn check(
    bench: &Bench,
    flags: &[String],
    patch: &str,
    options: Options,
) -> Result<Option<String>> {
    let scratch = bench.context.cache.scratch()?;
    let path = scratch.path().join(PATCH);
    std::fs::write(&path, patch).cannot("write", &path)?;
    let baseline = &bench.experiment.policies[0];
    let patches = [baseline.patches.clone(), vec![path]].concat();
    let backends = compilers::backends(&bench.suites);
    let build = Build { patches: patches.clone(), backends, ..Build::default() };
    let patched = match bench.loader.toolchain.patched(&build) {
        Ok(patched) => patched,
        Err(error) => return Ok(Some(format!("the patch does not build: {error}"))),
    };
    let policies = vec![
        judge::policy(baseline, WINNER, flags),
        Policy { patches, ..judge::policy(baseline, PATCH, &[]) },
    ];
    let experiment = Experiment { policies, ..bench.experiment.clone() };
    let bench =
        bench.narrowed(&experiment, vec![bench.compilers[0].clone(), patched], |_, _| true)?;
    let (results, _) = bench.tabulate(Options { verify: false, ..options })?;
    let outcomes = compare::compare(&results)?.outcomes;
    let units = results.units.iter().zip(outcomes);
    let differing = units.filter(|(row, outcome)| row.changed || *outcome == Outcome::Broken);
    let differing = differing.map(|(row, _)| &row.unit).collect_vec();
    Ok(differing.first().map(|first| {
        format!(
            "the patch does not give the winner's code in {}, such as {first}. See where LLVM reads \
             {}: it may prefer a target's own value unless the flag is given.",
            count(differing.len(), "unit"),
            if flags.len() == 1 { "the option" } else { "the options" },
        )
    }))
}
