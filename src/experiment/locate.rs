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
    Err(match text::nearest(&given.to_string_lossy(), shipped.iter().copied()) {
        Some(name) => {
            error.help(format!("did you mean {name}? The shipped ones are {}", shipped.join(", ")))
        }
        None => error.help(format!("give a path, or one of {}", shipped.join(", "))),
    })
}

/// A path from an experiment, which is relative to its folder or starts with `~/`.
pub fn resolve(folder: &Path, path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), dirs::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}
