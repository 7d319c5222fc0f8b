//! Deals an experiment's units out to shards. No path, name or cache has a say in it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fs;

use itertools::Itertools;
use rayon::prelude::*;

use crate::Result;
use crate::cache::Cache;
use crate::digest::Digest;
use crate::error::IoResultExt;
use crate::experiment::Inputs;
use crate::run::{Bench, Options};
use crate::suite::{LoadedSuite, Module, Unit};
use crate::toolchain::Tool;

/// In the terms of [`Module::cost`]: a line of IR, and starting llc.
const LINE_COST: u64 = 60;
const START_COST: u64 = 8000;

pub struct Split {
    /// The number of each unit's shard, in the order of [`Bench::units`].
    pub owners: Vec<u32>,
    /// For each suite, of what its units hold.
    pub contents: Vec<Digest>,
}

/// Units that must be on one machine.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Bundle<'a> {
    /// A suite's units for one target, which are linked and run.
    Program(&'a str, &'a str),
    /// A suite's sizes of one input, whose compile times are set against each other.
    Series(&'a str),
    Alone(usize),
}

impl Split {
    pub fn of(bench: &Bench, options: Options, shards: u32) -> Result<Self> {
        let weights: Vec<_> = bench.suites.iter().map(|suite| weigh(bench, suite)).try_collect()?;
        let is_timed = bench.experiment.compile_time.is_some();
        let bundles =
            bench.units().enumerate().map(|(place, (LoadedSuite { suite, .. }, unit))| match &unit
                .input
            {
                Ok(input) if options.execute && suite.execute && is_arm(&input.triple) => {
                    Bundle::Program(&suite.name, input.target())
                }
                Ok(_) if is_timed && unit.size.is_some() => Bundle::Series(&suite.name),
                _ => Bundle::Alone(place),
            });
        let costs = weights.iter().flatten().map(|(cost, _)| *cost);
        Ok(Self {
            owners: deal(&bundles.zip(costs).collect_vec(), shards),
            contents: weights.iter().map(Digest::of).collect(),
        })
    }
}

fn is_arm(triple: &str) -> bool {
    crate::triple::backend(triple) == Some("ARM")
}

/// Gives the costliest bundle that is left to the shard that has least so far.
fn deal<B: Ord>(units: &[(B, u64)], shards: u32) -> Vec<u32> {
    let mut bundles = BTreeMap::<_, (u64, Vec<usize>)>::new();
    for (place, (bundle, cost)) in units.iter().enumerate() {
        let (total, places) = bundles.entry(bundle).or_default();
        *total += cost;
        places.push(place);
    }
    let mut loads: BinaryHeap<_> = (1..=shards).map(|number| Reverse((0, number))).collect();
    let mut owners = vec![0; units.len()];
    for (cost, places) in bundles.into_values().sorted_by_key(|(cost, at)| (Reverse(*cost), at[0]))
    {
        let Reverse((load, number)) = &mut *loads.peek_mut().expect("there is a shard");
        *load += cost;
        places.into_iter().for_each(|place| owners[place] = *number);
    }
    owners
}

/// Each unit's cost, and the digest of its code if it has any.
fn weigh(bench: &Bench, suite: &LoadedSuite) -> Result<Vec<(u64, Option<Digest>)>> {
    let disassembler = bench.loader.tool("llvm-dis")?;
    let weigh = |unit: &Unit| match (&unit.input, &suite.suite.inputs) {
        (Err(_), _) => Ok((0, None)),
        (Ok(input), Inputs::Files { .. }) => {
            let (cost, code) = without_paths(&bench.context.cache, &disassembler, &input.module)?;
            Ok((cost, Some(code)))
        }
        // Recipes keep paths out of their IR, and lit tests are the same everywhere.
        (Ok(input), _) => Ok((input.module.cost, Some(input.module.digest))),
    };
    suite.units.par_iter().map(weigh).collect()
}

/// IR from a user's source holds the machine's paths, in its header, strings and debug information.
fn without_paths(cache: &Cache, disassembler: &Tool, module: &Module) -> Result<(u64, Digest)> {
    let key = Digest::of(&(include_str!("split.rs"), disassembler.identity, module.digest));
    cache.remember("inputs", key, || {
        let mut text = fs::read(&module.path).cannot("read", &module.path)?;
        if text.starts_with(b"BC\xC0\xDE") || text.starts_with(b"\xDE\xC0\x17\x0B") {
            let to_text = disassembler.invocation.clone().stdin(&module.path);
            text = to_text.output()?.into_bytes();
        }
        let may_hold_path = |line: &[u8]| {
            matches!(line, [] | [b';' | b'!' | b'@' | b'#', ..])
                || line.starts_with(b"source_filename")
        };
        let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        let (mut cost, mut code) = (START_COST, blake3::Hasher::new());
        for line in lines.filter(|line| !may_hold_path(line)) {
            cost += LINE_COST;
            code.update(line);
        }
        Ok((cost, code.finalize().into()))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn bundles_stay_whole_and_loads_differ_by_at_most_one_bundle(
            units in prop::collection::vec((0..40u8, 0..1000u64), 0..80),
            shards in 1..9u32,
        ) {
            let owners = deal(&units, shards);
            let dealt = || units.iter().zip(&owners);
            let pairs = dealt().map(|((bundle, _), owner)| (bundle, owner)).unique();
            prop_assert!(pairs.map(|(bundle, _)| bundle).all_unique());

            let load = |shard| dealt().filter(|(_, owner)| **owner == shard).map(|(u, _)| u.1).sum();
            let loads: Vec<u64> = (1..=shards).map(load).sorted().collect();
            let bundles = units.iter().copied().into_grouping_map().sum();
            prop_assert_eq!(loads.iter().sum::<u64>(), bundles.values().sum::<u64>());
            let largest = bundles.into_values().max().unwrap_or(0);
            prop_assert!(loads[loads.len() - 1] - loads[0] <= largest);
        }
    }
}
