//! Lines up two versions of a function.
//!
//! Lines are matched without their register and label numbers. Otherwise one new register renames
//! all that follow, and the few instructions that really changed are lost among them.

use itertools::Itertools;
use serde::Serialize;
use similar::{Algorithm, DiffTag};

use crate::results::{Listing, Mark};

#[derive(Serialize)]
pub(super) struct Alignment<'a> {
    sides: [Side<'a>; 2],
    /// Whether the lines match, and how many each side has.
    runs: Vec<(bool, usize, usize)>,
}

#[derive(Default, Serialize)]
struct Side<'a> {
    lines: Vec<&'a str>,
    /// These two start with a line's index. A block then has its loop depth and frequency.
    marks: Vec<(usize, Mark)>,
    blocks: Vec<(usize, u32, Option<f32>)>,
}

impl Side<'_> {
    fn shapes(&self) -> Vec<u64> {
        let mut shapes = self.lines.iter().map(|line| shape(line)).collect_vec();
        // One more spill slot moves all the others, just as one more register does.
        for &(index, _) in &self.marks {
            shapes[index] = shape(&self.lines[index].replace(|c: char| c.is_ascii_digit(), ""));
        }
        shapes
    }
}

impl<'a> Alignment<'a> {
    pub fn of_listings(listings: [&'a Listing; 2]) -> Self {
        Self::new(listings.map(|listing| {
            let mut side = Side::default();
            for block in listing.blocks.iter().filter(|block| !block.lines.is_empty()) {
                let frequency = block.frequency.map(|frequency| frequency as f32);
                side.blocks.push((side.lines.len(), block.loop_depth, frequency));
                for line in &block.lines {
                    side.marks.extend(line.mark.map(|mark| (side.lines.len(), mark)));
                    side.lines.push(&line.text);
                }
            }
            side
        }))
    }

    pub fn of_texts(texts: [&'a str; 2]) -> Self {
        Self::new(texts.map(|text| Side { lines: text.lines().collect(), ..Side::default() }))
    }

    fn new(sides: [Side<'a>; 2]) -> Self {
        let [before, after] = sides.each_ref().map(Side::shapes);
        let runs = (similar::capture_diff_slices(Algorithm::Myers, &before, &after).iter())
            .map(|run| (run.tag() == DiffTag::Equal, run.old_range().len(), run.new_range().len()))
            .collect();
        Self { sides, runs }
    }
}

/// A hash of the line, blind to the numbers in `r4`, `.L2`, `%17`, `%bb.3` and `v[4:5]`.
fn shape(line: &str) -> u64 {
    let is_word = |letter: char| letter.is_alphanumeric() || "_.%".contains(letter);
    let mut shape = String::with_capacity(line.len());
    for piece in line.split_inclusive(|letter| !is_word(letter)) {
        let word = piece.trim_end_matches(|letter| !is_word(letter));
        let stem = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        shape += match stem {
            "lr" => "r",
            "" if shape.ends_with(['[', ':']) => stem,
            ".L" | "bb." | "%bb." | "%" => stem,
            _ if stem.len() == 1 && !shape.is_empty() => stem,
            // Thumb needs the wide encoding for the high registers.
            _ => word.strip_suffix(".w").unwrap_or(word),
        };
        shape += &piece[word.len()..];
    }
    xxhash_rust::xxh3::xxh3_64(shape.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::shape;

    #[test]
    fn registers_and_labels_do_not_part_lines_but_opcodes_and_constants_do() {
        assert_eq!(shape("ldr r4, [lr, #8]"), shape("ldr.w r11, [r0, #8]"));
        assert_eq!(shape("v_mov_b64 v[4:5], s[10:11]"), shape("v_mov_b64 v[0:1], s[2:3]"));
        assert_eq!(shape(".L3:"), shape(".L12:"));
        assert_ne!(shape("ldr r4, [sp, #8]"), shape("ldr r4, [sp, #12]"));
        assert_ne!(shape("vldrw.u32 q0, [r1]"), shape("vldrw.u16 q0, [r1]"));
        assert_ne!(shape("s_movk_i32 s0, 0x10"), shape("s_movk_i32 s0, 0x20"));
    }
}
