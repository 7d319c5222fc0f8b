//! Replaces a report's files without risk to the last report, or to whatever else is in its folder.
//!
//! Every file is written in full to a staging folder before the first is renamed into place.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::error::{IoResultExt, Result};

/// Inside the report's folder, so that a rename stays on one file system.
const STAGING: &str = ".spillbench-partial";

pub(crate) struct Staging {
    folder: PathBuf,
    /// Two runs that write one folder take turns.
    _lock: File,
}

impl Staging {
    pub fn new(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).cannot("create", folder)?;
        let lock = File::open(folder).cannot("open", folder)?;
        lock.lock().cannot("lock", folder)?;
        let staging = Self { folder: folder.to_owned(), _lock: lock };
        staging.clear();
        fs::create_dir(folder.join(STAGING)).cannot("write in", folder)?;
        Ok(staging)
    }

    pub fn write(
        &self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let write = || {
            let path = self.folder.join(STAGING).join(name);
            fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
            let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
            fill(&mut file)?;
            file.flush()?;
            // Some file systems report a full disk only now.
            file.get_ref().sync_data()
        };
        write().cannot("write", &self.folder.join(name))
    }

    /// Moves a written file into place.
    pub fn publish(&self, name: &str) -> Result<()> {
        let path = self.folder.join(name);
        fs::rename(self.folder.join(STAGING).join(name), &path).cannot("replace", &path)
    }

    /// Failing to tidy up harms no report, and the next write tries again.
    fn clear(&self) {
        let _ = fs::remove_dir_all(self.folder.join(STAGING));
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.clear();
    }
}
