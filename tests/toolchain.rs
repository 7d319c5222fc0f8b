//! Finding and fetching LLVM.

mod common;

use common::toolchain;

#[test]
fn the_stock_compiler_is_llvm_22_with_its_assembler() {
    let stock = toolchain().stock().unwrap();
    assert_eq!(stock.major, 22);
    assert!(stock.version.starts_with("22."));
    assert!(stock.assembler.is_some());
}

#[test]
fn the_other_programs_run() {
    for name in ["clang", "ld.lld", "FileCheck", "llvm-objdump"] {
        let banner = toolchain().tool(name).unwrap().invocation.arg("--version").output().unwrap();
        assert!(banner.contains(" 22."), "{name}: {banner}");
    }
}
