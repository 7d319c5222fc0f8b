//! A list of llc flags, read as llc reads it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Flags whose value may be the next word. llc lets any flag with a value do so; these are the ones
/// that we read or remove.
const TAKE_A_VALUE: [&str; 19] = [
    "o",
    "x",
    "mtriple",
    "march",
    "mcpu",
    "mattr",
    "filetype",
    "run-pass",
    "passes",
    "start-before",
    "start-after",
    "stop-before",
    "stop-after",
    "pass-remarks-output",
    "pass-remarks-filter",
    "pass-remarks-format",
    "debug-pass",
    "debug-only",
    "target-abi",
];

/// Flags that run only a part of the pipeline.
pub const STARTS_LATE: [&str; 4] = ["run-pass", "passes", "start-before", "start-after"];
pub const STOPS_EARLY: [&str; 2] = ["stop-before", "stop-after"];

/// Flags that decide what llc writes and where. Measuring needs to set these itself.
pub const OUTPUT: [&str; 12] = [
    "o",
    "filetype",
    "asm-verbose",
    "pass-remarks-output",
    "pass-remarks-filter",
    "pass-remarks-format",
    "pass-remarks-hotness-threshold",
    "debug-pass",
    "info-output-file",
    "x86-asm-syntax",
    "output-asm-variant",
    "pgo-analysis-map",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LlcFlags(pub Vec<String>);

struct Flag<'a> {
    name: &'a str,
    value: Option<&'a str>,
    words: Range<usize>,
}

impl LlcFlags {
    fn flags(&self) -> impl Iterator<Item = Flag<'_>> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let start = next;
            let word = self.0.get(start)?;
            let text = word.strip_prefix("--").or(word.strip_prefix('-')).unwrap_or_default();
            let (name, mut value) =
                text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
            next += 1;
            if value.is_none() && TAKE_A_VALUE.contains(&name) && next < self.0.len() {
                value = Some(&self.0[next]);
                next += 1;
            }
            Some(Flag { name, value, words: start..next })
        })
    }

    /// Each value given to a flag, named without its dashes.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.flags().filter(move |flag| flag.name == name).filter_map(|flag| flag.value)
    }

    /// The last value, which is the one that counts.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).last()
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        let last = self.flags().filter(|flag| flag.name == name).last()?;
        Some(!matches!(last.value, Some("0" | "false" | "False" | "FALSE")))
    }

    /// The first of `names` that is given.
    pub fn find(&self, names: &[&str]) -> Option<&str> {
        self.flags().map(|flag| flag.name).find(|name| names.contains(name))
    }

    pub fn without(&self, names: &[&str]) -> Self {
        let kept = self.flags().filter(|flag| !names.contains(&flag.name));
        Self(kept.flat_map(|flag| &self.0[flag.words]).cloned().collect())
    }

    pub fn and(&self, more: &Self) -> Self {
        Self([self.0.as_slice(), &more.0].concat())
    }

    /// The words that may name a file that llc reads, such as a profile or a plugin.
    pub fn possible_paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|word| match word.strip_prefix('-') {
            Some(flag) => flag.split_once('=').map(|(_, value)| value),
            None => Some(word.trim_start_matches('@')),
        })
    }

    pub fn is_partial_pipeline(&self) -> bool {
        self.find(&STARTS_LATE).or(self.find(&STOPS_EARLY)).is_some()
    }
}
