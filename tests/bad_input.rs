//! Each mistake gets a message with its cause and its next step, and the documented exit status.

mod common;

use common::project::{M4, Project, experiment};

const GOOD: &str =
    "target triple = \"thumbv7m-none-eabi\"\ndefine i32 @f(i32 %a) {\n  ret i32 %a\n}\n";
const SUITE: &str = "files = [\"a.ll\"]";

#[test]
fn a_faulty_experiment_is_refused_at_its_line_before_anything_compiles() {
    let project = Project::new();
    project.write("a.ll", GOOD);
    for (text, expected) in [
        (
            experiment(SUITE, "flag = []"),
            &["unknown key `flag`", "x.toml:7:1", "did you mean `flags`?"][..],
        ),
        (experiment(SUITE, "expect = \"borken\""), &["did you mean `broken`?"]),
        (
            experiment(SUITE, "[[policy]]\nname = \"p\""),
            &["two policies are named `p`", "x.toml:8"],
        ),
        (
            experiment(SUITE, "flags = [\"-sink-insts-to-avoid-spill\"]"),
            &["x.toml:7", "did you mean '--sink-insts-to-avoid-spills'"],
        ),
        (experiment(SUITE, "flags = [\"-stress-regalloc=many\"]"), &["'many' value invalid"]),
        (experiment(SUITE, "flags = [\"hoist-cheap-insts\"]"), &["refuses these flags"]),
        (experiment(SUITE, "flags = [\"-filetype=obj\"]"), &["-filetype changes what llc writes"]),
        (experiment(SUITE, "flags = [\"-mcpu=cortex-m0\"]"), &["add a suite for each target"]),
        (experiment(SUITE, "patches = [\"gone.diff\"]"), &["gone.diff does not exist"]),
        (experiment(SUITE, "sweep = { \"-stress-regalloc\" = [] }"), &["a sweep must have"]),
        (experiment("files = [\"ir/*.ll\"]", ""), &["`ir/*.ll` matches no file", "x.toml:2"]),
        (experiment("dataset = \"kernel\"", ""), &["kernels"]),
        (experiment("dataset = \"kernels\"\nfiles = []", ""), &["exactly one of"]),
        (
            experiment(&format!("{SUITE}\ntargets = [\"gfx900\"]"), ""),
            &["`targets` goes with `dataset`"],
        ),
        (format!("name = \"../x\"\n{}", experiment(SUITE, "")), &["report's folder"]),
        (String::new(), &["at least one [[suite]]"]),
    ] {
        expected.iter().fold(project.run(&text).exits(2), |run, text| run.says(text));
    }
    assert!(!project.cache().join("results").exists());
    project
        .spillbench("out", &["run", "licm-snk.toml"])
        .exits(2)
        .says("did you mean licm-sink.toml?");
    project.spillbench("out", &["run", "mine.toml"]).exits(2).says("give a path, or one of");
}

#[test]
fn a_bad_file_stops_a_suite_of_its_own_and_is_a_row_among_good_ones() {
    let project = Project::new();
    project.write("a.ll", GOOD);
    let bitcode = common::tool("llvm-as")
        .arg(project.path("a.ll"))
        .args(["-o", "-"])
        .output()
        .unwrap()
        .stdout;
    let cases: [(&str, &[u8], &str); 5] = [
        ("cut.ll", &GOOD.as_bytes()[..GOOD.len() - 3], "cut.ll:3:"),
        ("cut.bc", &bitcode[..bitcode.len() / 2], "write it again if it is damaged"),
        ("empty.ll", b"\n", "it is empty"),
        ("host.ll", b"define void @f() {\n  ret void\n}\n", "give -mtriple"),
        ("typo.c", b"int f( {", "error: expected"),
    ];
    for (name, bytes, message) in cases {
        project.write(name, bytes);
        project.run(&experiment(&format!("files = [\"{name}\"]"), "")).exits(2).says(message);
    }
    let run = project.run(&experiment("files = [\"*.ll\", \"*.bc\", \"*.c\"]", "")).exits(0);
    for (name, _, message) in cases {
        let row = run.unit("stock", name);
        assert!(row["status"] == "error" && row["message"].contains(message), "{row:?}");
    }
    assert_eq!(run.verdict("p"), "no-effect");
    run.says("as the baseline fails: 5 units (cut.ll, empty.ll and 3 more).");
}

#[test]
fn an_unknown_cpu_or_feature_is_an_error_though_llc_only_warns() {
    let project = Project::new();
    project.write("a.ll", GOOD);
    let cpu = experiment(&format!("{SUITE}\nflags = [\"-mcpu=cortex-m5\"]"), "");
    project.run(&cpu).exits(2).says("'cortex-m5' is not a recognized processor").says("-mcpu=help");
    project
        .run(&experiment(SUITE, "flags = [\"-mattr=+dps\"]"))
        .exits(2)
        .says("'+dps' is not a recognized feature");
}

#[test]
fn input_that_is_too_new_for_an_llc_says_so() {
    let project = Project::new();
    let old = common::toolchain().fetched_llc(19).unwrap().llc.invocation;
    project
        .wrap_llc("old", &format!("{old} \"$@\"; exit"))
        .write("a.c", "int f(int *p) { return *p; }");
    let text = "[[suite]]\nfiles = [\"a.c\"]\ncflags = [\"--target=armv7a-none-eabi\"]\n[[policy]]\nname = \"old\"\nllc = \"old\"";
    project.run(text).exits(2).says("newer LLVM");
}

#[test]
fn files_as_people_save_them_give_the_same_rows() {
    let project = Project::new();
    let ir = std::fs::read_to_string(common::repo("tests/cases/metrics/01-arm-spills.ll")).unwrap();
    let text = experiment(
        &format!("files = [\"dé jà/*.ll\"]\nflags = [{M4}]"),
        "flags = [\"-stress-regalloc=3\"]",
    );
    let clean = project.write("dé jà/a b.ll", &ir).run(&text).exits(0).file("functions.csv");
    let as_windows_does = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let saved =
        project.write("dé jà/a b.ll", as_windows_does(&ir)).run(&as_windows_does(&text)).exits(0);
    assert_eq!(saved.file("functions.csv"), clean);
    assert_eq!(saved.function("stock", "merged")["unit"], "dé jà/a b.ll");
}

#[test]
fn an_output_folder_that_cannot_be_written_is_found_before_compiling() {
    let project = Project::new();
    project.write("a.ll", GOOD).write("x.toml", experiment(SUITE, ""));
    project
        .spillbench("a.ll/report", &["run", "x.toml"])
        .exits(2)
        .says("a.ll/report")
        .says("--out");
    assert!(!project.cache().join("results").exists());
}

#[test]
fn a_missing_toolchain_has_a_status_of_its_own() {
    let project = Project::new();
    project.write("a.ll", GOOD).write("build/README", "");
    project
        .run(&format!("[toolchain]\nllvm = \"build\"\n{}", experiment(SUITE, "")))
        .exits(3)
        .says("build");
}
