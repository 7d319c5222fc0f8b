//! QEMU's boards, and the C libraries that a program for each is linked with.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use regex::Regex;

use crate::digest::Digest;
use crate::error::IoResultExt;
use crate::process::Invocation;
use crate::{Context, Error, Result, apt};

/// The first that runs all of MVE and that we have tested.
const OLDEST_QEMU: (u32, u32) = (7, 2);

pub struct Board {
    pub target: &'static str,
    /// Where its 16 MiB of memory start.
    pub memory: u32,
    qemu_flags: &'static [&'static str],
    /// Which of GCC's builds of the libraries suits it.
    multilib: &'static str,
}

static BOARDS: [Board; 3] = [
    Board {
        target: "cortex-m55",
        memory: 0x6000_0000,
        qemu_flags: &["-M", "mps3-an547"],
        multilib: "v8-m.main+dp/hard",
    },
    Board {
        target: "cortex-m0",
        memory: 0x2000_0000,
        qemu_flags: &["-M", "microbit", "-global", "nrf51-soc.sram-size=16777216"],
        multilib: "v6-m/nofp",
    },
    Board {
        target: "cortex-a9",
        memory: 0x0100_0000,
        qemu_flags: &["-M", "none", "-cpu", "cortex-a9", "-m", "32M"],
        multilib: "v7-a+simd/hard",
    },
];

const LIBRARIES: [&str; 3] = ["libc.a", "libm.a", "libgcc.a"];

impl Board {
    pub fn of(target: &str) -> &'static Self {
        let board = BOARDS.iter().find(|board| board.target == target);
        board.expect("every ARM target of a recipe has a board")
    }
}

pub struct Machine {
    qemu: Invocation,
    plugin: PathBuf,
    libraries: PathBuf,
    /// Of all three.
    pub identity: Digest,
}

impl Machine {
    /// Call it outside rayon tasks.
    pub fn find_or_fetch(context: &Context) -> Result<Self> {
        let installed = which::which("qemu-system-arm").ok().map(Invocation::new);
        let qemu = installed.filter(|qemu| version(qemu).is_ok_and(|found| found >= OLDEST_QEMU));
        let qemu = qemu.map_or_else(|| fetch_qemu(context), Ok)?;
        let found @ (major, minor) = version(&qemu)?;
        if found < OLDEST_QEMU {
            return Err(Error::toolchain(format!("apt's QEMU {major}.{minor} is too old"))
                .help("put qemu-system-arm 7.2 or later on PATH, or pass --no-execute"));
        }
        let plugin: &[u8] = match major {
            ..9 => include_bytes!(concat!(env!("OUT_DIR"), "/FOR_QEMU_7.so")),
            9.. => include_bytes!(concat!(env!("OUT_DIR"), "/FOR_QEMU_9.so")),
        };
        let libraries = fetch_libraries(context)?;
        let versions = crate::text::read(&libraries.join("versions"))?;
        let identity = Digest::of(&(found, Digest::of_bytes(plugin), versions));
        Ok(Self {
            qemu,
            plugin: context.cache.keep("programs", "so", plugin)?,
            libraries,
            identity,
        })
    }

    pub fn libraries(&self, board: &Board) -> [PathBuf; 3] {
        LIBRARIES.map(|library| self.libraries.join(board.target).join(library))
    }

    /// Runs `program` from its workload number `first`, with no network, display or monitor.
    pub fn invocation(
        &self,
        board: &Board,
        program: &Path,
        first: usize,
        plugin_arguments: &str,
    ) -> Invocation {
        // In QEMU's options, a comma is written twice.
        let escaped = |path: &Path| path.to_string_lossy().replace(',', ",,");
        let qemu = self.qemu.clone().args(board.qemu_flags);
        let qemu = match board.qemu_flags {
            [_, "none", ..] => {
                qemu.arg("-device").arg(format!("loader,file={},cpu-num=0", escaped(program)))
            }
            _ => qemu.arg("-kernel").arg(program),
        };
        qemu.args(["-nodefaults", "-no-user-config", "-display", "none", "-nic", "none"])
            .args(["-semihosting-config", &format!("enable=on,target=native,arg={first}")])
            .args(["-plugin", &format!("file={},{plugin_arguments}", escaped(&self.plugin))])
    }
}

fn version(qemu: &Invocation) -> Result<(u32, u32)> {
    let text = qemu.clone().arg("--version").output()?;
    let pattern = Regex::new(r"version (\d+)\.(\d+)").expect("the pattern is valid");
    let numbers = pattern.captures(&text).map(|found| found.extract::<2>().1);
    (numbers.and_then(|[major, minor]| major.parse().ok().zip(minor.parse().ok())))
        .ok_or_else(|| Error::toolchain(format!("`{qemu} --version` gave no version")))
}

fn fetch_qemu(context: &Context) -> Result<Invocation> {
    let root = context.cache.folder("toolchains/qemu", |root| {
        apt::unpack(context, &[], &["qemu-system-arm"], root).map_err(or_skip)
    })?;
    Ok(apt::program(&root, "usr/bin/qemu-system-arm"))
}

/// Keeps nine archives, of the 800 MB that the two packages unpack to.
fn fetch_libraries(context: &Context) -> Result<PathBuf> {
    context.cache.folder("toolchains/arm-libraries", |folder| {
        let (scratch, packages) =
            (context.cache.scratch()?, ["gcc-arm-none-eabi", "libnewlib-arm-none-eabi"]);
        let versions =
            apt::unpack_packages(context, &packages, false, scratch.path()).map_err(or_skip)?;
        let files = walkdir::WalkDir::new(scratch.path()).into_iter().flatten().collect_vec();
        for (board, library) in BOARDS.iter().cartesian_product(LIBRARIES) {
            let wanted = format!("thumb/{}/{library}", board.multilib);
            let file = files.iter().find(|file| file.path().ends_with(&wanted));
            let file = file.ok_or_else(|| {
                or_skip(Error::toolchain(format!("{} lack {wanted}", packages.join(" and "))))
            })?;
            let kept = folder.join(board.target);
            fs::create_dir_all(&kept)
                .and_then(|()| fs::copy(file.path(), kept.join(library)))
                .cannot("write", &kept)?;
        }
        fs::write(folder.join("versions"), versions.join("\n")).cannot("write", folder)
    })
}

fn or_skip(error: Error) -> Error {
    error.help("or pass --no-execute, to measure the code without running it")
}
