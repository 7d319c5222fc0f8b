//! Built files in the cache: made once however many runs want them, and made again if damaged.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::identity::content_digest;
use crate::cache::Cache;
use crate::digest::Digest;
use crate::error::{IoResultExt, Result};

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
        (contents(cache, &folder).ok()? == files).then_some(Self { folder, files, facts })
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
    cache.root().join("builds").join(kind).join(key.to_string())
}

fn contents(cache: &Cache, folder: &Path) -> Result<Vec<(String, Digest)>> {
    let files = fs::read_dir(folder).cannot("read", folder)?.flatten();
    (files.sorted_by_key(|file| file.file_name()))
        .map(|file| {
            Ok((file.file_name().display().to_string(), content_digest(cache, &file.path())?))
        })
        .collect()
}
