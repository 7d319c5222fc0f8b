//! Checks that some shards are all the parts of one run, each once.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Split;
use super::file::ShardFile;
use crate::compile::READER;
use crate::digest::Digest;
use crate::results::Setup;
use crate::run::{Bench, Options};
use crate::{Error, Result};

/// What the shards of a run have in common: a value for each way in which one could differ.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Basis(pub Vec<(String, String)>);

impl Basis {
    pub fn of(bench: &Bench, setup: &Setup, options: Options, split: &Split) -> Result<Self> {
        let mut basis = Self::default();
        let mut add = |difference: &str, label: &str, digest: Digest| {
            basis.0.push((difference.into(), format!("{label} {:.8}", digest.to_string())));
        };
        add("is from another experiment", &setup.name, Digest::of(&setup.experiment));
        add("is from another spillbench", &setup.spillbench_version, *READER);
        for (policy, compiler) in setup.policies.iter().zip(&bench.compilers) {
            // Where a patched llc was built may show in its bytes, so it is known by its makings.
            let llc = match policy.patches.is_empty() {
                true => compiler.llc.identity,
                false => bench.loader.toolchain.stock()?.llc.identity,
            };
            let name = &policy.name;
            let version = format!("llc {}", compiler.version);
            add(&format!("has another compiler for policy `{name}`"), &version, Digest::of(&llc));
            for patch in &policy.patches {
                let difference = format!("has another patch for policy `{name}`");
                add(&difference, &patch.name, Digest::of(&patch.hash));
            }
        }
        for (suite, contents) in bench.suites.iter().zip(&split.contents) {
            let difference = format!("has other inputs in suite `{}`", suite.suite.name);
            add(&difference, &crate::text::count(suite.units.len(), "unit"), *contents);
        }
        let executes = options.execute && bench.suites.iter().any(|suite| suite.suite.execute);
        for (switch, is_on) in [("verify", options.verify), ("execute", executes)] {
            let value = format!("{}--no-{switch}", if is_on { "no " } else { "" });
            basis.0.push(("was run with other options".into(), value));
        }
        Ok(basis)
    }
}

pub(super) fn check(shards: &[ShardFile]) -> Result<()> {
    check_one_run(shards)?;
    check_each_once(shards)?;
    check_shared_work(shards)
}

/// Blames those that differ from most of the others.
fn check_one_run(shards: &[ShardFile]) -> Result<()> {
    let run = |file: &'_ ShardFile| (file.manifest.basis.clone(), file.manifest.shard.count);
    let votes = shards.iter().counts_by(run);
    let Some(usual) = shards.iter().min_by_key(|file| Reverse(votes[&run(file)])) else {
        return Err(Error::input("there is no shard to merge"));
    };
    let complaint = |file: &ShardFile| {
        let mut facts = file.manifest.basis.0.iter().zip(&usual.manifest.basis.0);
        match facts.find(|(own, other)| own != other) {
            Some(((difference, own), (_, other))) => {
                format!("{file} {difference}: {own}, where {usual} has {other}")
            }
            None => format!("{file} is from another split than {usual}"),
        }
    };
    let strays = shards.iter().filter(|file| run(file) != run(usual));
    refuse(strays.map(complaint), "leave those out, or run them again as the others were run")
}

fn check_each_once(shards: &[ShardFile]) -> Result<()> {
    let count = shards[0].manifest.shard.count;
    let copies = shards.iter().into_group_map_by(|file| file.manifest.shard.number);
    let mut complaints = Vec::new();
    for (number, files) in copies.iter().sorted_by_key(|(number, _)| **number) {
        let folders = files.iter().map(|file| file.folder.display()).join(" and ");
        complaints.extend(
            (files.len() > 1).then(|| format!("shard {number}/{count} is doubled: {folders}")),
        );
    }
    let missing = (1..=count).filter(|number| !copies.contains_key(number));
    match missing.map(|number| format!("{number}/{count}")).collect_vec().as_slice() {
        [] => {}
        [one] => complaints.push(format!("shard {one} is missing")),
        many => complaints.push(format!("shards {} are missing", many.join(", "))),
    }
    refuse(complaints.into_iter(), "name each shard's folder once; `run --shard K/N` makes one")
}

/// Each shard checks only a sample of its shared compiles, so a fault in one casts doubt on all.
fn check_shared_work(shards: &[ShardFile]) -> Result<()> {
    let mismatched = shards.iter().flat_map(|file| &file.manifest.mismatched).unique();
    let mismatched = mismatched.collect_vec();
    let complaint = |file: &ShardFile| {
        let policy = mismatched.iter().find(|policy| file.manifest.shared.contains(**policy))?;
        Some(format!("{file} shared compiles of {policy}, which another shard found to be wrong"))
    };
    refuse(shards.iter().filter_map(complaint), "run those again with --plain")
}

fn refuse(mut complaints: impl Iterator<Item = String>, next_step: &str) -> Result<()> {
    match complaints.join("\n") {
        none if none.is_empty() => Ok(()),
        message => Err(Error::input(message).help(next_step)),
    }
}
