//! Adds up a function's size from the encodings that llc shows, which saves a second compile.
//! Whatever is not certain here is left unknown, and is then read from an object file.

use std::collections::HashMap;

use super::assembly::Function;
use super::syntax::{Kind, Statement};

/// A function's bytes and padding. The padding can depend on the functions before it.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    section: String,
    header: Vec<Piece>,
    body: Vec<Piece>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Piece {
    Bytes(u64),
    Align { to: u64, most_padding: u64 },
    Unknown,
}

impl Shape {
    pub fn of(function: &Function, keeps_encodings: bool) -> Self {
        let is_simple = keeps_encodings && function.parts.is_empty();
        Self {
            section: function.section.to_owned(),
            header: pieces(function.header.iter()),
            body: if is_simple { pieces(function.statements()) } else { vec![Piece::Unknown] },
        }
    }
}

/// Whether statements outside any function, such as a module's inline assembly, take no room.
pub fn take_no_room(statements: &[Statement]) -> bool {
    pieces(statements.iter()).is_empty()
}

/// The size of each function of a module, given in order.
pub fn sizes<'a>(
    shapes: impl Iterator<Item = &'a Shape>,
    starts_at_zero: bool,
) -> Vec<Option<u64>> {
    let start = Position { offset: 0, known_modulo: if starts_at_zero { 1 << 63 } else { 1 } };
    let mut positions = HashMap::new();
    let size = |shape: &'a Shape| {
        let position = positions.entry(&shape.section).or_insert(start);
        position.pass(&shape.header);
        position.pass(&shape.body)
    };
    shapes.map(size).collect()
}

/// A place in a section, of which only the low bits may be known.
#[derive(Clone, Copy)]
struct Position {
    offset: u64,
    known_modulo: u64,
}

impl Position {
    /// Moves past `pieces`, and gives their length if that is certain.
    fn pass(&mut self, pieces: &[Piece]) -> Option<u64> {
        let (start, mut is_certain) = (self.offset, true);
        for piece in pieces {
            match *piece {
                Piece::Bytes(bytes) => self.offset += bytes,
                Piece::Align { to, most_padding } if to <= self.known_modulo => {
                    let padding = self.offset.next_multiple_of(to) - self.offset;
                    self.offset += if padding <= most_padding { padding } else { 0 };
                }
                Piece::Align { to, most_padding } if most_padding >= to - 1 => {
                    (self.offset, self.known_modulo, is_certain) =
                        (self.offset.next_multiple_of(to), to, false);
                }
                Piece::Align { .. } | Piece::Unknown => {
                    (self.known_modulo, is_certain) = (1, false)
                }
            }
        }
        is_certain.then(|| self.offset - start)
    }
}

fn pieces<'a>(statements: impl Iterator<Item = &'a Statement<'a>>) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for statement in statements {
        match (piece(statement).unwrap_or(Piece::Unknown), pieces.last_mut()) {
            (Piece::Bytes(0), _) => {}
            (Piece::Bytes(more), Some(Piece::Bytes(bytes))) => *bytes += more,
            (piece, _) => pieces.push(piece),
        }
    }
    pieces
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
        Shape { section: ".text".into(), header: vec![header], body: body.to_vec() }
    }

    #[test]
    fn padding_follows_from_earlier_functions_and_is_unknown_after_an_unknown_one() {
        let align = |to| Piece::Align { to, most_padding: to };
        let padded = shape(align(2), &[Piece::Bytes(2), align(4), Piece::Bytes(2)]);
        let aligned = shape(align(4), &padded.body);
        let unknown = shape(align(2), &[Piece::Unknown]);
        let all = [&padded, &padded, &unknown, &padded, &unknown, &aligned];
        assert_eq!(sizes(all.into_iter(), true), [Some(6), Some(4), None, None, None, Some(6)]);
    }
}
