//! Compiles one unit under one policy, through the cache.

mod plain;
mod shared;
mod team;
mod worker;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use include_dir::include_dir;
use serde::{Deserialize, Serialize};

pub use self::plain::VERIFY;
pub use self::shared::{Batch, Shared};
pub use self::team::{Member, Team};
use crate::Result;
use crate::cache::Cache;
use crate::digest::Digest;
use crate::failure::Failure;
use crate::llc_flags::LlcFlags;
use crate::measure::{MeasuredFunction, Measurement, Reading};
use crate::process::{Finished, Invocation, Limits};
use crate::results::Listing;
use crate::suite::Input;
use crate::toolchain::Compiler;

/// The source that turns a compile into a cache entry. An edit to it must retire the old entries.
pub static READER: LazyLock<Digest> = LazyLock::new(|| {
    let folders = [
        include_dir!("$CARGO_MANIFEST_DIR/src/measure"),
        include_dir!("$CARGO_MANIFEST_DIR/src/compile"),
    ];
    let files = [
        include_str!("../ir.rs"),
        include_str!("../triple.rs"),
        include_str!("../llc_flags.rs"),
        include_str!("../failure.rs"),
        include_str!("../metrics.rs"),
        include_str!("../results.rs"),
    ];
    Digest::of(&(folders.each_ref().map(Digest::of_embedded), files))
});

/// The part of the cache that holds compile results alone.
pub const RESULTS: &str = "results";

/// Several times what any test needs. A compile that runs away past its test's end stops here.
const EXTENDED_MEMORY_BYTES: u64 = 1 << 30;

pub type Outcome = std::result::Result<Compiled, Failure>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compiled {
    /// Empty for a partial pipeline.
    pub functions: Vec<MeasuredFunction>,
    /// Of the program, and of the output's whole text.
    pub code: Digest,
    pub text: Digest,
    pub counters: BTreeMap<String, u64>,
}

/// A function's listing, and what finds the function in a compile of its own.
#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub listing: Arc<Listing>,
    pub ir_name: String,
    pub code: Digest,
}

impl Listed {
    fn of(Reading { row, listing, .. }: &Reading) -> Self {
        Self { listing: listing.clone(), ir_name: row.ir_name.clone(), code: row.code() }
    }
}

impl Compiled {
    /// Of what reaches the results. The rest follows from the functions, if there are any, and a
    /// compile that skips some of them does not print it in full.
    pub fn findings(&self) -> Digest {
        Digest::of(&(
            &self.functions,
            &self.counters,
            self.functions.is_empty().then_some(self.code),
        ))
    }
}

/// What the compiles of a run share.
pub struct Workshop<'a> {
    pub cache: &'a Cache,
    /// Where llc runs, so that a path in a flag is relative to the experiment.
    pub folder: &'a Path,
    pub limits: Limits,
    /// How many results were not in the cache.
    pub fresh: AtomicU64,
}

/// One unit under one policy.
#[derive(Clone)]
pub struct Job<'a> {
    pub workshop: &'a Workshop<'a>,
    pub compiler: &'a Compiler,
    pub input: &'a Input,
    /// The unit's, then the policy's.
    pub flags: LlcFlags,
    /// Of all that decides the output.
    pub key: Digest,
    /// Whose worker may stand in for llc in the runs that follow a shared compile.
    helper: Option<&'a Team>,
}

impl<'a> Workshop<'a> {
    pub fn job(
        &'a self,
        compiler: &'a Compiler,
        input: &'a Input,
        policy_flags: &LlcFlags,
    ) -> Job<'a> {
        let flags = input.flags.and(policy_flags);
        let paths =
            flags.possible_paths().map(|path| self.folder.join(path)).filter(|path| path.is_file());
        let files: Vec<_> = paths.map(|path| Digest::of_file(&path).ok()).collect();
        let key = Digest::of(&(
            *READER,
            compiler.llc.identity,
            input.module.digest,
            input.module.is_mir,
            &flags,
            files,
        ));
        Job { workshop: self, compiler, input, flags, key, helper: None }
    }
}

impl<'a> Job<'a> {
    pub fn helped_by(self, helper: Option<&'a Team>) -> Self {
        Self { helper, ..self }
    }

