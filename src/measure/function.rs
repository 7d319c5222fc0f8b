//! Fills in one function's columns.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::assembly::{Assembly, Function};
use super::layout::{self, Shape};
use super::listing::{self, Fingerprint};
use super::remarks::{FunctionRemarks, Remarks};
use super::syntax::{self, Kind};
use super::target::{self, Opaque, Target};
use super::{Artefacts, Unknown, frame};
use crate::digest::Digest;
use crate::ir;
use crate::metrics::{Metric, Metrics};
use crate::results::Listing;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MeasuredFunction {
    pub symbol: String,
    /// Its name in the IR, which an unnamed function has as a number.
    pub ir_name: String,
    pub metrics: Metrics,
    /// The empty cells that its target would otherwise fill.
    pub unknown: Vec<(Metric, Unknown)>,
    pub fingerprint: Fingerprint,
}

impl MeasuredFunction {
    /// Of its normalised assembly.
    pub fn code(&self) -> Digest {
        self.fingerprint.exact
    }

    pub(super) fn set(&mut self, metric: Metric, value: Option<f64>, otherwise: Unknown) {
        self.metrics.set(metric, value);
        self.unknown.retain(|(unknown, _)| *unknown != metric);
        self.unknown.extend(value.is_none().then_some((metric, otherwise)));
    }

    fn leave_unknown(&mut self, why: Unknown) {
        self.unknown.extend(why.metrics().iter().map(|metric| (*metric, why)));
    }
}

pub struct Reader<'a> {
    artefacts: &'a Artefacts<'a>,
    target: Option<&'static dyn Target>,
    remarks: Remarks,
    kernel_spills: HashMap<String, [Option<f64>; 2]>,
    is_greedy: bool,
    has_aliases: bool,
}

impl<'a> Reader<'a> {
    pub fn new(artefacts: &'a Artefacts, assembly: &Assembly) -> Result<Self, String> {
        Ok(Self {
            artefacts,
            target: target::for_triple(artefacts.triple),
            remarks: Remarks::parse(artefacts.remarks)?,
            kernel_spills: target::kernel_spills(&assembly.metadata),
            is_greedy: only_greedy_ran(artefacts.log),
            has_aliases: layout::has_aliases(assembly),
        })
    }

    /// Functions must come in the order of the assembly.
    pub fn read(&mut self, function: &Function) -> (MeasuredFunction, Listing, Shape) {
        let any_target = self.target.unwrap_or(&Opaque);
        let (listing, fingerprint) = listing::normalise(function, any_target);
        let mut row = MeasuredFunction {
            symbol: syntax::unquote(function.label),
            ir_name: ir::unescape_name(function.ir_name),
            metrics: Metrics::default(),
            unknown: Vec::new(),
            fingerprint,
        };
        let is_unnamed = function.ir_name.starts_with(|first: char| first.is_ascii_digit());
        let remarks = self.remarks.take(if is_unnamed {
            ""
        } else {
            row.ir_name.trim_start_matches('\u{1}')
        });
        row.set(Metric::StackBytes, remarks.stack_bytes, Unknown::NoFrame);
        self.read_spills(&mut row, &remarks, any_target);

        let kind = self.artefacts.module.kind_of(&row.ir_name);
        match self.target {
            Some(target) => {
                read_code(&mut row, function, target, kind.map_or("", |kind| &kind.convention));
                self.read_resources(&mut row, function);
            }
            None => row.leave_unknown(Unknown::OtherTarget),
        }
        let cpu = kind.and_then(|kind| kind.cpu.as_deref()).or(self.artefacts.flags.value("mcpu"));
        let keeps_encodings = any_target.keeps_encodings(function, cpu.unwrap_or_default());
        (row, listing, Shape::of(function, keeps_encodings, self.has_aliases))
    }

