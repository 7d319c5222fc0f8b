//! The columns that describe one compiled function. `docs/metrics.md` defines them.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumCount, EnumString, IntoStaticStr, VariantArray};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumCount,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Metric {
    CodeBytes,
    Instructions,
    LoopInstructions,
    WeightedInstructions,
    Spills,
    Reloads,
    WeightedSpills,
    WeightedReloads,
    Copies,
    CalleeSaved,
    UnusedCalleeSaved,
    StackBytes,
    HardwareLoops,
    Vgprs,
    Agprs,
    Sgprs,
    ScratchBytes,
    Occupancy,
    SgprSpills,
    VgprSpills,
    LongEncodings,
    VccUses,
}

impl Metric {
    /// The column's name.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether values are scaled by block frequency. All others are whole numbers.
    pub fn is_weighted(self) -> bool {
        matches!(self, Self::WeightedInstructions | Self::WeightedSpills | Self::WeightedReloads)
    }
}

/// A value per [`Metric`], each of which may be unknown.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Metrics {
    values: [f64; Metric::COUNT],
    /// A bit per metric, which takes half the memory of an `Option` each.
    known: u32,
}

impl PartialEq for Metrics {
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl Eq for Metrics {}

impl Hash for Metrics {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.bits().hash(hasher)
    }
}

impl Metrics {
    fn bits(&self) -> (u32, [u64; Metric::COUNT]) {
        (self.known, self.values.map(f64::to_bits))
    }

    pub fn get(&self, metric: Metric) -> Option<f64> {
        (self.known & (1 << metric as u32) != 0).then(|| self.values[metric as usize])
    }

    pub fn set(&mut self, metric: Metric, value: impl Into<Option<f64>>) {
        let value = value.into();
        // An empty sum is -0.0, which adding zero keeps out of the tables.
        self.values[metric as usize] = value.unwrap_or_default() + 0.0;
        self.known &= !(1 << metric as u32);
        self.known |= u32::from(value.is_some()) << metric as u32;
    }
}
