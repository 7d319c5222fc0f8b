//! Runs an experiment's shards as a Slurm job array. Slurm schedules; this submits and waits.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use itertools::Itertools;

use crate::error::IoResultExt;
use crate::process::{Farewell, Invocation};
use crate::results::Results;
use crate::{Context, Error, Result, shard, text};

/// A task that is lost this often is not just unlucky.
const MOST_ATTEMPTS: u32 = 3;
/// Each look at the queue is work for the cluster's controller, so they grow rarer.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// A controller that restarts is silent for a while, and its jobs run on.
const LONGEST_SILENCE: Duration = Duration::from_secs(600);
/// The states that a task never leaves. A preempted one that is requeued shows as pending.
const ENDED: &str =
    "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT";
/// Reasons to be pending that every task has at some time.
const USUAL_WAITS: &str = "None Priority Resources";
const LOG_LINES: usize = 10;

/// All that varies reaches it as an argument, so the shell never reads a user's text.
const SCRIPT: &str = r#"#!/bin/sh
task=$1/$SLURM_ARRAY_TASK_ID shard=$SLURM_ARRAY_TASK_ID/$2 program=$3
shift 3
exec "$program" run --shard "$shard" --out "$task" \
    --jobs "${SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}" "$@" >"$task.log" 2>&1
"#;
const SCRIPT_FILE: &str = "task.sh";

pub struct Array {
    /// For `spillbench run`, after those that choose the shard.
    pub arguments: Vec<OsString>,
    pub tasks: u32,
    /// For each task. The default is the cluster's.
    pub cores: Option<NonZeroUsize>,
    pub sbatch_options: Vec<String>,
}

/// Fails unless this machine can submit jobs.
pub fn require() -> Result<()> {
    match ["sbatch", "squeue", "scancel"].into_iter().find(|name| which::which(name).is_err()) {
        Some(name) => Err(Error::toolchain(format!("--slurm needs {name}, which is not on PATH"))
            .help("run this on a cluster's login node, or use --shard K/N")),
        None => Ok(()),
    }
}

impl Array {
    /// Returns the merged results. The tasks work inside `folder`, and leave nothing if all succeed.
    pub fn run(&self, context: &Context, folder: &Path) -> Result<Results> {
        let folder = std::path::absolute(folder).cannot("find", folder)?;
        let work = tempfile::Builder::new().prefix("spillbench-").tempdir_in(&folder);
        let work = work.cannot("write in", &folder)?.keep();
        fs::write(work.join(SCRIPT_FILE), SCRIPT).cannot("write in", &work)?;
        let job = Job { array: self, context, work: &work };
        let cancel = Farewell::new(&Invocation::new("scancel").args(job.selection()))?;
        job.see_through()?;
        drop(cancel);
        let results = shard::merge(&(1..=self.tasks).map(|task| job.folder(task)).collect_vec())?;
        // What cannot be removed does no harm.
        let _ = fs::remove_dir_all(&work);
        Ok(results)
    }
}

struct Job<'a> {
    array: &'a Array,
    context: &'a Context,
    /// Its name is the job's too.
    work: &'a Path,
}

/// A task's latest attempt.
struct Attempt {
    array_id: String,
    number: u32,
}

/// The state and the reason for it, by array and task.
type Queue = HashMap<(String, u32), (String, String)>;

