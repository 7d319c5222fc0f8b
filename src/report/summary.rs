//! summary.json: provenance and findings, for scripts.

use std::io::{self, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::saved::{FORMAT_VERSION, Version};
use super::{Report, overview, test_suite};
use crate::compare::PolicyFinding;
use crate::results::{FunctionRow, Name, Setup};

#[derive(Serialize)]
struct Summary<'a> {
    format_version: u32,
    name: &'a str,
    provenance: &'a Setup,
    objections: Vec<String>,
    policies: Vec<Policy<'a>>,
}

#[derive(Serialize)]
struct Policy<'a> {
    #[serde(flatten)]
    finding: &'a PolicyFinding,
    started_spilling: Vec<Function<'a>>,
    stopped_spilling: Vec<Function<'a>>,
    compare_file: String,
}

#[derive(Serialize)]
struct Function<'a> {
    suite: &'a Name,
    unit: &'a Name,
    function: &'a Name,
}

pub(super) fn write<'a>(report: Report<'a>, mut file: impl Write) -> io::Result<()> {
    let function = |FunctionRow { origin, function, .. }: &'a _| Function {
        suite: &origin.suite,
        unit: &origin.unit,
        function,
    };
    let policies = report.comparison.policies.iter().map(|finding| {
        let [started_spilling, stopped_spilling] = overview::started_and_stopped(report, finding)
            .map(|rows| rows.into_iter().map(function).collect());
        let compare_file = test_suite::file_name(&finding.name);
        Policy { finding, started_spilling, stopped_spilling, compare_file }
    });
    let summary = Summary {
        format_version: FORMAT_VERSION,
        name: &report.results.setup.name,
        provenance: &report.results.setup,
        objections: report.comparison.objections(),
        policies: policies.collect(),
    };
    serde_json::to_writer_pretty(&mut file, &summary)?;
    file.write_all(b"\n")
}

/// The format of an earlier summary, which may be from a later release.
pub(super) fn version(path: &Path) -> Option<u32> {
    read(path).map(|Version { format_version }| format_version)
}

/// The files that an earlier summary's policies have in [`test_suite::FOLDER`].
pub(super) fn exports(path: &Path) -> Vec<String> {
    #[derive(Deserialize)]
    struct Earlier {
        policies: Vec<Named>,
    }
    #[derive(Deserialize)]
    struct Named {
        name: String,
    }
    let policies = read(path).into_iter().flat_map(|Earlier { policies }| policies);
    policies.map(|policy| test_suite::file_name(&policy.name)).collect()
}

fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&crate::text::read(path).ok()?).ok()
}
