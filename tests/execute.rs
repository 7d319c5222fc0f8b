//! Running ARM code: the counts are exact, and wrong answers are caught.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use common::edits::insert_after;
use common::project::{Project, Row, Run, experiment};
use itertools::Itertools;
use object::{Object, ObjectSymbol};
use spillbench::compare::{Verdict, compare};
use spillbench::results::Results;

const CORES: [&str; 3] = ["cortex-m55", "cortex-m0", "cortex-a9"];
const KERNELS: &str = r#"dataset = "kernels"
targets = ["cortex-m55", "cortex-m0", "cortex-a9"]
execute = true"#;
const SINK: &str = r#"flags = ["-sink-insts-to-avoid-spills"]"#;
const OWN: &str = "dataset = \"own.toml\"\nexecute = true";

fn table(run: &Run, name: &str) -> Vec<Row> {
    csv::Reader::from_path(run.report.join(name)).unwrap().deserialize().try_collect().unwrap()
}

/// A user's dataset of two units, with `workloads` as its driver.
fn own_dataset(targets: &[&str], workloads: &str) -> Project {
    let recipe = format!(
        r#"description = "Two units"
        targets = {targets:?}
        freestanding = true
        [[source]]
        name = "own"
        folder = "src"
        workloads = ["driver.c"]
        [[source.compile]]
        files = ["*.c"]"#
    );
    let sum = "#include \"own.h\"
        int sum(const float *x, int n, void (*visit)(unsigned)) {
          float total = 0;
          for (int i = 0; i < n; i++) { total += x[i]; if (x[i] > 3) visit(i); }
          return total;
        }
        int dot(const short *a, const short *b, int n) {
          int total = 0;
          for (int i = 0; i < n; i++) total += a[i] * (b[i] >> 8);
          return total / n;
        }";
    let header = "unsigned flip(unsigned, unsigned); int dot(const short *, const short *, int);
        int sum(const float *, int, void (*)(unsigned));";
    let project = Project::new();
    project
        .write("own.toml", recipe)
        .write("src/own.h", header)
        .write("src/flip.c", "unsigned flip(unsigned a, unsigned b) { return a ^ b; }")
        .write("src/sum.c", sum)
        .write("driver.c", format!("#include \"workload.h\"\n#include \"own.h\"\n{workloads}"));
    project
}

/// The function of each instruction that `command` executes, by QEMU's own single-step trace.
fn single_steps(project: &Project, command: &str) -> Vec<String> {
    let (without_plugin, _) = command.split_once(" -plugin ").unwrap();
    let log = project.cache().join("trace");
    let words = shlex::split(without_plugin).unwrap();
    let qemu = || {
        let mut qemu = Command::new("env");
        qemu.args(&words);
        qemu
    };
    let help = String::from_utf8(qemu().arg("-help").output().unwrap().stdout).unwrap();
    let step: &[_] = match help.contains("one-insn-per-tb") {
        true => &["-accel", "tcg,one-insn-per-tb=on"],
        false => &["-singlestep"],
    };
    let output = qemu().args(step).args(["-d", "exec,nochain", "-D"]).arg(&log).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let mut steps = Vec::new();
    for line in fs::read_to_string(log).unwrap().lines() {
        match line.split_once(' ').unwrap().0 {
            "Trace" => steps.push(line.split_once(']').unwrap().1.trim().to_owned()),
            // The last instruction was announced, but interrupted before it began.
            "Stopped" => drop(steps.pop()),
            _ => {}
        }
    }
    steps
}