    fn read_spills(
        &self,
        row: &mut MeasuredFunction,
        remarks: &FunctionRemarks,
        target: &dyn Target,
    ) {
        let code = target.spill_code(&remarks.allocations);
        let may_recount = remarks.allocations.len() > 1 && code.spills > 0.0;
        if !self.is_greedy {
            row.leave_unknown(Unknown::OtherAllocator);
        } else if may_recount
            && self.artefacts.flags.switch("amdgpu-spill-sgpr-to-vgpr") == Some(false)
        {
            row.leave_unknown(Unknown::ScalarSpillsInMemory);
        } else {
            row.metrics.set(Metric::Spills, code.spills);
            row.metrics.set(Metric::Reloads, code.reloads);
            row.metrics.set(Metric::WeightedSpills, code.weighted_spills);
            row.metrics.set(Metric::WeightedReloads, code.weighted_reloads);
        }
    }

    fn read_resources(&self, row: &mut MeasuredFunction, function: &Function) {
        for (metric, text) in target::resources(function) {
            row.set(
                metric,
                text.parse::<u64>().ok().map(|value| value as f64),
                Unknown::UnresolvedResource,
            );
        }
        if function.trailer.contains(&"Kernel info:") {
            let [scalar, vector] = self.kernel_spills.get(&row.symbol).copied().unwrap_or_default();
            row.set(Metric::SgprSpills, scalar, Unknown::NoKernelMetadata);
            row.set(Metric::VgprSpills, vector, Unknown::NoKernelMetadata);
        }
    }
}

fn read_code(
    row: &mut MeasuredFunction,
    function: &Function,
    target: &dyn Target,
    convention: &str,
) {
    let counts: Vec<f64> = (function.blocks.iter())
        .map(|block| {
            let instructions =
                block.statements.iter().filter(|statement| statement.kind == Kind::Instruction);
            instructions
                .map(|instruction| target.instruction_count(instruction))
                .sum::<u32>()
                .into()
        })
        .collect();
    let total = |weights: &mut dyn Iterator<Item = f64>| {
        counts.iter().zip(weights).fold(0.0, |sum, (count, weight)| sum + count * weight)
    };
    let mut in_loop = function.blocks.iter().map(|block| f64::from(block.loop_depth > 0));
    let weighted =
        function.relative_frequencies().map(|frequencies| total(&mut frequencies.into_iter()));
    let instructions = total(&mut std::iter::repeat(1.0));
    row.metrics.set(Metric::Instructions, instructions);
    row.metrics.set(Metric::LoopInstructions, total(&mut in_loop));
    // llc writes no address map for a function with no code.
    row.set(
        Metric::WeightedInstructions,
        weighted.or((instructions == 0.0).then_some(0.0)),
        Unknown::NoFrequencies,
    );
    let in_loops = function.blocks.iter().filter(|block| block.loop_depth > 0);
    if in_loops.flat_map(|block| &block.statements).any(|line| target.is_conditional_exit(line)) {
        row.set(Metric::WeightedInstructions, None, Unknown::HiddenLoopExit);
    }

    let copies: u32 = function.instructions().map(|instruction| target.copies(instruction)).sum();
    row.metrics.set(Metric::Copies, f64::from(copies));
    let saved = target.saved_registers(function, convention);
    let unused = saved.as_ref().map(|saved| frame::count_unused(target, function, saved) as f64);
    row.set(Metric::CalleeSaved, saved.map(|saved| saved.len() as f64), Unknown::SavesNotListed);
    row.set(Metric::UnusedCalleeSaved, unused, Unknown::SavesNotListed);
    target.measure(function, &mut row.metrics);
}

/// Asked of the pipeline and not of the flags, since a patch can change the default.
fn only_greedy_ran(log: &str) -> bool {
    let passes = || {
        log.lines()
            .filter_map(|line| line.split_once("Pass Arguments:"))
            .flat_map(|(_, passes)| passes.split_whitespace())
    };
    passes().any(|pass| pass == "-greedy")
        && !passes()
            .any(|pass| matches!(pass, "-regallocfast" | "-regallocbasic" | "-regallocpbqp"))
}
