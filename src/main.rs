//! The `spillbench` program. All printing happens here and under `cli`.

mod cli;

use std::process::ExitCode;

use clap::Parser;
use spillbench::ErrorKind;

fn main() -> ExitCode {
    match cli::Arguments::parse().execute() {
        Ok(objections) if objections.is_empty() => ExitCode::SUCCESS,
        Ok(objections) => {
            objections.iter().for_each(|objection| cli::say(&format!("failed: {objection}")));
            ExitCode::from(1)
        }
        Err(error) => {
            cli::say(&format!("error: {error}"));
            ExitCode::from(match error.kind {
                ErrorKind::Input => 2,
                ErrorKind::Toolchain => 3,
            })
        }
    }
}
