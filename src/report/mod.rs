//! Writes a report folder, and reads one back. `docs/report.md` describes its files.

mod executed;
mod failures;
pub(crate) mod folder;
mod markdown;
mod overview;
pub(crate) mod page;
pub(crate) mod saved;
mod summary;
mod tables;
pub(crate) mod terminal;
mod test_suite;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::thread;

use itertools::Itertools;
use rayon::prelude::*;

use self::folder::Staging;
pub use self::saved::FORMAT_VERSION;
use crate::compare::{Comparison, PolicyFinding};
use crate::error::{Error, IoResultExt, Result};
use crate::results::{PolicySetup, Results};

pub const PAGE: &str = "index.html";
const SAVED: &str = "results.jsonl.zst";
const SUMMARY: &str = "summary.json";

type Writer = fn(Report, &mut BufWriter<File>) -> io::Result<()>;

/// In the order in which they replace the last report's. The saved results come first,
/// as the rest can be rebuilt from them.
const FILES: [(&str, Writer); 7] = [
    (SAVED, |report, file| saved::write(report.results, file)),
    ("functions.csv", |report, file| tables::functions_csv(&report.results.functions, file)),
    ("functions.parquet", |report, file| {
        tables::functions_parquet(&report.results.functions, file)
    }),
    ("units.csv", |report, file| tables::units_csv(&report.results.units, file)),
    (SUMMARY, |report, file| summary::write(report, file)),
    ("summary.md", |report, file| file.write_all(markdown::render(report).as_bytes())),
    (PAGE, |report, file| page::write(report, file)),
];

/// Only in the report of a run that executed code.
const WORKLOAD_FILES: [(&str, Writer); 2] = [
    ("workloads.csv", |report, file| tables::workloads_csv(&report.results.workloads, file)),
    ("workload_functions.csv", |report, file| {
        tables::workload_functions_csv(&report.results.workloads, file)
    }),
];

/// What every format is made from.
#[derive(Clone, Copy)]
struct Report<'a> {
    results: &'a Results,
    comparison: &'a Comparison,
}

impl<'a> Report<'a> {
    fn baseline(self) -> &'a PolicyFinding {
        &self.comparison.policies[0]
    }

    /// All but the baseline.
    fn policies(self) -> &'a [PolicyFinding] {
        &self.comparison.policies[1..]
    }

    /// Those that the page details: a baseline that is alone still has its own figures.
    fn shown(self) -> &'a [PolicyFinding] {
        if self.policies().is_empty() { &self.comparison.policies } else { self.policies() }
    }

    /// The counters of a policy's patches, under the baseline and under it.
    fn counters(self, policy: &PolicyFinding) -> Vec<(&'a str, [u64; 2])> {
        let sides = [self.baseline(), policy].map(|side| &self.setup_of(side).counters);
        // LLVM prints no counter that stayed at zero.
        let values = |name| sides.map(|counters| counters.get(name).copied().unwrap_or(0));
        let names = sides.into_iter().flat_map(|counters| counters.keys()).sorted().dedup();
        names.map(|name| (name.as_str(), values(name))).collect()
    }

    fn setup_of(self, policy: &PolicyFinding) -> &'a PolicySetup {
        let mut setups = self.results.setup.policies.iter();
        setups.find(|setup| setup.name == policy.name).expect("findings are made from the setup")
    }
}

/// Fails if a report could not be written to `folder`. Call it before the work that fills one.
pub fn prepare(folder: &Path) -> Result<()> {
    stage(folder)?.write(PAGE, |file| file.write_all(b"\n"))
}

pub fn write(results: &Results, comparison: &Comparison, folder: &Path) -> Result<()> {
    let report = Report { results, comparison };
    let staging = stage(folder)?;
    let exports: Vec<_> =
        comparison.policies.iter().map(|policy| test_suite::file_name(&policy.name)).collect();
    let (wanted, stale) = WORKLOAD_FILES.split_at(if results.workloads.is_empty() { 0 } else { 2 });
    // A rayon thread that waits for polars takes up another file, and then the first waits for that.
    thread::scope(|scope| {
        let start = |&(name, write): &(&'static str, Writer)| {
            let staging = &staging;
            scope.spawn(move || staging.write(name, |file| write(report, file)))
        };
        let writers = FILES.iter().chain(wanted).map(start).collect_vec();
        exports.par_iter().zip(&comparison.policies).try_for_each(|(name, policy)| {
            staging.write(name, |file| test_suite::write(&results.functions, policy, file))
        })?;
        writers.into_iter().try_for_each(|writer| writer.join().expect("writing does not panic"))
    })?;

    let export_folder = folder.join(test_suite::FOLDER);
    fs::create_dir_all(&export_folder).cannot("create", &export_folder)?;
    let earlier = summary::exports(&folder.join(SUMMARY));
    let names = FILES.iter().chain(wanted).map(|(name, _)| *name);
    let names = names.chain(exports.iter().map(String::as_str));
    names.into_iter().try_for_each(|name| staging.publish(name))?;
    let stale = stale.iter().map(|(name, _)| name.to_string());
    for name in earlier.into_iter().chain(stale) {
        let path = folder.join(&name);
        if !exports.contains(&name) && path.is_file() {
            fs::remove_file(&path).cannot("remove", &path)?;
        }
    }
    Ok(())
}

/// The results that a report was made from.
pub fn read(folder: &Path) -> Result<Results> {
    // A later format may keep its results elsewhere, but will say so here.
    if let Some(version) = summary::version(&folder.join(SUMMARY)) {
        saved::check_version(version, &folder.join(SUMMARY))?;
    }
    if !folder.join(SAVED).exists() {
        return Err(Error::input(format!(
            "{} is not a report: it has no {SAVED}",
            folder.display()
        ))
        .help("name the folder that `spillbench run` wrote, and copy it whole"));
    }
    saved::read(&folder.join(SAVED))
}

/// The short table and the verdicts.
pub fn terminal(results: &Results, comparison: &Comparison) -> String {
    terminal::render(Report { results, comparison })
}

/// Starts a write, unless it would replace something that is not part of a report.
fn stage(folder: &Path) -> Result<Staging> {
    let staging = Staging::new(folder)?;
    let is_report =
        folder.join(SAVED).is_file() || summary::version(&folder.join(SUMMARY)).is_some();
    let files = FILES.iter().chain(&WORKLOAD_FILES).map(|(name, _)| folder.join(name));
    let files = files.filter(|path| path.is_dir() || !is_report);
    let exports = Some(folder.join(test_suite::FOLDER)).filter(|path| !path.is_dir());
    match files.chain(exports).find(|path| path.exists()) {
        Some(path) => Err(Error::input(format!(
            "the report would replace {}, which is not part of an earlier report",
            path.display()
        ))
        .help("move it away, or choose another folder with --out")),
        None => Ok(staging),
    }
}
