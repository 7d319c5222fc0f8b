set positional-arguments

# List the recipes
default:
    @just --list --unsorted

# Build the tool and run an experiment
[no-cd]
experiment file *arguments:
    cargo run --release --locked --manifest-path {{ quote(justfile_directory() / "Cargo.toml") }} -- run "$@"

# Run the tests
test:
    cargo test --release --locked

# Run all that CI runs
ci:
    bash .ci/run

# Check the numbers against objects, disassembly and MIR, on every dataset and a tenth of LLVM's tests
audit:
    cargo test --release --locked --test audit -- --ignored --nocapture --test-threads 1

# Check that patches to headers, back ends and tables are rebuilt rightly
rebuilds:
    cargo test --release --locked --test toolchain_slow -- --ignored --test-threads 1

# Check that shared compiles give the rows of plain ones, for shipped and awkward options on a shard of every dataset
equality shard="1/1":
    SHARD="$1" cargo test --release --locked --test sharing -- --ignored --nocapture

# Check that the tuner gets near the best of a grid with a quarter of its compiles
tuner:
    cargo test --release --locked --test tune -- --ignored --nocapture

# Race bare llc under xargs: licm-sink, sweep, lit, lit-sample, unshareable, or all; add off or on for one verifier setting
bench *races:
    cargo bench --locked --bench peer -- "$@"

# Time the readers and the comparison
microbench:
    cargo bench --locked --bench readers --bench compare

# Check --slurm on a Slurm of one node, started on loopback
slurm:
    cargo test --release --locked --test slurm -- --ignored --nocapture --test-threads 1

# Check that a host without apt gets LLVM from conda-forge
conda:
    cargo test --release --locked --test installed -- --ignored --nocapture

# Check that a million rows merge and report in under 2 GiB
scale:
    cargo test --release --locked --test shards -- --ignored --nocapture
