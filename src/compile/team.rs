//! Policies that one worker can serve, and the options in which they differ.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI8, Ordering::Relaxed};

use itertools::Itertools;

use super::Workshop;
use super::worker::{MOST_PAGES, PageSet, Plan, Workers};
use crate::digest::Digest;
use crate::llc_flags::LlcFlags;
use crate::toolchain::Compiler;
use crate::{Error, Result};

pub struct Team {
    pub(super) workers: Workers,
    /// The flags that all members start with.
    pub common: LlcFlags,
    pub pages: Vec<u64>,
    pub members: Vec<Member>,
    /// Positive while few recent units have needed a fork.
    calm: AtomicI8,
    /// Whether each module needed one the last time, as it likely will under a test's next RUN line.
    forked: Mutex<HashMap<Digest, bool>>,
}

pub struct Member {
    /// Its place in the experiment.
    pub policy: usize,
    /// Its flags after the common ones, and the pages that each writes.
    pub flags: Vec<String>,
    pub pages: Vec<PageSet>,
}

impl Member {
    pub fn all_pages(&self) -> PageSet {
        self.pages.iter().fold(0, |all, pages| all | pages)
    }
}

impl Team {
    /// Takes in each policy all of whose options can be watched.
    pub fn form(
        workshop: &Workshop,
        worker: Compiler,
        policies: &[(usize, &LlcFlags)],
    ) -> Result<Self> {
        let workers = Workers::new(worker);
        let first = policies.first().map_or(&[][..], |(_, flags)| &flags.0);
        let is_common =
            |at: &usize| policies.iter().all(|(_, flags)| flags.0.get(*at) == Some(&first[*at]));
        let common = (0..first.len()).take_while(is_common).count();
        let distinct = policies
            .iter()
            .flat_map(|(_, flags)| &flags.0[common..])
            .map(String::as_str)
            .unique()
            .collect_vec();
        let written: HashMap<_, _> =
            distinct.iter().copied().zip(probe(workshop, &workers, &distinct)?).collect();

        let mut team = Self {
            workers,
            common: LlcFlags(first[..common].to_vec()),
            pages: Vec::new(),
            members: Vec::new(),
            calm: AtomicI8::new(0),
            forked: Mutex::default(),
        };
        for (policy, flags) in policies {
            let flags = &flags.0[common..];
            let own = flags
                .iter()
                .map(|flag| written.get(flag.as_str())?.as_deref())
                .collect::<Option<Vec<_>>>();
            // A word that is no flag is the value of the one before it, or a file of more flags.
            let Some(own) = own.filter(|_| flags.iter().all(|flag| flag.starts_with('-'))) else {
                continue;
            };
            let pages = team
                .pages
                .iter()
                .chain(own.iter().copied().flatten())
                .copied()
                .unique()
                .collect_vec();
            if pages.len() <= MOST_PAGES {
                let set = |own: &&[u64]| {
                    pages
                        .iter()
                        .positions(|page| own.contains(page))
                        .fold(0, |set, bit| set | 1 << bit)
                };
                team.members.push(Member {
                    policy: *policy,
                    flags: flags.to_vec(),
                    pages: own.iter().map(set).collect(),
                });
                team.pages = pages;
            }
        }
        Ok(team)
    }

    pub(super) fn expects_no_fork(&self, module: Digest) -> bool {
        let forked = self.forked.lock().ok().and_then(|forked| forked.get(&module).copied());
        forked.map_or(self.calm.load(Relaxed) > 0, |forked| !forked)
    }

    /// Having to start again costs about twice what going without a fork saves.
    pub(super) fn note_unit(&self, module: Digest, needed_fork: bool) {
        let _ = self.forked.lock().map(|mut forked| forked.insert(module, needed_fork));
        let step = |calm: i8| Some((calm + if needed_fork { -2 } else { 1 }).clamp(-8, 8));
        let _ = self.calm.fetch_update(Relaxed, Relaxed, step);
    }
}

/// The pages that each flag writes, or `None` where the worker cannot watch it.
fn probe(workshop: &Workshop, workers: &Workers, flags: &[&str]) -> Result<Vec<Option<Vec<u64>>>> {
    if flags.is_empty() {
        return Ok(Vec::new());
    }
    let llc = &workers.compiler.llc;
    workshop.cache.remember("builds/probes", Digest::of(&(llc.identity, flags)), || {
        let scratch = workshop.cache.scratch()?;
        let plan = Plan { probes: flags, ..Plan::default() };
        let printed = (workers.run(&plan, &llc.invocation, scratch.path()))
            .ok_or_else(|| Error::toolchain("the worker does not run"))?;
        let lines = String::from_utf8_lossy(&printed.stdout);
        // A flag such as -help prints lines of its own, and then none can be matched to its flag.
        let pages: Option<Vec<_>> =
            lines.lines().map(|line| serde_json::from_str(line).ok()).collect();
        Ok(pages.filter(|pages| pages.len() == flags.len()).unwrap_or_default())
    })
}
