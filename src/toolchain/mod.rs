//! Finding, fetching and patching LLVM.

mod identity;
mod install;
mod packaged;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use self::identity::Probe;
use self::install::Install;
use self::packaged::{Packaged, Part};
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
#[derive(Clone, Debug)]
pub struct Tool {
    pub invocation: Invocation,
    /// Changes with the program and with the LLVM libraries that it loads.
    pub identity: Digest,
}

/// An llc and what goes with it.
#[derive(Clone, Debug)]
pub struct Compiler {
    pub llc: Tool,
    /// An llvm-mc that encodes as this llc does, if there is one.
    pub assembler: Option<Tool>,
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
}

/// Fetches each part of LLVM only when it is first asked for. Call it outside rayon tasks.
pub struct Toolchain<'a> {
    context: &'a Context,
    request: Request,
    installed: OnceLock<Option<Install>>,
}

impl<'a> Toolchain<'a> {
    pub fn new(context: &'a Context, request: Request) -> Self {
        Self { context, request, installed: OnceLock::new() }
    }

    /// One of LLVM's programs, such as `clang`, `opt` or `FileCheck`.
    /// One that the chosen LLVM lacks comes from an installed LLVM 22, or else a fetched one.
    pub fn tool(&self, name: &str) -> Result<Tool> {
        Probe::run(self.program(name)?)?.into_tool(&self.context.cache)
    }

    /// The folder that holds `llvm/test/CodeGen`.
    pub fn test_root(&self) -> Result<PathBuf> {
        match self.own_source()? {
            Some(llvm) => Ok(llvm.parent().unwrap_or(&llvm).to_owned()),
            None => self.packaged()?.tests(),
        }
    }

    pub fn stock(&self) -> Result<Compiler> {
        self.compiler(self.program("llc")?)
    }

    pub fn patched(&self, _build: &Build) -> Result<Compiler> {
        todo!()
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
        let install = Packaged::fetch(self.context, major)?.install();
        self.compiler(install.program("llc").ok_or_else(|| missing("llc", &install))?)
    }

    fn compiler(&self, llc: Invocation) -> Result<Compiler> {
        let cache = &self.context.cache;
        let probe = Probe::run(llc.clone())?;
        let (version, major) = probe.version()?;
        // Only a shared libLLVM proves one build: `ninja llc` leaves a static llvm-mc stale.
        let real = llc.program.canonicalize().cannot("find", &llc.program)?;
        let assembler = Probe::run(Invocation { program: real.with_file_name("llvm-mc"), ..llc })
            .ok()
            .filter(|mc| !mc.libraries().is_empty() && mc.libraries().is_subset(&probe.libraries()))
            .map(|mc| mc.into_tool(cache))
            .transpose()?;
        Ok(Compiler { llc: probe.into_tool(cache)?, assembler, version, major, counters: vec![] })
    }

    fn program(&self, name: &str) -> Result<Invocation> {
        let found = self.named()?.and_then(|named| named.program(name));
        if let Some(program) = found.or_else(|| self.installed()?.program(name)) {
            return Ok(program);
        }
        let packaged = self.packaged()?;
        if name.starts_with("clang") {
            packaged.add(Part::Clang)?;
        } else if name.contains("lld") {
            packaged.add(Part::Lld)?;
        }
        let install = packaged.install();
        install.program(name).ok_or_else(|| missing(name, &install))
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

fn missing(name: &str, install: &Install) -> Error {
    Error::toolchain(format!("there is no {name} in {}", install.bin.display()))
        .help("set `llvm` under [toolchain] to an LLVM that has it")
}
