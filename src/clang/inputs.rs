//! What a run of clang read, and whether another run would read the same.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Job;
use crate::digest::Digest;
use crate::file_memo::{FileMemo, changed_at, digest_of};

/// Ends what `clang -v` says before it starts to compile.
const END_OF_SEARCH_LIST: &str = "End of search list.\n";

/// Paths are as clang gave them: absolute, or relative to the job's folder.
#[derive(Debug, Serialize, Deserialize)]
pub struct Inputs {
    files: Vec<PathBuf>,
    /// Where a new header could hide one of `files`.
    folders: Vec<PathBuf>,
}

impl Inputs {
    /// From the `-MD -MV` rule and the `-v` log of a run that wrote its output in `scratch`.
    pub fn reported(job: &Job, rule: &str, log: &str, scratch: &Path) -> Self {
        let headers = prerequisites(rule);
        let preamble = log.split(END_OF_SEARCH_LIST).next().unwrap_or_default();
        let mut files = BTreeSet::from([job.source.clone()]);
        files.extend(headers.iter().cloned());
        files.extend(
            named_in_arguments(&job.flags, preamble)
                .into_iter()
                .filter(|path| !path.starts_with(scratch) && job.folder.join(path).is_file()),
        );

        // `#include "sys/x.h"` may find `sys/x.h` beside the includer or in any searched folder.
        let searched = search_path(preamble);
        let beside: BTreeSet<_> = headers.iter().filter_map(|header| header.parent()).collect();
        let mut subfolders = BTreeSet::from([Path::new("")]);
        for folder in &beside {
            subfolders.extend(searched.iter().filter_map(|root| folder.strip_prefix(root).ok()));
        }
        let roots = searched.iter().copied().chain(job.source.parent());
        let mut folders: BTreeSet<_> =
            roots.flat_map(|root| subfolders.iter().map(|sub| root.join(sub))).collect();
        folders.extend(beside.iter().map(PathBuf::from));
        Self { files: Vec::from_iter(files), folders: Vec::from_iter(folders) }
    }

    /// Changes with any file's content, and when a namesake of one appears. None if one is gone.
    pub fn fingerprint(&self, base: &Path) -> Option<Digest> {
        let contents: Vec<_> =
            self.files.iter().map(|file| digest_of(&base.join(file))).collect::<Option<_>>()?;
        let mut namesakes = Vec::new();
        for (place, folder) in self.folders.iter().enumerate() {
            if let Some(names) = names_in(&base.join(folder)) {
                let is_there = |file: &Path| file.file_name().is_some_and(|n| names.contains(n));
                let files = self.files.iter().enumerate().filter(|(_, file)| is_there(file));
                namesakes.extend(files.map(|(index, _)| (place, index)));
            }
        }
        Some(Digest::of(&(contents, namesakes)))
    }

    pub fn are_older_than(&self, moment: SystemTime, base: &Path) -> bool {
        let is_older = |file| fs::metadata(base.join(file)).is_ok_and(|m| changed_at(&m) < moment);
        self.files.iter().all(is_older)
    }
}

fn names_in(folder: &Path) -> Option<Arc<HashSet<OsString>>> {
    static LISTINGS: LazyLock<FileMemo<Arc<HashSet<OsString>>>> = LazyLock::new(FileMemo::default);
    LISTINGS.get(folder, || {
        Some(Arc::new(fs::read_dir(folder).ok()?.flatten().map(|e| e.file_name()).collect()))
    })
}

/// The prerequisites of the first rule. `-MP` adds others.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let rule = rule.replace(" \\\n", " ");
    let first = rule.lines().next().and_then(|line| line.split_once(": "));
    first.into_iter().flat_map(|(_, files)| words(files)).map(PathBuf::from).collect()
}

/// What may be files that the rule leaves out: builtin bitcode, profiles, response files.
fn named_in_arguments(flags: &[String], preamble: &str) -> Vec<PathBuf> {
    let responses = flags.iter().filter_map(|flag| flag.strip_prefix('@'));
    let configurations = preamble.lines().filter_map(|l| l.strip_prefix("Configuration file: "));
    let commands = preamble.lines().filter(|line| line.contains(" -cc1 -triple "));
    let arguments = commands.flat_map(|line| words(line).skip(1)).map(|word| {
        let value = word.split_once('=').filter(|_| word.starts_with('-'));
        PathBuf::from(value.map_or(word.as_str(), |(_, value)| value))
    });
    responses.chain(configurations).map(PathBuf::from).chain(arguments).collect()
}

/// The folders that `#include` searches, and those that it would if they existed.
fn search_path(preamble: &str) -> Vec<&Path> {
    let missing = preamble.lines().filter_map(|line| {
        line.strip_prefix("ignoring nonexistent directory \"")?.strip_suffix('"')
    });
    let list = preamble.lines().skip_while(|line| !line.ends_with("search starts here:"));
    missing.chain(list.filter_map(|line| line.strip_prefix(' '))).map(Path::new).collect()
}

/// Splits as clang quotes: unlike a shell, it leaves apostrophes bare.
fn words(line: &str) -> impl Iterator<Item = String> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|[^ ]+"#).unwrap());
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\\(["\\$])"#).unwrap());
    WORD.find_iter(line).map(|word| {
        let word = word.as_str();
        match word.strip_prefix('"').and_then(|word| word.strip_suffix('"')) {
            Some(quoted) => ESCAPE.replace_all(quoted, "$1").into_owned(),
            None => word.to_owned(),
        }
    })
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_rule_gives_back_the_names_that_clang_wrote(
            names in prop::collection::vec("[a-zé'#$:/. ]{1,12}", 1..6),
        ) {
            let quoted = names.iter().map(|name| match name.contains([' ', '#', '$']) {
                true => format!("\"{name}\""),
                false => name.clone(),
            });
            let rule = format!("out.bc: {}\nphony.h:\n", { quoted }.join(" \\\n  "));
            prop_assert_eq!(prerequisites(&rule), names.iter().map(PathBuf::from).collect_vec());
        }
    }
}
