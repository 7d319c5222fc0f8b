//! Proposes points from what is known so far, with a tree-structured Parzen estimator per option.

use std::collections::HashSet;

use itertools::Itertools;
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use tpe::{TpeOptimizer, TpeOptimizerBuilder};

use super::record::{Axis, Point};

/// The share of the points so far that the model takes for good.
const GOOD_SHARE: f64 = 0.25;
/// The draws of which a proposal is the most promising. Few, so that a batch is varied.
const DRAWS: usize = 3;

pub struct Sampler<'a> {
    axes: &'a [Axis],
    random: ChaCha8Rng,
}

impl<'a> Sampler<'a> {
    pub fn new(axes: &'a [Axis], random: ChaCha8Rng) -> Self {
        Self { axes, random }
    }

    /// `count` points that are not in `ranked`, which runs from best to worst.
    /// The space must have that many left.
    pub fn propose(&mut self, ranked: &[&Point], count: usize) -> Vec<Point> {
        let mut points =
            if ranked.len() > 1 { self.modelled(ranked, count) } else { self.spread(count) };
        let mut seen: HashSet<Point> = ranked.iter().copied().cloned().collect();
        for point in &mut points {
            // A point that was tried gives way to one near it.
            while !seen.insert(point.clone()) {
                let axis = self.random.random_range(0..self.axes.len());
                point[axis] = self.random.random_range(0..self.axes[axis].values.len());
            }
        }
        points
    }

    /// Up to `count` untried points that differ from `centre` in one option. The options take
    /// turns, and each offers first the values of the best candidates, and those never tried.
    pub fn neighbours(&mut self, centre: &Point, ranked: &[&Point], count: usize) -> Vec<Point> {
        let mut moves = Vec::new();
        for (index, axis) in self.axes.iter().enumerate() {
            let mut values = (0..axis.values.len()).collect_vec();
            values.shuffle(&mut self.random);
            values.sort_by_key(|&value| ranked.iter().position(|point| point[index] == value));
            let points = values.into_iter().map(|value| {
                let mut point = centre.clone();
                point[index] = value;
                point
            });
            let untried = points.filter(|point| !ranked.contains(&point)).enumerate();
            moves.extend(untried.map(|(turn, point)| ((turn, axis.values.len()), point)));
        }
        moves.sort_by_key(|(place, _)| *place);
        moves.into_iter().map(|(_, point)| point).take(count).collect()
    }

    /// A Latin hypercube: each option's values are covered evenly.
    fn spread(&mut self, count: usize) -> Vec<Point> {
        let mut points = vec![Point::new(); count];
        for axis in self.axes {
            let values = axis.values.len();
            let offset = self.random.random_range(0..values);
            let mut column = (0..count).map(|row| (row * values + offset) / count).collect_vec();
            column.shuffle(&mut self.random);
            points.iter_mut().zip(column).for_each(|(point, value)| point.push(value));
        }
        points
    }

    fn modelled(&mut self, ranked: &[&Point], count: usize) -> Vec<Point> {
        let fit = |(index, axis)| model(axis, ranked.iter().map(|point| point[index]));
        let mut models = self.axes.iter().enumerate().map(fit).collect_vec();
        let mut ask = |model: &mut TpeOptimizer| {
            model.ask(&mut self.random).expect("the estimators cannot fail") as usize
        };
        (0..count).map(|_| models.iter_mut().map(&mut ask).collect()).collect()
    }
}

/// It learns from ranks alone, so dropped and broken candidates teach it too.
fn model(axis: &Axis, ranked: impl Iterator<Item = usize>) -> TpeOptimizer {
    let is_smooth = axis.is_ordered && axis.values.len() > 3;
    let estimator = if is_smooth { tpe::parzen_estimator() } else { tpe::histogram_estimator() };
    let range = tpe::categorical_range(axis.values.len()).expect("an axis has a value");
    let mut model = (TpeOptimizerBuilder::new().gamma(GOOD_SHARE).candidates(DRAWS))
        .build(estimator, range)
        .expect("the constants are in range");
    for (rank, value) in ranked.enumerate() {
        model.tell(value as f64 + 0.5, rank as f64).expect("a value is on its axis");
    }
    model
}
