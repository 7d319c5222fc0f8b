//! Normalises a function's assembly, so that two compiles of it can be compared and shown.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::assembly::Function;
use super::syntax::{Kind, Statement, pieces};
use super::target::Target;
use crate::digest::Digest;
use crate::results::{Block, Change, Line, Listing};

/// Hashes of a function's code, each blind to more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub(super) exact: Digest,
    without_names: Digest,
    without_order: u64,
}

impl Fingerprint {
    pub fn change_from(&self, baseline: &Self) -> Change {
        if self.exact == baseline.exact {
            Change::Same
        } else if self.without_names == baseline.without_names {
            Change::Renamed
        } else if self.without_order == baseline.without_order {
            Change::Reordered
        } else {
            Change::Changed
        }
    }
}

pub fn normalise(function: &Function, target: &dyn Target) -> (Listing, Fingerprint) {
    let data: Vec<_> = function.data.iter().filter(|statement| is_shown(statement)).collect();
    let mut normaliser = Normaliser::new(function, &data, target);
    let frequencies = function.relative_frequencies();
    let mut blocks: Vec<Block> = (function.blocks.iter().enumerate())
        .map(|(index, block)| Block {
            loop_depth: block.loop_depth,
            frequency: frequencies.as_ref().map(|frequencies| frequencies[index]),
            lines: block
                .statements
                .iter()
                .filter(|s| is_shown(s))
                .filter_map(|s| normaliser.line(s))
                .collect(),
        })
        .collect();
    // The alignment and mode directives before the function's label follow no label in use.
    let constants: Vec<_> =
        (data.iter().filter_map(|statement| normaliser.line_if_data(statement))).collect();
    if !constants.is_empty() {
        blocks.push(Block { lines: constants, ..Block::default() });
    }
    (Listing { blocks }, normaliser.fingerprint())
}

/// Whether it adds bytes to the program, or is a label. The rest describe the code to other tools.
fn is_shown(statement: &Statement) -> bool {
    statement.kind != Kind::Directive || statement.is_data()
}

/// `Ltmp7`, with or without the dot that ELF gives private labels.
fn is_temporary(label: &str) -> bool {
    label.trim_start_matches('.').strip_prefix("Ltmp").is_some_and(|n| n.parse::<u64>().is_ok())
}

struct Normaliser<'a> {
    target: &'a dyn Target,
    /// The labels that something refers to: the function's own in order, then temporary ones.
    labels: HashMap<&'a str, usize>,
    in_used_data: bool,
    exact: Vec<u8>,
    without_names: Vec<u8>,
    without_order: u64,
}

impl<'a> Normaliser<'a> {
    fn new(function: &Function<'a>, data: &[&Statement<'a>], target: &'a dyn Target) -> Self {
        let code = || function.statements().filter(|statement| is_shown(statement));
        let all = || code().chain(data.iter().copied());
        let names = |statement: &Statement<'a>| {
            pieces(statement.operands).filter(|piece| piece.starts_with(['.', 'L', 'l', '"']))
        };
        // Jump tables name blocks, but exception tables and stack maps name labels that no code uses.
        let mut used: HashSet<_> = code().flat_map(names).collect();
        let mut in_used_data = false;
        for statement in data {
            if statement.kind == Kind::Label {
                in_used_data = used.contains(statement.name);
            } else if in_used_data {
                used.extend(names(statement));
            }
        }
        let defined =
            all().filter(|statement| statement.kind == Kind::Label).map(|label| label.name);
        // llc counts these through the module. Some lie outside the function, as ARMv4T's stubs do.
        let temporary = all().flat_map(names).filter(|name| is_temporary(name));
        let labels = defined
            .chain(temporary)
            .filter(|label| used.contains(label))
            .unique()
            .zip(0..)
            .collect();
        Self {
            target,
            labels,
            in_used_data: false,
            exact: vec![],
            without_names: vec![],
            without_order: 0,
        }
    }

    fn line_if_data(&mut self, statement: &Statement) -> Option<Line> {
        if statement.kind == Kind::Label {
            self.in_used_data = self.labels.contains_key(statement.name);
        }
        (self.in_used_data && statement.name != ".p2align").then(|| self.line(statement)).flatten()
    }

    fn line(&mut self, statement: &Statement) -> Option<Line> {
        let start = self.without_names.len();
        let text = if statement.kind == Kind::Label {
            self.without_names.push(b':');
            let Some(number) = self.labels.get(statement.name) else {
                self.without_names.truncate(start);
                return None;
            };
            format!(".L{number}:")
        } else {
            self.operation(statement)
        };
        self.without_names.push(b'\n');
        self.exact.extend(text.bytes().chain([b'\n']));
        self.without_order =
            self.without_order.wrapping_add(quick_hash(&self.without_names[start..]));
        Some(Line { text, mark: statement.mark })
    }

    fn operation(&mut self, statement: &Statement) -> String {
        let mut text = String::with_capacity(statement.text.len());
        text.push_str(statement.name);
        text.extend((!statement.operands.is_empty()).then_some(' '));
        self.without_names.extend(text.bytes());
        for piece in pieces(statement.operands) {
            if let Some(register) = self.target.register(piece) {
                text.push_str(piece);
                self.without_names.extend([0, register.bank, register.count as u8]);
            } else if let Some(number) =
                piece.starts_with(['.', 'L', 'l', '"']).then(|| self.labels.get(piece)).flatten()
            {
                text.push_str(&format!(".L{number}"));
                self.without_names.push(1);
            } else {
                text.push_str(piece);
                self.without_names.extend(piece.bytes());
            }
        }
        text
    }

    fn fingerprint(&self) -> Fingerprint {
        Fingerprint {
            exact: Digest::of_bytes(&self.exact),
            without_names: Digest::of_bytes(&self.without_names),
            without_order: self.without_order,
        }
    }
}

/// Summed over a function's lines, this compares them as a multiset with no sort.
fn quick_hash(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}
