//! Links `worker/` into an llc.

use std::fs;
use std::path::Path;

use include_dir::{Dir, include_dir};

use super::tree::Tree;
use crate::digest::Digest;
use crate::error::{IoResultExt, Result};

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/worker");

/// The functions of LLVM that the worker stands in front of.
const WRAPPED: [&str; 4] = [
    "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamEPNS_3vfs10FileSystemES2_b",
    "_ZN4llvm6legacy11PassManager3runERNS_6ModuleE",
    "_ZN4llvm19MachineFunctionPass13runOnFunctionERNS_8FunctionE",
    "_ZN4llvm9MIRParserD1Ev",
];

/// A file of LLVM, a loop in it, and one that does the same through `worker/Aliases.h`.
const SHORTCUT: [&str; 3] = [
    "lib/CodeGen/RegisterClassInfo.cpp",
    "  for (const MCPhysReg *I = CSR; *I; ++I)
    for (MCRegAliasIterator AI(*I, TRI, true); AI.isValid(); ++AI)
      CSRHintsForAllocOrder[(*AI).id()] =
          STI.ignoreCSRForAllocationOrder(mf, *AI);
",
    "  const std::vector<unsigned> &distinctAliases(const MCPhysReg *,
                                               const MCRegisterInfo *);
  for (unsigned Alias : distinctAliases(CSR, TRI))
    CSRHintsForAllocOrder[Alias] = STI.ignoreCSRForAllocationOrder(mf, Alias);
",
];

pub fn identity() -> Digest {
    Digest::of(&(Digest::of_embedded(&SOURCES), SHORTCUT))
}

/// Every source file in `tools/llc` is compiled into llc.
pub fn add_sources(tree: &mut Tree) -> Result<()> {
    for file in SOURCES.files() {
        let text = String::from_utf8_lossy(file.contents()).into_owned();
        tree.edit(&format!("tools/llc/{}", file.path().display()), Some(text));
    }
    // Where a patch has changed that loop, it stays as it is.
    let [path, slow, quick] = SHORTCUT;
    tree.edit(path, Some(tree.text(path)?.replace(slow, quick)));
    Ok(())
}

/// For a linker that runs in `folder`.
pub fn link_flags(folder: &Path) -> Result<Vec<String>> {
    let script = folder.join("worker.ld");
    fs::write(&script, include_str!("../../worker/worker.ld")).cannot("write", &script)?;
    let wraps = WRAPPED.iter().map(|symbol| format!("-Wl,--wrap={symbol}"));
    Ok(wraps.chain(["-Wl,-T,worker.ld".into()]).collect())
}
