//! Finding, fetching and patching LLVM.

mod affected;
mod cmake;
mod counters;
mod diff;
mod forged;
mod identity;
mod install;
mod kit;
mod objects;
mod packaged;
mod patch;
mod pedigree;
mod product;
mod relink;
mod stage;
mod supplier;
mod tree;
mod worker;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use itertools::Itertools;

use self::forged::Forged;
use self::identity::Probe;
use self::install::Install;
use self::kit::Kit;
pub(crate) use self::packaged::untar;
use self::packaged::{Packaged, Part};
use self::patch::Patch;
pub(crate) use self::product::Product;
pub use self::supplier::Supplier;
pub use self::tree::Tree;
use crate::Context;
use crate::digest::Digest;
use crate::error::{Error, IoResultExt, Result};
use crate::process::Invocation;

/// The version that is found or fetched when an experiment names no LLVM.
pub const DEFAULT_MAJOR: u32 = 22;

/// The LLVM that an experiment names. With neither path, LLVM 22 is found or fetched.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A build tree or an install prefix.
    pub llvm: Option<PathBuf>,
    /// The llvm-project tree that `llvm` was built from.
    pub source: Option<PathBuf>,
}

/// A program, ready for its arguments, and what decides its output.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Tool {
    pub invocation: Invocation,
    /// Changes with the program and with the LLVM libraries that it loads.
    pub identity: Digest,
}

/// An llc and what goes with it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Compiler {
    pub llc: Tool,
    /// Whether its patches reach the assembler, which may then lay code out in its own way.
    pub has_patched_assembler: bool,
    /// Such as `22.1.8`.
    pub version: String,
    pub major: u32,
    /// The `STATISTIC`s that its patches add, by variable name. `-stats` prints them.
    pub counters: Vec<String>,
}

/// What a patched llc must hold.
#[derive(Clone, Debug, Default)]
pub struct Build {
    pub patches: Vec<PathBuf>,
    /// Folders of `lib/Target`, such as `ARM`. Empty for all.
    pub backends: BTreeSet<String>,
    pub assertions: bool,
    /// Whether to link in the worker, which shares a compile between policies.
    pub worker: bool,
}

/// Fetches each part of LLVM only when it is first asked for. Call it outside rayon tasks.
pub struct Toolchain<'a> {
    context: &'a Context,
    request: Request,
    installed: OnceLock<Option<Install>>,
    supplier: OnceLock<Result<Supplier>>,
}

impl<'a> Toolchain<'a> {
    pub fn new(context: &'a Context, request: Request) -> Self {
        Self { context, request, installed: OnceLock::new(), supplier: OnceLock::new() }
    }

    /// One of LLVM's programs, such as `clang`, `opt` or `FileCheck`.
    /// One that the chosen LLVM lacks comes from an installed LLVM 22, or else a fetched one.
    pub fn tool(&self, name: &str) -> Result<Tool> {
        Probe::run(self.program(name)?)?.into_tool(&self.context.cache)
    }

    /// One of LLVM's programs, from outside the toolchain.
    pub fn tool_at(&self, path: &Path) -> Result<Tool> {
        Probe::run(Invocation::new(path))?.into_tool(&self.context.cache)
    }

    /// The folder that holds `llvm/test/CodeGen`.
    pub fn test_root(&self) -> Result<PathBuf> {
        match self.own_source()? {
            Some(llvm) => Ok(llvm.parent().unwrap_or(&llvm).to_owned()),
            None if self.supplier()? == Supplier::Apt => self.packaged()?.tests(),
            None => Err(Error::toolchain("LLVM's tests cannot be fetched without apt")
                .help("set `source` under [toolchain] to a checkout of llvm-project")),
        }
    }

    /// Whether llc can be relinked with no download.
    pub fn has_source_at_hand(&self) -> bool {
        let is_fetched =
            self.request.llvm.is_none() && Packaged::has_source(self.context, DEFAULT_MAJOR);
        is_fetched || self.own_source().is_ok_and(|source| source.is_some())
    }

    /// Whether the machine has an LLVM 22 of its own.
    pub fn is_installed(&self) -> bool {
        self.installed().is_some()
    }

