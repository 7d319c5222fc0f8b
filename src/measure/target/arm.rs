//! ARM and Thumb.

use std::collections::HashSet;

use super::{Register, Role, Target, numbered, only_registers, registers_in};
use crate::measure::assembly::Function;
use crate::measure::syntax::{Kind, Statement};
use crate::measure::{frame, tail_calls};
use crate::metrics::{Metric, Metrics};

pub struct Arm;

const LINK: Register = Register::single(b'r', 14);

impl Target for Arm {
    fn register(&self, name: &str) -> Option<Register> {
        let floating =
            |number: u16, count: u16| Register { bank: b's', first: number * count, count };
        Some(match name {
            // Neither is allocated, so neither is a renaming of another register.
            "sp" => Register::single(b'S', 0),
            "pc" => Register::single(b'P', 0),
            "lr" => LINK,
            _ => match numbered(name)? {
                ("r", number) => Register::single(b'r', number),
                ("s", number) => floating(number, 1),
                ("d", number) => floating(number, 2),
                ("q", number) => floating(number, 4),
                _ => return None,
            },
        })
    }

    /// The back end keeps the function's own labels within reach of the short instructions that
    /// name them, but it only guesses how long inline assembly is.
    fn keeps_encodings(&self, function: &Function, _: &str) -> bool {
        let labels: HashSet<_> = function
            .statements()
            .filter(|statement| statement.kind == Kind::Label)
            .map(|label| label.name)
            .collect();
        function.instructions().all(|instruction| {
            let is_known = |target| {
                labels.contains(target) || tail_calls::piece(function, instruction).is_some()
            };
            // Thumb1 builds an address from 8-bit immediates, which have no longer form.
            instruction.short_target().is_none_or(|target| {
                target.starts_with(':') || is_known(target) && !function.has_inline_assembly
            })
        })
    }

    fn copies(&self, instruction: &Statement) -> u32 {
        let operands = instruction.operands;
        let is_copy =
            if is(instruction, "mov") || is(instruction, "movs") || is(instruction, "vmov") {
                only_registers::<2>(self, operands).is_some_and(|[to, _]| to.bank != b'P')
            } else {
                is(instruction, "vorr")
                    && only_registers(self, operands).is_some_and(|[_, a, b]| a == b)
            };
        is_copy.into()
    }

    fn role<'a>(&self, instruction: &Statement<'a>) -> Role<'a> {
        let operands = instruction.operands;
        let is_any = |names: &[&str]| names.iter().any(|name| is(instruction, name));
        if is_any(&["push", "vpush"]) || is(instruction, "str") && operands.ends_with("[sp, #-4]!")
        {
            Role::Save(operands)
        } else if is_any(&["pop", "vpop"])
            || is(instruction, "ldr") && operands.ends_with("[sp], #4")
            || is(instruction, "bx") && operands == "lr"
            || is(instruction, "mov") && operands == "pc, lr"
        {
            Role::Restore
        } else if is_any(&["bl", "blx"]) {
            Role::Call(LINK)
        } else {
            Role::Other
        }
    }

    fn is_staging_move(&self, instruction: &Statement) -> bool {
        let is_high =
            |register: Register| register.bank == b'r' && (8..12).contains(&register.first);
        instruction.name == "mov"
            && only_registers(self, instruction.operands)
                .is_some_and(|[to, from]| is_high(to) != is_high(from))
    }

    fn is_conditional_exit(&self, instruction: &Statement) -> bool {
        let mnemonic = instruction.name.split('.').next().unwrap_or_default();
        let is_conditional = |base| is(instruction, base) && mnemonic != base;
        let operands = instruction.operands;
        is_conditional("bx")
            || is_conditional("b") && !operands.starts_with(".L")
            || is_conditional("pop") && operands.ends_with("pc}")
            || is_conditional("ldr") && operands == "pc, [sp], #4"
            || is_conditional("mov") && operands == "pc, lr"
    }

    /// Unwind directives tell a saved register from one that is pushed only to move the stack.
    /// llc writes them only for an EABI triple.
    fn saved_registers(&self, function: &Function, _: &str) -> Option<Vec<Register>> {
        let saves =
            function.statements().filter(|statement| matches!(statement.name, ".save" | ".vsave"));
        let listed: Vec<_> = saves.flat_map(|save| registers_in(self, save.operands)).collect();
        if !listed.is_empty() {
            return Some(listed);
        }
        let is_preserved = |unit: Register| match unit.bank {
            b'r' => matches!(unit.first, 4..=11 | 14),
            // d8 to d15, each by its first half.
            b's' => (16..32).contains(&unit.first) && unit.first.is_multiple_of(2),
            _ => false,
        };
        let whole =
            |unit: Register| Register { count: if unit.bank == b's' { 2 } else { 1 }, ..unit };
        Some(frame::saved_before_use(self, function, is_preserved).into_iter().map(whole).collect())
    }

    fn measure(&self, function: &Function, metrics: &mut Metrics) {
        let loop_ends =
            function.instructions().filter(|instruction| matches!(instruction.name, "le" | "letp"));
        metrics.set(Metric::HardwareLoops, loop_ends.count() as f64);
    }
}

/// Whether the mnemonic is `base`, with any condition and any width or type.
fn is(instruction: &Statement, base: &str) -> bool {
    const CONDITIONS: [&str; 15] =
        ["", "eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];
    let suffixes = instruction.name.strip_prefix(base);
    suffixes
        .and_then(|suffixes| suffixes.split('.').next())
        .is_some_and(|condition| CONDITIONS.contains(&condition))
}
