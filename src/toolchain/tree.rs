//! The files that llc is built from, with edits held in memory, and what each of them includes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::bytes::Regex;
use walkdir::WalkDir;

use crate::error::{Error, IoResultExt, Result};

/// The folders of `llvm/` that llc is built from.
pub const FOLDERS: [&str; 3] = ["lib", "include", "tools/llc"];
/// The one header folder outside `llvm/` that its libraries use.
pub const SIPHASH: &str = "../third-party/siphash/include";

/// Paths are relative to `llvm/`. Nothing here writes to the disk.
#[derive(Clone, Default)]
pub struct Tree {
    on_disk: Arc<HashMap<String, PathBuf>>,
    /// `None` for a deleted file.
    edits: BTreeMap<String, Option<String>>,
}

impl Tree {
    pub fn open(llvm: &Path) -> Self {
        let mut tree = Self::default();
        for folder in FOLDERS.iter().chain(&[SIPHASH]) {
            tree.mount(folder, &llvm.join(folder));
        }
        tree
    }

    /// Shows the files under `folder` at `place`, but for those that the tree already has.
    pub fn mount(&mut self, place: &str, folder: &Path) {
        let on_disk = Arc::make_mut(&mut self.on_disk);
        for file in WalkDir::new(folder).follow_links(true).into_iter().flatten() {
            if file.file_type().is_file()
                && let Ok(path) = file.path().strip_prefix(folder)
            {
                let path = format!("{place}/{}", path.display());
                on_disk.entry(path).or_insert(file.into_path());
            }
        }
    }

    pub fn mount_file(&mut self, path: &str, file: PathBuf) {
        Arc::make_mut(&mut self.on_disk).insert(path.to_owned(), file);
    }

    pub fn has(&self, path: &str) -> bool {
        self.edits.get(path).map_or_else(|| self.on_disk.contains_key(path), Option::is_some)
    }

    /// Where the file is before any edit.
    pub fn original(&self, path: &str) -> Option<&Path> {
        self.on_disk.get(path).map(PathBuf::as_path)
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        match (self.edits.get(path), self.original(path)) {
            (Some(Some(text)), _) => Ok(text.clone().into_bytes()),
            (None, Some(file)) => fs::read(file).cannot("read", file),
            _ => Err(Error::toolchain(format!("LLVM's source has no llvm/{path}"))
                .help("set `source` to a whole checkout of llvm-project")),
        }
    }

    pub fn text(&self, path: &str) -> Result<String> {
        Ok(crate::text::decode(&self.read(path)?))
    }

    /// In no order.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        let created = self.edits.keys().filter(|path| !self.on_disk.contains_key(*path));
        self.on_disk.keys().chain(created).map(String::as_str).filter(|path| self.has(path))
    }

    pub fn edit(&mut self, path: &str, text: Option<String>) {
        self.edits.insert(path.to_owned(), text);
    }

    pub fn edits(&self) -> &BTreeMap<String, Option<String>> {
        &self.edits
    }
}

/// Which file includes which, whatever the conditions around the directive.
pub struct Includes<'a> {
    tree: &'a Tree,
    /// Files that TableGen has yet to write, each with the headers that it may include.
    generated: &'a HashMap<String, Vec<String>>,
    edges: HashMap<String, Vec<String>>,
}

impl<'a> Includes<'a> {
    pub fn new(tree: &'a Tree, generated: &'a HashMap<String, Vec<String>>) -> Self {
        Self { tree, generated, edges: HashMap::new() }
    }

    /// `roots` and all that they include, however far away. Deleted files count too.
    pub fn closure<'r>(
        &mut self,
        roots: impl IntoIterator<Item = &'r str>,
    ) -> Result<BTreeSet<String>> {
        let mut found: BTreeSet<String> = roots.into_iter().map(str::to_owned).collect();
        let mut pending = found.iter().cloned().collect_vec();
        while let Some(path) = pending.pop() {
            if !self.edges.contains_key(&path) {
                self.edges.insert(path.clone(), self.scan(&path)?);
            }
            for included in &self.edges[&path] {
                if !found.contains(included) {
                    found.insert(included.clone());
                    pending.push(included.clone());
                }
            }
        }
        Ok(found)
    }

    /// `changed` and all that include them, among the files that `closure` has visited.
    pub fn dependents(&self, mut changed: BTreeSet<String>) -> BTreeSet<String> {
        let includers = (self.edges.iter())
            .flat_map(|(includer, included)| included.iter().map(move |file| (file, includer)))
            .into_group_map();
        let mut pending = changed.iter().cloned().collect_vec();
        while let Some(path) = pending.pop() {
            let direct = includers.get(&path).into_iter().flatten().copied();
            pending.extend(direct.filter(|&includer| changed.insert(includer.clone())).cloned());
        }
        changed
    }

    fn scan(&self, path: &str) -> Result<Vec<String>> {
        // A macro that names a file is how the targets' pass registries get included.
        static CPP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r#"(?-u)\n[ \t]*#[ \t]*(?:include|define[ \t]+\w+)[ \t]*["<]([\w./+-]+)[">]"#,
            )
            .expect("the pattern is valid")
        });
        static TABLEGEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u)include\s*"([\w./+-]+)""#).expect("the pattern is valid")
        });
        if let Some(headers) = self.generated.get(path) {
            return Ok(headers.clone());
        }
        if !self.tree.has(path) {
            return Ok(Vec::new());
        }
        let text = [b"\n".as_slice(), &self.tree.read(path)?].concat();
        let pattern = if path.ends_with(".td") { &TABLEGEN } else { &CPP };
        let folders = path.rmatch_indices('/').map(|(slash, _)| &path[..slash]);
        let folders = folders.chain(["include", SIPHASH]).unique().collect_vec();
        let is_known = |path: &String| {
            self.tree.on_disk.contains_key(path)
                || self.tree.edits.contains_key(path)
                || self.generated.contains_key(path)
        };
        let mut included = Vec::new();
        for directive in pattern.captures_iter(&text) {
            let name = String::from_utf8_lossy(&directive[1]);
            included.extend(folders.iter().map(|folder| join(folder, &name)).filter(is_known));
        }
        Ok(included)
    }
}

/// Joins two paths, resolving `.` and `..` in the second.
pub fn join(folder: &str, name: &str) -> String {
    let mut path = folder.to_owned();
    for part in name.split('/') {
        match part {
            "" | "." => {}
            ".." if !path.is_empty() && !path.ends_with("..") => {
                path.truncate(path.rfind('/').unwrap_or(0));
            }
            _ if path.is_empty() => path.push_str(part),
            _ => path.extend(["/", part]),
        }
    }
    path
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
