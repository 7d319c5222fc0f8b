//! Users' C, C++, OpenCL and HIP, turned into IR by clang.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;
use serde::Deserialize;

use super::{Input, Loader, Opener, Unit};
use crate::digest::Digest;
use crate::experiment::Suite;
use crate::failure::Failure;
use crate::llc_flags::LlcFlags;
use crate::process::Limits;
use crate::results::Status;
use crate::toolchain::Tool;
use crate::{Context, Error, Result, clang, text, triple};

pub struct Source {
    pub name: String,
    pub job: clang::Job,
}

#[derive(Deserialize)]
struct DatabaseEntry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// The sources of a `compile_commands.json`, each with its own flags and then `cflags`.
pub fn from_database(name: &str, path: &Path, cflags: &[String]) -> Result<Vec<Source>> {
    let refuse = |cause: String| {
        Error::input(format!("{name} is not a compilation database: {cause}"))
            .help("have the build system write it again")
    };
    let entries: Vec<DatabaseEntry> =
        serde_json::from_str(&text::read(path)?).map_err(|cause| refuse(cause.to_string()))?;
    let mut times_named: HashMap<PathBuf, usize> = HashMap::new();
    let mut sources = Vec::new();
    for entry in entries {
        let words = entry.arguments.or_else(|| shlex::split(&entry.command?));
        let words = words.ok_or_else(|| {
            refuse(format!(
                "the command for {} is missing or has an open quote",
                entry.file.display()
            ))
        })?;
        let folder = path.with_file_name("").join(entry.directory);
        let file = folder.join(&entry.file);
        // A file that is built twice, as for two libraries, is two units.
        let times =
            times_named.entry(entry.file.clone()).and_modify(|times| *times += 1).or_insert(1);
        let suffix = if *times > 1 { format!("#{times}") } else { String::new() };
        let flags = [flags_of(&words, &folder, &file), cflags.to_vec()].concat();
        let name = format!("{name}:{}{suffix}", entry.file.display());
        sources.push(Source { name, job: clang::Job { source: entry.file, flags, folder } });
    }
    Ok(sources)
}

/// A build's command without its compiler, its source, and all that would write into the build.
fn flags_of(words: &[String], folder: &Path, file: &Path) -> Vec<String> {
    let stem = |word: &String| {
        Path::new(word).file_name().unwrap_or_default().to_string_lossy().into_owned()
    };
    let mut words =
        words.iter().skip_while(|word| matches!(&*stem(word), "ccache" | "sccache" | "distcc"));
    let compiler = words.next().map(stem).unwrap_or_default();
    // A cross compiler has its target in its name, as arm-none-eabi-gcc does.
    let prefix = ["-gcc", "-g++", "-clang", "-cc", "-c++"]
        .iter()
        .find_map(|driver| Some(compiler.split_once(driver)?.0));
    let mut flags = Vec::from_iter(
        prefix
            .filter(|prefix| triple::backend(prefix).is_some())
            .map(|prefix| format!("--target={prefix}")),
    );
    flags.extend(compiler.contains("++").then(|| "--driver-mode=g++".into()));
    while let Some(word) = words.next() {
        const WRITERS: [&str; 9] = [
            "-M",
            "-Wp,-M",
            "-save-temps",
            "-flto",
            "-Werror",
            "-fsave-optimization-record",
            "-ftime-trace",
            "-fstack-usage",
            "-gsplit-dwarf",
        ];
        if matches!(word.as_str(), "-o" | "-MF" | "-MT" | "-MQ" | "-MJ" | "--serialize-diagnostics")
        {
            words.next();
        } else if !matches!(word.as_str(), "-c" | "-S" | "--")
            && !WRITERS.iter().any(|writer| word.starts_with(writer))
            && !is_same_file(&folder.join(word), file)
        {
            flags.push(word.clone());
        }
    }
    flags
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || a.file_name() == b.file_name() && a.canonicalize().ok() == b.canonicalize().ok()
}

