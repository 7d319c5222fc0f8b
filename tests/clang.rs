//! Cached IR from clang: when an entry holds, and when it must not.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use spillbench::Context;
use spillbench::clang::{self, Failure, Job};
use spillbench::process::Invocation;
use spillbench::toolchain::Tool;
use tempfile::TempDir;

/// A folder of source, with a cache of its own.
struct Project {
    folder: TempDir,
    context: Context,
    clang: Tool,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::with_prefix("l'été $1 #").unwrap();
        let context = common::context_at(&folder.path().join("my cache"));
        let project = Self { folder, context, clang: common::toolchain().tool("clang").unwrap() };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn job(&self, source: &str, flags: &[&str]) -> Job {
        let flags = flags.iter().map(|&flag| flag.to_owned()).collect();
        Job { source: source.into(), flags, folder: self.folder.path().to_owned() }
    }

    fn emit(&self, job: &Job) -> Result<PathBuf, Failure> {
        clang::emit_ir(&self.context, &self.clang, job).unwrap()
    }

    /// Compiles `job`, and checks that its IR holds `expected` and was cached.
    #[track_caller]
    fn assert_gives(&self, job: &Job, expected: &str) {
        let ir = self.emit(job).unwrap();
        let text = disassemble(&ir);
        assert!(text.contains(expected), "{text}");
        assert_eq!(clang::cached_ir(&self.context, &self.clang, job).unwrap(), Some(ir));
    }
}

fn disassemble(ir: &Path) -> String {
    let output = common::tool("llvm-dis").arg(ir).args(["-o", "-"]).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

const ANSWER: &str = "#include \"sub/value.h\"\nint answer(void) { return VALUE; }\n";

#[test]
fn a_warm_hit_starts_no_program() {
    let mut project = Project::new(&[("a.c", ANSWER), ("sub/value.h", "#define VALUE 1")]);
    let job = project.job("a.c", &[]);
    let cold = project.emit(&job).unwrap();
    project.clang.invocation = Invocation::new("/nonexistent/clang");
    assert_eq!(project.emit(&job).unwrap(), cold);
}

#[test]
fn a_changed_header_gives_new_ir_even_among_a_build_systems_flags() {
    let project = Project::new(&[("a.c", ANSWER), ("sys/sub/value.h", "#define VALUE 1")]);
    let include = format!("-isystem{}/sys", project.folder.path().display());
    let flags = [&include, "-MMD", "-MP", "-MT", "a.o", "-MF", "a.d", "-o", "a.o", "-Werror"];
    let job = project.job("a.c", &flags);
    project.assert_gives(&job, "ret i32 1");
    project.write("sys/sub/value.h", "#define VALUE 2");
    project.assert_gives(&job, "ret i32 2");
    assert!(["a.o", "a.d"].iter().all(|name| !project.folder.path().join(name).exists()));
}

#[test]
fn a_new_header_that_hides_the_old_one_gives_new_ir() {
    let project = Project::new(&[("a.c", ANSWER), ("late/sub/value.h", "#define VALUE 1")]);
    let job = project.job("a.c", &["-Iearly", "-Ilate"]);
    project.assert_gives(&job, "ret i32 1");
    project.write("late/sub/unrelated.h", "");
    assert!(clang::cached_ir(&project.context, &project.clang, &job).unwrap().is_some());
    project.write("early/sub/value.h", "#define VALUE 2");
    project.assert_gives(&job, "ret i32 2");
    project.write("sub/value.h", "#define VALUE 3");
    project.assert_gives(&job, "ret i32 3");
}

#[test]
fn a_changed_response_file_or_builtin_library_gives_new_ir() {
    let source = "int builtin(void); int answer(void) { return builtin() + VALUE; }";
    let project = Project::new(&[("a.c", source), ("flags.txt", "-DVALUE=1")]);
    let install = |value: &str| {
        project.write("library.c", &format!("int builtin(void) {{ return {value}; }}"));
        let library = project.emit(&project.job("library.c", &[])).unwrap();
        fs::copy(library, project.folder.path().join("my library.bc")).unwrap();
    };
    let flags = ["@flags.txt", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", "my library.bc"];
    let job = project.job("a.c", &flags);
    install("10");
    project.assert_gives(&job, "ret i32 11");
    install("20");
    project.assert_gives(&job, "ret i32 21");
    project.write("flags.txt", "-DVALUE=2");
    project.assert_gives(&job, "ret i32 22");
}

#[test]
fn damaged_bitcode_is_made_again() {
    let project = Project::new(&[("-a.c", "int answer(void) { return 42; }")]);
    let job = project.job("-a.c", &[]);
    fs::write(project.emit(&job).unwrap(), "BC").unwrap();
    project.assert_gives(&job, "ret i32 42");
}

#[test]
fn hip_gives_device_code_that_is_the_same_in_any_folder() {
    let source = "static __attribute__((global)) void fill(int *out) { *out = 7; }\n\
                  void *handle = (void *)fill;\n\
                  extern \"C\" int hipLaunchKernel(...);";
    let [here, there] = [(); 2].map(|()| {
        let project = Project::new(&[("a.hip", source)]);
        let job = project.job("a.hip", &["--offload-arch=gfx90a", "-nogpulib", "-nogpuinc"]);
        project.assert_gives(&job, "amdgpu_kernel");
        fs::read(project.emit(&job).unwrap()).unwrap()
    });
    assert!(here == there);
}

#[test]
fn a_failure_has_clangs_own_words_and_a_command_that_repeats_them() {
    let project = Project::new(&[("bad.c", "int f(void) { return x; }"), ("notes.txt", "")]);
    for (source, flag, cause) in [
        ("bad.c", "-O1", "undeclared identifier 'x'"),
        ("bad.c", "--no-such-flag", "--no-such-flag"),
        ("bad.c", "-march=no-such-cpu", "no-such-cpu"),
        ("missing.c", "-O1", "missing.c"),
    ] {
        let failure = project.emit(&project.job(source, &[flag])).unwrap_err();
        assert!(failure.log.contains(cause), "{failure}");
        let again = Invocation::new("sh").args(["-c", &failure.command]).run(Default::default());
        assert_eq!(failure.log, again.unwrap().log());
    }
    let failure = project.emit(&project.job("notes.txt", &[])).unwrap_err();
    assert!(failure.log.contains("no bitcode was written"), "{failure}");
}
