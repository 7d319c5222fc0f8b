//! The whole command against the best that a script can do: bare llc runs under `xargs -P`.
//! `just bench [NAME]...` runs the named races, or all.

#[path = "../tests/common/mod.rs"]
mod common;

use std::cmp::Reverse;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;
use std::time::Instant;

use common::project::Project;
use itertools::Itertools;
use spillbench::experiment::Experiment;
use spillbench::process::{Invocation, Limits};
use spillbench::run::Bench;
use spillbench::toolchain::Toolchain;

/// Each race's name and experiment.
fn races() -> Vec<(&'static str, toml::Table)> {
    let patches = common::repo("experiments/patches");
    let text = fs::read_to_string(common::repo("experiments/licm-sink.toml")).unwrap();
    let licm_sink: toml::Table =
        text.replace("\"patches/", &format!("\"{}/", patches.display())).parse().unwrap();
    let with = |changes: toml::Table| {
        licm_sink.clone().into_iter().chain(changes).collect::<toml::Table>()
    };
    let thresholds = (1..=16).map(|step| step * 6).collect_vec();
    let four = licm_sink["policy"].as_array().unwrap()[..4].to_vec();
    vec![
        ("licm-sink", licm_sink.clone()),
        (
            "sweep",
            with(
                toml::toml! { policy = [{ name = "split", sweep = { "-machine-sink-split-probability-threshold" = thresholds } }] },
            ),
        ),
        (
            "lit",
            with(
                toml::toml! { suite = [{ lit = ["llvm/test/CodeGen/Thumb2", "llvm/test/CodeGen/AMDGPU"] }] policy = four },
            ),
        ),
        (
            "unshareable",
            with(
                toml::toml! { policy = [{ name = "stock" }, { name = "no-lsr", flags = ["-disable-lsr"] }] },
            ),
        ),
    ]
}

/// Wall seconds and peak bytes of `xargs -P` over every compile, longest first.
fn peer(project: &Project, verify: bool) -> (f64, u64) {
    let experiment = Experiment::open(common::context(), &project.path("x.toml")).unwrap();
    let toolchain = Toolchain::new(common::context(), experiment.toolchain.clone());
    let bench = Bench::prepare(common::context(), &experiment, &toolchain).unwrap();
    let jobs = bench
        .inputs()
        .sorted_by_key(|input| Reverse(input.module.cost))
        .flat_map(|input| bench.jobs(input));
    let commands = jobs.map(|job| {
        let output =
            if job.flags.is_partial_pipeline() { "-filetype=asm" } else { "-filetype=obj" };
        let verifier = (verify && job.input.may_verify).then_some("-verify-machineinstrs");
        let llc = job.compiler.llc.invocation.clone().args(&job.flags.0).args(verifier);
        llc.arg(job.input.path()).args([output, "-o", "/dev/null"]).args
    });
    let commands = commands.collect_vec();
    // xargs takes a fixed number of words to a command, so the short ones repeat a harmless flag.
    let width = commands.iter().map(Vec::len).max().unwrap();
    let padded = commands
        .into_iter()
        .flat_map(|words| words.into_iter().pad_using(width, |_| "-o=/dev/null".into()));
    project
        .write("commands", padded.flat_map(|word| [word.as_bytes(), b"\0"].concat()).collect_vec());
    let llc = &bench.compilers[0].llc.invocation;
    let xargs = Invocation { program: "xargs".into(), ..llc.clone() }
        .without_symbolizer()
        .stdin(project.path("commands"));
    let counts = [format!("-n{width}"), format!("-P{}", rayon::current_num_threads())];
    // xargs stops at the first crash, so a shell stands between, as it would in a script.
    time(&xargs.arg("-0").args(counts).args(["sh", "-c", "\"$0\" \"$@\" || :"]).arg(&llc.program))
}

fn ours(project: &Project, verify: bool) -> (f64, u64) {
    let _ = fs::remove_dir_all(project.cache().join("results"));
    let run = Invocation::new(env!("CARGO_BIN_EXE_spillbench"))
        .env("SPILLBENCH_CACHE", project.cache())
        .in_folder(project.path(""));
    time(&run.args(["run", "x.toml", "--no-execute"]).args((!verify).then_some("--no-verify")))
}

fn time(command: &Invocation) -> (f64, u64) {
    let start = Instant::now();
    let finished = command.run(Limits::default()).unwrap();
    assert!(finished.succeeded(), "{command}\n{}", finished.log());
    (start.elapsed().as_secs_f64(), finished.peak_memory_bytes)
}

fn main() {
    let wanted = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect_vec();
    println!(
        "| Race | Verifier | Peer, s | Ours, s | Speed | Largest process |\n|---|---|---|---|---|---|"
    );
    for (name, experiment) in races()
        .into_iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        let project = Project::new();
        project.write("x.toml", experiment.to_string());
        // This makes the IR and the compilers, which both sides start with.
        let prepare = project
            .command(&["run", "x.toml", "--no-verify", "--no-execute"])
            .stdout(Stdio::null())
            .status();
        assert!(prepare.unwrap().success());
        let [off, on] =
            [false, true].map(|verify| (peer(&project, verify), ours(&project, verify)));
        for (verifier, (peer, ours)) in
            [("off in both", off), ("on in both", on), ("ours only", (off.0, on.1))]
        {
            let memory = ours.1 as f64 / peer.1 as f64;
            println!(
                "| {name} | {verifier} | {:.1} | {:.1} | {:.2}x | {memory:.2}x |",
                peer.0,
                ours.0,
                peer.0 / ours.0
            );
        }
    }
}
