//! RISC-V.

use super::{Register, Role, Target, numbered, only_registers};
use crate::measure::assembly::Function;
use crate::measure::frame;
use crate::measure::syntax::Statement;

pub struct Riscv;

/// Registers are numbered by their ABI names, with the preserved ones of each bank from here.
const PRESERVED: u16 = 2048;
const LINK: Register = Register::single(b'x', PRESERVED + 1024);

impl Target for Riscv {
    fn register(&self, name: &str) -> Option<Register> {
        Some(match name {
            "ra" => LINK,
            "sp" => Register::single(b'S', 0),
            _ => match numbered(name)? {
                ("a", number) => Register::single(b'x', number),
                ("t", number) => Register::single(b'x', 1024 + number),
                ("s", number) => Register::single(b'x', PRESERVED + number),
                ("fa", number) => Register::single(b'f', number),
                ("ft", number) => Register::single(b'f', 1024 + number),
                ("fs", number) => Register::single(b'f', PRESERVED + number),
                ("v", number) => Register::single(b'v', number),
                _ => return None,
            },
        })
    }

    fn instruction_count(&self, instruction: &Statement) -> u32 {
        if matches!(instruction.name, "call" | "tail" | "jump") { 2 } else { 1 }
    }

    fn copies(&self, instruction: &Statement) -> u32 {
        let name = instruction.name;
        let is_move = name == "mv"
            || name.starts_with("fmv.")
            || name.starts_with("vmv") && name.ends_with("r.v");
        (is_move && only_registers::<2>(self, instruction.operands).is_some()).into()
    }

    fn role<'a>(&self, instruction: &Statement<'a>) -> Role<'a> {
        match (instruction.name, instruction.operands.ends_with("(sp)")) {
            ("sw" | "sd" | "fsw" | "fsd", true) => Role::Save(instruction.operands),
            ("lw" | "ld" | "flw" | "fld", true) => Role::Restore,
            ("call" | "jal" | "jalr", _) => Role::Call(LINK),
            _ => Role::Other,
        }
    }

    fn saved_registers(&self, function: &Function, convention: &str) -> Option<Vec<Register>> {
        let saves_in_bulk = function.instructions().any(|instruction| {
            instruction.name.contains("cm.push") || instruction.operands.contains("__riscv_save_")
        });
        (frame::is_standard(convention) && !saves_in_bulk).then(|| {
            frame::saved_before_use(self, function, |register| register.first >= PRESERVED)
        })
    }
}
