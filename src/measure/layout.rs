//! Adds up a function's size from the encodings that llc shows, which saves a second compile.
//! Whatever is not certain here is left unknown, and is then read from an object file.

use std::collections::HashMap;

use itertools::Itertools;

use super::assembly::{Assembly, Function};
use super::position::{Piece, Position};
use super::syntax::{self, Kind, Statement};
use super::tail_calls::{self, Callee};

/// A function's bytes and padding, which can depend on the functions around it.
#[derive(Clone, Debug)]
pub struct Shape {
    pub section: String,
    pub header: Vec<Piece>,
    pub body: Vec<Piece>,
    pub callee: Callee,
    /// Whether its assembly may define code under a name that is no function's.
    pub may_hide_symbols: bool,
}

impl Shape {
    pub fn of(function: &Function, keeps_encodings: bool, has_aliases: bool) -> Self {
        let body = (function.statements())
            .map(|it| tail_calls::piece(function, it).or_else(|| piece(it)))
            .map(|piece| piece.unwrap_or(Piece::Unknown))
            .collect_vec();
        let has_calls = body.iter().any(|piece| matches!(piece, Piece::TailCall { .. }));
        let is_simple = keeps_encodings
            && function.parts.is_empty()
            && (!has_calls || tail_calls::leave_labels_in_reach(function, &body));
        Self {
            section: function.section.to_owned(),
            header: pieces(&function.header),
            body: if is_simple { merged(body.into_iter()) } else { vec![Piece::Unknown] },
            callee: Callee::of(function),
            may_hide_symbols: has_aliases || function.has_inline_assembly,
        }
    }
}

/// Whether statements outside any function, such as a module's inline assembly, take no room.
pub fn take_no_room(statements: &[Statement]) -> bool {
    pieces(statements).is_empty()
}

/// Whether an alias or the module's inline assembly gives code a name.
pub fn has_aliases(assembly: &Assembly) -> bool {
    let is_alias = |it: &Statement| it.name == ".set" || it.operands.starts_with("= ");
    let definitions = assembly.functions.iter().flat_map(|function| &function.definitions);
    !take_no_room(&assembly.head)
        || assembly.head.iter().chain(definitions).chain(&assembly.tail).any(is_alias)
}

/// The size of each function of a module, given in order.
pub fn sizes(shapes: &[&Shape], starts_at_zero: bool) -> Vec<Option<u64>> {
    let start = Position::at_multiple_of(if starts_at_zero { 1 << 63 } else { 1 });
    let settled = tail_calls::settle(shapes, start);
    let spans = spans(shapes.iter().copied().zip(settled.iter().map(Vec::as_slice)), start);
    let size = |(entry, end): (Position, Position)| {
        let (least, most) = entry.distance(end);
        (least == most).then_some(least)
    };
    spans.map(size).collect()
}

/// Where each function starts and ends in its section, if it has the body given beside it.
pub fn spans<'a>(
    functions: impl Iterator<Item = (&'a Shape, &'a [Piece])>,
    start: Position,
) -> impl Iterator<Item = (Position, Position)> {
    let mut ends = HashMap::new();
    functions.map(move |(shape, body)| {
        let end = ends.entry(&shape.section).or_insert(start);
        let entry = end.after(&shape.header);
        *end = entry.after(body);
        (entry, *end)
    })
}

fn pieces(statements: &[Statement]) -> Vec<Piece> {
    merged(statements.iter().map(|statement| piece(statement).unwrap_or(Piece::Unknown)))
}

fn merged(pieces: impl Iterator<Item = Piece>) -> Vec<Piece> {
    let add = |first, second| match (first, second) {
        (Piece::Bytes(bytes), Piece::Bytes(more)) => Ok(Piece::Bytes(bytes + more)),
        apart => Err(apart),
    };
    pieces.filter(|piece| *piece != Piece::Bytes(0)).coalesce(add).collect()
}

fn piece(statement: &Statement) -> Option<Piece> {
    // llc writes one value to a directive, but inline assembly that it does not parse may hold more.
    let single = |bytes| (!statement.operands.contains(',')).then_some(Piece::Bytes(bytes));
    match statement.name {
        _ if statement.kind == Kind::Label => Some(Piece::Bytes(0)),
        ".byte" => single(1),
        ".short" | ".hword" | ".inst.n" => single(2),
        ".long" | ".word" | ".inst" | ".inst.w" => single(4),
        ".quad" | ".xword" => single(8),
        ".ascii" | ".asciz" => {
            let end = u64::from(statement.name == ".asciz");
            syntax::string(statement.operands).map(|bytes| Piece::Bytes(bytes.len() as u64 + end))
        }
        ".zero" | ".space" => {
            statement.operands.parse::<u32>().ok().map(|bytes| Piece::Bytes(bytes.into()))
        }
        ".p2align" => {
            let mut operands = statement.operands.split(',').map(str::trim);
            let to = 1 << operands.next()?.parse::<u32>().ok().filter(|power| *power <= 32)?;
            let most_padding = operands.nth(1).map_or(Some(to), |most| most.parse().ok())?;
            Some(Piece::Align { to, most_padding })
        }
        _ if statement.kind == Kind::Instruction => {
            statement.bytes.map(|bytes| Piece::Bytes(bytes.into()))
        }
        name => only_describes(name).then_some(Piece::Bytes(0)),
    }
}

fn only_describes(directive: &str) -> bool {
    const NAMES: [&str; 38] = [
        ".loc",
        ".file",
        ".globl",
        ".weak",
        ".hidden",
        ".protected",
        ".local",
        ".type",
        ".size",
        ".set",
        ".syntax",
        ".code",
        ".thumb_func",
        ".fnstart",
        ".fnend",
        ".cantunwind",
        ".save",
        ".vsave",
        ".pad",
        ".setfp",
        ".movsp",
        ".eabi_attribute",
        ".cpu",
        ".fpu",
        ".arch",
        ".arch_extension",
        ".data_region",
        ".end_data_region",
        ".private_extern",
        ".weak_definition",
        ".weak_def_can_be_hidden",
        ".def",
        ".scl",
        ".endef",
        ".loh",
        ".tlsdesccall",
        ".amdgcn_target",
        ".amdhsa_code_object_version",
    ];
    directive.starts_with(".cfi_") || directive.starts_with(".seh_") || NAMES.contains(&directive)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(header: Piece, body: &[Piece]) -> Shape {
        let empty = Shape::of(&Function::default(), true, false);
        Shape { header: vec![header], body: body.to_vec(), ..empty }
    }

    #[test]
    fn padding_follows_from_earlier_functions_and_is_unknown_after_an_unknown_one() {
        let align = |to| Piece::Align { to, most_padding: to };
        let padded = shape(align(2), &[Piece::Bytes(2), align(4), Piece::Bytes(2)]);
        let aligned = shape(align(4), &padded.body);
        let unknown = shape(align(2), &[Piece::Unknown]);
        let all = [&padded, &padded, &unknown, &padded, &unknown, &aligned];
        assert_eq!(sizes(&all, true), [Some(6), Some(4), None, None, None, Some(6)]);
    }
}
