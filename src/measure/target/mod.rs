//! What differs between targets when reading their assembly.

mod aarch64;
mod amdgpu;
mod arm;
mod riscv;
mod x86;

use super::assembly::Function;
use super::remarks::SpillCode;
use super::syntax::{Statement, pieces};
use crate::metrics::Metrics;

pub use amdgpu::{kernel_spills, resources};

/// A run of a bank's smallest units, so that overlapping registers can be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub bank: u8,
    pub first: u16,
    pub count: u16,
}

impl Register {
    const fn single(bank: u8, first: u16) -> Self {
        Self { bank, first, count: 1 }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.bank == other.bank
            && self.first < other.first + other.count
            && other.first < self.first + self.count
    }

    pub fn units(self) -> impl Iterator<Item = Self> {
        (self.first..self.first + self.count).map(move |first| Self::single(self.bank, first))
    }
}

/// What an instruction may have to do with the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role<'a> {
    /// Has the form of a prologue's save of the registers in these operands.
    Save(&'a str),
    /// Has the form of an epilogue's restore, or returns.
    Restore,
    /// Overwrites the link register without naming it.
    Call(Register),
    Other,
}

pub trait Target: Sync {
    fn register(&self, name: &str) -> Option<Register>;

    /// How many machine instructions this line assembles to.
    fn instruction_count(&self, _instruction: &Statement) -> u32 {
        1
    }

    /// Whether the assembler will emit the function with just the encodings that llc showed.
    /// Where it may lengthen an instruction, only an object file tells the size.
    fn keeps_encodings(&self, _function: &Function, _cpu: &str) -> bool {
        false
    }

    /// How many register-to-register moves it makes.
    fn copies(&self, instruction: &Statement) -> u32;

    fn role<'a>(&self, instruction: &Statement<'a>) -> Role<'a>;

    /// Whether it is a move that, between two pushes or two pops, is part of a save or a restore.
    fn is_staging_move(&self, _instruction: &Statement) -> bool {
        false
    }

    /// Whether it may or may not leave the function, which no edge of LLVM's graph shows.
    fn is_conditional_exit(&self, _instruction: &Statement) -> bool {
        false
    }

    /// The registers that the prologue saves, if that can be told.
    fn saved_registers(&self, function: &Function, convention: &str) -> Option<Vec<Register>>;

    /// The function's spill code, from the allocator's runs. Each run counts what earlier ones left.
    fn spill_code(&self, runs: &[SpillCode]) -> SpillCode {
        runs.last().copied().unwrap_or_default()
    }

    /// Sets the columns that only this target has.
    fn measure(&self, _function: &Function, _metrics: &mut Metrics) {}
}

/// The reader for a triple's architecture, if we have one.
pub fn for_triple(triple: &str) -> Option<&'static dyn Target> {
    match crate::triple::backend(triple)? {
        "ARM" => Some(&arm::Arm),
        "AMDGPU" if !triple.starts_with("r600") => Some(&amdgpu::Amdgpu),
        "AArch64" => Some(&aarch64::Aarch64),
        "RISCV" => Some(&riscv::Riscv),
        "X86" => Some(&x86::X86),
        _ => None,
    }
}

/// Stands in for a target that we cannot read, so that its code can still be compared.
pub struct Opaque;

impl Target for Opaque {
    fn register(&self, _: &str) -> Option<Register> {
        None
    }

    fn copies(&self, _: &Statement) -> u32 {
        0
    }

    fn role<'a>(&self, _: &Statement<'a>) -> Role<'a> {
        Role::Other
    }

    fn saved_registers(&self, _: &Function, _: &str) -> Option<Vec<Register>> {
        None
    }
}

pub fn registers_in<'a>(
    target: &'a dyn Target,
    operands: &'a str,
) -> impl Iterator<Item = Register> + 'a {
    pieces(operands).filter_map(|piece| target.register(piece))
}

/// The operands, if there are `N` and all are registers.
fn only_registers<const N: usize>(target: &dyn Target, operands: &str) -> Option<[Register; N]> {
    use itertools::Itertools;
    let names: [&str; N] = operands.split(", ").collect_array()?;
    names.into_iter().map_while(|name| target.register(name)).collect_array()
}

/// Splits `r12` into its letters and its number.
fn numbered(name: &str) -> Option<(&str, u16)> {
    let (letters, digits) = name.split_at(name.bytes().position(|byte| byte.is_ascii_digit())?);
    Some((letters, digits.parse().ok().filter(|number| *number < 1024)?))
}
