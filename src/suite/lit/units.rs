//! Turns one test's RUN lines into units.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::check::{Check, Test};
use super::runner::{Programs, Runner, without_not};
use super::shell::{Command, Pipeline};
use crate::Result;
use crate::digest::Digest;
use crate::experiment::Suite;
use crate::failure::Failure;
use crate::llc_flags::{self, LlcFlags};
use crate::results::Status;
use crate::suite::module::Opener;
use crate::suite::{Input, Module, Unit};

/// Flags that only print or check. Measuring goes without them; the line's own checks keep them.
const DIAGNOSTIC: [&str; 17] = [
    "debug",
    "debug-only",
    "stats",
    "time-passes",
    "print-after",
    "print-before",
    "print-after-all",
    "print-before-all",
    "print-after-isel",
    "print-changed",
    "print-regusage",
    "pass-remarks",
    "pass-remarks-missed",
    "pass-remarks-analysis",
    "show-mc-encoding",
    "asm-show-inst",
    "x",
];

pub struct TestFile {
    pub name: String,
    pub path: PathBuf,
    /// Why lit would not expect it to pass.
    pub objection: Option<String>,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub number: usize,
    pub text: String,
    pub pipelines: Result<Vec<Pipeline>, String>,
}

impl Line {
    fn calls_llc(&self) -> bool {
        self.text
            .split(|c: char| c.is_whitespace() || "|&;".contains(c))
            .any(|word| word == "llc" || word.starts_with("%llc"))
    }

    fn pipelines(&self) -> &[Pipeline] {
        self.pipelines.as_deref().unwrap_or_default()
    }
}

fn is_llc(command: &Command) -> bool {
    without_not(command).first().is_some_and(|name| name == "llc")
}

fn skip<T>(reason: impl Into<String>) -> Result<Result<T, Failure>> {
    Ok(Err(Failure::new(Status::Skipped, reason)))
}

impl TestFile {
    pub fn units(
        self,
        suite: &Suite,
        opener: &Opener,
        programs: &Arc<Programs>,
    ) -> Result<Vec<Unit>> {
        let llc_lines = || self.lines.iter().enumerate().filter(|(_, line)| line.calls_llc());
        let name = |line: &Line| format!("{}:{}", self.name, line.number);
        if llc_lines().next().is_none() {
            return Ok(Vec::new());
        }
        let source = match &self.objection {
            Some(reason) => skip(reason)?,
            None => opener.open(&self.path)?,
        };
        let source = match source {
            Ok(source) => source,
            Err(failure) => {
                return Ok(llc_lines()
                    .map(|(_, line)| Unit::new(name(line), Err(failure.clone())))
                    .collect());
            }
        };
        let folder = self.path.parent().unwrap_or(Path::new("")).to_owned();
        let test = Arc::new(Test {
            source: source.path.clone(),
            folder,
            digest: source.digest,
            programs: programs.clone(),
        });

        let mut units: Vec<Unit> = Vec::new();
        let mut first_with: HashMap<(Digest, LlcFlags), usize> = HashMap::new();
        for (index, line) in llc_lines() {
            let mut input = self.input(index, &test, &source, suite, opener)?;
            // Counting one compile twice would give its functions twice the weight.
            if let Ok(new) = &mut input {
                let first = *first_with
                    .entry((new.module.digest, new.flags.clone()))
                    .or_insert(units.len());
                if let Some(Ok(earlier)) = units.get_mut(first).map(|unit| &mut unit.input) {
                    earlier.checks.append(&mut new.checks);
                    input = skip(
                        "it makes the same compile as an earlier RUN line, under which it is measured and checked",
                    )?;
                }
            }
            units.push(Unit::new(name(line), input));
        }
        Ok(units)
    }

