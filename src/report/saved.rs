//! The results in full, from which a report can be rebuilt by this release or any later one.
//!
//! The file is compressed JSON, so fields are known by name. A new field needs `#[serde(default)]`.
//! Any other change needs a new `FORMAT_VERSION`, and a reader for the old one.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::error::{Error, IoResultExt, Result};
use crate::json_lines::{Reader, Writer};
use crate::metrics::{Metric, Metrics};
use crate::results::{
    Change, Diff, FunctionRow, Name, Names, Origin, Results, Setup, Timing, UnitRow, WorkloadRow,
};

pub const FORMAT_VERSION: u32 = 1;

/// The first line, which every version will have.
#[derive(Serialize, Deserialize)]
pub(super) struct Version {
    pub format_version: u32,
}

/// The second line. A line for each function follows it.
#[derive(Serialize, Deserialize)]
struct Head<'a> {
    setup: Cow<'a, Setup>,
    units: Cow<'a, [UnitRow]>,
    diffs: Cow<'a, [Diff]>,
    timings: Cow<'a, [Timing]>,
    #[serde(default)]
    workloads: Cow<'a, [WorkloadRow]>,
    /// The order of each function's values.
    metrics: Cow<'a, [Metric]>,
    functions: usize,
}

/// Suite, unit, target, function, policy, change and values.
type Row<N, V> = (N, N, N, N, N, Change, V);

/// A number that is written without a fraction if it has none, which is shorter and quicker.
#[derive(Clone, Copy)]
pub(super) struct Terse(pub f64);

impl Serialize for Terse {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 as u32 {
            whole if f64::from(whole) == self.0 => serializer.serialize_u32(whole),
            _ => serializer.serialize_f64(self.0),
        }
    }
}

pub(super) fn write(results: &Results, file: impl Write) -> io::Result<()> {
    let mut out = start(file)?;
    write_body(results, &mut out)?;
    out.finish()
}

/// Begins a file with its version.
pub fn start<W: Write>(file: W) -> io::Result<Writer<W>> {
    let mut out = Writer::new(file)?;
    out.line(&Version { format_version: FORMAT_VERSION }).map(|()| out)
}

/// Writes a line, and then one for each function.
pub fn write_body(results: &Results, out: &mut Writer<impl Write>) -> io::Result<()> {
    let Results { setup, units, functions, diffs, timings, workloads } = results;
    let head = Head {
        setup: Cow::Borrowed(setup),
        units: units.into(),
        diffs: diffs.into(),
        timings: timings.into(),
        workloads: workloads.into(),
        metrics: Metric::VARIANTS.into(),
        functions: functions.len(),
    };
    out.line(&head)?;
    for FunctionRow { origin, function, change, metrics } in functions {
        let Origin { suite, unit, target, policy } = &**origin;
        let values = Metric::VARIANTS.iter().map(|&metric| metrics.get(metric).map(Terse));
        let row: Row<_, Vec<_>> =
            (suite, unit, target, function, policy, *change, values.collect());
        out.line(&row)?;
    }
    Ok(())
}

pub(super) fn read(path: &Path) -> Result<Results> {
    read_with(path, |mut lines| {
        let results = read_body(&mut lines)?;
        lines.finish().map(|()| results)
    })
}

/// Checks a file's version, and hands `body` the lines that follow it.
pub fn read_with<T>(path: &Path, body: impl FnOnce(Reader) -> io::Result<T>) -> Result<T> {
    let damaged = |cause: io::Error| {
        Error::input(format!("{} is damaged: {cause}", path.display()))
            .help("copy the folder again, or run the experiment again")
    };
    let mut lines = Reader::new(File::open(path).cannot("read", path)?).map_err(damaged)?;
    let Version { format_version } = lines.line().map_err(damaged)?;
    check_version(format_version, path)?;
    body(lines).map_err(damaged)
}

pub(super) fn check_version(version: u32, path: &Path) -> Result<()> {
    check_version_up_to(FORMAT_VERSION, version, path)
}

pub(crate) fn check_version_up_to(latest: u32, version: u32, path: &Path) -> Result<()> {
    if version <= latest {
        return Ok(());
    }
    Err(Error::input(format!(
        "{} has format_version {version}, and this spillbench reads up to {latest}",
        path.display()
    ))
    .help("open it with a newer spillbench"))
}

pub fn read_body(lines: &mut Reader) -> io::Result<Results> {
    let head: Head = lines.line()?;
    let mut names = Names::default();
    let mut functions = Vec::new();
    for _ in 0..head.functions {
        let (suite, unit, target, function, policy, change, values): Row<Name, Vec<Option<f64>>> =
            lines.line()?;
        let mut metrics = Metrics::default();
        head.metrics.iter().zip(values).for_each(|(&metric, value)| metrics.set(metric, value));
        let [suite, unit, target, function, policy] =
            [suite, unit, target, function, policy].map(|name| names.share(&name));
        let origin = Origin { suite, unit, target, policy }.into();
        functions.push(FunctionRow { origin, function, change, metrics: metrics.into() });
    }
    Ok(Results {
        setup: head.setup.into_owned(),
        units: head.units.into_owned(),
        functions,
        diffs: head.diffs.into_owned(),
        timings: head.timings.into_owned(),
        workloads: head.workloads.into_owned(),
    })
}
