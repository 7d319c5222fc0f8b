//! One build of LLVM on this machine: a build tree, an install prefix or unpacked packages.

use std::fs;
use std::path::{Path, PathBuf};

use super::identity::Probe;
use crate::apt;
use crate::error::{Error, IoResultExt, Result};
use crate::process::Invocation;

#[derive(Clone, Debug)]
pub struct Install {
    pub bin: PathBuf,
    /// The root that its packages were unpacked into, if we fetched it.
    pub root: Option<PathBuf>,
}

impl Install {
    /// The one that an experiment names, by its prefix or by its `bin`.
    pub fn named(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).cannot("find", path)?;
        let bin =
            [path.join("bin"), path.clone()].into_iter().find(|bin| bin.join("llc").is_file());
        bin.map(|bin| Self { bin, root: None }).ok_or_else(|| {
            Error::toolchain(format!("{} has no bin/llc", path.display()))
                .help("set `llvm` to a build tree in which llc is built, or to an install prefix")
        })
    }

    /// The first on the search path, or in Debian's place, that says it is of this version.
    pub fn find(major: u32) -> Option<Self> {
        ["llc".into(), format!("llc-{major}"), format!("/usr/lib/llvm-{major}/bin/llc")]
            .into_iter()
            .flat_map(|name| which::which_all(name).into_iter().flatten())
            .filter_map(|llc| {
                Some(Self { bin: llc.canonicalize().ok()?.parent()?.into(), root: None })
            })
            .find(|install| {
                let probe = install.program("llc").and_then(|llc| Probe::run(llc).ok());
                probe.is_some_and(|llc| llc.version().is_ok_and(|(_, found)| found == major))
            })
    }

    pub fn program(&self, name: &str) -> Option<Invocation> {
        // conda-forge keeps FileCheck and its kin apart.
        let places = [self.bin.join(name), self.bin.with_file_name("libexec/llvm").join(name)];
        let path = places.into_iter().find(|path| path.is_file())?;
        Some(match &self.root {
            Some(root) => apt::program(root, path),
            None => Invocation::new(path),
        })
    }

    pub fn require(&self, name: &str) -> Result<Invocation> {
        self.program(name).ok_or_else(|| {
            Error::toolchain(format!("there is no {name} in {}", self.bin.display()))
                .help("build it, or set `llvm` under [toolchain] to an LLVM that has it")
        })
    }

    /// Whether it is where Debian's packages put this version.
    pub fn is_in_debians_place(&self, major: u32) -> bool {
        self.bin.ends_with(format!("lib/llvm-{major}/bin"))
    }

    /// The installed headers, or in a build tree the generated ones.
    pub fn headers(&self) -> PathBuf {
        self.bin.with_file_name("include")
    }

    /// The `llvm` folder that a build tree was configured from.
    pub fn configured_source(&self) -> Option<PathBuf> {
        let settings = fs::read_to_string(self.bin.parent()?.join("CMakeCache.txt")).ok()?;
        let mut lines = settings.lines();
        lines.find_map(|line| line.strip_prefix("LLVM_SOURCE_DIR:STATIC=")).map(PathBuf::from)
    }
}
