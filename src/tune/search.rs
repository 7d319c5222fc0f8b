//! The search: batches of candidates race over the parts of the suites, within a budget.
//!
//! Every choice follows from the seed and from scores alone, never from what the cache holds.
//! So a search that is run again takes the same path, and the cache makes that a resumption.

use itertools::Itertools;
use rand_chacha::ChaCha8Rng;

use super::judge::{Judge, Rows};
use super::record::{self, Candidate, Fate, Figures, Point, Score};
use super::sampler::Sampler;
use super::space::Space;
use crate::Result;
use crate::context::Progress;

/// Enough to share the front of each compile, and few enough that the model learns between batches.
const BATCH: usize = 8;
/// A grid has nothing to learn, so only memory bounds its batches.
const GRID_BATCH: usize = 32;
/// A candidate is hopeless once one in this many of those that ran the same parts beat it.
const HOPELESS: [usize; 2] = [4, 3];

pub struct Search<'a> {
    judge: Judge<'a>,
    space: &'a Space,
    progress: &'a dyn Progress,
    /// The units in each part, and in all.
    sizes: Vec<usize>,
    pub units: usize,
    budget: usize,
    pub compiles: usize,
    pub candidates: Vec<Candidate>,
}

/// The least budget, in passes: a grid's, or else today's default, a batch and the trimming.
pub fn least_budget(space: &Space) -> usize {
    (space.size() as usize).min(1 + BATCH / 2 + passes_to_trim(space))
}

/// One to put each option back, and one to put back all that were idle.
fn passes_to_trim(space: &Space) -> usize {
    space.axes.len() + 1
}

impl<'a> Search<'a> {
    pub fn new(
        judge: Judge<'a>,
        space: &'a Space,
        passes: usize,
        progress: &'a dyn Progress,
    ) -> Self {
        let sizes = judge.sizes();
        let units = sizes.iter().sum();
        let mut search = Self {
            judge,
            space,
            progress,
            sizes,
            units,
            budget: passes * units,
            compiles: units,
            candidates: Vec::new(),
        };
        search.enter(space.today());
        search
    }

    /// Today's default alone, which shows what can be measured before the budget is spent.
    pub fn start(&mut self) -> Result<&Score> {
        let mut rows = Rows::default();
        for part in 0..self.sizes.len() {
            let scores = self.judge.run(part, &[], &mut rows)?.into_iter().flatten();
            self.candidates[0].scores.extend(scores);
        }
        self.candidates[0].fate = Fate::Finished;
        Ok(self.candidates[0].whole().expect("a baseline is never broken"))
    }

    pub fn is_grid(&self) -> bool {
        self.space.size() * self.units as f64 <= self.budget as f64
    }

    pub fn run(&mut self, random: ChaCha8Rng) -> Result<()> {
        if self.is_grid() {
            let points = self.space.grid().collect_vec();
            return points.chunks(GRID_BATCH).try_for_each(|batch| self.finish(batch));
        }
        let mut sampler = Sampler::new(&self.space.axes, random);
        let end = self.budget - passes_to_trim(self.space) * self.units;
        loop {
            // At least one of the batch must be able to finish.
            let spare = (end - self.compiles).checked_sub(self.units);
            let affordable = spare.map_or(0, |spare| 1 + spare / self.sizes[0]);
            let untried = self.space.size() as usize - self.candidates.len();
            let points = sampler.propose(&self.ranked(), BATCH.min(affordable).min(untried));
            if points.is_empty() {
                return self.trim();
            }
            let batch = points.into_iter().map(|point| self.enter(point)).collect();
            self.race(batch, Some(end))?;
        }
    }

    /// Today's default is always a candidate, but may itself be past a limit that demands a gain.
    pub fn best(&self) -> usize {
        record::best(&self.candidates, |score| Some(&score.overall)).unwrap_or(0)
    }

    /// Puts the best candidate's options back one at a time, so that none is changed for nothing.
    fn trim(&mut self) -> Result<()> {
        let mut trimmed = None;
        while trimmed.replace(self.best()) != Some(self.best()) {
            let best = self.candidates[self.best()].clone();
            let put_back = |axes: &[usize]| {
                let mut point = best.point.clone();
                axes.iter().for_each(|&axis| point[axis] = self.space.axes[axis].today);
                point
            };
            let changed = record::changes(&self.space.axes, &best.point).map(|(axis, ..)| axis);
            let singles = changed.map(|axis| (axis, put_back(&[axis]))).collect_vec();
            self.finish(&singles.iter().map(|(_, point)| point.clone()).collect_vec())?;
            let is_no_worse = |point: &Point| {
                let scores =
                    self.find(point).and_then(|at| self.candidates[at].whole()).zip(best.whole());
                scores.is_some_and(|(without, with)| key(without) <= key(with))
            };
            let idle =
                singles.iter().filter(|(_, point)| is_no_worse(point)).map(|(axis, _)| *axis);
            self.finish(&[put_back(&idle.collect_vec())])?;
        }
        Ok(())
    }

