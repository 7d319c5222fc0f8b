//! Reads a test's RUN lines and the conditions on them, as lit does.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Default, PartialEq)]
pub struct Directives {
    /// Each with the number of its first line, continuations joined and DEFINEs expanded.
    pub runs: Vec<(usize, String)>,
    conditions: Vec<(String, String)>,
}

static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(RUN:|XFAIL:|REQUIRES:|UNSUPPORTED:|REDEFINE:|DEFINE:|END\.)(.*)")
        .expect("the pattern is valid")
});

impl Directives {
    pub fn read(text: &str) -> Self {
        let mut directives = Self::default();
        let mut definitions: Vec<(String, String)> = Vec::new();
        let mut unfinished: Option<(usize, String)> = None;
        let (mut number, mut counted) = (1, 0);
        for found in KEYWORD.captures_iter(text) {
            let start = found.get_match().start();
            number += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..start]).count();
            counted = start;
            let (_, [keyword, rest]) = found.extract();
            match keyword {
                "END." if rest.trim().is_empty() => break,
                "END." => continue,
                "XFAIL:" | "REQUIRES:" | "UNSUPPORTED:" => {
                    directives.conditions.push((keyword.to_owned(), rest.trim().to_owned()));
                    continue;
                }
                _ => {}
            }
            let (first, mut line) = unfinished.take().unwrap_or((number, String::new()));
            line += rest.trim();
            if let Some(start) = line.strip_suffix('\\') {
                unfinished = Some((first, format!("{start} ")));
            } else if keyword == "RUN:" {
                // Later definitions are expanded first, so that they can use earlier ones.
                let expanded = definitions.iter().rev().fold(line, |line, (name, value)| {
                    if line.len() > MOST_LINE_BYTES { line } else { line.replace(name, value) }
                });
                directives.runs.push((first, expanded));
            } else if let Some((name, value)) =
                line.split_once('=').filter(|(name, _)| name.starts_with("%{"))
            {
                let (name, value) = (name.trim().to_owned(), value.trim().to_owned());
                match definitions.iter_mut().find(|definition| definition.0 == name) {
                    Some(definition) => definition.1 = value,
                    None => definitions.push((name, value)),
                }
            }
        }
        directives
    }

    /// Why lit would not expect this test to pass, given the features that hold.
    pub fn objection(&self, features: &BTreeSet<String>) -> Option<String> {
        self.conditions.iter().find_map(|(keyword, list)| {
            let mut conditions =
                list.split(',').map(str::trim).filter(|condition| !condition.is_empty());
            let condition = conditions
                .find(|condition| holds(condition, features) != (keyword == "REQUIRES:"))?;
            Some(format!("the test says {keyword} {condition}"))
        })
    }
}

/// Definitions that use each other twice over would otherwise grow a line without bound.
const MOST_LINE_BYTES: usize = 1 << 16;

/// Evaluates lit's boolean expressions over feature names, which may hold `{{patterns}}`.
fn holds(condition: &str, features: &BTreeSet<String>) -> bool {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:\{\{.+?\}\}|[-+=.\w*])+|&&|\|\||[()!]").expect("the pattern is valid")
    });
    /// An open parenthesis: whether an earlier alternative held, and whether this one does so far.
    struct Group {
        any: bool,
        all: bool,
        negated: bool,
    }
    let (mut outer, mut group, mut negated) =
        (Vec::new(), Group { any: false, all: true, negated: false }, false);
    for token in TOKEN.find_iter(condition).map(|token| token.as_str()) {
        match token {
            "!" => negated = !negated,
            "&&" => {}
            "||" => (group.any, group.all) = (group.any || group.all, true),
            "(" => {
                let inner = Group { any: false, all: true, negated: std::mem::take(&mut negated) };
                outer.push(std::mem::replace(&mut group, inner));
            }
            ")" => {
                let value = (group.any || group.all) != group.negated;
                group = outer.pop().unwrap_or(group);
                group.all &= value;
            }
            name => group.all &= has_feature(name, features) != std::mem::take(&mut negated),
        }
    }
    group.any || group.all
}

fn has_feature(name: &str, features: &BTreeSet<String>) -> bool {
    let pieces = name.split("{{").flat_map(|piece| piece.split("}}")).enumerate();
    let pattern: String = pieces
        .map(
            |(index, piece)| {
                if index % 2 == 0 { regex::escape(piece) } else { format!("(?:{piece})") }
            },
        )
        .collect();
    matches!(name, "*" | "true")
        || Regex::new(&format!("^{pattern}$"))
            .is_ok_and(|pattern| features.iter().any(|feature| pattern.is_match(feature)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn continuations_and_definitions_are_expanded_until_the_end_mark() {
        let text = "; DEFINE: %{cpu} = a\n; DEFINE: %{llc} = llc -mcpu=%{cpu}\n; RUN: %{llc} \\\n; RUN: < %s\n\
                    ; REDEFINE: %{cpu} = b\n; RUN: %{llc}\n; END.\n; RUN: never";
        assert_eq!(
            Directives::read(text).runs,
            [(3, "llc -mcpu=a  < %s".into()), (6, "llc -mcpu=b".into())]
        );
    }

    #[test]
    fn conditions_follow_lits_rules() {
        let features = ["asserts", "target=x86_64-linux"].map(String::from).into();
        for (line, runs) in [
            ("REQUIRES: asserts", true),
            ("REQUIRES: asserts, zlib", false),
            ("REQUIRES: zlib || !(zstd && asserts)", true),
            ("UNSUPPORTED: target={{.*}}-linux", false),
            ("UNSUPPORTED: expensive_checks", true),
            ("XFAIL: *", false),
        ] {
            assert_eq!(Directives::read(line).objection(&features).is_none(), runs, "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn each_finished_run_line_is_found_at_its_number(lines in prop::collection::vec(("(; RUN: )?", "[a-z %<|é]{0,9}"), 0..12)) {
            let text: String = lines.iter().map(|(keyword, rest)| format!("{keyword}{rest}\n")).collect();
            let runs = lines.iter().zip(1..).filter(|((keyword, _), _)| !keyword.is_empty());
            let expected: Vec<_> = runs.map(|((_, rest), number)| (number, rest.trim().to_owned())).collect();
            prop_assert_eq!(Directives::read(&text).runs, expected);
        }
    }
}
