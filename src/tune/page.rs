//! The tuning's index.html: one file with no script, in the style of a report.

use askama::Template;
use itertools::Itertools;

use super::folder::{HELD_OUT, SEARCHED};
use super::record::{Candidate, FROM_ZERO, Fate, Figures, Recommendation, Record, percent};
use super::words;
use crate::compare::{Measure, figures};
use crate::report::page::STYLE;
use crate::report::page::charts::Chart;
use crate::report::page::plot::{self, Axis, Layer, Points};

#[derive(Template)]
#[template(path = "tuning.html")]
struct Page<'a> {
    record: &'a Record,
}

pub fn render(record: &Record) -> askama::Result<String> {
    Page { record }.render()
}

impl Page<'_> {
    fn objective(&self, harm: &Option<f64>) -> String {
        percent(self.record.objective, *harm)
    }

    fn against(&self, harm: &Option<f64>) -> String {
        percent(self.record.against, *harm)
    }

    /// The class of the badge, and its shape.
    fn badge(&self) -> (&'static str, char) {
        match self.record.recommendation {
            Recommendation::Keep => ("no-effect", '='),
            Recommendation::Change => ("better", '✓'),
            Recommendation::Unconfirmed => ("broken", '!'),
        }
    }

    fn is_winner(&self, candidate: &Candidate) -> bool {
        self.record.winning() == Some(candidate)
    }

    /// Over all targets if `target` is empty.
    fn figures(&self, candidate: &Candidate, target: &str) -> Figures {
        let figures = candidate.scores.last().and_then(|score| match target {
            "" => Some(&score.overall),
            _ => score.targets.get(target),
        });
        figures.copied().unwrap_or_default()
    }

    fn remark(&self, candidate: &Candidate) -> String {
        match &candidate.fate {
            Fate::Broken(failure) => format!("broken: {failure}"),
            Fate::Dropped => {
                let (run, all) = (candidate.scores.len(), self.record.candidates[0].scores.len());
                format!("dropped after part {run} of {all}")
            }
            Fate::Finished if self.is_winner(candidate) => "winner".into(),
            Fate::Finished => {
                candidate.whole().iter().flat_map(|score| &score.exceeded_limits).join("; ")
            }
        }
    }

    /// Those that got furthest first, and then the best.
    fn ranked(&self) -> Vec<&Candidate> {
        let place = |candidate: &&Candidate| {
            let Figures { objective, overshoot, .. } = self.figures(candidate, "");
            let is_broken = candidate.is_broken();
            let parts = std::cmp::Reverse(candidate.scores.len());
            (is_broken, parts, overshoot > 0.0, objective, candidate.flags.len())
        };
        let order = |a: &_, b: &_| place(a).partial_cmp(&place(b)).expect("figures are finite");
        self.record.candidates.iter().sorted_by(order).collect()
    }

    fn pareto_chart(&self) -> Option<Chart> {
        let Record { objective, against, candidates, .. } = self.record;
        let place = |candidate: &Candidate| {
            let figures = candidate.whole()?.overall;
            plotted(*objective, figures.objective).zip(plotted(*against, figures.against))
        };
        let (within, past): (Vec<_>, Vec<_>) =
            candidates.iter().partition(|candidate| self.figures(candidate, "").overshoot == 0.0);
        let points =
            |candidates: Vec<&Candidate>| candidates.into_iter().filter_map(place).collect();
        let all: Points = points(candidates.iter().collect());
        all.iter().find(|point| **point != (0.0, 0.0))?;
        let series = [
            (0, '×', "past a limit"),
            (2, '○', "within the limits"),
            (1, '◇', "the front"),
            (3, '★', "the winner"),
        ];
        let dots = |(ink, marker, _): (usize, char, &str), points: Points| {
            points.into_iter().map(move |point| Layer::Series(ink, marker, vec![point]))
        };
        let layers = (dots(series[0], points(past)).chain(dots(series[1], points(within))))
            .chain([Layer::Series(series[2].0, series[2].1, points(self.record.pareto_front()))])
            .chain(dots(series[3], points(self.record.winning().into_iter().collect())));
        let axis = |measure: &Measure, side: fn(&(f64, f64)) -> f64| {
            Axis::signed_log(&measure.noun(), "%", all.iter().map(side))
        };
        Some(Chart {
            title: "The candidates that finished".into(),
            caption: "Today's default is at zero.".into(),
            svg: plot::draw(
                &axis(objective, |at| at.0),
                &axis(against, |at| at.1),
                &layers.collect_vec(),
            ),
            legend: series.map(|(ink, marker, name)| (ink, marker, name.into())).into(),
        })
    }
}

/// The change in a measure, unless it has no percentage.
fn plotted(measure: Measure, harm: Option<f64>) -> Option<f64> {
    harm.filter(|harm| harm.abs() < FROM_ZERO / 1000.0).map(|harm| measure.harm(harm))
}
