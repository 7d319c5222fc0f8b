//! The file that holds a shard: a version, the manifest, the results, and then two lines for each
//! changed function, its name and its diff. Only the merge can tell which diffs the report wants.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::Manifest;
use crate::error::{Error, Result};
use crate::json_lines::Writer;
use crate::report::folder::Staging;
use crate::report::saved;
use crate::results::{Diff, Name, Results};

pub const FILE: &str = "shard.jsonl.zst";

/// A suite, a unit, a function and a policy.
pub(super) type DiffKey = [Name; 4];

#[derive(Serialize, Deserialize)]
struct Head<M> {
    manifest: M,
    functions: usize,
}

pub(super) struct ShardFile {
    pub folder: PathBuf,
    pub manifest: Manifest,
    pub functions: usize,
}

/// The file appears whole or not at all, so it also tells that the shard is done.
pub fn write(
    folder: &Path,
    manifest: &Manifest,
    results: &Results,
    diffs: impl Iterator<Item = Result<Diff>>,
) -> Result<()> {
    let staging = Staging::new(folder)?;
    itertools::process_results(diffs, |diffs| {
        staging.write(FILE, |file| {
            let mut out = saved::start(file)?;
            out.line(&Head { manifest, functions: results.functions.len() })?;
            saved::write_body(results, &mut out)?;
            write_diffs(diffs, &mut out)?;
            out.finish()
        })
    })??;
    staging.publish(FILE)
}

fn write_diffs(
    diffs: impl Iterator<Item = Diff>,
    out: &mut Writer<impl io::Write>,
) -> io::Result<()> {
    for diff in diffs {
        out.line(&[&diff.suite, &diff.unit, &diff.function, &diff.policy])?;
        out.line(&diff)?;
    }
    out.line(&None::<DiffKey>)
}

impl ShardFile {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        if !path.is_file() {
            return Err(Error::input(format!(
                "{} is not a shard: it has no {FILE}",
                folder.display()
            ))
            .help("name the folders that `spillbench run --shard K/N` wrote and finished"));
        }
        let Head { manifest, functions } = saved::read_with(&path, |mut lines| lines.line())?;
        Ok(Self { folder: folder.to_owned(), manifest, functions })
    }

    pub fn results(&self) -> Result<Results> {
        saved::read_with(&self.folder.join(FILE), |mut lines| {
            lines.skip(1)?;
            saved::read_body(&mut lines)
        })
    }

    /// Those that it has of the `wanted` diffs, each with its value there.
    pub fn diffs<T: Copy>(&self, wanted: &HashMap<DiffKey, T>) -> Result<Vec<(T, Diff)>> {
        saved::read_with(&self.folder.join(FILE), |mut lines| {
            lines.skip(2 + self.functions)?;
            let mut diffs = Vec::new();
            while let Some(key) = lines.line::<Option<DiffKey>>()? {
                match wanted.get(&key) {
                    Some(&value) => diffs.push((value, lines.line()?)),
                    None => lines.skip(1)?,
                }
            }
            lines.finish().map(|()| diffs)
        })
    }
}

impl fmt::Display for ShardFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (shard {})", self.folder.display(), self.manifest.shard)
    }
}
