//! The on-disk cache. Several runs may use it at once, and any of them may be killed at any time.

mod parts;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::{NamedTempFile, TempDir};

pub use self::parts::Part;
use crate::digest::Digest;
use crate::error::{Error, IoResultExt, Result};

/// Marks a folder that was filled to the end.
const COMPLETE: &str = ".complete";
/// Marks a folder that holds nothing but the cache, for us and for backup programs.
const TAG: &str = "CACHEDIR.TAG";
const TAG_TEXT: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

pub struct Cache {
    root: PathBuf,
    /// Held shared for the whole run, so that no other run sweeps our scratch files.
    in_use: File,
}

impl Cache {
    /// Opens the folder that `SPILLBENCH_CACHE` names, or else the platform's.
    pub fn open() -> Result<Self> {
        let root = std::env::var_os("SPILLBENCH_CACHE")
            .filter(|root| !root.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("spillbench")))
            .ok_or_else(|| {
                Error::input("this user has no cache folder").help("set SPILLBENCH_CACHE")
            })?;
        Self::at(&root)
    }

    pub fn at(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root).cannot("find", root)?;
        fs::create_dir_all(&root).cannot("create", &root)?;
        if fs::read_dir(&root).cannot("read", &root)?.next().is_none() {
            fs::write(root.join(TAG), TAG_TEXT).cannot("write in", &root)?;
        }
        let scratch = root.join("spillbench-scratch");
        let lock = root.join("in-use.lock");
        let in_use = lock_file(&lock)?;
        if in_use.try_lock().is_ok() {
            // No run is alive, so these are what killed runs left. Failing to sweep harms nothing.
            let _ = fs::remove_dir_all(&scratch);
        }
        in_use.lock_shared().cannot("lock", &lock)?;
        fs::create_dir_all(&scratch).cannot("create", &scratch)?;
        Ok(Self { root, in_use })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// An empty folder on the cache's file system, removed when dropped.
    pub fn scratch(&self) -> Result<TempDir> {
        let parent = self.root.join("spillbench-scratch");
        TempDir::new_in(&parent).cannot("create a folder in", &parent)
    }

    /// The folder `name`, such as `toolchains/llvm-22`, which `fill` fills in place if no run has yet.
    ///
    /// Other callers wait on a file lock meanwhile. So do not call this from a rayon task
    /// if `fill` uses rayon: the filling thread could steal a task that waits for it.
    pub fn folder(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.root.join(name);
        let complete = folder.join(COMPLETE);
        if !complete.exists() {
            let lock = self.root.join(format!("{name}.lock"));
            let filling = lock_file(&lock)?;
            filling.lock().cannot("lock", &lock)?;
            if !complete.exists() {
                if folder.exists() {
                    fs::remove_dir_all(&folder).cannot("remove", &folder)?;
                }
                fs::create_dir_all(&folder).cannot("create", &folder)?;
                fill(&folder)?;
                File::create(&complete).cannot("create", &complete)?;
            }
        }
        folder.canonicalize().cannot("find", &folder)
    }

    /// Whether [`Self::folder`] would find `name` filled.
    pub fn has_folder(&self, name: &str) -> bool {
        self.root.join(name).join(COMPLETE).exists()
    }

    /// Saves `bytes` in `area` under a name that they decide, replacing a damaged copy.
    pub fn keep(&self, area: &str, extension: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.root.join(area).join(format!("{}.{extension}", Digest::of_bytes(bytes)));
        if fs::read(&path).ok().as_deref() != Some(bytes) {
            self.write(&path, bytes)?;
        }
        Ok(path)
    }

    /// The value stored under `key`. A damaged entry reads as a missing one.
    pub fn load<T: DeserializeOwned>(&self, area: &str, key: Digest) -> Option<T> {
        let entry = fs::read(self.entry(area, key)).ok()?;
        let (checksum, packed) = postcard::take_from_bytes::<Digest>(&entry).ok()?;
        if checksum != checksum_of(key, packed) {
            return None;
        }
        postcard::from_bytes(&zstd::decode_all(packed).ok()?).ok()
    }

    pub fn store<T: Serialize>(&self, area: &str, key: Digest, value: &T) -> Result<()> {
        let path = self.entry(area, key);
        let plain = postcard::to_stdvec(value).expect("cache entries hold only plain data");
        let packed = zstd::bulk::compress(&plain, 1).cannot("compress", &path)?;
        let mut entry =
            postcard::to_stdvec(&checksum_of(key, &packed)).expect("a digest is plain data");
        entry.extend(packed);
        self.write(&path, &entry)
    }

    /// The value stored under `key`, or else that of `compute`, which is then stored.
    pub fn remember<T: Serialize + DeserializeOwned>(
        &self,
        area: &str,
        key: Digest,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(value) = self.load(area, key) {
            return Ok(value);
        }
        let value = compute()?;
        self.store(area, key, &value)?;
        Ok(value)
    }

    fn entry(&self, area: &str, key: Digest) -> PathBuf {
        let name = key.to_string();
        self.root.join(area).join(&name[..2]).join(&name[2..])
    }

    /// Readers see the whole file or none of it.
    fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
            let mut file = NamedTempFile::new_in(self.root.join("spillbench-scratch"))?;
            file.as_file_mut().write_all(bytes)?;
            file.persist(path)?;
            Ok(())
        };
        write().cannot("write", path)
    }
}

fn checksum_of(key: Digest, packed: &[u8]) -> Digest {
    Digest::of(&(key, Digest::of_bytes(packed)))
}

fn lock_file(path: &Path) -> Result<File> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).cannot("create", parent)?;
    }
    File::options().create(true).read(true).append(true).open(path).cannot("open", path)
}
