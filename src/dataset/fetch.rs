//! Source trees in the cache, each fetched by its registry's own client so that mirrors work.

use std::path::{Path, PathBuf};
use std::{env, fs};

use glob::Pattern;
use itertools::Itertools;
use serde::Serialize;
use sha2::{Digest as _, Sha256};

use super::SHIPPED;
use crate::digest::Digest;
use crate::error::IoResultExt;
use crate::process::{Invocation, Limits};
use crate::toolchain::{Product, untar};
use crate::{Context, Error, Result, apt, conda};

#[derive(Clone, Debug)]
pub enum Origin {
    /// A user's own folder, which is read in place.
    Folder(PathBuf),
    /// A folder of `datasets/`.
    Shipped(String),
    Package(Package),
}

#[derive(Clone, Debug, Serialize)]
pub struct Package {
    pub registry: Registry,
    pub name: String,
    /// A glob of the one folder to keep. Empty for all.
    pub root: String,
    pub licence: String,
}

#[derive(Clone, Debug, Serialize)]
pub enum Registry {
    Crates(Pin),
    PyPi(Pin),
    DebianSource,
    /// A binary package, unpacked together with its `companions`.
    Debian {
        companions: &'static [&'static str],
    },
    Conda {
        version: &'static str,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct Pin {
    pub version: String,
    pub sha256: String,
}

pub struct Tree {
    pub folder: PathBuf,
    /// "name version (licence)", for third-party code.
    pub credit: Option<String>,
}

impl Origin {
    pub fn fetch(&self, context: &Context) -> Result<Tree> {
        let folder = match self {
            Self::Package(package) => return package.fetch(context),
            Self::Folder(folder) => std::path::absolute(folder).cannot("find", folder)?,
            Self::Shipped(name) => {
                let shipped = SHIPPED.get_dir(name).expect("shipped recipes name shipped folders");
                let files = shipped.files().map(|file| (file.path(), file.contents()));
                let key = Digest::of(&files.collect_vec());
                let product = Product::get(&context.cache, "sources", key, |folder| {
                    let write = fs::create_dir(folder.join(name));
                    write.and_then(|()| shipped.extract(folder)).cannot("write", folder)
                })?;
                product.folder.join(name)
            }
        };
        Ok(Tree { folder, credit: None })
    }
}

impl Package {
    fn fetch(&self, context: &Context) -> Result<Tree> {
        let product = Product::get(&context.cache, "sources", Digest::of(self), |folder| {
            let scratch = context.cache.scratch()?;
            let (unpacked, version) = self.download(context, scratch.path())?;
            let root = self.root_in(&unpacked)?;
            fs::rename(root, folder).cannot("write", folder)?;
            Ok(version)
        })?;
        let credit = format!("{} {} ({})", self.name, product.facts, self.licence);
        Ok(Tree { folder: product.folder, credit: Some(credit) })
    }

    /// Unpacks the package somewhere in `scratch`, and says where, and which version it is.
    fn download(&self, context: &Context, scratch: &Path) -> Result<(PathBuf, String)> {
        let name = self.name.as_str();
        let mut tree = scratch.join("tree");
        let unpack = |archive: &Path| {
            fs::create_dir(&tree).cannot("create", &tree)?;
            untar(archive, &tree).output()
        };
        let announce = |version: &str| {
            context.progress.note(&format!("Fetching {name} {version}"));
            version.to_owned()
        };
        let version = match &self.registry {
            Registry::Crates(pin) => {
                let version = announce(&pin.version);
                unpack(&crate_archive(name, pin, scratch)?)?;
                version
            }
            Registry::PyPi(pin) => {
                let version = announce(&pin.version);
                tree = unpack_sdist(name, pin, scratch)?;
                version
            }
            Registry::DebianSource => {
                let source = apt::download_source(context, name, None, scratch)?;
                unpack(&source.original)?;
                source.version
            }
            Registry::Debian { companions } => {
                let packages = [&[name], *companions].concat();
                apt::unpack_packages(context, &packages, false, &tree)?.swap_remove(0)
            }
            Registry::Conda { version } => {
                let version = announce(version);
                install_conda_package(name, &version, &tree)?;
                version
            }
        };
        Ok((tree, version))
    }

    fn root_in(&self, unpacked: &Path) -> Result<PathBuf> {
        let unpacked = unpacked.canonicalize().cannot("find", unpacked)?;
        // The folder is about to be moved, so no link may lead it out of the package.
        let folders = matches(&unpacked, &self.root).filter_map(|path| path.canonicalize().ok());
        { folders }.find(|path| path.is_dir() && path.starts_with(&unpacked)).ok_or_else(|| {
            Error::input(format!("{} has no folder {}", self.name, self.root))
                .help("correct the source's `root`")
        })
    }
}

