//! The `[tune]` table: as it is written, and checked. `docs/tuning.md` is the reference.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::check::flag_value;
use super::schema::{self, List, Text};
use super::{Experiment, Span};
use crate::compare::Measure;
use crate::metrics::Metric;
use crate::results::Name;
use crate::{Error, Result, text};

const DEFAULT_BUDGET: u32 = 40;
const MOST_BUDGET: u32 = 1000;
const DEFAULT_POINTS: u32 = 12;
const MOST_VALUES: usize = 100;
const MOST_OPTIONS: usize = 32;
/// Up to here, every integer is exact as a float.
const LARGEST_END: i64 = 1 << 53;

/// What `spillbench tune` searches, and for what.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TuneTable {
    /// The metric to improve, or `spills_and_reloads`, or `weighted_spills_and_reloads`.
    #[schemars(with = "String")]
    pub objective: Text,
    /// The other axis of the Pareto front.
    #[schemars(with = "Option<String>")]
    pub against: Option<Text>,
    /// The most compiles, in passes over the suites that are searched.
    #[schemars(with = "Option<u32>")]
    pub budget: Option<Spanned<u32>>,
    #[serde(default)]
    pub seed: u64,
    /// The suites whose projects the search never sees.
    #[schemars(with = "Option<Vec<String>>")]
    pub hold_out: List,
    /// The values of each option, by its flag.
    #[schemars(with = "BTreeMap<String, OptionTable>")]
    pub options: BTreeMap<String, Spanned<OptionTable>>,
}

/// Exactly one of `values`, `range` and `log_range`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OptionTable {
    /// Booleans, numbers or names.
    #[schemars(with = "Option<Vec<serde_json::Value>>")]
    pub values: Option<Vec<toml::Value>>,
    /// Integers from the first to the second, evenly spaced.
    pub range: Option<[i64; 2]>,
    /// Integers from the first to the second, each a constant factor above the last.
    pub log_range: Option<[i64; 2]>,
    /// How many values of a range to try, at most.
    pub points: Option<u32>,
}

#[derive(Clone)]
pub struct Tuning {
    pub objective: Measure,
    pub against: Measure,
    pub budget: u32,
    pub seed: u64,
    /// Empty to let the tuner choose.
    pub hold_out: Vec<Name>,
    pub options: Vec<TunedOption>,
    pub span: Span,
}

#[derive(Clone)]
pub struct TunedOption {
    /// Without dashes.
    pub name: String,
    /// As llc reads them.
    pub values: Vec<String>,
    pub span: Span,
}

/// The baseline of a file that has `[tune]` and no policy.
pub(super) fn stock_policy(span: Span) -> Spanned<schema::Policy> {
    let policy: schema::Policy = toml::from_str("name = 'stock'").expect("a name is enough");
    let name = Spanned::new(span.clone(), policy.name.into_inner());
    Spanned::new(span, schema::Policy { name, ..policy })
}

pub(super) fn check(table: Spanned<TuneTable>, experiment: &Experiment) -> Result<Tuning> {
    let (span, table) = (table.span(), table.into_inner());
    if experiment.policies[0].llc.is_some() {
        let error = experiment.error_at(&span, "a baseline with its own `llc` cannot be tuned");
        return Err(error.help("name its build under [toolchain], so that it can be patched"));
    }
    if !(1..=MOST_OPTIONS).contains(&table.options.len()) {
        let message = format!("[tune.options] needs from 1 to {MOST_OPTIONS} options");
        return Err(experiment.error_at(&span, message));
    }
    if let Some(budget) = &table.budget
        && !(1..=MOST_BUDGET).contains(budget.get_ref())
    {
        let message = format!("`budget` must be from 1 to {MOST_BUDGET} passes over the suites");
        return Err(experiment.error_at(&budget.span(), message));
    }
    let measure = |name: &Text| {
        Measure::named(name.get_ref())
            .ok_or_else(|| unknown(experiment, "metric", name, Measure::names()))
    };
    let objective = measure(&table.objective)?;
    let work = Metric::WeightedInstructions.into();
    let usual_cost = if objective == work { Measure::SpillCode } else { work };
    let suites = experiment.suites.iter().map(|suite| &*suite.name).collect_vec();
    let suite = |name: Text| match suites.contains(&name.get_ref().as_str()) {
        true => Ok(name.get_ref().as_str().into()),
        false => Err(unknown(experiment, "suite", &name, &suites)),
    };
    let hold_out = table.hold_out.map(Spanned::into_inner).unwrap_or_default();
    let options: Vec<_> =
        table.options.iter().map(|(flag, table)| option(experiment, flag, table)).try_collect()?;
    if let Some(twice) = options.iter().duplicates_by(|option| &option.name).next() {
        return Err(experiment.error_at(&twice.span, format!("-{} is given twice", twice.name)));
    }
    Ok(Tuning {
        objective,
        against: table.against.as_ref().map_or(Ok(usual_cost), measure)?,
        budget: table.budget.map_or(DEFAULT_BUDGET, Spanned::into_inner),
        seed: table.seed,
        hold_out: hold_out.into_iter().map(suite).try_collect()?,
        options,
        span,
    })
}

