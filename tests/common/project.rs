//! A user's folder, and the real program run in it.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{context, repo, toolchain};

pub const M4: &str = r#""-mtriple=thumbv7em-none-eabihf", "-mcpu=cortex-m4""#;

pub struct Project {
    scratch: TempDir,
}

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub report: PathBuf,
}

pub type Row = HashMap<String, String>;

impl Project {
    /// Its cache starts with no results, but shares LLVM, its builds and the datasets with the user's.
    pub fn new() -> Self {
        let project = Self { scratch: context().cache.scratch().unwrap() };
        fs::create_dir(project.cache()).unwrap();
        fs::create_dir(project.path("")).unwrap();
        for shared in "toolchains builds apt clang ir linked-modules inputs programs".split(' ') {
            let real = context().cache.root().join(shared);
            fs::create_dir_all(&real).unwrap();
            symlink(real, project.cache().join(shared)).unwrap();
        }
        project
    }

    pub fn cache(&self) -> PathBuf {
        self.scratch.path().join("cache")
    }

    /// The folder's own name tests that paths may hold spaces, accents and glob characters.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("mon été [1]").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Copies a file of the repository in, under its own name.
    pub fn copy(&self, path: &str) -> &Self {
        self.write(path.rsplit('/').next().unwrap(), fs::read(repo(path)).unwrap())
    }

    /// A program that runs `prelude` in the shell, and then the real llc.
    pub fn wrap_llc(&self, name: &str, prelude: &str) -> &Self {
        let llc = toolchain().stock().unwrap().llc.invocation;
        self.write(name, format!("#!/bin/sh\n{prelude}\n{llc} \"$@\"\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spillbench"));
        command.args(args).current_dir(self.path("")).env("SPILLBENCH_CACHE", self.cache());
        command
    }

    /// Runs a command that writes a report into `out`.
    pub fn spillbench(&self, out: &str, args: &[&str]) -> Run {
        let output = self.command(args).args(["--out", out]).output().unwrap();
        Run {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            report: self.path(out),
        }
    }

    pub fn run(&self, experiment: &str) -> Run {
        self.write("x.toml", experiment).spillbench("out", &["run", "x.toml"])
    }
}

/// An experiment of one suite, a stock baseline, and a policy `p` with the given keys.
pub fn experiment(suite: &str, policy: &str) -> String {
    format!(
        "[[suite]]\n{suite}\n[[policy]]\nname = \"stock\"\n[[policy]]\nname = \"p\"\n{policy}\n"
    )
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        // The terminal's lines are wrapped.
        let words =
            [&self.stdout, &self.stderr].map(|text| text.split_whitespace()).into_iter().flatten();
        assert!(
            words.collect::<Vec<_>>().join(" ").contains(text),
            "no `{text}` in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.report.join(name)).unwrap()
    }

    pub fn functions(&self) -> Vec<Row> {
        rows(&self.report.join("functions.csv"))
    }

    pub fn units(&self) -> Vec<Row> {
        rows(&self.report.join("units.csv"))
    }

    #[track_caller]
    pub fn function(&self, policy: &str, name: &str) -> Row {
        let found = self
            .functions()
            .into_iter()
            .find(|row| row["policy"] == policy && row["function"] == name);
        found.unwrap_or_else(|| {
            panic!("no {name} under {policy} in\n{}", self.file("functions.csv"))
        })
    }

    #[track_caller]
    pub fn unit(&self, policy: &str, name: &str) -> Row {
        let found =
            self.units().into_iter().find(|row| row["policy"] == policy && row["unit"] == name);
        found.unwrap_or_else(|| panic!("no {name} under {policy} in\n{}", self.file("units.csv")))
    }

    pub fn verdict(&self, policy: &str) -> String {
        let summary: serde_json::Value = serde_json::from_str(&self.file("summary.json")).unwrap();
        let found =
            summary["policies"].as_array().unwrap().iter().find(|entry| entry["name"] == policy);
        found.unwrap()["verdict"].as_str().unwrap().to_owned()
    }
}

fn rows(path: &Path) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}
