//! What the page plots. No text of the user's goes into a drawing, only into its caption.

use std::collections::BTreeMap;

use itertools::Itertools;
use statrs::statistics::{Data, Median};

use super::plot::{self, Axis, Layer, Points, SERIES_INKS};
use crate::compare::figures::count;
use crate::compare::{Cost, Measure, PolicyFinding, ROUNDING};
use crate::metrics::Metric;
use crate::results::{FunctionRow, Name, Results, Timing};

/// More steps than this would be narrower than a pixel.
const MOST_STEPS: usize = 300;
/// Their number shares no factor with that of the inks, so many series stay distinct.
const MARKERS: [char; 7] = ['○', '△', '□', '◇', '▽', '×', '+'];

pub(crate) struct Chart {
    pub title: String,
    pub caption: String,
    pub svg: String,
    /// Each series' ink, marker and name.
    pub legend: Vec<(usize, char, Name)>,
}

pub(super) fn of_policy(rows: &[FunctionRow], policy: &PolicyFinding) -> Vec<Chart> {
    let [weighted, bytes] = [Metric::WeightedInstructions, Metric::CodeBytes];
    let sorted = [(weighted, "Weighted instructions"), (bytes, "Code size")]
        .map(|(metric, title)| sorted_changes(rows, policy, metric, title));
    sorted.into_iter().chain([spills_against_work(rows, policy)]).flatten().collect()
}

fn percent((before, after): (f64, f64)) -> Option<f64> {
    (before > 0.0).then(|| 100.0 * (after / before - 1.0))
}

fn sorted_changes(
    rows: &[FunctionRow],
    policy: &PolicyFinding,
    metric: Metric,
    title: &str,
) -> Option<Chart> {
    let changes =
        (policy.pairs.iter().filter_map(|pair| percent(pair.values(rows, metric.into())?)))
            .filter(|change| change.abs() > 100.0 * ROUNDING)
            .sorted_by(f64::total_cmp)
            .collect_vec();
    changes.first()?;
    let (gains, losses) = changes.split_at(changes.partition_point(|&change| change < 0.0));
    let step = changes.len().div_ceil(MOST_STEPS);
    let outline = |changes: &[f64], start: usize| -> Points {
        let steps = changes.chunks(step).zip((start..).step_by(step)).flat_map(|(chunk, at)| {
            let largest = chunk.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()));
            [at, at + chunk.len()].map(|at| (at as f64, largest.unwrap_or(0.0)))
        });
        steps.chain([start + changes.len(), start].map(|at| (at as f64, 0.0))).collect()
    };
    let across = format!("{} that changed, best to worst", count(changes.len(), "function"));
    let svg = plot::draw(
        &Axis::linear(&across, changes.len() as f64).without_ticks(),
        &Axis::signed_log("change", "%", changes.iter().copied()),
        &[
            Layer::Area("gain", outline(gains, 0)),
            Layer::Area("loss", outline(losses, gains.len())),
        ],
    );
    let [better, worse] = [gains, losses].map(|side| side.iter().filter(|c| c.abs() > 1.0).count());
    let caption = format!("By over 1%: {better} better, {worse} worse.");
    Some(Chart { title: title.into(), caption, svg, legend: Vec::new() })
}

fn spills_against_work(rows: &[FunctionRow], policy: &PolicyFinding) -> Option<Chart> {
    let points = policy.pairs.iter().filter_map(|pair| {
        let (before, after) = pair.values(rows, Measure::SpillCode)?;
        Some((after - before, percent(pair.values(rows, Metric::WeightedInstructions.into())?)?))
    });
    let points = points.filter(|&point| point != (0.0, 0.0)).collect_vec();
    points.first()?;
    let traded = points.iter().filter(|(spills, work)| *spills < 0.0 && *work > 0.0).count();
    Some(Chart {
        title: "Spills against weighted instructions".into(),
        caption: format!(
            "Top left, {} with fewer spills but more work.",
            count(traded, "function")
        ),
        svg: plot::draw(
            &Axis::signed_log("change in spills + reloads", "", points.iter().map(|point| point.0)),
            &Axis::signed_log("weighted instructions", "%", points.iter().map(|point| point.1)),
            &[Layer::Dots("accent", points)],
        ),
        legend: Vec::new(),
    })
}

/// Time against the size of generated inputs, for each suite that has them.
pub(super) fn of_timings(results: &Results) -> Vec<Chart> {
    let costs = Cost::all(&results.timings);
    let costs = costs.iter().filter(|cost| matches!(cost, Cost::CpuSeconds | Cost::PassSeconds(_)));
    let sized = results.timings.iter().filter(|timing| timing.size.is_some());
    let suites: BTreeMap<_, _> =
        sized.into_group_map_by(|timing| &timing.suite).into_iter().collect();
    let plots = suites.values().cartesian_product(costs);
    plots.filter_map(|(timings, cost)| time_against_size(results, timings, cost)).collect()
}

fn time_against_size(results: &Results, timings: &[&Timing], cost: &Cost) -> Option<Chart> {
    let mut samples: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    for timing in timings {
        samples.entry((&timing.policy, timing.size?)).or_default().extend(cost.value(timing));
    }
    let medians = samples.into_iter().map(|(key, seconds)| (key, Data::new(seconds).median()));
    let medians = medians.collect_vec();
    let largest = medians.iter().map(|((_, size), _)| *size).max()?;
    let slowest =
        medians.iter().map(|(_, seconds)| *seconds).filter(|s| *s > 0.0).reduce(f64::max)?;
    let legend = (results.setup.policies.iter().zip(MARKERS.iter().cycle()).enumerate())
        .map(|(index, (policy, &marker))| (index % SERIES_INKS, marker, policy.name.clone()))
        .collect_vec();
    let series = legend.iter().map(|(ink, marker, name)| {
        let own = medians.iter().filter(|((policy, _), _)| *policy == name);
        Layer::Series(*ink, *marker, own.map(|&((_, size), time)| (size as f64, time)).collect())
    });
    let (across, up) =
        (Axis::linear("input size", largest as f64), Axis::linear("seconds", slowest));
    Some(Chart {
        title: format!("{}: {}", timings[0].suite, cost.label()),
        caption: "The median compile at each size.".into(),
        svg: plot::draw(&across, &up, &series.collect_vec()),
        legend,
    })
}
