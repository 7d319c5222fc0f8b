//! Checks all that can be checked about an experiment without LLVM.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use toml::Spanned;

use super::schema::{self, List, Text};
use super::{CompileTime, Experiment, Inputs, Policy, Span, Suite, locate, tuning};
use crate::dataset::Recipe;
use crate::error::IoResultExt;
use crate::llc_flags::{self, LlcFlags};
use crate::process::Limits;
use crate::results::Limit;
use crate::toml_file::TomlFile;
use crate::{Error, Result, toolchain};

/// The slowest module of the shipped datasets takes seconds, so only a hang reaches this.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_MEMORY_MIB: u32 = 8192;
const DEFAULT_REPEATS: u32 = 7;
const MOST_POLICIES: usize = 1000;

pub fn experiment(file: TomlFile, default_name: &str, folder: &Path) -> Result<Experiment> {
    let mut written: schema::File = file.parse()?;
    if let Some(tune) = written.tune.as_ref().filter(|_| written.policy.is_empty()) {
        written.policy.push(tuning::stock_policy(tune.span()));
    }
    let folder = std::path::absolute(Path::new(".").join(folder)).cannot("find", folder)?;
    let checker = Checker { file: &file, folder: &folder };
    for (table, count) in [("suite", written.suite.len()), ("policy", written.policy.len())] {
        if count == 0 {
            return Err(
                file.error_at(0..0, format!("an experiment needs at least one [[{table}]]"))
            );
        }
    }
    let existing =
        |path: &Option<Text>| path.as_ref().map(|path| checker.existing(path)).transpose();
    let experiment = Experiment {
        name: written
            .name
            .as_ref()
            .map_or(Ok(default_name.to_owned()), |name| checker.folder_name(name))?,
        description: written.description.trim().to_owned(),
        toolchain: toolchain::Request {
            llvm: existing(&written.toolchain.llvm)?,
            source: existing(&written.toolchain.source)?,
        },
        compile_limits: checker.compile_limits(&written.compile)?,
        compile_time: written.compile_time.map(|table| checker.compile_time(table)).transpose()?,
        suites: checker.suites(written.suite)?,
        policies: checker.policies(written.policy, &written.toolchain.patches)?,
        limits: written.limit.into_iter().map(|limit| checker.limit(limit)).try_collect()?,
        tuning: None,
        file,
        folder,
    };
    let tuning = written.tune.map(|table| tuning::check(table, &experiment)).transpose()?;
    Ok(Experiment { tuning, ..experiment })
}

struct Checker<'a> {
    file: &'a TomlFile,
    folder: &'a Path,
}

