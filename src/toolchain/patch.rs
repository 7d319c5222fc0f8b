//! Applying a patch to a source tree: which of its files matter to llc, and where they are.

use std::path::Path;

use itertools::Itertools;
use regex::Regex;

use super::diff::{self, Fault, FileDiff, Origin};
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::text;

/// Folders of `llvm/` that llc is not built from.
const OTHER_FOLDERS: &str = "benchmarks bindings cmake docs examples projects resources runtimes \
    test tools unittests utils";
/// The neighbours of `llvm/`, some of which have a `lib` and an `include` of their own.
const OTHER_PROJECTS: &str = ".ci .github bolt clang clang-tools-extra compiler-rt \
    cross-project-tests flang flang-rt libc libclc libcxx libcxxabi libsycl libunwind lld lldb \
    llvm-libgcc mlir offload openmp orc-rt polly third-party";

pub struct Patch {
    /// Its path, for messages.
    pub name: String,
    pub text: String,
}

impl Patch {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(path.display().to_string(), &text::read(path)?))
    }

    fn new(name: String, text: &str) -> Self {
        // `git diff --color` colours a file too.
        let colour = Regex::new(r"\x1b\[[0-9;]*m").expect("the pattern is valid");
        Self { name, text: colour.replace_all(text, "").into_owned() }
    }

    pub fn files(&self) -> Result<Vec<FileDiff>> {
        let help = "write the patch with `git diff`, `git format-patch` or `diff -u`";
        let files = diff::parse(&self.text).map_err(|fault| self.error(fault).help(help))?;
        if files.is_empty() {
            return Err(Error::input(format!("{} holds no unified diff", self.name)).help(help));
        }
        Ok(files)
    }

    /// Returns the files of the tree that it changed.
    pub fn apply(&self, tree: &mut Tree) -> Result<Vec<String>> {
        self.files()?.iter().filter_map(|file| self.apply_file(file, tree).transpose()).collect()
    }

    fn apply_file(&self, file: &FileDiff, tree: &mut Tree) -> Result<Option<String>> {
        let refuse = |message| self.error(Fault { line: file.line, message });
        let place = |written: Option<&String>| match written {
            Some(written) => locate(written, tree).map_err(|(why, help)| refuse(why).help(help)),
            None => Ok(None),
        };
        // Only git means a move by two names. `diff -u f.orig f` does not.
        let Some(path) = place(file.new_path.as_ref().or(file.old_path.as_ref()))? else {
            return Ok(None);
        };
        let origin = place(file.origin.and(file.old_path.as_ref()))?.unwrap_or(path.clone());
        let rebase = "rebase the patch on the LLVM in use, or name its own under [toolchain]";
        let before = match (file.old_path.is_some(), tree.has(&origin)) {
            (true, true) => tree.text(&origin)?,
            (false, false) => String::new(),
            (true, false) => return Err(refuse(format!("there is no llvm/{origin}")).help(rebase)),
            (false, true) => return Err(refuse(format!("llvm/{path} already exists")).help(rebase)),
        };
        let after = diff::apply(&before, &file.hunks).map_err(|Fault { line, message }| {
            self.error(Fault { line, message: format!("llvm/{path}: {message}") }).help(rebase)
        })?;
        if needs_cmake(&path, &before, &after) {
            let why = format!("this change to llvm/{path} needs a full build of LLVM");
            return Err(refuse(why).help(BUILD_IT));
        }
        if file.origin == Some(Origin::Renamed) {
            tree.edit(&origin, None);
        }
        tree.edit(&path, file.new_path.is_some().then_some(after));
        Ok(Some(path))
    }

    fn error(&self, fault: Fault) -> Error {
        Error::input(format!("{}:{}: {}", self.name, fault.line, fault.message))
    }
}

const BUILD_IT: &str = "build LLVM with the patch, and give the policy that `llc`";

/// Whether the change is to how things are built, or to something other than C++ and TableGen.
fn needs_cmake(path: &str, before: &str, after: &str) -> bool {
    let settings = |text: &str| {
        let words = ["definitions", "compile_options", "compile_flags"];
        let text = text.to_lowercase();
        text.lines().filter(|line| words.iter().any(|word| line.contains(word))).join("\n")
    };
    [".c", ".S", ".in", ".cmake"].iter().any(|extension| path.ends_with(extension))
        || path.ends_with("CMakeLists.txt") && settings(before) != settings(after)
}

