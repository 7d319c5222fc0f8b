//! A unit: one input with one set of flags, ready for llc or refused with a reason.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::lit::Check;
use crate::digest::Digest;
use crate::failure::Failure;
use crate::ir::ModuleFacts;
use crate::llc_flags::LlcFlags;
use crate::results::{Name, Status};

#[derive(Clone)]
pub struct Unit {
    pub name: Name,
    /// The size that a generated input was made at.
    pub size: Option<u64>,
    pub input: Result<Input, Failure>,
}

/// A file that llc can read.
#[derive(Clone)]
pub struct Module {
    pub path: PathBuf,
    pub digest: Digest,
    pub is_mir: bool,
    /// Roughly proportional to its compile time.
    pub cost: u64,
    pub facts: Arc<ModuleFacts>,
}

#[derive(Clone)]
pub struct Input {
    pub module: Module,
    pub flags: LlcFlags,
    pub triple: String,
    /// False where a lit test turns the machine verifier off.
    pub may_verify: bool,
    /// Whether it is compiled further than its test goes, which llc may never finish.
    pub is_extended: bool,
    /// The RUN lines that make this compile. Empty outside lit suites.
    pub checks: Vec<Check>,
}

impl Unit {
    pub fn new(name: impl Into<Name>, input: Result<Input, Failure>) -> Self {
        Self { name: name.into(), size: None, input }
    }
}

impl Input {
    /// Takes the flags as they are, as a lit test means them.
    pub fn as_given(module: Module, flags: LlcFlags) -> Self {
        let triple = triple(&module.facts, &flags)
            .unwrap_or_else(|| format!("{}-unknown-linux-gnu", std::env::consts::ARCH));
        let may_verify = flags.switch("verify-machineinstrs") != Some(false);
        Self { module, flags, triple, may_verify, is_extended: false, checks: Vec::new() }
    }

    /// Refuses what llc would silently compile for another machine than the user means.
    pub fn checked(module: Module, mut flags: LlcFlags) -> Result<Self, Failure> {
        if triple(&module.facts, &flags).is_none() {
            let message = "it names no target, so llc would compile it for this machine; give -mtriple in the suite's `flags`, which is --both in `compare`";
            return Err(Failure::new(Status::Error, message));
        }
        let cpus: Vec<_> =
            module.facts.kinds.iter().map(|kind| kind.cpu.as_deref()).unique().collect();
        match (flags.value("mcpu"), cpus.as_slice()) {
            (Some(wanted), cpus) => {
                if let Some(own) = cpus.iter().flatten().find(|own| **own != wanted) {
                    let message = format!(
                        "its \"target-cpu\"=\"{own}\" would override -mcpu={wanted}; set `retarget = true` on the suite, or drop -mcpu"
                    );
                    return Err(Failure::new(Status::Error, message));
                }
            }
            // What llc writes outside functions follows -mcpu alone, and clang would have passed it.
            (None, [Some(only)]) => flags.0.push(format!("-mcpu={only}")),
            (None, _) => {}
        }
        Ok(Self::as_given(module, flags))
    }

    /// The CPU that a function is really compiled for, or the triple if nothing names one.
    pub fn target_of(&self, function: &str) -> &str {
        self.module
            .facts
            .kind_of(function)
            .map_or(self.target(), |kind| self.target_with(kind.cpu.as_deref()))
    }

    /// The target of its first function.
    pub fn target(&self) -> &str {
        self.target_with(self.module.facts.kinds.first().and_then(|kind| kind.cpu.as_deref()))
    }

    fn target_with<'a>(&'a self, own_cpu: Option<&'a str>) -> &'a str {
        // Every back end has a CPU called `generic`, so that name alone would mix them.
        own_cpu
            .or(self.flags.value("mcpu"))
            .filter(|cpu| !matches!(*cpu, "" | "generic"))
            .unwrap_or(&self.triple)
    }

    pub fn path(&self) -> &Path {
        &self.module.path
    }
}

fn triple(facts: &ModuleFacts, flags: &LlcFlags) -> Option<String> {
    let named =
        flags.value("mtriple").filter(|triple| !triple.is_empty()).or(facts.triple.as_deref());
    let Some(architecture) = flags.value("march") else { return named.map(str::to_owned) };
    let rest = named
        .map_or("unknown-linux-gnu", |triple| triple.split_once('-').map_or("", |(_, rest)| rest));
    Some(format!("{}-{rest}", architecture.replace('-', "_")))
}