pub fn units(
    loader: &Loader,
    suite: &Suite,
    opener: &Opener,
    sources: Vec<Source>,
) -> Result<Vec<Unit>> {
    if sources.is_empty() {
        return Ok(Vec::new());
    }
    let clang = loader.tool("clang")?;
    let step = loader
        .context
        .progress
        .step(&format!("Making IR for {}", suite.name), sources.len() as u64);
    let unit = |source: Source| {
        let input = input(loader.context, &clang, opener, &source.job, &suite.flags)?;
        step.advance(1);
        Ok(Unit::new(source.name, input))
    };
    sources.into_par_iter().map(unit).collect()
}

fn input(
    context: &Context,
    clang: &Tool,
    opener: &Opener,
    job: &clang::Job,
    flags: &LlcFlags,
) -> Result<Result<Input, Failure>> {
    if job
        .source
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("s") || extension == "asm")
    {
        return Ok(Err(Failure::new(
            Status::Skipped,
            "it is assembly, which no policy can change",
        )));
    }
    // Without this, clang keeps a twin of every OpenCL kernel, which would count twice.
    let is_opencl = job.source.extension().is_some_and(|extension| extension == "cl");
    let mut job = job.clone();
    if is_opencl && job.flags.iter().any(|flag| flag.contains("amdgcn")) {
        job.flags.extend(["-mllvm", "-amdgpu-internalize-symbols"].map(String::from));
    }
    let job = &job;
    let ir = match clang::emit_ir(context, clang, job)? {
        Ok(ir) => ir,
        Err(refusal) => {
            return Ok(Err(
                Failure::from_log(refusal.fate, &refusal.log)?.repeated_by(refusal.command)
            ));
        }
    };
    let flags = backend_flags(context, clang, job)?.and(flags);
    Ok(opener.open(&ir)?.and_then(|module| Input::checked(module, flags)).and_then(refuse_unlinked))
}

/// A GPU program has its builtins inlined. As calls, they cause spills that real code lacks.
fn refuse_unlinked(input: Input) -> Result<Input, Failure> {
    let is_builtin =
        |name: &&String| ["_Z", "__ocml_", "__ockl_"].iter().any(|start| name.starts_with(start));
    match input
        .module
        .facts
        .undefined
        .iter()
        .find(is_builtin)
        .filter(|_| input.triple.starts_with("amdgcn"))
    {
        Some(name) => {
            let advice = "link the device libraries, with --rocm-device-lib-path in `cflags`";
            Err(Failure::new(
                Status::Error,
                format!("it calls {name}, which nothing defines; {advice}"),
            ))
        }
        None => Ok(input),
    }
}

/// What clang would have told its own back end that the IR does not record.
fn backend_flags(context: &Context, clang: &Tool, job: &clang::Job) -> Result<LlcFlags> {
    let key =
        Digest::of(&("driver", clang.identity, &job.flags, job.source.extension(), &job.folder));
    let words: Vec<String> = context.cache.remember("inputs", key, || {
        let finished = clang::invocation(clang, job).arg("-###").run(Limits::default())?;
        Ok(finished
            .log()
            .lines()
            .find(|line| line.contains("\"-cc1\""))
            .and_then(shlex::split)
            .unwrap_or_default())
    })?;
    let level = words.iter().rev().find_map(|word| word.strip_prefix("-O"));
    let mut flags = vec![format!(
        "-O{}",
        match level {
            Some("0") => 0,
            Some("1" | "g") => 1,
            Some("3" | "4" | "fast") => 3,
            _ => 2,
        }
    )];
    for (word, next) in words.iter().tuple_windows() {
        flags.extend(match word.as_str() {
            "-mrelocation-model" => Some(format!("-relocation-model={next}")),
            "-mfloat-abi" => Some(format!("-float-abi={next}")),
            "-target-abi" => Some(format!("-target-abi={next}")),
            "-ffunction-sections" | "-fdata-sections" => Some(word.replacen("-f", "-", 1)),
            "-ffp-contract=fast" => Some("-fp-contract=fast".into()),
            "-mllvm" => Some(next.clone()),
            _ => None,
        });
    }
    Ok(LlcFlags(flags))
}
