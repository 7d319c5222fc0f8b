//! Merged shards give the single run's report. `just scale` merges a million rows.

mod common;
mod made_up;

use std::collections::HashSet;
use std::fs;

use common::project::{M4, Project, Run, experiment};
use itertools::Itertools;
use spillbench::process::{Invocation, Limits};
use spillbench::results::{Change, Results};
use spillbench::shard::{self, Manifest, Shard};

const NO_LICM: &str = r#"flags = ["-disable-machine-licm"]"#;

fn run_shard(project: &Project, out: &str, shard: &str, options: &[&str]) -> Run {
    project.spillbench(out, &[&["run", "x.toml", "--shard", shard], options].concat()).exits(0)
}

fn merge(project: &Project, folders: &[&str]) -> Run {
    project.spillbench("merged", &[&["merge"], folders].concat())
}

/// A project of small IR files, whose functions have as many multiplications as `sizes` say.
fn with_files(sizes: &[usize]) -> Project {
    let project = Project::new();
    for (index, size) in sizes.iter().enumerate() {
        let body = (0..*size).map(|at| format!("  %v{} = mul i32 %v{at}, %v0\n", at + 1)).join("");
        let text = format!("define i32 @f(i32 %v0) {{\n{body}  ret i32 %v{size}\n}}\n");
        project.write(&format!("{index}.ll"), text);
    }
    project.write("x.toml", experiment(&format!("files = [\"*.ll\"]\nflags = [{M4}]"), NO_LICM));
    project
}

fn units(run: &Run) -> Vec<String> {
    run.units().into_iter().map(|row| row["unit"].clone()).dedup().collect()
}

#[test]
fn merged_shards_give_every_file_of_the_single_run() {
    let names = ["hoist-remat", "sink-into-loops", "regalloc-hints", "live-ins", "subreg-remat"];
    let patches = names.map(|name| common::repo(&format!("experiments/patches/{name}.patch")));
    let policies = ["-sink-before-licm", "-regalloc=basic", "-amdgpu-waitcnt-forcezero"]
        .map(|flag| format!("[[policy]]\nname = \"{flag}\"\nflags = [\"{flag}\"]\n"));
    let text = format!(
        r#"toolchain.patches = {patches:?}
        [[suite]]
        dataset = "kernels"
        targets = ["cortex-m0", "gfx90a", "cortex-m55"]
        execute = true
        [[suite]]
        name = "own"
        files = ["*.ll"]
        flags = [{M4}]
        [[policy]]
        name = "stock"
        {}"#,
        policies.concat()
    );
    let project = with_files(&[3]);
    project.write("bad.ll", "not IR").write("x.toml", text);
    let single = project.spillbench("single", &["run", "x.toml"]).exits(1);
    let shards = ["3", "1", "2"].map(|k| run_shard(&project, k, &format!("{k}/3"), &[]));
    assert!(shards.iter().all(|shard| shard.file("summary.md").contains("/3 alone")));

    // A merge needs nothing but the shards.
    fs::remove_dir_all(project.cache()).unwrap();
    let merged = merge(&project, &["3", "1", "2"]).exits(1).says("-regalloc=basic is broken");
    assert!(!project.cache().exists());

    let [expected, found] = [&single, &merged].map(|run| spillbench::report::read(&run.report));
    let (expected, found) = (expected.unwrap(), found.unwrap());
    assert_eq!(found.setup, expected.setup);
    assert!(found == expected);
    for name in ["functions.csv", "units.csv", "workloads.csv", "summary.md", "index.html"] {
        assert!(merged.file(name) == single.file(name), "{name} differs");
    }
    // The experiment has something of each kind that a merge could lose.
    let Results { setup, workloads, diffs, .. } = expected;
    assert!(setup.notes.iter().any(|note| note.contains("-amdgpu-waitcnt-forcezero on own")));
    assert!(!setup.policies[1].counters.is_empty() && !setup.gaps.is_empty());
    assert!(!workloads.is_empty() && diffs.iter().any(|diff| diff.explanation.is_some()));
}

