//! What it takes to relink one LLVM: its libraries, its source, and programs to compile with.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use object::ReadCache;
use object::read::archive::ArchiveFile;

use super::Tool;
use super::identity::Probe;
use super::install::Install;
use super::tree::Tree;
use crate::Context;
use crate::error::{Error, IoResultExt, Result};
use crate::process::Invocation;

/// What llc needs besides its back ends, for those versions of LLVM that have each.
const COMPONENTS: [&str; 6] =
    ["passes", "mirparser", "irreader", "plugins", "asmprinter", "selectiondag"];
/// The parts of a back end that llc needs. Its disassembler is not one.
const BACKEND_COMPONENTS: [&str; 4] = ["codegen", "asmparser", "desc", "info"];
const CONFIG_HEADER: &str = "include/llvm/Config/config.h";

pub struct Kit<'a> {
    pub context: &'a Context,
    /// The source that the libraries were built from, with the headers that their build generated.
    pub tree: Tree,
    pub clang: Tool,
    pub tablegen: Tool,
    /// Those that the libraries were compiled with, but for `NDEBUG` and include paths.
    pub flags: Vec<String>,
    pub has_assertions: bool,
    /// The C and C++ runtime to build against, if it is not the host's.
    pub sysroot: Option<PathBuf>,
    lld: PathBuf,
    config: Invocation,
}

/// One of LLVM's static libraries.
pub struct Library {
    pub path: PathBuf,
    /// The size of each object, by the name of its source file.
    pub members: HashMap<String, u64>,
}

/// What an llc with some of the back ends is linked from.
pub struct Libraries {
    /// In link order, each by a name such as `LLVMCodeGen`.
    pub linked: Vec<(String, Library)>,
    pub omitted_backends: Vec<String>,
}

impl<'a> Kit<'a> {
    /// `source` is the `llvm` folder.
    pub fn new(
        context: &'a Context,
        install: &Install,
        source: &Path,
        [clang, lld]: [Invocation; 2],
    ) -> Result<Self> {
        let config = install.require("llvm-config")?;
        let ask = |question| ask(&config, [question]);
        let mut tree = Tree::open(source);
        let headers = install.headers();
        tree.mount("include/llvm", &headers.join("llvm"));
        let tablegen = Probe::run(install.require("llvm-tblgen")?)?;
        if !tree.has(CONFIG_HEADER) {
            let vendor = tablegen.banner.split_once("LLVM version").map_or("", |(v, _)| v.trim());
            let vendor = (!vendor.is_empty() && !vendor.contains('\n'))
                .then(|| format!("#define PACKAGE_VENDOR \"{vendor}\"\n"));
            let text = format!("{}{}", include_str!("config.h"), vendor.unwrap_or_default());
            let header = context.cache.keep("builds/headers", "h", text.as_bytes())?;
            tree.mount_file(CONFIG_HEADER, header);
        }
        let is_setting = |flag: &&str| ["-D", "-std", "-f"].iter().any(|s| flag.starts_with(s));
        Ok(Self {
            context,
            tree,
            clang: Probe::run(clang)?.into_tool(&context.cache)?,
            tablegen: tablegen.into_tool(&context.cache)?,
            flags: ask("--cxxflags")?.split(' ').filter(is_setting).map(String::from).collect(),
            has_assertions: ask("--assertion-mode")? == "ON",
            sysroot: install.root.clone(),
            lld: lld.program,
            config,
        })
    }

    /// clang++, set to find the runtime that the libraries were built against.
    pub fn compiler(&self) -> Invocation {
        let sysroot = self.sysroot.iter().map(|root| format!("--sysroot={}", root.display()));
        self.clang.invocation.clone().args(sysroot).args(&self.flags)
    }

    /// Links `objects` ahead of the libraries, so that they take the place of the libraries' own.
    pub fn linker(&self, objects: &[PathBuf], libraries: &Libraries) -> Result<Invocation> {
        let folder = ask(&self.config, ["--libdir"])?;
        let system = ask(&self.config, ["--link-static", "--system-libs"])?;
        // llc uses neither, and their development packages are large.
        let is_used = |name: &&str| !name.contains("z3") && !name.contains("xml2");
        let runtime = match self.sysroot {
            Some(_) => vec!["-static".to_owned()],
            None => vec![format!("-L{folder}"), "-Xlinker".into(), format!("-rpath={folder}")],
        };
        // A host has these two libraries far more often than their development packages.
        let system =
            system.split_whitespace().filter(is_used).map(|name| match (name, &self.sysroot) {
                ("-lz", None) => "-l:libz.so.1",
                ("-lzstd", None) => "-l:libzstd.so.1",
                _ => name,
            });
        Ok((self.compiler().arg(format!("--ld-path={}", self.lld.display())))
            .args(["-no-pie", "-Wl,--gc-sections,--error-limit=5"])
            .args(runtime)
            .args(objects)
            .args(libraries.linked.iter().map(|(_, library)| &library.path))
            .args(system))
    }

    /// With no `backends`, all are linked.
    pub fn libraries(&self, backends: &BTreeSet<String>) -> Result<Libraries> {
        let built = ask(&self.config, ["--targets-built"])?;
        if let Some(unknown) =
            backends.iter().find(|name| !built.split(' ').contains(&name.as_str()))
        {
            return Err(Error::toolchain(format!("this LLVM has no {unknown} back end"))
                .help(format!("use an LLVM that has it; this one has {built}")));
        }
        let (wanted, omitted_backends): (Vec<_>, Vec<_>) = built
            .split(' ')
            .map(String::from)
            .partition(|b| backends.is_empty() || backends.contains(b));
        let parts = wanted.iter().cartesian_product(BACKEND_COMPONENTS);
        let parts = parts.map(|(backend, part)| backend.to_lowercase() + part).collect_vec();
        let offered = ask(&self.config, ["--components"])?;
        let components = (offered.split(' '))
            .filter(|name| COMPONENTS.contains(name) || parts.iter().any(|part| part == name));
        let names =
            ask(&self.config, ["--link-static", "--libnames"].into_iter().chain(components))
                .map_err(|error| {
                    error.help("patches need LLVM's static libraries: build or install them")
                })?;
        let folder = PathBuf::from(ask(&self.config, ["--libdir"])?);
        let linked = names.split(' ').map(|file| {
            let name = file.trim_start_matches("lib").trim_end_matches(".a");
            Ok((name.to_owned(), Library::read(folder.join(file))?))
        });
        Ok(Libraries { linked: linked.collect::<Result<_>>()?, omitted_backends })
    }
}

impl Library {
    fn read(path: PathBuf) -> Result<Self> {
        let data = ReadCache::new(File::open(&path).cannot("read", &path)?);
        let list = || {
            let members = ArchiveFile::parse(&data)?.members().map_ok(|member| {
                let name = String::from_utf8_lossy(member.name());
                (super::tree::name_of(&name).trim_end_matches(".o").to_owned(), member.size())
            });
            members.collect::<object::Result<_>>()
        };
        let members = list().map_err(|cause| {
            Error::toolchain(format!("cannot read {}: {cause}", path.display()))
                .help("build or install LLVM again")
        })?;
        Ok(Self { path, members })
    }
}

fn ask<'q>(config: &Invocation, question: impl IntoIterator<Item = &'q str>) -> Result<String> {
    Ok(config.clone().args(question).output()?.trim().to_owned())
}
