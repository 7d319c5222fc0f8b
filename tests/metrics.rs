//! The columns, on inputs whose values were worked out from objects, disassembly and MIR.

mod common;

use common::project::{M4, Project, Run, experiment};

const GFX908: &str = r#""-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx908""#;
const GFX1100: &str = r#""-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1100""#;

fn measure(case: &str, flags: &str, policy: &str) -> (Project, Run) {
    let project = Project::new();
    project.copy(&format!("tests/cases/metrics/{case}.ll"));
    let run = project
        .run(&experiment(&format!("files = [\"{case}.ll\"]\nflags = [{flags}]"), policy))
        .exits(0);
    (project, run)
}

/// Each line of `table` is a function, a bar, and its value in each of `columns`; `-` is unknown.
#[track_caller]
fn expect(run: &Run, policy: &str, columns: &str, table: &str) {
    for (function, values) in table.trim().lines().map(|line| line.rsplit_once('|').unwrap()) {
        let row = run.function(policy, function.trim());
        assert_eq!(columns.split(' ').count(), values.split_whitespace().count());
        for (column, expected) in columns.split(' ').zip(values.split_whitespace()) {
            let agrees = match (row[column].parse::<f64>(), expected.parse::<f64>()) {
                (Ok(found), Ok(expected)) => (found - expected).abs() < 1e-3,
                _ => row[column] == expected.trim_matches('-'),
            };
            assert!(agrees, "{column} of {function}: {:?}, not {expected}", row[column]);
        }
    }
}

const SPILL_COLUMNS: &str = "spills reloads weighted_spills weighted_reloads";

#[test]
fn arm_spills_are_the_allocators_and_saves_are_not_spills() {
    let (_project, run) = measure("01-arm-spills", M4, "");
    expect(
        &run,
        "stock",
        "code_bytes instructions stack_bytes callee_saved",
        "csr_only | 12 4 32 6\nmerged | 28 9 52 9\nnested | 30 13 40 9",
    );
    expect(
        &run,
        "stock",
        SPILL_COLUMNS,
        "csr_only | 0 0 0 0\nmerged | 4 4 4 4\nnested | 1 1 1 100",
    );
    // Blocks of 3, 4, 4 and 2 instructions run 1, 100, 10 and 1 times.
    expect(
        &run,
        "stock",
        "loop_instructions weighted_instructions",
        "nested | 8 445\nmerged | 0 9",
    );
}

#[test]
fn arm_saves_are_found_with_or_without_unwind_directives() {
    for (triple, table) in [
        ("thumbv7em-none-eabihf", "csr_only | 6 6\nmerged | 9 9"),
        ("thumbv7em-unknown-unknown", "csr_only | 6 6\nmerged | 9 9"),
        // Thumb1 has no `stm sp`, so the spills go through r4.
        ("thumbv6m-none-eabi", "merged | 9 8"),
        ("thumbv6m-unknown-unknown", "merged | 9 8"),
    ] {
        let cpu = if triple.contains("v6m") { "cortex-m0" } else { "cortex-m4" };
        let (_project, run) =
            measure("01-arm-spills", &format!("\"-mtriple={triple}\", \"-mcpu={cpu}\""), "");
        expect(&run, "stock", "callee_saved unused_callee_saved", table);
    }
}

#[test]
fn a_loop_that_ends_in_a_predicated_return_is_not_weighed_as_endless() {
    let ir = "define void @wait(ptr %p) {
        entry:
          br label %poll
        poll:
          %busy = load volatile i1, ptr %p
          br i1 %busy, label %again, label %exit
        again:
          store volatile i32 0, ptr %p
          br label %poll
        exit:
          ret void
        }";
    let policy = r#"flags = ["-disable-ifcvt-simple", "-disable-ifcvt-simple-false"]"#;
    let suite = format!("files = [\"a.ll\"]\nflags = [{M4}]");
    let project = Project::new();
    let run = project.write("a.ll", ir).run(&experiment(&suite, policy)).exits(0);
    expect(&run, "stock", "weighted_instructions", "wait | -");
    let weighted: f64 = run.function("p", "wait")["weighted_instructions"].parse().unwrap();
    assert!((100.0..300.0).contains(&weighted), "{weighted}");
    run.says("A loop holds a predicated return");
}

#[test]
fn spills_are_unknown_under_allocators_that_do_not_report_them() {
    for flag in ["-regalloc=basic", "-regalloc=fast", "-regalloc=pbqp", "-O0"] {
        let (_project, run) = measure("01-arm-spills", M4, &format!("flags = [\"{flag}\"]"));
        expect(&run, "p", SPILL_COLUMNS, "csr_only | - - - -\nnested | - - - -");
        run.says("Only the greedy allocator");
    }
}

