//! The commands around a run, and hosts without apt. `just conda` fetches from conda-forge.

mod common;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use common::project::{Project, Run, experiment};
use itertools::Itertools;
use serde_json::Value;

fn finish(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Run { status: output.status.code().unwrap(), stdout, stderr, report: PathBuf::new() }
}

fn run(project: &Project, args: &[&str]) -> Run {
    finish(&mut project.command(args))
}

/// Runs with a cache that starts empty, and nothing on `PATH` but the project's `bin`.
fn run_on_bare_host(project: &Project, args: &[&str]) -> Run {
    let mut command = project.command(args);
    command.env("PATH", project.path("bin")).env("HOME", project.path("home"));
    finish(command.env("SPILLBENCH_CACHE", project.cache().join("bare")))
}

#[test]
fn init_writes_an_experiment_that_runs_and_overwrites_nothing() {
    let project = Project::new();
    run(&project, &["init", "v1.2"]).exits(0).says("spillbench run v1.2.toml");
    run(&project, &["run", "v1.2.toml"]).exits(0).says("sink: ");
    project.write("experiment.toml", "mine");
    run(&project, &["init"]).exits(2).says("experiment.toml exists already");
    assert_eq!(fs::read_to_string(project.path("experiment.toml")).unwrap(), "mine");
}

#[test]
fn doctor_finds_the_llvm_that_a_run_uses() {
    let version = common::toolchain().stock().unwrap().version;
    run(&Project::new(), &["doctor"]).exits(0).says(&format!("LLVM found {version}, at"));
}

#[test]
fn a_host_that_can_fetch_nothing_is_told_what_to_install() {
    let project = Project::new();
    let remedy = "put one of micromamba, mamba, conda on PATH";
    run_on_bare_host(&project, &["doctor"]).exits(3).says("LLVM missing").says(remedy);
    run_on_bare_host(&project, &["run", "quick"]).exits(3).says("no apt-get").says(remedy);
    run_on_bare_host(&project, &["run", "quick", "--slurm=2"]).exits(3).says("needs sbatch");
}

#[test]
fn the_cache_is_trimmed_by_part_unless_it_is_in_use() {
    let project = Project::new();
    let root = project.cache().join("bare");
    let cache = |args: &[&str]| run_on_bare_host(&project, &[&["cache"], args].concat());
    cache(&[]).exits(0).says("total 0 B");
    for folder in ["results", "builds", "mine"] {
        fs::create_dir(root.join(folder)).unwrap();
        fs::write(root.join(folder).join("file"), "x".repeat(3 << 20)).unwrap();
    }
    cache(&[]).exits(0).says("results 3.1").says("total 6.");

    let other_run = common::context_at(&root);
    cache(&["trim"]).exits(2).says("another spillbench is using");
    drop(other_run);
    cache(&["trim"]).exits(0).says("results 0 B").says("builds 3.1");
    cache(&["trim", "--all"]).exits(0).says("total 0 B");
    assert!(root.join("mine/file").exists());
}

#[test]
fn a_folder_that_held_other_files_first_is_never_trimmed() {
    let project = Project::new();
    project.write("results/thesis.csv", "mine");
    let mut trim = project.command(&["cache", "trim"]);
    finish(trim.env("SPILLBENCH_CACHE", ".")).exits(2).says("may be yours");
    assert!(project.path("results/thesis.csv").exists());
}

#[test]
fn the_schema_has_the_keys_that_each_table_accepts() {
    let project = Project::new();
    let text = run(&project, &["schema"]).exits(0).stdout;
    assert!(!text.contains("null"));
    let schema: Value = serde_json::from_str(&text).unwrap();
    let tables = [
        ("", &schema),
        ("[toolchain]", &schema["definitions"]["Toolchain"]),
        ("[[suite]]", &schema["definitions"]["Suite"]),
        ("[[policy]]", &schema["definitions"]["Policy"]),
        ("[[limit]]", &schema["definitions"]["Limit"]),
    ];
    for (header, table) in tables {
        let refusal = project.run(&format!("{header}\nzzz = 1")).exits(2).stderr;
        let accepted = refusal.lines().next().unwrap().split('`').skip(3).step_by(2).sorted();
        let described = table["properties"].as_object().unwrap().keys().sorted();
        assert_eq!(described.collect_vec(), accepted.collect_vec());
        assert_eq!(table["additionalProperties"], false);
    }
    assert_eq!(schema["definitions"]["Policy"]["required"], serde_json::json!(["name"]));
    assert!(schema["definitions"]["Suite"]["required"].is_null());
}

#[test]
fn bash_completes_the_public_commands_and_each_has_an_example() {
    let project = Project::new();
    let script = run(&project, &["completions", "bash"]).exits(0).stdout;
    let ask = "COMP_WORDS=(spillbench ''); COMP_CWORD=1; _spillbench spillbench '' spillbench";
    let script = format!("{script}\n{ask}; echo \"${{COMPREPLY[@]}}\"");
    project.write("complete", script);
    let offered = finish(Command::new("bash").arg(project.path("complete"))).exits(0).stdout;
    let commands = offered.split_whitespace().filter(|it| !it.starts_with('-') && *it != "help");
    let commands = commands.collect_vec();
    assert!(commands.contains(&"merge") && !commands.contains(&spillbench::timing::SUBCOMMAND));
    for command in commands {
        let help = run(&project, &[command, "--help"]).exits(0).says("Example").stdout;
        assert!(!help.contains('\x1b'), "a pipe gets no colour");
    }
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let project = Project::new();
    for args in [&["schema"][..], &["completions", "zsh"], &["cache"], &["--help"]] {
        let (_, closed) = std::io::pipe().unwrap();
        assert_eq!(finish(project.command(args).stdout(closed)).exits(0).stderr, "");
    }
}

#[test]
#[ignore = "needs micromamba, mamba or conda, and downloads 400 MB"]
fn a_host_without_apt_gets_llvm_from_conda_forge() {
    let project = Project::new();
    let client = spillbench::conda::client().expect("a client of conda-forge is on PATH");
    project.write("home/.keep", "").write("bin/.keep", "");
    symlink(&client, project.path("bin").join(client.file_name().unwrap())).unwrap();
    let bare = |args: &[&str]| {
        let run = run_on_bare_host(&project, args);
        println!("{}{}", run.stderr, run.stdout);
        run
    };
    bare(&["doctor"]).exits(0).says("fetches LLVM 22 from conda-forge");
    bare(&["run", "quick"]).exits(0).says("Downloading clang from conda-forge");

    let test = "; RUN: llc -mtriple=thumbv7m-none-eabi < %s | FileCheck %s\n; CHECK: bx lr\n";
    project.write("f.ll", format!("{test}define void @f() {{ ret void }}\n"));
    project.write("x.toml", experiment(r#"lit = ["f.ll"]"#, r#"flags = ["-O0"]"#));
    bare(&["run", "x.toml"]).exits(0).says("1 function in 1 unit");

    project.copy("experiments/patches/live-ins.patch");
    bare(&["build", "--patch", "live-ins.patch"]).exits(3).says("at the tag llvmorg-22.");
}
