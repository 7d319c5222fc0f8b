//! Links `worker/` into an llc.

use std::fs;
use std::path::Path;

use include_dir::{Dir, include_dir};

use super::tree::Tree;
use crate::digest::Digest;
use crate::error::{IoResultExt, Result};

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/worker");

/// The functions of LLVM that the worker stands in front of.
const WRAPPED: [&str; 3] = [
    "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamEPNS_3vfs10FileSystemES2_b",
    "_ZN4llvm6legacy11PassManager3runERNS_6ModuleE",
    "_ZN4llvm19MachineFunctionPass13runOnFunctionERNS_8FunctionE",
];

pub fn identity() -> Digest {
    Digest::of_embedded(&SOURCES)
}

/// Every source file in `tools/llc` is compiled into llc.
pub fn add_sources(tree: &mut Tree) {
    for file in SOURCES.files() {
        let text = String::from_utf8_lossy(file.contents()).into_owned();
        tree.edit(&format!("tools/llc/{}", file.path().display()), Some(text));
    }
}

/// For a linker that runs in `folder`.
pub fn link_flags(folder: &Path) -> Result<Vec<String>> {
    let script = folder.join("worker.ld");
    fs::write(&script, include_str!("../../worker/worker.ld")).cannot("write", &script)?;
    let wraps = WRAPPED.iter().map(|symbol| format!("-Wl,--wrap={symbol}"));
    Ok(wraps.chain(["-Wl,-T,worker.ld".into()]).collect())
}
