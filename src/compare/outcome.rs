//! Which units count, and whose fault a failure is.

use std::collections::HashMap;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::results::{Results, Status, UnitRow};

/// What a unit's status under a policy means, given its status under the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Outcome {
    Compared,
    Skipped,
    /// The baseline fails on it, so it is nobody's fault and in nobody's totals.
    LeftOut,
    /// It fails under this policy alone.
    Broken,
}

impl Outcome {
    fn of(baseline: Status, policy: Status) -> Self {
        match (baseline, policy) {
            _ if baseline.is_failure() => Self::LeftOut,
            (Status::Skipped, _) | (_, Status::Skipped) => Self::Skipped,
            _ if policy.is_failure() => Self::Broken,
            _ => Self::Compared,
        }
    }
}

/// A unit under one policy.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    /// The same number under every policy.
    pub unit: usize,
    pub row: &'a UnitRow,
    pub baseline: &'a UnitRow,
    pub outcome: Outcome,
}

/// One per row of `results.units`.
pub(super) fn trials(results: &Results) -> Result<Vec<Trial<'_>>> {
    let baseline = results.setup.policies.first().map(|policy| &policy.name);
    let baselines: HashMap<_, _> = (results.units.iter().enumerate())
        .filter(|(_, row)| Some(&row.policy) == baseline)
        .map(|(unit, row)| ((&row.suite, &row.unit), (unit, row)))
        .collect();
    let trials = results.units.iter().map(|row| {
        let &(unit, baseline) =
            baselines.get(&(&row.suite, &row.unit)).ok_or_else(|| incomplete(&row.unit))?;
        Ok(Trial { unit, row, baseline, outcome: Outcome::of(baseline.status, row.status) })
    });
    trials.collect()
}

pub(super) fn incomplete(unit: &str) -> Error {
    Error::input(format!("the results lack a row for {unit}")).help("run the experiment again")
}