impl Job<'_> {
    fn see_through(&self) -> Result<()> {
        let (progress, tasks) = (&self.context.progress, self.array.tasks);
        let array_id = self.submit(&format!("1-{tasks}"))?;
        let count = text::count(tasks as usize, "task");
        progress.note(&format!("Submitted job {array_id}, of {count}. Ctrl-C cancels it."));
        let attempt = |task| (task, Attempt { array_id: array_id.clone(), number: 1 });
        let mut open: BTreeMap<_, _> = (1..=tasks).map(attempt).collect();
        let step = progress.step("Waiting for Slurm", tasks.into());
        let mut told: HashSet<String> = USUAL_WAITS.split(' ').map_into().collect();
        let mut pause = FIRST_PAUSE;
        while !open.is_empty() {
            thread::sleep(pause);
            pause = pause.mul_f64(1.1).min(LONGEST_PAUSE);
            let queue = self.queue()?;
            for task in open.keys().copied().collect_vec() {
                let Attempt { array_id, number } = &open[&task];
                let listed = queue.get(&(array_id.clone(), task));
                let (state, reason) = listed.map_or(("gone", ""), |(s, r)| (&**s, &**r));
                if listed.is_some() && !ENDED.split(' ').contains(&state) {
                    if state == "PENDING" && told.insert(reason.to_owned()) {
                        progress.note(&format!("Task {task} is pending: {reason}"));
                    }
                } else if self.folder(task).join(shard::FILE).is_file() {
                    open.remove(&task);
                    step.advance(1);
                    progress.note(&format!("Task {task} is done; {} to go.", open.len()));
                } else if *number < MOST_ATTEMPTS {
                    progress.note(&format!("Task {task} was lost ({state}). Submitting it again."));
                    let array_id = self.submit(&task.to_string())?;
                    open.insert(task, Attempt { array_id, number: number + 1 });
                } else {
                    return Err(self.lost(task, state));
                }
            }
        }
        Ok(())
    }

    /// Returns the array's id.
    fn submit(&self, tasks: &str) -> Result<String> {
        let Array { arguments, tasks: count, cores, sbatch_options } = self.array;
        let sbatch = Invocation::new("sbatch")
            .env("SPILLBENCH_CACHE", self.context.cache.root())
            .args(["--export=ALL", "--output=/dev/null"])
            .args(cores.map(|cores| format!("--cpus-per-task={cores}")))
            .args(sbatch_options)
            .args(["--parsable", &format!("--array={tasks}"), "--job-name", &self.name()])
            .args([&self.work.join(SCRIPT_FILE), self.work])
            .arg(count.to_string())
            .arg(env::current_exe().map_err(Error::toolchain)?)
            .args(arguments);
        let finished = sbatch.run(Default::default())?;
        let printed = String::from_utf8_lossy(&finished.stdout);
        // A cluster's name may follow, and a site's greeting may come first.
        let id = printed.lines().last().and_then(|line| line.split(';').next());
        let id = id.filter(|id| finished.succeeded() && id.parse::<u64>().is_ok());
        id.map(String::from).ok_or_else(|| {
            Error::toolchain(format!("sbatch did not take the job\n{}", finished.log().trim_end()))
                .help("give it what the cluster asks for, as in --sbatch=--partition=NAME")
        })
    }

    fn queue(&self) -> Result<Queue> {
        let squeue = Invocation::new("squeue")
            .args(["--noheader", "--array", "--all", "--states=all", "--format=%F|%K|%T|%r"])
            .args(self.selection());
        let asked = Instant::now();
        let listing = loop {
            match squeue.output() {
                Err(_) if asked.elapsed() < LONGEST_SILENCE => {
                    self.context.progress.note("squeue failed. Asking again.");
                    thread::sleep(LONGEST_PAUSE);
                }
                listing => break listing?,
            }
        };
        let entry = |line: &str| {
            let (array, task, state, reason) = line.trim().splitn(4, '|').collect_tuple()?;
            Some(((array.into(), task.parse().ok()?), (state.into(), reason.into())))
        };
        Ok(listing.lines().filter_map(entry).collect())
    }

    fn lost(&self, task: u32, state: &str) -> Error {
        let log = self.folder(task).with_extension("log");
        let message = format!("task {task} was lost {MOST_ATTEMPTS} times ({state})");
        match text::read(&log) {
            Ok(text) => {
                let heading = format!("{message}; its log is {}", log.display());
                Error::toolchain(
                    [&*heading].into_iter().chain(text.lines().tail(LOG_LINES)).join("\n"),
                )
                .help(
                    "correct the cause, or raise a limit, as in --sbatch=--mem=8G; then run again",
                )
            }
            Err(_) => Error::toolchain(format!("{message}, and wrote no {}", log.display()))
                .help("the program, the experiment, --out and the cache must be on shared disks"),
        }
    }

    fn name(&self) -> String {
        self.work.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// What chooses this job's arrays, and no other, for squeue and scancel.
    fn selection(&self) -> [String; 2] {
        let user = rustix::process::getuid().as_raw();
        [format!("--name={}", self.name()), format!("--user={user}")]
    }

    fn folder(&self, task: u32) -> PathBuf {
        self.work.join(task.to_string())
    }
}