#[test]
fn counts_equal_a_single_step_trace_on_every_core_and_leave_out_the_driver() {
    // On Cortex-M0 both the driver and `sum` call libgcc, and `sum` calls back into the driver.
    let workloads = "static void visit(unsigned i) { check(1000 / (i + 1)); }
        WORKLOAD(both) {
          check(sum(random_floats(40), 40, visit));
          check(dot(random_bytes(200), random_bytes(200), 77));
        }";
    let project = own_dataset(&CORES, workloads);
    let run = project.run(&experiment(OWN, "")).exits(0);
    let rows = table(&run, "workloads.csv").into_iter().filter(|row| row["policy"] == "stock");
    let rows = rows.collect_vec();
    assert_eq!(rows.iter().map(|row| &row["target"]).collect_vec(), CORES);
    for row in rows {
        let (mut traced, mut is_measured) = (BTreeMap::<&str, u64>::new(), false);
        let steps = single_steps(&project, &row["command"]);
        for function in &steps {
            let is_ours = ["sum", "dot"].contains(&&**function);
            let is_library = function.starts_with("__") || function.is_empty();
            is_measured = is_ours || is_measured && is_library;
            *traced.entry(if is_ours { function } else { "library" }).or_default() +=
                u64::from(is_measured);
        }
        let total: u64 = traced.values().sum();
        assert_eq!(row["executed_instructions"], total.to_string(), "{row:?}");
        assert_eq!(traced["library"] > 0, row["target"] != "cortex-m55");
        let functions = table(&run, "workload_functions.csv");
        for name in ["sum", "dot"] {
            let is_it = |ran: &&Row| ran["target"] == row["target"] && ran["function"] == name;
            let ran = functions.iter().find(is_it).unwrap();
            assert_eq!(ran["executed_instructions"], traced[name].to_string());
            assert_eq!(ran["unit"], format!("sum.c@{}", row["target"]));
        }
    }
}

#[test]
fn the_kernels_run_as_measured_repeat_exactly_and_reach_the_report() {
    let project = Project::new();
    let run = project.run(&experiment(KERNELS, SINK)).exits(0).says("workloads execute");
    let rows = table(&run, "workloads.csv");
    assert_eq!(rows.len(), 22 * 3 * 2);
    assert!(rows.iter().all(|row| row["status"] == "ok"));
    // Three instruction sets, and hard and soft floats, must all give one answer.
    assert_eq!(rows.iter().map(|row| (&row["workload"], &row["checksum"])).unique().count(), 22);
    for name in ["summary.md", "index.html"] {
        let text = run.file(name);
        assert!(text.contains("not cycles") && text.contains("AMDGPU code is not run"), "{name}");
    }

    let mut compared = 0;
    for row in rows.iter().unique_by(|row| (&row["target"], &row["policy"])) {
        let words = shlex::split(&row["command"]).unwrap();
        let mut paths = words.iter().flat_map(|word| word.split(['=', ',']));
        let program = fs::read(paths.find(|path| path.ends_with(".elf")).unwrap()).unwrap();
        let program = object::File::parse(&*program).unwrap();
        let is_built = |f: &Row| f["target"] == row["target"] && f["policy"] == row["policy"];
        for function in run.functions().into_iter().filter(is_built) {
            if let Some(symbol) = program.symbol_by_name(&function["function"]) {
                assert_eq!(symbol.size().to_string(), function["code_bytes"], "{function:?}");
                compared += 1;
            }
        }
    }
    assert_eq!(compared, rows.len());

    let tables = |run: &Run| [run.file("workloads.csv"), run.file("workload_functions.csv")];
    let again = |out| project.spillbench(out, &["run", "x.toml"]).exits(0);
    assert_eq!(tables(&again("cached").says("Compiled nothing")), tables(&run));
    fs::remove_dir_all(project.cache().join("results")).unwrap();
    assert_eq!(tables(&again("afresh")), tables(&run));
    check_the_executed_axis(&run, &rows);

    let skipped = project.spillbench("out", &["run", "x.toml", "--no-execute"]).exits(0);
    assert!(!skipped.report.join("workloads.csv").exists());
    assert!(!skipped.file("summary.md").contains("not cycles"));
}

/// The saved results give the geomean of `rows`, and counts can soften a verdict but not reverse it.
fn check_the_executed_axis(run: &Run, rows: &[Row]) {
    let on_a9 = |results: &Results| {
        compare(results).unwrap().policies[1].target("cortex-a9").unwrap().clone()
    };
    let mut results = spillbench::report::read(&run.report).unwrap();
    let counts = rows.iter().filter(|row| row["target"] == "cortex-a9");
    let counts = counts.map(|row| row["executed_instructions"].parse::<f64>().unwrap());
    let product: f64 = counts.tuples().map(|(before, after)| after / before).product();
    let finding = on_a9(&results);
    let executed = finding.executed.unwrap();
    assert!((executed.percent - 100.0 * (product.powf(1.0 / 22.0) - 1.0)).abs() < 1e-9);
    assert!((1..=executed.moved_functions).contains(&executed.agreeing_functions));
    assert_eq!(finding.verdict, Verdict::Worse);

    for row in results.workloads.iter_mut().filter(|row| &*row.policy == "p") {
        row.executed_instructions = Some(1);
    }
    assert_eq!(on_a9(&results).verdict, Verdict::TradeOff);
}

