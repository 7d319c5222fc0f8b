//! A RUN line's own checks, run as written but with a policy's llc and flags.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::runner::{Programs, Runner};
use super::shell::Pipeline;
use crate::Result;
use crate::compile::Job;
use crate::digest::Digest;
use crate::failure::Failure;
use crate::process::Limits;

/// What the RUN lines of one test file share.
pub struct Test {
    /// The file, without a byte-order mark.
    pub source: PathBuf,
    pub folder: PathBuf,
    pub digest: Digest,
    pub programs: Arc<Programs>,
}

impl Test {
    pub fn runner<'a>(&'a self, scratch: &'a Path, limits: Limits) -> Runner<'a> {
        Runner {
            programs: &self.programs,
            llc: None,
            source: &self.source,
            source_folder: &self.folder,
            scratch,
            limits,
        }
    }
}

#[derive(Clone)]
pub struct Check {
    pub test: Arc<Test>,
    pub line: usize,
    /// Earlier commands that may write what it reads. Whether they pass is not its concern.
    pub setup: Vec<Pipeline>,
    /// The line, and the later ones that read what it wrote.
    pub script: Vec<Pipeline>,
    /// Whether it looks at more than the final assembly, such as MIR or standard error.
    pub sees_inside: bool,
}

impl Check {
    /// The first command that failed, if one did.
    pub fn run(&self, job: &Job, flags: &[String]) -> Result<Option<Failure>> {
        let scratch = job.workshop.cache.scratch()?;
        let runner = self.test.runner(scratch.path(), job.workshop.limits);
        let runner = Runner { llc: Some((job, flags)), ..runner };
        for pipeline in &self.setup {
            let _ = runner.run(pipeline)?;
        }
        for pipeline in &self.script {
            if let Err(failure) = runner.run(pipeline)? {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }

    /// A shell line that repeats it, with `%t` in the current folder.
    pub fn command(&self, job: &Job, flags: &[String]) -> String {
        let runner = Runner {
            llc: Some((job, flags)),
            ..self.test.runner(Path::new(""), Limits::default())
        };
        let describe = |pipelines: &[Pipeline]| {
            pipelines.iter().map(|pipeline| runner.describe(pipeline)).collect_vec()
        };
        describe(&self.setup).into_iter().chain([describe(&self.script).join(" && ")]).join("; ")
    }
}
