//! Compiles candidates on a part of the searched suites, and scores them against today's default.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::record::{FROM_ZERO, Figures, Score};
use crate::Result;
use crate::compare::{self, Comparison, Finding, Measure, Outcome, PolicyFinding};
use crate::experiment::tuning::Tuning;
use crate::experiment::{Experiment, Policy};
use crate::llc_flags::LlcFlags;
use crate::results::{Limit, Name, Results};
use crate::run::{Bench, Options};

/// A smaller part would share no compiles, and would say little.
const FEWEST_UNITS: usize = 8;

/// Units, by suite and name.
type Part = HashSet<(Name, Name)>;

pub struct Judge<'a> {
    bench: &'a Bench<'a>,
    tuning: &'a Tuning,
    options: Options,
    parts: Vec<Part>,
}

/// The rows of a batch of candidates, on the parts that it has run.
#[derive(Default)]
pub struct Rows(Results);

impl<'a> Judge<'a> {
    pub fn new(
        bench: &'a Bench<'a>,
        tuning: &'a Tuning,
        options: Options,
        random: &mut ChaCha8Rng,
    ) -> Self {
        let mut strata: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (suite, unit) in bench.units() {
            if let Ok(input) = &unit.input {
                let stratum = strata.entry((&suite.suite.name, input.target())).or_default();
                stratum.push((suite.suite.name.clone(), unit.name.clone()));
            }
        }
        // Each suite and target is spread evenly over the order, so each part has its share of it.
        let placed = strata.into_values().flat_map(|mut units| {
            units.shuffle(random);
            let count = units.len() as f64;
            units.into_iter().enumerate().map(move |(at, unit)| (at as f64 / count, unit))
        });
        let order =
            placed.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, unit)| unit).collect_vec();
        let ends = match order.len() {
            all if all >= 4 * FEWEST_UNITS => vec![0, all / 4, all / 2, all],
            all if all >= 2 * FEWEST_UNITS => vec![0, FEWEST_UNITS, all],
            all => vec![0, all],
        };
        let part = |(&start, &end): (&usize, &usize)| order[start..end].iter().cloned().collect();
        Self { bench, tuning, options, parts: ends.iter().tuple_windows().map(part).collect() }
    }

    /// The number of units in each part.
    pub fn sizes(&self) -> Vec<usize> {
        self.parts.iter().map(Part::len).collect()
    }

    /// Runs a batch on its next part, and scores it on all so far. The first result is today's
    /// default's. A candidate that broke a unit has that failure in place of a score.
    pub fn run(
        &self,
        part: usize,
        candidates: &[&[String]],
        Rows(rows): &mut Rows,
    ) -> Result<Vec<Result<Score, String>>> {
        let baseline = &self.bench.experiment.policies[0];
        let policies = candidates.iter().map(|flags| policy(baseline, &flags.join(" "), flags));
        let policies = [baseline.clone()].into_iter().chain(policies).collect_vec();
        let compilers = vec![self.bench.compilers[0].clone(); policies.len()];
        let experiment = Experiment { policies, ..self.bench.experiment.clone() };
        let bench = self.bench.narrowed(&experiment, compilers, |suite, unit| {
            self.parts[part].contains(&(suite.suite.name.clone(), unit.name.clone()))
        })?;
        let (fresh, _) = bench.tabulate(self.options)?;

        let running: HashSet<_> = experiment.policies.iter().map(|policy| &policy.name).collect();
        rows.units.retain(|row| running.contains(&row.policy));
        rows.functions.retain(|row| running.contains(&row.origin.policy));
        rows.units.extend(fresh.units);
        rows.functions.extend(fresh.functions);
        rows.setup = fresh.setup;
        let comparison = compare::compare(rows)?;
        let score = |policy: &PolicyFinding| match failure(rows, &comparison, &policy.name) {
            Some(failure) => Err(failure),
            None => Ok(self.score(policy)),
        };
        Ok(comparison.policies.iter().map(score).collect())
    }

    fn score(&self, policy: &PolicyFinding) -> Score {
        let of_target = |target: &Finding| {
            (target.target.clone(), figures(self.tuning, &self.bench.experiment.limits, target))
        };
        let targets: BTreeMap<_, _> = policy.targets.iter().map(of_target).collect();
        Score {
            overall: overall(targets.values()),
            targets,
            exceeded_limits: policy.exceeded_limits.clone(),
        }
    }
}

/// The baseline with more flags.
pub fn policy(baseline: &Policy, name: &str, flags: &[String]) -> Policy {
    let flags = baseline.flags.and(&LlcFlags(flags.to_vec()));
    Policy { name: name.into(), flags, expect_broken: false, ..baseline.clone() }
}

/// The first unit that fails under this policy alone.
pub fn failure(results: &Results, comparison: &Comparison, policy: &str) -> Option<String> {
    let mut units = results.units.iter().zip(&comparison.outcomes);
    let (row, _) =
        units.find(|(row, outcome)| **outcome == Outcome::Broken && &*row.policy == policy)?;
    Some(format!("{}: {}: {}", row.unit, row.status, row.message))
}

pub fn figures(tuning: &Tuning, limits: &[Limit], target: &Finding) -> Figures {
    let harm = |measure: Measure| Some(settled(target.get(measure)?.harm()));
    let overshoot = compare::overshoot(limits, target);
    Figures {
        objective: harm(tuning.objective),
        against: harm(tuning.against),
        overshoot: if overshoot > 0.0 { settled(overshoot).max(f64::EPSILON) } else { 0.0 },
    }
}

/// Each target counts the same, however much code it has.
pub fn overall<'f>(targets: impl Iterator<Item = &'f Figures> + Clone) -> Figures {
    let mean = |figure: fn(&Figures) -> Option<f64>| {
        let known = targets.clone().filter_map(figure).collect_vec();
        (!known.is_empty()).then(|| settled(known.iter().sum::<f64>() / known.len() as f64))
    };
    Figures {
        objective: mean(|figures| figures.objective),
        against: mean(|figures| figures.against),
        overshoot: targets.clone().fold(0.0, |sum, figures| sum + figures.overshoot),
    }
}

/// Finite, and rounded so that the order of a sum's terms cannot break a tie.
pub fn settled(percent: f64) -> f64 {
    const STEPS_PER_PERCENT: f64 = 1e6;
    (percent.clamp(-FROM_ZERO, FROM_ZERO) * STEPS_PER_PERCENT).round() / STEPS_PER_PERCENT + 0.0
}
