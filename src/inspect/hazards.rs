//! Signs of undefined behaviour in IR, which a reducer would otherwise add freely.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

static SIGN: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"[ (]\b(?:undef|poison|null|unreachable)\b",
        r"\bbr i1 (?:true|false)\b",
        r"\bswitch i\d+ -?\d",
        r"\binttoptr \(?i\d+ -?\d",
        r"\b[su](?:div|rem) .*, (?:0|zeroinitializer)$",
    ];
    Regex::new(&signs.join("|")).expect("the pattern is valid")
});

/// How often each sign appears in each named instruction, or each kind of unnamed one.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Hazards(BTreeMap<String, usize>);

impl Hazards {
    pub fn of(ir: &str) -> Self {
        let instructions = ir.lines().filter(|line| line.starts_with("  "));
        let signs = instructions.flat_map(|line| {
            // A vector is rightly built on poison, and a shuffle's unused lanes are poison too.
            let builds_vector =
                line.contains("= insertelement ") || line.contains("= shufflevector ");
            let signs = SIGN
                .find_iter(line)
                .filter(move |sign| !(builds_vector && sign.as_str().ends_with("poison")));
            let owner = line.split_whitespace().next().unwrap_or_default();
            signs.map(move |sign| {
                format!(
                    "{owner} {}",
                    sign.as_str().trim_matches([' ', '(']).split(' ').next().unwrap_or_default()
                )
            })
        });
        Self(signs.counts().into_iter().collect())
    }

    pub fn are_within(&self, original: &Self) -> bool {
        self.0.iter().all(|(sign, count)| original.0.get(sign) >= Some(count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_signs_that_the_original_had_in_the_same_place_are_allowed() {
        let original = Hazards::of("  %empty = icmp eq ptr %p, null\n  %x = load i32, ptr %p");
        for (line, is_allowed) in [
            ("  %empty = icmp eq ptr %q, null", true),
            ("  %v = insertelement <4 x i32> poison, i32 %null, i64 0", true),
            ("  %x = load i32, ptr null", false),
            ("  %x = add i32 poison, 1", false),
            ("  br i1 false, label %a, label %b", false),
            ("  %x = udiv i32 %a, 0", false),
            ("  unreachable", false),
        ] {
            assert_eq!(Hazards::of(line).are_within(&original), is_allowed, "{line}");
        }
    }
}
