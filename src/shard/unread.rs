//! Which of the policies' options each suite made llc read, in a form that shards can add up.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::results::{Name, Setup};

/// Each option and suite for which some compile read the option, or was not watched.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OptionReads(BTreeSet<(String, Name)>);

impl OptionReads {
    /// Adds a compile under `flags`. Only one that shared work knows which it left `unread`.
    pub fn add(&mut self, suite: &Name, flags: &[String], unread: Option<&[String]>) {
        let read = flags.iter().filter(|flag| !unread.unwrap_or_default().contains(flag));
        self.0.extend(read.map(|flag| (option_of(flag).to_owned(), suite.clone())));
    }

    pub fn join(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// A sentence for each option that some suites never made llc read.
    pub fn notes(&self, setup: &Setup) -> Vec<String> {
        let flags = setup.policies.iter().flat_map(|policy| &policy.flags);
        let sentence = |option: &str| {
            let suites = (setup.suites.iter().map(|suite| suite.name.clone()))
                .filter(|suite| !self.0.contains(&(option.to_owned(), suite.clone())))
                .sorted()
                .collect_vec();
            let subject = if suites.len() == 1 { "that suite" } else { "those suites" };
            let names = suites.iter().join(", ");
            (!suites.is_empty()).then(|| {
                format!("llc never read {option} on {names}, so {subject} cannot judge it.")
            })
        };
        flags.map(|flag| option_of(flag)).sorted().dedup().filter_map(sentence).collect()
    }
}

fn option_of(flag: &str) -> &str {
    flag.split('=').next().unwrap_or(flag)
}
