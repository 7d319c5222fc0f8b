//! summary.json: provenance and findings, for scripts.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::saved::FORMAT_VERSION;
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
    let function =
        |FunctionRow { suite, unit, function, .. }: &'a _| Function { suite, unit, function };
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

/// What an earlier summary tells of its report.
#[derive(Deserialize)]
pub(super) struct Earlier {
    pub format_version: u32,
    /// Of any shape, as the summary may be from a later release.
    #[serde(default)]
    policies: serde_json::Value,
}

impl Earlier {
    pub fn read(path: &Path) -> Option<Self> {
        serde_json::from_str(&crate::text::read(path).ok()?).ok()
    }

    pub fn policies(&self) -> impl Iterator<Item = &str> {
        self.policies.as_array().into_iter().flatten().filter_map(|policy| policy["name"].as_str())
    }
}
