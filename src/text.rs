//! Reading the text files that users bring, and suggesting what a misspelt name meant.

use std::path::Path;

use crate::error::{IoResultExt, Result};

/// Decodes text, without its byte-order mark and with LF line ends.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}

pub fn read(path: &Path) -> Result<String> {
    Ok(decode(&std::fs::read(path).cannot("read", path)?))
}

/// The candidate that `wrong` most likely misspells.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// Below this, suggestions are mostly unrelated words.
    const LEAST_SIMILARITY: f64 = 0.7;
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro(wrong, candidate), candidate))
        .filter(|(similarity, _)| *similarity > LEAST_SIMILARITY)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// "1 unit", "2 units".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
