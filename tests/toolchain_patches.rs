//! Building a patched llc, with patches to files that compile quickly.

mod common;

use std::fs;
use std::time::SystemTime;

use common::edits::{build, edit, insert_after};
use common::{repo, toolchain};
use spillbench::process::{Invocation, Limits};
use spillbench::toolchain::Compiler;

const PASS: &str = "lib/CodeGen/FEntryInserter.cpp";
const PASS_BODY: &str = "bool FEntryInserter::run(MachineFunction &MF) {";
const TARGET: &str = "lib/Target/ARM/TargetInfo/ARMTargetInfo.cpp";
const USING: &str = "using namespace llvm;";

fn compile(compiler: &Compiler) -> Invocation {
    let input = repo("tests/cases/policies/sink-benefit.ll");
    compiler.llc.invocation.clone().arg(input).args(["-mtriple=thumbv7em-none-eabi", "-o", "-"])
}

/// A declaration that no earlier run has compiled.
fn novelty() -> String {
    format!("typedef int Novel{};", SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos())
}

/// Keeps an llc that no later run will want from filling the user's cache.
fn discard(compiler: Compiler) {
    fs::remove_file(compiler.llc.invocation.program).unwrap();
}

/// A pass that counts, logs and asserts, with the help of a new header and a new source file.
fn instrumented_pass() -> String {
    let counter = "#define DEBUG_TYPE \"visitor\"\nSTATISTIC(NumVisits, \"Visits\");";
    let includes = "#include \"Step.h\"\n#include \"llvm/ADT/Statistic.h\"";
    let body = "NumVisits += step();\nLLVM_DEBUG(dbgs() << \"visiting\\n\");\n\
        assert(!getenv(\"FORBID\") && \"forbidden\");";
    [
        edit("lib/CodeGen/Step.h", "", "int step();"),
        edit("lib/CodeGen/Step.cpp", "", "int step() { return 1000; }"),
        insert_after(PASS, USING, &format!("{includes}\n{counter}")),
        insert_after(PASS, PASS_BODY, body),
        edit("test/CodeGen/ARM/absent.ll", "old", "new"),
    ]
    .concat()
}

#[test]
fn with_no_patch_the_relinked_llc_is_stock_and_needs_no_environment() {
    let (stock, relinked) = (toolchain().stock().unwrap(), build(&[], &["ARM"], false).0.unwrap());
    let object = |llc: Invocation| llc.arg("-filetype=obj").command().output().unwrap().stdout;
    assert!(relinked.llc.invocation.env.is_empty());
    assert!(object(compile(&stock)).starts_with(b"\x7fELF"));
    assert_eq!(object(compile(&relinked)), object(compile(&stock)));
    let banner = |compiler| compile(compiler).arg("--version").output().unwrap();
    assert_eq!(banner(&relinked).lines().next(), banner(&stock).lines().next());
    assert!(!banner(&relinked).contains("amdgcn"));
}

#[test]
fn a_patchs_own_counters_count_without_assertions() {
    let patched = build(&[&instrumented_pass()], &["ARM"], false).0.unwrap();
    assert_eq!(patched.counters, ["NumVisits"]);
    assert!(!patched.has_patched_assembler);
    let file = tempfile::NamedTempFile::new().unwrap();
    let flags = ["-stats", "-stats-json", &format!("-info-output-file={}", file.path().display())];
    let assembly = compile(&patched).args(flags).env("FORBID", "1").output().unwrap();
    let counts: serde_json::Value = serde_json::from_reader(file).unwrap();
    assert_eq!(counts["visitor.NumVisits"], 1000 * assembly.matches(".fnstart").count());
}

#[test]
fn assertions_and_debug_output_work_in_the_rebuilt_files() {
    let patched = build(&[&instrumented_pass()], &["ARM"], true).0.unwrap();
    let logged = compile(&patched).arg("-debug-only=visitor").run(Limits::default()).unwrap();
    assert!(logged.succeeded() && logged.log().contains("visiting"), "{}", logged.log());
    let stopped = compile(&patched).env("FORBID", "1").run(Limits::default()).unwrap();
    assert!(!stopped.succeeded() && stopped.log().contains("forbidden"));
}

#[test]
fn only_what_an_edit_affects_is_compiled_again() {
    let pass = instrumented_pass();
    build(&[&pass], &["ARM"], false).0.unwrap();
    let target = insert_after(TARGET, USING, &novelty());
    let (first, notes) = build(&[&pass, &target], &["ARM"], false);
    assert!(notes.starts_with("Compiling ARMTargetInfo.cpp for a patched llc: about"), "{notes}");
    let first = first.unwrap();
    assert!(first.has_patched_assembler, "the assembler uses that file too");

    let (other, notes) = build(&[&target], &["ARM", "AMDGPU"], false);
    assert_eq!(notes, "", "other patches and back ends share the objects");
    discard(other.unwrap());

    fs::write(&first.llc.invocation.program, "damaged").unwrap();
    let repaired = build(&[&pass, &target], &["ARM"], false).0.unwrap();
    assert!(compile(&repaired).output().unwrap().contains(".fnstart"));
    discard(repaired);
}

#[test]
fn a_header_rebuilds_the_files_that_see_the_change() {
    build(&[], &["ARM"], false).0.unwrap();
    let header = "include/llvm/CodeGen/NonRelocatableStringpool.h";
    let (patched, notes) =
        build(&[&insert_after(header, "namespace llvm {", &novelty())], &["ARM"], false);
    assert!(notes.starts_with("Compiling NonRelocatableStringpool.cpp for"), "{notes}");
    discard(patched.unwrap());
}

#[test]
fn a_patch_to_a_back_end_that_is_not_linked_is_pointed_out() {
    let diff = insert_after("lib/Target/X86/TargetInfo/X86TargetInfo.cpp", USING, "#error");
    let (patched, notes) = build(&[&diff], &["ARM"], false);
    assert!(patched.is_ok() && notes.contains("0.patch changes no code"), "{notes}");
}

#[test]
fn a_compile_error_names_the_patch_the_file_and_the_line() {
    let broken = edit("lib/CodeGen/Broken.cpp", "", "int fine;\nint broken = undeclared;");
    let sound = edit("lib/CodeGen/Sound.cpp", "", "int sound;");
    let error = build(&[&sound, &broken], &["ARM"], false).0.unwrap_err().to_string();
    assert!(error.contains("1.patch: cannot compile") && !error.contains("0.patch"), "{error}");
    assert!(error.contains("lib/CodeGen/Broken.cpp:2:14: error: use of undeclared"), "{error}");
}

#[test]
fn a_deleted_file_is_not_taken_from_the_libraries() {
    let diff = format!("diff --git a/llvm/{PASS} b/llvm/{PASS}\ndeleted file mode 100644\n");
    let error = build(&[&diff], &["ARM"], false).0.unwrap_err().to_string();
    assert!(error.contains("FEntryInserter.cpp.o) is deleted, but llc still needs"), "{error}");
}
