//! Compiles a recipe's sources for each target: fetch, list the modules, run clang on the new ones.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use glob::Pattern;
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::Module;
use super::drivers::Driver;
use super::fetch::{self, Origin, Tree};
use super::target::Target;
use crate::clang::{self, Job};
use crate::digest::Digest;
use crate::ir::ModuleFacts;
use crate::toolchain::{Tool, Toolchain};
use crate::{Context, Error, Result};

/// In a flag, `${device-libs}` is the folder of the target's builtin bitcode.
pub const DEVICE_LIBS: &str = "device-libs";

#[derive(Clone, Debug)]
pub struct Sources {
    pub list: Vec<Source>,
    /// For every file, after all other flags.
    pub flags: Vec<String>,
    /// Needs no C library headers and no device library.
    pub freestanding: bool,
}

#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub origin: Origin,
    pub flags: Vec<String>,
    pub target_flags: Vec<(Pattern, Vec<String>)>,
    /// Empty for a source that only lends its headers.
    pub groups: Vec<Group>,
    pub drivers: Vec<Driver>,
}

/// Files that share their flags.
#[derive(Clone, Debug)]
pub struct Group {
    pub files: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    pub flags: Vec<String>,
    /// Empty for all.
    pub targets: Vec<Pattern>,
    /// Each file is compiled once for each of these: a suffix for its name, and more flags.
    pub variants: Vec<(String, Vec<String>)>,
}

/// A module that is yet to be compiled.
struct Planned {
    name: String,
    target: &'static Target,
    job: Job,
}

impl Sources {
    pub fn cover(&self, target: &Target) -> bool {
        self.list.iter().any(|source| source.covers(target))
    }

    /// The credits for third-party code, and the modules.
    pub fn build(
        &self,
        context: &Context,
        toolchain: &Toolchain,
        dataset: &str,
        targets: &[&'static Target],
    ) -> Result<(Vec<String>, Vec<Module>)> {
        let systems = targets.iter().filter(|_| !self.freestanding);
        let origins = (self.list.iter().map(|source| source.origin.clone()))
            .chain(systems.map(|target| Origin::Package(target.system())))
            .collect_vec();
        let trees: Vec<_> =
            origins.par_iter().map(|origin| origin.fetch(context)).collect::<Result<_>>()?;
        let (sources, systems) = trees.split_at(self.list.len());

        let mut plan = Vec::new();
        for (index, target) in targets.iter().enumerate() {
            let system = systems.get(index).map(|tree| tree.folder.as_path());
            plan.extend(self.plan(target, sources, system)?);
        }
        if let Some(name) = plan.iter().map(|module| &module.name).duplicates().next() {
            return Err(Error::input(format!("{name} is compiled twice"))
                .help("exclude it from one [[source.compile]] table, or give it `variants`"));
        }
        let irs = compile(context, &toolchain.tool("clang")?, dataset, &plan)?;
        let gpu_modules = plan.iter().zip(&irs).filter(|(module, _)| module.target.is_gpu());
        check_linked(context, toolchain, gpu_modules.collect())?;

        let modules = plan.into_iter().zip(irs).map(|(Planned { name, target, .. }, ir)| Module {
            name,
            ir,
            flags: target.llc_flags(),
            size: None,
        });
        Ok((trees.into_iter().filter_map(|tree| tree.credit).unique().collect(), modules.collect()))
    }

    fn plan(
        &self,
        target: &'static Target,
        trees: &[Tree],
        system: Option<&Path>,
    ) -> Result<Vec<Planned>> {
        let named = self.list.iter().zip(trees).map(|(s, tree)| (s.name.as_str(), &*tree.folder));
        let folders: BTreeMap<_, _> = named.chain(system.map(|path| (DEVICE_LIBS, path))).collect();
        // These keep the cache's path out of `__FILE__`, and so out of the code.
        let maps = (folders.values())
            .map(|folder| format!("-ffile-prefix-map={}=.", folder.display()))
            .collect_vec();
        let are_several = self.list.iter().filter(|source| !source.groups.is_empty()).count() > 1;

        let mut plan = Vec::new();
        for (source, Tree { folder, .. }) in self.list.iter().zip(trees) {
            let prefix = if are_several { format!("{}/", source.name) } else { String::new() };
            let shared = source.flags_for(target);
            for group in source.groups.iter().filter(|group| group.covers(target)) {
                let files = group.files_in(folder)?;
                for (file, (suffix, variant)) in iproduct!(&files, &group.variants) {
                    let own = shared.clone().chain(&group.flags).chain(variant).chain(&self.flags);
                    let mut flags = target.clang_flags(file, system);
                    flags.extend(own.map(|flag| expand(flag, &folders)).chain(maps.clone()));
                    plan.push(Planned {
                        name: format!("{prefix}{}{suffix}@{}", file.display(), target.name),
                        target,
                        job: Job { source: file.clone(), flags, folder: folder.clone() },
                    });
                }
            }
        }
        Ok(plan)
    }
}

impl Source {
    pub fn covers(&self, target: &Target) -> bool {
        self.groups.iter().any(|group| group.covers(target))
    }