    fn input(
        &self,
        index: usize,
        test: &Arc<Test>,
        source: &Module,
        suite: &Suite,
        opener: &Opener,
    ) -> Result<Result<Input, Failure>> {
        let line = &self.lines[index];
        let pipelines = match &line.pipelines {
            Ok(pipelines) => pipelines,
            Err(reason) => return skip(format!("its RUN line cannot be read: {reason}")),
        };
        let found = pipelines
            .iter()
            .enumerate()
            .find_map(|(at, pipeline)| Some((at, pipeline.iter().position(is_llc)?)));
        let Some((at, stage)) =
            found.filter(|_| !line.text.contains("%if ") && !line.text.contains("%{"))
        else {
            return skip(
                "it calls llc through a substitution or a program that spillbench does not know",
            );
        };
        let (feeders, llc) = (&pipelines[at][..stage], &pipelines[at][stage]);
        if llc.words[0] == "not" {
            return skip("it expects llc to fail");
        }
        let others = |lines: &mut dyn Iterator<Item = &Line>| -> Vec<Pipeline> {
            lines
                .filter(|line| line.text.contains("%t"))
                .flat_map(Line::pipelines)
                .cloned()
                .collect()
        };
        let setup = if line.text.contains("%t") {
            others(&mut self.lines[..index].iter().filter(|line| !line.calls_llc()))
        } else {
            Vec::new()
        };
        let readers = others(
            &mut self.lines[index + 1..]
                .iter()
                .take_while(|next| line.text.contains("%t") && !next.calls_llc()),
        );

        let written = LlcFlags(llc.words[1..].to_vec());
        let (flags, files): (Vec<_>, Vec<_>) = written
            .without(&llc_flags::OUTPUT)
            .0
            .into_iter()
            .partition(|word| word != "-" && !word.starts_with('%'));
        let file = files.iter().find(|file| *file != "-").or(llc.stdin.as_ref());
        let module = if file.is_some_and(|file| file == "%s") {
            Ok(source.clone())
        } else {
            let scratch = opener.cache.scratch()?;
            let before = setup.iter().chain(&pipelines[..at]);
            prepare(&test.runner(scratch.path(), opener.limits), opener, before, feeders, file)?
        };
        let mut module = match module {
            Ok(module) => module,
            Err(failure) => return Ok(Err(failure)),
        };
        module.is_mir |= written.value("x") == Some("mir");

        let paths = test.runner(Path::new(""), opener.limits);
        let mut flags = LlcFlags(flags.iter().map(|word| paths.substitute(word)).collect())
            .without(&DIAGNOSTIC);
        // IR that a test follows only half-way can still be measured at the end.
        let is_cut_short = !module.is_mir
            && flags.find(&llc_flags::STARTS_LATE).is_none()
            && flags.is_partial_pipeline();
        if is_cut_short {
            flags = flags.without(&llc_flags::STOPS_EARLY);
        }
        let mut input = Input::as_given(module, flags.and(&suite.flags));
        input.flags = input.flags.without(&["verify-machineinstrs"]);
        input.is_extended = is_cut_short;
        let sees_inside =
            is_cut_short || llc.merges_stderr || llc.stderr.is_some() || !readers.is_empty();
        let script = pipelines.iter().cloned().chain(readers).collect();
        input.checks.push(Check {
            test: test.clone(),
            line: line.number,
            setup,
            script,
            sees_inside,
        });
        Ok(Ok(input))
    }
}

/// Runs the commands that make llc's input: those before its pipeline, then those that feed it.
fn prepare<'a>(
    runner: &Runner,
    opener: &Opener,
    before: impl Iterator<Item = &'a Pipeline>,
    feeders: &[Command],
    file: Option<&String>,
) -> Result<Result<Module, Failure>> {
    for pipeline in before {
        // Some of these check an earlier llc's output, which is not here.
        let _ = runner.run(pipeline)?;
    }
    match file.map(|file| runner.path(file)) {
        Some(path) => match std::fs::read(&path) {
            Ok(bytes) => opener.module(
                None,
                bytes,
                path.extension().is_some_and(|extension| extension == "mir"),
            ),
            Err(_) => skip(
                "its input is written by another llc, or by a program that spillbench does not run",
            ),
        },
        None if feeders.is_empty() => skip("it gives llc no input"),
        None => match runner.run(feeders)? {
            Ok(bytes) => opener.module(None, bytes, false),
            Err(failure) => {
                skip(format!("the command that makes its input failed: {}", failure.message))
            }
        },
    }
}
