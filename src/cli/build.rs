//! `spillbench build`.

use std::path::PathBuf;

use clap::Args;
use spillbench::toolchain::{self, Request, Toolchain};
use spillbench::{Context, Result};

use super::{Objections, show};

/// Build a patched llc and print its path
#[derive(Args)]
#[command(
    after_help = "Example:\n  $(spillbench build --patch fix.diff --assertions) -debug-only=machinelicm a.ll"
)]
pub struct Build {
    /// The patches to apply, in order
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    patch: Vec<PathBuf>,

    /// Turn assertions, -debug-only and -stats on in the files that are rebuilt
    #[arg(long)]
    assertions: bool,

    /// A back end to include, such as ARM; fewer make a header's rebuild shorter [default: all]
    #[arg(long, value_name = "NAME")]
    backend: Vec<String>,

    /// A build tree or an install prefix of LLVM [default: LLVM 22, found or fetched]
    #[arg(long, value_name = "DIR")]
    llvm: Option<PathBuf>,

    /// The llvm-project tree that LLVM was built from
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,
}

impl Build {
    pub fn execute(self, context: &Context) -> Result<Objections> {
        let toolchain = Toolchain::new(context, Request { llvm: self.llvm, source: self.source });
        let build = toolchain::Build {
            patches: self.patch,
            backends: self.backend.into_iter().collect(),
            assertions: self.assertions,
            worker: false,
        };
        show(&toolchain.patched(&build)?.llc.invocation.program.to_string_lossy());
        Ok(Objections::new())
    }
}
