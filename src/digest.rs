//! Content hashes: the names of everything in the cache.

use std::fmt;
use std::fs::File;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{IoResultExt, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest([u8; 16]);

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let mut hasher = blake3::Hasher::new();
        File::open(path)
            .and_then(|file| hasher.update_reader(file).map(drop))
            .cannot("read", path)?;
        Ok(hasher.finalize().into())
    }

    /// Of a folder that is built into the program.
    pub fn of_embedded(folder: &include_dir::Dir) -> Self {
        let files: Vec<_> =
            folder.files().map(|file| (file.path(), Self::of_bytes(file.contents()))).collect();
        Self::of(&(files, folder.dirs().map(Self::of_embedded).collect::<Vec<_>>()))
    }

    /// Hashes a value, usually a tuple of all that a cached thing depends on.
    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(&postcard::to_stdvec(value).expect("cache keys hold only plain data"))
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(std::array::from_fn(|i| hash.as_bytes()[i]))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}
