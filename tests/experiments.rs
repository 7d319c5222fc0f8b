//! What the shipped experiments are meant to show, on their own small inputs.

mod common;

use std::path::Path;

use common::project::{Project, Run};
use spillbench::experiment::Experiment;

/// Runs a shipped experiment without the suites that would need a download.
fn run_offline(project: &Project, name: &str, edit: impl FnOnce(&mut toml::Table)) -> Run {
    let text = std::fs::read_to_string(common::repo(&format!("experiments/{name}.toml"))).unwrap();
    let folder = common::repo("experiments");
    let text = ["inputs", "patches"].iter().fold(text, |text, sub| {
        text.replace(&format!("\"{sub}/"), &format!("\"{}/{sub}/", folder.display()))
    });
    let mut experiment: toml::Table = text.parse().unwrap();
    let is_local =
        |suite: &toml::Value| suite.get("dataset").is_none() || suite.get("sizes").is_some();
    experiment["suite"].as_array_mut().unwrap().retain(is_local);
    edit(&mut experiment);
    project.run(&experiment.to_string())
}

#[test]
fn every_shipped_experiment_is_valid() {
    let files =
        std::fs::read_dir(common::repo("experiments")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.is_file()).collect();
    assert!(files.len() >= 7);
    for path in files {
        let experiment = Experiment::open(common::context(), &path).unwrap();
        assert_eq!(Path::new(&experiment.name), path.file_stem().unwrap());
        assert!(!experiment.description.is_empty());
        assert!(experiment.policies.len() > 1 || experiment.tuning.is_some());
    }
}

#[test]
fn the_quick_experiment_runs_by_name_outside_the_repository() {
    let project = Project::new();
    let run = project.spillbench("out", &["run", "quick.toml"]).exits(0).says("out/index.html");
    assert_eq!(run.verdict("stock"), "baseline");
    for target in ["cortex-m55", "gfx900"] {
        let is_changed_spiller = |row: &common::project::Row| {
            row["target"] == target && row["change"] == "changed" && row["spills"] != "0"
        };
        assert!(run.functions().iter().any(is_changed_spiller), "{target}");
    }
}

#[test]
fn hoisting_a_trip_count_leaves_a_register_saved_for_nothing() {
    let project = Project::new();
    let run = run_offline(&project, "hoist-remat", |_| {}).exits(0).says("unused_callee_saved");
    let unused =
        |policy| run.function(policy, "rows")["unused_callee_saved"].parse::<u32>().unwrap();
    assert!(unused("hoist-then-remat") > unused("stock"));
    assert_eq!(run.function("stock", "rows")["hardware_loops"], "1");
    assert_eq!(run.verdict("spare-hardware-loops"), "no-effect");
    assert!(run.file("index.html").contains("NumSparedForHardwareLoop"));
}

#[test]
fn keeping_the_vcc_hint_trades_a_long_encoding_for_uses_of_vcc() {
    let project = Project::new();
    let run = run_offline(&project, "regalloc-hints", |_| {}).exits(0);
    let counts = |policy| {
        ["long_encodings", "vcc_uses", "code_bytes"]
            .map(|column| run.function(policy, "mask")[column].clone())
    };
    assert_eq!(
        (counts("stock"), counts("keep-target-hint")),
        (["1", "0", "8"].map(String::from), ["0", "3", "12"].map(String::from))
    );
}

#[test]
fn the_verifier_breaks_the_policy_that_is_expected_to_be_broken() {
    let project = Project::new();
    let run = run_offline(&project, "subreg-remat", |_| {}).exits(0);
    assert_eq!(run.verdict("uses"), "broken");
    assert!(run.file("index.html").contains("Instruction loads from dead spill slot"));
    let unexpected = |experiment: &mut toml::Table| {
        drop(experiment["policy"][1].as_table_mut().unwrap().remove("expect"))
    };
    run_offline(&project, "subreg-remat", unexpected).exits(1).says("uses is broken");
    let harmless = |experiment: &mut toml::Table| {
        drop(experiment["policy"][1].as_table_mut().unwrap().remove("flags"))
    };
    run_offline(&project, "subreg-remat", harmless).exits(1);
}

#[test]
fn compile_time_is_measured_for_each_size_policy_and_repeat() {
    let project = Project::new();
    let shrink = |experiment: &mut toml::Table| {
        experiment["compile_time"]["repeats"] = 3.into();
        experiment["suite"].as_array_mut().unwrap().truncate(1);
        experiment["suite"][0]["sizes"] = vec![20, 40].into();
    };
    let run = run_offline(&project, "live-ins", shrink).exits(0);
    assert_eq!([run.verdict("eager"), run.verdict("lazy")], ["no-effect"; 2]);
    let timings = spillbench::report::read(&run.report).unwrap().timings;
    assert_eq!(timings.len(), 2 * 3 * 3);
    for timing in timings {
        assert!(
            timing.cpu_seconds > 0.0 && timing.peak_memory_bytes > 1 << 20 && timing.size.is_some()
        );
        assert!(timing.pass_seconds.contains_key("finalize-isel"));
    }
}

#[test]
fn build_prints_an_llc_and_compare_needs_no_file() {
    let project = Project::new();
    project
        .copy("experiments/patches/hoist-remat.patch")
        .copy("experiments/inputs/hoist-memcpy.ll");
    let built = project
        .command(&["build", "--patch", "hoist-remat.patch", "--backend", "ARM"])
        .output()
        .unwrap();
    let llc = String::from_utf8(built.stdout).unwrap().lines().last().unwrap().to_owned();
    let both = [
        "compare",
        "--flag=-licm-hoist-remat=any",
        "--both=-mattr=+mve",
        "--both=-arm-memtransfer-tploop=allow",
        "hoist-memcpy.ll",
    ];
    for policy in [["--llc", &llc], ["--patch", "hoist-remat.patch"]] {
        let run = project.spillbench("out", &[&both[..], &policy].concat()).exits(0);
        assert_eq!(run.function("policy", "rows")["change"], "changed");
    }
}
