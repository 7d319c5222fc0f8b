//! Debian's LLVM, fetched into the cache a part at a time.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::install::Install;
use crate::error::{IoResultExt, Result};
use crate::process::Invocation;
use crate::{Context, apt};

/// What can be added to llc and the other `llvm-*` programs.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    Clang,
    Lld,
}

pub struct Packaged<'a> {
    context: &'a Context,
    major: u32,
    /// In the cache. Its subfolders are the root of the packages, and a marker for each part.
    name: String,
    root: PathBuf,
}

impl<'a> Packaged<'a> {
    pub fn fetch(context: &'a Context, major: u32) -> Result<Self> {
        let name = format!("toolchains/llvm-{major}");
        let root = context.cache.root().join(&name).join("root");
        let packaged = Self { context, major, name, root };
        let fetched = context.cache.folder(&packaged.name, |_| {
            let programs = [&*format!("llvm-{major}"), &format!("llvm-{major}-tools")];
            // The programs' own dependencies would bring Python and more, which we never use.
            let libraries = [&*format!("libllvm{major}"), "libcurl4"];
            apt::unpack(context, &programs, &libraries, &packaged.root)?;
            packaged.link_libraries()
        });
        fetched.map_err(|error| error.within(format!("LLVM {major} is not installed")))?;
        Ok(packaged)
    }

    pub fn install(&self) -> Install {
        Install { bin: self.prefix().join("bin"), root: Some(self.root.clone()) }
    }

    pub fn add(&self, part: Part) -> Result<()> {
        self.context.cache.folder(&format!("{}/{part}", self.name), |_| {
            let alone: &[&str] = match part {
                Part::Clang => &["clang-#", "libclang-cpp#", "libclang-common-#-dev"],
                Part::Lld => &["lld-#"],
            };
            let version = self.version()?;
            let pin =
                |name: &&str| format!("{}={version}", name.replace('#', &self.major.to_string()));
            let alone = alone.iter().map(pin).collect_vec();
            let alone = alone.iter().map(String::as_str).collect_vec();
            apt::unpack(self.context, &alone, &[], &self.root).map_err(|e| self.if_outdated(e))
        })?;
        Ok(())
    }

    /// A folder with `llvm/test/CodeGen`.
    pub fn tests(&self) -> Result<PathBuf> {
        self.context.cache.folder(&format!("{}/tests", self.name), |folder| {
            self.extract_source(&["llvm/test/CodeGen"], folder)
        })
    }

    fn extract_source(&self, members: &[&str], folder: &Path) -> Result<()> {
        let download = self.context.cache.folder(&format!("{}/download", self.name), |folder| {
            let package = format!("llvm-toolchain-{}", self.major);
            let source =
                apt::download_source(self.context, &package, Some(&self.version()?), folder)
                    .map_err(|error| self.if_outdated(error))?;
            fs::rename(source.original, folder.join("upstream.tar")).cannot("write", folder)
        })?;
        self.context.progress.note(&format!("Unpacking LLVM's source: {}", members.join(", ")));
        Invocation::new("tar")
            .args(["--extract", "--no-same-owner", "--strip-components=1", "--file"])
            .arg(download.join("upstream.tar"))
            .args(["--wildcards", "--no-wildcards-match-slash"])
            .args(members.iter().map(|member| format!("*/{member}")))
            .in_folder(folder)
            .output()?;
        Ok(())
    }

    fn prefix(&self) -> PathBuf {
        self.root.join(format!("usr/lib/llvm-{}", self.major))
    }

    fn version(&self) -> Result<String> {
        apt::unpacked_version(&self.root, &format!("llvm-{}", self.major))
    }

    /// Every part must be of the version that was fetched first, which Debian may have withdrawn.
    fn if_outdated(&self, error: crate::Error) -> crate::Error {
        let folder = self.context.cache.root().join(&self.name);
        error.help(format!("if the version is no longer offered, delete {}", folder.display()))
    }

    /// The programs search their own `lib`, so with these links they also run by their bare path.
    fn link_libraries(&self) -> Result<()> {
        let (libraries, lib) = (apt::library_folder(&self.root), self.prefix().join("lib"));
        fs::create_dir_all(&lib).cannot("create", &lib)?;
        for library in fs::read_dir(&libraries).cannot("read", &libraries)?.flatten() {
            let target = fs::read_link(library.path()).cannot("read", &library.path())?;
            symlink(Path::new("../../..").join(target), lib.join(library.file_name()))
                .cannot("create a link in", &lib)?;
        }
        Ok(())
    }
}
