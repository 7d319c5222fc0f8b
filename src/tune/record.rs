//! All that a tuning found, as plain data. It is saved as tuning.json, and its report starts from it.
//!
//! A new field needs `#[serde(default)]`. Any other change needs a new [`FORMAT_VERSION`], and a
//! reader for the old one.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::compare::{Measure, figures};
use crate::results::{Limit, Name};

pub const FORMAT_VERSION: u32 = 1;

/// For each axis, the place of a value.
pub type Point = Vec<usize>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format_version: u32,
    pub spillbench_version: String,
    pub llvm_version: String,
    pub name: String,
    pub description: String,
    pub experiment: String,
    #[serde(with = "by_name")]
    pub objective: Measure,
    #[serde(with = "by_name")]
    pub against: Measure,
    pub limits: Vec<Limit>,
    pub seed: u64,
    pub searched_suites: Vec<Name>,
    pub held_out_suites: Vec<Name>,
    pub axes: Vec<Axis>,
    /// Whether the budget covered every point.
    pub is_grid: bool,
    /// In the searched suites.
    pub units: usize,
    /// The pairs of a unit and a candidate that the search asked for, cached or not.
    pub compiles: usize,
    /// In the order in which they were tried. The first is today's default.
    pub candidates: Vec<Candidate>,
    /// The best of the search, if it beats today's default there.
    pub winner: Option<usize>,
    /// The winner on each target of the held-out suites.
    pub held_out: Vec<Evidence>,
    pub recommendation: Recommendation,
    pub reason: String,
    pub notes: Vec<String>,
    pub patch: Option<String>,
}

/// An option and its values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub flag: String,
    /// Where it is declared.
    pub file: String,
    /// `None` for a default that no value of the flag is known to give.
    pub values: Vec<Option<String>>,
    /// The place of the default.
    pub today: usize,
    pub is_ordered: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub point: Point,
    pub flags: Vec<String>,
    /// After each part of the searched suites that it ran, over all parts so far.
    pub scores: Vec<Score>,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Finished,
    Dropped,
    /// With the first failure.
    Broken(String),
}

/// Changes against today's default, in percent and signed so that positive is worse.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The mean over the targets, but for `overshoot`, which is their sum.
    pub overall: Figures,
    pub targets: BTreeMap<Name, Figures>,
    pub exceeded_limits: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub objective: Option<f64>,
    pub against: Option<f64>,
    /// How far it is past the limits.
    pub overshoot: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub target: Name,
    pub units: usize,
    pub functions: usize,
    pub figures: Figures,
    /// The ends of the objective's 95% interval, signed as the figures are.
    pub interval: Option<[f64; 2]>,
    pub helped: usize,
    pub hurt: usize,
    /// What was gained and paid, in every metric that a verdict weighs.
    pub phrase: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Recommendation {
    Keep,
    Change,
    /// The flags deserve to be the default, but the patch does not give their code.
    Unconfirmed,
}

impl Axis {
    pub fn label(&self, value: usize) -> &str {
        self.values[value].as_deref().unwrap_or("unset")
    }
}

/// The axes on which a point leaves today's default, each with its place and its value.
pub fn changes<'a>(
    axes: &'a [Axis],
    point: &'a [usize],
) -> impl Iterator<Item = (usize, &'a Axis, &'a str)> {
    let settings = axes.iter().zip(point).enumerate();
    let changed = settings.filter(|(_, (axis, value))| **value != axis.today);
    changed.map(|(index, (axis, &value))| (index, axis, axis.label(value)))
}

impl Candidate {
    /// Its score on all the searched suites.
    pub fn whole(&self) -> Option<&Score> {
        self.scores.last().filter(|_| self.fate == Fate::Finished)
    }

    pub fn is_broken(&self) -> bool {
        matches!(self.fate, Fate::Broken(_))
    }

    pub fn label(&self) -> String {
        if self.flags.is_empty() { "today's default".into() } else { self.flags.join(" ") }
    }
}

/// The finished candidate within the limits that is best by some figures. Of equals, it is the one
/// that changes least, so today's default wins a tie.
pub fn best(
    candidates: &[Candidate],
    figures: impl Fn(&Score) -> Option<&Figures>,
) -> Option<usize> {
    let key = |(index, candidate): (usize, &Candidate)| {
        let figures = figures(candidate.whole()?).filter(|figures| figures.overshoot == 0.0)?;
        Some((figures.objective?, candidate.flags.len(), index))
    };
    let keys = candidates.iter().enumerate().filter_map(key);
    keys.min_by(|a, b| a.partial_cmp(b).expect("figures are finite")).map(|(.., index)| index)
}

impl Record {
    pub fn winning(&self) -> Option<&Candidate> {
        self.winner.map(|winner| &self.candidates[winner])
    }

    pub fn space_size(&self) -> f64 {
        self.axes.iter().map(|axis| axis.values.len() as f64).product()
    }

    /// Whether every place that it holds points at something.
    pub fn is_consistent(&self) -> bool {
        let is_point = |point: &Point| {
            point.len() == self.axes.len()
                && point.iter().zip(&self.axes).all(|(value, axis)| *value < axis.values.len())
        };
        let today = self.axes.iter().map(|axis| axis.today).collect_vec();
        self.candidates.first().is_some_and(|first| first.point == today)
            && self.candidates.iter().all(|candidate| is_point(&candidate.point))
            && self.winner.is_none_or(|winner| winner < self.candidates.len())
    }
}

/// Growth from zero has no percentage, and JSON has no infinity. This stands for both.
pub const FROM_ZERO: f64 = 1e9;

/// A figure as the change in its measure: "-3.1%".
pub fn percent(measure: Measure, harm: Option<f64>) -> String {
    match harm {
        None => "unknown".into(),
        Some(harm) if harm.abs() >= FROM_ZERO / 1000.0 => figures::percent(f64::INFINITY),
        Some(harm) => figures::percent(measure.harm(harm)),
    }
}

mod by_name {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use crate::compare::Measure;

    pub fn serialize<S: Serializer>(measure: &Measure, serializer: S) -> Result<S::Ok, S::Error> {
        measure.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Measure, D::Error> {
        let name = String::deserialize(deserializer)?;
        Measure::named(&name).ok_or_else(|| de::Error::custom(format!("unknown metric {name}")))
    }
}
