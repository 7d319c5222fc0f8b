//! Datasets: recipes that turn fetched or generated source into IR for each target.

mod build;
mod check;
mod drivers;
mod fetch;
mod schema;
mod target;
mod template;

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use itertools::Itertools;

use self::build::Sources;
pub use self::drivers::Harness;
use self::target::Target;
use self::template::Template;
use crate::toml_file::TomlFile;
use crate::toolchain::Toolchain;
use crate::{Context, Error, Result, text};

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/datasets");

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
    pub description: String,
    /// What it is built for unless an experiment says otherwise.
    targets: Vec<&'static Target>,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Sources(Sources),
    Template(Template),
    Lit(Vec<String>),
}

impl Recipe {
    /// A shipped dataset by name, or a user's recipe by a path, relative to `base`, that ends in `.toml`.
    pub fn find(name_or_path: &str, base: &Path) -> Result<Self> {
        Self::load(name_or_path, Some(base), 0)
    }

    /// The names of the shipped datasets, sorted.
    pub fn shipped() -> Vec<&'static str> {
        let names = SHIPPED.files().filter_map(|file| file.path().to_str()?.strip_suffix(".toml"));
        names.sorted().collect()
    }

    /// `depth` counts the recipes that extend this one. A shipped recipe has no `base`.
    fn load(name_or_path: &str, base: Option<&Path>, depth: usize) -> Result<Self> {
        if let Some(base) = base.filter(|_| name_or_path.to_lowercase().ends_with(".toml")) {
            let path = base.join(name_or_path);
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            return check::recipe(&name, &TomlFile::read(&path)?, path.parent(), depth);
        }
        let file_name = format!("{name_or_path}.toml");
        let Some(file) = SHIPPED.get_file(&file_name) else {
            return Err(unknown("dataset", name_or_path, &Self::shipped())
                .help("a recipe of your own is named by a path that ends in .toml"));
        };
        let file = TomlFile::new(format!("datasets/{file_name}"), text::decode(file.contents()));
        check::recipe(name_or_path, &file, None, depth)
    }

    /// For a dataset of lit tests, their folders, relative to [`Toolchain::test_root`].
    pub fn lit_folders(&self) -> &[String] {
        match &self.content {
            Content::Lit(folders) => folders,
            _ => &[],
        }
    }

    /// The names of the sources whose code it compiles. A recipe that extends it has the same.
    pub fn compiled_sources(&self) -> Vec<&str> {
        let Content::Sources(sources) = &self.content else { return Vec::new() };
        let compiled = sources.list.iter().filter(|source| !source.groups.is_empty());
        compiled.map(|source| source.name.as_str()).collect()
    }

    /// Refuses a target that the recipe cannot be built for, without fetching anything.
    pub fn check_target(&self, target: &str) -> Result<()> {
        self.target(target).map(drop)
    }

    /// Refuses a size that the recipe cannot be generated at.
    pub fn check_size(&self, size: u64) -> Result<()> {
        match self.content {
            Content::Template(_) => template::check_size(size),
            _ => Err(Error::input(format!("{} is not generated from a template", self.name))
                .help("remove `sizes`")),
        }
    }

    /// Fetches and compiles what is not cached. Empty `targets` or `sizes` mean the recipe's own.
    pub fn build(
        &self,
        context: &Context,
        toolchain: &Toolchain,
        targets: &[String],
        sizes: &[u64],
    ) -> Result<Dataset> {
        sizes.iter().try_for_each(|&size| self.check_size(size))?;
        let targets = self.chosen(targets)?;
        let (sources, modules) = match &self.content {
            Content::Sources(sources) => (sources.build(context, toolchain, &self.name, &targets))
                .map_err(|error| error.within(format!("dataset {}", self.name)))?,
            Content::Template(template) => {
                (vec![], template.expand(&context.cache, &self.name, &targets, sizes)?)
            }
            Content::Lit(_) => Default::default(),
        };
        Ok(Dataset { description: self.description.clone(), sources, modules })
    }

    /// Whether it has workloads for any of `targets`.
    pub fn has_workloads(&self, targets: &[String]) -> bool {
        let Content::Sources(sources) = &self.content else { return false };
        self.chosen(targets).into_iter().flatten().any(|target| sources.has_drivers(target))
    }

    /// Compiles its workloads' drivers, for those of `targets` that can be run.
    pub fn harnesses(
        &self,
        context: &Context,
        toolchain: &Toolchain,
        targets: &[String],
    ) -> Result<Vec<Harness>> {
        let Content::Sources(sources) = &self.content else { return Ok(Vec::new()) };
        let clang = toolchain.tool("clang")?;
        let targets = self.chosen(targets)?.into_iter().filter(|t| sources.has_drivers(t));
        targets.map(|target| sources.harness(context, &clang, target)).collect()
    }

    fn chosen(&self, targets: &[String]) -> Result<Vec<&'static Target>> {
        match targets {
            [] => Ok(self.targets.clone()),
            names => names.iter().unique().map(|name| self.target(name)).collect(),
        }
    }

    fn target(&self, name: &str) -> Result<&'static Target> {
        if let Content::Lit(_) = self.content {
            let message = format!("the tests of {} name their own targets", self.name);
            return Err(Error::input(message).help("remove `targets`"));
        }
        let target = Target::named(name)?;
        if self.suits(target) {
            return Ok(target);
        }
        let others = Target::all().filter(|other| self.suits(other)).map(|other| other.name);
        Err(Error::input(format!("{} cannot be built for {name}", self.name))
            .help(format!("choose from {}", { others }.join(", "))))
    }

    /// A recipe serves every target of the architectures that it lists.
    fn suits(&self, target: &Target) -> bool {
        self.targets.iter().any(|listed| listed.is_gpu() == target.is_gpu())
            && !matches!(&self.content, Content::Sources(sources) if !sources.cover(target))
    }
}

fn unknown(kind: &str, name: &str, known: &[&str]) -> Error {
    let error = Error::input(format!("there is no {kind} named `{name}`"));
    match text::nearest(name, known.iter().copied()) {
        Some(nearest) => error.help(format!("did you mean `{nearest}`?")),
        None => error.help(format!("choose from {}", known.join(", "))),
    }
}
