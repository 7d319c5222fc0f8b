//! conda-forge's LLVM, for hosts whose apt has none.
//!
//! Each part is an environment of its own, so adding one never disturbs a program that is running.
//! The client links their common files to one copy.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::install::Install;
use super::packaged::Part;
use crate::error::{Error, IoResultExt, Result};
use crate::{Context, conda};

/// The GCC whose C++ library conda-forge builds LLVM 22 against.
const GCC: u32 = 14;
/// Only `llvmdev` has these programs.
const TEST_PROGRAMS: [&str; 4] = ["FileCheck", "count", "not", "split-file"];

pub struct Forged<'a> {
    context: &'a Context,
    major: u32,
    programs: PathBuf,
}

impl<'a> Forged<'a> {
    pub fn fetch(context: &'a Context, major: u32) -> Result<Self> {
        let folder = context.cache.folder(&name(major), |folder| {
            let (subject, packages) = (format!("LLVM {major}"), [format!("llvm-tools={major}")]);
            conda::create(context, &subject, &packages, &folder.join("prefix"))
        })?;
        Ok(Self { context, major, programs: folder.join("prefix") })
    }

    pub fn is_fetched(context: &Context, major: u32) -> bool {
        context.cache.has_folder(&name(major))
    }

    /// The part that has `program`.
    pub fn install_for(&self, program: &str) -> Result<Install> {
        let part = Part::holding(program);
        let part = part.or(TEST_PROGRAMS.contains(&program).then_some(Part::Development));
        let prefix = part.map_or_else(|| Ok(self.programs.clone()), |part| self.add(part))?;
        Ok(Install { bin: prefix.join("bin"), root: None })
    }

    /// All that it takes to link against LLVM, and the sysroot to do it in.
    pub fn development(&self) -> Result<(Install, PathBuf)> {
        let prefix = self.add(Part::Development)?;
        Ok((Install { bin: prefix.join("bin"), root: None }, sysroot(&prefix)))
    }

    fn add(&self, part: Part) -> Result<PathBuf> {
        let major = self.major;
        let folder = self.context.cache.folder(&format!("{}/{part}", name(major)), |folder| {
            let (clang, lld) = (format!("clang-{major}"), format!("lld={major}"));
            let (subject, mut packages) = match part {
                Part::Clang => ("clang", vec![clang]),
                Part::Lld => ("lld", vec![lld]),
                Part::Development => ("LLVM's libraries", vec![clang, lld, "llvmdev".into()]),
            };
            packages.push(self.pin()?);
            let links = cfg!(target_os = "linux") && matches!(part, Part::Development);
            packages.extend(links.then(runtime_packages).into_iter().flatten());
            let prefix = folder.join("prefix");
            conda::create(self.context, subject, &packages, &prefix)?;
            // It names the sysroot without quotes, so clang fails if the path has a space.
            let _ = fs::remove_file(prefix.join(format!("bin/{}.cfg", host())));
            self.add_links(&prefix).cannot("create a link in", &prefix)
        })?;
        Ok(folder.join("prefix"))
    }

    /// Holds every part to the build that was fetched first. Its record is `NAME-VERSION-BUILD.json`.
    fn pin(&self) -> Result<String> {
        let (records, library) =
            (self.programs.join("conda-meta"), format!("libllvm{}", self.major));
        let pin = |file: fs::DirEntry| {
            let name = file.file_name().into_string().ok()?;
            let build = name.strip_prefix(&format!("{library}-"))?.strip_suffix(".json")?;
            Some(format!("{library}={}", build.replace('-', "=")))
        };
        fs::read_dir(&records).cannot("read", &records)?.flatten().find_map(pin).ok_or_else(|| {
            Error::toolchain(format!("{} has no {library}", self.programs.display()))
                .help("run `spillbench cache trim toolchains`")
        })
    }

    /// The package `clang` has the first two names, but would set clang up for the host alone.
    fn add_links(&self, prefix: &Path) -> std::io::Result<()> {
        let clang = prefix.join(format!("bin/clang-{}", self.major));
        let libraries = sysroot(prefix).join("usr/lib");
        let links = [
            (clang.clone(), prefix.join("bin/clang")),
            (clang, prefix.join("bin/clang++")),
            (prefix.join("lib/libz.a"), libraries.join("libz.a")),
            (prefix.join("lib/libzstd.a"), libraries.join("libzstd.a")),
        ];
        let mut wanted = links.iter().filter(|(target, link)| target.exists() && !link.exists());
        wanted.try_for_each(|(target, link)| symlink(target, link))
    }
}

fn name(major: u32) -> String {
    format!("toolchains/conda-llvm-{major}")
}

fn host() -> String {
    format!("{}-conda-linux-gnu", std::env::consts::ARCH)
}

fn sysroot(prefix: &Path) -> PathBuf {
    prefix.join(host()).join("sysroot")
}

/// What a static C++ program is linked with.
fn runtime_packages() -> [String; 5] {
    let platform = format!("linux-{}", std::env::consts::ARCH.replace("x86_", ""));
    [
        format!("libstdcxx-devel_{platform}={GCC}"),
        format!("libgcc-devel_{platform}={GCC}"),
        format!("sysroot_{platform}"),
        "zlib".into(),
        "zstd-static".into(),
    ]
}
