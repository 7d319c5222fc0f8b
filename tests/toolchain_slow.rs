//! Patches of each kind against LLVM's own tests: one that changes behaviour must show, and one
//! that does not must give stock's objects. Each takes minutes, so they run only on request.

mod common;

use std::fs;

use common::edits::{build, edit, insert_after};
use common::toolchain;
use itertools::Itertools;
use spillbench::process::Limits;
use spillbench::toolchain::Compiler;

const WEIGHTS: &str = "include/llvm/CodeGen/CalcSpillWeights.h";
const CONVENTIONS: &str = "lib/Target/ARM/ARMCallingConv.td";
const SAVED: &str = "def CSR_AAPCS : CalleeSavedRegs<(add LR, R11, R10, R9, R8, R7, R6, R5, R4,";

fn patched(diff: &str, backend: &str) -> Compiler {
    build(&[diff], &[backend], false).0.unwrap()
}

fn flags(backend: &str) -> [&str; 2] {
    match backend {
        "ARM" => ["-mtriple=armv7a-none-eabihf", "-mcpu=cortex-a9"],
        _ => ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900"],
    }
}

/// The assembly of a function that has more values live than ARM has registers.
fn assembly(compiler: &Compiler, backend: &str) -> String {
    let loads = (0..24).map(|n| format!("%v{n} = load volatile i32, ptr %p\n")).join("");
    let uses = (0..60).map(|n| {
        let (a, b) = (n * n % 24, n % 24);
        format!("%x{n} = xor i32 %v{a}, %v{b}\nstore volatile i32 %x{n}, ptr %p\n")
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    let uses: String = uses.collect();
    fs::write(&file, format!("define void @f(ptr %p) {{\n{loads}{uses}ret void\n}}")).unwrap();
    compiler.llc.invocation.clone().args(flags(backend)).stdin(file.path()).output().unwrap()
}

/// Stock's assembly and the patched llc's.
fn before_and_after(diff: &str, backend: &str) -> (String, String) {
    (assembly(&toolchain().stock().unwrap(), backend), assembly(&patched(diff, backend), backend))
}

fn assert_objects_equal_stocks(diff: &str, backend: &str) {
    let compilers = [toolchain().stock().unwrap(), patched(diff, backend)];
    let folder = toolchain().test_root().unwrap().join("llvm/test/CodeGen").join(backend);
    let is_small = |file: &fs::DirEntry| file.metadata().unwrap().len() < 100_000;
    let files = fs::read_dir(folder).unwrap().flatten().filter(is_small).map(|file| file.path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "ll"));
    let mut compared = 0;
    for input in files.sorted().step_by(10) {
        let [stock, patched] = compilers.each_ref().map(|compiler| {
            let llc = compiler.llc.invocation.clone().args(flags(backend)).arg("-filetype=obj");
            llc.stdin(&input).run(Limits::default()).unwrap()
        });
        if stock.succeeded() {
            assert!(stock.stdout == patched.stdout, "{} differs", input.display());
            compared += 1;
        }
    }
    assert!(compared >= 100, "only {compared} tests compiled");
    assert_eq!(assembly(&compilers[0], backend), assembly(&compilers[1], backend));
}

fn check_pass_that_aligns(path: &str, line: &str) {
    let diff = insert_after(path, line, "MF.setAlignment(Align(128));");
    let (before, after) = before_and_after(&diff, "ARM");
    assert!(after.contains(".p2align\t7") && !before.contains(".p2align\t7"));
    assert_objects_equal_stocks(&insert_after(path, line, "// A comment."), "ARM");
}

#[test]
#[ignore = "slow"]
fn a_codegen_file() {
    let line = "bool FEntryInserter::run(MachineFunction &MF) {";
    check_pass_that_aligns("lib/CodeGen/FEntryInserter.cpp", line);
}

#[test]
#[ignore = "slow"]
fn an_arm_file() {
    let line = "bool ARMOptimizeBarriersPass::runOnMachineFunction(MachineFunction &MF) {";
    check_pass_that_aligns("lib/Target/ARM/ARMOptimizeBarriersPass.cpp", line);
}

#[test]
#[ignore = "slow"]
fn an_amdgpu_file() {
    let path = "lib/Target/AMDGPU/SIShrinkInstructions.cpp";
    let line = "bool SIShrinkInstructions::run(MachineFunction &MF) {";
    let (before, after) = before_and_after(&insert_after(path, line, "return false;"), "AMDGPU");
    assert!(after.contains("v_xor_b32_e64") && !before.contains("v_xor_b32_e64"));
    assert_objects_equal_stocks(&insert_after(path, line, "// A comment."), "AMDGPU");
}

#[test]
#[ignore = "slow"]
fn an_inline_function_in_a_public_header() {
    let line = "    return UseDefFreq / (Size + 25*SlotIndex::InstrDist);";
    let (before, after) =
        before_and_after(&edit(WEIGHTS, line, "return Size / UseDefFreq;"), "ARM");
    let reloads = |assembly: &str| assembly.matches("Reload").count();
    assert_ne!(reloads(&before), reloads(&after));
    assert_objects_equal_stocks(&insert_after(WEIGHTS, line, "// A comment."), "ARM");
}

#[test]
#[ignore = "slow"]
fn a_first_data_member_in_a_public_class() {
    let diff = insert_after(WEIGHTS, "  class VirtRegAuxInfo {", "long First[5] = {};");
    assert_objects_equal_stocks(&diff, "ARM");
    assert_objects_equal_stocks(&diff, "AMDGPU");
}

#[test]
#[ignore = "slow"]
fn a_td_file() {
    let (before, after) =
        before_and_after(&edit(CONVENTIONS, SAVED, &SAVED.replace(" R4,", "")), "ARM");
    assert!(before.contains("push\t{r4, r5") && after.contains("push\t{r5"), "{after}");
    assert_objects_equal_stocks(
        &edit(CONVENTIONS, SAVED, &format!("// A comment.\n{SAVED}")),
        "ARM",
    );
    // A comment leaves the tables as they were, so nothing was compiled. This changes them.
    let unused = format!("def CSR_Unused : CalleeSavedRegs<(add R4)>;\n{SAVED}");
    assert_objects_equal_stocks(&edit(CONVENTIONS, SAVED, &unused), "ARM");
}

/// `ScheduleDAG` has a member only with assertions, which would shift those of its subclasses.
#[test]
#[ignore = "slow"]
fn assertions_stay_off_where_they_would_change_a_layout() {
    let diff = insert_after("lib/CodeGen/PostRASchedulerList.cpp", "using namespace llvm;", "//");
    let (patched, notes) = build(&[&diff], &["ARM"], true);
    assert!(
        notes.contains("assertions stay off in llvm/lib/CodeGen/PostRASchedulerList"),
        "{notes}"
    );
    assert_eq!(assembly(&patched.unwrap(), "ARM"), assembly(&toolchain().stock().unwrap(), "ARM"));
}
