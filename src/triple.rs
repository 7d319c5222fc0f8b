//! What a target triple says about the back end and the object format.

/// The folder of `llvm/lib/Target` that compiles for a triple.
pub fn backend(triple: &str) -> Option<&'static str> {
    const PREFIXES: [(&str, &str); 23] = [
        ("aarch64", "AArch64"),
        ("arm64", "AArch64"),
        ("arm", "ARM"),
        ("thumb", "ARM"),
        ("xscale", "ARM"),
        ("amdgcn", "AMDGPU"),
        ("r600", "AMDGPU"),
        ("riscv", "RISCV"),
        ("x86", "X86"),
        ("amd64", "X86"),
        ("i386", "X86"),
        ("i486", "X86"),
        ("i586", "X86"),
        ("i686", "X86"),
        ("powerpc", "PowerPC"),
        ("ppc", "PowerPC"),
        ("mips", "Mips"),
        ("s390x", "SystemZ"),
        ("loongarch", "LoongArch"),
        ("wasm", "WebAssembly"),
        ("nvptx", "NVPTX"),
        ("hexagon", "Hexagon"),
        ("sparc", "Sparc"),
    ];
    PREFIXES.iter().find(|(prefix, _)| triple.starts_with(prefix)).map(|(_, backend)| *backend)
}

/// R600 writes bare code in place of an object file.
pub fn is_elf(triple: &str) -> bool {
    const OTHER_FORMATS: [&str; 17] = [
        "darwin",
        "macos",
        "ios",
        "tvos",
        "watchos",
        "xros",
        "driverkit",
        "macho",
        "windows",
        "win32",
        "mingw",
        "cygwin",
        "uefi",
        "coff",
        "wasm",
        "aix",
        "r600",
    ];
    triple.ends_with("elf")
        || !triple.split('-').any(|part| OTHER_FORMATS.iter().any(|name| part.starts_with(name)))
}
