//! What a policy did to one measure on one target. `docs/verdicts.md` defines the figures.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::Serialize;

use super::Measure;
use super::figures;
use super::measure::Ratio;
use super::sums::Sums;

/// With fewer units, a bootstrap's interval is much too narrow.
pub const FEWEST_UNITS_FOR_INTERVAL: usize = 10;
const RESAMPLES: usize = 1000;
/// The resamples that a 95% interval leaves out at each end.
const TAIL: usize = RESAMPLES / 40;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Statistic {
    #[serde(skip)]
    pub measure: Measure,
    /// The functions that the totals cover.
    pub functions: usize,
    pub before: f64,
    pub after: f64,
    /// The totals over the functions whose value changed.
    pub changed_before: f64,
    pub changed_after: f64,
    /// The total of the changes for the better, and of those for the worse.
    pub gains: f64,
    pub losses: f64,
    pub helped: usize,
    pub hurt: usize,
    /// Functions that left zero, and that reached it.
    pub started: usize,
    pub stopped: usize,
    /// Infinite if the total was zero and grew.
    pub total_percent: f64,
    pub geomean_percent: Option<f64>,
    /// The headline: the geomean of a weighted measure, and the total of any other.
    pub percent: f64,
    pub interval: Option<Interval>,
}

/// A 95% interval, in percent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn excludes_zero(self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }
}

impl std::fmt::Display for Interval {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let end = |end: f64| if end.is_finite() { figures::percent(end) } else { "+∞".into() };
        write!(f, "{} to {}", end(self.low), end(self.high))
    }
}

/// A way to state a change as a quotient of two sums over units.
#[derive(Clone, Copy)]
enum Estimator {
    Total,
    Geomean(Ratio),
}

impl Estimator {
    fn terms(self, sums: &Sums) -> [f64; 2] {
        match self {
            Self::Total => [sums.rise - sums.fall, sums.paired_before + sums.removed],
            Self::Geomean(Ratio::Plain) => [sums.log_ratio, sums.nonzero - sums.stopped],
            Self::Geomean(Ratio::PlusOne) => [sums.log_ratio, sums.nonzero + sums.started],
        }
    }

    fn percent(self, [change, base]: [f64; 2]) -> f64 {
        match self {
            _ if change == 0.0 => 0.0,
            Self::Total => 100.0 * change / base,
            Self::Geomean(_) => 100.0 * (change / base).exp_m1(),
        }
    }

    fn geomean(measure: Measure, sums: &Sums) -> Option<Self> {
        measure.ratio().map(Self::Geomean).filter(|geomean| geomean.terms(sums)[1] > 0.0)
    }

    fn headline(measure: Measure, sums: &Sums) -> Self {
        Self::geomean(measure, sums).filter(|_| measure.is_weighted()).unwrap_or(Self::Total)
    }
}

impl Statistic {
    pub(super) fn new(measure: Measure, sums: &Sums) -> Self {
        let percent = |estimator: Estimator| estimator.percent(estimator.terms(sums));
        let [change, before] = Estimator::Total.terms(sums);
        let (up, down) = ((sums.rise, sums.rose as usize), (sums.fall, sums.fell as usize));
        let ((gains, helped), (losses, hurt)) =
            if measure.more_is_better() { (up, down) } else { (down, up) };
        Self {
            measure,
            functions: (sums.known + sums.one_sided) as usize,
            before,
            after: (before + change).max(0.0),
            changed_before: sums.changed_before,
            changed_after: sums.changed_after,
            gains,
            losses,
            helped,
            hurt,
            started: sums.started as usize,
            stopped: sums.stopped as usize,
            total_percent: percent(Estimator::Total),
            geomean_percent: Estimator::geomean(measure, sums).map(percent),
            percent: percent(Estimator::headline(measure, sums)),
            interval: None,
        }
    }

    /// Whether any function's value changed, even if the changes cancel.
    pub fn moved(&self) -> bool {
        self.gains > 0.0 || self.losses > 0.0
    }

    /// Whether the change can be expected of other code. With too few units for an interval,
    /// a verdict is about these inputs only, and for them the change is exact.
    pub fn is_clear(&self) -> bool {
        self.interval.is_none_or(Interval::excludes_zero)
    }

    /// The headline, signed so that positive is worse.
    pub fn harm(&self) -> f64 {
        self.measure.harm(self.percent)
    }
}

/// A percentile bootstrap of each measure's headline, given its sums per unit.
/// It draws whole units, because the functions of one file are not independent.
pub(super) fn intervals(measures: &[(Measure, &[Sums])]) -> Vec<Interval> {
    let units = measures.first().map_or(0, |(_, units)| units.len());
    let headline =
        |(measure, units): &(_, &[Sums])| Estimator::headline(*measure, &units.iter().sum());
    let estimators: Vec<_> = measures.iter().map(headline).collect();
    let terms_of = |unit: usize| {
        let terms = estimators.iter().zip(measures);
        terms.map(|(estimator, (_, units))| estimator.terms(&units[unit])).collect::<Vec<_>>()
    };
    let terms: Vec<_> = (0..units).map(terms_of).collect();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut estimates = vec![Vec::new(); measures.len()];
    for _ in 0..RESAMPLES {
        let mut totals = vec![[0.0; 2]; measures.len()];
        for _ in 0..units {
            for (total, term) in totals.iter_mut().zip(&terms[random.random_range(0..units)]) {
                *total = [total[0] + term[0], total[1] + term[1]];
            }
        }
        for ((estimates, estimator), total) in estimates.iter_mut().zip(&estimators).zip(totals) {
            estimates.push(estimator.percent(total));
        }
    }
    let interval = |mut estimates: Vec<f64>| {
        estimates.sort_by(f64::total_cmp);
        Interval { low: estimates[TAIL], high: estimates[RESAMPLES - 1 - TAIL] }
    };
    estimates.into_iter().map(interval).collect()
}
