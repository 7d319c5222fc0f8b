//! The binary embeds the shipped datasets and experiments, and cargo cannot see that by itself.

fn main() {
    println!("cargo::rerun-if-changed=datasets");
    println!("cargo::rerun-if-changed=experiments");
}
