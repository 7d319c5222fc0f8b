//! Writes a reduced regression as a lit test.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::Regex;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::Case;
use crate::compare::Measure;
use crate::error::IoResultExt;
use crate::process::quote;
use crate::results::Listing;
use crate::{Error, Result};

const PREFIXES: [&str; 2] = ["BASELINE", "POLICY"];
/// Enough to show the difference, and few enough that other changes to LLVM leave the test alone.
const CHECKS_PER_SIDE: usize = 8;

/// IR without the comments and blank lines that LLVM's printer adds.
pub fn tidy(ir: &str) -> String {
    let lines = ir.lines().filter(|line| {
        !line.is_empty() && !line.starts_with(';') && !line.starts_with("source_filename")
    });
    lines.map(|line| line.split("; preds = ").next().unwrap_or(line).trim_end()).join("\n") + "\n"
}

pub fn write(case: &Case, ir: &str, metric: Measure, [before, after]: [f64; 2]) -> Result<String> {
    let jobs = case.jobs();
    let policies = [0, case.policy].map(|policy| &case.bench.experiment.policies[policy]);
    let mut header = Vec::new();
    for (job, prefix) in jobs.iter().zip(PREFIXES) {
        let flags = job.flags.0.iter().map(|flag| quote(flag).replace('%', "%%") + " ").join("");
        header.push(format!("RUN: llc {flags}< %s | FileCheck %s --check-prefix={prefix}"));
    }
    header.push(format!("{metric} goes from {} to {}.", round(before), round(after)));
    let mut patches = policies
        .iter()
        .flat_map(|policy| &policy.patches)
        .unique()
        .filter_map(|patch| patch.file_name())
        .map(|name| name.display());
    header.extend(
        Some(patches.join(" and "))
            .filter(|names| !names.is_empty())
            .map(|names| format!("Measured with {names}.")),
    );

    let [baseline, policy] = jobs.each_ref().map(|job| {
        let compiled = job.compile()?.map_err(|_| case.is_one_sided())?;
        Ok(job
            .listings(compiled.text)?
            .remove(case.symbol)
            .ok_or_else(|| case.is_one_sided())?
            .listing)
    });
    let listings = [baseline?, policy?];
    let outputs = jobs.each_ref().map(|job| job.invocation().output());
    let outputs = [outputs[0].clone()?, outputs[1].clone()?];
    // If the busiest differing lines do not tell the two apart, every instruction is checked.
    for most in [Some(CHECKS_PER_SIDE), None] {
        let checks =
            checks(&listings, most).into_iter().zip(PREFIXES).flat_map(|(lines, prefix)| {
                let label = format!("{prefix}-LABEL: {}{{{{\"?}}}}:", case.symbol);
                std::iter::once(label)
                    .chain(lines.into_iter().map(move |line| format!("{prefix}: {line}")))
            });
        let test = header
            .iter()
            .cloned()
            .chain(checks)
            .map(|line| format!("; {}\n", line.replace('\n', " ")))
            .join("")
            + "\n"
            + ir;
        let passes =
            |side: usize, output: usize| passes(case, &test, PREFIXES[side], &outputs[output]);
        if passes(0, 0)? && passes(1, 1)? && !(passes(1, 0)? && passes(0, 1)?) {
            return Ok(test);
        }
    }
    Err(Error::input(format!("no CHECK lines match {} and tell its two sides apart", case.symbol))
        .help("try another --metric, or rename the function to a plain symbol"))
}

fn round(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

/// Each line that a test could check, with how much it matters.
fn checkable(listing: &Listing) -> Vec<(String, f64)> {
    static LABEL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\.L\d+").expect("the pattern is valid"));
    let (mut lines, mut depth) = (Vec::new(), 0);
    for block in &listing.blocks {
        let frequency = block.frequency.unwrap_or(1.0);
        // Without llc's comment on a loop, an instruction that only moved into it would not show.
        if std::mem::replace(&mut depth, block.loop_depth) < depth {
            lines.push((format!("Depth={depth}"), frequency));
        }
        lines.extend(block.lines.iter().filter(|line| !line.text.starts_with('.')).map(|line| {
            let weight = if line.mark.is_some() { 100.0 } else { 1.0 };
            (LABEL.replace_all(&line.text, "{{.*}}").into_owned(), weight * frequency)
        }));
    }
    lines
}

/// For each side, the `most` busiest instructions that the other lacks, or else all, in order.
fn checks(listings: &[Arc<Listing>; 2], most: Option<usize>) -> [Vec<String>; 2] {
    let lines = listings.each_ref().map(|listing| checkable(listing));
    let texts = lines.each_ref().map(|lines| lines.iter().map(|(text, _)| text).collect_vec());
    let mut chosen = [Vec::new(), Vec::new()];
    for (tag, old, new) in capture_diff_slices(Algorithm::Myers, &texts[0], &texts[1])
        .iter()
        .map(|step| step.as_tag_tuple())
    {
        if tag != DiffTag::Equal || most.is_none() {
            chosen[0].extend(old);
            chosen[1].extend(new);
        }
    }
    std::array::from_fn(|side| {
        let weight = |at: &usize| lines[side][*at].1;
        let busiest = chosen[side]
            .iter()
            .sorted_by(|a, b| weight(b).total_cmp(&weight(a)))
            .take(most.unwrap_or(usize::MAX));
        busiest.sorted().map(|at| texts[side][*at].to_string()).collect()
    })
}

fn passes(case: &Case, test: &str, prefix: &str, output: &str) -> Result<bool> {
    let scratch = case.bench.context.cache.scratch()?;
    let [test_file, output_file] = ["test.ll", "out.s"].map(|name| scratch.path().join(name));
    for (path, text) in [(&test_file, test), (&output_file, output)] {
        std::fs::write(path, text).cannot("write", path)?;
    }
    let checker = case
        .bench
        .loader
        .tool("FileCheck")?
        .invocation
        .arg(test_file)
        .arg(format!("--check-prefix={prefix}"));
    Ok(checker.stdin(output_file).run(case.bench.workshop.limits)?.succeeded())
}
