//! The parts of the cache as a user sees them: their sizes, and deleting them.

use std::collections::HashSet;
use std::fs;

use walkdir::WalkDir;
use walkdir::os::unix::MetadataExt;

use super::{Cache, TAG};
use crate::error::{Error, IoResultExt, Result};

/// The unit of `st_blocks`.
const BLOCK_BYTES: u64 = 512;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    Results,
    Builds,
    Datasets,
    Toolchains,
}

impl Part {
    pub fn contents(self) -> &'static str {
        match self {
            Self::Results => "compile results",
            Self::Builds => "patched compilers with their objects and tables, and fetched corpora",
            Self::Datasets => "the IR made from sources",
            Self::Toolchains => "the fetched LLVM and QEMU",
        }
    }

    fn folders(self) -> &'static [&'static str] {
        match self {
            Self::Results => &["results", "programs"],
            Self::Builds => &["builds", "file-digests"],
            Self::Datasets => &["clang", "ir", "inputs", "linked-modules", "shipped"],
            Self::Toolchains => &["toolchains", "tools", "apt", "conda"],
        }
    }
}

impl Cache {
    /// The room that a part takes on disk, where a file with several names counts once.
    pub fn size_of(&self, part: Part) -> u64 {
        let folders = part.folders().iter().map(|name| WalkDir::new(self.root.join(name)));
        let entries = folders.flat_map(|folder| folder.follow_root_links(false)).flatten();
        let mut seen = HashSet::new();
        (entries.filter_map(|entry| entry.metadata().ok()))
            .filter(|file| file.nlink() == 1 || seen.insert((file.dev(), file.ino())))
            .map(|file| file.blocks() * BLOCK_BYTES)
            .sum()
    }

    /// Deletes `parts`, unless another run is using the cache.
    pub fn trim(&self, parts: &[Part]) -> Result<()> {
        let root = self.root.display();
        if !self.root.join(TAG).exists() {
            return Err(Error::input(format!(
                "{root} was not empty when it became the cache, so some of its files may be yours"
            ))
            .help(format!("delete what you choose by hand, or create {TAG} there to allow this")));
        }
        self.in_use.try_lock().map_err(|_| {
            Error::input(format!("another spillbench is using {root}")).help("wait until it ends")
        })?;
        // A folder leaves in one step, so that a kill cannot leave half of one looking whole.
        let bin = self.scratch()?;
        for name in parts.iter().flat_map(|part| part.folders()) {
            let folder = self.root.join(name);
            if folder.symlink_metadata().is_ok() {
                fs::rename(&folder, bin.path().join(name)).cannot("remove", &folder)?;
            }
        }
        bin.close().cannot("remove files in", &self.root)?;
        self.in_use.lock_shared().cannot("lock", &self.root)
    }
}
