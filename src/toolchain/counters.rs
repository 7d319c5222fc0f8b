//! Makes the `STATISTIC`s that patches add count, in an LLVM whose own are compiled out.

use itertools::Itertools;
use regex::{Captures, Regex};

use super::tree::Tree;
use crate::Result;

/// Turning on all of a file's counters would slow it, and `Statistic` is in some signatures.
pub const DEFINITION: &str =
    "-DPATCHSTAT(NAME,TEXT)=static llvm::TrackingStatistic NAME={DEBUG_TYPE,#NAME,TEXT}";
/// The file that prints counters, which a release build reduces to an apology.
pub const PRINTER: &str = "lib/Support/Statistic.cpp";

/// Rewrites the counters that `patched` has and `stock` lacks, and returns their names.
pub fn enable(stock: &Tree, patched: &mut Tree) -> Result<Vec<String>> {
    let counter =
        Regex::new(r"(?m)^([ \t]*)STATISTIC(\s*\(\s*(\w+))").expect("the pattern is valid");
    let mut names = Vec::new();
    for (path, text) in patched.edits().clone() {
        let Some(text) = text else { continue };
        let before = if stock.has(&path) { stock.text(&path)? } else { String::new() };
        let old = counter.captures_iter(&before).map(|found| found[3].to_owned()).collect_vec();
        let text = counter.replace_all(&text, |found: &Captures| {
            if old.iter().any(|name| *name == found[3]) {
                return found[0].to_owned();
            }
            names.push(found[3].to_owned());
            format!("{}PATCHSTAT{}", &found[1], &found[2])
        });
        patched.edit(&path, Some(text.into_owned()));
    }
    Ok(names.into_iter().unique().collect())
}

pub fn enable_printing(tree: &mut Tree) -> Result<()> {
    tree.edit(PRINTER, Some(tree.text(PRINTER)?.replace("#if LLVM_ENABLE_STATS", "#if 1")));
    Ok(())
}

/// Restores the source lines in a compiler's message. The two names are of one length.
pub fn as_written(log: &str) -> String {
    log.replace("PATCHSTAT", "STATISTIC")
}
