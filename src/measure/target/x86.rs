//! X86, in AT&T syntax.

use super::{Register, Role, Target, numbered, only_registers};
use crate::measure::assembly::Function;
use crate::measure::frame;
use crate::measure::syntax::Statement;

pub struct X86;

/// The first eight registers by their 16-bit names, in encoding order.
const LEGACY: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];

impl Target for X86 {
    fn register(&self, name: &str) -> Option<Register> {
        let name = name.strip_prefix('%')?;
        if let Some((letters, number)) = numbered(name.trim_end_matches(['d', 'w', 'b'])) {
            let bank = if letters.ends_with("mm") { b'v' } else { *letters.as_bytes().first()? };
            return Some(Register::single(bank, number));
        }
        let stem = name.trim_start_matches(['r', 'e']);
        let is_named = |legacy: &&str| {
            stem.starts_with(legacy)
                || legacy.ends_with('x') && stem.strip_suffix(['l', 'h']) == Some(&legacy[..1])
        };
        // `dil` starts as `dl` does, so the later names are tried first.
        LEGACY.iter().rposition(is_named).map(|number| Register::single(b'r', number as u16))
    }

    /// llc prints these prefixes on lines of their own.
    fn instruction_count(&self, instruction: &Statement) -> u32 {
        (!matches!(instruction.text, "data16" | "rex64" | "lock" | "rep" | "repne")).into()
    }

    fn copies(&self, instruction: &Statement) -> u32 {
        let kind = instruction.name.trim_start_matches(['v', 'k']).strip_prefix("mov");
        let is_move = kind.is_some_and(|kind| {
            matches!(kind, "b" | "w" | "l" | "q" | "d" | "aps" | "apd") || kind.starts_with("dqa")
        });
        (is_move && only_registers::<2>(self, instruction.operands).is_some()).into()
    }

    fn role<'a>(&self, instruction: &Statement<'a>) -> Role<'a> {
        match instruction.name {
            "pushq" | "pushl" if !instruction.operands.contains('(') => {
                Role::Save(instruction.operands)
            }
            "popq" | "popl" => Role::Restore,
            _ => Role::Other,
        }
    }

    fn saved_registers(&self, function: &Function, convention: &str) -> Option<Vec<Register>> {
        let is_windows = function.statements().any(|statement| statement.name.starts_with(".seh_"));
        let is_32_bit = function.instructions().any(|instruction| instruction.name == "pushl");
        let is_preserved = |register: Register| {
            register.bank == b'r'
                && (matches!(register.first, 3 | 5 | 12..=15)
                    || is_32_bit && matches!(register.first, 6 | 7))
        };
        (frame::is_standard(convention) && !is_windows)
            .then(|| frame::saved_before_use(self, function, is_preserved))
    }
}
