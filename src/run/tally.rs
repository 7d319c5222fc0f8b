//! Adds up the units' reports as they arrive, so that a run holds little but its rows.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Bench;
use super::rows::{Gaps, UnitReport};
use crate::digest::Digest;
use crate::results::{FunctionRow, Gap, Name, Names, Results, Setup};
use crate::shard::OptionReads;

/// A digest, if there is one, by unit and then by policy.
pub type Digests = Vec<Vec<Option<Digest>>>;

pub struct Tally {
    /// Each unit's [`UnitReport::texts`] and [`UnitReport::shared`].
    pub texts: Digests,
    pub shared: Digests,
    pub reads: OptionReads,
    rows: Results,
    symbols: Names,
    /// By policy.
    counters: Vec<BTreeMap<String, u64>>,
    gaps: Gaps,
}

impl Tally {
    pub fn new(bench: &Bench) -> Self {
        let by_unit = vec![Vec::new(); bench.units().count()];
        Self {
            texts: by_unit.clone(),
            shared: by_unit,
            reads: OptionReads::default(),
            rows: Results::default(),
            symbols: Names::default(),
            counters: vec![BTreeMap::new(); bench.compilers.len()],
            gaps: Gaps::new(),
        }
    }

    /// `place` is the unit's in [`Bench::units`].
    pub fn add(&mut self, bench: &Bench, place: usize, suite: &Name, report: UnitReport) {
        (self.texts[place], self.shared[place]) = (report.texts, report.shared);
        self.rows.units.extend(report.units);
        let share =
            |row: FunctionRow| FunctionRow { function: self.symbols.share(&row.function), ..row };
        self.rows.functions.extend(report.functions.into_iter().map(share));
        for (policy, unread) in bench.experiment.policies.iter().zip(&report.unread) {
            self.reads.add(suite, &policy.flags.0, unread.as_deref());
        }
        for (totals, counters) in self.counters.iter_mut().zip(report.counters) {
            for (name, count) in counters {
                *totals.entry(name).or_default() += count;
            }
        }
        for (key, (metrics, functions)) in report.gaps {
            let total = self.gaps.entry(key).or_default();
            total.0.extend(metrics);
            total.1 += functions;
        }
    }

    /// The policies that shared work on any unit.
    pub fn sharers(&self) -> BTreeSet<usize> {
        self.shared.iter().flat_map(|unit| unit.iter().positions(Option::is_some)).collect()
    }

    /// The results so far, and [`Self::texts`]. The counters and gaps go into `setup`.
    pub fn finish(self, bench: &Bench, mut setup: Setup) -> (Results, Digests) {
        for (policy, counters) in setup.policies.iter_mut().zip(self.counters) {
            policy.counters = counters;
        }
        for ((policy, why), (metrics, functions)) in self.gaps {
            setup.gaps.push(Gap {
                policy: setup.policies[policy].name.clone(),
                metrics: metrics.into_iter().collect(),
                reason: why.reason().into(),
                functions,
            });
        }
        super::sort_gaps(&mut setup);
        let mut results = Results { setup, ..self.rows };
        let names = bench.units().map(|(suite, unit)| (&suite.suite.name, &unit.name));
        results.sort_by_unit(&names.zip(0..).collect());
        (results, self.texts)
    }
}
