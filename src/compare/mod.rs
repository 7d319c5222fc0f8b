//! Compares each policy with the baseline, and gives it a verdict. See `docs/verdicts.md`.

mod executed;
pub mod figures;
mod finding;
mod limits;
mod measure;
mod notable;
mod outcome;
mod pairs;
mod sentence;
mod statistic;
mod sums;
mod timing;
mod verdict;

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

pub use self::executed::Executed;
use self::finding::Scope;
pub use self::finding::{Finding, Reach};
pub use self::limits::overshoot;
pub use self::measure::Measure;
pub use self::notable::{effect, notable, to_explain, worst_regressions};
pub use self::outcome::Outcome;
use self::outcome::Trial;
pub use self::pairs::Pair;
pub use self::sentence::WATCHED;
pub use self::statistic::{FEWEST_UNITS_FOR_INTERVAL, Interval, Statistic};
pub use self::sums::ROUNDING;
pub use self::timing::{Cost, CostFinding};
pub use self::verdict::{Verdict, matters};
use crate::error::{Error, Result};
use crate::results::{Name, PolicySetup, Results};

/// Judging takes several times the memory of the rows, so only this many are judged in parallel.
const ROWS_AT_ONCE: usize = 250_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// In the experiment's order, so the baseline is first.
    pub policies: Vec<PolicyFinding>,
    /// One per row of `Results::units`.
    pub outcomes: Vec<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PolicyFinding {
    pub name: Name,
    pub verdict: Verdict,
    pub expect_broken: bool,
    pub sentence: String,
    /// The sentence in parts, for a line each.
    #[serde(skip)]
    pub clauses: Vec<String>,
    pub notes: Vec<String>,
    pub exceeded_limits: Vec<String>,
    pub overall: Finding,
    /// By name.
    pub targets: Vec<Finding>,
    pub suites: BTreeMap<Name, Reach>,
    pub compile_time: Vec<CostFinding>,
    /// The functions that the findings cover.
    #[serde(skip)]
    pub pairs: Vec<Pair>,
}

impl Comparison {
    /// Why the run's exit status is 1. Empty if it is 0.
    pub fn objections(&self) -> Vec<String> {
        let mut objections = Vec::new();
        for policy @ PolicyFinding { name, .. } in &self.policies {
            objections.extend(match (policy.verdict == Verdict::Broken, policy.expect_broken) {
                (true, false) => Some(format!("{name} is broken")),
                (false, true) => Some(format!("{name} has expect = \"broken\", but broke nothing")),
                _ => None,
            });
            let exceeded = policy.exceeded_limits.iter();
            objections.extend(exceeded.map(|limit| format!("{name} exceeds a limit: {limit}")));
        }
        objections
    }
}

impl PolicyFinding {
    pub fn target(&self, name: &str) -> Option<&Finding> {
        self.targets.iter().find(|finding| &*finding.target == name)
    }
}

pub fn compare(results: &Results) -> Result<Comparison> {
    let Results { setup, functions, .. } = results;
    let baseline = setup.policies.first().ok_or_else(|| {
        Error::input("the results have no policy").help("run the experiment again")
    })?;
    let trials = outcome::trials(results)?;
    let outcomes = trials.iter().map(|trial| trial.outcome).collect();
    let trials = trials.into_iter().into_group_map_by(|trial| &trial.row.policy);
    let pairs = pairs::join(functions, &baseline.name, |_| true);
    let mut pairs = pairs.into_group_map_by(|pair| &functions[pair.row].origin.policy);
    let judged = |(policy, pairs): (&PolicySetup, Vec<Pair>)| {
        judge(results, policy, trials.get(&policy.name).map_or(&[], Vec::as_slice), &pairs)
    };
    let mut policies = Vec::new();
    let at_once = ROWS_AT_ONCE * setup.policies.len() / functions.len().max(1);
    for batch in setup.policies.chunks(at_once.max(1)) {
        let own = batch.iter().map(|policy| pairs.remove(&policy.name).unwrap_or_default());
        let batch = batch.par_iter().zip(own.collect_vec());
        policies.extend(batch.map(judged).collect::<Result<Vec<_>>>()?);
    }
    if let [baseline, others @ ..] = &mut policies[..] {
        for policy in others {
            policy.exceeded_limits = limits::exceeded(&setup.limits, &policy.targets);
            policy.notes.extend(limits::unchecked(
                &setup.limits,
                &policy.targets,
                &baseline.targets,
            ));
        }
    }
    Ok(Comparison { policies, outcomes })
}

fn judge(
    results: &Results,
    policy: &PolicySetup,
    trials: &[Trial],
    pairs: &[Pair],
) -> Result<PolicyFinding> {
    let baseline = &results.setup.policies[0].name;
    let is_baseline = policy.name == *baseline;
    let by_unit: HashMap<_, _> =
        trials.iter().map(|trial| ((&trial.row.suite, &trial.row.unit), trial)).collect();
    let mut compared = Vec::new();
    for &pair in pairs {
        let origin = &results.functions[pair.row].origin;
        let trial = by_unit.get(&origin.suite_and_unit());
        let trial = *trial.ok_or_else(|| outcome::incomplete(&origin.unit))?;
        compared.extend((trial.outcome == Outcome::Compared).then_some((trial, pair)));
    }

    let scope = Scope::new(&results.functions, trials, &compared);
    let (mut overall, mut targets) = scope.findings().expect("the queries fit their own columns");
    let decide = |finding: &mut Finding, verdict| {
        finding.verdict = if is_baseline { Verdict::Baseline } else { verdict };
        finding.phrase = sentence::phrase(finding) + &executed::remark(finding);
    };
    for target in &mut targets {
        target.executed = Executed::on(results, &policy.name, &target.target, pairs);
        decide(target, executed::weigh(Verdict::of_target(target), target));
    }
    decide(&mut overall, Verdict::of_policy(&targets));

    let timings = if is_baseline { &[][..] } else { &results.timings };
    let mut finding = PolicyFinding {
        name: policy.name.clone(),
        verdict: overall.verdict,
        expect_broken: policy.expect_broken,
        sentence: String::new(),
        clauses: Vec::new(),
        notes: Vec::new(),
        exceeded_limits: Vec::new(),
        overall,
        targets,
        suites: scope.suites(),
        compile_time: timing::findings(timings, baseline, &policy.name),
        pairs: compared.iter().map(|&(_, pair)| pair).collect(),
    };
    finding.clauses = sentence::clauses(&finding, trials);
    finding.sentence = finding.clauses.join(" ");
    finding.notes = sentence::notes(&finding, trials);
    Ok(finding)
}
