//! Suites of the user's own files.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::sources::{self, Source};
use super::{Input, Loader, Opener, Unit, paths};
use crate::experiment::{Span, Suite};
use crate::{Result, clang};

const MODULES: [&str; 3] = ["ll", "bc", "mir"];
const SOURCES: [&str; 7] = ["c", "cc", "cpp", "cxx", "C", "cl", "hip"];

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
}

pub fn units(
    loader: &Loader,
    suite: &Suite,
    opener: &Opener,
    patterns: &[(String, Span)],
    cflags: &[String],
) -> Result<Vec<Unit>> {
    let folder = &loader.experiment.folder;
    let mut files: Vec<(String, PathBuf)> = Vec::new();
    for (pattern, span) in patterns {
        // A folder gives its modules. Its sources would each need their own flags.
        let found = paths::expand(folder, pattern, &MODULES)?;
        if found.is_empty() {
            let error = loader.experiment.error_at(span, format!("`{pattern}` matches no file"));
            return Err(error.help(format!(
                "paths are relative to {}; a folder gives its .ll, .bc and .mir files",
                folder.display()
            )));
        }
        files.extend(found);
    }
    let (mut modules, mut sources) = (Vec::new(), Vec::new());
    for (name, path) in files
        .into_iter()
        .unique_by(|(_, path)| path.canonicalize().unwrap_or_else(|_| path.clone()))
    {
        if has_extension(&path, &["json"]) {
            sources.extend(sources::from_database(&name, &path, cflags)?);
        } else if has_extension(&path, &SOURCES) {
            let source = path.strip_prefix(folder).unwrap_or(&path).to_owned();
            sources.push(Source {
                name,
                job: clang::Job { source, flags: cflags.to_vec(), folder: folder.clone() },
            });
        } else {
            modules.push((name, path));
        }
    }
    let open = |(name, path): (String, PathBuf)| {
        Ok(Unit::new(
            name,
            opener.open(&path)?.and_then(|module| Input::checked(module, suite.flags.clone())),
        ))
    };
    let mut units: Vec<_> = modules.into_par_iter().map(open).collect::<Result<_>>()?;
    units.extend(sources::units(loader, suite, opener, sources)?);
    Ok(units)
}
