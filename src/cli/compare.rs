//! `spillbench compare`: an experiment of two policies, written from the command line.

use std::path::Path;

use clap::{ArgGroup, Args};
use spillbench::experiment::Experiment;
use spillbench::toml_file::TomlFile;
use spillbench::{Context, Result};

use super::Objections;
use super::run::Settings;

/// Compare stock LLVM with one policy, with no experiment file
#[derive(Args)]
#[command(group(ArgGroup::new("policy").required(true).multiple(true)))]
#[command(after_help = "Examples:
  spillbench compare --patch fix.diff a.ll b.ll
  spillbench compare --flag=-sink-insts-to-avoid-spills --both=-mtriple=thumbv7m-none-eabi ir/
  spillbench compare --llc ~/llvm-project/build/bin/llc build/compile_commands.json")]
pub struct Compare {
    /// A flag that the policy gives llc
    #[arg(long, value_name = "FLAG", group = "policy", allow_hyphen_values = true)]
    flag: Vec<String>,

    /// A patch that the policy applies to LLVM
    #[arg(long, value_name = "FILE", group = "policy")]
    patch: Vec<String>,

    /// The policy's own llc
    #[arg(long, value_name = "PATH", group = "policy", conflicts_with = "patch")]
    llc: Option<String>,

    /// A flag that llc gets on both sides, such as -mtriple or -mcpu
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    both: Vec<String>,

    /// A flag for clang, for source files
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    cflag: Vec<String>,

    /// Drop the CPU and features that the IR's functions name
    #[arg(long)]
    retarget: bool,

    /// IR, bitcode, MIR or source files, folders of IR, or a compile_commands.json
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,

    #[command(flatten)]
    settings: Settings,
}

impl Compare {
    pub fn execute(self, context: &Context) -> Result<Objections> {
        let Self { flag, patch, llc, both, cflag, retarget, files, settings } = self;
        let mut policy = toml::toml! { name = "policy" flags = flag patches = patch };
        policy.extend(llc.map(|llc| ("llc".into(), llc.into())));
        let experiment = toml::toml! {
            suite = [{ files = files, flags = both, cflags = cflag, retarget = retarget }]
            policy = [{ name = "stock" }, policy]
        };
        let file = TomlFile::new("(the command line, as an experiment)", experiment.to_string());
        settings.run(context, &Experiment::parse(file, "compare", Path::new(""))?)
    }
}
