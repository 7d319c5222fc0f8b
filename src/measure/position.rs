//! Places in a section, where some lengths on the way are known only within bounds.

use crate::digest::Digest;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece {
    Bytes(u64),
    Align { to: u64, most_padding: u64 },
    TailCall { callee: Digest, reach: u64 },
    Unknown,
}

/// Further than any short instruction reaches.
const UNKNOWN_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Position {
    /// The bounds hold in every round of the assembler's relaxation.
    least: u64,
    most: u64,
    /// The true offset is `phase` more than a multiple of `modulo`.
    phase: u64,
    modulo: u64,
}

impl Position {
    pub fn at_multiple_of(modulo: u64) -> Self {
        Self { least: 0, most: 0, phase: 0, modulo }
    }

    pub fn after(self, pieces: &[Piece]) -> Self {
        pieces.iter().fold(self, Self::past)
    }

    /// Where each of `pieces` starts.
    pub fn walk(self, pieces: &[Piece]) -> impl Iterator<Item = Self> + Clone {
        pieces.iter().scan(self, |here, piece| Some(std::mem::replace(here, here.past(piece))))
    }

    /// The least and the most bytes between two places of one walk.
    pub fn distance(self, other: Self) -> (u64, u64) {
        (self.least.abs_diff(other.least), self.most.abs_diff(other.most))
    }

    fn past(self, piece: &Piece) -> Self {
        let Self { phase, modulo, .. } = self;
        let exactly = |bytes| (bytes, bytes, phase + bytes, modulo);
        let padding = |to| phase.next_multiple_of(to) - phase;
        let (least, most, phase, modulo) = match *piece {
            Piece::Bytes(bytes) => exactly(bytes),
            Piece::Align { to, most_padding } if to <= modulo => {
                exactly(if padding(to) <= most_padding { padding(to) } else { 0 })
            }
            Piece::Align { to, most_padding } if most_padding >= to - 1 => {
                (padding(modulo), padding(modulo) + to - modulo, 0, to)
            }
            Piece::Align { to, .. } => (0, to, 0, 1),
            Piece::TailCall { .. } => (2, 4, phase, modulo.min(2)),
            Piece::Unknown => (0, UNKNOWN_BYTES, 0, 1),
        };
        Self { least: self.least + least, most: self.most + most, phase, modulo }
    }
}
