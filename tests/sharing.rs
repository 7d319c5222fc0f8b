//! Shared compiles give the rows of plain ones. `just equality` runs the long comparisons.

mod common;

use common::project::{Project, Run};

/// LLVM's own options, chosen for when and how they are read.
const AWKWARD: [&str; 36] = [
    // While the pipeline is built.
    "-disable-machine-licm",
    "-disable-machine-cse",
    "-regalloc=basic",
    "-enable-machine-outliner",
    "-O3",
    "-enable-ipra",
    // In the IR passes and during selection.
    "-disable-lsr",
    "-pre-RA-sched=list-burr",
    "-combiner-global-alias-analysis",
    "-min-jump-table-entries=2",
    "-machine-sink-bfi=false",
    // Between selection and allocation.
    "-hoist-cheap-insts",
    "-machine-sink-split=false",
    "-avoid-speculation=false",
    "-disable-peephole",
    "-misched-prera-direction=topdown",
    "-join-globalcopies=false",
    "-twoaddr-reschedule=false",
    // In the allocator, in a cache that outlives the function, and on both sides of it.
    "-regalloc-csr-first-time-cost=5000",
    "-split-spill-mode=size",
    "-stress-regalloc=30",
    "-hoist-const-loads=false",
    "-tail-dup-size=8",
    // After allocation.
    "-align-all-blocks=3",
    "-enable-shrink-wrap=false",
    "-no-stack-slot-sharing",
    "-arm-adjust-jump-tables=false",
    "-disable-ifcvt-simple",
    // Only on AMDGPU.
    "-amdgpu-schedule-metric-bias=100",
    "-amdgpu-use-amdgpu-trackers",
    "-amdgpu-waitcnt-forcezero",
    "-amdgpu-spill-vgpr-to-agpr=false",
    // In external storage.
    "-limit-float-precision=6",
    "-amdgpu-mfma-vgpr-form",
    // As a function is made, and in an analysis.
    "-enable-subreg-liveness=false",
    "-static-likely-prob=51",
];

const SHIPPED: [&str; 9] = [
    "-licm-hoist-remat=any",
    "-licm-hoist-remat=spare-hardware-loops",
    "-sink-before-licm",
    "-sink-under-pressure",
    "-sink-when-profitable",
    // It leaves alone a kernel on which stock LLVM fails its verifier, and changes others beside it.
    "-sink-insts-to-avoid-spills",
    "-regalloc-generic-hint=keep",
    "-regalloc-max-copy-hints=1",
    "-isel-live-ins=lazy",
];

fn experiment(suites: &str, flags: &[&str]) -> String {
    let names = ["hoist-remat", "sink-into-loops", "regalloc-hints", "live-ins", "subreg-remat"];
    let patches = names.map(|name| common::repo(&format!("experiments/patches/{name}.patch")));
    let policies: String = flags
        .iter()
        .map(|flag| format!("[[policy]]\nname = \"{flag}\"\nflags = [\"{flag}\"]\n"))
        .collect();
    format!(
        "[toolchain]\npatches = {patches:?}\n{suites}\n[[policy]]\nname = \"stock\"\n{policies}"
    )
}

/// Gives the run that shared work.
fn assert_same_rows(project: &Project, text: &str, options: &[&str]) -> Run {
    let [shared, plain] = agreeing_runs(project, text, options);
    // Had the first run fallen back on plain compiles, the second would only repeat them.
    assert!(plain.stderr.contains("Ran "), "nothing was shared\n{}", shared.stderr);
    shared
}

/// A run with the default settings, and one with `--plain`.
fn agreeing_runs(project: &Project, text: &str, options: &[&str]) -> [Run; 2] {
    project.write("x.toml", text);
    let shared = project.spillbench("shared", &[&["run", "x.toml"], options].concat());
    let plain = project.spillbench("plain", &[&["run", "x.toml", "--plain"], options].concat());
    assert!(
        shared.status == plain.status && shared.status < 2,
        "{}{}",
        shared.stderr,
        plain.stderr
    );
    assert!(!shared.file("summary.json").contains("differed from plain"), "{}", shared.stdout);
    for table in ["functions.csv", "units.csv"] {
        let (shared, plain) = (shared.file(table), plain.file(table));
        let differing: Vec<_> =
            shared.lines().zip(plain.lines()).filter(|(a, b)| a != b).take(10).collect();
        assert!(differing.is_empty() && shared.len() == plain.len(), "{table}: {differing:#?}");
    }
    let counters = |run: &Run| {
        let summary: serde_json::Value = serde_json::from_str(&run.file("summary.json")).unwrap();
        let policies = summary["provenance"]["policies"].as_array().unwrap().iter();
        policies.map(|policy| policy["counters"].as_object().unwrap().clone()).collect::<Vec<_>>()
    };
    assert_eq!(counters(&shared), counters(&plain));
    [shared, plain]
}

