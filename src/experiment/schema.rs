//! An experiment file as it is written. `docs/experiments.md` is the reference.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use crate::results::Limit;

pub type Text = Spanned<String>;
pub type List<T = Text> = Option<Spanned<Vec<T>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub name: Option<Text>,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub toolchain: Toolchain,
    #[serde(default)]
    pub compile: Compile,
    pub compile_time: Option<CompileTime>,
    #[serde(default)]
    pub suite: Vec<Spanned<Suite>>,
    #[serde(default)]
    pub policy: Vec<Spanned<Policy>>,
    #[serde(default)]
    pub limit: Vec<Spanned<Limit>>,
    pub tune: Option<Spanned<super::tuning::TuneTable>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Toolchain {
    pub llvm: Option<Text>,
    pub source: Option<Text>,
    #[serde(default)]
    pub patches: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Compile {
    pub timeout_seconds: Option<Spanned<f64>>,
    pub memory_mib: Option<std::num::NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompileTime {
    pub repeats: Option<Spanned<u32>>,
    #[serde(default)]
    pub passes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    pub name: Option<Text>,
    pub dataset: Option<Text>,
    pub files: List,
    pub lit: List,
    pub targets: List,
    pub sizes: List<u64>,
    pub flags: List<String>,
    pub cflags: List<String>,
    pub retarget: Option<Spanned<bool>>,
    pub execute: Option<Spanned<bool>>,
    #[serde(default)]
    pub functions: Vec<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub name: Text,
    pub flags: List<String>,
    #[serde(default)]
    pub patches: Vec<Text>,
    pub llc: Option<Text>,
    pub expect: Option<Expect>,
    pub sweep: Option<Spanned<BTreeMap<String, Vec<toml::Value>>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Expect {
    Broken,
}