    /// Runs points on every part, as far as the budget goes.
    fn finish(&mut self, points: &[Point]) -> Result<()> {
        let (mut batch, mut left) = (Vec::new(), self.budget - self.compiles);
        for point in points {
            let known = self.find(point).map(|at| &self.candidates[at]);
            let cost: usize =
                self.sizes[known.map_or(0, |known| known.scores.len())..].iter().sum();
            if known.is_none_or(|known| known.fate == Fate::Dropped) && cost <= left {
                left -= cost;
                batch.push(self.find(point).unwrap_or_else(|| self.enter(point.clone())));
            }
        }
        self.race(batch, None)
    }

    /// With `end`, it drops the hopeless, and those that would take the compiles past it.
    fn race(&mut self, mut batch: Vec<usize>, end: Option<usize>) -> Result<()> {
        let mut rows = Rows::default();
        for part in 0..self.sizes.len() {
            if let Some(end) = end.filter(|_| part > 0) {
                let rest: usize = self.sizes[part..].iter().sum();
                batch.retain(|&at| !self.is_hopeless(at, part - 1));
                batch.sort_by(|&a, &b| self.order(a, b));
                batch.truncate((end - self.compiles) / rest);
            }
            if batch.is_empty() {
                break;
            }
            let flags = batch.iter().map(|&at| &*self.candidates[at].flags).collect_vec();
            let results = self.judge.run(part, &flags, &mut rows)?;
            for (&at, result) in batch.iter().zip(results.into_iter().skip(1)) {
                let candidate = &mut self.candidates[at];
                // A dropped candidate that is taken up again has paid for its first parts.
                if candidate.scores.len() == part {
                    self.compiles += self.sizes[part];
                    candidate.scores.extend(result.clone());
                }
                candidate.fate = match result {
                    Err(failure) => Fate::Broken(failure),
                    Ok(_) if part + 1 == self.sizes.len() => Fate::Finished,
                    Ok(_) => Fate::Dropped,
                };
            }
            batch.retain(|&at| !matches!(self.candidates[at].fate, Fate::Broken(_)));
        }
        if !rows.is_empty() {
            self.progress.note(&format!(
                "Tried {} candidates in {} of at most {} compiles. Best so far: {}",
                self.candidates.len(),
                self.compiles,
                self.budget.min((self.space.size() as usize).saturating_mul(self.units)),
                self.candidates[self.best()].label(),
            ));
        }
        Ok(())
    }

    /// Another beats it by being no worse in the objective and against the limits, and of equals
    /// the earlier wins. The best so far on any target is kept, for the best per target.
    fn is_hopeless(&self, at: usize, part: usize) -> bool {
        let sound =
            self.candidates.iter().enumerate().filter(|(_, c)| !matches!(c.fate, Fate::Broken(_)));
        let rivals =
            sound.filter_map(|(at, rival)| Some((at, rival.scores.get(part)?))).collect_vec();
        let own = &self.candidates[at].scores[part];
        let beats = |rival: usize, theirs: &Figures, ours: &Figures| {
            let (theirs, ours) = (pair(theirs), pair(ours));
            theirs.0 <= ours.0 && theirs.1 <= ours.1 && (theirs != ours || rival < at)
        };
        let leads_on = |(target, ours): (_, &Figures)| {
            let mut theirs =
                rivals.iter().filter_map(|(at, score)| Some((*at, score.targets.get(target)?)));
            ours.overshoot == 0.0 && !theirs.any(|(rival, theirs)| beats(rival, theirs, ours))
        };
        let better =
            rivals.iter().filter(|(rival, score)| beats(*rival, &score.overall, &own.overall));
        better.count() * HOPELESS[part] >= rivals.len() && !own.targets.iter().any(leads_on)
    }

    /// Those that got further come first, and the broken last.
    fn order(&self, a: usize, b: usize) -> std::cmp::Ordering {
        let place = |at: usize| {
            let Candidate { scores, fate, .. } = &self.candidates[at];
            // Today's default never had to earn its later parts.
            let scores = if at == 0 && self.is_hopeless_today() { &scores[..1] } else { scores };
            (
                matches!(fate, Fate::Broken(_)),
                std::cmp::Reverse(scores.len()),
                scores.last().map(key),
            )
        };
        place(a).partial_cmp(&place(b)).expect("figures are finite")
    }

    fn is_hopeless_today(&self) -> bool {
        self.sizes.len() > 1 && self.is_hopeless(0, 0)
    }

    fn ranked(&self) -> Vec<&Point> {
        let order = (0..self.candidates.len()).sorted_by(|&a, &b| self.order(a, b));
        order.map(|at| &self.candidates[at].point).collect()
    }

    fn find(&self, point: &Point) -> Option<usize> {
        self.candidates.iter().position(|candidate| candidate.point == *point)
    }

    fn enter(&mut self, point: Point) -> usize {
        let changes = record::changes(&self.space.axes, &point);
        let flags = changes.map(|(_, axis, value)| format!("{}={value}", axis.flag)).collect();
        self.candidates.push(Candidate { point, flags, scores: Vec::new(), fate: Fate::Dropped });
        self.candidates.len() - 1
    }
}

/// Lower is better: within the limits first, and then by the objective. Unknown is worst.
fn pair(figures: &Figures) -> (f64, f64) {
    (figures.overshoot, figures.objective.unwrap_or(f64::INFINITY))
}

fn key(score: &Score) -> (f64, f64) {
    pair(&score.overall)
}
