//! The whole command against the best that a script can do: bare llc runs under `xargs -P`.
//! `just bench [NAME]... [off|on]` runs the named races or all, with the verifier off, on or both.

#[path = "../tests/common/mod.rs"]
mod common;

use std::cmp::Reverse;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::Instant;

use common::project::Project;
use itertools::Itertools;
use serde::Deserialize;
use spillbench::compile::VERIFY;
use spillbench::experiment::Experiment;
use spillbench::process::Invocation;
use spillbench::run::{Bench, Sharing};
use spillbench::timing::stopwatch;
use spillbench::toolchain::Toolchain;

const PROGRAM: &str = env!("CARGO_BIN_EXE_spillbench");

/// On these llc runs until it is out of memory, so neither side is given them.
const ENDLESS: [&str; 2] =
    ["GlobalISel/function-returns.ll", "GlobalISel/function-returns.v2i65.ll"];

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
    let folders = ["llvm/test/CodeGen/Thumb2", "llvm/test/CodeGen/AMDGPU"];
    let lit = |stride| {
        let mut paths = common::every_nth_test(&folders, stride);
        paths.retain(|path| !ENDLESS.iter().any(|name| path.ends_with(name)));
        let four = four.clone();
        with(toml::toml! { suite = [{ lit = paths }] policy = four })
    };
    vec![
        ("licm-sink", licm_sink.clone()),
        (
            "sweep",
            with(
                toml::toml! { policy = [{ name = "split", sweep = { "-machine-sink-split-probability-threshold" = thresholds } }] },
            ),
        ),
        ("lit", lit(1)),
        ("lit-sample", lit(16)),
        (
            "unshareable",
            with(
                toml::toml! { policy = [{ name = "stock" }, { name = "no-lsr", flags = ["-disable-lsr"] }] },
            ),
        ),
    ]
}

/// `xargs -P` over every compile, longest first.
fn peer(project: &Project, bench: &Bench, verify: bool) -> Cost {
    let inputs = bench.inputs().sorted_by_key(|input| Reverse(input.module.cost));
    let commands = inputs.flat_map(|input| bench.jobs(input)).map(|job| {
        // R600 has no object files, and can hang if asked for one.
        let is_text = job.flags.is_partial_pipeline() || job.input.triple.starts_with("r600");
        let output = if is_text { "-filetype=asm" } else { "-filetype=obj" };
        let verifier = (verify && job.input.may_verify).then_some(VERIFY);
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

fn ours(project: &Project, verify: bool) -> Cost {
    let _ = fs::remove_dir_all(project.cache().join("results"));
    let run = Invocation::new(PROGRAM)
        .env("SPILLBENCH_CACHE", project.cache())
        .in_folder(project.path(""));
    time(&run.args(["run", "x.toml", "--no-execute"]).args((!verify).then_some("--no-verify")))
}

#[derive(Clone, Copy, Deserialize)]
struct Cost {
    #[serde(skip)]
    wall_seconds: f64,
    cpu_seconds: f64,
    /// Of the largest process.
    peak_memory_bytes: f64,
}

/// Through the stopwatch, or this program's memory would count as the command's.
fn time(command: &Invocation) -> Cost {
    let stopwatch = stopwatch(PROGRAM.into(), command.clone());
    let start = Instant::now();
    let reading = stopwatch.output().unwrap();
    Cost { wall_seconds: start.elapsed().as_secs_f64(), ..serde_json::from_str(&reading).unwrap() }
}

fn print_row(race: &str, verifier: &str, peer: Cost, ours: Cost) {
    const MIB: f64 = (1 << 20) as f64;
    println!(
        "| {race} | {verifier} | {:.1} | {:.1} | {:.2}x | {:.2}x | {:.0} | {:.0} |",
        peer.wall_seconds,
        ours.wall_seconds,
        peer.wall_seconds / ours.wall_seconds,
        peer.cpu_seconds / ours.cpu_seconds,
        peer.peak_memory_bytes / MIB,
        ours.peak_memory_bytes / MIB
    );
}

fn main() {
    let words = std::env::args().skip(1).filter(|word| !word.starts_with('-'));
    let (modes, names): (Vec<_>, Vec<_>) = words.partition(|word| word == "off" || word == "on");
    let is_in = |words: &[String], name: &str| words.is_empty() || words.iter().any(|w| w == name);
    println!(
        "| Race | Verifier | Peer, s | Ours, s | Speed | By CPU time | Peer, MiB | Ours, MiB |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (name, experiment) in races().into_iter().filter(|(name, _)| is_in(&names, name)) {
        let project = Project::new();
        project.write("x.toml", experiment.to_string());
        let context = common::context_at(&project.cache());
        let experiment = Experiment::open(&context, &project.path("x.toml")).unwrap();
        let toolchain = Toolchain::new(&context, experiment.toolchain.clone());
        // Both sides start with the IR and the compilers made.
        let bench = Bench::prepare(&context, &experiment, &toolchain).unwrap();
        Sharing::plan(&bench).unwrap();
        let [off, on] = [("off", false), ("on", true)].map(|(mode, verify)| {
            let costs = is_in(&modes, mode)
                .then(|| (peer(&project, &bench, verify), ours(&project, verify)));
            costs.inspect(|(peer, ours)| print_row(name, &format!("{mode} in both"), *peer, *ours))
        });
        if let Some(((peer, _), (_, ours))) = off.zip(on) {
            print_row(name, "ours only", peer, ours);
        }
    }
}
