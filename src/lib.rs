//! Measures LLVM back-end policies on real code. `docs/architecture.md` says what goes where.

pub mod apt;
pub mod cache;
pub mod clang;
pub mod compare;
pub mod context;
pub mod dataset;
pub mod digest;
pub mod error;
mod file_memo;
pub mod metrics;
pub mod process;
pub mod report;
pub mod results;
pub mod text;
pub mod toml_file;
pub mod toolchain;

pub use context::Context;
pub use error::{Error, ErrorKind, Result};
