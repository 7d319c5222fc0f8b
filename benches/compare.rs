//! Times the end of a run: comparing policies, choosing diffs, and writing and reading the report.

#[path = "../tests/made_up/mod.rs"]
mod made_up;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use spillbench::{compare, report};

/// A shipped experiment's size, and that of a large one.
const FUNCTIONS: [usize; 2] = [3_400, 100_000];
const POLICIES: usize = 5;
const TARGETS: usize = 6;

fn reporting(criterion: &mut Criterion) {
    for functions in FUNCTIONS {
        let results = made_up::run(functions, POLICIES, TARGETS);
        let comparison = compare::compare(&results).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let write = || report::write(&results, &comparison, folder.path()).unwrap();
        write();
        let mut group = criterion.benchmark_group(format!("{functions} functions"));
        group.sample_size(10).throughput(Throughput::Elements(results.functions.len() as u64));
        group.bench_function("compare", |b| b.iter(|| compare::compare(&results).unwrap()));
        group.bench_function("notable", |b| b.iter(|| compare::notable(&results.functions)));
        group.bench_function("write", |b| b.iter(write));
        group.bench_function("read", |b| b.iter(|| report::read(folder.path()).unwrap()));
    }
}

criterion_group!(benches, reporting);
criterion_main!(benches);
