//! The command line: one file per command, and the terminal.

mod build;
mod cache;
mod compare;
mod doctor;
mod init;
mod inspect;
mod progress;
mod run;
mod tune;

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use spillbench::cache::Cache;
use spillbench::{Context, Error, Result, report, timing};

/// Why a command that ran to its end exits with status 1.
pub type Objections = Vec<String>;

/// Compares back-end policies on real code, with LLVM's own llc.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// How many compiles to run at once [default: one per core]
    #[arg(short, long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

const AFTER_HELP: &str = "\
Examples:
  spillbench run quick                      a first experiment, of a few seconds
  spillbench run licm-sink.toml             a shipped one, on real libraries
  spillbench compare --patch fix.diff ir/   a patch of your own
  spillbench init                           an experiment to edit

Exit status:
  0  done
  1  a policy is broken, is not though it was expected to be, or exceeds a limit
  2  bad usage or input
  3  the toolchain is missing or failed to build

SPILLBENCH_CACHE moves the cache. NO_COLOR turns colours off.";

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
    Tune(tune::Tune),
    Init(init::Init),
    /// Say what this machine has, and what to do about the rest
    #[command(after_help = "Example:\n  spillbench doctor && spillbench run quick")]
    Doctor,
    Cache(cache::Cache),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(spillbench completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Print the JSON schema of an experiment, for editors
    #[command(after_help = "Example:\n  spillbench schema > spillbench.schema.json")]
    Schema,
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
            Command::Report { folder } if spillbench::tune::is_tuning(&folder) => {
                tune::report_again(&folder)
            }
            Command::Report { folder } => run::publish(&report::read(&folder)?, &folder),
            Command::Explain(command) => command.execute(&context()?),
            Command::Reduce(command) => command.execute(&context()?),
            Command::Tune(command) => command.execute(&context()?),
            Command::Init(command) => command.execute(),
            Command::Doctor => doctor::execute(&context()?),
            Command::Cache(command) => command.execute(&context()?),
            Command::Completions { shell } => {
                show(completions(shell).trim_end());
                Ok(Objections::new())
            }
            Command::Schema => {
                show(&spillbench::experiment::json_schema());
                Ok(Objections::new())
            }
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

fn completions(shell: clap_complete::Shell) -> String {
    // The generator would offer the hidden commands too.
    let all = Arguments::command();
    let public = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("spillbench")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(public);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "spillbench", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// Prints a result. A reader that has gone, such as `head`, is no error.
pub fn show(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Prints progress or a complaint.
pub fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}
