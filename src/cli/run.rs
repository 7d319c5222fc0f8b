//! `spillbench run`.

use std::path::{Path, PathBuf};

use clap::Args;
use spillbench::experiment::Experiment;
use spillbench::results::Results;
use spillbench::run::{Bench, Options};
use spillbench::toolchain::Toolchain;
use spillbench::{Context, Result, compare, report};

use super::{Objections, show};

/// Run an experiment and write its report
#[derive(Args)]
#[command(
    after_help = "Examples:\n  spillbench run licm-sink.toml\n  spillbench run mine.toml --out /tmp/report --no-verify"
)]
pub struct Run {
    /// A path, a name in experiments/, or a shipped experiment
    file: PathBuf,

    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
pub struct Settings {
    /// Where to write the report [default: reports/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Do not put changed code through the machine verifier
    #[arg(long)]
    no_verify: bool,

    /// Do not run any code, even for suites with `execute = true`
    #[arg(long)]
    no_execute: bool,

    /// Run one ordinary llc per compile, and share no work between policies
    #[arg(long)]
    plain: bool,
}

impl Run {
    pub fn execute(self, context: &Context) -> Result<Objections> {
        self.settings.run(context, &Experiment::open(context, &self.file)?)
    }
}

impl Settings {
    pub fn run(self, context: &Context, experiment: &Experiment) -> Result<Objections> {
        let folder = self.out.unwrap_or_else(|| Path::new("reports").join(&experiment.name));
        report::prepare(&folder)?;
        let toolchain = Toolchain::new(context, experiment.toolchain.clone());
        let options =
            Options { verify: !self.no_verify, plain: self.plain, execute: !self.no_execute };
        let results = Bench::prepare(context, experiment, &toolchain)?.run(options)?;
        publish(&results, &folder)
    }
}

/// Writes the report, and shows its findings and where it is.
pub fn publish(results: &Results, folder: &Path) -> Result<Objections> {
    let comparison = compare::compare(results)?;
    report::write(results, &comparison, folder)?;
    show(report::terminal(results, &comparison).trim_end());
    show(&format!("\nReport: {}", folder.join("index.html").display()));
    Ok(comparison.objections())
}
