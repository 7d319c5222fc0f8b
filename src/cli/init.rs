//! `spillbench init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use clap::Args;
use spillbench::error::IoResultExt;
use spillbench::process::quote;
use spillbench::{Error, Result};

use super::{Objections, show};

const TEMPLATE: &str = include_str!("init.toml");

/// Write an experiment to edit
#[derive(Args)]
#[command(after_help = "Example:\n  spillbench init mine && spillbench run mine")]
pub struct Init {
    /// Where to write it; .toml is added if it is not there
    #[arg(default_value = "experiment.toml")]
    file: PathBuf,
}

impl Init {
    pub fn execute(self) -> Result<Objections> {
        let mut path = self.file;
        if path.is_dir() {
            path.push("experiment");
        }
        if path.extension().is_none_or(|extension| extension != "toml") {
            path.add_extension("toml");
        }
        let file = File::create_new(&path);
        if file.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::AlreadyExists) {
            return Err(Error::input(format!("{} exists already", path.display()))
                .help("give another name, as in `spillbench init second`"));
        }
        file.and_then(|mut file| file.write_all(TEMPLATE.as_bytes())).cannot("write", &path)?;
        let name = quote(&path.to_string_lossy());
        show(&format!("Wrote {name}. It runs as it is: spillbench run {name}"));
        Ok(Objections::new())
    }
}