/// The path under `llvm/` that a diff means, or `None` if llc is not built from that file.
/// A refusal comes with its next step.
fn locate(written: &str, tree: &Tree) -> Result<Option<String>, (String, &'static str)> {
    let from_the_root = "write the patch from the root of llvm-project, as `git diff` does";
    let outside = || Err((format!("{written} is outside the source tree"), from_the_root));
    let parts = written.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect_vec();
    if parts.contains(&"..") {
        return outside();
    }
    let is_in = |list: &str, part: &str| list.split(' ').any(|name| name == part);
    let is_folder = |part| ["lib", "include"].contains(&part) || is_in(OTHER_FOLDERS, part);
    let under_llvm = parts.windows(2).position(|pair| pair[0] == "llvm" && is_folder(pair[1]));
    let top = match under_llvm {
        // Bazel's overlay mirrors the folders of llvm/.
        Some(llvm) if parts[..llvm].contains(&"bazel") => return Ok(None),
        Some(llvm) => Some(llvm + 1),
        None if written.starts_with('/') => return outside(),
        None => parts.iter().position(|part| is_folder(part) || is_in(OTHER_PROJECTS, part)),
    };
    match top.map(|top| &parts[top..]) {
        Some(["lib" | "utils", "TableGen", ..]) => {
            Err((format!("{written} is part of TableGen itself, which is not rebuilt"), BUILD_IT))
        }
        Some(path @ (["lib" | "include", _, ..] | ["tools", "llc", _, ..])) => {
            Ok(Some(path.join("/")))
        }
        Some(_) => Ok(None),
        None if ![".cpp", ".h", ".td", ".def", ".inc"].iter().any(|e| written.ends_with(e)) => {
            Ok(None)
        }
        // A diff made in a subfolder names only the end of the path, perhaps after git's `b/`.
        None => {
            let end = format!("/{}", parts.strip_prefix(&["b"]).unwrap_or(&parts).join("/"));
            match tree.files().filter(|file| file.ends_with(&end)).exactly_one() {
                Ok(file) => Ok(Some(file.to_owned())),
                Err(_) => {
                    Err((format!("cannot tell which file of LLVM {written} is"), from_the_root))
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "lib/CodeGen/Sink.cpp";
    const HUNK: &str = "@@ -7,2 +7,2 @@ void f() {\n one\n-two\n+three\n";

    fn patched(text: &str) -> Result<Tree> {
        let mut tree = Tree::default();
        tree.edit(FILE, Some("one\ntwo\n".into()));
        tree.edit("lib/CodeGen/CMakeLists.txt", Some("one\ntwo\n".into()));
        let patch = Patch::new("my.patch".into(), &text::decode(text.as_bytes()));
        patch.apply(&mut tree).map(|_| tree)
    }

    fn unified(old: &str, new: &str) -> String {
        format!("--- {old}\n+++ {new}\n{HUNK}")
    }

    fn git(path: &str) -> String {
        let (old, new) = (format!("a/{path}"), format!("b/{path}"));
        format!("diff --git {old} {new}\nindex 1..2 100644\n{}", unified(&old, &new))
    }

    #[test]
    fn every_flavour_of_diff_makes_the_same_edit() {
        let plain = git("llvm/lib/CodeGen/Sink.cpp");
        let mail = |diff: &str| {
            format!(
                "From 0 Mon\nSubject: x\n\n- a list\n--- a rule\n---\n f | 2 +-\n\n{diff}-- \n2.39\n\n"
            )
        };
        let first = plain.replace("+three", "+interim");
        let others =
            ["llvm/test/a.ll", "llvm/docs/a.md", "clang/lib/CodeGen/Sink.cpp", "README.md"];
        for text in [
            plain.clone(),
            format!("\u{feff}{}", plain.replace('\n', "\r\n")),
            plain.trim_end().to_owned(),
            plain.replace("+three", "\x1b[32m+\x1b[m\x1b[32mthree\x1b[m"),
            mail(&plain),
            mail(&first) + &mail(&plain.replace("-two", "-interim")),
            others.map(git).join("") + &plain,
            git("utils/bazel/llvm-project-overlay/llvm/include/llvm/Config/config.h") + &plain,
            git(FILE),
            git("Sink.cpp"),
            unified("Sink.cpp.orig\t2026-01-01 10:00", "Sink.cpp\t2026-01-02 10:00"),
            unified("../old/lib/CodeGen/Sink.cpp", "./lib/CodeGen/Sink.cpp"),
            unified("/tmp/Sink.cpp", "/home/test/my llvm/llvm/lib/CodeGen/Sink.cpp"),
        ] {
            let tree = patched(&text).unwrap_or_else(|error| panic!("{text}\n{error}"));
            assert_eq!(tree.text(FILE).unwrap(), "one\nthree\n", "{text}");
            assert_eq!(tree.files().count(), 2, "{text}");
        }
    }

    #[test]
    fn files_can_be_created_moved_and_deleted() {
        let created = "--- /dev/null\n+++ b/llvm/lib/New.h\n@@ -0,0 +1 @@\n+new\n";
        let moved =
            format!("diff --git a/{FILE} b/lib/Moved.cpp\nrename from {FILE}\nrename to x\n");
        let tree = patched(&(moved + "diff --git a/lib/New.h b/lib/New.h\n" + created)).unwrap();
        assert_eq!(tree.text("lib/New.h").unwrap(), "new\n");
        assert_eq!(tree.text("lib/Moved.cpp").unwrap(), "one\ntwo\n");
        assert!(!tree.has(FILE));
        let deleted = format!("--- a/{FILE}\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-one\n-two\n");
        assert!(!patched(&deleted).unwrap().has(FILE));
    }

    #[test]
    fn a_refusal_names_the_patch_its_line_and_the_cause() {
        for (text, message) in [
            ("hello".to_owned(), "my.patch holds no unified diff"),
            (git("llvm/lib/../../../x.cpp"), "my.patch:3: b/llvm/lib/../../../x.cpp is outside"),
            (unified("x", "/usr/include/stdio.h"), "my.patch:1: /usr/include/stdio.h is outside"),
            (git("llvm/lib/Absent.cpp"), "my.patch:3: there is no llvm/lib/Absent.cpp"),
            (git("Absent.cpp"), "cannot tell which file"),
            (unified("/dev/null", FILE), "already exists"),
            (git("llvm/utils/TableGen/A.cpp"), "TableGen itself"),
            (git(FILE).replace("-two", "-2"), "my.patch:5: llvm/lib/CodeGen/Sink.cpp: this hunk"),
            (
                git("lib/CodeGen/CMakeLists.txt").replace("three", "add_definitions(-DX)"),
                "full build",
            ),
        ] {
            let error = patched(&text).err().unwrap().to_string();
            assert!(error.contains(message) && error.contains("help: "), "{error}");
        }
    }
}
