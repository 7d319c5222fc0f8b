//! Times one command from a fresh, small process.
//!
//! The kernel counts a child's peak memory from its parent's, which in a run is larger than llc's.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::process::{Invocation, Limits};
use crate::{Error, Result};

/// The hidden subcommand that calls [`time_command`].
pub const SUBCOMMAND: &str = "stopwatch";

#[derive(Serialize, Deserialize)]
pub struct Reading {
    pub cpu_seconds: f64,
    pub peak_memory_bytes: u64,
    pub instructions: Option<u64>,
}

/// `command`, run by the program `spillbench` so that it prints a [`Reading`].
pub fn stopwatch(spillbench: PathBuf, command: Invocation) -> Invocation {
    let input = command.stdin.clone().unwrap_or_else(|| "/dev/null".into());
    let prefix = [SUBCOMMAND.into(), input.into(), command.program.clone().into()];
    let args = prefix.into_iter().chain(command.args.iter().cloned()).collect();
    Invocation { program: spillbench, args, ..command }
}

pub fn time(invocation: Invocation, limits: Limits) -> Result<Reading> {
    let ourselves = std::env::current_exe().map_err(Error::toolchain)?;
    let finished = stopwatch(ourselves, invocation).run(limits)?;
    serde_json::from_slice(&finished.stdout).map_err(|_| {
        Error::toolchain(format!(
            "a timed compile {}\n{}",
            finished.fate,
            finished.log().trim_end()
        ))
    })
}

/// Runs `INPUT PROGRAM ARGUMENT...` and gives its [`Reading`] as JSON.
pub fn time_command(words: &[OsString]) -> Result<String> {
    let [input, program, args @ ..] = words else { return Err(Error::input("no command to time")) };
    let read_counter = count_instructions();
    let finished = Invocation::new(program).args(args).stdin(input).run_apart()?;
    if !finished.succeeded() {
        return Err(Error::toolchain(finished.log()));
    }
    let reading = Reading {
        cpu_seconds: finished.cpu_time.as_secs_f64(),
        peak_memory_bytes: finished.peak_memory_bytes,
        instructions: read_counter(),
    };
    serde_json::to_string(&reading).map_err(Error::toolchain)
}

/// Starts counting in this process's children. Many virtual machines have no counters.
#[cfg(target_os = "linux")]
fn count_instructions() -> impl FnOnce() -> Option<u64> {
    let mut builder = perf_event::Builder::new().kind(perf_event::events::Hardware::INSTRUCTIONS);
    builder.inherit(true);
    let counter = builder.build().and_then(|mut counter| counter.enable().map(|()| counter));
    || {
        let reading = counter.ok()?.read_count_and_time().ok()?;
        // A counter that was shared with other programs missed some of the run.
        (reading.count > 0 && reading.time_running == reading.time_enabled).then_some(reading.count)
    }
}

#[cfg(not(target_os = "linux"))]
fn count_instructions() -> impl FnOnce() -> Option<u64> {
    || None
}
