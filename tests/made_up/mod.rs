//! Results that no compiler made, for testing and timing what starts from them.
#![allow(dead_code)] // Each user needs a part.

use std::collections::BTreeMap;
use std::path::Path;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use spillbench::metrics::Metric::{self, *};
use spillbench::metrics::Metrics;
use spillbench::results::*;
use tempfile::TempDir;

pub type Values<'a> = &'a [(Metric, f64)];

pub fn metrics(values: Values) -> Metrics {
    let mut metrics = Metrics::default();
    values.iter().for_each(|&(metric, value)| metrics.set(metric, value));
    metrics
}

/// Builds results a unit at a time.
pub struct Builder(pub Results);

impl Builder {
    pub fn new(policies: &[&str]) -> Self {
        let policy = |&name: &&str| PolicySetup {
            name: name.into(),
            llvm_version: "22.1.8".into(),
            ..Default::default()
        };
        let setup = Setup {
            name: "made-up".into(),
            verified: true,
            policies: policies.iter().map(policy).collect(),
            suites: vec![SuiteSetup { name: "suite".into(), ..Default::default() }],
            ..Default::default()
        };
        Self(Results { setup, ..Default::default() })
    }

    /// Adds a unit that compiles. Each function has its metrics under each policy where it exists.
    pub fn unit(
        &mut self,
        unit: &str,
        target: &str,
        functions: &[(&str, Vec<Option<Metrics>>)],
    ) -> &mut [UnitRow] {
        let Results { setup, units, functions: rows, .. } = &mut self.0;
        let (suite, unit, target): (Name, Name, Name) =
            ("suite".into(), unit.into(), target.into());
        let names: Vec<Name> = functions.iter().map(|&(name, _)| name.into()).collect();
        for (index, policy) in setup.policies.iter().enumerate() {
            let mut changed = false;
            let origin = Origin {
                suite: suite.clone(),
                unit: unit.clone(),
                target: target.clone(),
                policy: policy.name.clone(),
            };
            for (name, (_, sides)) in names.iter().zip(functions) {
                let change = match (sides[0], sides[index]) {
                    (None, None) => continue,
                    (None, _) => Change::Added,
                    (_, None) => Change::Removed,
                    (before, after) if before == after => Change::Same,
                    _ => Change::Changed,
                };
                changed |= change != Change::Same;
                rows.push(FunctionRow {
                    origin: origin.clone().into(),
                    function: name.clone(),
                    change,
                    metrics: sides[index].unwrap_or_default().into(),
                });
            }
            units.push(UnitRow {
                suite: suite.clone(),
                unit: unit.clone(),
                target: target.clone(),
                policy: policy.name.clone(),
                status: Status::Ok,
                message: String::new(),
                changed,
                checks_broken: false,
                log: String::new(),
                command: String::new(),
            });
        }
        let first = units.len() - setup.policies.len();
        &mut units[first..]
    }

    /// Adds a unit of one function, given its values under each policy.
    pub fn function(&mut self, target: &str, name: &str, sides: &[Values]) -> &mut [UnitRow] {
        let sides = sides.iter().map(|values| Some(metrics(values))).collect();
        self.unit(&format!("{}.ll", self.0.units.len()), target, &[(name, sides)])
    }

    /// Adds a timed compile of a unit that is named after its size.
    pub fn timing(&mut self, policy: &str, repeat: u32, size: u64, seconds: f64) -> &mut Timing {
        self.0.timings.push_mut(Timing {
            suite: "suite".into(),
            unit: format!("{size}.ll").into(),
            policy: policy.into(),
            repeat,
            size: Some(size),
            cpu_seconds: seconds,
            peak_memory_bytes: 50 << 20,
            cpu_instructions: None,
            pass_seconds: BTreeMap::new(),
        })
    }
}

/// Gives the notable functions a diff.
pub fn add_diffs(results: &mut Results) {
    let notable = spillbench::compare::notable(&results.functions);
    results.diffs.extend(notable.into_iter().map(|index| diff(&results.functions[index])));
}

