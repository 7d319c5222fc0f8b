//! The cores and GPUs that recipes are built for, and the system libraries that each needs.

use std::path::Path;

use itertools::Itertools;

use super::fetch::{Package, Registry};
use crate::Result;

#[derive(Debug)]
pub struct Target {
    /// LLVM's name of the processor.
    pub name: &'static str,
    pub triple: &'static str,
    flags: &'static [&'static str],
    system: System,
}

#[derive(Clone, Copy, Debug)]
enum System {
    Newlib,
    Glibc,
    DebianDeviceLibs,
    /// For the GPUs that are newer than Debian 12's libraries.
    CondaDeviceLibs,
}

static TARGETS: [Target; 8] = [
    arm("cortex-m55", "thumbv8.1m.main-none-eabihf", &["-mfloat-abi=hard"], System::Newlib),
    arm("cortex-m0", "thumbv6m-none-eabi", &[], System::Newlib),
    // llc's default relocation model is static, so the IR must be too.
    arm("cortex-a9", "armv7a-linux-gnueabihf", &["-mfpu=neon", "-fno-pic"], System::Glibc),
    gpu("gfx900", System::DebianDeviceLibs),
    gpu("gfx90a", System::DebianDeviceLibs),
    gpu("gfx1030", System::DebianDeviceLibs),
    gpu("gfx942", System::CondaDeviceLibs),
    gpu("gfx1100", System::CondaDeviceLibs),
];

const fn arm(
    name: &'static str,
    triple: &'static str,
    flags: &'static [&'static str],
    system: System,
) -> Target {
    Target { name, triple, flags, system }
}

const fn gpu(name: &'static str, system: System) -> Target {
    // Without internalising, clang keeps a twin of every OpenCL kernel, which would count twice.
    let flags = &["-O3", "-mcode-object-version=5", "-mllvm", "-amdgpu-internalize-symbols"];
    Target { name, triple: "amdgcn-amd-amdhsa", flags, system }
}

impl Target {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        TARGETS.iter()
    }

    pub fn named(name: &str) -> Result<&'static Self> {
        Self::all().find(|target| target.name == name).ok_or_else(|| {
            super::unknown("target", name, &Self::all().map(|target| target.name).collect_vec())
        })
    }

    pub fn is_gpu(&self) -> bool {
        matches!(self.system, System::DebianDeviceLibs | System::CondaDeviceLibs)
    }

    pub fn llc_flags(&self) -> Vec<String> {
        vec![format!("-mcpu={}", self.name)]
    }

    /// `system` is the folder of [`Self::system`], unless the code is freestanding.
    pub fn clang_flags(&self, file: &Path, system: Option<&Path>) -> Vec<String> {
        let mut flags = match file.extension() {
            Some(extension) if extension == "hip" => vec![format!("--offload-arch={}", self.name)],
            _ => vec![format!("--target={}", self.triple), format!("-mcpu={}", self.name)],
        };
        flags.extend(self.flags.iter().map(|&flag| flag.to_owned()));
        flags.extend(match (self.is_gpu(), system.map(Path::display)) {
            (true, Some(libraries)) => vec![format!("--rocm-device-lib-path={libraries}")],
            (true, None) => vec!["-nogpulib".into()],
            (false, Some(headers)) => vec!["-nostdlibinc".into(), format!("-idirafter{headers}")],
            (false, None) => vec!["-nostdlibinc".into()],
        });
        flags
    }

    /// The C library's headers, or the bitcode of the GPU's builtins.
    pub fn system(&self) -> Package {
        let alone = Registry::Debian { companions: &[] };
        let (registry, name, root, licence) = match self.system {
            System::Newlib => (alone, "libnewlib-dev", "usr/include/newlib", "BSD-style"),
            System::Glibc => (
                Registry::Debian { companions: &["linux-libc-dev-armhf-cross"] },
                "libc6-dev-armhf-cross",
                "usr/arm-linux-gnueabihf/include",
                "LGPL-2.1-or-later",
            ),
            System::DebianDeviceLibs => (alone, "rocm-device-libs", "**/amdgcn/bitcode", "NCSA"),
            System::CondaDeviceLibs => (
                Registry::Conda { version: "6.4.3" },
                "rocm-device-libs",
                "lib/amdgcn/bitcode",
                "NCSA",
            ),
        };
        Package { registry, name: name.into(), root: root.into(), licence: licence.into() }
    }
}