#[test]
fn pools_and_tables_count_as_bytes_but_not_as_instructions() {
    let (_project, run) = measure("02-arm-data-in-code", M4, "");
    expect(
        &run,
        "stock",
        "code_bytes instructions",
        "pool | 16 3\ntable | 42 17\nit_block | 8 4\ninline_asm | 8 4",
    );
}

#[test]
fn mach_o_has_sizes_but_no_frequencies() {
    let (_project, run) = measure(
        "02-arm-data-in-code",
        r#""-mtriple=thumbv7em-apple-macho", "-mcpu=cortex-m4", "-float-abi=hard""#,
        "",
    );
    expect(
        &run,
        "stock",
        "code_bytes instructions weighted_instructions",
        "_pool | 16 3 -\n_table | 42 17 -\n_it_block | 8 4 -",
    );
}

#[test]
fn functions_are_named_by_their_symbols_and_listed_once() {
    let (_project, run) = measure("03-names", M4, "");
    let table = "plain | 2 1 0\nwith space;@#: 'q' | 4 2 0\n__unnamed_1 | 4 2 0\n__unnamed_2 | 4 2 0\nraw | 4 2 0\n\
                 .Lpriv | 4 2 0\n123 | 4 2 0\nnothing | 0 0 0";
    expect(&run, "stock", "code_bytes instructions stack_bytes", table);
    assert_eq!(run.functions().len(), 2 * 8);
}

#[test]
fn amdgpu_spills_to_lanes_and_to_scratch_count_but_moves_to_agprs_do_not() {
    let (_project, run) = measure("04-amdgpu-spills", GFX908, "");
    let columns = "code_bytes instructions spills reloads sgpr_spills vgpr_spills vgprs agprs sgprs scratch_bytes occupancy callee_saved";
    let table = "
        sgpr_to_lanes   | 84 13 1 1 4 0  1  0 106  0  7 0
        vgpr_to_scratch | 92 15 1 1 0 4 24 24  28 20 10 0
        vgpr_to_agpr    | 72 10 0 0 0 0 24  4   4  0 10 0
        csr_only        | 28  5 0 0 - - 41  1  36  0  - 1";
    expect(&run, "stock", columns, table);
}

#[test]
fn amdgpu_resources_that_are_expressions_are_resolved() {
    let (_project, run) = measure("05-amdgpu-symbolic", GFX908, "");
    let table = "calls_external | 88 18 100 39 2\ncalls_small | 88 18 36 39 7\nsmall | 8 2 36 36 -\nunrelated | 8 2 100 36 -";
    expect(&run, "stock", "code_bytes instructions vgprs sgprs occupancy", table);
}

#[test]
fn an_external_call_is_charged_for_the_modules_other_functions() {
    let project = Project::new();
    let text =
        std::fs::read_to_string(common::repo("tests/cases/metrics/05-amdgpu-symbolic.ll")).unwrap();
    project.write("a.ll", text.split("; Nobody calls").next().unwrap());
    let run =
        project.run(&experiment(&format!("files = [\"a.ll\"]\nflags = [{GFX908}]"), "")).exits(0);
    expect(&run, "stock", "vgprs", "calls_external | 36");
}

#[test]
fn whole_wave_spills_are_counted_once() {
    let test = common::toolchain()
        .test_root()
        .unwrap()
        .join("llvm/test/CodeGen/AMDGPU/whole-wave-register-spill.ll");
    let project = Project::new();
    let suite =
        format!("files = [{test:?}]\nflags = [\"-mtriple=amdgcn-amd-amdhsa\", \"-mcpu=gfx906\"]");
    expect(&project.run(&experiment(&suite, "")).exits(0), "stock", "spills", "test | 2");
}

