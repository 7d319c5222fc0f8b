//! Writes a tuning's folder, and reads one back.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde::Deserialize;

use super::record::{FORMAT_VERSION, Recommendation, Record};
use super::{Tuned, page};
use crate::error::IoResultExt;
use crate::report::folder::Staging;
use crate::report::{self, PAGE, saved};
use crate::{Error, Result, text};

const RECORD: &str = "tuning.json";
pub const PATCH: &str = "defaults.patch";
/// A patch that failed its check must not pass for one that is ready to send.
const UNCONFIRMED_PATCH: &str = "unconfirmed.patch";
/// The ordinary reports on the winner.
pub const SEARCHED: &str = "searched";
pub const HELD_OUT: &str = "held-out";

impl Record {
    pub fn patch_name(&self) -> Option<&'static str> {
        match self.recommendation {
            Recommendation::Keep => None,
            Recommendation::Change => Some(PATCH),
            Recommendation::Unconfirmed => Some(UNCONFIRMED_PATCH),
        }
    }
}

pub fn is_tuning(folder: &Path) -> bool {
    folder.join(RECORD).is_file()
}

/// Fails if a tuning could not be written to `folder`. Call it before the search.
pub fn prepare(folder: &Path) -> Result<()> {
    stage(folder)?.write(PAGE, |file| file.write_all(b"\n"))?;
    let reports = [SEARCHED, HELD_OUT].map(|name| folder.join(name));
    reports.iter().filter(|path| path.exists()).try_for_each(|path| report::prepare(path))
}

pub fn write(tuned: &Tuned, folder: &Path) -> Result<()> {
    for (name, run) in [(SEARCHED, &tuned.searched), (HELD_OUT, &tuned.held_out)] {
        report::write(&run.results, &run.comparison, &folder.join(name))?;
    }
    rewrite(&tuned.record, folder)
}

/// All but the two ordinary reports.
pub fn rewrite(record: &Record, folder: &Path) -> Result<()> {
    let staging = stage(folder)?;
    staging.write(RECORD, |file| {
        serde_json::to_writer_pretty(&mut *file, record)?;
        file.write_all(b"\n")
    })?;
    staging.write(PAGE, |file| {
        file.write_all(page::render(record).map_err(io::Error::other)?.as_bytes())
    })?;
    let patch = record.patch_name().zip(record.patch.as_ref());
    if let Some((name, text)) = patch {
        staging.write(name, |file| file.write_all(text.as_bytes()))?;
    }
    for stale in [PATCH, UNCONFIRMED_PATCH].map(|name| folder.join(name)) {
        if stale.is_file() {
            fs::remove_file(&stale).cannot("remove", &stale)?;
        }
    }
    let mut names = [RECORD, PAGE].into_iter().chain(patch.map(|(name, _)| name));
    names.try_for_each(|name| staging.publish(name))
}

pub fn read(folder: &Path) -> Result<Record> {
    #[derive(Deserialize)]
    struct Version {
        format_version: u32,
    }
    let path = folder.join(RECORD);
    let text = text::read(&path)?;
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::input(format!("{} is damaged: {cause}", path.display()))
            .help("move it away, and run `spillbench tune` again")
    };
    let version: Version = serde_json::from_str(&text).map_err(|cause| damaged(&cause))?;
    saved::check_version_up_to(FORMAT_VERSION, version.format_version, &path)?;
    let record: Record = serde_json::from_str(&text).map_err(|cause| damaged(&cause))?;
    match record.is_consistent() {
        true => Ok(record),
        false => Err(damaged(&"its candidates do not fit its options")),
    }
}

/// Starts a write, unless it would replace something that an earlier tuning did not write.
fn stage(folder: &Path) -> Result<Staging> {
    let staging = Staging::new(folder)?;
    let earlier = is_tuning(folder).then(|| read(folder)).transpose()?;
    let is_ours = |name: &&str| match &earlier {
        None => false,
        Some(_) if *name == PAGE => true,
        // A patch that was edited by hand is the user's work.
        Some(earlier) => earlier.patch == text::read(&folder.join(name)).ok(),
    };
    let names = [PAGE, PATCH, UNCONFIRMED_PATCH].into_iter();
    match names.filter(|name| folder.join(name).exists()).find(|name| !is_ours(name)) {
        Some(name) => Err(Error::input(format!(
            "the tuning would replace {}, which is not as an earlier tuning left it",
            folder.join(name).display()
        ))
        .help("move it away, or choose another folder with --out")),
        None => Ok(staging),
    }
}
