//! Compiling LLVM's source files, each at most once for the same input.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::counters;
use super::kit::Kit;
use super::product::Product;
use super::stage::{Input, Stage, estimate};
use super::tree::{SIPHASH, join, name_of};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::process::Limits;
use crate::text;

/// With the next, a rough guide to the time that a file takes to compile.
const SECONDS_PER_FILE: u64 = 4;
const BYTES_PER_SECOND: u64 = 40_000;
/// The rest of a larger object is tables, which compile quickly.
const MOST_CODE_BYTES: u64 = 400_000;

/// A source file of llc.
#[derive(Clone, Debug)]
pub struct Unit {
    pub path: String,
    /// Such as `LLVMCodeGen`.
    pub library: String,
    /// That of its library.
    pub folder: String,
    /// The size of its object in the library, which predicts the time to compile it.
    pub object_bytes: u64,
    /// Whether to turn assertions on, in an LLVM that has them off.
    pub assertions: bool,
}

/// An object file, and the class for whose sake its assertions stayed off, if any.
pub type Object = Product<Option<String>>;

/// A unit whose files are staged.
pub struct Job {
    pub unit: Unit,
    pub input: Input,
    stage: PathBuf,
}

impl Unit {
    pub fn object_name(&self) -> String {
        format!("{}.o", name_of(&self.path))
    }

    pub fn seconds(&self) -> u64 {
        let seconds = SECONDS_PER_FILE + self.object_bytes.min(MOST_CODE_BYTES) / BYTES_PER_SECOND;
        if self.assertions { 2 * seconds } else { seconds }
    }

    fn flags(&self, kit: &Kit) -> Vec<String> {
        let backend = self.path.split('/').take(3).join("/");
        let is_in_backend = self.folder.starts_with("lib/Target/");
        let search = [&self.folder, "include", SIPHASH].into_iter();
        let search = search.chain(is_in_backend.then_some(backend.as_str()));
        ["-O2", "-fPIC", "-fno-semantic-interposition", "-fvisibility-inlines-hidden"]
            .into_iter()
            .chain(["-ffunction-sections", "-fdata-sections", "-w", "-ferror-limit=5"])
            .chain([counters::DEFINITION, &self.path])
            .chain((!self.assertions && !kit.has_assertions).then_some("-DNDEBUG"))
            .map(String::from)
            .chain(search.map(|folder| format!("-I{folder}")))
            .collect()
    }
}

impl Job {
    pub fn stage(stage: &mut Stage, units: &[&Unit]) -> Result<Vec<Self>> {
        let inputs = stage.add(&units.iter().map(|unit| unit.path.as_str()).collect_vec())?;
        let job =
            |(&unit, input): (&&Unit, _)| Self { unit: unit.clone(), input, stage: stage.folder() };
        Ok(units.iter().zip(inputs).map(job).collect())
    }

    /// The same job, known by the text that the compiler sees instead of by its files.
    pub fn preprocessed(mut self, kit: &Kit) -> Result<Self> {
        self.input.digest =
            kit.context.cache.remember("builds/preprocessed", self.key(kit), || {
                Ok(Digest::of_bytes(&self.run(
                    kit,
                    &["-E", "-P", "-fminimize-whitespace"],
                    None,
                )?))
            })?;
        Ok(self)
    }

    fn key(&self, kit: &Kit) -> Digest {
        let compiler = (kit.clang.identity, &kit.flags, kit.sysroot.is_some());
        Digest::of(&(compiler, self.unit.flags(kit), self.input.digest))
    }