    /// Whether the default LLVM is Debian's, whose source can be fetched.
    pub fn is_debians(&self) -> bool {
        self.installed().is_none_or(|install| install.is_in_debians_place(DEFAULT_MAJOR))
            && self.supplier().is_ok_and(|supplier| supplier == Supplier::Apt)
    }

    pub fn stock(&self) -> Result<Compiler> {
        self.compiler(self.program("llc")?)
    }

    /// The stock llc with patches. The program needs no special environment.
    pub fn patched(&self, build: &Build) -> Result<Compiler> {
        let cache = &self.context.cache;
        let patches: Vec<_> = build.patches.iter().map(|path| Patch::read(path)).try_collect()?;
        // A malformed patch should not have to wait for a download.
        patches.iter().try_for_each(|patch| patch.files().map(drop))?;
        let stock = self.stock()?;
        let source = self.own_source()?.map(PathBuf::into_os_string);
        let texts = patches.iter().map(|patch| &patch.text).collect_vec();
        let base = (relink::RECIPE, stock.llc.identity, source);
        let key = Digest::of(&(
            base,
            texts,
            &build.backends,
            build.assertions,
            build.worker.then(worker::identity),
        ));
        let built = Product::get(cache, "llc", key, |folder| {
            relink::relink(&self.kit(&stock)?, build, &patches, &folder.join("llc"))
        })?;
        let idle = built.facts.idle_patches.iter().map(|&index| &patches[index].name);
        let idle = idle.map(|name| format!("{name} changes no code in the back ends in use"));
        idle.chain(built.facts.warnings).for_each(|warning| self.context.progress.note(&warning));
        let invocation = Invocation::new(built.folder.join("llc"));
        Ok(Compiler {
            llc: Tool { invocation, identity: Digest::of(&built.files) },
            has_patched_assembler: !built.facts.keeps_encodings,
            counters: built.facts.counters,
            ..stock
        })
    }

    /// The source that llc is built from, after `patches`.
    pub fn source(&self, patches: &[PathBuf]) -> Result<Tree> {
        let mut tree = self.kit(&self.stock()?)?.tree;
        patches.iter().try_for_each(|path| Patch::read(path)?.apply(&mut tree).map(drop))?;
        Ok(tree)
    }

    /// A user's own llc.
    pub fn compiler_at(&self, llc: &Path) -> Result<Compiler> {
        if !llc.is_file() {
            return Err(Error::toolchain(format!("there is no llc at {}", llc.display()))
                .help("give the path of the program itself, such as build/bin/llc"));
        }
        self.compiler(Invocation::new(std::path::absolute(llc).cannot("find", llc)?))
    }

    /// Debian's llc of any version that the host's repositories offer.
    pub fn fetched_llc(&self, major: u32) -> Result<Compiler> {
        self.compiler(Packaged::fetch(self.context, major)?.install().require("llc")?)
    }

    fn compiler(&self, llc: Invocation) -> Result<Compiler> {
        let probe = Probe::run(llc)?;
        let (version, major) = probe.version()?;
        let llc = probe.into_tool(&self.context.cache)?;
        Ok(Compiler { llc, has_patched_assembler: false, version, major, counters: vec![] })
    }

