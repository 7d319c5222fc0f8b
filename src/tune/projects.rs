//! Which suites are held out from the search. Suites that share source code go together.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use crate::Result;
use crate::digest::Digest;
use crate::experiment::tuning::Tuning;
use crate::experiment::{Experiment, Inputs};
use crate::results::Name;
use crate::suite::LoadedSuite;

/// Without `hold_out`, one project in this many is held out.
const PROJECTS_PER_HELD_OUT: usize = 3;

/// Two suites that have one of these in common are one project.
#[derive(PartialEq, Eq, Hash)]
enum Origin<'a> {
    Source(&'a str),
    File(&'a str),
    Module(Digest),
}

pub fn held_out(
    experiment: &Experiment,
    tuning: &Tuning,
    suites: &[LoadedSuite],
) -> Result<BTreeSet<Name>> {
    let projects = projects(suites);
    let chosen = match tuning.hold_out.as_slice() {
        [] => projects.iter().tail(projects.len().div_ceil(PROJECTS_PER_HELD_OUT)).collect_vec(),
        names => {
            projects.iter().filter(|suites| names.iter().any(|n| suites.contains(n))).collect()
        }
    };
    if chosen.len() == projects.len() {
        let error = experiment.error_at(&tuning.span, "no project is left for the search");
        return Err(error.help(
            "give a suite of one project to search, and a suite of another to hold out; \
             suites that share source code are one project",
        ));
    }
    Ok(chosen.into_iter().flatten().cloned().collect())
}

/// The names of each project's suites, in the order of each project's last suite.
fn projects(suites: &[LoadedSuite]) -> Vec<BTreeSet<Name>> {
    let mut projects: Vec<(BTreeSet<Name>, HashSet<Origin>)> = Vec::new();
    for suite in suites {
        let (mut names, mut origins) = (BTreeSet::from([suite.suite.name.clone()]), origins(suite));
        let related =
            projects.extract_if(.., |(_, other)| !other.is_disjoint(&origins)).collect_vec();
        for (other_names, other_origins) in related {
            names.extend(other_names);
            origins.extend(other_origins);
        }
        projects.push((names, origins));
    }
    projects.into_iter().map(|(names, _)| names).collect()
}

fn origins<'a>(suite: &'a LoadedSuite) -> HashSet<Origin<'a>> {
    match &suite.suite.inputs {
        Inputs::Dataset { recipe, .. } if recipe.lit_folders().is_empty() => {
            let names = recipe.compiled_sources().into_iter().chain([recipe.name.as_str()]);
            names.map(Origin::Source).collect()
        }
        _ => {
            let inputs = suite.units.iter().filter_map(|unit| unit.input.as_ref().ok());
            let files = suite.units.iter().map(|unit| Origin::File(&unit.name));
            files.chain(inputs.map(|input| Origin::Module(input.module.digest))).collect()
        }
    }
}
