//! Searches for better defaults, tests the best on held-out projects, and writes the patch.
//! `docs/tuning.md` is the manual.

mod decision;
mod declaration;
mod effects;
mod folder;
mod judge;
mod page;
mod patch;
mod projects;
mod record;
mod sampler;
mod search;
mod space;
mod words;

use itertools::Itertools;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

pub use self::folder::{PATCH, is_tuning, prepare, read, rewrite, write};
use self::judge::Judge;
pub use self::record::{Candidate, Fate, Recommendation, Record};
use self::search::Search;
use self::space::Space;
pub use self::words::terminal;
use crate::compare::{self, Comparison};
use crate::experiment::tuning::Tuning;
use crate::experiment::{Experiment, Policy};
use crate::results::Results;
use crate::run::{Bench, Options};
use crate::toml_file::TomlFile;
use crate::toolchain::Toolchain;
use crate::{Context, Error, Result};

/// The name of the best candidate in the two ordinary reports.
const WINNER: &str = "winner";

pub struct Tuned {
    pub record: Record,
    pub searched: Run,
    pub held_out: Run,
}

/// An ordinary run of today's default, and of the winner if there is one.
pub struct Run {
    pub results: Results,
    pub comparison: Comparison,
}

pub fn settings(experiment: &Experiment) -> Result<&Tuning> {
    experiment.tuning.as_ref().ok_or_else(|| {
        Error::input(format!("the experiment {} has no [tune] table", experiment.name))
            .help("add one with `objective` and [tune.options]; docs/tuning.md has an example")
    })
}

/// `options.verify` is for the search alone: the winner is always verified.
pub fn tune(context: &Context, experiment: &Experiment, options: Options) -> Result<Tuned> {
    let tuning = settings(experiment)?;
    let toolchain = Toolchain::new(context, experiment.toolchain.clone());
    let experiment = &with_each_value(experiment, tuning);
    let bench = Bench::prepare(context, experiment, &toolchain)?;
    let held_out = projects::held_out(experiment, tuning, &bench.suites)?;
    let source = toolchain.source(&experiment.policies[0].patches)?;
    let space = Space::new(experiment, &tuning.options, &source)?;

    let side = |is_held_out: bool| {
        let compilers = bench.compilers.clone();
        bench.narrowed(experiment, compilers, |suite, _| {
            held_out.contains(&suite.suite.name) == is_held_out
        })
    };
    let (searched_bench, held_out_bench) = (side(false)?, side(true)?);
    let mut random = ChaCha8Rng::seed_from_u64(tuning.seed);
    let judge = Judge::new(&searched_bench, tuning, options, &mut random);
    let mut search = Search::new(judge, &space, tuning.budget as usize, &*context.progress);
    let least = search.least_budget();
    if (tuning.budget as usize) < least {
        let error = experiment.error_at(&tuning.span, "the budget is too small for these options");
        return Err(error.help(format!("set `budget` to at least {least}")));
    }
    if search.start()?.overall.objective.is_none() {
        // If nothing compiled, an ordinary run says why.
        run(&searched_bench, &[], options)?;
        let why = format!("no function of the searched suites has {}", tuning.objective.name());
        let error = experiment.error_at(&tuning.span, why);
        return Err(error.help("choose an objective that docs/metrics.md gives for these targets"));
    }
    search.run(random)?;

    let (best, searched) = loop {
        let best = search.best();
        let searched = run(&searched_bench, &search.candidates[best].flags, options)?;
        match judge::failure(&searched.results, &searched.comparison, WINNER) {
            Some(failure) => search.candidates[best].fate = Fate::Broken(failure),
            None => break (best, searched),
        }
    };
    let flags = search.candidates[best].flags.clone();
    let held_out = run(&held_out_bench, &flags, options)?;
    let evidence = decision::evidence(tuning, &held_out);
    let (recommendation, reason) = decision::decide(tuning, &held_out, &evidence);
    let names = |bench: &Bench| bench.suites.iter().map(|suite| suite.suite.name.clone()).collect();
    let mut record = Record {
        format_version: record::FORMAT_VERSION,
        spillbench_version: env!("CARGO_PKG_VERSION").into(),
        llvm_version: bench.compilers[0].version.clone(),
        name: experiment.name.clone(),
        description: experiment.description.clone(),
        experiment: experiment.file.text().to_owned(),
        objective: tuning.objective,
        against: tuning.against,
        limits: experiment.limits.clone(),
        seed: tuning.seed,
        searched_suites: names(&searched_bench),
        held_out_suites: names(&held_out_bench),
        axes: space.axes.clone(),
        is_grid: search.is_grid(),
        units: search.units,
        compiles: search.compiles,
        candidates: search.candidates,
        winner: (best > 0).then_some(best),
        held_out: evidence,
        recommendation,
        reason,
        notes: decision::notes(&space, &searched, &held_out),
        patch: None,
    };
    let untested = record.untested_flags();
    if !untested.is_empty() {
        let flags = compare::figures::list(untested, 6);
        record.notes.push(format!("The budget ran out before it showed that {flags} must change."));
    }
    if recommendation == Recommendation::Change {
        let text = patch::write(&record, &space, &source, &experiment.policies[0])?;
        if let Some(fault) = patch::check(&bench, &flags, &text, options)? {
            record.recommendation = Recommendation::Unconfirmed;
            record.reason = format!("{} But {fault}", record.reason);
        }
        record.patch = Some(text);
    }
    Ok(Tuned { record, searched, held_out })
}

