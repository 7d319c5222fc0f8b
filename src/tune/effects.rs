//! What the candidates show: each option's effect, the Pareto front, and the best for each target.

use itertools::Itertools;

use super::record::{self, Candidate, Record};
use crate::results::Name;

/// The candidates that gave an option one value.
pub struct Effect<'a> {
    pub value: &'a str,
    pub is_today: bool,
    pub is_winning: bool,
    pub tried: usize,
    pub finished: usize,
    pub broken: usize,
    /// The best objective among those that finished within the limits.
    pub best: Option<f64>,
    /// The objective with the best candidate's other values, if that point finished.
    pub beside_best: Option<f64>,
}

impl Record {
    pub(super) fn effects(&self, axis: usize) -> Vec<Effect<'_>> {
        let best = &self.candidates[self.winner.unwrap_or(0)].point;
        let of_value = |value: usize| {
            let tried = self.candidates.iter().filter(|c| c.point[axis] == value).collect_vec();
            let finished = tried.iter().filter_map(|candidate| Some(candidate.whole()?.overall));
            let within = finished.clone().filter(|figures| figures.overshoot == 0.0);
            let mut beside = best.clone();
            beside[axis] = value;
            let beside = tried.iter().find(|candidate| candidate.point == beside);
            Effect {
                value: self.axes[axis].label(value),
                is_today: value == self.axes[axis].today,
                is_winning: self.winner.is_some() && value == best[axis],
                tried: tried.len(),
                finished: finished.count(),
                broken: tried.iter().filter(|c| c.is_broken()).count(),
                best: within.filter_map(|figures| figures.objective).reduce(f64::min),
                beside_best: beside.and_then(|candidate| candidate.whole()?.overall.objective),
            }
        };
        (0..self.axes[axis].values.len()).map(of_value).collect()
    }

    /// The winner's flags that no candidate shows to be needed.
    pub(super) fn untested_flags(&self) -> Vec<&str> {
        let Some(winner) = self.winning() else { return Vec::new() };
        let is_needed = |index: usize| {
            let mut without = winner.point.clone();
            without[index] = self.axes[index].today;
            let found = self.candidates.iter().find(|candidate| candidate.point == without);
            found
                .is_some_and(|found| found.is_broken() || !winner.scores.starts_with(&found.scores))
        };
        let untested =
            record::changes(&self.axes, &winner.point).filter(|(at, ..)| !is_needed(*at));
        untested.map(|(_, axis, _)| axis.flag.as_str()).collect()
    }

    /// The finished candidates that none beats in both measures, from the best objective on.
    pub(super) fn pareto_front(&self) -> Vec<&Candidate> {
        let placed = self.candidates.iter().filter_map(|candidate| {
            let figures = candidate.whole()?.overall;
            Some(((figures.objective?, figures.against?, candidate.flags.len()), candidate))
        });
        let mut least = f64::INFINITY;
        let sorted = placed.sorted_by(|a, b| a.0.partial_cmp(&b.0).expect("figures are finite"));
        let front = sorted.filter(|((_, against, _), _)| {
            let is_lower = *against < least;
            least = least.min(*against);
            is_lower
        });
        front.map(|(_, candidate)| candidate).collect()
    }

    /// For each searched target, the candidate that is best there within that target's limits.
    pub(super) fn best_per_target(&self) -> Vec<(&Name, &Candidate)> {
        let targets = self.candidates[0].whole().into_iter().flat_map(|score| score.targets.keys());
        let with_best = |target| {
            let best = record::best(&self.candidates, |score| score.targets.get(target))?;
            Some((target, &self.candidates[best]))
        };
        targets.filter_map(with_best).collect()
    }
}
