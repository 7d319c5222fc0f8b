//! Judges each policy's workloads against the baseline's, and turns them into rows.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::emulate::{Completed, Ending};
use super::trial::{Attempt, Trial};
use crate::failure::Failure;
use crate::results::{ExecutedFunction, Status, WorkloadRow};

#[derive(Default)]
pub struct Findings {
    pub workloads: Vec<WorkloadRow>,
    /// The first failure that each unit is suspected of, by its place in `Results::units`.
    pub blamed: BTreeMap<usize, Failure>,
    pub notes: Vec<String>,
}

/// The first of `attempts` is the baseline's.
pub fn findings(trial: &Trial, attempts: &[Attempt]) -> Findings {
    let mut findings = Findings::default();
    let (suite, target) = (&trial.suite.suite.name, trial.linker.board.target);
    let Attempt::Ran(baseline) = &attempts[0] else {
        findings.notes.push(format!(
            "The workloads of {suite} were not run on {target}: they need a unit that fails under the baseline."
        ));
        return findings;
    };
    findings.notes.extend(baseline.iter().filter_map(|(name, ending, _)| {
        let phrase = ending.as_ref().err()?;
        Some(format!(
            "On {target}, workload {name} {phrase} under the baseline, so it checks nothing."
        ))
    }));
    let cases = baseline.iter().enumerate().cartesian_product(attempts.iter().enumerate());
    for ((index, (name, expected, _)), (policy, attempt)) in cases {
        let mut row = WorkloadRow {
            suite: suite.clone(),
            workload: name.as_str().into(),
            target: target.into(),
            policy: trial.bench.experiment.policies[policy].name.clone(),
            status: Status::Ok,
            message: String::new(),
            command: String::new(),
            checksum: None,
            executed_instructions: None,
            functions: Vec::new(),
        };
        let outcome = match attempt {
            Attempt::Skipped(cause) => Err(Failure::new(Status::Skipped, cause)),
            Attempt::Unbuilt(failure) => Err(failure.clone()),
            Attempt::Ran(workloads) => {
                let (_, ending, command) = &workloads[index];
                row.command = command.clone();
                row.checksum = ending.as_ref().ok().map(|run| run.checksum.clone());
                judge(name, expected, ending, policy == 0).map_err(|f| f.repeated_by(command))
            }
        };
        match outcome {
            Ok(run) => {
                row.executed_instructions = Some(run.counts.values().sum());
                row.functions = functions(trial, run);
            }
            Err(failure) => {
                (row.status, row.message) = (failure.status, failure.message.clone());
                if let (Ok(expected), true) = (expected, failure.status.is_failure()) {
                    for unit in suspects(trial, expected, policy) {
                        let at = unit * attempts.len() + policy;
                        findings.blamed.entry(at).or_insert_with(|| failure.clone());
                    }
                }
            }
        }
        findings.workloads.push(row);
    }
    findings
}

fn judge<'a>(
    name: &str,
    expected: &Ending,
    ending: &'a Ending,
    is_baseline: bool,
) -> Result<&'a Completed, Failure> {
    let (status, phrase) = match (expected, ending) {
        (Err(phrase), _) if is_baseline => (Status::Error, phrase.clone()),
        (Err(_), _) => (Status::Skipped, "fails under the baseline".into()),
        (Ok(_), Err(phrase)) => (Status::WrongResult, phrase.clone()),
        (Ok(old), Ok(new)) if old.checksum == new.checksum => return Ok(new),
        (Ok(old), Ok(new)) => {
            (Status::WrongResult, format!("gave checksum {}, not {}", new.checksum, old.checksum))
        }
    };
    Err(Failure::new(status, format!("workload {name} {phrase}")))
}

fn functions(trial: &Trial, run: &Completed) -> Vec<ExecutedFunction> {
    let functions = run.counts.iter().map(|((part, function), &instructions)| ExecutedFunction {
        unit: part.map(|part| trial.parts[part].rows[0].unit.clone()),
        function: function.as_str().into(),
        instructions,
    });
    functions.collect()
}

/// The changed units that the workload runs, or failing that, all the changed ones of its program.
fn suspects(trial: &Trial, expected: &Completed, policy: usize) -> Vec<usize> {
    let changed = trial.parts.iter().enumerate().filter(|(_, part)| trial.may_differ(part, policy));
    let runs = |at: usize| expected.counts.keys().any(|(part, _)| *part == Some(at));
    changed.max_set_by_key(|(at, _)| runs(*at)).into_iter().map(|(_, part)| part.index).collect()
}