#[test]
fn a_caller_is_unchanged_when_its_neighbour_resizes() {
    let (_project, run) =
        measure("06-calls", r#""-mtriple=x86_64""#, r#"flags = ["-mattr=+popcnt"]"#);
    expect(&run, "stock", "code_bytes", "pad | 90\ncaller | 11\nto_x | 8");
    expect(
        &run,
        "p",
        "change code_bytes",
        "pad | changed 6\ncaller | same 11\nto_x | same 8\nto_y | same 8",
    );
}

#[test]
fn a_functions_own_cpu_is_refused_named_or_dropped() {
    let project = Project::new();
    project.copy("tests/cases/metrics/07-attributes-win.ll");
    let run = |keys: &str| project.run(&experiment(&format!("files = [\"*.ll\"]\n{keys}"), ""));
    let a15 = r#"flags = ["-mtriple=thumbv7a-none-eabi", "-mcpu=cortex-a15"]"#;
    let columns = "target code_bytes instructions";
    run(a15).exits(2).says("cortex-a8").says("retarget = true");
    expect(
        &run(&format!("{a15}\nretarget = true")).exits(0),
        "stock",
        columns,
        "pinned | cortex-a15 6 2\nfree | cortex-a15 6 2",
    );
    expect(
        &run(r#"flags = ["-mtriple=thumbv7a-none-eabi"]"#).exits(0),
        "stock",
        columns,
        "pinned | cortex-a8 4 1",
    );
    expect(
        &run(r#"flags = ["-mtriple=thumbv7a-none-eabi", "-mattr=+hwdiv"]"#).exits(0),
        "stock",
        columns,
        "pinned | cortex-a8 6 2\nfree | thumbv7a-none-eabi 6 2",
    );
}

#[test]
fn an_outlined_function_counts_on_the_side_that_has_it() {
    let (_project, run) = measure(
        "08-outliner",
        r#""-mtriple=thumbv7m-none-eabi""#,
        r#"flags = ["-enable-machine-outliner=never"]"#,
    );
    let columns = "change code_bytes instructions stack_bytes";
    expect(
        &run,
        "stock",
        columns,
        "a | same 2 1 0\nb | same 2 1 0\nOUTLINED_FUNCTION_0 | same 18 9 -",
    );
    expect(
        &run,
        "p",
        columns,
        "a | changed 18 9 0\nb | changed 18 9 0\nOUTLINED_FUNCTION_0 | removed - - -",
    );
    // 22 bytes to 36.
    run.says("63.6% more bytes");
}

#[test]
fn aarch64_riscv_and_x86_have_the_general_columns() {
    for (flags, table) in [
        (r#""-mtriple=aarch64""#, "csr_only | 44 11 32 0 3 0\ndynamic | 44 11 16 0 2 0"),
        (
            r#""-mtriple=riscv64", "-mattr=+m,+c""#,
            "csr_only | 38 16 32 0 3 0\ndynamic | 38 15 16 0 2 0",
        ),
        (r#""-mtriple=x86_64""#, "csr_only | 32 13 24 0 2 0\ndynamic | 34 12 8 0 1 0"),
    ] {
        let (_project, run) = measure("09-other-targets", flags, "");
        expect(
            &run,
            "stock",
            "code_bytes instructions stack_bytes spills callee_saved unused_callee_saved",
            table,
        );
        expect(&run, "stock", "copies hardware_loops vgprs", "csr_only | 2 - -");
    }
}

const CLAUSE_COLUMNS: &str = "code_bytes instructions copies stack_bytes spills callee_saved vgprs";
const CLAUSE_TABLE: &str = "no_moves | 20 5 0 0 0 0 2\nclause | 84 13 0 20 0 4 44";

#[test]
fn amdgpu_copies_and_clauses_are_read_from_the_code() {
    let (_project, run) = measure("10-amdgpu-copies-clauses", GFX1100, "");
    expect(&run, "stock", CLAUSE_COLUMNS, CLAUSE_TABLE);
}

#[test]
fn llvm_19_gives_the_same_columns() {
    let project = Project::new();
    let old = common::toolchain().fetched_llc(19).unwrap().llc.invocation;
    project.wrap_llc("llc-19", &format!("{old} \"$@\"; exit"));
    let run = |case: &str, flags: &str| {
        project.copy(&format!("tests/cases/metrics/{case}.ll"));
        project
            .run(&experiment(
                &format!("files = [\"{case}.ll\"]\nflags = [{flags}]"),
                "llc = \"llc-19\"",
            ))
            .exits(0)
    };
    expect(&run("10-amdgpu-copies-clauses", GFX1100), "p", CLAUSE_COLUMNS, CLAUSE_TABLE);
    expect(
        &run("05-amdgpu-symbolic", GFX908),
        "p",
        "vgprs sgprs occupancy",
        "calls_external | 100 39 2",
    );
    let arm = run("01-arm-spills", M4);
    expect(
        &arm,
        "p",
        "code_bytes weighted_instructions spills weighted_reloads",
        "nested | 30 445 1 100",
    );
    assert!(arm.file("summary.json").contains("19.1."));
}
