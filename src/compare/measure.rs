//! What is compared: each metric and two sums of metrics, with how each is to be read.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use strum::VariantArray;

use crate::metrics::{Metric, Metrics};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    Of(Metric),
    SpillCode,
    WeightedSpillCode,
}

/// How the geomean of a measure treats zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ratio {
    /// Zero is rare, and a function that has it is left out.
    Plain,
    /// Zero is common, so both sides gain one: the frequency of the function's entry.
    PlusOne,
}

impl From<Metric> for Measure {
    fn from(metric: Metric) -> Self {
        Self::Of(metric)
    }
}

impl Measure {
    pub fn all() -> impl Iterator<Item = Self> {
        let metrics = Metric::VARIANTS.iter().copied().map(Self::Of);
        metrics.chain([Self::SpillCode, Self::WeightedSpillCode]).sorted()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Of(metric) => metric.name(),
            Self::SpillCode => "spills_and_reloads",
            Self::WeightedSpillCode => "weighted_spills_and_reloads",
        }
    }

    pub fn names() -> &'static [&'static str] {
        static NAMES: LazyLock<Vec<&str>> =
            LazyLock::new(|| Measure::all().map(Measure::name).collect());
        &NAMES
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|measure| measure.name() == name)
    }

    /// What it counts, as it reads after "more" or "fewer".
    pub fn noun(self) -> String {
        match self {
            Self::Of(Metric::CodeBytes) => "bytes of code".into(),
            Self::Of(Metric::WeightedInstructions) => "loop-weighted instructions".into(),
            Self::Of(Metric::StackBytes) => "bytes of stack".into(),
            Self::Of(Metric::Vgprs) => "VGPRs".into(),
            _ => self.name().replace('_', " "),
        }
    }

    pub fn value(self, metrics: &Metrics) -> Option<f64> {
        let sum = |a, b| Some(metrics.get(a)? + metrics.get(b)?);
        let value = match self {
            Self::Of(metric) => metrics.get(metric),
            Self::SpillCode => sum(Metric::Spills, Metric::Reloads),
            Self::WeightedSpillCode => sum(Metric::WeightedSpills, Metric::WeightedReloads),
        };
        value.filter(|value| value.is_finite())
    }

    pub fn is_weighted(self) -> bool {
        match self {
            Self::Of(metric) => metric.is_weighted(),
            Self::SpillCode => false,
            Self::WeightedSpillCode => true,
        }
    }

    /// A compare that can name `vcc` takes the short encoding, so more uses of it are better.
    pub fn more_is_better(self) -> bool {
        matches!(self, Self::Of(Metric::Occupancy | Metric::HardwareLoops | Metric::VccUses))
    }

    /// `change`, signed so that positive is worse.
    pub fn harm(self, change: f64) -> f64 {
        if self.more_is_better() { -change } else { change }
    }

    /// Whether a function that does not exist has none of it.
    /// AMDGPU's resources already include those of callees.
    pub(super) fn is_additive(self) -> bool {
        use Metric::*;
        !matches!(self, Self::Of(Vgprs | Agprs | Sgprs | ScratchBytes | Occupancy))
    }

    /// `None` for counts that are often zero, which have no geomean.
    pub(super) fn ratio(self) -> Option<Ratio> {
        use Metric::*;
        match self {
            Self::Of(CodeBytes | Instructions | WeightedInstructions) => Some(Ratio::Plain),
            Self::Of(Vgprs | Sgprs | Occupancy) => Some(Ratio::Plain),
            _ => self.is_weighted().then_some(Ratio::PlusOne),
        }
    }
}

/// The order of the metrics, with each sum after its parts.
impl Ord for Measure {
    fn cmp(&self, other: &Self) -> Ordering {
        let place = |measure: &Self| match *measure {
            Self::Of(metric) => (metric, false),
            Self::SpillCode => (Metric::Reloads, true),
            Self::WeightedSpillCode => (Metric::WeightedReloads, true),
        };
        place(self).cmp(&place(other))
    }
}

impl PartialOrd for Measure {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Serialize for Measure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Measure {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| de::Error::unknown_variant(&name, Self::names()))
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
