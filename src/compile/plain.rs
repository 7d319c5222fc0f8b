//! Compiles with one ordinary run of llc, which works for any llc.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::{Compiled, Job, Outcome};
use crate::digest::Digest;
use crate::error::IoResultExt;
use crate::failure::Failure;
use crate::measure::{self, Artefacts, Measurement};
use crate::process::{Finished, Invocation, Limits};
use crate::results::Status;
use crate::{Result, ir, triple};

/// The verifier runs after every pass, which can take several times as long as the compile.
const VERIFIER_TIME_FACTOR: u32 = 10;
pub const VERIFY: &str = "-verify-machineinstrs";

/// The names of what llc writes into a compile's folder.
pub const ASSEMBLY: &str = "out.s";
pub const REMARKS: &str = "remarks.yaml";
pub const COUNTERS: &str = "counters.json";

pub fn compile(job: &Job) -> Result<Outcome> {
    let scratch = job.workshop.cache.scratch()?;
    let folder = scratch.path();
    let basic = measuring(job, folder);
    let detail = measure::detail_flags(&job.input.triple);
    let mut attempt = run(job, basic.clone().args(&detail))?;
    if attempt.as_ref().is_err_and(Failure::is_repeatable) && !detail.is_empty() {
        attempt = run(job, basic)?;
    }
    attempt.map_or_else(|failure| Ok(Err(failure)), |done| read_whole(job, folder, &done.log()))
}

/// Measures what a run of the whole pipeline left in `folder`.
pub fn read_whole(job: &Job, folder: &Path, log: &str) -> Result<Outcome> {
    let mut measurement = match read(job, folder, log) {
        Ok(measurement) => measurement,
        Err(failure) => return Ok(Err(failure)),
    };
    let completed = resolve(job, folder, &mut measurement)?
        .map_or_else(|| set_sizes(job, folder, &mut measurement), |failure| Ok(Some(failure)))?;
    match completed {
        Some(failure) => Ok(Err(failure)),
        None => job.finish(&measurement, counters(job, folder)).map(Ok),
    }
}

/// A partial pipeline has no final code to measure, so its output is only compared.
pub fn run_part(job: &Job) -> Result<Outcome> {
    let scratch = job.workshop.cache.scratch()?;
    let finished = run(job, partial(job, scratch.path()))?;
    Ok(finished.map(|finished| read_part(job, scratch.path(), &finished.stdout)))
}

pub fn partial(job: &Job, folder: &Path) -> Invocation {
    let verifies = job.input.module.is_mir && job.input.may_verify;
    with_counters(job, job.invocation(), folder).args(["-o", "-"]).args(verifies.then_some(VERIFY))
}

pub fn read_part(job: &Job, folder: &Path, output: &[u8]) -> Compiled {
    let text = Digest::of_bytes(&ir::without_addresses(output));
    Compiled { functions: Vec::new(), code: text, text, counters: counters(job, folder) }
}

pub fn verify(job: &Job) -> Result<Option<Failure>> {
    let limits = job.limits();
    let limits = Limits {
        time: limits.time.map(|time| time.saturating_mul(VERIFIER_TIME_FACTOR)),
        ..limits
    };
    let finished = job.run(job.invocation().args([VERIFY, "-o", "/dev/null"]), limits)?;
    Ok(Failure::of(&finished)?.map(|failure| match failure.status {
        Status::Timeout | Status::OutOfMemory => {
            Failure::new(Status::Unverified, format!("the verifier {}", failure.message))
        }
        // The same compile without the verifier succeeded, so a crash is the verifier's finding.
        _ => Failure { status: Status::Verifier, ..failure },
    }))
}

/// llc with the flags that make it write its artefacts into `folder`.
pub fn measuring(job: &Job, folder: &Path) -> Invocation {
    let flags = measure::basic_flags(&folder.join(REMARKS).to_string_lossy());
    with_counters(job, job.invocation(), folder).args(flags).arg("-o").arg(folder.join(ASSEMBLY))
}

fn with_counters(job: &Job, invocation: Invocation, folder: &Path) -> Invocation {
    let flags = [
        "-stats".into(),
        "-stats-json".into(),
        format!("-info-output-file={}", folder.join(COUNTERS).display()),
    ];
    invocation.args(flags.into_iter().filter(|_| !job.compiler.counters.is_empty()))
}