fn unknown(experiment: &Experiment, kind: &str, name: &Text, known: &[&str]) -> Error {
    let error = experiment.error_at(&name.span(), format!("there is no {kind} named `{name}`"));
    error.help(match text::nearest(name.get_ref(), known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("choose from {}", known.join(", ")),
    })
}

fn option(
    experiment: &Experiment,
    flag: &str,
    table: &Spanned<OptionTable>,
) -> Result<TunedOption> {
    let span = table.span();
    let error = |message: &str| experiment.error_at(&span, message);
    let name = flag.trim_start_matches('-');
    if name == flag || name.is_empty() || name.contains('=') {
        return Err(error(&format!("`{flag}` is not a flag")).help("write it as in \"-name\""));
    }
    let flags = experiment.suites.iter().map(|suite| &suite.flags);
    if flags.chain([&experiment.policies[0].flags]).any(|flags| flags.find(&[name]).is_some()) {
        let error = error(&format!("{flag} is tuned, but a suite or the baseline sets it too"));
        return Err(error.help("remove it there, since it would override any default"));
    }
    let values = values(table.get_ref()).map_err(|message| error(&message))?;
    Ok(TunedOption { name: name.to_owned(), values, span })
}

fn values(table: &OptionTable) -> Result<Vec<String>, String> {
    let points = table.points.unwrap_or(DEFAULT_POINTS);
    if !(2..=MOST_VALUES).contains(&(points as usize)) {
        return Err(format!("`points` must be from 2 to {MOST_VALUES}"));
    }
    let values = match (&table.values, table.range, table.log_range) {
        (Some(_), None, None) if table.points.is_some() => {
            return Err("`points` goes with `range` or `log_range`".into());
        }
        (Some(values), None, None) => (values.iter().map(flag_value).collect::<Option<_>>())
            .ok_or("an option's values are numbers, booleans or strings")?,
        (None, Some(ends), None) => spaced(ends, points, [|end| end; 2])?,
        (None, None, Some([..=0, _])) => {
            return Err("a `log_range` must start at 1 or more".into());
        }
        (None, None, Some(ends)) => spaced(ends, points, [f64::ln, f64::exp])?,
        _ => return Err("an option needs exactly one of `values`, `range` and `log_range`".into()),
    };
    match values.len() {
        1..=MOST_VALUES => Ok(values.into_iter().unique().collect()),
        _ => Err(format!("an option needs from 1 to {MOST_VALUES} values")),
    }
}

/// Integers that are evenly spaced on a scale, given the ways there and back.
fn spaced(
    [low, high]: [i64; 2],
    points: u32,
    [there, back]: [fn(f64) -> f64; 2],
) -> Result<Vec<String>, String> {
    if low >= high || low < -LARGEST_END || high > LARGEST_END {
        return Err("a range is [lowest, highest], within ±2^53".into());
    }
    let [start, end] = [low, high].map(|end| there(end as f64));
    let at = |point| back(start + (end - start) * f64::from(point) / f64::from(points - 1));
    let inner = (1..points - 1).map(|point| at(point).round() as i64);
    Ok([low].into_iter().chain(inner).chain([high]).map(|value| value.to_string()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_ends_and_repeat_no_value() {
        for (table, expected) in [
            ("range = [0, 3]", "0 1 2 3"),
            ("range = [-10, 10]\npoints = 5", "-10 -5 0 5 10"),
            ("log_range = [1, 1000]\npoints = 4", "1 10 100 1000"),
            ("log_range = [1, 4]", "1 2 3 4"),
            ("values = [true, 'a', 0.5, true]", "true a 0.5"),
        ] {
            assert_eq!(values(&toml::from_str(table).unwrap()).unwrap().join(" "), expected);
        }
    }
}
