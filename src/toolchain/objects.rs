//! Compiling LLVM's source files, each at most once for the same input.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::HumanDuration;
use itertools::Itertools;
use rayon::prelude::*;

use super::counters;
use super::kit::Kit;
use super::product::Product;
use super::tree::{SIPHASH, name_of};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::process::{Invocation, Limits};
use crate::text::count;

/// With the next, a line fitted to compile times on one core of a 2021 server.
const SECONDS_PER_FILE: u64 = 4;
const OBJECT_BYTES_PER_SECOND: u64 = 40_000;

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

impl Unit {
    /// A digest of the text that the compiler sees. `input` is that of the staged files.
    pub fn preprocessed(&self, kit: &Kit, stage: &Path, input: Digest) -> Result<Digest> {
        kit.context.cache.remember("builds/preprocessed", self.key(kit, input), || {
            let command = self.command(kit, stage).args(["-E", "-P", "-fminimize-whitespace"]);
            Ok(Digest::of_bytes(&self.run(command)?))
        })
    }

    pub fn object_in(&self, product: &Object) -> PathBuf {
        product.folder.join(self.object_name())
    }

    fn object_name(&self) -> String {
        format!("{}.o", name_of(&self.path))
    }

    fn seconds(&self) -> u64 {
        (SECONDS_PER_FILE + self.object_bytes / OBJECT_BYTES_PER_SECOND)
            * (1 + u64::from(self.assertions))
    }

    fn key(&self, kit: &Kit, input: Digest) -> Digest {
        Digest::of(&(kit.clang.identity, &kit.flags, kit.sysroot.is_some(), self.flags(kit), input))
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

    fn command(&self, kit: &Kit, stage: &Path) -> Invocation {
        kit.compiler().args(self.flags(kit)).in_folder(stage)
    }

    fn run(&self, command: Invocation) -> Result<Vec<u8>> {
        let finished = command.run(Limits::default())?;
        if !finished.succeeded() {
            let log = counters::as_written(finished.log().trim_end());
            let (path, fate) = (&self.path, finished.fate);
            return Err(Error::toolchain(format!(
                "cannot compile llvm/{path}: clang {fate}\n{log}"
            )));
        }
        Ok(finished.stdout)
    }

    /// Some of LLVM's classes gain members with assertions, and the libraries would not know.
    /// A file that uses one is compiled without, and the class is returned.
    fn compile(&self, kit: &Kit, stage: &Path, out: &Path) -> Result<Option<String>> {
        let compile = |unit: &Unit| {
            unit.command(kit, stage).args(["-c", "-o"]).arg(out.join(self.object_name()))
        };
        if !self.assertions {
            return self.run(compile(self)).map(|_| None);
        }
        let release = Unit { assertions: false, ..self.clone() };
        let dump = ["-Xclang", "-fdump-record-layouts", "-Xclang", "-fdump-vtable-layouts"];
        let expected = layouts(&self.run(compile(&release).args(dump).arg("-O0"))?);
        let differing = (layouts(&self.run(compile(self).args(dump))?).into_iter())
            .filter(|(class, layout)| {
                expected.get(class).is_some_and(|expected| expected != layout)
            })
            .min_by_key(|(class, layout)| (layout.len(), class.clone()));
        if differing.is_some() {
            self.run(compile(&release))?;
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

/// Compiles each staged unit that is not in the cache, saying first how long that will take.
pub fn compile_all(kit: &Kit, stage: &Path, units: &[(Unit, Digest)]) -> Result<Vec<Object>> {
    let (cache, progress) = (&kit.context.cache, &kit.context.progress);
    let object = |(unit, input): &(Unit, Digest)| {
        Object::get(cache, "objects", unit.key(kit, *input), |out| unit.compile(kit, stage, out))
    };
    let missing = (units.iter())
        .filter(|(unit, input)| Object::find(cache, "objects", unit.key(kit, *input)).is_none())
        .sorted_by_key(|(unit, _)| std::cmp::Reverse(unit.seconds()))
        .collect_vec();
    if let Some((slowest, _)) = missing.first() {
        let work: u64 = missing.iter().map(|(unit, _)| unit.seconds()).sum();
        let seconds = slowest.seconds().max(work / rayon::current_num_threads() as u64);
        let files = match missing.len() {
            ..=4 => missing.iter().map(|(unit, _)| name_of(&unit.path)).sorted().join(", "),
            many => count(many, "file"),
        };
        let time = HumanDuration(Duration::from_secs(seconds));
        progress.note(&format!("Compiling {files} for a patched llc: about {time}"));
        let step = progress.step("Building llc", work);
        missing
            .into_iter()
            .par_bridge()
            .try_for_each(|job| object(job).map(|_| step.advance(job.0.seconds())))?;
    }
    units.iter().map(object).collect()
}
