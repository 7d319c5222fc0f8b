//! How fast llc's output and its input are read, on the largest kernel module of each back end.

use std::fs;
use std::path::Path;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use spillbench::Context;
use spillbench::cache::Cache;
use spillbench::context::Silent;
use spillbench::experiment::Experiment;
use spillbench::ir::ModuleFacts;
use spillbench::measure::{self, Artefacts};
use spillbench::process::Limits;
use spillbench::run::Bench;
use spillbench::toolchain::Toolchain;

fn readers(criterion: &mut Criterion) {
    let context = Context { cache: Cache::open().unwrap(), progress: Box::new(Silent) };
    let experiment = Experiment::open(&context, Path::new("quick.toml")).unwrap();
    let toolchain = Toolchain::new(&context, experiment.toolchain.clone());
    let bench = Bench::prepare(&context, &experiment, &toolchain).unwrap();
    for target in ["cortex-m55", "gfx900"] {
        let input = bench
            .inputs()
            .filter(|input| input.target() == target)
            .max_by_key(|input| input.module.cost)
            .unwrap();
        let scratch = context.cache.scratch().unwrap();
        let remarks = scratch.path().join("remarks.yaml");
        let job = bench.job(input, 0);
        let llc = job
            .invocation()
            .args(measure::basic_flags(&remarks.to_string_lossy()))
            .args(measure::detail_flags(&input.triple));
        let finished = llc.run(Limits::default()).unwrap();
        let artefacts = Artefacts {
            triple: &input.triple,
            flags: &job.flags,
            module: &input.module.facts,
            assembly: str::from_utf8(&finished.stdout).unwrap(),
            remarks: &fs::read_to_string(&remarks).unwrap(),
            log: &finished.log(),
        };
        let ir =
            toolchain.tool("llvm-dis").unwrap().invocation.stdin(input.path()).output().unwrap();

        let mut group = criterion.benchmark_group(target);
        group.throughput(Throughput::Bytes(
            (artefacts.assembly.len() + artefacts.remarks.len()) as u64,
        ));
        group.bench_function("assembly and remarks", |timer| {
            timer.iter(|| measure::read(&artefacts).unwrap().lay_out())
        });
        // The compile that wrote them, for scale.
        group
            .sample_size(10)
            .bench_function("llc", |timer| timer.iter(|| llc.run(Limits::default())));
        group.throughput(Throughput::Bytes(ir.len() as u64));
        group.bench_function("IR", |timer| timer.iter(|| ModuleFacts::read(ir.as_bytes())));
    }
}

criterion_group!(benches, readers);
criterion_main!(benches);