const KERNELS: &str =
    "[[suite]]\ndataset = \"kernels\"\ntargets = [\"cortex-m55\", \"cortex-m0\", \"gfx90a\"]";

#[test]
fn the_shipped_policies_give_the_plain_rows_and_pass_the_verifier() {
    let project = Project::new();
    let run = assert_same_rows(&project, &experiment(KERNELS, &SHIPPED), &[]).exits(0);
    assert_ne!(run.verdict("-sink-before-licm"), "no-effect");
    assert!(run.file("summary.json").contains("NumSunk"));
}

#[test]
fn awkward_options_give_the_plain_rows() {
    assert_same_rows(&Project::new(), &experiment(KERNELS, &AWKWARD), &["--no-verify"]);
}

/// Among the others it would fill each function's checkpoints early, and hide a wrong rejoin.
#[test]
fn an_option_that_every_pass_reads_gives_the_plain_rows() {
    let text = experiment(KERNELS, &["-opt-bisect-limit=40", "-sink-before-licm"]);
    assert_same_rows(&Project::new(), &text, &["--no-verify"]);
}

#[test]
fn functions_that_differ_only_between_amdgpus_allocators_give_the_plain_rows() {
    // The first differs only in the registers assigned, the second only in its slot indexes.
    let tests = ["non-entry-alloca", "soft-clause-exceeds-register-budget"]
        .map(|name| format!("llvm/test/CodeGen/AMDGPU/{name}.ll"));
    let text = experiment(
        &format!("[[suite]]\nlit = {tests:?}\n{KERNELS}"),
        &["-stress-regalloc=30", "-amdgpu-schedule-metric-bias=100"],
    );
    assert_same_rows(&Project::new(), &text, &["--no-verify"]);
}

#[test]
fn functions_that_call_each_other_without_ipra_give_the_plain_scratch_sizes() {
    // Of two such functions, the one that is printed first counts the other's frame too.
    let suite = "[[suite]]\nlit = [\"llvm/test/CodeGen/AMDGPU/function-resource-usage.ll\"]";
    let text = experiment(&format!("{suite}\n{KERNELS}"), &["-amdgpu-waitcnt-forcezero"]);
    assert_same_rows(&Project::new(), &text, &["--no-verify"]);
}

#[test]
fn a_kernel_whose_settings_alone_differ_changes_its_unit() {
    // On gfx90a one kernel keeps its code, but reports a spill to the driver. The others rejoin.
    let suite = "[[suite]]\nlit = [\"llvm/test/CodeGen/AMDGPU/spill-agpr.ll\"]";
    let text = experiment(&format!("{suite}\n{KERNELS}"), &["-stress-regalloc=30"]);
    let project = Project::new();
    let units = assert_same_rows(&project, &text, &["--no-verify"]).units();
    let changed = units.iter().filter(|row| row["changed"] == "true");
    assert_eq!(changed.filter(|row| row["unit"].ends_with("spill-agpr.ll:3")).count(), 1);
}

#[test]
fn a_unit_whose_debug_information_alone_differs_is_unchanged_but_checked() {
    // One kernel rejoins. The other keeps its code, and two of its variables gain a location.
    let test = "llvm/test/CodeGen/AMDGPU/ds-read2-write2-debug-info.ll";
    let suites = format!("[[suite]]\nlit = [{test:?}]\n{KERNELS}");
    let text = experiment(&suites, &["-misched-prera-direction=topdown"]);
    let project = Project::new();
    let units = assert_same_rows(&project, &text, &["--no-verify"]).units();
    let row = units.iter().rfind(|row| row["unit"].starts_with(test)).unwrap();
    assert_eq!([&row["changed"], &row["checks_broken"]], ["false", "true"]);
}

