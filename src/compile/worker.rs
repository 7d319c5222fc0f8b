//! Talks to the worker: an llc with `worker/` linked in, which forks for each policy.

use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::IoResultExt;
use crate::process::Invocation;

/// A bit for each of [`Plan::pages`].
pub type PageSet = u64;

/// The worker keeps one bit of a [`PageSet`] for itself.
pub const MOST_PAGES: usize = 63;

/// What the worker is asked to do. `worker/Worker.cpp` reads it.
#[derive(Default, Serialize)]
pub struct Plan<'a> {
    pub probes: &'a [&'a str],
    pub policies: Vec<PlannedPolicy<'a>>,
    /// The addresses of the pages that hold the options in which the policies differ.
    pub pages: &'a [u64],
    pub counters: &'a [String],
    pub folder: String,
    pub outputs: &'a [&'a str],
    pub forks: bool,
    /// The time limit of each fork.
    pub seconds: u32,
}

#[derive(Serialize)]
pub struct PlannedPolicy<'a> {
    pub flags: &'a [String],
    pub pages: PageSet,
    pub verify: bool,
}

#[derive(Deserialize)]
pub struct Answer {
    /// The pages that any compile read.
    pub read: PageSet,
    /// One per policy, unless the compile never came to the fork.
    pub fates: Option<Vec<Fate>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    /// Its option is read before the fork, or its fork failed.
    Unshared,
    /// Its output is that of an earlier policy.
    Same(usize),
    /// Its output is in the subfolder of its number.
    Compiled,
}

impl Plan<'_> {
    /// Makes `llc`, which must be a worker, follow this plan.
    pub fn attach(&self, llc: Invocation, folder: &Path) -> Result<Invocation> {
        let path = folder.join("plan.json");
        fs::write(&path, serde_json::to_vec(self).expect("a plan is plain data"))
            .cannot("write", &path)?;
        Ok(llc.env("SPILLBENCH_PLAN", path))
    }
}

/// What the worker, or one of its forks, left in `folder` if it came to its end.
pub fn answer<T: DeserializeOwned>(folder: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(folder.join("answer.json")).ok()?).ok()
}
