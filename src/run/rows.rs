//! Turns a unit's trials into rows of the results.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use internment::ArcIntern;

use super::sharing::Sharing;
use super::trial::{self, Trial};
use super::{Bench, Options};
use crate::Result;
use crate::compile::Compiled;
use crate::digest::Digest;
use crate::experiment::Suite;
use crate::failure::Failure;
use crate::measure::{MeasuredFunction, Unknown};
use crate::metrics::{Metric, Metrics};
use crate::results::{Change, FunctionRow, Name, Origin, Status, UnitRow};
use crate::suite::{Input, LoadedSuite, Unit};

/// By policy and reason: the cells left empty, and in how many functions.
pub type Gaps = BTreeMap<(usize, Unknown), (BTreeSet<Metric>, u64)>;

/// All that a run needs of a unit.
#[derive(Default)]
pub struct UnitReport {
    pub units: Vec<UnitRow>,
    pub functions: Vec<FunctionRow>,
    /// These four are by policy. The first finds a compile's listings in the cache.
    pub texts: Vec<Option<Digest>>,
    pub counters: Vec<BTreeMap<String, u64>>,
    /// The [`Compiled::findings`] of a compile that shared work, and the flags that it never read.
    pub shared: Vec<Option<Digest>>,
    pub unread: Vec<Option<Vec<String>>>,
    pub gaps: Gaps,
}

pub fn report(
    bench: &Bench,
    sharing: &Sharing,
    suite: &LoadedSuite,
    unit: &Unit,
    options: Options,
) -> Result<UnitReport> {
    let target: Name = unit.input.as_ref().map_or("", Input::target).into();
    let row = |policy: &Name| UnitRow {
        suite: suite.suite.name.clone(),
        unit: unit.name.clone(),
        target: target.clone(),
        policy: policy.clone(),
        status: Status::Ok,
        message: String::new(),
        changed: false,
        checks_broken: false,
        log: String::new(),
        command: String::new(),
    };
    let rows = bench.experiment.policies.iter().map(|policy| row(&policy.name));
    let mut report = UnitReport::default();
    match &unit.input {
        Err(refusal) => report.units.extend(rows.map(|row| with_failure(row, refusal))),
        Ok(input) => {
            let trials = trial::all(bench, sharing, input, options)?;
            for (index, (row, trial)) in rows.zip(&trials).enumerate() {
                report.add(index, row, trial, trials[0].outcome.as_ref().ok(), suite.suite, input);
            }
        }
    }
    Ok(report)
}

fn with_failure(row: UnitRow, failure: &Failure) -> UnitRow {
    // llc read the unit from standard input.
    let named = |text: &str| text.replace("<stdin>", &row.unit);
    let (message, log) = (named(&failure.message), named(&failure.log));
    UnitRow { status: failure.status, message, log, command: failure.command.clone(), ..row }
}

impl UnitReport {
    fn add(
        &mut self,
        policy: usize,
        mut row: UnitRow,
        trial: &Trial,
        baseline: Option<&Compiled>,
        suite: &Suite,
        input: &Input,
    ) {
        let compiled = trial.outcome.as_ref().ok();
        self.texts.push(compiled.map(|compiled| compiled.text));
        self.shared.push(compiled.filter(|_| trial.shared.is_some()).map(Compiled::findings));
        // A unit that fails everywhere says nothing either way.
        self.unread
            .extend(baseline.map(|_| trial.shared.as_ref().map(|(_, unread)| unread.clone())));
        self.counters.push(
            baseline.and(compiled).map(|compiled| compiled.counters.clone()).unwrap_or_default(),
        );
        if let (Some(baseline), Some(compiled)) = (baseline, compiled) {
            let any_changed = self.add_functions(
                policy,
                &row,
                [baseline, compiled].map(|compiled| wanted(suite, compiled)),
                input,
            );
            row.changed =
                any_changed || suite.functions.is_empty() && compiled.code != baseline.code;
        }
        if let Some(check) = &trial.broken_check {
            row = UnitRow { status: Status::Ok, checks_broken: true, ..with_failure(row, check) };
        }
        self.units.push(match trial.outcome.as_ref().err().or(trial.unverified.as_ref()) {
            Some(failure) => with_failure(row, failure),
            None => row,
        });
    }

    /// Says whether any function changed.
    fn add_functions(
        &mut self,
        policy: usize,
        unit: &UnitRow,
        [before, after]: [Functions; 2],
        input: &Input,
    ) -> bool {
        let origin = |target: &&str| {
            let [suite, unit, policy] = [&unit.suite, &unit.unit, &unit.policy].map(Name::clone);
            ArcIntern::new(Origin { suite, unit, target: (*target).into(), policy })
        };
        let mut origins = HashMap::new();
        let mut any_changed = false;
        for pair in itertools::merge_join_by(before, after, |(a, _), (b, _)| a.cmp(b)) {
            use itertools::EitherOrBoth::*;
            let (function, change, metrics) = match pair {
                Both((_, old), (_, new)) => {
                    (new, new.fingerprint.change_from(&old.fingerprint), new.metrics)
                }
                Right((_, new)) => (new, Change::Added, new.metrics),
                Left((_, old)) => (old, Change::Removed, Metrics::default()),
            };
            any_changed |= change != Change::Same;
            if change != Change::Removed {
                self.add_gaps(policy, function);
            }
            let target = input.target_of(&function.ir_name);
            self.functions.push(FunctionRow {
                origin: origins.entry(target).or_insert_with_key(origin).clone(),
                function: function.symbol.as_str().into(),
                change,
                metrics: metrics.into(),
            });
        }
        any_changed
    }

    fn add_gaps(&mut self, policy: usize, function: &MeasuredFunction) {
        for (index, (metric, why)) in function.unknown.iter().enumerate() {
            let (metrics, functions) = self.gaps.entry((policy, *why)).or_default();
            metrics.insert(*metric);
            *functions +=
                u64::from(function.unknown[..index].iter().all(|(_, earlier)| earlier != why));
        }
    }
}

type Functions<'a> = BTreeMap<&'a str, &'a MeasuredFunction>;

fn wanted<'a>(suite: &Suite, compiled: &'a Compiled) -> Functions<'a> {
    let is_wanted = |symbol: &str| {
        suite.functions.is_empty() || suite.functions.iter().any(|pattern| pattern.matches(symbol))
    };
    compiled
        .functions
        .iter()
        .map(|function| (function.symbol.as_str(), function))
        .filter(|(symbol, _)| is_wanted(symbol))
        .collect()
}
