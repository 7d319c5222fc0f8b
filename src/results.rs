//! What a run found, as plain data. Comparisons and reports start from this alone.

use std::collections::{BTreeMap, HashMap, HashSet};

use internment::ArcIntern;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use crate::compare::Measure;
use crate::metrics::{Metric, Metrics};

/// A name that many rows repeat. It is one pointer wide, as there can be millions of rows.
pub type Name = arcstr::ArcStr;

/// Lets equal names share their memory.
#[derive(Default)]
pub struct Names(HashSet<Name>);

impl Names {
    pub fn share(&mut self, name: &Name) -> Name {
        self.0.get(name).cloned().unwrap_or_else(|| {
            self.0.insert(name.clone());
            name.clone()
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Results {
    pub setup: Setup,
    /// One per unit and policy, ordered by suite, unit and policy.
    pub units: Vec<UnitRow>,
    /// One per function and policy, for each unit that both that policy and the baseline measured,
    /// ordered by suite, unit, policy and function.
    pub functions: Vec<FunctionRow>,
    /// The code of the changed functions that are most worth reading.
    pub diffs: Vec<Diff>,
    /// Empty unless the experiment asks for compile time.
    pub timings: Vec<Timing>,
    /// One per workload and policy, where code was run, ordered by suite, target and workload.
    pub workloads: Vec<WorkloadRow>,
}

impl Results {
    /// Orders the rows by the place of their suite and unit. Those of one unit keep their order.
    pub fn sort_by_unit(&mut self, places: &HashMap<(&Name, &Name), u32>) {
        let place = |suite: &Name, unit: &Name| places.get(&(suite, unit)).map_or(0, |at| *at);
        self.units.sort_by_cached_key(|row| place(&row.suite, &row.unit));
        self.functions.sort_by_cached_key(|row| place(&row.origin.suite, &row.origin.unit));
        self.timings.sort_by_cached_key(|row| place(&row.suite, &row.unit));
    }
}

/// What was run, and on what.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub name: String,
    pub description: String,
    pub spillbench_version: String,
    /// The experiment's text and the folder that its paths start from, to compile a unit again.
    pub experiment: String,
    pub folder: String,
    /// Whether changed code went through the machine verifier.
    pub verified: bool,
    /// The first is the baseline.
    pub policies: Vec<PolicySetup>,
    pub suites: Vec<SuiteSetup>,
    pub limits: Vec<Limit>,
    /// Why cells are empty.
    pub gaps: Vec<Gap>,
    /// Sentences on how far the run can be trusted, such as that a suite never read an option.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PolicySetup {
    pub name: Name,
    pub flags: Vec<String>,
    pub patches: Vec<PatchSetup>,
    /// The llc that ran, and what it says of its version.
    pub llc: String,
    pub llvm_version: String,
    pub expect_broken: bool,
    /// The totals of the `STATISTIC` counters that its patches add.
    pub counters: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PatchSetup {
    pub name: String,
    pub hash: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SuiteSetup {
    pub name: Name,
    /// What the suite is, such as a dataset's reason for being there.
    pub description: String,
    /// Third-party code that it compiles, each with its version and licence.
    pub sources: Vec<String>,
    pub flags: Vec<String>,
}

/// The most that a policy may worsen a metric on a target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub metric: Measure,
    /// Of the target's total, or of its geomean for a weighted metric.
    pub max_percent_worse: Option<f64>,
    pub max_functions_worse: Option<u64>,
    /// Empty for every target.
    #[serde(default)]
    pub targets: Vec<String>,
}

/// Metrics that are unknown for some functions under a policy, and the reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub policy: Name,
    pub metrics: Vec<Metric>,
    pub reason: String,
    pub functions: u64,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Ok,
    Skipped,
    Error,
    Crash,
    Timeout,
    OutOfMemory,
    Verifier,
    WrongResult,
    /// Measured, but the verifier ran past its own time limit.
    Unverified,
}

impl Status {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Ok | Self::Skipped | Self::Unverified)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnitRow {
    pub suite: Name,
    pub unit: Name,
    /// That of its first function; a few lit units mix several.
    pub target: Name,
    pub policy: Name,
    pub status: Status,
    /// One line: the cause of a failure or a skip, or a remark on a success.
    pub message: String,
    /// Whether the output differs from the baseline's. This is all that is known of a unit that
    /// runs part of the pipeline, which has no function rows.
    pub changed: bool,
    /// A lit test whose checks pass on the baseline and fail under this policy.
    pub checks_broken: bool,
    /// For a failure or broken checks: what the tool printed, and a shell line that repeats it.
    pub log: String,
    pub command: String,
}

/// How a function's code compares with the baseline's.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Change {
    Same,
    /// Only registers or labels differ.
    Renamed,
    /// The same instructions, apart from their registers, in another order.
    Reordered,
    Changed,
    /// Only the policy has the function.
    Added,
    /// Only the baseline has the function. The row's metrics are empty.
    Removed,
}

/// What the function rows of one compile have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub suite: Name,
    pub unit: Name,
    pub target: Name,
    pub policy: Name,
}

impl Origin {
    pub fn suite_and_unit(&self) -> (&Name, &Name) {
        (&self.suite, &self.unit)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FunctionRow {
    pub origin: ArcIntern<Origin>,
    /// The symbol, not demangled. It is unique within the unit.
    pub function: Name,
    pub change: Change,
    /// Most rows repeat the baseline's, or those of the same function in another unit.
    pub metrics: ArcIntern<Metrics>,
}

/// One function under the baseline and under a policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    pub suite: Name,
    pub unit: Name,
    pub function: Name,
    pub policy: Name,
    pub before: Listing,
    pub after: Listing,
    /// Shell lines that print the two compiles.
    pub before_command: String,
    pub after_command: String,
    /// Present for each policy's worst regressions.
    pub explanation: Option<Explanation>,
}

/// A function's assembly, without comments and with its labels numbered in order of use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub loop_depth: u32,
    /// Runs per entry of the function.
    pub frequency: Option<f64>,
    /// Labels, which end in a colon, instructions and data.
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub text: String,
    /// From llc's comments: a guide for the reader, not the count in the metrics.
    pub mark: Option<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    Spill,
    Reload,
}

/// The first pass after which a function differs between two compiles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub pass: String,
    /// The function after that pass, under the baseline and under the policy.
    pub before: String,
    pub after: String,
}

/// One plain compile, timed. Within a repeat, a unit's policies run back to back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub suite: Name,
    pub unit: Name,
    pub policy: Name,
    pub repeat: u32,
    /// The size that a generated input was made at.
    pub size: Option<u64>,
    pub cpu_seconds: f64,
    pub peak_memory_bytes: u64,
    /// Instructions that llc retired, where the machine counts them.
    pub cpu_instructions: Option<u64>,
    /// CPU time in each pass that the experiment names and this compile ran.
    pub pass_seconds: BTreeMap<String, f64>,
}

/// One run of a workload under one policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkloadRow {
    pub suite: Name,
    pub workload: Name,
    pub target: Name,
    pub policy: Name,
    pub status: Status,
    pub message: String,
    /// A shell line that runs its program, starting with this workload.
    pub command: String,
    pub checksum: Option<String>,
    /// The sum over `functions`. Unknown unless the status is `ok`.
    pub executed_instructions: Option<u64>,
    pub functions: Vec<ExecutedFunction>,
}

/// The instructions that ran in a function itself, not in those that it called.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExecutedFunction {
    /// `None` for a library routine that the measured code called.
    pub unit: Option<Name>,
    pub function: Name,
    pub instructions: u64,
}
