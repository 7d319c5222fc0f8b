//! Looks closely at one function that a policy changed: where it first differs, and a small test.

mod explain;
mod hazards;
mod lit_test;
mod reduce;
mod saved;

pub use self::reduce::{Reduction, SUBCOMMAND, is_interesting};
pub use self::saved::{Query, Saved};
use crate::compile::Job;
use crate::measure::MeasuredFunction;
use crate::run::Bench;
use crate::suite::Input;
use crate::{Error, Result};

/// A function of a unit, under the baseline and under one policy.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub bench: &'a Bench<'a>,
    pub input: &'a Input,
    pub policy: usize,
    pub symbol: &'a str,
}

impl<'a> Case<'a> {
    fn jobs(&self) -> [Job<'a>; 2] {
        [0, self.policy].map(|policy| self.bench.job(self.input, policy))
    }

    /// The function on both sides, if both compile and have it.
    fn measure(&self) -> Result<Option<[MeasuredFunction; 2]>> {
        let [baseline, policy] = self.jobs();
        Ok(measure(&baseline, self.symbol)?.zip(measure(&policy, self.symbol)?).map(Into::into))
    }

    fn is_one_sided(&self) -> Error {
        Error::input(format!("{} does not compile on both sides", self.symbol))
            .help("its row in units.csv or functions.csv says why")
    }
}

fn measure(job: &Job, symbol: &str) -> Result<Option<MeasuredFunction>> {
    let functions = job.compile()?.map(|compiled| compiled.functions).unwrap_or_default();
    Ok(functions.into_iter().find(|function| function.symbol == symbol))
}
