//! Fetching packages, from a repository on disk. apt is configured through the environment,
//! so this file holds a single test.

mod common;

use std::fs;
use std::path::Path;

use common::edits::Notes;
use sha2::{Digest, Sha256};
use spillbench::cache::Cache;
use spillbench::process::Invocation;
use spillbench::{Context, apt};

const LIB: &str = "usr/lib/x86_64-linux-gnu";

/// Builds a package of one library and an absolute link to it, and returns its entry in the index.
fn package(repository: &Path, name: &str, depends: &str) -> String {
    let tree = repository.join(name);
    let control = format!(
        "Package: {name}\nVersion: 1:2.0\nArchitecture: all\nMaintainer: none\nDescription: test\n{depends}"
    );
    fs::create_dir_all(tree.join("DEBIAN")).unwrap();
    fs::create_dir_all(tree.join(LIB)).unwrap();
    fs::write(tree.join("DEBIAN/control"), &control).unwrap();
    fs::write(tree.join(format!("{LIB}/{name}.so.1")), name).unwrap();
    std::os::unix::fs::symlink(format!("/{LIB}/{name}.so.1"), tree.join("usr").join(name)).unwrap();
    let flags = ["--nocheck", "--build", name];
    Invocation::new("dpkg-deb").args(flags).in_folder(repository).output().unwrap();
    let deb = fs::read(repository.join(format!("{name}.deb"))).unwrap();
    let hash: String = Sha256::digest(&deb).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{control}Filename: ./{name}.deb\nSize: {}\nSHA256: {hash}\n\n", deb.len())
}

#[test]
fn packages_are_unpacked_past_a_dead_repository_and_failures_are_explained() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let index =
        package(&at("live"), "libtool9", "Depends: libc6\n") + &package(&at("live"), "libc6", "");
    fs::write(at("live/Packages"), index).unwrap();
    let offer = |names: &[&str]| {
        let line = |name: &&str| format!("deb [trusted=yes] copy:{} ./\n", at(name).display());
        fs::write(at("sources.list"), names.iter().map(line).collect::<String>()).unwrap();
    };
    let (list, parts) = (at("sources.list"), at("none"));
    let config = format!("Dir::Etc::sourcelist {list:?};\nDir::Etc::sourceparts {parts:?};\n");
    fs::write(at("apt.conf"), config).unwrap();
    // SAFETY: no other thread of this process reads the environment.
    unsafe { std::env::set_var("APT_CONFIG", at("apt.conf")) };
    let notes = Notes::default();
    let cache = Cache::at(&at("my caché")).unwrap();
    let context = Context { cache, progress: Box::new(notes.clone()) };
    let root = at("my caché/root");
    let fetch = |name| apt::unpack_packages(&context, &[name], true, &root);

    offer(&["dead", "live"]);
    assert_eq!(fetch("libtool9").unwrap(), ["1:2.0"]);
    assert!(notes.text().starts_with("Downloading libtool9 (1."), "{}", notes.text());
    assert_eq!(fs::read_to_string(root.join("usr/libc6")).unwrap(), "libc6");
    let libraries = apt::library_folder(&root);
    assert_eq!(fs::read_to_string(libraries.join("libtool9.so.1")).unwrap(), "libtool9");
    assert!(!libraries.join("libc6.so.1").exists());
    fetch("libtool9").unwrap();
    assert_eq!(notes.text().lines().count(), 1, "what the root has is not fetched again");

    let error = |name| fetch(name).unwrap_err().to_string();
    offer(&["live"]);
    assert!(error("absent").contains("help: add a repository"));
    offer(&["dead"]);
    assert!(error("libtool9").contains("help: check the network"));
    // SAFETY: as above.
    unsafe { std::env::set_var("PATH", at("none")) };
    assert!(error("libtool9").contains("this machine has no apt-get"));
}
