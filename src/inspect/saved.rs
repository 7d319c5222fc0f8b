//! Finds a function in a saved report, and sets its experiment up again.

use std::path::Path;

use itertools::Itertools;

use super::Case;
use crate::compare::Measure;
use crate::experiment::Experiment;
use crate::metrics::Metric;
use crate::results::{Change, FunctionRow, Results};
use crate::run::Bench;
use crate::toml_file::TomlFile;
use crate::toolchain::Toolchain;
use crate::{Context, Error, Result, text};

pub struct Query<'a> {
    pub policy: &'a str,
    pub function: &'a str,
    /// The start of a unit's name, or a target, where several have the function.
    pub unit: Option<&'a str>,
    /// If given, the function must be worse by this.
    pub metric: Option<Measure>,
}

pub struct Saved<'a> {
    results: &'a Results,
    pub baseline: &'a FunctionRow,
    pub row: &'a FunctionRow,
    /// The other units in which the function fits the query.
    pub others: Vec<&'a FunctionRow>,
}

impl<'a> Saved<'a> {
    /// Where several units have the function, takes the one in which it became worst.
    pub fn find(results: &'a Results, query: &Query) -> Result<Self> {
        let names = || results.setup.policies.iter().map(|policy| &*policy.name);
        if !names().skip(1).contains(query.policy) {
            let error = Error::input(format!(
                "the report has no policy `{}` to compare with the baseline",
                query.policy
            ));
            return Err(error.help(format!("choose from {}", names().skip(1).join(", "))));
        }
        let is_asked = |row: &&FunctionRow| {
            &*row.function == query.function
                && query.unit.is_none_or(|unit| {
                    row.origin.unit.starts_with(unit) || &*row.origin.target == unit
                })
        };
        let rows = results.functions.iter().filter(is_asked).collect_vec();
        if rows.is_empty() {
            let symbols = results.functions.iter().map(|row| &*row.function).unique();
            let error = Error::input(format!(
                "the report has no function `{}`{}",
                query.function,
                query.unit.map_or("", |_| " in that unit")
            ));
            return Err(error.help(
                match text::nearest(query.function, symbols)
                    .filter(|symbol| *symbol != query.function)
                {
                    Some(symbol) => format!("did you mean `{symbol}`?"),
                    None => "give the symbol and the unit as functions.csv has them".into(),
                },
            ));
        }
        let is_unknown =
            |metric: &Measure| rows.iter().all(|row| metric.value(&row.metrics).is_none());
        if let Some(metric) = query.metric.filter(is_unknown) {
            return Err(Error::input(format!("{} has no value of {metric}", query.function))
                .help("choose a column that functions.csv fills for it"));
        }
        let under =
            |policy| rows.iter().copied().filter(move |row| Some(&*row.origin.policy) == policy);
        let with_baseline = |row: &'a FunctionRow| {
            let baseline = under(names().next())
                .find(|other| other.origin.suite_and_unit() == row.origin.suite_and_unit())?;
            let by = |metric: Measure| {
                harm(metric, [baseline, row].map(|row| metric.value(&row.metrics)))
            };
            let harm = match query.metric {
                Some(metric) => by(metric).filter(|harm| *harm > 0.0)?,
                None => by(Metric::WeightedInstructions.into()).unwrap_or(0.0),
            };
            (!matches!(row.change, Change::Same | Change::Removed)).then_some((harm, baseline, row))
        };
        let mut found = under(Some(query.policy))
            .filter_map(with_baseline)
            .sorted_by(|a, b| b.0.total_cmp(&a.0));
        let Some((_, baseline, row)) = found.next() else {
            let what =
                query.metric.map_or("change".into(), |metric| format!("worsen the {metric} of"));
            return Err(Error::input(format!(
                "{} does not {what} {}",
                query.policy, query.function
            ))
            .help("index.html lists the functions that it does"));
        };
        Ok(Self { results, baseline, row, others: found.map(|(.., row)| row).collect() })
    }

    /// Calls `work` with the function's unit ready to compile.
    pub fn reopen<T>(&self, context: &Context, work: impl FnOnce(Case) -> Result<T>) -> Result<T> {
        let setup = &self.results.setup;
        let file = TomlFile::new(
            format!("{}.toml, as saved in the report", setup.name),
            &*setup.experiment,
        );
        let mut experiment = Experiment::parse(file, &setup.name, Path::new(&setup.folder))?;
        experiment.suites.retain(|suite| suite.name == self.row.origin.suite);
        experiment.policies.retain(|policy| {
            [&self.baseline.origin.policy, &self.row.origin.policy].contains(&&policy.name)
        });
        let toolchain = Toolchain::new(context, experiment.toolchain.clone());
        let bench = Bench::prepare(context, &experiment, &toolchain)?;
        let stale = || {
            Error::input(format!(
                "{} no longer compiles as the report says: its source, a patch or llc has changed",
                self.row.origin.unit
            ))
            .help("run the experiment again")
        };
        let unit = bench.units().find(|(_, unit)| unit.name == self.row.origin.unit);
        let input = unit.and_then(|(_, unit)| unit.input.as_ref().ok()).ok_or_else(stale)?;
        let case = Case { bench: &bench, input, policy: 1, symbol: &self.row.function };
        let now = case.measure()?.map(|sides| sides.map(|function| function.metrics));
        if now != Some([*self.baseline.metrics, *self.row.metrics]) {
            return Err(stale());
        }
        work(case)
    }
}

/// How much worse a metric is after than before.
pub fn harm(metric: Measure, [before, after]: [Option<f64>; 2]) -> Option<f64> {
    Some(metric.harm(after? - before?))
}
