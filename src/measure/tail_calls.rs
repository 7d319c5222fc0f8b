//! llc shows a Thumb tail call as two bytes. The assembler makes it four, unless the callee is
//! local and near. A distance that is close to the limit is left unknown.

use std::collections::HashMap;

use itertools::Itertools;

use super::assembly::Function;
use super::layout::{self, Shape};
use super::position::{Piece, Position};
use super::syntax::{Kind, Statement};
use crate::digest::Digest;

/// No short branch goes further, in either direction.
const OUT_OF_REACH: u64 = 2050;

/// What a tail call needs to know of a function that it may be aimed at.
#[derive(Clone, Copy, Debug)]
pub struct Callee {
    name: Digest,
    /// Any other is left to the linker.
    is_local_thumb: bool,
}

impl Callee {
    pub fn of(function: &Function) -> Self {
        let has = |name| function.header.iter().any(|statement| statement.name == name);
        Self {
            name: Digest::of(&function.label),
            is_local_thumb: has(".thumb_func") && !has(".globl") && !has(".weak"),
        }
    }
}

/// The piece for `statement`, if it is a short branch to a symbol of an ELF object.
pub fn piece(function: &Function, statement: &Statement) -> Option<Piece> {
    let target = statement.short_target().filter(|target| !target.starts_with(['.', ':']))?;
    let is_name = target.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    let is_elf = function.header.iter().any(|statement| statement.operands.ends_with("%function"));
    (statement.name.starts_with('b') && is_name && is_elf)
        .then(|| Piece::TailCall { callee: Digest::of(&target), reach: reach(statement) })
}

/// How far a short instruction is sure to reach.
fn reach(statement: &Statement) -> u64 {
    match statement.name {
        "b" => 2044,
        "ldr" | "adr" => 1020,
        _ => 252,
    }
}

/// The back end took each tail call for four bytes, so its labels may have moved out of reach.
pub fn leave_labels_in_reach(function: &Function, pieces: &[Piece]) -> bool {
    let places = function.statements().zip(Position::at_multiple_of(2).walk(pieces));
    let labels: HashMap<_, _> = (places.clone())
        .filter(|(statement, _)| statement.kind == Kind::Label)
        .map(|(label, place)| (label.name, place))
        .collect();
    places.into_iter().all(|(statement, from)| {
        let to = statement.short_target().and_then(|target| labels.get(target));
        to.is_none_or(|to| from.distance(*to).1 <= reach(statement))
    })
}

/// Each function's body, with its tail calls settled as far as they can be.
pub fn settle(shapes: &[&Shape], start: Position) -> Vec<Vec<Piece>> {
    let spans = layout::spans(shapes.iter().map(|shape| (*shape, &shape.body[..])), start);
    let entries = shapes.iter().zip(spans).map(|(shape, (entry, _))| (shape, entry)).collect_vec();
    let callees: HashMap<_, _> = entries.iter().map(|found| (found.0.callee.name, found)).collect();
    let has_hidden_symbols = shapes.iter().any(|shape| shape.may_hide_symbols);
    let settled = |caller: &Shape, piece: &Piece, from: Position| {
        let Piece::TailCall { callee, reach } = piece else { return *piece };
        match callees.get(callee) {
            Some((shape, to)) if shape.callee.is_local_thumb && shape.section == caller.section => {
                match from.distance(*to) {
                    (_, most) if most <= *reach => Piece::Bytes(2),
                    (least, _) if least > OUT_OF_REACH => Piece::Bytes(4),
                    _ => Piece::Unknown,
                }
            }
            None if has_hidden_symbols => Piece::Unknown,
            _ => Piece::Bytes(4),
        }
    };
    let body = |(caller, entry): &(&&Shape, Position)| {
        let places = caller.body.iter().zip(entry.walk(&caller.body));
        places.map(|(piece, from)| settled(caller, piece, from)).collect()
    };
    entries.iter().map(body).collect()
}
