//! Shrinks a regression with llvm-reduce, which asks this program whether each candidate will do.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use serde::{Deserialize, Serialize};

use super::hazards::Hazards;
use super::saved::harm;
use super::{Case, lit_test};
use crate::cache::Cache;
use crate::compare::Measure;
use crate::compile::Workshop;
use crate::error::IoResultExt;
use crate::llc_flags::LlcFlags;
use crate::process::Limits;
use crate::suite::{Input, Opener};
use crate::toolchain::{Compiler, Tool};
use crate::{Error, Result, text};

/// The hidden subcommand that calls [`is_interesting`].
pub const SUBCOMMAND: &str = "is-interesting";

/// Left alone, a reducer ends at a difference of one, which may have another cause.
const SHARE_TO_KEEP: f64 = 0.5;
/// These make only what [`Hazards`] refuses, or take hundreds of tries over the CPU's features.
const FRUITLESS_PASSES: &str = "operands-poison,operands-nan,simplify-conditionals-true,simplify-conditionals-false,target-features-attr";

pub struct Reduction {
    /// A lit test.
    pub test: String,
    /// The metric on both sides.
    pub values: [f64; 2],
}

/// What a candidate must keep.
#[derive(Serialize, Deserialize)]
struct Criteria {
    /// A cache that ends with the reduction.
    cache: PathBuf,
    folder: PathBuf,
    limits: Limits,
    disassembler: Tool,
    flags: LlcFlags,
    sides: [(Compiler, LlcFlags); 2],
    symbol: String,
    metric: Measure,
    least_harm: f64,
    hazards: Hazards,
}

impl Case<'_> {
    pub fn reduce(&self, metric: Measure) -> Result<Reduction> {
        if self.input.module.is_mir {
            return Err(Error::input("only IR can be reduced, and this unit is MIR"));
        }
        let Case { bench, symbol, .. } = *self;
        let sides = self.measure()?.ok_or_else(|| self.is_one_sided())?;
        let scratch = bench.context.cache.scratch()?;
        let [start, end, criteria_file] =
            ["start.ll", "end.ll", "criteria.json"].map(|name| scratch.path().join(name));
        let mut criteria = Criteria {
            cache: scratch.path().join("cache"),
            folder: bench.experiment.folder.clone(),
            limits: bench.workshop.limits,
            disassembler: bench.loader.tool("llvm-dis")?,
            flags: self.input.flags.clone(),
            sides: [0, self.policy].map(|policy| {
                (bench.compilers[policy].clone(), bench.experiment.policies[policy].flags.clone())
            }),
            symbol: symbol.to_owned(),
            metric,
            least_harm: harm(metric, sides.each_ref().map(|side| metric.value(&side.metrics)))
                .unwrap_or_default()
                * SHARE_TO_KEEP,
            hazards: Hazards::default(),
        };

        // With names, an instruction can be told from the others however many are removed.
        let namer = bench
            .loader
            .tool("opt")?
            .invocation
            .args(["-S", "-passes=instnamer", "-o"])
            .arg(&start);
        let alone = bench.loader.extract(self.input, &[&sides[0].ir_name])?;
        for input in alone.iter().chain([self.input]) {
            namer.clone().stdin(input.path()).output()?;
            criteria.hazards = Hazards::of(&text::read(&start)?);
            if criteria.are_met_by(&start)? {
                break;
            }
        }
        fs::write(&criteria_file, serde_json::to_vec(&criteria).map_err(Error::input)?)
            .cannot("write", &criteria_file)?;

        let _step = bench.context.progress.step("Reducing", 0);
        let ourselves = std::env::current_exe().map_err(Error::toolchain)?;
        (bench.loader.tool("llvm-reduce")?.invocation.env("TMPDIR", scratch.path()))
            .arg("--test")
            .arg(ourselves)
            .args(["--test-arg", SUBCOMMAND, "--test-arg"])
            .arg(&criteria_file)
            .args([
                format!("--skip-delta-passes={FRUITLESS_PASSES}"),
                format!("-j={}", rayon::current_num_threads()),
            ])
            .arg("-o")
            .args([&end, &start])
            .output()?;

        let ir = lit_test::tidy(&text::read(&end)?);
        let input = bench.loader.input_like(self.input, ir.clone().into_bytes())?;
        let input = input.ok_or_else(|| self.is_one_sided())?;
        let reduced = Case { input: &input, ..*self };
        let values = reduced
            .measure()?
            .ok_or_else(|| self.is_one_sided())?
            .map(|side| metric.value(&side.metrics));
        let values = values[0].zip(values[1]).ok_or_else(|| self.is_one_sided())?.into();
        Ok(Reduction { test: lit_test::write(&reduced, &ir, metric, values)?, values })
    }
}

/// Whether `candidate` still shows the regression that the file `criteria` describes.
pub fn is_interesting(criteria: &Path, candidate: &Path) -> Result<bool> {
    serde_json::from_str::<Criteria>(&text::read(criteria)?)
        .map_err(Error::input)?
        .are_met_by(candidate)
}

impl Criteria {
    fn are_met_by(&self, candidate: &Path) -> Result<bool> {
        if !Hazards::of(&text::read(candidate)?).are_within(&self.hazards) {
            return Ok(false);
        }
        let cache = Cache::at(&self.cache)?;
        let opener = Opener {
            cache: &cache,
            disassembler: &self.disassembler,
            limits: self.limits,
            retarget: false,
        };
        let Ok(module) = opener.open(candidate)? else { return Ok(false) };
        let input = Input::as_given(module, self.flags.clone());
        let workshop = Workshop {
            cache: &cache,
            folder: &self.folder,
            limits: self.limits,
            fresh: AtomicU64::new(0),
        };
        let mut values = [None; 2];
        for (value, (compiler, flags)) in values.iter_mut().zip(&self.sides) {
            let function = super::measure(&workshop.job(compiler, &input, flags), &self.symbol)?;
            *value = function.and_then(|function| self.metric.value(&function.metrics));
        }
        Ok(harm(self.metric, values).is_some_and(|harm| harm >= self.least_harm))
    }
}
