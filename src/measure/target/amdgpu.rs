//! AMDGPU, from GCN on.

use std::collections::HashMap;

use yaml_rust2::{Yaml, YamlLoader};

use super::{Register, Role, Target, numbered, only_registers};
use crate::measure::assembly::Function;
use crate::measure::frame;
use crate::measure::remarks::SpillCode;
use crate::measure::syntax::{Statement, pieces, register_range};
use crate::metrics::{Metric, Metrics};

pub struct Amdgpu;

/// Special registers take numbers past the ordinary scalar ones.
const VCC: Register = Register { bank: b's', first: 2000, count: 2 };
const STACK_POINTER: u16 = 32;

impl Target for Amdgpu {
    fn register(&self, name: &str) -> Option<Register> {
        let bank = *name.as_bytes().first()?;
        Some(match name {
            "vcc" => VCC,
            "vcc_lo" => Register::single(b's', VCC.first),
            "vcc_hi" => Register::single(b's', VCC.first + 1),
            "exec" | "exec_lo" | "exec_hi" => Register::single(b'e', 0),
            "m0" => Register::single(b'm', 0),
            _ if !matches!(bank, b's' | b'v' | b'a') => return None,
            _ => match register_range(&name[1..]) {
                Some((_, first, last)) if first <= last && last < 1024 => {
                    Register { bank, first, count: last - first + 1 }
                }
                Some(_) => return None,
                // A 16-bit half is written `v1.l`.
                None => match numbered(name.split('.').next()?)? {
                    ("s" | "v" | "a", number) => Register::single(bank, number),
                    _ => return None,
                },
            },
        })
    }

    /// On gfx10.1 the assembler adds a nop to any branch of one unlucky distance.
    fn keeps_encodings(&self, function: &Function, cpu: &str) -> bool {
        let has_branch_fault = cpu.starts_with("gfx101") || cpu.starts_with("gfx10-1");
        !has_branch_fault
            || !function.instructions().any(|instruction| instruction.name.contains("branch"))
    }

    fn copies(&self, instruction: &Statement) -> u32 {
        const MOVES: [&str; 9] = [
            "s_mov_b32",
            "s_mov_b64",
            "v_mov_b16",
            "v_mov_b32",
            "v_mov_b64",
            "v_dual_mov_b32",
            "v_accvgpr_read_b32",
            "v_accvgpr_write_b32",
            "v_accvgpr_mov_b32",
        ];
        if !instruction.text.contains("_mov_") && !instruction.name.starts_with("v_accvgpr") {
            return 0;
        }
        let halves = instruction.text.split(" :: ").map(Statement::parse);
        let is_copy = |half: &Statement| {
            MOVES.contains(&half.name.trim_end_matches("_e32").trim_end_matches("_e64"))
                && only_registers::<2>(self, half.operands).is_some()
        };
        halves.filter(is_copy).count() as u32
    }

    fn role<'a>(&self, instruction: &Statement<'a>) -> Role<'a> {
        let operand =
            |index| Role::Save(instruction.operands.split(", ").nth(index).unwrap_or_default());
        match instruction.name {
            name if name.starts_with("buffer_store") => operand(0),
            name if name.starts_with("scratch_store") => operand(1),
            "v_writelane_b32" | "v_accvgpr_write_b32" => operand(1),
            // The frame and base pointers may be kept in a free scalar register.
            "s_mov_b32"
                if instruction.operands.ends_with(", s33")
                    || instruction.operands.ends_with(", s34") =>
            {
                operand(1)
            }
            name if name.starts_with("buffer_load") || name.starts_with("scratch_load") => {
                Role::Restore
            }
            "v_readlane_b32" | "v_accvgpr_read_b32" | "s_setpc_b64" | "s_set_pc_i64" => {
                Role::Restore
            }
            _ => Role::Other,
        }
    }

    fn saved_registers(&self, function: &Function, convention: &str) -> Option<Vec<Register>> {
        if function.trailer.contains(&"Kernel info:") {
            return Some(Vec::new());
        }
        // A scalar register past the arguments is stored unwritten only if it must be preserved,
        // which spares us the list that changes between releases.
        let is_preserved = |register: Register| match register.bank {
            b's' => (30..VCC.first).contains(&register.first) && register.first != STACK_POINTER,
            b'v' => register.first >= 40 && register.first % 16 >= 8,
            b'a' => register.first >= 32,
            _ => false,
        };
        frame::is_standard(convention)
            .then(|| frame::saved_before_use(self, function, is_preserved))
    }

    /// The runs are scalar, whole-wave and vector. Scalar spills become lane moves before the second,
    /// but the third counts the second's again. There is no second without a scalar spill.
    fn spill_code(&self, runs: &[SpillCode]) -> SpillCode {
        match runs {
            [] => SpillCode::default(),
            [only] => *only,
            [first, .., last] => *first + *last,
        }
    }

    fn measure(&self, function: &Function, metrics: &mut Metrics) {
        let long = function.instructions().filter(|instruction| instruction.name.contains("_e64"));
        let names_vcc = |instruction: &&Statement| {
            instruction.operands.contains("vcc")
                && pieces(instruction.operands)
                    .any(|piece| matches!(piece, "vcc" | "vcc_lo" | "vcc_hi"))
        };
        metrics.set(Metric::LongEncodings, long.count() as f64);
        metrics.set(Metric::VccUses, function.instructions().filter(names_vcc).count() as f64);
    }
}

/// The resources that llc lists after a function. Each is a number or an assembler expression.
pub fn resources<'a>(function: &Function<'a>) -> Vec<(Metric, &'a str)> {
    let mut resources: Vec<_> = (function.trailer.iter())
        .filter_map(|comment| {
            let (key, value) = comment.split_once(": ")?;
            let metric = match key {
                "NumVgprs" => Metric::Vgprs,
                "NumAgprs" => Metric::Agprs,
                "TotalNumSgprs" | "NumSgprs" => Metric::Sgprs,
                "ScratchSize" => Metric::ScratchBytes,
                "Occupancy" => Metric::Occupancy,
                _ => return None,
            };
            Some((metric, value))
        })
        .collect();
    // llc leaves the line out for a GPU that has no such registers.
    if !resources.is_empty() && resources.iter().all(|(metric, _)| *metric != Metric::Agprs) {
        resources.push((Metric::Agprs, "0"));
    }
    resources
}

/// Each kernel's scalar and vector spills in dwords, by symbol, from the HSA metadata.
pub fn kernel_spills(metadata: &[&str]) -> HashMap<String, [Option<f64>; 2]> {
    // Argument lists are most of the text, and are indented further than a kernel's own keys.
    let outline: Vec<_> =
        metadata.iter().copied().filter(|line| !line.starts_with("      ")).collect();
    let documents = YamlLoader::load_from_str(&outline.join("\n")).unwrap_or_default();
    let kernels = documents.first().and_then(|document| document["amdhsa.kernels"].as_vec());
    let spills = |kernel: &Yaml| {
        let symbol = kernel[".symbol"].as_str()?.strip_suffix(".kd")?;
        let count = |key: &str| kernel[key].as_i64().map(|count| count as f64);
        Some((symbol.to_owned(), [count(".sgpr_spill_count"), count(".vgpr_spill_count")]))
    };
    kernels.into_iter().flatten().filter_map(spills).collect()
}
