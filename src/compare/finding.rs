//! What one policy did on each target, on all together, and in each suite.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use polars::prelude::PolarsResult;
use serde::Serialize;

use super::outcome::{Outcome, Trial};
use super::statistic::{self, FEWEST_UNITS_FOR_INTERVAL};
use super::sums::{self, Sums};
use super::{Executed, Measure, Pair, Statistic, Verdict};
use crate::results::{Change, FunctionRow, Name};

/// How much was compared, and how much of it changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Reach {
    pub units: usize,
    /// Units that fail under this policy alone. They are in no other figure.
    pub broken_units: usize,
    /// Units whose output changed though no function row did, such as partial pipelines.
    pub other_changed_units: usize,
    pub functions: usize,
    pub changed_functions: usize,
    pub changes: BTreeMap<Change, usize>,
}

impl Reach {
    fn of(trials: &[&Trial], pairs: &[&(&Trial, Pair)], scope: &Scope) -> Self {
        let having = |outcome| trials.iter().filter(move |trial| trial.outcome == outcome);
        let units = having(Outcome::Compared).copied().chain(pairs.iter().map(|(trial, _)| *trial));
        let changes = pairs.iter().map(|(_, pair)| scope.rows[pair.row].change).counts();
        Self {
            units: units.unique_by(|trial| trial.unit).count(),
            broken_units: having(Outcome::Broken).count(),
            other_changed_units: having(Outcome::Compared)
                .filter(|trial| trial.row.changed && !scope.with_changes.contains(&trial.unit))
                .count(),
            functions: pairs.len(),
            changed_functions: pairs.len() - changes.get(&Change::Same).unwrap_or(&0),
            changes: changes.into_iter().collect(),
        }
    }

    pub fn count(&self, change: Change) -> usize {
        self.changes.get(&change).copied().unwrap_or(0)
    }

    pub fn code_changed(&self) -> bool {
        self.changed_functions + self.other_changed_units > 0
    }

    /// Whether too little changed to say much of the policy: under 1% of the functions,
    /// or under ten that are also under a tenth.
    pub fn is_slight(&self) -> bool {
        let changed = self.changed_functions;
        changed * 100 < self.functions || (changed < 10 && changed * 10 < self.functions)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// Empty for the finding over all targets.
    pub target: Name,
    pub verdict: Verdict,
    /// What was gained and what was paid, as part of a sentence.
    pub phrase: String,
    #[serde(flatten)]
    pub reach: Reach,
    /// A measure that is not known for any function has no entry.
    pub metrics: BTreeMap<Measure, Statistic>,
    /// Only on a target whose code was run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executed: Option<Executed>,
}

impl Finding {
    pub fn get(&self, measure: impl Into<Measure>) -> Option<&Statistic> {
        self.metrics.get(&measure.into())
    }

    /// `sums` has each measure's sums per unit.
    fn new(target: Name, reach: Reach, sums: &[(Measure, &[Sums])]) -> Self {
        let paired = reach.functions - reach.count(Change::Added) - reach.count(Change::Removed);
        let metrics = (sums.iter().map(|&(measure, units)| (measure, units.iter().sum::<Sums>())))
            // One-sided functions alone are no total of a measure that the others lack.
            .filter(|(_, sums)| sums.known > 0.0 || (paired == 0 && sums.one_sided > 0.0))
            .map(|(measure, sums)| (measure, Statistic::new(measure, &sums)))
            .collect();
        Self {
            target,
            verdict: Verdict::Unclear,
            phrase: String::new(),
            reach,
            metrics,
            executed: None,
        }
    }

    fn add_intervals(&mut self, sums: &[(Measure, &[Sums])]) {
        let wanted = |(measure, units): &(Measure, &[Sums])| {
            let known = units.iter().filter(|unit| unit.known + unit.one_sided > 0.0).count();
            known >= FEWEST_UNITS_FOR_INTERVAL && self.get(*measure).is_some_and(Statistic::moved)
        };
        let sums = sums.iter().copied().filter(wanted).collect_vec();
        for ((measure, _), interval) in sums.iter().zip(statistic::intervals(&sums)) {
            self.metrics.entry(*measure).and_modify(|found| found.interval = Some(interval));
        }
    }
}

/// One policy's units, and its functions in those that were compared.
pub(super) struct Scope<'a> {
    rows: &'a [FunctionRow],
    trials: &'a [Trial<'a>],
    pairs: &'a [(&'a Trial<'a>, Pair)],
    /// The units in which a function changed.
    with_changes: HashSet<usize>,
}