impl Checker<'_> {
    fn error<T>(&self, at: &Spanned<T>, message: impl std::fmt::Display) -> Error {
        self.file.error_at(at.span(), message)
    }

    fn existing(&self, path: &Text) -> Result<PathBuf> {
        let resolved = locate::resolve(self.folder, path.get_ref());
        if !resolved.exists() {
            let error = self.error(path, format!("{} does not exist", resolved.display()));
            let folder = std::path::absolute(self.folder.join(".")).unwrap_or_default();
            return Err(error.help(format!("a relative path starts from {}", folder.display())));
        }
        Ok(resolved)
    }

    fn folder_name(&self, name: &Text) -> Result<String> {
        if matches!(name.get_ref().as_str(), "" | "." | "..")
            || name.get_ref().contains(['/', '\\', '\0'])
        {
            return Err(self.error(name, "the name must be able to name the report's folder"));
        }
        Ok(name.get_ref().clone())
    }

    fn compile_limits(&self, table: &schema::Compile) -> Result<Limits> {
        let time = table.timeout_seconds.as_ref().map_or(Ok(DEFAULT_TIMEOUT), |seconds| {
            let time =
                Duration::try_from_secs_f64(*seconds.get_ref()).ok().filter(|time| !time.is_zero());
            time.ok_or_else(|| {
                self.error(seconds, "the time limit must be a positive number of seconds")
            })
        })?;
        let memory_mib = table.memory_mib.map_or(DEFAULT_MEMORY_MIB, u32::from);
        Ok(Limits { time: Some(time), memory_bytes: Some(u64::from(memory_mib) << 20) })
    }

    fn compile_time(&self, table: schema::CompileTime) -> Result<CompileTime> {
        if let Some(repeats) =
            table.repeats.as_ref().filter(|repeats| !(3..=1000).contains(repeats.get_ref()))
        {
            return Err(
                self.error(repeats, "`repeats` must be from 3, which an interval needs, to 1000")
            );
        }
        Ok(CompileTime {
            repeats: table.repeats.map_or(DEFAULT_REPEATS, Spanned::into_inner),
            passes: table.passes,
        })
    }

    fn limit(&self, limit: Spanned<Limit>) -> Result<Limit> {
        match (limit.get_ref().max_percent_worse, limit.get_ref().max_functions_worse) {
            (None, None) => {
                Err(self
                    .error(&limit, "a limit needs `max_percent_worse` or `max_functions_worse`"))
            }
            (Some(percent), _) if !percent.is_finite() => {
                Err(self.error(&limit, "`max_percent_worse` must be a number"))
            }
            _ => Ok(limit.into_inner()),
        }
    }

    fn flags(&self, flags: &List<String>) -> Result<LlcFlags> {
        let Some(written) = flags else { return Ok(LlcFlags::default()) };
        let flags = LlcFlags(written.get_ref().clone());
        match flags.find(&llc_flags::OUTPUT) {
            Some(name) => Err(self
                .error(
                    written,
                    format!("-{name} changes what llc writes, which spillbench must decide"),
                )
                .help("remove it")),
            None => Ok(flags),
        }
    }

    fn suites(&self, tables: Vec<Spanned<schema::Suite>>) -> Result<Vec<Suite>> {
        let mut taken = HashSet::new();
        for name in tables.iter().filter_map(|table| table.get_ref().name.as_ref()) {
            if !taken.insert(name.get_ref().clone()) {
                return Err(self
                    .error(name, format!("two suites are named `{name}`"))
                    .help("rename one"));
            }
        }
        let suite = |table: Spanned<schema::Suite>| {
            let (span, table) = (table.span(), table.into_inner());
            let inputs = self.inputs(&table, &span)?;
            let execute = table.execute.filter(|execute| *execute.get_ref());
            if let Some(execute) = execute.as_ref().filter(|_| !inputs.has_workloads()) {
                return Err(self.error(execute, "this suite has no workloads to run").help(
                    "it needs a `dataset` whose recipe lists `workloads`, and an ARM target",
                ));
            }
            let name = table.name.map(Spanned::into_inner).unwrap_or_else(|| {
                let stem = match &inputs {
                    Inputs::Dataset { recipe, .. } => &recipe.name,
                    Inputs::Files { .. } => "files",
                    Inputs::Lit { .. } => "lit",
                };
                let mut names = std::iter::once(stem.to_owned())
                    .chain((2..).map(|number| format!("{stem}-{number}")));
                names.find(|name| taken.insert(name.clone())).unwrap_or_default()
            });
            let pattern = |text: &Text| {
                glob::Pattern::new(text.get_ref()).map_err(|cause| self.error(text, cause.msg))
            };
            Ok(Suite {
                name: name.into(),
                inputs,
                flags: self.flags(&table.flags)?,
                retarget: table.retarget.is_some_and(Spanned::into_inner),
                execute: execute.is_some(),
                functions: table.functions.iter().map(pattern).try_collect()?,
                span: table.flags.map_or(span, |flags| flags.span()),
            })
        };
        tables.into_iter().map(suite).collect()
    }

    fn inputs(&self, table: &schema::Suite, span: &Span) -> Result<Inputs> {
        let misplaced = [
            (
                table.targets.as_ref().map(Spanned::span),
                table.dataset.is_none(),
                "`targets` goes with `dataset`; for other suites, give -mtriple and -mcpu in `flags`",
            ),
            (
                table.sizes.as_ref().map(Spanned::span),
                table.dataset.is_none(),
                "`sizes` goes with `dataset`",
            ),
            (
                table.cflags.as_ref().map(Spanned::span),
                table.files.is_none(),
                "`cflags` goes with `files`",
            ),
        ];
        if let Some((Some(span), _, message)) =
            misplaced.into_iter().find(|(span, is_wrong, _)| span.is_some() && *is_wrong)
        {
            return Err(self.file.error_at(span, message));
        }
        let with_spans = |list: &Spanned<Vec<Text>>| {
            list.get_ref().iter().map(|text| (text.get_ref().clone(), text.span())).collect()
        };
        match (&table.dataset, &table.files, &table.lit) {
            (Some(dataset), None, None) => {
                let recipe = Recipe::find(dataset.get_ref(), self.folder)
                    .map_err(|error| self.error(dataset, error))?;
                let targets = items(&table.targets);
                for target in targets {
                    recipe
                        .check_target(target.get_ref())
                        .map_err(|error| self.error(target, error))?;
                }
                if let Some(sizes) = &table.sizes {
                    sizes
                        .get_ref()
                        .iter()
                        .try_for_each(|size| recipe.check_size(*size))
                        .map_err(|error| self.error(sizes, error))?;
                }
                Ok(Inputs::Dataset {
                    recipe: Box::new(recipe),
                    targets: targets
                        .iter()
                        .map(|target| target.get_ref().clone())
                        .unique()
                        .collect(),
                    sizes: items(&table.sizes).iter().copied().unique().collect(),
                })
            }
            (None, Some(files), None) => Ok(Inputs::Files {
                patterns: with_spans(files),
                cflags: items(&table.cflags).to_vec(),
            }),
            (None, None, Some(lit)) => Ok(Inputs::Lit { paths: with_spans(lit) }),
            _ => Err(self.file.error_at(
                span.clone(),
                "a suite needs exactly one of `dataset`, `files` and `lit`",
            )),
        }
    }

    fn policies(
        &self,
        tables: Vec<Spanned<schema::Policy>>,
        common_patches: &[Text],
    ) -> Result<Vec<Policy>> {
        let (mut policies, mut taken) = (Vec::new(), HashSet::new());
        for table in tables.into_iter().map(Spanned::into_inner) {
            let plain = self.policy(&table, common_patches)?;
            let points = table
                .sweep
                .as_ref()
                .map_or(Ok(vec![plain.clone()]), |sweep| self.sweep(&plain, sweep))?;
            for policy in points {
                if let Some(name) = policy.flags.find(&["mtriple", "march", "mcpu"]) {
                    let error = self.file.error_at(
                        policy.span,
                        format!(
                            "a policy cannot set -{name}: policies are compared on the same target"
                        ),
                    );
                    return Err(error.help("add a suite for each target"));
                }
                if !taken.insert(policy.name.clone()) {
                    return Err(self
                        .error(&table.name, format!("two policies are named `{}`", policy.name))
                        .help("rename one"));
                }
                policies.push(policy);
            }
            if policies.len() > MOST_POLICIES {
                return Err(self.error(
                    &table.name,
                    format!("an experiment may have at most {MOST_POLICIES} policies"),
                ));
            }
        }
        Ok(policies)
    }

    fn policy(&self, table: &schema::Policy, common_patches: &[Text]) -> Result<Policy> {
        let patches: Vec<_> = common_patches
            .iter()
            .chain(&table.patches)
            .map(|patch| self.existing(patch))
            .try_collect()?;
        if let Some(llc) = table.llc.as_ref().filter(|_| !patches.is_empty()) {
            let error =
                self.error(llc, "patches cannot be applied to an llc that is already built");
            return Err(error.help(
                "give the patches to the other policies, or name this llc's build in [toolchain]",
            ));
        }
        if table.name.get_ref().trim().is_empty() {
            return Err(self.error(&table.name, "a policy's name cannot be empty"));
        }
        Ok(Policy {
            name: table.name.get_ref().as_str().into(),
            flags: self.flags(&table.flags)?,
            patches: patches.into_iter().unique().collect(),
            llc: table.llc.as_ref().map(|llc| self.existing(llc)).transpose()?,
            expect_broken: table.expect.is_some(),
            span: table.flags.as_ref().map_or(table.name.span(), Spanned::span),
        })
    }

    /// One policy per point of the grid, named as in `cost[-a=1,-b=2]`.
    fn sweep(
        &self,
        plain: &Policy,
        sweep: &Spanned<BTreeMap<String, Vec<toml::Value>>>,
    ) -> Result<Vec<Policy>> {
        let size = sweep
            .get_ref()
            .values()
            .try_fold(1usize, |size, values| size.checked_mul(values.len()));
        if sweep.get_ref().is_empty() || size.is_none_or(|size| size == 0 || size > MOST_POLICIES) {
            return Err(
                self.error(sweep, format!("a sweep must have from 1 to {MOST_POLICIES} points"))
            );
        }
        let setting = |flag: &str, value: &toml::Value| match value {
            _ if !flag.starts_with('-') => Err(self
                .error(sweep, format!("`{flag}` is not a flag"))
                .help(format!("write \"-{flag}\""))),
            _ => flag_value(value).map(|value| format!("{flag}={value}")).ok_or_else(|| {
                self.error(sweep, "a sweep's values are numbers, booleans or strings")
            }),
        };
        let axes: Vec<Vec<String>> = (sweep.get_ref().iter())
            .map(|(flag, values)| values.iter().map(|value| setting(flag, value)).try_collect())
            .try_collect()?;
        let point = |settings: Vec<String>| {
            Ok(Policy {
                name: format!("{}[{}]", plain.name, settings.join(",")).into(),
                flags: plain.flags.and(&self.flags(&Some(Spanned::new(sweep.span(), settings)))?),
                span: sweep.span(),
                ..plain.clone()
            })
        };
        axes.into_iter().multi_cartesian_product().map(point).collect()
    }
}

/// A value as llc reads it after `=`.
pub(super) fn flag_value(value: &toml::Value) -> Option<String> {
    use toml::Value::{Boolean, Float, Integer, String};
    match value {
        String(text) => Some(text.clone()),
        Integer(_) | Float(_) | Boolean(_) => Some(value.to_string()),
        _ => None,
    }
}

fn items<T>(list: &List<T>) -> &[T] {
    list.as_ref().map_or(&[], |list| list.get_ref())
}
