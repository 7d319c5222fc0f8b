//! Debian's LLVM, fetched into the cache a part at a time.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::install::Install;
use super::patch::Patch;
use super::tree::{FOLDERS, SIPHASH, Tree, join};
use crate::error::{Error, IoResultExt, Result};
use crate::process::Invocation;
use crate::{Context, apt, text};

/// What can be added to llc and the other `llvm-*` programs.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    Clang,
    Lld,
    /// All that it takes to compile and link against LLVM.
    Development,
}

impl Part {
    /// The one that has `program`, unless that comes with llc.
    pub fn holding(program: &str) -> Option<Self> {
        let lld = program.contains("lld").then_some(Self::Lld);
        program.starts_with("clang").then_some(Self::Clang).or(lld)
    }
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

    pub fn is_fetched(context: &Context, major: u32) -> bool {
        context.cache.has_folder(&format!("toolchains/llvm-{major}"))
    }

    pub fn has_source(context: &Context, major: u32) -> bool {
        context.cache.has_folder(&format!("toolchains/llvm-{major}/source"))
    }

    pub fn install(&self) -> Install {
        Install { bin: self.prefix().join("bin"), root: Some(self.root.clone()) }
    }

    pub fn add(&self, part: Part) -> Result<()> {
        self.context.cache.folder(&format!("{}/{part}", self.name), |_| {
            let clang = ["clang-#", "libclang-cpp#", "libclang-common-#-dev"];
            let (alone, with_dependencies): (&[_], &[_]) = match part {
                Part::Clang => (&clang, &[]),
                Part::Lld => (&["lld-#"], &[]),
                // Among clang's dependencies are the C and C++ runtimes that LLVM was built with.
                Part::Development => {
                    (&["llvm-#-dev", "lld-#"], &["clang-#", "zlib1g-dev", "libzstd-dev"])
                }
            };
            let pinned = format!("={}", self.version()?);
            let pin = |name: &&str| match name.contains('#') {
                true => name.replace('#', &self.major.to_string()) + &pinned,
                false => name.to_string(),
            };
            let lists = [alone, with_dependencies].map(|list| list.iter().map(pin).collect_vec());
            let [alone, with_dependencies] =
                lists.each_ref().map(|list| list.iter().map(String::as_str).collect_vec());
            apt::unpack(self.context, &alone, &with_dependencies, &self.root)
                .map_err(|error| self.if_outdated(error))
        })?;
        Ok(())
    }

    /// A folder with `llvm/test/CodeGen`.
    pub fn tests(&self) -> Result<PathBuf> {
        self.context.cache.folder(&format!("{}/tests", self.name), |folder| {
            self.extract_source("tests", &["llvm/test/CodeGen".into()], folder).map(drop)
        })
    }

    /// The `llvm` folder that the libraries were built from, which has Debian's own patches.
    pub fn source(&self) -> Result<PathBuf> {
        let folder = self.context.cache.folder(&format!("{}/source", self.name), |folder| {
            let members = FOLDERS.iter().chain(&[SIPHASH]).map(|member| join("llvm", member));
            let download = self.extract_source("source", &members.collect_vec(), folder)?;
            let debian = self.context.cache.scratch()?;
            untar(&download.join("debian.tar"), debian.path()).output()?;
            apply_series(&debian.path().join("patches"), &folder.join("llvm"))
        })?;
        Ok(folder.join("llvm"))
    }

    /// Returns the folder of the download.
    fn extract_source(&self, what: &str, members: &[String], folder: &Path) -> Result<PathBuf> {
        let download = self.context.cache.folder(&format!("{}/download", self.name), |folder| {
            let package = format!("llvm-toolchain-{}", self.major);
            let source =
                apt::download_source(self.context, &package, Some(&self.version()?), folder)
                    .map_err(|error| self.if_outdated(error))?;
            let debian = source.debian.map(|file| (file, "debian.tar"));
            let mut files = debian.into_iter().chain([(source.original, "upstream.tar")]);
            files
                .try_for_each(|(file, name)| fs::rename(file, folder.join(name)))
                .cannot("write", folder)
        })?;
        self.context.progress.note(&format!("Unpacking LLVM's {what}"));
        untar(&download.join("upstream.tar"), folder)
            .args(["--wildcards", "--no-wildcards-match-slash"])
            .args(members.iter().map(|member| format!("*/{member}")))
            .output()?;
        Ok(download)
    }

    fn prefix(&self) -> PathBuf {
        self.root.join(format!("usr/lib/llvm-{}", self.major))
    }

    fn version(&self) -> Result<String> {
        apt::unpacked_version(&self.root, &format!("llvm-{}", self.major))
    }

    /// Every part must be of the version that was fetched first, which Debian may have withdrawn.
    fn if_outdated(&self, error: Error) -> Error {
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

pub fn untar(archive: &Path, folder: &Path) -> Invocation {
    let flags = ["--extract", "--no-same-owner", "--strip-components=1", "--file"];
    Invocation::new("tar").args(flags).arg(archive).in_folder(folder)
}

/// Debian's patches change code generation, so a file rebuilt without them would not be stock.
fn apply_series(patches: &Path, llvm: &Path) -> Result<()> {
    let mut tree = Tree::open(llvm);
    let series = text::read(&patches.join("series"))?;
    let names = series.lines().filter_map(|line| line.split_whitespace().next());
    for name in names.filter(|name| !name.starts_with('#')) {
        let patch = Patch::read(&patches.join(name))?;
        if FOLDERS.iter().any(|folder| patch.text.contains(&format!("/llvm/{folder}/"))) {
            patch
                .apply(&mut tree)
                .map_err(|error| Error::toolchain(error).within("Debian's patches"))?;
        }
    }
    for (path, text) in tree.edits() {
        let file = llvm.join(path);
        match text {
            Some(text) => {
                fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(&file, text))
            }
            None => fs::remove_file(&file),
        }
        .cannot("write", &file)?;
    }
    Ok(())
}