impl<'a> Scope<'a> {
    pub fn new(
        rows: &'a [FunctionRow],
        trials: &'a [Trial<'a>],
        pairs: &'a [(&'a Trial<'a>, Pair)],
    ) -> Self {
        let changed = pairs.iter().filter(|(_, pair)| rows[pair.row].change != Change::Same);
        Self { rows, trials, pairs, with_changes: changed.map(|(trial, _)| trial.unit).collect() }
    }

    pub fn suites(&self) -> BTreeMap<Name, Reach> {
        self.reach_by(|trial| &trial.row.suite, |(trial, _)| &trial.row.suite)
    }

    /// The finding over all targets, and one for each. They have no verdicts yet.
    pub fn findings(&self) -> PolarsResult<(Finding, Vec<Finding>)> {
        let key = |pair: &(&'a Trial<'a>, Pair)| (self.target(pair), pair.0.unit);
        let groups = self.pairs.iter().map(key).dedup().sorted().dedup().collect_vec();
        let group = |pair| groups.partition_point(|group| *group < key(pair)) as u32;
        let grouped = self.pairs.iter().map(|pair| (group(pair), pair.1)).collect_vec();
        let known = |measure: &Measure| {
            let mut sides = self.pairs.iter().flat_map(|(_, pair)| pair.sides(self.rows)).flatten();
            sides.any(|metrics| measure.value(metrics).is_some())
        };
        let measures = Measure::all().filter(known).collect_vec();
        let sums = sums::aggregate(self.rows, &grouped, groups.len(), &measures)?;
        let sums_in = |range: std::ops::Range<usize>| {
            measures.iter().copied().zip(sums.iter().map(|sums| &sums[range.clone()])).collect_vec()
        };

        let targets = self.reach_by(|trial| &trial.baseline.target, |pair| self.target(pair));
        let targets = targets.into_iter().map(|(target, reach)| {
            let start = groups.partition_point(|group| *group.0 < target);
            let sums = sums_in(start..groups.partition_point(|group| *group.0 <= target));
            let mut finding = Finding::new(target, reach, &sums);
            finding.add_intervals(&sums);
            finding
        });
        // Targets mostly compile the same files, so there is no interval across them.
        let all =
            Reach::of(&self.trials.iter().collect_vec(), &self.pairs.iter().collect_vec(), self);
        Ok((Finding::new("".into(), all, &sums_in(0..groups.len())), targets.collect()))
    }

    /// A policy may choose another CPU. Its functions still count under the baseline's.
    fn target(&self, (trial, pair): &(&'a Trial<'a>, Pair)) -> &'a Name {
        let own = &self.rows[pair.row].origin.target;
        match pair.baseline() {
            Some(baseline) => &self.rows[baseline].origin.target,
            None if *own == trial.row.target => &trial.baseline.target,
            None => own,
        }
    }

    fn reach_by(
        &self,
        of_trial: impl Fn(&Trial<'a>) -> &'a Name,
        of_pair: impl Fn(&(&'a Trial<'a>, Pair)) -> &'a Name,
    ) -> BTreeMap<Name, Reach> {
        let mut parts: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for trial in self.trials {
            if matches!(trial.outcome, Outcome::Compared | Outcome::Broken) {
                parts.entry(of_trial(trial)).or_default().0.push(trial);
            }
        }
        for pair in self.pairs {
            parts.entry(of_pair(pair)).or_default().1.push(pair);
        }
        (parts.into_iter())
            .map(|(name, (trials, pairs))| (name.clone(), Reach::of(&trials, &pairs, self)))
            .collect()
    }
}
