//! Asking a program what it is: its version, and a digest of all that decides its output.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use super::Tool;
use crate::cache::Cache;
use crate::digest::Digest;
use crate::error::{Error, IoResultExt, Result};
use crate::process::{Invocation, Limits};

/// Enough for a debug build to load from a slow disk.
const PATIENCE: Duration = Duration::from_secs(120);

/// A program that has been run with `--version`.
pub struct Probe {
    invocation: Invocation,
    /// What it printed.
    pub banner: String,
    complaint: String,
    /// The programs that ran and the LLVM libraries that they loaded.
    files: BTreeSet<PathBuf>,
}

impl Probe {
    pub fn run(invocation: Invocation) -> Result<Self> {
        // The loader's own trace sees through wrapper scripts, and heeds every search path.
        let traced = invocation.clone().arg("--version").env("LD_DEBUG", "libs");
        let finished = traced.run(Limits { time: Some(PATIENCE), memory_bytes: None })?;
        let log = finished.log();
        let (trace, complaint): (Vec<_>, Vec<_>) = log.lines().partition(|l| l.contains(":\t"));
        let libraries = (trace.iter())
            .filter_map(|line| Some(PathBuf::from(line.split_once("calling init: ")?.1)))
            .filter(|path| is_llvms(path));
        let programs = (trace.iter())
            .filter_map(|line| which::which(line.split_once("initialize program: ")?.1).ok());
        let untraced =
            cfg!(not(target_os = "linux")).then(|| libraries_beside(&invocation.program));
        let libraries = libraries.chain(untraced.into_iter().flatten());
        let files = libraries.chain(programs).chain([invocation.program.clone()]).collect();
        let banner = String::from_utf8_lossy(&finished.stdout).into_owned();
        Ok(Self { invocation, banner, complaint: complaint.join("\n"), files })
    }

    /// Such as `22.1.8`, with its first number.
    pub fn version(&self) -> Result<(String, u32)> {
        let parse = || {
            let version = self.banner.split_once("LLVM version ")?.1.split_whitespace().next()?;
            Some((version.to_owned(), version.split('.').next()?.parse().ok()?))
        };
        parse().ok_or_else(|| {
            let program = self.invocation.program.display();
            let message = format!("{program} --version names no LLVM version\n{}", self.complaint);
            Error::toolchain(message.trim_end()).help("name an llc that runs on this machine")
        })
    }

    pub fn into_tool(self, cache: &Cache) -> Result<Tool> {
        let contents: BTreeSet<_> =
            self.files.iter().map(|file| content_digest(cache, file)).try_collect()?;
        // One binary may serve as several programs, by the name that it is called by.
        let name = self.invocation.program.file_name().map(|name| name.to_string_lossy());
        Ok(Tool { identity: Digest::of(&(name, contents)), invocation: self.invocation })
    }
}

fn is_llvms(library: &Path) -> bool {
    let name = library.file_name().unwrap_or_default().to_string_lossy();
    ["libLLVM", "libclang", "liblld"].iter().any(|start| name.starts_with(start))
}

/// Where the loader gives no trace, these are the ones that a program is likely to load.
fn libraries_beside(program: &Path) -> Vec<PathBuf> {
    let folder = program.canonicalize().and_then(|it| fs::read_dir(it.with_file_name("../lib")));
    let files = folder.into_iter().flatten().flatten().map(|file| file.path());
    files.filter(|path| is_llvms(path) && path.extension() == Some("dylib".as_ref())).collect()
}

/// Changes whenever the file is written or replaced, even if its time is then set back.
pub fn stamp(path: &Path) -> Result<Digest> {
    let file = fs::metadata(path).cannot("read", path)?;
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    Ok(Digest::of(&(file.dev(), file.ino(), file.size(), times)))
}

/// The digest of a large file, which is read only if it has changed since the last time.
pub fn content_digest(cache: &Cache, path: &Path) -> Result<Digest> {
    cache.remember("file-digests", stamp(path)?, || Digest::of_file(path))
}
