//! Compiles the drivers of a recipe's workloads, and the runtime that they are linked with.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::build::Sources;
use super::fetch::Origin;
use super::target::Target;
use crate::clang::{self, Job};
use crate::toolchain::Tool;
use crate::{Context, Error, Result};

/// A C file that defines workloads.
#[derive(Clone, Debug)]
pub struct Driver {
    pub folder: Origin,
    pub file: PathBuf,
}

/// All that runs a dataset's code on one core, apart from that code.
#[derive(Clone, Debug)]
pub struct Harness {
    pub target: &'static str,
    /// The bitcode of the runtime, then of each driver.
    pub irs: Vec<PathBuf>,
    pub linker_script: PathBuf,
}

impl Sources {
    pub fn has_drivers(&self, target: &Target) -> bool {
        !target.is_gpu()
            && self.list.iter().any(|source| source.covers(target) && !source.drivers.is_empty())
    }

    pub fn harness(
        &self,
        context: &Context,
        clang: &Tool,
        target: &'static Target,
    ) -> Result<Harness> {
        let folder = |origin: &Origin| origin.fetch(context).map(|tree| tree.folder);
        let runtime = folder(&Origin::Shipped("runtime".into()))?;
        let system = (!self.freestanding).then(|| folder(&Origin::Package(target.system())));
        let system = system.transpose()?;
        let trees: Vec<_> = self.list.iter().map(|source| folder(&source.origin)).try_collect()?;
        let names = self.list.iter().map(|source| source.name.as_str());
        let folders = names.zip(trees.iter().map(PathBuf::as_path)).collect();

        let source = Path::new("runtime.c");
        let flags = [target.clang_flags(source, None), vec!["-ffreestanding".into()]].concat();
        let mut jobs = vec![Job { source: source.into(), flags, folder: runtime.clone() }];
        for (source, tree) in self.list.iter().zip(&trees).filter(|(s, _)| s.covers(target)) {
            for driver in &source.drivers {
                let mut flags = target.clang_flags(&driver.file, system.as_deref());
                let own = source.flags_for(target).chain(&self.flags);
                flags.extend(own.map(|flag| super::build::expand(flag, &folders)));
                // A driver's own speed is of no interest, and -O1 compiles sooner.
                flags.extend(["-O1".into(), "-I.".into(), format!("-I{}", runtime.display())]);
                let source = folder(&driver.folder)?.join(&driver.file);
                jobs.push(Job { source, flags, folder: tree.clone() });
            }
        }
        let compile = |job: &Job| {
            clang::emit_ir(context, clang, job)?.map_err(|failure| {
                Error::input(format!("{}: {failure}", job.source.display()))
                    .help("correct the driver, or the recipe's `workloads`")
            })
        };
        let irs = jobs.par_iter().map(compile).collect::<Result<_>>()?;
        Ok(Harness { target: target.name, irs, linker_script: runtime.join("link.ld") })
    }
}
