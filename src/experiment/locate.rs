//! Finds the files that a command line or an experiment names.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use itertools::Itertools;

use crate::digest::Digest;
use crate::error::IoResultExt;
use crate::{Context, Error, Result, text};

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/experiments");

pub fn experiment(context: &Context, given: &Path) -> Result<PathBuf> {
    let with_extension = PathBuf::from(format!("{}.toml", given.display()));
    let names = [given, &with_extension];
    let mut local = ["", "experiments"]
        .into_iter()
        .cartesian_product(names)
        .map(|(folder, name)| Path::new(folder).join(name));
    if let Some(path) = local.find(|path| path.is_file()) {
        return Ok(path);
    }
    if let Some(name) = names.into_iter().find(|name| SHIPPED.get_file(name).is_some()) {
        let folder = format!("shipped/{}", Digest::of_embedded(&SHIPPED));
        return Ok(context
            .cache
            .folder(&folder, |to| SHIPPED.extract(to).cannot("write", to))?
            .join(name));
    }
    let shipped: Vec<_> =
        SHIPPED.files().filter_map(|file| file.path().to_str()).sorted().collect();
    let error = Error::input(format!("there is no experiment {}", given.display()));
    // With their common extension, all names would look alike.
    let stems = shipped.iter().map(|name| name.trim_end_matches(".toml"));
    let all = shipped.join(", ");
    Err(match text::nearest(&given.file_stem().unwrap_or_default().to_string_lossy(), stems) {
        Some(stem) => error.help(format!("did you mean {stem}.toml? The shipped ones are {all}")),
        None => error.help(format!("give a path, or one of {all}")),
    })
}

/// A path from an experiment, which is relative to its folder or starts with `~/`.
pub fn resolve(folder: &Path, path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), dirs::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}