    /// What it takes to relink `stock`.
    fn kit(&self, stock: &Compiler) -> Result<Kit<'a>> {
        if cfg!(not(target_os = "linux")) {
            return Err(Error::toolchain("llc can be relinked only on Linux")
                .help("build LLVM with the patch, and give the policy that `llc`"));
        }
        let chosen = self.named()?.or_else(|| self.installed().cloned());
        let source = self.own_source()?;
        if let (Some(install), Some(source)) = (&chosen, &source) {
            pedigree::check(install, &stock.version, source)?;
            // Not the named LLVM's own clang, which may be a slow debug build.
            let programs = [self.default_program("clang++")?, self.default_program("ld.lld")?];
            return Kit::new(self.context, install, source, programs);
        }
        if let Some(install) = chosen {
            self.check_is_packaged(&install, stock)?;
        } else if self.supplier()? != Supplier::Apt {
            return self.forged_kit(stock, source);
        }
        let packaged = Packaged::fetch(self.context, stock.major)?;
        packaged.add(Part::Development)?;
        let install = packaged.install();
        let source = match source {
            Some(source) => pedigree::check(&install, &stock.version, &source).map(|()| source)?,
            None => packaged.source()?,
        };
        Kit::new(
            self.context,
            &install,
            &source,
            [install.require("clang++")?, install.require("ld.lld")?],
        )
    }

    fn forged_kit(&self, stock: &Compiler, source: Option<PathBuf>) -> Result<Kit<'a>> {
        let checkout = format!("llvm-project at the tag llvmorg-{}", stock.version);
        let source = source.ok_or_else(|| {
            Error::toolchain("patches need LLVM's source, which conda-forge does not carry")
                .help(format!("set `source` under [toolchain] to {checkout}"))
        })?;
        let (install, sysroot) = Forged::fetch(self.context, stock.major)?.development()?;
        pedigree::compare(&install, &stock.version, &source)
            .map_err(|error| error.help(format!("check out {checkout}")))?;
        let programs = [install.require("clang++")?, install.require("ld.lld")?];
        let mut kit = Kit::new(self.context, &install, &source, programs)?;
        kit.sysroot = Some(sysroot);
        Ok(kit)
    }

    /// Debian's source and libraries can stand in for those of an LLVM that is the same build.
    fn check_is_packaged(&self, install: &Install, stock: &Compiler) -> Result<()> {
        let bin = install.bin.display();
        let error = Error::toolchain(format!("patches need the source of the LLVM in {bin}"))
            .help("set `source` under [toolchain] to the llvm-project that it was built from");
        if !install.is_in_debians_place(stock.major) {
            return Err(error);
        }
        let fetched = self.fetched_llc(stock.major)?.llc;
        if fetched.identity != stock.llc.identity {
            let bin = fetched.invocation.program.with_file_name("");
            return Err(error.help(format!("or set `llvm` to {}", bin.display())));
        }
        Ok(())
    }

    fn program(&self, name: &str) -> Result<Invocation> {
        let found = self.named()?.and_then(|named| named.program(name));
        found.map_or_else(|| self.default_program(name), Ok)
    }

    fn default_program(&self, name: &str) -> Result<Invocation> {
        if let Some(program) = self.installed().and_then(|install| install.program(name)) {
            return Ok(program);
        }
        if self.supplier()? != Supplier::Apt {
            return Forged::fetch(self.context, DEFAULT_MAJOR)?.install_for(name)?.require(name);
        }
        let packaged = self.packaged()?;
        Part::holding(name).map(|part| packaged.add(part)).transpose()?;
        packaged.install().require(name)
    }

    fn supplier(&self) -> Result<Supplier> {
        self.supplier.get_or_init(|| Supplier::choose(self.context)).clone()
    }

    fn named(&self) -> Result<Option<Install>> {
        self.request.llvm.as_deref().map(Install::named).transpose()
    }

    fn installed(&self) -> Option<&Install> {
        self.installed.get_or_init(|| Install::find(DEFAULT_MAJOR)).as_ref()
    }

    fn packaged(&self) -> Result<Packaged<'a>> {
        Packaged::fetch(self.context, DEFAULT_MAJOR)
    }

    /// The `llvm` folder of the user's source: the one named, or that of the named build tree.
    fn own_source(&self) -> Result<Option<PathBuf>> {
        let Some(source) = &self.request.source else {
            return Ok(self.named()?.and_then(|install| install.configured_source()));
        };
        let source = std::path::absolute(source).cannot("find", source)?;
        let mut folders = [source.join("llvm"), source.clone()].into_iter();
        let llvm = folders
            .find(|llvm| llvm.join("lib/CodeGen").is_dir() || llvm.join("test/CodeGen").is_dir());
        llvm.map(Some).ok_or_else(|| {
            Error::toolchain(format!("{} has no llvm/lib/CodeGen", source.display()))
                .help("set `source` to a checkout of llvm-project")
        })
    }
}
