//! A scratch copy of just the files that a job needs.
//!
//! A job's cache key covers what was staged for it. So an include that we failed to foresee
//! stops the build, where a build in the real tree would be cached under too weak a key.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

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

    /// Stages each root with all that it includes, and returns a digest of those files for each.
    pub fn add(&mut self, roots: &[&str]) -> Result<Vec<Digest>> {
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
        let digest = |closure: &BTreeSet<String>| {
            Digest::of(&closure.iter().map(|path| (path, self.staged.get(path))).collect_vec())
        };
        Ok(closures.iter().map(digest).collect())
    }

    /// The files that TableGen writes for each rule.
    pub fn generate(&mut self, rules: &[&Rule]) -> Result<Vec<Product<()>>> {
        if rules.is_empty() {
            return Ok(Vec::new());
        }
        let inputs = self.add(&rules.iter().map(|rule| rule.input.as_str()).collect_vec())?;
        let (kit, folder) = (self.kit, self.folder());
        let cache = &kit.context.cache;
        let keys = rules.iter().zip(inputs).map(|job| Digest::of(&(kit.tablegen.identity, job)));
        let keys = keys.collect_vec();
        let is_new = keys.iter().map(|key| Product::<()>::find(cache, "tables", *key).is_none());
        let is_new = is_new.collect_vec();
        let new = is_new.iter().filter(|is_new| **is_new).count();
        let title = format!("Running TableGen for {}", count(new, "table"));
        let step = (new > 0).then(|| kit.context.progress.step(&title, new as u64));
        let run = |((rule, key), is_new): ((&&Rule, Digest), bool)| {
            let tables =
                Product::get(cache, "tables", key, |out| run_tablegen(kit, rule, &folder, out));
            step.iter().for_each(|step| step.advance(is_new.into()));
            tables
        };
        rules.par_iter().zip(keys).zip(is_new).with_max_len(1).map(run).collect()
    }

    fn make_room(&self, path: &str) -> Result<PathBuf> {
        let folder = self.folder().join(folder_of(path));
        fs::create_dir_all(&folder).cannot("create", &folder)?;
        Ok(folder.join(name_of(path)))
    }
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
