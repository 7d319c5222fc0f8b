//! The kinds of input: source files, compilation databases, folders, MIR and lit tests.

mod common;

use common::project::{M4, Project, experiment};

const M4_CFLAGS: &str = r#"cflags = ["--target=thumbv7em-none-eabihf", "-mcpu=cortex-m4", "-O2"]"#;

#[test]
fn an_edit_to_an_included_header_is_measured() {
    let project = Project::new();
    project
        .write("a.c", "#include \"body.h\"\nint f(int x) { return BODY; }")
        .write("b.cpp", "int g(int x) { return x; }");
    for (body, instructions) in [("x", "1"), ("x * x + 1", "3")] {
        project.write("body.h", format!("#define BODY {body}"));
        let run = project
            .run(&experiment(&format!("files = [\"a.c\", \"b.cpp\"]\n{M4_CFLAGS}"), ""))
            .exits(0);
        assert_eq!(run.function("stock", "f")["instructions"], instructions);
        assert_eq!(run.function("stock", "_Z1gi")["target"], "cortex-m4");
    }
}

#[test]
fn opencl_and_hip_give_kernels() {
    let project = Project::new();
    project.write("a.cl", "kernel void one(global int *p) { *p = 1; }");
    project.write("a.hip", "extern \"C\" __attribute__((global)) void two(int *p) { *p = 2; }");
    for (file, cflags, kernel) in [
        ("a.cl", r#""--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib""#, "one"),
        ("a.hip", r#""--offload-arch=gfx90a", "-nogpulib", "-nogpuinc""#, "two"),
    ] {
        let row = project
            .run(&experiment(&format!("files = [\"{file}\"]\ncflags = [{cflags}]"), ""))
            .exits(0)
            .function("stock", kernel);
        assert_eq!((&*row["target"], &*row["occupancy"]), ("gfx90a", "8"));
    }
    project.write("b.cl", "kernel void three(global int *p) { *p = get_global_id(0); }");
    let suite = "files = [\"*.cl\"]\ncflags = [\"--target=amdgcn-amd-amdhsa\", \"-mcpu=gfx90a\", \"-nogpulib\"]";
    let run = project.run(&experiment(suite, "")).exits(0);
    assert!(run.unit("stock", "b.cl")["message"].contains("get_global_id"));
    assert_eq!(run.functions().len(), 2);
}

#[test]
fn a_compilation_database_gives_the_code_that_clang_would_and_is_not_written_into() {
    let project = Project::new();
    project
        .write(
            "src/a b.c",
            "extern int v[]; int f(int n) { int s = 0; while (n--) s += v[n] * K; return s; }",
        )
        .write("src/start.S", "");
    let flags = "-mcpu=cortex-a9 -O3 -fPIC -DK=3";
    let command =
        format!("ccache /opt/arm-none-eabi-gcc {flags} -MD -MF a.d -o a.o -c \"../src/a b.c\"");
    let database = serde_json::json!([
        { "directory": project.path("build"), "file": "../src/a b.c", "command": command },
        { "directory": project.path("build"), "file": "../src/start.S", "arguments": ["cc", "-c", "../src/start.S"] },
    ]);
    project.write(
        "build/compile_commands.json",
        format!("\u{feff}{database:#}").replace('\n', "\r\n"),
    );
    let run = project
        .spillbench("out", &["compare", "--flag=-hoist-cheap-insts", "build/compile_commands.json"])
        .exits(0);
    assert_eq!(std::fs::read_dir(project.path("build")).unwrap().count(), 1);
    assert_eq!(
        run.unit("stock", "build/compile_commands.json:../src/start.S")["status"],
        "skipped"
    );

    let mut clang = common::tool("clang");
    assert!(
        clang
            .args(flags.split(' '))
            .args(["--target=arm-none-eabi", "-c", "src/a b.c", "-o", "a.o"])
            .current_dir(project.path(""))
            .status()
            .unwrap()
            .success()
    );
    let symbols = common::tool("llvm-nm")
        .args(["-S", "--radix=d", "--defined-only"])
        .arg(project.path("a.o"))
        .output()
        .unwrap();
    let symbols = String::from_utf8(symbols.stdout).unwrap();
    let size =
        symbols.lines().find(|line| line.ends_with(" f")).unwrap().split(' ').nth(1).unwrap();
    assert_eq!(run.function("stock", "f")["code_bytes"], size.trim_start_matches('0'));
}

#[test]
fn a_folder_of_bitcode_can_be_retargeted_and_filtered() {
    let project = Project::new();
    project.write("ir/deep/notes.txt", "");
    let mut assemble = common::tool("llvm-as");
    assert!(
        assemble
            .arg(common::repo("tests/cases/metrics/07-attributes-win.ll"))
            .arg("-o")
            .arg(project.path("ir/deep/a.bc"))
            .status()
            .unwrap()
            .success()
    );
    let suite = |pattern| {
        format!("files = [\"ir\"]\nflags = [{M4}]\nretarget = true\nfunctions = [\"{pattern}\"]")
    };
    let rows = project.run(&experiment(&suite("pin*"), "")).exits(0).functions();
    let seen: Vec<_> =
        rows.iter().map(|row| [&row["unit"], &row["function"], &row["target"]]).collect();
    assert_eq!(seen, [["ir/deep/a.bc", "pinned", "cortex-m4"]; 2]);
    project.run(&experiment(&suite("none"), "")).exits(2).says("matches its `functions`");
}

#[test]
fn a_sweep_is_a_policy_for_each_point() {
    let project = Project::new();
    project.copy("tests/cases/metrics/01-arm-spills.ll");
    let sweep = r#"sweep = { "-align-all-blocks" = [0, 3], "-hoist-cheap-insts" = [false, true] }"#;
    let run =
        project.run(&experiment(&format!("files = [\"*.ll\"]\nflags = [{M4}]"), sweep)).exits(0);
    assert_eq!(run.units().len(), 5);
    assert_eq!(run.verdict("p[-align-all-blocks=0,-hoist-cheap-insts=false]"), "no-effect");
    assert_ne!(run.verdict("p[-align-all-blocks=3,-hoist-cheap-insts=false]"), "no-effect");
}

const LIT_TEST: &str = r"; RUN: llc -mtriple thumbv7m-none-eabi \
; RUN:   < %s | FileCheck %s
; RUN: llc -mtriple thumbv7m-none-eabi -verify-machineinstrs - <%s -asm-verbose=false
; RUN: sed 's/sdiv/mul/' %s | llc -mtriple=thumbv6m-none-eabi -o %t
; RUN: FileCheck --check-prefix=MUL %s < %t
; RUN: opt -S %s -o %t.ll
; RUN: llc -mtriple=armv7a-none-eabi -stop-after=finalize-isel %t.ll -o - 2>&1 | FileCheck --check-prefix=MIR %s
; RUN: not llc -mtriple=none %s
; RUN: llc -mtriple=thumbv7em-none-eabi %s -o - | FileCheck --check-prefix=NEVER %s
; RUN: python3 make.py | llc -mtriple=armv7a-none-eabi
; CHECK: sdiv
; MUL: muls
; MIR: &__aeabi_idiv
; NEVER: no such text
define i32 @f(i32 %a, i32 %b) {
  %r = sdiv i32 %a, %b
  ret i32 %r
}
";

#[test]
fn every_run_line_is_a_unit_or_is_skipped_with_its_reason() {
    let project = Project::new();
    project
        .write("t/a.ll", format!("\u{feff}{}", LIT_TEST.replace('\n', "\r\n")))
        .write("t/Inputs/b.ll", LIT_TEST);
    project.write("t/x.ll", "; XFAIL: *\n; RUN: llc < %s");
    let run = project
        .run(&experiment("lit = [\"t\"]", r#"flags = ["-mattr=-hwdiv,+hwdiv-arm"]"#))
        .exits(0);
    let expected = [
        ("t/a.ll:1", "ok", "true", "line 1 pass on the baseline and fail here"),
        ("t/a.ll:3", "skipped", "false", "same compile"),
        ("t/a.ll:4", "ok", "false", ""),
        ("t/a.ll:7", "ok", "true", "line 7"),
        ("t/a.ll:8", "skipped", "false", "expects llc to fail"),
        ("t/a.ll:9", "ok", "false", ""),
        ("t/a.ll:10", "skipped", "false", "python3"),
        ("t/x.ll:2", "skipped", "false", "XFAIL"),
    ];
    assert_eq!(run.units().len(), 2 * expected.len());
    for (unit, status, checks_broken, message) in expected {
        let row = run.unit("p", unit);
        assert!(
            row["status"] == status
                && row["checks_broken"] == checks_broken
                && row["message"].contains(message),
            "{row:?}"
        );
    }
    assert_ne!(run.verdict("p"), "broken");
    assert_eq!(run.functions().len(), 2 * 4);
    let repeated = std::process::Command::new("sh")
        .args(["-c", &run.unit("p", "t/a.ll:1")["command"]])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&repeated.stderr).contains("expected string not found"));
}

#[test]
fn mir_that_fails_the_verifier_under_the_baseline_too_is_no_fault_of_a_policy() {
    let project = Project::new();
    project
        .copy("tests/cases/policies/liveins-byval.mir")
        .copy("experiments/inputs/spiller-subreg-arm.mir");
    let suite = r#"files = ["*.mir"]
        flags = ["-mtriple=armv7a-none-eabihf", "-mattr=+neon", "-run-pass=finalize-isel"]"#;
    project.write("x.toml", experiment(suite, ""));
    let run = project.spillbench("out", &["run", "x.toml", "--no-verify"]).exits(0);
    assert_eq!(run.unit("stock", "liveins-byval.mir")["status"], "verifier");
    assert_eq!(run.unit("p", "spiller-subreg-arm.mir")["status"], "ok");
    assert!(run.functions().is_empty());
    assert_eq!(run.verdict("p"), "no-effect");
}

#[test]
fn addresses_that_llc_prints_in_mir_are_no_change() {
    let suite = "lit = [\"llvm/test/CodeGen/AMDGPU/vgpr-spill-dead-frame-in-dbg-value.mir\"]";
    let project = Project::new();
    let run = project.run(&experiment(suite, "flags = [\"-hoist-cheap-insts\"]")).exits(0);
    assert_eq!(run.verdict("p"), "no-effect");
}

#[test]
fn a_limit_may_be_on_the_sum_of_spills_and_reloads() {
    let project = Project::new();
    project.copy("tests/cases/policies/sink-benefit.ll");
    let limited = |metric| {
        let limit = format!("[[limit]]\nmetric = '{metric}'\nmax_functions_worse = 0");
        let policy = format!("flags = ['-sink-insts-to-avoid-spills=false']\n{limit}");
        let suite = "files = ['*.ll']\nflags = ['-sink-insts-to-avoid-spills']";
        project.run(&experiment(suite, &policy))
    };
    limited("spills_and_reloads").exits(1).says("p exceeds a limit: spills_and_reloads");
    limited("spills_and_reload").exits(2).says("did you mean `spills_and_reloads`?");
}

#[test]
fn a_crash_that_prints_addresses_has_the_same_message_in_every_run() {
    let suite = "lit = [\"llvm/test/CodeGen/AMDGPU/llvm.amdgcn.make.buffer.rsrc.ll\"]";
    let text = experiment(suite, "flags = [\"-opt-bisect-limit=40\"]");
    let [first, second] = [(); 2].map(|()| {
        let units = Project::new().run(&text).exits(1).units();
        units.into_iter().map(|row| row["message"].clone()).collect::<String>()
    });
    assert!(first.contains("Cannot select") && first == second, "{first}\n{second}");
}
