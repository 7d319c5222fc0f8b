//! Built files in the cache: made once however many runs want them, and made again if damaged.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use super::identity::content_digest;
use crate::cache::Cache;
use crate::digest::Digest;
use crate::error::{IoResultExt, Result};
use crate::file_memo::digest_of;

const MANIFESTS: &str = "builds/manifests";

/// A folder of files, and what was learnt in making them.
pub struct Product<T> {
    pub folder: PathBuf,
    pub files: Vec<(String, Digest)>,
    pub facts: T,
}

impl<T: Serialize + DeserializeOwned> Product<T> {
    pub fn find(cache: &Cache, kind: &str, key: Digest) -> Option<Self> {
        let (files, facts) = cache.load(MANIFESTS, key)?;
        let folder = folder(cache, kind, key);
        (folder.is_dir() && contents(cache, &folder).ok()? == files).then_some(Self {
            folder,
            files,
            facts,
        })
    }

    /// The product under `key`, which `make` writes into an empty folder if there is none.
    pub fn get(
        cache: &Cache,
        kind: &str,
        key: Digest,
        make: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<Self> {
        let folder = folder(cache, kind, key);
        let lock = folder.with_extension("lock");
        let making =
            fs::create_dir_all(folder.with_file_name("")).and_then(|()| File::create(&lock));
        let _making = making.and_then(|file| file.lock().map(|()| file)).cannot("lock", &lock)?;
        if let Some(product) = Self::find(cache, kind, key) {
            return Ok(product);
        }
        let scratch = cache.scratch()?;
        let made = scratch.path().join("product");
        fs::create_dir(&made).cannot("create", &made)?;
        let facts = make(&made)?;
        let _ = fs::remove_dir_all(&folder);
        fs::rename(&made, &folder).cannot("write", &folder)?;
        let files = contents(cache, &folder)?;
        cache.store(MANIFESTS, key, &(&files, &facts))?;
        Ok(Self { folder, files, facts })
    }
}

fn folder(cache: &Cache, kind: &str, key: Digest) -> PathBuf {
    let builds = cache.root().join("builds");
    // By its real path, so that caches which link to one `builds` also share what is made from it.
    builds.canonicalize().unwrap_or(builds).join(kind).join(key.to_string())
}

fn contents(cache: &Cache, folder: &Path) -> Result<Vec<(String, Digest)>> {
    /// A smaller file is read sooner than its digest is looked up.
    const LARGE_FILE_BYTES: u64 = 1 << 18;
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    (entries.filter_map(|entry| Some((fs::metadata(entry.path()).ok()?, entry.into_path()))))
        .filter(|(metadata, _)| metadata.is_file())
        .map(|(metadata, path)| {
            let small = (metadata.len() < LARGE_FILE_BYTES).then(|| digest_of(&path)).flatten();
            let digest = small.map_or_else(|| content_digest(cache, &path), Ok)?;
            Ok((path.strip_prefix(folder).unwrap_or(&path).display().to_string(), digest))
        })
        .collect()
}
