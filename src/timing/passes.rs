//! The CPU time of single passes, from llc's `-time-passes`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::bare;
use crate::Result;
use crate::compile::Job;

/// The title under which the timers list each of `passes` that the compile runs.
pub fn titles(job: &Job, passes: &[String]) -> Result<BTreeMap<String, String>> {
    // Only the heading of a dump gives both of a pass's names.
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\*\*\* IR Dump After (.*) \((\S+)\) \*\*\*").expect("the pattern is valid")
    });
    if passes.is_empty() {
        return Ok(BTreeMap::new());
    }
    let finished =
        bare(job).arg(format!("-print-after={}", passes.join(","))).run(job.workshop.limits)?;
    Ok(HEADING
        .captures_iter(&finished.log())
        .map(|found| (found[2].to_owned(), found[1].to_owned()))
        .collect())
}

pub fn seconds(job: &Job, titles: &BTreeMap<String, String>) -> Result<BTreeMap<String, f64>> {
    let finished = bare(job).arg("-time-passes").run(job.workshop.limits)?;
    let table = finished.log();
    Ok(titles
        .iter()
        .filter_map(|(pass, title)| Some((pass.clone(), seconds_in(&table, title)?)))
        .collect())
}

/// A row ends with CPU time, wall time and the title, which has a number if the pass runs again.
fn seconds_in(table: &str, title: &str) -> Option<f64> {
    static ROW: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?m)([\d.]+) \( *[\d.]+%\) +[\d.]+ \( *[\d.]+%\) +(?:\d+ +)*([^\d\s].*?)(?: #\d+)?$",
        )
        .expect("the pattern is valid")
    });
    let rows = ROW.captures_iter(table).filter(|row| &row[2] == title);
    rows.filter_map(|row| row[1].parse::<f64>().ok()).reduce(|a, b| a + b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_that_runs_twice_has_the_sum_of_its_cpu_times() {
        let table = "   0.1000 ( 10.0%)   0.4000 (  1.0%)   0.5000 ( 10.0%)   0.9000 ( 10.0%)  Sinking\n\
                        0.2500 ( 10.0%)   0.2500 ( 10.0%)   0.9000 (100.0%)  Sinking #2\n\
                        0.7000 ( 10.0%)   0.7000 ( 10.0%)   0.9000 ( 10.0%)  Late Sinking\n";
        assert_eq!(seconds_in(table, "Sinking"), Some(0.75));
        assert_eq!(seconds_in(table, "Hoisting"), None);
    }
}
