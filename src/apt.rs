//! Debian packages, fetched by apt with private state: no root, and no change to the system.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use indicatif::DecimalBytes;
use itertools::Itertools;
use regex::Regex;

use crate::Context;
use crate::error::{Error, IoResultExt, Result};
use crate::process::{Invocation, Limits};

/// In a root, a file per unpacked package, which holds its version.
const VERSIONS: &str = ".versions";
/// In a root, a link to each shared library but glibc's, which must match the host's loader.
const LIBRARIES: &str = ".libraries";

/// The host's hooks act on the system, and a dead repository must not hold us up for long.
const CONFIG: &str = r#"
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Acquire::http::Timeout "20";
Acquire::Retries "2";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "";
"#;

/// Unpacks binary packages into `root`, with or without all that they depend on.
/// Returns each named package's version.
pub fn unpack_packages(
    context: &Context,
    packages: &[&str],
    with_dependencies: bool,
    root: &Path,
) -> Result<Vec<String>> {
    unpack(context, packages, if with_dependencies { packages } else { &[] }, root)?;
    packages.iter().map(|package| unpacked_version(root, package)).collect()
}

/// Unpacks `alone`, and `with_dependencies` with all that they need, but for what `root` has.
/// A package is `NAME` or `NAME=VERSION`.
pub fn unpack(
    context: &Context,
    alone: &[&str],
    with_dependencies: &[&str],
    root: &Path,
) -> Result<()> {
    let subject = alone.iter().chain(with_dependencies).map(|p| name_of(p)).unique().join(", ");
    let apt = Apt::open(context, "deb", subject)?;
    let plan = ["install", "--simulate", "--no-install-recommends"];
    let plan = apt.run(apt.get().args(plan).args(with_dependencies))?;
    let needed = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    let missing = (alone.iter().copied().chain(needed))
        .unique_by(|package| name_of(package))
        .filter(|package| unpacked_version(root, package).is_err())
        .collect_vec();
    if missing.is_empty() {
        return Ok(());
    }
    let folder = context.cache.scratch()?;
    let files = apt.download(apt.get().arg("download").args(missing), folder.path())?;
    let step = context.progress.step("Unpacking", files.iter().map(|(_, size)| size).sum());
    for (file, size) in files {
        extract(&file, root)?;
        step.advance(size);
    }
    Ok(())
}

/// Fails unless the host's repositories offer `package`.
pub fn check_offered(context: &Context, package: &str) -> Result<()> {
    let apt = Apt::open(context, "deb", package.into())?;
    apt.run(apt.get().args(["download", "--print-uris", package]).in_folder(&apt.state)).map(drop)
}

/// The version of a package that was unpacked into `root`.
pub fn unpacked_version(root: &Path, package: &str) -> Result<String> {
    crate::text::read(&root.join(VERSIONS).join(name_of(package)))
}

/// A program that was unpacked into `root`, set to load the libraries that came with it.
pub fn program(root: &Path, path: impl AsRef<Path>) -> Invocation {
    Invocation::new(root.join(path)).env("LD_LIBRARY_PATH", library_folder(root))
}

/// What `LD_LIBRARY_PATH` must hold for the programs in `root`.
pub fn library_folder(root: &Path) -> PathBuf {
    root.join(LIBRARIES)
}

/// A source package's downloaded files.
pub struct SourcePackage {
    pub version: String,
    /// Upstream's tarball.
    pub original: PathBuf,
    /// Debian's own tarball, with its patches.
    pub debian: Option<PathBuf>,
}

