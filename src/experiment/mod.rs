//! An experiment: its file, checked and turned into a plan.

mod check;
mod json_schema;
mod locate;
mod schema;
pub mod tuning;

use std::path::{Path, PathBuf};

pub use self::json_schema::json_schema;
pub use self::locate::resolve;
use crate::dataset::Recipe;
use crate::llc_flags::LlcFlags;
use crate::process::Limits;
use crate::results::{Limit, Name};
use crate::toml_file::TomlFile;
use crate::{Context, Error, Result, toolchain};

#[derive(Clone)]
pub struct Experiment {
    pub name: String,
    pub description: String,
    pub file: TomlFile,
    /// What its paths are relative to. llc runs here.
    pub folder: PathBuf,
    pub toolchain: toolchain::Request,
    /// For each compile.
    pub compile_limits: Limits,
    pub compile_time: Option<CompileTime>,
    pub suites: Vec<Suite>,
    /// With each sweep expanded. The first is the baseline.
    pub policies: Vec<Policy>,
    pub limits: Vec<Limit>,
    pub tuning: Option<tuning::Tuning>,
}

#[derive(Clone)]
pub struct CompileTime {
    pub repeats: u32,
    /// By the names that `-run-pass` takes.
    pub passes: Vec<String>,
}

#[derive(Clone)]
pub struct Suite {
    pub name: Name,
    pub inputs: Inputs,
    pub flags: LlcFlags,
    pub retarget: bool,
    /// Whether to run its dataset's workloads.
    pub execute: bool,
    /// The symbols to keep. Empty for all.
    pub functions: Vec<glob::Pattern>,
    pub span: Span,
}

#[derive(Clone)]
pub enum Inputs {
    Dataset { recipe: Box<Recipe>, targets: Vec<String>, sizes: Vec<u64> },
    Files { patterns: Vec<(String, Span)>, cflags: Vec<String> },
    Lit { paths: Vec<(String, Span)> },
}

impl Inputs {
    fn has_workloads(&self) -> bool {
        matches!(self, Self::Dataset { recipe, targets, .. } if recipe.has_workloads(targets))
    }
}

#[derive(Clone)]
pub struct Policy {
    pub name: Name,
    pub flags: LlcFlags,
    /// The toolchain's, then its own.
    pub patches: Vec<PathBuf>,
    pub llc: Option<PathBuf>,
    pub expect_broken: bool,
    pub span: Span,
}

/// A place in the experiment's file, for an error that is found later.
pub type Span = std::ops::Range<usize>;

impl Experiment {
    /// Reads a path, or a name in `experiments/`, or a shipped experiment.
    pub fn open(context: &Context, name_or_path: &Path) -> Result<Self> {
        let path = locate::experiment(context, name_or_path)?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::parse(TomlFile::read(&path)?, &name, path.parent().unwrap_or(Path::new("")))
    }

    pub fn parse(file: TomlFile, default_name: &str, folder: &Path) -> Result<Self> {
        check::experiment(file, default_name, folder)
    }

    pub fn error_at(&self, span: &Span, message: impl std::fmt::Display) -> Error {
        self.file.error_at(span.clone(), message)
    }
}
