//! Finding, fetching and patching LLVM.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::digest::Digest;
use crate::process::Invocation;
use crate::{Context, Result};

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
}

impl<'a> Toolchain<'a> {
    pub fn new(context: &'a Context, request: Request) -> Self {
        Self { context, request }
    }

    /// One of LLVM's programs, such as `clang`, `opt` or `FileCheck`.
    pub fn tool(&self, name: &str) -> Result<Tool> {
        let _ = (self.context, &self.request);
        let path = which::which(name).map_err(crate::Error::toolchain)?;
        Ok(Tool { identity: Digest::of(&path), invocation: Invocation::new(path) })
    }

    /// The folder that holds `llvm/test/CodeGen`.
    pub fn test_root(&self) -> Result<PathBuf> {
        todo!()
    }

    pub fn stock(&self) -> Result<Compiler> {
        let (llc, assembler) = (self.tool("llc")?, self.tool("llvm-mc").ok());
        Ok(Compiler { llc, assembler, version: "22.1.8".into(), major: 22, counters: vec![] })
    }

    pub fn patched(&self, _build: &Build) -> Result<Compiler> {
        todo!()
    }

    /// A user's own llc.
    pub fn compiler_at(&self, _llc: &Path) -> Result<Compiler> {
        todo!()
    }
}
