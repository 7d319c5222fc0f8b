//! Checks the reported numbers against sources that the tool does not use for them: the object
//! file, its disassembly, its notes, and the MIR after allocation. `just audit` runs the long ones.

#[path = "../common/mod.rs"]
mod common;
mod truth;

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;
use spillbench::experiment::Experiment;
use spillbench::metrics::Metric;
use spillbench::run::Bench;
use spillbench::toml_file::TomlFile;

/// How many values were compared, by back end and metric.
type Tally = BTreeMap<(&'static str, Metric), usize>;

/// Audits every `stride`th unit of the suites.
fn audit(suites: &str, stride: usize) -> Tally {
    let text = format!("{suites}\n[[policy]]\nname = \"stock\"");
    let experiment =
        Experiment::parse(TomlFile::new("audit", text), "audit", Path::new("")).unwrap();
    let toolchain = common::toolchain();
    let bench = Bench::prepare(common::context(), &experiment, &toolchain).unwrap();
    let tools = truth::Tools::find(&toolchain);
    let inputs =
        bench.units().filter_map(|(_, unit)| Some((&unit.name, unit.input.as_ref().ok()?)));
    let inputs = inputs.filter(|(_, input)| {
        spillbench::triple::is_elf(&input.triple) && !input.flags.is_partial_pipeline()
    });
    let check = |(unit, input): (&spillbench::results::Name, _)| {
        let job = bench.job(input, 0);
        let compiled = job.compile().unwrap().ok()?;
        let (truth, listings) = (tools.examine(&job)?, job.listings(compiled.text).unwrap());
        let backend = spillbench::triple::backend(&input.triple).unwrap();
        let mut comparisons = Vec::new();
        for function in &compiled.functions {
            for (metric, expected) in truth.of(function, &listings[&function.symbol].listing) {
                // An empty cell must have a reason, and a size that the object holds has none.
                let is_excused = metric != Metric::CodeBytes
                    && function.unknown.iter().any(|(unknown, _)| *unknown == metric);
                let found = function.metrics.get(metric);
                let fault = (found != Some(expected)).then(|| {
                    format!("{unit} {}: {metric} is {found:?}, not {expected}", function.symbol)
                });
                comparisons.extend((!is_excused).then_some(((backend, metric), fault)));
            }
        }
        Some(comparisons)
    };
    let units: Vec<_> = inputs
        .step_by(stride)
        .collect_vec()
        .into_par_iter()
        .with_max_len(1)
        .filter_map(check)
        .collect();
    let tally: Tally = units.iter().flatten().map(|(key, _)| *key).counts().into_iter().collect();
    println!(
        "{} units: {}",
        units.len(),
        tally
            .iter()
            .map(|((backend, metric), count)| format!("{backend} {metric} {count}"))
            .join(", ")
    );
    let faults = units.iter().flatten().filter_map(|(_, fault)| fault.as_ref()).collect_vec();
    assert!(
        faults.is_empty(),
        "{} wrong values:\n{}",
        faults.len(),
        faults.iter().take(200).join("\n")
    );
    tally
}

fn assert_covers(tally: &Tally, functions: usize) {
    let general = [Metric::CodeBytes, Metric::Instructions, Metric::Spills, Metric::Reloads];
    let resources = [Metric::Vgprs, Metric::Sgprs, Metric::ScratchBytes, Metric::Occupancy]
        .map(|metric| ("AMDGPU", metric));
    for key in ["ARM", "AMDGPU"].into_iter().cartesian_product(general).chain(resources) {
        assert!(
            tally.get(&key).is_some_and(|count| *count >= functions),
            "too few values of {key:?}"
        );
    }
}

#[test]
fn the_kernels_are_measured_truly() {
    assert_covers(&audit("[[suite]]\ndataset = \"kernels\"", 1), 20);
}

#[test]
fn a_slice_of_llvms_tests_is_measured_truly() {
    assert_covers(
        &audit(
            "[[suite]]\nlit = [\"llvm/test/CodeGen/ARM/[c-f]*.ll\", \"llvm/test/CodeGen/AMDGPU/*spill*.ll\", \"llvm/test/CodeGen/AMDGPU/call*.ll\"]",
            9,
        ),
        5,
    );
}

#[test]
fn functions_in_two_sections_of_one_name_are_measured_truly() {
    let test = "llvm/test/CodeGen/Thumb2/thumb2-execute-only-long-calls.ll";
    assert!(audit(&format!("[[suite]]\nlit = [{test:?}]"), 1)[&("ARM", Metric::Instructions)] >= 2);
}

#[test]
fn thumb_tail_calls_are_measured_truly_at_every_distance() {
    let project = common::project::Project::new();
    let callees = [
        "define internal void @g() noinline { store volatile i8 0, ptr null\n ret void }",
        "define void @g() noinline { store volatile i8 0, ptr null\n ret void }",
        "define internal void @g() section \"far\" { store volatile i8 0, ptr null\n ret void }",
        "define internal void @g() \"target-features\"=\"-thumb-mode\" { ret void }",
        "define internal void @h() { ret void }\n@g = internal alias void (), ptr @h",
        "declare void @g()",
    ];
    let caller = |name: &str| {
        format!(
            "define void @{name}(i1 %c) optsize {{ br i1 %c, label %a, label %b
             a: tail call void @g()\n ret void
             b: store volatile i8 1, ptr null\n tail call void @g()\n ret void }}\n"
        )
    };
    let gaps = [0, 100, 116, 120, 124, 128, 500, 1010, 1014, 1018, 1022, 1026, 1100];
    for (index, (callee, gap)) in callees.iter().cartesian_product(gaps).enumerate() {
        let hints = "call void @llvm.arm.hint(i32 0)\n".repeat(gap);
        let filler = |name: &str| format!("define void @{name}() {{\n{hints}ret void }}\n");
        let parts = [caller("before"), filler("x"), format!("{callee}\n"), filler("y")];
        project.write(&format!("{index}.ll"), parts.concat() + &caller("after"));
    }
    let files = glob::Pattern::escape(&project.path("").to_string_lossy()) + "/*.ll";
    let suite =
        format!("[[suite]]\nfiles = [{files:?}]\nflags = [\"-mtriple=thumbv7a-none-eabi\"]");
    assert!(audit(&suite, 1)[&("ARM", Metric::CodeBytes)] >= 4 * callees.len() * gaps.len());
}