/// It has as many lines as the function has instructions.
pub fn diff(row: &FunctionRow) -> Diff {
    let listing = |spills: bool| {
        let line = |at: usize| match at % 23 {
            5 if spills => Line { text: format!("str r{}, [sp]", at % 7), mark: Some(Mark::Spill) },
            _ => Line { text: format!("add r{}, r1, #{at}", at % 7), mark: None },
        };
        let lines = (0..row.metrics.get(Instructions).unwrap_or(8.0) as usize).map(line).collect();
        Listing { blocks: vec![Block { loop_depth: 1, frequency: Some(32.0), lines }] }
    };
    Diff {
        suite: row.origin.suite.clone(),
        unit: row.origin.unit.clone(),
        function: row.function.clone(),
        policy: row.origin.policy.clone(),
        before: listing(false),
        after: listing(true),
        before_command: format!("llc {}", row.origin.unit),
        after_command: format!("llc -{} {}", row.origin.policy, row.origin.unit),
        explanation: None,
    }
}

/// A run with four functions to a unit, of which each policy changes a fifth.
pub fn run(functions: usize, policies: usize, targets: usize) -> Results {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let names: Vec<_> = (1..policies).map(|policy| format!("policy-{policy}")).collect();
    let names: Vec<_> = ["stock"].into_iter().chain(names.iter().map(String::as_str)).collect();
    let mut builder = Builder::new(&names);
    for unit in 0..functions / 4 {
        let names = [0, 1, 2, 3].map(|index| match index {
            0 => format!("_ZN6filter6biquadILi{unit}EEEvPKfPfm"),
            _ => format!("arm_filter_{unit}_stage_{index}"),
        });
        let functions = names.each_ref().map(|name| {
            let size = 10f64.powf(random.random_range(1.0..2.7));
            let sides = (0..policies).map(|policy| {
                let shift = random.random_range(-0.1..0.06 + 0.02 * policy as f64);
                Some(shaped(size, if policy > 0 && random.random_bool(0.2) { shift } else { 0.0 }))
            });
            (name.as_str(), sides.collect())
        });
        builder.unit(&format!("src/{unit}.c"), &format!("cpu-{}", unit % targets), &functions);
    }
    add_diffs(&mut builder.0);
    builder.0
}

fn shaped(size: f64, shift: f64) -> Metrics {
    let instructions = (size * (1.0 + shift / 2.0)).round();
    let spills = ((size - 100.0) / 12.0 * (1.0 - 3.0 * shift)).round().max(0.0);
    metrics(&[
        (CodeBytes, 3.0 * instructions),
        (Instructions, instructions),
        (LoopInstructions, (instructions / 2.0).round()),
        (WeightedInstructions, size * size * (1.0 + shift) / 3.0),
        (Spills, spills),
        (Reloads, 2.0 * spills),
        (WeightedSpills, spills * 1.7),
        (WeightedReloads, spills * 20.3),
        (Copies, (size / 15.0).round()),
        (CalleeSaved, 6.0),
        (UnusedCalleeSaved, f64::from(shift > 0.1)),
        (StackBytes, 24.0 + 4.0 * spills),
        (HardwareLoops, 1.0),
    ])
}

pub const AWKWARD_NAMES: [&str; 7] = [
    "</script><img src=x>",
    "<!--<script><marquee>",
    "=HYPERLINK(\"a\",\"b\")",
    "a|b `c` *d* [e](f) @g #1",
    "../up/é & 100%+",
    "-O2",
    "csr-cost[-regalloc-csr-first-time-cost=5]",
];

/// A run in which each awkward name is a policy, a target, a unit, a function and a message.
pub fn awkward() -> Results {
    let mut builder = Builder::new(&[&["stock"][..], &AWKWARD_NAMES].concat());
    for (index, name) in AWKWARD_NAMES.into_iter().enumerate() {
        let size = |policy| if policy == index + 1 { 20. } else { 10. };
        let sides = (0..=AWKWARD_NAMES.len()).map(|p| Some(metrics(&[(CodeBytes, size(p))])));
        builder.unit(name, name, &[(name, sides.collect())]);
        let row = &mut builder.unit(&format!("{index}.ll"), name, &[])[index + 1];
        row.status = Status::Crash;
        (row.message, row.log, row.command) = (name.into(), name.into(), name.into());
    }
    let mut results = builder.0;
    add_diffs(&mut results);
    for diff in &mut results.diffs {
        diff.after.blocks[0].lines[0].text = format!("bl {}", diff.function);
    }
    (results.setup.name, results.setup.description) =
        (AWKWARD_NAMES[0].into(), AWKWARD_NAMES.join("\n"));
    results
}

pub fn write(results: &Results, folder: &Path) -> spillbench::Result<()> {
    spillbench::report::write(results, &spillbench::compare::compare(results)?, folder)
}

pub fn written(results: &Results) -> TempDir {
    let folder = TempDir::new().unwrap();
    write(results, folder.path()).unwrap();
    folder
}