    /// Runs this job's llc. The worker's word is taken only for a success.
    pub fn run(&self, llc: Invocation, limits: Limits) -> Result<Finished> {
        let helper = self.helper.filter(|_| !llc.merge_stderr);
        match helper.and_then(|team| team.workers.stand_in(self.workshop.cache, &llc, limits)) {
            Some(finished) => Ok(finished),
            None => llc.without_symbolizer().with_quick_heap().run(limits),
        }
    }

    pub fn compile(&self) -> Result<Outcome> {
        self.remember(&"compile", || self.compile_afresh(), |outcome| outcome.as_ref().err())
    }

    fn limits(&self) -> Limits {
        let limits = self.workshop.limits;
        let cap = self.input.is_extended.then_some(EXTENDED_MEMORY_BYTES);
        Limits { memory_bytes: limits.memory_bytes.into_iter().chain(cap).min(), ..limits }
    }

    pub fn is_cached(&self) -> bool {
        self.workshop.cache.load::<Outcome>(RESULTS, self.key_of(&"compile")).is_some()
    }

    /// Why the machine verifier does not pass it, if it does not.
    pub fn verify(&self) -> Result<Option<Failure>> {
        self.remember(&"verify", || plain::verify(self), Option::as_ref)
    }

    /// Each function's listing by symbol, given the compile's [`Compiled::text`].
    pub fn listings(&self, text: Digest) -> Result<HashMap<String, Listed>> {
        let load = |text| self.workshop.cache.load(RESULTS, listings_key(text));
        match load(text) {
            Some(listings) => Ok(listings),
            None => Ok(self
                .compile_afresh()?
                .ok()
                .and_then(|compiled| load(compiled.text))
                .unwrap_or_default()),
        }
    }

    /// The cached value of `step` for this job, or else `compute`'s.
    pub fn remember<T: Serialize + serde::de::DeserializeOwned>(
        &self,
        step: &impl Serialize,
        compute: impl FnOnce() -> Result<T>,
        failure: impl Fn(&T) -> Option<&Failure>,
    ) -> Result<T> {
        let key = self.key_of(step);
        if let Some(value) = self.workshop.cache.load(RESULTS, key) {
            return Ok(value);
        }
        self.workshop.fresh.fetch_add(1, Ordering::Relaxed);
        let value = compute()?;
        if failure(&value).is_none_or(Failure::is_repeatable) {
            self.workshop.cache.store(RESULTS, key, &value)?;
        }
        Ok(value)
    }

    /// What the worker had a hand in is kept apart, so that `--plain` never repeats it.
    fn key_of(&self, step: &impl Serialize) -> Digest {
        Digest::of(&(self.key, step, self.helper.is_some()))
    }

    /// llc with its flags and the input on standard input, so that no path gets into the output.
    pub fn invocation(&self) -> Invocation {
        self.llc().args(self.input.module.is_mir.then_some("-x=mir")).stdin(self.input.path())
    }

    /// What a user would type to see this compile.
    pub fn command(&self, extra_flags: &[&str]) -> Invocation {
        let mut command = self.llc().args(extra_flags).arg(self.input.path()).args(["-o", "-"]);
        let needs_folder =
            self.flags.possible_paths().any(|path| self.workshop.folder.join(path).is_file());
        command.folder.take_if(|_| !needs_folder);
        command
    }

    fn llc(&self) -> Invocation {
        self.compiler.llc.invocation.clone().args(&self.flags.0).in_folder(self.workshop.folder)
    }

    fn compile_afresh(&self) -> Result<Outcome> {
        if self.flags.is_partial_pipeline() { plain::run_part(self) } else { plain::compile(self) }
    }

    /// Saves the listings apart from the rows, since few of them are ever read again.
    fn finish(
        &self,
        measurement: &Measurement,
        counters: BTreeMap<String, u64>,
    ) -> Result<Compiled> {
        let text = measurement.text_digest();
        let listings: HashMap<_, _> = measurement
            .functions
            .iter()
            .map(|function| (&function.row.symbol, Listed::of(function)))
            .collect();
        self.workshop.cache.store(RESULTS, listings_key(text), &listings)?;
        let functions = measurement.functions.iter().map(|function| function.row.clone()).collect();
        Ok(Compiled { functions, code: measurement.code_digest(), text, counters })
    }
}

fn listings_key(text: Digest) -> Digest {
    Digest::of(&(*READER, "listings", text))
}