#[test]
fn stubs_between_functions_give_the_plain_rows() {
    // They move later functions, and their labels' numbers depend on earlier ones.
    let tests = ["dyn-stackalloc", "thumb-shrink-wrapping"]
        .map(|name| format!("llvm/test/CodeGen/Thumb/{name}.ll"));
    let text = experiment(
        &format!("[[suite]]\nlit = {tests:?}\n{KERNELS}"),
        &["-align-all-blocks=3", "-static-likely-prob=51"],
    );
    assert_same_rows(&Project::new(), &text, &["--no-verify"]);
}

#[test]
fn functions_that_depend_on_each_other_give_the_plain_rows() {
    let project = Project::new();
    let sunk =
        std::fs::read_to_string(common::repo("tests/cases/policies/sink-benefit.ll")).unwrap();
    let sunk = sunk.split_once("define").unwrap().1;
    let mut suites = String::new();
    for (case, flags) in [
        ("05-amdgpu-symbolic", r#""-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx908""#),
        ("08-outliner", r#""-mtriple=thumbv7m-none-eabi""#),
        ("03-names", r#""-mtriple=thumbv7m-none-eabi", "-align-all-nofallthru-blocks=3""#),
    ] {
        let others =
            std::fs::read_to_string(common::repo(&format!("tests/cases/metrics/{case}.ll")))
                .unwrap();
        let caller =
            "define void @caller(ptr %p) {\n  call void @many(ptr %p, i32 1, i32 9)\n  ret void\n}";
        for (index, parts) in
            [[&*others, "define", sunk], ["define", sunk, &others], [caller, "define", sunk]]
                .iter()
                .enumerate()
        {
            project.write(
                &format!("{case}/{index}.ll"),
                parts.join("\n").replace("define\n", "define"),
            );
        }
        suites += &format!("[[suite]]\nfiles = [\"{case}\"]\nflags = [{flags}]\n");
    }
    let run = assert_same_rows(
        &project,
        &experiment(&suites, &["-sink-before-licm", "-sink-insts-to-avoid-spills"]),
        &[],
    )
    .exits(0);
    assert!(run.units().iter().all(|row| row["status"] == "ok"));
    assert_ne!(run.verdict("-sink-before-licm"), "no-effect");
}

#[test]
fn a_plain_run_takes_nothing_from_the_cache_that_the_worker_made() {
    let project = Project::new();
    for index in 0..8 {
        let run = "; RUN: llc -mtriple=thumbv7m-none-eabi < %s | FileCheck %s";
        let function = format!("define void @f{index}() {{\n  br label %l\nl:\n  br label %l\n}}");
        project
            .write(&format!("{index}.ll"), format!("{run}\n; CHECK-NOT: .p2align 5\n{function}"));
    }
    let text = experiment("[[suite]]\nlit = [\"*.ll\"]", &["-align-all-blocks=5"]);
    let shared = project.run(&text).exits(0);
    assert_eq!(shared.units().iter().filter(|row| row["checks_broken"] == "true").count(), 8);
    // Each unit has two compiles, two checks and the verifier. The sample made two of the compiles.
    project.spillbench("plain", &["run", "x.toml", "--plain"]).says("Ran 38 compiles");
}

#[test]
fn an_option_that_only_the_assembler_reads_gives_the_plain_rows() {
    let sources = common::repo("datasets/kernels/*.c");
    let suite = |level| {
        let flags = ["--target=x86_64-linux-gnu", "-ffreestanding", level];
        format!("[[suite]]\nname = \"{level}\"\nfiles = [{sources:?}]\ncflags = {flags:?}\n")
    };
    let suites = ["-O1", "-O2", "-O3"].map(suite).concat();
    let flags = ["-x86-pad-for-align", "-mc-relax-all", "-hoist-cheap-insts"];
    let project = Project::new();
    let [run, _] = agreeing_runs(&project, &experiment(&suites, &flags), &[]);
    let run = run.exits(0);
    assert!(!run.stdout.contains("never read -x86-pad-for-align"), "{}", run.stdout);
}

#[test]
fn r600_is_never_asked_for_an_object_on_which_it_would_hang() {
    let project = Project::new();
    for index in 0..8 {
        let data =
            "@odd = addrspace(4) constant [3 x i8] c\"abc\"\n@next = addrspace(4) constant i32 1";
        let kernel = format!("define amdgpu_kernel void @k{index}() {{\n  ret void\n}}");
        project.write(&format!("{index}.ll"), format!("{data}\n{kernel}"));
    }
    let suite = r#"files = ["*.ll"]
        flags = ["-mtriple=r600", "-mcpu=cypress"]"#;
    let text = experiment(
        &format!("[compile]\ntimeout_seconds = 5\n[[suite]]\n{suite}"),
        &["-sink-before-licm"],
    );
    // Only a shared compile that came to its end can know this.
    project.run(&text).exits(0).says("llc never read -sink-before-licm");
}

#[test]
fn a_suite_that_never_reads_an_option_is_said_to_be_no_judge_of_it() {
    let suites = KERNELS.replace(", \"gfx90a\"", "")
        + "\n[[suite]]\nname = \"gpu\"\ndataset = \"kernels\"\ntargets = [\"gfx90a\"]";
    let project = Project::new();
    let run = project.run(&experiment(&suites, &["-amdgpu-waitcnt-forcezero"])).exits(0);
    assert!(run.file("index.html").contains("never read -amdgpu-waitcnt-forcezero on kernels,"));
    run.says("llc never read -amdgpu-waitcnt-forcezero on kernels, so that suite cannot judge it.");
}

/// An option in external storage whose values crash, hang, break the code, and act only in the worker.
const FAULTS: &str = r#"#include "llvm/Support/CommandLine.h"
#include <unistd.h>
static int Fault;
static llvm::cl::opt<int, true> FaultOption("fault", llvm::cl::location(Fault));
static void misbehave(llvm::MachineFunction &MF) {
  bool IsChosen = MF.getName() == "many";
  if (Fault == 1 && IsChosen) __builtin_trap();
  if (Fault == 2 && IsChosen) for (;;) sleep(1);
  if (Fault == 3 && IsChosen) { // Changes the code, and says that every use is the last.
    MF.back().setAlignment(llvm::Align(64));
    for (auto &MBB : MF) for (auto &MI : MBB) for (auto &Use : MI.all_uses()) Use.setIsKill();
  }
  if (Fault == 4 && getenv("SPILLBENCH_SERVE")) MF.back().setAlignment(llvm::Align(64));
}"#;

#[test]
fn a_crash_a_hang_bad_code_or_a_mismatch_costs_only_its_own_policy() {
    let (file, start) =
        ("lib/CodeGen/OptimizePHIs.cpp", "bool OptimizePHIs::run(MachineFunction &Fn) {");
    let project = Project::new();
    project.write(
        "faults.patch",
        common::edits::edit(file, start, &format!("{FAULTS}\n{start}\n  misbehave(Fn);")),
    );
    let case =
        std::fs::read_to_string(common::repo("tests/cases/policies/sink-benefit.ll")).unwrap();
    for (index, name) in ["many", "b", "c", "d", "e", "f", "g", "h"].iter().enumerate() {
        project.write(&format!("{index}.ll"), case.replace("@many", &format!("@{name}")));
    }
    let policy = "sweep = { \"-fault\" = [1, 2, 3, 4, 0] }\n[toolchain]\npatches = [\"faults.patch\"]\n[compile]\ntimeout_seconds = 4";
    let run = project.run(&common::project::experiment("files = [\"*.ll\"]", policy)).exits(1);
    let failures: Vec<_> = run
        .units()
        .into_iter()
        .filter(|row| row["status"] != "ok")
        .map(|row| format!("{} {} {}", row["unit"], row["policy"], row["status"]))
        .collect();
    assert_eq!(
        failures,
        ["0.ll p[-fault=1] crash", "0.ll p[-fault=2] timeout", "0.ll p[-fault=3] verifier"]
    );
    assert_eq!(run.verdict("p[-fault=4]"), "no-effect");
    run.says("Shared compiles of p[-fault=4] differed from plain ones");
}

#[test]
#[ignore = "takes hours, unless SHARD is a small one"]
fn every_option_gives_the_plain_rows_on_every_dataset() {
    let suite = |dataset| format!("[[suite]]\ndataset = \"{dataset}\"\n");
    let suites: String = spillbench::dataset::Recipe::shipped().into_iter().map(suite).collect();
    let text = experiment(&suites, &[&SHIPPED[..], &AWKWARD].concat());
    let shard = std::env::var("SHARD").unwrap_or("1/1".into());
    let project = Project::new();
    let run = assert_same_rows(&project, &text, &["--no-verify", "--shard", &shard]);
    println!("{} unit rows and {} function rows agree", run.units().len(), run.functions().len());
}
