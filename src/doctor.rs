//! Looks at what this machine has for spillbench, and fetches nothing.

use indicatif::DecimalBytes;
use itertools::Itertools;

use crate::error::IoResultExt;
use crate::toolchain::{DEFAULT_MAJOR, Request, Supplier, Toolchain};
use crate::{Context, Result, conda};

/// What the largest shipped experiment adds to an empty cache, with some to spare.
const ROOM_BYTES: u64 = 5_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Found,
    /// A run will fetch it.
    Later,
    /// Only some runs need it.
    Absent,
    /// No run can do without it.
    Missing,
}

pub struct Finding {
    pub subject: &'static str,
    pub state: State,
    /// What was found, or what to do.
    pub detail: String,
}

/// A subject, the programs of which it needs one, what for, and how to get one.
const PROGRAMS: [(&str, &[&str], &str, &str); 7] = [
    (
        "apt",
        &["apt-get"],
        "most datasets and running ARM code",
        "use Debian 12 or a container of it",
    ),
    ("tar", &["tar"], "unpacking sources", "install tar"),
    ("xz", &["xz"], "unpacking LLVM's source", "install xz-utils"),
    ("cargo", &["cargo"], "datasets from crates", "install Rust's cargo"),
    ("Python", &["python3"], "datasets from Python packages", "install Python 3 with pip"),
    ("conda", &conda::CLIENTS, "LLVM without apt, and the newest GPUs", "install micromamba"),
    ("Slurm", &["sbatch"], "--slurm", "run on a cluster's login node"),
];

pub fn examine(context: &Context) -> Result<Vec<Finding>> {
    let toolchain = Toolchain::new(context, Request::default());
    let (llvm, patches) = (llvm(context, &toolchain), patches(&toolchain));
    let programs = PROGRAMS.map(|(subject, names, purpose, remedy)| {
        match names.iter().find_map(|name| which::which(name).ok()) {
            Some(path) => (subject, (State::Found, path.display().to_string())),
            None => (subject, (State::Absent, format!("needed for {purpose}; {remedy}"))),
        }
    });
    let all = [("cache", cache(context)?), ("LLVM", llvm), ("patches", patches)];
    let finding = |(subject, (state, detail))| Finding { subject, state, detail };
    Ok(all.into_iter().chain(programs).map(finding).collect_vec())
}

fn cache(context: &Context) -> Result<(State, String)> {
    let root = context.cache.root();
    let disk = rustix::fs::statvfs(root).map_err(std::io::Error::from).cannot("examine", root)?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let mut detail = format!("{}, with {} free", root.display(), DecimalBytes(free));
    if free < ROOM_BYTES {
        detail += "; a first run may need more, and SPILLBENCH_CACHE moves it";
    }
    Ok((State::Found, detail))
}

fn llvm(context: &Context, toolchain: &Toolchain) -> (State, String) {
    let later = |from: &str| format!("the first run fetches LLVM {DEFAULT_MAJOR} from {from}");
    let found = if toolchain.is_installed() || Supplier::of_cache(context).is_some() {
        toolchain.stock().map(|llc| {
            (State::Found, format!("{}, at {}", llc.version, llc.llc.invocation.program.display()))
        })
    } else {
        Supplier::choose(context).map(|supplier| match supplier {
            Supplier::Apt => (State::Later, later("apt's repositories")),
            Supplier::CondaForge => (State::Later, later("conda-forge")),
        })
    };
    found.unwrap_or_else(|error| (State::Missing, error.to_string()))
}

fn patches(toolchain: &Toolchain) -> (State, String) {
    if cfg!(not(target_os = "linux")) {
        return (State::Absent, "they need Linux; build llc yourself, and name it as `llc`".into());
    }
    if toolchain.is_debians() {
        return match toolchain.has_source_at_hand() {
            true => (State::Found, "LLVM's source is in the cache".into()),
            false => (State::Later, "the first patch fetches LLVM's source and libraries".into()),
        };
    }
    (State::Absent, "they need this LLVM's source; set `source` under [toolchain]".into())
}