/// The patches' own counters. llc lists only those that fired, as `pass.Name`.
pub fn counters(job: &Job, folder: &Path) -> BTreeMap<String, u64> {
    let text = fs::read(folder.join(COUNTERS)).unwrap_or_default();
    let printed: BTreeMap<String, f64> = serde_json::from_slice(&text).unwrap_or_default();
    let total = |name: &String| {
        printed
            .iter()
            .filter(|(key, _)| key.rsplit('.').next() == Some(name))
            .map(|(_, value)| *value as u64)
            .sum()
    };
    job.compiler.counters.iter().map(|name| (name.clone(), total(name))).collect()
}

fn run(job: &Job, invocation: Invocation) -> Result<Result<Finished, Failure>> {
    let finished = job.run(invocation, job.limits())?;
    Ok(Failure::of(&finished)?.map_or(Ok(finished), Err))
}

pub fn read(job: &Job, folder: &Path, log: &str) -> Result<Measurement, Failure> {
    let unreadable = |cause: String| {
        Failure::new(Status::Error, format!("llc's output cannot be read: {cause}"))
    };
    let bytes = |name: &str| {
        fs::read(folder.join(name)).map_err(|cause| unreadable(format!("{name}: {cause}")))
    };
    let (assembly, remarks) = (bytes(ASSEMBLY)?, bytes(REMARKS)?);
    let artefacts = Artefacts {
        triple: &job.input.triple,
        flags: &job.flags,
        module: &job.input.module.facts,
        assembly: &String::from_utf8_lossy(&assembly),
        remarks: &String::from_utf8_lossy(&remarks),
        log,
    };
    measure::read(&artefacts).map_err(unreadable)
}

/// Has llc evaluate the resources that it left as expressions.
pub fn resolve(job: &Job, folder: &Path, measurement: &mut Measurement) -> Result<Option<Failure>> {
    let Some(module) = measurement.expressions.take() else { return Ok(None) };
    let path = folder.join("expressions.ll");
    fs::write(&path, module).cannot("write", &path)?;
    // With no OS, llc writes no note that an empty module could not fill.
    let cpu = job
        .input
        .module
        .facts
        .kinds
        .first()
        .and_then(|kind| kind.cpu.as_deref())
        .or(job.flags.value("mcpu"));
    let features = job.input.module.facts.kinds.first().and_then(|kind| kind.features.as_deref());
    let flags = features
        .into_iter()
        .chain(job.flags.values("mattr"))
        .map(|features| format!("-mattr={features}"));
    let invocation = job
        .compiler
        .llc
        .invocation
        .clone()
        .arg(path)
        .arg("-mtriple=amdgcn")
        .args(cpu.map(|cpu| format!("-mcpu={cpu}")));
    with_object(job, invocation.args(flags), folder, |object| measurement.resolve(object))
}

/// Sets the sizes, with a second compile to an object file where the assembly does not settle them.
pub fn set_sizes(
    job: &Job,
    folder: &Path,
    measurement: &mut Measurement,
) -> Result<Option<Failure>> {
    let is_settled = measurement.lay_out() && !job.compiler.has_patched_assembler;
    if is_settled || !triple::is_elf(&job.input.triple) {
        return Ok(None);
    }
    // A private function has a symbol only if temporary labels are kept.
    let has_private =
        measurement.functions.iter().any(|function| function.row.symbol.starts_with(".L"));
    let invocation = job
        .invocation()
        .args((has_private && job.compiler.major >= 19).then_some("-save-temp-labels"));
    with_object(job, invocation, folder, |object| measurement.take_sizes(object))
}

/// Some code that llc can print it cannot write as an object; the cells then stay unknown.
/// A failure that may not happen again is returned, so that those gaps are not cached.
fn with_object(
    job: &Job,
    invocation: Invocation,
    folder: &Path,
    read: impl FnOnce(&[u8]),
) -> Result<Option<Failure>> {
    let path = folder.join("out.o");
    match run(job, invocation.args(["-filetype=obj", "-o"]).arg(&path))? {
        Ok(_) => read(&fs::read(&path).cannot("read", &path)?),
        Err(failure) if !failure.is_repeatable() => return Ok(Some(failure)),
        Err(_) => {}
    }
    Ok(None)
}