    pub fn flags_for(&self, target: &Target) -> impl Iterator<Item = &String> + Clone {
        let own = self.target_flags.iter().filter(|(targets, _)| targets.matches(target.name));
        self.flags.iter().chain(own.flat_map(|(_, flags)| flags))
    }
}

impl Group {
    fn covers(&self, target: &Target) -> bool {
        !self.files.is_empty()
            && (self.targets.is_empty() || self.targets.iter().any(|t| t.matches(target.name)))
    }

    /// Relative to `folder`.
    fn files_in(&self, folder: &Path) -> Result<BTreeSet<PathBuf>> {
        let mut files = BTreeSet::new();
        for pattern in &self.files {
            let found = (fetch::matches(folder, pattern.as_str()).filter(|path| path.is_file()))
                .filter_map(|path| Some(path.strip_prefix(folder).ok()?.to_owned()))
                .filter(|path| !self.exclude.iter().any(|unwanted| unwanted.matches_path(path)))
                .collect_vec();
            if found.is_empty() {
                let message = format!("{pattern} matches no file in {}", folder.display());
                return Err(Error::input(message).help("check the recipe's `files` and `exclude`"));
            }
            files.extend(found);
        }
        Ok(files)
    }
}

/// The names that stand in a flag as `${NAME}`.
pub fn placeholders(flag: &str) -> impl Iterator<Item = &str> {
    flag.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

pub fn expand(flag: &str, folders: &BTreeMap<&str, &Path>) -> String {
    let known = placeholders(flag).filter_map(|name| folders.get_key_value(name));
    known.fold(flag.to_owned(), |flag, (name, folder)| {
        flag.replace(&format!("${{{name}}}"), &folder.to_string_lossy())
    })
}

/// Each module's IR, in the plan's order.
fn compile(
    context: &Context,
    tool: &Tool,
    dataset: &str,
    plan: &[Planned],
) -> Result<Vec<PathBuf>> {
    let cached = plan.par_iter().map(|module| clang::cached_ir(context, tool, &module.job));
    let mut irs: Vec<_> = cached.collect::<Result<_>>()?;
    // The size of a file stands in for the time that it will take.
    let size = |job: &Job| fs::metadata(job.folder.join(&job.source)).map_or(1, |file| file.len());
    let missing = (plan.iter().zip(&mut irs).filter(|(_, ir)| ir.is_none()))
        .map(|(module, ir)| (size(&module.job), module, ir))
        .sorted_by_key(|(size, ..)| Reverse(*size))
        .collect_vec();
    if !missing.is_empty() {
        let total = missing.iter().map(|(size, ..)| size).sum();
        let step = context.progress.step(&format!("Building {dataset}"), total);
        missing.into_iter().par_bridge().try_for_each(|(size, module, ir)| {
            *ir = Some(clang::emit_ir(context, tool, &module.job)?.map_err(|failure| {
                Error::input(format!("{}: {failure}", module.name))
                    .help("correct the recipe's flags, or `exclude` the file")
            })?);
            step.advance(size);
            Ok(())
        })?;
    }
    Ok(irs.into_iter().flatten().collect())
}

/// GPU code is linked whole. A call to a missing builtin would spill, where the real code does not.
fn check_linked(
    context: &Context,
    toolchain: &Toolchain,
    mut modules: Vec<(&Planned, &PathBuf)>,
) -> Result<()> {
    const LINKED: &str = "linked-modules";
    let key = |ir: &Path| Digest::of(&ir.file_name());
    modules.retain(|(_, ir)| context.cache.load::<()>(LINKED, key(ir)).is_none());
    if modules.is_empty() {
        return Ok(());
    }
    let disassembler = toolchain.tool("llvm-dis")?.invocation;
    modules.into_par_iter().try_for_each(|(module, ir)| {
        let text = disassembler.clone().arg(ir).args(["-o", "-"]).output()?;
        let undefined = ModuleFacts::read(text.as_bytes()).undefined.join(", ");
        if undefined.is_empty() {
            return context.cache.store(LINKED, key(ir), &());
        }
        let message = format!("{} calls {undefined}, which nothing defines", module.name);
        Err(Error::input(message).help(
            "such calls cause spills that real code lacks: link the definition, or `exclude` the file",
        ))
    })
}