#[test]
fn a_wrong_patch_that_passes_the_verifier_is_caught() {
    let workloads = "WORKLOAD(differs) { check(flip(3, 1)); }
        WORKLOAD(hangs) { while (flip(1, 1)); }
        WORKLOAD(faults) { if (flip(1, 1)) __builtin_trap(); }
        WORKLOAD(survives) { check(dot(random_bytes(20), random_bytes(20), 10)); }";
    let project = own_dataset(&CORES, workloads);
    let xor_to_or = "const auto *TII = MF.getSubtarget().getInstrInfo();
        if (MI.getOpcode() == ARM::tEOR) MI.setDesc(TII->get(ARM::tORR));
        if (MI.getOpcode() == ARM::EORrr) MI.setDesc(TII->get(ARM::ORRrr));";
    let pass = "lib/Target/ARM/ARMOptimizeBarriersPass.cpp";
    project.write("or.patch", insert_after(pass, "    for (auto &MI : MBB) {", xor_to_or));

    let run = project.run(&experiment(OWN, r#"patches = ["or.patch"]"#)).exits(1);
    let run = run.says("gives a wrong result");
    assert_eq!(run.verdict("p"), "broken");
    let rows = table(&run, "workloads.csv").into_iter().filter(|row| row["policy"] == "p");
    let rows = rows.collect_vec();
    assert_eq!(rows.len(), 4 * 3);
    for row in rows {
        let (status, message) = match &*row["workload"] {
            "differs" => ("wrong-result", "gave checksum"),
            "hangs" => ("wrong-result", "did not end"),
            "faults" => ("wrong-result", "faulted"),
            _ => ("ok", ""),
        };
        assert!(row["status"] == status && row["message"].contains(message), "{row:?}");
        assert_eq!(row["executed_instructions"].is_empty(), status != "ok");
        assert_eq!(run.unit("p", &format!("flip.c@{}", row["target"]))["status"], "wrong-result");
        assert_eq!(run.unit("p", &format!("sum.c@{}", row["target"]))["status"], "ok");
    }

    let unrun = project.spillbench("unrun", &["run", "x.toml", "--no-execute"]).exits(0);
    assert!(unrun.units().iter().all(|row| row["status"] == "ok"));
}

#[test]
fn a_workload_that_fails_under_the_baseline_blames_no_policy() {
    let workloads = "int runs = 5, zero;
        WORKLOAD(first) { check(flip(runs++, zero++) + random_word()); }
        WORKLOAD(second) { check(flip(runs++, zero++) + random_word()); }
        WORKLOAD(gives_up) { abort(); }";
    let project = own_dataset(&["cortex-m0"], workloads);
    let run = project.run(&experiment(OWN, SINK)).exits(0);
    assert!(run.file("index.html").contains("workload gives_up called abort under the baseline"));
    let rows = table(&run, "workloads.csv");
    let statuses = rows.iter().map(|row| &row["status"]).collect_vec();
    assert_eq!(statuses, ["ok", "ok", "ok", "ok", "error", "skipped"]);
    let checksums: BTreeSet<_> = rows[..4].iter().map(|row| &row["checksum"]).collect();
    assert_eq!(checksums.len(), 1, "each workload starts with fresh globals and the same seed");
}

#[test]
fn a_suite_that_cannot_be_run_says_why() {
    let refusal =
        |driver, suite| own_dataset(&["cortex-m0"], driver).run(&experiment(suite, "")).exits(2);
    let gpu = "dataset = \"kernels\"\ntargets = [\"gfx900\"]\nexecute = true";
    refusal("", gpu).says("this suite has no workloads");
    refusal("", OWN).says("define no workload");
    refusal("WORKLOAD(w) { oops }", OWN).says("correct the driver");
    refusal("void gone(void); WORKLOAD(w) { gone(); }", OWN).says("undefined symbol: gone");
}