/// The baseline, and a policy for each value, so that llc is asked about every flag at the start.
fn with_each_value(experiment: &Experiment, tuning: &Tuning) -> Experiment {
    let baseline = &experiment.policies[0];
    let each = tuning.options.iter().flat_map(|option| {
        option.values.iter().map(|value| {
            let flag = format!("-{}={value}", option.name);
            let policy = judge::policy(baseline, &flag, std::slice::from_ref(&flag));
            Policy { span: option.span.clone(), ..policy }
        })
    });
    Experiment {
        policies: [baseline.clone()].into_iter().chain(each).collect(),
        ..experiment.clone()
    }
}

/// With the verifier and the workloads. No flags mean that there is no winner.
fn run(bench: &Bench, flags: &[String], options: Options) -> Result<Run> {
    let experiment = bench.experiment;
    let baseline = &experiment.policies[0];
    let today = if &*baseline.name == WINNER { "today" } else { &baseline.name };
    let winner = (!flags.is_empty()).then(|| judge::policy(baseline, WINNER, flags));
    let policies = [judge::policy(baseline, today, &[])].into_iter().chain(winner).collect_vec();
    let compilers = vec![bench.compilers[0].clone(); policies.len()];
    let file = as_file(experiment, &policies)?;
    let experiment = Experiment { file, policies, ..experiment.clone() };
    let bench = bench.narrowed(&experiment, compilers, |_, _| true)?;
    let results = bench.run(Options { verify: true, ..options })?;
    Ok(Run { comparison: compare::compare(&results)?, results })
}

/// The experiment's text with these policies, from which `explain` and `reduce` compile again.
fn as_file(experiment: &Experiment, policies: &[Policy]) -> Result<TomlFile> {
    let written = |policy: &Policy| {
        let patches = policy.patches.iter().map(|path| path.to_string_lossy().into_owned());
        let (name, flags, patches) = (&*policy.name, policy.flags.0.clone(), patches.collect_vec());
        toml::toml! { name = name flags = flags patches = patches }
    };
    let mut table: toml::Table = experiment.file.parse()?;
    table.remove("tune");
    table.insert("policy".into(), policies.iter().map(written).collect_vec().into());
    Ok(TomlFile::new(format!("{}.toml", experiment.name), table.to_string()))
}
