//! An experiment file as it is written. `docs/experiments.md` is the reference.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use crate::results::Limit;

pub type Text = Spanned<String>;
pub type List<T = Text> = Option<Spanned<Vec<T>>>;

/// A spillbench experiment. Its paths are relative to its file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "spillbench experiment")]
pub struct File {
    /// By default the file's name.
    #[schemars(with = "Option<String>")]
    pub name: Option<Text>,
    /// The question that it asks, for the report.
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub toolchain: Toolchain,
    #[serde(default)]
    pub compile: Compile,
    pub compile_time: Option<CompileTime>,
    /// The groups of inputs.
    #[serde(default)]
    #[schemars(with = "Vec<Suite>")]
    pub suite: Vec<Spanned<Suite>>,
    /// The ways to compile them. The first is the baseline.
    #[serde(default)]
    #[schemars(with = "Vec<Policy>")]
    pub policy: Vec<Spanned<Policy>>,
    #[serde(default)]
    #[schemars(with = "Vec<super::json_schema::Limit>")]
    pub limit: Vec<Spanned<Limit>>,
    #[schemars(with = "Option<super::tuning::TuneTable>")]
    pub tune: Option<Spanned<super::tuning::TuneTable>>,
}

/// Which LLVM to use.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Toolchain {
    /// A build tree or an install prefix. By default LLVM 22 is found or fetched.
    #[schemars(with = "Option<String>")]
    pub llvm: Option<Text>,
    /// The llvm-project tree that it was built from.
    #[schemars(with = "Option<String>")]
    pub source: Option<Text>,
    /// Applied under every policy.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub patches: Vec<Text>,
}

/// The limits of one compile.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Compile {
    /// The verifier gets ten times as long.
    #[schemars(with = "Option<f64>")]
    pub timeout_seconds: Option<Spanned<f64>>,
    /// Of address space.
    pub memory_mib: Option<std::num::NonZeroU32>,
}

/// Measures compile time as a result.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompileTime {
    /// How often each compile is timed.
    #[schemars(with = "Option<u32>")]
    pub repeats: Option<Spanned<u32>>,
    /// Passes to time on their own, by the names that `-run-pass` takes.
    #[serde(default)]
    pub passes: Vec<String>,
}

/// A group of inputs: one of `dataset`, `files` and `lit`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    /// By default the dataset's name, `files` or `lit`.
    #[schemars(with = "Option<String>")]
    pub name: Option<Text>,
    /// A shipped dataset, or the path of a recipe.
    #[schemars(with = "Option<String>")]
    pub dataset: Option<Text>,
    /// Paths, globs and folders of IR, MIR or source, or a compile_commands.json.
    #[schemars(with = "Option<Vec<String>>")]
    pub files: List,
    /// Test files, globs or folders, such as llvm/test/CodeGen/ARM.
    #[schemars(with = "Option<Vec<String>>")]
    pub lit: List,
    /// The dataset's targets. By default the recipe's.
    #[schemars(with = "Option<Vec<String>>")]
    pub targets: List,
    /// The sizes of a generated dataset.
    #[schemars(with = "Option<Vec<u64>>")]
    pub sizes: List<u64>,
    /// For llc, under every policy.
    #[schemars(with = "Option<Vec<String>>")]
    pub flags: List<String>,
    /// For clang, after -O2.
    #[schemars(with = "Option<Vec<String>>")]
    pub cflags: List<String>,
    /// Drops each function's own CPU and features, so that `flags` decide them.
    #[schemars(with = "Option<bool>")]
    pub retarget: Option<Spanned<bool>>,
    /// Runs the dataset's workloads on its ARM targets.
    #[schemars(with = "Option<bool>")]
    pub execute: Option<Spanned<bool>>,
    /// Glob patterns. Only the symbols that match one are reported.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub functions: Vec<Text>,
}

/// One way of compiling.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// Unique in the experiment.
    #[schemars(with = "String")]
    pub name: Text,
    /// For llc, after the suite's.
    #[schemars(with = "Option<Vec<String>>")]
    pub flags: List<String>,
    /// Applied after those of `[toolchain]`.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub patches: Vec<Text>,
    /// Another llc, in place of patches.
    #[schemars(with = "Option<String>")]
    pub llc: Option<Text>,
    /// For an experiment that demonstrates a fault.
    pub expect: Option<Expect>,
    /// Values for some flags. Each point of the grid becomes a policy.
    #[schemars(with = "Option<BTreeMap<String, Vec<serde_json::Value>>>")]
    pub sweep: Option<Spanned<BTreeMap<String, Vec<toml::Value>>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Expect {
    Broken,
}
