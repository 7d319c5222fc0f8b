//! Building a patched llc: compile what the patches affect, and link it over LLVM's libraries.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::affected::{DRIVER, Sources, affected};
use super::kit::{Kit, Libraries};
use super::objects::{self, Job, Unit};
use super::patch::Patch;
use super::tree::name_of;
use super::{Build, counters, worker};
use crate::error::{Error, ErrorKind, IoResultExt, Result};
use crate::process::Limits;
use crate::text;

/// Part of every patched llc's key. Raise it when the same patches should give another program.
pub const RECIPE: u32 = 2;

/// Holds `-debug-only`, but only if compiled with assertions.
const DEBUG_OPTIONS: &str = "lib/Support/Debug.cpp";
/// Ends of the names of libraries that the assembler does not use, and so cannot change an encoding.
const ABOVE_THE_ASSEMBLER: &str = "llc CodeGen SelectionDAG GlobalISel AsmPrinter MIRParser Passes \
    Analysis ScalarOpts TransformUtils Vectorize InstCombine ipo";

/// What is known of a patched llc.
#[derive(Serialize, Deserialize)]
pub struct Relinked {
    pub counters: Vec<String>,
    /// Whether the stock assembler still encodes as this llc does.
    pub keeps_encodings: bool,
    /// The positions of the patches that change none of its code.
    pub idle_patches: Vec<usize>,
    /// What its user should know, on every run.
    pub warnings: Vec<String>,
}

pub fn relink(kit: &Kit, build: &Build, patches: &[Patch], llc: &Path) -> Result<Relinked> {
    let mut tree = kit.tree.clone();
    let touched: Vec<_> = patches.iter().map(|patch| patch.apply(&mut tree)).try_collect()?;
    let blame = |error| blame(error, patches, &touched);
    let counters = counters::enable(&kit.tree, &mut tree)?;
    let adds_assertions = build.assertions && !kit.has_assertions;
    let is_edited = |path: &str| touched.iter().flatten().any(|file| file == path);
    let mut runtime = Vec::new();
    if !counters.is_empty() || adds_assertions {
        counters::enable_printing(&mut tree)?;
        runtime.push(counters::PRINTER);
    }
    if adds_assertions {
        tree.edit(DEBUG_OPTIONS, Some(tree.text(DEBUG_OPTIONS)?));
        runtime.push(DEBUG_OPTIONS);
    }
    runtime.retain(|path| !is_edited(path));

    if build.worker {
        worker::add_sources(&mut tree)?;
    }

    let libraries = kit.libraries(&build.backends)?;
    let stock = Sources::stock(kit)?;
    let patched = stock.edited(kit, tree).map_err(blame)?;
    let mut units = patched.units(&libraries, &stock);
    for unit in &mut units {
        unit.assertions = adds_assertions && unit.path != counters::PRINTER;
    }
    let mut stage = patched.stage(kit)?;
    let mut jobs = affected(kit, [&stock, &patched], &mut stage, &units).map_err(blame)?;
    let rebuilt = jobs.iter().map(|job| &job.unit).filter(|unit| !runtime.contains(&&*unit.path));
    let rebuilt = rebuilt.collect_vec();
    let is_above =
        |unit: &&Unit| ABOVE_THE_ASSEMBLER.split(' ').any(|end| unit.library.ends_with(end));
    let keeps_encodings = rebuilt.iter().all(is_above);
    let is_idle = |files: &Vec<String>| {
        let reached = stage.includes.dependents(files.iter().cloned().collect());
        let has_tables = files.iter().any(|file| file.ends_with(".td"));
        !rebuilt.iter().any(|unit| has_tables || reached.contains(&unit.path))
    };
    let idle_patches = touched.iter().positions(is_idle).collect();

    let is_left =
        |unit: &&Unit| unit.library == DRIVER && jobs.iter().all(|job| job.unit.path != unit.path);
    let driver =
        units.iter().filter(is_left).map(|unit| Unit { assertions: false, ..unit.clone() });
    jobs.extend(Job::stage(&mut stage, &driver.collect_vec().iter().collect_vec())?);
    let compiled = objects::compile_all(kit, &jobs).map_err(blame)?;
    let (mut files, mut warnings) = (Vec::new(), Vec::new());
    for (Job { unit, .. }, object) in jobs.iter().zip(&compiled) {
        files.push(object.folder.join(unit.object_name()));
        warnings.extend(object.facts.iter().map(|class| {
            format!("assertions stay off in llvm/{}: they change the layout of {class}", unit.path)
        }));
    }
    let deleted =
        stock.units(&libraries, &stock).into_iter().filter(|u| !patched.tree.has(&u.path));
    link(kit, files, &libraries, &deleted.collect_vec(), build, llc).map_err(|error| {
        match adds_assertions {
            true => blame(error)
                .help("or leave assertions off: LLVM's libraries lack what only they call"),
            false => blame(error),
        }
    })?;
    Ok(Relinked { counters, keeps_encodings, idle_patches, warnings })
}

/// A compiler's message names files, and the user needs to know which patches touched them.
fn blame(error: Error, patches: &[Patch], touched: &[Vec<String>]) -> Error {
    if error.kind != ErrorKind::Toolchain || patches.is_empty() {
        return error;
    }
    let message = error.to_string();
    let is_named = |files: &Vec<String>| files.iter().any(|file| message.contains(name_of(file)));
    let any_named = touched.iter().any(is_named);
    let suspects = patches.iter().zip(touched).filter(|(_, files)| !any_named || is_named(files));
    (error.within(suspects.map(|(patch, _)| &patch.name).join(", ")))
        .help("correct the patch; line numbers are those of the patched files")
}

fn link(
    kit: &Kit,
    mut objects: Vec<PathBuf>,
    libraries: &Libraries,
    deleted: &[Unit],
    build: &Build,
    llc: &Path,
) -> Result<()> {
    let scratch = kit.context.cache.scratch()?;
    let (stubs, extracted) = (scratch.path().join("omitted.cpp"), scratch.path().join("extracted"));
    // llc.cpp calls on every back end. Empty functions let one object serve any choice of them.
    let parts = ["Target", "TargetInfo", "TargetMC", "AsmPrinter", "AsmParser"];
    let definitions = (libraries.omitted_backends.iter().cartesian_product(parts))
        .map(|(backend, part)| format!("extern \"C\" void LLVMInitialize{backend}{part}() {{}}\n"));
    fs::write(&stubs, definitions.collect::<String>()).cannot("write", &stubs)?;
    objects.push(stubs);
    let mut linker = kit.linker(&objects, libraries)?.in_folder(scratch.path());
    if build.worker {
        linker = linker.args(worker::link_flags(scratch.path())?);
    }
    let finished =
        linker.args(["-Wl,--why-extract=extracted", "-o"]).arg(llc).run(Limits::default())?;
    if !finished.succeeded() {
        let log = finished.log();
        return Err(Error::toolchain(format!("cannot link llc\n{}", log.trim_end())));
    }
    // The libraries still hold a deleted file's object, which would quietly stand in for it.
    let members: BTreeSet<_> = deleted
        .iter()
        .map(|unit| format!("lib{}.a({}.o)", unit.library, name_of(&unit.path)))
        .collect();
    for (_, member, symbol) in
        text::read(&extracted)?.lines().filter_map(|l| l.split('\t').collect_tuple())
    {
        if members.contains(name_of(member)) {
            let member = name_of(member);
            return Err(Error::toolchain(format!(
                "{member} is deleted, but llc still needs its {symbol}"
            )));
        }
    }
    Ok(())
}
