//! A recipe as its file spells it. `docs/datasets.md` describes each key.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

/// A string that remembers where it stands in the file.
pub type Word = Spanned<String>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RecipeFile {
    pub description: String,
    #[serde(default)]
    pub targets: Vec<Word>,
    pub extends: Option<Word>,
    #[serde(default)]
    pub flags: Vec<Word>,
    pub freestanding: Option<Spanned<bool>>,
    #[serde(default)]
    pub source: Vec<Spanned<SourceTable>>,
    pub template: Option<Spanned<TemplateTable>>,
    pub lit: Option<Spanned<Vec<String>>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct SourceTable {
    pub name: Word,
    pub licence: Option<String>,
    pub folder: Option<Word>,
    #[serde(rename = "crate")]
    pub crate_name: Option<Word>,
    pub pypi: Option<Word>,
    pub debian_source: Option<Word>,
    pub debian_package: Option<Word>,
    pub version: Option<Word>,
    pub sha256: Option<Word>,
    pub root: Option<Word>,
    #[serde(default)]
    pub flags: Vec<Word>,
    #[serde(default)]
    pub target_flags: BTreeMap<Word, Vec<Word>>,
    #[serde(default)]
    pub compile: Vec<CompileTable>,
    #[serde(default)]
    pub workloads: Vec<Word>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct CompileTable {
    pub files: Vec<Word>,
    #[serde(default)]
    pub exclude: Vec<Word>,
    #[serde(default)]
    pub flags: Vec<Word>,
    #[serde(default)]
    pub targets: Vec<Word>,
    #[serde(default)]
    pub variants: BTreeMap<String, Vec<Word>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct TemplateTable {
    pub sizes: Spanned<Vec<Spanned<u64>>>,
    pub head: String,
    pub repeat: String,
    pub tail: String,
}
