//! The binary embeds the shipped datasets and experiments, and cargo cannot see that by itself.
//! It embeds QEMU's plugin too, which is built here.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=datasets");
    println!("cargo::rerun-if-changed=experiments");
    println!("cargo::rerun-if-changed=plugin");
    let variable = |name| env::var_os(name).expect("cargo sets it");
    for flavour in ["FOR_QEMU_7", "FOR_QEMU_9"] {
        let output = Path::new(&variable("OUT_DIR")).join(format!("{flavour}.so"));
        // Code is run only on Linux, and other linkers refuse the symbols that QEMU supplies.
        if variable("CARGO_CFG_TARGET_OS") != "linux" {
            std::fs::write(output, []).expect("cargo's folder can be written");
            continue;
        }
        let status = Command::new(variable("RUSTC"))
            .args(["plugin/counter.rs", "--edition=2024", "--crate-type=cdylib", "-O"])
            .args(["-Cpanic=abort", "-Cstrip=symbols", "-o"])
            .arg(output)
            .env(flavour, "1")
            .status();
        assert!(status.is_ok_and(|status| status.success()), "cannot build plugin/counter.rs");
    }
}
