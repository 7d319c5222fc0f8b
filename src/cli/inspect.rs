//! `spillbench explain` and `spillbench reduce`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use spillbench::compare::Measure;
use spillbench::error::IoResultExt;
use spillbench::inspect::{Case, Query, Saved};
use spillbench::{Context, Result, report, text};

use super::{Objections, say, show};

#[derive(Args)]
pub struct Subject {
    /// A report's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The policy to compare with the baseline
    #[arg(long, value_name = "P")]
    policy: String,

    /// The function's symbol, not demangled
    #[arg(long, value_name = "F")]
    function: String,

    /// The start of a unit's name, or a target [default: where the function became worst]
    #[arg(long, value_name = "U")]
    unit: Option<String>,
}

/// Show the first pass after which a function differs under a policy
#[derive(Args)]
#[command(
    after_help = "Example:\n  spillbench explain reports/licm-sink --policy sink-before-licm --function arm_fir_q15"
)]
pub struct Explain {
    #[command(flatten)]
    subject: Subject,
}

/// Shrink a regression to a lit test
#[derive(Args)]
#[command(
    after_help = "Example:\n  spillbench reduce reports/licm-sink --policy sink-before-licm --function arm_fir_q15 \\\n    --metric reloads --out fir.ll"
)]
pub struct Reduce {
    #[command(flatten)]
    subject: Subject,

    /// The column in which the function became worse
    #[arg(long, value_name = "M", value_parser = metric_parser())]
    metric: Measure,

    /// Where to write the test
    #[arg(long, value_name = "FILE.ll")]
    out: PathBuf,
}

fn metric_parser() -> impl TypedValueParser<Value = Measure> {
    PossibleValuesParser::new(Measure::names())
        .try_map(|name| Measure::named(&name).ok_or("no such metric"))
}

impl Subject {
    fn reopen<T>(
        &self,
        context: &Context,
        metric: Option<Measure>,
        work: impl FnOnce(Case) -> Result<T>,
    ) -> Result<T> {
        let results = report::read(&self.folder)?;
        let query = Query {
            policy: &self.policy,
            function: &self.function,
            unit: self.unit.as_deref(),
            metric,
        };
        let saved = Saved::find(&results, &query)?;
        say(&format!("{} in {}", saved.row.function, saved.row.origin.unit));
        if let Some(other) = saved.others.first() {
            say(&format!(
                "--unit chooses among the {}, such as {}",
                text::count(saved.others.len(), "other unit"),
                other.origin.unit
            ));
        }
        saved.reopen(context, work)
    }
}

impl Explain {
    pub fn execute(self, context: &Context) -> Result<Objections> {
        match self.subject.reopen(context, None, |case| case.explain())? {
            Some(found) => {
                let [before, after] = [found.before, found.after].map(|text| text + "\n");
                let diff = similar::TextDiff::from_lines(&before, &after);
                show(&format!("First differs after {}\n", found.pass));
                show(
                    diff.unified_diff()
                        .header("baseline", &self.subject.policy)
                        .to_string()
                        .trim_end(),
                );
            }
            None => {
                show("No pass leaves it different: the two differ only as the assembly is printed.")
            }
        }
        Ok(Objections::new())
    }
}

impl Reduce {
    pub fn execute(self, context: &Context) -> Result<Objections> {
        // Found now, a wrong path does not cost the whole reduction.
        let folder = std::path::absolute(&self.out).cannot("write", &self.out)?.with_file_name("");
        tempfile::tempfile_in(folder).cannot("write", &self.out)?;
        let reduction =
            self.subject.reopen(context, Some(self.metric), |case| case.reduce(self.metric))?;
        std::fs::write(&self.out, &reduction.test).cannot("write", &self.out)?;
        let ([before, after], lines) = (reduction.values, reduction.test.lines().count());
        show(&format!(
            "Wrote {}: {lines} lines, in which {} goes from {before} to {after}.",
            self.out.display(),
            self.metric
        ));
        Ok(Objections::new())
    }
}
