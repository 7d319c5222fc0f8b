//! A policy's results as llvm-test-suite's `compare.py` reads them.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::saved::Terse;
use crate::compare::PolicyFinding;
use crate::digest::Digest;
use crate::metrics::{Metric, Metrics};
use crate::results::{Change, FunctionRow};

pub(super) const FOLDER: &str = "compare";
/// File systems allow 255 bytes.
const LONGEST_NAME: usize = 200;

/// The first three have the names that reviewers know.
const KEYS: [(&str, Metric); 7] = [
    ("regalloc.NumSpills", Metric::Spills),
    ("regalloc.NumReloads", Metric::Reloads),
    ("size..text", Metric::CodeBytes),
    ("instructions", Metric::Instructions),
    ("weighted_instructions", Metric::WeightedInstructions),
    ("vgprs", Metric::Vgprs),
    ("occupancy", Metric::Occupancy),
];

/// `compare/POLICY.json`, with `%XX` for each character that a file's name cannot hold.
pub(super) fn file_name(policy: &str) -> String {
    let mut name = String::new();
    for letter in policy.chars() {
        let hides = name.is_empty() && letter == '.';
        if hides || letter.is_ascii_control() || r#"/\:*?"<>|%"#.contains(letter) {
            name += &format!("%{:02X}", letter as u32);
        } else {
            name.push(letter);
        }
    }
    if name.len() > LONGEST_NAME {
        name.truncate(name.floor_char_boundary(LONGEST_NAME));
        name += &format!("-{}", Digest::of(&policy));
    }
    format!("{FOLDER}/{name}.json")
}

#[derive(Serialize)]
struct Test<'a> {
    name: String,
    #[serde(serialize_with = "known_metrics")]
    metrics: &'a Metrics,
}

fn known_metrics<S: Serializer>(metrics: &Metrics, serializer: S) -> Result<S::Ok, S::Error> {
    let known = KEYS.iter().filter_map(|&(key, metric)| Some((key, Terse(metrics.get(metric)?))));
    serializer.collect_map(known)
}

pub(super) fn write(
    rows: &[FunctionRow],
    policy: &PolicyFinding,
    mut file: impl Write,
) -> io::Result<()> {
    let rows = policy.pairs.iter().map(|pair| &rows[pair.row]);
    let tests = rows.filter(|row| row.change != Change::Removed).map(|row| Test {
        name: format!("{}/{}:{}", row.origin.suite, row.origin.unit, row.function),
        metrics: &row.metrics,
    });
    file.write_all(br#"{"tests":"#)?;
    serde_json::Serializer::new(&mut file).collect_seq(tests)?;
    file.write_all(b"}\n")
}