#[test]
fn units_are_split_by_cost_and_a_shard_may_be_empty() {
    let project = with_files(&[1, 1, 900, 1, 1]);
    let halves = ["1/2", "2/2"].map(|shard| units(&run_shard(&project, &shard[..1], shard, &[])));
    assert_eq!(halves, [vec!["2.ll"], vec!["0.ll", "1.ll", "3.ll", "4.ll"]]);
    assert!(units(&run_shard(&project, "7", "7/7", &[])).is_empty());
}

#[test]
fn machines_with_other_paths_and_caches_agree() {
    let run_in = |folder: &str, shard| {
        let project = Project::new();
        // The absolute path of a source gets into its IR, both as a string and for the debugger.
        let entries = (0..4).map(|index| {
            let file = format!("{folder}/{index}.c");
            project.write(&file, format!("const char *f{index}(void) {{ return __FILE__; }}"));
            let file = project.path(&file);
            let arguments = serde_json::json!(["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-g", file]);
            serde_json::json!({"directory": ".", "file": file, "arguments": arguments})
        });
        project.write("db.json", serde_json::to_string(&entries.collect_vec()).unwrap());
        project.write("x.toml", experiment(r#"files = ["db.json"]"#, NO_LICM));
        let folder = run_shard(&project, "out", shard, &[]).report;
        (project, folder.to_str().unwrap().to_owned())
    };
    let ((project, first), (_other, second)) =
        (run_in("a", "1/2"), run_in(&"b".repeat(200), "2/2"));
    let rows = merge(&project, &[&first, &second]).exits(0).functions();
    let functions = rows.iter().map(|row| &row["function"]).dedup().collect_vec();
    assert_eq!(functions, ["f0", "f1", "f2", "f3"]);
}

#[test]
fn a_merge_names_the_shards_that_do_not_belong() {
    let project = with_files(&[1, 2, 3]);
    project.wrap_llc("llc", "").write("x.toml", {
        experiment(&format!("files = [\"*.ll\"]\nflags = [{M4}]"), "llc = \"llc\"")
    });
    for (out, shard) in [("a", "1/3"), ("b", "2/3"), ("c", "3/3"), ("half", "2/2")] {
        run_shard(&project, out, shard, &[]);
    }
    let refuses = |folders: &[&str], complaint: &str| {
        let run = merge(&project, folders).exits(2).says(complaint);
        assert!(!run.report.exists());
    };
    refuses(&["a", "c"], "shard 2/3 is missing");
    refuses(&["b"], "shards 1/3, 3/3 are missing");
    refuses(&["a", "b", "c", "./b"], "shard 2/3 is doubled: b and ./b");
    refuses(&["half", "a", "c"], "half (shard 2/2) is from another split than a (shard 1/3)");
    refuses(&["a", "b", "c", "."], ". is not a shard");

    let refuses_another = |options: &[&str], complaint: &str| {
        run_shard(&project, "odd", "1/3", options);
        refuses(&["odd", "b", "c"], &format!("odd (shard 1/3) {complaint}"));
    };
    refuses_another(&["--no-verify"], "was run with other options: --no-verify");
    let edit = |name: &str, old: &str, new: &str| {
        project.write(name, fs::read_to_string(project.path(name)).unwrap().replace(old, new));
    };
    edit("0.ll", "mul", "add");
    refuses_another(&[], "has other inputs in suite");
    project.wrap_llc("llc", ": rebuilt");
    refuses_another(&[], "has another compiler for policy `p`");
    edit("x.toml", "cortex-m4", "cortex-m7");
    refuses_another(&[], "is from another experiment");

    let whole = fs::read(project.path("c").join(shard::FILE)).unwrap();
    project.write(&format!("c/{}", shard::FILE), &whole[..whole.len() - 2]);
    refuses(&["a", "b", "c"], "c/shard.jsonl.zst is damaged");
}

#[test]
fn a_suite_of_which_no_shard_compiled_anything_fails_the_merge() {
    let project = with_files(&[]);
    project.write("a.ll", "define void @f() { wrong }");
    run_shard(&project, "a", "1/1", &[]);
    merge(&project, &["a"]).exits(2).says("nothing in suite");
}

#[test]
fn a_timed_pass_need_run_in_only_one_shard() {
    let project = with_files(&[1]);
    let function = "define void @f() { ret void }";
    project.write("gpu.ll", format!("target triple = \"amdgcn-amd-amdhsa\"\n{function}"));
    let suites = format!(
        "files = [\"gpu.ll\"]\n[[suite]]\nname = \"arm\"\nfiles = [\"0.ll\"]\nflags = [{M4}]"
    );
    for (pass, status) in [("si-fold-operands", 0), ("riscv-merge-base-offset", 2)] {
        let timed = format!("compile_time = {{ repeats = 3, passes = [\"{pass}\"] }}\n");
        project.write("x.toml", timed + &experiment(&suites, NO_LICM));
        run_shard(&project, "1", "1/2", &[]);
        run_shard(&project, "2", "2/2", &[]);
        merge(&project, &["1", "2"]).exits(status);
    }
}

/// Saves made-up results as shards, with a diff for each changed function, and gives their folders.
fn write_shards(
    project: &Project,
    all: &Results,
    count: u32,
    edit: fn(&mut Manifest),
) -> Vec<String> {
    let names = all.units.iter().map(|row| &row.unit).dedup().collect_vec();
    let write = |number: u32| {
        let places = (number as usize - 1..names.len()).step_by(count as usize).collect_vec();
        let own: HashSet<_> = places.iter().map(|place| names[*place]).collect();
        let part = Results {
            setup: all.setup.clone(),
            units: all.units.iter().filter(|row| own.contains(&row.unit)).cloned().collect(),
            functions: all
                .functions
                .iter()
                .filter(|it| own.contains(&it.origin.unit))
                .cloned()
                .collect(),
            ..Results::default()
        };
        let mut manifest = Manifest {
            shard: Shard { number, count },
            basis: Default::default(),
            places,
            filtered_suites: Default::default(),
            timed_passes: Vec::new(),
            shared: Default::default(),
            mismatched: Default::default(),
            option_reads: Default::default(),
        };
        edit(&mut manifest);
        let changed = part.functions.iter().filter(|row| row.change != Change::Same);
        let diffs = changed.map(|row| Ok(made_up::diff(row)));
        shard::write(&project.path(&number.to_string()), &manifest, &part, diffs).unwrap();
        project.path(&number.to_string()).to_str().unwrap().to_owned()
    };
    (1..=count).map(write).collect()
}

#[test]
fn the_merge_chooses_the_diffs_of_the_whole() {
    let (project, all) = (Project::new(), made_up::run(1200, 3, 2));
    let folders = write_shards(&project, &all, 4, |_| ());
    assert!(
        all.functions.iter().filter(|row| row.change != Change::Same).count() > all.diffs.len()
    );
    assert!(shard::merge(&folders.iter().map_into().collect_vec()).unwrap() == all);
}

#[test]
fn shared_work_that_one_shard_found_wrong_is_refused_in_the_others() {
    let project = Project::new();
    write_shards(&project, &made_up::run(8, 2, 1), 2, |manifest| match manifest.shard.number {
        1 => manifest.mismatched.extend(["policy-1".into()]),
        _ => manifest.shared.extend(["policy-1".into()]),
    });
    merge(&project, &["1", "2"]).exits(2).says("2 (shard 2/2) shared compiles of policy-1");
}

#[test]
#[ignore = "takes minutes"]
fn a_million_rows_merge_and_report_in_under_2_gib() {
    for (functions, policies) in [(200_000, 5), (500_000, 2)] {
        let project = Project::new();
        let folders = write_shards(&project, &made_up::run(functions, policies, 6), 8, |_| ());
        // A child's peak starts from its parent's, so a small process stands between.
        let program = env!("CARGO_BIN_EXE_spillbench");
        let merge = Invocation::new(program)
            .args(["merge", "--jobs=16"])
            .args(folders)
            .args(["--out".into(), project.path("merged")]);
        let finished =
            spillbench::timing::stopwatch(program.into(), merge).run(Limits::default()).unwrap();
        assert!(finished.succeeded(), "{}", finished.log());
        let reading: serde_json::Value = serde_json::from_slice(&finished.stdout).unwrap();
        println!("{functions} functions, {policies} policies: {reading}");
        assert!(reading["peak_memory_bytes"].as_u64().unwrap() < 2 << 30);
        let table = fs::read_to_string(project.path("merged/functions.csv")).unwrap();
        assert_eq!(table.lines().count(), 1_000_001);
    }
}
