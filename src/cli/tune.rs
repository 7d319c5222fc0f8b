//! `spillbench tune`.

use std::path::{Path, PathBuf};

use clap::Args;
use spillbench::experiment::Experiment;
use spillbench::run::Options;
use spillbench::tune::{self, Recommendation, Record};
use spillbench::{Context, Result, report};

use super::{Objections, show};

/// Search for better defaults, and write the patch that sets them
#[derive(Args)]
#[command(after_help = "Example:\n  spillbench tune tune-sinking.toml\n\n\
    If it is interrupted, the same command resumes it.")]
pub struct Tune {
    /// An experiment with a [tune] table: a path, a name in experiments/, or a shipped one
    file: PathBuf,

    /// Where to write the report and defaults.patch [default: reports/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Put only the winner through the machine verifier, not every candidate
    #[arg(long)]
    no_verify: bool,

    /// Do not run the winner's code, even for suites with `execute = true`
    #[arg(long)]
    no_execute: bool,
}

impl Tune {
    pub fn execute(self, context: &Context) -> Result<Objections> {
        let experiment = Experiment::open(context, &self.file)?;
        // An ordinary experiment often has a report there, and the folder would get the blame.
        tune::settings(&experiment)?;
        let folder = self.out.unwrap_or_else(|| Path::new("reports").join(&experiment.name));
        tune::prepare(&folder)?;
        let options = Options { verify: !self.no_verify, plain: false, execute: !self.no_execute };
        let tuned = tune::tune(context, &experiment, options)?;
        tune::write(&tuned, &folder)?;
        Ok(announce(&tuned.record, &folder))
    }
}

/// `spillbench report` on a tuning's folder.
pub fn report_again(folder: &Path) -> Result<Objections> {
    let record = tune::read(folder)?;
    tune::rewrite(&record, folder)?;
    Ok(announce(&record, folder))
}

fn announce(record: &Record, folder: &Path) -> Objections {
    show(&tune::terminal(record));
    show(&format!("\nReport: {}", folder.join(report::PAGE).display()));
    if let Some(name) = record.patch_name() {
        show(&format!("Patch: {}", folder.join(name).display()));
    }
    let has_failed = record.recommendation == Recommendation::Unconfirmed;
    Objections::from_iter(has_failed.then(|| "the patch does not give the winner's code".into()))
}