/// Downloads a source package into `folder`: the given version, or else the one that the host's release offers.
pub fn download_source(
    context: &Context,
    package: &str,
    version: Option<&str>,
    folder: &Path,
) -> Result<SourcePackage> {
    let apt = Apt::open(context, "deb-src", format!("the source of {package}"))?;
    let wanted = version.map_or(package.to_owned(), |version| format!("{package}={version}"));
    let command = apt.get().args(["source", "--only-source", "--download-only", &wanted]);
    let files = apt.download(command, folder)?;
    let find = |pattern: &str| {
        let pattern = Regex::new(pattern).expect("the patterns below are valid");
        let mut paths = files.iter().map(|(path, _)| path);
        paths.find(|path| pattern.is_match(&path.to_string_lossy())).cloned()
    };
    let lacks = |what| Error::toolchain(format!("the source package {wanted} has no {what}"));
    let description = crate::text::read(&find(r"\.dsc$").ok_or_else(|| lacks("description"))?)?;
    let version = description.lines().find_map(|line| line.strip_prefix("Version: "));
    Ok(SourcePackage {
        version: version.ok_or_else(|| lacks("version"))?.to_owned(),
        original: find(r"\.orig\.tar\.\w+$").ok_or_else(|| lacks("upstream tarball"))?,
        debian: find(r"\.debian\.tar\.\w+$"),
    })
}

fn name_of(package: &str) -> &str {
    package.split_once('=').map_or(package, |(name, _)| name)
}

/// apt with fresh lists of the host's repositories, and nothing installed.
struct Apt<'a> {
    context: &'a Context,
    state: PathBuf,
    /// What is being fetched, in words.
    subject: String,
    /// What `apt-get update` could not read. It matters only if a package is then missing.
    unreachable: String,
    _lock: File,
}

impl<'a> Apt<'a> {
    /// `kind` is `deb` or `deb-src`.
    fn open(context: &'a Context, kind: &str, subject: String) -> Result<Self> {
        which::which("apt-get").map_err(|_| {
            Error::toolchain(format!("cannot fetch {subject}: this machine has no apt-get"))
                .help("run on Debian 12, or in a container of it")
        })?;
        let state = context.cache.root().join("apt").join(kind);
        for folder in ["lists/partial", "cache/archives/partial"] {
            fs::create_dir_all(state.join(folder)).cannot("create", &state)?;
        }
        let lock = state.join("in-use.lock");
        let _lock = File::create(&lock).cannot("create", &lock)?;
        _lock.lock().cannot("lock", &lock)?;
        for (name, text) in [("status", ""), ("apt.conf", CONFIG)] {
            fs::write(state.join(name), text).cannot("write", &state.join(name))?;
        }
        copy_repositories(kind, &state.join("sources"))?;
        let mut apt = Self { context, state, subject, unreachable: String::new(), _lock };
        let update = apt.get().arg("update").run(Limits::default())?;
        apt.unreachable = update.log().lines().filter(|l| l.contains("Failed to fetch")).join("\n");
        Ok(apt)
    }

    /// `apt-get`, ready for a verb.
    fn get(&self) -> Invocation {
        let option = |name, path| format!("-o{name}={}", self.state.join(path).display());
        let apt = Invocation::new("apt-get").env("LC_ALL", "C");
        apt.args(["-qq", "-c"]).arg(self.state.join("apt.conf")).args([
            option("Dir::State::lists", "lists"),
            option("Dir::State::status", "status"),
            option("Dir::State::extended_states", "extended_states"),
            option("Dir::Cache", "cache"),
            option("Dir::Log", "cache"),
            option("Dir::Etc::sourcelist", "status"),
            option("Dir::Etc::sourceparts", "sources"),
        ])
    }

    fn run(&self, command: Invocation) -> Result<String> {
        let finished = command.run(Limits::default())?;
        if finished.succeeded() {
            return Ok(String::from_utf8_lossy(&finished.stdout).into_owned());
        }
        // The lists may be damaged, so the next attempt starts without them.
        let _ = fs::remove_dir_all(self.state.join("lists"));
        let log = finished.log();
        let causes = log.lines().filter(|line| !line.starts_with("W: ")).take(5);
        let causes = causes.chain(self.unreachable.lines().take(3)).join("\n");
        let next_step = if causes.contains("No space left") || causes.contains("free space") {
            "free some space, or move the cache with SPILLBENCH_CACHE"
        } else if causes.contains("Failed to fetch") {
            "check the network and apt's proxy settings, then run again"
        } else {
            "add a repository that offers it to apt's sources"
        };
        Err(Error::toolchain(format!("cannot fetch {}:\n{causes}", self.subject)).help(next_step))
    }

