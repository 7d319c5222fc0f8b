//! What the integration tests share.
#![allow(dead_code)] // Each test binary uses a part.

pub mod edits;

pub mod project;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use spillbench::Context;
use spillbench::cache::Cache;
use spillbench::context::Silent;
use spillbench::toolchain::{Build, Request, Toolchain};

pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The user's own cache, so that LLVM is fetched and patched once for the tool and its tests.
pub fn context() -> &'static Context {
    static CONTEXT: LazyLock<Context> =
        LazyLock::new(|| Context { cache: Cache::open().unwrap(), progress: Box::new(Silent) });
    &CONTEXT
}

/// A cache of the test's own.
pub fn context_at(cache: &Path) -> Context {
    Context { cache: Cache::at(cache).unwrap(), progress: Box::new(Silent) }
}

pub fn toolchain() -> Toolchain<'static> {
    Toolchain::new(context(), Request::default())
}

pub fn tool(name: &str) -> Command {
    toolchain().tool(name).unwrap().invocation.command()
}

/// An llc with every shipped patch that hides behind an option.
pub fn patched_llc() -> &'static Path {
    static LLC: LazyLock<PathBuf> = LazyLock::new(|| {
        let names =
            ["hoist-remat", "sink-into-loops", "regalloc-hints", "live-ins", "subreg-remat"];
        let build = Build {
            patches: names.map(|name| repo(&format!("experiments/patches/{name}.patch"))).into(),
            backends: ["ARM", "AMDGPU"].map(String::from).into(),
            ..Build::default()
        };
        toolchain().patched(&build).unwrap().llc.invocation.program
    });
    &LLC
}

/// A sample of the tests in some of LLVM's folders, as a suite's `lit` names them.
pub fn every_nth_test(folders: &[&str], n: usize) -> Vec<String> {
    let root = toolchain().test_root().unwrap();
    let walk = |folder| walkdir::WalkDir::new(root.join(folder)).sort_by_file_name();
    let files = folders.iter().flat_map(walk).map(|entry| entry.unwrap().into_path());
    let tests =
        files.filter(|file| file.extension().is_some_and(|end| end == "ll" || end == "mir"));
    tests.step_by(n).map(|test| test.strip_prefix(&root).unwrap().display().to_string()).collect()
}
