//! One experiment on many machines: each runs a shard, and the shards are merged.
//! See `docs/clusters.md`.

mod agreement;
mod file;
mod merge;
mod split;
mod unread;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use self::agreement::Basis;
pub use self::file::{FILE, write};
pub use self::merge::{merge, read_alone};
pub use self::split::Split;
pub use self::unread::OptionReads;
use crate::results::Name;

/// Each shard loads every suite, so more than this would spend their time on little else.
pub const MOST_SHARDS: u32 = 1000;

/// `K/N`: the Kth of N, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub number: u32,
    pub count: u32,
}

/// What a merge must know of a shard, besides its results.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub shard: Shard,
    pub basis: Basis,
    /// The place of each of its units among all those of the experiment.
    pub places: Vec<usize>,
    /// The suites that keep only some functions.
    pub filtered_suites: BTreeSet<Name>,
    /// The passes that `[compile_time]` names.
    #[serde(default)]
    pub timed_passes: Vec<String>,
    /// The policies whose rows come from shared compiles.
    pub shared: BTreeSet<Name>,
    /// Those whose shared compiles differed from plain ones, and were thrown away.
    pub mismatched: BTreeSet<Name>,
    pub option_reads: OptionReads,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |(k, n): (&str, &str)| k.parse().ok().zip(n.parse().ok());
        match text.split_once('/').and_then(parse) {
            Some((_, count)) if count > MOST_SHARDS => {
                Err(format!("the most is {MOST_SHARDS} shards"))
            }
            Some((number, count)) if (1..=count).contains(&number) => Ok(Self { number, count }),
            _ => Err("write K/N with K from 1 to N, as in 1/4".into()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn only_a_shard_that_exists_is_accepted(number in 0..1100u32, count in 0..1100u32) {
            let exists = 1 <= number && number <= count && count <= MOST_SHARDS;
            let shard = Shard { number, count };
            prop_assert_eq!(shard.to_string().parse().ok(), exists.then_some(shard));
        }
    }
}
