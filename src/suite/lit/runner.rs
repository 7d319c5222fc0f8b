//! Runs the commands of RUN lines, with no shell.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::shell::{Command, Pipeline};
use crate::Result;
use crate::compile::Job;
use crate::error::IoResultExt;
use crate::failure::Failure;
use crate::process::{Fate, Invocation, Limits};
use crate::results::Status;

/// The programs other than LLVM's that a RUN line may use.
pub const SYSTEM_PROGRAMS: [&str; 13] = [
    "cat", "cmp", "diff", "echo", "grep", "head", "mkdir", "sed", "sort", "tail", "tr", "true",
    "uniq",
];

/// What each program's name stands for.
pub type Programs = HashMap<String, Invocation>;

/// A command's words from its program on, past any `not` or `not --crash`.
pub fn without_not(command: &Command) -> &[String] {
    let skipped =
        command.words.iter().take_while(|word| matches!(word.as_str(), "not" | "--crash")).count();
    &command.words[skipped..]
}

pub struct Runner<'a> {
    pub programs: &'a Programs,
    /// The job whose llc it is, and its policy's flags, which go last.
    pub llc: Option<(&'a Job<'a>, &'a [String])>,
    /// `%s`, and the folder for `%S`.
    pub source: &'a Path,
    pub source_folder: &'a Path,
    /// Where commands run, and where `%t` lies.
    pub scratch: &'a Path,
    pub limits: Limits,
}

/// The last command's output, or the first failure.
pub type Verdict = std::result::Result<Vec<u8>, Failure>;

fn fail(message: String) -> Result<Verdict> {
    Ok(Err(Failure::new(Status::Error, message)))
}

impl Runner<'_> {
    /// Paths go in after the line is split into words, so they may hold spaces.
    pub fn substitute(&self, word: &str) -> String {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let table = [
            ("%", "%".into()),
            ("s", text(self.source)),
            ("S", text(self.source_folder)),
            ("p", text(self.source_folder)),
            ("t", text(&self.scratch.join("test.tmp"))),
            ("T", text(self.scratch)),
            ("basename_t", "test".into()),
        ];
        let (mut result, mut rest) = (String::new(), word);
        while let Some((before, after)) = rest.split_once('%') {
            let name = after.strip_prefix('/').unwrap_or(after);
            let found = table
                .iter()
                .find_map(|(key, value)| Some((value.as_str(), name.strip_prefix(key)?)));
            let value;
            (value, rest) = found.unwrap_or(("%", after));
            result.extend([before, value]);
        }
        result + rest
    }

    pub fn path(&self, word: &str) -> PathBuf {
        self.scratch.join(self.substitute(word))
    }

    pub fn run(&self, pipeline: &[Command]) -> Result<Verdict> {
        let mut piped = None;
        for command in pipeline {
            match self.run_command(command, piped.take())? {
                Ok(output) => piped = Some(output),
                failed => return Ok(failed),
            }
        }
        Ok(Ok(piped.unwrap_or_default()))
    }

    fn invocation(&self, command: &Command) -> Option<Invocation> {
        let (name, arguments) = without_not(command).split_first()?;
        let (program, last) = match name.as_str() {
            "llc" => self.llc.map(|(job, flags)| (&job.compiler.llc.invocation, flags))?,
            _ => (self.programs.get(name)?, [].as_slice()),
        };
        let mut invocation =
            program.clone().args(arguments.iter().map(|word| self.substitute(word))).args(last);
        invocation.stdin = command.stdin.as_deref().map(|file| self.path(file));
        Some(invocation)
    }

    fn run_command(&self, command: &Command, piped: Option<Vec<u8>>) -> Result<Verdict> {
        // Each script starts in an empty folder, so there is never anything of its own to remove.
        if command.words[0] == "rm" {
            return Ok(Ok(Vec::new()));
        }
        let Some(mut invocation) = self.invocation(command) else {
            return fail(format!(
                "`{}` is not a program that spillbench runs",
                command.words.join(" ")
            ));
        };
        if let Some(piped) = piped.filter(|_| invocation.stdin.is_none()) {
            let pipe = self.scratch.join("pipe");
            fs::write(&pipe, piped).cannot("write", &pipe)?;
            invocation.stdin = Some(pipe);
        }
        if let Some(missing) = invocation.stdin.as_ref().filter(|file| !file.exists()) {
            return fail(format!("{} does not exist", missing.display()));
        }
        // After `2>&1 >FILE`, the pipe gets standard error alone.
        let pipes_stderr = command.merges_first && command.stdout.is_some();
        invocation.merge_stderr = command.merges_stderr && !pipes_stderr;
        let invocation = invocation.in_folder(self.scratch);
        let finished = match self.llc.filter(|_| without_not(command)[0] == "llc") {
            Some((job, _)) => job.run(invocation, self.limits)?,
            None => invocation.without_symbolizer().run(self.limits)?,
        };
        let passed = match (command.words[0] == "not", finished.fate) {
            (false, fate) => fate == Fate::Exited(0),
            (true, Fate::Exited(code)) => code != 0 && command.words[1] != "--crash",
            (true, Fate::Signalled(_)) => command.words[1] == "--crash",
            (true, Fate::TimedOut) => false,
        };
        if !passed {
            return Failure::of(&finished)?.map_or_else(
                || fail("a command that should fail did not".into()),
                |failure| Ok(Err(failure)),
            );
        }
        for (file, bytes) in
            [(&command.stdout, &finished.stdout), (&command.stderr, &finished.stderr)]
        {
            if let Some(path) = file
                .as_deref()
                .map(|file| self.path(file))
                .filter(|path| path.starts_with(self.scratch))
            {
                let file = File::options()
                    .create(true)
                    .write(true)
                    .append(command.appends)
                    .truncate(!command.appends)
                    .open(&path);
                match file {
                    Ok(mut file) => file.write_all(bytes).cannot("write", &path)?,
                    Err(cause) => return fail(format!("cannot write {}: {cause}", path.display())),
                }
            }
        }
        Ok(Ok(match command.stdout {
            None => finished.stdout,
            Some(_) if pipes_stderr => finished.stderr,
            Some(_) => Vec::new(),
        }))
    }

    /// A shell line that does what [`Self::run`] does.
    pub fn describe(&self, pipeline: &Pipeline) -> String {
        let describe = |command: &Command| {
            let mut text = self
                .invocation(command)
                .map_or_else(|| "true".into(), |invocation| invocation.to_string());
            let redirect = |operator: &str, file: &Option<String>| {
                file.iter()
                    .map(|file| {
                        format!(" {operator} {}", crate::process::quote(&self.substitute(file)))
                    })
                    .join("")
            };
            let (stdout, merge) = (
                redirect(if command.appends { ">>" } else { ">" }, &command.stdout),
                if command.merges_stderr { " 2>&1" } else { "" },
            );
            text.extend(if command.merges_first { [merge, &stdout] } else { [&stdout, merge] });
            text += &redirect("2>", &command.stderr);
            if command.words[0] == "not" { format!("{{ ! {text}; }}") } else { text }
        };
        pipeline.iter().map(describe).join(" | ")
    }
}
