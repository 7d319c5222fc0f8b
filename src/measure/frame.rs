//! Which registers a function saves for its caller, and which of those it never needed.

use super::assembly::Function;
use super::target::{Register, Role, Target, registers_in};

/// Whether the target's usual registers are preserved under this calling convention.
pub fn is_standard(convention: &str) -> bool {
    matches!(convention, "" | "ccc" | "fastcc")
}

/// The preserved registers that the function stores before it has done anything else with them.
/// They hold no argument, so only a prologue would.
pub fn saved_before_use(
    target: &dyn Target,
    function: &Function,
    is_preserved: impl Fn(Register) -> bool,
) -> Vec<Register> {
    let (mut seen, mut saved) = (Vec::new(), Vec::new());
    for instruction in function.instructions() {
        let stored = match target.role(instruction) {
            Role::Save(operands) => operands,
            _ if target.is_staging_move(instruction) => {
                instruction.operands.split(", ").nth(1).unwrap_or_default()
            }
            _ => "",
        };
        let sources = [(stored, true), (instruction.operands, false)];
        for (operands, is_save) in sources {
            for unit in registers_in(target, operands).flat_map(Register::units) {
                if is_preserved(unit) && !seen.contains(&unit) {
                    seen.push(unit);
                    saved.extend(is_save.then_some(unit));
                }
            }
        }
    }
    saved
}

/// How many of `saved` nothing touches but saves and restores.
pub fn count_unused(target: &dyn Target, function: &Function, saved: &[Register]) -> usize {
    let mut unused = saved.to_vec();
    let mut after_frame_code = false;
    let mut instructions = function.instructions();
    while let Some(instruction) = instructions.next().filter(|_| !unused.is_empty()) {
        let role = target.role(instruction);
        let is_frame_code = match role {
            Role::Save(_) | Role::Restore => true,
            // Thumb1 can push and pop only low registers, so it moves the high ones through them.
            _ if target.is_staging_move(instruction) => {
                let next = instructions.clone().find(|next| !target.is_staging_move(next));
                after_frame_code
                    && next.is_some_and(|next| {
                        matches!(target.role(next), Role::Save(_) | Role::Restore)
                    })
            }
            _ => false,
        };
        after_frame_code = is_frame_code;
        if !is_frame_code {
            let link = if let Role::Call(link) = role { Some(link) } else { None };
            for touched in registers_in(target, instruction.operands).chain(link) {
                unused.retain(|register| !register.overlaps(touched));
            }
        }
    }
    unused.len()
}