#[test]
fn aarch64_riscv_and_x86_are_measured_truly() {
    let suite = |target: &str| {
        let sources = common::repo("datasets/kernels/*.c");
        format!(
            "[[suite]]\nfiles = [{sources:?}]\ncflags = [\"--target={target}\", \"-O2\", \"-ffreestanding\"]\n"
        )
    };
    let tally = audit(
        &["aarch64-linux-gnu", "riscv64-linux-gnu", "x86_64-linux-gnu"].map(suite).concat(),
        1,
    );
    for backend in ["AArch64", "RISCV", "X86"] {
        assert!(
            tally[&(backend, Metric::Instructions)] >= 20
                && tally[&(backend, Metric::Spills)] >= 20
        );
    }
}

#[test]
#[ignore = "takes minutes"]
fn every_dataset_is_measured_truly() {
    let recipes = std::fs::read_dir(common::repo("datasets"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names = recipes
        .filter_map(|name| Some(name.strip_suffix(".toml")?.to_owned()))
        .filter(|name| name != "llvm-tests");
    assert_covers(
        &audit(&names.map(|name| format!("[[suite]]\ndataset = \"{name}\"\n")).join(""), 1),
        200,
    );
}

#[test]
#[ignore = "takes minutes"]
fn a_tenth_of_llvms_tests_is_measured_truly() {
    assert_covers(&audit("[[suite]]\ndataset = \"llvm-tests\"", 10), 200);
}

#[test]
#[ignore = "takes minutes"]
fn with_their_options_off_the_patches_change_no_byte_of_licm_sink() {
    let experiment =
        Experiment::open(common::context(), &common::repo("experiments/licm-sink.toml")).unwrap();
    let toolchain = common::toolchain();
    let bench = Bench::prepare(common::context(), &experiment, &toolchain).unwrap();
    let stock = toolchain.stock().unwrap();
    let patched = toolchain.compiler_at(common::patched_llc()).unwrap();
    let inputs = bench.inputs().collect_vec();
    inputs.par_iter().with_max_len(1).for_each(|input| {
        let [before, after] = [&stock, &patched].map(|compiler| {
            let job = bench.workshop.job(compiler, input, &Default::default());
            job.invocation()
                .args(["-filetype=obj", "-o", "-"])
                .run(Default::default())
                .unwrap()
                .stdout
        });
        assert!(!before.is_empty() && before == after, "{}", input.path().display());
    });
    println!("{} objects are the same", inputs.len());
}
