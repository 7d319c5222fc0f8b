//! Packages from conda-forge, fetched by the user's own client so that mirrors work.

use std::path::{Path, PathBuf};

use indicatif::DecimalBytes;

use crate::process::{Invocation, Limits};
use crate::{Context, Error, Result};

pub const CLIENTS: [&str; 3] = ["micromamba", "mamba", "conda"];

/// The first of [`CLIENTS`] that is on `PATH`.
pub fn client() -> Option<PathBuf> {
    CLIENTS.iter().find_map(|name| which::which(name).ok())
}

/// Makes an environment of `packages` at `prefix`. Its downloads are kept in the cache.
pub fn create(context: &Context, subject: &str, packages: &[String], prefix: &Path) -> Result<()> {
    let client = client().ok_or_else(|| {
        Error::toolchain(format!("cannot fetch {subject} from conda-forge without a client"))
            .help(format!("put one of {} on PATH", CLIENTS.join(", ")))
    })?;
    let state = context.cache.root().join("conda");
    let create = Invocation::new(&client)
        .env("CONDA_PKGS_DIRS", state.join("pkgs"))
        .env("CONDA_REGISTER_ENVS", "false")
        .env("MAMBA_ROOT_PREFIX", &state)
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"])
        .args(packages)
        .arg("--prefix")
        .arg(prefix);

    let plan = create.clone().args(["--dry-run", "--json"]).run(Limits::default())?;
    if let Some(size) = download_size(&plan.stdout).filter(|size| *size > 0).map(DecimalBytes) {
        context.progress.note(&format!("Downloading {subject} from conda-forge ({size})"));
    }
    let _step = context.progress.step("Installing", 0);
    let finished = create.run(Limits::default())?;
    if finished.succeeded() {
        return Ok(());
    }
    let (client, log) = (client.display(), finished.log());
    Err(Error::toolchain(format!("{client} cannot fetch {subject}:\n{}", log.trim_end()))
        .help("check the network, the free space, and its mirror and proxy settings"))
}

fn download_size(plan: &[u8]) -> Option<u64> {
    let plan: serde_json::Value = serde_json::from_slice(plan).ok()?;
    plan["actions"]["FETCH"].as_array()?.iter().map(|package| package["size"].as_u64()).sum()
}
