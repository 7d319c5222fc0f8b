//! `spillbench run` and `spillbench merge`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use spillbench::experiment::Experiment;
use spillbench::results::Results;
use spillbench::run::{Bench, Options};
use spillbench::shard::{self, MOST_SHARDS, Shard};
use spillbench::slurm::{self, Array};
use spillbench::toolchain::Toolchain;
use spillbench::{Context, Result, compare, report};

use super::{Objections, show};

/// Run an experiment and write its report
#[derive(Args)]
#[command(after_help = "Examples:
  spillbench run licm-sink.toml
  spillbench run mine.toml --out /tmp/report --no-verify
  spillbench run mine.toml --shard 1/4
  spillbench run mine.toml --slurm 16 --jobs 8 --sbatch=--time=30")]
pub struct Run {
    /// A path, a name in experiments/, or a shipped experiment
    file: PathBuf,

    #[command(flatten)]
    settings: Settings,

    /// Run the Kth of N parts, for `spillbench merge` to join
    #[arg(long, value_name = "K/N", help_heading = MANY_MACHINES)]
    shard: Option<Shard>,

    /// Run N shards as a Slurm job array, and merge them; --jobs is then for each task
    #[arg(long, value_name = "N", conflicts_with = "shard", help_heading = MANY_MACHINES)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_SHARDS)))]
    slurm: Option<u32>,

    /// An option for sbatch, such as --sbatch=--partition=short
    #[arg(long, value_name = "OPTION", requires = "slurm", help_heading = MANY_MACHINES)]
    #[arg(allow_hyphen_values = true)]
    sbatch: Vec<String>,
}

const MANY_MACHINES: &str = "Many machines";

/// Join the shards of a run into one report
#[derive(Args)]
#[command(after_help = "Example:\n  spillbench merge reports/mine-shard-* --out reports/mine")]
pub struct Merge {
    /// The folder of each shard
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,

    /// Where to write the report [default: reports/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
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
    pub fn execute(self, context: &Context, jobs: Option<NonZeroUsize>) -> Result<Objections> {
        let experiment = Experiment::open(context, &self.file)?;
        match (self.shard, self.slurm) {
            (Some(shard), _) => self.settings.run_shard(context, &experiment, shard),
            (_, Some(tasks)) => self.run_on_slurm(context, &experiment, tasks, jobs),
            _ => self.settings.run(context, &experiment),
        }
    }

    fn run_on_slurm(
        self,
        context: &Context,
        experiment: &Experiment,
        tasks: u32,
        cores: Option<NonZeroUsize>,
    ) -> Result<Objections> {
        let Self { file, settings, sbatch, .. } = self;
        slurm::require()?;
        let folder = settings.folder(&experiment.name)?;
        let toolchain = Toolchain::new(context, experiment.toolchain.clone());
        Bench::prepare(context, experiment, &toolchain)?
            .prepare_shards(settings.options(), tasks)?;
        let arguments = settings.switches().map(Into::into).chain(["--".into(), file.into()]);
        let array = Array { arguments: arguments.collect(), tasks, cores, sbatch_options: sbatch };
        publish(&array.run(context, &folder)?, &folder)
    }
}

impl Merge {
    pub fn execute(self) -> Result<Objections> {
        let results = shard::merge(&self.shards)?;
        publish(&results, &self.out.unwrap_or_else(|| default_folder(&results.setup.name)))
    }
}

impl Settings {
    pub fn run(self, context: &Context, experiment: &Experiment) -> Result<Objections> {
        let folder = self.folder(&experiment.name)?;
        let toolchain = Toolchain::new(context, experiment.toolchain.clone());
        let results = Bench::prepare(context, experiment, &toolchain)?.run(self.options())?;
        publish(&results, &folder)
    }

    /// A shard has no objections: only the whole can be judged.
    fn run_shard(
        self,
        context: &Context,
        experiment: &Experiment,
        shard: Shard,
    ) -> Result<Objections> {
        let Shard { number, count } = shard;
        let folder = self.folder(&format!("{}-shard-{number}-of-{count}", experiment.name))?;
        let toolchain = Toolchain::new(context, experiment.toolchain.clone());
        Bench::prepare(context, experiment, &toolchain)?.run_shard(
            shard,
            self.options(),
            &folder,
        )?;
        let results = shard::read_alone(&folder)?;
        report::write(&results, &compare::compare(&results)?, &folder)?;
        show(&format!("Shard {shard}: {}", folder.display()));
        Ok(Objections::new())
    }

    /// A folder that a report can be written to.
    fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.out.clone().unwrap_or_else(|| default_folder(name));
        report::prepare(&folder).map(|()| folder)
    }

    fn options(&self) -> Options {
        Options { verify: !self.no_verify, plain: self.plain, execute: !self.no_execute }
    }

    /// What gives another run the same [`Self::options`].
    fn switches(&self) -> impl Iterator<Item = &'static str> {
        let Self { out: _, no_verify, no_execute, plain } = *self;
        let switches =
            [(no_verify, "--no-verify"), (no_execute, "--no-execute"), (plain, "--plain")];
        switches.into_iter().filter_map(|(is_given, switch)| is_given.then_some(switch))
    }
}

fn default_folder(name: &str) -> PathBuf {
    Path::new("reports").join(name)
}

/// Writes the report, and shows its findings and where it is.
pub fn publish(results: &Results, folder: &Path) -> Result<Objections> {
    let comparison = compare::compare(results)?;
    report::write(results, &comparison, folder)?;
    show(report::terminal(results, &comparison).trim_end());
    show(&format!("\nReport: {}", folder.join("index.html").display()));
    Ok(comparison.objections())
}
