//! Debian packages, fetched by apt with private state: no root, and no change to the system.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tempfile::TempDir;

use crate::Context;
use crate::error::{Error, IoResultExt, Result};
use crate::process::Invocation;

/// apt with fresh lists of the host's repositories and their sources, and nothing installed.
pub struct Apt {
    state: TempDir,
}

impl Apt {
    pub fn open(context: &Context) -> Result<Self> {
        let state = context.cache.scratch()?;
        let dir = state.path();
        for folder in ["lists/partial", "cache/archives/partial", "empty"] {
            fs::create_dir_all(dir.join(folder)).cannot("create", dir)?;
        }
        let repositories = Invocation::new("apt-get")
            .args(["indextargets", "--no-release-info", "--format"])
            .args(["$(REPO_URI) $(RELEASE) $(COMPONENT)", "Created-By: Packages"])
            .output()?;
        let sources = repositories
            .lines()
            .unique()
            .map(|line| format!("deb {line}\ndeb-src {line}\n"))
            .join("");
        let config = "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n";
        for (name, text) in
            [("sources.list", sources.as_str()), ("status", ""), ("apt.conf", config)]
        {
            fs::write(dir.join(name), text).cannot("write", &dir.join(name))?;
        }
        let apt = Self { state };
        apt.get().arg("update").output().map_err(|error: Error| error.help("check the network"))?;
        Ok(apt)
    }

    /// `apt-get`, ready for a verb.
    pub fn get(&self) -> Invocation {
        let dir = self.state.path();
        let option = |name: &str, path: &str| format!("-o{name}={}", dir.join(path).display());
        Invocation::new("apt-get").arg("-qq").arg("-c").arg(dir.join("apt.conf")).args([
            option("Dir::State::lists", "lists"),
            option("Dir::State::status", "status"),
            option("Dir::Cache", "cache"),
            option("Dir::Etc::sourcelist", "sources.list"),
            option("Dir::Etc::sourceparts", "empty"),
        ])
    }
}

/// Unpacks binary packages into `root`, with or without all that they depend on.
/// Returns each named package's version.
pub fn unpack_packages(
    _context: &Context,
    _packages: &[&str],
    _with_dependencies: bool,
    _root: &Path,
) -> Result<Vec<String>> {
    todo!()
}

/// A source package's downloaded files.
pub struct SourcePackage {
    pub version: String,
    /// Upstream's tarball.
    pub original: PathBuf,
}

/// Downloads a source package into `folder`: the given version, or else the one that the host's release offers.
pub fn download_source(
    _context: &Context,
    _package: &str,
    _version: Option<&str>,
    _folder: &Path,
) -> Result<SourcePackage> {
    todo!()
}
