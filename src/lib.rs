//! Measures LLVM back-end policies on real code. `docs/architecture.md` says what goes where.

pub mod apt;
pub mod cache;
pub mod clang;
pub mod compare;
pub mod compile;
pub mod conda;
pub mod context;
pub mod dataset;
pub mod digest;
pub mod doctor;
pub mod error;
pub mod execute;
pub mod experiment;
pub mod failure;
mod file_memo;
pub mod inspect;
pub mod ir;
mod json_lines;
pub mod llc_flags;
pub mod measure;
pub mod metrics;
pub mod process;
pub mod report;
pub mod results;
pub mod run;
pub mod shard;
pub mod slurm;
pub mod suite;
pub mod text;
pub mod timing;
pub mod toml_file;
pub mod toolchain;
pub mod triple;
pub mod tune;

pub use context::Context;
pub use error::{Error, ErrorKind, Result};

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..Config::default() }
}
