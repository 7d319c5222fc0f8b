//! Groups the units that need a reader's attention by their cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::Report;
use crate::compare::Outcome;
use crate::compare::figures::list;
use crate::results::{Status, UnitRow};

/// In order of urgency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Broken,
    LeftOut,
    ChecksBroken,
    Unverified,
    Skipped,
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Broken => "Broken by a policy",
            Self::LeftOut => "Left out, as the baseline fails",
            Self::ChecksBroken => "Lit checks to update",
            Self::Unverified => "Not verified",
            Self::Skipped => "Skipped",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Broken => "The baseline compiles these. They are not in that policy's totals.",
            Self::LeftOut => "These are no policy's fault, and are in no policy's totals.",
            Self::ChecksBroken => "Their CHECK lines pass on the baseline only. That is no fault.",
            Self::Unverified => "Measured, but the verifier ran out of time. That is no fault.",
            Self::Skipped => "These were not compiled.",
        }
    }

    /// What all policies share is listed once, from the baseline's row.
    fn of(row: &UnitRow, outcome: Outcome, is_baseline: bool) -> Option<Self> {
        match outcome {
            Outcome::Broken => Some(Self::Broken),
            Outcome::LeftOut => is_baseline.then_some(Self::LeftOut),
            Outcome::Skipped => is_baseline.then_some(Self::Skipped),
            Outcome::Compared if row.status == Status::Unverified => Some(Self::Unverified),
            Outcome::Compared => None,
        }
    }
}

/// Rows with one cause. There is at least one.
pub(super) struct Group<'a> {
    pub rows: Vec<&'a UnitRow>,
}

impl Group<'_> {
    /// The status and the first row's message.
    pub fn cause(&self) -> String {
        match self.rows[0] {
            UnitRow { status: Status::Ok, .. } => "FileCheck fails".into(),
            UnitRow { status, message, .. } if message.is_empty() => status.to_string(),
            UnitRow { status: Status::Skipped, message, .. } => message.clone(),
            UnitRow { status, message, .. } => format!("{status}: {message}"),
        }
    }

    pub fn policies(&self) -> String {
        list(self.rows.iter().map(|row| &row.policy).unique(), 3)
    }

    pub fn units(&self) -> usize {
        self.rows.iter().unique_by(|row| (&row.suite, &row.unit)).count()
    }
}

/// The groups of each kind, largest first.
pub(super) fn grouped<'a>(report: Report<'a>) -> BTreeMap<Kind, Vec<Group<'a>>> {
    let mut causes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (row, &outcome) in report.results.units.iter().zip(&report.comparison.outcomes) {
        if let Some(kind) = Kind::of(row, outcome, row.policy == report.baseline().name) {
            causes.entry((kind, row.status, general(&row.message))).or_default().push(row);
        }
        if row.checks_broken && outcome == Outcome::Compared {
            let policy = row.policy.to_string();
            causes.entry((Kind::ChecksBroken, Status::Ok, policy)).or_default().push(row);
        }
    }
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((kind, ..), rows) in causes.into_iter().sorted_by_key(|(_, rows)| Reverse(rows.len())) {
        kinds.entry(kind).or_default().push(Group { rows });
    }
    kinds
}

/// A message without the paths, functions and numbers that tell one case from the next.
fn general(message: &str) -> String {
    static PARTICULARS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[^ ]*/[^ ]*|function:? [^ ]+|@[^ ]+|(?-u:\b)(0x[0-9a-f]+|t?[0-9]+)(?-u:\b)")
            .expect("the pattern is valid")
    });
    PARTICULARS.replace_all(message, "").into_owned()
}
