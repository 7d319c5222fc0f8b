//! The command line: one file per command, and the terminal.

mod build;
mod compare;
mod inspect;
mod progress;
mod run;

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, Subcommand};
use spillbench::cache::Cache;
use spillbench::{Context, Error, Result, report, timing};

/// Why a command that ran to its end exits with status 1.
pub type Objections = Vec<String>;

/// Compares back-end policies on real code, with LLVM's own llc.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// How many compiles to run at once [default: one per core]
    #[arg(short, long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

const EXIT_STATUS: &str = "\
Exit status:
  0  done
  1  a policy is broken, is not though it was expected to be, or passed a limit
  2  bad usage or input
  3  the toolchain is missing or failed to build

SPILLBENCH_CACHE moves the cache.";

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Compare(compare::Compare),
    Build(build::Build),
    /// Write a report again from its saved results, without compiling
    #[command(after_help = "Example:\n  spillbench report reports/licm-sink")]
    Report {
        /// A report's folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    Merge(run::Merge),
    Explain(inspect::Explain),
    Reduce(inspect::Reduce),
    #[command(name = spillbench::inspect::SUBCOMMAND, hide = true)]
    IsInteresting {
        criteria: PathBuf,
        candidate: PathBuf,
    },
    #[command(name = timing::SUBCOMMAND, hide = true)]
    Stopwatch {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
}

impl Arguments {
    pub fn execute(self) -> Result<Objections> {
        if let Some(jobs) = self.jobs {
            rayon::ThreadPoolBuilder::new()
                .num_threads(jobs.get())
                .build_global()
                .map_err(Error::input)?;
        }
        match self.command {
            Command::Run(command) => command.execute(&context()?, self.jobs),
            Command::Merge(command) => command.execute(),
            Command::Compare(command) => command.execute(&context()?),
            Command::Build(command) => command.execute(&context()?),
            Command::Report { folder } => run::publish(&report::read(&folder)?, &folder),
            Command::Explain(command) => command.execute(&context()?),
            Command::Reduce(command) => command.execute(&context()?),
            Command::IsInteresting { criteria, candidate } => {
                let is_interesting = spillbench::inspect::is_interesting(&criteria, &candidate)?;
                Ok(Objections::from_iter(
                    (!is_interesting).then(|| "the regression is gone".into()),
                ))
            }
            Command::Stopwatch { words } => {
                show(&timing::time_command(&words)?);
                Ok(Objections::new())
            }
        }
    }
}

fn context() -> Result<Context> {
    Ok(Context { cache: Cache::open()?, progress: Box::new(progress::Terminal::default()) })
}

/// Prints a result. A reader that has gone, such as `head`, is no error.
pub fn show(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Prints progress or a complaint.
pub fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}