/// The paths below `folder` that a checked `pattern` matches, in order.
pub fn matches(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let pattern = format!("{}/{pattern}", Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten()
}

/// `cargo info` downloads one crate, where `cargo fetch` would add all that it depends on.
fn crate_archive(name: &str, pin: &Pin, scratch: &Path) -> Result<PathBuf> {
    let cargo = client(&["cargo"], name, "install Rust's cargo")?;
    let wanted = format!("{name}@{}", pin.version);
    let info = cargo.args(["info", "--quiet", "--registry", "crates-io", &wanted]);
    let finished = info.in_folder(scratch).run(Limits::default())?;

    // Even if cargo is offline, it may have the file from an earlier day.
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(dirs::home_dir()?.join(".cargo"))).unwrap_or_default();
    let mut found = None;
    for archive in matches(&home, &format!("registry/cache/*/{name}-{}.crate", pin.version)) {
        let sum = Sha256::digest(fs::read(&archive).cannot("read", &archive)?);
        let sum = sum.iter().map(|byte| format!("{byte:02x}")).join("");
        if sum == pin.sha256 {
            return Ok(archive);
        }
        found = Some((archive, sum));
    }
    Err(match found {
        Some((archive, sum)) => Error::input(format!(
            "{} has the checksum {sum}, but the recipe expects {}",
            archive.display(),
            pin.sha256
        ))
        .help("correct the recipe's `sha256`, or delete that file if it is damaged"),
        None if finished.succeeded() => Error::input(format!("cargo kept no archive of {wanted}"))
            .help("write the crate's name and version in full, with any `+` suffix"),
        None => refused("cargo", &wanted, &finished.log()),
    })
}

/// pip checks the hash and unpacks the archive, and would then run its build script to learn its
/// metadata. With no interpreter to run that in, it stops there and leaves the tree behind.
fn unpack_sdist(name: &str, pin: &Pin, scratch: &Path) -> Result<PathBuf> {
    const NO_PYTHON: &str = "/nonexistent/no-build-scripts";
    let wanted = format!("{name}=={}", pin.version);
    let requirements = scratch.join("requirements.txt");
    fs::write(&requirements, format!("{wanted} --hash=sha256:{}\n", pin.sha256))
        .cannot("write", &requirements)?;
    let pip = format!(
        "import runpy, sys; sys.executable = '{NO_PYTHON}'; \
         runpy.run_module('pip', run_name='__main__')"
    );
    let finished = client(&["python3"], name, "install Python 3 with pip")?
        .args(["-c", &pip, "download", "--quiet", "--no-input", "--disable-pip-version-check"])
        .args(["--no-deps", "--no-binary=:all:", "--no-cache-dir", "--no-clean", "--retries=2"])
        .args(["--requirement", "requirements.txt"])
        .env("TMPDIR", scratch)
        .in_folder(scratch)
        .run(Limits::default())?;
    let log = finished.log();
    match matches(scratch, "pip-download-*/*").next() {
        Some(tree) if log.contains(NO_PYTHON) => Ok(tree),
        _ if log.contains("No module named pip") => Err(lacks("pip", name, "install python3-pip")),
        _ if log.contains("DO NOT MATCH THE HASHES") => {
            Err(Error::input(log.trim_end()).help("correct the recipe's `sha256`"))
        }
        _ => Err(refused("pip", &wanted, &log)),
    }
}

fn install_conda_package(name: &str, version: &str, prefix: &Path) -> Result<()> {
    let remedy = "install micromamba, or choose gfx900, gfx90a or gfx1030, which need only apt";
    let wanted = format!("{name}={version}");
    let finished = client(&conda::CLIENTS, name, remedy)?
        .args(["create", "--yes", "--quiet", "--no-deps", "--override-channels"])
        .args(["--channel", "conda-forge", &wanted, "--prefix"])
        .arg(prefix)
        .run(Limits::default())?;
    if finished.succeeded() { Ok(()) } else { Err(refused("conda", &wanted, &finished.log())) }
}

/// The first of `programs` that is installed.
fn client(programs: &[&str], package: &str, remedy: &str) -> Result<Invocation> {
    let program = programs.iter().find_map(|program| which::which(program).ok());
    program.map(Invocation::new).ok_or_else(|| lacks(&programs.join(" or "), package, remedy))
}

fn lacks(program: &str, package: &str, remedy: &str) -> Error {
    Error::toolchain(format!("cannot fetch {package}: this machine has no {program}")).help(remedy)
}

fn refused(client: &str, wanted: &str, log: &str) -> Error {
    Error::toolchain(format!("{client} cannot fetch {wanted}:\n{}", log.trim_end())).help(format!(
        "check the name and version, the network, and {client}'s mirror and proxy settings"
    ))
}
