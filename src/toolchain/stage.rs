//! A scratch copy of the files that some jobs need, from edits, sources and TableGen.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::HumanDuration;
use itertools::Itertools;
use rayon::prelude::*;
use tempfile::TempDir;

use super::cmake::Rule;
use super::kit::Kit;
use super::product::Product;
use super::tree::{Includes, Tree, folder_of, join, name_of};
use crate::digest::Digest;
use crate::error::{Error, IoResultExt, Result};
use crate::process::Limits;
use crate::text::count;

/// Seconds for one table of most back ends, and for one of AMDGPU.
const SECONDS_PER_TABLE: [u64; 2] = [2, 12];

/// A staged file with all that it includes.
pub struct Input {
    pub files: BTreeSet<String>,
    pub digest: Digest,
}

pub struct Stage<'a> {
    kit: &'a Kit<'a>,
    tree: &'a Tree,
    rules: &'a [Rule],
    pub includes: Includes<'a>,
    scratch: TempDir,
    staged: HashMap<String, Digest>,
}

impl<'a> Stage<'a> {
    /// `rules` make the files that `includes` knows as generated.
    pub fn new(
        kit: &'a Kit,
        tree: &'a Tree,
        rules: &'a [Rule],
        includes: Includes<'a>,
    ) -> Result<Self> {
        let scratch = kit.context.cache.scratch()?;
        Ok(Self { kit, tree, rules, includes, scratch, staged: HashMap::new() })
    }

    /// The copy of `llvm/`.
    pub fn folder(&self) -> PathBuf {
        self.scratch.path().join("llvm")
    }

    /// Stages each root with all that it includes.
    pub fn add(&mut self, roots: &[&str]) -> Result<Vec<Input>> {
        let closures: Vec<_> =
            roots.iter().map(|root| self.includes.closure([*root])).try_collect()?;
        let needed: BTreeSet<_> =
            closures.iter().flatten().filter(|path| !self.staged.contains_key(*path)).collect();
        let is_needed = |rule: &&Rule| rule.outputs().iter().any(|output| needed.contains(output));
        let rules = self.rules.iter().filter(is_needed).collect_vec();
        for (rule, tables) in rules.iter().zip(self.generate(&rules)?) {
            for (name, digest) in tables.files {
                let path = join(folder_of(&rule.output), &name);
                let link = self.make_room(&path)?;
                symlink(tables.folder.join(name), &link).cannot("create", &link)?;
                self.staged.insert(path, digest);
            }
        }
        for path in needed {
            if self.tree.has(path) && !self.staged.contains_key(path) {
                let (bytes, copy) = (self.tree.read(path)?, self.make_room(path)?);
                fs::write(&copy, &bytes).cannot("write", &copy)?;
                self.staged.insert(path.clone(), Digest::of_bytes(&bytes));
            }
        }
        let input = |files: BTreeSet<String>| {
            let contents = files.iter().map(|path| (path, self.staged.get(path))).collect_vec();
            Input { digest: Digest::of(&contents), files }
        };
        Ok(closures.into_iter().map(input).collect())
    }

    /// The files that TableGen writes for each rule.
    pub fn generate(&mut self, rules: &[&Rule]) -> Result<Vec<Product<()>>> {
        if rules.is_empty() {
            return Ok(Vec::new());
        }
        let inputs = self.add(&rules.iter().map(|rule| rule.input.as_str()).collect_vec())?;
        let (kit, folder) = (self.kit, self.folder());
        let cache = &kit.context.cache;
        let key = |(rule, input): (&&Rule, Input)| {
            Digest::of(&(kit.tablegen.identity, rule, input.digest))
        };
        let keys = rules.iter().zip(inputs).map(key).collect_vec();
        let seconds =
            |(rule, key): (&&Rule, &Digest)| match Product::<()>::find(cache, "tables", *key) {
                Some(_) => 0,
                None => SECONDS_PER_TABLE[usize::from(rule.input.contains("/AMDGPU."))],
            };
        let seconds = rules.iter().zip(&keys).map(seconds).collect_vec();
        let new = seconds.iter().filter(|seconds| **seconds > 0).count();
        let step = (new > 0).then(|| {
            let (tables, time) = (count(new, "table"), estimate(&seconds));
            kit.context.progress.note(&format!("Running TableGen for {tables}: about {time}"));
            kit.context.progress.step("Generating tables", seconds.iter().sum())
        });
        let run = |((rule, key), seconds): ((&&Rule, Digest), u64)| {
            let tables =
                Product::get(cache, "tables", key, |out| run_tablegen(kit, rule, &folder, out));
            step.iter().for_each(|step| step.advance(seconds));
            tables
        };
        rules.par_iter().zip(keys).zip(seconds).with_max_len(1).map(run).collect()
    }

    fn make_room(&self, path: &str) -> Result<PathBuf> {
        let folder = self.folder().join(folder_of(path));
        fs::create_dir_all(&folder).cannot("create", &folder)?;
        Ok(folder.join(name_of(path)))
    }
}

/// How long jobs of these lengths take on all our threads.
pub fn estimate(seconds: &[u64]) -> HumanDuration {
    let shared = seconds.iter().sum::<u64>() / rayon::current_num_threads() as u64;
    HumanDuration(Duration::from_secs(seconds.iter().copied().fold(shared, u64::max)))
}

fn run_tablegen(kit: &Kit, rule: &Rule, stage: &Path, out: &Path) -> Result<()> {
    let search = [folder_of(&rule.input), "include", "lib/Target"];
    let finished = (kit.tablegen.invocation.clone().in_folder(stage))
        .args(&rule.flags)
        .args(search.map(|folder| format!("-I{folder}")))
        .args([&rule.input, "-o"])
        .arg(out.join(name_of(&rule.output)))
        .run(Limits::default())?;
    if !finished.succeeded() {
        let log = finished.log().lines().take(20).join("\n");
        return Err(Error::toolchain(format!("TableGen cannot make {}\n{log}", rule.output)));
    }
    Ok(())
}
