//! Crashes, hangs, interruptions and the cache.

mod common;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use common::project::{M4, Project, experiment};

const ALIGN: &str = "flags = [\"-align-all-blocks=3\"]";

/// Four small units, of which the longest, and so the first, is `01-arm-spills.ll`.
fn project_with(policy: &str) -> Project {
    let project = Project::new();
    for case in ["01-arm-spills", "02-arm-data-in-code", "03-names", "08-outliner"] {
        project.copy(&format!("tests/cases/metrics/{case}.ll"));
    }
    project.write("x.toml", experiment(&format!("files = [\"*.ll\"]\nflags = [{M4}]"), policy));
    project
}

/// Shell that runs `action` when llc is given the outliner's case on standard input.
fn on_outliner_case(action: &str) -> String {
    format!("if grep -qs minsize /dev/stdin; then {action}; fi")
}

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_crash_or_a_hang_is_a_row_and_the_run_goes_on() {
    for (action, status, limit) in
        [("echo boom >&2; kill -SEGV $$", "crash", 300), ("exec sleep 600", "timeout", 4)]
    {
        let project = project_with(&format!("llc = \"llc\"\n[compile]\ntimeout_seconds = {limit}"));
        project.wrap_llc("llc", &on_outliner_case(action));
        let run = project.spillbench("out", &["run", "x.toml"]).exits(1);
        assert_eq!(run.verdict("p"), "broken");
        assert_eq!(run.unit("p", "08-outliner.ll")["status"], status);
        assert!(run.unit("p", "08-outliner.ll")["command"].contains("08-outliner.ll"));
        assert_eq!(run.unit("p", "03-names.ll")["status"], "ok");
        assert_eq!(run.file("index.html").contains("boom"), status == "crash");
    }
}

#[test]
fn a_compile_that_passes_the_memory_limit_is_told_from_a_crash() {
    let project = project_with("[compile]\nmemory_mib = 700");
    // Three hundred million elements take gigabytes to parse.
    project.write("huge.ll", "@a = global <300000000 x i64> splat (i64 1)\n");
    let run = project.spillbench("out", &["run", "x.toml"]).exits(0);
    assert_eq!(run.unit("stock", "huge.ll")["status"], "out-of-memory");
}

#[test]
fn an_interrupted_run_leaves_no_llc_and_the_next_one_resumes() {
    for signal in ["-INT", "-KILL"] {
        let project = project_with(&format!("llc = \"llc\"\n{ALIGN}"));
        project.wrap_llc(
            "llc",
            &on_outliner_case("if [ -e hang ]; then echo $$ > pid; exec sleep 600; fi"),
        );
        let good = project.spillbench("out", &["run", "x.toml"]).exits(0);
        let (rows, page) = (good.file("functions.csv"), good.file("index.html"));
        fs::remove_dir_all(project.cache().join("results")).unwrap();

        project.write("hang", "");
        let mut command = project.command(&["run", "x.toml", "--out", "out", "--jobs", "1"]);
        // A shell starts its background jobs, perhaps these tests, with Ctrl-C ignored.
        // SAFETY: `signal` may be called after a fork.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            });
        }
        let mut run = command.stderr(Stdio::null()).spawn().unwrap();
        let pid = || fs::read_to_string(project.path("pid")).unwrap_or_default().trim().to_owned();
        wait_until("llc hangs", || !pid().is_empty());
        Command::new("sh").args(["-c", &format!("kill {signal} {}", run.id())]).status().unwrap();
        assert!(!run.wait().unwrap().success());
        wait_until("llc is gone", || {
            fs::read(format!("/proc/{}/cmdline", pid())).unwrap_or_default().is_empty()
        });
        assert_eq!(good.file("index.html"), page);

        // The shortest unit came last, and its baseline had finished. Explaining takes three more.
        fs::remove_file(project.path("hang")).unwrap();
        let resumed = project
            .spillbench("resumed", &["run", "x.toml", "--no-verify"])
            .exits(0)
            .says("Ran 4 compiles ");
        assert_eq!(resumed.file("functions.csv"), rows);
    }
}

#[test]
fn a_second_run_compiles_nothing_and_damaged_entries_are_made_again() {
    let project = project_with(ALIGN);
    let run = || project.spillbench("out", &["run", "x.toml"]).exits(0);
    let first = run().says("Ran ");
    let (rows, page) = (first.file("functions.csv"), first.file("index.html"));
    run().says("Compiled nothing");
    let entries = walkdir::WalkDir::new(project.cache().join("results")).into_iter().flatten();
    for (index, entry) in entries.filter(|entry| entry.file_type().is_file()).enumerate() {
        let mut bytes = fs::read(entry.path()).unwrap();
        let middle = bytes.len() / 2;
        if index % 2 == 0 {
            bytes.truncate(middle)
        } else {
            bytes[middle] ^= 1
        }
        fs::write(entry.path(), bytes).unwrap();
    }
    let repaired = run().says("Ran ");
    assert_eq!((repaired.file("functions.csv"), repaired.file("index.html")), (rows, page));
}

#[test]
fn an_llc_that_is_rebuilt_in_place_serves_no_old_result() {
    let project = project_with("llc = \"llc\"");
    for (prelude, changes) in [("", false), ("set -- -align-all-blocks=3 \"$@\"", true)] {
        let run = project.wrap_llc("llc", prelude).spillbench("out", &["run", "x.toml"]).exits(0);
        assert_eq!(run.verdict("p") != "no-effect", changes);
    }
}

#[test]
fn runs_that_share_a_cache_write_the_same_tables_whatever_their_jobs() {
    let project = project_with(ALIGN);
    let [one, eight] = std::thread::scope(|scope| {
        let project = &project;
        ["1", "8"]
            .map(|jobs| {
                scope.spawn(move || {
                    project.spillbench(jobs, &["run", "x.toml", "--jobs", jobs]).exits(0)
                })
            })
            .map(|run| run.join().unwrap())
    });
    assert!(one.functions().iter().any(|row| row["change"] != "same"));
    for table in ["functions.csv", "functions.parquet", "units.csv"] {
        assert_eq!(
            fs::read(one.report.join(table)).unwrap(),
            fs::read(eight.report.join(table)).unwrap(),
            "{table}"
        );
    }
}
