//! The results in full, from which a report can be rebuilt by this release or any later one.
//!
//! The file is compressed JSON, so fields are known by name. A new field needs `#[serde(default)]`.
//! Any other change needs a new `FORMAT_VERSION`, and a reader for the old one.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::error::{Error, IoResultExt, Result};
use crate::metrics::{Metric, Metrics};
use crate::results::{
    Change, Diff, FunctionRow, Name, Results, Setup, Timing, UnitRow, WorkloadRow,
};

pub const FORMAT_VERSION: u32 = 1;

/// The first line, which every version will have.
#[derive(Serialize, Deserialize)]
struct Version {
    format_version: u32,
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
    fn line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut *out, value)?;
        out.write_all(b"\n")
    }
    let mut packer = zstd::Encoder::new(file, 1)?;
    packer.include_checksum(true)?;
    let mut out = BufWriter::with_capacity(1 << 16, packer);
    let Results { setup, units, functions, diffs, timings, workloads } = results;
    line(&mut out, &Version { format_version: FORMAT_VERSION })?;
    let head = Head {
        setup: Cow::Borrowed(setup),
        units: units.into(),
        diffs: diffs.into(),
        timings: timings.into(),
        workloads: workloads.into(),
        metrics: Metric::VARIANTS.into(),
        functions: functions.len(),
    };
    line(&mut out, &head)?;
    for FunctionRow { suite, unit, target, function, policy, change, metrics } in functions {
        let values = Metric::VARIANTS.iter().map(|&metric| metrics.get(metric).map(Terse));
        let row: Row<_, Vec<_>> =
            (suite, unit, target, function, policy, *change, values.collect());
        line(&mut out, &row)?;
    }
    out.into_inner()?.finish().map(drop)
}

pub(super) fn read(path: &Path) -> Result<Results> {
    let damaged = |cause: io::Error| {
        Error::input(format!("{} is damaged: {cause}", path.display()))
            .help("copy the folder again, or run the experiment again")
    };
    let file = zstd::Decoder::new(File::open(path).cannot("read", path)?).map_err(damaged)?;
    let mut lines = BufReader::new(file).lines();
    let Version { format_version } = next(&mut lines).map_err(damaged)?;
    check_version(format_version, path)?;
    read_body(lines).map_err(damaged)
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

fn next<T: serde::de::DeserializeOwned>(lines: &mut io::Lines<impl BufRead>) -> io::Result<T> {
    Ok(serde_json::from_str(&lines.next().ok_or(io::ErrorKind::UnexpectedEof)??)?)
}

fn read_body(mut lines: io::Lines<impl BufRead>) -> io::Result<Results> {
    let head: Head = next(&mut lines)?;
    let mut names = HashSet::<Name>::new();
    let mut share = |name: Name| {
        names.get(&name).cloned().unwrap_or_else(|| {
            names.insert(name.clone());
            name
        })
    };
    let mut functions = Vec::new();
    for _ in 0..head.functions {
        let (suite, unit, target, function, policy, change, values): Row<Name, Vec<Option<f64>>> =
            next(&mut lines)?;
        let mut metrics = Metrics::default();
        head.metrics.iter().zip(values).for_each(|(&metric, value)| metrics.set(metric, value));
        let [suite, unit, target, function, policy] =
            [suite, unit, target, function, policy].map(&mut share);
        functions.push(FunctionRow { suite, unit, target, function, policy, change, metrics });
    }
    // The checksum is tested at the end of the file.
    lines.next().transpose()?;
    Ok(Results {
        setup: head.setup.into_owned(),
        units: head.units.into_owned(),
        functions,
        diffs: head.diffs.into_owned(),
        timings: head.timings.into_owned(),
        workloads: head.workloads.into_owned(),
    })
}
