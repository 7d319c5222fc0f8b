//! Talks to the worker: an llc with `worker/` linked in, which forks for each policy.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Child;
use std::sync::Mutex;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::process::{self, Finished, Invocation, Limits};
use crate::toolchain::Compiler;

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
    pub outputs: &'a [&'a str],
    pub forks: bool,
    /// Whether a run with no fork gives up once a machine pass reads an option.
    pub tentative: bool,
    /// The limits of each fork.
    pub seconds: u32,
    pub memory_bytes: Option<u64>,
}

impl Plan<'_> {
    pub fn within(limits: Limits) -> Self {
        let seconds = limits.time.map_or(0, |time| time.as_secs_f64().ceil().min(1e9) as u32);
        Self { seconds, memory_bytes: limits.memory_bytes, ..Self::default() }
    }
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

/// A plan, and how llc would have been started for it.
#[derive(Serialize)]
struct Request<'a> {
    #[serde(flatten)]
    plan: &'a Plan<'a>,
    arguments: Vec<&'a Path>,
    directory: &'a Path,
    input: &'a Path,
    folder: &'a Path,
}

/// What llc printed.
pub struct Printed {
    pub stdout: Vec<u8>,
    pub log: String,
}

/// As many running copies of a worker as were ever busy at once.
pub struct Workers {
    pub compiler: Compiler,
    idle: Mutex<Vec<Running>>,
}

struct Running(Child);

impl Workers {
    pub fn new(compiler: Compiler) -> Self {
        Self { compiler, idle: Mutex::default() }
    }

    /// Acts as `llc` would under `plan`, with its files in `folder`. Gives nothing if that fails.
    pub fn run(&self, plan: &Plan, llc: &Invocation, folder: &Path) -> Option<Printed> {
        let request = Request {
            plan,
            arguments: llc.args.iter().map(Path::new).collect(),
            directory: llc.folder.as_deref().unwrap_or(Path::new(".")),
            input: llc.stdin.as_deref().unwrap_or(Path::new("/dev/null")),
            folder,
        };
        let line = serde_json::to_string(&request).ok()? + "\n";
        let idle = self.idle.lock().ok()?.pop();
        let mut worker = idle.or_else(|| self.start().ok())?;
        let succeeded = worker.ask(&line)?;
        self.idle.lock().ok()?.push(worker);
        let read = |name| fs::read(folder.join(name)).ok().filter(|_| succeeded);
        Some(Printed {
            stdout: read("stdout")?,
            log: String::from_utf8_lossy(&read("log")?).into(),
        })
    }

    /// Does just what `llc` would, but without the time that it takes to start.
    pub fn stand_in(&self, cache: &Cache, llc: &Invocation, limits: Limits) -> Option<Finished> {
        let printed = self.run(&Plan::within(limits), llc, cache.scratch().ok()?.path())?;
        Some(Finished {
            fate: process::Fate::Exited(0),
            stdout: printed.stdout,
            stderr: printed.log.into(),
            cpu_time: Duration::ZERO,
            peak_memory_bytes: 0,
        })
    }

    fn start(&self) -> io::Result<Running> {
        let llc = self.compiler.llc.invocation.clone().without_symbolizer().with_quick_heap();
        llc.env("SPILLBENCH_SERVE", "1").start().map(Running)
    }
}

impl Running {
    /// Whether the compile succeeded, or nothing if the worker itself is gone.
    fn ask(&mut self, line: &str) -> Option<bool> {
        self.0.stdin.as_mut()?.write_all(line.as_bytes()).ok()?;
        let mut reply = [0];
        self.0.stdout.as_mut()?.read_exact(&mut reply).ok()?;
        Some(reply == *b"+")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.0.wait();
    }
}

/// What the worker, or one of its forks, left in `folder` if it came to its end.
pub fn answer<T: DeserializeOwned>(folder: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(folder.join("answer.json")).ok()?).ok()
}
