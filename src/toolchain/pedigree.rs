//! Checks that a user's source tree is the one that an LLVM was built from.
//! Objects from any other would link without complaint, and measure something else.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use regex::Regex;

use super::install::Install;
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::process::Invocation;
use crate::text;

/// `source` is the `llvm` folder, and `version` that of the install.
pub fn check(install: &Install, version: &str, source: &Path) -> Result<()> {
    compare(install, version, source).map_err(|error| {
        error.help("build LLVM from that source and set `llvm` to the build, or leave `source` out")
    })
}

/// As [`check`], but the error has no next step.
pub fn compare(install: &Install, version: &str, source: &Path) -> Result<()> {
    let tree = Tree::open(source);
    let objection = other_version(version, source).or_else(|| match install.configured_source() {
        Some(configured) => other_tree(&configured, source).or_else(|| newer_file(install, &tree)),
        None => other_header(install, &tree).or_else(|| other_revision(install, source)),
    });
    objection.map_or(Ok(()), |objection| {
        let (source, bin) = (source.display(), install.bin.display());
        Err(Error::toolchain(format!(
            "{source} is not the source of the LLVM in {bin}: {objection}"
        )))
    })
}

fn other_version(version: &str, source: &Path) -> Option<String> {
    let settings = text::read(&source.join("../cmake/Modules/LLVMVersion.cmake")).ok()?;
    let number = Regex::new(r"set\(LLVM_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)\)")
        .expect("the pattern is valid");
    let found = number.captures_iter(&settings).map(|found| found[1].to_owned()).join(".");
    let built = version.trim_end_matches(|c: char| !c.is_ascii_digit()).split('-').next()?;
    (found != built).then(|| format!("it is version {found}, not {version}"))
}

fn other_tree(configured: &Path, source: &Path) -> Option<String> {
    (configured.canonicalize().ok()? != source.canonicalize().ok()?)
        .then(|| format!("that was built from {}", configured.display()))
}

fn newer_file(install: &Install, tree: &Tree) -> Option<String> {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let programs = [install.bin.join("llc"), install.bin.join("../lib/libLLVM.so")];
    let built = programs.iter().filter_map(|path| modified(path)).max()?;
    let is_code =
        |path: &&str| [".cpp", ".h", ".td", ".def", ".inc"].iter().any(|e| path.ends_with(e));
    let is_newer = |path: &&str| tree.original(path).and_then(modified) > Some(built);
    let newer = tree.files().filter(is_code).filter(is_newer).min()?;
    Some(format!("{newer} has changed since llc was built (if llc does not use it, touch llc)"))
}

fn other_header(install: &Install, tree: &Tree) -> Option<String> {
    let headers = install.headers();
    let differs = |path: &&str| {
        let installed =
            path.strip_prefix("include/").and_then(|path| text::read(&headers.join(path)).ok());
        installed.is_some_and(|installed| tree.text(path).ok() != Some(installed))
    };
    Some(format!("{} differs", tree.files().sorted().find(differs)?))
}

/// Headers say nothing of the other files, but git may.
fn other_revision(install: &Install, source: &Path) -> Option<String> {
    let header =
        text::read(&install.headers().join("llvm/Support/VCSRevision.h")).unwrap_or_default();
    let revision =
        Regex::new(r#"LLVM_REVISION R?"\(?([0-9a-f]{7,})"#).expect("the pattern is valid");
    let built = revision.captures(&header).map_or("HEAD".to_owned(), |found| found[1].to_owned());
    // Not `git diff`, which may write to the user's index.
    let changes = Invocation::new("git")
        .args(["diff-index", "--numstat", &built, "--"])
        .args(super::tree::FOLDERS)
        .in_folder(source);
    let changes = changes.output().ok()?;
    let changed = changes.lines().find(|line| !line.starts_with("0\t0\t"))?;
    Some(format!("{} differs from commit {built}", changed.rsplit('\t').next()?))
}
