//! Finds the first pass after which a function differs between two compiles.

use std::sync::LazyLock;

use regex::Regex;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::Case;
use crate::compile::Job;
use crate::digest::Digest;
use crate::results::Explanation;
use crate::{Result, ir};

/// A loop pass would print its loop alone, which could not be compared with a function.
const IR_DUMPS: [&str; 3] =
    ["-print-after-all", "-print-loop-func-scope", "-stop-after=finalize-isel"];

/// What llc printed after one pass. A pass that changed nothing has no text.
struct Dump {
    pass: String,
    text: Option<String>,
}

impl Case<'_> {
    /// `None` if the two differ only in how they are printed.
    pub fn explain(&self) -> Result<Option<Explanation>> {
        let sides = self.measure()?.ok_or_else(|| self.is_one_sided())?;
        self.explain_named(&sides[0].ir_name, sides.each_ref().map(|side| side.code()))
    }

    /// As [`Self::explain`], given the function's name in the IR and its code on both sides.
    pub fn explain_named(&self, ir_name: &str, code: [Digest; 2]) -> Result<Option<Explanation>> {
        let [baseline, policy] = self.jobs();
        let explain = || {
            // Alone, a function can lose what it takes from the rest of its module.
            if let Some(alone) = &self.bench.loader.extract(self.input, &[ir_name])? {
                let alone = Case { input: alone, ..*self };
                if alone.measure()?.map(|sides| sides.map(|side| side.code())) == Some(code) {
                    return alone.first_difference(ir_name);
                }
            }
            self.first_difference(ir_name)
        };
        policy.remember(&("explain", baseline.key, ir_name), explain, |_| None)
    }

    fn first_difference(&self, ir_name: &str) -> Result<Option<Explanation>> {
        let compare = |flags: &[&str]| {
            let [baseline, policy] = self.jobs();
            let (before, after) =
                rayon::join(|| dumps(&baseline, ir_name, flags), || dumps(&policy, ir_name, flags));
            Ok(first_difference(&before?, &after?))
        };
        // Most policies act before allocation, and printing the later passes would take far longer.
        let early = compare(&["-print-changed", "-stop-before=phi-node-elimination"])?;
        match early.map_or_else(|| compare(&["-print-changed"]), |found| Ok(Some(found)))? {
            // -print-changed sees only MIR, so a difference in its first dump may be older.
            Some((true, found)) => {
                let older = compare(&IR_DUMPS)?;
                Ok(Some(older.map_or(found, |(_, older)| older)))
            }
            found => Ok(found.map(|(_, explanation)| explanation)),
        }
    }
}

fn dumps(job: &Job, ir_name: &str, flags: &[&str]) -> Result<Vec<Dump>> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:[#;] )?\*\*\* IR Dump After (.*?)(?: on .*?)?( omitted because no change| filtered out)? \*\*\*:?(?: \(loop: .*\))?\n").expect("the pattern is valid")
    });
    let llc = job
        .invocation()
        .without_symbolizer()
        .args(flags.iter().filter(|flag| job.compiler.major >= 20 || **flag != IR_DUMPS[1]))
        .arg(format!("-filter-print-funcs={ir_name}"));
    let finished = llc.args(["-o", "/dev/null"]).run(job.workshop.limits)?;
    let log = finished.log();
    let log = ir::without_addresses(log.as_bytes());
    let log = String::from_utf8_lossy(&log);
    let headings = HEADING.captures_iter(&log).zip(HEADING.split(&log).skip(1));
    let own = headings
        .filter(|(heading, _)| heading.get(2).is_none_or(|why| why.as_str() != " filtered out"));
    Ok(own
        .map(|(heading, text)| Dump {
            pass: heading[1].to_owned(),
            text: heading.get(2).is_none().then(|| text.trim().to_owned()),
        })
        .collect())
}

/// The difference, and whether it is in the very first dump. The pipelines need not be the same.
fn first_difference(before: &[Dump], after: &[Dump]) -> Option<(bool, Explanation)> {
    fn passes(dumps: &[Dump]) -> Vec<&str> {
        dumps.iter().map(|dump| dump.pass.as_str()).collect()
    }
    let mut states = ["", ""];
    let explanation = |pass: &str, [before, after]: [&str; 2]| Explanation {
        pass: pass.to_owned(),
        before: before.to_owned(),
        after: after.to_owned(),
    };
    // A pass that only one side runs is to blame if the next that both run finds them apart.
    let mut suspect = None;
    for (tag, old, new) in capture_diff_slices(Algorithm::Myers, &passes(before), &passes(after))
        .iter()
        .map(|step| step.as_tag_tuple())
    {
        if tag == DiffTag::Equal {
            for (old, new) in before[old].iter().zip(&after[new]) {
                let is_first = states == ["", ""];
                states = [
                    old.text.as_deref().unwrap_or(states[0]),
                    new.text.as_deref().unwrap_or(states[1]),
                ];
                let suspect = suspect.take();
                if states[0] != states[1] {
                    return Some((
                        is_first,
                        suspect.unwrap_or_else(|| explanation(&new.pass, states)),
                    ));
                }
            }
            continue;
        }
        for (side, dump) in
            before[old].iter().map(|dump| (0, dump)).chain(after[new].iter().map(|dump| (1, dump)))
        {
            states[side] = dump.text.as_deref().unwrap_or(states[side]);
            if states[0] != states[1] && suspect.is_none() {
                suspect = Some(explanation(&dump.pass, states));
            }
        }
    }
    suspect.map(|suspect| (false, suspect))
}
