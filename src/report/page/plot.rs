//! Axes and marks, drawn by plotters as SVG that takes its colours from the style sheet.

use std::ops::Range;

use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::compare::figures;

const SIZE: (u32, u32) = (380, 250);

/// plotters knows only colours, so each of these is drawn as one and then swapped for its name.
const INKS: [&str; 11] =
    ["line", "muted", "gain", "loss", "accent", "s0", "s1", "s2", "s3", "s4", "s5"];
pub(super) const SERIES_INKS: usize = 6;

fn ink(name: &str) -> RGBColor {
    RGBColor(0, 0, INKS.iter().position(|ink| *ink == name).expect("inks are listed") as u8)
}

pub(crate) struct Axis {
    title: String,
    /// From a value to its place on the axis.
    scale: fn(f64) -> f64,
    range: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// From zero to at least `most`.
    pub fn linear(title: &str, most: f64) -> Self {
        let most = if most > 0.0 { most } else { 1.0 };
        let power = 10f64.powf((most / 4.0).log10().floor());
        let steps = [1.0, 2.0, 5.0, 10.0].map(|step| step * power);
        let step = steps.into_iter().find(|step| most / step <= 5.0).unwrap_or(most);
        let ticks = (0..=(most / step) as u32).map(|tick| f64::from(tick) * step);
        let label = |tick: f64| format!("{tick:.*}", (-step.log10()).ceil().max(0.0) as usize);
        let ticks = ticks.map(|tick| (tick, label(tick))).collect();
        Self { title: title.into(), scale: |value| value, range: 0.0..most * 1.04, ticks }
    }

    /// Linear near zero and logarithmic beyond, so that outliers do not flatten the rest.
    pub fn signed_log(title: &str, unit: &str, values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.chain([-1.0, 1.0]).minmax().into_option().unwrap_or_default();
        let range = low.asinh() - 0.3..high.asinh() + 0.3;
        let powers = (0..12).map(|power| 10f64.powi(power));
        let ticks = powers.flat_map(|power| [-power, power]).chain([0.0]);
        // On a long axis, the labels at 1 would touch the one at 0.
        let crowded = range.end - range.start > 12.0;
        let ticks = ticks.filter(|t| range.contains(&t.asinh()) && !(crowded && t.abs() == 1.0));
        let ticks = ticks.map(|tick| (tick, figures::signed(tick) + unit)).collect();
        Self { title: title.into(), scale: f64::asinh, range, ticks }
    }

    pub fn without_ticks(self) -> Self {
        Self { ticks: Vec::new(), ..self }
    }
}

pub(crate) type Points = Vec<(f64, f64)>;

/// Each starts with the name of its ink.
pub(crate) enum Layer {
    Area(&'static str, Points),
    Dots(&'static str, Points),
    /// A line with this character at each point.
    Series(usize, char, Points),
}

pub(crate) fn draw(x: &Axis, y: &Axis, layers: &[Layer]) -> String {
    let mut svg = String::new();
    draw_on(SVGBackend::with_string(&mut svg, SIZE), x, y, layers)
        .expect("a string takes any drawing");
    INKS.iter().enumerate().fold(svg, |svg, (index, name)| {
        svg.replace(&format!("\"#0000{index:02X}\""), &format!("\"var(--{name})\""))
    })
}

fn draw_on(
    backend: SVGBackend,
    x: &Axis,
    y: &Axis,
    layers: &[Layer],
) -> Result<(), Box<dyn std::error::Error>> {
    let root = backend.into_drawing_area();
    let mut chart = (ChartBuilder::on(&root).margin(14).margin_top(26))
        .margin_left(52)
        .margin_bottom(40)
        .build_cartesian_2d(x.range.clone(), y.range.clone())?;
    let text = |colour: RGBColor, size: u32, across| {
        ("sans-serif", size).into_font().color(&colour).pos(Pos::new(across, VPos::Center))
    };
    let label =
        |words: &str, at, across| root.draw_text(words, &text(ink("muted"), 14, across), at);
    let rule = |tick: f64| ink(if tick == 0.0 { "muted" } else { "line" });
    for (tick, words) in &x.ticks {
        let ends = [y.range.start, y.range.end].map(|end| ((x.scale)(*tick), end));
        chart.draw_series(LineSeries::new(ends, rule(*tick)))?;
        let (left, top) = chart.backend_coord(&ends[0]);
        label(words, (left, top + 11), HPos::Center)?;
    }
    for (tick, words) in &y.ticks {
        let ends = [x.range.start, x.range.end].map(|end| (end, (y.scale)(*tick)));
        chart.draw_series(LineSeries::new(ends, rule(*tick)))?;
        let (left, top) = chart.backend_coord(&ends[0]);
        label(words, (left - 5, top), HPos::Right)?;
    }
    label(&x.title, (SIZE.0 as i32 / 2 + 19, SIZE.1 as i32 - 10), HPos::Center)?;
    label(&y.title, (2, 10), HPos::Left)?;

    let placed = |points: &Points| {
        points.iter().map(|&(across, up)| ((x.scale)(across), (y.scale)(up))).collect_vec()
    };
    for layer in layers {
        match layer {
            Layer::Area(name, points) => {
                chart.draw_series([Polygon::new(placed(points), ink(name).filled())])?
            }
            Layer::Dots(name, points) => {
                // Dots that would cover each other are drawn once, which bounds the page's size.
                let cell = |point: &(f64, f64)| {
                    let (left, top) = chart.backend_coord(point);
                    (left / 4, top / 4)
                };
                let apart = placed(points).into_iter().unique_by(cell).collect_vec();
                let style = ink(name).mix(0.6).filled();
                chart.draw_series(apart.into_iter().map(|point| Circle::new(point, 3, style)))?
            }
            Layer::Series(index, marker, points) => {
                let colour = ink(&format!("s{index}"));
                chart.draw_series(LineSeries::new(placed(points), colour.stroke_width(2)))?;
                let mark = |at| Text::new(marker.to_string(), at, text(colour, 19, HPos::Center));
                chart.draw_series(placed(points).into_iter().map(mark))?
            }
        };
    }
    Ok(root.present()?)
}
