//! Datasets: recipes that turn fetched or generated source into IR for each target.

use std::path::PathBuf;

use crate::toolchain::Toolchain;
use crate::{Context, Result};

/// A dataset's IR.
#[derive(Clone, Debug, Default)]
pub struct Dataset {
    /// Why it is there.
    pub description: String,
    /// Third-party code, each as "name version (licence)".
    pub sources: Vec<String>,
    pub modules: Vec<Module>,
}

#[derive(Clone, Debug)]
pub struct Module {
    /// Unique in the dataset, and starting with the source's path: `celt/bands.c@cortex-m55`.
    pub name: String,
    /// A `.bc` or `.ll` file that names its triple.
    pub ir: PathBuf,
    /// For llc, with `-mcpu`.
    pub flags: Vec<String>,
    /// The size that a generated module was made at.
    pub size: Option<u64>,
}

/// A checked recipe.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub name: String,
}

impl Recipe {
    /// A shipped dataset by name, or a user's recipe by a path, relative to `base`, that ends in `.toml`.
    pub fn find(_name_or_path: &str, _base: &std::path::Path) -> Result<Self> {
        todo!()
    }

    /// For a dataset of lit tests, their folders, relative to [`Toolchain::test_root`].
    pub fn lit_folders(&self) -> &[String] {
        &[]
    }

    /// Refuses a target that the recipe cannot be built for, without fetching anything.
    pub fn check_target(&self, _target: &str) -> Result<()> {
        todo!()
    }

    /// Fetches and compiles what is not cached. Empty `targets` or `sizes` mean the recipe's own.
    pub fn build(
        &self,
        _context: &Context,
        _toolchain: &Toolchain,
        _targets: &[String],
        _sizes: &[u64],
    ) -> Result<Dataset> {
        todo!()
    }
}
