//! AArch64.

use super::{Register, Role, Target, numbered, only_registers};
use crate::measure::assembly::Function;
use crate::measure::frame;
use crate::measure::syntax::Statement;

pub struct Aarch64;

impl Target for Aarch64 {
    fn register(&self, name: &str) -> Option<Register> {
        if name == "sp" {
            return Some(Register::single(b'S', 0));
        }
        let (letter, number) = numbered(name.split('.').next()?)?;
        let bank = match letter {
            "x" | "w" => b'x',
            "v" | "q" | "d" | "s" | "h" | "b" | "z" => b'v',
            "p" => b'p',
            _ => return None,
        };
        // Numbers are spaced out so that a register's width can be its count.
        let count = 1 + "whbsdqz".find(letter).map_or(0, |index| index as u16 + 1);
        Some(Register { bank, first: number * SPACING, count })
    }

    fn keeps_encodings(&self, _: &Function, _: &str) -> bool {
        true
    }

    fn copies(&self, instruction: &Statement) -> u32 {
        let is_move = matches!(instruction.name, "mov" | "fmov" | "mov.16b" | "mov.8b");
        (is_move
            && !instruction.operands.contains('[')
            && only_registers::<2>(self, instruction.operands).is_some())
        .into()
    }

    fn role<'a>(&self, instruction: &Statement<'a>) -> Role<'a> {
        match (instruction.name, instruction.operands.split_once("[sp")) {
            ("stp" | "str", Some((stored, _))) => Role::Save(stored),
            ("ldp" | "ldr", Some(_)) => Role::Restore,
            ("bl" | "blr", _) => Role::Call(Register::single(b'x', 30 * SPACING)),
            _ => Role::Other,
        }
    }

    fn saved_registers(&self, function: &Function, convention: &str) -> Option<Vec<Register>> {
        // A function that takes scalable vectors preserves more, whatever its convention says.
        let is_scalable =
            function.instructions().any(|instruction| instruction.operands.contains("mul vl"));
        let is_preserved = |unit: Register| {
            let preserved = if unit.bank == b'x' { 19..=30 } else { 8..=15 };
            unit.bank != b'p'
                && unit.first.is_multiple_of(SPACING)
                && preserved.contains(&(unit.first / SPACING))
        };
        (frame::is_standard(convention) && !is_scalable)
            .then(|| frame::saved_before_use(self, function, is_preserved))
    }
}

const SPACING: u16 = 8;