    /// Runs clang, to write an object into `out` if that is given, and returns what it printed.
    fn run(&self, kit: &Kit, flags: &[&str], out: Option<&Path>) -> Result<Vec<u8>> {
        let path = &self.unit.path;
        let dependencies = self.stage.join(format!("{path}.d"));
        let object = out.map(|out| ["-c".into(), "-o".into(), out.join(self.unit.object_name())]);
        let finished = (kit.compiler().in_folder(&self.stage))
            .args(self.unit.flags(kit))
            .args(flags)
            .args(object.into_iter().flatten())
            .args(["-MMD", "-MT", path, "-MF"])
            .arg(&dependencies)
            .run(Limits::default())?;
        if !finished.succeeded() {
            let (log, fate) = (counters::as_written(finished.log().trim_end()), finished.fate);
            return Err(Error::toolchain(format!(
                "cannot compile llvm/{path}: clang {fate}\n{log}"
            )));
        }
        // A file that our own scan missed is not in the key, so a stale result could be served.
        let dependencies = text::read(&dependencies)?;
        let mut read = dependencies.split_whitespace().skip(1).filter(|word| *word != "\\");
        match read.find(|file| !self.input.files.contains(&join("", file))) {
            Some(file) => Err(Error::toolchain(format!(
                "llvm/{path} reads {file}, which no plain #include within LLVM names"
            ))),
            None => Ok(finished.stdout),
        }
    }

    /// Some of LLVM's classes gain members with assertions, and the libraries would not know.
    /// A file that uses one is compiled without, and the class is returned.
    fn compile(&self, kit: &Kit, out: &Path) -> Result<Option<String>> {
        let compile = |flags: &[&str]| self.run(kit, flags, Some(out));
        if !self.unit.assertions {
            return compile(&[]).map(|_| None);
        }
        let dump = ["-Xclang", "-fdump-record-layouts", "-Xclang", "-fdump-vtable-layouts"];
        let expected = layouts(&compile(&[&dump[..], &["-DNDEBUG", "-O0"]].concat())?);
        let differing = (layouts(&compile(&dump)?).into_iter())
            .filter(|(class, layout)| expected.get(class).is_some_and(|other| other != layout))
            .min_by_key(|(class, layout)| (layout.len(), class.clone()));
        if differing.is_some() {
            compile(&["-DNDEBUG"])?;
        }
        Ok(differing.map(|(class, _)| class))
    }
}

/// The layouts in clang's dump, by class, of those classes that other files can see.
fn layouts(dump: &[u8]) -> HashMap<String, String> {
    let class_of = |paragraph: &str| {
        let class = match paragraph.strip_prefix("*** Dumping AST Record Layout\n") {
            Some(record) => record.lines().next()?.split_once("| ")?.1.to_owned(),
            None => format!(
                "the vtable of {}",
                paragraph.strip_prefix("VTable indices for '")?.split('\'').next()?
            ),
        };
        (!class.contains("(anonymous namespace)") && !class.contains("(lambda at")).then_some(class)
    };
    (String::from_utf8_lossy(dump).split("\n\n").map(str::trim))
        .filter_map(|paragraph| Some((class_of(paragraph)?, paragraph.to_owned())))
        .collect()
}

/// Runs each job whose object is not in the cache, saying first how long that will take.
pub fn compile_all(kit: &Kit, jobs: &[Job]) -> Result<Vec<Object>> {
    let (cache, progress) = (&kit.context.cache, &kit.context.progress);
    let object =
        |job: &Job| Object::get(cache, "objects", job.key(kit), |out| job.compile(kit, out));
    let missing = (jobs.iter())
        .filter(|job| Object::find(cache, "objects", job.key(kit)).is_none())
        .sorted_by_key(|job| std::cmp::Reverse(job.unit.seconds()))
        .collect_vec();
    if !missing.is_empty() {
        let seconds = missing.iter().map(|job| job.unit.seconds()).collect_vec();
        let files = match missing.len() {
            ..=4 => missing.iter().map(|job| name_of(&job.unit.path)).sorted().join(", "),
            many => text::count(many, "file"),
        };
        progress
            .note(&format!("Compiling {files} for a patched llc: about {}", estimate(&seconds)));
        let step = progress.step("Building llc", seconds.iter().sum());
        let run = |job: &Job| object(job).map(|_| step.advance(job.unit.seconds()));
        missing.into_iter().par_bridge().try_for_each(run)?;
    }
    jobs.iter().map(object).collect()
}
