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
/// A small budget is cut into smaller batches, so that there are about this many.
const LEAST_BATCHES: usize = 8;
const SMALLEST_BATCH: usize = 3;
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
    /// In compiles. The limit is the part of the budget that may be spent for now.
    budget: usize,
    limit: usize,
    pub compiles: usize,
    pub candidates: Vec<Candidate>,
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
            limit: passes * units,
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

    /// In passes: a grid's, or else enough for today's default, one batch and the trimming.
    pub fn least_budget(&self) -> usize {
        let ending = self.cost_of_trimming() + self.reserve();
        let more = (SMALLEST_BATCH - 1) * self.sizes[0] + ending;
        (self.space.size() as usize).min(2 + more.div_ceil(self.units.max(1)))
    }

    fn cost_of_trimming(&self) -> usize {
        self.space.axes.len() * self.sizes[0] + self.units
    }

    /// For trimming a best candidate that is found last. With one part that would cost too much.
    fn reserve(&self) -> usize {
        if self.sizes.len() > 1 { self.cost_of_trimming() } else { 0 }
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
        self.limit = self.budget - self.reserve();
        let end = self.limit - self.cost_of_trimming();
        let size = (self.budget / self.sizes[0] / LEAST_BATCHES).clamp(SMALLEST_BATCH, BATCH);
        loop {
            let untried = self.space.size() as usize - self.candidates.len();
            let count = size.min(self.affordable(end)).min(untried);
            if count == 0 {
                break;
            }
            let points = sampler.propose(&self.ranked(), count);
            self.race(points, end)?;
        }
        // What the trimming leaves of the budget goes to the best candidate's neighbours.
        loop {
            self.trim()?;
            let best = &self.candidates[self.best()].point;
            let count = size.min(self.affordable(self.limit));
            let points = sampler.neighbours(best, &self.ranked(), count);
            if points.is_empty() {
                break;
            }
            self.race(points, self.limit)?;
        }
        self.limit = self.budget;
        self.trim()
    }

    /// Today's default is always a candidate, but may itself be past a limit that demands a gain.
    pub fn best(&self) -> usize {
        record::best(&self.candidates, |score| Some(&score.overall)).unwrap_or(0)
    }

    /// How many candidates can start, so that one of them can still finish by `end`.
    fn affordable(&self, end: usize) -> usize {
        end.checked_sub(self.compiles + self.units).map_or(0, |spare| 1 + spare / self.sizes[0])
    }

    /// Puts the best candidate's options back, so that none is changed for nothing.
    /// One that is worth its change on the first part needs no more compiles.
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
            let batch = self.admit(singles.iter().map(|(_, point)| point), 1);
            self.run_part(0, batch, &mut Rows::default())?;
            let having = |test: fn(&Score, &Score) -> bool| {
                let passes = |(_, point): &&(usize, Point)| {
                    let scores = self.find(point).map_or(&[][..], |at| &self.candidates[at].scores);
                    let furthest = scores.iter().zip(&best.scores).next_back();
                    furthest.is_some_and(|(without, with)| test(without, with))
                };
                singles.iter().filter(passes).cloned().unzip::<_, _, Vec<_>, Vec<_>>()
            };
            let (idle_axes, idle) = having(|without, with| without == with);
            let (_, no_worse) = having(|without, with| key(without) <= key(with));
            for points in [vec![put_back(&idle_axes)], idle, no_worse] {
                if trimmed == Some(self.best()) {
                    self.finish(&points)?;
                }
            }
        }
        Ok(())
    }

    /// Runs points on every part, as far as the budget goes.
    fn finish(&mut self, points: &[Point]) -> Result<()> {
        let (mut batch, mut rows) = (self.admit(points, self.sizes.len()), Rows::default());
        let is_news = !batch.is_empty();
        for part in 0..self.sizes.len() {
            batch = self.run_part(part, batch, &mut rows)?;
        }
        if is_news {
            self.say_progress();
        }
        Ok(())
    }

    /// After each part, drops the hopeless, and those that would take the compiles past `end`.
    fn race(&mut self, points: Vec<Point>, end: usize) -> Result<()> {
        let (batch, mut rows) = (self.admit(&points, 1), Rows::default());
        let mut batch = self.run_part(0, batch, &mut rows)?;
        for part in 1..self.sizes.len() {
            batch.retain(|&at| !self.is_hopeless(at, part - 1));
            batch.sort_by(|&a, &b| self.order(a, b));
            batch.truncate((end - self.compiles) / self.sizes[part..].iter().sum::<usize>());
            batch = self.run_part(part, batch, &mut rows)?;
        }
        self.say_progress();
        Ok(())
    }

    /// The candidates for those points that have yet to run their first `parts`, and can.
    fn admit<'p>(
        &mut self,
        points: impl IntoIterator<Item = &'p Point>,
        parts: usize,
    ) -> Vec<usize> {
        let (mut batch, mut left) = (Vec::new(), self.limit - self.compiles);
        for point in points {
            let known = self.find(point).map(|at| &self.candidates[at]);
            let done = known.map_or(0, |known| known.scores.len());
            let cost: usize = self.sizes[..parts].iter().skip(done).sum();
            if known.is_none_or(|known| known.fate == Fate::Dropped) && (1..=left).contains(&cost) {
                left -= cost;
                batch.push(self.find(point).unwrap_or_else(|| self.enter(point.clone())));
            }
        }
        batch
    }

    /// Returns those of the batch that broke nothing.
    fn run_part(&mut self, part: usize, batch: Vec<usize>, rows: &mut Rows) -> Result<Vec<usize>> {
        if batch.is_empty() {
            return Ok(batch);
        }
        let flags = batch.iter().map(|&at| &*self.candidates[at].flags).collect_vec();
        let results = self.judge.run(part, &flags, rows)?;
        for (&at, result) in batch.iter().zip(results.into_iter().skip(1)) {
            let candidate = &mut self.candidates[at];
            // A dropped candidate that is taken up again has its first parts from the cache.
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
        Ok(batch.into_iter().filter(|&at| !self.candidates[at].is_broken()).collect())
    }

    fn say_progress(&self) {
        self.progress.note(&format!(
            "Tried {} settings in {} of at most {} compiles. Best so far: {}",
            self.candidates.len(),
            self.compiles,
            self.budget.min((self.space.size() as usize).saturating_mul(self.units)),
            self.candidates[self.best()].label(),
        ));
    }

    /// Another beats it by being no worse in the objective and against the limits, and of equals
    /// the earlier wins. The best so far on any target is kept, for the best per target.
    fn is_hopeless(&self, at: usize, part: usize) -> bool {
        let sound = self.candidates.iter().enumerate().filter(|(_, c)| !c.is_broken());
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
            let candidate @ Candidate { scores, .. } = &self.candidates[at];
            // Today's default never had to earn its later parts.
            let scores = if at == 0 && self.is_hopeless_today() { &scores[..1] } else { scores };
            (candidate.is_broken(), std::cmp::Reverse(scores.len()), scores.last().map(key))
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
