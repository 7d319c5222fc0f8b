//! Reads a file once in a run, however many translation units include it.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use crate::digest::Digest;

/// The coarsest tick of a file system's clock. A younger file can change and keep its time.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// Device, inode and the time of the last change.
type Version = (u64, u64, SystemTime);

/// Values read from files or folders, each good until that one changes.
#[derive(Default)]
pub struct FileMemo<T>(Mutex<HashMap<Version, T>>);

impl<T: Clone> FileMemo<T> {
    pub fn get(&self, path: &Path, read: impl FnOnce() -> Option<T>) -> Option<T> {
        let metadata = fs::metadata(path).ok()?;
        let changed = changed_at(&metadata);
        let version = (metadata.dev(), metadata.ino(), changed);
        let known = || self.0.lock().expect("nothing panics under this lock");
        if let Some(value) = known().get(&version) {
            return Some(value.clone());
        }
        let has_settled = changed.elapsed().is_ok_and(|age| age > SETTLING_TIME);
        let value = read()?;
        if has_settled {
            known().insert(version, value.clone());
        }
        Some(value)
    }
}

/// The digest of a file's content, if it can be read.
pub fn digest_of(file: &Path) -> Option<Digest> {
    static DIGESTS: LazyLock<FileMemo<Digest>> = LazyLock::new(|| FileMemo(Mutex::default()));
    DIGESTS.get(file, || Digest::of_file(file).ok())
}

/// Unlike the modification time, `cp -p` and `tar` cannot set this back.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    let seconds = metadata.ctime().max(0) as u64;
    SystemTime::UNIX_EPOCH + Duration::new(seconds, metadata.ctime_nsec() as u32)
}
