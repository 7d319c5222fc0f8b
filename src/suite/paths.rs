//! Expands the paths, folders and globs that a suite lists.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use walkdir::WalkDir;

use crate::experiment::resolve;
use crate::{Error, Result};

/// The files that `pattern` names, sorted, each with its path as the pattern would spell it.
/// A folder gives the files below it that have one of `extensions`.
pub fn expand(base: &Path, pattern: &str, extensions: &[&str]) -> Result<Vec<(String, PathBuf)>> {
    // The part with no wildcard is resolved as a path, so `base` may hold any character.
    let is_literal = resolve(base, pattern).exists();
    let wildcard = pattern.find(['*', '?', '[']).filter(|_| !is_literal);
    let (spelled, wild) = pattern.split_at(
        wildcard.map_or(pattern.len(), |at| pattern[..at].rfind('/').map_or(0, |slash| slash + 1)),
    );
    let root = resolve(base, spelled);
    let matches: Vec<PathBuf> = if wild.is_empty() {
        root.exists().then(|| root.clone()).into_iter().collect()
    } else {
        let whole = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(wild);
        let paths = glob::glob(&whole.to_string_lossy())
            .map_err(|cause| Error::input(format!("`{pattern}`: {}", cause.msg)))?;
        paths.try_collect().map_err(Error::input)?
    };
    let mut files = Vec::new();
    for entry in matches.iter().flat_map(|path| WalkDir::new(path).follow_links(true)) {
        let entry = entry.map_err(Error::input)?;
        let is_wanted = entry.depth() == 0
            || entry
                .path()
                .extension()
                .is_some_and(|found| extensions.iter().any(|wanted| found == *wanted));
        if entry.file_type().is_file() && is_wanted {
            let below = entry.path().strip_prefix(&root).unwrap_or(entry.path());
            let name = if below.as_os_str().is_empty() {
                spelled.into()
            } else {
                Path::new(spelled).join(below)
            };
            files.push((name.to_string_lossy().into_owned(), entry.into_path()));
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}
