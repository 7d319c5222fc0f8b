//! The points that can be tried: a value for each option, of which one is today's default.

use itertools::Itertools;
use rayon::prelude::*;

use super::declaration::Declaration;
use super::record::{Axis, Point};
use crate::Result;
use crate::experiment::Experiment;
use crate::experiment::tuning::TunedOption;
use crate::toolchain::Tree;

/// It declares flags of llc alone, which clang never reads.
const DRIVER_FLAGS: &str = "lib/CodeGen/CommandFlags.cpp";

pub struct Space {
    pub axes: Vec<Axis>,
    /// One for each axis.
    pub declarations: Vec<Declaration>,
}

impl Space {
    /// Refuses an option whose default could not be patched, before any time is spent on it.
    pub fn new(experiment: &Experiment, options: &[TunedOption], source: &Tree) -> Result<Self> {
        let is_library = |path: &&str| {
            path.starts_with("lib/") && path.ends_with(".cpp") && *path != DRIVER_FLAGS
        };
        let files = source.files().filter(is_library).sorted().collect_vec();
        let in_file = |path: &&str| {
            let bytes = source.read(path)?;
            let has = |words: &str| memchr::memmem::find(&bytes, words.as_bytes()).is_some();
            let mut found = Vec::new();
            for (index, TunedOption { name, .. }) in options.iter().enumerate() {
                if has(&format!("\"{name}\"")) {
                    let declarations = Declaration::find(&source.text(path)?, name);
                    found.extend(declarations.into_iter().map(|d| (index, (path.to_string(), d))));
                }
            }
            Ok(found)
        };
        let found: Vec<_> = files.par_iter().map(in_file).collect::<Result<_>>()?;
        let mut found = found.into_iter().flatten().into_group_map();
        let with_axis = |(index, option): (usize, &TunedOption)| {
            let refuse = |why: String| experiment.error_at(&option.span, why);
            let places = found.remove(&index).unwrap_or_default();
            let (file, declaration) = places.into_iter().exactly_one().map_err(|places| {
                let (name, count) = (&option.name, places.count());
                refuse(format!("-{name} needs one `cl::opt` in llvm/lib to patch, and has {count}"))
                    .help("compare its values with a policy's `sweep` instead")
            })?;
            let values =
                option.values.iter().map(|value| declaration.canonical(value)).collect_vec();
            if let Some(value) = values.iter().find(|value| declaration.expression(value).is_none())
            {
                let why = format!("`{value}` cannot be written as the default of -{}", option.name);
                return Err(refuse(why).help(format!("see its `cl::opt` in llvm/{file}")));
            }
            Ok((axis(&option.name, file, values, declaration.default()), declaration))
        };
        let pairs: Vec<_> = options.iter().enumerate().map(with_axis).try_collect()?;
        let (axes, declarations) = pairs.into_iter().unzip();
        Ok(Self { axes, declarations })
    }

    pub fn size(&self) -> f64 {
        self.axes.iter().map(|axis| axis.values.len() as f64).product()
    }

    pub fn today(&self) -> Point {
        self.axes.iter().map(|axis| axis.today).collect()
    }

    pub fn grid(&self) -> impl Iterator<Item = Point> {
        self.axes.iter().map(|axis| 0..axis.values.len()).multi_cartesian_product()
    }
}

/// Leaving an option alone is always a choice, so its default joins its values.
fn axis(name: &str, file: String, values: Vec<String>, default: Option<String>) -> Axis {
    let values = [default.clone()].into_iter().chain(values.into_iter().map(Some));
    let mut values = values.unique().collect_vec();
    let number = |value: &Option<String>| value.as_ref()?.parse::<f64>().ok();
    let is_ordered = values.iter().all(|value| value.is_none() || number(value).is_some());
    if is_ordered {
        values
            .sort_by(|a, b| number(a).partial_cmp(&number(b)).unwrap_or(std::cmp::Ordering::Equal));
    }
    let today = values.iter().position(|value| *value == default).expect("it was added");
    Axis { flag: format!("-{name}"), file: format!("llvm/{file}"), values, today, is_ordered }
}