    /// Says how much `command` will download, runs it, and returns the files with their sizes.
    fn download(&self, command: Invocation, folder: &Path) -> Result<Vec<(PathBuf, u64)>> {
        fs::create_dir_all(folder).cannot("create", folder)?;
        // apt lists only what its working folder lacks.
        let listing = self.run(command.clone().arg("--print-uris").in_folder(&self.state))?;
        let files = listing.lines().filter_map(|line| {
            let (name, size) = line.rsplit_once("' ")?.1.split(' ').next_tuple()?;
            Some((folder.join(name), size.parse().ok()?))
        });
        let files: Vec<(PathBuf, u64)> = files.collect();
        let size = DecimalBytes(files.iter().map(|(_, size)| size).sum());
        self.context.progress.note(&format!("Downloading {} ({size})", self.subject));
        self.run(command.in_folder(folder))?;
        Ok(files)
    }
}

/// Copies the host's binary repositories, keys and all, as ones of `kind`. Most hosts list no `deb-src`.
fn copy_repositories(kind: &str, folder: &Path) -> Result<()> {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder).cannot("create", folder)?;
    let places = Invocation::new("apt-config")
        .args(["shell", "LIST", "Dir::Etc::sourcelist/f", "PARTS", "Dir::Etc::sourceparts/d"])
        .output()?;
    let places = shlex::split(&places).unwrap_or_default();
    let files = (places.iter().filter_map(|place| place.split_once('=')))
        .flat_map(|(_, path)| walkdir::WalkDir::new(path).max_depth(1).sort_by_file_name())
        .flatten();
    let types = Regex::new(r"(?mi)^(Types:).*$|^[ \t]*deb[ \t]").expect("the pattern is valid");
    for (index, file) in files.enumerate() {
        // A file that only root may read holds a private repository, which we can do without.
        if let Some(extension @ ("list" | "sources")) =
            file.path().extension().and_then(|extension| extension.to_str())
            && let Ok(text) = fs::read_to_string(file.path())
        {
            let copy = folder.join(format!("{index:03}.{extension}"));
            let text = types.replace_all(&text, format!("$1 {kind} "));
            fs::write(&copy, text.as_bytes()).cannot("write", &copy)?;
        }
    }
    Ok(())
}

/// Unpacks one package so that its links stay inside `root`, and then records it.
fn extract(deb: &Path, root: &Path) -> Result<()> {
    let (versions, libraries) = (root.join(VERSIONS), library_folder(root));
    for folder in [&versions, &libraries] {
        fs::create_dir_all(folder).cannot("create", folder)?;
    }
    let dpkg = |verb| Invocation::new("dpkg-deb").arg(verb).arg(deb);
    let shown = dpkg("--show").output()?;
    let (package, version) = shown.trim().split_once('\t').unwrap_or_default();
    let package = package.split_once(':').map_or(package, |(name, _architecture)| name);
    let library = Regex::new(r"^(usr/)?lib/\w+-linux-\w+/(.*/)?(?<name>lib[^/]*\.so[.\w]*)$")
        .expect("the pattern is valid");
    for member in dpkg("--vextract").arg(root).output()?.lines() {
        let member = member.trim_start_matches("./");
        let path = root.join(member);
        if let Ok(target) = fs::read_link(&path)
            && let Ok(inside) = target.strip_prefix("/")
        {
            let up = PathBuf::from("../".repeat(member.matches('/').count()));
            relink(&up.join(inside), &path)?;
        }
        if let Some(found) = library.captures(member).filter(|_| !package.starts_with("libc6")) {
            relink(&Path::new("..").join(member), &libraries.join(&found["name"]))?;
        }
    }
    let (partial, record) = (versions.join(".partial"), versions.join(package));
    fs::write(&partial, version)
        .and_then(|()| fs::rename(partial, &record))
        .cannot("write", &record)
}

fn relink(target: &Path, link: &Path) -> Result<()> {
    let _ = fs::remove_file(link);
    symlink(target, link).cannot("create", link)
}
