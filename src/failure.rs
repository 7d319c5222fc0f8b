//! Why a unit has no measurement, read from how a tool ended and what it printed.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::process::{Fate, Finished};
use crate::results::Status;
use crate::{Error, Result};

/// Enough for a verifier's report or a stack trace, and small enough to keep for thousands of units.
const MOST_LOG_BYTES: usize = 6000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub status: Status,
    pub message: String,
    pub log: String,
    /// A shell line that repeats it.
    pub command: String,
}

impl Failure {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), log: String::new(), command: String::new() }
    }

    /// What went wrong in a run of one of LLVM's tools, if anything did.
    pub fn of(finished: &Finished) -> Result<Option<Self>> {
        let log = finished.log();
        let is_sound = finished.succeeded() && unrecognised(&log).is_none();
        (!is_sound).then(|| Self::from_log(finished.fate, &log)).transpose()
    }

    /// A full disk is no fault of the unit, so it is an error and stops the run.
    pub fn from_log(fate: Fate, whole: &str) -> Result<Self> {
        if let Some(cause) = ["No space left on device", "Disk quota exceeded"]
            .iter()
            .find(|cause| whole.contains(*cause))
        {
            let error = Error::input(format!("cannot write to the cache: {cause}"));
            return Err(error.help("free some space, or move the cache with SPILLBENCH_CACHE; finished compiles are kept"));
        }
        // The verifier prints the whole function before its findings.
        let verifier = whole.find("*** Bad machine code");
        let lines = whole[verifier.unwrap_or(0)..]
            .lines()
            .filter(|line| !line.starts_with("Pass Arguments:"));
        let log = itertools::join(lines, "\n");
        let line_with = |needles: &[&str]| {
            log.lines().find(|line| needles.iter().any(|needle| line.contains(needle)))
        };
        let first_error = || {
            line_with(&["error:", "LLVM ERROR:", "Assertion", "UNREACHABLE"]).map(without_program)
        };
        const NO_MEMORY: [&str; 4] =
            ["out of memory", "bad_alloc", "Cannot allocate memory", "failed to map segment"];

        let (status, message) = match fate {
            Fate::TimedOut => (
                Status::Timeout,
                "ran out of time; raise `timeout_seconds` under [compile] if it is only slow"
                    .into(),
            ),
            _ if verifier.is_some() => (
                Status::Verifier,
                log.lines().next().unwrap_or_default().trim_matches(['*', ' ']).into(),
            ),
            // The kernel's answer to a shortage of memory is SIGKILL.
            fate if fate == Fate::Signalled(libc::SIGKILL) || line_with(&NO_MEMORY).is_some() => (
                Status::OutOfMemory,
                "ran out of memory; raise `memory_mib` under [compile], or lower --jobs".into(),
            ),
            _ if let Some(line) = unrecognised(whole) => {
                let cause = line.split(" (ignoring").next().unwrap_or(line);
                (
                    Status::Error,
                    format!("{cause}; `llc -mtriple=… -mcpu=help` lists the CPUs and features"),
                )
            }
            // A wrapper script reports its child's signal as a status above 128.
            fate @ (Fate::Signalled(_) | Fate::Exited(129..)) => {
                let cause = first_error().map(|line| without_pointers(&line));
                (Status::Crash, cause.unwrap_or(format!("it {fate}")))
            }
            _ if let Some(line) = first_error().filter(|line| line.starts_with("<stdin>")) => {
                let advice =
                    "correct the file, or if a newer LLVM wrote it, make it again with this one";
                (Status::Error, format!("{line}; {advice}"))
            }
            fate => (Status::Error, first_error().unwrap_or(format!("it {fate}"))),
        };
        let log = log[..log.floor_char_boundary(MOST_LOG_BYTES)].trim().to_owned();
        Ok(Self { status, message, log, command: String::new() })
    }

    /// Whether the same run would fail the same way on a quieter or larger machine.
    pub fn is_repeatable(&self) -> bool {
        let was_stopped = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP]
            .map(|signal| format!("it {}", Fate::Signalled(signal)));
        !matches!(self.status, Status::Timeout | Status::OutOfMemory | Status::Unverified)
            && !was_stopped.contains(&self.message)
    }

    pub fn repeated_by(self, command: impl ToString) -> Self {
        Self { command: command.to_string(), ..self }
    }
}

/// A wrong CPU or feature is only a warning to llc, which then compiles for some other machine.
pub fn unrecognised(log: &str) -> Option<&str> {
    log.lines().find(|line| line.starts_with('\'') && line.contains("is not a recognized"))
}

/// "Cannot select" names nodes by their addresses, which would make each run's tables differ.
fn without_pointers(line: &str) -> String {
    static POINTER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("0x[0-9a-f]{6,}").expect("the pattern is valid"));
    POINTER.replace_all(line, "0x…").into_owned()
}

/// `/usr/bin/llc: error: llc: a.ll:1:2: error: expected type` names its program twice.
fn without_program(line: &str) -> String {
    let line = line
        .split_once(": error: ")
        .filter(|(program, _)| !program.contains(':'))
        .map_or(line, |(_, rest)| rest);
    line[line.find("<stdin>").filter(|at| line[..*at].ends_with(": ")).unwrap_or(0)..].to_owned()
}
