//! Finding and fetching LLVM, and telling one build from another.

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use common::{context, toolchain};
use spillbench::ErrorKind;
use spillbench::process::Invocation;
use spillbench::toolchain::{Build, Request, Toolchain};

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Builds `bin/llc`, which prints the version that `lib/libLLVM.so` holds.
fn fake_llvm(prefix: &Path) {
    fake_library(prefix, "one");
    write(&prefix.join("bin/main.c"), "void banner(void); int main(void) { banner(); }");
    let flags = ["bin/main.c", "-Llib", "-lLLVM", "-Wl,-rpath,$ORIGIN/../lib", "-o", "bin/llc"];
    Invocation::new("cc").args(flags).in_folder(prefix).output().unwrap();
}

/// Overwrites the library in place, with one of the same size and modification time.
fn fake_library(prefix: &Path, marker: &str) {
    let code = r#"int puts(const char *); void banner(void) { puts("LLVM version 21.0.0git"); }"#;
    write(&prefix.join("lib/llvm.c"), &format!("{code} char marker[] = \"{marker}\";"));
    let flags = ["-shared", "-fPIC", "lib/llvm.c", "-o", "lib/built"];
    Invocation::new("cc").args(flags).in_folder(prefix).output().unwrap();
    let library = prefix.join("lib/libLLVM.so");
    fs::copy(prefix.join("lib/built"), &library).unwrap();
    fs::File::open(library).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
}

fn patching_error(llvm: Option<&Path>, source: Option<&Path>) -> String {
    let request = Request { llvm: llvm.map(Into::into), source: source.map(Into::into) };
    let error = Toolchain::new(context(), request).patched(&Build::default()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Toolchain);
    error.to_string()
}

#[test]
fn the_stock_compiler_is_llvm_22() {
    let stock = toolchain().stock().unwrap();
    assert_eq!(stock.major, 22);
    assert!(stock.version.starts_with("22."));
}

#[test]
fn the_other_programs_run() {
    for name in ["clang", "ld.lld", "FileCheck", "llvm-objdump"] {
        let banner = toolchain().tool(name).unwrap().invocation.arg("--version").output().unwrap();
        assert!(banner.contains(" 22."), "{name}: {banner}");
    }
}

#[test]
fn another_version_can_be_fetched_and_then_named_by_its_path() {
    let fetched = toolchain().fetched_llc(19).unwrap();
    let named = toolchain().compiler_at(&fetched.llc.invocation.program).unwrap();
    assert_eq!((named.major, named.llc.identity), (19, fetched.llc.identity));
}

#[test]
fn rebuilding_only_the_library_changes_the_identity_even_behind_a_script() {
    let prefix = tempfile::tempdir().unwrap();
    fake_llvm(prefix.path());
    let script = prefix.path().join("wrapper");
    write(&script, "#!/bin/sh\nexec \"${0%/*}/bin/llc\" \"$@\"\n");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let identities = || {
        [&prefix.path().join("bin/llc"), &script]
            .map(|llc| toolchain().compiler_at(llc).unwrap().llc.identity)
    };
    let before = identities();
    assert_eq!(before, identities());
    fake_library(prefix.path(), "two");
    let after = identities();
    assert!(before[0] != after[0] && before[1] != after[1]);
}

#[test]
fn a_named_llvm_has_the_version_that_its_llc_says() {
    let prefix = tempfile::tempdir().unwrap();
    fake_llvm(prefix.path());
    let request = Request { llvm: Some(prefix.path().into()), source: None };
    let stock = Toolchain::new(context(), request).stock().unwrap();
    assert_eq!((stock.version.as_str(), stock.major), ("21.0.0git", 21));
}

#[test]
fn what_is_not_an_llc_is_refused() {
    let error = |path: &str| toolchain().compiler_at(Path::new(path)).unwrap_err().to_string();
    assert!(error("/bin/true").contains("names no LLVM version"));
    assert!(error("absent/llc").contains("there is no llc at absent/llc"));
    assert!(patching_error(Some(&common::repo("src")), None).contains("has no bin/llc"));
}

#[test]
fn a_source_tree_that_is_not_the_libraries_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (build, source) = (folder.path().join("build"), folder.path().join("llvm-project"));
    fake_llvm(&build);
    assert!(patching_error(Some(&build), None).contains("patches need the source"));

    write(&source.join("llvm/lib/CodeGen/Edited.cpp"), "");
    write(&source.join("llvm/include/llvm/Pass.h"), "class Pass {};");
    write(&build.join("include/llvm/Pass.h"), "class Pass { int member; };");
    assert!(patching_error(Some(&build), Some(&source)).contains("include/llvm/Pass.h differs"));

    let setting = format!("LLVM_SOURCE_DIR:STATIC={}/llvm\n", source.display());
    write(&build.join("CMakeCache.txt"), &setting);
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(9);
    fs::File::open(source.join("llvm/include/llvm/Pass.h")).unwrap().set_modified(later).unwrap();
    assert!(patching_error(Some(&build), None).contains("Pass.h has changed since llc was built"));

    let version =
        "set(LLVM_VERSION_MAJOR 21)\nset(LLVM_VERSION_MINOR 1)\nset(LLVM_VERSION_PATCH 0)";
    write(&source.join("cmake/Modules/LLVMVersion.cmake"), version);
    assert!(patching_error(Some(&build), None).contains("it is version 21.1.0, not 21.0.0git"));
}
