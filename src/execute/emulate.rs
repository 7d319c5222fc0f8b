//! Runs all of a program's workloads, in as few runs of QEMU as their faults allow.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::machine::{Board, Machine};
use super::program::Layout;
use crate::process::{Fate, Finished, Invocation, Limits};
use crate::{Error, Result};

/// Hangs are found by counting instructions, so that a busy machine cannot cause one.
/// This only ends a QEMU that has stopped executing.
const TIME_LIMIT: Duration = Duration::from_secs(300);

/// A workload that ran to its end, or else a phrase such as "faulted".
pub type Ending = std::result::Result<Completed, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Completed {
    pub checksum: String,
    /// With the driver's own.
    pub all_instructions: u64,
    /// By unit, unless it is a library's, and function.
    pub counts: BTreeMap<(Option<usize>, String), u64>,
}

pub struct Emulation<'a> {
    pub machine: &'a Machine,
    pub board: &'a Board,
    pub program: &'a Path,
    pub layout: &'a Layout,
    /// The most instructions that one workload may take.
    pub budget: u64,
}

impl Emulation<'_> {
    pub fn invocation(&self, first: usize) -> Invocation {
        let arguments = self.layout.plugin_arguments(self.budget);
        self.machine.invocation(self.board, self.program, first, &arguments)
    }

    /// An ending for each workload. QEMU works in `folder`.
    pub fn run(&self, folder: &Path) -> Result<Vec<Ending>> {
        let (mut endings, total) = (Vec::new(), self.layout.workloads.len());
        while endings.len() < total {
            let qemu = self.invocation(endings.len());
            let limits = Limits { time: Some(TIME_LIMIT), memory_bytes: None };
            let finished = qemu.clone().in_folder(folder).run(limits)?;
            let (counts, log) = (String::from_utf8_lossy(&finished.stdout), finished.log());
            let checksums = log.lines().filter_map(|line| line.strip_prefix("checksum: "));
            let lines = counts.lines().zip(checksums);
            endings.extend(lines.map_while(|(line, sum)| self.completed(line, sum)).map(Ok));
            if endings.len() < total {
                endings.push(Err(self.why_stopped(&finished).ok_or_else(|| {
                    Error::toolchain(format!("`{qemu}` {}\n{}", finished.fate, log.trim_end()))
                        .help("run again, or pass --no-execute")
                })?));
            }
        }
        endings.truncate(total);
        Ok(endings)
    }

    fn completed(&self, line: &str, checksum: &str) -> Option<Completed> {
        let mut fields = line.split_whitespace();
        let all_instructions = fields.next()?.parse().ok()?;
        let mut counts = BTreeMap::new();
        for field in fields {
            let (address, count) = field.split_once(':')?;
            let (unit, function) = self.layout.owner(address.parse().ok()?);
            *counts.entry((unit, function.to_owned())).or_default() += count.parse::<u64>().ok()?;
        }
        Some(Completed { checksum: format!("0x{checksum}"), all_instructions, counts })
    }

    /// `None` if the program is not to blame.
    fn why_stopped(&self, finished: &Finished) -> Option<String> {
        let log = finished.log();
        match log.lines().find_map(|line| line.strip_prefix("stopped: ")) {
            Some(phrase) => Some(phrase.into()),
            None if finished.stdout.ends_with(b"hang\n") => {
                Some(format!("did not end within {} instructions", self.budget))
            }
            // A core that cannot even enter its fault handler locks up, and QEMU aborts.
            None if log.contains("qemu: fatal:") => Some("faulted".into()),
            None => (finished.fate == Fate::Exited(0)).then(|| "ended the program".into()),
        }
    }
}
