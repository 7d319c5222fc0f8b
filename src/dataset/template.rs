//! Generated IR: a piece repeated as often as each size says, for plots of time against size.

use itertools::Itertools;

use super::Module;
use super::target::Target;
use crate::cache::Cache;
use crate::{Error, Result};

/// The passes that these inputs probe are quadratic, and take minutes at this size.
const LARGEST_SIZE: u64 = 50_000;

#[derive(Clone, Debug)]
pub struct Template {
    pub sizes: Vec<u64>,
    pub head: String,
    pub repeat: String,
    pub tail: String,
}

pub fn check_size(size: u64) -> Result<()> {
    if (1..=LARGEST_SIZE).contains(&size) {
        return Ok(());
    }
    Err(Error::input(format!("cannot generate a module of size {size}"))
        .help(format!("choose sizes from 1 to {LARGEST_SIZE}")))
}

impl Template {
    /// A module for each target and size. Empty `sizes` mean the template's own.
    pub fn expand(
        &self,
        cache: &Cache,
        name: &str,
        targets: &[&Target],
        sizes: &[u64],
    ) -> Result<Vec<Module>> {
        let sizes = if sizes.is_empty() { &self.sizes } else { sizes };
        let module = |(target, &size): (&&Target, &u64)| {
            let ir = format!("target triple = \"{}\"\n\n{}", target.triple, self.text(size));
            Ok(Module {
                name: format!("{name}-{size}@{}", target.name),
                ir: cache.keep("ir", "ll", ir.as_bytes())?,
                flags: target.llc_flags(),
                size: Some(size),
            })
        };
        targets.iter().cartesian_product(sizes.iter().unique()).map(module).collect()
    }

    fn text(&self, size: u64) -> String {
        let piece = |i: u64| {
            self.repeat.replace("{{i}}", &i.to_string()).replace("{{next}}", &(i + 1).to_string())
        };
        let text = format!("{}{}{}", self.head, (0..size).map(piece).join(""), self.tail);
        text.replace("{{size}}", &size.to_string())
    }
}
