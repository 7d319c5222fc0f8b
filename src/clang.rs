//! Source to optimised bitcode, by clang. The result is cached by all that clang read.

mod inputs;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fmt, fs};

use serde::{Deserialize, Serialize};

use self::inputs::Inputs;
use crate::digest::Digest;
use crate::error::IoResultExt;
use crate::process::{Fate, Invocation, Limits};
use crate::toolchain::Tool;
use crate::{Context, Result};

/// Far above any real translation unit: this only ends a hang.
const LIMITS: Limits = Limits { time: Some(Duration::from_secs(900)), memory_bytes: None };

/// The variables through which clang finds headers and device libraries, or changes its arguments.
const ENVIRONMENT: [&str; 8] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "CCC_OVERRIDE_OPTIONS",
    "SDKROOT",
    "ROCM_PATH",
    "HIP_PATH",
    "HIP_DEVICE_LIB_PATH",
];

/// One translation unit of C, C++, OpenCL or HIP.
#[derive(Clone, Debug)]
pub struct Job {
    /// As clang is to see it. It ends up in the IR, so prefer a path relative to `folder`.
    pub source: PathBuf,
    /// These follow `-O2`, so they may choose another level. Their `-o` and `-MF` are overridden.
    pub flags: Vec<String>,
    /// Where clang runs.
    pub folder: PathBuf,
}

/// A translation unit that clang refused.
#[derive(Clone, Debug)]
pub struct Failure {
    pub fate: Fate,
    pub log: String,
    /// A line that repeats it in a POSIX shell.
    pub command: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "clang {}\n{}\ncommand: {}", self.fate, self.log.trim_end(), self.command)
    }
}

/// What a job gave when it last ran.
#[derive(Serialize, Deserialize)]
struct Record {
    inputs: Inputs,
    /// Of the inputs, as they were then.
    fingerprint: Digest,
    /// Relative to the cache.
    ir: PathBuf,
    ir_digest: Digest,
}

/// The job's bitcode, in a cached file that is named after its content. Safe in a rayon task.
pub fn emit_ir(context: &Context, clang: &Tool, job: &Job) -> Result<Result<PathBuf, Failure>> {
    if let Some(ir) = cached_ir(context, clang, job)? {
        return Ok(Ok(ir));
    }
    let scratch = context.cache.scratch()?;
    let (output, rule) = (scratch.path().join("out.bc"), scratch.path().join("out.d"));
    let started = SystemTime::now();
    let finished = invocation(clang, job)
        .args(["-v", "-MD", "-MV", "-Xclang", "-sys-header-deps", "-MF"])
        .args([&rule, Path::new("-o"), &output])
        .run(LIMITS)?;
    if !finished.succeeded() || !output.exists() {
        return explain(finished.fate, invocation(clang, job)).map(Err);
    }
    let bitcode = fs::read(&output).cannot("read", &output)?;
    let ir = context.cache.keep("ir", "bc", &bitcode)?;

    // Source that is already preprocessed gives no rule.
    let rule = fs::read_to_string(&rule).unwrap_or_default();
    let inputs = Inputs::reported(job, &rule, &finished.log(), scratch.path());
    // If a file changed while clang ran, which version it saw is unknown.
    if let Some(fingerprint) = inputs.fingerprint(&job.folder)
        && inputs.are_older_than(started, &job.folder)
    {
        let ir = ir.strip_prefix(context.cache.root()).unwrap_or(&ir).to_owned();
        let record = Record { inputs, fingerprint, ir, ir_digest: Digest::of_bytes(&bitcode) };
        context.cache.store("clang", key(clang, job)?, &record)?;
    }
    Ok(Ok(ir))
}

/// What [`emit_ir`] would give without starting clang, if anything.
pub fn cached_ir(context: &Context, clang: &Tool, job: &Job) -> Result<Option<PathBuf>> {
    Ok(context.cache.load::<Record>("clang", key(clang, job)?).and_then(|record| {
        let ir = context.cache.root().join(&record.ir);
        let is_current = record.inputs.fingerprint(&job.folder) == Some(record.fingerprint)
            && Digest::of_file(&ir).ok() == Some(record.ir_digest);
        is_current.then_some(ir)
    }))
}

/// Runs a failed job again, since `-v` buried the first run's diagnostics.
fn explain(fate: Fate, invocation: Invocation) -> Result<Failure> {
    let command = invocation.args(["-o", "/dev/null"]);
    let log = match fate {
        Fate::TimedOut => String::new(),
        Fate::Exited(0) => "no bitcode was written: check the file's extension and flags".into(),
        _ => command.run(LIMITS)?.log().into_owned(),
    };
    Ok(Failure { fate, log, command: command.to_string() })
}

/// clang with all its arguments but the output.
pub fn invocation(clang: &Tool, job: &Job) -> Invocation {
    let is_hip = job.source.extension().is_some_and(|extension| extension == "hip")
        || job.flags.iter().any(|flag| flag == "hip" || flag == "-xhip");
    // The default identifier hashes the file's absolute path into the names of symbols.
    let hip = ["--cuda-device-only", "--no-gpu-bundle-output", "-cuid=0"];
    // After `--`, clang would not see that the input is OpenCL, and would link no builtins.
    let looks_like_flag = job.source.to_string_lossy().starts_with(['-', '@']);
    (clang.invocation.clone().in_folder(&job.folder))
        .arg("-O2")
        .args(hip.into_iter().filter(|_| is_hip))
        .args(&job.flags)
        .args(["-c", "-emit-llvm", "-Qunused-arguments", "-fno-crash-diagnostics"])
        .arg(Path::new(if looks_like_flag { "." } else { "" }).join(&job.source))
}

fn key(clang: &Tool, job: &Job) -> Result<Digest> {
    let folder = std::path::absolute(&job.folder).cannot("find", &job.folder)?;
    let arguments = invocation(clang, job).args;
    Ok(Digest::of(&(clang.identity, folder.as_os_str(), arguments, ENVIRONMENT.map(env::var_os))))
}
